//! An input as the command line names it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use whilst_io::Input;

use crate::failure::{Failure, Result};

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
    /// The size of a file. A pipe has none.
    pub fn size(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    pub(super) fn into_input(self) -> Result<Input> {
        // It would be stored for good, as lines of text.
        if let Some(path) = self.path.as_deref().filter(|path| self.type_name.is_none() && is_rule_file(path)) {
            let mend = "`ingest` takes one after --rules";
            return Err(Failure::usage(format!("{} is a rule file, and not an input; {mend}", path.display())));
        }
        let input = self.path.map_or_else(Input::stdin, Input::file);
        let input = self.type_name.into_iter().fold(input, Input::type_name);
        Ok(self.stream.into_iter().fold(input, Input::stream))
    }
}

pub fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("drl") || end.eq_ignore_ascii_case("sql"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equals_sign_in_a_folder_is_not_a_label() {
        let parts = |text: &str| {
            let spec = Spec::from(OsString::from(text));
            (spec.type_name.unwrap_or_default(), spec.stream.unwrap_or_default(), spec.path)
        };
        assert_eq!(parts("Ack@ATM stream=a=b.csv"), ("Ack".into(), "ATM stream".into(), Some("a=b.csv".into())));
        assert_eq!(parts("logs/day=1/a.csv"), (String::new(), String::new(), Some("logs/day=1/a.csv".into())));
        assert_eq!(parts("Ack=-"), ("Ack".into(), String::new(), None));
    }
}
