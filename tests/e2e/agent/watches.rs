//! What an agent asks of its API server, and what it does when a watch lets it down.

use anyhow::Result;
use serde_json::json;
use vitals_common::{limits::RESOURCES_PER_CLUSTER, verdict::Health};
use vitals_lab::{Behaviour, Proxy, Spoke, eventually};

use super::{
    site::{CLUSTER, Site, define},
    spy::{Spy, Watches},
    vitals,
};

async fn spied(grace: &str) -> Result<(Site, Spy)> {
    let spoke = Spoke::shared().await?;
    let spy = Spy::on(&spoke).await?;
    Ok((Site::on(&spoke, &spy.kubeconfig, grace).await?, spy))
}

#[track_caller]
fn count(
    now: impl Fn() -> usize,
    holds: impl Fn(usize) -> bool,
) -> impl Future<Output = Result<usize>> {
    eventually(
        "a count of requests",
        move || std::future::ready(Ok(now())),
        move |n| holds(*n),
    )
}

#[tokio::test]
async fn secrets_are_never_read_and_replica_sets_only_while_a_workload_is_not_settled() -> Result<()>
{
    let (site, spy) = spied("12s").await?;
    let spoke = &site.spoke;
    let hidden = json!({"password": "aHVudGVyMg=="});
    for (kind, resource) in [("Secret", "secrets"), ("ConfigMap", "configmaps")] {
        let object = json!({"apiVersion": "v1", "kind": kind, "data": hidden});
        spoke
            .put(&spoke.path("v1", resource, "login"), &object)
            .await?;
    }
    let spellings = [
        ("resource", "secrets"),
        ("resource", "SECRET"),
        ("kind", "Secret"),
    ];
    for (n, (field, word)) in spellings.into_iter().enumerate() {
        let addon = format!("secret-{n}");
        // The hub may refuse the definition. If it does not, the agent must.
        match site
            .probe(&addon, json!({field: word, "name": "login"}))
            .await
        {
            Ok(()) => drop(site.reason(&addon, Health::Unknown, "Forbidden").await?),
            Err(refusal) => assert!(refusal.to_string().contains("Secret"), "{refusal}"),
        }
    }
    let feedback =
        json!([{"name": "Data", "jsonPath": ".data"}, {"name": "All", "jsonPath": "..password"}]);
    site.probe(
        "map",
        json!({"resource": "cm", "name": "login", "feedback": feedback}),
    )
    .await?;
    let map = site.health("map", Health::Healthy).await?;
    assert!(!format!("{map:?}").contains("aHVudGVyMg"), "{map:?}");
    assert_eq!(spy.requests("secret"), 0);

    site.healthy_deployment("web", 1).await?;
    count(|| spy.open_watches("/pods"), |open| open == 1).await?;
    let evidence = || {
        ["/replicasets", "/events", "/nodes"]
            .map(|kind| spy.open_watches(kind))
            .iter()
            .sum()
    };
    count(evidence, |open| open == 0).await?;
    spoke.steer("web", Behaviour::Crash);
    site.reason("web", Health::Degraded, "CrashLoopBackOff")
        .await?;
    count(
        || spy.open_watches("labelSelector=app%3Dweb"),
        |open| open == 2,
    )
    .await?;
    spoke.unsteer("web");
    site.health("web", Health::Healthy).await?;
    count(evidence, |open| open == 0).await?;

    site.hub.delete("/api/v1/addons/web").await?;
    site.hub.delete("/api/v1/addons/map").await?;
    count(|| spy.open_watches("/"), |open| open == 0).await?;
    Ok(())
}

#[tokio::test]
async fn a_watch_that_goes_silent_or_fails_does_not_stay_green() -> Result<()> {
    let (site, spy) = spied("8s").await?;
    site.healthy_deployment("web", 1).await?;
    spy.set(Watches::AreSilent);
    site.spoke.steer("web", Behaviour::Crash);
    site.reason("web", Health::Degraded, "CrashLoopBackOff")
        .await?;
    site.spoke.unsteer("web");
    spy.set(Watches::Work);
    site.health("web", Health::Healthy).await?;

    spy.set(Watches::AreRefused);
    site.verdict("web", |blind| {
        (blind.health, &*blind.reason) == (Health::Unknown, "Unreachable")
            && blind.message.contains("watch deployments.apps")
    })
    .await?;
    spy.set(Watches::Work);
    site.health("web", Health::Healthy).await?;
    Ok(())
}

#[tokio::test]
async fn a_relist_changes_nothing_and_a_refresh_sees_past_a_silent_watch() -> Result<()> {
    let (site, spy) = spied("60s").await?;
    site.healthy_deployment("web", 1).await?;
    let mark = site.mark("web").await?;
    let lists = || spy.requests("/deployments?&fieldSelector");

    // The refresh lists once, and the watch that follows it has expired.
    let before = lists();
    spy.set(Watches::ExpireOnce("/deployments"));
    site.refresh("web").await?;
    count(lists, |now| now >= before + 2).await?;
    site.refresh("web").await?;
    assert_eq!(site.healths_since("web", mark).await?, []);

    // Watches outlive the stream to the hub.
    let before = lists();
    site.hub.restart().await?;
    site.probe(
        "namespace",
        json!({"resource": "namespaces", "name": site.spoke.namespace}),
    )
    .await?;
    site.health("namespace", Health::Healthy).await?;
    assert_eq!(lists(), before);

    // A refresh of one addon lists neither the resources nor the evidence of another.
    let (namespaces, pods) = (|| spy.requests("/namespaces?&"), || spy.requests("/pods?&"));
    let (namespaces_before, pods_before) = (namespaces(), pods());
    site.refresh("namespace").await?;
    assert!(namespaces() > namespaces_before);
    assert_eq!((lists(), pods()), (before, pods_before));
    site.refresh("web").await?;
    assert!(pods() > pods_before);

    spy.set(Watches::AreSilent);
    site.spoke
        .delete(&site.spoke.path("apps/v1", "deployments", "web"))
        .await?;
    let waited = site.hub.cli(&["wait", "web", "--timeout", "4s"]).await?;
    assert_ne!(waited.code, Some(0));
    site.health("web", Health::Missing).await?;
    Ok(())
}

