//! The gate in one call, for tools that can make no second one. Calls that ask the same at about
//! the same time share one refresh and one answer.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};
use vitals_common::{
    api::Readiness,
    gate::{Call, readiness},
};

use super::{
    access::Access,
    error::{ApiError, Result},
    gate,
    guard::catch_up,
    query,
    refresh::{Refreshes, next_refresh},
    services::{Hub, Services},
};
use crate::sync::lock;

/// Fewer than the API's connections, so that others are still served.
const CALLS_AT_ONCE: usize = 1_800;
/// So that one caller cannot shut the others' gates.
const CALLS_OF_ONE: usize = 1_200;
/// Waits for one addon begin no closer together than this, and so neither do their refreshes.
const BEGIN_EVERY: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

type Wait = BoxFuture<'static, Result<Readiness>>;

#[derive(Clone)]
pub struct Waits(Arc<Inner>);

struct Inner {
    /// How many wait, by caller.
    calls: Mutex<HashMap<String, usize>>,
    /// One at a time, so that waiting calls take one core at most.
    looks: Semaphore,
    /// By addon.
    next: Mutex<HashMap<String, Cohort>>,
}

/// Counts one call, until it is dropped.
struct Place {
    waits: Waits,
    caller: String,
}

/// Waits that begin together, by what they ask.
struct Cohort {
    begins: Instant,
    waits: HashMap<String, WeakShared<Wait>>,
}

/// Has the agents read the addon anew, and waits until it passes or the time is up.
/// Of a body it reads only `metadata.token`, which may stand in for the bearer token.
#[utoipa::path(
    method(get, post), path = "/api/v1/addons/{addon}/ready", params(Call),
    responses(
        (status = OK, body = Readiness, description = "It passes, or `status=always` was given"),
        (status = PRECONDITION_FAILED, body = Readiness, description = "It does not pass"),
    )
)]
pub async fn ask_ready(
    State(hub): Hub,
    access: Access,
    Extension(waits): Extension<Waits>,
    Extension(refreshes): Extension<Refreshes>,
    Path(addon): Path<String>,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<(StatusCode, Json<Readiness>)> {
    let call = Call::parse(&pairs).map_err(ApiError::bad_request)?;
    gate::check(&call.query())?;
    query::addon(&access.fleet(), &addon)?;
    let _place = waits.place(&access.caller.name)?;
    let (is_always_ok, deadline) = (call.is_always_ok(), Instant::now() + call.timeout());
    let key = format!("{pairs:?} {:?}", access.caller.scope);
    let waiter = Waiter {
        hub: hub.clone(),
        waits: waits.clone(),
        addon: addon.clone(),
        access,
        refreshes,
        call,
    };
    let wait = waits.join(addon, key, |begins| waiter.wait(begins, deadline).boxed());
    let stopping = || {
        ApiError(
            StatusCode::SERVICE_UNAVAILABLE,
            "the hub is stopping".into(),
        )
    };
    let answer = hub
        .stop
        .run_until_cancelled(wait)
        .await
        .ok_or_else(stopping)??;
    Ok(match answer.passes || is_always_ok {
        true => (StatusCode::OK, Json(answer)),
        false => (StatusCode::PRECONDITION_FAILED, Json(answer)),
    })
}

impl Default for Waits {
    fn default() -> Self {
        Self(Arc::new(Inner {
            calls: Mutex::default(),
            looks: Semaphore::new(1),
            next: Mutex::default(),
        }))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut calls = lock(&self.waits.0.calls);
        match calls.get_mut(&self.caller) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = calls.remove(&self.caller),
        }
    }
}

impl Waits {
    fn place(&self, caller: &str) -> Result<Place> {
        let mut calls = lock(&self.0.calls);
        if calls.values().sum::<usize>() >= CALLS_AT_ONCE
            || calls.get(caller) >= Some(&CALLS_OF_ONE)
        {
            let limit = format!(
                "a hub lets {CALLS_AT_ONCE} calls wait at once, and {CALLS_OF_ONE} with one token"
            );
            return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, limit));
        }
        *calls.entry(caller.to_owned()).or_default() += 1;
        let (waits, caller) = (self.clone(), caller.to_owned());
        Ok(Place { waits, caller })
    }

    /// A call joins only a wait that has not begun, so it never passes on what was read before it came.
    fn join(&self, addon: String, key: String, wait: impl FnOnce(Instant) -> Wait) -> Shared<Wait> {
        let mut next = lock(&self.0.next);
        let now = Instant::now();
        next.retain(|_, cohort| now < cohort.begins + BEGIN_EVERY);
        let empty = |begins| Cohort {
            begins,
            waits: HashMap::new(),
        };
        let cohort = (next.entry(addon))
            .and_modify(|last| {
                if last.begins <= now {
                    *last = empty(last.begins + BEGIN_EVERY);
                }
            })
            .or_insert_with(|| empty(now));
        if let Some(shared) = cohort.waits.get(&key).and_then(WeakShared::upgrade) {
            return shared;
        }
        let shared = wait(cohort.begins).shared();
        cohort
            .waits
            .extend(shared.downgrade().map(|weak| (key, weak)));
        shared
    }
}

struct Waiter {
    hub: Arc<Services>,
    access: Access,
    refreshes: Refreshes,
    waits: Waits,
    addon: String,
    call: Call,
}

impl Waiter {
    async fn wait(self, begins: Instant, deadline: Instant) -> Result<Readiness> {
        sleep_until(begins).await;
        let (hub, addon, mut asked) = (&self.hub, &self.addon, self.call.query());
        asked.refresh = next_refresh(hub);
        let selector = query::selector(&asked.selector)?;
        (self.refreshes)
            .ask(hub, &self.access, addon, &selector, asked.refresh)
            .await?;
        loop {
            let pause = (begins.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep_until(deadline.min(Instant::now() + pause)).await;
            catch_up(hub).await?;
            let _turn = self.waits.0.looks.acquire().await;
            let gate = gate::look(
                hub,
                &self.access,
                &self.refreshes,
                addon.clone(),
                asked.clone(),
            )
            .await?;
            let answer = readiness(addon, asked.r#for, self.call.policy(), &gate);
            if answer.passes || Instant::now() >= deadline {
                return Ok(answer);
            }
        }
    }
}
