//! The rule language from its text: what is accepted, what each mistake is told, and that no text panics.
#![allow(clippy::unwrap_used, clippy::panic)]

mod checkpoint;
mod evaluate;
mod functions;
mod golden;
mod growth;
mod limits;
mod mutation;
mod operators;
mod row_patterns;

use whilst_query::check::{Environment, check_file};
use whilst_query::diagnostic::Diagnostic;
use whilst_query::program::Program;

const STORED: &str = include_str!("stored.drl");

fn environment() -> Environment {
    Environment { stored: check_file(STORED, &Environment::default()).unwrap().declared, ..Environment::default() }
}

fn check(text: &str) -> Result<Program, Vec<Diagnostic>> {
    check_file(text, &environment())
}
