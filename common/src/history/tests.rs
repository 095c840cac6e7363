use super::*;

type Step = (Option<Health>, Status);

const UP: Step = (Some(Health::Healthy), Status::True);
const ROLLING: Step = (Some(Health::Progressing), Status::True);
const STARTING: Step = (Some(Health::Progressing), Status::False);
const DOWN: Step = (Some(Health::Degraded), Status::False);
const LOST: Step = (Some(Health::Unknown), Status::Unknown);
const REMOVED: Step = (None, Status::Unknown);

/// From second 100 to second 160, so that each slice is a second.
fn history(steps: &[(i64, &str, Step)], gaps: &[(i64, i64)], limit: usize) -> History {
    let transition =
        |(id, &(second, cluster, (health, available))): (i64, &(i64, &str, Step))| Transition {
            id,
            at: timestamp(second * 1_000),
            addon: "api".into(),
            cluster: cluster.into(),
            from: None,
            health,
            reason: format!("At{second}"),
            subject: String::new(),
            message: String::new(),
            incident_start: None,
            images: Vec::new(),
            available,
            ready: available,
            deployed: available,
        };
    let gaps: Vec<_> = gaps.iter().map(|(a, b)| (a * 1_000, b * 1_000)).collect();
    let transitions = (1..).zip(steps).map(transition).collect();
    summarise("api", transitions, &gaps, 100_000, 160_000, limit)
}

fn seconds(of: Availability) -> [f64; 3] {
    [
        of.available_seconds,
        of.unavailable_seconds,
        of.unobserved_seconds,
    ]
}

#[test]
fn unobserved_time_is_counted_apart() {
    let steps = [
        (5, "a", UP),
        (120, "a", DOWN),
        (130, "a", LOST),
        (140, "a", UP),
    ];
    let found = history(&steps, &[(138, 150), (90, 105), (145, 147)], 10);
    assert_eq!(seconds(found.availability), [25.0, 10.0, 25.0]);
    assert_eq!(found.availability.share, Some(25.0 / 35.0));
    assert_eq!(found.transitions.len(), 3);
    let worst = |second: usize| found.timeline[second - 100].counts.worst().unwrap();
    use Health::*;
    assert_eq!(
        [104, 105, 119, 120, 129, 130, 149, 150, 159].map(worst),
        [
            Unknown, Healthy, Healthy, Degraded, Degraded, Unknown, Unknown, Healthy, Healthy
        ]
    );
}

#[test]
fn time_before_the_first_verdict_and_after_removal_is_not_counted() {
    let steps = [
        (50, "gone", REMOVED),
        (60, "unseen", LOST),
        (110, "a", UP),
        (120, "a", REMOVED),
        (150, "b", DOWN),
    ];
    let found = history(&steps, &[(125, 135)], 10);
    let clusters = found.clusters.iter();
    let clusters: Vec<_> = clusters
        .map(|c| (&*c.cluster, seconds(c.availability)))
        .collect();
    assert_eq!(
        clusters,
        [
            ("unseen", [0.0, 0.0, 60.0]),
            ("b", [0.0, 10.0, 0.0]),
            ("a", [10.0, 0.0, 0.0])
        ]
    );
    assert_eq!(found.clusters[0].availability.share, None);
    assert_eq!(
        [0, 15, 30].map(|slice| found.timeline[slice].counts.total()),
        [1, 2, 1]
    );
}

#[test]
fn an_incident_keeps_its_worst_and_outlasts_a_lost_cluster() {
    let steps = [
        (90, "b", DOWN),
        (100, "a", ROLLING),
        (102, "a", LOST),
        (105, "a", STARTING),
        (110, "a", DOWN),
        (120, "a", LOST),
        (125, "a", STARTING),
        (130, "a", UP),
        (140, "a", DOWN),
        (150, "a", REMOVED),
    ];
    let incidents = history(&steps, &[], 10).incidents;
    let incidents: Vec<_> = incidents
        .iter()
        .map(|i| {
            (
                &*i.cluster,
                i.start.as_second(),
                i.end.map(|end| end.as_second()),
                &*i.reason,
            )
        })
        .collect();
    assert_eq!(
        incidents,
        [
            ("b", 90, None, "At90"),
            ("a", 105, Some(130), "At110"),
            ("a", 140, Some(150), "At140")
        ]
    );
}

#[test]
fn an_incident_has_each_cause_with_its_time_and_says_how_it_ended() {
    let steps = [(110, "a", DOWN), (112, "a", DOWN), (148, "a", REMOVED)];
    let [incident] = history(&steps, &[], 10).incidents.try_into().unwrap();
    let causes = incident.causes.iter().map(|c| (&*c.reason, c.seconds));
    assert_eq!(Vec::from_iter(causes), [("At110", 2.0), ("At112", 36.0)]);
    assert_eq!(incident.reason, "At112");
    assert_eq!(incident.resolution, Some(crate::api::Resolution::Removed));
}

#[test]
fn an_incident_whose_first_rows_are_gone_keeps_its_start() {
    for step in [DOWN, LOST] {
        let mut rows = history(&[(110, "a", step)], &[], 10).transitions;
        rows[0].incident_start = Some(timestamp(7_000));
        let found = summarise("api", rows, &[], 120_000, 160_000, 10).incidents;
        assert_eq!((found[0].start.as_second(), found[0].end), (7, None));
    }
}

#[test]
fn time_in_which_one_cluster_was_stale_is_unobserved_there_alone() {
    let rows = history(&[(100, "shop", UP), (100, "office", UP)], &[], 10).transitions;
    let unobserved = Unobserved {
        everywhere: vec![(100_000, 115_000)],
        by_cluster: [("shop".into(), vec![(110_000, 150_000)])].into(),
    };
    let found = of_addon("api", rows, &unobserved, 100_000..160_000, 10).clusters;
    let found: Vec<_> = found.iter().map(|c| seconds(c.availability)).collect();
    assert_eq!(found, [[45.0, 0.0, 15.0], [10.0, 0.0, 50.0]]);
}

#[test]
fn a_limit_keeps_the_latest_and_leaves_the_figures_whole() {
    let steps = [
        (100, "a", DOWN),
        (110, "a", UP),
        (120, "a", DOWN),
        (130, "a", UP),
    ];
    let (whole, cut) = (history(&steps, &[], 4), history(&steps, &[], 1));
    assert_eq!((whole.truncated, cut.truncated), (false, true));
    assert_eq!(cut.availability, whole.availability);
    assert_eq!(cut.transitions, whole.transitions[3..]);
    assert_eq!(cut.incidents, whole.incidents[1..]);
}

#[test]
fn each_second_is_counted_once_whatever_the_clock_did() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let mut steps = vec![(0, "a", UP)];
        steps.extend((0..8).map(|_| (rng.i64(80..180), "a", [UP, DOWN, LOST][rng.usize(..3)])));
        let gaps = [(); 3].map(|()| (rng.i64(80..180), rng.i64(80..180)));
        let found = history(&steps, &gaps, 10);
        assert_eq!(seconds(found.availability).iter().sum::<f64>(), 60.0);
        assert!(found.timeline.iter().all(|slice| slice.counts.total() == 1));
    }
    assert_eq!(
        summarise("api", vec![], &[], 5, 5, 0).availability.share,
        None
    );
}
