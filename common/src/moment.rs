//! The time at which a resource is judged.

use std::cell::Cell;

use crate::Millis;

/// Gives rules the time, and learns from their questions when their answer may next change.
#[derive(Debug, Default)]
pub(crate) struct Moment {
    now: Option<Millis>,
    next: Cell<Option<Millis>>,
}

impl Moment {
    /// With no time, rules that need one say nothing.
    pub fn new(now: Option<Millis>) -> Self {
        let next = Cell::new(None);
        Self { now, next }
    }

    /// A rule that reads this must say when to ask it again, by [`Self::ask_again_at`].
    pub fn now(&self) -> Option<Millis> {
        self.now
    }

    pub fn ask_again_at(&self, time: Millis) {
        if self.now.is_some_and(|now| now < time) {
            let next = self.next.get().map_or(time, |next| next.min(time));
            self.next.set(Some(next));
        }
    }

    pub fn has_reached(&self, time: Millis) -> bool {
        self.ask_again_at(time);
        self.now.is_some_and(|now| now >= time)
    }

    pub fn is_before(&self, time: Millis) -> bool {
        self.ask_again_at(time);
        self.now.is_some_and(|now| now < time)
    }

    /// The earliest time at which an answer that was given changes.
    pub fn next_change(&self) -> Option<Millis> {
        self.next.get()
    }
}
