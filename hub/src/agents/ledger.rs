//! One cluster's judged resources. It takes feedback, judges what changed, and gives what the
//! store must be told. It does no I/O, and is handed the time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use prost::Message;
use vitals_common::{
    Millis,
    judge::{self, Judgement},
    limits::{FEEDBACK_BYTES_PER_CLUSTER, MESSAGE_CHARS, RESOURCE_BYTES, RESOURCES_PER_CLUSTER},
    text::plain,
    time::{self, Clock},
    timestamp,
    verdict::{Feedback, ResourceId},
    wire,
};
use vitals_proto::v1::{Outcome, ProbeReport, Resource, ResourceIdentifier};

use super::{Sessions, unseen};
use crate::{
    digest::Digest,
    mirror::Plan,
    store::{
        batch::{Report, ResourceKey, ResourceRow},
        states::Judged,
    },
};

const NAME_CHARS: usize = 253;
/// The images that an addon's summary lists.
const MAX_IMAGES: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Breach {
    #[error("the agent reported on a probe that it was not given")]
    UnknownProbe,
    #[error("the agent reported more than {RESOURCES_PER_CLUSTER} resources")]
    TooManyResources,
    #[error("the agent reported more than {} MiB of feedback", FEEDBACK_BYTES_PER_CLUSTER >> 20)]
    TooManyBytes,
}

pub struct Ledger<'a> {
    shared: &'a Sessions,
    plan: Arc<Plan>,
    /// One for each field of the plan.
    fields: Vec<FieldState>,
    /// For each addon, the digest of the summary that the store was last told.
    told: Vec<u64>,
    /// During a snapshot, rows that are stored and that it has not mentioned yet.
    unclaimed: BTreeMap<ResourceKey, (u64, Clock)>,
    /// Addons in which more than values has changed.
    touched: BTreeSet<usize>,
    report: Report,
    unwritten_bytes: usize,
    /// How many entries there are, and the size of their feedback.
    held: (usize, usize),
    wake_at: Option<Millis>,
}

#[derive(Default)]
struct FieldState {
    outcome: Outcome,
    cause: Box<str>,
    kind: Box<str>,
    /// By id. With `stand_in`, the one entry stands for the probe.
    entries: Vec<Entry>,
    stand_in: bool,
}

struct Entry {
    id: Arc<ResourceId>,
    judgement: Judgement,
    clock: Clock,
    digest: u64,
    bytes: usize,
    images: Arc<Vec<String>>,
    /// Feedback is kept only while the clock alone may change the verdict.
    waiting: Option<Box<(Millis, Feedback)>>,
}

impl<'a> Ledger<'a> {
    /// `stored` is what the store holds of the cluster's resources.
    pub fn new(
        shared: &'a Sessions,
        plan: Arc<Plan>,
        stored: BTreeMap<ResourceKey, (u64, Clock)>,
    ) -> Self {
        Self {
            shared,
            plan,
            fields: Vec::new(),
            told: Vec::new(),
            unclaimed: stored,
            touched: BTreeSet::new(),
            report: Report::default(),
            unwritten_bytes: 0,
            held: (0, 0),
            wake_at: None,
        }
    }

    /// Begins a snapshot that answers `plan`. Clocks carry over to it.
    pub fn begin_snapshot(&mut self, plan: Arc<Plan>) {
        for (field, state) in std::mem::take(&mut self.fields).into_iter().enumerate() {
            for entry in state.entries {
                self.unclaimed
                    .insert(self.key(field, &entry.id), (entry.digest, entry.clock));
            }
        }
        self.fields = plan.fields.iter().map(|_| FieldState::default()).collect();
        self.told = vec![0; plan.addons.len()];
        self.touched = (0..plan.addons.len()).collect();
        self.report.whole = true;
        (self.plan, self.held, self.wake_at) = (plan, (0, 0), None);
    }

