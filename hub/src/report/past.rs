//! All that is needed to sum up a recent time: the fleet as it is, and what has changed since.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use vitals_common::{
    Millis,
    definition::{CLUSTER_LABEL, Kind, Spec},
    dependencies::Dependencies,
    history::Unobserved,
    report::{ClusterPast, DayBuilder, PastSilence, Replay, Step},
    selector::Labels,
    silence::Timetable,
    verdict::{Health, Status},
};

use super::in_background;
use crate::{
    intern::Interned,
    mirror::Fleet,
    store::{Conn, StoreError, audit::Replaced, days::StoredStep},
};

pub struct Past {
    fleet: Arc<Fleet>,
    steps: Steps,
    unobserved: Unobserved,
    /// Of clusters that were relabelled or deleted: each with the time until which it had them.
    labels: HashMap<String, Vec<(Millis, Labels)>>,
    silences: Vec<Replaced>,
    dependencies: Vec<(Range<Millis>, Dependencies)>,
}

#[derive(Default)]
struct Steps {
    /// By cluster and addon. One that is not here has stayed as the mirror has it.
    lists: HashMap<String, BTreeMap<Interned<str>, Vec<Step>>>,
    /// The last event before the end of the period.
    last_within: i64,
}

impl Past {
    /// No event up to `after_event` may lie in `range` or later.
    pub async fn load(
        conn: &mut Conn,
        fleet: Arc<Fleet>,
        after_event: i64,
        range: Range<Millis>,
    ) -> Result<Self, StoreError> {
        let mut steps = Steps {
            last_within: after_event,
            ..Steps::default()
        };
        let mut after = after_event;
        loop {
            let rows = conn.steps_after(after).await?;
            let Some(last) = rows.last() else { break };
            after = last.id()?;
            let mut earlier = rows
                .iter()
                .map(StoredStep::supersedes)
                .collect::<Result<Vec<_>, _>>()?;
            earlier.retain(|id| (1..=after_event).contains(id));
            let earlier = conn.steps_with(earlier).await?;
            steps = in_background(move || {
                for row in earlier.iter().chain(&rows) {
                    steps.add(row, range.end)?;
                }
                Ok(steps)
            })
            .await?;
        }

        let mut unobserved = conn.unobserved(None, &mut range.start.clone()).await?;
        fleet.add_unobserved(&mut unobserved);
        let mut labels = HashMap::<_, Vec<_>>::new();
        for Replaced { definition, stood } in
            conn.replaced_since(Kind::Cluster, range.start).await?
        {
            let (name, mut own) = (definition.metadata.name, definition.metadata.labels);
            own.insert(CLUSTER_LABEL.to_owned(), name.clone());
            labels.entry(name).or_default().push((stood.end, own));
        }
        Ok(Self {
            silences: conn.replaced_since(Kind::Silence, range.start).await?,
            dependencies: past_dependencies(
                &fleet,
                conn.replaced_since(Kind::Addon, range.start).await?,
            ),
            fleet,
            steps,
            unobserved,
            labels,
        })
    }

    pub fn last_event_within(&self) -> i64 {
        self.steps.last_within
    }

