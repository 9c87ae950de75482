//! Starting the operator that a plan names.

use std::sync::Arc;

use super::absence::Absence;
use super::aggregate::{Aggregate, Hopping, Sessions};
use super::chain::Chain;
use super::common::Sliced;
use super::contract::Operator;
use super::general::General;
use super::join::Join;
use super::row_pattern::RowPatterns;
use crate::checkpoint::Section;
use crate::checkpoint::saved::State;
use crate::plan::{Choice, GroupPlan, Pace};

/// One that knows nothing yet.
pub fn start(plan: &Arc<GroupPlan>, origin: i64) -> Box<dyn Operator> {
    let own = Arc::clone(plan);
    match &plan.choice {
        Choice::General(_) if !plan.feeders.is_empty() => {
            let patterns = plan.feeders.iter().map(|(_, feeder)| start(feeder, origin)).collect();
            Box::new(Chain::new(Arc::clone(plan), patterns, General::new(own, origin)))
        }
        Choice::RowPattern(pattern) => Box::new(RowPatterns::new(own, Arc::clone(pattern))),
        Choice::General(_) => Box::new(General::new(own, origin)),
        Choice::Join => Box::new(Sliced::new(own, Join::new(plan))),
        Choice::Absence(absence) => Box::new(Sliced::new(own, Absence::new(absence))),
        Choice::Aggregate(aggregate) => match &aggregate.pace {
            Pace::Sliding => Box::new(Sliced::new(own, Aggregate::new(aggregate, origin))),
            Pace::Hopping(window) => Box::new(Sliced::new(own, Hopping::new(aggregate, window, origin))),
            Pace::Sessions(gap) => Box::new(Sliced::new(own, Sessions::new(aggregate, *gap))),
        },
    }
}

/// One that knows what a section says. `None` if that is not of this plan.
pub fn restore(plan: &Arc<GroupPlan>, section: &Section) -> Option<Box<dyn Operator>> {
    let own = Arc::clone(plan);
    Some(match &plan.choice {
        Choice::RowPattern(pattern) => Box::new(RowPatterns::restore(own, Arc::clone(pattern), section)?),
        _ if plan.feeders.is_empty() => Box::new(General::restore(own, section)?),
        _ => {
            let patterns = plan.feeders.iter().map(|(_, feeder)| restore(feeder, section)).collect::<Option<_>>()?;
            let entries =
                section.entries.iter().filter(|it| !matches!(it.state, State::Partitions(_))).cloned().collect();
            Box::new(Chain::new(Arc::clone(plan), patterns, General::restore(own, &Section { entries, ..*section })?))
        }
    })
}
