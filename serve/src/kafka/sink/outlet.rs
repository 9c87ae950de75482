//! A producer that sends lines and their cursor in one transaction.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cursors::Cursors;
use super::record::Record;
use crate::config::KafkaSink;
use crate::error::{Error, Result};
use crate::kafka::client::{Cluster, PATIENCE, Reports, create};
use crate::kafka::topic::Topic;
use crate::signal::Stop;

/// Each line has a header of this name with its outlet's id, since a topic may have other lines too.
pub const HEADER: &str = "whilst-sink";
const DEFAULTS: [(&str, &str); 3] =
    [("partitioner", "murmur2_random"), ("compression.type", "lz4"), ("linger.ms", "2")];
/// librdkafka's default for `message.max.bytes`, and what a record needs beside its value.
const LARGEST: usize = 1_000_000;
const ENVELOPE: usize = 900;
/// For how long it goes on trying to begin or to end a transaction.
const PERSISTENCE: Duration = Duration::from_secs(30);
const MOMENT: Duration = Duration::from_millis(1);

pub struct Outlet {
    /// Its `transactional.id`, and the key of its cursor.
    pub id: String,
    pub topic: Topic,
    /// None leaves it to each line's key.
    partition: Option<i32>,
    pub cursors: Cursors,
    producer: BaseProducer<Reports>,
    /// The most bytes that a line may have.
    pub largest: usize,
}

impl Outlet {
    /// Fences every earlier outlet with this id, and settles its transaction. None if it was stopped first.
    pub fn open(config: &KafkaSink, id: &str, partition: Option<i32>, stop: &Stop) -> Result<Option<Outlet>> {
        let cluster = Cluster::of_sink(config)?;
        let asker = create(&cluster.asking())?;
        let topic = Topic::get(&asker, &config.topic)?;
        let largest = cluster.property("message.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(LARGEST);
        let producer = create(cluster.config(&DEFAULTS).remove("group.id").set("transactional.id", id))?;
        let (cursors, largest) = (Cursors::open(config, cluster, &asker)?, largest.saturating_sub(ENVELOPE));
        let outlet = Outlet { id: id.to_owned(), topic, partition, cursors, producer, largest };
        let began = outlet.persist(stop, || outlet.producer.init_transactions(PATIENCE));
        if stop.is_set() { Ok(None) } else { began.map(|()| Some(outlet)) }
    }

    /// The outer `None` is that it was stopped first.
    pub fn cursor<T: DeserializeOwned>(&self, stop: &Stop) -> Result<Option<Option<T>>> {
        self.cursors.read(&self.id, stop)
    }

    /// After an error the lines may or may not be committed, and only a new outlet can tell.
    pub fn send(&self, records: &[Record], cursor: &impl Serialize, stop: &Stop) -> Result<()> {
        self.producer.begin_transaction().map_err(|error| self.failure(error))?;
        for Record { key, value, .. } in records {
            let headers = OwnedHeaders::new_with_capacity(1).insert(Header { key: HEADER, value: Some(&self.id) });
            let line = BaseRecord::with_opaque_to(&self.topic.name, 1).key(key).payload(value).headers(headers);
            self.enqueue(BaseRecord { partition: self.partition, ..line })?;
        }
        let cursor = serde_json::to_string(cursor).unwrap_or_default();
        self.enqueue(
            BaseRecord::with_opaque_to(&self.cursors.topic.name, 0).partition(0).key(&self.id).payload(&cursor),
        )?;
        flush(&self.producer, PERSISTENCE, stop).map_err(|error| self.failure(error))?;
        self.persist(stop, || self.producer.commit_transaction(PATIENCE))
    }

    /// The offset after the last line that it has sent, or 0.
    pub fn end(&self) -> i64 {
        self.producer.context().lines_end.load(Ordering::Relaxed)
    }

    /// Takes what librdkafka has to tell, which would pile up.
    pub fn idle(&self) {
        self.producer.poll(Duration::ZERO);
    }

    fn enqueue(&self, mut record: BaseRecord<'_, String, String, usize>) -> Result<()> {
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                // What is in the queue is sent or times out.
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), again)) => record = again,
                Err((error, _)) => return Err(self.failure(error)),
            }
            self.producer.poll(10 * MOMENT);
        }
    }

    /// A call that has timed out goes on where it was when it is made again.
    fn persist(&self, stop: &Stop, call: impl Fn() -> Result<(), KafkaError>) -> Result<()> {
        let began = Instant::now();
        loop {
            match call() {
                Err(KafkaError::Transaction(error))
                    if error.is_retriable() && began.elapsed() < PERSISTENCE && !stop.sleep(MOMENT) => {}
                outcome => return outcome.map_err(|error| self.failure(error)),
            }
        }
    }

    fn failure(&self, error: KafkaError) -> Error {
        self.producer.poll(MOMENT);
        match self.producer.client().fatal_error() {
            Some((RDKafkaErrorCode::Fenced, _)) => Error::store("another process has taken over its output"),
            _ => self.producer.context().explain(
                &format!("cannot send to {}", self.topic.name),
                self.producer.context().take_refusal().unwrap_or(error),
            ),
        }
    }
}

/// Waits until all that was sent is delivered or has failed. The crate's own `flush` takes a tenth of a second at least.
pub fn flush(producer: &BaseProducer<Reports>, patience: Duration, stop: &Stop) -> Result<(), KafkaError> {
    let began = Instant::now();
    while producer.in_flight_count() > 0 {
        if began.elapsed() > if stop.is_set() { PATIENCE } else { patience } {
            return Err(KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut));
        }
        producer.poll(MOMENT);
    }
    Ok(())
}
