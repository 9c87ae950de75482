//! `ingest` and `infer`.

use std::path::PathBuf;

use clap::Args;

use super::rule_file::{Destination, RuleText};
use crate::failure::{Failure, Result};
use crate::input::{Inputs, Loading, Reading, Spec};
use crate::interrupt::Interrupt;
use crate::output::print_text;

pub const INPUT_HELP: &str = "PATH, Type=PATH or Type@stream=PATH, in CSV, JSON or plain text; - is standard input";

/// Append files to a store, creating it if need be
///
/// A file is read once: the same command after a crash, or after the file has grown or been mended, adds just what is
/// missing.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst ingest db --rules timeout.drl Order=orders.csv Ack=acks.csv
  whilst ingest db Login@vpn=vpn.jsonl.gz --on-error skip
  whilst events old | whilst ingest db --rules timeout.drl -")]
pub struct Ingest {
    /// The store's folder
    store: PathBuf,
    #[arg(value_name = "INPUT", required = true, help = INPUT_HELP)]
    inputs: Vec<Spec>,
    /// A rule file that declares the types [default: the store's types, else inferred ones]
    #[arg(long, value_name = "RULES")]
    rules: Option<PathBuf>,
    /// Leave every `then` part unread, so that it may hold any Java
    #[arg(long)]
    skip_actions: bool,
    #[command(flatten)]
    loading: Loading,
}

impl Ingest {
    pub fn run(self) -> Result<()> {
        let text = self.rules.map(|path| RuleText::read(&path, self.skip_actions)).transpose()?;
        let mut inputs = Inputs::open(self.inputs, &self.loading.reading, false)?;
        let (destination, rules) = Destination::plan(Some(&self.store), text.as_ref(), &mut inputs)?;
        let store = destination.open(rules.as_ref())?;
        let interrupt = Interrupt::catch()?;
        inputs.feed(&store, Some(&self.store), rules.as_ref(), &self.loading)?.run(Some(&interrupt))?;
        drop(store);
        interrupt.obey();
        Ok(())
    }
}

/// Write the `declare` block for a file
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  whilst infer Order=orders.csv Ack=acks.csv > timeout.drl")]
pub struct Infer {
    #[arg(value_name = "INPUT", required = true, help = INPUT_HELP)]
    inputs: Vec<Spec>,
    #[command(flatten)]
    reading: Reading,
}

impl Infer {
    pub fn run(self) -> Result<()> {
        match Inputs::open(self.inputs, &self.reading, false)?.infer(&[])? {
            text if text.is_empty() => Err(Failure::input("there is no row to infer a type from")),
            text => print_text(text),
        }
    }
}
