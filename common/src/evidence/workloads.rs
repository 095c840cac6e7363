//! What the counts of a workload hide: restarts, lost nodes, stopped controllers and too few pods.

use serde::{Deserialize, Serialize};

use super::{Judged, name, read, transient};
use crate::{
    Millis,
    judgement::Judgement,
    moment::Moment,
    verdict::{CONTROLLERS_STOPPED, FailingPod, Feedback, Health, Status},
    well_known::Values,
    workload::{Counts, Family},
};

pub(crate) const RESTARTING: &str = "Restarting";
pub(crate) const BELOW_MINIMUM: &str = "BelowMinimum";
pub(crate) const NODE_NOT_READY: &str = "NodeNotReady";

/// A running container that has failed often, and soon after it last started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Restarts {
    pub pod: FailingPod,
    pub count: i64,
    pub out_of_memory: bool,
    /// When its present run will have lasted long enough to be believed.
    pub until: Millis,
}

pub(super) fn judge(
    family: Family,
    feedback: &Feedback,
    min_ready: Option<u32>,
    mut base: Judgement,
    moment: &Moment,
) -> Judged {
    if feedback.flag(name::CONTROLLERS_STOPPED) {
        let message =
            "its status is frozen: the Lease kube-system/kube-controller-manager has expired";
        return Ok(Judgement::new(
            Health::Unknown,
            CONTROLLERS_STOPPED,
            message.into(),
        ));
    }
    if let Some(restarts) = read::<Restarts>(feedback, name::RESTARTS)?
        && !base.has_lasting_fault()
        && moment.is_before(restarts.until)
    {
        let serves = base.statuses()[0] == Status::True;
        base = base.overruled_by(restarts.judgement().standing(serves, false));
    }
    let Family::Counted(shape) = family else {
        return Ok(base);
    };
    let Some(counts) = Counts::read(shape, feedback) else {
        return Ok(base);
    };
    let lost = feedback.number(name::PODS_ON_LOST_NODES);
    base = match lost {
        Some(pods) => on_lost_nodes(pods, &counts, base),
        None => base,
    };
    if let Some(least) = min_ready.map(i64::from) {
        base = below_minimum(least, &counts, base);
    }
    Ok(
        match counts.wanted == 0 && counts.observed && lost.is_none() {
            true => base.wanting_no_pods(),
            false => base,
        },
    )
}

impl Restarts {
    fn judgement(self) -> Judgement {
        let pod = self.pod.printable();
        let ending = match (self.out_of_memory, pod.exit_code) {
            (true, _) => "ran out of memory".into(),
            (false, Some(code)) => format!("exited with code {code}"),
            (false, None) => "failed".into(),
        };
        let message = format!(
            "container {} has restarted {} times, and last {ending} ({})",
            pod.container,
            self.count,
            pod.place()
        );
        Judgement::new(Health::Degraded, RESTARTING, message).with(|detail| detail.pod = Some(pod))
    }
}

/// A node that goes NotReady leaves a DaemonSet's `desiredNumberScheduled`, so the set looks whole.
fn on_lost_nodes(pods: i64, counts: &Counts, base: Judgement) -> Judgement {
    if counts.wanted == 0 {
        let message = "no pod of it is left on a node that is ready".into();
        return base.overruled_by(transient(NODE_NOT_READY, message));
    }
    let message = match pods {
        1 => "a node that runs it is not ready, and its counts leave that node out".into(),
        _ => format!("{pods} nodes that run it are not ready, and its counts leave them out"),
    };
    base.warned(NODE_NOT_READY, &message)
}

fn below_minimum(least: i64, counts: &Counts, base: Judgement) -> Judgement {
    let Counts { wanted, ready, .. } = *counts;
    if wanted.min(ready) >= least {
        base
    } else if base.health == Health::Degraded {
        // The fault that keeps pods from being ready tells more than their number.
        base.standing(false, false)
            .with(|detail| detail.partly_serving = false)
    } else if wanted < least && counts.ever_observed() {
        let message = format!("it wants {wanted} pods, and at least {least} must be ready");
        base.overruled_by(Judgement::new(Health::Degraded, BELOW_MINIMUM, message))
    } else {
        let message = format!("{ready} pods are ready, and at least {least} must be");
        base.overruled_by(transient(BELOW_MINIMUM, message))
    }
}
