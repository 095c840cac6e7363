//! One verdict as text, for `status` and `check`.

use vitals_common::{
    checks,
    verdict::{FailingPod, Health, ResourceVerdict, Verdict, Warning},
};

use super::{BOLD, Cell, DIM, Table, age, health_style, paint, plain};

/// The health, the three conditions, and each resource, worst first.
pub fn render(verdict: &Verdict) -> String {
    let mut text = headline(verdict) + "\n";
    if !verdict.message.is_empty() {
        text += &format!("{}\n", plain(&verdict.message));
    }
    if let Some(last) = &verdict.last_known {
        text += &format!(
            "Last known: {}\n",
            health_and_reason(last.health, &last.reason)
        );
    }
    if verdict.muting != Default::default() {
        text += &format!(
            "It raises no alert: {}\n",
            plain(&super::muting(&verdict.muting))
        );
    }
    for warning in &verdict.warnings {
        text += &format!("{}\n", warning_line(warning));
    }

    let mut conditions = Table::new(["CONDITION", "STATUS", "REASON", "MESSAGE"]);
    for condition in &verdict.conditions {
        conditions.row([
            condition.r#type.to_string().into(),
            condition.status.into(),
            Cell::from(&condition.reason),
            Cell::from(&condition.message),
        ]);
    }
    text += &format!("\n{conditions}");

    let mut resources: Vec<_> = verdict.resources.iter().collect();
    resources.sort_by_key(|resource| (resource.health, &resource.id));
    for resource in resources {
        text += &format!("\n{}", describe(resource));
    }
    text
}

/// Such as `Degraded (CrashLoopBackOff)`, in colour.
pub fn health_and_reason(health: Health, reason: &str) -> String {
    let word = health.to_string();
    let painted = paint(health_style(health), &word);
    if reason.is_empty() || reason == word {
        painted
    } else {
        format!("{painted} ({})", plain(reason))
    }
}

fn headline(verdict: &Verdict) -> String {
    let mut line = health_and_reason(verdict.health, &verdict.reason);
    if !verdict.addon.is_empty() {
        let (addon, cluster) = (paint(BOLD, &verdict.addon), paint(BOLD, &verdict.cluster));
        line = format!("{addon} on {cluster}: {line}");
    }
    if let Some(since) = verdict.since {
        line += &format!(" for {}", age(since));
    }
    if verdict.stale {
        line += &paint(health_style(Health::Unknown), " [stale]");
    }
    line
}

fn describe(resource: &ResourceVerdict) -> String {
    let id = paint(BOLD, &resource.id.to_string());
    let health = health_and_reason(resource.health, &resource.reason);
    let mut text = format!("{id}: {health}\n");
    if !resource.message.is_empty() {
        text += &format!("  {}\n", plain(&resource.message));
    }
    if let Some(pod) = &resource.pod {
        text += &format!("  {}\n", plain(&failing_pod(pod)));
    }
    for warning in &resource.warnings {
        text += &format!("  {}\n", warning_line(warning));
    }
    let values: Vec<_> = resource
        .feedback
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", brief(value)?)))
        .collect();
    // The message of a check has said all that its values do.
    if !values.is_empty() && !checks::is_check(&resource.id) {
        text += &format!("  {}\n", paint(DIM, &values.join(" ")));
    }
    text
}

fn warning_line(Warning { reason, message }: &Warning) -> String {
    format!(
        "{} {}: {}",
        paint(BOLD, "Warning"),
        plain(reason),
        plain(message)
    )
}

fn failing_pod(pod: &FailingPod) -> String {
    let exit_code = pod.exit_code.map_or(String::new(), |code| code.to_string());
    let facts = [
        ("pod", &pod.name),
        ("node", &pod.node),
        ("container", &pod.container),
        ("image", &pod.image),
        ("exit code", &exit_code),
    ];
    let known = facts.iter().filter(|(_, value)| !value.is_empty());
    let known: Vec<_> = known
        .map(|(name, value)| format!("{name} {value}"))
        .collect();
    known.join(", ")
}

/// A value that fits in a line. Nested ones are left to `-o json`.
fn brief(value: &serde_json::Value) -> Option<String> {
    use serde_json::Value;
    match value {
        Value::Null | Value::Object(_) => None,
        Value::String(text) => Some(vitals_common::text::plain(text, 120)),
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(
            items
                .iter()
                .map(brief)
                .collect::<Option<Vec<_>>>()?
                .join(","),
        ),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
    }
}
