//! Which of a sender's numbers are stored.
//!
//! The greatest alone would not do. Requests can overtake each other, and a sender that has lost count begins again. Both
//! would be told that rows are stored which are not.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::reply::Reply;

const MOST_RUNS: usize = 256;
const MOST_DIGESTS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    New,
    Again,
    /// The number is stored, with other rows.
    Reused,
    /// It is too old to tell.
    Forgotten,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipts {
    /// The first and the last number of each run, in order.
    runs: Vec<(u64, u64)>,
    /// Runs that lay before this have been forgotten.
    known_from: u64,
    /// Of its first body ever, and of its latest ones.
    digests: Vec<(u64, u64)>,
}

impl Receipts {
    pub fn decode(stored: Option<&[u8]>) -> Option<Receipts> {
        stored.map_or_else(|| Some(Receipts::default()), |bytes| serde_json::from_slice(bytes).ok())
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Takes note of a number, if it is new.
    pub fn add(&mut self, seq: u64, digest: u64) -> Verdict {
        let place = self.runs.partition_point(|&(_, last)| last < seq);
        match self.digests.iter().find(|(known, _)| *known == seq) {
            Some(&(_, known)) if known != digest => return Verdict::Reused,
            Some(_) => return Verdict::Again,
            None if self.runs.get(place).is_some_and(|&(first, _)| first <= seq) => return Verdict::Again,
            None if seq < self.known_from => return Verdict::Forgotten,
            None => {}
        }
        self.runs.insert(place, (seq, seq));
        self.runs.dedup_by(|next, run| (run.1 + 1 == next.0).then(|| run.1 = next.1).is_some());
        if self.runs.len() > MOST_RUNS {
            self.known_from = self.runs.remove(0).1 + 1;
        }
        self.digests.push((seq, digest));
        if self.digests.len() > MOST_DIGESTS {
            self.digests.remove(1);
        }
        Verdict::New
    }
}

impl Verdict {
    pub fn reply(self, rows: u64) -> Reply {
        match self {
            Verdict::New => Reply::json(200, &json!({"stored": rows})),
            Verdict::Again => Reply::json(200, &json!({"stored": 0, "duplicate": true})),
            Verdict::Reused => Reply::error(
                409,
                "this seq is stored with another body, so nothing was; give a new seq or a new sender",
            ),
            Verdict::Forgotten => Reply::error(409, "this seq is too old to tell whether it is stored, so nothing was"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_number_is_new_twice_or_passes_for_stored(numbers in prop::collection::vec(0..2000_u64, 0..1500), top: bool) {
            let (mut receipts, mut stored) = (Receipts::default(), HashSet::new());
            for seq in numbers.into_iter().map(|seq| if top { u64::MAX - seq } else { seq }) {
                match receipts.add(seq, seq) {
                    Verdict::New => prop_assert!(stored.insert(seq)),
                    Verdict::Again => prop_assert!(stored.contains(&seq)),
                    verdict => prop_assert!(verdict == Verdict::Forgotten && stored.len() > MOST_RUNS),
                }
                prop_assert!(receipts.runs.len() <= MOST_RUNS);
            }
        }
    }

    #[test]
    fn a_sender_that_counts_from_its_start_again_is_refused() {
        let mut receipts = Receipts::default();
        assert!((1..1000).all(|seq| receipts.add(seq, seq) == Verdict::New));
        let mut receipts = Receipts::decode(Some(&receipts.encode())).unwrap();
        assert_eq!(
            [receipts.add(1, 7), receipts.add(1, 1), receipts.add(500, 500)],
            [Verdict::Reused, Verdict::Again, Verdict::Again]
        );
    }
}
