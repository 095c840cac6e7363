//! Raises and delivers alerts. Of several hubs, one is the leader. An alert's state and its notices
//! are committed together, so a restart or a change of leader neither loses nor repeats one.

mod config;
mod deciding;
mod delivery;
mod firing;
mod payload;
mod receivers;
mod request;
mod survey;
mod trial;

use futures::future::join_all;
use tokio::sync::watch;

pub use self::{
    config::{AlertConfig, Destination, ReceiverConfig},
    firing::Firing,
    receivers::Receivers,
};
use crate::{mirror::Mirror, store::Store, writer::Writer};

/// What alerts need of the hub.
pub struct Services<'a> {
    pub store: &'a Store,
    pub mirror: &'a Mirror,
    pub writer: &'a Writer,
    pub receivers: &'a Receivers,
}

/// Never returns.
pub async fn run(hub: &Services<'_>) {
    // Carries this hub's lease after each round that it led.
    let rounds = watch::Sender::new(0);
    let receivers = hub.receivers.all.iter();
    let delivering =
        join_all(receivers.map(|receiver| delivery::serve(hub, receiver, rounds.subscribe())));
    tokio::join!(deciding::run(hub, &rounds), delivering);
}
