//! What happens on the spokes meanwhile.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::fleet::{ADDONS, Fleet, SITES};
use crate::{Behaviour, Spoke, workload};

/// Most are good, so that there is green to be wrong about.
const TAGS: [&str; 10] = [
    "1",
    "1",
    "1",
    "2",
    "2",
    "2",
    "crash",
    "missing",
    "oom",
    "never-ready",
];

pub enum Change {
    Apply { tag: &'static str, replicas: u32 },
    Steer(Behaviour),
    Delete,
}

impl Change {
    /// Gives how many were made.
    pub async fn keep_making(
        fleet: &Fleet,
        mut random: Rng,
        stop: &CancellationToken,
    ) -> Result<usize> {
        let mut made = 0;
        while !stop.is_cancelled() {
            let spoke = &fleet.sites[random.usize(..SITES)].spoke;
            let (name, kind) = ADDONS[random.usize(..ADDONS.len())];
            let making = Self::choose(&mut random).make(spoke, name, kind);
            // The API server may be one of the things that are down.
            let outcome = timeout(Duration::from_millis(500), making).await;
            made += usize::from(matches!(outcome, Ok(Ok(()))));
            sleep(Duration::from_millis(random.u64(..500))).await;
        }
        Ok(made)
    }

    fn choose(random: &mut Rng) -> Self {
        match random.u8(..10) {
            0 => Self::Delete,
            1 => Self::Steer([Behaviour::Crash, Behaviour::NeverReady][random.usize(..2)]),
            2 | 3 => Self::Steer(Behaviour::Ok),
            _ => Self::Apply {
                tag: TAGS[random.usize(..TAGS.len())],
                replicas: random.u32(..4),
            },
        }
    }

    async fn make(self, spoke: &Spoke, name: &str, kind: &str) -> Result<()> {
        match self {
            Self::Apply { tag, replicas } => {
                spoke.unsteer(name);
                let object = workload(kind, name, &format!("app:{tag}"), replicas);
                spoke.put_workload(&object).await?;
            }
            Self::Steer(behaviour) => spoke.steer(name, behaviour),
            Self::Delete => {
                let resource = format!("{}s", kind.to_lowercase());
                spoke
                    .delete(&spoke.path("apps/v1", &resource, name))
                    .await?;
            }
        }
        Ok(())
    }
}
