//! A real Alertmanager, and a webhook that keeps what it is sent.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use axum::{Json, Router, extract::State, http::StatusCode, response::IntoResponse, routing::post};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{Port, Process, scratch, tool};

pub struct Alertmanager {
    pub process: Process,
    pub url: String,
    http: reqwest::Client,
    _port: Port,
}

pub struct Webhook {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

struct Inbox {
    answer: StatusCode,
    retry_after: Option<u64>,
    requests: Vec<Received>,
}

/// A request to a [`Webhook`].
#[derive(Clone, Debug)]
pub struct Received {
    pub at: Instant,
    pub body: Value,
    pub accepted: bool,
}

impl Alertmanager {
    pub async fn start() -> Result<Self> {
        let (directory, port) = (scratch("alertmanager")?, Port::reserve()?);
        let config = json!({"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]});
        fs::write(directory.join("config.yml"), config.to_string())?;
        let binary = tool("prometheus-alertmanager")?;
        place_templates(&binary)?;
        let mut command = Command::new(binary);
        command.current_dir(directory).args([
            "--config.file=config.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
            &format!("--web.listen-address={port}"),
        ]);
        let alertmanager = Self {
            process: Process::spawn("alertmanager", command)?,
            url: format!("http://{port}"),
            http: reqwest::Client::builder().no_proxy().build()?,
            _port: port,
        };
        alertmanager
            .process
            .await_ready(|| alertmanager.firing())
            .await?;
        Ok(alertmanager)
    }

    pub async fn firing(&self) -> Result<Vec<Value>> {
        let answer = self
            .http
            .get(format!("{}/api/v2/alerts", self.url))
            .send()
            .await?;
        Ok(answer.json().await?)
    }
}

/// Debian's build reads its templates from a fixed path, even where it was only unpacked.
fn place_templates(binary: &Path) -> Result<()> {
    static PLACING: Mutex<()> = Mutex::new(());
    let _turn = PLACING.lock();
    let fixed = Path::new("/usr/share/prometheus/alertmanager");
    for name in ["default.tmpl", "email.tmpl"] {
        let unpacked = binary
            .with_file_name("../share/prometheus/alertmanager")
            .join(name);
        if unpacked.exists() && !fixed.join(name).exists() {
            fs::create_dir_all(fixed)
                .and_then(|()| fs::copy(unpacked, fixed.join(name)))
                .context("Alertmanager lacks its templates: run `sudo apt-get install prometheus-alertmanager`")?;
        }
    }
    Ok(())
}

impl Webhook {
    /// Its URL has the word `secret`.
    pub async fn start(answer: StatusCode) -> Result<Self> {
        async fn take(
            State(inbox): State<Arc<Mutex<Inbox>>>,
            Json(body): Json<Value>,
        ) -> impl IntoResponse {
            let mut inbox = inbox.lock().unwrap();
            let pause = inbox.retry_after.take();
            let status = pause.map_or(inbox.answer, |_| StatusCode::TOO_MANY_REQUESTS);
            let (at, accepted) = (Instant::now(), status.is_success());
            inbox.requests.push(Received { at, body, accepted });
            let header = pause.map(|seconds| [("retry-after", seconds.to_string())]);
            (status, header, if accepted { "ok" } else { "no_service" })
        }
        let inbox = Arc::new(Mutex::new(Inbox {
            answer,
            retry_after: None,
            requests: Vec::new(),
        }));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/secret", listener.local_addr()?);
        let router = Router::new()
            .route("/secret", post(take))
            .with_state(inbox.clone());
        let serving = tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self {
            url,
            inbox,
            _serving: AbortOnDropHandle::new(serving),
        })
    }

    pub fn answer(&self, status: StatusCode) {
        self.inbox.lock().unwrap().answer = status;
    }

    /// Every alert that it has accepted, in order.
    pub fn taken(&self) -> Vec<Value> {
        let bodies = self.bodies().into_iter();
        bodies
            .flat_map(|body| body["alerts"].as_array().unwrap().clone())
            .collect()
    }

    /// The body of each request that it has accepted, as Slack or PagerDuty would.
    pub fn bodies(&self) -> Vec<Value> {
        let accepted = self
            .requests()
            .into_iter()
            .filter(|request| request.accepted);
        accepted.map(|request| request.body).collect()
    }

    pub fn requests(&self) -> Vec<Received> {
        self.inbox.lock().unwrap().requests.clone()
    }

    /// Answers the next request with 429, and asks for this pause.
    pub fn throttle(&self, seconds: u64) {
        self.inbox.lock().unwrap().retry_after = Some(seconds);
    }
}
