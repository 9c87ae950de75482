//! Making librdkafka's clients.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::config::{KafkaSink, KafkaSource};
use crate::error::{Error, Result};
use crate::signal::Shared;

/// For how long one request to a broker may go unanswered.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// What every client has, unless the operator says otherwise.
const DEFAULTS: [(&str, &str); 3] =
    [("client.id", "whilst"), ("socket.keepalive.enable", "true"), ("socket.nagle.disable", "true")];
const READING_DEFAULTS: [(&str, &str); 5] = [
    ("check.crcs", "true"),
    // Each partition has a queue of this length, and is fetched again soon after that has room.
    ("queued.min.messages", "30000"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.queue.backoff.ms", "5"),
    // A fetch that waits for some partitions keeps the others waiting too.
    ("fetch.wait.max.ms", "100"),
];
/// What a row's being stored once rests on.
const READING: [(&str, &str); 6] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("isolation.level", "read_committed"),
    ("allow.auto.create.topics", "false"),
];
const ALSO_RESERVED: [&str; 4] =
    ["bootstrap.servers", "metadata.broker.list", "transactional.id", "enable.idempotence"];

pub type Consumer = BaseConsumer<Reports>;

/// How to reach a cluster. It holds secrets, so it cannot be printed.
#[derive(Clone)]
pub struct Cluster {
    brokers: String,
    properties: BTreeMap<String, String>,
}

impl Cluster {
    pub fn of_source(source: &KafkaSource) -> Result<Cluster> {
        Cluster::new(&source.brokers, &source.properties, source.properties_file.as_deref())
    }

    pub fn of_sink(sink: &KafkaSink) -> Result<Cluster> {
        Cluster::new(&sink.brokers, &sink.properties, sink.properties_file.as_deref())
    }

    /// `file` has more properties, as `NAME=VALUE` lines. They are checked, but no broker is asked.
    fn new(brokers: &str, properties: &BTreeMap<String, String>, file: Option<&Path>) -> Result<Cluster> {
        let mut all = file.map(read_properties).transpose()?.unwrap_or_default();
        all.extend(properties.clone());
        for (name, value) in &all {
            if READING.iter().any(|(own, _)| own == name) || ALSO_RESERVED.contains(&name.as_str()) {
                return Err(Error::usage(format!("whilst sets the Kafka property `{name}` itself; remove it")));
            }
            if let Err(error) = ClientConfig::new().set(name, value).create_native_config() {
                // The error itself would print the value.
                let reason = match error {
                    KafkaError::ClientConfig(_, reason, ..) => reason.replace(&format!("\"{value}\""), "…"),
                    _ => "it has a NUL character".to_owned(),
                };
                let needs_tls = reason.contains("OpenSSL") || reason.contains("not supported in this build");
                let mend = if needs_tls { "; TLS and SCRAM need a build with `--features kafka-tls`" } else { "" };
                return Err(Error::usage(format!("the Kafka property `{name}` is refused: {reason}{mend}")));
            }
        }
        if brokers.trim().is_empty() {
            return Err(Error::usage("`brokers` is empty; give HOST:PORT, or several with commas between"));
        }
        Ok(Cluster { brokers: brokers.to_owned(), properties: all })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The operator's properties come after `defaults`.
    pub fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (name, value) in DEFAULTS.iter().chain(defaults) {
            config.set(*name, *value);
        }
        config.extend(self.properties.clone());
        config.set("bootstrap.servers", &self.brokers);
        config
    }

    /// For a consumer that is told what to read. librdkafka wants a group's name even so.
    pub fn reading(&self, group: &str) -> ClientConfig {
        let mut config = self.config(&[&READING_DEFAULTS[..], &[("group.id", group)]].concat());
        config.extend(READING.map(|(name, value)| (name.to_owned(), value.to_owned())));
        config
    }

    /// For a client that only asks. To it, a partition ends after the records of open transactions.
    pub fn asking(&self) -> ClientConfig {
        let mut config = self.config(&[]);
        config.remove("group.id").set("isolation.level", "read_uncommitted");
        config
    }
}

fn read_properties(path: &Path) -> Result<BTreeMap<String, String>> {
    let file = path.display();
    let text = fs::read_to_string(path).map_err(|error| Error::usage(format!("cannot read {file}: {error}")))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    lines
        .filter(|(line, _)| !(line.is_empty() || line.starts_with('#')))
        .map(|(line, number)| match line.split_once('=') {
            Some((name, value)) => Ok((name.trim().to_owned(), value.trim().to_owned())),
            None => Err(Error::usage(format!("{file}:{number}: a Kafka property is written NAME=VALUE"))),
        })
        .collect()
}

/// What librdkafka tells through callbacks, which run while a client is polled.
#[derive(Default)]
pub struct Reports {
    trouble: Shared<Option<String>>,
    /// Why a record was not delivered.
    refusal: Shared<Option<KafkaError>>,
    /// The offset after the last line that a producer has delivered.
    pub lines_end: AtomicI64,
}

impl Reports {
    /// A failed request says only that it timed out. This adds why.
    pub fn explain(&self, what: &str, error: impl std::fmt::Display) -> Error {
        let trouble = self.trouble.update(Option::take);
        Error::input(format!("{what}: {error}{}", trouble.map(|it| format!(" ({it})")).unwrap_or_default()))
    }

    pub fn take_refusal(&self) -> Option<KafkaError> {
        self.refusal.update(Option::take)
    }
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        // Neither says what went wrong.
        let says_little = [RDKafkaErrorCode::PartitionEOF, RDKafkaErrorCode::AllBrokersDown];
        if error.rdkafka_error_code().is_none_or(|code| !says_little.contains(&code)) {
            self.trouble.update(|trouble| *trouble = Some(reason.to_owned()));
        }
    }
}

impl ConsumerContext for Reports {}

impl ProducerContext for Reports {
    /// 1 for a line, and 0 for a cursor.
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, is_line: usize) {
        match result {
            Ok(record) if is_line == 1 => self.lines_end.store(record.offset() + 1, Ordering::Relaxed),
            Ok(_) => {}
            Err((error, _)) => self.refusal.update(|first| *first = first.take().or_else(|| Some(error.clone()))),
        }
    }
}

/// Runs the callbacks of a client that is given no record by its main queue. Without patience, it stops at a line of librdkafka's log.
pub fn serve_callbacks(client: &Consumer, patience: Duration) {
    while client.poll(patience).is_some() {}
}

pub fn create<T: FromClientConfigAndContext<C>, C: ClientContext + Default>(config: &ClientConfig) -> Result<T> {
    let made = config.create_with_context(C::default());
    made.map_err(|error| Error::usage(format!("cannot make a Kafka client: {error}")).fatal())
}
