//! The options of a gate, as the query of one HTTP call.

use std::{collections::HashSet, fmt::Display, str::FromStr, time::Duration};

use utoipa::IntoParams;

use super::{Allowance, Policy, check_image};
use crate::{api::GateQuery, text::plain, verdict::ConditionType};

/// Flagger, Argo Rollouts and Kargo all give up after 10 s.
const USUAL_TIMEOUT: Duration = Duration::from_secs(8);
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(600);

#[derive(Clone, Debug, Default, IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
pub struct Call {
    /// `Available`, `Ready` or `Deployed`, which is the default.
    #[param(value_type = Option<String>)]
    r#for: Option<ConditionType>,
    /// A label selector, such as `env=prod,region in (eu,us)`.
    selector: Option<String>,
    /// An image that the workloads must have. It may be given several times.
    #[param(required = false)]
    image: Vec<String>,
    /// A feedback value that the resources must have, as `NAME=VALUE`. It may be given several times.
    #[param(value_type = Vec<String>, required = false)]
    expect: Vec<(String, String)>,
    /// So many clusters must pass.
    min_clusters: Option<usize>,
    /// So many may fail to pass: a number, or a percentage such as `2%25`.
    #[param(value_type = Option<String>)]
    max_unavailable: Option<Allowance>,
    /// So many may be stale, lost or never connected. With it, `maxUnavailable` is for the others.
    #[param(value_type = Option<String>)]
    max_unheard: Option<Allowance>,
    /// How long each cluster must have passed, by the hub's record, such as `5m`.
    #[param(value_type = Option<String>)]
    stable: Option<Duration>,
    /// How long to wait, from `1s` to `10m`. The default is `8s`.
    #[param(value_type = Option<String>)]
    timeout: Option<Duration>,
    /// `always` answers 200 whether it passes or not.
    status: Option<String>,
}

impl Call {
    /// A gate that passed over a mistyped or empty option would pass too much, so it refuses those.
    pub fn parse(pairs: &[(String, String)]) -> Result<Self, String> {
        let (mut call, mut seen) = (Self::default(), HashSet::new());
        for (name, value) in pairs {
            let name = if name == "labelSelector" {
                "selector"
            } else {
                name
            };
            let is_repeated = !seen.insert(name) && !["image", "expect"].contains(&name);
            let taken = match is_repeated {
                true => Err("it is given twice".into()),
                false => call.take(name, value),
            };
            taken.map_err(|why| format!("{}: {why}", plain(name, 100)))?;
        }
        Ok(call)
    }

    pub fn query(&self) -> GateQuery {
        GateQuery {
            r#for: self.r#for.unwrap_or(ConditionType::Deployed),
            selector: self.selector.clone().unwrap_or_default(),
            images: self.image.clone(),
            expect: self.expect.iter().cloned().collect(),
            refresh: 0,
        }
    }

    pub fn policy(&self) -> Policy {
        Policy {
            min_clusters: self.min_clusters,
            max_unavailable: self.max_unavailable,
            max_unheard: self.max_unheard,
            stable: self.stable.unwrap_or_default(),
            fail_fast: None,
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(USUAL_TIMEOUT)
    }

    pub fn is_always_ok(&self) -> bool {
        self.status.is_some()
    }

    fn take(&mut self, name: &str, value: &str) -> Result<(), String> {
        let duration = || parsed::<humantime::Duration>(value).map(Duration::from);
        match name {
            "for" => {
                let mut all = ConditionType::ALL.into_iter();
                let found = all.find(|one| one.to_string().eq_ignore_ascii_case(value));
                self.r#for = Some(found.ok_or("it is Available, Ready or Deployed")?);
            }
            "selector" if value.trim().is_empty() => return Err("it is empty".into()),
            "selector" => self.selector = Some(value.to_owned()),
            "image" => self.image.push(check_image(value)?),
            "expect" => {
                let pair = value.split_once('=').filter(|(name, _)| !name.is_empty());
                let (name, value) = pair.ok_or("write it as NAME=VALUE")?;
                if self
                    .expect
                    .iter()
                    .any(|known| known.0 == name && known.1 != value)
                {
                    return Err("it gives one name two values".into());
                }
                self.expect.push((name.to_owned(), value.to_owned()));
            }
            "minClusters" => self.min_clusters = Some(parsed(value)?),
            "maxUnavailable" => self.max_unavailable = Some(parsed(value)?),
            "maxUnheard" => self.max_unheard = Some(parsed(value)?),
            "stable" => self.stable = Some(duration()?),
            "timeout" => {
                let timeout = Some(duration()?).filter(|timeout| TIMEOUTS.contains(timeout));
                self.timeout = Some(timeout.ok_or("it is from 1s to 10m")?);
            }
            "status" if value == "always" => self.status = Some(value.to_owned()),
            "status" => return Err("its only value is `always`".into()),
            _ => return Err("a gate has no such parameter".into()),
        }
        Ok(())
    }
}

fn parsed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}
