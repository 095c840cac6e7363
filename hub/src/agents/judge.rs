//! Judges one cluster's feedback as it comes, and says what has changed.
//! It does no I/O, and is handed the time.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use prost::Message;
use vitals_common::{
    Millis,
    judge::{self, Judgement},
    limits::{FEEDBACK_BYTES_PER_CLUSTER, MESSAGE_CHARS, RESOURCE_BYTES, RESOURCES_PER_CLUSTER},
    parts,
    text::plain,
    time,
    verdict::{Feedback, ResourceId},
    versions, wire,
};
use vitals_proto::v1::{self, Outcome, ProbeReport, ResourceIdentifier};

use super::unseen;
use crate::{
    cluster::{AddonReport, Report, Resource, ResourceKey, State, Values, Verdicts},
    intern::Interned,
    mirror::Plan,
};

const NAME_CHARS: usize = 253;
/// The images that an addon's summary lists.
const MAX_IMAGES: usize = 200;
const NEVER: Millis = Millis::MAX;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Breach {
    #[error("the agent reported on a probe that it was not given")]
    UnknownProbe,
    #[error("the agent reported more than {RESOURCES_PER_CLUSTER} resources")]
    TooManyResources,
    #[error("the agent reported more than {} MiB of feedback", FEEDBACK_BYTES_PER_CLUSTER >> 20)]
    TooManyBytes,
}

pub struct Judge {
    plan: Arc<Plan>,
    /// One for each field of the plan.
    fields: Vec<Field>,
    /// Until a snapshot is reported, each addon's sorted resources from before it, for their clocks.
    before_snapshot: Option<BTreeMap<Interned<str>, Vec<Arc<Resource>>>>,
    /// Outside a snapshot, what is yet to be reported, by addon. `None` is a removal.
    changed: BTreeMap<(usize, ResourceKey), Option<Arc<Resource>>>,
    /// Addons in which more than values has changed.
    touched: BTreeSet<usize>,
    resources: usize,
    bytes: usize,
    wake_at: Millis,
}

struct Field {
    outcome: Outcome,
    cause: Interned<str>,
    kind: Interned<str>,
    /// By id. With `stand_in`, the one entry stands for the probe.
    entries: Vec<Entry>,
    stand_in: bool,
}

struct Entry {
    resource: Arc<Resource>,
    /// What it is meant to run, and what its pods do.
    images: Interned<Vec<String>>,
    running: Interned<Vec<String>>,
    /// What it counts against the cluster's limit.
    bytes: usize,
    /// When time alone may change its verdict.
    wake_at: Millis,
}

impl Judge {
    pub fn new(plan: Arc<Plan>, stored: &Verdicts) -> Self {
        let stored = stored.all().iter();
        let stored = stored.map(|verdict| (verdict.addon.clone(), verdict.resources.clone()));
        Self {
            plan,
            fields: Vec::new(),
            before_snapshot: Some(stored.collect()),
            changed: BTreeMap::new(),
            touched: BTreeSet::new(),
            resources: 0,
            bytes: 0,
            wake_at: NEVER,
        }
    }

    /// Begins a snapshot that answers `plan`. Clocks carry over to it.
    pub fn begin_snapshot(&mut self, plan: Arc<Plan>) {
        if self.before_snapshot.is_none() {
            let addons = self.plan.addons.iter().enumerate();
            let all = addons.map(|(at, addon)| (addon.name.clone(), self.resources_of(at)));
            self.before_snapshot = Some(all.collect());
        }
        let nothing = Interned::from("");
        let pending = |_| Field {
            outcome: Outcome::default(),
            cause: nothing.clone(),
            kind: nothing.clone(),
            entries: Vec::new(),
            stand_in: false,
        };
        self.fields = plan.fields.iter().map(pending).collect();
        self.touched = (0..plan.addons.len()).collect();
        self.changed.clear();
        (self.plan, self.resources, self.bytes, self.wake_at) = (plan, 0, 0, NEVER);
    }

