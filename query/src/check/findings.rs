//! What the check of a file gives beside its rules: errors, warnings, parameters and regular expressions.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::term::EnumId;
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::{Extent, Regex};
use crate::limits;
use crate::program::Parameter;

pub type Checked<T> = Result<T, Diagnostic>;

/// What the rules of a file add to, and draw on, together.
pub struct Findings {
    pub parameters: Vec<Parameter>,
    pub warnings: Vec<Diagnostic>,
    pub regexes: HashMap<(String, Extent), Arc<Regex>>,
    /// The enums whose places the rules take as numbers.
    pub numbered: BTreeSet<EnumId>,
    large_regexes: usize,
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
            large_regexes: 0,
            work: limits::work(text_bytes),
        }
    }

    /// A file may have only so many regular expressions.
    pub fn count_regex(&mut self, is_large: bool, span: Span) -> Checked<()> {
        self.large_regexes += usize::from(is_large);
        let (all, large) = (limits::REGEXES, limits::LARGE_REGEXES);
        if self.regexes.len() >= all || self.large_regexes > large {
            let message = format!("rules have at most {all} regular expressions, {large} of them large");
            return Err(Diagnostic::error(span, message).with_help("run the rules in several parts"));
        }
        Ok(())
    }
}

pub fn wrong_regex(span: Span, reason: &str) -> Diagnostic {
    Diagnostic::error(span, format!("this regular expression is wrong: {reason}"))
}
