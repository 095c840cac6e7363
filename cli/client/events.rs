//! The hub's stream of transitions, read as server-sent events.

use std::time::Duration;

use reqwest::Response;
use tokio::time::timeout;
use vitals_common::api::Transition;

use super::Client;
use crate::error::{Error, Result};

/// The hub pings every five seconds, so this much silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(20);
const EVENT_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub enum Event {
    Transition(Box<Transition>),
    /// The transitions after the id that was asked for are no longer kept.
    Reset,
}

pub struct Events<'a> {
    client: &'a Client,
    response: Response,
    decoder: Decoder,
}

impl Client {
    /// The transitions after the one with the id `after`.
    pub async fn events(&self, query: &[(&str, &str)], after: i64) -> Result<Events<'_>> {
        let request = self
            .get(&["events"])
            .queries(query)
            .header("Last-Event-ID", after);
        Ok(Events {
            client: self,
            response: request.send().await?,
            decoder: Decoder::default(),
        })
    }
}

impl Events<'_> {
    /// The stream has no end but an error.
    pub async fn next(&mut self) -> Result<Event> {
        let lost = |why| Error::Unreachable(format!("the hub at {} {why}", self.client.server()));
        loop {
            if let Some(event) = self.decoder.next()? {
                return Ok(event);
            }
            match timeout(SILENCE, self.response.chunk()).await {
                Ok(Ok(Some(chunk))) => self.decoder.unread.extend_from_slice(&chunk),
                Ok(Ok(None)) => return Err(lost("ended the stream")),
                Ok(Err(error)) => return Err(self.client.unreachable(&error)),
                Err(_) => return Err(lost("fell silent")),
            }
        }
    }
}

#[derive(Default)]
struct Decoder {
    unread: Vec<u8>,
    name: String,
    data: String,
}

impl Decoder {
    /// The next whole event of a kind that is known here.
    fn next(&mut self) -> Result<Option<Event>> {
        let garbled = |why: String| Error::Refused(format!("an event cannot be read: {why}"));
        while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
            let line: Vec<_> = self.unread.drain(..=end).collect();
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_end_matches(['\r', '\n']);
            if let Some(name) = line.strip_prefix("event:") {
                self.name = name.trim().to_owned();
            } else if let Some(data) = line.strip_prefix("data:") {
                self.data += data;
            } else if line.is_empty() {
                let data = std::mem::take(&mut self.data);
                match std::mem::take(&mut self.name).as_str() {
                    "reset" => return Ok(Some(Event::Reset)),
                    "transition" => {
                        let read = serde_json::from_str(&data);
                        let transition = read.map_err(|error| garbled(error.to_string()))?;
                        return Ok(Some(Event::Transition(transition)));
                    }
                    _ => {}
                }
            }
        }
        if self.unread.len() + self.data.len() > EVENT_BYTES {
            return Err(garbled("it is too long".into()));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_stream_is_cut() {
        let stream = concat!(
            ": comment\n\nevent: ping\ndata: {}\n\nid: 7\r\nevent: transition\r\n",
            r#"data: {"id":7,"at":"2027-01-05T03:12:09Z","addon":"a","cluster":"c","from":null,"#,
            r#""health":"Healthy","reason":"","message":"é","available":"True","ready":"True","deployed":"True"}"#,
            "\r\n\r\nevent:reset\ndata:\n\nevent: reset\n",
        );
        for size in [1, 2, 7, stream.len()] {
            let (mut decoder, mut events) = (Decoder::default(), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                decoder.unread.extend(chunk);
                events.extend(std::iter::from_fn(|| decoder.next().unwrap()));
            }
            assert!(
                matches!(&events[..], [Event::Transition(first), Event::Reset] if first.message == "é"),
                "{events:?}"
            );
        }
    }
}
