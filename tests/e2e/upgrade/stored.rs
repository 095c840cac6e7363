//! A fleet that the released hub ran, opened by this one in place or from a backup.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use vitals_common::{
    api::{Fleet, JoinTokenView, TokenView, Transition},
    verdict::Health::{self, Degraded, Healthy},
};
use vitals_lab::{
    Agent, Behaviour, Hub, Proxy, Spoke, Vitals, Webhook, eventually, scratch,
    simulated::{Member, Simulated, State, Stream, hello, report},
};
use vitals_proto::v1::{Feedback, report_request::Body as Said};

use super::postgres;
use crate::vitals;

/// What must read the same after the upgrade, below `/api/v1`.
const ROUTES: [&str; 13] = [
    "addons",
    "clusters",
    "rules",
    "join-tokens",
    "ca",
    "fleet",
    "addons/app/clusters",
    "addons/web/clusters",
    "clusters/real/addons",
    "clusters/store-1/addons",
    "clusters/store-2/addons",
    "addons/app/clusters/real",
    "addons/web/clusters/store-1",
];

#[tokio::test]
async fn a_sqlite_database_opens_whole() -> Result<()> {
    in_place(None).await
}

#[tokio::test]
async fn a_postgres_database_opens_whole() -> Result<()> {
    in_place(postgres().await?).await
}

#[tokio::test]
async fn a_backup_of_postgres_is_restored_whole_into_sqlite() -> Result<()> {
    from_a_backup(postgres().await?, None).await
}

#[tokio::test]
async fn a_backup_of_sqlite_is_restored_whole_into_postgres() -> Result<()> {
    from_a_backup(None, postgres().await?).await
}

async fn in_place(url: Option<String>) -> Result<()> {
    let (site, directory) = (Site::new().await?, scratch("hub-data")?);
    let old = site
        .start(&Vitals::released().await?, &directory, &url)
        .await?;
    let written = site.fill(&old).await?;
    old.process.terminate().await?.success()?;
    site.address.retarget(&[]);
    site.check(&site.start(&vitals(), &directory, &url).await?, written)
        .await
}

async fn from_a_backup(from: Option<String>, into: Option<String>) -> Result<()> {
    let (site, directory) = (Site::new().await?, scratch("restored")?);
    let old = site
        .start(&Vitals::released().await?, &scratch("hub-data")?, &from)
        .await?;
    let written = site.fill(&old).await?;
    let backup = old.cli(&["backup", "-f", "-"]).await?.success()?;
    old.process.kill()?;
    site.address.retarget(&[]);

    let place = directory.display().to_string();
    let target = into
        .as_ref()
        .map_or(["--data-dir", &place], |url| ["--database-url", url]);
    let restore = [&["restore", "-f", "-"], &target[..]].concat();
    vitals().run_with_input(&restore, backup).await?.success()?;
    site.check(&site.start(&vitals(), &directory, &into).await?, written)
        .await
}

/// What stays as it is while the hub is replaced.
struct Site {
    spoke: Spoke,
    /// Where agents look for the hub.
    address: Proxy,
    webhook: Webhook,
}

/// What the released hub gave out, and what it showed last.
struct Written {
    answers: BTreeMap<&'static str, Value>,
    tokens: Value,
    history: [Value; 2],
    events: Vec<Transition>,
    /// An administrator's, a viewer's and a revoked one.
    secrets: [String; 3],
    /// It has one use left.
    join_token: String,
    /// `store-1`, `store-2`, and `store-3`, which was removed.
    members: Vec<(Member, Stream)>,
    _agent: Agent,
}

impl Site {
    async fn new() -> Result<Self> {
        Ok(Self {
            spoke: Spoke::shared().await?,
            address: Proxy::start(&[])?,
            webhook: Webhook::start(StatusCode::OK).await?,
        })
    }

    async fn start(&self, build: &Vitals, directory: &Path, url: &Option<String>) -> Result<Hub> {
        let hub = (build.hub().data_dir(directory).grace("10m"))
            .advertise(self.address.address())
            .args(&["--webhook-url", &self.webhook.url, "--alert-after", "1s"]);
        url.iter()
            .fold(hub, |hub, url| hub.database(url))
            .start()
            .await
    }

