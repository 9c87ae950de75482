//! Regular expressions. In rules they mean what they do in Java 17, or are refused. `@extract` has the `regex` crate's.
//!
//! A pattern is parsed into a tree, which is given to the `regex` crate's engine. That engine knows other line ends and
//! word boundaries than Java, and spells each Unicode class out in bytes, so it takes only the texts on which that makes
//! no difference. A slower machine takes the others. Both take time in proportion to the text.

mod classes;
mod extract;
mod machine;
mod parse;
mod replacement;
mod size;
mod tree;
mod words;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::{Input, meta};

use super::needle::Needle;
use crate::limits;
pub(crate) use extract::compile_extract;
use machine::{Machine, Slot};
use replacement::Replacement;
use size::{TOO_LARGE, check_length};
pub use tree::Extent;
use tree::{Anchor, Group, Node};
use words::Plain;

/// A pattern with no more states is sure to be small, so it is compiled only once a text needs it.
const FEW_STATES: usize = 1024;
/// About what a compiled pattern takes, and each of its states.
const BYTES: (usize, usize) = (4096, 64);

pub struct Regex {
    written: String,
    extent: Extent,
    groups: Vec<Group>,
    plain: Option<Plain>,
    needles: Vec<Needle>,
    bytes: usize,
    fast: OnceLock<Option<meta::Regex>>,
    /// Whether `fast` was too large with all of Unicode.
    knows_only_ascii: bool,
    /// Those that `fast` has only something like.
    anchors: Vec<Anchor>,
    machine: OnceLock<Option<Machine>>,
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

impl Regex {
    /// The error says what is wrong with it.
    pub(crate) fn compile(written: &str, extent: Extent) -> Result<Regex, String> {
        check_length(written)?;
        let (tree, groups) = parse::parse(written, extent)?;
        let (plain, states) = (Plain::of(&tree).filter(|_| extent == Extent::Whole), tree.states());
        let (fast, knows_only_ascii, bytes) = if states <= FEW_STATES {
            (OnceLock::new(), false, if plain.is_some() { written.len() } else { BYTES.0 + BYTES.1 * states })
        } else {
            let build = |only_ascii| Some((build_fast(&tree, only_ascii)?, only_ascii));
            let (fast, knows_only_ascii) = build(false).or_else(|| build(true)).ok_or(TOO_LARGE)?;
            let bytes = fast.memory_usage();
            (OnceLock::from(Some(fast)), knows_only_ascii, bytes)
        };
        let needles = match &plain {
            Some(plain) => vec![plain.needle.clone()],
            None => words::required(&tree).iter().map(|word| Needle::anywhere(word)).collect(),
        };
        let anchors = Anchor::INEXACT.into_iter().filter(|anchor| tree.has(*anchor)).collect();
        let (written, machine) = (written.to_owned(), OnceLock::new());
        Ok(Regex { written, extent, groups, plain, needles, bytes, fast, knows_only_ascii, anchors, machine })
    }

    pub(crate) fn written(&self) -> &str {
        &self.written
    }

    pub(crate) fn is_large(&self) -> bool {
        // It holds the pattern forwards and backwards.
        self.knows_only_ascii || self.bytes > 2 * limits::SMALL_REGEX_BYTES
    }

    /// About how much memory it takes once it is compiled.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each text that it matches has one of these, but for the case of ASCII letters. Empty if none are known.
    pub(crate) fn needles(&self) -> &[Needle] {
        &self.needles
    }

    pub fn is_match(&self, text: &str) -> bool {
        if let Some(plain) = &self.plain {
            return plain.is_match(text);
        }
        match self.fast_for(text) {
            Some(fast) => fast.is_match(text),
            None => self.machine().is_some_and(|machine| machine.search(text, 0, &mut [])),
        }
    }

    /// The error says what is wrong with it.
    pub(crate) fn check_replacement(&self, written: &str) -> Result<(), String> {
        Replacement::parse(written, &self.groups).map(drop)
    }

