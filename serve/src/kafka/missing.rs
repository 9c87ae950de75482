//! What stands in for Kafka in a build without it.

use std::sync::Arc;

use crate::config::{KafkaSink, KafkaSource, SinkKind, SourceKind};
use crate::error::{Error, Result};
use crate::hub::Hub;
use crate::plan::Plan;
use crate::signal::{Shared, Stop};
use crate::stats::{SinkStats, SourceStats};
use crate::tap::Tap;
use crate::worker::Context;

pub fn check(plan: &Plan) -> Result<()> {
    let config = &plan.config;
    let has_source = config.sources.values().any(|source| matches!(source.kind, SourceKind::Kafka(_)));
    let has_sink = config.sinks.values().any(|sink| matches!(sink.kind, SinkKind::Kafka(_)));
    if has_source || has_sink || config.group.is_some() { Err(missing()) } else { Ok(()) }
}

pub fn source(_: &Context, _name: &str, _: &KafkaSource, _: &Shared<SourceStats>) -> Result<()> {
    Err(missing())
}

pub fn sink(_: &Context, _name: &str, _: &KafkaSink, _: &Tap, _: &Shared<SinkStats>) -> Result<()> {
    Err(missing())
}

pub fn group(_: &Arc<Hub>, _: &Stop) -> Result<()> {
    Err(missing())
}

fn missing() -> Error {
    Error::usage("this build of whilst has no Kafka. Get one that has with: cargo install --path cli --features kafka")
        .fatal()
}
