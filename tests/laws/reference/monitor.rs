//! What a monitor must have told and not retracted: a replay of all its rows, up to its clock.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value as Json;

use super::stream::Run;
use super::{FAR_FUTURE, in_order};
use crate::model::{Entry, File, Record, Rule, Time, patterns, statements};
use crate::row_patterns::{self, Cause, Moment};

/// Which events move the clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Events,
    Heartbeat(&'static str),
    /// None do. Only an advance does.
    Advances,
}

/// Just after the row with this time and sequence number.
type Place = (Time, i64);

pub struct Monitor {
    pace: Pace,
    lateness: Time,
    /// Each rule file, with the clock and the number of rows at which it took over.
    files: Vec<(Place, File)>,
    latest: BTreeMap<Option<&'static str>, Time>,
    pub rows: Vec<Record>,
    pub clock: Option<Time>,
}

impl Monitor {
    pub fn new(file: &File, pace: Pace, lateness: Time) -> Monitor {
        let (files, latest) = (vec![((Time::MIN, 0), file.clone())], BTreeMap::new());
        Monitor { pace, lateness, files, latest, rows: Vec::new(), clock: None }
    }

    pub fn take(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::Advance(time) => self.clock = self.clock.max(Some(*time)),
                Entry::Row(row) => self.arrive(Record { seq: Some(self.rows.len() as i64 + 1), ..row.clone() }),
            }
        }
        self.clock = self.clock.max(self.watermark());
    }

    pub fn change_rules(&mut self, file: &File) {
        self.files.push((self.place(), file.clone()));
        self.take(&[]);
    }

    fn place(&self) -> Place {
        (self.clock.unwrap_or(Time::MIN), self.rows.len() as i64)
    }

    fn rules(&self) -> &[Rule] {
        &self.files.last().unwrap().1.rules
    }

    fn arrive(&mut self, row: Record) {
        let counts = match self.pace {
            Pace::Events => true,
            Pace::Heartbeat(name) => row.of.name == name,
            Pace::Advances => false,
        };
        if let Some(entry) = row.entry().filter(|&entry| counts && entry < FAR_FUTURE) {
            let latest = self.latest.entry(row.stream).or_insert(entry);
            *latest = entry.max(*latest);
        }
        self.rows.push(row);
    }

    fn watermark(&self) -> Option<Time> {
        let actions = || self.rules().iter().flat_map(|rule| statements(&rule.then));
        let is_inserted = |feed| actions().any(|one| one.inserts() == Some(feed));
        let read = self.rules().iter().flat_map(|rule| patterns(&rule.when));
        let read = read.filter(|pattern| pattern.of.is_event() && !is_inserted(pattern.feed()));
        let slowest = read.map(|pattern| self.latest.get(&pattern.stream)).min().filter(|_| self.pace == Pace::Events);
        Some(slowest.unwrap_or(self.latest.values().max())? - self.lateness)
    }

    /// `date` gives the time at which an undated fact took effect, if that was not the beginning. None if the case is given up.
    pub fn matches(&self, date: impl Fn(&Record) -> Option<Time>, silences: &[Range<Time>]) -> Option<Vec<Json>> {
        let placed = |row: &Record| Some(((row.entry().or_else(|| date(row))?, row.seq?), row.clone()));
        let mut rows: Vec<_> = self.rows.iter().filter_map(placed).collect();
        rows.sort_by_key(|(place, _)| *place);
        let facts = in_order(self.rows.iter().filter(|row| placed(row).is_none()).cloned().collect()).0;
        let ends = self.files.iter().skip(1).map(|next| next.0).chain([self.place()]);
        let reigns =
            self.files.iter().zip(ends).map(|((since, file), end)| replay(file, &facts, &rows, *since..end, silences));
        Some(reigns.collect::<Option<Vec<_>>>()?.concat())
    }
}

/// What fires between two places.
fn replay(
    file: &File,
    facts: &[Record],
    rows: &[(Place, Record)],
    between: Range<Place>,
    silences: &[Range<Time>],
) -> Option<Vec<Json>> {
    let Some(&(origin, _)) = rows.first().filter(|(origin, _)| *origin <= between.end) else { return Some(Vec::new()) };
    let mut run = Run::new(file, origin.0, Time::MAX);
    run.silences = silences.to_vec();
    run.enter(facts.to_vec());
    let of_sql = row_patterns::firings(file, &Vec::from_iter(rows.iter().map(|(_, row)| row.clone())), Time::MAX)?;
    let mut rows = rows.iter().peekable();
    for end in [between.start, between.end].into_iter().filter(|end| origin <= *end) {
        run.firings.retain(|_| origin > between.start);
        while let Some(((time, _), row)) = rows.next_if(|(place, _)| *place <= end) {
            run.advance(*time);
            run.enter([row.clone()]);
        }
        run.advance(end.0);
    }
    let is_between = |Moment(time, cause)| {
        let place = (time, if let Cause::Row(seq) = cause { seq } else { 0 });
        between.start < place && place <= between.end
    };
    run.firings.extend(of_sql.into_iter().filter(|(at, _)| is_between(*at)).map(|(_, firing)| firing));
    (!run.budget.is_spent()).then_some(run.firings)
}
