//! The `whilst` command. It uses only the library's public API.

mod commands;
mod failure;
mod input;
mod interrupt;
mod output;

use std::process::ExitCode;

use clap::Parser;

use failure::Status;
use output::report;

fn main() -> ExitCode {
    let Err(failure) = commands::Whilst::parse().run() else { return ExitCode::SUCCESS };
    report::Progress::clear();
    match failure.status {
        Status::OutputClosed => {}
        _ if failure.rendered => report::say(&failure.message),
        _ => report::say(format_args!("error: {}", failure.message)),
    }
    ExitCode::from(failure.status as u8)
}
