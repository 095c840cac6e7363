//! Several teams on one hub: scopes, operators, lifetimes of tokens, and the audit log.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use vitals_common::{
    api::{AuditEntry, Fleet, FleetHistory, Notice, Page, Report, TokenView},
    verdict::Health,
};
use vitals_lab::{
    Hub, eventually,
    simulated::{Change, Simulated, State},
};

use super::{Engine, on_both_engines};
use crate::{
    assert_has,
    housekeeping::{assert_fails, definition, names, run},
};

on_both_engines!(
    no_route_tells_of_what_lies_outside_a_scope,
    an_operator_writes_only_what_is_its_own
);

/// More than an alert names. Every fourth is in eu.
const CLUSTERS: usize = 28;
const OWN: [&str; 3] = ["cni", "sim-00024", "own-silence"];
/// Two of each kind of name: another team's, and one that never was.
const OTHERS: [[&str; 3]; 2] = [
    ["secret", "sim-00001", "secret-silence"],
    ["absent", "sim-99999", "absent-silence"],
];

fn addon(name: &str, team: &str, spec: Value) -> String {
    definition("Addon", name, json!({"team": team}), spec)
}

fn silence(name: &str, mut spec: Value) -> String {
    spec["until"] = "2100-01-01T00:00:00Z".into();
    definition("Silence", name, json!({}), spec)
}

/// Everything fails and is upgraded everywhere, with alerts, silences and a deleted cluster.
async fn troubled_fleet(engine: Engine) -> Result<(Hub, Simulated)> {
    let hub = engine
        .hub()
        .await?
        .args(&["--alert-after=1s"])
        .start()
        .await?;
    let definitions = [
        addon("cni", "network", json!({})),
        addon("secret", "storage", json!({"owner": "secret-team"})),
        addon("secret-user", "storage", json!({"dependsOn": ["cni"]})),
    ];
    hub.apply(&definitions.concat()).await?;
    let fleet = Simulated::join(&[&hub], CLUSTERS).await?;
    fleet.await_healthy(&hub).await?;
    for cluster in (0..CLUSTERS).rev() {
        for workload in ["cni-0", "secret-0", "secret-user-0"] {
            fleet.change(cluster, fleet.workload(workload), Change::Roll(0));
            fleet.set(cluster, workload, State::Crashing).await;
        }
    }
    let alerts = || hub.get::<Page<Notice>>("/api/v1/alerts");
    let are_whole = |page: &Page<Notice>| {
        page.items
            .iter()
            .filter(|alert| alert.count == CLUSTERS)
            .count()
            == 2
    };
    eventually("two alerts", alerts, are_whole).await?;
    let named = json!({"matchExpressions": [{"key": "vitals.dev/cluster", "operator": "In", "values": ["sim-00000", "sim-00001"]}]});
    let silences = [
        silence(
            "own-silence",
            json!({"addons": ["cni", "secret"], "clusters": named}),
        ),
        silence("secret-silence", json!({"addons": ["secret"]})),
        silence(
            "secret-place",
            json!({"clusters": {"matchLabels": {"region": "sa"}}}),
        ),
    ];
    hub.apply(&silences.concat()).await?;
    hub.printed("delete cluster sim-00002 sim-00004").await?;
    Ok((hub, fleet))
}

