//! An input as the command line names it, and the options for reading it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clap::Args;
use encoding_rs::Encoding;

use super::bytes::{Raw, Window};
use super::cells::{DateOrder, DecimalMark};
use super::rows::InputFormat;
use crate::failure::Failure;

/// How inputs are written.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Reading inputs")]
pub struct Reading {
    /// The column or key that names each row's type
    #[arg(long, value_name = "NAME", default_value = "@type")]
    pub type_field: String,
    /// The format of the inputs [default: told from their first lines]
    #[arg(long, value_name = "FORMAT", hide_possible_values = false)]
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

/// `PATH`, `Type=PATH` or `Type@stream=PATH`.
#[derive(Debug, Clone)]
pub struct Spec {
    pub type_name: Option<String>,
    pub stream: Option<String>,
    /// None for standard input.
    pub path: Option<PathBuf>,
}

impl From<OsString> for Spec {
    fn from(argument: OsString) -> Self {
        let path = |path: &Path| (path != Path::new("-")).then(|| path.to_owned());
        let labelled = argument.to_str().filter(|text| !Path::new(text).exists()).and_then(|text| {
            let (label, rest) = text.split_once('=')?;
            let (name, stream) = label.split_once('@').map_or((label, None), |(name, stream)| (name, Some(stream)));
            let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_');
            is_name.then(|| Spec { type_name: given(name), stream: stream.and_then(given), path: path(rest.as_ref()) })
        });
        labelled.unwrap_or_else(|| Spec { type_name: None, stream: None, path: path(argument.as_ref()) })
    }
}

impl Spec {
    /// Its name in messages.
    pub fn label(&self) -> String {
        self.path.as_ref().map_or_else(|| "standard input".to_owned(), |path| path.display().to_string())
    }

    /// The file's name up to its first dot.
    pub fn stem(&self) -> Option<&str> {
        self.path.as_ref()?.file_name()?.to_str()?.split('.').next()
    }

    /// The size of a file. A pipe has none.
    pub fn size(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    pub fn open(&self, reading: &Reading, follow: bool, progress: &Arc<AtomicU64>) -> io::Result<Window> {
        let raw = match &self.path {
            Some(path) => Raw::open(path, follow, Arc::clone(progress))?,
            None => Raw::stdin(),
        };
        Ok(Window::new(raw, reading.encoding))
    }

    pub fn unreadable(&self, error: &io::Error) -> Failure {
        Failure::input(format!("cannot read {}: {error}", self.label()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equals_sign_in_a_folder_is_not_a_label() {
        let parts = |text: &str| {
            let spec = Spec::from(OsString::from(text));
            (spec.type_name.clone().unwrap_or_default(), spec.stream.clone().unwrap_or_default(), spec.label())
        };
        assert_eq!(parts("Ack@ATM stream=a=b.csv"), ("Ack".into(), "ATM stream".into(), "a=b.csv".into()));
        assert_eq!(parts("logs/day=1/a.csv"), (String::new(), String::new(), "logs/day=1/a.csv".into()));
        assert_eq!(parts("Ack=-"), ("Ack".into(), String::new(), "standard input".into()));
    }
}
