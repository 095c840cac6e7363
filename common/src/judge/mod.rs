//! From feedback to judgements. Hubs and `vitals check` both go through here.

mod other_kinds;
mod rule_set;
mod runners;
mod summary;

pub use rule_set::Rules;
pub use summary::{Notes, Summary, summarise};

use self::other_kinds::before_rules;
pub use crate::judgement::Judgement;
use crate::{
    Millis, checks, conventions, evidence,
    extract::read,
    judgement::{Progress, unreadable},
    moment::Moment,
    parts,
    verdict::{Feedback, ResourceId},
    well_known::{self as name, Values},
    workload::Family,
};

/// What a judgement depends on, beside the resource's own feedback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub now: Option<Millis>,
    /// The probe's `minReady`.
    pub min_ready: Option<u32>,
    /// The agent is too old to send evidence beyond status.
    pub lacks_evidence: bool,
}

impl Rules {
    /// Judges with no time, so that rules which need one say nothing.
    pub fn judge(&self, id: &ResourceId, feedback: &Feedback) -> Judgement {
        self.judge_in(Context::default(), id, feedback)
    }

    /// Judges one moment. [`crate::time::advance`] adds what came before it.
    pub fn judge_in(&self, context: Context, id: &ResourceId, feedback: &Feedback) -> Judgement {
        let moment = Moment::new(context.now);
        if checks::is_check(id) {
            return checks::judge(feedback, &moment).changing_at(moment.next_change());
        }
        let judgement = self.by_status(id, feedback, &moment);
        let mut judgement = evidence::judge(id, feedback, context.min_ready, judgement, &moment);
        judgement = parts::judge(feedback, judgement);
        if context.lacks_evidence {
            judgement = evidence::warn_of_old_agent(id, feedback, judgement);
        }
        judgement.changing_at(moment.next_change())
    }

    fn by_status(&self, id: &ResourceId, feedback: &Feedback, moment: &Moment) -> Judgement {
        let family = Family::of(&id.group, &id.kind);
        let has_rule = self.has_applied(id);
        if let Some(why) = other_kinds::why_unreadable(feedback) {
            return unreadable(why);
        }
        if let (Family::Counted(shape), false) = (family, has_rule) {
            return runners::workload(shape, feedback, moment);
        }
        let judgement = before_rules(id, feedback).unwrap_or_else(|| {
            self.by_applied(id, feedback, moment)
                .unwrap_or_else(|| match family {
                    Family::Job => runners::job(feedback, moment),
                    Family::Pod => runners::pod(feedback, moment),
                    _ => other_kinds::judge(self.libraries(), id, feedback, moment),
                })
        });
        let is_running_job = family == Family::Job && !feedback.flag(evidence::name::NOT_STARTED);
        let is_exempt = is_running_job || id.group == "rollouts.kruise.io";
        let is_cron_job = (&*id.group, &*id.kind) == ("batch", "CronJob") && !has_rule;
        let progress = || match family {
            Family::Counted(shape) => runners::progress(shape, feedback),
            _ if is_cron_job => runners::last_success(feedback),
            _ => Progress {
                revision: feedback.number(evidence::name::TEMPLATE).unwrap_or(0),
                ..conventions::progress(feedback)
            },
        };
        if is_cron_job && judgement.reason() == "Running" {
            return judgement.mid_run(progress());
        }
        judgement.with(|detail| {
            detail.progress = progress();
            detail.no_deadline = is_exempt && !feedback.flag(name::DELETING);
        })
    }
}

/// The images that a workload, Job or Pod is meant to run.
pub fn images(feedback: &Feedback) -> impl Iterator<Item = &str> {
    let images = feedback.get(name::IMAGES).map_or(&[][..], read::items);
    images.iter().filter_map(|image| image.as_str())
}
