//! What the store promises, on both engines.

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::{Action, ClusterView, Connection, History, Page},
    verdict::Health::{Degraded, Healthy, Missing, Unknown},
};
use vitals_lab::{
    Postgres, eventually,
    simulated::{Simulated, State, hello, report},
};
use vitals_proto::v1::{
    Feedback, Heartbeat, Hello, Outcome, ProbeReport, report_request::Body as Said,
};

use super::{Engine, Scripted, healths, on_both_engines, transitions, web};
use crate::vitals;

on_both_engines!(
    a_new_stream_takes_over_and_writes_no_false_history,
    a_verdict_is_stale_until_the_latest_definition_is_answered,
    what_no_longer_applies_ends_in_history,
    a_lost_api_server_needs_a_snapshot_to_be_green_again,
    pruning_keeps_the_state_that_history_begins_in,
    lists_are_paged_and_filtered,
);

async fn a_new_stream_takes_over_and_writes_no_false_history(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let old = Scripted::join(&hub, "a").await?;
    old.snapshot(web(State::Healthy)).await?;
    let first = hub.await_health("web", "a", Healthy).await?;

    let Scripted {
        member,
        stream: mut old,
        ..
    } = old;
    let new = Scripted::open(&hub, member).await?;
    assert_eq!(old.ending().await?.code(), tonic::Code::Aborted);
    new.send(Feedback {
        snapshot: true,
        more: true,
        ..Feedback::default()
    })
    .await?;
    let meanwhile = hub.verdict("web", "a").await?;
    assert_eq!((meanwhile.health, meanwhile.stale), (Healthy, true));
    new.change(web(State::Healthy)).await?;
    assert_eq!(hub.await_health("web", "a", Healthy).await?, first);

    hub.restart().await?;
    let restarted = match engine {
        Engine::Sqlite => hub.verdict("web", "a").await?,
        // The killed hub could be another that still runs, until its lease ends.
        Engine::Postgres => {
            hub.await_verdict("web", "a", |verdict| verdict.stale)
                .await?
        }
    };
    assert_eq!((restarted.health, restarted.stale), (Healthy, true));
    let again = Scripted::open(&hub, new.member).await?;
    again.snapshot(web(State::Healthy)).await?;
    assert_eq!(hub.await_health("web", "a", Healthy).await?, first);

    again
        .snapshot(vec![ProbeReport {
            changed: vec![],
            ..web(State::Healthy).remove(0)
        }])
        .await?;
    assert_eq!(
        hub.await_health("web", "a", Missing).await?.resources.len(),
        1
    );
    assert_eq!(healths(&hub, "a").await?, [Some(Healthy), Some(Missing)]);
    Ok(())
}

async fn a_verdict_is_stale_until_the_latest_definition_is_answered(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let mut agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;

    hub.apply(&Simulated::addon("web", 2)).await?;
    agent.snapshot(web(State::Healthy)).await?;
    assert!(hub.verdict("web", "a").await?.stale);

    agent.revision = agent.stream.probe_set().await?.revision;
    agent.snapshot(web(State::Healthy)).await?;
    let unanswered = hub
        .await_verdict("web", "a", |verdict| !verdict.stale)
        .await?;
    assert_eq!(
        (unanswered.health, unanswered.reason.as_str()),
        (Unknown, "Pending")
    );
    agent
        .change(vec![report(1, "web", "web-1", State::Crashing, 1)])
        .await?;
    let answered = hub.await_health("web", "a", Degraded).await?;
    let names: Vec<_> = answered
        .resources
        .iter()
        .map(|resource| resource.id.name.as_str())
        .collect();
    assert_eq!(names, ["web-0", "web-1"]);
    Ok(())
}

async fn what_no_longer_applies_ends_in_history(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let mut agents = Vec::new();
    for cluster in ["removed", "offline", "online"] {
        let agent = Scripted::join(&hub, cluster).await?;
        agent.snapshot(web(State::Healthy)).await?;
        hub.await_health("web", cluster, Healthy).await?;
        agents.push(agent);
    }
    hub.delete("/api/v1/clusters/removed").await?;
    assert_eq!(
        agents[0].stream.ending().await?.code(),
        tonic::Code::PermissionDenied
    );
    drop(agents.remove(1));
    hub.await_connection("offline", Connection::Stale).await?;

    hub.delete("/api/v1/addons/web").await?;
    agents[1].revision = agents[1].stream.probe_set().await?.revision;
    agents[1].snapshot(vec![]).await?;
    for cluster in ["removed", "offline", "online"] {
        eventually(
            "the end",
            || healths(&hub, cluster),
            |all| all == &[Some(Healthy), None],
        )
        .await?;
    }
    hub.apply(&Simulated::addon("web", 1)).await?;
    for cluster in ["offline", "online"] {
        let verdict = hub.verdict("web", cluster).await?;
        assert_eq!(
            (verdict.health, verdict.resources.len()),
            (Unknown, 0),
            "{cluster}"
        );
    }
    Ok(())
}

