//! Reading a topic's partitions in step, and committing their rows.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};
use whilst::{Rules, Timestamp, Watermark};
use whilst_io::Decoded;

use super::bookmark::{Bookmark, Place};
use super::lane::{Lane, Taken};
use super::scout::{Look, Scout};
use crate::config::{KafkaSource, Reading};
use crate::error::{Error, Result};
use crate::kafka::client::{Cluster, Consumer, create, serve_callbacks};
use crate::kafka::keys::Keys;
use crate::kafka::outage::Outage;
use crate::kafka::topic::Topic;
use crate::signal::Shared;
use crate::source;
use crate::stats::SourceStats;
use crate::worker::{Context, TURN};

/// In a backlog, rows are committed once they are so many, so large or so old.
const COMMIT_RECORDS: usize = 1 << 16;
const COMMIT_BYTES: usize = 16 << 20;
const COMMIT_AGE: Duration = Duration::from_millis(100);
/// How many rows its lanes together may be ahead of the slowest one.
const ROWS_AHEAD: usize = 1 << 18;
/// How often Kafka gets a copy of the offsets, for those who watch the lag there.
const COPY_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Until {
    #[default]
    Stopped,
    /// Where the partitions end now.
    End,
    Offset(i64),
}

/// What is read of a topic. By default it is all, for ever.
#[derive(Clone, Default)]
pub struct Share {
    /// Under scale-out, the name of the group.
    pub group: Option<String>,
    /// The only partition, and how many the topic must have.
    pub partition: Option<(i32, i32)>,
    /// Where a store begins that has nothing of it.
    pub first: Option<i64>,
    pub until: Until,
    pub keys: Option<Keys>,
}

pub fn follow(context: &Context, name: &str, config: &KafkaSource, stats: &Shared<SourceStats>) -> Result<()> {
    read(context, name, config, &Share::default(), stats)
}

pub fn read(
    context: &Context,
    name: &str,
    config: &KafkaSource,
    share: &Share,
    stats: &Shared<SourceStats>,
) -> Result<()> {
    let label = context.unit.label("source", name);
    let (cluster, mut outage) = (Cluster::of_source(config)?, Outage::new(&context.hub, &label));
    loop {
        let (asker, plan) = (create(&cluster.asking())?, context.hub.plan());
        let Some(source) = plan.config.sources.get(name) else { return Ok(()) };
        let Some(topic) = outage.outlast(&context.stop, || Topic::get(&asker, &config.topic))? else { return Ok(()) };
        let job = Job { context, name, label: &label, config, reading: &source.reading, share, stats };
        let mut reader = Reader::open(job, &cluster, asker, topic)?;
        let begins_anew = reader.run(&mut outage, plan.edition);
        reader.hold();
        if !begins_anew? {
            return Ok(());
        }
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    context: &'a Context,
    name: &'a str,
    label: &'a str,
    config: &'a KafkaSource,
    reading: &'a Reading,
    share: &'a Share,
    stats: &'a Shared<SourceStats>,
}

impl Job<'_> {
    /// Rows are lost, or may be. That stops the server, unless the operator has accepted it.
    fn gap(&self, what: String) -> Result<()> {
        if !self.config.accept_gap {
            return Err(Error::input(format!("{what}. To go on with what is there, set accept_gap = true")).fatal());
        }
        self.context.hub.log.warn(format_args!("{}: {what}", self.label));
        Ok(())
    }

    fn partitions(&self, topic: &Topic) -> Result<Vec<i32>> {
        match self.share.partition {
            None => Ok((0..topic.partitions).collect()),
            Some((partition, count)) if count == topic.partitions => Ok(vec![partition]),
            Some((_, count)) => Err(topic.repartitioned(count)),
        }
    }

    /// Stores where each partition is to be read from.
    fn bookmark(&self, topic: &Topic, partitions: &[i32], firsts: &[i64], ends: &[i64]) -> Result<Bookmark> {
        let (store, name) = (&self.context.unit.store, &topic.name);
        if Bookmark::is_of_another(store, self.name, topic)? {
            self.gap(format!(
                "{name} is not the topic that was read so far: it was made anew, or is in another cluster"
            ))?;
        }
        Bookmark::adopt(store, self.name, topic)?;
        let mut bookmark = Bookmark::load(store, topic, self.reading)?;
        let is_new = bookmark.places.is_empty();
        for ((&partition, &first), &end) in partitions.iter().zip(firsts).zip(ends) {
            // All records of a partition that was added are meant for a source that was there before it.
            let next = if is_new { self.share.first.unwrap_or(first) } else { 0 };
            let Place { next, .. } = bookmark.places.entry(partition).or_insert(Place { next, ..Place::default() });
            if *next < first {
                let (lost, last) = (first - *next, first - 1);
                self.gap(format!(
                    "Kafka has removed {lost} unread offsets of {name}, {next} to {last} in partition {partition}"
                ))?;
            } else if *next > end {
                self.gap(format!(
                    "partition {partition} of {name} was read up to offset {next}, but now ends at {end}"
                ))?;
            }
            *next = (*next).min(end).max(first);
        }
        bookmark.commit(store.write()).map(|()| bookmark)
    }
}

