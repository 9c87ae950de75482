//! The counts and warnings of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How a run or a monitor has gone so far.
///
/// It serializes so that the summary of a [`Slice`](crate::Slice) can be sent back and [joined](Summary::join). That
/// form has more than the fields here, and is read by the same version of this library.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The events and facts that were read for the rules.
    pub read: u64,
    /// The matches that were found.
    pub matched: u64,
    /// The matches that wait for a deadline which the clock has not passed.
    pub pending: u64,
    /// The events that came after a monitor's clock had passed them.
    pub late: u64,
    /// Those of them for which it could not correct everything, since the time was final or had been removed.
    pub uncorrected: u64,
    /// The matches that it took back.
    pub retracted: u64,
    /// The rows that it read again for its corrections.
    pub reread: u64,
    /// The most memory that the rules' state was found to take. With several threads, this is of one of them.
    pub peak_state_bytes: usize,
    /// Reasons to doubt the result, such as an absence decided after the last event of the absent type.
    pub warnings: Vec<String>,
    pub(crate) joining: Joining,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Joining {
    pub limit: Option<u64>,
    /// The warnings that are the same in every slice.
    pub common: Vec<String>,
    /// By source, the latest deadline at which its absence is in doubt, and the warning of that.
    pub doubts: BTreeMap<usize, (i64, String)>,
}

impl Joining {
    pub fn warnings(&self) -> Vec<String> {
        self.common.iter().chain(self.doubts.values().map(|(_, warning)| warning)).cloned().collect()
    }
}

impl Summary {
    /// The summary of a whole run, from those of its slices in order.
    ///
    /// With a [`limit`](crate::Run::limit), it ends at the slice that reaches it: keep the first `matched` matches, and
    /// the last slice's pending matches only if `pending` is not 0.
    pub fn join(slices: impl IntoIterator<Item = Summary>) -> Summary {
        let mut all = Summary::default();
        for Summary { read, matched, pending, peak_state_bytes, joining, .. } in slices {
            all.read = all.read.saturating_add(read);
            all.matched = all.matched.saturating_add(matched);
            all.pending = pending;
            all.peak_state_bytes = all.peak_state_bytes.max(peak_state_bytes);
            (all.joining.limit, all.joining.common) = (joining.limit, joining.common);
            for (source, doubt) in joining.doubts {
                let latest = all.joining.doubts.remove(&source).into_iter().fold(doubt, Ord::max);
                all.joining.doubts.insert(source, latest);
            }
            if let Some(limit) = joining.limit.filter(|&limit| all.matched >= limit) {
                (all.matched, all.pending) = (limit, 0);
                break;
            }
        }
        Summary { warnings: all.joining.warnings(), ..all }
    }
}
