//! How far each open input has got in event time, so that a monitor can wait for the slowest.

use std::time::{Duration, Instant};

use whilst::{Timestamp, Watermark};

use crate::decode::Part;

const SECOND: i64 = 1_000_000_000;
/// The most that is waited for rows which are out of order. Those that come later still are left to corrections.
const MOST_DISORDER: i64 = SECOND;
/// For how long an input's disorder is remembered.
const MEMORY: Duration = Duration::from_secs(600);
/// Once no input has had a row for so long, none is taken to be on its way.
const PAUSE: Duration = Duration::from_secs(1);
/// A row so far ahead of the one that follows it may be a stray.
const JUMP: i64 = 60 * SECOND;

struct Track {
    type_names: Vec<String>,
    /// Where its last rows were, and the latest of all.
    reached: Option<i64>,
    latest: Option<i64>,
    /// How far back its rows have gone, and when.
    disorder: Option<(i64, Instant)>,
    heard: Instant,
    /// Whether it has ever run out of rows, and whether more have come since.
    has_waited: bool,
    has_grown: bool,
}

/// By input.
#[derive(Default)]
pub struct Watermarks(Vec<Track>);

impl Watermarks {
    fn track(&mut self, input: usize) -> &mut Track {
        let new = || Track {
            type_names: Vec::new(),
            reached: None,
            latest: None,
            disorder: None,
            heard: Instant::now(),
            has_waited: false,
            has_grown: false,
        };
        self.0.resize_with(self.0.len().max(input + 1), new);
        &mut self.0[input]
    }

    pub fn expect(&mut self, input: usize, type_name: &str) {
        let names = &mut self.track(input).type_names;
        if names.iter().all(|name| name != type_name) {
            names.push(type_name.to_owned());
        }
    }

    /// Takes note of the rows of one load, each part with its input. `last_entries` has the time of each input's last row.
    pub fn observe<'a>(&mut self, parts: impl Iterator<Item = (usize, &'a Part)>, last_entries: &[i64]) {
        let mut spans = Vec::new();
        for (input, part) in parts {
            self.expect(input, &part.type_name);
            if let Some((earliest, latest)) = part.times {
                let (earliest, latest) = (earliest.as_nanos(), latest.as_nanos());
                let last = last_entries[input];
                let reached = if latest.saturating_sub(last) > JUMP { last } else { latest };
                spans.push((input, earliest, reached, latest));
            }
        }
        spans.sort_unstable();
        for own in spans.chunk_by(|one, other| one.0 == other.0) {
            let (now, track) = (Instant::now(), self.track(own[0].0));
            let behind = track.reached.map_or(0, |reached| reached.saturating_sub(own[0].1));
            // The worst that has been seen is seldom the worst that there is.
            let disorder = behind.saturating_mul(2).min(MOST_DISORDER);
            if behind > 0 && disorder >= track.slack() / 2 {
                track.disorder = Some((disorder.max(track.slack()), now));
            }
            track.reached = own.iter().map(|span| span.2).max();
            track.latest = own.iter().map(|span| span.3).max().max(track.latest);
            (track.heard, track.has_grown) = (now, track.has_waited);
        }
    }

    /// `waiting` has the inputs with a row that is not in the load, and its entry time. `stalled` are those with none for now.
    pub fn of(&mut self, waiting: impl Iterator<Item = (i64, usize)>, stalled: &[usize]) -> Vec<Watermark> {
        let mut all = Vec::new();
        for (entry, input) in waiting {
            let track = self.track(input);
            track.heard = Instant::now();
            all.push(track.watermark(Some(entry.saturating_sub(track.slack())), Duration::ZERO));
        }
        stalled.iter().for_each(|&input| self.track(input).has_waited = true);
        let is_paused = all.is_empty() && stalled.iter().all(|&input| self.0[input].heard.elapsed() >= PAUSE);
        let newest = self.0.iter().filter_map(|track| track.reached).max();
        all.extend(stalled.iter().map(|&input| {
            let (track, mut silent_for) = (&self.0[input], self.0[input].heard.elapsed());
            // A file that was whole when it was found, such as yesterday's log, has been silent since its last row.
            if let Some((newest, own)) = newest.zip(track.latest).filter(|_| !track.has_grown && silent_for >= PAUSE) {
                silent_for = silent_for.max(Duration::from_nanos(newest.saturating_sub(own).max(0).unsigned_abs()));
            }
            let time = if is_paused { track.latest } else { track.reached.map(|it| it.saturating_sub(track.slack())) };
            track.watermark(time, silent_for)
        }));
        all
    }
}

impl Track {
    fn slack(&self) -> i64 {
        self.disorder.filter(|(_, seen)| seen.elapsed() < MEMORY).map_or(0, |(disorder, _)| disorder)
    }

    fn watermark(&self, time: Option<i64>, silent_for: Duration) -> Watermark {
        Watermark::new(self.type_names.clone(), time.map(Timestamp::from_nanos), silent_for)
    }
}
