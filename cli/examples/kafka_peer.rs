//! The other clients of the benchmark `kafka`.
//!
//! ```text
//! kafka_peer BROKERS fill PARTITIONS TOPIC        creates a topic, and sends it each `PARTITION JSON` of standard input
//! kafka_peer BROKERS drain PARTITIONS COUNT TOPIC…   a bare consumer: it parses so many records, and does nothing with them
//! ```

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{env, io, thread};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde::Deserialize;

const PATIENCE: Duration = Duration::from_secs(120);
const MOMENT: Duration = Duration::from_millis(5);

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A struct is the fastest thing that JSON can be parsed into.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    ts: i64,
    id: i64,
    amount: f64,
}

fn main() -> Result {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let config = |brokers: &str| ClientConfig::new().set("bootstrap.servers", brokers).clone();
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [brokers, "fill", partitions, topic] => fill(config(brokers), partitions.parse()?, topic),
        [brokers, "drain", partitions, count, topics @ ..] => {
            drain(config(brokers), partitions.parse()?, count.parse()?, topics)
        }
        _ => Err("give BROKERS, and then fill PARTITIONS TOPIC, or drain PARTITIONS COUNT TOPIC…".into()),
    }
}

fn fill(mut config: ClientConfig, partitions: i32, topic: &str) -> Result {
    let (admin, new): (AdminClient<_>, _) =
        (config.create()?, NewTopic::new(topic, partitions, TopicReplication::Fixed(1)));
    let mut created = pin!(admin.create_topics([&new], &AdminOptions::new()));
    loop {
        match created.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => break outcome?.remove(0).map(drop).map_err(|(_, code)| code)?,
            Poll::Pending => thread::sleep(MOMENT),
        }
    }
    let producer: BaseProducer = config.set("enable.idempotence", "true").set("linger.ms", "50").create()?;
    for line in io::stdin().lines() {
        let line = line?;
        let (partition, value) = line.split_once(' ').ok_or("a line is PARTITION JSON")?;
        producer
            .send(BaseRecord::<(), _>::to(topic).partition(partition.parse()?).payload(value))
            .map_err(|(error, _)| error)?;
        while producer.in_flight_count() > 50_000 {
            producer.poll(MOMENT);
        }
    }
    Ok(producer.flush(PATIENCE)?)
}

fn drain(mut config: ClientConfig, partitions: i32, count: u64, topics: &[&str]) -> Result {
    // With librdkafka's default it would rest for a second whenever its queue is full.
    config.set("group.id", "bare").set("enable.auto.commit", "false").set("fetch.queue.backoff.ms", "5");
    let (consumer, mut list): (BaseConsumer, _) =
        (config.set("fetch.wait.max.ms", "100").create()?, TopicPartitionList::new());
    for topic in topics {
        (0..partitions).try_for_each(|partition| list.add_partition_offset(topic, partition, Offset::Beginning))?;
    }
    consumer.assign(&list)?;
    for _ in 0..count {
        let record = consumer.poll(PATIENCE).ok_or("no record comes")??;
        let Row { ts, id, amount } = serde_json::from_slice(record.payload().unwrap_or_default())?;
        std::hint::black_box((ts, id, amount));
    }
    // Closing would be timed too.
    std::process::exit(0)
}
