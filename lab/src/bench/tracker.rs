//! Sends changes on a schedule, and times each transition until the API's event stream has it.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::Result;
use memchr::{memchr, memchr_iter, memmem::Finder};
use reqwest::Method;
use serde::{Deserialize, de::IntoDeserializer};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use vitals_common::verdict::Health;

use super::{
    measure::median_and_p99,
    rig::{ADDONS, Cpu},
    testbed::{Pair, Testbed},
};

const TICK: Duration = Duration::from_millis(2);
const RESUME_AFTER: Duration = Duration::from_millis(100);
/// After so long with no event from a quiet hub, what has not shown never will.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

pub struct Tracker {
    /// For each pair, the healths that it is to take in turn, and when each was due to be sent.
    awaited: RefCell<Vec<VecDeque<(Health, Instant)>>>,
    unshown: Cell<usize>,
    all_shown: Notify,
    delays: RefCell<Vec<Duration>>,
    last_event_at: Cell<Instant>,
}

pub struct Ran {
    /// Without those that agents merged because the hub kept them waiting.
    pub sent: usize,
    pub merged: usize,
    /// When the last change was due.
    pub ended_at: Instant,
    /// The most that the load itself fell behind its schedule. Delays include it.
    pub sent_late_by: Duration,
    /// If time ran out, those that had not shown count with their age.
    pub delays: Vec<Duration>,
    pub unshown: usize,
    pub timed_out: bool,
    pub cpu_before: Cpu,
}

/// Calls `send` with each of `0..turns`, evenly over `lasting`, and with the time at which that turn
/// was due. `send` gives how many changes it made. Then it waits for the transitions to show.
pub async fn run(
    bed: &Testbed<'_>,
    turns: usize,
    lasting: Duration,
    mut send: impl FnMut(usize, Instant, &Tracker) -> usize,
) -> Result<Ran> {
    let tracker = Tracker {
        awaited: vec![VecDeque::new(); bed.pairs()].into(),
        unshown: Cell::new(0),
        all_shown: Notify::new(),
        delays: RefCell::default(),
        last_event_at: Instant::now().into(),
    };
    let (after, cpu_before) = (bed.summary().await?.last_event_id, bed.rig.cpu()?);
    let merged_before = bed.fleet.merged();
    let sending = async {
        let (start, mut sent, mut sent_late_by) = (Instant::now(), 0, Duration::ZERO);
        let mut now = start;
        for turn in 0..turns {
            let due = start + lasting.mul_f64((turn + 1) as f64 / turns as f64);
            while now < due {
                sleep(TICK).await;
                now = Instant::now();
            }
            sent_late_by = sent_late_by.max(now - due);
            sent += send(turn, due, &tracker);
        }
        let timed_out = timeout(*bed.plan.patience, tracker.drain(bed))
            .await
            .is_err();
        let mut delays = tracker.delays.take();
        if timed_out {
            let awaited = tracker.awaited.borrow();
            delays.extend(awaited.iter().flatten().map(|(_, due)| due.elapsed()));
        }
        let merged = bed.fleet.merged() - merged_before;
        Ran {
            sent: sent - merged,
            merged,
            ended_at: start + lasting,
            sent_late_by,
            delays,
            unshown: tracker.unshown.get(),
            timed_out,
            cpu_before,
        }
    };
    tokio::select! {
        never = tracker.listen(bed, after) => match never {},
        ran = sending => Ok(ran),
    }
}

impl Tracker {
    pub fn expect(&self, pair: Pair, health: Health, due: Instant) {
        self.awaited.borrow_mut()[index(pair)].push_back((health, due));
        self.unshown.update(|count| count + 1);
    }

    pub fn awaits(&self, pair: Pair) -> bool {
        !self.awaited.borrow()[index(pair)].is_empty()
    }

    async fn drain(&self, bed: &Testbed<'_>) {
        let shown = async {
            while self.unshown.get() > 0 {
                self.all_shown.notified().await;
            }
        };
        let given_up = async {
            sleep(GIVE_UP_AFTER).await;
            while !bed.is_quiet().await || self.last_event_at.get().elapsed() < GIVE_UP_AFTER {}
        };
        tokio::select! {
            () = shown => {}
            () = given_up => {}
        }
    }

    /// Resumes where the stream broke, as any reader must.
    async fn listen(&self, bed: &Testbed<'_>, mut after: i64) -> Infallible {
        loop {
            if let Err(error) = self.read_events(bed, &mut after).await {
                eprintln!("  (the event stream broke: {error:#})");
            }
            sleep(RESUME_AFTER).await;
        }
    }

    async fn read_events(&self, bed: &Testbed<'_>, after: &mut i64) -> Result<()> {
        let request = bed.rig.hub().request(Method::GET, "/api/v1/events");
        let request = request.header("Last-Event-ID", *after);
        let mut response = request.send().await?.error_for_status()?;
        let (parser, mut unread) = (Parser::default(), Vec::new());
        while let Some(chunk) = response.chunk().await? {
            let (now, mut start) = (Instant::now(), 0);
            unread.extend_from_slice(&chunk);
            for end in memchr_iter(b'\n', &unread) {
                if let Some((id, pair, health)) = parser.transition(&unread[start..end]) {
                    *after = id;
                    self.shown(pair, health, now);
                }
                start = end + 1;
            }
            unread.drain(..start);
        }
        Ok(())
    }

    fn shown(&self, pair: Pair, health: Health, now: Instant) {
        self.last_event_at.set(now);
        let mut awaited = self.awaited.borrow_mut();
        let next = awaited[index(pair)].pop_front_if(|(wanted, _)| *wanted == health);
        if let Some((_, due)) = next {
            self.delays.borrow_mut().push(now - due);
            self.unshown.update(|count| count - 1);
            if self.unshown.get() == 0 {
                self.all_shown.notify_one();
            }
        }
    }
}

impl Ran {
    pub fn median_and_p99(&self) -> String {
        let bound = if self.timed_out { "at least " } else { "" };
        format!("{bound}{}", median_and_p99(&self.delays))
    }
}

fn index(pair: Pair) -> usize {
    pair.cluster * ADDONS + pair.addon
}

/// Picks four fields out of an event's JSON. A quote within a string is escaped, so none is mistaken.
struct Parser([Finder<'static>; 4]);

impl Default for Parser {
    fn default() -> Self {
        Self(
            [
                r#""id":"#,
                r#""cluster":"sim-"#,
                r#""addon":"addon-"#,
                r#""health":""#,
            ]
            .map(Finder::new),
        )
    }
}

impl Parser {
    fn transition(&self, line: &[u8]) -> Option<(i64, Pair, Health)> {
        let data = line.strip_prefix(b"data:")?;
        let field = |finder: &Finder, end: u8| {
            let rest = &data[finder.find(data)? + finder.needle().len()..];
            str::from_utf8(&rest[..memchr(end, rest)?]).ok()
        };
        let [id, cluster, addon, health] = &self.0;
        let pair = Pair {
            cluster: field(cluster, b'"')?.parse().ok()?,
            addon: field(addon, b'"')?.parse().ok()?,
        };
        let health: Result<_, serde::de::value::Error> =
            Health::deserialize(field(health, b'"')?.into_deserializer());
        Some((field(id, b',')?.parse().ok()?, pair, health.ok()?))
    }
}
