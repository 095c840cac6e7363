use crate::{
    Millis,
    api::{Incident, IncidentCause, Resolution, Transition},
    verdict::{Health, Status},
};

const CAUSES_KEPT: usize = 20;

/// What a verdict means for an incident of its addon on its cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Failing(Health),
    /// Losing sight of an addon neither begins an incident nor ends one.
    Unseen,
    Over(Resolution),
}

impl Phase {
    /// An incident lasts while the addon is Degraded or Missing, or does not serve and is not
    /// Suspended. There is no `health` once the addon no longer applies.
    pub fn new(health: Option<Health>, available: Status) -> Self {
        match health {
            None => Self::Over(Resolution::Removed),
            Some(Health::Suspended) => Self::Over(Resolution::Suspended),
            Some(Health::Healthy) => Self::Over(Resolution::Recovered),
            Some(health) if health.is_failing() || available == Status::False => {
                Self::Failing(health)
            }
            Some(Health::Unknown) => Self::Unseen,
            Some(_) => Self::Over(Resolution::Recovered),
        }
    }

    pub fn of(transition: &Transition) -> Self {
        Self::new(transition.health, transition.available)
    }
}

/// `now` is the end of a cause that still holds.
pub(super) fn of_cluster(transitions: &[&Transition], now: Millis) -> Vec<Incident> {
    let mut incidents: Vec<Incident> = Vec::new();
    for (index, transition) in transitions.iter().enumerate() {
        let next = transitions.get(index + 1);
        let until = next.map_or(now, |next| next.at.as_millisecond());
        let phase = Phase::of(transition);
        // Its first rows may have been pruned, and then a later one tells its start.
        let start = match phase {
            Phase::Failing(_) => transition.incident_start.or(Some(transition.at)),
            Phase::Unseen => transition.incident_start,
            Phase::Over(_) => None,
        };
        if incidents.last().is_none_or(|last| last.end.is_some())
            && let Some((start, health)) = start.zip(transition.health)
        {
            incidents.push(Incident {
                cluster: transition.cluster.clone(),
                start,
                end: None,
                resolution: None,
                health,
                reason: transition.reason.clone(),
                message: transition.message.clone(),
                images: transition.images.clone(),
                causes: Vec::new(),
            });
        }
        match (
            phase,
            incidents.last_mut().filter(|last| last.end.is_none()),
        ) {
            (Phase::Failing(health), Some(open)) => add_cause(open, transition, health, until),
            (Phase::Over(resolution), Some(open)) => {
                open.end = Some(transition.at.max(open.start));
                open.resolution = Some(resolution);
            }
            _ => {}
        }
    }
    incidents
}

fn add_cause(incident: &mut Incident, transition: &Transition, health: Health, until: Millis) {
    if health <= incident.health || incident.causes.is_empty() {
        incident.health = health;
        incident.reason.clone_from(&transition.reason);
        incident.message.clone_from(&transition.message);
        incident.images.clone_from(&transition.images);
    }
    let seconds = (until - transition.at.as_millisecond()).max(0) as f64 / 1_000.0;
    let is_same = |cause: &IncidentCause| {
        (cause.health, &cause.reason, &cause.subject)
            == (health, &transition.reason, &transition.subject)
    };
    match incident.causes.iter().position(is_same) {
        Some(at) => incident.causes[at].seconds += seconds,
        None if incident.causes.len() == CAUSES_KEPT => {}
        None => incident.causes.push(IncidentCause {
            health,
            reason: transition.reason.clone(),
            subject: transition.subject.clone(),
            start: transition.at,
            seconds,
        }),
    }
}