    pub fn take(&mut self, report: ProbeReport, now: Millis) -> Result<(), Breach> {
        let field = self.plan.sent.get(report.probe as usize).copied();
        let field = field
            .filter(|&field| field < self.fields.len())
            .ok_or(Breach::UnknownProbe)?;
        let (outcome, kind) = (report.outcome(), plain(&report.kind, NAME_CHARS));
        let state = &mut self.fields[field];
        let has_new_kind = !kind.is_empty() && *state.kind != *kind;
        let synced = outcome == Outcome::Synced;
        let dropped = if state.stand_in {
            synced && !report.changed.is_empty()
        } else {
            !synced || has_new_kind
        };
        let cause = plain(&report.message, MESSAGE_CHARS);
        if has_new_kind || (state.outcome, &*state.cause) != (outcome, &cause) {
            (state.outcome, state.cause) = (outcome, cause.as_str().into());
            self.touched.insert(self.plan.fields[field].addon);
        }
        if has_new_kind {
            state.kind = kind.as_str().into();
        }
        if dropped {
            self.clear(field);
        }
        if !synced {
            return Ok(());
        }
        for resource in report.removed {
            let (id, state) = (self.id(field, &resource), &mut self.fields[field]);
            if let (Ok(at), false) = (state.find(&id), state.stand_in) {
                let entry = state.entries.remove(at);
                self.forget(field, &entry);
            }
        }
        for resource in report.changed {
            let (id, bytes) = (self.id(field, &resource), resource.encoded_len());
            // The agent's limit counts values; this one counts their framing too.
            if bytes > RESOURCE_BYTES + RESOURCE_BYTES / 2 {
                self.put(field, id, unseen::too_large(), (&Feedback::new(), 0), now);
            } else {
                self.judge(field, id, (&wire::from_values(resource.values), bytes), now);
            }
            self.check_limits()?;
        }
        Ok(())
    }

    /// When `report` is next due, though no feedback comes.
    pub fn wake_at(&self) -> Millis {
        self.wake_at
    }

    /// What has changed since the last call. Call it only between whole sets of chunks.
    pub fn report(&mut self, now: Millis) -> Report {
        if self.wake_at <= now {
            self.judge_due(now);
        }
        let mut addons = BTreeMap::new();
        for addon in self.touched.clone() {
            for field in self.plan.addons[addon].fields.clone() {
                self.stand_in(field, now);
            }
            let mut report = self.empty_report(addon);
            report.state = Some(Box::new(self.summarise(addon)));
            if self.before_snapshot.is_some() {
                report.put = self.resources_of(addon);
            }
            addons.insert(addon, report);
        }
        self.touched.clear();
        for ((addon, key), resource) in mem::take(&mut self.changed) {
            let report = addons.entry(addon);
            let report = report.or_insert_with(|| self.empty_report(addon));
            match resource {
                Some(resource) => report.put.push(resource),
                None => report.removed.push(key),
            }
        }
        let is_snapshot = self.before_snapshot.take().is_some();
        if is_snapshot {
            (self.fields.iter_mut()).for_each(|field| field.entries.shrink_to_fit());
        }
        Report {
            is_snapshot,
            addons: addons.into_values().collect(),
            refreshed: None,
        }
    }

    fn empty_report(&self, addon: usize) -> AddonReport {
        AddonReport {
            addon: self.plan.addons[addon].name.clone(),
            state: None,
            put: Vec::new(),
            removed: Vec::new(),
        }
    }

    /// Judges anew the resources whose verdict time alone may have changed.
    fn judge_due(&mut self, now: Millis) {
        for field in 0..self.fields.len() {
            let entries = self.fields[field].entries.iter();
            let due = entries.filter(|entry| entry.wake_at <= now);
            let due: Vec<_> = due.map(|e| (e.resource.clone(), e.bytes)).collect();
            if self.fields[field].stand_in && !due.is_empty() {
                self.stand_in(field, now);
                continue;
            }
            for (resource, bytes) in due {
                let id = (*resource.key.id).clone();
                self.judge(field, id, (&resource.values.parse(), bytes), now);
            }
        }
        let entries = self.fields.iter().flat_map(|field| &field.entries);
        self.wake_at = entries.map(|entry| entry.wake_at).min().unwrap_or(NEVER);
    }

