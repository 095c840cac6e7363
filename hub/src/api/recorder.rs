//! Stores refusals and uses of tokens in batches, so that no request waits for the write lock.

use std::{collections::HashMap, mem::take, sync::Mutex, time::Duration};

use tokio::time::sleep;
use vitals_common::{Millis, api::AuditEntry, text::plain};

use crate::{
    store::{Durability, Store, StoreError, audit},
    sync::lock,
};

const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// A use or a refusal that repeats within this time is recorded once.
const REPEAT: Millis = 60_000;
/// Within that time. Strangers have a share of their own, so they cannot crowd out the rest.
const REFUSALS_AT_MOST: usize = 500;
const TEXT_CHARS: usize = 300;
/// Who is not known. No token's name has a space.
pub const STRANGER: &str = "a stranger";

#[derive(Default)]
pub struct Recorder {
    state: Mutex<State>,
    /// So that whoever flushes knows that all before is stored.
    flushing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    refusals: Vec<AuditEntry>,
    /// By the token's hash.
    uses: HashMap<String, Millis>,
    recent_uses: HashMap<String, Millis>,
    /// Of those who are known, and of strangers.
    recent_refusals: [HashMap<String, Millis>; 2],
}

impl Recorder {
    pub fn note_use(&self, hash: &str, now: Millis) {
        let state = &mut *lock(&self.state);
        if state
            .recent_uses
            .get(hash)
            .is_none_or(|at| now - at >= REPEAT)
        {
            state.recent_uses.insert(hash.to_owned(), now);
            state.uses.insert(hash.to_owned(), now);
        }
    }

    pub fn note_refusal(&self, now: Millis, actor: &str, (method, path): (&str, &str), why: &str) {
        let (path, why) = (plain(path, TEXT_CHARS), plain(why, TEXT_CHARS));
        let state = &mut *lock(&self.state);
        let recent = &mut state.recent_refusals[usize::from(actor == STRANGER)];
        let key = format!("{actor}\n{method} {path}\n{why}");
        let has_room =
            recent.len() < REFUSALS_AT_MOST && state.refusals.len() < 2 * REFUSALS_AT_MOST;
        if has_room && !recent.contains_key(&key) {
            recent.insert(key, now);
            state.refusals.push(AuditEntry {
                refused: Some(why),
                ..audit::entry(now, actor, method, &path)
            });
        }
    }

    pub async fn flush(&self, store: &Store) -> Result<(), StoreError> {
        let _turn = self.flushing.lock().await;
        let is_empty = |state: &State| state.refusals.is_empty() && state.uses.is_empty();
        if is_empty(&lock(&self.state)) {
            return Ok(());
        }
        let mut tx = store.write(Durability::Soft).await?;
        let (refusals, uses) = {
            let state = &mut *lock(&self.state);
            (take(&mut state.refusals), take(&mut state.uses))
        };
        refusals.into_iter().for_each(|entry| tx.audit_entry(entry));
        for (hash, at) in uses {
            tx.note_token_use(&hash, at).await?;
        }
        tx.commit().await.map(drop)
    }

    pub async fn keep_flushing(&self, store: &Store, now: impl Fn() -> Millis) {
        loop {
            sleep(FLUSH_EVERY).await;
            if let Err(error) = self.flush(store).await {
                tracing::debug!(%error, "refusals and uses of tokens were not stored");
            }
            let (state, now) = (&mut *lock(&self.state), now());
            for recent in state
                .recent_refusals
                .iter_mut()
                .chain([&mut state.recent_uses])
            {
                recent.retain(|_, at| now - *at < REPEAT);
            }
        }
    }
}