struct Reader<'a> {
    job: Job<'a>,
    topic: Topic,
    lanes: Vec<Lane>,
    consumer: Arc<Consumer>,
    scout: Scout,
    bookmark: Bookmark,
    keys: Option<Keys>,
    taken: Taken,
    /// The watermarks of the last commit, with no lane silent.
    holding: Vec<Watermark>,
    /// The other sources that a monitor reads together with this one.
    companions: Vec<String>,
    has_warned_of_tombstones: bool,
}

impl<'a> Reader<'a> {
    fn open(job: Job<'a>, cluster: &Cluster, asker: Consumer, topic: Topic) -> Result<Reader<'a>> {
        let Job { context, name, share, .. } = job;
        let partitions = job.partitions(&topic)?;
        let firsts = topic.offsets(&asker, &partitions, Offset::Beginning)?;
        let ends = topic.offsets(&asker, &partitions, Offset::End)?;
        let bookmark = job.bookmark(&topic, &partitions, &firsts, &ends)?;

        let group = share.group.as_ref().map_or_else(|| format!("whilst-{name}"), |group| format!("{group}-reader"));
        let consumer: Arc<Consumer> = Arc::new(create(&cluster.reading(&group))?);
        let scout = Scout::start(asker, Arc::clone(&consumer), topic.clone(), partitions.clone(), &ends)?;
        let mut lanes = Vec::new();
        for (&partition, end) in partitions.iter().zip(scout.look().ends) {
            let messages = source::messages(context, &source::decoder(context, name, &format!("{name}.{partition}"))?)?;
            let mut lane = Lane::new(&consumer, (&topic.name, partition), messages, bookmark.places[&partition], end)?;
            lane.until = match share.until {
                Until::Stopped => i64::MAX,
                Until::End => end.offset,
                Until::Offset(offset) => offset.min(end.offset),
            };
            lanes.push(lane);
        }
        let starts = topic.list(lanes.iter().map(|lane| (lane.partition, Offset::Offset(lane.place.next))));
        consumer.assign(&starts).map_err(|error| consumer.context().explain("cannot begin to read", error))?;

        let plan = context.hub.plan();
        let reads = |rules: &Rules, reading: &Reading| {
            reading.type_name.as_ref().is_none_or(|it| !rules.streams(it).is_empty())
        };
        let is_companion =
            |other: &Reading| plan.rules.values().any(|rules| reads(rules, job.reading) && reads(rules, other));
        let others =
            plan.config.sources.iter().filter(|(other, source)| *other != name && is_companion(&source.reading));
        let (companions, keys) = (others.map(|(other, _)| other.clone()).collect(), share.keys.clone());
        Ok(Reader {
            job,
            topic,
            lanes,
            consumer,
            scout,
            bookmark,
            keys,
            taken: Taken::default(),
            holding: Vec::new(),
            companions,
            has_warned_of_tombstones: false,
        })
    }

    /// Gives whether to begin anew, as the topic or the plan has changed.
    fn run(&mut self, outage: &mut Outage<'_>, edition: u64) -> Result<bool> {
        let Context { hub, stop, .. } = self.job.context;
        self.await_tables()?;
        if stop.is_set() {
            return Ok(false);
        }
        let (mut committed, mut served, mut copied) = (Instant::now(), Instant::now(), Instant::now());
        loop {
            let look = self.scout.look();
            outage.report(look.trouble.as_ref());
            self.lanes.iter_mut().zip(&look.ends).for_each(|(lane, end)| lane.end = *end);
            let is_full = self.read_round()?;
            if served.elapsed() >= TURN {
                served = Instant::now();
                serve_callbacks(&self.consumer, Duration::ZERO);
                self.pass_markers();
            }
            let is_done = self.job.share.until != Until::Stopped
                && self.lanes.iter().all(|lane| lane.place.next >= lane.until || lane.is_at_end());
            let (is_over, begins_anew) = (is_done || stop.is_set(), look.has_changed || hub.edition() != edition);
            let is_due = is_full || committed.elapsed() >= COMMIT_AGE || !self.lanes.iter().any(Lane::has_backlog);
            if is_due || is_over || begins_anew {
                self.commit(&look)?;
                committed = Instant::now();
            }
            if self.job.share.group.is_none() && look.is_fresh() && (is_over || copied.elapsed() >= COPY_EVERY) {
                copied = Instant::now();
                let places = self.bookmark.places.iter().map(|(&it, place)| (it, Offset::Offset(place.next)));
                // Nothing rests on it.
                self.consumer.commit(&self.topic.list(places), CommitMode::Async).ok();
            }
            if is_over || begins_anew {
                return Ok(!is_over);
            }
            if !is_full {
                // A lane that waits for another source is woken by nothing.
                thread::park_timeout(if self.lanes.iter().all(|lane| lane.is_dry) { TURN } else { TURN / 10 });
            }
        }
    }

    /// A fact without a time holds only for the events that are stored after it, so a lookup table's backlog comes first.
    fn await_tables(&self) -> Result<()> {
        let (Job { context, reading, share, .. }, types) = (self.job, self.job.context.unit.store.types()?);
        let is_table = |name: &Option<String>| {
            types
                .iter()
                .any(|info| name.as_deref() == Some(info.name()) && !info.is_event() && info.timestamp().is_none())
        };
        let is_awaited = |name: &String| {
            let stats = context.unit.sources.read(|all| all.get(name).cloned());
            stats.is_some_and(|stats| stats.read(|stats| stats.has_backlog && is_table(&stats.type_name)))
        };
        let waits = share.until == Until::Stopped && !is_table(&reading.type_name);
        while waits && self.companions.iter().any(is_awaited) && !context.stop.sleep(TURN) {}
        Ok(())
    }

    /// Takes what has been fetched, the earliest first. Gives whether that is enough for a commit.
    fn read_round(&mut self) -> Result<bool> {
        let sources = self.job.context.unit.sources.get();
        let of_others =
            self.companions.iter().filter_map(|name| sources.get(name)?.read(|stats| stats.reading_at)).min();
        let allowed = ROWS_AHEAD / self.lanes.len().max(1);
        self.lanes.iter_mut().for_each(|lane| lane.is_dry = false);
        while self.taken.records < COMMIT_RECORDS && self.taken.bytes < COMMIT_BYTES {
            let slowest = self.reading_at().into_iter().chain(of_others).min().unwrap_or(Timestamp::MAX);
            let may_go = |lane: &mut Lane| lane.progress.rows_beyond(slowest) <= allowed && !lane.is_dry;
            let ready = self.lanes.iter_mut().filter_map(|lane| may_go(lane).then_some(lane));
            let Some(lane) = ready.min_by_key(|lane| lane.reading_at()) else { return Ok(false) };
            lane.read(&self.consumer, self.keys.as_mut(), &mut self.taken, COMMIT_BYTES)?;
        }
        Ok(true)
    }

    fn reading_at(&self) -> Option<Timestamp> {
        self.lanes.iter().filter(|lane| lane.has_backlog()).map(Lane::reading_at).min()
    }

    /// A transaction ends with a marker, which has an offset but is given to nobody. Left unread, it would count as lost once Kafka
    /// removes it.
    fn pass_markers(&mut self) {
        let is_short = |lane: &Lane| lane.is_dry && lane.place.next < lane.end.offset;
        let Some(positions) = self.lanes.iter().any(is_short).then(|| self.consumer.position().ok()).flatten() else {
            return;
        };
        for lane in &mut self.lanes {
            if let Some(Offset::Offset(next)) =
                positions.find_partition(&self.topic.name, lane.partition).map(|it| it.offset())
            {
                lane.place.next = lane.place.next.max(next);
            }
        }
    }

    fn commit(&mut self, look: &Look) -> Result<()> {
        let (Job { context, stats, .. }, taken) = (self.job, std::mem::take(&mut self.taken));
        let lanes = self.lanes.iter_mut().filter(|_| taken.records > 0);
        let rows = lanes.map(|lane| lane.messages.take()).collect::<whilst_io::Result<Vec<_>>>()?;
        if taken.records > 0 {
            context.unit.wait_for_tables(None);
            // No monitor may find the rows in the log while it takes their lane for silent.
            self.hold();
        }
        self.bookmark.places.extend(self.lanes.iter().map(|lane| (lane.partition, lane.place)));
        self.bookmark.commit(Decoded::write(&context.unit.store, &rows)?)?;
        rows.iter().for_each(|rows| source::count(context, stats, rows));
        if taken.tombstones > 0 {
            self.warn_of_tombstones()?;
        }
        let lag = self.lanes.iter().filter(|lane| !lane.is_at_end()).map(|lane| lane.end.offset - lane.place.next);
        let lag = lag.sum::<i64>().unsigned_abs();
        stats.update(|stats| {
            (stats.skipped, stats.lag) = (stats.skipped + taken.tombstones, Some(lag));
            stats.error = look.trouble.as_ref().map(Error::to_string);
            // While a shard is being taken over, its clock stays where it is.
            if self.job.share.until == Until::Stopped {
                let type_names = Vec::from_iter(self.job.reading.type_name.clone());
                let watermarks =
                    |is_known| self.lanes.iter().map(|lane| lane.watermark(type_names.clone(), is_known)).collect();
                (stats.watermarks, self.holding) = (watermarks(look.is_fresh()), watermarks(false));
                (stats.has_backlog, stats.reading_at) = (self.lanes.iter().any(Lane::has_backlog), self.reading_at());
            }
        });
        if taken.records > 0 {
            context.unit.changed.notify();
        }
        Ok(())
    }

    /// Holds the clock where the committed rows have got, however long the lanes have been silent.
    fn hold(&self) {
        if !self.holding.is_empty() {
            self.job.stats.update(|stats| stats.watermarks.clone_from(&self.holding));
        }
    }

    fn warn_of_tombstones(&mut self) -> Result<()> {
        let Job { context, label, reading, .. } = self.job;
        if std::mem::replace(&mut self.has_warned_of_tombstones, true) {
            return Ok(());
        }
        let types = context.unit.store.types()?;
        if let Some(fact) = types.iter().find(|it| reading.type_name.as_deref() == Some(it.name()) && !it.is_event()) {
            context.hub.log.warn(format_args!(
                "{label}: a record without a value is skipped, and deletes no {}. Send the fact's key with \"@deleted\": true",
                fact.name()
            ));
        }
        Ok(())
    }
}
