//! `advance`.

use std::path::PathBuf;

use clap::Args;
use whilst::{ErrorKind, Timestamp};

use crate::failure::{Failure, Result};
use crate::messages;
use crate::options::{stores, time};

/// Record that every event before a time has been appended
///
/// Deadlines before it are then decided. A monitor prints what follows when it next runs.
#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  whilst advance db 2026-01-06T00:00:00Z\n  whilst advance db now")]
pub struct Advance {
    /// The store's folder
    store: PathBuf,
    /// A time, or `now`
    #[arg(value_parser = time)]
    time: Timestamp,
    /// Allow a time past the machine clock. It cannot be taken back
    #[arg(long)]
    force: bool,
}

impl Advance {
    pub fn run(self) -> Result<()> {
        let mut write = stores().open(&self.store)?.write();
        if self.force {
            write.force_advance(self.time)
        } else {
            write.advance(self.time)
        }
        match write.commit() {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => Err(Failure::usage(format!(
                "{} is past the machine clock, and every event before it would be late; give --force if that is meant",
                self.time
            ))),
            done => Ok(done.map(|_| messages::say(format_args!("advanced to {}", self.time)))?),
        }
    }
}
