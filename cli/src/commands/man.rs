//! `man`.

use std::path::PathBuf;

use clap::{Args, Command};

use crate::failure::{Failure, Result};
use crate::input::check_output;

/// Write the manual pages into a folder
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  whilst man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder; it is created if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Man {
    pub fn run(self, whilst: Command) -> Result<()> {
        check_output(&self.folder.join("whilst.1"), &[])?;
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(whilst, &self.folder))
            .map_err(Failure::output)
    }
}
