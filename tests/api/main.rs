//! The public API, as a program that embeds it sees it.
#![allow(clippy::unwrap_used)]

mod clocks;
mod evaluator;
mod monitors;
mod plugins;
mod recovery;
mod runs;
mod sessions;
mod slices;
mod support;
mod upkeep;
mod writes;
