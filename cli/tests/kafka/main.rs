//! `whilst serve` with a real Kafka broker, which the script `broker` starts on loopback. That needs Java, and Maven the first time.
//!
//! `WHILST_DISASTERS=n` kills or freezes a server so many times in each test of that, and `WHILST_SEED` repeats their choices.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper that fails should fail its test")]

mod cluster;
mod groups;
#[allow(dead_code, reason = "the other tests of the server use the rest")]
#[path = "../serve/receiver.rs"]
mod receiver;
#[allow(dead_code, reason = "the other tests of the binary use the rest")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
mod shop;
mod sinks;
mod sources;
#[allow(dead_code, reason = "the other tests of the server use the rest")]
#[path = "../serve/wire.rs"]
mod wire;
