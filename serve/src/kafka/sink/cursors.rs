//! The compacted topic that holds cursors, each under its own key in partition 0.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use serde::de::DeserializeOwned;

use crate::config::KafkaSink;
use crate::error::{Error, Result};
use crate::kafka::client::{Cluster, Consumer, PATIENCE, Reports, create};
use crate::kafka::topic::Topic;
use crate::signal::Stop;
use crate::worker::TURN;

/// The topic's newest records are searched first: so many, and then each time so many times more.
const FIRST_SEARCH: i64 = 256;
const WIDENING: i64 = 16;
/// Longer than a transaction that nobody ends, with the time that Kafka takes to notice.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Cursors {
    pub cluster: Cluster,
    pub topic: Topic,
}

impl Cursors {
    /// Creates the topic if it is not there.
    pub fn open(config: &KafkaSink, cluster: Cluster, asker: &Consumer) -> Result<Cursors> {
        let name = config.cursor_topic.clone().unwrap_or_else(|| format!("{}-cursors", config.topic));
        let admin: AdminClient<Reports> = create(cluster.config(&[]).remove("group.id"))?;
        let options = AdminOptions::new().request_timeout(Some(PATIENCE));
        let runtime =
            tokio::runtime::Builder::new_current_thread().build().map_err(|error| Error::store(error.to_string()))?;
        if Topic::find(asker, &name)?.is_none() {
            // The newest segment is never compacted.
            let new = NewTopic::new(&name, 1, TopicReplication::Fixed(-1))
                .set("cleanup.policy", "compact")
                .set("segment.bytes", "16777216");
            let refusal = match runtime.block_on(admin.create_topics([&new], &options)).map(|mut all| all.pop()) {
                Ok(Some(Err((_, code)))) if code != RDKafkaErrorCode::TopicAlreadyExists => Some(code.to_string()),
                outcome => outcome.err().map(|error| error.to_string()),
            };
            if let Some(why) = refusal {
                return Err(Error::input(format!(
                    "cannot create the topic {name}: {why}; create it with cleanup.policy=compact"
                )));
            }
        }
        // It may take a moment to show.
        let began = Instant::now();
        while Topic::find(asker, &name)?.is_none() && began.elapsed() < PATIENCE {
            std::thread::sleep(TURN);
        }
        let topic = Topic::get(asker, &name)?;
        // One who may not see its settings is trusted to have made it right.
        let settings = runtime.block_on(admin.describe_configs([&ResourceSpecifier::Topic(&name)], &options));
        let policy =
            settings.into_iter().flatten().flatten().find_map(|found| found.get("cleanup.policy")?.value.clone());
        match policy.filter(|policy| policy != "compact") {
            Some(policy) => Err(Error::usage(format!(
                "{name} has cleanup.policy={policy}, so a cursor there would expire and its lines be sent again; make that compact"
            ))
            .fatal()),
            None => Ok(Cursors { cluster, topic }),
        }
    }

    /// The latest one under a key. The outer `None` is that it was stopped first.
    pub fn read<T: DeserializeOwned>(&self, key: &str, stop: &Stop) -> Result<Option<Option<T>>> {
        let (asker, reader) = (create(&self.cluster.asking())?, create(&self.cluster.reading(key))?);
        let first = self.topic.offset(&asker, 0, Offset::Beginning)?;
        let (mut end, mut width, mut found) = (self.topic.offset(&asker, 0, Offset::End)?, FIRST_SEARCH, None);
        while found.is_none() && end > first {
            let from = first.max(end - width);
            let is_whole = read_committed(&reader, (&self.topic, 0), from..end, stop, |record| {
                if record.key() == Some(key.as_bytes()) {
                    found = Some(record.payload().map(serde_json::from_slice).transpose());
                }
                Ok(())
            })?;
            if !is_whole {
                return Ok(None);
            }
            (end, width) = (from, width.saturating_mul(WIDENING));
        }
        let unreadable =
            |_| Error::store(format!("the record {key} of {} is no cursor of this sink", self.topic.name)).fatal();
        found.unwrap_or(Ok(None)).map(Some).map_err(unreadable)
    }
}

/// Gives the committed records at these offsets, once no transaction among them is open. False if it was stopped first.
pub fn read_committed(
    reader: &Consumer,
    (topic, partition): (&Topic, i32),
    offsets: std::ops::Range<i64>,
    stop: &Stop,
    mut each: impl FnMut(&BorrowedMessage<'_>) -> Result<()>,
) -> Result<bool> {
    let (what, mut heard) = (format!("cannot read partition {partition} of {}", topic.name), Instant::now());
    while topic.offset(reader, partition, Offset::End)? < offsets.end {
        if heard.elapsed() > LONGEST_WAIT {
            return Err(Error::input(format!("{what}: another producer's transaction there does not end")));
        }
        if stop.sleep(TURN) {
            return Ok(false);
        }
    }
    let failed = |error: KafkaError| reader.context().explain(&what, error);
    reader.assign(&topic.list([(partition, Offset::Offset(offsets.start))])).map_err(failed)?;
    heard = Instant::now();
    while !stop.is_set() {
        match reader.poll(TURN) {
            Some(Ok(record)) if record.offset() < offsets.end => each(&record).map(|()| heard = Instant::now())?,
            Some(Ok(_) | Err(KafkaError::PartitionEOF(_))) => return reader.unassign().map(|()| true).map_err(failed),
            Some(Err(error)) => return Err(failed(error)),
            None if heard.elapsed() > LONGEST_WAIT => return Err(reader.context().explain(&what, "no record comes")),
            None => {}
        }
    }
    Ok(false)
}
