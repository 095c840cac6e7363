mod on_call;

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    api::Connection::{self, *},
    definition::{AddonSpec, Probe},
    selector::Labels,
};

const PATIENCE: Millis = 60_000;

const CRASH: Trouble = Trouble {
    addon: "web",
    health: Health::Degraded,
    reason: "CrashLoopBackOff",
    subject: "web:2",
    message: "container app exits with code 1",
    stale: false,
};
const OOM: Trouble = Trouble {
    reason: "OOMKilled",
    ..CRASH
};
const FORBIDDEN: Trouble = Trouble {
    health: Health::Unknown,
    reason: "Forbidden",
    ..CRASH
};
const FROZEN: Trouble = Trouble {
    reason: "ControllersStopped",
    ..FORBIDDEN
};
const ROLLING: Trouble = Trouble {
    health: Health::Progressing,
    reason: "Updating",
    ..CRASH
};

type Seen = (Connection, Option<Trouble<'static>>);
const WELL: Seen = (Connected, None);
const CRASHING: Seen = (Connected, Some(CRASH));

fn probe_where_owner_is(owner: &str) -> Probe {
    let probe =
        serde_json::json!({"resource": "deploy", "clusters": {"matchLabels": {"owner": owner}}});
    serde_json::from_value(probe).unwrap()
}

/// Reviews a fleet each second, with the ledger passing through its stored form.
struct Watch {
    addons: BTreeMap<String, AddonSpec>,
    labels: Labels,
    /// The labels of clusters that have others, by their number.
    own_labels: BTreeMap<usize, Labels>,
    silenced: std::ops::Range<usize>,
    split_by: Vec<String>,
    group_lost: Option<usize>,
    patience: Millis,
    ledger: Ledger,
    started: Millis,
    now: Millis,
}

impl Watch {
    fn new() -> Self {
        let web = AddonSpec {
            owner: Some("shop".into()),
            runbook: Some("https://wiki.example.com/web".into()),
            probes: vec![probe_where_owner_is("sites")],
            ..Default::default()
        };
        Self {
            addons: [("web".into(), web)].into(),
            labels: [("owner".into(), "sites".into())].into(),
            own_labels: BTreeMap::new(),
            silenced: 0..0,
            split_by: Vec::new(),
            group_lost: None,
            patience: PATIENCE,
            ledger: Ledger::new(),
            started: 0,
            now: 0,
        }
    }

    fn see(&mut self, seconds: u32, clusters: &[Seen]) -> Vec<Notice> {
        let names: Vec<_> = (0..clusters.len())
            .map(|index| format!("c{index:03}"))
            .collect();
        let sight = |(number, &(connection, trouble)): (usize, &Seen)| ClusterSight {
            labels: self.own_labels.get(&number).unwrap_or(&self.labels),
            connection,
            last_heard: 0,
            is_silenced: self.silenced.contains(&number),
            silenced_addons: Vec::new(),
            message: "the stream ended".into(),
            controllers_stopped: trouble.is_some_and(|trouble| trouble.reason == FROZEN.reason),
            // Wherever `cni` fails, `web` crashes with it.
            troubles: match trouble {
                Some(root) if root.addon == "cni" => vec![root, CRASH],
                _ => trouble.into_iter().collect(),
            },
            blocked: Vec::from_iter(trouble.filter(|t| t.addon == "cni").map(|_| ("web", "cni"))),
        };
        let survey = Survey {
            watched_since: self.started,
            split_by: &self.split_by,
            group_lost: self.group_lost,
            addons: self
                .addons
                .iter()
                .map(|(name, spec)| (&**name, spec))
                .collect(),
            clusters: names
                .iter()
                .map(|name| &**name)
                .zip(clusters.iter().enumerate().map(sight))
                .collect(),
        };
        let mut notices = Vec::new();
        for _ in 0..seconds {
            let review = review(&self.ledger, &survey, self.patience, self.now);
            self.ledger = review.ledger;
            notices.extend(review.notices);
            self.now += 1000;
        }
        let stored = serde_json::to_string(&Vec::from_iter(&self.ledger)).unwrap();
        self.ledger = Ledger::from_iter(serde_json::from_str::<Vec<_>>(&stored).unwrap());
        notices
    }

    #[track_caller]
    fn quiet(&mut self, seconds: u32, clusters: &[Seen]) {
        assert_eq!(self.see(seconds, clusters), []);
    }

    #[track_caller]
    fn one(&mut self, seconds: u32, clusters: &[Seen]) -> Notice {
        let [notice] = self.see(seconds, clusters).try_into().unwrap();
        notice
    }
}

#[test]
fn stopped_controllers_are_one_alert_of_their_cluster_and_none_of_an_addon() {
    let mut watch = Watch::new();
    let fired = watch.one(61, &[(Connected, Some(FROZEN)), WELL]);
    assert_eq!(
        (&*fired.name, fired.addon, fired.owner.as_deref()),
        ("VitalsControllersStopped", None, Some("sites"))
    );
    assert_eq!(fired.clusters, ["c000"]);
    watch.quiet(120, &[(Stale, None), WELL]);
    assert_eq!(
        watch.one(61, &[WELL; 2]).resolution,
        Some(Resolution::Recovered)
    );
}

#[test]
fn one_cause_on_400_clusters_is_one_alert_from_beginning_to_end() {
    let mut watch = Watch::new();
    watch.quiet(60, &[CRASHING; 400]);
    let fired = watch.one(1, &[CRASHING; 400]);
    assert_eq!(
        fired.summary,
        "web is Degraded on 400 clusters: CrashLoopBackOff of web:2"
    );
    assert_eq!((fired.count, fired.clusters.len()), (400, 20));
    assert_eq!(fired.owner.as_deref(), Some("shop"));
    assert_eq!(
        fired.runbook.as_deref(),
        Some("https://wiki.example.com/web")
    );
    assert_eq!(fired.message, CRASH.message);

    let mut one_left = [WELL; 400];
    one_left[7] = CRASHING;
    watch.quiet(70, &one_left);
    let firing = watch.ledger.values().flat_map(|alert| &alert.firing);
    assert_eq!(
        firing.map(|notice| &notice.clusters).collect::<Vec<_>>(),
        [&["c007"]]
    );

    watch.quiet(60, &[WELL; 400]);
    let ended = watch.one(1, &[WELL; 400]);
    assert_eq!(
        (&ended.id, ended.status, ended.count),
        (&fired.id, State::Resolved, 400)
    );
    assert_eq!(ended.resolution, Some(Resolution::Recovered));
    assert!(watch.ledger.is_empty());
}

#[test]
fn a_lost_cluster_is_one_alert_whatever_its_addons() {
    let mut watch = Watch::new();
    let addon = |probed_owner| AddonSpec {
        probes: vec![probe_where_owner_is(probed_owner)],
        ..Default::default()
    };
    watch
        .addons
        .extend((1..25).map(|index| (format!("addon-{index}"), addon("sites"))));
    watch.addons.insert("elsewhere".into(), addon("others"));
    watch.quiet(600, &[(Stale, None), (NeverConnected, None)]);
    let fired = watch.one(61, &[(Disconnected, Some(FORBIDDEN))]);
    assert_eq!(
        fired.summary,
        "Cluster c000 is lost, which leaves 25 addons unseen (of shop)"
    );
    assert_eq!(
        (fired.owner.as_deref(), &*fired.message),
        (Some("sites"), "the stream ended")
    );
    // As it reads while a hub that has restarted gives it its grace.
    watch.quiet(600, &[(Stale, None)]);
    assert_eq!(
        watch.one(61, &[WELL]).resolution,
        Some(Resolution::Recovered)
    );
}

#[test]
fn flaps_are_waited_out_both_ways() {
    let mut watch = Watch::new();
    for _ in 0..5 {
        watch.quiet(50, &[CRASHING]);
        watch.quiet(61, &[WELL]);
    }
    watch.one(61, &[CRASHING]);
    for _ in 0..5 {
        watch.quiet(50, &[WELL]);
        watch.quiet(1, &[CRASHING]);
    }
}

#[test]
fn what_never_stops_flapping_alerts_once() {
    let mut watch = Watch::new();
    let flap = |_| [watch.see(20, &[CRASHING]), watch.see(20, &[WELL])].concat();
    let states: Vec<_> = (0..20).flat_map(flap).map(|notice| notice.status).collect();
    assert_eq!(states, [State::Firing]);
}

#[test]
fn a_brief_fault_on_one_cluster_after_another_is_no_alert() {
    let mut watch = Watch::new();
    for turn in 0..20 {
        let mut fleet = [WELL; 20];
        fleet[turn] = CRASHING;
        watch.quiet(10, &fleet);
    }
}

#[test]
fn what_is_unseen_or_unsettled_has_neither_recovered_nor_failed() {
    let stale = Trouble {
        health: Health::Healthy,
        stale: true,
        ..CRASH
    };
    for unclear in [
        (Stale, None),
        (Connected, Some(stale)),
        (Connected, Some(ROLLING)),
    ] {
        let mut watch = Watch::new();
        watch.quiet(30, &[CRASHING]);
        watch.quiet(300, &[unclear]);
        watch.quiet(30, &[CRASHING]);
        watch.one(1, &[CRASHING]);
        watch.quiet(300, &[unclear]);
    }
    for (unseen, name) in [
        ((Disconnected, None), "VitalsClusterLost"),
        ((Connected, Some(FORBIDDEN)), "VitalsAddonUnseen"),
    ] {
        let mut watch = Watch::new();
        watch.one(61, &[CRASHING]);
        let only = watch.one(300, &[unseen]);
        assert_eq!((&*only.name, only.status), (name, State::Firing));
    }
}

#[test]
fn what_is_suspended_or_no_longer_probed_has_not_recovered() {
    let suspended = Trouble {
        health: Health::Suspended,
        ..CRASH
    };
    let mut watch = Watch::new();
    watch.one(61, &[CRASHING]);
    let ended = watch.one(61, &[(Connected, Some(suspended))]);
    assert_eq!(ended.resolution, Some(Resolution::Suspended));

    watch.one(61, &[CRASHING]);
    watch.addons.get_mut("web").unwrap().probes = vec![probe_where_owner_is("others")];
    assert_eq!(watch.one(61, &[WELL]).resolution, Some(Resolution::Removed));
}

#[test]
fn time_in_which_no_hub_ran_neither_begins_nor_ends_an_alert() {
    let mut watch = Watch::new();
    for fleet in [CRASHING, WELL] {
        watch.quiet(5, &[fleet]);
        watch.now += 3_600_000;
        watch.started = watch.now;
        watch.quiet(60, &[fleet]);
        watch.one(1, &[fleet]);
    }
}

#[test]
fn an_end_that_is_no_recovery_says_so() {
    let mut watch = Watch::new();
    watch.one(61, &[CRASHING]);
    let notices = watch.see(61, &[(Connected, Some(OOM))]);
    let told: Vec<_> = notices
        .iter()
        .map(|notice| (&*notice.reason, notice.resolution))
        .collect();
    assert_eq!(
        told,
        [
            ("CrashLoopBackOff", Some(Resolution::Superseded)),
            ("OOMKilled", None)
        ]
    );
    assert_eq!(watch.one(61, &[]).resolution, Some(Resolution::Removed));

    watch.one(61, &[CRASHING]);
    watch.addons.clear();
    assert_eq!(
        watch.one(61, &[(Stale, None)]).resolution,
        Some(Resolution::Removed)
    );
}

#[test]
fn an_alert_keeps_its_owner_and_an_unchanged_fleet_changes_no_ledger() {
    let mut watch = Watch::new();
    watch.one(61, &[CRASHING, (Connected, Some(ROLLING))]);
    let before = watch.ledger.clone();
    watch.addons.get_mut("web").unwrap().owner = Some("others".into());
    watch.quiet(100, &[CRASHING, (Connected, Some(ROLLING))]);
    assert_eq!(watch.ledger, before);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(4), ..Default::default() })]

    #[test]
    fn each_alert_begins_once_and_ends_once(
        steps in prop::collection::vec((1..90u32, prop::array::uniform3((0..4usize, 0..5usize))), 0..16),
    ) {
        let connections = [Connected, Connected, Stale, Disconnected];
        let troubles = [None, Some(CRASH), Some(OOM), Some(FORBIDDEN), Some(ROLLING)];
        let mut watch = Watch::new();
        watch.group_lost = Some(2);
        let mut notices = Vec::new();
        for (seconds, fleet) in steps {
            watch.silenced = 0..(seconds as usize % 6).saturating_sub(2);
            notices.extend(watch.see(seconds, &fleet.map(|(c, t)| (connections[c], troubles[t]))));
        }
        notices.extend(watch.see(61, &[WELL; 3]));
        let mut open = BTreeSet::new();
        for notice in notices {
            match notice.status {
                State::Firing if notice.update.is_some() => prop_assert!(open.contains(&notice.id)),
                State::Firing => prop_assert!(open.insert(notice.id)),
                State::Resolved => prop_assert!(open.remove(&notice.id)),
            }
        }
        prop_assert!(open.is_empty() && watch.ledger.is_empty());
    }
}
