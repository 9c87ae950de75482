//! Tests of the log through its API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod crash;
mod damage;
mod random;
mod sim;
mod support;
