//! A monitor's stored checkpoints. It recovers from the newest, and reruns from the newest before a late event.
//!
//! They lie further apart the older they are, so a rerun reads about twice as much as its event is late.

use std::collections::BTreeMap;

use whilst_query::{GroupPlan, Plan};
use whilst_storage::{List, Snapshot, StreamInfo, Txn};

use super::state::{Checkpoint, State};
use crate::feed::is_source;
use crate::{Error, ErrorKind, Result};

/// None if it is damaged.
pub(super) fn read(snapshot: &Snapshot, monitor: &str, id: u64) -> Result<Option<Vec<u8>>> {
    let entries = snapshot.entries(monitor, List::Checkpoints, id.saturating_sub(1));
    match entries.and_then(|mut entries| entries.next().transpose()).map_err(Error::from) {
        Err(error) if error.kind() != ErrorKind::Corrupt => Err(error),
        entry => Ok(entry.ok().flatten().filter(|entry| entry.id == id).map(|entry| entry.bytes)),
    }
}

/// The latest end of the rows that retention has removed, of all that a rule group reads.
pub(super) fn removed_until(streams: &[StreamInfo], plan: &Plan, group: &GroupPlan) -> Option<i64> {
    let removed = streams.iter().filter_map(|info| Some((info, info.removed?.end.as_nanos())));
    removed.filter(|(info, _)| group.sources().any(|it| is_source(info, &plan.sources()[it]))).map(|(_, end)| end).max()
}

/// What the next commit does to the list.
#[derive(Default)]
pub(super) struct Unsaved {
    /// Its bytes, whether it is a takeover, and the time up to which retention has made older ones useless.
    pub new: Option<(Vec<u8>, bool, i64)>,
    /// By id, those that a correction has changed.
    pub corrected: BTreeMap<u64, Vec<u8>>,
    /// Whether some have left the state.
    pub has_dropped: bool,
}

impl Unsaved {
    pub fn is_empty(&self) -> bool {
        self.new.is_none() && self.corrected.is_empty() && !self.has_dropped
    }

    pub fn write(mut self, txn: &mut Txn<'_>, monitor: &str, state: &mut State) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut push = |bytes: Vec<u8>| {
            txn.push_entries(monitor, List::Checkpoints, &[(0, &bytes)]).map(|id| (id, bytes.len() as u64))
        };
        for listed in &mut state.checkpoints {
            if let Some(corrected) = self.corrected.remove(&listed.id) {
                (listed.id, listed.bytes) = push(corrected)?;
            }
        }
        if let Some((bytes, is_takeover, removed_until)) = self.new {
            let (id, bytes) = push(bytes)?;
            state.checkpoints.push(Checkpoint { id, at: state.done, bytes, edition: state.edition, is_takeover });
            let (oldest, wanted) = (state.final_before().max(removed_until), state.correctable_from());
            thin(&mut state.checkpoints, oldest, wanted);
        }
        Ok(txn.keep_entries(monitor, List::Checkpoints, &Vec::from_iter(state.checkpoints.iter().map(|it| it.id)))?)
    }
}

/// Keeps the last two, and the newest before each of two times. No rerun begins before the first of those times.
fn thin(list: &mut Vec<Checkpoint>, oldest: i64, wanted: i64) {
    let newest_before = |list: &[Checkpoint], time: i64| list.iter().rposition(|it| it.at.time < time);
    list.drain(..newest_before(list, oldest).unwrap_or(0).min(list.len().saturating_sub(2)));
    let (kept, now) = (newest_before(list, wanted), list.last().map_or(0, |last| last.at.time));
    for index in (1..list.len().saturating_sub(2)).rev() {
        let (before, after) = (list[index - 1].at.time, list[index + 1].at.time);
        if after.abs_diff(before) <= now.abs_diff(after) && Some(index) != kept && !list[index].is_takeover {
            list.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use whilst_query::Position;

    use super::*;

    #[test]
    fn few_are_kept_and_one_is_near_any_time() {
        let mut list = Vec::new();
        for time in 1..=100_000 {
            list.push(Checkpoint {
                id: 0,
                at: Position { time, seq: 0 },
                bytes: 0,
                edition: 1,
                is_takeover: time == 7,
            });
            thin(&mut list, i64::MIN, i64::MIN);
        }
        assert!(list.len() <= 36 && list.iter().any(|it| it.is_takeover), "{list:?}");
        let ages: Vec<i64> = list.iter().map(|it| 100_000 - it.at.time).collect();
        assert!(ages.windows(2).all(|pair| pair[0] <= 2 * pair[1] + 1), "{ages:?}");
    }
}
