//! `vitals wait`

mod echo;
mod report;

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tokio::time::{Instant, sleep, timeout};
use vitals_common::{
    api::{Gate, GateQuery, RefreshAsked},
    gate::{Allowance, Outcome, Policy, Progress, check_image},
    verdict::ConditionType,
};

use self::report::{Ending, NO_ANSWER, Report};
use crate::{
    client::{self, Client},
    error::{Error, Result},
    flags, output, runtime,
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
/// A frozen hub is given up after this long, so that another behind the same address gets a turn.
const LOOK_TIMEOUT: Duration = Duration::from_secs(20);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Examples:
  vitals wait api -l env=staging --image registry.example.com/api:2.1 --fail-fast
  vitals wait api --for Ready --stable 5m --max-unavailable 2%
  vitals wait api -l wave=2 --max-unheard 10%             Excuses shops that are off, and none that fails
  vitals wait api --expect Chart=1.4.2 --timeout 30m      Chart is a feedback value of the addon

It first has the agents read their clusters anew, so it never passes on earlier or stale state.
Exit codes: 0 it holds; 1 it does not; 2 bad usage; 3 the hub refuses, or is out of reach when time is up.";

/// Wait until an addon holds on its clusters, to gate a pipeline
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Addon's name
    #[arg(value_parser = flags::name)]
    addon: String,
    /// The condition: it serves, the wanted version serves, or it has settled
    #[arg(long = "for", env = "VITALS_FOR", default_value = "Deployed")]
    #[arg(ignore_case = true, value_parser = condition())]
    condition: ConditionType,
    #[command(flatten)]
    clusters: flags::Clusters,
    /// An image that the workloads must have, with no other tag of its repository
    #[arg(long = "image", env = "VITALS_IMAGE", value_name = "REF", value_parser = check_image)]
    images: Vec<String>,
    /// A feedback value that the resources must have
    #[arg(long, env = "VITALS_EXPECT", value_name = "NAME=VALUE", value_parser = flags::pair)]
    expect: Vec<(String, String)>,
    /// How long to wait in all [default: 5m, plus --stable]
    #[arg(long, env = "VITALS_TIMEOUT", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Option<Duration>,
    /// How long each cluster must be seen to hold, without a break
    #[arg(long, env = "VITALS_STABLE", value_name = "DURATION", value_parser = flags::duration)]
    stable: Option<Duration>,
    /// So many clusters must hold. Without --max-unavailable and --max-unheard, that is enough
    #[arg(long, env = "VITALS_MIN_CLUSTERS", value_name = "N")]
    min_clusters: Option<usize>,
    /// So many clusters may fail to hold, for any reason. A percentage is rounded down
    #[arg(long, env = "VITALS_MAX_UNAVAILABLE", value_name = "N|N%")]
    max_unavailable: Option<Allowance>,
    /// So many clusters may be stale, lost or never connected. --max-unavailable is then for the others alone
    #[arg(long, env = "VITALS_MAX_UNHEARD", value_name = "N|N%")]
    max_unheard: Option<Allowance>,
    /// Give up once the expected version has been Degraded this long, 15s if not said, on too many clusters
    #[arg(long, env = "VITALS_FAIL_FAST", value_name = "DURATION", value_parser = flags::duration)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "15s")]
    fail_fast: Option<Duration>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

/// Asks the hub until there is an outcome.
struct Waiter<'a> {
    client: &'a Client,
    addon: &'a str,
    query: GateQuery,
    progress: Progress,
    /// The refresh that every cluster must have answered.
    refresh: Option<i64>,
    /// A second one, asked once the fleet has been stable: an agent that froze meanwhile is not
    /// stale at once, and its silence must not count as stability.
    confirmation: Option<i64>,
    confirms: bool,
}