    /// `app` is Healthy on the cluster `real`, and `web` fails on `store-1` and raises an alert.
    async fn fill(&self, hub: &Hub) -> Result<Written> {
        self.address.retarget(&[hub.agent_address()]);
        self.spoke.deploy("app", "app:1", 2).await?;
        let deployment = self.spoke.path("apps/v1", "deployments", "app");
        let ready = |object: &Value| object["status"]["availableReplicas"] == 2;
        eventually("ready pods", || self.spoke.get(&deployment), ready).await?;
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"mode": "süß"}});
        self.spoke.apply(&settings.to_string()).await?;
        hub.apply(&definitions(&self.spoke.namespace)).await?;
        let agent = hub
            .attach("real", &[("env", "real")], self.spoke.kubeconfig())
            .await?;
        hub.await_health("app", "real", Healthy).await?;

        let request = json!({"cluster": "store-*", "uses": 4, "labels": {"env": "store"}});
        let made: JoinTokenView = hub.post("/api/v1/join-tokens", &request).await?;
        let (join_token, mut members) = (made.token.unwrap_or_default(), Vec::new());
        for name in ["store-1", "store-2", "store-3"] {
            let member = Member::enrol(&join_token, name).await?;
            let stream = snapshot(hub, &member, Healthy).await?;
            members.push((member, stream));
        }
        hub.delete("/api/v1/clusters/store-3").await?;
        members[0].1 = snapshot(hub, &members[0].0, Degraded).await?;
        let taken = || async { Ok(self.webhook.taken()) };
        eventually("an alert", taken, |alerts| !alerts.is_empty()).await?;
        eventually(
            "its delivery",
            || hub.metric("vitals_alerts_waiting"),
            |count| *count == 0.0,
        )
        .await?;

        let mut secrets = <[String; 3]>::default();
        let holders = [("deployer", "admin"), ("wall", "viewer"), ("gone", "admin")];
        for (secret, (name, role)) in secrets.iter_mut().zip(holders) {
            let made: TokenView = hub
                .post("/api/v1/tokens", &json!({"name": name, "role": role}))
                .await?;
            *secret = made.token.unwrap_or_default();
        }
        hub.delete("/api/v1/tokens/gone").await?;
        Ok(Written {
            answers: answers(hub).await?,
            tokens: hub.get("/api/v1/tokens").await?,
            history: history(hub).await?,
            events: events(hub).await?,
            secrets,
            join_token,
            members,
            _agent: agent,
        })
    }

    async fn check(&self, hub: &Hub, written: Written) -> Result<()> {
        // No agent has reached this hub yet.
        for (addon, cluster) in [("app", "real"), ("web", "store-1"), ("web", "store-2")] {
            hub.await_verdict(addon, cluster, |verdict| verdict.stale)
                .await?;
        }
        for (route, answer) in answers(hub).await? {
            assert_kept(&written.answers[route], &answer, route);
        }
        assert_kept(
            &json!(written.history),
            &json!(history(hub).await?),
            "history",
        );
        assert_eq!(events(hub).await?, written.events);
        assert_eq!(hub.metric("vitals_alerts_firing").await?, 1.0);
        check_tokens(hub, &written).await?;

        // Agents come back with their identities, and what has not changed makes no history.
        self.address.retarget(&[hub.agent_address()]);
        hub.await_health("app", "real", Healthy).await?;
        let [failing, healthy, removed] = [0, 1, 2].map(|index| &written.members[index].0);
        let _streams = [
            snapshot(hub, failing, Degraded).await?,
            snapshot(hub, healthy, Healthy).await?,
        ];
        let refused = async {
            removed
                .open(hub.agent_address(), hello("store-3"))
                .await?
                .probe_set()
                .await
        };
        let refusal = refused.await.unwrap_err().downcast::<tonic::Status>()?;
        assert_eq!(refusal.code(), tonic::Code::PermissionDenied);
        assert_eq!(events(hub).await?, written.events);
        for route in ["addons/app/clusters/real", "addons/web/clusters/store-1"] {
            // They have been judged anew, so their words may be this release's.
            let (before, now) = (
                &written.answers[route],
                hub.get::<Value>(&format!("/api/v1/{route}")).await?,
            );
            assert_eq!(now["since"], before["since"], "{route}");
            assert_kept(&before["resources"], &now["resources"], route);
        }

        // History goes on where it was, and the alert that ends is the one that fired.
        let _recovered = snapshot(hub, failing, Healthy).await?;
        let last = written.events.len() as i64;
        let next = hub.events(Some(last)).await?.transition().await?;
        assert_eq!(
            (next.id, next.from, next.health),
            (last + 1, Some(Degraded), Some(Healthy))
        );
        let taken = || async { Ok(self.webhook.taken()) };
        let alerts = eventually("the alert's end", taken, |alerts| alerts.len() > 1).await?;
        let told: Vec<_> = alerts
            .iter()
            .map(|alert| json!([alert["status"], alert["id"]]))
            .collect();
        assert_eq!(
            told,
            ["firing", "resolved"].map(|status| json!([status, alerts[0]["id"]]))
        );
        self.spoke.steer("app", Behaviour::Crash);
        hub.await_health("app", "real", Degraded).await?;

        Member::enrol(&written.join_token, "store-4").await?;
        assert_eq!(
            hub.cluster("store-4").await?.metadata.labels["env"],
            "store"
        );
        assert!(Member::enrol(&written.join_token, "store-5").await.is_err());
        Ok(())
    }
}

