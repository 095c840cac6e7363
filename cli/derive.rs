//! `vitals derive`

use std::path::PathBuf;

use vitals_common::{
    definition::{self, API_VERSION, Definition, Spec},
    derive::{self, Options},
    manifest::Manifest,
};

use crate::{
    check::{about, manifests},
    error::{Error, Result},
    input::{self, Source},
    output::{self, Format},
};

const EXAMPLES: &str = "\
Examples:
  helm template web ./chart -n web | vitals derive --name web -n web | vitals apply -f -
  kubectl kustomize overlays/prod | vitals derive --name web
  vitals derive -f manifestwork.yaml --name web
  vitals derive -f cert-manager.yaml --name cert-manager --checks
  vitals derive --rbac -f addon.yaml | kubectl apply -f -      Let agents read what the addon probes";

/// Print the Addon for rendered manifests, or the role that an addon's probes need
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Manifests or a ManifestWork, or with --rbac Addons too: a file, a directory, or `-` for standard input
    #[arg(
        short = 'f',
        long = "file",
        visible_alias = "filename",
        value_name = "FILE",
        default_value = "-"
    )]
    files: Vec<PathBuf>,
    /// The addon's name
    #[arg(long, value_name = "ADDON", value_parser = name, required_unless_present = "rbac")]
    name: Option<String>,
    /// The namespace of objects that name none. Without it they are looked for in every namespace
    #[arg(short, long, value_parser = name)]
    namespace: Option<String>,
    /// Also probe every Service, ConfigMaps and Kubernetes' other own kinds, but never Secrets or RBAC
    #[arg(long)]
    all_kinds: bool,
    /// Add the ready checks that fit, and say what agents need to run them
    #[arg(long, conflicts_with = "rbac")]
    checks: bool,
    /// Print a ClusterRole, which the agent's role takes in, in place of the Addon
    #[arg(long)]
    rbac: bool,
    #[command(flatten)]
    output: output::Args,
}

fn name(written: &str) -> Result<String, String> {
    definition::check_name(written).map(|()| written.into())
}

pub fn run(args: Args) -> Result {
    let sources = input::read_all(&args.files)?;
    let objects = manifests(&sources)?;
    let group = API_VERSION.split('/').next();
    let has_addons = (objects.iter())
        .any(|object| Some(&*object.id.group) == group && object.id.kind == "Addon");
    let addons = match args.rbac && has_addons {
        true => given_addons(&sources, &objects)?,
        false => vec![derived_addon(&args, &sources, &objects)?],
    };
    if !args.rbac {
        if let Some(hint) = derive::operator_hint(&objects) {
            output::note(&format!("hint: {hint}"));
        }
        return print(&args, &addons);
    }
    for addon in &addons {
        if matches!(&addon.spec, Spec::Addon(spec) if spec.probes.iter().any(|probe| probe.parts)) {
            output::note(&format!(
                "hint: the role of {} does not cover its parts, which only a cluster knows. \
                 Derive a role from the manifests that it deploys too.",
                addon.metadata.name
            ));
        }
    }
    let roles = addons.iter().filter_map(|addon| match &addon.spec {
        Spec::Addon(spec) => Some(derive::cluster_role(
            &addon.metadata.name,
            &spec.probes,
            &objects,
        )),
        _ => None,
    });
    print(&args, &roles.collect::<Vec<_>>())
}

fn derived_addon(args: &Args, sources: &[Source], objects: &[Manifest]) -> Result<Definition> {
    let name = args.name.as_deref();
    let name = name.ok_or_else(|| about(sources, "there is no Addon, so --name is needed"))?;
    let options = Options {
        namespace: args.namespace.as_deref(),
        all_kinds: args.all_kinds,
    };
    let explain = |error| match error {
        derive::Error::Input(error) => Error::usage(error),
        other => about(sources, other),
    };
    let mut addon = derive::addon(name, objects, options).map_err(explain)?;
    if args.checks {
        let hints = derive::add_checks(&mut addon, objects, options).map_err(explain)?;
        tell_of_checks(std::slice::from_ref(&addon), &hints);
    }
    Ok(addon)
}

/// What `--checks` says on standard error.
pub fn tell_of_checks<'a>(addons: &[Definition], hints: impl IntoIterator<Item = &'a String>) {
    for hint in hints {
        output::note(&format!("hint: {hint}"));
    }
    let needs = derive::needs_of_checks(addons);
    if needs.is_empty() {
        output::note("No ready check fits.");
    }
    needs.iter().for_each(|line| output::note(line));
}

/// The definitions of each file that has an Addon. Other files may hold the CRDs of their kinds.
fn given_addons(sources: &[Source], objects: &[Manifest]) -> Result<Vec<Definition>> {
    let mut definitions = Vec::new();
    for source in sources {
        let is_addon =
            |object: &Manifest| object.id.kind == "Addon" && object.document.file() == source.name;
        if objects.iter().any(is_addon) {
            definitions
                .extend(definition::parse(&source.name, &source.text).map_err(Error::usage)?);
        }
    }
    Ok(definitions)
}

fn print(args: &Args, documents: &[impl serde::Serialize]) -> Result {
    output::print(&match (args.output.output, documents) {
        (Format::Json, [one]) => output::json(one)?,
        (Format::Json, items) => {
            output::json(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}))?
        }
        _ => documents
            .iter()
            .map(output::yaml)
            .collect::<Result<Vec<_>>>()?
            .join("---\n"),
    })
}
