//! Headless Chromium, driven by WebDriver.

use std::{os::unix::fs::MetadataExt, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{PATIENCE, Port, Process, eventually, scratch, tool};

pub const BACKSPACE: &str = "\u{e003}";
pub const ENTER: &str = "\u{e007}";
pub const END: &str = "\u{e010}";
pub const DOWN: &str = "\u{e015}";
pub const RIGHT: &str = "\u{e014}";

pub struct Browser {
    http: reqwest::Client,
    session: String,
    _driver: (Process, Port),
}

impl Browser {
    pub async fn start() -> Result<Self> {
        let (home, port) = (scratch("browser")?, Port::reserve()?);
        let mut command = Command::new(tool("chromedriver")?);
        command.arg(format!("--port={}", port.number()));
        for name in ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"] {
            command.env(name, &home);
        }
        let driver = Process::spawn("chromedriver", command)?;
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(PATIENCE)
            .build()?;
        let ask = || async { Ok(http.get(format!("http://{port}/status")).send().await?) };
        driver.await_ready(ask).await?;

        let mut flags = vec![
            "--headless",
            "--window-size=1400,900",
            "--remote-debugging-pipe",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-gpu",
            "--disable-quic",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
        ];
        // Chromium does not start as root with its sandbox.
        if home.metadata()?.uid() == 0 {
            flags.push("--no-sandbox");
        }
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": tool("chromium")?, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }}});
        let mut browser = Self {
            http,
            session: format!("http://{port}/session"),
            _driver: (driver, port),
        };
        let made = browser.post("", wanted).await?;
        browser.session += &format!("/{}", made["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    pub async fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).await.map(drop)
    }

    pub async fn reload(&self) -> Result<()> {
        self.post("/refresh", json!({})).await.map(drop)
    }

    pub async fn back(&self) -> Result<()> {
        self.post("/back", json!({})).await.map(drop)
    }

    /// Gives pages this many CSS pixels, which may be fewer than a window can have.
    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics});
        self.post("/goog/cdp/execute", command).await.map(drop)
    }

    /// Moves the mouse to the middle of an element that is in view.
    pub async fn point_at(&self, selector: &str) -> Result<()> {
        let element = self
            .eval(&format!("document.querySelector({})", json!(selector)))
            .await?;
        self.mouse(json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0}))
            .await
    }

    pub async fn mouse_down(&self) -> Result<()> {
        self.mouse(json!({"type": "pointerDown", "button": 0}))
            .await
    }

    pub async fn mouse_up(&self) -> Result<()> {
        self.mouse(json!({"type": "pointerUp", "button": 0})).await
    }

    /// Waits until a JavaScript expression is true.
    pub async fn holds(&self, expression: &str) -> Result<()> {
        eventually(expression, || self.eval(expression), |value| *value == true)
            .await
            .map(drop)
    }

    /// Has `script` run at the start of each page that is loaded from now on.
    pub async fn begin_pages_with(&self, script: &str) -> Result<()> {
        let command =
            json!({"cmd": "Page.addScriptToEvaluateOnNewDocument", "params": {"source": script}});
        self.post("/goog/cdp/execute", command).await.map(drop)
    }

    /// The value of a JavaScript expression.
    pub async fn eval(&self, expression: &str) -> Result<Value> {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.post("/execute/sync", script).await
    }

    /// The text of each element that `selector` matches and that is displayed.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent)");
        Ok(serde_json::from_value(self.eval(&texts).await?)?)
    }

    /// Waits until an element that `selector` matches shows `text`.
    pub async fn sees(&self, selector: &str, text: &str) -> Result<()> {
        let shows = |texts: &Vec<String>| texts.iter().any(|shown| shown.contains(text));
        eventually(
            &format!("{text:?} in {selector}"),
            || self.texts(selector),
            shows,
        )
        .await
        .map(drop)
    }

    /// Waits until the elements that `selector` matches show just these texts.
    pub async fn sees_only(&self, selector: &str, texts: &[&str]) -> Result<()> {
        eventually(
            &format!("{texts:?} in {selector}"),
            || self.texts(selector),
            |shown| shown == texts,
        )
        .await
        .map(drop)
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        self.act_on(selector, "click", json!({})).await
    }

    /// Gives an element the focus, and presses keys.
    pub async fn press(&self, selector: &str, keys: &str) -> Result<()> {
        self.act_on(selector, "value", json!({"text": keys})).await
    }

    /// Uncaught errors and breaches of the Content-Security-Policy. Failed requests are left out.
    pub async fn errors(&self) -> Result<Vec<Value>> {
        let mut entries: Vec<Value> =
            serde_json::from_value(self.post("/se/log", json!({"type": "browser"})).await?)?;
        entries.retain(|entry| entry["source"] != "network");
        Ok(entries)
    }

    async fn mouse(&self, action: Value) -> Result<()> {
        let actions = json!({"actions": [{"type": "pointer", "id": "mouse", "actions": [action]}]});
        self.post("/actions", actions).await.map(drop)
    }

    async fn act_on(&self, selector: &str, action: &str, body: Value) -> Result<()> {
        let act = || async {
            let found = self
                .post(
                    "/element",
                    json!({"using": "css selector", "value": selector}),
                )
                .await?;
            let id = found
                .as_object()
                .and_then(|found| found.values().next()?.as_str());
            self.post(
                &format!("/element/{}/{action}", id.context("no element")?),
                body.clone(),
            )
            .await
        };
        eventually(&format!("{selector} to take a {action}"), act, |_| true)
            .await
            .map(drop)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let response = self
            .http
            .post(format!("{}{path}", self.session))
            .json(&body)
            .send()
            .await?;
        let succeeded = response.status().is_success();
        let value = response.json::<Value>().await?["value"].take();
        ensure!(succeeded, "WebDriver {path}: {}", value["message"]);
        Ok(value)
    }
}
