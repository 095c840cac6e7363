//! Single sign-on, against a real provider.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_lab::{Hub, HubBuilder, OidcProvider, Process, browser::Browser, eventually, scratch};

use crate::{
    assert_has,
    housekeeping::{assert_fails, definition},
    vitals,
};

fn trusting(issuer: &str, client: &str) -> HubBuilder {
    let groups = [
        "--oidc-group=staff=viewer",
        "--oidc-group=network=operator;addons=team=network",
    ];
    vitals()
        .hub()
        .args(&["--oidc-issuer", issuer, "--oidc-client-id", client])
        .args(&groups)
}

async fn with_two_addons(hub: HubBuilder) -> Result<Hub> {
    let hub = hub.start().await?;
    let addon = |(name, team)| definition("Addon", name, json!({"team": team}), json!({}));
    let cluster = definition("Cluster", "edge", json!({}), json!({}));
    hub.apply(&([("cni", "network"), ("csi", "storage")].map(addon).concat() + &cluster))
        .await?;
    Ok(hub)
}

/// The status, and the name or the error.
async fn whoami(hub: &Hub, token: &str) -> Result<String> {
    let response = hub
        .http
        .get(hub.url("/api/v1/whoami"))
        .bearer_auth(token)
        .send()
        .await?;
    let (status, body) = (response.status().as_u16(), response.json::<Value>().await?);
    let said = body["name"].as_str().or(body["error"]["message"].as_str());
    Ok(format!("{status} {}", said.unwrap_or_default()))
}

#[tokio::test]
async fn the_page_signs_on_and_comes_back_to_its_view_with_the_groups_scope() -> Result<()> {
    let (provider, browser) = (OidcProvider::start().await?, Browser::start().await?);
    let hub = with_two_addons(trusting(&provider.issuer, "vitals")).await?;
    let sign_on = async |user| {
        browser.sees("#sign-on", "single sign-on").await?;
        browser.click("#sign-on").await?;
        OidcProvider::sign_on(&browser, user).await
    };
    browser
        .open(&hub.url("/?code=stolen&state=guessed"))
        .await?;
    browser
        .sees(".problem", "did not begin in this tab")
        .await?;
    sign_on("guest").await?;
    browser
        .sees(
            ".problem",
            "oidc:guest@example.com is in no group that has a role",
        )
        .await?;

    browser.open(&hub.url("/#/clusters/edge")).await?;
    sign_on("network").await?;
    browser.sees("main", "cni").await?;
    browser.holds("location.search === '' && location.hash === '#/clusters/edge' && document.body.dataset.role === 'operator'").await?;
    assert!(!browser.texts("main").await?.concat().contains("csi"));
    let token = browser.eval("localStorage.getItem('vitals.token')").await?;
    let token = token.as_str().context("no token")?;
    assert_eq!(whoami(&hub, token).await?, "200 oidc:network@example.com");
    browser.click("#sign-out").await?;
    eventually(
        "the session's end",
        || whoami(&hub, token),
        |said| said.starts_with("401"),
    )
    .await?;
    assert_has(
        &hub.printed("audit").await?,
        &[
            "oidc:network@example.com  sign on",
            "refused: oidc:guest@example.com is in no group",
        ],
    );
    Ok(())
}

#[tokio::test]
async fn the_command_line_signs_on_by_device_code_and_keeps_its_token_for_that_hub() -> Result<()> {
    let (provider, browser, home) = (
        OidcProvider::start().await?,
        Browser::start().await?,
        scratch("home")?,
    );
    let hub = trusting(&provider.issuer, "confidential").env("VITALS_OIDC_CLIENT_SECRET", "secret");
    let hub = with_two_addons(hub).await?;
    let start = |arguments: &[&str]| {
        let mut command = vitals().command(arguments);
        command.env("XDG_CONFIG_HOME", &home);
        Process::spawn("vitals", command)
    };
    let login = start(&["login", "--server", &hub.admin.server])?;
    login.await_log("confirm the code").await?;
    let log = login.log();
    let url = log
        .split(' ')
        .find(|word| word.starts_with("http"))
        .context("no link")?;
    OidcProvider::confirm_device(&browser, url, "network").await?;
    assert_has(
        &login.wait().await?.success()?,
        &["Signed on as oidc:network@example.com (operator)"],
    );

    let addons = start(&["get", "addons"])?.wait().await?.success()?;
    assert!(
        addons.contains("cni") && !addons.contains("csi"),
        "{addons}"
    );
    let other = vitals().hub().start().await?;
    assert_fails(
        start(&["status", "--server", &other.admin.server])?
            .wait()
            .await?,
        2,
        "no token is given",
    );
    assert_fails(
        start(&["login", "--server", &other.admin.server])?
            .wait()
            .await?,
        3,
        "no single sign-on",
    );
    Ok(())
}

#[tokio::test]
async fn an_id_token_needs_the_right_issuer_audience_time_and_key() -> Result<()> {
    let (provider, stranger, browser) = (
        OidcProvider::start().await?,
        OidcProvider::start().await?,
        Browser::start().await?,
    );
    let hub = trusting(&provider.issuer, "vitals").start().await?;
    let good = provider.id_token(&browser, "vitals", "staff").await?;
    assert_eq!(whoami(&hub, &good).await?, "200 oidc:staff@example.com");

    let foreign = stranger.id_token(&browser, "vitals", "staff").await?;
    let for_other = provider.id_token(&browser, "other", "staff").await?;
    let parts = |token: &str| Vec::from_iter(token.split('.').map(String::from));
    let altered = [&parts(&good)[..2], &parts(&for_other)[2..]]
        .concat()
        .join(".");
    let late = trusting(&provider.issuer, "vitals")
        .clock("+2h")
        .await?
        .start()
        .await?;
    for (hub, token, why) in [
        (&hub, &foreign, "is not from the issuer"),
        (&hub, &for_other, "is not for the audience vitals"),
        (&hub, &altered, "is not signed by any key"),
        (&late, &good, "has expired"),
    ] {
        assert_has(&whoami(hub, token).await?, &["401", why]);
    }
    let misnamed = trusting(&format!("{}/", provider.issuer), "vitals")
        .start()
        .await?;
    assert_fails(
        misnamed.cli(&["login"]).await?,
        3,
        "must match that exactly",
    );

    provider.rotate_keys().await?;
    let new = provider.id_token(&browser, "vitals", "staff").await?;
    eventually(
        "the new key",
        || whoami(&hub, &new),
        |said| said.starts_with("200"),
    )
    .await?;
    assert_has(
        &whoami(&hub, &good).await?,
        &["401", "is not signed by any key"],
    );
    provider.process.kill()?;
    assert_has(&whoami(&hub, &new).await?, &["200"]);
    Ok(())
}
