//! `/metrics`, worked out at each scrape. No series is kept, so none outlives what it describes.

mod fleet;
mod hub;
mod series;

use self::series::Scrape;
use crate::{
    alerts::{Firing, Receivers},
    counters::Counters,
    mirror::{Fleet, Mirror},
    store::{Store, StoreError},
    trust::Trust,
    writer::Writer,
};

/// What metrics are read from.
pub struct Sources<'a> {
    pub store: &'a Store,
    pub mirror: &'a Mirror,
    pub writer: &'a Writer,
    pub trust: &'a Trust,
    pub receivers: &'a Receivers,
    pub firing: &'a Firing,
    pub counters: &'a Counters,
}

/// For a caller with a scope: what they see of the fleet, and no figure that counts the rest.
pub fn scrape_within(fleet: &Fleet, firing: usize) -> Result<String, std::fmt::Error> {
    let mut scrape = Scrape::default();
    describe_firing(firing, &mut scrape);
    fleet::describe(fleet, &mut scrape);
    scrape.encode()
}

fn describe_firing(count: usize, scrape: &mut Scrape) {
    scrape
        .gauge("alerts_firing", "Alerts that fire")
        .is(count as f64);
}

/// In the OpenMetrics format. Unless the mirror is `synced`, the fleet is left out.
pub async fn scrape(sources: &Sources<'_>, synced: bool) -> Result<String, std::fmt::Error> {
    let mut scrape = Scrape::default();
    let store_answers = synced && alerts(sources, &mut scrape).await.is_ok();
    if store_answers {
        fleet::describe(&sources.mirror.read(), &mut scrape);
    }
    let store_up = store_answers && !sources.writer.lease().given_up.is_cancelled();
    scrape
        .gauge(
            "hub_store_up",
            "Whether this hub can read and write its database",
        )
        .is(u8::from(store_up));
    hub::describe(sources, &mut scrape);
    scrape.encode()
}

async fn alerts(sources: &Sources<'_>, scrape: &mut Scrape) -> Result<(), StoreError> {
    let firing = sources
        .firing
        .read(sources.store, sources.mirror, sources.receivers);
    describe_firing(firing.await?.len(), scrape);
    let mut conn = sources.store.read().await?;
    let waiting = scrape.gauge(
        "alerts_waiting",
        "Notices that a receiver has still to take",
    );
    for receiver in &sources.receivers.all {
        let count = conn.count_outbox(&receiver.key).await?;
        waiting.add([("receiver", &receiver.name)], count as f64);
    }
    Ok(())
}
