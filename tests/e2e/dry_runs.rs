//! What the agent's chart grants for admission checks, on a real API server.

use anyhow::{Context, Result};
use serde_json::json;
use vitals_lab::{Spoke, eventually};

const AGENT: &str = "--as=system:serviceaccount:vitals:vitals-agent";

/// What the API server says to `kubectl COMMAND` from the agent's account, whether yes or no.
async fn answer(spoke: &Spoke, command: &str) -> Result<String> {
    let arguments: Vec<_> = command.split(' ').chain([AGENT]).collect();
    let answer = spoke.kubectl(&arguments).await;
    Ok(answer.unwrap_or_else(|refusal| format!("{refusal:#}")))
}

async fn await_answer(spoke: &Spoke, command: &str, words: &str) -> Result<()> {
    let says = |answer: &String| answer.contains(words);
    eventually(words, || answer(spoke, command), says).await?;
    Ok(())
}

#[tokio::test]
async fn the_agents_account_can_make_the_dry_run_and_not_the_real_request() -> Result<()> {
    const DRY_RUN: &str = "create configmap canary -n vitals-canary --dry-run=server";
    const NO_ROLE: &str = "cannot create resource";
    let spoke = Spoke::private().await?.in_namespace("vitals").await?;
    let values = json!({"checks": {
        "allow": ["*.svc", "10.96.0.0/12"],
        "dryRuns": {"resources": ["configmaps", "deployments.apps"]},
    }});
    let upgrade = ["upgrade", "--install", "vitals-agent"];

    // Whoever cannot make the policy leaves no grant behind.
    let rules = json!([
        {"apiGroups": ["", "apps", "rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["get"]},
    ]);
    spoke.service_account("installer", rules).await?;
    let installer = ["--kube-as-user=system:serviceaccount:vitals:installer"];
    let installer = [&upgrade[..], &installer].concat();
    let refusal = spoke.helm(&installer, "vitals-agent", &values).await.err();
    let refusal = refusal.context("the policy was made")?.to_string();
    assert!(refusal.contains("validatingadmissionpolic"), "{refusal}");
    let roles = spoke.kubectl(&[
        "get",
        "roles,rolebindings",
        "-n",
        "vitals-canary",
        "-o",
        "name",
    ]);
    assert_eq!(
        roles.await?.trim(),
        "role.rbac.authorization.k8s.io/vitals-agent-dry-runs"
    );

    spoke.helm(&upgrade, "vitals-agent", &values).await?;
    await_answer(&spoke, DRY_RUN, "created (server dry run)").await?;
    // An API server takes a moment to load a policy, and until then this one name is stored.
    let (early, real) = (
        "create configmap early -n vitals-canary",
        "create configmap canary -n vitals-canary",
    );
    await_answer(&spoke, early, "may make only dry runs").await?;
    let identity = r#"patch secret vitals-agent-identity -p {"stringData":{"key":"new"}}"#;
    for (command, words) in [
        (real, "may make only dry runs"),
        (
            "create deployment canary --image=none -n vitals-canary --dry-run=server",
            "created (server dry run)",
        ),
        (
            "create deployment canary --image=none -n vitals-canary",
            "may make only dry runs",
        ),
        ("create configmap canary --dry-run=server", NO_ROLE),
        (
            "create secret generic canary -n vitals-canary --dry-run=server",
            NO_ROLE,
        ),
        (identity, "patched"),
    ] {
        let answer = answer(&spoke, command).await?;
        assert!(answer.contains(words), "{command}: {answer}");
    }
    // Nobody else is confined, and the name is still free.
    spoke.kubectl(&real.split(' ').collect::<Vec<_>>()).await?;

    let agent = spoke.path("apps/v1", "deployments", "vitals-agent");
    let agent = spoke.get(&agent).await?;
    let arguments = agent["spec"]["template"]["spec"]["containers"][0]["args"].to_string();
    for flag in ["--allow-checks=*.svc,10.96.0.0/12", "--allow-dry-runs"] {
        assert!(arguments.contains(flag), "{arguments}");
    }

    let off = json!({"checks": {"dryRuns": {"resources": []}}});
    spoke.helm(&upgrade, "vitals-agent", &off).await?;
    await_answer(&spoke, DRY_RUN, NO_ROLE).await
}

#[tokio::test]
async fn the_chart_never_grants_what_its_policy_cannot_confine() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let granting = |resource| json!({"checks": {"dryRuns": {"resources": [resource]}}});
    let unchecked = ["template", "--skip-schema-validation"];
    for resource in [
        "secrets",
        "*",
        "*.apps",
        "secrets.*",
        "serviceaccounts/token",
        "localsubjectaccessreviews.authorization.k8s.io",
    ] {
        let values = granting(resource);
        let refusal = spoke.helm(&unchecked, "vitals-agent", &values).await.err();
        let refusal = refusal.context(resource)?.to_string();
        assert!(refusal.contains("never granted"), "{refusal}");
    }
    let (old, values) = (["template", "--kube-version=1.29.9"], granting("pods"));
    let refusal = spoke.helm(&old, "vitals-agent", &values).await.err();
    assert!(refusal.context("1.29")?.to_string().contains("1.30"));

    let by_default = spoke.helm(&old, "vitals-agent", &json!({})).await?;
    for words in ["--allow-", "[create]", "ValidatingAdmissionPolicy"] {
        assert!(!by_default.contains(words), "{words}");
    }
    Ok(())
}
