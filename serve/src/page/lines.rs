//! Searching a monitor's stored lines from the newest back. One request does a bounded part of that.

use whilst::{Change, Journal, Match, Result};

use super::search::Search;

/// The most matches in an answer, and the most lines that are read for it.
pub(super) const MOST_FOUND: usize = 100;
const MOST_READ: u64 = 100_000;
/// A journal is read forwards, so it is searched in stretches, which grow.
const STRETCHES: (u64, u64) = (128, 8192);

#[derive(Debug)]
pub(super) struct Filter {
    pub rule: Option<String>,
    pub search: Search,
    pub only_retracted: bool,
}

impl Filter {
    pub fn takes(&self, found: &Match) -> bool {
        self.rule.as_ref().is_none_or(|rule| rule == found.rule()) && self.search.finds(found)
    }
}

/// The lines with ids between `after` and `before` that pass, newest first. If it stops early, it gives the `before` to go on with.
pub(super) fn search(
    journal: &Journal,
    filter: &Filter,
    after: u64,
    before: u64,
) -> Result<(Vec<Change>, Option<u64>)> {
    let (mut found, mut end, mut stretch) = (Vec::new(), before.saturating_sub(1), STRETCHES.0);
    while end > after {
        if before - end > MOST_READ {
            return Ok((found, Some(end + 1)));
        }
        let (start, known) = (end.saturating_sub(stretch).max(after), found.len());
        for change in journal.changes(start).take_while(|change| change.as_ref().map_or(true, |it| it.id() <= end)) {
            found.extend(Some(change?).filter(|change| match change {
                Change::Gained(found) => !filter.only_retracted && filter.takes(found),
                Change::Lost(retraction) => filter.takes(retraction.was()),
            }));
        }
        found[known..].reverse();
        if found.len() > MOST_FOUND {
            let next = found[MOST_FOUND].id();
            found.truncate(MOST_FOUND);
            return Ok((found, Some(next + 1)));
        }
        (end, stretch) = (start, (stretch * 4).min(STRETCHES.1));
    }
    Ok((found, None))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use whilst::{Rules, Store};

    use super::*;

    #[test]
    fn going_on_from_each_answer_gives_every_line_that_passes_once() {
        let rules = "declare E @role(event) @timestamp(ts) ts : long  n : long end rule R when E( $n : n ) then end";
        let (rules, store) = (Rules::compile(rules).unwrap(), Store::temporary().unwrap());
        let mut monitor = store.monitor("m", &rules).open().unwrap();
        store.append("E", (1..=1001).map(|ts| json!({"ts": ts, "n": ts % 3}))).unwrap();
        while monitor.catch_up().unwrap().is_some() {}
        let journal = store.journal("m").unwrap();
        for (text, after, is_wanted) in [("", 0, (|_| true) as fn(&u64) -> bool), ("n=1", 130, |id| id % 3 == 1)] {
            let filter = Filter { rule: None, search: Search::new(text), only_retracted: false };
            let (mut ids, mut before) = (Vec::new(), Some(1001));
            while let Some(next) = before {
                let (found, rest) = search(&journal, &filter, after, next).unwrap();
                assert!(found.len() <= MOST_FOUND);
                ids.extend(found.iter().map(Change::id));
                before = rest;
            }
            assert_eq!(ids, Vec::from_iter((after + 1..=1000).rev().filter(is_wanted)));
        }
    }
}
