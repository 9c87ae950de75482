//! `shell`.
//!
//! The shell keeps rule text and settings, and runs each question as a `whilst` command in a process of its own. So an
//! answer is what that command would give, Ctrl-C stops it wherever it is, and the store is not open in between.

mod complete;
mod dot;
mod editor;
mod job;
mod script;
mod session;

use std::io::{self, BufRead, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::PathBuf;

use clap::Args;

use crate::failure::{Failure, Result, Status};
use crate::input::decode_file;
use crate::messages;
use editor::Editor;
pub use job::{exit_status, is_job};
use session::Session;

/// More than any rule text may have.
const MAX_ENTRY: usize = 8 << 20;

/// Ask questions of a store, one after another
///
/// Type conditions as for `query -e`, or paste rule text. `.help` lists the shell's own commands.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst shell db
  printf '.load timeout.drl\\n.replay --count\\n' | whilst shell db")]
pub struct Shell {
    /// The store's folder
    store: PathBuf,
}

impl Shell {
    pub fn run(self) -> Result<()> {
        let is_typed = io::stdin().is_terminal();
        let session = Session::open(&self.store, is_typed)?;
        if is_typed { converse(session) } else { follow_script(session) }
    }
}

fn converse(mut session: Session) -> Result<()> {
    let mut editor = Editor::new()?;
    messages::say("Type conditions, such as `$e : Type( field > 5 )`. Tab completes, and .help says more.");
    while let Some(entry) = editor.read(session.vocabulary())? {
        if enter(&mut session, &entry, &mut None).is_break() {
            break;
        }
    }
    Ok(())
}

/// A script goes on after an error, and ends with the status of the last one.
fn follow_script(mut session: Session) -> Result<()> {
    let (mut entry, mut failed) = (String::new(), None);
    loop {
        let line = read_line(MAX_ENTRY.saturating_sub(entry.len()))?;
        entry.extend(line.as_deref());
        if line.is_some() && script::is_unfinished(&entry) {
            entry.push('\n');
        } else if enter(&mut session, &std::mem::take(&mut entry), &mut failed).is_break() || line.is_none() {
            return failed.map_or(Ok(()), |status| Err(Failure::new(status, "a statement above has failed")));
        }
    }
}

fn read_line(room: usize) -> Result<Option<String>> {
    let refuse = |reason: &dyn std::fmt::Display| Failure::usage(format!("cannot read standard input: {reason}"));
    let mut line = Vec::new();
    io::stdin().lock().take(room as u64 + 1).read_until(b'\n', &mut line).map_err(|error| refuse(&error))?;
    if line.len() > room {
        return Err(refuse(&format_args!("a statement is longer than {} MiB", MAX_ENTRY >> 20)));
    }
    let (text, _) = decode_file(&line).ok_or_else(|| refuse(&"it is not UTF-8"))?;
    Ok((!line.is_empty()).then(|| text.trim_end().to_owned()))
}

fn enter(session: &mut Session, entry: &str, failed: &mut Option<Status>) -> ControlFlow<()> {
    for statement in script::statements(entry) {
        match session.obey(statement) {
            Ok(flow) => flow?,
            Err(failure) if failure.status == Status::OutputClosed => return ControlFlow::Break(()),
            Err(failure) => {
                messages::failure(&failure);
                *failed = Some(failure.status);
            }
        }
    }
    ControlFlow::Continue(())
}
