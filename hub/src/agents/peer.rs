use std::{net::SocketAddr, sync::atomic::AtomicBool};

use tokio::sync::Notify;

use crate::trust::Holder;

/// The other end of a connection.
pub struct Peer {
    pub address: SocketAddr,
    /// `None` if it showed no certificate.
    pub holder: Option<Holder>,
    pub streaming: AtomicBool,
    pub stream_ended: Notify,
}
