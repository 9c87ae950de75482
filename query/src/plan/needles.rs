//! One automaton for each text field, which finds the needles of all rules in one pass over a value.
//!
//! `cmd.toLowerCase().contains( "-enc" ), !image.endsWith( "x.exe" )` accepts no row whose `cmd` lacks `-enc`. So the
//! automaton *proposes* the pattern for the rows that have it, and only those are tested in full.
//!
//! It ignores the case of ASCII letters, so an ASCII text is read once, as it is. Any other is read in each case that
//! a rule asks for.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::code::TextTest;
use super::filter::ColumnTest;
use crate::functions::{Case, Needle};

/// Needles of up to so many bytes in all get the quickest automaton, which has a row of transitions for each byte.
const MOST_DENSE_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Default)]
pub struct NeedleIndex {
    pub field: usize,
    cases: Vec<Case>,
    needles: Vec<Needle>,
    numbers: HashMap<Needle, usize>,
    /// For each needle, indexes in [`Routes::all`](super::routes::Routes::all).
    pub askers: Vec<Vec<usize>>,
    /// What every row passes that any of them accepts.
    pub screen: Vec<ColumnTest>,
    /// Built when the first text comes, since many plans never run.
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl NeedleIndex {
    pub(super) fn new(field: usize) -> NeedleIndex {
        NeedleIndex { field, ..NeedleIndex::default() }
    }

    pub(super) fn add(&mut self, route: usize, clue: Clue) {
        if !self.cases.contains(&clue.case) {
            self.cases.push(clue.case);
        }
        for needle in clue.needles {
            let number = *self.numbers.entry(needle).or_insert_with_key(|needle| {
                self.needles.push(needle.clone());
                self.askers.push(Vec::new());
                self.needles.len() - 1
            });
            self.askers[number].push(route);
        }
    }

    /// Lists the numbers of the needles that a text has, once each.
    pub fn find(&self, text: &str, found: &mut Vec<u32>) {
        found.clear();
        let Some(automaton) = self.automaton.get_or_init(|| self.build()) else {
            return found.extend(0..self.needles.len() as u32);
        };
        let cases = if text.is_ascii() { &[Case::AsIs] } else { &self.cases[..] };
        for text in cases.iter().map(|case| case.apply(text)) {
            for hit in automaton.find_overlapping_iter(&*text) {
                let needle = &self.needles[hit.pattern()];
                if (!needle.at_start || hit.start() == 0) && (!needle.at_end || hit.end() == text.len()) {
                    found.push(hit.pattern().as_u32());
                }
                // A long text can repeat its needles without end.
                if found.len() > 2 * self.needles.len() {
                    without_repeats(found);
                }
            }
        }
        without_repeats(found);
    }

    fn build(&self) -> Option<AhoCorasick> {
        let texts = || self.needles.iter().map(|needle| &*needle.text);
        let is_small = texts().map(str::len).sum::<usize>() <= MOST_DENSE_BYTES;
        let kind = is_small.then_some(AhoCorasickKind::DFA);
        AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).build(texts()).ok()
    }
}

fn without_repeats(numbers: &mut Vec<u32>) {
    numbers.sort_unstable();
    numbers.dedup();
}

/// A test of text passes only if its field has one of these needles, whose ASCII letters are small.
#[derive(Debug)]
pub(super) struct Clue {
    pub field: usize,
    case: Case,
    needles: Vec<Needle>,
}

impl Clue {
    fn of(test: &ColumnTest) -> Option<Clue> {
        let ColumnTest::Text { field, case, test, .. } = test else { return None };
        let mut needles = match test {
            TextTest::Equals(text) => vec![Needle::whole(text)],
            TextTest::Among(texts) => texts.iter().map(|text| Needle::whole(text)).collect(),
            TextTest::Has(needle) => vec![needle.clone()],
            TextTest::Matches(pattern) => pattern.needles().to_vec(),
            TextTest::Search(_) => Vec::new(),
        };
        needles.iter_mut().for_each(|needle| needle.text.make_ascii_lowercase());
        let is_usable = !needles.is_empty() && needles.iter().all(|needle| !needle.text.is_empty());
        is_usable.then_some(Clue { field: *field, case: *case, needles })
    }
}

/// How many patterns ask for each needle of each field. One that many ask for is likely to be common in the data too.
#[derive(Debug, Default)]
pub(super) struct Demand(HashMap<(usize, Needle), usize>);

impl Demand {
    pub fn count(&mut self, tests: &[ColumnTest]) {
        for test in tests {
            if let ColumnTest::All(inner) | ColumnTest::Any(inner) = test {
                self.count(inner);
            } else if let Some(Clue { field, needles, .. }) = Clue::of(test) {
                needles.into_iter().for_each(|needle| *self.0.entry((field, needle)).or_default() += 1);
            }
        }
    }

    /// The rarest clues of which a row must have one to pass all these tests, and how common they are.
    pub fn rarest(&self, tests: &[ColumnTest]) -> Option<(usize, Vec<Clue>)> {
        tests.iter().filter_map(|test| self.clues(test)).min_by_key(|(cost, _)| *cost)
    }

    fn clues(&self, test: &ColumnTest) -> Option<(usize, Vec<Clue>)> {
        match test {
            ColumnTest::All(tests) => self.rarest(tests),
            ColumnTest::Any(tests) => tests.iter().try_fold((0, Vec::new()), |(cost, mut clues), test| {
                let (more, others) = self.clues(test)?;
                clues.extend(others);
                Some((cost + more, clues))
            }),
            _ => {
                let clue = Clue::of(test)?;
                let cost = |needle: &Needle| {
                    let length = needle.text.len() + usize::from(needle.at_start) + usize::from(needle.at_end);
                    let askers = self.0.get(&(clue.field, needle.clone())).copied().unwrap_or(1);
                    askers << (2 * 5usize.saturating_sub(length))
                };
                Some((clue.needles.iter().map(cost).sum(), vec![clue]))
            }
        }
    }
}
