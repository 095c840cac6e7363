//! Looking back: `vitals history`, and the stream of transitions behind `status --watch`.

use anyhow::Result;
use serde_json::Value;
use vitals_common::{
    api::{History, Transition},
    verdict::{Health, Status},
};
use vitals_lab::{Behaviour, Hub, Process, Proxy, Spoke, eventually};

use crate::{vitals, wait::healthy};

async fn crash_and_recover(spoke: &Spoke, hub: &Hub) -> Result<()> {
    spoke.steer("web", Behaviour::Crash);
    hub.await_health("web", "one", Health::Degraded).await?;
    spoke.unsteer("web");
    hub.await_health("web", "one", Health::Healthy)
        .await
        .map(drop)
}

async fn history(hub: &Hub) -> Result<History> {
    hub.cli(&["history", "web", "--cluster", "one", "-o", "json"])
        .await?
        .json()
}

/// What a watch has printed so far: its views, and its transitions.
fn printed(watch: &Process) -> (Vec<Value>, Vec<Transition>) {
    let (mut views, mut transitions) = (Vec::new(), Vec::new());
    for line in watch.stdout().lines() {
        match serde_json::from_str(line) {
            Ok(transition) => transitions.push(transition),
            Err(_) => views.extend(serde_json::from_str::<Value>(line)),
        }
    }
    (views, transitions)
}

#[tokio::test]
async fn a_change_of_cause_is_in_the_history() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().start().await?;
    let _agent = healthy(&spoke, &hub).await?;
    for (behaviour, reason) in [
        (Behaviour::Crash, "CrashLoopBackOff"),
        (Behaviour::Oom, "OOMKilled"),
    ] {
        spoke.steer("web", behaviour);
        hub.await_verdict("web", "one", |verdict| verdict.reason == reason)
            .await?;
    }
    let incident = history(&hub).await?.incidents.pop().unwrap();
    let causes = incident
        .causes
        .iter()
        .filter(|cause| cause.health == Health::Degraded);
    assert_eq!(
        Vec::from_iter(causes.map(|cause| &cause.reason)),
        ["CrashLoopBackOff", "OOMKilled"]
    );
    assert_eq!(incident.reason, "OOMKilled");
    Ok(())
}

#[tokio::test]
async fn history_has_incidents_and_counts_unobserved_time_apart() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace("8s").start().await?;
    let agent = healthy(&spoke, &hub).await?;
    crash_and_recover(&spoke, &hub).await?;
    let first = history(&hub).await?;
    let incident = &first.incidents[first.incidents.len() - 1];
    assert_eq!(
        (incident.health, &*incident.reason),
        (Health::Degraded, "CrashLoopBackOff")
    );
    assert!(
        incident.end.is_some() && first.availability.unavailable_seconds > 0.0,
        "{first:?}"
    );
    assert!(
        first
            .transitions
            .windows(2)
            .all(|pair| pair[1].from == pair[0].health),
        "{first:?}"
    );
    let text = hub
        .cli(&["history", "web", "--since", "1h"])
        .await?
        .success()?;
    for word in [
        "of the observed time",
        "UNOBSERVED",
        "INCIDENT",
        "CrashLoopBackOff",
    ] {
        assert!(text.contains(word), "{text}");
    }

    agent.process.kill()?;
    let is_lost = |found: &History| {
        found
            .transitions
            .last()
            .is_some_and(|last| last.available == Status::Unknown)
    };
    let lost = eventually("the loss to be recorded", || history(&hub), is_lost)
        .await?
        .availability;
    let has_grown =
        |found: &History| found.availability.unobserved_seconds > lost.unobserved_seconds + 1.0;
    let later = eventually("unobserved time", || history(&hub), has_grown).await?;
    assert_eq!(later.availability.share, lost.share);
    assert_eq!(later.incidents, first.incidents);
    Ok(())
}

