//! Laws 2 and 4: a run that is cut into slices gives what it gives whole, whatever is appended after the cut.

use whilst::{Result, Run, Slice, Summary};

use crate::compare::{Stop, equal, in_order};
use crate::generate::Random;
use crate::model::{Case, Entry, Rule};
use crate::product;
use crate::properties::{LARGE, WHOLE, describe, full_replay, range};
use crate::reference;

struct Outcome {
    matches: Vec<serde_json::Value>,
    pending: Vec<serde_json::Value>,
    summary: Summary,
}

fn outcome(run: Run) -> Result<Outcome> {
    let mut found = run.run()?;
    let matches = product::all(found.by_ref())?;
    Ok(Outcome { matches, pending: found.pending().iter().map(product::json).collect(), summary: found.summary() })
}

fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

pub fn slices_make_the_whole(case: &Case, random: &Random) -> Result<usize, Stop> {
    let (loaded, full) = full_replay(case, random)?;
    // Rules that have met the stored types are not checked again for each slice.
    let rules = product::compile_text(product::builder(case).types(loaded.store.types()?), &case.file.to_string())?;
    let loaded = loaded.with_rules(rules);
    let is_cheap = |rule: &&Rule| case.log.len() <= LARGE && reference::query(case, rule, WHOLE).is_some();
    let query = random.any(case.file.rules.iter().filter(|rule| !rule.when.is_empty())).filter(is_cheap);
    let mut cut = Vec::new();
    for query in [None].into_iter().chain(query.map(Some)) {
        for range in [WHOLE, range(case, random)?] {
            let limit = if random.percent(25) { random.below(full.len() + 2) as u64 } else { u64::MAX };
            let loaded = &loaded;
            let run = move || loaded.run(query, range).limit(limit);
            let (count, name) = (2 + random.below(random.pick(&[2, 4, 12])), query.map(|rule| &rule.name));
            let slices: Vec<Slice> = sent(&run().slices(count)?);
            let what = format!("{slices:?} of {name:?} {}, limit {limit}", describe(range));
            equal(&format!("more than {count} in {what}"), false, slices.len() > count)?;
            cut.push((what, run, slices, outcome(run())?, limit));
        }
    }

    // The same rows again are late events and new versions of facts, and the advance decides what was pending.
    let mut later: Vec<Entry> = case.log.iter().filter(|_| random.percent(50)).cloned().collect();
    later.extend(reference::ends(case).map(|(_, horizon)| Entry::Advance(horizon + 50 * case.tick)));
    product::append(&loaded.store, &later)?;
    if random.percent(40) {
        loaded.store.compact()?;
    }

    for (what, run, slices, whole, limit) in cut {
        let parts = slices.iter().map(|slice| outcome(run().slice(slice))).collect::<Result<Vec<_>>>()?;
        let summary = Summary::join(parts.iter().map(|part| sent(&part.summary)));
        let matches = parts.iter().flat_map(|part| part.matches.clone()).take(summary.matched as usize);
        in_order(&what, &whole.matches, &Vec::from_iter(matches))?;
        let numbers = |summary: &Summary| [summary.matched, summary.pending];
        equal(&format!("counts of {what}"), numbers(&whole.summary), numbers(&summary))?;
        if random.percent(25) {
            let counted = slices.iter().map(|slice| run().slice(slice).count()).collect::<Result<Vec<_>>>()?;
            equal(&format!("counting {what}"), numbers(&whole.summary), numbers(&Summary::join(counted)))?;
        }
        // A run that stops at its limit warns of what it has met so far, which depends on the size of its steps.
        if summary.matched < limit {
            let pending: Vec<_> = parts.iter().flat_map(|part| part.pending.clone()).collect();
            in_order(&format!("pending in {what}"), &whole.pending, &pending)?;
            equal(&format!("warnings of {what}"), &whole.summary.warnings, &summary.warnings)?;
        }
    }
    Ok(full.len())
}
