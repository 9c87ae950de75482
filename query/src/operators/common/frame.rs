//! What each operator that takes a slice at a time has: its tables, the gate of `@cooldown`, and its firings.
//!
//! A row's serial is its sequence number here, so its place among the rows of all tables is in the row itself.

use foldhash::HashMap;

use super::budget::Budget;
use super::copy::Copier;
use super::report::Report;
use super::shown;
use crate::expr::Scope;
use crate::operators::contract::{Pick, Settings, Slice, Stats};
use crate::operators::firing::{Content, Failure, Occasion, RunError};
use crate::plan::layout::{SERIAL, TIME};
use crate::plan::{Branch, Detail, GroupPlan, Instruction, TableId};
use crate::state::{Bytes, Held, Inspector, Needed, Ring, RowNumber, Words};

#[derive(Debug)]
pub struct Frame {
    pub scope: Scope,
    pub report: Report,
    /// By input.
    copiers: Vec<Copier>,
    /// By rule and key: the instant from which a firing passes again.
    cooling: HashMap<(usize, Words), i64>,
    budget: Budget,
    /// How many more rows may come before the state is measured.
    rows_left: u64,
    memory_limit: usize,
    horizon: i64,
    failure: Option<Failure>,
}

/// The entry time and sequence number of a row, or what comes after every row if it has not been written.
#[inline(always)]
pub fn position(ring: &Ring, number: RowNumber) -> (i64, u64) {
    if number >= ring.written() {
        return (i64::MAX, u64::MAX);
    }
    let row = ring.row(number);
    (row[TIME] as i64, row[SERIAL])
}

impl Frame {
    pub fn new(plan: &GroupPlan) -> Frame {
        Frame {
            scope: Scope::new(plan),
            report: Report::new(plan),
            copiers: plan.inputs.iter().map(|_| Copier::numbering_by_seq()).collect(),
            cooling: HashMap::default(),
            budget: Budget::default(),
            rows_left: 0,
            memory_limit: usize::MAX,
            horizon: i64::MAX,
            failure: None,
        }
    }

    pub(super) fn configure(&mut self, settings: &Settings) {
        self.report.configure(settings);
        self.budget.configure(settings);
        self.memory_limit = settings.memory_limit;
        self.horizon = settings.horizon.unwrap_or(self.horizon);
    }

    pub fn horizon(&self) -> i64 {
        self.horizon
    }

    /// The rows that the plan keeps, once all before a slice have had their turn.
    pub fn needed(plan: &GroupPlan, table: TableId, slice: Slice<'_>) -> Needed {
        let table = &plan.tables[table];
        let now = slice.batch.entry(plan.inputs[table.input].def.arrives).get(slice.first);
        Needed { from: table.forget.needed_from(i64::MIN, now), left_after: 0 }
    }

    /// Writes the rows of a pick beyond the head of their table. Those that fail the rest of its constraints are taken out.
    pub fn write(&mut self, plan: &GroupPlan, slice: Slice<'_>, pick: &mut Pick, needed: Needed) {
        let (copier, scope) = self.copier(plan, pick.table, slice, &pick.rows);
        copier.write_ahead(plan, (pick.table, needed), slice.batch, &mut pick.rows, scope);
    }

    /// One that has read the times of these rows.
    pub fn copier(
        &mut self,
        plan: &GroupPlan,
        table: TableId,
        slice: Slice<'_>,
        rows: &[u32],
    ) -> (&mut Copier, &mut Scope) {
        let input = plan.tables[table].input;
        self.rows_left = self.rows_left.saturating_sub(rows.len() as u64);
        let copier = &mut self.copiers[input];
        copier.begin(slice.number);
        copier.read_times(&plan.inputs[input].def, slice.batch, rows);
        (copier, &mut self.scope)
    }

    /// Whether the operator must hand over its firings, or tidy up, before it goes on.
    #[inline(always)]
    pub fn must_break(&self) -> bool {
        self.report.is_full() || self.budget.is_exceeded_by(self.scope.heap().bytes())
    }

