//! The operators that can run a rule group, and what each must be told.

use std::sync::Arc;

use super::code::{Code, TableId};
use super::parts::Tumbling;
use super::row_pattern::RowPatternPlan;
use super::steps::{Aggregate, Step};

#[derive(Debug, Clone)]
pub enum Choice {
    /// With why no other can.
    General(&'static str),
    Join,
    Absence(Box<AbsencePlan>),
    Aggregate(Box<AggregatePlan>),
    RowPattern(Arc<RowPatternPlan>),
}

impl Default for Choice {
    fn default() -> Choice {
        Choice::General("it must be able to save its state")
    }
}

#[derive(Debug, Clone)]
pub struct AbsencePlan {
    /// Its rows each wait so long.
    pub table: TableId,
    pub lag: i64,
    /// What finds a blocker.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub struct AggregatePlan {
    pub aggregate: Aggregate,
    pub members: TableId,
    /// If it is not sliding, it has no other window and no latest event.
    pub pace: Pace,
    pub time_window: Option<i64>,
    /// `u64::MAX` without a length window.
    pub most_members: u64,
    /// Of a member, as are the next two.
    pub keys: Vec<Code>,
    pub inputs: Vec<Code>,
    /// The key as `groupby` shows it.
    pub shown: Option<Code>,
    pub latest: Option<Latest>,
    pub tests: Vec<Code>,
    /// Whether each group has the episodes of an `@once`.
    pub is_once: bool,
}

/// When the groups of an aggregate are looked at.
#[derive(Debug, Clone)]
pub enum Pace {
    /// Whenever their members change.
    Sliding,
    Hopping(Tumbling),
    /// With their gap.
    Sessions(i64),
}

/// A pattern over `window:length( 1 )`, whose keys say which members count.
#[derive(Debug, Clone)]
pub struct Latest {
    pub table: TableId,
    pub keys: Vec<Code>,
    /// Whether an event that is a member too has these keys as one.
    pub has_same_key: bool,
}

impl AggregatePlan {
    #[inline(always)]
    pub fn has_window(&self) -> bool {
        self.aggregate.shrinks
    }

    #[inline(always)]
    pub fn leaves_at(&self, entered: i64) -> i64 {
        self.time_window.map_or(i64::MAX, |length| entered.saturating_add(length))
    }
}

/// Joins of two patterns that differ only in their constants and time limits. They share both tables, and one probe
/// over the widest range. Each is a branch of the group, in order.
#[derive(Debug, Clone)]
pub struct Family {
    /// The table that has a row once for each member that accepts it. The other has each row once.
    pub dealt: TableId,
    /// The words of a dealt row that name its member, and the last time at which that needs it.
    pub member: usize,
    pub until: usize,
    pub members: Vec<Member>,
}

#[derive(Debug, Clone)]
pub struct Member {
    /// What a pair must pass, beside its keys.
    pub tests: Vec<Code>,
    /// For how long it needs a dealt row.
    pub keeps: i64,
}
