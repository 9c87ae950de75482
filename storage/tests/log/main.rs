//! Tests of the log through its API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod crash;
mod damage;
mod formats;
mod opening;
mod processes;
mod pruning;
mod random;
mod retention;
mod sim;
mod support;
#[cfg(feature = "text")]
mod text;
mod types;
mod writing;