    pub fn take(&mut self, report: ProbeReport, now: Millis) -> Result<(), Breach> {
        let field = self.plan.sent.get(report.probe as usize).copied();
        let field = field
            .filter(|&field| field < self.fields.len())
            .ok_or(Breach::UnknownProbe)?;
        let (outcome, kind) = (report.outcome(), plain(&report.kind, NAME_CHARS));
        let state = &mut self.fields[field];
        let rekinded = !kind.is_empty() && *state.kind != *kind;
        let synced = outcome == Outcome::Synced;
        let dropped = if state.stand_in {
            synced && !report.changed.is_empty()
        } else {
            !synced || rekinded
        };
        let cause = plain(&report.message, MESSAGE_CHARS);
        if rekinded || (state.outcome, &*state.cause) != (outcome, &cause) {
            (state.outcome, state.cause) = (outcome, cause.into());
            self.touched.insert(self.plan.fields[field].addon);
        }
        if rekinded {
            state.kind = kind.into();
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
                self.put(field, unseen::too_large(), id, (Feedback::new(), 0), now);
            } else {
                let feedback = wire::from_values(resource.values);
                self.put(
                    field,
                    self.judge(field, &id, &feedback, now),
                    id,
                    (feedback, bytes),
                    now,
                );
            }
            self.check_limits()?;
        }
        Ok(())
    }

    fn judge(&self, field: usize, id: &ResourceId, feedback: &Feedback, now: Millis) -> Judgement {
        let context = judge::Context {
            now: Some(now),
            min_ready: self.plan.fields[field].field.min_ready,
            lacks_evidence: self.plan.lacks_evidence,
        };
        self.plan.rules.judge_in(context, id, feedback)
    }

    /// When `wake` is next due.
    pub fn wake_at(&self) -> Option<Millis> {
        self.wake_at
    }

    /// Judges anew the resources whose verdict time alone may have changed.
    pub fn wake(&mut self, now: Millis) {
        let mut due = Vec::new();
        for (field, state) in self.fields.iter_mut().enumerate() {
            for entry in &mut state.entries {
                if let Some(waiting) = entry.waiting.take_if(|waiting| waiting.0 <= now) {
                    due.push((field, (*entry.id).clone(), (waiting.1, entry.bytes)));
                }
            }
        }
        for (field, id, feedback) in due {
            self.put(
                field,
                self.judge(field, &id, &feedback.0, now),
                id,
                feedback,
                now,
            );
        }
        let entries = self.fields.iter().flat_map(|state| &state.entries);
        self.wake_at = entries
            .filter_map(|entry| Some(entry.waiting.as_ref()?.0))
            .min();
    }

    /// What has changed since the last call. Call it only between whole sets of chunks.
    pub fn settle(&mut self, now: Millis) -> Report {
        self.report.values_only = self.touched.is_empty() && !self.report.whole;
        for addon in self.touched.clone() {
            for field in self.plan.addons[addon].fields.clone() {
                self.stand_in(field, now);
            }
            self.summarise(addon);
        }
        self.touched.clear();
        if self.report.whole {
            self.fields
                .iter_mut()
                .for_each(|state| state.entries.shrink_to_fit());
        }
        for (key, _) in std::mem::take(&mut self.unclaimed) {
            self.report.resources.insert(key, None);
        }
        self.unwritten_bytes = 0;
        std::mem::take(&mut self.report)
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
            (leads && siblings.iter().all(FieldState::found_nothing))
                .then(|| unseen::missing(self.identifier(field), served))
        };
        if judgement.is_none() || state.find(&id).is_err() {
            self.clear(field);
        }
        if let Some(judgement) = judgement {
            self.put(field, judgement, id, (Feedback::new(), 0), now);
            self.fields[field].stand_in = true;
        }
    }

    fn summarise(&mut self, addon: usize) {
        let planned = &self.plan.addons[addon];
        let entries = self.fields[planned.fields.clone()]
            .iter()
            .flat_map(|state| &state.entries);
        let summary = judge::summarise(entries.clone().map(|entry| (&*entry.id, &entry.judgement)));
        let images: BTreeSet<_> = entries.flat_map(|entry| entry.images.iter()).collect();

        let mut digest = Digest::EMPTY.with([summary.health as u8]);
        digest = [&summary.reason, &summary.message, &summary.subject]
            .iter()
            .fold(digest, Digest::with);
        for condition in &summary.conditions {
            digest = digest
                .with([condition.status as u8])
                .with(&condition.reason)
                .with(&condition.message);
        }
        if summary.notes != judge::Notes::default() {
            digest = digest.with(serde_json::to_vec(&summary.notes).unwrap_or_default());
        }
        digest = images.iter().fold(digest, Digest::with);
        if std::mem::replace(&mut self.told[addon], digest.0) != digest.0 {
            let images = images.into_iter().take(MAX_IMAGES).cloned().collect();
            self.report.states.push(Judged {
                addon: planned.name.clone(),
                digest: planned.digest,
                summary,
                images,
            });
        }
    }

    fn put(
        &mut self,
        field: usize,
        judgement: Judgement,
        id: ResourceId,
        (feedback, bytes): (Feedback, usize),
        now: Millis,
    ) {
        let key = self.key(field, &id);
        let place = self.fields[field].find(&id);
        let before = match place {
            Ok(at) => Some(&self.fields[field].entries[at])
                .map(|entry| (entry.digest, entry.clock.clone())),
            Err(_) => self.claim(&key),
        };
        let timing = self.plan.addons[self.plan.fields[field].addon].timing;
        let timed = time::advance(
            before.as_ref().map(|(_, clock)| clock),
            judgement,
            timing,
            now,
        );
        let images: Vec<_> = judge::images(&feedback)
            .map(|image| plain(image, MESSAGE_CHARS))
            .collect();

        let mut verdict = timed.judgement.to_verdict(id, feedback);
        verdict.since = Some(timestamp(timed.clock.since()));
        let mut body = serde_json::to_string(&verdict).unwrap_or_default();
        body.shrink_to_fit();
        let clock = serde_json::to_string(&timed.clock).unwrap_or_default();
        let digest = Digest::EMPTY.with(&body).with(&clock).0;
        if before.is_none_or(|(stored, _)| stored != digest) {
            self.unwritten_bytes += bytes;
            self.report.resources.insert(
                key,
                Some(ResourceRow {
                    digest,
                    clock,
                    body,
                }),
            );
        }

        self.wake_at = self.wake_at.into_iter().chain(timed.wake_at).min();
        let waiting = timed.wake_at.map(|at| Box::new((at, verdict.feedback)));
        let entries = &mut self.fields[field].entries;
        self.held.1 += bytes;
        if let Ok(entry) = place.map(|at| &mut entries[at])
            && (&entry.judgement, &entry.clock, &*entry.images)
                == (&timed.judgement, &timed.clock, &images)
        {
            self.held.1 -= entry.bytes;
            (entry.digest, entry.bytes, entry.waiting) = (digest, bytes, waiting);
            return;
        }
        self.touched.insert(self.plan.fields[field].addon);
        let entry = Entry {
            id: self.shared.ids.share(Arc::new(verdict.id)),
            judgement: timed.judgement,
            clock: timed.clock,
            digest,
            bytes,
            images: self.shared.images.share(Arc::new(images)),
            waiting,
        };
        match place {
            Ok(at) => self.held.1 -= std::mem::replace(&mut entries[at], entry).bytes,
            Err(at) => {
                entries.insert(at, entry);
                self.held.0 += 1;
            }
        }
    }

    /// The stored row for `key` or, where an edit has moved the probe, the resource's clock.
    fn claim(&mut self, key: &ResourceKey) -> Option<(u64, Clock)> {
        if self.unclaimed.is_empty() {
            return None;
        }
        self.unclaimed.remove(key).or_else(|| {
            let resource = key.1.trim_end_matches(|c: char| c.is_ascii_digit());
            let (found, (_, clock)) = self
                .unclaimed
                .range((key.0.clone(), resource.to_owned())..)
                .next()?;
            (found.0 == key.0 && found.1.starts_with(resource)).then(|| (0, clock.clone()))
        })
    }

    fn clear(&mut self, field: usize) {
        self.fields[field].stand_in = false;
        for entry in std::mem::take(&mut self.fields[field].entries) {
            self.forget(field, &entry);
        }
    }

    fn forget(&mut self, field: usize, entry: &Entry) {
        self.touched.insert(self.plan.fields[field].addon);
        self.held = (self.held.0 - 1, self.held.1 - entry.bytes);
        self.report
            .resources
            .insert(self.key(field, &entry.id), None);
    }

    /// What is not yet written counts too, or endless chunks could grow it without bound.
    fn check_limits(&self) -> Result<(), Breach> {
        let rows = self.report.resources.len() + self.unclaimed.len();
        if self.held.0 > RESOURCES_PER_CLUSTER + self.fields.len()
            || rows > 3 * RESOURCES_PER_CLUSTER
        {
            Err(Breach::TooManyResources)
        } else if self.held.1.max(self.unwritten_bytes / 2) > FEEDBACK_BYTES_PER_CLUSTER {
            Err(Breach::TooManyBytes)
        } else {
            Ok(())
        }
    }

    /// Two probes of an addon may match one resource, so the key ends in the field's position.
    fn key(&self, field: usize, id: &ResourceId) -> ResourceKey {
        let addon = &self.plan.addons[self.plan.fields[field].addon];
        let (
            ResourceId {
                group,
                kind,
                namespace,
                name,
            },
            position,
        ) = (id, field - addon.fields.start);
        (
            addon.name.clone(),
            format!("{group}/{kind}/{namespace}/{name}/{position}"),
        )
    }

    fn id(&self, field: usize, resource: &Resource) -> ResourceId {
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

impl FieldState {
    fn find(&self, id: &ResourceId) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| (*entry.id).cmp(id))
    }

    fn found_nothing(&self) -> bool {
        matches!(self.outcome, Outcome::Synced | Outcome::NotServed)
            && (self.stand_in || self.entries.is_empty())
    }
}
