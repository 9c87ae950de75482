//! What can be told of a file without asking a broker.

use super::client::Cluster;
use super::group::Layout;
use crate::config::{SinkKind, Source, SourceKind};
use crate::error::{Error, Result};
use crate::plan::Plan;

pub fn check(plan: &Plan) -> Result<()> {
    let config = &plan.config;
    for (name, source) in &config.sources {
        let SourceKind::Kafka(own) = &source.kind else { continue };
        let is_twin = |(other, it): &(&String, &Source)| {
            let is_alike =
                (&it.reading.type_name, &it.reading.stream) == (&source.reading.type_name, &source.reading.stream);
            *other < name
                && is_alike
                && matches!(&it.kind, SourceKind::Kafka(it) if (&it.brokers, &it.topic) == (&own.brokers, &own.topic))
        };
        let twin = config
            .sources
            .iter()
            .find(is_twin)
            .map(|(other, _)| Error::usage(format!("source.{other} reads the same already")));
        let checked = twin.map_or(Ok(()), Err).and(check_topic(&own.topic)).and(Cluster::of_source(own));
        checked.map_err(|error| error.of(format_args!("source.{name}")))?;
    }
    for (name, sink) in &config.sinks {
        let SinkKind::Kafka(own) = &sink.kind else { continue };
        let checked = match own.cursor_topic.as_ref() == Some(&own.topic) {
            true => Err(Error::usage("`cursor_topic` and `topic` must differ")),
            false => own.cursor_topic.iter().chain([&own.topic]).try_for_each(|topic| check_topic(topic)),
        };
        checked.and(Cluster::of_sink(own)).map_err(|error| error.of(format_args!("sink.{name}")))?;
    }
    config.group.as_ref().map_or(Ok(()), |_| Layout::of(plan).map(drop))
}

fn check_topic(name: &str) -> Result<()> {
    let is_legal =
        (1..250).contains(&name.len()) && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    let refusal = || {
        Error::usage(format!("{name:?} is no topic: a name has up to 249 of A to Z, a to z, digits, `.`, `_` and `-`"))
    };
    is_legal.then_some(()).ok_or_else(refusal)
}
