//! `vitals discover`

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};
use vitals_common::{
    api::Page,
    discover::{self, Found},
};

use crate::{
    contexts::{self, Context, Unnamed},
    derive::tell_of_checks,
    error::{Error, Result},
    flags,
    output::{self, Format},
    runtime,
    survey::{KnownCrds, Surveyor},
};

const EXAMPLES: &str = "\
Examples:
  vitals discover > addons.yaml                 The current context
  vitals discover --all-contexts                Each addon names the clusters that have it
  vitals discover --checks                      With checks of DNS, webhooks and more
  vitals discover -n ingress | vitals apply -f -

Workloads are grouped by Helm release, Argo CD or Flux owner, app.kubernetes.io labels, or else namespace.
Their Services, CronJobs, webhook configurations, APIServices and CRDs with conversion webhooks go with them.";

/// Print an Addon for each release that is found on a cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    contexts: contexts::Args,
    /// Look at every context, and not the current one alone
    #[arg(long, env = "VITALS_ALL_CONTEXTS", conflicts_with = "contexts")]
    all_contexts: bool,
    /// Only the workloads in this namespace, and what goes with them
    #[arg(short, long, value_parser = flags::name)]
    namespace: Option<String>,
    /// Add the ready checks that fit, and say what agents need to run them
    #[arg(long)]
    checks: bool,
    /// How long each cluster may take, with its credential plugin
    #[arg(
        long,
        env = "VITALS_TIMEOUT",
        value_name = "DURATION",
        default_value = "30s"
    )]
    #[arg(value_parser = flags::duration)]
    timeout: Duration,
    #[command(flatten)]
    output: output::Args,
}

pub fn run(args: Args) -> Result {
    let unnamed = if args.all_contexts {
        Unnamed::All
    } else {
        Unnamed::Current
    };
    let surveys: BTreeMap<_, _> = runtime::on_this_thread(async {
        let contexts = args.contexts.load(unnamed).await?;
        let surveys = join_all(contexts.iter().map(|context| args.survey(context))).await;
        Ok(contexts
            .into_iter()
            .map(|context| context.cluster)
            .zip(surveys)
            .collect())
    })?;

    let failures = surveys.iter().filter_map(|(cluster, survey)| {
        Some(format!(
            "{cluster}: {}",
            output::plain(survey.as_ref().err()?)
        ))
    });
    let failures: Vec<_> = failures.collect();
    if failures.len() == surveys.len() {
        return Err(Error::Unreachable(failures.join("\n")));
    }
    for failure in failures {
        output::note(&format!(
            "warning: every addon is taken to apply to {failure}"
        ));
    }

    let (mut fleet, mut checks) = (BTreeMap::new(), BTreeMap::new());
    let mut custom_kinds = BTreeSet::new();
    for (cluster, found) in surveys {
        let found = found.ok();
        if let Some(found) = found.as_ref().filter(|_| args.checks) {
            checks.insert(cluster.clone(), discover::checks(found));
        }
        let survey = found.map(|found| {
            let survey = discover::survey(&found, args.namespace.as_deref());
            custom_kinds.extend(discover::custom_kinds_of_parts(&found, &survey));
            survey
        });
        fleet.insert(cluster, survey);
    }
    let items = discover::addons_with_checks(&fleet, &checks);
    if items.is_empty() {
        output::note("No workload found.");
    } else if args.checks {
        let hints = checks.values().flat_map(|fitted| &fitted.hints);
        tell_of_checks(&items, BTreeSet::from_iter(hints));
    }
    if !custom_kinds.is_empty() {
        output::note(&format!(
            "hint: an addon is Unknown until its agents may read all of its parts. \
             Add these kinds to rbac.extraRules in the agent's chart: {}",
            Vec::from_iter(custom_kinds).join(", ")
        ));
    }
    if args.output.output == Format::Json {
        let r#continue = None;
        return output::print(&output::json(&Page { items, r#continue })?);
    }
    let documents = items.iter().map(output::yaml).collect::<Result<Vec<_>>>()?;
    output::print(&documents.join("---\n"))
}

impl Args {
    async fn survey(&self, context: &Context) -> Result<Vec<Found>, String> {
        let deadline = Instant::now() + self.timeout;
        let late = |_| format!("no answer in {}", humantime::format_duration(self.timeout));
        let connecting = vitals_agent::build_client(context.config.clone());
        let surveyor = Surveyor {
            client: &timeout_at(deadline, connecting).await.map_err(late)??,
            namespace: self.namespace.as_deref(),
        };
        let mut findings = (timeout_at(deadline, surveyor.workloads()).await).map_err(late)??;
        (surveyor.add_rest(&mut findings, &mut KnownCrds::default(), deadline)).await;
        for warning in findings.warnings(&context.cluster) {
            output::note(&warning);
        }
        Ok(findings.found)
    }
}
