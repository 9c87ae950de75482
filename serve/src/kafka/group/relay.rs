//! Sending a shard's lines under the output's ids: first the difference, and then each as it comes.

use std::time::{Duration, Instant};

use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Offset};
use whilst::{Change, Timestamp};

use super::cursor::{Cursor, Mark, Offsets};
use super::difference::{Comparison, Difference};
use super::ids::Ids;
use super::line::Line;
use crate::error::{Error, Result};
use crate::kafka::client::create;
use crate::kafka::keys::Keys;
use crate::kafka::sink::{Batch, HEADER, Outlet, Record, count, read_committed};
use crate::signal::Shared;
use crate::stats::SinkStats;
use crate::tap::Tap;
use crate::worker::Context;

/// How often the cursor is written when there is no line to send, if the input or the clock has moved.
const REFRESH: Duration = Duration::from_secs(5);

/// The offsets up to which the store has its input, and the latest time of an event there.
pub type Reach<'a> = &'a dyn Fn() -> Result<(Offsets, Option<Timestamp>)>;

pub struct Relay<'a> {
    pub context: &'a Context,
    pub label: String,
    pub partition: i32,
    pub outlet: &'a Outlet,
    pub tap: &'a Tap,
    pub stats: Shared<SinkStats>,
    pub reach: Reach<'a>,
    pub keys: &'a Keys,
    pub final_after: Option<Duration>,
    pub cursor: Cursor,
}

/// A relay that knows what the output has.
pub struct Relaying<'a> {
    relay: Relay<'a>,
    ids: Ids,
    /// The last line of the store that it is done with.
    done: u64,
    /// An offset of the output that is after all lines so far, and before the next.
    end: i64,
    lookback: Option<Duration>,
    /// The cursor that it has sent last, and when it last saw to that.
    sent: Option<Cursor>,
    written: Instant,
}

pub fn is_from(record: &BorrowedMessage<'_>, outlet: &str) -> bool {
    record.headers().is_some_and(|all| all.iter().any(|it| it.key == HEADER && it.value == Some(outlet.as_bytes())))
}

impl<'a> Relay<'a> {
    /// For a monitor that has caught up with the cursor, and stands still. None if it was stopped first.
    pub fn send_difference(mut self) -> Result<Option<Relaying<'a>>> {
        let (journal, done) = (self.context.unit.store.journal(&self.tap.name)?, self.tap.last());
        let Some((Difference { lost, standing }, told, end)) = self.compare()? else { return Ok(None) };
        let lookbacks = journal.rules()?.into_iter().map(|rule| rule.lookback);
        let lookback = lookbacks.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let (scope, largest) = (self.scope(), self.outlet.largest);
        let counts = (lost.len(), standing.iter().filter(|(_, sent)| sent.is_none()).count());
        let mut relaying =
            Relaying { relay: self, ids: Ids::default(), done, end, lookback, sent: None, written: Instant::now() };

        // Whoever takes over between two of these transactions finds the rest of the difference.
        let mut batch = Batch::default();
        for line in lost {
            batch.push(line.lost(relaying.next_id(&batch), &scope, largest));
            relaying.commit_if_full(&mut batch)?;
        }
        let mut stored =
            journal.changes(standing.iter().find(|(_, sent)| sent.is_none()).map_or(done, |(own, _)| own - 1));
        for (own, sent) in standing {
            let id = sent.unwrap_or(relaying.next_id(&batch));
            relaying.ids.add(own, id);
            if sent.is_none() {
                let found = stored.find(|line| !line.as_ref().is_ok_and(|line| line.id() < own)).transpose()?;
                let line = found.and_then(|found| Line::parse(found.to_string().as_bytes()));
                let line = line.ok_or_else(|| Error::store(format!("its store has lost line {own}")))?;
                let is_late = Some(line.at) < told;
                batch.push(line.gained(id, is_late, &scope, largest));
                relaying.commit_if_full(&mut batch)?;
            }
        }
        relaying.commit(&batch, journal.clock())?;
        let Relay { context, cursor, partition, .. } = &relaying.relay;
        context.hub.log.note(format_args!(
            "took over partition {partition}, which is at line {}: retracted {}, added {}",
            cursor.last, counts.0, counts.1
        ));
        Ok(Some(relaying))
    }

    /// Also gives the latest instant that the output has told of, and where that ends.
    fn compare(&mut self) -> Result<Option<(Difference, Option<Timestamp>, i64)>> {
        let (Relay { context, outlet, cursor, partition, .. }, floor) = (&*self, &self.cursor.floor);
        let mut comparison = Comparison::new(cursor.compares_from(self.final_after));
        for found in context.unit.store.journal(&self.tap.name)?.matches(0) {
            let found = found?;
            if Some(found.at()) > floor.latest {
                let record = Record::new(0, String::new(), found.to_string(), outlet.largest);
                Line::parse(record.value.as_bytes()).iter().for_each(|line| comparison.add_own(line));
            }
        }
        let (cluster, topic) = (&outlet.cursors.cluster, &outlet.topic);
        let (asker, reader) = (create(&cluster.asking())?, create(&cluster.reading(&outlet.id))?);
        let (first, end) =
            (topic.offset(&asker, *partition, Offset::Beginning)?, topic.offset(&asker, *partition, Offset::End)?);
        let (mut found, mut told, mut first_in_time) = (0, floor.latest, None);
        let each = |record: &BorrowedMessage<'_>| {
            let line = record.payload().filter(|_| is_from(record, &outlet.id)).and_then(Line::parse);
            if let Some(line) = line.filter(|line| line.id > floor.last) {
                (found, told) = (found + 1, told.max(Some(line.at)));
                first_in_time = first_in_time.or(line.is_in_time.then_some(line.at));
                comparison.add_sent(line);
            }
            Ok(())
        };
        if !read_committed(&reader, (topic, *partition), floor.output.clamp(first, end)..end, &context.stop, each)? {
            return Ok(None);
        }
        let (expected, place) = (cursor.last - floor.last, format!("partition {partition} of {}", topic.name));
        if found > expected {
            let mend = "give the sink a new name, and it sends all lines again";
            return Err(
                Error::input(format!("{place} has lines of this sink, but their cursor is gone; {mend}")).fatal()
            );
        }
        if found == expected {
            return Ok(Some((comparison.finish(), told, end)));
        }
        let (label, removed) = (&self.label, expected - found);
        context
            .hub
            .log
            .warn(format_args!("{label}: Kafka has removed {removed} lines from {place}, so their matches are final"));
        // The oldest lines go first, and none of them is of a later instant than this.
        let since = first_in_time.or(cursor.complete).map(|time| time + Duration::from_nanos(1));
        self.cursor.since = self.cursor.since.max(since);
        (self.cursor.floor.last, self.cursor.next_floor) = (self.cursor.last - found, None);
        self.compare()
    }

    fn scope(&self) -> String {
        format!("{}/{}", self.tap.name, self.partition)
    }
}

