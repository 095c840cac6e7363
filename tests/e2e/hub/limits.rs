//! Past a limit, the refusal is clear, and nothing is green.

use anyhow::Result;
use futures::future::try_join_all;
use reqwest::{Method, StatusCode};
use serde_json::json;
use tonic::Code;
use vitals_common::{
    api::{Connection, ErrorBody, Gate},
    limits,
    verdict::Health::{Degraded, Healthy, Unknown},
};
use vitals_lab::simulated::{Simulated, State};
use vitals_proto::v1::{Feedback, FeedbackValue, ProbeReport, Resource, feedback_value::Value};

use super::{Engine, Scripted, web};

fn padded(bytes: usize) -> Vec<ProbeReport> {
    let mut reports = web(State::Healthy);
    let value = Some(Value::Text("x".repeat(bytes)));
    reports[0].changed[0].values.push(FeedbackValue {
        name: "Padding".into(),
        value,
    });
    reports
}

/// Resources with no values, and names that no other `batch` has.
fn crowd(batch: usize, count: usize) -> Vec<ProbeReport> {
    let resource = |index| Resource {
        name: format!("r-{batch:03}-{index:04}"),
        ..Resource::default()
    };
    vec![ProbeReport {
        changed: (0..count).map(resource).collect(),
        ..web(State::Healthy).remove(0)
    }]
}

#[tokio::test]
async fn an_agent_past_a_limit_is_cut_off_and_the_others_go_on() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let calm = Scripted::join(&hub, "calm").await?;
    let mut wild = Scripted::join(&hub, "wild").await?;
    wild.snapshot(padded(limits::AGENT_MESSAGE_BYTES - 1024))
        .await?;
    let verdict = hub
        .await_verdict("web", "wild", |verdict| !verdict.stale)
        .await?;
    assert_eq!(
        (verdict.health, verdict.reason.as_str()),
        (Unknown, "OverLimit")
    );

    let too_many = (0..=limits::RESOURCES_PER_CLUSTER / 5000)
        .map(|batch| crowd(batch, 5000))
        .collect();
    let unknown_probe = vec![vec![ProbeReport {
        probe: 7,
        ..ProbeReport::default()
    }]];
    for (chunks, code, cause) in [
        (
            vec![padded(limits::AGENT_MESSAGE_BYTES)],
            Code::ResourceExhausted,
            "too large",
        ),
        (
            too_many,
            Code::ResourceExhausted,
            "more than 20000 resources",
        ),
        (
            vec![padded(128 << 10); 300],
            Code::ResourceExhausted,
            "MiB of feedback",
        ),
        (
            unknown_probe,
            Code::InvalidArgument,
            "a probe that it was not given",
        ),
    ] {
        wild.snapshot(web(State::Healthy)).await?;
        hub.await_health("web", "wild", Healthy).await?;
        for (index, mut reports) in chunks.into_iter().enumerate() {
            reports
                .iter_mut()
                .flat_map(|report| &mut report.changed)
                .for_each(|r| r.namespace = format!("n{index}"));
            // The hub may have ended the stream already.
            let _ = wild
                .send(Feedback {
                    more: true,
                    reports,
                    ..Feedback::default()
                })
                .await;
        }
        let ending = wild.stream.ending().await?;
        assert!(
            ending.code() == code && ending.message().contains(cause),
            "{ending}"
        );
        // What was cut off is not known, so the verdicts do not even get their grace.
        let cluster = hub
            .await_connection("wild", Connection::Disconnected)
            .await?;
        assert!(cluster.status.message.contains(cause), "{cluster:?}");
        assert_eq!(hub.verdict("web", "wild").await?.health, Unknown);
        wild = Scripted::open(&hub, wild.member).await?;
    }
    let calm = Scripted::open(&hub, calm.member).await?;
    calm.snapshot(web(State::Crashing)).await?;
    hub.await_health("web", "calm", Degraded).await?;
    Ok(())
}

#[tokio::test]
async fn the_api_refuses_what_is_too_large_or_too_many() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let too_many_probes = hub
        .apply(&Simulated::addon("web", limits::PROBES_PER_ADDON + 1))
        .await
        .unwrap_err();
    assert!(
        too_many_probes.to_string().contains("500"),
        "{too_many_probes}"
    );
    let addons: Vec<_> = (0..=limits::DEFINITIONS_PER_KIND)
        .map(|index| Simulated::addon(&format!("a{index}"), 1))
        .collect();
    let too_many_addons = hub.apply(&addons.join("\n---\n")).await.unwrap_err();
    assert!(
        too_many_addons.to_string().contains("at most 1000 Addons"),
        "{too_many_addons}"
    );
    assert!(hub.text("/api/v1/addons/a0").await.is_err(), "all or none");
    let too_large = hub
        .apply(&"#".repeat(limits::REQUEST_BYTES + 1))
        .await
        .unwrap_err();
    assert!(
        too_large.to_string().contains("16 MiB at most"),
        "{too_large}"
    );

    let query = json!({"for": "Ready", "images": vec!["app:1"; 101]});
    let too_many_images = hub
        .post::<Gate>("/api/v1/addons/web/gate", &query)
        .await
        .unwrap_err();
    assert!(
        too_many_images.to_string().contains("at most 100 images"),
        "{too_many_images}"
    );

    let open_stream = || hub.request(Method::GET, "/api/v1/events").send();
    let mut streams = Vec::new();
    for _ in 0..10 {
        streams.extend(try_join_all((0..50).map(|_| open_stream())).await?);
    }
    assert!(
        streams
            .iter()
            .all(|stream| stream.status() == StatusCode::OK)
    );
    let refused: ErrorBody = open_stream().await?.json().await?;
    assert_eq!(
        (refused.error.code, refused.error.reason.as_str()),
        (429, "TooManyRequests")
    );
    hub.apply(&Simulated::addon("web", 1)).await?;
    assert_eq!(
        hub.process.terminate().await?.code,
        Some(0),
        "open streams do not hold up a stop"
    );
    Ok(())
}

#[tokio::test]
async fn probes_too_large_to_send_make_their_cluster_unknown_with_the_cause() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let mut agent = Scripted::join(&hub, "a").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "a", Healthy).await?;

    // A probe with no kind is sent once for each of six kinds.
    let path =
        |index| json!({"name": format!("V{index}"), "jsonPath": format!(".{}", "x".repeat(1000))});
    let probe = json!({"selector": {"matchLabels": {"a": "b"}}, "feedback": (0..50).map(path).collect::<Vec<_>>()});
    let addon = |index| {
        json!({
            "apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": format!("a{index}")},
            "spec": {"probes": vec![&probe; 4]},
        })
    };
    let items: Vec<_> = (0..15).map(addon).collect();
    hub.apply(&json!({"items": items}).to_string()).await?;
    assert_eq!(agent.stream.ending().await?.code(), Code::ResourceExhausted);
    let verdict = hub.await_health("web", "a", Unknown).await?;
    assert!(verdict.message.contains("more than 16 MiB"), "{verdict:?}");
    Ok(())
}
