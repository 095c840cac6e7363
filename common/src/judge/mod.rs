//! From feedback to judgements. Hubs and `vitals check` both go through here.

pub(crate) mod judgement;
mod runners;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use judgement::Judgement;
pub use summary::{Summary, summarise};
use vitals_proto::v1::KindFields;

use crate::{
    conventions,
    definition::{Fault, HealthRuleSpec},
    extract::{STATUS_CHECK_ANNOTATION, read},
    rule::{
        Rule,
        built_in::{ECOSYSTEM, KUBERNETES, Library},
    },
    verdict::{Feedback, Health, ResourceId},
    well_known::{self as name, Values, presence},
    workload::Family,
};

type Compiled = Result<Rule, Fault>;

/// Every rule that a hub judges by.
pub struct Rules {
    /// By group, each with its kind.
    applied: BTreeMap<String, Vec<(String, Compiled)>>,
    libraries: Vec<&'static Library>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new([])
    }
}

impl Rules {
    /// The built-in rules, and `specs` before them. One that does not compile makes its kind Unknown.
    pub fn new<'a>(specs: impl IntoIterator<Item = &'a HealthRuleSpec>) -> Self {
        let mut applied = BTreeMap::<_, Vec<_>>::new();
        for spec in specs {
            let in_group = applied.entry(spec.group.clone()).or_default();
            in_group.push((spec.kind.clone(), Rule::compile(spec)));
        }
        let libraries = vec![&KUBERNETES, &ECOSYSTEM];
        Self { applied, libraries }
    }

    /// Leaves every custom resource to conventions, which shows how they do on kinds never seen.
    pub fn without_ecosystem(mut self) -> Self {
        self.libraries = vec![&KUBERNETES];
        self
    }

    /// What agents must report for probes in `group`.
    pub fn kind_fields(&self, group: &str) -> Vec<KindFields> {
        let mut paths = BTreeMap::<_, BTreeSet<&str>>::new();
        let mut rules: Vec<_> = (self.applied.get(group).into_iter().flatten())
            .map(|(kind, rule)| (kind, rule))
            .collect();
        // Every kind in `apps` that has a status has well-known values too.
        if group != "apps" {
            paths.insert(("*", "*"), conventions::paths().collect());
            let built_in = self
                .libraries
                .iter()
                .flat_map(|library| library.in_group(group));
            rules.extend(built_in.map(|built_in| (&built_in.spec.kind, built_in.rule())));
        }
        for (kind, rule) in rules {
            let read = rule.iter().flat_map(Rule::paths);
            paths.entry((group, kind)).or_default().extend(read);
        }
        let fields = paths.into_iter().map(|((group, kind), paths)| KindFields {
            group: group.into(),
            kind: kind.into(),
            paths: paths.into_iter().map(String::from).collect(),
        });
        fields.collect()
    }

    /// Judges one moment. [`crate::time::advance`] adds the clock.
    pub fn judge(&self, id: &ResourceId, feedback: &Feedback) -> Judgement {
        let family = Family::of(&id.group, &id.kind);
        let mut applied = (self.applied.get(&id.group).into_iter().flatten())
            .filter(|(kind, _)| kind.eq_ignore_ascii_case(&id.kind))
            .peekable();
        let has_rule = applied.peek().is_some();
        if let Some(why) = feedback.text(name::UNREADABLE) {
            return unreadable(why);
        }
        if let (Family::Counted(shape), false) = (family, has_rule) {
            return runners::workload(shape, feedback);
        }
        let judgement = before_rules(id, feedback).unwrap_or_else(|| {
            let by_rule = applied.map(|(_, rule)| {
                let message = "no case of its rule matches";
                by_rule(rule, feedback).unwrap_or_else(|| {
                    Judgement::new(Health::Unknown, "NoCaseMatches", message.into())
                })
            });
            // Of several rules for one kind, the worst counts.
            let worst = by_rule.min_by(|a, b| a.rank().cmp(&b.rank()));
            worst.unwrap_or_else(|| match family {
                Family::Job => runners::job(feedback),
                Family::Pod => runners::pod(feedback),
                _ => self.other_kind(id, feedback),
            })
        });
        let is_exempt = family == Family::Job || id.group == "rollouts.kruise.io";
        let is_cron_job = (&*id.group, &*id.kind) == ("batch", "CronJob") && !has_rule;
        let progress = || match family {
            Family::Counted(shape) => runners::progress(shape, feedback),
            _ if is_cron_job => runners::last_success(feedback),
            _ => conventions::progress(feedback),
        };
        if is_cron_job && judgement.reason() == "Running" {
            return judgement.mid_run(progress());
        }
        judgement.with(|detail| {
            detail.progress = progress();
            detail.no_deadline = is_exempt && !feedback.flag(name::DELETING);
        })
    }

    fn other_kind(&self, id: &ResourceId, feedback: &Feedback) -> Judgement {
        let unknown =
            |reason, message: &str| Judgement::new(Health::Unknown, reason, message.into());
        if let Some(why) = feedback.text(name::STATUS_CHECK_ERROR) {
            return unknown(
                "InvalidStatusCheck",
                &format!("its CRD's {STATUS_CHECK_ANNOTATION}: {why}"),
            );
        }
        if let Some(declared) = feedback.get(name::DECLARED_STATUS) {
            return match declared.as_str() {
                Some(status) => conventions::declared(&id.kind, status),
                None => unknown("NoStatusMatches", "no status check of its CRD matches"),
            };
        }
        let Some(status) = feedback.text(name::STATUS_PRESENCE) else {
            return unreadable("its status was not reported");
        };
        let libraries = || self.libraries.iter();
        let by_built_in = || {
            let mut in_group = libraries().flat_map(|library| library.in_group(&id.group));
            let built_in = in_group.find(|rule| rule.spec.kind.eq_ignore_ascii_case(&id.kind))?;
            by_rule(built_in.rule(), feedback)
        };
        let by_conventions = || conventions::judge(&id.kind, feedback);
        let found = by_built_in()
            .or_else(|| conventions::suspension(feedback))
            .or_else(by_conventions);
        found.unwrap_or_else(|| {
            let configures =
                libraries().any(|library| library.is_configuration(&id.group, &id.kind));
            if status == presence::NONE || configures {
                Judgement::new(Health::Healthy, "Exists", "it exists".into())
            } else if status == presence::EMPTY {
                Judgement::new(
                    Health::Progressing,
                    "NoStatus",
                    "no controller has written its status".into(),
                )
            } else {
                unknown(
                    "UnrecognisedStatus",
                    "its status says nothing known: a HealthRule can read it",
                )
            }
        })
    }
}

