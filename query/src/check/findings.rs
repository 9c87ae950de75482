//! What the check of a file gives beside its rules: errors, warnings, parameters and regular expressions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::term::EnumId;
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::{Extent, Regex};
use crate::limits;
use crate::program::{Parameter, TypeId};
use crate::syntax::ast::Name;

pub type Checked<T> = Result<T, Diagnostic>;

/// What the rules of a file add to, and draw on, together.
pub struct Findings {
    pub parameters: Vec<Parameter>,
    pub warnings: Vec<Diagnostic>,
    pub regexes: HashMap<(String, Extent), Arc<Regex>>,
    /// The enums whose places the rules take as numbers.
    pub numbered: BTreeSet<EnumId>,
    /// Where held objects are compared by value: their type, and whether sequence numbers come first.
    pub by_value: Vec<(TypeId, Span, bool)>,
    large_regexes: usize,
    regex_bytes: usize,
    /// What is left of [`limits::work`].
    pub work: usize,
}

impl Findings {
    pub fn new(text_bytes: usize) -> Self {
        Findings {
            parameters: Vec::new(),
            warnings: Vec::new(),
            regexes: HashMap::new(),
            numbered: BTreeSet::new(),
            by_value: Vec::new(),
            large_regexes: 0,
            regex_bytes: 0,
            work: limits::work(text_bytes),
        }
    }

    /// A file may have only so many large regular expressions.
    pub fn count_regex(&mut self, is_large: bool, span: Span) -> Checked<()> {
        self.large_regexes += usize::from(is_large);
        if self.large_regexes > limits::LARGE_REGEXES {
            return Err(too_many(span, &format!("have at most {} large regular expressions", limits::LARGE_REGEXES)));
        }
        Ok(())
    }

    /// Nor may all of them together be too large.
    pub fn add_regex(&mut self, regex: &Regex, span: Span) -> Checked<()> {
        self.regex_bytes += regex.bytes();
        if self.regex_bytes > limits::ALL_REGEX_BYTES {
            let most = limits::ALL_REGEX_BYTES >> 30;
            return Err(too_many(span, &format!("have at most {most} GiB of compiled regular expressions")));
        }
        self.count_regex(regex.is_large(), span)
    }
}

fn too_many(span: Span, limit: &str) -> Diagnostic {
    Diagnostic::error(span, format!("rules {limit}")).with_help("run the rules in several parts")
}

pub fn too_deep(name: &Name) -> Diagnostic {
    let message = format!("with `{}` spelled out, this is nested more than {} deep", name.text, limits::DEPTH);
    Diagnostic::error(name.span, message).with_help("nothing can call or extend itself, not even through others")
}

pub fn wrong_regex(span: Span, reason: &str) -> Diagnostic {
    Diagnostic::error(span, format!("this regular expression is wrong: {reason}"))
}

pub fn read_only(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this cannot be changed")
        .with_help("an action can change its own variables, and the fields of what a pattern binds or `new` makes")
}

pub fn no_effect(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this does nothing").with_help("to report a value, write `System.out.println( … )`")
}
