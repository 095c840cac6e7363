//! The clusters of a kubeconfig, for `up` and `discover`.

use std::{
    env,
    path::{Path, PathBuf},
};

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use vitals_common::{discover::cluster_names, text::without_excerpt};

use crate::{
    error::{Error, Result, root_cause},
    output,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The kubeconfig to read [default: as kubectl, $KUBECONFIG or ~/.kube/config]
    #[arg(long, env = "VITALS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Only this context. It may be given several times
    #[arg(long = "context", env = "VITALS_CONTEXT", value_name = "NAME")]
    contexts: Vec<String>,
}

/// The contexts to take where `--context` names none.
pub enum Unnamed {
    All,
    Current,
}

pub struct Context {
    /// What Vitals calls it.
    pub cluster: String,
    /// Or why it cannot be used, which holds up no other.
    pub config: Result<kube::Config, String>,
}

impl Args {
    pub async fn load(&self, unnamed: Unnamed) -> Result<Vec<Context>> {
        let kubeconfig = self.read()?;
        let mut all: Vec<_> = kubeconfig
            .contexts
            .iter()
            .map(|context| &*context.name)
            .collect();
        all.sort_unstable();
        all.dedup();
        if all.is_empty() {
            return Err(Error::usage("the kubeconfig has no context"));
        }
        let known = output::some_of(&all, all.len());
        let current = kubeconfig
            .current_context
            .as_deref()
            .filter(|name| !name.is_empty());
        let wanted = match (unnamed, current) {
            _ if !self.contexts.is_empty() => self.contexts.iter().map(String::as_str).collect(),
            (Unnamed::Current, Some(current)) => vec![current],
            _ => all.clone(),
        };
        if let Some(unknown) = wanted.iter().find(|name| !all.contains(name)) {
            return Err(Error::Usage(format!(
                "the kubeconfig has no context `{unknown}`: it has {known}"
            )));
        }

        let mut contexts = Vec::new();
        // All are named, so that a cluster's name does not depend on which were asked for.
        let named = all.iter().zip(cluster_names(&all));
        for (&name, cluster) in named.filter(|(name, _)| wanted.contains(name)) {
            let options = KubeConfigOptions {
                context: Some(name.to_owned()),
                ..KubeConfigOptions::default()
            };
            let config = kube::Config::from_custom_kubeconfig(kubeconfig.clone(), &options).await;
            let config = config.map_err(|error| format!("its context cannot be used: {error}"));
            contexts.push(Context { cluster, config });
        }
        Ok(contexts)
    }

    /// As kubectl does, it passes over the files in `$KUBECONFIG` that are not there.
    fn read(&self) -> Result<Kubeconfig> {
        if let Some(path) = &self.kubeconfig {
            return read_file(path);
        }
        let paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
        };
        let mut present = paths.iter().filter(|path| path.exists()).peekable();
        if present.peek().is_none() {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            return Err(Error::Usage(format!(
                "there is no kubeconfig at {}: give --kubeconfig FILE, or set KUBECONFIG",
                paths.join(" or ")
            )));
        }
        present.try_fold(Kubeconfig::default(), |merged, path| {
            let merged = merged.merge(read_file(path)?);
            merged.map_err(|error| Error::Usage(format!("{}: {error}", path.display())))
        })
    }
}

fn read_file(path: &Path) -> Result<Kubeconfig> {
    Kubeconfig::read_from(path).map_err(|error| {
        let why = match &error {
            KubeconfigError::ReadConfig(cause, _) => root_cause(cause),
            _ => without_excerpt(&error),
        };
        Error::Usage(format!("{}: {why}", path.display()))
    })
}
