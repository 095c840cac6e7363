//! The fleet's series. They grow with clusters plus addons, never with their product.

use std::{cmp::Reverse, collections::BTreeMap};

use vitals_common::{
    api::{Connection, Counts},
    verdict::Health,
};

use super::Scrape;
use crate::mirror::{ClusterNow, Fleet};

/// The most series of causes, and of addons that are not Healthy on a cluster.
const CAP: usize = 1_000;
const CONNECTIONS: [Connection; 4] = [
    Connection::Connected,
    Connection::Stale,
    Connection::Disconnected,
    Connection::NeverConnected,
];

/// Worst first, when sorted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cause<'a> {
    health: Health,
    addon: &'a str,
    reason: &'a str,
}

pub fn describe(fleet: &Fleet, scrape: &mut Scrape) {
    let addons = &fleet.catalog.addons;
    let mut tallies = vec![(Counts::default(), Counts::default()); addons.len()];
    let mut causes: BTreeMap<Cause, Vec<&str>> = BTreeMap::new();
    for cluster in fleet.clusters() {
        // A cluster that is not heard is one fact, and its own series tells it.
        let heard = matches!(
            cluster.connection,
            Connection::Connected | Connection::Stale
        );
        for (addon, cell) in cluster.cells() {
            let (counts, stale) = &mut tallies[addon];
            counts.add(cell.health);
            if cell.stale {
                stale.add(cell.health);
            }
            if heard && cell.health != Health::Healthy {
                let cause = Cause {
                    health: cell.health,
                    addon: &addons[addon].name,
                    reason: cell.reason,
                };
                causes.entry(cause).or_default().push(&cluster.record.name);
            }
        }
    }

    let info = scrape.gauge("addon_info", "An addon, with its owner and runbook");
    for addon in addons {
        let [owner, runbook] = [&addon.spec.owner, &addon.spec.runbook]
            .map(|text| text.as_deref().unwrap_or_default());
        info.add(
            [
                ("addon", &addon.name),
                ("owner", &owner),
                ("runbook", &runbook),
            ],
            1,
        );
    }
    let by_health = scrape.gauge("addon_clusters", "An addon's clusters, by health");
    for (addon, (counts, _)) in addons.iter().zip(&tallies) {
        for health in Health::ALL {
            by_health.add(
                [("addon", &addon.name), ("health", &health)],
                counts.get(health),
            );
        }
    }
    let stale = scrape.gauge(
        "addon_stale_clusters",
        "An addon's clusters whose verdict is not current",
    );
    for (addon, (_, counts)) in addons.iter().zip(&tallies) {
        stale.add([("addon", &addon.name)], counts.total());
    }
    let help = "An addon's clusters that were Healthy, and whose verdict is not current";
    let stale = scrape.gauge("addon_stale_healthy_clusters", help);
    for (addon, (_, counts)) in addons.iter().zip(&tallies) {
        stale.add([("addon", &addon.name)], counts.healthy);
    }
    describe_causes(causes.into_iter().collect(), scrape);
    describe_notes(fleet, scrape);
    describe_muting(fleet, scrape);
    describe_clusters(fleet, scrape);
}

fn describe_notes(fleet: &Fleet, scrape: &mut Scrape) {
    let (mut warnings, mut checks) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
    for (addon, cell) in fleet.clusters().flat_map(ClusterNow::cells) {
        let (addon, notes) = (&fleet.catalog.addons[addon].name, cell.notes());
        for warning in &notes.warnings {
            *warnings.entry((addon, &warning.reason)).or_default() += 1;
        }
        for check in &notes.failing_checks {
            *checks.entry((addon, check)).or_default() += 1;
        }
    }
    let warned = scrape.gauge(
        "addon_warning_clusters",
        "An addon's clusters that have a warning, by reason",
    );
    for ((addon, reason), count) in warnings {
        warned.add([("addon", addon), ("reason", reason)], count);
    }
    let failing = scrape.gauge(
        "check_failing_clusters",
        "The clusters on which a check fails",
    );
    for ((addon, check), count) in checks.into_iter().take(CAP) {
        failing.add([("addon", addon), ("check", check)], count);
    }
    let stopped = scrape.gauge(
        "cluster_controllers_stopped",
        "A cluster whose controller manager has stopped",
    );
    for cluster in fleet
        .clusters()
        .filter(|cluster| cluster.controllers_stopped())
    {
        stopped.add([("cluster", &cluster.record.name)], 1);
    }
}

