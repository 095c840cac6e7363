//! `vitals check` on an Addon: its checks, run here by the agent's own code.

use std::path::PathBuf;

use vitals_common::{
    checks,
    definition::{self, Spec},
    manifest::Manifest,
    verdict::{Feedback, ResourceId},
};

use crate::{
    agent, check_flags,
    error::{Error, Result},
    input::Source,
    output, runtime,
};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The checks of an Addon")]
pub struct Args {
    #[command(flatten)]
    checks: check_flags::Args,
    /// For admission checks and `caFrom` [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, env = "VITALS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig [default: its current one]
    #[arg(long, env = "VITALS_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl Args {
    /// An Addon that has no checks, where none are allowed, is a saved object like any other.
    pub fn is_meant_for(&self, manifests: &[Manifest]) -> bool {
        let settings = self.checks.settings();
        let allows_some = settings.allow_dry_runs || !settings.allow.is_empty();
        manifests.iter().any(|Manifest { id, document }| {
            (&*id.group, &*id.kind) == (checks::GROUP, "Addon")
                && (allows_some || !document.value["spec"]["checks"].is_null())
        })
    }

    /// Runs every check, whichever clusters it is for.
    pub fn run(&self, sources: &[Source]) -> Result<Vec<(ResourceId, Feedback)>> {
        let mut addons = Vec::new();
        for source in sources {
            for definition in definition::parse(&source.name, &source.text).map_err(Error::usage)? {
                if let Spec::Addon(spec) = definition.spec {
                    addons.push((definition.metadata.name, spec));
                }
            }
        }
        let (mut ids, mut all) = (Vec::new(), Vec::new());
        for (addon, spec) in &addons {
            all.extend(spec.checks.iter().map(checks::to_wire));
            ids.extend(spec.checks.iter().map(|check| ResourceId {
                group: checks::GROUP.into(),
                kind: checks::KIND.into(),
                // Checks of several addons may have one name.
                namespace: if addons.len() > 1 {
                    addon.clone()
                } else {
                    String::new()
                },
                name: check.name.clone(),
            }));
        }
        if !all.is_empty() && addons.iter().any(|(_, spec)| !spec.probes.is_empty()) {
            output::note("only checks are run: `vitals up -f FILE` reads the probes too");
        }
        let outcomes = runtime::on_this_thread(async {
            let kube = agent::kube_config(self.kubeconfig.clone(), self.context.clone()).await;
            Ok(vitals_agent::try_checks(all, self.checks.settings(), kube).await)
        })?;
        Ok(ids.into_iter().zip(outcomes).collect())
    }
}
