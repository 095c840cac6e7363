//! A real OpenID Connect provider: npm's `oidc-provider`, set up by `lab/oidc/provider.mjs`.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    Port, Process,
    browser::{Browser, ENTER},
    scratch, tool,
    tools::node_modules,
};

const PACKAGE: &str = "oidc-provider@8.8.1";

/// Its clients are `vitals`, `other`, and `confidential` with the secret `secret`.
pub struct OidcProvider {
    pub issuer: String,
    pub process: Process,
    http: reqwest::Client,
    _port: Port,
}

impl OidcProvider {
    pub async fn start() -> Result<Self> {
        let (directory, port) = (scratch("oidc")?, Port::reserve()?);
        std::os::unix::fs::symlink(node_modules(PACKAGE)?, directory.join("node_modules"))?;
        fs::write(
            directory.join("provider.mjs"),
            include_str!("../oidc/provider.mjs"),
        )?;
        let mut command = Command::new(tool("node")?);
        command
            .current_dir(directory)
            .args(["provider.mjs", &port.number().to_string()]);
        let provider = Self {
            issuer: format!("http://{port}"),
            process: Process::spawn("oidc-provider", command)?,
            http: reqwest::Client::builder().no_proxy().build()?,
            _port: port,
        };
        provider.await_ready().await?;
        Ok(provider)
    }

    /// Replaces its one key.
    pub async fn rotate_keys(&self) -> Result<()> {
        self.process.restart()?;
        self.await_ready().await
    }

    /// Signs on at the form that `browser` shows, or is about to.
    pub async fn sign_on(browser: &Browser, user: &str) -> Result<()> {
        browser.sees("label[for=user]", "User").await?;
        browser.press("#user", &format!("{user}{ENTER}")).await
    }

    /// Does what someone does who is told to open `url` and confirm a device's code.
    pub async fn confirm_device(browser: &Browser, url: &str, user: &str) -> Result<()> {
        browser.open(url).await?;
        browser.sees("#confirm", "Confirm").await?;
        browser.click("#confirm").await?;
        Self::sign_on(browser, user).await?;
        browser.sees("#confirmed", "Confirmed").await
    }

    /// An ID token for `client`, got without a hub.
    pub async fn id_token(&self, browser: &Browser, client: &str, user: &str) -> Result<String> {
        let post = async |path: &str, form: &[(&str, &str)], wanted: &str| {
            let form = [form, &[("client_id", client)]].concat();
            let request = self
                .http
                .post(format!("{}/{path}", self.issuer))
                .form(&form);
            let answer: Value = request.send().await?.json().await?;
            answer[wanted]
                .as_str()
                .with_context(|| format!("{path}: {answer}"))?;
            anyhow::Ok(answer)
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let device = post(
            "device/auth",
            &[("scope", "openid email groups")],
            "device_code",
        )
        .await?;
        Self::confirm_device(browser, &text(&device["verification_uri_complete"]), user).await?;
        let (grant, code) = (
            "urn:ietf:params:oauth:grant-type:device_code",
            text(&device["device_code"]),
        );
        let tokens = post(
            "token",
            &[("grant_type", grant), ("device_code", &code)],
            "id_token",
        )
        .await?;
        Ok(text(&tokens["id_token"]))
    }

    async fn await_ready(&self) -> Result<()> {
        let url = format!("{}/jwks", self.issuer);
        let ask = || async { Ok(self.http.get(&url).send().await?.error_for_status()?) };
        self.process.await_ready(ask).await
    }
}
