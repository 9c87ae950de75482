//! A lookback for length windows, in a log that is known.
//!
//! `window:length( 5 )` holds events of any age. But if five more always come within a minute, it holds none for longer than a
//! time window of a minute would, and a replay can be split as if it were one.

use whilst_query::program::{Expr, ExprKind, Pattern, Program, Slot, Window};
use whilst_query::{Plan, PlanOptions};
use whilst_storage::model::{Extent, Timestamp};
use whilst_storage::{ScanSpec, Snapshot, Source};

use crate::Result;

/// For rules whose lookback has no bound in general. It is shorter than the log.
pub(super) fn lookback(
    program: &Program,
    options: &PlanOptions,
    snapshot: &Snapshot,
    horizon: Timestamp,
) -> Result<Option<i64>> {
    let branches = || program.rules.iter().flat_map(|rule| &rule.branches);
    if branches().flat_map(|branch| branch.patterns.iter().enumerate()).all(|it| length(it).is_none()) {
        return Ok(None);
    }
    let touched = Vec::from_iter(program.rules.iter().flat_map(|rule| rule.touches()).map(|(_, type_id)| type_id));
    let mut timed = program.clone();
    for branch in timed.rules.iter_mut().flat_map(|rule| &mut rule.branches) {
        for (slot, pattern) in branch.patterns.iter_mut().enumerate() {
            let def = &program.types[pattern.type_id].def;
            let is_plain = def.extent == Extent::Point && !touched.contains(&pattern.type_id);
            if let Some(rows) = length((slot, pattern)).filter(|_| is_plain) {
                let source = Source { type_name: def.name.clone(), stream: pattern.stream.clone(), fields: Vec::new() };
                let longest = snapshot.scan(&ScanSpec::new(source))?.turnover(rows, horizon);
                pattern.windows = vec![Window::Time(longest.saturating_add(1))];
            }
        }
    }
    let whole = snapshot.origin().map_or(0, |origin| horizon.as_nanos().saturating_sub(origin.as_nanos()));
    Ok(Plan::stream(&timed, options).ok().and_then(|plan| plan.lookback()).filter(|&lookback| lookback < whole))
}

/// Of a window that every event of the stream enters. Constraints that use another pattern are applied afterwards.
fn length((slot, pattern): (Slot, &Pattern)) -> Option<u64> {
    let reads_another = |test: &Expr| test.mentions(|kind| matches!(*kind, ExprKind::Read(other, _) if other != slot));
    match &pattern.windows[..] {
        [Window::Length { count, by }] if by.is_empty() && pattern.constraints.iter().all(reads_another) => {
            Some(*count as u64)
        }
        _ => None,
    }
}
