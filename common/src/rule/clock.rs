//! `now` in CEL, and when an expression that read it must be asked again.

use cel::Value;

use crate::{Millis, moment::Moment};

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;

/// How many times `now` is added into a value, less how many times it is taken away.
pub type Slope = i64;

#[derive(Clone, Copy)]
pub struct Clock<'a> {
    now: Millis,
    /// `None` where a change of the answer is no reason to judge again.
    moment: Option<&'a Moment>,
}

impl<'a> Clock<'a> {
    pub fn of(moment: &'a Moment) -> Option<Self> {
        let (now, moment) = (moment.now()?, Some(moment));
        Some(Self { now, moment })
    }

    /// A message that told the time exactly would be written anew at every judgement.
    pub fn for_messages(self) -> Self {
        let now = self.now - self.now.rem_euclid(MINUTE);
        Self { now, moment: None }
    }

    pub fn text(&self) -> String {
        crate::timestamp(self.now).to_string()
    }

    /// For a use of `now` whose next change cannot be worked out.
    pub fn ask_again_soon(&self) {
        self.ask_again_at(self.for_messages().now.saturating_add(MINUTE));
    }

    /// `left - right` moves by `slope` with time. Whole numbers count seconds.
    pub fn ask_again_at_crossing(&self, left: &Value, right: &Value, slope: Slope) {
        let (gap, tick) = match (left, right) {
            _ if slope == 0 => return,
            (Value::Timestamp(left), Value::Timestamp(right)) => (
                left.timestamp_millis()
                    .saturating_sub(right.timestamp_millis()),
                1,
            ),
            (Value::Duration(left), Value::Duration(right)) => (
                left.num_milliseconds()
                    .saturating_sub(right.num_milliseconds()),
                1,
            ),
            (Value::Int(left), Value::Int(right)) => (left.saturating_sub(*right), SECOND),
            _ => return self.ask_again_soon(),
        };
        let ticks = (self.now.div_euclid(tick)).saturating_sub(gap.saturating_div(slope));
        // `>=` turns where the two are equal, and `>` a tick later.
        for later in 0..=1 {
            self.ask_again_at(ticks.saturating_add(later).saturating_mul(tick));
        }
    }

    fn ask_again_at(&self, time: Millis) {
        self.moment.inspect(|moment| moment.ask_again_at(time));
    }
}
