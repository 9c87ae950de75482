//! Rule text, from a file or the command line, and the types that it needs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use regex::Regex;
use whilst::{ErrorKind, Rules, Store, TypeInfo};

use super::options::stores;
use crate::failure::{Failure, Result};
use crate::input::{Inputs, Spec, check_annotations, decode_file};
use crate::output::report;

/// Of a test file. The library allows rule text a quarter of this, which may take twice its size in UTF-16.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct RuleText {
    name: String,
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
    let (text, western) = decode_file(&bytes).ok_or_else(|| refuse(&"it is not UTF-8; save it in that encoding"))?;
    if western {
        report::warn(format_args!("{} is not UTF-8, and is read as Windows-1252", path.display()));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl RuleText {
    pub fn read(path: &Path, skip_actions: bool) -> Result<Self> {
        Ok(RuleText { name: path.display().to_string(), text: read_text(path)?, bare_conditions: false, skip_actions })
    }

    pub fn conditions(text: String) -> Self {
        RuleText { name: "-e".to_owned(), text, bare_conditions: true, skip_actions: false }
    }

    /// Checks it as a view of these types, and prints its warnings.
    pub fn compile(&self, types: Vec<TypeInfo>) -> Result<Rules> {
        let builder = Rules::builder().file_name(&self.name).types(types).skip_actions(self.skip_actions);
        let rules =
            if self.bare_conditions { builder.compile_conditions(&self.text) } else { builder.compile(&self.text) }?;
        rules.declared_types().into_iter().try_for_each(check_annotations)?;
        rules.warnings().iter().for_each(report::say);
        Ok(rules)
    }

    /// Text that uses a type which is yet to be inferred does not compile, so its own types are found by a search.
    fn declared_names(&self) -> Vec<String> {
        let pattern = Regex::new(r#"//.*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|(?-u:\b)declare\s+([^\s@/]+)"#);
        let found = pattern.iter().flat_map(|pattern| pattern.captures_iter(&self.text));
        found.filter_map(|groups| Some(groups.get(1)?.as_str().rsplit('.').next()?.to_owned())).collect()
    }
}

/// A store that may not exist yet, and the types that a command will declare in it. Nothing is created or changed
/// until the rules are known to be right.
pub struct Destination<'a> {
    /// None for a temporary store.
    path: Option<&'a Path>,
    existing: Option<Store>,
    inferred: Option<Rules>,
}

impl<'a> Destination<'a> {
    /// Infers the types that neither the store nor the rules have, and checks the rules.
    pub fn plan(path: Option<&'a Path>, text: Option<&RuleText>, inputs: &mut Inputs) -> Result<(Self, Option<Rules>)> {
        let existing = match path.map(|path| stores().open(path)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            opened => opened.transpose()?,
        };
        path.filter(|_| existing.is_none()).map_or(Ok(()), check_new_store)?;
        let mut types = existing.as_ref().map(Store::types).transpose()?.unwrap_or_default();
        let mut known = text.map(RuleText::declared_names).unwrap_or_default();
        known.extend(types.iter().map(|info| info.name().to_owned()));
        let declarations = inputs.infer(&known)?;
        let mut inferred = None;
        if !declarations.is_empty() {
            report::note(format_args!("inferred from the input:\n{declarations}"));
            types =
                inferred.insert(Rules::builder().file_name("inferred").types(types).compile(&declarations)?).types();
        }
        let rules = text.map(|text| text.compile(types)).transpose();
        if rules.is_err() && inferred.is_some() {
            report::note(
                "an input's type is named after its file, unless you write Type=PATH. For a field that no row has \
                 shown yet, put the declaration above in a rule file, and add the field",
            );
        }
        let rules = rules?;
        if let Some((rules, inferred)) = rules.as_ref().filter(|rules| rules.iter().len() > 0).zip(inferred.as_ref()) {
            for info in inferred.declared_types().iter().filter(|info| rules.streams(info.name()).is_empty()) {
                report::warn(format_args!(
                    "the rules do not read `{}`; is its name spelled as they spell it?",
                    info.name()
                ));
            }
        }
        Ok((Destination { path, existing, inferred }, rules))
    }

    pub fn open(self, rules: Option<&Rules>) -> Result<Store> {
        let store = match (self.existing, self.path) {
            (Some(store), _) => store,
            (None, Some(path)) => stores().create(path)?,
            (None, None) => stores().temporary()?,
        };
        self.inferred.iter().chain(rules).try_for_each(|rules| store.declare(rules))?;
        Ok(store)
    }

    pub fn existing(&self) -> Option<&Store> {
        self.existing.as_ref()
    }
}

/// When the store is left out, the next argument lands in its place.
fn check_new_store(path: &Path) -> Result<()> {
    let spec = Spec::from(path.as_os_str().to_owned());
    if spec.size().is_none() {
        return Ok(());
    }
    Err(Failure::usage(format!("{} names a file, but the store's folder belongs in its place", path.display())))
}
