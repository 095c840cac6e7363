//! Which clusters a view of the fleet lists. The grid and its explanation share this.

use std::ops::Range;

use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{api::Connection, selector::Selector, verdict::Health};

use super::{
    error::Result,
    query::{self, Healths, Selecting},
};
use crate::mirror::{Cell, ClusterNow, Fleet, Tally};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Narrowing {
    /// Only this addon, and the clusters that have it.
    addon: Option<String>,
    /// Part of a cluster's name.
    search: Option<String>,
    /// Only the clusters that have a verdict which is stale, or only the others.
    stale: Option<bool>,
}

pub struct Filter {
    pub selector: Selector,
    /// Positions in the catalog.
    pub columns: Range<usize>,
    is_one_column: bool,
    healths: Vec<Health>,
    search: String,
    stale: Option<bool>,
}

/// A cluster, by the filter's columns.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub cluster: ClusterNow<'a>,
    pub health: Health,
    /// How many of its verdicts are not Healthy.
    pub amiss: u32,
    pub is_stale: bool,
    /// It passes every filter, and not only the label selector.
    pub is_listed: bool,
}

impl Filter {
    pub fn new(
        fleet: &Fleet,
        selecting: &Selecting,
        healths: &Healths,
        narrowing: &Narrowing,
    ) -> Result<Self> {
        let (selector, healths) = (selecting.parse()?, healths.parse()?);
        let only = query::given(&narrowing.addon).map(|name| query::addon(fleet, name));
        let only = only.transpose()?;
        Ok(Self {
            selector,
            columns: only.map_or(0..fleet.catalog.addons.len(), |addon| addon..addon + 1),
            is_one_column: only.is_some(),
            healths,
            search: narrowing
                .search
                .as_deref()
                .unwrap_or_default()
                .to_lowercase(),
            stale: narrowing.stale,
        })
    }

    /// The clusters that the selector matches. `visit` gets each cell, with its column's number.
    pub fn rows<'a>(&self, fleet: &'a Fleet, mut visit: impl FnMut(usize, &Cell)) -> Vec<Row<'a>> {
        let rows = fleet.selected(&self.selector).filter_map(|cluster| {
            let mut own = Tally::default();
            for (column, addon) in self.columns.clone().enumerate() {
                if let Some(cell) = cluster.cell(addon) {
                    own.add(&cell);
                    visit(column, &cell);
                }
            }
            if self.is_one_column && own.counts.total() == 0 {
                return None;
            }
            let health = cluster.health(own.counts);
            let is_stale = cluster.connection == Connection::Stale || own.stale.total() > 0;
            Some(Row {
                cluster,
                health,
                amiss: own.counts.total() - own.counts.healthy,
                is_stale,
                is_listed: self.healths.contains(&health)
                    && self.stale.is_none_or(|wanted| wanted == is_stale)
                    && cluster.record.name.contains(&self.search),
            })
        });
        rows.collect()
    }
}
