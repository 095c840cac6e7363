use super::*;
use crate::{definition::SilenceSpec, dependencies::tests::declared, verdict::Status};

const DOWN: Option<Health> = Some(Health::Degraded);
const UP: Option<Health> = Some(Health::Healthy);
const LOST: Option<Health> = Some(Health::Unknown);

/// A second, an addon, a cluster, and what it became.
type Step = (i64, &'static str, &'static str, Option<Health>);

/// With `restarts`, the tracker is made anew from what it stored, after each step.
fn replay(graph: &str, steps: &[Step], silences: &[Holding], restarts: bool) -> Vec<FleetIncident> {
    let (records, dependencies) = (records(graph, steps, silences, restarts), declared(graph));
    records
        .iter()
        .filter_map(|record| record.describe(&dependencies))
        .collect()
}

fn records(graph: &str, steps: &[Step], silences: &[Holding], restarts: bool) -> Vec<Record> {
    static LABELS: Labels = Labels::new();
    let around = Surroundings {
        dependencies: &declared(graph),
        silences,
        labels: &|_| Some(&LABELS),
    };
    let (mut tracker, mut stored) = (Tracker::default(), BTreeMap::new());
    for (id, &(second, addon, cluster, health)) in (1..).zip(steps) {
        let transition = Transition {
            id,
            at: timestamp(second * 1_000),
            addon: addon.into(),
            cluster: cluster.into(),
            from: None,
            health,
            reason: format!("At{second}"),
            subject: String::new(),
            message: String::new(),
            available: Status::Unknown,
            ready: Status::Unknown,
            deployed: Status::Unknown,
            incident_start: None,
            images: Vec::new(),
        };
        tracker.take(&transition, &around);
        for absorbed in tracker.flush(|record| _ = stored.insert(record.id, record.clone())) {
            stored.remove(&absorbed);
        }
        if restarts {
            tracker = Tracker::new(stored.values().filter(|r| r.is_open()).cloned().collect());
        }
    }
    stored.into_values().collect()
}

fn outline(graph: &str, steps: &[Step]) -> Vec<String> {
    let line = |incident: FleetIncident| {
        let addons: Vec<_> = incident.addons.iter().map(|part| &*part.addon).collect();
        let end = incident.end.map(|end| end.as_second().to_string());
        format!(
            "{}..{} {}{} on {}",
            incident.start.as_second(),
            end.unwrap_or_default(),
            addons.join(","),
            if incident.guess { "?" } else { "" },
            incident.clusters.join(","),
        )
    };
    replay(graph, steps, &[], false)
        .into_iter()
        .map(line)
        .collect()
}

#[test]
fn a_root_that_is_seen_late_joins_its_victims_into_one_incident() {
    let steps = [
        (10, "web", "a", DOWN),
        (11, "dns", "b", DOWN),
        (100, "cni", "a", DOWN),
        (101, "cni", "b", DOWN),
        (200, "cni", "a", LOST),
        (3000, "dns", "a", DOWN),
        (4000, "cni", "a", UP),
        (4000, "cni", "b", UP),
        (4001, "web", "a", UP),
        (4002, "dns", "a", UP),
        (4003, "dns", "b", UP),
        (4004, "dns", "b", DOWN),
    ];
    assert_eq!(
        outline("cni dns:cni web:dns", &steps),
        ["10..4003 cni,web,dns on a,b", "4004.. dns on b"]
    );
}

#[test]
fn with_nothing_declared_the_first_to_fail_is_a_guess_at_the_root() {
    let steps = [(10, "zoo", "a", DOWN), (12, "api", "a", DOWN)];
    assert_eq!(outline("api zoo", &steps), ["10.. zoo,api? on a"]);
}

#[test]
fn an_old_failure_does_not_swallow_a_new_outage() {
    let steps = [
        (10, "web", "a", DOWN),
        (1000, "web", "b", DOWN),
        (1200, "web", "c", DOWN),
        (2000, "cni", "a", DOWN),
    ];
    assert_eq!(
        outline("cni web:cni", &steps),
        ["10.. web on a", "1000.. web on b,c", "2000.. cni on a"]
    );
}

#[test]
fn an_incident_keeps_the_silences_that_held_and_how_it_ended() {
    let spec = SilenceSpec::default();
    let silence = |name, since| Holding {
        name,
        spec: &spec,
        created_by: "admin",
        since,
    };
    let steps = [(10, "web", "a", DOWN), (20, "web", "a", None)];
    let found = replay(
        "web",
        &steps,
        &[silence("early", 0), silence("late", 30_000)],
        false,
    );
    let names: Vec<_> = found[0].silences.iter().map(|held| &*held.name).collect();
    assert_eq!(names, ["early"]);
    assert_eq!(found[0].resolution, Some(Resolution::Removed));
}

#[test]
fn each_failure_is_in_one_incident_whether_or_not_the_hub_restarts() {
    let mut rng = fastrand::Rng::with_seed(12);
    for _ in 0..200 {
        let (mut second, mut failing) = (0, BTreeSet::new());
        let steps = [(); 30].map(|()| {
            second += rng.i64(1..200);
            let addon = ["cni", "dns", "web", "zoo"][rng.usize(..4)];
            let cluster = ["a", "b", "c"][rng.usize(..3)];
            let health = [DOWN, DOWN, UP, LOST, None][rng.usize(..5)];
            match health {
                DOWN => _ = failing.insert((addon, cluster)),
                LOST => {}
                _ => _ = failing.remove(&(addon, cluster)),
            }
            (second, addon, cluster, health)
        });
        for restarts in [false, true] {
            let found = replay("cni dns:cni web:dns zoo", &steps, &[], restarts);
            let parts = found.iter().flat_map(|incident| &incident.addons);
            assert_eq!(parts.map(|part| part.failing).sum::<usize>(), failing.len());
        }
    }
}

#[test]
fn narrowed_to_one_cluster_it_has_that_clusters_times() {
    let well = Some(Health::Healthy);
    let steps = [
        (10, "web", "a", DOWN),
        (20, "web", "b", DOWN),
        (30, "web", "b", well),
    ];
    let mut record = records("web", &steps, &[], true).remove(0);
    record.narrow(|_| true, |cluster| cluster == "b");
    let own = record.describe(&declared("web")).unwrap();
    assert_eq!(
        (own.start, own.end),
        (timestamp(20_000), Some(timestamp(30_000)))
    );
    assert_eq!(own.clusters, ["b"]);
}
