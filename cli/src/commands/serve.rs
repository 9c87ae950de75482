//! `serve`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use whilst_serve::{ErrorKind, Level, Log, Server};

use crate::failure::{Failure, Result, Status};
use crate::interrupt::{Hangup, Interrupt};
use crate::messages;

/// How long a signal may go unheeded.
const TURN: Duration = Duration::from_millis(20);

/// Run sources, monitors and sinks over a store, as one TOML file says: streams in, alerts out, and a live page
///
/// Rows come from files, HTTP, syslog or Kafka, and matches go to webhooks or Kafka. Running the same command again is the
/// whole recovery procedure. SIGHUP reloads the file and the rules; if they are refused, the old ones go on.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst serve examples/serve/serve.toml
  whilst serve serve.toml --check")]
pub struct Serve {
    /// The TOML file. The paths in it count from its folder
    file: PathBuf,
    /// Only check the file, its rules and its secrets. Change nothing, and open no port
    #[arg(long)]
    check: bool,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let log = Log::new(|level, text| match level {
            Level::Plain => messages::say(text),
            Level::Note => messages::note(text),
            Level::Warning => messages::warn(text),
            Level::Error => messages::say(format_args!("error: {text}")),
        });
        if self.check {
            let census = whilst_serve::check(&self.file, &log)?;
            return writeln!(io::stdout(), "{} is sound: {census}", self.file.display()).map_err(Failure::output);
        }
        let (hangup, interrupt) = (Hangup::catch()?, Interrupt::catch()?);
        let mut server = Server::start(&self.file, &log)?;
        // Whatever is no terminal may be a log, which no secret must reach.
        let line = match server.page() {
            Some((address, token)) if io::stdout().is_terminal() => format!("listening on {address}#token={token}"),
            Some((address, _)) => format!("listening on {address}"),
            None => format!("serving {}", self.file.display()),
        };
        writeln!(io::stdout(), "{line}").ok();
        while !interrupt.came() && !server.has_failed_within(TURN) {
            if hangup.take() {
                server.reload(|| interrupt.came());
            }
        }
        Ok(server.stop()?)
    }
}

impl From<whilst_serve::Error> for Failure {
    fn from(error: whilst_serve::Error) -> Self {
        let status = match error.kind {
            ErrorKind::Usage => Status::Usage,
            ErrorKind::Input => Status::Input,
            ErrorKind::Store => Status::Store,
        };
        Failure { rendered: error.is_rendered(), ..Failure::new(status, error.to_string()) }
    }
}
