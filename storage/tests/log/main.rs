//! Tests of the log through its API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod random;
mod support;
