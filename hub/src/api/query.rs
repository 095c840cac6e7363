//! What many routes take in their query strings.

use std::ops::Range;

use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    Millis,
    api::Page,
    definition::Kind,
    period::Period,
    selector::{Selector, check_label},
    verdict::Health,
};

use super::error::{ApiError, Result};
use crate::mirror::{ClusterNow, Fleet};

const DEFAULT_LIMIT: usize = 500;
const MAX_LIMIT: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Selecting {
    /// A label selector, such as `env=prod,region in (eu,us)`.
    #[serde(alias = "labelSelector")]
    selector: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give: 500 unless set, and 10,000 at most.
    limit: Option<usize>,
    /// The `continue` of the page before.
    #[serde(rename = "continue")]
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Healths {
    /// Only these, such as `Degraded,Missing`.
    health: Option<String>,
}

impl Selecting {
    pub fn parse(&self) -> Result<Selector> {
        selector(self.selector.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Times {
    /// A length of time back from now such as `36h`, a date such as `2027-01-05`, or a time. It is in UTC unless it has a zone.
    since: Option<String>,
    /// Written as `since` is. A date stands for its first moment. The default is now.
    until: Option<String>,
    /// A month of UTC such as `2027-01`, in place of `since`.
    month: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Splitting {
    /// The key of a label of clusters. Each of its values gets rows of its own.
    by: Option<String>,
}

impl Times {
    /// With no `since`, it lasts for `usual`.
    pub fn range(&self, usual: Millis, now: Millis) -> Result<Range<Millis>> {
        let period = Period {
            since: given(&self.since),
            until: given(&self.until),
            month: given(&self.month),
        };
        period.range(usual, now).map_err(ApiError::bad_request)
    }

    /// One that ends now has no end, and so takes in what is committed during the request.
    pub fn open_range(&self, usual: Millis, now: Millis) -> Result<Range<Millis>> {
        let range = self.range(usual, now)?;
        Ok(range.start..if range.end == now {
            Millis::MAX
        } else {
            range.end
        })
    }
}

impl Splitting {
    pub fn parse(&self) -> Result<Option<&str>> {
        let checked = given(&self.by).map(|key| check_label(key, "").map(|()| key));
        checked
            .transpose()
            .map_err(|why| ApiError::bad_request(format!("by: {why}")))
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        limit(self.limit).max(1)
    }

    pub fn after(&self) -> Option<&str> {
        given(&self.after)
    }

    /// One page of `items`, which come in the order of their `name`.
    pub fn page<I, T>(
        &self,
        items: impl Iterator<Item = I>,
        name: impl Fn(&I) -> &str,
        view: impl Fn(I) -> T,
    ) -> Page<T> {
        let after = self.after().unwrap_or_default();
        let mut rest = items.filter(|item| name(item) > after);
        let page: Vec<_> = rest.by_ref().take(self.limit()).collect();
        let last = rest
            .next()
            .and(page.last())
            .map(|item| name(item).to_owned());
        Page {
            items: page.into_iter().map(view).collect(),
            r#continue: last,
        }
    }
}

impl Healths {
    pub fn parse(&self) -> Result<Vec<Health>> {
        let health = |word: &str| {
            let found = Health::ALL
                .into_iter()
                .find(|health| health.to_string().eq_ignore_ascii_case(word.trim()));
            found.ok_or_else(|| {
                ApiError::bad_request(format!("health: {word:?} is not one of {:?}", Health::ALL))
            })
        };
        match self.health.as_deref() {
            None | Some("") => Ok(Health::ALL.into()),
            Some(words) => words.split(',').map(health).collect(),
        }
    }
}

pub fn limit(asked: Option<usize>) -> usize {
    asked.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)
}

/// A parameter that is empty is left out.
pub fn given(parameter: &Option<String>) -> Option<&str> {
    parameter.as_deref().filter(|text| !text.is_empty())
}

pub fn selector(text: &str) -> Result<Selector> {
    text.parse()
        .map_err(|error| ApiError::bad_request(format!("selector: {error}")))
}

pub fn whole<T>(items: Vec<T>) -> Page<T> {
    Page {
        items,
        r#continue: None,
    }
}

/// The position of an addon in the catalog.
pub fn addon(fleet: &Fleet, name: &str) -> Result<usize> {
    fleet
        .catalog
        .position(name)
        .ok_or_else(|| ApiError::absent(Kind::Addon, name))
}

pub fn cluster<'a>(fleet: &'a Fleet, name: &str) -> Result<ClusterNow<'a>> {
    fleet
        .cluster(name)
        .ok_or_else(|| ApiError::absent(Kind::Cluster, name))
}
