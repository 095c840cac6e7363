//! What the hub has been told, so that only differences are sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
};

use prost::Message;
use vitals_common::wire;
use vitals_proto::v1::{Outcome, ProbeReport, Resource};

use crate::{
    cluster::{Fault, exceeds_limits, watch::ObjectKey},
    observer::{Observer, ProbeState, Values},
};

#[derive(Default)]
pub struct Sent {
    accounts: Vec<Account>,
    hasher: RandomState,
    total: Size,
}

/// A new one is pending, as a probe is that a snapshot leaves out.
#[derive(Default)]
struct Account {
    /// A report with no resources in it.
    heading: Option<ProbeReport>,
    resources: BTreeMap<ObjectKey, Entry>,
    size: Size,
}

struct Entry {
    hash: u64,
    bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Size {
    resources: usize,
    bytes: usize,
}

impl Sent {
    /// Begins a snapshot: the next reports hold everything.
    pub fn start_over(&mut self, observer: &mut Observer) {
        let probes = 0..observer.probe_count();
        *self = Self::default();
        self.accounts = probes.clone().map(|_| Account::default()).collect();
        observer.reconsider(probes);
    }

    /// What the hub lacks. It counts as sent from now on.
    pub fn reports(&mut self, observer: &mut Observer) -> Vec<ProbeReport> {
        let mut reports = BTreeMap::new();
        let refused: BTreeSet<_> = self.refused().collect();
        for (probe, keys) in observer.take_changes() {
            let was_synced = self.accounts[probe].is(Outcome::Synced);
            let report = match observer.state(probe) {
                // What the hub has stands until there is an outcome, so a relist does not flicker.
                ProbeState::Pending => None,
                ProbeState::Failed(fault) => self.fail(probe, observer.kind(probe), fault),
                ProbeState::Synced if !was_synced && observer.awaits_evidence(probe) => None,
                ProbeState::Synced if keys.is_some() && refused.contains(&probe) => None,
                ProbeState::Synced => self.sync(probe, keys.filter(|_| was_synced), observer),
            };
            reports.extend(report.map(|report| (probe, report)));
            // The largest gives way, so that one greedy probe does not spoil the others.
            while exceeds_limits(self.total.resources, self.total.bytes) {
                let largest = self.largest();
                let refusal = self.fail(largest, observer.kind(largest), &Fault::over_limit());
                reports.extend(refusal.map(|report| (largest, report)));
            }
        }
        // One that was tried again and still does not fit is no news.
        reports.retain(|probe, report| {
            report.outcome() != Outcome::OverLimit || !refused.contains(probe)
        });
        let mut reports: Vec<_> = reports.into_values().collect();
        // What frees room goes first.
        reports.sort_by_key(|report| report.outcome() == Outcome::Synced);
        reports
    }

    /// The probes that were left out for the limits' sake.
    pub fn refused(&self) -> impl Iterator<Item = usize> {
        (0..self.accounts.len()).filter(|probe| self.accounts[*probe].is(Outcome::OverLimit))
    }

    fn largest(&self) -> usize {
        let by_count = exceeds_limits(self.total.resources, 0);
        let size = |probe: &usize| match self.accounts[*probe].size {
            size if by_count => size.resources,
            size => size.bytes,
        };
        (0..self.accounts.len()).max_by_key(size).unwrap_or(0)
    }

    fn fail(&mut self, probe: usize, kind: &str, fault: &Fault) -> Option<ProbeReport> {
        let account = &mut self.accounts[probe];
        self.total.resources -= account.size.resources;
        self.total.bytes -= account.size.bytes;
        account.resources.clear();
        account.size = Size::default();
        let report = heading(probe, kind, fault.outcome, &fault.message);
        account.head(&report).then_some(report)
    }

    /// Compares `keys` or, with none, everything.
    fn sync(
        &mut self,
        probe: usize,
        keys: Option<BTreeSet<ObjectKey>>,
        observer: &Observer,
    ) -> Option<ProbeReport> {
        let account = &mut self.accounts[probe];
        let mut report = heading(probe, observer.kind(probe), Outcome::Synced, "");
        let is_news = account.head(&report);
        let keys = keys.unwrap_or_else(|| {
            let known = observer.keys(probe).chain(account.resources.keys());
            known.cloned().collect()
        });
        for key in keys {
            let values = match observer.values(probe, &key) {
                Values::Gone => None,
                Values::Awaited => continue,
                Values::Known(values) => Some(values),
            };
            let resource = Resource {
                namespace: key.namespace.clone(),
                name: key.name.clone(),
                values: values.as_ref().map(wire::to_values).unwrap_or_default(),
            };
            let entry = values.map(|values| Entry {
                hash: self.hasher.hash_one(values),
                bytes: resource.encoded_len(),
            });
            let old = account.resources.remove(&key);
            for size in [&mut account.size, &mut self.total] {
                size.exchange(old.as_ref(), entry.as_ref());
            }
            match (&old, &entry) {
                (Some(old), Some(new)) if old.hash == new.hash && !is_news => {}
                (_, Some(_)) => report.changed.push(resource),
                (Some(_), None) => report.removed.push(resource),
                (None, None) => {}
            }
            account.resources.extend(entry.map(|entry| (key, entry)));
        }
        (is_news || !report.changed.is_empty() || !report.removed.is_empty()).then_some(report)
    }
}

impl Account {
    fn is(&self, outcome: Outcome) -> bool {
        (self.heading.as_ref()).is_some_and(|heading| heading.outcome() == outcome)
    }

    /// Returns whether that is news.
    fn head(&mut self, heading: &ProbeReport) -> bool {
        self.heading.replace(heading.clone()).as_ref() != Some(heading)
    }
}

impl Size {
    fn exchange(&mut self, old: Option<&Entry>, new: Option<&Entry>) {
        let bytes = |entry: Option<&Entry>| entry.map_or(0, |entry| entry.bytes);
        self.resources = self.resources + usize::from(new.is_some()) - usize::from(old.is_some());
        self.bytes = self.bytes + bytes(new) - bytes(old);
    }
}

fn heading(probe: usize, kind: &str, outcome: Outcome, message: &str) -> ProbeReport {
    ProbeReport {
        probe: probe as u32,
        outcome: outcome.into(),
        message: message.into(),
        kind: kind.into(),
        ..ProbeReport::default()
    }
}