fn describe_muting(fleet: &Fleet, scrape: &mut Scrape) {
    let (addons, silences) = (&fleet.catalog.addons, fleet.silences());
    let mut counts = vec![(0_u32, 0_u32); addons.len()];
    for cluster in fleet.clusters() {
        for (addon, cell) in cluster.cells() {
            let muting = cluster.muting(addon, cell.health, &silences);
            counts[addon].0 += u32::from(muting.is_blocked());
            counts[addon].1 += u32::from(muting.is_silenced());
        }
    }
    let help = "An addon's clusters on which it is not Healthy, and a dependency fails";
    let blocked = scrape.gauge("addon_blocked_clusters", help);
    for (addon, (count, _)) in addons.iter().zip(&counts) {
        blocked.add([("addon", &addon.name)], *count);
    }
    let help = "An addon's clusters on which it is not Healthy, and a silence holds";
    let silenced = scrape.gauge("addon_silenced_clusters", help);
    for (addon, (_, count)) in addons.iter().zip(&counts) {
        silenced.add([("addon", &addon.name)], *count);
    }
    let active = scrape.gauge("silence_active", "A silence that holds now");
    for silence in &silences {
        active.add([("silence", &silence.name)], 1);
    }
}

fn describe_causes(mut causes: Vec<(Cause, Vec<&str>)>, scrape: &mut Scrape) {
    causes.sort_by_key(|(cause, clusters)| (cause.health, Reverse(clusters.len())));
    let sizes = scrape.gauge(
        "addon_cause_clusters",
        "An addon's clusters that are not Healthy, by reason",
    );
    for (
        Cause {
            health,
            addon,
            reason,
        },
        clusters,
    ) in causes.iter().take(CAP)
    {
        sizes.add(
            [("addon", addon), ("health", health), ("reason", reason)],
            clusters.len() as f64,
        );
    }

    // Small causes first, so that one on the whole fleet does not crowd out all the others.
    causes.sort_by_key(|(cause, clusters)| (cause.health, clusters.len()));
    let pairs = causes
        .iter()
        .flat_map(|(cause, clusters)| clusters.iter().map(move |cluster| (cause, cluster)));
    let omitted = pairs.clone().count().saturating_sub(CAP);
    let unhealthy = scrape.gauge("unhealthy", "An addon that is not Healthy on a cluster");
    for (
        Cause {
            health,
            addon,
            reason,
        },
        cluster,
    ) in pairs.take(CAP)
    {
        unhealthy.add(
            [
                ("addon", addon),
                ("cluster", cluster),
                ("health", health),
                ("reason", reason),
            ],
            1,
        );
    }
    scrape
        .gauge(
            "unhealthy_omitted",
            "Series that the cap keeps out of vitals_unhealthy",
        )
        .is(omitted as f64);
}

fn describe_clusters(fleet: &Fleet, scrape: &mut Scrape) {
    let clusters: Vec<_> = fleet.clusters().collect();
    let totals = scrape.gauge("clusters", "Clusters, by their connection");
    for state in CONNECTIONS {
        let count = clusters
            .iter()
            .filter(|cluster| cluster.connection == state)
            .count();
        totals.add([("state", &format!("{state:?}"))], count as f64);
    }
    let states = scrape.gauge("cluster_connection", "The state of a cluster's connection");
    for cluster in &clusters {
        states.add(
            [
                ("cluster", &cluster.record.name),
                ("state", &format!("{:?}", cluster.connection)),
            ],
            1,
        );
    }
    let info = scrape.gauge(
        "cluster_info",
        "The versions that a cluster's agent reports",
    );
    for record in clusters.iter().map(|cluster| cluster.record) {
        let (kubernetes, agent) = (&record.kubernetes_version, &record.agent_version);
        info.add(
            [
                ("cluster", &record.name),
                ("kubernetes_version", kubernetes),
                ("agent_version", agent),
            ],
            1,
        );
    }
    let expiry = scrape.gauge(
        "cluster_certificate_expiry_timestamp_seconds",
        "When an agent's latest certificate ends",
    );
    for record in clusters.iter().map(|cluster| cluster.record) {
        if let Some(identity) = &record.identity {
            expiry.add(
                [("cluster", &record.name)],
                (identity.expires_at / 1000) as f64,
            );
        }
    }
}
