//! Roots, silences, and alerts that spread, split and group.

use super::*;

const NO_NETWORK: Seen = (
    Connected,
    Some(Trouble {
        addon: "cni",
        ..CRASH
    }),
);
const LOST: Seen = (Disconnected, None);

fn with_network() -> Watch {
    let mut watch = Watch::new();
    watch
        .addons
        .insert("cni".into(), watch.addons["web"].clone());
    watch.addons.get_mut("web").unwrap().depends_on = vec!["cni".into()];
    watch
}

fn label(watch: &mut Watch, clusters: std::ops::Range<usize>, key: &str, value: &str) {
    for number in clusters {
        let labels = (watch.own_labels.entry(number)).or_insert_with(|| watch.labels.clone());
        labels.insert(key.into(), value.into());
    }
}

fn fleet(parts: &[(usize, Seen)]) -> Vec<Seen> {
    parts
        .iter()
        .flat_map(|&(count, seen)| vec![seen; count])
        .collect()
}

#[test]
fn a_root_that_is_seen_after_its_victims_is_the_one_alert() {
    for patience in [0, 2_000, PATIENCE] {
        let mut watch = Watch {
            patience,
            ..with_network()
        };
        watch.quiet(5, &[CRASHING; 30]);
        let root = watch.one(300, &[NO_NETWORK; 30]);
        assert_eq!(
            root.summary,
            "cni is Degraded on 30 clusters: CrashLoopBackOff of web:2; it blocks 1 addon"
        );
        assert_eq!((&*root.blocks[0].addon, root.blocks[0].count), ("web", 30));
        // Victims take a moment longer to recover, and that is no news.
        let notices = [watch.see(5, &[CRASHING; 30]), watch.see(120, &[WELL; 30])].concat();
        assert_eq!(Vec::from_iter(notices.iter().map(|n| &n.id)), [&root.id]);
    }
}

#[test]
fn what_still_fails_when_its_root_is_mended_alerts_then() {
    let mut watch = with_network();
    watch.one(61, &[NO_NETWORK]);
    let notices = watch.see(61, &[CRASHING]);
    let told = notices
        .iter()
        .map(|n| (n.addon.as_deref().unwrap(), n.status));
    assert_eq!(
        Vec::from_iter(told),
        [("cni", State::Resolved), ("web", State::Firing)]
    );

    let notices = watch.see(61, &[NO_NETWORK]);
    let told = notices
        .iter()
        .map(|n| (n.addon.as_deref().unwrap(), n.resolution));
    assert_eq!(
        Vec::from_iter(told),
        [("web", Some(Resolution::Blocked)), ("cni", None)]
    );
}

#[test]
fn a_silence_ends_an_alert_and_its_own_end_raises_one_at_once() {
    for seen in [CRASHING, LOST] {
        let mut watch = Watch::new();
        let first = watch.one(61, &[seen]);
        watch.silenced = 0..1;
        assert_eq!(watch.one(1, &[seen]).resolution, Some(Resolution::Silenced));
        watch.quiet(600, &[seen]);
        watch.silenced = 0..0;
        assert_ne!(watch.one(1, &[seen]).id, first.id);
    }
}

#[test]
fn a_silence_hides_no_other_cluster_and_what_recovers_under_it_is_never_told() {
    let mut watch = Watch {
        silenced: 0..2,
        ..Watch::new()
    };
    watch.quiet(600, &[CRASHING, CRASHING, WELL]);
    assert_eq!(watch.one(61, &[CRASHING; 3]).clusters, ["c002"]);
    watch.one(61, &[WELL; 3]);
    watch.silenced = 0..0;
    watch.quiet(61, &[WELL; 3]);
}

#[test]
fn an_alert_is_told_again_each_time_that_it_has_doubled() {
    let mut watch = Watch::new();
    let on = |count: usize| fleet(&[(count, CRASHING), (400 - count, WELL)]);
    let first = watch.one(61, &on(1));
    assert_eq!(first.update, None);
    watch.quiet(58, &on(20));
    let second = watch.one(2, &on(20));
    watch.quiet(120, &on(39));
    let third = watch.one(1, &on(400));
    for (notice, update, count) in [(second, 1, 20), (third, 2, 400)] {
        assert_eq!((&notice.id, notice.status), (&first.id, State::Firing));
        assert_eq!((notice.update, notice.count), (Some(update), count));
    }
    assert_eq!(watch.one(61, &on(0)).update, None);
}

#[test]
fn alerts_are_split_by_a_label_and_have_their_addons_severity() {
    let mut watch = Watch {
        split_by: vec!["env".into()],
        ..Watch::new()
    };
    watch.addons.get_mut("web").unwrap().severity = Some(Severity::Info);
    label(&mut watch, 0..1, "env", "staging");
    label(&mut watch, 1..3, "env", "prod");
    let staging = watch.one(61, &[CRASHING, WELL, WELL, WELL]);
    assert_eq!(
        (&*staging.labels["env"], staging.severity),
        ("staging", Severity::Info)
    );
    let notices = watch.see(61, &[CRASHING; 4]);
    assert_eq!(
        Vec::from_iter(notices.iter().map(|notice| &notice.summary)),
        [
            "web is Degraded on c003: CrashLoopBackOff of web:2",
            "web is Degraded on 2 clusters (env=prod): CrashLoopBackOff of web:2"
        ]
    );
}

#[test]
fn a_region_that_goes_dark_is_one_alert_that_names_it() {
    let mut watch = Watch {
        group_lost: Some(5),
        ..Watch::new()
    };
    label(&mut watch, 0..133, "region", "eu");
    // The first is lost while the others are still within their grace.
    watch.quiet(70, &fleet(&[(1, LOST), (132, (Stale, None)), (267, WELL)]));
    let notices = watch.see(120, &fleet(&[(133, LOST), (267, WELL)]));
    let (groups, singles): (Vec<_>, Vec<_>) = notices.iter().partition(|n| n.suits(true));
    assert_eq!(
        Vec::from_iter(
            groups
                .iter()
                .map(|notice| (&*notice.name, &*notice.summary))
        ),
        [(
            CLUSTERS_LOST,
            "133 clusters are lost together: all have region=eu"
        )]
    );
    assert_eq!(
        singles.iter().filter(|notice| notice.suits(false)).count(),
        133
    );

    let ends = watch.see(61, &[WELL; 400]);
    let ends: Vec<_> = ends.iter().filter(|notice| notice.suits(true)).collect();
    assert_eq!((ends.len(), &ends[0].id), (1, &groups[0].id));
}

#[test]
fn too_few_lost_clusters_are_told_one_by_one() {
    let mut watch = Watch {
        group_lost: Some(3),
        ..Watch::new()
    };
    watch.quiet(30, &[LOST, LOST, LOST]);
    let notices = watch.see(31, &[LOST, LOST, WELL]);
    assert_eq!(
        notices
            .iter()
            .filter(|n| n.suits(true) && n.suits(false))
            .count(),
        2
    );

    // Clusters that stay stale hold it back only for a moment.
    let mut watch = Watch {
        group_lost: Some(3),
        ..Watch::new()
    };
    assert!(!watch.one(91, &[LOST, (Stale, None), (Stale, None)]).grouped);
}
