//! From feedback to judgements. Hubs and `vitals check` both go through here.

pub(crate) mod judgement;
mod runners;
mod summary;

pub use judgement::Judgement;
pub use summary::{Summary, summarise};
use vitals_proto::v1::KindFields;

use crate::{
    definition::HealthRuleSpec,
    extract::read,
    verdict::{Feedback, Health, ResourceId},
    well_known::{self as name, Values},
    workload::Family,
};

/// Every rule that a hub judges by.
#[derive(Default)]
pub struct Rules {}

impl Rules {
    pub fn new<'a>(_specs: impl IntoIterator<Item = &'a HealthRuleSpec>) -> Self {
        Self {}
    }

    /// What agents must report for probes in `group`.
    pub fn kind_fields(&self, _group: &str) -> Vec<KindFields> {
        Vec::new()
    }

    pub fn judge(&self, id: &ResourceId, feedback: &Feedback) -> Judgement {
        if let Some(why) = feedback.text(name::UNREADABLE) {
            return unreadable(why);
        }
        match Family::of(&id.group, &id.kind) {
            Family::Counted(shape) => runners::workload(shape, feedback),
            _ if feedback.flag(name::DELETING) => terminating(),
            Family::Job => runners::job(feedback).with(|detail| detail.no_deadline = true),
            Family::Pod => runners::pod(feedback),
            Family::Other => Judgement::new(Health::Unknown, "NoRule", "no rule reads it".into()),
        }
    }
}

/// The images that a workload, Job or Pod is meant to run.
pub fn images(feedback: &Feedback) -> impl Iterator<Item = &str> {
    let images = feedback.get(name::IMAGES).map_or(&[][..], read::items);
    images.iter().filter_map(|image| image.as_str())
}

fn unreadable(why: &str) -> Judgement {
    Judgement::new(
        Health::Unknown,
        "Unreadable",
        format!("it cannot be read: {why}"),
    )
}

fn terminating() -> Judgement {
    Judgement::new(
        Health::Progressing,
        "Terminating",
        "it is being deleted".into(),
    )
}