    fn judge(&mut self, field: usize, id: ResourceId, feedback: (&Feedback, usize), now: Millis) {
        let context = judge::Context {
            now: Some(now),
            min_ready: self.plan.fields[field].field.min_ready,
            lacks_evidence: self.plan.lacks_evidence,
        };
        let judgement = self.plan.rules.judge_in(context, &id, feedback.0);
        self.put(field, id, judgement, feedback, now);
    }

    /// Gives a field with no resources the one entry that says why, if that matters.
    fn stand_in(&mut self, field: usize, now: Millis) {
        let (planned, state) = (&self.plan.fields[field], &self.fields[field]);
        if !state.stand_in && !state.entries.is_empty() {
            return;
        }
        let first = self.plan.addons[planned.addon].fields.start;
        let siblings = first + planned.field.siblings.start..first + planned.field.siblings.end;
        let mut id = unseen::stand_in(self.identifier(field), &state.kind);
        let judgement = if let Some(feature) = planned.lacking {
            Some(unseen::agent_too_old(feature))
        } else if let Some(judgement) = unseen::unanswered(state.outcome, &state.cause) {
            Some(judgement)
        } else {
            let leads = field == siblings.start && !planned.field.optional;
            let siblings = &self.fields[siblings];
            if siblings.len() > 1 {
                (id.group, id.kind) = (String::new(), "Workload".to_owned());
            }
            let served = siblings
                .iter()
                .any(|sibling| sibling.outcome == Outcome::Synced);
            (leads && siblings.iter().all(Field::found_nothing))
                .then(|| unseen::missing(self.identifier(field), served))
                .map(|missing| match planned.is_part {
                    true => parts::absent(missing),
                    false => missing,
                })
        };
        if judgement.is_none() || state.find(&id).is_err() {
            self.clear(field);
        }
        if let Some(judgement) = judgement {
            self.put(field, id, judgement, (&Feedback::new(), 0), now);
            self.fields[field].stand_in = true;
        }
    }

    fn entries_of(&self, addon: usize) -> impl Iterator<Item = &Entry> + Clone {
        let fields = &self.fields[self.plan.addons[addon].fields.clone()];
        fields.iter().flat_map(|field| &field.entries)
    }

    fn resources_of(&self, addon: usize) -> Vec<Arc<Resource>> {
        let mut all: Vec<_> = self.entries_of(addon).map(|e| e.resource.clone()).collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all
    }

    fn summarise(&self, addon: usize) -> State {
        let resources = self.entries_of(addon).map(|entry| &entry.resource);
        let summary = judge::summarise(resources.map(|one| (&*one.key.id, &*one.judgement)));
        let images = self.entries_of(addon).flat_map(|entry| entry.images.iter());
        let images = images.collect::<BTreeSet<_>>().into_iter();
        let images = images.take(MAX_IMAGES).cloned().collect();
        let running = self.entries_of(addon).flat_map(|entry| {
            let health = entry.resource.judgement.health;
            entry
                .running
                .iter()
                .map(move |image| (image.as_str(), health))
        });
        State::new(
            summary,
            self.plan.addons[addon].digest,
            images,
            versions::gather(running),
        )
    }

