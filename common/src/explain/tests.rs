use fastrand::Rng;

use super::*;
use crate::definition::CLUSTER_LABEL;
use crate::versions::gather;

#[derive(Clone)]
struct Cluster {
    name: String,
    labels: Labels,
    version: String,
    images: Vec<String>,
    /// Health, reason and subject.
    state: (Health, &'static str, &'static str),
}

const HEALTHY: (Health, &str, &str) = (Health::Healthy, "Healthy", "");
const PULL: (Health, &str, &str) = (Health::Degraded, "ImagePullBackOff", "api:2.1");
const CRASH: (Health, &str, &str) = (Health::Degraded, "CrashLoopBackOff", "db:1");
const LOST: (Health, &str, &str) = (Health::Unknown, "ClusterUnreachable", "");

fn fleet(size: usize, mut shape: impl FnMut(usize, &mut Cluster)) -> Vec<Cluster> {
    let cluster = |index| {
        let name = format!("c{index:04}");
        let mut cluster = Cluster {
            labels: Labels::from([(CLUSTER_LABEL.to_owned(), name.clone())]),
            name,
            version: "v1.33.1".into(),
            images: vec!["api:2.0".into(), "db:1".into()],
            state: HEALTHY,
        };
        shape(index, &mut cluster);
        cluster
    };
    (0..size).map(cluster).collect()
}

fn explained(fleet: &[Cluster]) -> Explanation {
    let running = |one: &Cluster| gather(one.images.iter().map(|image| (&**image, one.state.0)));
    let running: Vec<_> = fleet.iter().map(running).collect();
    let samples = fleet.iter().zip(&running).map(|(cluster, list)| Sample {
        cluster: &cluster.name,
        labels: &cluster.labels,
        kubernetes_version: &cluster.version,
        health: cluster.state.0,
        reason: cluster.state.1,
        subject: cluster.state.2,
        message: &cluster.name,
        since: 1_000_000 - cluster.name[1..].parse::<Millis>().unwrap(),
        stale: false,
        images: &cluster.images,
        running: Images {
            list,
            since: &[0; 10],
        },
        muting: Muting::NONE,
    });
    explain("api", &AddonSpec::default(), &samples.collect::<Vec<_>>())
}

fn summaries(fleet: &[Cluster]) -> Vec<String> {
    let causes = explained(fleet).causes.into_iter();
    causes.map(|cause| cause.summary).collect()
}

/// The first `failing` clusters fail, and they alone are in eu.
fn failing_in_eu(size: usize, failing: usize) -> Vec<Cluster> {
    fleet(size, |index, cluster| {
        let region = if index < failing { "eu" } else { "us" };
        cluster.labels.insert("region".into(), region.into());
        if index < failing {
            cluster.state = PULL;
            cluster.images[0] = "docker.io/library/api:2.1".into();
        }
    })
}

/// Labels, versions and images that have nothing to do with health.
fn scatter(rng: &mut Rng, cluster: &mut Cluster) {
    for (key, values) in [2, 2, 2, 2, 3, 3, 5, 8, 30, 1_000].into_iter().enumerate() {
        let value = rng.usize(..values).to_string();
        cluster.labels.insert(format!("key{key}"), value);
    }
    cluster.version = format!("v1.{}.{}", rng.usize(32..35), rng.usize(..3));
    cluster.images[0] = format!("api:1.{}", rng.usize(..3));
}

#[test]
fn it_names_the_label_and_not_the_image_that_is_already_the_subject() {
    let explanation = explained(&failing_in_eu(400, 35));
    let [cause] = &explanation.causes[..] else {
        panic!("{explanation:?}")
    };
    assert_eq!(
        cause.summary,
        "35 clusters: ImagePullBackOff of api:2.1; all have region=eu, and no healthy one does"
    );
    assert_eq!(
        (cause.links.len(), cause.count, cause.clusters.len()),
        (1, 35, 20)
    );
    assert_eq!(
        (cause.since, &*cause.message),
        (timestamp(1_000_000 - 34), "c0000")
    );
    let versions = explanation.versions.iter();
    let versions: Vec<_> = versions
        .map(|v| (&*v.image, v.counts.healthy, v.counts.degraded))
        .collect();
    assert_eq!(
        versions,
        [
            ("api:2.0", 365, 0),
            ("db:1", 365, 35),
            ("docker.io/library/api:2.1", 0, 35)
        ]
    );
}