async fn check_tokens(hub: &Hub, written: &Written) -> Result<()> {
    // A new data directory adds an administrator's token of its own.
    let listed: Value = hub.get("/api/v1/tokens").await?;
    for token in written.tokens["items"].as_array().unwrap() {
        let mut all = listed["items"].as_array().unwrap().iter();
        assert_kept(
            token,
            all.find(|kept| kept["name"] == token["name"]).unwrap(),
            "tokens",
        );
    }
    let mut roles = Vec::new();
    for secret in &written.secrets {
        let request = hub.http.get(hub.url("/api/v1/whoami")).bearer_auth(secret);
        roles.push(request.send().await?.json::<Value>().await?["role"].take());
    }
    assert_eq!(roles, [json!("admin"), json!("viewer"), Value::Null]);
    Ok(())
}

fn definitions(namespace: &str) -> String {
    let mut web: Value = serde_json::from_str(&Simulated::addon("web", 2)).unwrap();
    web["spec"]["clusters"] = json!({"matchLabels": {"env": "store"}});
    format!(
        "{web}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {{name: app, labels: {{team: shop}}}}
spec:
  clusters: {{matchLabels: {{env: real}}}}
  owner: shop
  runbook: https://wiki.example.com/app
  tolerance: 5m
  probes:
    - {{namespace: {namespace}, selector: {{matchLabels: {{app: app}}}}}}
    - {{kind: ConfigMap, namespace: {namespace}, name: settings, feedback: [{{name: Mode, jsonPath: .data.mode}}]}}
    - {{kind: ConfigMap, namespace: {namespace}, name: absent, optional: true}}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {{name: databases}}
spec:
  group: db.example.com
  kind: Database
  cases:
    - {{when: \"status.phase == 'Online'\", health: Healthy}}
    - {{health: Progressing}}
---
apiVersion: vitals.dev/v1
kind: Cluster
metadata: {{name: planned, labels: {{env: later}}}}
spec: {{grace: 1h}}
"
    )
}

/// Opens a stream on which the addon `web` has this health, and waits until the hub shows that.
async fn snapshot(hub: &Hub, member: &Member, health: Health) -> Result<Stream> {
    let name = &member.credentials.cluster;
    let mut stream = member.open(hub.agent_address(), hello(name)).await?;
    let second = if health == Healthy {
        State::Healthy
    } else {
        State::Crashing
    };
    let feedback = Feedback {
        revision: stream.probe_set().await?.revision,
        snapshot: true,
        reports: vec![
            report(0, "web", "web-0", State::Healthy, 3),
            report(1, "web", "web-1", second, 7),
        ],
        ..Feedback::default()
    };
    stream.send(Said::Feedback(feedback)).await?;
    hub.await_health("web", name, health).await?;
    Ok(stream)
}

/// Each route's answer, without what tells of the streams that an upgrade ends.
async fn answers(hub: &Hub) -> Result<BTreeMap<&'static str, Value>> {
    fn without_streams(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.remove("stale");
            if fields
                .get("connection")
                .is_some_and(|connection| connection != "NeverConnected")
            {
                fields
                    .retain(|name, _| !["connection", "since", "message"].contains(&name.as_str()));
            }
            fields.values_mut().for_each(without_streams);
        }
        value
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(without_streams);
    }
    let mut answers = BTreeMap::new();
    for route in ROUTES {
        let mut answer = hub.get(&format!("/api/v1/{route}")).await?;
        without_streams(&mut answer);
        answers.insert(route, answer);
    }
    Ok(answers)
}

async fn history(hub: &Hub) -> Result<[Value; 2]> {
    let of = async |addon: &str| {
        let all: Value = hub.get(&format!("/api/v1/addons/{addon}/history")).await?;
        anyhow::Ok(json!({"transitions": all["transitions"], "incidents": all["incidents"]}))
    };
    Ok([of("app").await?, of("web").await?])
}

/// Every transition that there has been.
async fn events(hub: &Hub) -> Result<Vec<Transition>> {
    let last = hub.get::<Fleet>("/api/v1/fleet").await?.last_event_id;
    let (mut stream, mut all) = (hub.events(Some(0)).await?, Vec::new());
    for _ in 0..last {
        all.push(stream.transition().await?);
    }
    Ok(all)
}

/// `now` may have more fields than `before`, and differs in nothing else.
#[track_caller]
fn assert_kept(before: &Value, now: &Value, place: &str) {
    match (before, now) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, value) in fields {
                assert_kept(value, &now[name], &format!("{place}.{name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(before, now, "{place}"),
    }
}
