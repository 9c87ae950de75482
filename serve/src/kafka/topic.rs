//! Asking a cluster about a topic.

use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::ptr;

use rdkafka::bindings as native;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Consumer, PATIENCE, serve_callbacks};
use crate::error::{Error, Result};
use crate::worker::TURN;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    /// The cluster's id and its own. One that is made anew under the same name has another.
    pub id: String,
    pub partitions: i32,
}

impl Topic {
    pub fn find(client: &Consumer, name: &str) -> Result<Option<Topic>> {
        let failed = |why| failure(client, &format!("cannot ask Kafka about the topic {name}"), why);
        match describe(client, name) {
            Ok((own, partitions)) => {
                let cluster = client.client().fetch_cluster_id(PATIENCE).ok_or_else(|| failed(TIMED_OUT))?;
                Ok(Some(Topic { name: name.to_owned(), id: format!("{cluster}/{own:032x}"), partitions }))
            }
            Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
            Err(code) => Err(failed(code)),
        }
    }

    pub fn get(client: &Consumer, name: &str) -> Result<Topic> {
        Topic::find(client, name)?.ok_or_else(|| Error::input(format!("Kafka has no topic {name}; create it")))
    }

    /// Whether it is still the same topic, with as many partitions. None if Kafka does not say.
    pub fn is_unchanged(&self, client: &Consumer) -> Option<bool> {
        match describe(client, &self.name) {
            Ok((own, partitions)) => Some(self.id.ends_with(&format!("{own:032x}")) && partitions == self.partitions),
            Err(code) => (code == RDKafkaErrorCode::UnknownTopicOrPartition).then_some(false),
        }
    }

    /// Where each partition begins or ends. For a `read_committed` client, it ends before the first open transaction.
    pub fn offsets(&self, client: &Consumer, partitions: &[i32], which: Offset) -> Result<Vec<i64>> {
        let failed = |why: String| failure(client, &format!("cannot reach the topic {}", self.name), why);
        let asked = self.list(partitions.iter().map(|&partition| (partition, which)));
        let found = client.offsets_for_times(asked, PATIENCE).map_err(|error| failed(error.to_string()))?;
        let offset = |&partition: &i32| match found.find_partition(&self.name, partition).map(|it| it.offset()) {
            Some(Offset::Offset(offset)) => Ok(offset),
            _ => Err(failed(format!("partition {partition} gave no offset"))),
        };
        partitions.iter().map(offset).collect()
    }

    /// For scale-out, which cannot go on after that.
    pub fn repartitioned(&self, before: i32) -> Error {
        let Topic { name, partitions, .. } = self;
        let mend = "begin with new topics and a new `group`";
        Error::input(format!("{name} has {partitions} partitions and had {before}, so its keys have moved; {mend}"))
            .fatal()
    }

    pub fn offset(&self, client: &Consumer, partition: i32, which: Offset) -> Result<i64> {
        Ok(self.offsets(client, &[partition], which)?[0])
    }

    pub fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            // It fails only for a negative offset.
            let _ = list.add_partition_offset(&self.name, partition, offset);
        }
        list
    }
}

fn failure(client: &Consumer, what: &str, why: impl Display) -> Error {
    // Those of a client with a group come among its records, which are not for here to take.
    if client.group_metadata().is_none() {
        serve_callbacks(client, TURN);
    }
    client.context().explain(what, why)
}

const TIMED_OUT: RDKafkaErrorCode = RDKafkaErrorCode::OperationTimedOut;

/// The topic's own id, and how many partitions it has.
#[allow(unsafe_code, reason = "the crate rdkafka has no call that gives a topic's id")]
fn describe(client: &Consumer, name: &str) -> Result<(u128, i32), RDKafkaErrorCode> {
    let name = CString::new(name).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let (handle, millis) = (client.client().native_ptr(), PATIENCE.as_millis() as i32);
    // SAFETY: `client` keeps the handle alive. librdkafka copies the name and the options, and each thing that is made here is
    // destroyed once. What the event lends is read before the event is destroyed, and only where it says that there is some.
    unsafe {
        let mut names: [*const c_char; 1] = [name.as_ptr()];
        let topics = native::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), 1);
        let kind = native::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
        let options = native::rd_kafka_AdminOptions_new(handle, kind);
        native::rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        let queue = native::rd_kafka_queue_new(handle);
        native::rd_kafka_DescribeTopics(handle, topics, options, queue);
        // The request's own timeout always gives an event.
        let event = native::rd_kafka_queue_poll(queue, 2 * millis);
        let read = || {
            if event.is_null() {
                return Err(TIMED_OUT);
            }
            let (result, mut count) = (native::rd_kafka_event_DescribeTopics_result(event), 0);
            match RDKafkaErrorCode::from(native::rd_kafka_event_error(event)) {
                RDKafkaErrorCode::NoError if !result.is_null() => {}
                code => return Err(code),
            }
            let all = native::rd_kafka_DescribeTopics_result_topics(result, &raw mut count);
            if count == 0 {
                return Err(RDKafkaErrorCode::UnknownTopicOrPartition);
            }
            let (error, id) =
                (native::rd_kafka_TopicDescription_error(*all), native::rd_kafka_TopicDescription_topic_id(*all));
            if !error.is_null() {
                return Err(native::rd_kafka_error_code(error).into());
            }
            native::rd_kafka_TopicDescription_partitions(*all, &raw mut count);
            let (high, low) =
                (native::rd_kafka_Uuid_most_significant_bits(id), native::rd_kafka_Uuid_least_significant_bits(id));
            Ok((u128::from(high as u64) << 64 | u128::from(low as u64), count as i32))
        };
        let found = read();
        if !event.is_null() {
            native::rd_kafka_event_destroy(event);
        }
        native::rd_kafka_queue_destroy(queue);
        native::rd_kafka_AdminOptions_destroy(options);
        native::rd_kafka_TopicCollection_destroy(topics);
        found
    }
}
