//! How far one stream has got in event time, when some of its rows may come from a clock that is wrong.
//!
//! A row that is dated after the machine's present counts only if its whole stream runs ahead. One host that is half an hour
//! fast would otherwise time everything out. Nor does a jump count for long, if a live stream goes on from before it.

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
/// Clocks that are this far apart are taken to agree.
const SKEW: i64 = SECOND;
/// A row that is ahead by no more than this counts at least as far as the machine has got.
const SLIGHTLY: i64 = 60 * SECOND;
/// Of about how many rows the majority decides, unless all have been ahead for so long.
const MEMORY: i32 = 1000;
const CONVINCING: i64 = 60 * SECOND;
const NEVER: i64 = i64::MIN;
/// A jump was a stray if it has no more rows than this, and so many others go on from before it for so long. A file that is filled
/// in comes at once.
const STRAY_ROWS: u32 = 3;
const RESUMED_ROWS: u32 = 8;
const RESUMED_FOR: i64 = 2 * SECOND;

/// A step forward of over a minute.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Jump {
    from: i64,
    rows: u32,
    /// Of the rows that have gone on from before it: their number, the machine time of the first, and the latest.
    resumed: (u32, i64, (i64, i64)),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stream {
    pub name: String,
    pub holds_clock: bool,
    /// The latest entry time that counts, and the machine time at which that row was appended.
    pub latest: (i64, i64),
    /// The machine time at which its last row was appended.
    pub heard: i64,
    /// How many more of its recent rows were ahead of the machine than were not.
    #[serde(default)]
    ahead: i32,
    /// The machine time since which all have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ahead_since: Option<i64>,
    /// As `latest`, of the rows that were not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    punctual: Option<(i64, i64)>,
    #[serde(skip)]
    jump: Option<Jump>,
    #[serde(skip)]
    has_fallen_back: bool,
}

impl Stream {
    pub fn new(name: &str) -> Stream {
        Stream {
            name: name.to_owned(),
            holds_clock: false,
            latest: (NEVER, NEVER),
            heard: NEVER,
            ahead: 0,
            ahead_since: None,
            punctual: None,
            jump: None,
            has_fallen_back: false,
        }
    }

    /// Gives the time for which the row counts.
    #[inline]
    pub fn observe(&mut self, entry: i64, appended: i64, is_live: bool) -> i64 {
        self.heard = self.heard.max(appended);
        if entry.saturating_sub(appended) > SKEW {
            return self.observe_ahead(entry, appended);
        }
        if is_live && (self.jump.is_some() || entry.saturating_sub(self.latest.0) > SLIGHTLY) {
            self.observe_jump(entry, appended);
        }
        (self.ahead, self.ahead_since) = ((self.ahead - 1).max(-MEMORY), None);
        let punctual = self.punctual.map_or((entry, appended), |before| before.max((entry, appended)));
        self.punctual = Some(punctual);
        if self.ahead <= 0 && self.latest.0.saturating_sub(appended) > SLIGHTLY && self.latest > punctual {
            (self.latest, self.has_fallen_back) = (punctual, true);
        }
        self.latest = self.latest.max(punctual);
        entry
    }

    fn observe_jump(&mut self, entry: i64, appended: i64) {
        let top = self.latest.0;
        match &mut self.jump {
            _ if entry.saturating_sub(top) > SLIGHTLY => {
                self.jump = (top > NEVER).then_some(Jump { from: top, rows: 1, resumed: (0, NEVER, (top, appended)) });
            }
            Some(jump) if top.saturating_sub(entry) <= SLIGHTLY => {
                jump.rows += 1;
                self.jump.take_if(|jump| jump.rows > STRAY_ROWS);
            }
            Some(Jump { from, resumed: (rows, since, latest), .. }) if from.saturating_sub(entry) <= SLIGHTLY => {
                *since = if *rows == 0 { appended } else { *since };
                (*rows, *latest) = (rows.saturating_add(1), (entry, appended).max(*latest));
                if *rows >= RESUMED_ROWS && appended.saturating_sub(*since) >= RESUMED_FOR {
                    (self.latest, self.punctual, self.has_fallen_back) = (*latest, Some(*latest), true);
                    self.jump = None;
                }
            }
            _ => {}
        }
    }

    fn observe_ahead(&mut self, entry: i64, appended: i64) -> i64 {
        let since = *self.ahead_since.get_or_insert(appended);
        let least = if appended.saturating_sub(since) >= CONVINCING { 1 } else { -MEMORY };
        self.ahead = (self.ahead + 1).clamp(least, MEMORY);
        let time = match (self.ahead, entry.saturating_sub(appended) <= SLIGHTLY) {
            (1.., _) | (0, true) => entry,
            (_, true) => appended,
            (_, false) => return NEVER,
        };
        self.latest = self.latest.max((time, appended));
        time
    }

    /// Whether `latest` has gone back since this was last asked.
    pub fn take_doubt(&mut self) -> bool {
        std::mem::take(&mut self.has_fallen_back)
    }
}
