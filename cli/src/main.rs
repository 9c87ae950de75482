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

/// Each commit frees megabytes that the next one needs again. By default glibc hands them back to the system in between,
/// and the page faults then take a twentieth of an ingest.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn keep_freed_memory() {
    use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
    // SAFETY: it only sets two limits of the allocator, and no other thread runs yet.
    unsafe {
        mallopt(M_MMAP_THRESHOLD, 8 << 20);
        mallopt(M_TRIM_THRESHOLD, 64 << 20);
    }
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_freed_memory();
    let Err(failure) = commands::Whilst::parse().run() else { return ExitCode::SUCCESS };
    messages::failure(&failure);
    ExitCode::from(commands::exit_status(failure.status))
}