    pub fn replay(&self, range: &Range<Millis>, day: &mut DayBuilder) {
        let replay = Replay {
            unobserved: &self.unobserved,
            silences: &self.silences_in(range),
            dependencies: &self.dependencies,
        };
        let present = self.fleet.clusters().map(|cluster| &cluster.record.name);
        let unlabelled = Labels::new();
        for name in BTreeSet::from_iter(present.chain(self.steps.lists.keys())) {
            let (cluster, changed) = (self.fleet.cluster(name), self.steps.lists.get(name));
            let verdicts = cluster.iter().flat_map(|cluster| cluster.verdicts().all());
            let steady = verdicts.filter_map(|verdict| {
                let has_changed =
                    changed.is_some_and(|changed| changed.contains_key(&verdict.addon));
                let state = verdict.state.as_ref().filter(|_| !has_changed)?;
                let step = Step {
                    at: range.start - 1,
                    health: Some(state.health),
                    available: state.statuses[0],
                    incident_start: None,
                };
                Some((&*verdict.addon, [step]))
            });
            // History has no row of what has never been reported, and a report must not pass it over.
            let unreported = cluster
                .iter()
                .flat_map(|cluster| cluster.cells())
                .filter_map(|(at, cell)| {
                    let addon = &self.fleet.catalog.addons[at].name;
                    let is_known = cell.verdict.is_some_and(|verdict| verdict.state.is_some())
                        || changed.is_some_and(|changed| changed.contains_key(addon));
                    let step = Step {
                        at: cell.since,
                        health: Some(Health::Unknown),
                        available: Status::Unknown,
                        incident_start: None,
                    };
                    (!is_known).then_some((&**addon, [step]))
                });
            let steady: Vec<_> = steady.chain(unreported).collect();
            let changed = changed
                .into_iter()
                .flatten()
                .map(|(addon, steps)| (&**addon, &steps[..]));
            let former = self.labels.get(name).into_iter().flatten();
            let mut labels: Vec<_> = former.map(|(until, labels)| (*until, labels)).collect();
            labels.extend(cluster.map(|cluster| (Millis::MAX, cluster.labels)));
            // A hub of schema 1 kept nothing of a cluster that it deleted.
            labels.extend(labels.is_empty().then_some((Millis::MAX, &unlabelled)));
            let past = ClusterPast {
                name,
                labels,
                addons: changed
                    .chain(steady.iter().map(|(addon, step)| (*addon, &step[..])))
                    .collect(),
            };
            replay.add(&past, range, day);
        }
    }

    fn silences_in(&self, range: &Range<Millis>) -> Vec<PastSilence<'_>> {
        let present = self.fleet.catalog.silences.iter();
        let present = present.map(|one| (&one.defined.spec, one.defined.changed_at..Millis::MAX));
        let former = self
            .silences
            .iter()
            .filter_map(|one| match &one.definition.spec {
                Spec::Silence(spec) => Some((spec, one.stood.clone())),
                _ => None,
            });
        // It counts only while it stood, so none can excuse an outage afterwards.
        let silences = present.chain(former).map(|(spec, stood)| {
            let both = stood.start.max(range.start)..stood.end.min(range.end);
            let held = Timetable::new(spec, stood.start).windows(both);
            PastSilence { spec, held }
        });
        silences
            .filter(|silence| !silence.held.is_empty())
            .collect()
    }
}

/// Undoes each change in turn, so that no dependency excuses an outage from before it was declared.
fn past_dependencies(fleet: &Fleet, replaced: Vec<Replaced>) -> Vec<(Range<Millis>, Dependencies)> {
    let addons = fleet.catalog.addons.iter();
    let declared = addons.map(|addon| (addon.name.to_string(), addon.spec.depends_on.clone()));
    let mut declared: BTreeMap<_, _> = declared.collect();
    let graph = |all: &BTreeMap<String, Vec<String>>| {
        Dependencies::new(all.iter().map(|(name, on)| (&**name, &on[..])))
    };
    let (mut all, mut until) = (Vec::new(), Millis::MAX);
    for Replaced { definition, stood } in replaced.into_iter().rev() {
        if let Spec::Addon(spec) = definition.spec
            && declared.get(&definition.metadata.name) != Some(&spec.depends_on)
        {
            all.extend((stood.end < until).then(|| (stood.end..until, graph(&declared))));
            until = until.min(stood.end);
            declared.insert(definition.metadata.name, spec.depends_on);
        }
    }
    all.push((Millis::MIN..until, graph(&declared)));
    all
}

impl Steps {
    fn add(&mut self, row: &StoredStep, end: Millis) -> Result<(), StoreError> {
        let (cluster, addon, step) = row.parse()?;
        if step.at < end {
            self.last_within = self.last_within.max(row.id()?);
        }
        let addons = self.lists.entry(cluster.to_owned()).or_default();
        addons.entry(addon.into()).or_default().push(step);
        Ok(())
    }
}
