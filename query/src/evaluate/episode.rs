//! One alert per episode: `@once` and `@cooldown`.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Words;
use super::agenda::Change;
use super::engine::Engine;
use super::persist::persist;
use crate::plan::{Branch, Plan};

/// Of one rule, by key.
#[derive(Debug, Default)]
pub struct Episodes {
    open: HashMap<Words, Episode>,
    /// The instant from which the key passes again.
    cooling: HashMap<Words, i64>,
}

persist!(Episodes { open, cooling });

#[derive(Debug, Default)]
struct Episode {
    /// How many matches hold now, looked at or not.
    matches: i64,
    passed: bool,
}

persist!(Episode { matches, passed });

impl Episodes {
    pub fn prune(&mut self, now: i64) {
        self.cooling.retain(|_, until| *until > now);
    }
}

impl Engine {
    #[inline]
    pub fn count_episode(&mut self, plan: &Plan, change: &Change) {
        let branch = &plan.branches[change.id.0];
        if branch.once.is_some() {
            let open = &mut self.episodes[branch.rule].open;
            let episode = open.entry(change.episode.clone()).or_default();
            episode.matches += change.sign;
            if episode.matches == 0 && !episode.passed {
                open.remove(&change.episode);
            }
        }
    }

    /// Looks at a match's key: with no match left, its episode is over.
    pub fn check_episode(&mut self, plan: &Plan, change: &Change) {
        let branch = &plan.branches[change.id.0];
        if branch.once.is_some()
            && let Entry::Occupied(entry) = self.episodes[branch.rule].open.entry(change.episode.clone())
            && entry.get().matches <= 0
        {
            entry.remove();
        }
    }

    /// Whether the match that is bound may fire. One that may not changes nothing.
    #[inline]
    pub fn passes(&mut self, branch: &Branch, found: &Change) -> bool {
        let (episodes, now) = (&mut self.episodes[branch.rule], self.clock.now);
        if branch.once.is_some() && episodes.open.get(&found.episode).is_some_and(|episode| episode.passed) {
            return false;
        }
        if let Some((length, key)) = &branch.cooldown {
            let until = episodes.cooling.entry(self.scope.key(key)).or_insert(now);
            if *until > now {
                return false;
            }
            *until = now.saturating_add(*length);
        }
        if branch.once.is_some() {
            episodes.open.entry(found.episode.clone()).or_default().passed = true;
        }
        true
    }
}
