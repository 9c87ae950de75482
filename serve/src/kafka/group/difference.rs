//! Comparing the matches that stand in a store with those that stand in the output.

use std::collections::{BTreeMap, HashMap, VecDeque};

use whilst::Timestamp;

use super::line::Line;

/// It holds a hash of each match, and the text only of those that the store lacks.
#[derive(Default)]
pub struct Comparison {
    /// Matches of earlier instants are paired, so that they can be retracted later, but a difference there is left alone.
    from: Option<Timestamp>,
    /// By their digest, the store's matches that the output has not been seen to have. Each has its instant.
    unsent: HashMap<u128, VecDeque<(u64, Timestamp)>>,
    /// By their id in the output: those that both have, and those that only it has.
    paired: HashMap<u64, (u128, (u64, Timestamp))>,
    unfounded: BTreeMap<u64, Line>,
}

#[derive(Debug, Default)]
pub struct Difference {
    /// The matches of the output to retract.
    pub lost: Vec<Line>,
    /// In order, the id of each match of the store that is or will be in the output, and its id there if it is.
    pub standing: Vec<(u64, Option<u64>)>,
}

impl Comparison {
    pub fn new(from: Option<Timestamp>) -> Comparison {
        Comparison { from, ..Comparison::default() }
    }

    /// The store's come first.
    pub fn add_own(&mut self, found: &Line) {
        self.unsent.entry(found.digest()).or_default().push_back((found.id, found.at));
    }

    /// The next line of the output.
    pub fn add_sent(&mut self, line: Line) {
        let Some(retracted) = line.retracts else { return self.pair(line) };
        self.unfounded.remove(&retracted);
        if let Some((digest, own)) = self.paired.remove(&retracted) {
            self.unsent.entry(digest).or_default().push_front(own);
        }
    }

    pub fn finish(mut self) -> Difference {
        // A like match may have held its partner for a while.
        std::mem::take(&mut self.unfounded).into_values().for_each(|line| self.pair(line));
        let gained =
            self.unsent.into_values().flatten().filter(|&(_, at)| Some(at) >= self.from).map(|(own, _)| (own, None));
        let mut standing: Vec<_> =
            gained.chain(self.paired.into_iter().map(|(sent, (_, (own, _)))| (own, Some(sent)))).collect();
        standing.sort_unstable();
        Difference { lost: self.unfounded.into_values().collect(), standing }
    }

    fn pair(&mut self, line: Line) {
        let digest = line.digest();
        match self.unsent.get_mut(&digest).and_then(VecDeque::pop_front) {
            Some(own) => drop(self.paired.insert(line.id, (digest, own))),
            None if Some(line.at) >= self.from => drop(self.unfounded.insert(line.id, line)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::ids::Ids;
    use super::*;

    /// A match is its instant and one value.
    type Found = (i64, u8);

    fn line(id: usize, (at, value): Found, retracts: Option<u64>) -> Line {
        let bindings = json!({"e": {"@seq": id, "v": value}});
        let line = json!({"id": id, "retracts": retracts, "rule": "R", "at": Timestamp::from_millis(at), "bindings": bindings});
        Line::parse(line.to_string().as_bytes()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn the_least_difference_makes_the_output_agree_from_an_instant_on(
            own in prop::collection::vec((0..4_i64, 0..3_u8), 0..20),
            told in prop::collection::vec(((0..4_i64, 0..3_u8), prop::option::weighted(0.3, any::<prop::sample::Index>())), 0..30),
            from in 0..3_i64,
        ) {
            let (mut comparison, mut output) = (Comparison::new(Some(Timestamp::from_millis(from))), BTreeMap::<u64, Found>::new());
            own.iter().zip(1..).for_each(|(&found, id)| comparison.add_own(&line(id, found, None)));
            for ((found, retracts), id) in told.into_iter().zip(1..) {
                let retracts = retracts.filter(|_| !output.is_empty()).and_then(|it| output.keys().nth(it.index(output.len())).copied());
                retracts.map_or_else(|| output.insert(id as u64, found), |_| None);
                comparison.add_sent(line(id, retracts.and_then(|it| output.remove(&it)).unwrap_or(found), retracts));
            }

            let (Difference { lost, standing }, mut ids) = (comparison.finish(), Ids::default());
            let lost: Vec<Found> = lost.iter().map(|line| output.remove(&line.id).unwrap()).collect();
            for (&(id, sent), new) in standing.iter().zip(100..) {
                let found = own[id as usize - 1];
                prop_assert!(sent.is_some() || (found.0 >= from && !lost.contains(&found)));
                prop_assert_eq!(*output.entry(sent.unwrap_or(new)).or_insert(found), found);
                ids.add(id, sent.unwrap_or(new));
            }
            let compared = |all: Vec<Found>| {
                let mut all = Vec::from_iter(all.into_iter().filter(|found| found.0 >= from));
                all.sort_unstable();
                all
            };
            prop_assert!(lost.iter().all(|found| found.0 >= from));
            prop_assert_eq!(compared(output.values().copied().collect()), compared(own.clone()));
            for (found, id) in own.iter().zip(1..) {
                prop_assert!(ids.sent(id).map_or(found.0 < from, |sent| output[&sent] == *found));
            }
        }
    }
}
