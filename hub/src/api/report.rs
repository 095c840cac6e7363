//! How each addon fared over a period.

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::Report,
    period::DAY,
    report::{Day, Selection, Totals, csv},
    selector::Selector,
    timestamp,
};

use super::{
    access::{Access, Roster},
    error::{ApiError, Result},
    history::Readers,
    query::{self, Selecting, Splitting, Times},
    services::Hub,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Formatting {
    /// `json`, which is the default, or `csv`.
    format: Option<String>,
}

struct Adding {
    totals: Totals,
    roster: Roster,
    clusters: Selector,
    by: Option<String>,
}

/// Availability, incidents and time to recover. It looks 30 days back unless told.
/// Time counts under the labels that a cluster had then, even if the cluster is gone.
#[utoipa::path(
    get, path = "/api/v1/report", params(Times, Selecting, Splitting, Formatting),
    responses((status = OK, content((Report = "application/json"), (String = "text/csv"))))
)]
pub async fn get_report(
    State(hub): Hub,
    access: Access,
    Extension(readers): Extension<Readers>,
    times: Query<Times>,
    selecting: Query<Selecting>,
    splitting: Query<Splitting>,
    formatting: Query<Formatting>,
) -> Result<Response> {
    let is_csv = match query::given(&formatting.format) {
        None | Some("json") => false,
        Some("csv") => true,
        Some(_) => return Err(ApiError::bad_request("format: it is json or csv")),
    };
    let (selector, by) = (selecting.parse()?, splitting.parse()?.map(String::from));
    let mut keys = selector.clone();
    keys.match_labels
        .extend(by.clone().map(|key| (key, String::new())));
    keys.refuse_reported().map_err(|_| {
        ApiError::bad_request("the daily sums keep no versions of Kubernetes or of agents")
    })?;
    let asked = times.range(30 * DAY, access.fleet().moment.now)?;

    let _place = readers.place()?;
    let mut conn = hub.store.read_slowly().await?;
    let roster = access
        .roster_since(&mut conn, asked.start - DAY, &Selector::default())
        .await?;
    let fleet = roster.whole_fleet();
    let adding = Adding {
        totals: Totals::default(),
        // Nor does the time count in which a cluster was another team's.
        clusters: selector.and(&access.caller.scope.clusters),
        roster,
        by,
    };
    let period = (asked.clone(), hub.history_retention);
    let (
        covered,
        Adding {
            totals, roster, by, ..
        },
    ) = crate::report::fold(conn, fleet, period, adding, Adding::add).await?;
    let mut items = totals.rows();
    for row in &mut items {
        row.owner =
            (roster.fleet().catalog.addon(&row.addon)).and_then(|addon| addon.spec.owner.clone());
    }
    let report = Report {
        from: timestamp(covered.start),
        to: timestamp(covered.end),
        asked_from: timestamp(asked.start),
        asked_to: timestamp(asked.end),
        by,
        items,
    };
    let as_file = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (
            CONTENT_DISPOSITION,
            r#"attachment; filename="vitals-report.csv""#,
        ),
    ];
    Ok(match is_csv {
        true => (as_file, csv(&report)).into_response(),
        false => Json(report).into_response(),
    })
}

impl Adding {
    fn add(&mut self, day: &Day) {
        let selection = Selection {
            clusters: &self.clusters,
            by: self.by.as_deref(),
            has_addon: &|name| self.roster.has_addon(name),
            has_cluster: &|name| self.roster.has_cluster(name),
        };
        self.totals.add(day, &selection);
    }
}