#[tokio::test]
async fn a_probe_set_over_the_limit_loses_only_its_largest_probes() -> Result<()> {
    const PROBES: usize = 101;
    let site = Site::start().await?;
    let (spoke, each) = (&site.spoke, RESOURCES_PER_CLUSTER / (PROBES - 1));
    site.healthy_deployment("web", 0).await?;
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    for n in 0..each {
        spoke
            .put(
                &spoke.path("v1", "configmaps", &format!("{}{n}", "m".repeat(PROBES))),
                &map,
            )
            .await?;
    }
    // Each pattern differs, and matches them all.
    let probe = |n| json!({"resource": "configmaps", "namespace": spoke.namespace, "name": format!("{}*", "m".repeat(n))});
    let probes = |count| json!({"probes": (1..=count).map(probe).collect::<Vec<_>>()});
    define(&site.hub, "greedy", probes(PROBES)).await?;
    site.reason("greedy", Health::Unknown, "OverLimit").await?;
    site.health("web", Health::Healthy).await?;
    define(&site.hub, "greedy", probes(2)).await?;
    assert_eq!(
        site.health("greedy", Health::Healthy)
            .await?
            .resources
            .len(),
        each
    );
    Ok(())
}

#[tokio::test]
async fn a_change_that_alters_no_value_is_not_sent() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let proxy = Proxy::start(&[hub.agent_address()])?;
    let token = hub.join_token(CLUSTER, &[]).await?;
    let agent = vitals().agent_with(&token, spoke.kubeconfig(), |command| {
        command.args(["--hub", &proxy.address().to_string()]);
    })?;
    let site = Site { spoke, hub, agent };
    site.healthy_deployment("web", 1).await?;
    let (before, path) = (
        proxy.bytes_sent(),
        site.spoke.path("apps/v1", "deployments", "web"),
    );
    for n in 0..40 {
        let patch = json!({"metadata": {"labels": {"touched": n.to_string()}}});
        site.spoke.patch(&path, &patch).await?;
    }
    site.refresh("web").await?;
    // Room for the refresh's answer and for heartbeats, but not for a report of each change.
    let sent = proxy.bytes_sent() - before;
    assert!(sent < 1_000, "{sent}");
    Ok(())
}

#[tokio::test]
async fn a_request_is_not_repeated_before_its_retry_after() -> Result<()> {
    use axum::http::StatusCode;
    // A short pause is sat out within the request, and a long one outlasts it.
    let turn_away = |status, seconds| async move {
        let (site, spy) = spied("8s").await?;
        spy.set(Watches::AreTurnedAway(status, seconds));
        site.spoke.deploy("web", "web:1", 1).await?;
        site.probe("web", json!({"kind": "Deployment", "name": "web"}))
            .await?;
        count(|| spy.turned_away().len(), |n| n >= 2).await?;
        let times = spy.turned_away();
        assert!(
            (times[1] - times[0]).as_secs() >= seconds.into(),
            "{status}"
        );
        site.health("web", Health::Unknown).await?;
        spy.set(Watches::Work);
        site.health("web", Health::Healthy).await
    };
    tokio::try_join!(
        turn_away(StatusCode::TOO_MANY_REQUESTS, 2),
        turn_away(StatusCode::TOO_MANY_REQUESTS, 7),
        turn_away(StatusCode::SERVICE_UNAVAILABLE, 4),
    )?;
    Ok(())
}

#[tokio::test]
async fn quiet_watches_share_a_connection_and_stay_open_until_it_stops_answering() -> Result<()> {
    const WATCHES: usize = 70;
    let spoke = Spoke::private().await?;
    let proxy = Proxy::start(&[spoke.plane.address()])?;
    let site = Site::on(&spoke, &spoke.kubeconfig_through(proxy.address())?, "6s").await?;
    site.healthy_deployment("web", 1).await?;
    let probes = (0..WATCHES)
        .map(|n| json!({"kind": "LimitRange", "namespace": format!("n{n}"), "optional": true}));
    let probes: Vec<_> = probes
        .chain([json!({"kind": "Namespace", "name": "lab"})])
        .collect();
    define(&site.hub, "quiet", json!({"probes": probes})).await?;
    site.health("quiet", Health::Healthy).await?;

    let ended_watches = || async {
        let metrics = spoke.kubectl(&["get", "--raw", "/metrics"]).await?;
        let is_ours = |line: &&str| {
            line.starts_with("apiserver_request_total{")
                && [
                    "resource=\"limitranges\"",
                    "scope=\"namespace\"",
                    "verb=\"WATCH\"",
                ]
                .iter()
                .all(|label| line.contains(label))
        };
        anyhow::Ok(metrics.lines().filter(is_ours).collect::<String>())
    };
    // Six heartbeats are three times as long as a watch lasts over HTTP/1.
    let messages = || site.hub.metric("vitals_hub_messages_total");
    let before = messages().await?;
    eventually("heartbeats", messages, |now| *now >= before + 6.0).await?;
    assert_eq!(ended_watches().await?, "");

    // Heartbeats go on, so only pings can tell the agent that its watches hear nothing.
    proxy.half_open_http2();
    spoke.steer("web", Behaviour::Crash);
    site.health("web", Health::Degraded).await.map(drop)
}
