//! Whether a start is settled, and which variable each row of its match has.
//!
//! A start is settled when its list is empty or its deadline has come. With a `NEXT` or a `$`, the groups stay some rows
//! behind, and the one start at the cursor is run on alone as far as the rows allow.

use std::sync::Arc;

use super::lists::Lists;
use super::partition::{Partition, Scratch};
use super::rows::Rows;
use super::threads::{Fault, Link, can_take, is_blocked, waits_for_row};
use crate::expr::Scope;
use crate::plan::RowPatternPlan;

/// What the clock says to one start.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// No row of this time or later can join it.
    pub deadline: i64,
    /// Whether that time has come. Without a deadline, whether the partition has ended.
    pub is_due: bool,
    /// Whether its partition is known to have no more rows.
    pub is_ended: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Verdict {
    Open,
    Failed,
    /// With the position after its last row.
    Matched(u64),
}

#[derive(Debug)]
pub struct Judge {
    pub lists: Lists,
    pub scratch: Scratch,
    /// For each row of the match that was traced last, the step that took it.
    pub steps: Vec<u32>,
    threads: Vec<u64>,
    links: Vec<Link>,
}

impl Judge {
    pub fn new(plan: &RowPatternPlan) -> Judge {
        let (scratch, steps, threads, links) = Default::default();
        Judge { lists: Lists::new(plan), scratch, steps, threads, links }
    }

    #[inline(always)]
    pub fn verdict(
        &mut self,
        plan: &RowPatternPlan,
        partition: &mut Partition,
        (start, limits): (u64, Limits),
        scope: &mut Scope,
    ) -> Result<Verdict, Fault> {
        if plan.rows_ahead > 0 {
            return self.run_on(plan, partition, (start, limits), scope);
        }
        let standing = partition.standing(start, &mut self.scratch, scope);
        let is_open = standing.leader.is_some() && !limits.is_due;
        Ok(if is_open { Verdict::Open } else { standing.end.map_or(Verdict::Failed, Verdict::Matched) })
    }

    #[inline(never)]
    fn run_on(
        &mut self,
        plan: &RowPatternPlan,
        partition: &mut Partition,
        (start, limits): (u64, Limits),
        scope: &mut Scope,
    ) -> Result<Verdict, Fault> {
        let (list, mut end) = if start < partition.moved {
            let standing = partition.standing(start, &mut self.scratch, scope);
            (partition.groups.iter().find(|it| Some(it.leader) == standing.leader).map(|it| it.list), standing.end)
        } else {
            let first = self.lists.start(start);
            (Some(first.list), first.is_done.then_some(start))
        };
        let (rows, mut position) = (&partition.rows, start.max(partition.moved));
        self.threads.clear();
        self.threads.extend(list.iter().flat_map(|&list| self.lists.threads(list).iter()));
        while !self.threads.is_empty() && position < rows.end() && rows.time(position) < limits.deadline {
            let stepper = &mut self.lists.stepper;
            position += 1;
            if stepper.advance(plan, &self.threads, (rows, position - 1, limits.is_ended), scope)? {
                end = Some(position);
            }
            std::mem::swap(&mut self.threads, &mut stepper.threads);
        }
        let is_open = match () {
            () if position < rows.end() => is_blocked(plan, &self.threads),
            () if limits.is_ended => {
                let done = self.lists.stepper.ends(plan, &self.threads);
                end = done.map(|_| position).or(end);
                let preferred = done.map_or(self.threads.len(), |done| done * plan.thread_words);
                !limits.is_due && can_take(plan, &self.threads[..preferred])
            }
            () if limits.is_due => waits_for_row(plan, &self.threads),
            () => !self.threads.is_empty(),
        };
        Ok(if is_open { Verdict::Open } else { end.map_or(Verdict::Failed, Verdict::Matched) })
    }

    /// Runs the rows of a match once more, alone, and follows the links back from the thread that was done.
    pub fn trace(
        &mut self,
        plan: &RowPatternPlan,
        rows: &Rows,
        (start, end): (u64, u64),
        is_ended: bool,
        scope: &mut Scope,
    ) -> Result<(), Fault> {
        let (mut list, is_cached) = (self.lists.start(start).list, self.lists.is_cached());
        // Until the way back, these say where the links of each row begin.
        self.steps.clear();
        scope.visit((end - start) as usize);
        if is_cached {
            for position in start..end {
                let found = self.lists.advance(plan, list, (rows, position, is_ended), scope)?;
                self.steps.push(found.links);
                list = found.list;
            }
        } else {
            self.links.clear();
            self.threads.clear();
            self.threads.extend(self.lists.threads(list).iter());
            for position in start..end {
                let stepper = &mut self.lists.stepper;
                stepper.advance(plan, &self.threads, (rows, position, is_ended), scope)?;
                self.steps.push(u32::try_from(self.links.len()).map_err(|_| Fault::TooManyThreads)?);
                self.links.extend(&stepper.links);
                std::mem::swap(&mut self.threads, &mut stepper.threads);
            }
        }
        let words = if is_cached { self.lists.threads(list).len() } else { self.threads.len() };
        let mut place = if plan.thread_words == 1 { words } else { words / plan.thread_words };
        if is_ended && end == rows.end() {
            let last = if is_cached { Arc::clone(self.lists.threads(list)) } else { self.threads[..].into() };
            place = self.lists.stepper.ends(plan, &last).unwrap_or(place);
        }
        let links = if is_cached { self.lists.links() } else { &self.links };
        for step in self.steps.iter_mut().rev() {
            let link = links[*step as usize + place];
            (*step, place) = (link.step, link.from as usize);
        }
        Ok(())
    }
}