    /// As in Java, a wrong replacement fails only once it is needed.
    pub(super) fn replace_all(&self, text: &str, replacement: &str) -> Option<String> {
        let Ok(replacement) = Replacement::parse(replacement, &self.groups) else {
            return (!self.is_match(text)).then(|| text.to_owned());
        };
        let (mut replaced, mut rest) = (String::new(), 0);
        self.each_match(text, replacement.last_group(), |found, slots| {
            replaced += &text[rest..found.start];
            replacement.write(&mut replaced, |group| span(slots, group).map_or("", |span| &text[span]));
            rest = found.end;
        });
        Some(replaced + &text[rest..])
    }

    pub(super) fn split<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let (mut parts, mut rest) = (Vec::new(), 0);
        self.each_match(text, 0, |found, _| {
            if found.end > 0 {
                parts.push(&text[rest..found.start]);
                rest = found.end;
            }
        });
        parts.push(&text[rest..]);
        // Java drops the empty parts at the end.
        while !text.is_empty() && parts.last() == Some(&"") {
            parts.pop();
        }
        parts
    }

    /// Unlike the `regex` crate, Java finds an empty match right after one that is not empty.
    fn each_match(&self, text: &str, last_group: usize, mut found: impl FnMut(Range<usize>, &[Slot])) {
        let (fast, mut slots, mut from) = (self.fast_for(text), vec![None; 2 * last_group + 2], 0);
        while from <= text.len() {
            slots.fill(None);
            let is_found = match fast {
                Some(fast) => fast.search_slots(&Input::new(text).range(from..), &mut slots).is_some(),
                None => self.machine().is_some_and(|machine| machine.search(text, from, &mut slots)),
            };
            let Some(whole) = span(&slots, 0).filter(|_| is_found) else { break };
            let next = text[whole.end..].chars().next().map_or(1, char::len_utf8);
            from = whole.end + if whole.is_empty() { next } else { 0 };
            found(whole, &slots);
        }
    }

    /// There is none if it would be wrong on this text.
    #[inline]
    fn fast_for(&self, text: &str) -> Option<&meta::Regex> {
        let is_right =
            (!self.knows_only_ascii || text.is_ascii()) && self.anchors.iter().all(|anchor| anchor.is_exact_on(text));
        is_right.then(|| self.fast.get_or_init(|| build_fast(&self.tree()?, false)))?.as_ref()
    }

    fn machine(&self) -> Option<&Machine> {
        self.machine.get_or_init(|| Some(Machine::new(&self.tree()?, self.extent))).as_ref()
    }

    fn tree(&self) -> Option<Node> {
        parse::parse(&self.written, self.extent).ok().map(|(tree, _)| tree)
    }
}

fn build_fast(tree: &Node, only_ascii: bool) -> Option<meta::Regex> {
    let config = meta::Config::new().nfa_size_limit(Some(limits::REGEX_BYTES));
    meta::Builder::new().configure(config).build_from_hir(&tree.lower(only_ascii)).ok()
}

fn span(slots: &[Slot], group: usize) -> Option<Range<usize>> {
    Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get())
}

/// Uses a pattern that is only known at run time. One that is wrong gives `None`.
pub(super) fn with_regex<T>(written: &str, extent: Extent, apply: impl FnOnce(&Regex) -> T) -> Option<T> {
    const KEPT: usize = 256;
    thread_local! {
        static COMPILED: RefCell<[HashMap<String, Option<Regex>>; 2]> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let compiled = &mut compiled[extent as usize];
        if !compiled.contains_key(written) {
            if compiled.len() == KEPT {
                compiled.clear();
            }
            compiled.insert(written.to_owned(), Regex::compile(written, extent).ok());
        }
        compiled.get(written)?.as_ref().map(apply)
    })
}

#[cfg(test)]
mod tests;
