//! Rule text, from a file or the command line.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use whilst::{Rules, TypeInfo};

use crate::failure::{Failure, Result};
use crate::input::{check_annotations, decode_file};
use crate::messages;
use crate::text::counted;

/// Of a test file. The library allows rule text a quarter of this, which may take twice its size in UTF-16.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct RuleText {
    /// None for conditions on the command line.
    pub(super) path: Option<PathBuf>,
    text: String,
    bare_conditions: bool,
    skip_actions: bool,
}

/// A rule file or a test file, in whatever encoding and with whatever line ends it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    let refuse = |reason: &dyn std::fmt::Display| Failure::usage(format!("cannot read {}: {reason}", path.display()));
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(|e| refuse(&e))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(&"it is too large: a rule file can have 4 MiB, and a test file 16 MiB"));
    }
    let (text, guessed) = decode_file(&bytes).ok_or_else(|| refuse(&"it is not UTF-8; save it in that encoding"))?;
    if let Some(encoding) = guessed {
        messages::warn(format_args!("{} is not UTF-8, and is read as {encoding}", path.display()));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl RuleText {
    pub fn read(path: &Path, skip_actions: bool) -> Result<Self> {
        Ok(RuleText { path: Some(path.into()), text: read_text(path)?, bare_conditions: false, skip_actions })
    }

    pub fn conditions(text: String) -> Self {
        RuleText { path: None, text, bare_conditions: true, skip_actions: false }
    }

    /// Checks it as a view of these types, and prints its warnings.
    pub fn compile(&self, types: Vec<TypeInfo>) -> Result<Rules> {
        let name = self.path.as_ref().map_or_else(|| "-e".to_owned(), |path| path.display().to_string());
        let builder = Rules::builder().file_name(&name).types(types).skip_actions(self.skip_actions);
        let rules =
            if self.bare_conditions { builder.compile_conditions(&self.text) } else { builder.compile(&self.text) }?;
        rules.declared_types().into_iter().try_for_each(check_annotations)?;
        rules.warnings().iter().for_each(messages::say);
        Ok(rules)
    }

    pub(super) fn declared_names(&self) -> Vec<String> {
        whilst_io::declared_names(&self.text)
    }
}

/// Such as "1 rule and 2 queries".
pub fn census(rules: &Rules) -> String {
    let queries = rules.iter().filter(|rule| rule.is_query()).count() as u64;
    let others = rules.iter().len() as u64 - queries;
    format!("{} and {}", counted(others, "rule", "rules"), counted(queries, "query", "queries"))
}

/// For a command that runs rules, and would pass over queries in silence.
pub fn warn_if_only_queries(rules: &Rules, path: &Path) {
    if rules.iter().all(|rule| rule.is_query()) {
        messages::warn(format_args!("{} has no enabled rule; `whilst query` runs a query", path.display()));
    }
}