#[test]
fn a_few_clusters_carry_no_claim_and_nor_does_a_fleet_with_none_healthy() {
    for (size, failing) in [(3, 1), (3, 2), (4, 2), (6, 3), (400, 1), (50, 50)] {
        let causes = explained(&failing_in_eu(size, failing)).causes;
        assert_eq!(causes[0].links, [], "{failing} of {size}");
    }
    assert_eq!(explained(&failing_in_eu(12, 5)).causes[0].links.len(), 1);
    assert_eq!(explained(&[]).causes, []);
}

#[test]
fn each_cause_has_its_own_link_and_the_worst_and_largest_come_first() {
    let mut clusters = fleet(300, |index, cluster| match index {
        0..10 => (cluster.state, cluster.version) = (CRASH, "v1.34.2".into()),
        10..30 => cluster.state = PULL,
        30..70 => cluster.state = LOST,
        _ => {}
    });
    for cluster in &mut clusters[12..30] {
        cluster.images.push("mesh:9".into());
    }
    clusters[100]
        .images
        .extend(["mesh:9".into(), "mesh:9".into()]);
    assert_eq!(
        summaries(&clusters),
        [
            "20 clusters: ImagePullBackOff of api:2.1; 18 run mesh:9, and 1 of 230 healthy ones does",
            "10 clusters: CrashLoopBackOff of db:1; all run Kubernetes v1.34, and no healthy one does",
            "40 clusters: ClusterUnreachable",
        ]
    );
    let in_order = explained(&clusters);
    assert_eq!(in_order.causes[1].links.len(), 1);
    Rng::with_seed(1).shuffle(&mut clusters);
    assert_eq!(explained(&clusters), in_order);
}

#[test]
fn a_leaning_that_sets_nothing_apart_is_no_link_however_significant() {
    let clusters = fleet(4_000, |index, cluster| {
        cluster.state = if index < 2_000 { PULL } else { HEALTHY };
        if index % 10 < if index < 2_000 { 8 } else { 6 } {
            cluster.labels.insert("env".into(), "prod".into());
        }
    });
    assert_eq!(
        summaries(&clusters),
        ["2000 clusters: ImagePullBackOff of api:2.1"]
    );
}

#[test]
fn failures_that_fall_by_chance_are_seldom_linked_to_anything() {
    let mut rng = Rng::with_seed(7);
    let claims = (0..1_000).filter(|_| {
        let failing_in_100 = rng.usize(5..60);
        let clusters = fleet(rng.usize(3..60), |_, cluster| {
            scatter(&mut rng, cluster);
            if rng.usize(..100) < failing_in_100 {
                cluster.state = [PULL, PULL, CRASH][rng.usize(..3)];
            }
        });
        let causes = explained(&clusters).causes;
        causes.iter().any(|cause| !cause.links.is_empty())
    });
    let claims = claims.count();
    assert!(claims <= 10, "{claims} false claims in 1,000 fleets");
}

#[test]
fn a_real_link_is_found_among_many_candidates_and_some_noise() {
    let mut rng = Rng::with_seed(8);
    for _ in 0..30 {
        let clusters = fleet(rng.usize(150..300), |_, cluster| {
            scatter(&mut rng, cluster);
            let failing_in_100 = if cluster.labels["key6"] == "0" { 90 } else { 1 };
            if rng.usize(..100) < failing_in_100 {
                cluster.state = PULL;
            }
        });
        assert_eq!(explained(&clusters).causes[0].links[0].value, "key6=0");
    }
}
