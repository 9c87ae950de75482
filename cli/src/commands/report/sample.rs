//! Which matches a report has the details of: some of each rule, around the chosen one.

use std::collections::VecDeque;

use whilst::{Match, Timestamp};

#[derive(Debug, Clone, Copy)]
pub enum Choice {
    First,
    /// The first at or after this time.
    At(Timestamp),
    Id(u64),
}

pub struct Sample {
    choice: Choice,
    limit: usize,
    chosen: Option<Match>,
    /// By rule: the matches that are kept, and how many of them are the chosen one or came after it.
    rules: Vec<(VecDeque<Match>, usize)>,
}

impl Sample {
    pub fn new(choice: Choice, limit: usize) -> Self {
        Sample { choice, limit, chosen: None, rules: Vec::new() }
    }

    pub fn offer(&mut self, rule: usize, found: Match) {
        let is_it = match self.choice {
            Choice::First => true,
            Choice::At(at) => found.at() >= at,
            Choice::Id(id) => found.id() == Some(id),
        };
        if is_it && self.chosen.is_none() {
            self.chosen = Some(found.clone());
        }
        if self.rules.len() <= rule {
            self.rules.resize_with(rule + 1, Default::default);
        }
        let (kept, since) = &mut self.rules[rule];
        if kept.len() == self.limit {
            if *since >= self.limit.div_ceil(2) {
                return;
            }
            kept.pop_front();
        }
        *since += usize::from(self.chosen.is_some());
        kept.push_back(found);
    }

    pub fn finish(self) -> (Option<Match>, Vec<Match>) {
        (self.chosen, self.rules.into_iter().flat_map(|(kept, _)| kept).collect())
    }
}
