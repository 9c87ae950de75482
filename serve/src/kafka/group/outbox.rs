//! A shard's committed output, for a webhook to follow. So a webhook never gets a line that a fenced worker made.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Message, Offset};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use whilst::Timestamp;

use super::relay::is_from;
use crate::error::{Error, Result};
use crate::kafka::client::{Consumer, PATIENCE, Reports, create};
use crate::kafka::sink::{Cursors, flush};
use crate::kafka::topic::Topic;
use crate::signal::Shared;
use crate::webhook::{Line, Outbox};
use crate::worker::{Context, TURN};

/// Where a shard's lines are.
#[derive(Clone)]
pub struct Output {
    pub cursors: Cursors,
    pub topic: Topic,
    pub partition: i32,
    /// The id of the outlet that sends them, and the random id of their numbering.
    pub outlet: String,
    pub origin: String,
    /// The id of the last that is committed.
    pub last: Shared<u64>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// No line that the webhook has yet to send is before it.
    offset: i64,
    webhook: Box<RawValue>,
}

#[derive(Deserialize)]
struct Heading {
    id: u64,
    retracts: Option<u64>,
}

struct Waiting {
    line: Line,
    offset: i64,
    sent: Timestamp,
}

pub struct Follower<'a> {
    context: &'a Context,
    output: &'a Output,
    /// Of its cursor.
    key: &'a str,
    reader: Consumer,
    writer: BaseProducer<Reports>,
    /// The lines that have been read and that the webhook is not done with, and the offset after them.
    waiting: VecDeque<Waiting>,
    next: i64,
    /// When the first of them was sent.
    oldest: &'a Shared<Option<Timestamp>>,
    saved: Option<Vec<u8>>,
}

impl<'a> Follower<'a> {
    pub fn new(
        context: &'a Context,
        output: &'a Output,
        key: &'a str,
        oldest: &'a Shared<Option<Timestamp>>,
    ) -> Result<Self> {
        let cluster = &output.cursors.cluster;
        let reader = create(&cluster.reading(key))?;
        let writer =
            create(cluster.config(&[("linger.ms", "0")]).remove("group.id").set("enable.idempotence", "true"))?;
        Ok(Follower { context, output, key, reader, writer, waiting: VecDeque::new(), next: 0, oldest, saved: None })
    }

    fn seek(&self) -> Result<()> {
        let Output { topic, partition, .. } = self.output;
        let first = topic.offset(&self.reader, *partition, Offset::Beginning)?;
        let start = topic.list([(*partition, Offset::Offset(self.next.max(first)))]);
        self.reader.assign(&start).map_err(|error| self.failure(error))
    }

    fn failure(&self, error: KafkaError) -> Error {
        self.reader.context().explain(&format!("cannot read {}", self.output.topic.name), error)
    }

    fn fetch(&mut self, after: u64) -> Result<()> {
        let record = match self.reader.poll(TURN) {
            None | Some(Err(KafkaError::PartitionEOF(_))) => return Ok(()),
            Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => return self.seek(),
            Some(record) => record.map_err(|error| self.failure(error))?,
        };
        self.next = record.offset() + 1;
        let json = record
            .payload()
            .filter(|_| is_from(&record, &self.output.outlet))
            .map(String::from_utf8_lossy)
            .unwrap_or_default();
        let before = self.waiting.back().map_or(after, |last| last.line.id);
        let Some(Heading { id, retracts }) = serde_json::from_str(&json).ok().filter(|it: &Heading| it.id > before)
        else {
            return Ok(());
        };
        if id > before + 1 {
            let (key, first, last) = (self.key, before + 1, id - 1);
            self.context
                .hub
                .log
                .warn(format_args!("{key}: Kafka has removed the lines {first} to {last} before they were sent"));
        }
        let sent = record.timestamp().to_millis().map_or_else(Timestamp::now, Timestamp::from_millis);
        self.waiting.push_back(Waiting {
            line: Line { id, json: json.into_owned(), retracts },
            offset: record.offset(),
            sent,
        });
        Ok(())
    }

    fn place_after(&self, id: u64) -> usize {
        self.waiting.partition_point(|it| it.line.id <= id)
    }
}

pub fn age(sent: Timestamp) -> Duration {
    Duration::from_nanos(Timestamp::now().as_nanos().saturating_sub(sent.as_nanos()).max(0).unsigned_abs())
}

impl Outbox for Follower<'_> {
    fn origin(&self) -> (&str, u32) {
        (&self.output.origin, self.output.partition.unsigned_abs())
    }

    fn last(&self) -> u64 {
        self.output.last.get()
    }

    fn lines(&mut self, after: u64, most: usize) -> Result<Vec<Line>> {
        let (wanted, began) = (self.last().min(after + most as u64), Instant::now());
        while self.waiting.back().map_or(after, |last| last.line.id) < wanted
            && began.elapsed() < PATIENCE
            && !self.context.stop.is_set()
        {
            self.fetch(after)?;
        }
        self.oldest.update(|oldest| *oldest = self.waiting.front().map(|first| first.sent));
        Ok(self.waiting.range(self.place_after(after)..).take(most).map(|it| it.line.clone()).collect())
    }

    /// The webhook is done with the lines up to `id`.
    fn wait_beyond(&mut self, id: u64, timeout: Duration) -> bool {
        self.waiting.drain(..self.place_after(id));
        self.writer.poll(Duration::ZERO);
        self.output.last.wait_until(timeout, |&last| last > id)
    }

    fn age_of(&self, id: u64) -> Duration {
        self.waiting.get(self.place_after(id.saturating_sub(1))).map_or(Duration::ZERO, |it| age(it.sent))
    }

    fn load(&mut self) -> Result<Option<Vec<u8>>> {
        let stopped = || Error::store("it was stopped as it read its cursor");
        let saved: Option<Saved> = self.output.cursors.read(self.key, &self.context.stop)?.ok_or_else(stopped)?;
        (self.next, self.saved) = saved.map_or((0, None), |saved| (saved.offset, Some(saved.webhook.get().into())));
        self.seek().map(|()| self.saved.clone())
    }

    /// A frozen worker that wakes can put an older cursor back, which only repeats some requests.
    fn save(&mut self, cursor: &[u8]) -> Result<()> {
        if self.saved.as_deref() == Some(cursor) {
            return Ok(());
        }
        let offset = self.waiting.front().map_or(self.next, |first| first.offset);
        let saved =
            serde_json::from_slice(cursor).and_then(|webhook| serde_json::to_string(&Saved { offset, webhook }));
        let (saved, topic) = (saved.map_err(|error| Error::store(error.to_string()))?, &self.output.cursors.topic.name);
        let failed = |error| self.writer.context().explain(&format!("cannot keep its cursor in {topic}"), error);
        let record = BaseRecord::with_opaque_to(topic, 0).partition(0).key(self.key).payload(&saved);
        self.writer.send(record).map_err(|(error, _)| failed(error))?;
        flush(&self.writer, 8 * PATIENCE, &self.context.stop).map_err(failed)?;
        if let Some(error) = self.writer.context().take_refusal() {
            return Err(failed(error));
        }
        self.saved = Some(cursor.to_vec());
        Ok(())
    }
}
