//! Starting the operator that a plan names.

use std::sync::Arc;

use super::absence::Absence;
use super::aggregate::Aggregate;
use super::common::Sliced;
use super::contract::Operator;
use super::general::General;
use super::join::Join;
use crate::plan::{Choice, GroupPlan};

/// One that knows nothing yet.
pub fn start(plan: &Arc<GroupPlan>, origin: i64) -> Box<dyn Operator> {
    let own = Arc::clone(plan);
    match &plan.choice {
        Choice::General(_) => Box::new(General::new(own, origin)),
        Choice::Join => Box::new(Sliced::new(own, Join::new(plan))),
        Choice::Absence(absence) => Box::new(Sliced::new(own, Absence::new(absence))),
        Choice::Aggregate(aggregate) => Box::new(Sliced::new(own, Aggregate::new(aggregate, origin))),
    }
}
