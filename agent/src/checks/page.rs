//! The checks that get a page. A body is tested as it arrives, and never held.

use std::{future::poll_fn, ops::ControlFlow, pin::Pin};

use http::{Request, StatusCode, header};
use hyper::{body::Body, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::{task::yield_now, time::timeout_at};
use vitals_common::checks::{Run, Scan, Trust, Url};

use super::{
    attempt::{Attempt, Step, over},
    tls,
};

const HEADER_BYTES: usize = 32 << 10;
const SEARCHED_MIB: usize = 1;
const METRICS_MIB: usize = 32;
/// So much is tested before the agent's other work has a turn.
const PIECE_BYTES: usize = 2 << 10;

pub struct Page<'a> {
    pub url: &'a Url,
    pub trust: Option<&'a Trust>,
    /// Empty for any 2xx.
    pub statuses: &'a [u32],
}

impl Page<'_> {
    pub async fn contains(&self, attempt: &mut Attempt<'_>, text: &str) -> Step<()> {
        let (wanted, mut window) = (text.as_bytes(), Vec::new());
        if wanted.is_empty() {
            return self
                .get(attempt, 0, |_| ControlFlow::Break(()))
                .await
                .map(drop);
        }
        let search = |piece: &[u8]| {
            window.drain(..window.len().saturating_sub(wanted.len()));
            window.extend_from_slice(piece);
            match window.windows(wanted.len()).any(|part| part == wanted) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        match self.get(attempt, SEARCHED_MIB, search).await? {
            ControlFlow::Break(()) => Ok(()),
            ControlFlow::Continue(()) => Err(Run::failed(
                "text",
                format!("the body of {} lacks `{text}`", self.url),
            )),
        }
    }

    pub async fn scan(&self, attempt: &mut Attempt<'_>, scan: &mut Scan<'_>) -> Step<()> {
        let feed = |piece: &[u8]| {
            scan.feed(piece);
            ControlFlow::Continue(())
        };
        self.get(attempt, METRICS_MIB, feed).await.map(drop)
    }

    /// Gives `take` up to `most_mib` of the body, until it has seen enough. With 0, none is read.
    async fn get(
        &self,
        attempt: &mut Attempt<'_>,
        most_mib: usize,
        mut take: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Step<ControlFlow<()>> {
        let url = self.url;
        let stream = tls::open(attempt, &url.endpoint, self.trust, Some("http/1.1")).await?;
        let request = Request::get(&url.path)
            .header(header::HOST, url.authority())
            .header(header::USER_AGENT, "vitals-check")
            .header(header::ACCEPT, "*/*")
            .header(header::CONNECTION, "close")
            .body(String::new())
            .map_err(|error| Run::Unsupported(format!("{url} cannot be asked for: {error}")))?;
        let broken = |error: hyper::Error| match error.is_parse() {
            true => Run::failed(
                "not HTTP",
                format!("the answer of {url} is not HTTP/1, or its headers are too long"),
            ),
            false => Run::failed(
                "closed",
                format!("{url} closed the connection before it had answered"),
            ),
        };
        let mut builder = http1::Builder::new();
        let handshake = builder
            .max_buf_size(HEADER_BYTES)
            .handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(broken)?;
        let exchange = async {
            let response = timeout_at(attempt.deadline, sender.send_request(request)).await;
            let silent = |_| attempt.timed_out("no answer", &format!("no answer from {url}"));
            let response = response.map_err(silent)?.map_err(broken)?;
            self.expect(response.status())?;
            if most_mib == 0 {
                return Ok(ControlFlow::Break(()));
            }
            let (mut body, mut length) = (response.into_body(), 0);
            let read = async {
                while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
                    let data = frame.map_err(broken)?.into_data().unwrap_or_default();
                    for piece in data.chunks(PIECE_BYTES) {
                        length += piece.len();
                        if take(piece).is_break() {
                            return Ok(ControlFlow::Break(()));
                        } else if length > most_mib << 20 {
                            let seen = format!(
                                "the body of {url} goes on past the {most_mib} MiB that are read"
                            );
                            return Err(Run::failed("too long", seen));
                        }
                        yield_now().await;
                    }
                }
                Ok(ControlFlow::Continue(()))
            };
            let slow = |_| attempt.timed_out("slow", &format!("the body of {url} did not end"));
            timeout_at(attempt.deadline, read).await.map_err(slow)?
        };
        over(connection, exchange).await
    }

    fn expect(&self, status: StatusCode) -> Step<()> {
        let code = status.as_u16();
        let expected = match self.statuses {
            [] if status.is_success() => return Ok(()),
            listed if listed.contains(&code.into()) => return Ok(()),
            [] => "2xx".into(),
            listed => Vec::from_iter(listed.iter().map(u32::to_string)).join(" or "),
        };
        let hint = match status.is_redirection() {
            true => ": a check follows no redirect",
            false => "",
        };
        let seen = format!(
            "HTTP {code} from {}, and {expected} was expected{hint}",
            self.url
        );
        Err(Run::failed(format!("HTTP {code}"), seen))
    }
}
