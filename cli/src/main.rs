//! The `whilst` command. It uses only the library's public API.
//!
//! `commands` parses the command line. A command gets its `rules` ready, has `input` turn files into commits, and hands
//! what the library finds to `output`, or to `messages` and `progress` if it is not data.

mod commands;
mod failure;
mod input;
mod interrupt;
mod messages;
mod options;
mod output;
mod pipe;
mod progress;
mod rules;
mod text;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let Err(failure) = commands::Whilst::parse().run() else { return ExitCode::SUCCESS };
    messages::failure(&failure);
    ExitCode::from(commands::exit_status(failure.status))
}
