//! From feedback to judgements. Hubs and `vitals check` both go through here.

mod other_kinds;
mod runners;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

pub use summary::{Summary, summarise};
use vitals_proto::v1::KindFields;

use self::other_kinds::{before_rules, by_rule};
pub use crate::judgement::Judgement;
use crate::{
    Millis, conventions,
    definition::{Fault, HealthRuleSpec},
    extract::read,
    judgement::unreadable,
    moment::Moment,
    rule::{
        Rule,
        built_in::{ECOSYSTEM, KUBERNETES, Library},
    },
    verdict::{Feedback, Health, ResourceId},
    well_known::{self as name, Values},
    workload::Family,
};

type Compiled = Result<Rule, Fault>;

/// What a judgement depends on, beside the resource's own feedback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub now: Option<Millis>,
    /// The probe's `minReady`.
    pub min_ready: Option<u32>,
    /// The agent is too old to send evidence beyond status.
    pub lacks_evidence: bool,
}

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

    /// Judges with no time, so that rules which need one say nothing.
    pub fn judge(&self, id: &ResourceId, feedback: &Feedback) -> Judgement {
        self.judge_in(Context::default(), id, feedback)
    }

    /// Judges one moment. [`crate::time::advance`] adds what came before it.
    pub fn judge_in(&self, context: Context, id: &ResourceId, feedback: &Feedback) -> Judgement {
        let moment = Moment::new(context.now);
        let judgement = self.by_status(id, feedback, &moment);
        judgement.changing_at(moment.next_change())
    }

    fn by_status(&self, id: &ResourceId, feedback: &Feedback, moment: &Moment) -> Judgement {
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
                by_rule(rule, feedback, moment).unwrap_or_else(|| {
                    Judgement::new(Health::Unknown, "NoCaseMatches", message.into())
                })
            });
            // Of several rules for one kind, the worst counts.
            let worst = by_rule.min_by(|a, b| a.rank().cmp(&b.rank()));
            worst.unwrap_or_else(|| match family {
                Family::Job => runners::job(feedback),
                Family::Pod => runners::pod(feedback),
                _ => other_kinds::judge(&self.libraries, id, feedback, moment),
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
}

/// The images that a workload, Job or Pod is meant to run.
pub fn images(feedback: &Feedback) -> impl Iterator<Item = &str> {
    let images = feedback.get(name::IMAGES).map_or(&[][..], read::items);
    images.iter().filter_map(|image| image.as_str())
}
