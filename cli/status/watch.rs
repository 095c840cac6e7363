//! `status --watch`: the view, then each transition.

use std::time::Duration;

use serde::Serialize;
use vitals_common::{
    api::{Fleet, Transition},
    verdict::{Health, Status},
};

use super::{Args, View};
use crate::{
    client::{Client, Event},
    error::{Error, Result},
    output::{self, DIM, Format, paint, plain, verdict::health_and_reason},
    runtime,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

struct Watch<'a> {
    args: &'a Args,
    client: &'a Client,
    /// The last transition that has been accounted for. None when the view must be shown anew.
    after: Option<i64>,
    lost: bool,
}

pub async fn follow(args: &Args, client: &Client) -> Result {
    let stop = runtime::stop_on_signal()?;
    let watch = Watch {
        args,
        client,
        after: None,
        lost: false,
    };
    stop.run_until_cancelled(watch.run())
        .await
        .unwrap_or(Ok(()))
}

impl Watch<'_> {
    async fn run(mut self) -> Result {
        // A hub that cannot be reached at the start is more likely a mistake than a restart.
        self.show_view().await?;
        while !output::reader_left() {
            match self.stream().await {
                Err(Error::Unreachable(why)) => {
                    if !std::mem::replace(&mut self.lost, true) {
                        output::note(&format!("{why}; what is shown may be out of date"));
                    }
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// The id is read before the view, so that a transition between the two is not missed.
    async fn show_view(&mut self) -> Result<i64> {
        let fleet: Fleet = self
            .client
            .get(&["fleet"])
            .query("limit", 1)
            .fetch()
            .await?;
        let view = self.args.view(self.client).await?;
        let advice = self.args.advice(self.client).await;
        self.print(&view, |view: &View| view.render() + &advice + "\n")?;
        Ok(*self.after.insert(fleet.last_event_id))
    }

    async fn stream(&mut self) -> Result {
        let after = match self.after {
            Some(after) => after,
            None => self.show_view().await?,
        };
        let (args, selector) = (self.args, self.args.clusters.selector());
        let query = [
            ("addon", args.addon.as_deref().unwrap_or_default()),
            ("cluster", args.cluster.as_deref().unwrap_or_default()),
            ("selector", &selector),
        ];
        let mut events = self.client.events(&query, after).await?;
        if std::mem::take(&mut self.lost) {
            output::note("the hub is back");
        }
        while !output::reader_left() {
            let Event::Transition(transition) = events.next().await? else {
                output::note("some transitions are no longer kept, so here is the present state");
                self.after = None;
                break;
            };
            let mut healths = transition.from.into_iter().chain(transition.health);
            if healths.any(|health| args.wants(health)) {
                self.print(&*transition, line)?;
            }
            self.after = Some(transition.id);
        }
        Ok(())
    }

    /// JSON takes one line for each value, and YAML one document.
    fn print<T: Serialize>(&self, value: &T, as_text: impl FnOnce(&T) -> String) -> Result {
        output::print(&match self.args.output.output {
            Format::Text => as_text(value),
            Format::Yaml => format!("---\n{}", output::yaml(value)?),
            Format::Json => {
                let json = serde_json::to_string(value).map_err(Error::failed)?;
                output::escape_controls(&json) + "\n"
            }
        })
    }
}

fn line(transition: &Transition) -> String {
    let at = paint(DIM, &output::moment(transition.at));
    let (addon, cluster) = (plain(&transition.addon), plain(&transition.cluster));
    let from = transition
        .from
        .map_or(String::new(), |from| format!("{from} -> "));
    let to = match transition.health {
        None => "removed".to_owned(),
        Some(Health::Healthy) => health_and_reason(Health::Healthy, ""),
        Some(health) => {
            let serving = match transition.available {
                Status::True => ", available",
                Status::False => ", not available",
                Status::Unknown => "",
            };
            let health = health_and_reason(health, &transition.reason);
            format!("{health}{serving}: {}", plain(&transition.message))
        }
    };
    format!("{at}  {addon} on {cluster}: {from}{to}\n")
}
