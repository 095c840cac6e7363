use super::*;
use crate::verdict::Health::{Degraded, Healthy};

fn images(state: &Followed) -> Images<'_> {
    Images {
        list: &state.list,
        since: &state.since,
    }
}

/// Each step is a minute, and lists the images that pods have. One with a `!` is Degraded.
fn play(steps: &[&str]) -> (Followed, Vec<String>) {
    let (mut state, mut changes) = (Followed::default(), Vec::new());
    for (minute, step) in (0..).zip(steps) {
        let seen = step
            .split_whitespace()
            .map(|image| match image.strip_suffix('!') {
                Some(image) => (image, Degraded),
                None => (image, Healthy),
            });
        state = images(&state).follow(&gather(seen), minute * 60_000);
        let tell = |(from, to): &(Option<String>, String)| {
            format!("{minute} {}>{to}", from.as_deref().unwrap_or_default())
        };
        changes.extend(state.changes.iter().map(tell));
    }
    (state, changes)
}

#[test]
fn each_way_to_change_an_image_is_one_change() {
    for (steps, expected) in [
        (
            &["a:1 db:1", "a:1 a:2 db:1", "a:2 db:1"][..],
            &["1 a:1>a:2"][..],
        ),
        (&["a:1", "", "a:2"], &["2 a:1>a:2"]),
        (&["a:1", "a:1 a:2", "a:1"], &["1 a:1>a:2", "2 a:2>a:1"]),
        (
            &["a:1", "a:2", "a:1 a:2", "a:1"],
            &["1 a:1>a:2", "2 a:2>a:1"],
        ),
        (
            &["a:1", "a:1 a:2", "a:1 a:2 a:3", "a:1 a:3", "a:3"],
            &["1 a:1>a:2", "2 a:2>a:3"],
        ),
        (&["a:1", "a:1 proxy:1"], &["1 >proxy:1"]),
    ] {
        assert_eq!(play(steps).1, expected, "{steps:?}");
    }
}

#[test]
fn a_first_sight_a_fault_and_a_pause_are_no_change() {
    let (state, changes) = play(&["", "a:1 a:2", "a:1 a:2!", "a:2", "", "a:2"]);
    assert_eq!(changes, [""; 0]);
    assert_eq!(state.since, [60_000]);
    assert_eq!(images(&play(&["a:1", ""]).0).running().count(), 0);
}

#[test]
fn only_a_recent_upgrade_of_a_failing_workload_is_blamed() {
    let blamed = |steps: &[&str], minute: i64| {
        let state = play(steps).0;
        let found = images(&state).upgrade_before(Degraded, minute * 60_000);
        found.map(|(from, to, _)| format!("{from}>{to}"))
    };
    let crash = ["a:1 db:1", "a:1! a:2! db:1"];
    assert_eq!(blamed(&crash, 1).as_deref(), Some("a:1>a:2"));
    assert_eq!(blamed(&crash, 0), None);
    assert_eq!(blamed(&crash, 17), None);
    assert_eq!(blamed(&["a:1 db:1", "a:2 db:1!"], 1), None);
    // A check fails, and every pod is well.
    assert_eq!(blamed(&["a:1", "a:2"], 2).as_deref(), Some("a:1>a:2"));
    assert_eq!(images(&play(&crash).0).named(Degraded), ["a:1", "a:2"]);
}