async fn a_lost_api_server_needs_a_snapshot_to_be_green_again(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let mut agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    let beat = |api_error: &str| {
        Said::Heartbeat(Heartbeat {
            api_error: api_error.into(),
            api_latency_ms: 1,
        })
    };
    agent.stream.send(beat("refused\0\x1b[2J")).await?;
    agent.stream.send(beat("")).await?;
    agent.change(web(State::Crashing)).await?;
    let cluster = hub.await_connection("a", Connection::Stale).await?;
    assert!(
        cluster
            .status
            .message
            .ends_with("cannot reach the API server: refused  [2J")
    );

    let with_grace = |grace| json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": {"grace": grace}});
    hub.apply(&with_grace("1s").to_string()).await?;
    agent.stream.ending().await?;
    let lost = hub.await_health("web", "a", Unknown).await?;
    assert_eq!(
        (
            lost.last_known.map(|known| known.health),
            lost.resources[0].health
        ),
        (Some(Healthy), Unknown)
    );
    eventually("history", || healths(&hub, "a"), |all| all.len() == 2).await?;

    hub.apply(&with_grace("10m").to_string()).await?;
    let agent = Scripted::open(&hub, agent.member).await?;
    assert_eq!(hub.verdict("web", "a").await?.health, Unknown);
    agent.snapshot(web(State::Healthy)).await?;
    assert_eq!(
        hub.await_health("web", "a", Healthy).await?.last_known,
        None
    );
    assert_eq!(
        healths(&hub, "a").await?,
        [Some(Healthy), Some(Unknown), Some(Healthy)]
    );
    Ok(())
}

async fn pruning_keeps_the_state_that_history_begins_in(engine: Engine) -> Result<()> {
    let hub = engine
        .hub()
        .await?
        .args(&["--history-rows", "2"])
        .start()
        .await?;
    let agent = Scripted::join(&hub, "a").await?;
    for (state, health) in [(State::Healthy, Healthy), (State::Crashing, Degraded)].repeat(3) {
        agent.snapshot(web(state)).await?;
        hub.await_health("web", "a", health).await?;
    }
    let ids = || async {
        Ok(transitions(&hub, "a")
            .await?
            .iter()
            .map(|row| row.id)
            .collect::<Vec<_>>())
    };
    eventually("pruning", ids, |ids| ids == &[4, 5, 6]).await?;
    let history: History = hub.get("/api/v1/addons/web/history").await?;
    assert!(history.cut && history.from == history.transitions[0].at);
    let printed = hub.cli(&["history", "web"]).await?.success()?;
    assert!(printed.contains("has too many rows"), "{printed}");
    assert_eq!(hub.events(Some(4)).await?.transition().await?.id, 5);
    for lost_place in [1, 7] {
        let error = hub
            .events(Some(lost_place))
            .await?
            .transition()
            .await
            .unwrap_err();
        assert_eq!(error.to_string(), "the stream was reset");
    }
    Ok(())
}

async fn lists_are_paged_and_filtered(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let cluster = |index: usize| {
        let metadata =
            json!({"name": format!("c-{index:03}"), "labels": {"odd": (index % 2).to_string()}});
        json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": metadata}).to_string()
    };
    let clusters = (0..90).map(cluster).collect::<Vec<_>>().join("\n---\n");
    assert!(
        hub.apply(&clusters)
            .await?
            .iter()
            .all(|applied| applied.action == Action::Created)
    );
    assert!(
        hub.apply(&clusters)
            .await?
            .iter()
            .all(|applied| applied.action == Action::Unchanged)
    );
    let (mut names, mut next) = (Vec::new(), Some(String::new()));
    while let Some(after) = next {
        let page: Page<ClusterView> = hub
            .get(&format!(
                "/api/v1/clusters?selector=odd%3D1&limit=15&continue={after}"
            ))
            .await?;
        names.extend(page.items.into_iter().map(|view| view.metadata.name));
        next = page.r#continue;
    }
    assert_eq!(
        names,
        (1..90)
            .step_by(2)
            .map(|index| format!("c-{index:03}"))
            .collect::<Vec<_>>()
    );
    for odd_name in ["%00", "'%20OR%201=1--"] {
        let error = hub
            .get::<History>(&format!("/api/v1/addons/{odd_name}/history"))
            .await
            .unwrap_err();
        assert!(error.to_string().contains("404"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn an_older_agent_is_not_sent_what_it_cannot_do() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let member = Scripted::join(&hub, "a").await?.member;
    let probes = json!([{"resource": "deployments", "name": "web-0"}, {"kind": "Deployment", "name": "web-1"}]);
    let addon = json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": "web"}, "spec": {"probes": probes}});
    hub.apply(&addon.to_string()).await?;
    let mut stream = member
        .open(
            hub.agent_address(),
            Hello {
                features: vec![],
                ..hello("a")
            },
        )
        .await?;
    let set = stream.probe_set().await?;
    assert_eq!(set.probes.len(), 1);
    let agent = Scripted {
        member,
        stream,
        revision: set.revision,
    };
    agent.snapshot(web(State::Healthy)).await?;
    let verdict = hub
        .await_verdict("web", "a", |verdict| !verdict.stale)
        .await?;
    assert_eq!(
        (verdict.health, verdict.reason.as_str()),
        (Unknown, "AgentTooOld")
    );

    // A newer agent's outcome, in turn, is not taken for an answer.
    agent
        .change(vec![ProbeReport {
            outcome: Outcome::OverLimit as i32 + 10,
            ..web(State::Healthy).remove(0)
        }])
        .await?;
    hub.await_verdict("web", "a", |verdict| {
        verdict
            .resources
            .iter()
            .all(|resource| resource.health == Unknown)
    })
    .await?;
    Ok(())
}

#[tokio::test]
async fn a_hub_refuses_a_directory_in_use() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let hub = vitals().hub().database(&url).start().await?;
    let directory = hub.data_dir.to_string_lossy();
    let again = [
        "hub",
        "--data-dir",
        &directory,
        "--database-url",
        &url,
        "--listen",
        "127.0.0.1:0",
        "--api-listen",
        "127.0.0.1:0",
    ];
    assert!(
        vitals()
            .run(&again)
            .await?
            .stderr
            .contains("another hub is using")
    );
    assert_eq!(hub.process.terminate().await?.code, Some(0));
    Ok(())
}
