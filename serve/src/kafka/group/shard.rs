//! Owning one partition: taking it over, and running its sources, its monitor and its sinks.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use whilst::{Start, Store, Timestamp};

use super::check::{Input, Layout};
use super::cursor::{Cursor, Offsets};
use super::outbox::{Follower, Output, age};
use super::relay::{Relay, Relaying};
use super::store::{self, Found};
use crate::config::SinkKind;
use crate::error::{Error, Result};
use crate::hub::Hub;
use crate::kafka::client::{Cluster, create};
use crate::kafka::keys::{Keys, Seen};
use crate::kafka::outage::Outage;
use crate::kafka::sink::{Outlet, SPACING};
use crate::kafka::source::{Share, Until, read};
use crate::kafka::topic::Topic;
use crate::plan::Plan;
use crate::secret::random_hex;
use crate::signal::{Shared, Stop};
use crate::stats::SinkStats;
use crate::tap::Tap;
use crate::unit::Unit;
use crate::worker::{Context, TURN, Worker};
use crate::{monitor, source, webhook};

/// For how long it waits for its own workers to end.
pub const FAREWELL: Duration = Duration::from_secs(20);

pub struct Shard {
    pub hub: Arc<Hub>,
    /// On a reload the shard is stopped, and its successor has the new plan.
    pub plan: Arc<Plan>,
    pub layout: Layout,
    pub partition: i32,
    pub partitions: i32,
    pub path: PathBuf,
    pub seen: Arc<Seen>,
}

/// What is stopped when a shard ends, however it does.
struct Crew<'a> {
    context: &'a Context,
    sources: Vec<Worker>,
    others: Vec<Worker>,
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        dismiss(self.sources.iter().chain(&self.others), FAREWELL);
        self.context.hub.remove_unit(&self.context.unit);
    }
}

/// Stops them together, and waits for so long for them to end.
pub fn dismiss<'a>(workers: impl Iterator<Item = &'a Worker> + Clone, patience: Duration) {
    let deadline = Instant::now() + patience;
    workers.clone().for_each(Worker::stop);
    for worker in workers {
        worker.join(deadline);
    }
}

/// A webhook's counts, and when its oldest line was sent.
type Watched = (Shared<SinkStats>, Shared<Option<Timestamp>>);

impl Shard {
    pub fn label(&self) -> String {
        format!("partition {}", self.partition)
    }

    pub fn own(&self, stop: &Stop) -> Result<()> {
        let Shard { hub, plan, layout, partition, .. } = self;
        let (id, mut outage) = (layout.id(&layout.sink_name, *partition), Outage::new(hub, &self.label()));
        let Some(Some(outlet)) = outage.outlast(stop, || Outlet::open(&layout.sink, &id, Some(*partition), stop))?
        else {
            return Ok(());
        };
        let Some(stored) = outlet.cursor(stop)? else { return Ok(()) };
        let Some(inputs) =
            outage.outlast(stop, || layout.inputs.iter().map(|input| self.find(input)).collect::<Result<Vec<_>>>())?
        else {
            return Ok(());
        };
        let mut cursor = self.adopt(stored, &inputs)?;
        let floor = |found: &Found<'_>| cursor.floor.offsets.get(&found.topic.name).copied().unwrap_or(0);
        let store = store::open(&self.path, plan, layout, &inputs, floor)?;
        self.check_history(&store, &inputs, &mut cursor)?;
        source::store_mended(hub, &store);

        let unit = Unit::new(store, Some(partition.unsigned_abs()));
        hub.add_unit(Arc::clone(&unit));
        let context = Context { hub: Arc::clone(hub), unit, stop: stop.clone() };
        let outcome = self.run(
            &mut Crew { context: &context, sources: Vec::new(), others: Vec::new() },
            &outlet,
            &inputs,
            cursor,
        );
        // Once it has to go, the next owner may fence it at any moment.
        outcome.or_else(|error| if stop.is_set() && !error.is_fatal { Ok(()) } else { Err(error) })
    }

