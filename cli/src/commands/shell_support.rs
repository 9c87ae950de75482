//! `completions` and `man`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Whilst;
use crate::failure::{Failure, Result};

/// Print a shell's completion script
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  whilst completions bash > ~/.local/share/bash-completion/completions/whilst")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Whilst::command(), "whilst", &mut script);
        io::stdout().write_all(&script).map_err(Failure::output)
    }
}

/// Write the manual pages into a folder
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  whilst man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder; it is created if need be
    folder: PathBuf,
}

impl Man {
    pub fn run(self) -> Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Whilst::command(), &self.folder))
            .map_err(Failure::output)
    }
}
