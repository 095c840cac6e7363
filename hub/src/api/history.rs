//! Looking back.

use std::{ops::Range, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use utoipa::IntoParams;
use vitals_common::{
    Millis,
    api::{FleetHistory, FleetIncident, History, ImageChange, PastNotice, Transition},
    definition::{Kind, check_name},
    history,
    incident::notices_about,
    period::DAY,
    selector::Selector,
    timestamp,
};

use super::{
    access::{Access, Roster},
    error::{ApiError, Result},
    query::{self, Selecting, Times},
    services::{Hub, Services},
};
use crate::{
    report::rows_kept_from,
    store::{
        Conn, StoreError,
        history::{WINDOW_ROWS, Window},
    },
};

/// Those that are not being read wait for a connection of the store's slow readers.
const REQUESTS_AT_ONCE: usize = 64;
/// How long an answer waits for the latest transitions to be gathered into incidents.
const GATHERED_WITHIN: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Readers(Arc<Semaphore>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LookingBack {
    /// Only this cluster.
    cluster: Option<String>,
    /// The most items in each list: 500 unless set, and 10,000 at most.
    limit: Option<usize>,
    /// Every item, whatever `limit` is.
    all: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OneAddon {
    /// Only the incidents that this addon is part of.
    addon: Option<String>,
}

type Asked = (Query<LookingBack>, Query<Times>, Query<Selecting>);

/// One request's turn at the store. It is held until the rows are summed up, which bounds how
/// many are in memory.
struct Reading {
    conn: Conn,
    roster: Roster,
    selector: Selector,
    addon: Option<String>,
    cluster: Option<String>,
    /// As far as history is whole. If it goes on until now, it has no end.
    range: Range<Millis>,
    now: Millis,
    /// It begins later than was asked, since rows were cut or there are too many.
    is_cut: bool,
    limit: usize,
    _place: OwnedSemaphorePermit,
}

/// An addon's transitions, incidents and share of time Available, for 7 days back unless told.
/// It outlives the addon.
#[utoipa::path(
    get, path = "/api/v1/addons/{addon}/history", params(LookingBack, Times, Selecting),
    responses((status = OK, body = History))
)]
pub async fn get_history(
    State(hub): Hub,
    access: Access,
    Extension(readers): Extension<Readers>,
    Path(addon): Path<String>,
    asked: Asked,
) -> Result<Json<History>> {
    let mut reading = Reading::begin(&hub, &access, readers.place()?, Some(&addon), asked).await?;
    let window = reading.window().await?;
    let (image_changes, has_more) = reading.image_changes().await?;
    let summarising = spawn_blocking(move || {
        let (transitions, range) = reading.transitions(&window)?;
        let history = history::of_addon(
            &addon,
            transitions,
            &window.unobserved,
            range,
            reading.limit,
        );
        Ok(Json(History {
            cut: reading.is_cut,
            truncated: history.truncated || has_more,
            image_changes,
            ..history
        }))
    });
    summarising.await.map_err(ApiError::internal)?
}

/// The fleet's incidents, each with its root, spread, alerts and silences. With `cluster`, those
/// that it was part of, and the history of each of its addons. It outlives the cluster.
#[utoipa::path(
    get, path = "/api/v1/history", params(LookingBack, Times, Selecting, OneAddon),
    responses((status = OK, body = FleetHistory))
)]
pub async fn get_fleet_history(
    State(hub): Hub,
    access: Access,
    Extension(readers): Extension<Readers>,
    one: Query<OneAddon>,
    asked: Asked,
) -> Result<Json<FleetHistory>> {
    let addon = query::given(&one.addon);
    for name in addon.iter().chain(&query::given(&asked.0.cluster)) {
        check_name(name).map_err(ApiError::bad_request)?;
    }
    let place = readers.place()?;
    let _ = timeout(GATHERED_WITHIN, gathered(&access)).await;
    let mut reading = Reading::begin(&hub, &access, place, addon, asked).await?;
    let (mut window, mut image_changes) = (None, Default::default());
    if reading.cluster.is_some() {
        window = Some(reading.window().await?);
        image_changes = reading.image_changes().await?;
    }
    let mut incidents = reading.incidents().await?;
    let mut truncated = keep_last(&mut incidents, reading.limit) || image_changes.1;
    incidents.sort_by_key(|incident| (incident.start, incident.id));
    let notices = reading.notices_from(incidents.first()).await?;
    let summarising = spawn_blocking(move || {
        for incident in &mut incidents {
            incident.alerts = notices_about(incident, &notices);
        }
        let (mut transitions, range) = match &window {
            Some(window) => reading.transitions(window)?,
            None => (
                Vec::new(),
                reading.range.start..reading.range.end.min(reading.now),
            ),
        };
        let unobserved = window.map(|window| window.unobserved).unwrap_or_default();
        let addons = history::of_cluster(&transitions, &unobserved, range.clone(), reading.limit);
        transitions.retain(|transition| transition.at.as_millisecond() >= range.start);
        truncated |= keep_last(&mut transitions, reading.limit);
        Ok(Json(FleetHistory {
            cluster: reading.cluster.take(),
            from: timestamp(range.start),
            to: timestamp(range.end),
            incidents,
            addons,
            transitions,
            image_changes: image_changes.0,
            truncated,
            cut: reading.is_cut,
        }))
    });
    summarising.await.map_err(ApiError::internal)?
}

async fn gathered(access: &Access) {
    let wanted = access.fleet().moment.head.last_event;
    while access.fleet().moment.head.gathered_event < wanted {
        sleep(Duration::from_millis(50)).await;
    }
}

/// Whether any were left out.
fn keep_last<T>(items: &mut Vec<T>, limit: usize) -> bool {
    items.drain(..items.len().saturating_sub(limit)).count() > 0
}

