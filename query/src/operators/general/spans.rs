//! Finding the rows whose span takes in a value, as `Network( first <= $ip, last >= $ip )` does among many facts.
//!
//! The rows are sorted by their low ends, under a tree of the greatest high ends. New rows make a run of their own, and
//! runs of like size merge, so a change costs no more than a look-up. It is only a short cut, and can be dropped at any time.

use std::ops::Range;

use foldhash::HashMap;

use crate::cell::{Cell, flip};
use crate::expr::Scope;
use crate::plan::layout::{LEFT, PRESENT, SERIAL, WAITING};
use crate::plan::{End, Probe, Span};
use crate::state::{RowNumber, mix};

#[derive(Debug, Default)]
pub struct Spans {
    /// By the plan's span: its runs, the longest first, and the serial of the newest row in them.
    kept: HashMap<usize, (Vec<Run>, u64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// Of its keys.
    hash: u64,
    low: i64,
    high: i64,
    serial: u64,
}

#[derive(Debug)]
struct Run {
    entries: Vec<Entry>,
    /// The greatest high end under each node. The children of node n are 2n and 2n + 1, and the second half are leaves.
    highest: Vec<i64>,
}

impl Spans {
    pub fn clear(&mut self) {
        self.kept.clear();
    }

    /// Indexes a span from now on.
    pub fn keep(&mut self, span: &Span) {
        self.kept.entry(span.id).or_default();
    }

    /// The rows that may pass and have not left, or `None` if the span is not indexed.
    pub fn find(&mut self, probe: &Probe, span: &Span, scope: &mut Scope) -> Option<Vec<RowNumber>> {
        let (runs, newest) = self.kept.get_mut(&span.id)?;
        let mut rows = Vec::new();
        let hash = probe.keys.iter().try_fold(0, |hash, key| Some(mix(hash, scope.cell(&key.value)?)));
        let [low, high] = [&span.low, &span.high].map(|end| rank(end, scope.cell(&end.value)));
        let (Some(hash), Some(low), Some(high)) = (hash, low, high) else { return Some(rows) };
        let ring = scope.ring(probe.row);
        let stays = |&number: &RowNumber| !probe.tracked || matches!(ring.word(number, LEFT), PRESENT | WAITING);
        let member = |serial| ring.find(serial, ring.tail()).filter(stays);
        let new = ring.held().rev().take_while(|&number| ring.word(number, SERIAL) > *newest);
        let mut entries: Vec<Entry> = new.filter_map(|number| Entry::of(probe, span, ring.row(number))).collect();
        *newest = ring.held().next_back().map_or(*newest, |last| ring.word(last, SERIAL));
        while let Some(run) = runs.pop_if(|run| run.entries.len() <= 2 * entries.len()) {
            entries.extend(run.entries.into_iter().filter(|entry| member(entry.serial).is_some()));
        }
        let sorted = entries.len();
        runs.extend((sorted > 0).then(|| Run::new(entries)));
        for run in runs {
            let first = run.entries.partition_point(|entry| entry.hash < hash);
            let end = run.entries.partition_point(|entry| (entry.hash, entry.low) <= (hash, low));
            run.each(1, 0..run.highest.len() / 2, &(first..end), high, &mut |entry| rows.extend(member(entry.serial)));
        }
        scope.visit(sorted + rows.len());
        Some(rows)
    }
}

fn rank(end: &End, cell: Cell) -> Option<i64> {
    cell.map(|word| if end.is_double { flip(word as i64) } else { word as i64 })
}

impl Entry {
    fn of(probe: &Probe, span: &Span, row: &[u64]) -> Option<Entry> {
        let hash = probe.keys.iter().try_fold(0, |hash, key| Some(mix(hash, key.word.read(row)?)))?;
        let [low, high] = [&span.low, &span.high].map(|end| rank(end, end.word.read(row)));
        Some(Entry { hash, low: low?, high: high?, serial: row[SERIAL] })
    }
}

impl Run {
    fn new(mut entries: Vec<Entry>) -> Run {
        entries.sort_unstable();
        let leaves = entries.len().next_power_of_two();
        let mut highest = vec![i64::MIN; 2 * leaves];
        highest[leaves..].iter_mut().zip(&entries).for_each(|(leaf, entry)| *leaf = entry.high);
        (1..leaves).rev().for_each(|node| highest[node] = highest[2 * node].max(highest[2 * node + 1]));
        Run { entries, highest }
    }

    /// Gives those of the wanted entries under a node whose high ends are at least `least`.
    fn each(
        &self,
        node: usize,
        under: Range<usize>,
        wanted: &Range<usize>,
        least: i64,
        found: &mut impl FnMut(&Entry),
    ) {
        if self.highest[node] < least || under.start.max(wanted.start) >= under.end.min(wanted.end) {
            return;
        }
        if under.len() == 1 {
            return found(&self.entries[under.start]);
        }
        let middle = under.start.midpoint(under.end);
        self.each(2 * node, under.start..middle, wanted, least, found);
        self.each(2 * node + 1, middle..under.end, wanted, least, found);
    }
}