pub fn run(args: Args) -> Result {
    let stable = args.stable.unwrap_or_default();
    let patience = args.timeout.unwrap_or(USUAL_TIMEOUT + stable);
    if patience.is_zero() {
        return Err(Error::usage(
            "--timeout must leave the agents time to answer, such as 10s",
        ));
    } else if patience <= stable {
        output::note("warning: --timeout is no longer than --stable, so this cannot pass");
    }
    let client = args.hub.client()?;
    let mut waiter = Waiter {
        client: &client,
        addon: &args.addon,
        query: GateQuery {
            r#for: args.condition,
            selector: args.clusters.selector(),
            images: args.images.clone(),
            expect: flags::distinct("--expect", &args.expect)?,
            refresh: 0,
        },
        progress: Progress::new(Policy {
            min_clusters: args.min_clusters,
            max_unavailable: args.max_unavailable,
            max_unheard: args.max_unheard,
            stable,
            fail_fast: args.fail_fast,
        }),
        refresh: None,
        confirmation: None,
        confirms: !stable.is_zero(),
    };
    let mut report = Report::new(&args.addon, &waiter.query);
    let ending = runtime::on_this_thread(async {
        let stop = runtime::stop_on_signal()?;
        let _quiet = echo::QuietInterrupt::begin();
        tokio::select! {
            ending = waiter.until_decided(&mut report) => ending,
            () = sleep(patience) => Ok(Ending::TimedOut),
            () = stop.cancelled() => Ok(Ending::Interrupted),
        }
    })?;
    report.finish(ending, &args.output)
}

impl Waiter<'_> {
    async fn until_decided(&mut self, report: &mut Report) -> Result<Ending> {
        let began = Instant::now();
        loop {
            let asked = Instant::now();
            let looked = timeout(LOOK_TIMEOUT, self.look(report)).await;
            match looked.unwrap_or_else(|_| Err(Error::Unreachable(NO_ANSWER.into()))) {
                Ok(Outcome::Waiting) => {}
                Ok(Outcome::Holds) => return Ok(Ending::Holds),
                Ok(Outcome::Degraded) => return Ok(Ending::Degraded),
                Ok(Outcome::NoCluster) => return Ok(Ending::NoCluster),
                Err(Error::Unreachable(why)) => {
                    self.progress.interrupt();
                    // The hub that comes back may have been restored, with an older counter.
                    (self.refresh, self.confirmation) = (None, None);
                    report.lose_hub(why);
                }
                Err(error) => return Err(error),
            }
            // Quick at first, and never more than half of the hub's attention.
            let pause = (began.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep(pause.max(asked.elapsed().min(5 * LONGEST_PAUSE))).await;
        }
    }

    async fn look(&mut self, report: &mut Report) -> Result<Outcome> {
        let (gate, refresh) = self.gate_after(self.refresh).await?;
        self.refresh = Some(refresh);
        let mut standing = self.progress.observe(&gate);
        let confirmation = self.confirmation.take();
        if standing.outcome == Outcome::Holds && self.confirms {
            let (confirming, refresh) = self.gate_after(confirmation).await?;
            self.confirmation = Some(refresh);
            standing = self.progress.assess(&confirming);
        }
        let outcome = standing.outcome;
        report.update(&gate, standing);
        Ok(outcome)
    }

    /// The clusters as of `refresh`, which is asked for if there is none yet.
    async fn gate_after(&mut self, refresh: Option<i64>) -> Result<(Gate, i64)> {
        self.query.refresh = match refresh {
            Some(refresh) => refresh,
            None => {
                let request = self.client.post(&["addons", self.addon, "refresh"]);
                let request = request.query("selector", &self.query.selector);
                request.fetch::<RefreshAsked>().await?.refresh
            }
        };
        let request = self.client.post(&["addons", self.addon, "gate"]);
        Ok((request.json(&self.query).fetch().await?, self.query.refresh))
    }
}

fn condition() -> impl TypedValueParser<Value = ConditionType> {
    PossibleValuesParser::new(["Available", "Ready", "Deployed"]).try_map(|word| {
        let named = |condition: &ConditionType| condition.to_string().eq_ignore_ascii_case(&word);
        ConditionType::ALL
            .into_iter()
            .find(named)
            .ok_or("no such condition")
    })
}