/// The status and body of one operation, with these names wherever it takes one.
async fn call(
    hub: &Hub,
    token: &str,
    (method, path, operation): (&str, &str, &Value),
    [addon, cluster, silence]: [&str; 3],
) -> Result<String> {
    let filled = (path
        .replace("{addon}", addon)
        .replace("{cluster}", cluster)
        .replace("{silence}", silence))
    .replace(['{', '}'], "");
    let mut request = hub
        .http
        .request(method.to_uppercase().parse()?, hub.url(&filled))
        .bearer_auth(token);
    for parameter in operation["parameters"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|one| one["in"] == "query")
    {
        let name = parameter["name"].as_str().context("no name")?;
        let value = match name {
            "addon" => addon,
            "cluster" => cluster,
            "since" => "1h",
            "by" => "vitals.dev/cluster",
            "timeout" => "1s",
            _ => "",
        };
        request = request.query(&Vec::from_iter(
            (!value.is_empty()).then_some((name, value)),
        ));
    }
    let targets = json!({"kind": "Addon", "names": [addon], "dryRun": true});
    request = match path.rsplit('/').next() {
        _ if method == "get" => request,
        Some("gate") => request.json(&json!({"for": "Ready"})),
        Some("delete") => request.json(&targets),
        Some("label") => request.json(&json!({"targets": targets, "labels": {"set": {"a": "b"}}})),
        Some("silences") => request
            .json(&json!({"addons": [addon], "cluster": cluster, "for": "0s", "comment": ""})),
        _ => request.json(&json!({})),
    };
    let mut response = request.header("Last-Event-ID", "0").send().await?;
    let mut text = format!("{} ", response.status());
    // A stream of events has caught up at its first ping.
    while !text.contains("event: ping")
        && let Some(chunk) = response.chunk().await?
    {
        text += &String::from_utf8_lossy(&chunk);
    }
    Ok(text)
}

async fn no_route_tells_of_what_lies_outside_a_scope(engine: Engine) -> Result<()> {
    let (hub, _fleet) = troubled_fleet(engine).await?;
    let token = hub
        .printed("token create network --role operator --addons team=network --clusters region=eu")
        .await?;
    let secrets = (0..CLUSTERS)
        .filter(|number| number % 4 != 0)
        .map(Simulated::name);
    let secrets: Vec<_> = secrets
        .chain(["secret", "storage"].map(String::from))
        .collect();
    let (document, mut answered): (Value, _) = (hub.get("/openapi.json").await?, 0);
    for (path, operations) in document["paths"].as_object().context("no paths")? {
        for (method, operation) in operations.as_object().context("no operations")? {
            if operation["security"].is_null() || path == "/openapi.json" {
                continue;
            }
            let route = (method.as_str(), path.as_str(), operation);
            // With no names, it reads all that it may.
            for own in [OWN, [OWN[0], "", OWN[2]], ["", "", ""]] {
                if own.contains(&"") && method != "get" {
                    continue;
                }
                let text = call(&hub, &token, route, own).await?;
                answered += usize::from(text.starts_with("200"));
                if path.ends_with("/events") && own[1].is_empty() {
                    assert_has(
                        &text,
                        &[
                            "event: image",
                            r#""cluster":"sim-00004","from":"Degraded","health":null"#,
                        ],
                    );
                }
                let told = secrets.iter().find(|secret| text.contains(*secret));
                assert_eq!(told, None, "{method} {path}: {text}");
            }
            for kind in 0..3 {
                let mut answers = Vec::new();
                for others in OTHERS {
                    let mut names = OWN;
                    names[kind] = others[kind];
                    let text = call(&hub, &token, route, names)
                        .await?
                        .replace(others[kind], "NAME");
                    answers.push(text.replace(|c: char| c.is_ascii_digit(), ""));
                }
                // Where the name plays no part, the fleet may have moved on between the two.
                let is_named = answers.iter().any(|text| text.contains("NAME"));
                assert!(
                    !is_named || answers[0] == answers[1],
                    "{method} {path}: {answers:#?}"
                );
            }
        }
    }
    assert!(answered > 50, "{answered}");
    assert_eq!(names(&hub, "addons").await?, "cni secret secret-user");
    assert_eq!(
        names(&hub, "silences").await?,
        "own-silence secret-place secret-silence"
    );

    // Nor does any count tell of them. Of 7 clusters in eu, one is deleted and one silenced.
    let get = async |path: &str| {
        anyhow::Ok(
            hub.http
                .get(hub.url(path))
                .bearer_auth(&token)
                .send()
                .await?
                .text()
                .await?,
        )
    };
    let fleet: Fleet = serde_json::from_str(&get("/api/v1/fleet").await?)?;
    assert_eq!(
        (
            fleet.total,
            fleet.addons.len(),
            fleet.addons[0].counts.get(Health::Degraded)
        ),
        (6, 1, 6)
    );
    let alerts =
        || async { Ok(serde_json::from_str::<Page<Notice>>(&get("/api/v1/alerts").await?)?.items) };
    let alerts = eventually("its own part", alerts, |all| {
        all.len() == 1 && all[0].count == 5
    })
    .await?;
    assert!(
        alerts[0]
            .summary
            .starts_with("cni is Degraded on 5 clusters")
            && !alerts[0].summary.contains("blocks")
    );
    let history: FleetHistory = serde_json::from_str(&get("/api/v1/history").await?)?;
    assert_eq!(
        (
            history.incidents[0].count,
            history.incidents[0].addons.len()
        ),
        (7, 1)
    );
    let report: Report = serde_json::from_str(&get("/api/v1/report").await?)?;
    assert_eq!(
        (
            report.items.len(),
            report.items[0].clusters,
            report.items[0].incidents
        ),
        (1, 7, 7)
    );
    assert_has(
        &get("/api/v1/addons/cni/history?cluster=sim-00004").await?,
        &["Removed"],
    );
    let metrics = get("/metrics").await?;
    assert_has(
        &metrics,
        &[
            "vitals_clusters{state=\"Connected\"} 6",
            "vitals_alerts_firing 1",
        ],
    );
    assert!(!metrics.contains("vitals_hub_"), "{metrics}");
    Ok(())
}

