//! What is known while one branch is planned. The modules that plan its parts each add their methods.

use std::collections::BTreeSet;

use whilst_storage::model::Value;

use super::code::Word;
use super::group::GroupPlan;
use super::keys::Form;
use super::parts::Place;
use super::steps::{AggregateId, BlockId, RunningId};
use crate::analysis::{Outline, Timing};
use crate::program::{Expr, LocalId, Slot};

/// Where the state of a nested condition is in the plan.
#[derive(Debug, Clone, Copy, Default)]
pub struct NestedIds {
    pub running: Option<RunningId>,
    pub aggregate: Option<AggregateId>,
    pub first_window: Option<usize>,
}

#[derive(Debug)]
pub struct Planner<'p> {
    pub plan: &'p mut GroupPlan,
    pub timing: &'p Timing<'p>,
    pub outline: &'p Outline<'p>,
    pub parameters: &'p [Value],
    /// Whether it is a query that is answered once all its rows are in.
    pub at_end: bool,
    /// Of the branch.
    pub place: Place,
    pub first_table: usize,
    /// By level, for those that are the top of a block.
    pub blocks: Vec<BlockId>,
    pub ids: Vec<NestedIds>,
    /// How many locals are in use. After the branch's own come as many again, for positions in lists.
    pub locals: usize,
    /// While an action is lowered, the locals that hold its copies of rows.
    pub copies: Vec<(Slot, LocalId)>,
    /// While a screen is lowered, the expressions that its questions answer.
    pub answers: Vec<(&'p Expr, LocalId)>,
    /// The locals that any code reads.
    pub read: BTreeSet<LocalId>,
    /// The expressions that tables hold as keys.
    pub computed: Vec<(&'p Expr, Form, Word)>,
}

impl Planner<'_> {
    pub(super) fn place(&self, number: usize) -> Place {
        Place { number, ..self.place }
    }

    pub(super) fn new_local(&mut self) -> LocalId {
        self.locals += 1;
        self.locals - 1
    }

    /// The local that holds where in its list an item is.
    pub(super) fn position_of(&self, item: LocalId) -> LocalId {
        self.outline.branch.locals.len() + item
    }
}
