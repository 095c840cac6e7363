//! The side of a hub that agents talk to.

mod admission;
mod enrolment;
mod judge;
mod peer;
mod registrar;
mod server;
mod services;
mod session;
mod threads;
mod unseen;

pub use self::{admission::Admission, server::serve, services::Services, threads::Threads};