impl Relaying<'_> {
    /// The id of the last line in the output.
    pub fn last(&self) -> u64 {
        self.relay.cursor.last
    }

    pub fn origin(&self) -> &str {
        &self.relay.cursor.origin
    }

    /// Sends the next lines, waiting for so long for some. Gives whether more are there.
    pub fn pass_on(&mut self, patience: Duration, is_last: bool) -> Result<bool> {
        let Relay { context, tap, outlet, .. } = self.relay;
        if !tap.wait_beyond(self.done, patience) && self.written.elapsed() < REFRESH && !is_last {
            outlet.idle();
            return Ok(false);
        }
        let (journal, scope) = (context.unit.store.journal(&tap.name)?, self.relay.scope());
        let (mut batch, mut told, before) = (Batch::default(), None, self.done);
        for line in journal.changes(before) {
            let line = line?;
            self.renumbered(&line, self.next_id(&batch), &scope).into_iter().for_each(|record| batch.push(record));
            (self.done, told) = (line.id(), told.max(line.into_match().map(|found| found.at())));
            if batch.is_full() {
                break;
            }
        }
        // The clock runs ahead of the lines while the monitor works its way up to it.
        let is_idle = self.done == before && tap.ask(|_, is_idle| is_idle) == Some(true) && tap.last() == before;
        self.commit(&batch, if is_idle { journal.clock() } else { told }).map(|()| batch.is_full())
    }

    fn next_id(&self, batch: &Batch) -> u64 {
        self.last() + batch.records.len() as u64 + 1
    }

    /// None for the retraction of a match that the output lacks.
    fn renumbered(&mut self, line: &Change, id: u64, scope: &str) -> Option<Record> {
        let (found, about, head) = match line {
            Change::Lost(retraction) => {
                let retracts = self.ids.sent(retraction.retracts())?;
                (retraction.was(), retracts, format!("\"change\":\"lost\",\"retracts\":{retracts},"))
            }
            Change::Gained(found) => {
                let replaces =
                    found.replaces().and_then(|own| self.ids.sent(own)).map(|id| format!("\"replaces\":{id},"));
                let change = if found.is_late() { "\"change\":\"gained\"," } else { "" };
                (found, id, format!("{change}{}", replaces.unwrap_or_default()))
            }
        };
        self.ids.add(line.id(), id);
        // A line's ids all come before its rule.
        let text = line.to_string();
        let value = format!("{{\"id\":{id},{head}{}", &text[text.find("\"rule\":")?..]);
        Some(Record::new(id, Record::key_of(found, about, scope), value, self.relay.outlet.largest))
    }

    fn commit_if_full(&mut self, batch: &mut Batch) -> Result<()> {
        if batch.is_full() { self.commit(&std::mem::take(batch), None) } else { Ok(()) }
    }

    /// All lines before the instant `complete` are then sent.
    fn commit(&mut self, batch: &Batch, complete: Option<Timestamp>) -> Result<()> {
        let Relay { context, label, outlet, tap, stats, reach, keys, final_after, cursor, .. } = &mut self.relay;
        // In this order, each covers what is before it: the lines, the clock, the input.
        let clock = context.unit.store.journal(&tap.name)?.clock();
        let (offsets, latest) = reach()?;
        // A clock can fall back from a stray date.
        (cursor.clock, cursor.complete) = (clock, cursor.complete.max(complete).min(clock));
        (cursor.offsets, cursor.keys) = (offsets, keys.sample());
        if let Some((lookback, final_after)) = self.lookback.zip(*final_after) {
            let latest = latest.max(cursor.clock).max(cursor.floor.latest);
            cursor.raise_floor(
                Mark { offsets: cursor.offsets.clone(), last: cursor.last, output: self.end, latest },
                lookback,
                final_after,
            );
        }
        cursor.last += batch.records.len() as u64;
        if self.sent.as_ref() != Some(cursor) {
            count(context, label, batch, stats, outlet.send(&batch.records, cursor, &context.stop))?;
        }
        (self.end, self.sent, self.written) = (self.end.max(outlet.end()), Some(cursor.clone()), Instant::now());
        let backlog = tap.last().saturating_sub(self.done);
        stats.update(|stats| {
            (stats.delivered, stats.backlog) = (cursor.last, Some(backlog));
            stats.age_seconds = Some(tap.age_of(self.done + 1).as_secs_f64());
        });
        Ok(())
    }
}