async fn an_operator_writes_only_what_is_its_own(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let eu = json!({"clusters": {"matchLabels": {"region": "eu"}}});
    let cluster = |region| definition("Cluster", region, json!({"region": region}), json!({}));
    let stored = [
        cluster("eu"),
        cluster("us"),
        addon("csi", "storage", json!({})),
        addon("cni", "network", eu.clone()),
        addon("old", "network", eu.clone()),
    ];
    hub.apply(&stored.concat()).await?;
    let token = hub.printed("token create network --role operator --addons team=network --clusters region=eu --ttl 90d").await?;
    let as_network = async |command: &str, input: &str| {
        run(&hub, &format!("{command} --token {token}"), input).await
    };

    for (command, input, code, why) in [
        (
            "delete addon csi",
            String::new(),
            2,
            "there is no Addon csi that you may change",
        ),
        ("delete cluster eu", String::new(), 3, "needs an admin"),
        (
            "label cluster eu region=us --overwrite",
            String::new(),
            3,
            "only an admin",
        ),
        (
            "label addon cni team=storage --overwrite",
            String::new(),
            3,
            "must match your scope",
        ),
        (
            "label addon csi team=network --overwrite",
            String::new(),
            2,
            "there is no Addon csi",
        ),
        (
            "apply -f -",
            addon("csi", "network", eu.clone()),
            3,
            "taken outside your scope",
        ),
        (
            "diff -f -",
            addon("csi", "network", eu.clone()),
            3,
            "taken outside your scope",
        ),
        (
            "apply -f -",
            addon("new", "network", json!({})),
            3,
            "spec.clusters must keep to your scope",
        ),
        (
            "apply -f -",
            cluster("eu"),
            3,
            "only an admin writes a Cluster",
        ),
        (
            "apply -f -",
            silence("all", eu.clone()),
            3,
            "it must name addons",
        ),
        (
            "apply -f -",
            silence(
                "theirs",
                json!({"addons": ["cni", "csi"], "clusters": eu["clusters"]}),
            ),
            3,
            "it must name addons",
        ),
        (
            "silence csi --for 1h --comment x",
            String::new(),
            2,
            "there is no Addon csi",
        ),
        (
            "silence cni -l region=us --for 1h --comment x",
            String::new(),
            3,
            "no cluster in your scope",
        ),
        ("token create more", String::new(), 3, "needs an admin"),
        ("audit", String::new(), 3, "needs an admin"),
    ] {
        assert_fails(as_network(command, &input).await?, code, why);
    }
    let mut owned = eu.clone();
    owned["owner"] = "network".into();
    let pruned = as_network("apply -f - --prune", &addon("cni", "network", owned))
        .await?
        .success()?;
    assert_eq!(pruned, "addon/cni updated\naddon/old deleted\n");
    assert_eq!(names(&hub, "addons").await?, "cni csi");
    as_network("silence cni --for 1h --comment x --name ours", "")
        .await?
        .success()?;
    assert_eq!(hub.verdict("cni", "eu").await?.muting.silenced_by, ["ours"]);
    assert_has(&hub.printed("get silence ours").await?, &["region in (eu)"]);
    as_network("delete silence ours", "").await?.success()?;

    // Neither a silence nor a history passes to another team with a name.
    as_network("apply -f -", &addon("brief", "network", eu.clone()))
        .await?
        .success()?;
    as_network("silence brief --for 1h --comment x", "")
        .await?
        .success()?;
    as_network("delete addon brief", "").await?.success()?;
    assert_eq!(names(&hub, "silences").await?, "");
    hub.printed("delete addon csi").await?;
    assert_fails(
        as_network("apply -f -", &addon("csi", "network", eu.clone())).await?,
        3,
        "was taken",
    );
    as_network("apply -f -", &addon("brief", "network", eu.clone()))
        .await?
        .success()?;

    let audit = hub.get::<Page<AuditEntry>>("/api/v1/audit").await?.items;
    let update = audit
        .iter()
        .find(|entry| entry.action == "update")
        .context("no update")?;
    assert_eq!((&*update.actor, &*update.object), ("network", "Addon cni"));
    let owners = [&update.before, &update.after]
        .map(|one| one.as_ref().map(|one| one["spec"]["owner"].clone()));
    assert_eq!(owners, [Some(Value::Null), Some("network".into())]);
    let printed = hub.printed("audit --since 1h").await?;
    assert_has(
        &printed,
        &[
            "/api/v1/addons/csi",
            "refused: there is no Addon csi",
            "refused: network is an operator",
            "spec.owner added",
            "token network (Operator; addons team=network; clusters region=eu)",
        ],
    );
    assert_has(
        &hub.printed("audit --diff").await?,
        &["network: update Addon cni", "\n+  owner: network\n"],
    );
    let page: Page<AuditEntry> = hub.get("/api/v1/audit?limit=2").await?;
    let next: Page<AuditEntry> = hub
        .get(&format!(
            "/api/v1/audit?continue={}",
            page.r#continue.context("no more")?
        ))
        .await?;
    assert_eq!([page.items, next.items].concat(), audit);
    Ok(())
}