    /// Fires the match that is bound, unless a `@cooldown` holds it back.
    #[inline(never)]
    pub fn fire(&mut self, plan: &GroupPlan, branch: &Branch, at: i64, occasion: Occasion) -> bool {
        let Frame { scope, report, .. } = self;
        if let Some((length, key)) = &branch.cooldown {
            let until = self.cooling.entry((branch.place.rule, scope.key(key))).or_insert(at);
            if *until > at {
                return false;
            }
            *until = at.saturating_add(*length);
        }
        if !report.covers(at) {
            return true;
        }
        report.begin(at, occasion);
        report.reach(plan.rules[branch.place.rule].rank);
        report.count(1);
        branch.absences.iter().for_each(|&input| report.note_absence(input, Some(at)));
        if plan.detail == Detail::Bindings {
            let mut firing = shown::firing(plan, branch, at, scope);
            scope.execute(&branch.action, &mut |scope, instruction| match instruction {
                Instruction::Output(target, arguments) => firing.outputs.push(shown::output(target, arguments, scope)),
                Instruction::Now(local) => scope.set_local(*local, Some(at as u64)),
                _ => {}
            });
            let bytes = firing.bytes();
            report.push(Content::Fired(firing, bytes));
        }
        true
    }

    /// How many things of a size the memory limit allows.
    #[inline(always)]
    pub fn most_held(&self, bytes: usize) -> usize {
        self.memory_limit / bytes
    }

    #[cold]
    pub fn fail_for_matches(&mut self, rule: &str) {
        self.failure.get_or_insert_with(|| Failure::Error(RunError::too_many_matches(rule)));
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub(super) fn is_untidy(&self) -> bool {
        self.rows_left == 0 || self.budget.is_exceeded_by(self.scope.heap().bytes())
    }

    /// Collects the garbage, and measures what is left. `own` is the rest of the operator's state.
    #[cold]
    pub(super) fn tidy(&mut self, plan: &GroupPlan, now: i64, own: &impl Held) {
        self.cooling.retain(|_, until| *until > now);
        let pinned = plan.constants.objects().len();
        if self.scope.heap().objects().len() > pinned {
            let mut marks = self.scope.heap().marks(pinned);
            self.show(plan, own, &mut marks);
            self.scope.rings().iter().for_each(|ring| ring.show_written_ahead(&mut marks));
            let marked = marks.marked;
            self.scope.heap_mut().sweep(&marked);
            self.copiers.iter_mut().for_each(Copier::forget_handles);
        }
        let bytes = self.measure(plan, own).into_iter().sum();
        let (rows, outgrown) = self.budget.renew(bytes, self.scope.heap().bytes(), self.memory_limit);
        self.rows_left = rows;
        self.failure = self.failure.take().or(outgrown.map(Failure::Outgrown));
    }

    /// The bytes of each rule. The text counts for the rule that holds the most.
    pub(super) fn measure(&self, plan: &GroupPlan, own: &impl Held) -> Vec<usize> {
        let mut bytes = Bytes::new(plan.rules.len());
        self.show(plan, own, &mut bytes);
        let mut by_rule = bytes.by_owner();
        by_rule.iter_mut().max().into_iter().for_each(|most| *most += self.scope.heap().bytes());
        by_rule
    }

    fn show(&self, plan: &GroupPlan, own: &impl Held, to: &mut impl Inspector) {
        own.show(to);
        self.cooling.show(to);
        plan.tables.iter().zip(self.scope.rings()).for_each(|(table, ring)| ring.show(to.of(table.place.rule)));
    }

    pub(super) fn stats(&self) -> Stats<'_> {
        let (fired, absences) = (self.report.fired(), self.report.absences());
        Stats { fired, visits: self.scope.visits(), bytes: self.budget.bytes(), absences }
    }
}
