//! What `wait` says: progress on standard error as it goes, and the result on standard output.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use vitals_common::{
    api::{Gate, GateQuery, Holdout},
    gate::Standing,
    verdict::Health,
};

use crate::{
    error::{Error, Result},
    output::{self, health_style, paint, plain},
};

pub const NO_ANSWER: &str = "the hub does not answer";
/// A hub that has not answered for this long when time is up counts as out of reach.
const OUT_OF_DATE: Duration = Duration::from_secs(10);
/// Plain lines come no closer together than the first, and no further apart than the second.
const LINE_SPACING: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
const REASONS_LIVE: usize = 5;
const REASONS_AT_THE_END: usize = 30;

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Ending {
    Holds,
    Degraded,
    NoCluster,
    TimedOut,
    Interrupted,
}

pub struct Report {
    /// Such as `Ready with api:2.1`.
    goal: String,
    addon: String,
    began: Instant,
    latest: Option<(Instant, Standing)>,
    /// Why the last look failed.
    lost: Option<String>,
    /// For each cluster that was seen not to pass: until when, and the last reason.
    delays: BTreeMap<String, (Duration, String)>,
    /// Hidden where standard error is no terminal.
    bar: ProgressBar,
    last_line: Option<(Instant, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    addon: String,
    outcome: Ending,
    seconds: u64,
    total: usize,
    passing: usize,
    needed: usize,
    /// The clusters that do not pass.
    holdouts: Vec<Holdout>,
    /// Those that pass now and did not at first, latest first.
    late: Vec<Holdout>,
}

impl Report {
    pub fn new(addon: &str, query: &GateQuery) -> Self {
        let values = query
            .expect
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let version: Vec<_> = query.images.iter().cloned().chain(values).collect();
        let with = if version.is_empty() { "" } else { " with " };
        let template = "{spinner} {prefix} {bar:20} {elapsed}\n{msg}";
        let style = ProgressStyle::with_template(template);
        let bar = ProgressBar::new(0)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_prefix(format!("{addon}: asking the agents"))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self {
            goal: plain(&format!("{}{with}{}", query.r#for, version.join(", "))),
            addon: addon.to_owned(),
            began: Instant::now(),
            latest: None,
            lost: None,
            delays: BTreeMap::new(),
            bar,
            last_line: None,
        }
    }

    pub fn update(&mut self, gate: &Gate, standing: Standing) {
        let elapsed = self.began.elapsed();
        // Every cluster takes a moment to answer the refresh, and that is no news.
        let settled_in = elapsed >= LINE_SPACING[0];
        let failing = gate.clusters.iter().filter(|cluster| !cluster.passes);
        let mut is_news = settled_in;
        for cluster in failing.filter(|cluster| cluster.fresh || settled_in) {
            self.delays
                .insert(cluster.cluster.clone(), (elapsed, cluster.why.clone()));
            is_news = true;
        }
        let headline = format!("{}: {}", self.addon, self.score(&standing));
        let reasons = by_reason(&standing.holdouts, REASONS_LIVE);
        self.bar.set_length(standing.total as u64);
        self.bar.set_position(standing.passing as u64);
        if is_news || !self.bar.is_hidden() {
            self.show(headline, reasons);
        }
        (self.latest, self.lost) = (Some((Instant::now(), standing)), None);
    }

    pub fn lose_hub(&mut self, why: String) {
        let headline = format!("{}: trying again", self.addon);
        self.show(headline, format!("  {}\n", plain(&why)));
        self.lost = Some(why);
    }

    fn show(&mut self, headline: String, details: String) {
        if !self.bar.is_hidden() {
            self.bar.set_prefix(headline);
            return self.bar.set_message(details.trim_end().to_owned());
        }
        let text = format!("{headline}\n{details}");
        let is_due = self
            .last_line
            .as_ref()
            .is_none_or(|(at, last)| at.elapsed() >= LINE_SPACING[usize::from(*last == text)]);
        if is_due {
            let elapsed = output::span(self.began.elapsed().as_secs() as i64);
            format!("[{elapsed}] {text}").lines().for_each(output::note);
            self.last_line = Some((Instant::now(), text));
        }
    }

    fn score(&self, standing: &Standing) -> String {
        format!("{} {}", self.goal, standing.score())
    }

    /// Prints the result, and gives the exit code.
    pub fn finish(mut self, ending: Ending, output: &output::Args) -> Result {
        self.bar.finish_and_clear();
        let mut lost = self.lost.take();
        if self
            .latest
            .as_ref()
            .is_none_or(|(at, _)| at.elapsed() > OUT_OF_DATE)
        {
            lost.get_or_insert(NO_ANSWER.into());
        }
        if let Some((_, standing)) = &self.latest {
            let late = self.late(standing);
            let holdout = |(cluster, why): &(String, String)| Holdout {
                cluster: cluster.clone(),
                why: why.clone(),
                unheard: standing.unheard.contains(cluster),
            };
            let summary = Summary {
                addon: self.addon.clone(),
                outcome: ending,
                seconds: self.began.elapsed().as_secs(),
                total: standing.total,
                passing: standing.passing,
                needed: standing.needed,
                holdouts: standing.holdouts.iter().map(holdout).collect(),
                late: late.iter().map(holdout).collect(),
            };
            output.show(&summary, |_| self.render(ending, standing, &late))?;
        }
        match (ending, lost) {
            (Ending::Holds, _) => Ok(()),
            (Ending::TimedOut, Some(why)) => Err(Error::Unreachable(why)),
            _ => Err(Error::DoesNotHold),
        }
    }

    fn late(&self, standing: &Standing) -> Vec<(String, String)> {
        let mut delays = self.delays.clone();
        for (cluster, _) in &standing.holdouts {
            delays.remove(cluster);
        }
        let mut delays: Vec<_> = delays.into_iter().collect();
        delays.sort_by_key(|(_, (until, _))| Reverse(*until));
        let described = delays.into_iter().map(|(cluster, (until, why))| {
            let until = output::span(until.as_secs().max(1) as i64);
            (cluster, format!("for {until}: {why}"))
        });
        described.collect()
    }

    fn render(&self, ending: Ending, standing: &Standing, late: &[(String, String)]) -> String {
        let (like, verdict) = match ending {
            Ending::Holds => (Health::Healthy, "Passed"),
            Ending::Degraded | Ending::NoCluster => (Health::Degraded, "Failed"),
            Ending::TimedOut => (Health::Degraded, "Timed out"),
            Ending::Interrupted => (Health::Unknown, "Interrupted"),
        };
        let verdict = paint(health_style(like), verdict);
        let elapsed = output::span(self.began.elapsed().as_secs() as i64);
        let state = match (standing.total, ending) {
            (0, _) => "applies to no matching cluster".to_owned(),
            (_, Ending::Degraded) => format!("stays Degraded, and is {}", self.score(standing)),
            _ => format!("is {}", self.score(standing)),
        };
        let mut text = format!("{verdict} after {elapsed}: {} {state}\n", self.addon);
        let holdouts = standing.holdouts.iter().cloned();
        let (unheard, heard): (Vec<_>, Vec<_>) =
            holdouts.partition(|(name, _)| standing.unheard.contains(name));
        if !standing.holdouts.is_empty() {
            text += if ending == Ending::Holds {
                "Passed without:\n"
            } else {
                "Held up by:\n"
            };
            text += &by_reason(&heard, REASONS_AT_THE_END);
            text += &by_reason(&unheard, REASONS_AT_THE_END);
        }
        if ending == Ending::Holds && !heard.is_empty() {
            let names: Vec<_> = heard.iter().map(|(name, _)| name.as_str()).collect();
            let count = output::counted(names.len(), "cluster");
            let warning = paint(
                health_style(Health::Progressing),
                &format!("Excused {count} that did not pass though heard:"),
            );
            text += &format!("{warning} {}\n", plain(&names.join(", ")));
        }
        if ending == Ending::Holds && !late.is_empty() {
            text += &format!("Held up by:\n{}", by_reason(late, REASONS_LIVE));
        }
        text
    }
}

/// A line for each reason, with the clusters that share it, in the order in which they first come.
fn by_reason(clusters: &[(String, String)], most_lines: usize) -> String {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut others = Vec::new();
    for (cluster, why) in clusters {
        if let Some((_, names)) = groups.iter_mut().find(|(known, _)| known == why) {
            names.push(cluster);
        } else if groups.len() < most_lines {
            groups.push((why, vec![cluster]));
        } else {
            others.push(cluster.as_str());
        }
    }
    groups.extend((!others.is_empty()).then_some(("for other reasons", others)));
    let line = |(why, names): &(&str, Vec<&str>)| {
        plain(&format!("  {}: {why}", output::some_of(names, names.len()))) + "\n"
    };
    groups.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_thousand_holdouts_take_a_few_lines() {
        let why = |index: usize| {
            if index.is_multiple_of(2) {
                "off".into()
            } else {
                format!("pod {index}")
            }
        };
        let clusters: Vec<_> = (0..10_000)
            .map(|index| (format!("c{index}"), why(index)))
            .collect();
        assert_eq!(
            by_reason(&clusters, 2),
            "  c0, c2, c4, c6, c8, c10 and 4994 more: off\n  \
             c1: pod 1\n  \
             c3, c5, c7, c9, c11, c13 and 4993 more: for other reasons\n"
        );
    }
}
