//! Gating a wave: `--max-unheard`, and the gate in one call.

use anyhow::Result;
use futures::future::try_join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use vitals_common::{api::Readiness, verdict::Health};
use vitals_lab::{
    Hub,
    simulated::{Simulated, State},
};
use vitals_proto::v1::{Feedback, report_response::Body as Answer};

use super::{Engine, Scripted, web};
use crate::{
    assert_has,
    housekeeping::{definition, run},
};

/// Eight clusters that are Healthy, and two that are switched off.
async fn shops() -> Result<(Hub, Simulated)> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    hub.apply(&Simulated::addon("web", 1)).await?;
    let fleet = Simulated::join(&[&hub], 8).await?;
    fleet.await_healthy(&hub).await?;
    let off = ["off-1", "off-2"].map(|name| definition("Cluster", name, json!({}), json!({})));
    hub.apply(&off.concat()).await?;
    Ok((hub, fleet))
}

async fn crash(hub: &Hub, fleet: &Simulated) -> Result<()> {
    fleet.set(1, "web-0", State::Crashing).await;
    hub.await_health("web", "sim-00001", Health::Degraded)
        .await
        .map(drop)
}

async fn answer(request: RequestBuilder) -> Result<(u16, Value)> {
    let response = request.send().await?;
    Ok((response.status().as_u16(), response.json().await?))
}

#[tokio::test]
async fn shops_that_are_off_excuse_no_cluster_that_fails() -> Result<()> {
    let (hub, fleet) = shops().await?;
    let passed = hub.printed("wait web --max-unheard 30%").await?;
    assert_has(
        &passed,
        &[
            "on 8 of 10 clusters (8 needed; 2 unheard, 3 allowed)",
            "off-1, off-2: no agent",
        ],
    );
    assert!(!passed.contains("Excused"), "{passed}");

    crash(&hub, &fleet).await?;
    let failed = run(&hub, "wait web --max-unheard 30% --fail-fast=0s", "").await?;
    assert!(
        failed.code == Some(1) && failed.stdout.contains("stays Degraded"),
        "{failed:?}"
    );
    for flags in [
        "--max-unavailable 30%",
        "--max-unavailable 1 --max-unheard 2",
    ] {
        let passed = hub.printed(&format!("wait web {flags}")).await?;
        assert_has(
            &passed,
            &[
                "CrashLoopBackOff",
                "Excused 1 cluster that did not pass though heard: sim-00001",
            ],
        );
    }
    Ok(())
}

#[tokio::test]
async fn flagger_argo_rollouts_and_kargo_each_gate_with_their_one_request() -> Result<()> {
    let (hub, fleet) = shops().await?;
    let token = hub.printed("token create gate").await?;
    let url = |query: &str| hub.url(&format!("/api/v1/addons/web/ready?maxUnheard=2&{query}"));
    let flagger = |token: &str, query: &str| {
        let hook = json!({"name": "web", "namespace": "web", "phase": "Progressing", "checksum": "85d557f47b", "metadata": {"token": token}});
        answer(hub.http.post(url(query)).json(&hook))
    };
    let get = |query: &str| answer(hub.http.get(url(query)).bearer_auth(&token));

    let (status, body) = flagger(
        &token,
        "for=ready&image=registry.example/web-0:1.0&timeout=2m",
    )
    .await?;
    assert_eq!(
        (status, &body["passes"], &body["counts"]["Healthy"]),
        (200, &json!(true), &json!(8)),
        "{body}"
    );
    assert_eq!(flagger("wrong", "").await?.0, 401);
    assert_eq!(
        get("expect=Replicas=3&minClusters=8&timeout=2m").await?.0,
        200
    );
    for (query, why) in [
        (
            "image=registry.example/web-0:1.1",
            "not registry.example/web-0:1.1",
        ),
        ("stable=1h", "has not yet done so for 1h"),
        ("selector=region%3Dmars", "applies to no matching cluster"),
    ] {
        let (status, body) = get(&format!("timeout=2s&{query}")).await?;
        assert!(
            status == 412 && body.to_string().contains(why),
            "{query}: {body}"
        );
    }
    assert_eq!(get("stable=1s&timeout=2m").await?.0, 200);
    for mistake in [
        "imag=web:2",
        "image=web:",
        "for=soon",
        "maxUnheard=3",
        "timeout=1h",
        "status=never",
        "selector=",
        "selector=a&labelSelector=b",
    ] {
        assert_eq!(get(mistake).await?.0, 400, "{mistake}");
    }

    crash(&hub, &fleet).await?;
    // Flagger passes on 200 to 202, and Kargo on any 2xx.
    let (status, body) = flagger(&token, "timeout=1s").await?;
    assert_eq!(
        (status, &body["holdouts"][0]["cluster"]),
        (412, &json!("sim-00001"))
    );
    // Argo Rollouts takes any other status for an error of its own, and reads `{$.passes}`.
    let (status, body) = get("timeout=1s&status=always").await?;
    assert_eq!((status, &body["passes"]), (200, &json!(false)));
    let (status, body) = get("maxUnavailable=10%25&timeout=2m").await?;
    assert_eq!(
        (status, &body["holdouts"][0]["unheard"]),
        (200, &json!(false))
    );
    Ok(())
}

