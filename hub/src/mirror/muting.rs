//! Which silences hold, and which failures follow from others, at the fleet's moment.

use vitals_common::{
    silence::Holding,
    verdict::{Health, Muting},
};

use super::{ClusterNow, Fleet};

impl Fleet {
    /// By name. It reads every schedule, so ask once for many verdicts.
    pub fn silences(&self) -> Vec<Holding<'_>> {
        let now = self.moment.now;
        let holding = self.catalog.silences.iter().filter_map(|silence| {
            let window = silence.timetable.window(now)?;
            window.contains(&now).then_some(Holding {
                name: &silence.defined.name,
                spec: &silence.defined.spec,
                created_by: &silence.defined.created_by,
                since: window.start.max(silence.defined.created_at),
            })
        });
        holding.collect()
    }
}

impl<'a> ClusterNow<'a> {
    /// The failing addons at the root of the dependencies of the catalog's addon at `addon`.
    pub fn roots(self, addon: usize) -> Vec<&'a str> {
        let health = |at| self.cell(at).map(|cell| cell.health);
        self.fleet.catalog.dependencies.roots(addon, health)
    }

    /// Of the catalog's addon at `addon`, which has `health` here.
    pub fn muting(self, addon: usize, health: Health, silences: &[Holding]) -> Muting {
        if health == Health::Healthy {
            return Muting::default();
        }
        Muting {
            blocked_by: self.roots(addon).into_iter().map(String::from).collect(),
            silenced_by: self.silenced_by(Some(&self.fleet.catalog.addons[addon].name), silences),
        }
    }

    /// With no `addon`, those that cover the cluster as a whole.
    pub fn silenced_by(self, addon: Option<&str>, silences: &[Holding]) -> Vec<String> {
        let covering = silences
            .iter()
            .filter(|one| one.spec.covers(addon, self.labels));
        covering.map(|one| one.name.to_owned()).collect()
    }
}