#[tokio::test]
async fn a_hubs_own_downtime_is_unobserved_and_makes_no_transition() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace("2m").start().await?;
    let _agent = healthy(&spoke, &hub).await?;
    let before = history(&hub).await?;
    hub.process.kill()?;
    // It lasts its whole timeout, which makes the downtime.
    assert_eq!(
        hub.cli(&["wait", "web", "--timeout", "3s"]).await?.code,
        Some(3)
    );
    hub.restart().await?;
    hub.await_health("web", "one", Health::Healthy).await?;
    let after = history(&hub).await?;
    let unobserved = after.availability.unobserved_seconds - before.availability.unobserved_seconds;
    assert!(unobserved >= 3.0, "{after:?}");
    assert_eq!(after.transitions, before.transitions);
    Ok(())
}

#[tokio::test]
async fn a_watch_resumes_with_no_gap_and_no_repeat() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace("2m").start().await?;
    let _agent = healthy(&spoke, &hub).await?;
    let _other = hub.attach("other", &[], spoke.kubeconfig()).await?;
    let seen = history(&hub).await?.transitions.len();
    let proxy = Proxy::start(&[hub.api_address()])?;
    let server = format!("http://{}", proxy.address());
    let arguments = [
        "status", "--watch", "-l", "env=prod", "-o", "json", "--server", &server,
    ];
    let watch = Process::spawn("watch", hub.command(&arguments))?;
    let text = Process::spawn("watch", hub.command(&["status", "web", "-w"]))?;
    watch.await_log("lastEventId").await?;
    text.await_log("CLUSTER").await?;

    crash_and_recover(&spoke, &hub).await?;
    text.await_log(" -> Degraded (CrashLoopBackOff), not available")
        .await?;
    proxy.cut();
    watch.await_log("may be out of date").await?;
    crash_and_recover(&spoke, &hub).await?;
    hub.restart().await?;
    proxy.restore();
    crash_and_recover(&spoke, &hub).await?;

    let expected = history(&hub).await?.transitions.split_off(seen);
    let caught_up = |(_, transitions): &(_, Vec<_>)| transitions.last() == expected.last();
    let (views, transitions) = eventually(
        "the last transition",
        || async { Ok(printed(&watch)) },
        caught_up,
    )
    .await?;
    assert_eq!((views.len(), transitions), (1, expected));
    assert_eq!(watch.terminate().await?.code, Some(0));
    Ok(())
}

#[tokio::test]
async fn old_history_is_pruned_and_a_watch_that_missed_it_starts_anew() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals()
        .hub()
        .args(&["--history-retention", "3s"])
        .start()
        .await?;
    let _agent = healthy(&spoke, &hub).await?;
    let proxy = Proxy::start(&[hub.api_address()])?;
    let server = format!("http://{}", proxy.address());
    let arguments = [
        "status",
        "web",
        "--cluster",
        "one",
        "-w",
        "-o",
        "json",
        "--server",
        &server,
    ];
    let watch = Process::spawn("watch", hub.command(&arguments))?;
    watch.await_log("Healthy").await?;
    proxy.cut();
    crash_and_recover(&spoke, &hub).await?;
    spoke.steer("web", Behaviour::Oom);
    hub.await_verdict("web", "one", |verdict| verdict.reason == "OOMKilled")
        .await?;

    // The last transition stays, since it tells what holds now.
    let kept = eventually(
        "pruning",
        || history(&hub),
        |found| found.transitions.len() <= 1,
    )
    .await?;
    assert_eq!(
        (kept.incidents.len(), kept.availability.share),
        (1, Some(0.0))
    );
    proxy.restore();
    watch.await_log("no longer kept").await?;
    let is_anew =
        |(views, _): &(Vec<Value>, _)| views.len() == 2 && views[1]["reason"] == "OOMKilled";
    eventually("a second view", || async { Ok(printed(&watch)) }, is_anew).await?;
    spoke.unsteer("web");
    let is_healthy = |last: &Transition| last.health == Some(Health::Healthy);
    let goes_on = |(_, transitions): &(_, Vec<_>)| transitions.last().is_some_and(is_healthy);
    eventually("the recovery", || async { Ok(printed(&watch)) }, goes_on).await?;
    Ok(())
}
