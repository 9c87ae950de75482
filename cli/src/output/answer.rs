//! Answers that are printed whole, and not row by row.

use std::fmt::Display;
use std::io::{self, Write};

use clap::ValueEnum;
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::progress::Progress;
use crate::text::harmless_lines;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum AnswerFormat {
    #[value(alias = "table")]
    Text,
    #[value(alias = "jsonl")]
    Json,
}

impl AnswerFormat {
    pub fn print(self, answer: &(impl Display + Serialize)) -> Result<()> {
        if self == AnswerFormat::Text { print_text(answer) } else { print_json(answer) }
    }
}

pub fn print_text(text: impl Display) -> Result<()> {
    let text = harmless_lines(text.to_string().trim_end());
    Progress::clear();
    writeln!(io::stdout(), "{text}").map_err(Failure::output)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value).map_err(Failure::output)?).map_err(Failure::output)
}
