//! A worker as a member of the consumer group.
//!
//! It subscribes to one topic and reads none of it: all that it wants of the group is partition numbers. So any assignor keeps the
//! topics' partitions together, and a sticky one moves only those that must move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::check::Layout;
use super::cursor::Cursor;
use super::shard::{FAREWELL, Shard, dismiss};
use super::store::Folder;
use crate::error::{Error, Result};
use crate::hub::Hub;
use crate::kafka::client::{Cluster, Consumer, PATIENCE, create};
use crate::kafka::keys::{Seen, scattered};
use crate::kafka::outage::Outage;
use crate::kafka::sink::Cursors;
use crate::kafka::topic::Topic;
use crate::plan::Plan;
use crate::signal::Stop;
use crate::worker::{TURN, Worker};

/// Those of the classic protocol. A dead worker's partitions wait for its session to end.
const DEFAULTS: [(&str, &str); 3] = [
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
];
/// librdkafka tells of a lasting trouble every half minute, and never of its end.
const CALM: Duration = Duration::from_secs(35);

pub fn work(hub: &Arc<Hub>, stop: &Stop) -> Result<()> {
    let (folder, seen) = (Folder::claim(&hub.plan().config.store)?, Arc::default());
    let mut outage = Outage::new(hub, "group");
    loop {
        let plan = hub.plan();
        let layout = Layout::of(&plan)?;
        // None also once a reload may have mended what it waits for.
        let find = || if hub.edition() == plan.edition { Topics::find(&layout).map(Some) } else { Ok(None) };
        let Some(found) = outage.outlast(stop, find)? else { return Ok(()) };
        let Some(topics) = found else { continue };
        let consumer: Consumer = create(&membership(&layout)?)?;
        consumer
            .subscribe(&[&layout.inputs[0].config.topic])
            .map_err(|error| consumer.context().explain("cannot join", error))?;
        let (shards, leaving, samples) = Default::default();
        let mut member = Member { hub, folder: &folder, seen: &seen, plan, layout, topics, shards, leaving, samples };
        let outcome = member.run(&consumer, &mut outage, stop);
        dismiss(member.shards.values().chain(member.leaving.values()), 2 * FAREWELL);
        leave(consumer);
        if outcome.is_err() || stop.is_set() {
            return outcome;
        }
    }
}

fn membership(layout: &Layout) -> Result<ClientConfig> {
    let cluster = Cluster::of_source(&layout.inputs[0].config)?;
    let mut config =
        cluster.config(if cluster.property("group.protocol") == Some("consumer") { &[] } else { &DEFAULTS });
    config.set("group.id", &layout.group).set("enable.auto.commit", "false").set("auto.offset.reset", "latest");
    Ok(config)
}

/// Closing a consumer waits for its broker without limit.
fn leave(consumer: Consumer) {
    let (closing, closed) = mpsc::channel::<()>();
    if thread::Builder::new().spawn(move || drop((consumer, closing))).is_ok() {
        closed.recv_timeout(PATIENCE).ok();
    }
}

struct Topics {
    partitions: i32,
    /// Follows the cursors of all shards.
    cursors: Consumer,
}

impl Topics {
    fn find(layout: &Layout) -> Result<Topics> {
        let events = layout.inputs.iter().filter(|input| !input.is_table);
        let events =
            events.map(|input| Topic::get(&create(&Cluster::of_source(&input.config)?.asking())?, &input.config.topic));
        let events = events.collect::<Result<Vec<_>>>()?;
        let Topic { name, partitions, .. } = &events[0];
        let unlike = |other: &Topic, need: &str| {
            let Topic { name: other, partitions: count, .. } = other;
            Err(Error::usage(format!("{name} has {partitions} partitions and {other} has {count}, but {need}")).fatal())
        };
        if let Some(other) = events.iter().find(|other| other.partitions != *partitions) {
            return unlike(other, "a key must have the same partition in both");
        }
        let cluster = Cluster::of_sink(&layout.sink)?;
        let asker = create(&cluster.asking())?;
        let output = Topic::get(&asker, &layout.sink.topic)?;
        if output.partitions < *partitions {
            return unlike(&output, "each partition's lines go to the partition of the same number; add some");
        }
        let Cursors { cluster, topic } = Cursors::open(&layout.sink, cluster, &asker)?;
        let cursors: Consumer = create(&cluster.reading(&format!("{}-reader", layout.group)))?;
        let end = topic.list([(0, Offset::Offset(topic.offset(&cursors, 0, Offset::End)?))]);
        cursors.assign(&end).map_err(|error| cursors.context().explain("cannot read the cursors", error))?;
        Ok(Topics { partitions: *partitions, cursors })
    }
}