/// Deletion, and a status that describes an earlier spec.
fn before_rules(id: &ResourceId, feedback: &Feedback) -> Option<Judgement> {
    if feedback.flag(name::DELETING) {
        return Some(terminating());
    }
    let observed = feedback.number(name::OBSERVED_GENERATION)?;
    let generation = feedback.number(name::GENERATION)?;
    if observed >= generation || conventions::is_suspended(feedback) {
        return None;
    }
    let mut message = format!("its controller has not finished with generation {generation}");
    // Some controllers record a generation only once it has succeeded.
    if let Some(last) =
        conventions::judge(&id.kind, feedback).filter(|last| last.health == Health::Degraded)
    {
        message = format!("{message}, and last said: {}", last.message());
    }
    Some(Judgement::new(Health::Progressing, "NotObserved", message))
}

fn by_rule(rule: &Compiled, feedback: &Feedback) -> Option<Judgement> {
    match rule {
        Ok(rule) => rule.judge(feedback),
        Err(Fault { field, message }) => {
            let message = format!("its rule does not compile: {field}: {message}");
            Some(Judgement::new(Health::Unknown, "RuleError", message))
        }
    }
}

/// The images that a workload, Job or Pod is meant to run.
pub fn images(feedback: &Feedback) -> impl Iterator<Item = &str> {
    let images = feedback.get(name::IMAGES).map_or(&[][..], read::items);
    images.iter().filter_map(|image| image.as_str())
}

fn unreadable(why: &str) -> Judgement {
    Judgement::new(
        Health::Unknown,
        "Unreadable",
        format!("it cannot be read: {why}"),
    )
}

fn terminating() -> Judgement {
    Judgement::new(
        Health::Progressing,
        "Terminating",
        "it is being deleted".into(),
    )
}
