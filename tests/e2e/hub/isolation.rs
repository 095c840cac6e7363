//! No one agent, reader or definition may hurt the rest.

use anyhow::Result;
use futures::{FutureExt, future::join_all};
use serde_json::{Value, json};
use vitals_common::{
    api::{Gate, History, RefreshAsked},
    verdict::Health::{Degraded, Healthy},
};
use vitals_lab::{
    Hub, Postgres, eventually, scratch,
    simulated::{Simulated, State},
};
use vitals_proto::v1::{
    Feedback, Heartbeat, Refresh, report_request::Body as Said, report_response::Body as Answer,
};

use super::{Engine, Scripted, healths, on_both_engines, web};
use crate::vitals;

on_both_engines!(the_longest_names_are_stored_like_any_other);

async fn healthy(hub: &Hub, cluster: &str) -> Result<Scripted> {
    let agent = Scripted::join(hub, cluster).await?;
    agent.snapshot(web(State::Healthy)).await?;
    hub.await_health("web", cluster, Healthy).await?;
    Ok(agent)
}

async fn the_longest_names_are_stored_like_any_other(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let (calm, wild) = (healthy(&hub, "calm").await?, healthy(&hub, "wild").await?);
    // Varied, so that PostgreSQL cannot compress them.
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = || -> String {
        (0..253)
            .map(|_| random.char('\u{20000}'..'\u{2a000}'))
            .collect()
    };
    let mut reports = web(State::Crashing);
    let resource = &mut reports[0].changed[0];
    (resource.namespace, resource.name) = (name(), name());
    reports[0].kind = name();
    wild.snapshot(reports.clone()).await?;
    let shown =
        |verdict: &vitals_common::verdict::Verdict| verdict.resources[0].id.kind == reports[0].kind;
    hub.await_verdict("web", "wild", shown).await?;
    calm.change(web(State::Crashing)).await?;
    hub.await_health("web", "calm", Degraded).await?;
    assert_eq!(hub.metric("vitals_hub_write_failures_total").await?, 0.0);
    Ok(())
}

#[tokio::test]
async fn applying_twelve_thousand_clusters_takes_few_round_trips() -> Result<()> {
    let postgres = Postgres::shared().await?;
    let url = postgres.database().await?;
    let hub = vitals().hub().database(&url).grace("10m").start().await?;
    let agent = healthy(&hub, "live").await?;
    let counting = "CREATE SEQUENCE statements; \
        CREATE FUNCTION count_one() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('statements'); RETURN NULL; END $$; \
        CREATE TRIGGER counting AFTER INSERT ON clusters FOR EACH STATEMENT EXECUTE FUNCTION count_one()";
    Postgres::sql(&url, counting).await?;
    let cluster = |number| json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": format!("c-{number}")}});
    let items: Vec<_> = (0..12_000).map(cluster).collect();
    assert_eq!(
        hub.apply(&json!({"items": items}).to_string()).await?.len(),
        12_000
    );

    let statements = Postgres::sql(&url, "SELECT last_value FROM statements").await?;
    assert!(statements.trim().parse::<u32>()? < 100, "{statements}");
    agent.change(web(State::Crashing)).await?;
    hub.await_health("web", "live", Degraded).await?;
    assert_eq!(
        healths(&hub, "live").await?,
        [Some(Healthy), Some(Degraded)]
    );
    Ok(())
}

