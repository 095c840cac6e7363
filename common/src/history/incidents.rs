use crate::{
    api::{Incident, Transition},
    verdict::{Health, Status},
};

/// An incident lasts while the addon is Degraded or Missing, or does not serve and is not
/// Suspended. Losing sight of a cluster neither begins one nor ends one.
pub fn of_cluster(transitions: &[&Transition]) -> Vec<Incident> {
    let mut incidents: Vec<Incident> = Vec::new();
    for transition in transitions {
        let open = incidents
            .last_mut()
            .filter(|incident| incident.end.is_none());
        match (failing_health(transition), open) {
            (Some(health), None) => incidents.push(Incident {
                cluster: transition.cluster.clone(),
                start: transition.at,
                end: None,
                health,
                reason: transition.reason.clone(),
                message: transition.message.clone(),
            }),
            (Some(health), Some(open)) if health < open.health => {
                open.health = health;
                open.reason.clone_from(&transition.reason);
                open.message.clone_from(&transition.message);
            }
            (None, Some(open)) if transition.health != Some(Health::Unknown) => {
                open.end = Some(transition.at.max(open.start));
            }
            _ => {}
        }
    }
    incidents
}

fn failing_health(transition: &Transition) -> Option<Health> {
    transition.health.filter(|health| match health {
        Health::Degraded | Health::Missing => true,
        Health::Unknown | Health::Progressing => transition.available == Status::False,
        Health::Suspended | Health::Healthy => false,
    })
}