struct Member<'a> {
    hub: &'a Arc<Hub>,
    folder: &'a Folder,
    seen: &'a Arc<Seen>,
    plan: Arc<Plan>,
    layout: Layout,
    topics: Topics,
    /// By partition. One that is leaving must have ended before its successor may open its store.
    shards: BTreeMap<i32, Worker>,
    leaving: BTreeMap<i32, Worker>,
    samples: BTreeMap<i32, BTreeSet<u64>>,
}

impl Member<'_> {
    /// Until it is stopped, or a reload has changed what it is a member of.
    fn run(&mut self, consumer: &Consumer, outage: &mut Outage<'_>, stop: &Stop) -> Result<()> {
        let (mut owned, mut troubled) = (BTreeSet::new(), Instant::now());
        while !stop.is_set() {
            match consumer.poll(TURN) {
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                    return Err(consumer.context().explain("it has left the group", error));
                }
                Some(Err(error)) => {
                    outage.report(Some(&consumer.context().explain("cannot take part in the group", error)));
                    troubled = Instant::now();
                }
                _ => {}
            }
            let failed = |error| consumer.context().explain("cannot tell its partitions", error);
            let assigned = consumer.assignment().map_err(failed)?;
            let numbers = BTreeSet::from_iter(assigned.elements().iter().map(|it| it.partition()));
            if troubled.elapsed() > CALM || !numbers.is_subset(&owned) {
                outage.report(None);
            }
            if numbers != owned {
                consumer.pause(&assigned).map_err(failed)?;
                let listed = Vec::from_iter(numbers.iter().map(i32::to_string)).join(", ");
                self.hub.log.note(format_args!(
                    "this worker's partitions: {}",
                    if listed.is_empty() { "none" } else { &listed }
                ));
                owned = numbers;
            }
            if self.hub.edition() != self.plan.edition {
                self.plan = self.hub.plan();
                if Layout::of(&self.plan)? != self.layout {
                    return Ok(());
                }
                self.keep(&BTreeSet::new())?;
            }
            self.keep(&owned)?;
            self.follow_cursors(consumer, &owned)?;
        }
        Ok(())
    }

    /// Runs a shard for each of these partitions, and no other.
    fn keep(&mut self, partitions: &BTreeSet<i32>) -> Result<()> {
        for gone in Vec::from_iter(self.shards.keys().copied().filter(|it| !partitions.contains(it))) {
            self.leaving.extend(self.shards.remove_entry(&gone));
        }
        self.leaving.retain(|_, worker| !worker.join(Instant::now()));
        for &partition in partitions {
            if !(self.shards.contains_key(&partition) || self.leaving.contains_key(&partition)) {
                let shard = Shard {
                    hub: Arc::clone(self.hub),
                    plan: Arc::clone(&self.plan),
                    layout: self.layout.clone(),
                    partition,
                    partitions: self.topics.partitions,
                    path: self.folder.of(partition),
                    seen: Arc::clone(self.seen),
                };
                self.shards.insert(partition, Worker::spawn(self.hub, shard.label(), move |stop| shard.own(stop))?);
            }
        }
        Ok(())
    }

    /// Compares the shards' samples of keys, and gives the group a copy of its own shards' offsets, for those who watch the lag.
    fn follow_cursors(&mut self, consumer: &Consumer, owned: &BTreeSet<i32>) -> Result<()> {
        let mut offsets = BTreeMap::new();
        while let Some(record) = self.topics.cursors.poll(Duration::ZERO) {
            let Ok(record) = record else { continue };
            let key = record.key().map(String::from_utf8_lossy).unwrap_or_default();
            let partition = key.rsplit('-').next().and_then(|number| number.parse().ok());
            let Some(partition) = partition.filter(|&it| key == self.layout.id(&self.layout.sink_name, it)) else {
                continue;
            };
            let Some(cursor) = record.payload().and_then(|it| serde_json::from_slice::<Cursor>(it).ok()) else {
                continue;
            };
            if let Some((&other, _)) =
                self.samples.iter().find(|(other, keys)| **other != partition && !keys.is_disjoint(&cursor.keys))
            {
                return Err(scattered(&format!("one `{}` is in rows", self.layout.key), [other, partition]));
            }
            self.samples.insert(partition, cursor.keys);
            offsets.extend(
                cursor
                    .offsets
                    .into_iter()
                    .filter(|_| owned.contains(&partition))
                    .map(|(topic, next)| ((topic, partition), Offset::Offset(next))),
            );
        }
        let list = TopicPartitionList::from_topic_map(&offsets.into_iter().collect());
        // Nothing rests on it.
        list.iter().filter(|list| list.count() > 0).for_each(|list| drop(consumer.commit(list, CommitMode::Async)));
        Ok(())
    }
}