impl Default for Readers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REQUESTS_AT_ONCE)))
    }
}

impl Readers {
    pub fn place(self) -> Result<OwnedSemaphorePermit> {
        self.0.try_acquire_owned().map_err(|_| {
            let limit = format!("a hub takes {REQUESTS_AT_ONCE} requests for history at once");
            ApiError(StatusCode::TOO_MANY_REQUESTS, limit)
        })
    }
}

impl Reading {
    async fn begin(
        hub: &Services,
        access: &Access,
        place: OwnedSemaphorePermit,
        addon: Option<&str>,
        (asked, times, selecting): Asked,
    ) -> Result<Self> {
        let (moment, selector) = (access.fleet().moment.clone(), selecting.parse()?);
        let range = times.open_range(7 * DAY, moment.now)?;
        let mut conn = hub.store.read_slowly().await?;
        let kept_from = rows_kept_from(&mut conn, &moment, hub.history_retention).await?;
        Ok(Self {
            roster: access
                .roster_since(&mut conn, range.start, &selector)
                .await?,
            conn,
            selector,
            addon: addon.map(String::from),
            cluster: query::given(&asked.cluster).map(String::from),
            is_cut: moment.head.cut_at > range.start,
            range: range.start.max(kept_from).min(range.end)..range.end,
            now: moment.now,
            limit: match asked.all {
                Some(true) => WINDOW_ROWS as usize,
                _ => query::limit(asked.limit),
            },
            _place: place,
        })
    }

    async fn window(&mut self) -> Result<Window> {
        let (addon, cluster) = (self.addon.as_deref(), self.cluster.as_deref());
        let mut window = self.conn.window(addon, cluster, self.range.clone()).await?;
        // What lies outside the scope is answered like what never was.
        let has_rows = !window.is_empty()
            && addon.is_none_or(|name| self.roster.has_addon(name))
            && cluster.is_none_or(|name| self.roster.has_cluster(name));
        let fleet = self.roster.fleet();
        if let Some(name) = addon.filter(|name| !has_rows && fleet.catalog.addon(name).is_none()) {
            return Err(ApiError::absent(Kind::Addon, name));
        }
        if let Some(name) = cluster.filter(|_| !has_rows) {
            query::cluster(fleet, name)?;
        }
        // The fleet was read first: a time that ends meanwhile is then in both, and not in neither.
        fleet.add_unobserved(&mut window.unobserved);
        self.is_cut |= window.from > self.range.start;
        self.range.start = window.from;
        Ok(window)
    }

    fn keeps(&self, addon: &str, cluster: &str) -> bool {
        self.roster.has_addon(addon) && self.roster.selects(cluster, &self.selector)
    }

    /// With the time that they cover: from the first at the earliest, and to the last at least,
    /// which may have come since the request.
    fn transitions(&self, window: &Window) -> Result<(Vec<Transition>, Range<Millis>)> {
        let mut transitions = window.transitions()?;
        transitions.retain(|row| self.keeps(&row.addon, &row.cluster));
        let times = transitions.iter().map(|row| row.at.as_millisecond());
        let start = self.range.start.max(times.clone().min().unwrap_or(0));
        let end = times.fold(self.range.end.min(self.now), Millis::max);
        Ok((transitions, start..end))
    }

    /// The latest, oldest first, and whether there are more.
    async fn image_changes(&mut self) -> Result<(Vec<ImageChange>, bool)> {
        let is_filtered = !self.selector.is_empty() || !self.roster.is_whole();
        let limit = if is_filtered {
            usize::MAX
        } else {
            self.limit + 1
        };
        let (addon, cluster) = (self.addon.as_deref(), self.cluster.as_deref());
        let rows = self
            .conn
            .image_changes(addon, cluster, &self.range, limit)
            .await?;
        let mut kept = rows
            .iter()
            .filter(|row| self.keeps(&row.addon, &row.cluster));
        let changes = kept
            .by_ref()
            .take(self.limit)
            .map(|row| serde_json::from_str(&row.json));
        let changes: serde_json::Result<Vec<_>> = changes.collect();
        let changes = changes
            .map_err(StoreError::from)?
            .into_iter()
            .rev()
            .collect();
        Ok((changes, kept.next().is_some()))
    }

    /// Those that ended last, in that order. One more than the limit shows that there are more.
    async fn incidents(&mut self) -> Result<Vec<FleetIncident>> {
        let (addon, cluster) = (self.addon.as_deref(), self.cluster.as_deref());
        let (mut found, mut place) = (Vec::new(), None);
        while found.len() <= self.limit && addon.is_none_or(|name| self.roster.has_addon(name)) {
            let some = self
                .conn
                .incidents(addon, cluster, self.range.start, place)
                .await?;
            let Some(last) = some.last() else { break };
            place = Some(last.place()?);
            for stored in &some {
                if stored
                    .clusters()?
                    .any(|name| self.roster.selects(name, &self.selector))
                {
                    let incident = self.roster.incident(stored)?;
                    found.extend(
                        incident.filter(|one| one.start.as_millisecond() <= self.range.end),
                    );
                }
                tokio::task::consume_budget().await;
            }
        }
        found.reverse();
        Ok(found)
    }

    async fn notices_from(&mut self, first: Option<&FleetIncident>) -> Result<Vec<PastNotice>> {
        let earliest = first.map_or(Millis::MAX, |first| first.start.as_millisecond());
        let notices = self.conn.notices_since(earliest).await?.into_iter();
        let of_addons = notices.filter(|past| past.notice.addon.is_some());
        let own = of_addons.filter_map(|PastNotice { at, notice }| {
            let notice = self.roster.past_notice(&notice)?;
            Some(PastNotice { at, notice })
        });
        Ok(own.collect())
    }
}
