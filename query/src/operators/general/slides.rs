//! Aggregates over a range of time that is relative to an event, such as the last minute before each order.
//!
//! One event's range mostly overlaps the last one's, so a large range is kept and slid forward. That is only a short cut:
//! it can be dropped at any time, and a range that lies further back is searched like any other.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::aggregate::{Group, Member};
use crate::expr::Scope;
use crate::operators::common::{Walk, limits};
use crate::plan::layout::{LEFT, PRESENT, SERIAL, TIME};
use crate::plan::{Aggregate, GroupPlan, Screen, Slide};
use crate::state::Words;

#[derive(Debug, Default)]
pub struct Slides {
    /// By the plan's slide, and by key.
    ranges: HashMap<(usize, Words), Range>,
}

#[derive(Debug)]
struct Range {
    group: Group,
    /// With their entry times and serials, oldest first.
    members: VecDeque<(i64, u64, Member)>,
    times: (i64, i64),
    /// Of the newest member.
    serial: u64,
}

impl Slides {
    pub fn clear(&mut self) {
        self.ranges.clear();
    }

    /// Slides the range of the rows that are bound, and sets the aggregate's locals. Gives whether they are all defined, or
    /// `None` if no range is kept that can get there. With `keep`, one is kept from now on.
    pub fn slide(
        &mut self,
        plan: &GroupPlan,
        aggregate: &Aggregate,
        (slide, screen): (&Slide, &Screen),
        keep: bool,
        scope: &mut Scope,
    ) -> Option<bool> {
        if self.ranges.is_empty() && !keep {
            return None;
        }
        let (earliest, latest) = times_of(slide, scope)?;
        let key = (slide.id, slide.probe.keys.iter().map(|key| scope.cell(&key.value)).collect::<Option<Words>>()?);
        let mut range = match self.ranges.get(&key).map(|range| range.times) {
            Some(times) if earliest < times.0 || latest < times.1 => return None,
            Some(_) => self.ranges.remove(&key)?,
            None if keep => {
                Range { group: Group::new(aggregate, true), members: VecDeque::new(), times: (0, 0), serial: 0 }
            }
            None => return None,
        };
        range.times = (earliest, latest);
        let ring = scope.ring(slide.probe.row);
        let has_left = |serial| ring.find(serial, ring.tail()).is_none_or(|number| ring.word(number, LEFT) != PRESENT);
        while let Some((.., member)) = range
            .members
            .front()
            .filter(|(time, serial, _)| *time < earliest || (slide.probe.tracked && has_left(*serial)))
        {
            range.group.add(aggregate, member, -1, scope);
            range.members.pop_front();
        }
        let known = range.members.len();
        range.add_newer(plan, slide, scope);
        range.members.range(known..).for_each(|(.., member)| range.group.add(aggregate, member, 1, scope));
        let defined = range.bind(aggregate, (slide, screen), scope);
        if range.group.members() >= plan.tuning.fewest_sliding / 2 {
            self.ranges.insert(key, range);
        }
        Some(defined)
    }
}

fn times_of(slide: &Slide, scope: &mut Scope) -> Option<(i64, i64)> {
    let (earliest, latest) = limits(&slide.probe, scope);
    let (mut earliest, mut latest) = (i128::from(earliest), i128::from(latest));
    for (anchor, min, max) in &slide.limits {
        let anchor = i128::from(scope.cell(anchor)? as i64);
        (earliest, latest) = (earliest.max(anchor.saturating_add(*min)), latest.min(anchor.saturating_add(*max)));
    }
    Some((earliest.try_into().ok()?, latest.try_into().ok()?))
}

impl Range {
    /// The members that are excluded step out for as long as that takes.
    fn bind(&mut self, aggregate: &Aggregate, (slide, screen): (&Slide, &Screen), scope: &mut Scope) -> bool {
        let serials = slide.excluded.iter().filter_map(|serial| scope.cell(serial));
        let mut places: SmallVec<[usize; 2]> =
            serials.filter_map(|serial| self.members.binary_search_by_key(&serial, |member| member.1).ok()).collect();
        places.sort_unstable();
        places.dedup();
        places.iter().for_each(|&place| self.group.add(aggregate, &self.members[place].2, -1, scope));
        let defined = self.group.bind(aggregate, screen, scope);
        places.iter().for_each(|&place| self.group.add(aggregate, &self.members[place].2, 1, scope));
        defined
    }

    /// Lists the rows in the range that came after its newest member.
    fn add_newer(&mut self, plan: &GroupPlan, slide: &Slide, scope: &mut Scope) {
        let (probe, known, since) = (&slide.probe, self.members.len(), self.serial);
        let Some(mut walk) = Walk::begin(plan, probe, Some(self.times), scope) else { return };
        let seed = scope.ring(probe.row).bound();
        while let Some(number) = walk.next(scope.ring(probe.row)) {
            let [time, serial] = [TIME, SERIAL].map(|at| scope.ring(probe.row).word(number, at));
            if serial <= since || (probe.tracked && scope.ring(probe.row).word(number, LEFT) != PRESENT) {
                break;
            }
            if walk.bind_if_keyed(probe, number, scope) {
                let mut member = Member::default();
                member.read(&slide.contribution, scope);
                self.members.push_back((time as i64, serial, member));
                self.serial = self.serial.max(serial);
            }
        }
        scope.ring_mut(probe.row).bind_again(seed);
        let end = self.members.len();
        (0..(end - known) / 2).for_each(|place| self.members.swap(known + place, end - 1 - place));
    }
}
