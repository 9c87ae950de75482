//! `replay --diff`: the matches that a change of rules gains and loses.
//!
//! Two matches are the same if their rules have one name, and the variables that both versions bind have the same
//! values. If those include an event, it is the same match at whatever time it fires, so a longer timeout does not
//! make every alert a new one. Otherwise the time counts too.

use std::iter::Peekable;

use foldhash::HashMap;
use serde::Serialize;
use whilst::{Match, Matches, Rules, Timestamp, Value};

use crate::failure::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Lost,
    Gained,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub change: Change,
    #[serde(flatten)]
    found: Match,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Identity {
    rule: String,
    values: Vec<String>,
    at: Option<Timestamp>,
    is_end: bool,
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// By rule, the variables of both versions.
    shared: HashMap<String, Vec<String>>,
    /// Matches with no counterpart so far, each with its place in time. Those of one identity are all of one version.
    unpaired: HashMap<Identity, Vec<(u64, Difference)>>,
    seen: u64,
    pub unchanged: u64,
    /// Found by both versions, at different times.
    pub moved: u64,
}

impl Comparison {
    pub fn new(old: &Rules, new: &Rules) -> Self {
        let shared = new.iter().filter_map(|rule| {
            let before = old.iter().find(|before| before.name() == rule.name())?.bindings();
            Some((
                rule.name().to_owned(),
                rule.bindings().iter().filter(|name| before.contains(name)).cloned().collect(),
            ))
        });
        Comparison { shared: shared.collect(), ..Comparison::default() }
    }

    /// The replays run side by side, so that what both find is soon forgotten. The differences are in time order.
    pub fn run(&mut self, old: &mut Matches, new: &mut Matches) -> Result<Vec<Difference>> {
        let (mut old, mut new) = (old.peekable(), new.peekable());
        let next_at =
            |matches: &mut Peekable<&mut Matches>| matches.peek().map(|found| found.as_ref().ok().map(Match::at));
        loop {
            let (change, found) = match (next_at(&mut old), next_at(&mut new)) {
                (Some(before), after) if after.is_none_or(|after| before <= after) => (Change::Lost, old.next()),
                _ => (Change::Gained, new.next()),
            };
            let Some(found) = found else { break };
            self.add(Difference { change, found: found? });
        }
        let mut differences: Vec<_> = self.unpaired.drain().flat_map(|(_, unpaired)| unpaired).collect();
        differences.sort_unstable_by_key(|(place, _)| *place);
        Ok(differences.into_iter().map(|(_, difference)| difference).collect())
    }

    fn add(&mut self, next: Difference) {
        let identity = self.identity(&next.found);
        let mut unpaired = self.unpaired.remove(&identity).unwrap_or_default();
        if unpaired.first().is_some_and(|(_, other)| other.change != next.change) {
            let simultaneous = unpaired.iter().rposition(|(_, other)| other.found.at() == next.found.at());
            unpaired.remove(simultaneous.unwrap_or(0));
            *(if simultaneous.is_some() { &mut self.unchanged } else { &mut self.moved }) += 1;
        } else {
            self.seen += 1;
            unpaired.push((self.seen, next));
        }
        if !unpaired.is_empty() {
            self.unpaired.insert(identity, unpaired);
        }
    }

    fn identity(&self, found: &Match) -> Identity {
        // An end is about its episode, which a change may make longer or shorter.
        if let Some(episode) = found.episode().filter(|episode| episode.has_ended()) {
            let values = vec![serde_json::to_string(&episode.key()).unwrap_or_default()];
            return Identity { rule: found.rule().to_owned(), values, at: episode.began(), is_end: true };
        }
        let mut at = Some(found.at());
        let names = self.shared.get(found.rule()).into_iter().flatten();
        let values = names.filter_map(|name| found.get(name)).map(|value| match value {
            // The two versions may see different fields of one event.
            Value::Record(event) if event.seq().is_some() && event.end().is_some() => {
                at = None;
                format!("{:?}", event.seq())
            }
            value => serde_json::to_string(&value).unwrap_or_default(),
        });
        let values = values.collect();
        Identity { rule: found.rule().to_owned(), values, at, is_end: false }
    }
}
