use std::{collections::BTreeMap, sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};
use vitals_common::{
    Millis,
    api::Source,
    judge::{Judgement, summarise},
    staleness::{Lease, Link},
    time::{self, Timing},
    verdict::{
        Feedback,
        Health::{self, Degraded, Healthy, Unknown},
        ResourceId,
    },
};
use vitals_proto::v1::Hello;

use super::*;
use crate::intern::Interned;

const GRACE: Duration = Duration::from_millis(30);
const ADDONS: [&str; 3] = ["dns", "ingress", "web"];

/// One cluster, as the commits so far have left it.
struct Model {
    record: ClusterRecord,
    verdicts: Verdicts,
    history: Vec<HistoryRow>,
    lease: Lease,
    seq: i64,
    now: Millis,
}

impl Model {
    fn enrolled() -> Self {
        let identity = Identity {
            key_hash: "key".into(),
            token_hash: "token".into(),
            uid: "uid".into(),
            issuer_hash: "ca".into(),
            expires_at: 0,
        };
        Self {
            record: ClusterRecord {
                identity: Some(identity),
                ..ClusterRecord::new("a", Source::Api, 1, 0)
            },
            verdicts: Verdicts::default(),
            history: Vec::new(),
            lease: Lease {
                renewed_at: 0,
                valid_until: Millis::MAX,
            },
            seq: 1,
            now: 0,
        }
    }

    fn live() -> Self {
        let mut model = Self::enrolled();
        model.commit(open("key", "uid"));
        model.commit(snapshot(&[("web", Healthy, 1)]));
        model
    }

    fn commit(&mut self, op: Op) -> (Outcome, bool) {
        self.commit_as(self.record.epoch, op)
    }

    /// Also tells whether anything was logged. The entry goes through JSON, as it does to other hubs.
    fn commit_as(&mut self, epoch: i64, op: Op) -> (Outcome, bool) {
        self.seq += 1;
        let mut batch = Batch::new(self.seq, self.now, 0, self.history.len() as i64);
        let lease = match self.record.lease {
            0 => Lease::default(),
            _ => self.lease,
        };
        let (cluster, epoch) = ("a".into(), Some(epoch));
        let stored = Some((&self.record, &self.verdicts, lease));
        let outcome = batch.step(stored, &Change { cluster, epoch, op });
        let super::Decided { entry, history, .. } = batch.finish();
        let read: LogEntry = serde_json::from_str(&serde_json::to_string(&entry).unwrap()).unwrap();
        assert_eq!(read, entry);
        self.history.extend(history);
        read.records.into_iter().for_each(|new| self.record = new);
        for delta in read.deltas.into_iter().flat_map(|delta| delta.addons) {
            self.verdicts.apply(delta);
        }
        (outcome, !entry.is_empty())
    }

    fn state(&self, addon: &str) -> Option<&State> {
        self.verdicts.get(addon)?.state.as_ref()
    }

    fn healths(&self) -> Vec<Option<Health>> {
        self.history
            .iter()
            .map(|row| row.transition.health)
            .collect()
    }
}

fn open(key_hash: &str, uid: &str) -> Op {
    Op::Open {
        key_hash: key_hash.into(),
        hello: Box::new(Hello {
            cluster_uid: uid.into(),
            ..Hello::default()
        }),
        lease: 7,
    }
}

fn unheard(since: Millis, closed: bool) -> Op {
    let why = "it fell silent".into();
    Op::Unheard { since, why, closed }
}

/// Each addon has a health, and that many resources.
fn snapshot(addons: &[(&str, Health, usize)]) -> Op {
    let addon = |&(name, health, count): &(&str, Health, usize)| {
        let put: Vec<_> = (0..count).map(|number| resource(number, health)).collect();
        let summary = summarise(put.iter().map(|one| (&*one.key.id, &*one.judgement)));
        AddonReport {
            addon: name.into(),
            state: Some(Box::new(State::new(summary, 1, Vec::new(), Vec::new()))),
            put,
            removed: Vec::new(),
        }
    };
    Op::Report(Report {
        is_snapshot: true,
        addons: addons.iter().map(addon).collect(),
        refreshed: None,
    })
}

fn resource(number: usize, health: Health) -> Arc<Resource> {
    let judgement = Judgement::new(health, "Reason", "why".into());
    let timed = time::advance(None, judgement, Timing::default(), 0);
    let id = Interned::new(ResourceId {
        name: number.to_string(),
        ..ResourceId::default()
    });
    Arc::new(Resource {
        key: ResourceKey { id, field: 0 },
        judgement: Interned::new(timed.judgement.into_stored()),
        clock: timed.clock,
        values: Values::new(&Feedback::from([("Text".into(), "\0\"é".into())])),
    })
}

#[test]
fn only_the_enrolled_key_on_the_enrolled_cluster_opens_a_session() {
    let mut model = Model::live();
    for stranger in [open("other", "uid"), open("key", "other")] {
        assert!(matches!(
            model.commit(stranger),
            (Outcome::Refused(_), false)
        ));
    }
    assert_eq!(model.record.link, Link::Live);
}

#[test]
fn a_new_session_is_stale_until_its_snapshot_and_shuts_out_the_old_one() {
    let mut model = Model::live();
    let old = model.record.epoch;
    model.commit(open("key", "uid"));
    assert_eq!(model.record.link, Link::Stale);
    let late = model.commit_as(old, snapshot(&[("web", Degraded, 1)]));
    assert_eq!(late, (Outcome::Superseded, false));
    model.commit(snapshot(&[("web", Healthy, 1)]));
    assert_eq!(model.record.link, Link::Live);
    assert_eq!(model.healths(), [Some(Healthy)]);
}

