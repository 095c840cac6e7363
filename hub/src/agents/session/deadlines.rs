//! What falls due in a session when its agent says nothing.

use tonic::Status;
use vitals_common::{
    Millis,
    staleness::{heartbeat_interval, millis, silence_limit},
};
use vitals_proto::v1::{RenewalDue, report_response::Body as Answer};

use super::Session;

impl Session<'_> {
    /// When the stream ends, if the snapshot or the chunks that it waits for have not come.
    fn owed_by(&self) -> Option<Millis> {
        Some(self.waiting_since? + millis(self.grace.min(silence_limit(self.grace) * 2)))
    }

    fn silent_at(&self) -> Millis {
        self.last_message + millis(silence_limit(self.grace))
    }

    pub(super) fn next_due(&self) -> Millis {
        let judging = (self.snapshot_begun && !self.unfinished).then(|| self.judge.wake_at());
        let permit = self.permit.as_ref().map(|(_, until)| *until);
        [judging, permit, self.owed_by()]
            .into_iter()
            .flatten()
            .fold(self.silent_at().min(self.renewal_at), Millis::min)
    }

    pub(super) fn check_deadlines(&mut self) -> Result<(), Status> {
        let now = self.hub.writer.now();
        self.permit.take_if(|(_, until)| *until <= now);
        if self.silent_at() <= now {
            return Err(Status::deadline_exceeded("its agent fell silent"));
        }
        if self.owed_by().is_some_and(|by| by <= now) {
            return Err(Status::deadline_exceeded(
                "its agent did not finish a snapshot in time",
            ));
        }
        if self.renewal_at <= now {
            self.renewal_at = now + millis(heartbeat_interval(self.grace));
            self.send(Answer::RenewalDue(RenewalDue {}))?;
        }
        Ok(())
    }
}
