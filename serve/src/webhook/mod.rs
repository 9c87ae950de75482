//! The webhook sink: at least once, in order, one request at a time.
//!
//! Its backlog is the monitor's stored lines after its `cursor`, so a dead receiver costs no memory. Each line of the `outbox`
//! may `settle`, is given its `body`, and is sent by the `client` until it is taken or `set_aside`.

mod alertmanager;
mod aside;
mod chat;
mod client;
mod corrections;
mod cursor;
mod delivery;
mod episodes;
mod outbox;
mod settle;

pub use delivery::deliver;
pub use outbox::Stored;
#[cfg(feature = "kafka")]
pub use outbox::{Line, Outbox};
