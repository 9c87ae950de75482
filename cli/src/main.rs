//! The `whilst` command. It uses only the library's public API.

mod commands;
mod failure;
mod input;
mod interrupt;
mod output;

use std::process::ExitCode;

use clap::Parser;

use output::report;

fn main() -> ExitCode {
    let Err(failure) = commands::Whilst::parse().run() else { return ExitCode::SUCCESS };
    report::failure(&failure);
    ExitCode::from(commands::exit_status(failure.status))
}
