//! How a monitor remembers a match that it must leave out.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use whilst_query::Firing;
use whilst_storage::model::{Record, Value};

/// A match's instant, its rule, and the sequence numbers of its events.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Repeat(pub i64, String, Vec<u64>);

impl Repeat {
    pub fn of(firing: &Firing) -> Repeat {
        Repeat(firing.at.as_nanos(), firing.rule.to_string(), events_of(firing).filter_map(|it| it.seq).collect())
    }
}

/// Those from the log that its variables hold.
pub(super) fn events_of(firing: &Firing) -> impl Iterator<Item = &Record> {
    let records = firing.values.iter().filter_map(|it| if let Value::Record(it) = it { Some(&**it) } else { None });
    records.filter(|record| record.seq.is_some() && record.def.is_event())
}

pub(super) fn is_among(firing: &Firing, repeats: &BTreeSet<Repeat>) -> bool {
    !repeats.is_empty() && repeats.contains(&Repeat::of(firing))
}
