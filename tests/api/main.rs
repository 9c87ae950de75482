//! The public API, as a program that embeds it sees it.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bursts;
mod clocks;
mod corrections;
mod edits;
mod episodes;
mod evaluator;
mod facts;
mod gaps;
mod manual;
mod meaning;
mod monitors;
mod plugins;
mod recipes;
mod recovery;
mod row_patterns;
mod rule_files;
mod runs;
mod sessions;
mod slices;
mod strays;
mod support;
mod surface;
mod types;
mod upkeep;
mod writes;