    fn find<'a>(&self, input: &'a Input) -> Result<Found<'a>> {
        let asker = create(&Cluster::of_source(&input.config)?.asking())?;
        let topic = Topic::get(&asker, &input.config.topic)?;
        if !input.is_table && topic.partitions != self.partitions {
            return Err(topic.repartitioned(self.partitions));
        }
        let partitions = if input.is_table { (0..topic.partitions).collect() } else { vec![self.partition] };
        let firsts = topic.offsets(&asker, &partitions, Offset::Beginning)?;
        Ok(Found { input, topic, firsts: partitions.into_iter().zip(firsts).collect() })
    }

    /// Makes the last owner's cursor fit the present rules and topics.
    fn adopt(&self, stored: Option<Cursor>, inputs: &[Found<'_>]) -> Result<Cursor> {
        let (digest, partitions) = (self.layout.digest(&self.plan), self.partitions);
        let mut cursor = match stored {
            Some(cursor) if cursor.partitions != partitions => {
                return Err(inputs[0].topic.repartitioned(cursor.partitions));
            }
            Some(cursor) => cursor,
            None => Cursor { origin: random_hex::<16>()?, partitions, digest, ..Cursor::default() },
        };
        if std::mem::replace(&mut cursor.digest, digest) != digest {
            cursor.close_past();
            (cursor.reads_all, cursor.next_floor) = (true, None);
        }
        let events = || inputs.iter().filter(|found| !found.input.is_table);
        let is_read = |name: &String| events().any(|found| found.topic.name == *name);
        cursor.topics.retain(|name, _| is_read(name));
        cursor.floor.offsets.retain(|name, _| is_read(name));
        for Found { input, topic: Topic { name, id, .. }, firsts } in events() {
            if cursor.topics.insert(name.clone(), id.clone()).is_some_and(|before| before != *id) {
                self.gap(
                    input,
                    format!("{name} is not the topic that was read so far: it was made anew, or is in another cluster"),
                    &mut cursor,
                )?;
                cursor.offsets.remove(name);
                cursor.floor.offsets.remove(name);
            }
            cursor.floor.offsets.entry(name.clone()).or_insert(firsts[0].1);
        }
        Ok(cursor)
    }

    /// What the store lacks must still be in Kafka.
    fn check_history(&self, store: &Store, inputs: &[Found<'_>], cursor: &mut Cursor) -> Result<()> {
        for found in inputs.iter().filter(|found| !found.input.is_table) {
            let (name, first) = (&found.topic.name, found.firsts[0].1);
            let needed = cursor.floor.offsets[name];
            if needed < first && found.bookmark(store)?.places.is_empty() {
                let what = format!(
                    "Kafka has removed the {} offsets of {name} from {needed} on, which a new owner reads again (`final_after` limits that)",
                    first - needed
                );
                self.gap(found.input, what, cursor)?;
                cursor.floor.offsets.insert(name.clone(), first);
            }
        }
        Ok(())
    }

    fn gap(&self, input: &Input, what: String, cursor: &mut Cursor) -> Result<()> {
        if !input.config.accept_gap {
            let mend = format!("To go on with what is there, set accept_gap = true on source.{}", input.name);
            return Err(Error::input(format!("{what}. {mend}")).fatal());
        }
        self.hub.log.warn(format_args!("{}: {what}", self.label()));
        cursor.close_past();
        cursor.next_floor = None;
        Ok(())
    }

    fn run(&self, crew: &mut Crew<'_>, outlet: &Outlet, inputs: &[Found<'_>], cursor: Cursor) -> Result<()> {
        let (Shard { hub, plan, layout, partition, .. }, context) = (self, crew.context);
        let (Context { unit, stop, .. }, config) = (context, &plan.config.monitors[&layout.monitor]);
        let keys = Keys::new(&layout.key, *partition, &self.seen, cursor.keys.clone());
        let stats = unit.add_sink(&layout.sink_name, "kafka", &layout.monitor);
        stats.update(|stats| (stats.delivered, stats.backlog) = (cursor.last, Some(0)));

        let mut sources = Vec::new();
        for Found { input: Input { name, config, reading, is_table }, topic, .. } in inputs {
            let stats = unit.add_source(name, "kafka", reading.type_name.as_deref());
            let mut share = Share { group: Some(layout.group.clone()), ..Share::default() };
            if !is_table {
                (share.partition, share.keys) = (Some((*partition, self.partitions)), Some(keys.clone()));
                share.first = cursor.floor.offsets.get(&topic.name).copied().filter(|_| !cursor.reads_all);
            }
            let until =
                if *is_table { Some(Until::End) } else { cursor.offsets.get(&topic.name).copied().map(Until::Offset) };
            if let Some(until) = until {
                read(context, name, config, &Share { until, ..share.clone() }, &stats)
                    .map_err(|error| error.of(format_args!("source.{name}")))?;
            }
            sources.push((name.clone(), config.clone(), share, stats));
        }
        let Some(tap) = self.catch_up(crew, &cursor)? else { return Ok(()) };

        let (label, reach) = (unit.label("sink", &layout.sink_name), &|| reach(&unit.store, inputs));
        let (partition, final_after) = (*partition, config.final_after());
        let relay =
            Relay { context, label, partition, outlet, tap: &tap, stats, reach, keys: &keys, final_after, cursor };
        let Some(mut relaying) = relay.send_difference()? else { return Ok(()) };
        for (name, config, share, stats) in sources {
            let label = unit.label("source", &name);
            crew.sources
                .push(Worker::of_unit(hub, unit, label, move |context| read(context, &name, &config, &share, &stats))?);
        }
        let last = Shared::new(relaying.last());
        let webhooks = self.start_webhooks(crew, outlet, &relaying, &last)?;
        while !stop.is_set() {
            let has_more = relaying.pass_on(TURN, false)?;
            last.update(|last| *last = relaying.last());
            for (stats, oldest) in &webhooks {
                stats.update(|stats| {
                    let backlog = relaying.last().saturating_sub(stats.delivered);
                    let age = oldest.get().filter(|_| backlog > 0).map_or(Duration::ZERO, age);
                    (stats.backlog, stats.age_seconds) = (Some(backlog), Some(age.as_secs_f64()));
                });
            }
            stop.sleep(if has_more { Duration::ZERO } else { SPACING });
        }
        crew.sources.iter().for_each(Worker::stop);
        relaying.pass_on(Duration::ZERO, true).map(drop)
    }

    /// Brings the monitor to the cursor's clock. It then stands still, since no source has said how far it has got.
    fn catch_up(&self, crew: &mut Crew<'_>, cursor: &Cursor) -> Result<Option<Arc<Tap>>> {
        let (Shard { hub, plan, layout: Layout { monitor: name, .. }, .. }, Context { unit, stop, .. }) =
            (self, crew.context);
        let (store, config) = (&unit.store, &plan.config.monitors[name]);
        let is_wanted = || !stop.is_set() && hub.edition() == plan.edition;
        if !is_wanted() {
            return Ok(None);
        }
        let own = store.monitors()?.contains(name).then(|| store.journal(name)).transpose()?;
        let is_later = |exact: &Timestamp| !matches!(config.start(), Start::At(from) if from >= *exact);
        if let Some(exact) = cursor.exact_from.filter(|exact| own.is_none() && is_later(exact)) {
            config.configure(store.monitor(name, &plan.rules[name])).start(Start::At(exact)).open()?.close()?;
        }
        if let Some(clock) = cursor.clock.filter(|&clock| Some(clock) > own.and_then(|journal| journal.clock())) {
            let mut write = store.write();
            write.force_advance(clock);
            write.commit()?;
        }
        crew.others.push(monitor::open(hub, unit, name)?.start(hub, unit)?);
        let tap = unit.tap(name).ok_or_else(|| Error::store("its monitor is not running"))?;
        while is_wanted() {
            // A monitor also looks idle while it rests after a correction.
            let status = serde_json::json!(store.status()?);
            if status["monitors"][0]["unread"] == 0
                && tap.clock() >= cursor.clock
                && tap.ask(|_, is_idle| is_idle) == Some(true)
            {
                return Ok(is_wanted().then_some(tap));
            }
            stop.sleep(TURN);
        }
        Ok(None)
    }

    fn start_webhooks(
        &self,
        crew: &mut Crew<'_>,
        outlet: &Outlet,
        relaying: &Relaying<'_>,
        last: &Shared<u64>,
    ) -> Result<Vec<Watched>> {
        let (Context { hub, unit, .. }, mut all) = (crew.context, Vec::new());
        let output = Output {
            cursors: outlet.cursors.clone(),
            topic: outlet.topic.clone(),
            partition: self.partition,
            outlet: outlet.id.clone(),
            origin: relaying.origin().to_owned(),
            last: last.clone(),
        };
        for (name, sink) in &self.plan.config.sinks {
            let SinkKind::Webhook(config) = sink.kind.clone() else { continue };
            let (stats, oldest): Watched = (unit.add_sink(name, "webhook", &sink.monitor), Shared::default());
            all.push((stats.clone(), oldest.clone()));
            let (name, key, output) = (name.clone(), self.layout.id(name, self.partition), output.clone());
            crew.others.push(Worker::of_unit(hub, unit, unit.label("sink", &name), move |context| {
                let outcome = webhook::deliver(
                    context,
                    &name,
                    &config,
                    &mut Follower::new(context, &output, &key, &oldest)?,
                    &stats,
                );
                outcome.or_else(|error| if context.stop.is_set() { Ok(()) } else { Err(error) })
            })?);
        }
        Ok(all)
    }
}

fn reach(store: &Store, inputs: &[Found<'_>]) -> Result<(Offsets, Option<Timestamp>)> {
    let (mut offsets, mut latest) = (Offsets::new(), None);
    for found in inputs.iter().filter(|found| !found.input.is_table) {
        for place in found.bookmark(store)?.places.values() {
            offsets.insert(found.topic.name.clone(), place.next);
            latest = latest.max(place.latest);
        }
    }
    Ok((offsets, latest))
}
