//! Reading a hub's event stream.

use anyhow::{Context, Result};
use reqwest::{Method, Response};
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use vitals_common::api::{ImageChange, Transition};

use crate::{Hub, PATIENCE};

pub struct Events {
    response: Response,
    unread: Vec<u8>,
    /// Of the event that is being read.
    name: Vec<u8>,
}

impl Hub {
    /// The transitions after the one with the id `after`, or from now on.
    pub async fn events(&self, after: Option<i64>) -> Result<Events> {
        let after = after.map(|id| id.to_string()).unwrap_or_default();
        let request = self
            .request(Method::GET, "/api/v1/events")
            .header("Last-Event-ID", after);
        Ok(Events {
            response: request.send().await?.error_for_status()?,
            unread: Vec::new(),
            name: Vec::new(),
        })
    }
}

impl Events {
    /// The next transition. A `reset` is an error.
    pub async fn transition(&mut self) -> Result<Transition> {
        self.next("transition").await
    }

    pub async fn image_change(&mut self) -> Result<ImageChange> {
        self.next("image").await
    }

    async fn next<T: DeserializeOwned>(&mut self, wanted: &str) -> Result<T> {
        let reading = async {
            loop {
                while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                    let line: Vec<_> = self.unread.drain(..=end).collect();
                    anyhow::ensure!(line != b"event: reset\n", "the stream was reset");
                    if let Some(name) = line.strip_prefix(b"event: ") {
                        self.name = name.trim_ascii().to_vec();
                    } else if let Some(data) = line.strip_prefix(b"data: ")
                        && self.name == wanted.as_bytes()
                    {
                        return Ok(serde_json::from_slice(data)?);
                    }
                }
                self.unread
                    .extend(self.response.chunk().await?.context("the stream ended")?);
            }
        };
        timeout(PATIENCE, reading)
            .await
            .with_context(|| format!("no {wanted} event came"))?
    }
}
