//! What checks ask of the API server: a dry run, or the authorities that it trusts.

use kube::core::request::Error::BuildRequest;
use tokio::time::timeout_at;
use vitals_common::checks::{Bundle, BundleHolder, BundleSource, DryRun, Run};

use super::attempt::{Attempt, Step};
use crate::cluster::{ApiError, discovery};

pub async fn dry_run(attempt: &Attempt<'_>, check: &DryRun) -> Step<()> {
    if !attempt.settings.allow_dry_runs {
        let why = "admission checks are off: allow them with --allow-dry-runs";
        return Err(Run::NotAllowed(why.into()));
    }
    let (api, kind) = (attempt.api, &check.kind);
    let finding = discovery::find_kind(api, &check.group, &check.version, kind);
    let found = timeout_at(attempt.deadline, finding).await;
    let Some((mut target, is_namespaced)) = (found.unwrap_or(Err(ApiError::Timeout)))
        .map_err(|error| unasked(&format!("look up the kind {kind}"), &error))?
    else {
        let seen = format!("the cluster serves no {kind} in that apiVersion");
        return Err(Run::failed("not served", seen));
    };
    if is_namespaced {
        target.namespace = match check.namespace.as_str() {
            "" => api.own_namespace().into(),
            given => given.into(),
        };
    }
    (target.check()).map_err(|fault| Run::Forbidden(fault.message))?;

    let request = http::Request::post(format!("{}?dryRun=All", target.path()))
        .header(http::header::CONTENT_TYPE, "application/json")
        .body(check.object.clone().into_bytes());
    let run = match timeout_at(attempt.deadline, api.send(request.map_err(BuildRequest))).await {
        Ok(Ok(_)) => check.admitted(),
        Ok(Err(ApiError::Status { code, message })) if code != 401 => {
            check.refused(&target.describe(), code, &message)
        }
        Ok(Err(error)) => unasked("make the dry run", &error),
        // The lookup above was answered, so it is admission that hangs.
        Err(_) => {
            let what = format!("a webhook may hang: a dry run of the {kind} got no answer");
            attempt.timed_out("no answer", &what)
        }
    };
    match run {
        Run::Passed => Ok(()),
        other => Err(other),
    }
}

/// Read at each run, since bundles rotate.
pub async fn bundles(
    attempt: &Attempt<'_>,
    source: &BundleSource,
    server_name: &str,
) -> Step<Vec<Bundle>> {
    let (path, object) = (source.path(), format!("{} {}", source.kind, source.name));
    let read = timeout_at(attempt.deadline, attempt.api.get::<BundleHolder>(&path)).await;
    match read.unwrap_or(Err(ApiError::Timeout)) {
        Ok(holder) => Ok(holder.bundles_for(server_name)),
        Err(error) if error.is_not_found() => Err(Run::failed(
            "no bundle",
            format!("{object}, whose caBundle is needed, is not found"),
        )),
        Err(error) => Err(unasked(&format!("get {object}"), &error)),
    }
}

fn unasked(what: &str, error: &ApiError) -> Run {
    match error {
        ApiError::Status { code: 403, .. } => Run::Forbidden(format!("the agent may not {what}")),
        _ => Run::Inconclusive(format!("cannot {what}: {error}")),
    }
}
