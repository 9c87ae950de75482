//! What of a plan gives the words of a checkpoint their meaning: where each part of a row is, and what each tally holds.
//!
//! A monitor keeps its rules' text, parameters and types, so only another planner can give it another shape. The shape
//! leaves out the steps and the order of tests, which are free to improve. It is stored whole, not as a hash, so that a
//! later release can find the parts of old rows.

use super::aggregate::fingerprint;
use super::persist::Persist;
use crate::cell::record_item;
use crate::plan::{Aggregate, Block, Branch, FunctionKind, Keeps, Memory, Outlet, Plan, Tally};

pub fn shape(plan: &Plan) -> Vec<u64> {
    // Groups store sums of fingerprints, so the function itself is part of the shape.
    let mut words = vec![fingerprint(0, 1)];
    vec![plan.rules.len(), plan.warm_ups.len(), plan.constants.objects().len()].save(&mut words);
    plan.sources.iter().map(|source| source.type_id).collect::<Vec<_>>().save(&mut words);
    save_each(&plan.memories, memory, &mut words);
    save_each(&plan.blocks, block, &mut words);
    save_each(&plan.tallies, tally, &mut words);
    save_each(&plan.aggregates, aggregate, &mut words);
    save_each(&plan.branches, branch, &mut words);
    words
}

/// The number of warm-ups may differ, since the clock tells which are over.
pub fn is_shape_of(saved: &[u64], plan: &Plan) -> bool {
    const WARM_UPS: usize = 3;
    let own = shape(plan);
    saved.len() == own.len()
        && saved.iter().zip(own).enumerate().all(|(at, (&saved, own))| saved == own || at == WARM_UPS)
}

fn save_each<T>(parts: &[T], save: fn(&T, &mut Vec<u64>), words: &mut Vec<u64>) {
    parts.len().save(words);
    parts.iter().for_each(|part| save(part, words));
}

fn memory(memory: &Memory, words: &mut Vec<u64>) {
    let Memory { rule, slot, source, layout, forget, length_windows, last_rows, batched, lag, .. } = memory;
    vec![*rule, *slot, *source, layout.width, length_windows.len()].save(words);
    vec![layout.tracked, layout.versioned, *batched, last_rows.is_some(), lag.is_some()].save(words);
    forget.until.map(|(word, _)| word).save(words);
    layout.columns.len().save(words);
    for (part, word) in &layout.columns {
        ((record_item(*part), word.at), (word.nulls, word.mask)).save(words);
    }
}

fn block(block: &Block, words: &mut Vec<u64>) {
    block.rows.save(words);
    block.exact.save(words);
    match block.outlet {
        Outlet::Branch(branch) => (false, branch).save(words),
        Outlet::Tally(tally, _) => (true, tally).save(words),
    }
}

fn tally(tally: &Tally, words: &mut Vec<u64>) {
    ((tally.block, tally.aggregate), tally.key_locals.len()).save(words);
}

fn aggregate(aggregate: &Aggregate, words: &mut Vec<u64>) {
    let keeps: u64 = match aggregate.keeps {
        Keeps::Nothing => 0,
        Keeps::Oldest => 1,
        Keeps::All => 2,
    };
    (keeps, (aggregate.key.is_some(), aggregate.shrinks)).save(words);
    aggregate.functions.iter().map(|function| (number(&function.kind), function.input)).collect::<Vec<_>>().save(words);
}

fn number(kind: &FunctionKind) -> u64 {
    match kind {
        FunctionKind::CountMembers => 0,
        FunctionKind::Count => 1,
        FunctionKind::Sum => 2,
        FunctionKind::Average => 3,
        FunctionKind::Min => 4,
        FunctionKind::Max => 5,
        FunctionKind::Variance => 6,
        FunctionKind::StandardDeviation => 7,
        FunctionKind::Percentile(_) => 8,
        FunctionKind::CountDistinct => 9,
        FunctionKind::First => 10,
        FunctionKind::Last => 11,
        FunctionKind::CollectList => 12,
        FunctionKind::CollectSet => 13,
        FunctionKind::Fold(_) => 14,
        FunctionKind::Plugin(_) => 15,
    }
}

fn branch(branch: &Branch, words: &mut Vec<u64>) {
    vec![branch.rule, branch.block, branch.identity.len(), branch.order.len()].save(words);
    branch.saved.save(words);
}
