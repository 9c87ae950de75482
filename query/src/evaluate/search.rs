//! Running the steps of a trigger: probes and tests, down to the matches that they lead to.

use super::engine::Engine;
use super::ring::{Position, mix};
use super::view::View;
use crate::plan::layout::{LEFT, PRESENT, TIME, WAITING};
use crate::plan::{Aggregate, BlockId, Code, Contribution, Offset, Outlet, Plan, Probe, Step};
use crate::program::LocalId;

/// Keys beyond these are hashed, and compared by evaluating them again.
const KEYS_HELD: usize = 4;

/// One run through a block's steps.
#[derive(Debug, Default, Clone, Copy)]
pub struct Pass {
    pub block: BlockId,
    /// -1 for the matches just before a change, 1 for those just after it, and 0 for those that are pending.
    pub sign: i64,
    pub view: View,
    /// The bits of the waits that were passed over undecided.
    pub undecided: u64,
}

/// What to do at the end of the steps.
#[derive(Debug, Clone, Copy)]
pub enum Goal<'p> {
    Match,
    Witness,
    Member(&'p Aggregate, &'p Contribution),
}

impl Engine {
    /// Reports each match that the steps lead to, with a sign.
    #[inline]
    pub fn follow(&mut self, plan: &Plan, block: BlockId, steps: &[Step], sign: i64) {
        self.pass = Pass { block, sign, view: View::Now, undecided: 0 };
        self.search(plan, steps, Goal::Match);
    }

    /// True if the search should go no further.
    pub fn search(&mut self, plan: &Plan, mut steps: &[Step], goal: Goal<'_>) -> bool {
        while let Some((step, rest)) = steps.split_first() {
            steps = match step {
                Step::Test(test) if self.scope.holds(test) => rest,
                Step::Test(_) => return false,
                Step::Probe(probe) => return self.probe(plan, probe, rest, goal),
                Step::Condition(condition) => return self.judge(plan, condition, rest, goal),
                Step::Each { item, position, list } => return self.each(plan, (*item, *position), list, rest, goal),
                Step::Unless(waits) if waits & self.pass.undecided != 0 => rest.get(1..).unwrap_or_default(),
                Step::Unless(_) => rest,
            };
        }
        match goal {
            Goal::Witness => return true,
            Goal::Member(aggregate, contribution) => self.gather(aggregate, contribution),
            Goal::Match => match &plan.blocks[self.pass.block].outlet {
                Outlet::Tally(tally, contribution) => self.contribute(*tally, contribution),
                Outlet::Branch(branch) if self.pass.sign == 0 => self.note_pending(plan, *branch),
                Outlet::Branch(branch) => return self.note_match(plan, *branch),
            },
        }
        false
    }

    #[inline(never)]
    fn each(
        &mut self,
        plan: &Plan,
        (item, position): (LocalId, LocalId),
        list: &Code,
        rest: &[Step],
        goal: Goal<'_>,
    ) -> bool {
        let Some(list) = self.scope.cell(list) else { return false };
        (0..self.scope.heap.items(list).len()).any(|place| {
            self.scope.locals[item] = self.scope.heap.items(list)[place];
            self.scope.locals[position] = Some(place as u64);
            self.scope.locals[item].is_some() && self.search(plan, rest, goal)
        })
    }

    #[inline(never)]
    fn probe(&mut self, plan: &Plan, probe: &Probe, rest: &[Step], goal: Goal<'_>) -> bool {
        let (mut keys, mut hash) = ([0; KEYS_HELD], 0);
        for (place, key) in probe.keys.iter().enumerate() {
            let Some(word) = self.scope.cell(&key.value) else { return false };
            hash = mix(hash, word);
            keys.get_mut(place).into_iter().for_each(|held| *held = word);
        }
        let ring = &self.scope.rings[probe.row];
        let bucket = probe.index.map_or(0, |(index, _)| ring.bucket(index, hash));
        let mut position = if probe.index.is_some() { ring.newest(bucket) } else { ring.head - 1 };
        if position < ring.tail {
            return false;
        }
        let (earliest, latest) = self.limits(probe);
        // The newer row that links to this one. A walk that begins in the middle does not know it.
        let (mut newer, mut may_unlink) = (None, !probe.remembers);
        if ring.row(position)[TIME] as i64 > latest {
            match probe.index {
                None => position = ring.after(latest) - 1,
                Some((index, _)) => {
                    if let Some(start) = ring.newest_by(index, bucket, latest) {
                        (position, may_unlink) = (start, false);
                    }
                }
            }
        }
        let (seed, tracked) = (ring.bound, plan.memories[probe.row].layout.tracked);
        let view = if probe.remembers { self.pass.view } else { View::Now };
        let mut stop = false;
        while !stop && position >= self.scope.rings[probe.row].tail {
            let ring = &mut self.scope.rings[probe.row];
            let row = ring.row(position);
            let time = row[TIME] as i64;
            if time < earliest {
                break;
            }
            let older = probe.index.map_or(position - 1, |(_, link)| row[link]);
            if tracked && !view.shows(row) {
                if let Some((_, link)) = probe.index.filter(|_| may_unlink && !matches!(row[LEFT], PRESENT | WAITING)) {
                    ring.unlink(bucket, link, newer, older);
                    position = older;
                    continue;
                }
            } else if time <= latest
                && probe.keys.iter().zip(keys).all(|(key, word)| !key.exact || key.word.read(row) == Some(word))
            {
                ring.bind(position);
                stop = (probe.keys.len() <= KEYS_HELD || self.has_other_keys(probe, position))
                    && self.search(plan, rest, goal);
            }
            (newer, position) = (Some(position), older);
        }
        // The row that changed may be of this very pattern.
        self.scope.rings[probe.row].bound = seed;
        stop
    }

    #[cold]
    fn has_other_keys(&mut self, probe: &Probe, position: Position) -> bool {
        let mut others = probe.keys[KEYS_HELD..].iter().filter(|key| key.exact);
        others.all(|key| self.scope.cell(&key.value) == key.word.read(self.scope.rings[probe.row].row(position)))
    }

    /// The entry times that can match.
    #[inline]
    fn limits(&self, probe: &Probe) -> (i64, i64) {
        let time =
            |offset: &Offset| (self.scope.rings[offset.row].current()[offset.at] as i64).saturating_add(offset.nanos);
        let mut earliest = probe.earliest.iter().fold(i64::MIN, |earliest, offset| earliest.max(time(offset)));
        for offset in &probe.earliest_end {
            earliest = earliest.max(time(offset).saturating_sub(self.scope.rings[probe.row].longest));
        }
        (earliest, probe.latest.iter().fold(i64::MAX, |latest, offset| latest.min(time(offset))))
    }
}
