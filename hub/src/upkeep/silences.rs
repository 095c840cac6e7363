//! Deletes silences a day after their end. Incidents keep what they need of them.

use std::time::Duration;

use tokio::time::sleep;
use vitals_common::{
    Millis,
    api::{Caller, Role, Source},
    definition::Kind,
};

use crate::definitions::{Definitions, Which};

const LOOK_EVERY: Duration = Duration::from_secs(60);
const KEPT_FOR: Millis = 24 * 3_600_000;
/// As the audit log names it. No token's name has a space.
const ACTOR: &str = "the hub";

pub async fn forget_silences(definitions: &Definitions) {
    let actor = Caller::unscoped(ACTOR, Role::Admin);
    loop {
        let old: Vec<_> = {
            let fleet = definitions.mirror.read();
            let horizon = fleet.moment.now - KEPT_FOR;
            let old = fleet.catalog.silences.iter().filter(|silence| {
                silence.defined.source == Source::Api
                    && silence.defined.changed_at < horizon
                    && silence.timetable.window(horizon).is_none()
            });
            old.map(|silence| silence.defined.name.clone()).collect()
        };
        for name in old {
            // Another hub may have been first.
            let _ = (definitions.delete(
                &Which::one(Kind::Silence, &name),
                (&actor, Source::Api),
                false,
            ))
            .await;
        }
        sleep(LOOK_EVERY).await;
    }
}
