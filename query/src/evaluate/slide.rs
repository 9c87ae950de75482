//! Aggregates over a range of time that is relative to an event, such as the last minute before each order.
//!
//! One event's range mostly overlaps the last one's, so a large range is kept and slid forward. That is only a short cut:
//! it can be dropped at any time, and a range that lies further back is searched like any other.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Words;
use super::aggregate::{Group, Member};
use super::engine::Engine;
use crate::plan::layout::{STEP, TIME};
use crate::plan::{Aggregate, Plan, Slide};

/// A range with fewer members is as quick to search.
pub const FEWEST_MEMBERS: i64 = if cfg!(debug_assertions) { 2 } else { 24 };

/// By the plan's slide, and by key.
pub type Slides = HashMap<(usize, Words), Range>;

#[derive(Debug)]
pub struct Range {
    group: Group,
    /// With their entry times, oldest first.
    members: VecDeque<(i64, Member)>,
    times: (i64, i64),
    /// The step of the newest member.
    step: u64,
}

impl Engine {
    /// Slides the range of the rows that are bound, and sets the aggregate's locals. Gives whether they are all defined, or
    /// `None` if no range is kept that can get there. With `keep`, one is kept from now on.
    pub fn slide(&mut self, plan: &Plan, aggregate: &Aggregate, slide: &Slide, keep: bool) -> Option<bool> {
        if self.slides.is_empty() && !keep {
            return None;
        }
        let (earliest, latest) = self.times_of(slide)?;
        let key =
            (slide.id, slide.probe.keys.iter().map(|key| self.scope.cell(&key.value)).collect::<Option<Words>>()?);
        let mut range = match self.slides.get(&key).map(|range| range.times) {
            Some(times) if earliest < times.0 || latest < times.1 => return None,
            Some(_) => self.slides.remove(&key)?,
            None if keep => {
                Range { group: Group::new(aggregate, true), members: VecDeque::new(), times: (0, 0), step: 0 }
            }
            None => return None,
        };
        range.times = (earliest, latest);
        while let Some((_, member)) = range.members.front().filter(|(time, _)| *time < earliest) {
            range.group.add(aggregate, member, -1, &self.scope);
            range.members.pop_front();
        }
        let known = range.members.len();
        self.add_newer(plan, slide, &mut range);
        range.members.range(known..).for_each(|(_, member)| range.group.add(aggregate, member, 1, &self.scope));
        let defined = range.group.bind(aggregate, &mut self.scope);
        if range.group.members >= FEWEST_MEMBERS / 2 {
            self.slides.insert(key, range);
        }
        Some(defined)
    }

    fn times_of(&mut self, slide: &Slide) -> Option<(i64, i64)> {
        let (earliest, latest) = self.limits(&slide.probe);
        let (mut earliest, mut latest) = (i128::from(earliest), i128::from(latest));
        for (anchor, min, max) in &slide.limits {
            let anchor = i128::from(self.scope.cell(anchor)? as i64);
            (earliest, latest) = (earliest.max(anchor.saturating_add(*min)), latest.min(anchor.saturating_add(*max)));
        }
        Some((earliest.try_into().ok()?, latest.try_into().ok()?))
    }

    /// Lists the rows in the range that came after its newest member.
    fn add_newer(&mut self, plan: &Plan, slide: &Slide, range: &mut Range) {
        let (probe, known, since) = (&slide.probe, range.members.len(), range.step);
        let Some(mut walk) = self.walk(plan, probe, Some(range.times)) else { return };
        let seed = self.scope.rings[probe.row].bound;
        while let Some(position) = walk.next(&self.scope.rings[probe.row]) {
            let [time, step] = [TIME, STEP].map(|at| self.scope.rings[probe.row].word(position, at));
            if step <= since {
                break;
            }
            if self.bind_if_keyed(probe, &walk, position) {
                let mut member = Member::default();
                member.read(&slide.contribution, &mut self.scope);
                range.members.push_back((time as i64, member));
                range.step = range.step.max(step);
            }
        }
        self.scope.rings[probe.row].bound = seed;
        let end = range.members.len();
        (0..(end - known) / 2).for_each(|place| range.members.swap(known + place, end - 1 - place));
    }
}