#[tokio::test]
async fn a_token_ends_on_time_and_tells_when_it_was_last_used() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    for (flags, why) in [
        ("--role admin --addons team=a", "takes no scope"),
        (
            "--clusters vitals.dev/agent-version=1",
            "what an agent reports",
        ),
        ("--ttl 0s", "must be above 0"),
    ] {
        assert_fails(
            run(&hub, &format!("token create bad {flags}"), "").await?,
            2,
            why,
        );
    }
    let brief = hub
        .printed("token create brief --role admin --ttl 3s")
        .await?;
    let used = hub.printed("token create used --ttl 90d").await?;
    hub.printed("token create unused").await?;
    assert_fails(
        run(&hub, "token revoke admin", "").await?,
        3,
        "last admin token that does not expire",
    );
    let ask = |token: &str| {
        hub.http
            .request(Method::GET, hub.url("/api/v1/whoami"))
            .bearer_auth(token)
            .send()
    };
    assert_eq!(ask(&used).await?.status(), 200);
    eventually(
        "its end",
        || async { Ok(ask(&brief).await?.status()) },
        |status| *status == 401,
    )
    .await?;
    assert_has(
        &hub.printed("audit").await?,
        &["brief  GET", "refused: the token expired at"],
    );

    hub.restart().await?;
    let tokens = hub.get::<Page<TokenView>>("/api/v1/tokens").await?.items;
    let uses: Vec<_> = tokens[2..]
        .iter()
        .map(|token| (&*token.name, token.last_used.is_some()))
        .collect();
    assert_eq!(uses, [("unused", false), ("used", true)]);
    assert_has(
        &hub.printed("token list").await?,
        &["expired", "in 89d23h", "s ago"],
    );
    Ok(())
}
