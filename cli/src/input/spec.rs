//! An input as the command line names it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::bytes::{Raw, Window};
use super::options::Reading;
use crate::failure::Failure;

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

pub fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "drl")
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
