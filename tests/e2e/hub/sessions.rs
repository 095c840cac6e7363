//! Streams and enrolments that cross other changes.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::{Connection, Gate, RefreshAsked},
    verdict::Health::{Degraded, Healthy},
};
use vitals_lab::{
    eventually,
    simulated::{Member, Simulated, State},
};
use vitals_proto::v1::{Feedback, report_response::Body as Answer};

use super::{Engine, Scripted, web};

#[tokio::test]
async fn a_refresh_whose_answer_crosses_a_new_definition_is_asked_for_again() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let mut agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    let asked: RefreshAsked = hub.post("/api/v1/addons/web/refresh", &json!({})).await?;
    let next_refresh = async |agent: &mut Scripted| loop {
        if let Answer::Refresh(refresh) = agent.stream.answer().await? {
            let refreshed = refresh.counter;
            return anyhow::Ok(Feedback {
                refreshed,
                ..Feedback::default()
            });
        }
    };
    let answer = next_refresh(&mut agent).await?;

    hub.apply(&Simulated::addon("zoo", 1)).await?;
    let revision = agent.stream.probe_set().await?.revision;
    agent.send(answer).await?;
    agent.revision = revision;
    agent.snapshot(web(State::Healthy)).await?;
    let answer = next_refresh(&mut agent).await?;
    agent.send(answer).await?;

    let query = json!({"for": "Deployed", "refresh": asked.refresh});
    let gate = || hub.post::<Gate>("/api/v1/addons/web/gate", &query);
    eventually("a pass", gate, |gate| gate.clusters[0].passes).await?;
    Ok(())
}

#[tokio::test]
async fn new_probes_do_not_put_off_the_loss_of_an_agent_that_was_silent_before() -> Result<()> {
    let hub = crate::vitals().hub().grace("4s").start().await?;
    let mut agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    let heard_by = hub.await_health("web", "a", Healthy).await?.since;
    hub.apply(&Simulated::addon("zoo", 1)).await?;
    agent.stream.probe_set().await?;
    let lost = hub.await_connection("a", Connection::Disconnected).await?;
    assert!(Some(lost.status.since) <= heard_by, "{lost:?}");
    Ok(())
}

#[tokio::test]
async fn a_finished_set_of_changes_is_written_though_the_next_has_begun() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    // So that the hub finds all the chunks at once.
    hub.process.freeze()?;
    for (reports, more) in [(web(State::Crashing), false), (Vec::new(), true)] {
        let chunk = Feedback {
            reports,
            more,
            ..Feedback::default()
        };
        agent.send(chunk).await?;
    }
    hub.process.thaw()?;
    hub.await_health("web", "a", Degraded).await.map(drop)
}

#[tokio::test]
async fn an_agent_that_cannot_tell_its_cluster_does_not_take_a_name_in_use() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let holder = Scripted::join(&hub, "a").await?;
    let token = hub.join_token("a", &[]).await?;
    let refused = Member::enrol_with_uid(&token, "a", "").await.unwrap_err();
    assert!(refused.to_string().contains("kube-system"), "{refused}");
    holder.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    // The token is not spent.
    Member::enrol(&token, "a").await.map(drop)
}

#[tokio::test]
async fn summaries_say_how_many_of_their_healthy_clusters_are_stale() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;
    assert_eq!(
        hub.get::<Value>("/api/v1/addons/web").await?["status"]["stale"],
        0
    );
    drop(agent);
    hub.await_connection("a", Connection::Stale).await?;
    assert_eq!(
        hub.get::<Value>("/api/v1/addons/web").await?["status"]["stale"],
        1
    );
    for command in [
        &["explain", "web"][..],
        &["get", "addons"],
        &["get", "clusters"],
        &["explain"],
    ] {
        let printed = hub.cli(command).await?.success()?;
        assert!(
            printed.contains("1 stale") && !printed.contains("Healthy"),
            "{printed}"
        );
    }
    for command in [&["status"][..], &["status", "web"]] {
        let printed = hub.cli(command).await?.success()?;
        assert!(printed.contains("1 cluster: 1 stale\n"), "{printed}");
    }
    Ok(())
}
