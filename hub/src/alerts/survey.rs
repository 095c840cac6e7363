//! The mirror's fleet, as alerts need it.

use vitals_common::{
    alerts::{ClusterSight, Survey, Trouble},
    api::Connection,
    silence::Holding,
    verdict::Health,
};

use crate::mirror::{ClusterNow, Fleet};

pub(super) fn survey<'a>(
    fleet: &'a Fleet,
    split_by: &'a [String],
    group_lost: Option<usize>,
) -> Survey<'a> {
    let silences = fleet.silences();
    let clusters = (fleet.clusters()).map(|cluster| {
        (
            cluster.record.name.as_str(),
            sight(fleet, cluster, &silences),
        )
    });
    let addons = fleet.catalog.addons.iter();
    Survey {
        watched_since: fleet.moment.head.resumed_at,
        addons: addons.map(|addon| (&*addon.name, &addon.spec)).collect(),
        clusters: clusters.collect(),
        split_by,
        group_lost,
    }
}

fn sight<'a>(
    fleet: &'a Fleet,
    cluster: ClusterNow<'a>,
    silences: &[Holding<'a>],
) -> ClusterSight<'a> {
    let connection = match cluster.is_awaited() {
        true => Connection::Stale,
        false => cluster.connection,
    };
    let mut controllers_stopped = false;
    let cells = (cluster.cells())
        .inspect(|(_, cell)| controllers_stopped |= cell.notes().controllers_stopped)
        .filter(|_| connection == Connection::Connected);
    let troubled = cells.filter(|(_, cell)| cell.stale || cell.health != Health::Healthy);
    let mut blocked = Vec::new();
    let troubled = troubled.inspect(|(addon, cell)| {
        if cell.health != Health::Healthy {
            let name = &*fleet.catalog.addons[*addon].name;
            blocked.extend(cluster.roots(*addon).into_iter().map(|root| (name, root)));
        }
    });
    let troubles = troubled.map(|(addon, cell)| Trouble {
        addon: &fleet.catalog.addons[addon].name,
        health: cell.health,
        reason: cell.reason,
        subject: cell.subject,
        message: cell.judged_message().unwrap_or_default(),
        stale: cell.stale,
    });
    let troubles = troubles.collect();
    let specs = silences.iter().map(|silence| silence.spec);
    let named = specs.clone().flat_map(|spec| {
        let addons = spec.addons.iter().flatten().map(String::as_str);
        addons.filter(move |addon| spec.covers(Some(addon), cluster.labels))
    });
    ClusterSight {
        labels: cluster.labels,
        connection,
        last_heard: cluster.since,
        is_silenced: specs.clone().any(|spec| spec.covers(None, cluster.labels)),
        silenced_addons: named.collect(),
        message: cluster.message(),
        controllers_stopped,
        troubles,
        blocked,
    }
}
