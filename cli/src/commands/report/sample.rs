//! Which matches a report lists: all that fit. If they do not, each rule has an equal share, around where the page opens.

use std::collections::VecDeque;

use whilst::{Match, Timestamp};

/// What a match takes in the page besides its own JSON, and the least that one counts for.
const OVERHEAD: usize = 32;
const LEAST_BYTES: usize = 200;

/// The match that the page opens on.
#[derive(Debug, Clone, Copy)]
pub enum Opening {
    First,
    /// The first at or after this time.
    At(Timestamp),
    Id(u64),
}

impl Opening {
    fn is_reached_by(self, found: &Match) -> bool {
        match self {
            Opening::First => true,
            Opening::At(at) => found.at() >= at,
            Opening::Id(id) => found.id() >= Some(id),
        }
    }
}

pub struct Taken {
    pub found: Match,
    /// Its place among all that were offered.
    pub order: u64,
    /// How many matches of its rule it comes after the opening.
    pub offset: i64,
    bytes: usize,
}

/// One rule's matches, with none left out between them.
#[derive(Default)]
struct Stretch {
    taken: VecDeque<Taken>,
    bytes: usize,
    /// How many are at the opening or after it.
    after: usize,
    is_closed: bool,
}

impl Stretch {
    /// Shortens its longer side, and gives the bytes that this frees.
    fn trim(&mut self, limit: usize, share: usize) -> usize {
        let before = self.bytes;
        while self.taken.len() > 1 && (self.taken.len() > limit || self.bytes > share) {
            let gone = if 2 * self.after > self.taken.len() {
                (self.after, self.is_closed) = (self.after - 1, true);
                self.taken.pop_back()
            } else {
                self.taken.pop_front()
            };
            self.bytes -= gone.map_or(0, |gone| gone.bytes);
        }
        before - self.bytes
    }
}

pub struct Sample {
    opening: Opening,
    /// The most matches and bytes of one rule, and the most bytes of all.
    limit: usize,
    share: usize,
    room: usize,
    bytes: usize,
    offered: u64,
    rules: Vec<Stretch>,
}

impl Sample {
    pub fn new(opening: Opening, limit: usize, room: usize) -> Self {
        Sample { opening, limit, share: room, room, bytes: 0, offered: 0, rules: Vec::new() }
    }

    pub fn offer(&mut self, rule: usize, found: Match) {
        self.offered += 1;
        if self.rules.len() <= rule {
            self.rules.resize_with(rule + 1, Default::default);
        }
        let stretch = &mut self.rules[rule];
        if stretch.is_closed {
            return;
        }
        let bytes = (found.to_string().len() + OVERHEAD).max(LEAST_BYTES);
        stretch.after += usize::from(stretch.after > 0 || self.opening.is_reached_by(&found));
        stretch.taken.push_back(Taken { found, order: self.offered, offset: 0, bytes });
        stretch.bytes += bytes;
        self.bytes = self.bytes + bytes - stretch.trim(self.limit, self.share);
        while self.bytes > self.room && self.share > 0 {
            self.share -= self.share.div_ceil(16);
            self.bytes -= self.rules.iter_mut().map(|it| it.trim(self.limit, self.share)).sum::<usize>();
        }
    }

    /// In order of time.
    pub fn finish(self) -> Vec<Taken> {
        let placed = |Stretch { taken, after, .. }| {
            let first = after as i64 - taken.len() as i64;
            (first..).zip(taken).map(|(offset, taken)| Taken { offset, ..taken })
        };
        let mut all: Vec<_> = self.rules.into_iter().flat_map(placed).collect();
        all.sort_by_key(|taken| (taken.found.at(), taken.order));
        all
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use whilst::{Rules, Session};

    use super::*;

    #[test]
    fn a_busy_rule_keeps_a_stretch_around_the_opening_and_crowds_out_no_quiet_one() {
        let rules = "declare E @role(event) @timestamp(ts) ts : long end
            rule Busy when E() then end  rule Quiet when E( ts % 100 == 0 ) then end";
        let mut session = Session::new(&Rules::compile(rules).unwrap()).unwrap();
        session.rows("E", (0..1000).map(|ts| json!({"ts": ts}))).unwrap();
        let mut sample = Sample::new(Opening::At(Timestamp::from_millis(600)), usize::MAX, 100 * LEAST_BYTES);
        for found in session.drain().unwrap() {
            sample.offer(usize::from(found.rule() == "Quiet"), found);
        }
        let (quiet, busy): (Vec<_>, Vec<_>) = sample.finish().into_iter().partition(|it| it.found.rule() == "Quiet");
        assert_eq!(quiet.len(), 10);
        assert!((80..=90).contains(&busy.len()), "{}", busy.len());
        assert!(busy.iter().all(|it| it.found.at().as_millis() == 600 + it.offset && it.offset.abs() <= 45));
    }
}
