//! `completions`.

use std::io::{self, Write};

use clap::{Args, Command};
use clap_complete::Shell;

use crate::failure::{Failure, Result};

/// Print a shell's completion script
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  whilst completions bash > ~/.local/share/bash-completion/completions/whilst")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut whilst: Command) -> Result<()> {
        // The generator panics if it cannot write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut whilst, "whilst", &mut script);
        io::stdout().write_all(&script).map_err(Failure::output)
    }
}
