//! A broker of the tests' own, and the clients with which they play its other users.

use std::net::TcpListener;
use std::pin::pin;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::sandbox::wait_until;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/broker");
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Broker {
    pub address: String,
    folder: String,
    port: String,
    admin: AdminClient<DefaultClientContext>,
    /// It stops the broker and removes its folder once its input ends, as that does however the tests end.
    _keeper: Child,
}

/// A record of an output topic.
#[derive(Debug, Clone)]
pub struct Sent {
    pub key: String,
    pub line: Value,
}

fn script(arguments: &[&str]) -> Result<(), String> {
    let output = Command::new(SCRIPT).args(arguments).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(done) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return done;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

impl Broker {
    /// The one that most tests share, each with topics of its own.
    pub fn shared() -> &'static Broker {
        static SHARED: OnceLock<Result<Broker, String>> = OnceLock::new();
        SHARED.get_or_init(Broker::start).as_ref().unwrap()
    }

    /// The ports are below those that the system hands out, so no client takes one while the broker is down.
    pub fn start() -> Result<Broker, String> {
        let folder = tempfile::tempdir().unwrap().keep().display().to_string();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", "trap '' INT; read _; \"$0\" stop \"$1\" && rm -r \"$1\"", SCRIPT, &folder]);
        #[allow(clippy::zombie_processes, reason = "it ends only after this process, or after its broker is dropped")]
        let _keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let is_free = |port: &u16| [*port, port + 1].iter().all(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..30_000)).find(is_free).unwrap().to_string();
        script(&["start", &folder, &port])?;
        let address = format!("127.0.0.1:{port}");
        let admin = ClientConfig::new().set("bootstrap.servers", &address).create().unwrap();
        Ok(Broker { address, folder, port, admin, _keeper })
    }

    pub fn while_down(&self, meanwhile: impl FnOnce()) {
        script(&["stop", &self.folder]).unwrap();
        meanwhile();
        script(&["start", &self.folder, &self.port]).unwrap();
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).clone()
    }

    fn await_partitions(&self, topic: &str, count: usize) {
        let partitions =
            || Some(self.admin.inner().fetch_metadata(Some(topic), PATIENCE).ok()?.topics()[0].partitions().len());
        wait_until(|| partitions() == Some(count));
    }

    pub fn create(&self, topic: &str, partitions: i32) {
        let new = NewTopic::new(topic, partitions, TopicReplication::Fixed(1));
        finish(self.admin.create_topics([&new], &options())).unwrap().remove(0).unwrap();
        self.await_partitions(topic, partitions as usize);
    }

    pub fn grow(&self, topic: &str, partitions: usize) {
        finish(self.admin.create_partitions([&NewPartitions::new(topic, partitions)], &options()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.await_partitions(topic, partitions);
    }

    pub fn delete(&self, topic: &str) {
        finish(self.admin.delete_topics(&[topic], &options())).unwrap().remove(0).unwrap();
        self.await_partitions(topic, 0);
    }

    /// Removes a partition's oldest records, as retention does.
    pub fn trim(&self, topic: &str, partition: i32, before: Offset) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, before).unwrap();
        finish(self.admin.delete_records(&list, &options())).unwrap().elements()[0].error().unwrap();
    }

    pub fn sender(&self, properties: &[(&str, &str)]) -> Sender {
        let mut config = self.config();
        config
            .set("enable.idempotence", "true")
            .extend(properties.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        Sender(config.create().unwrap())
    }

    /// One that has begun a transaction.
    pub fn transaction(&self, id: &str) -> Sender {
        let sender = self.sender(&[("transactional.id", id), ("transaction.timeout.ms", "600000")]);
        sender.0.init_transactions(PATIENCE).unwrap();
        sender.0.begin_transaction().unwrap();
        sender
    }

    /// Follows the committed records of a topic.
    pub fn reader(&self, topic: &str, partitions: i32) -> Reader {
        let mut config = self.config();
        config.set("group.id", "tests").set("enable.auto.commit", "false").set("fetch.wait.max.ms", "100");
        let (consumer, mut list): (BaseConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
        (0..partitions).for_each(|partition| list.add_partition_offset(topic, partition, Offset::Beginning).unwrap());
        consumer.assign(&list).unwrap();
        Reader { consumer, partitions: vec![Vec::new(); partitions as usize] }
    }

    /// The sum of a group's offsets in a topic.
    pub fn offsets_of(&self, group: &str, topic: &str, partitions: i32) -> i64 {
        let (consumer, mut list): (BaseConsumer, _) =
            (self.config().set("group.id", group).create().unwrap(), TopicPartitionList::new());
        list.add_partition_range(topic, 0, partitions - 1);
        let found = consumer.committed_offsets(list, PATIENCE).unwrap();
        found.elements().iter().filter_map(|it| it.offset().to_raw()).filter(|&offset| offset > 0).sum()
    }
}

pub struct Sender(pub BaseProducer);

impl Sender {
    pub fn send(&self, topic: &str, partition: i32, value: &str) -> &Self {
        self.0.send(BaseRecord::<(), _>::to(topic).partition(partition).payload(value)).unwrap();
        self
    }

    pub fn tombstone(&self, topic: &str, partition: i32) -> &Self {
        self.0.send(BaseRecord::<_, ()>::to(topic).partition(partition).key("gone")).unwrap();
        self
    }

    pub fn flush(&self) {
        self.0.flush(PATIENCE).unwrap();
    }

    pub fn commit(self) {
        self.0.commit_transaction(PATIENCE).unwrap();
    }

    pub fn abort(self) {
        self.flush();
        self.0.abort_transaction(PATIENCE).unwrap();
    }
}

pub struct Reader {
    consumer: BaseConsumer,
    pub partitions: Vec<Vec<Sent>>,
}

impl Reader {
    /// Takes what has come, and gives all lines so far.
    pub fn lines(&mut self) -> Vec<Value> {
        while let Some(record) = self.consumer.poll(Duration::ZERO) {
            let record = match record {
                // Of a broker that is down.
                Err(KafkaError::MessageConsumption(_)) => continue,
                record => record.unwrap(),
            };
            let key = String::from_utf8(record.key().unwrap().to_vec()).unwrap();
            let line = serde_json::from_slice(record.payload().unwrap()).unwrap();
            self.partitions[record.partition() as usize].push(Sent { key, line });
        }
        self.partitions.iter().flatten().map(|sent| sent.line.clone()).collect()
    }

    #[track_caller]
    pub fn await_count(&mut self, count: usize) -> Vec<Value> {
        wait_until(|| self.lines().len() >= count);
        let lines = self.lines();
        assert_eq!(lines.len(), count, "{lines:?}");
        lines
    }
}
