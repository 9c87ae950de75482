//! One partition as it is read.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::KafkaError;
use whilst::{Timestamp, Watermark};
use whilst_io::Messages;

use super::bookmark::Place;
use super::progress::{Progress, Stretch};
use super::scout::End;
use crate::error::{Error, Result};
use crate::kafka::client::{Consumer, Reports};
use crate::kafka::keys::Keys;

/// So many records are taken before another lane has its turn.
const TURN: usize = 1024;

/// What has been read since the last commit.
#[derive(Debug, Default)]
pub struct Taken {
    pub records: usize,
    pub bytes: usize,
    pub tombstones: u64,
}

pub struct Lane {
    pub partition: i32,
    /// With a queue of its own, a lane that is left alone is soon no longer fetched.
    queue: PartitionQueue<Reports>,
    pub messages: Messages,
    pub place: Place,
    pub progress: Progress,
    /// No record from this offset on is taken.
    pub until: i64,
    /// Whether a fetch has found nothing more since its last record. An open transaction looks the same.
    has_met_end: bool,
    pub end: End,
    /// Whether its queue was empty in this round.
    pub is_dry: bool,
    is_stamped: bool,
}

impl Lane {
    /// Before the partition is assigned, so that no record comes by the main queue.
    pub fn new(
        consumer: &Arc<Consumer>,
        (topic, partition): (&str, i32),
        messages: Messages,
        place: Place,
        end: End,
    ) -> Result<Lane> {
        let queue = consumer.split_partition_queue(topic, partition);
        let mut queue = queue.ok_or_else(|| Error::input(format!("cannot read partition {partition} of {topic}")))?;
        let reader = thread::current();
        queue.set_nonempty_callback(move || reader.unpark());
        let (progress, until) = (Progress::new(place.reached), i64::MAX);
        Ok(Lane {
            partition,
            queue,
            messages,
            place,
            progress,
            until,
            has_met_end: false,
            end,
            is_dry: false,
            is_stamped: false,
        })
    }

    /// Takes some of the records that have been fetched.
    pub fn read(
        &mut self,
        consumer: &Consumer,
        mut keys: Option<&mut Keys>,
        taken: &mut Taken,
        most_bytes: usize,
    ) -> Result<()> {
        let (mut stretch, last) = (Stretch::EMPTY, taken.records + TURN);
        while taken.records < last && taken.bytes < most_bytes && !self.is_dry {
            let record = match (self.place.next < self.until).then(|| self.queue.poll(Duration::ZERO)).flatten() {
                Some(Ok(record)) => record,
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.has_met_end = true;
                    continue;
                }
                // librdkafka would go on after records that it could not read.
                Some(Err(error)) => {
                    let place = format!("cannot read partition {} at offset {}", self.partition, self.place.next);
                    return Err(consumer.context().explain(&place, error));
                }
                None => {
                    self.is_dry = true;
                    break;
                }
            };
            (self.place.next, self.has_met_end, taken.records) = (record.offset() + 1, false, taken.records + 1);
            let Some(value) = record.payload() else {
                taken.tombstones += 1;
                continue;
            };
            taken.bytes += value.len();
            if self.messages.push(self.place.next.unsigned_abs(), value)? {
                match self.messages.last_time() {
                    Some(time) => stretch.add(time),
                    None => self.is_stamped = true,
                }
                if let Some(keys) = &mut keys {
                    self.messages.last_value(&keys.field).map_or(Ok(()), |key| keys.check(&key))?;
                }
            }
        }
        if !stretch.is_empty() {
            self.progress.observe(stretch);
            self.place.reached = Some(self.progress.reached);
            self.place.latest = self.place.latest.max(Some(stretch.latest));
        }
        Ok(())
    }

    /// Offsets have holes, so the last record need not have the last one.
    pub fn is_at_end(&self) -> bool {
        self.place.next >= self.end.offset || (self.has_met_end && self.end.is_settled())
    }

    /// Whether there are records that it could have now.
    pub fn has_backlog(&self) -> bool {
        self.place.next < self.end.offset.min(self.until) && !self.has_met_end
    }

    /// Where it is in its backlog. Rows that the machine stamps are never late, so they hold nothing back.
    pub fn reading_at(&self) -> Timestamp {
        if self.is_stamped && self.place.reached.is_none() { Timestamp::MAX } else { self.progress.reading_at }
    }

    /// Only a lane that is known to be at its end counts as silent.
    pub fn watermark(&self, type_names: Vec<String>, is_known: bool) -> Watermark {
        let silent_for = if is_known && self.is_at_end() { self.progress.heard.elapsed() } else { Duration::ZERO };
        let time = match self.reading_at() {
            Timestamp::MAX => Timestamp::MAX,
            _ => self.progress.watermark(self.has_backlog()),
        };
        Watermark::new(type_names, Some(time), silent_for)
    }
}