#[tokio::test]
async fn slow_reads_of_history_keep_no_other_read_waiting() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let hub = vitals().hub().database(&url).grace("10m").start().await?;
    let _agent = healthy(&hub, "a").await?;
    let count = |condition: &'static str| {
        let select = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
        );
        let url = &url;
        async move { Ok(Postgres::sql(url, &select).await?.trim().parse::<u32>()?) }
    };
    let blocking = Postgres::sql(&url, "BEGIN; LOCK history; SELECT pg_sleep(300)");
    let reading = async {
        eventually("the lock", || count("wait_event = 'PgSleep'"), |n| *n == 1).await?;
        let history = || hub.get::<History>("/api/v1/addons/web/history");
        let histories = join_all((0..20).map(|_| history()));
        let verdict = async {
            let waiting = "wait_event_type = 'Lock' AND query LIKE 'SELECT happened_at%'";
            eventually("slow reads", || count(waiting), |n| *n >= 2).await?;
            hub.verdict("web", "a").await
        };
        tokio::select! {
            _ = histories => anyhow::bail!("the verdict waited for history"),
            verdict = verdict => assert_eq!(verdict?.health, Healthy),
        }
        let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
        Postgres::sql(&url, end).await
    };
    tokio::try_join!(blocking.map(|_| Ok(())), reading).map(drop)
}

#[tokio::test]
async fn a_new_owner_or_runbook_reaches_no_agent() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let mut agent = healthy(&hub, "a").await?;
    let mut addon: Value = hub.get("/api/v1/addons/web").await?;
    addon["spec"]["owner"] = "network".into();
    addon["spec"]["runbook"] = "https://runbooks.example/web".into();
    hub.apply(&addon.to_string()).await?;
    assert!(!hub.verdict("web", "a").await?.stale);
    // A new probe set would come before the answer to this.
    agent
        .stream
        .send(Said::Heartbeat(Heartbeat::default()))
        .await?;
    assert!(matches!(
        agent.stream.answer().await?,
        Answer::HeartbeatAck(_)
    ));
    Ok(())
}

#[tokio::test]
async fn a_refresh_names_its_addon_alone_and_a_made_up_one_is_refused() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    hub.apply(&Simulated::addon("zoo", 1)).await?;
    let mut agent = healthy(&hub, "a").await?;
    let gate = async |addon: &str, refresh: i64| {
        let query = json!({"for": "Deployed", "refresh": refresh});
        hub.post::<Gate>(&format!("/api/v1/addons/{addon}/gate"), &query)
            .await
    };
    let refused = gate("web", 4_611_686_018_427_387_904).await.unwrap_err();
    assert!(
        refused.to_string().contains("was never asked for"),
        "{refused}"
    );

    let mut next_refresh = async || loop {
        if let Answer::Refresh(Refresh { counter, addons }) = agent.stream.answer().await? {
            let answer = Feedback {
                refreshed: counter,
                ..Feedback::default()
            };
            return agent.send(answer).await.map(|()| addons);
        }
    };
    let asked: RefreshAsked = hub.post("/api/v1/addons/zoo/refresh", &json!({})).await?;
    assert_eq!(next_refresh().await?, [1]);
    let is_fresh = |gate: &Gate| gate.clusters[0].fresh;
    eventually("the answer", || gate("zoo", asked.refresh), is_fresh).await?;
    // That refresh did not read the other addon, so a gate on it asks for its own.
    assert!(!is_fresh(&gate("web", asked.refresh).await?));
    assert_eq!(next_refresh().await?, [0]);
    eventually("the answer", || gate("web", asked.refresh), is_fresh).await?;
    Ok(())
}

#[tokio::test]
async fn a_second_hub_is_refused_a_sqlite_file_by_any_name() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let (file, elsewhere) = (hub.data_dir.join("vitals.db"), scratch("second-hub")?);
    std::os::unix::fs::symlink(&file, elsewhere.join("link.db"))?;
    for name in [file, elsewhere.join("link.db")] {
        let (directory, url) = (
            elsewhere.display().to_string(),
            format!("sqlite://{}", name.display()),
        );
        let addresses = ["--listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0"];
        let second = [
            &["hub", "--data-dir", &directory, "--database-url", &url],
            &addresses[..],
        ];
        let refused = vitals().run(&second.concat()).await?;
        assert!(
            refused.code == Some(1) && refused.stderr.contains("another hub is using"),
            "{refused:?}"
        );
    }
    Ok(())
}