#[tokio::test]
async fn the_definitions_in_the_manual_pass_on_their_image_and_on_no_other() -> Result<()> {
    let (hub, _fleet) = shops().await?;
    let token = hub.printed("token create gate").await?;
    for (tag, passes) in [("1.0&timeout=2m", true), ("1.1&timeout=1s", false)] {
        let manual = include_str!("../../../docs/upgrades.md")
            .replace("https://vitals.example.com", &hub.admin.server)
            .replace(
                "registry.example.com/web:2.1",
                &format!("registry.example/web-0:{tag}"),
            )
            .replace("TOKEN", &token)
            .replace("{{args.token}}", &token)
            .replace("${{ secret('vitals').token }}", &token);
        let blocks = manual
            .split("```yaml")
            .skip(1)
            .filter_map(|rest| rest.split("```").next());
        let blocks: Vec<Value> = blocks
            .map(serde_saphyr::from_str)
            .collect::<Result<_, _>>()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let get = |call: &Value, name: &str| {
            let header = &call["headers"][0];
            answer(
                hub.http
                    .get(text(&call["url"]))
                    .header(text(&header[name]), text(&header["value"])),
            )
        };
        let hook = &blocks[0]["webhooks"][0];
        let flagger = answer(
            hub.http
                .post(text(&hook["url"]))
                .json(&json!({"metadata": hook["metadata"]})),
        )
        .await?;
        let argo = get(&blocks[1]["spec"]["metrics"][0]["provider"]["web"], "key").await?;
        let kargo = get(&blocks[2]["steps"][0]["config"], "name").await?;
        let status = if passes { 200 } else { 412 };
        assert_eq!(
            (flagger.0, argo.0, &argo.1["passes"], kargo.0),
            (status, 200, &json!(passes), status)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_thousand_calls_share_a_few_refreshes_and_none_passes_without_one() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let mut agent = Scripted::join(&hub, "edge").await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", "edge", Health::Healthy).await?;
    let ask = |query: &str| {
        answer(hub.request(Method::GET, &format!("/api/v1/addons/web/ready?{query}")))
    };
    let (status, body) = ask("timeout=1s").await?;
    assert!(
        status == 412 && body.to_string().contains("not yet answered the refresh"),
        "{body}"
    );

    let mut tokens = Vec::new();
    for name in ["a", "b"] {
        tokens.push(hub.printed(&format!("token create {name}")).await?);
    }
    let call = |number: usize| {
        let url = hub.url(&format!(
            "/api/v1/addons/web/ready?timeout={}s",
            100 + number % 10
        ));
        answer(hub.http.get(url).bearer_auth(&tokens[number % 2]))
    };
    let mut refreshes = 0;
    let answering = async {
        loop {
            if let Answer::Refresh(refresh) = agent.stream.answer().await? {
                refreshes += 1;
                agent
                    .send(Feedback {
                        refreshed: refresh.counter,
                        ..Feedback::default()
                    })
                    .await?;
            }
        }
    };
    let answers = tokio::select! {
        answers = try_join_all((0..1000).map(call)) => answers?,
        failed = answering => return failed,
    };
    for (status, body) in answers {
        assert!(status == 200 && serde_json::from_value::<Readiness>(body)?.passes);
    }
    assert!((2..100).contains(&refreshes), "{refreshes}");
    Ok(())
}
