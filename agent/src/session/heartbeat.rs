//! What the agent says of its API server.

use futures::{StreamExt, stream::BoxStream};
use tokio::time::{Instant, MissedTickBehavior};
use vitals_common::{limits, text};
use vitals_proto::{
    feature,
    v1::{Heartbeat, Hello},
};

use crate::cluster::{Api, ApiError, Fault};

/// An API server with several replicas is upgraded without a failed heartbeat.
const BEATS_PER_VERSION_CHECK: u32 = 64;

pub enum Pulse {
    Beat(Heartbeat),
    /// The cluster's UID or version is no longer what the Hello said.
    Outdated,
}

pub async fn hello(api: &Api, agent_version: &str) -> Hello {
    let facts = async { Ok((api.cluster_uid().await?, api.kubernetes_version().await?)) };
    let facts = facts.await.map_err(|error| explain(&error));
    let (cluster_uid, kubernetes_version) = facts.clone().unwrap_or_default();
    Hello {
        agent_version: agent_version.into(),
        features: feature::ALL.map(String::from).into(),
        kubernetes_version,
        cluster_uid,
        api_error: facts.err().unwrap_or_default(),
    }
}

/// One at once, and then one each interval.
pub fn pulses(api: Api, hello: Hello) -> BoxStream<'static, Pulse> {
    let mut ticks = tokio::time::interval(api.interval());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let pacemaker = Pacemaker {
        api,
        hello,
        beats_to_version_check: BEATS_PER_VERSION_CHECK,
    };
    let pulses = futures::stream::unfold((pacemaker, ticks), |(mut maker, mut ticks)| async {
        ticks.tick().await;
        Some((maker.beat().await, (maker, ticks)))
    });
    pulses.boxed()
}

pub fn failed(cause: &str) -> Heartbeat {
    Heartbeat {
        api_latency_ms: 0,
        api_error: text::plain(cause, limits::MESSAGE_CHARS),
    }
}

struct Pacemaker {
    api: Api,
    hello: Hello,
    beats_to_version_check: u32,
}

impl Pacemaker {
    async fn beat(&mut self) -> Pulse {
        let (began, limit) = (Instant::now(), self.api.interval().mul_f32(0.9));
        let uid = self.api.cluster_uid_within(limit).await;
        let api_latency_ms = began.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
        let api_error = match uid {
            Ok(uid) if uid != self.hello.cluster_uid => return Pulse::Outdated,
            Ok(_) if self.was_upgraded(began + limit).await => return Pulse::Outdated,
            Ok(_) => String::new(),
            Err(error) => {
                self.beats_to_version_check = 0;
                explain(&error)
            }
        };
        Pulse::Beat(Heartbeat {
            api_latency_ms,
            api_error,
        })
    }

    async fn was_upgraded(&mut self, deadline: Instant) -> bool {
        if let Some(fewer) = self.beats_to_version_check.checked_sub(1) {
            self.beats_to_version_check = fewer;
            return false;
        }
        self.beats_to_version_check = BEATS_PER_VERSION_CHECK;
        let version = tokio::time::timeout_at(deadline, self.api.kubernetes_version()).await;
        matches!(version, Ok(Ok(version)) if version != self.hello.kubernetes_version)
    }
}

fn explain(error: &ApiError) -> String {
    match error {
        ApiError::Status { code: 403, .. } => {
            Fault::of("get the namespace kube-system", error).message
        }
        other => text::plain(&other.to_string(), limits::MESSAGE_CHARS),
    }
}
