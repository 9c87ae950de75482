//! The options for reading inputs.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

use super::cells::{DateOrder, DecimalMark};
use super::rows::InputFormat;

/// Where in a store's folder skipped rows go.
pub const REJECTS: &str = "rejects.jsonl";

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum OnError {
    /// Stop with status 3; the rows before it are stored
    Stop,
    /// Write it to the rejects file, and go on
    Skip,
}

/// How inputs are stored.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Reading inputs")]
pub struct Loading {
    /// Read files from their start, even if the store has seen them
    #[arg(long)]
    pub again: bool,
    /// What a bad row does [default: stop; with --follow or --rejects, skip]
    #[arg(long, value_name = "ACTION")]
    on_error: Option<OnError>,
    /// Where skipped rows go [default: rejects.jsonl in the store; without one, whilst-rejects.jsonl]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Loading {
    /// Where bad rows go, if they are skipped. `home` is the store's folder, unless it is temporary.
    pub fn rejects(&self, home: Option<&Path>, follow: bool) -> Option<PathBuf> {
        let skips = self.on_error.map_or(follow || self.rejects.is_some(), |action| action == OnError::Skip);
        let usual = || home.map_or_else(|| "whilst-rejects.jsonl".into(), |home| home.join(REJECTS));
        skips.then(|| self.rejects.clone().unwrap_or_else(usual))
    }
}

/// How inputs are written.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Reading inputs")]
pub struct Reading {
    /// The column or key that names each row's type
    #[arg(long, value_name = "NAME", default_value = "@type")]
    pub type_field: String,
    /// The format of the inputs [default: told from their first lines]
    #[arg(long, value_name = "FORMAT")]
    pub input_format: Option<InputFormat>,
    /// The encoding of inputs without a byte-order mark, such as windows-1251 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// The decimal mark of numbers in text [default: told from each column]
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<DecimalMark>,
    /// How dates such as 02/03/2026 are written [default: told from each column]
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<DateOrder>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as utf-16le, latin1, gbk or euc-kr")
}
