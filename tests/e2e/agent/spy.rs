//! Stands between an agent and a real API server, to see its requests and to spoil its watches.

use std::{
    fs,
    future::pending,
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use anyhow::Result;
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{ACCEPT, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::net::TcpListener;
use vitals_lab::{Spoke, scratch};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Watches {
    #[default]
    Work,
    /// They pass nothing more, not even their end.
    AreSilent,
    AreRefused,
    /// Those of Deployments get this status, and a `Retry-After` of this many seconds.
    AreTurnedAway(StatusCode, u32),
    /// The next one with this in its path is told that its resourceVersion is too old.
    ExpireOnce(&'static str),
}

#[derive(Clone)]
pub struct Spy {
    pub kubeconfig: PathBuf,
    client: kube::Client,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    watches: Watches,
    requests: Vec<String>,
    open: Vec<Weak<String>>,
    turned_away: Vec<Instant>,
}

impl Spy {
    pub async fn on(spoke: &Spoke) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig = scratch("spy")?.join("kubeconfig");
        let server = format!("http://{}", listener.local_addr()?);
        let document = json!({
            "current-context": "spy",
            "clusters": [{"name": "spy", "cluster": {"server": server}}],
            "contexts": [{"name": "spy", "context": {"cluster": "spy"}}],
        });
        fs::write(&kubeconfig, document.to_string())?;
        let spy = Self {
            kubeconfig,
            client: spoke.client.clone(),
            seen: Arc::default(),
        };
        let routes = Router::new().fallback(forward).with_state(spy.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(spy)
    }

    pub fn set(&self, watches: Watches) {
        self.seen.lock().unwrap().watches = watches;
    }

    /// How many requests so far had `text` in their path or query.
    pub fn requests(&self, text: &str) -> usize {
        let requests = &self.seen.lock().unwrap().requests;
        requests.iter().filter(|uri| uri.contains(text)).count()
    }

    pub fn turned_away(&self) -> Vec<Instant> {
        self.seen.lock().unwrap().turned_away.clone()
    }

    pub fn open_watches(&self, text: &str) -> usize {
        let seen = self.seen.lock().unwrap();
        let open = seen.open.iter().filter_map(Weak::upgrade);
        open.filter(|uri| uri.contains(text)).count()
    }

    async fn hang_if_silent(&self) {
        if self.seen.lock().unwrap().watches == Watches::AreSilent {
            pending::<()>().await;
        }
    }
}

async fn forward(State(spy): State<Spy>, request: Request) -> Response {
    let uri = request.uri().to_string();
    let is_watch = uri.contains("watch=true");
    let open = Arc::new(uri.clone());
    {
        let mut seen = spy.seen.lock().unwrap();
        seen.requests.push(uri.clone());
        if is_watch {
            match seen.watches {
                Watches::AreRefused => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
                Watches::AreTurnedAway(status, seconds) if uri.contains("/deployments") => {
                    seen.turned_away.push(Instant::now());
                    return (status, [(RETRY_AFTER, seconds)]).into_response();
                }
                Watches::ExpireOnce(text) if uri.contains(text) => {
                    seen.watches = Watches::Work;
                    let gone =
                        json!({"kind": "Status", "metadata": {}, "reason": "Expired", "code": 410});
                    return format!("{}\n", json!({"type": "ERROR", "object": gone}))
                        .into_response();
                }
                _ => {}
            }
            seen.open.push(Arc::downgrade(&open));
        }
    }
    let mut onward = Request::get(uri);
    if let Some(accept) = request.headers().get(ACCEPT) {
        onward = onward.header(ACCEPT, accept);
    }
    let onward = onward.body(kube::client::Body::empty()).unwrap();
    let Ok(response) = spy.client.send(onward).await else {
        return StatusCode::BAD_GATEWAY.into_response();
    };
    response.map(|body| match is_watch {
        false => Body::new(body),
        true => {
            let pieces = Body::new(body).into_data_stream();
            Body::from_stream(stream::unfold((pieces, spy, open), |mut state| async {
                let piece = state.0.next().await;
                state.1.hang_if_silent().await;
                Some((piece?, state))
            }))
        }
    })
}