#[test]
fn a_cluster_is_lost_when_its_grace_ends_and_not_before() {
    let mut model = Model::live();
    model.commit(unheard(100, true));
    model.now = 129;
    assert!(!model.commit(Op::Expire { grace: GRACE }).1);
    model.now = 130;
    model.commit(Op::Expire { grace: GRACE });
    assert_eq!(
        (model.record.link, model.record.link_since),
        (Link::Lost, 100)
    );
    let last_known = model.state("web").unwrap().last_known.as_ref();
    assert_eq!(last_known.unwrap().health, Healthy);
    assert_eq!(model.healths(), [Some(Healthy), Some(Unknown)]);
}

#[test]
fn a_frozen_hub_loses_its_cluster_and_cannot_go_on() {
    let mut model = Model::live();
    let frozen = model.record.epoch;
    (model.lease.valid_until, model.now) = (5, 30);
    model.commit(Op::Expire { grace: GRACE });
    let late = model.commit_as(frozen, snapshot(&[("web", Healthy, 1)]));
    assert_eq!(
        (late.0, model.record.link),
        (Outcome::Superseded, Link::Lost)
    );
}

#[test]
fn an_answer_to_a_refresh_counts_for_the_addons_that_were_read() {
    let mut model = Model::live();
    for addon in ["web", "dns"] {
        let addon = addon.into();
        model.commit(Op::AskRefresh { addon });
    }
    let (counter, addons) = (model.seq, vec!["web".into()]);
    model.commit(Op::Report(Report {
        refreshed: Some(Refreshed { counter, addons }),
        ..Report::default()
    }));
    let answered = |addon| model.verdicts.get(addon).unwrap().refresh.answered;
    assert_eq!([answered("web"), answered("dns")], [counter, 0]);
}

#[test]
fn values_are_read_back_however_deeply_they_are_nested() {
    let deep = format!("{}{}", "[".repeat(127), "]".repeat(127));
    let feedback = Feedback::from([("Deep".into(), serde_json::from_str(&deep).unwrap())]);
    assert_eq!(Values::new(&feedback).parse(), feedback);
}

fn any_op() -> impl Strategy<Value = Op> {
    let addon = || prop::sample::select(&ADDONS[..]);
    let verdict = (prop::sample::select(&Health::ALL[..]), 0..4_usize);
    let snapshots = prop::collection::btree_map(addon(), verdict, 0..4).prop_map(|addons| {
        let addons = addons
            .into_iter()
            .map(|(name, (h, count))| (name, h, count));
        snapshot(&addons.collect::<Vec<_>>())
    });
    prop_oneof![
        4 => snapshots,
        1 => Just(open("key", "uid")),
        1 => any::<bool>().prop_map(|closed| unheard(0, closed)),
        1 => Just(Op::CutOff { why: "too much".into() }),
        2 => Just(Op::Expire { grace: GRACE }),
        1 => addon().prop_map(|name| Op::Retire { addons: vec![name.into()] }),
        1 => addon().prop_map(|name| Op::AskRefresh { addon: name.into() }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_run_of_changes_keeps_verdicts_and_history_true(
        steps in prop::collection::vec((any_op(), 0..25_i64, prop::bool::weighted(0.15)), 1..40),
    ) {
        let mut model = Model::enrolled();
        for (op, pause, is_outdated) in steps {
            model.now += pause;
            if is_outdated {
                let outdated = model.commit_as(model.record.epoch - 1, op);
                prop_assert_eq!(outdated, (Outcome::Superseded, false));
                continue;
            }
            let was_live = model.record.link == Link::Live;
            model.commit(op.clone());
            if let Op::Report(report) = &op {
                let stored = model.verdicts.all().iter().map(|v| (&v.addon, &v.resources));
                prop_assert!(stored.eq(report.addons.iter().map(|a| (&a.addon, &a.put))));
            } else {
                prop_assert!(was_live || model.record.link != Link::Live);
            }
            // A write whose answer was lost is tried again.
            if !matches!(op, Op::Open { .. } | Op::AskRefresh { .. } | Op::Retire { .. }) {
                let (verdicts, rows) = (model.verdicts.clone(), model.history.len());
                model.commit(op);
                prop_assert_eq!((&model.verdicts, model.history.len()), (&verdicts, rows));
            }
            if model.record.link == Link::Lost {
                let mut states = ADDONS.iter().filter_map(|addon| model.state(addon));
                prop_assert!(states.all(|state| state.health == Unknown && state.last_known.is_some()));
            }
        }

        let mut latest = BTreeMap::new();
        for (id, HistoryRow { transition: row, supersedes }) in (1..).zip(&model.history) {
            let (last_id, last_health) = latest.remove(&*row.addon).unwrap_or((0, None));
            prop_assert_eq!((row.id, *supersedes, row.from), (id, last_id, last_health));
            let before = model.history.iter().find(|before| before.transition.id == last_id);
            let is_new_cause = before.is_some_and(|before| before.transition.reason != row.reason);
            prop_assert!(row.from != row.health || is_new_cause);
            if row.health.is_some() {
                latest.insert(&*row.addon, (id, row.health));
            }
        }
        for addon in ADDONS {
            let state = model.state(addon).map(|state| (state.last_event, Some(state.health)));
            prop_assert_eq!(state, latest.get(addon).copied());
        }
        let checkpoint = serde_json::to_string(&model.verdicts).unwrap();
        prop_assert_eq!(serde_json::from_str::<Verdicts>(&checkpoint).unwrap(), model.verdicts);
    }
}