    fn put(
        &mut self,
        field: usize,
        id: ResourceId,
        judgement: Judgement,
        (feedback, bytes): (&Feedback, usize),
        now: Millis,
    ) {
        let addon = self.plan.fields[field].addon;
        let planned = &self.plan.addons[addon];
        let position = (field - planned.fields.start) as u32;
        let place = self.fields[field].find(&id);
        let entry = place.ok().map(|at| &self.fields[field].entries[at]);
        let before = match entry {
            Some(entry) => Some(&entry.resource),
            None => self.before_snapshot(addon, &id, position),
        };
        let timed = time::advance(before.map(|b| &b.clock), judgement, planned.timing, now);
        let judgement = timed.judgement.into_stored();
        let resource = Resource {
            key: ResourceKey {
                id: before.map_or_else(|| Interned::new(id), |before| before.key.id.clone()),
                field: position,
            },
            judgement: Interned::or_known(judgement, before.map(|before| &before.judgement)),
            clock: timed.clock,
            values: Values::new(feedback),
        };
        let images = image_list(
            judge::images(feedback).collect(),
            entry.map(|entry| &entry.images),
        );
        let running = image_list(
            versions::of_resource(&resource.key.id, feedback),
            Some(&images),
        );

        let unchanged = before.filter(|before| ***before == resource).cloned();
        let is_news = unchanged.is_none() && self.before_snapshot.is_none();
        let resource = unchanged.unwrap_or_else(|| Arc::new(resource));
        if entry.is_none_or(|e| {
            e.resource.judgement != resource.judgement
                || (&e.images, &e.running) != (&images, &running)
        }) {
            self.touched.insert(addon);
        }
        if is_news {
            let key = (addon, resource.key.clone());
            self.changed.insert(key, Some(resource.clone()));
        }
        let entry = Entry {
            // Text that JSON must escape, or that a message repeats, takes more room than it came in.
            bytes: bytes.max(resource.size() / 2),
            resource,
            images,
            running,
            wake_at: timed.wake_at.unwrap_or(NEVER),
        };
        self.wake_at = self.wake_at.min(entry.wake_at);
        self.bytes += entry.bytes;
        let entries = &mut self.fields[field].entries;
        match place {
            Ok(at) => self.bytes -= mem::replace(&mut entries[at], entry).bytes,
            Err(at) => {
                // Most fields match one resource.
                entries.reserve_exact(usize::from(entries.is_empty()));
                entries.insert(at, entry);
                self.resources += 1;
            }
        }
    }

    /// Under the same field or, where an edit has moved the probe, under any.
    fn before_snapshot(&self, addon: usize, id: &ResourceId, field: u32) -> Option<&Arc<Resource>> {
        let all = (self.before_snapshot.as_ref()?).get(&self.plan.addons[addon].name)?;
        let from = all.partition_point(|resource| *resource.key.id < *id);
        let alike = (all[from..].iter()).take_while(|resource| *resource.key.id == *id);
        alike.min_by_key(|resource| resource.key.field != field)
    }

    fn clear(&mut self, field: usize) {
        self.fields[field].stand_in = false;
        for entry in mem::take(&mut self.fields[field].entries) {
            self.forget(field, &entry);
        }
    }

    fn forget(&mut self, field: usize, entry: &Entry) {
        let addon = self.plan.fields[field].addon;
        self.touched.insert(addon);
        (self.resources, self.bytes) = (self.resources - 1, self.bytes - entry.bytes);
        if self.before_snapshot.is_none() {
            self.changed
                .insert((addon, entry.resource.key.clone()), None);
        }
    }

    /// Removals that are not yet reported count too, or endless chunks could add them without bound.
    fn check_limits(&self) -> Result<(), Breach> {
        if self.resources > RESOURCES_PER_CLUSTER + self.fields.len()
            || self.changed.len() > 3 * RESOURCES_PER_CLUSTER
        {
            Err(Breach::TooManyResources)
        } else if self.bytes > FEEDBACK_BYTES_PER_CLUSTER {
            Err(Breach::TooManyBytes)
        } else {
            Ok(())
        }
    }

    fn id(&self, field: usize, resource: &v1::Resource) -> ResourceId {
        ResourceId {
            group: self.identifier(field).group.clone(),
            kind: self.fields[field].kind.to_string(),
            namespace: plain(&resource.namespace, NAME_CHARS),
            name: plain(&resource.name, NAME_CHARS),
        }
    }

    fn identifier(&self, field: usize) -> &ResourceIdentifier {
        &self.plan.fields[field].field.identifier
    }
}

/// Saves making the list where it equals `known`, as it nearly always does.
fn image_list(images: Vec<&str>, known: Option<&Interned<Vec<String>>>) -> Interned<Vec<String>> {
    let same = known.filter(|known| ***known == images).cloned();
    let harmless = || {
        images
            .iter()
            .map(|image| plain(image, MESSAGE_CHARS))
            .collect()
    };
    same.unwrap_or_else(|| Interned::new(harmless()))
}

impl Field {
    fn find(&self, id: &ResourceId) -> Result<usize, usize> {
        (self.entries).binary_search_by(|entry| (*entry.resource.key.id).cmp(id))
    }

    fn found_nothing(&self) -> bool {
        matches!(self.outcome, Outcome::Synced | Outcome::NotServed)
            && (self.stand_in || self.entries.is_empty())
    }
}
