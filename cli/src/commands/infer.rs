//! `infer`.

use clap::Args;

use crate::failure::{Failure, Result};
use crate::input::{Inputs, Reading, Spec};
use crate::options::INPUT_HELP;
use crate::output::print_text;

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
