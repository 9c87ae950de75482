//! Law 3: a monitor is a replay, whatever the clock, the disorder, the commits, the steps, the edits and the restarts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use serde_json::Value as Json;
use whilst::{Change, Clock, Monitor, Retention, Start, Store, Timestamp};
use whilst_storage::{Access, Log};

use crate::compare::{Stop, equal, in_any_order, in_order};
use crate::generate::Random;
use crate::model::{Case, Entry, File, Record, Rule, Time, date};
use crate::product::{self, append, parameter};
use crate::properties::{at, within_budget, without};
use crate::reference::{self, FAR_FUTURE, Pace};

const NAME: &str = "watch";

pub fn a_monitor_is_a_replay(case: &Case, random: &Random) -> Result<usize, Stop> {
    within_a_monitors_budget(case)?;
    let mut trial = Trial::new(case, random)?;
    let outcome = trial.live().and_then(|monitor| trial.judge(monitor));
    if outcome.is_err() {
        trial.expected()?;
    }
    outcome.map_err(|stop| stop.after(&format!("{:?}\n{}", trial.options, trial.story.join("; "))))
}

/// A monitor's clock goes on past the log, where timers that insert can multiply.
pub fn within_a_monitors_budget(case: &Case) -> Result<(), Stop> {
    let (mut longer, (_, horizon)) = (case.clone(), reference::ends(case).ok_or(Stop::Skipped)?);
    longer.log.push(Entry::Advance(horizon + 13 * case.tick));
    within_budget(&longer)
}

#[derive(Debug)]
struct Options {
    clock: Clock,
    lateness: Time,
    idle: Option<Time>,
    from: Option<Time>,
    final_after: Option<Time>,
    small_steps: Option<u64>,
    /// The store keeps only what the monitor needs, so it cannot warm up other rules or be replayed.
    needed: bool,
}

/// One monitor's life, beside the reference's account of it.
struct Trial<'a> {
    case: &'a Case,
    random: &'a Random,
    options: Options,
    file: File,
    machine: Arc<AtomicI64>,
    store: Store,
    model: reference::Monitor,
    delivered: BTreeMap<u64, Json>,
    acknowledged: u64,
    changed_rules: bool,
    /// By sequence number, how far behind the clock each row was that came so.
    behind: BTreeMap<u64, Time>,
    /// As it has been appended.
    log: Vec<Entry>,
    /// What was done, for the report of a failure.
    story: Vec<String>,
}

fn span(time: Time) -> Duration {
    Duration::from_nanos(time as u64)
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, random: &'a Random) -> Result<Trial<'a>, Stop> {
        let (origin, horizon) = reference::ends(case).ok_or(Stop::Skipped)?;
        let beat = case.log.iter().filter_map(Entry::row).find(|row| row.of.is_event()).ok_or(Stop::Skipped)?.of.name;
        let (clock, pace) = match random.below(10) {
            0 => (Clock::Manual, Pace::Advances),
            1 => (Clock::System, Pace::Advances),
            2 => (Clock::Heartbeat(beat.to_owned()), Pace::Heartbeat(beat)),
            _ => (Clock::Event, Pace::Events),
        };
        let (needed, has_silence) = (random.percent(20), !reference::silences(case).is_empty());
        let options = Options {
            lateness: random.pick(&[0, 0, 1, 2, 4, 7]) * case.tick,
            idle: (clock == Clock::Event && !has_silence && random.percent(15))
                .then(|| random.between(1, 4) * case.tick),
            from: random
                .percent(15)
                .then(|| origin + random.between(0, (horizon - origin).max(0) / case.tick) * case.tick),
            final_after: (needed || random.percent(5)).then(|| random.pick(&[0, 3, 10, 30]) * case.tick),
            small_steps: random.pick(&[None, Some(1), Some(2), Some(5)]),
            needed,
            clock,
        };
        // The machine would end a silence where the log does not.
        if has_silence && (options.clock == Clock::System || options.from.is_some()) {
            return Err(Stop::Skipped);
        }
        let start = if options.clock == Clock::System { origin - case.tick } else { product::machine().as_nanos() };
        let machine = Arc::new(AtomicI64::new(start));
        let read = machine.clone();
        let store = Store::builder().time_source(move || Timestamp::from_nanos(read.load(Relaxed))).temporary()?;
        let (file, model) = (case.file.clone(), reference::Monitor::new(&case.file, pace, options.lateness));
        let (delivered, story) = (BTreeMap::new(), Vec::new());
        Ok(Trial {
            case,
            random,
            options,
            file,
            machine,
            store,
            model,
            delivered,
            acknowledged: 0,
            changed_rules: false,
            behind: BTreeMap::new(),
            log: Vec::new(),
            story,
        })
    }

    fn open(&self) -> Result<Monitor, Stop> {
        let Options { clock, lateness, idle, from, final_after, small_steps, .. } = &self.options;
        let builder =
            self.store.monitor(NAME, &product::compile_text(product::builder(self.case), &self.file.to_string())?);
        let builder = builder.clock(clock.clone()).lateness(span(*lateness)).idle(idle.map(span));
        let builder = builder.final_after(final_after.map(span)).small_steps(*small_steps);
        let builder = builder.start(from.map_or(Start::Beginning, |time| Start::At(Timestamp::from_nanos(time))));
        let globals = self.file.globals.iter().map(parameter);
        Ok(globals.fold(builder, |builder, (name, value)| builder.param(&name, value)).open()?)
    }

    /// Appends the whole log, some of it before the monitor is made, and disturbs the monitor between the commits.
    fn live(&mut self) -> Result<Monitor, Stop> {
        let (case, random) = (self.case, self.random);
        self.store.declare(&product::compile(case)?)?;
        for of in case.file.types.iter().filter(|_| self.options.needed) {
            self.store.set_retention(of.name, Retention::Needed)?;
        }
        let (held, rest) = case.log.split_at(if random.percent(50) { 0 } else { random.below(case.log.len()) });
        append(&self.store, held)?;
        self.model.take(held);
        self.log.extend_from_slice(held);
        self.story.push(format!("append {}; create", held.len()));
        let mut monitor = self.open()?;
        let longest = if self.options.idle.is_some() { 1 } else { random.pick(&[1, 3, case.log.len() / 4 + 1]) };
        for commit in random.cut(rest).into_iter().flat_map(|run| run.chunks(longest)) {
            self.commit(commit, &monitor)?;
            if self.options.idle.is_some() || random.percent(60) {
                self.settle(&mut monitor)?;
            } else if random.percent(50) {
                self.story.push("catch up one step".to_owned());
                let found = monitor.catch_up_changes()?;
                self.receive(&mut monitor, &found.unwrap_or_default())?;
            }
            if random.below(case.log.len()) < 3 * commit.len() {
                monitor = self.restart(monitor)?;
            }
        }
        if random.percent(70) || !reference::silences(case).is_empty() {
            let (_, horizon) = reference::ends(case).ok_or(Stop::Skipped)?;
            self.commit(&[Entry::Advance(horizon + random.between(1, 12) * case.tick)], &monitor)?;
        }
        Ok(monitor)
    }

    fn commit(&mut self, entries: &[Entry], monitor: &Monitor) -> Result<(), Stop> {
        self.story.push(match entries {
            [Entry::Advance(time)] => format!("advance {}", date(*time)),
            _ => format!("append {}", entries.len()),
        });
        append(&self.store, entries)?;
        let (first, clock) = (self.model.rows.len(), monitor.clock().map_or(Time::MIN, Timestamp::as_nanos));
        self.model.take(entries);
        self.log.extend_from_slice(entries);
        let behind = |row: &Record| Some((row.seq? as u64, clock.checked_sub(row.entry()?).filter(|by| *by > 0)?));
        self.behind.extend(self.model.rows[first..].iter().filter_map(behind));
        // The machine keeps near the events under the system clock, and otherwise creeps on.
        let newest = entries.iter().filter_map(Entry::time).filter(|time| *time < FAR_FUTURE).max();
        let from = if self.options.clock == Clock::System { newest } else { Some(self.machine.load(Relaxed)) };
        from.map(|from| self.machine.fetch_max(from + self.random.between(-2, 2) * self.case.tick, Relaxed));
        Ok(())
    }

    /// Lets the monitor do all that it can.
    fn settle(&mut self, monitor: &mut Monitor) -> Result<(), Stop> {
        let machine = self.machine.load(Relaxed);
        let by_machine = self.options.clock == Clock::System || self.options.idle.is_some();
        self.story.push(if by_machine { format!("poll at {}", date(machine)) } else { "poll".to_owned() });
        for _ in 0..3 {
            while let Some(found) = monitor.catch_up_changes()? {
                self.receive(monitor, &found)?;
            }
            let found = monitor.poll_changes(Duration::ZERO)?;
            self.receive(monitor, &found)?;
        }
        let clock = monitor.clock().map(Timestamp::as_nanos);
        // The law holds however far an idle monitor moves its clock, so there the reference follows it.
        let own = if self.options.clock == Clock::System { Some(machine - self.options.lateness) } else { clock };
        self.model.take(own.filter(|_| by_machine).map(Entry::Advance).as_slice());
        equal("clock", self.model.clock.map(date), clock.map(date))
    }

    fn receive(&mut self, monitor: &mut Monitor, changes: &[Change]) -> Result<(), Stop> {
        for change in changes {
            let (id, json) = (change.id(), serde_json::to_value(change).unwrap());
            equal("an id that is not yet acknowledged", id.max(self.acknowledged + 1), id)?;
            equal("a line that is delivered again", self.delivered.entry(id).or_insert(json.clone()).clone(), json)?;
            if self.random.percent(20) {
                monitor.ack_change(change)?;
                self.acknowledged = id;
            }
        }
        Ok(())
    }

    /// Leaves one rule out of the case's file, or none.
    fn change_rules(&mut self, monitor: &mut Monitor) -> Result<(), Stop> {
        let (mut file, left_out) = (self.case.file.clone(), self.random.below(self.case.file.rules.len() + 1));
        if left_out < file.rules.len() {
            file.rules.remove(left_out);
        }
        // The gate of a changed rule goes by what was told, which a replay does not know.
        let untouched = reference::untouched(&self.file, &file);
        let mut gated = file.rules.iter().filter(|rule| rule.once.is_some() || rule.cooldown.is_some());
        // Nor does it know that removing a rule ends its open episodes.
        let mut resolving = self.file.rules.iter().filter(|rule| rule.resolves);
        let is_touched = |rule: &Rule| !untouched.contains(&&*rule.name);
        if gated.any(is_touched) || resolving.any(is_touched) {
            return Ok(());
        }
        self.settle(monitor)?;
        self.model.change_rules(&file);
        let names: Vec<_> = file.rules.iter().map(|rule| &rule.name).collect();
        self.story.push(format!("change the rules to {names:?}"));
        (self.file, self.changed_rules) = (file, true);
        Ok(())
    }

    fn restart(&mut self, mut monitor: Monitor) -> Result<Monitor, Stop> {
        let can_change = self.case.file.rules.len() > 1 && reference::silences(self.case).is_empty();
        if can_change && !self.options.needed && self.random.percent(30) {
            self.change_rules(&mut monitor)?;
        }
        let closes = self.random.percent(50);
        self.story.push(if closes { "close and reopen" } else { "drop and reopen" }.to_owned());
        if closes {
            monitor.close()?
        } else {
            drop(monitor)
        }
        if self.options.needed {
            self.store.compact()?;
        }
        self.open()
    }

    /// When its undated facts took effect is the store's choice, which the tests of the API pin.
    fn expected(&self) -> Result<Vec<Json>, Stop> {
        let log = Log::open(self.store.path(), Access::Read, Default::default()).unwrap().snapshot().unwrap();
        let dates: BTreeMap<_, _> =
            self.case.file.types.iter().map(|of| (of.name, log.dates(of.name).unwrap())).collect();
        let date = |row: &Record| Some(dates[row.of.name].iter().rfind(|(first, _)| row.seq >= Some(*first as i64))?.1);
        let silences = reference::silences(&Case { log: self.log.clone(), ..self.case.clone() });
        let mut expected = self.model.matches(date, &silences).ok_or(Stop::Skipped)?;
        expected.retain(|found| self.options.from.is_none_or(|from| from <= at(found)));
        Ok(expected)
    }

    /// The matches that no line has retracted, as a replay shows them.
    fn standing(&self) -> Result<BTreeMap<u64, Json>, Stop> {
        let (mut standing, mut retracted) = (BTreeMap::new(), BTreeMap::new());
        for (id, line) in &self.delivered {
            if let Some(gone) = line["retracts"].as_u64() {
                let was: Option<Json> = standing.remove(&gone);
                let shown = |found: &Json, content: &Json| {
                    [&found["rule"], &found["at"], &content["bindings"]].map(Json::clone)
                };
                equal(
                    "what a retraction takes back",
                    was.as_ref().map(|it| shown(it, it)),
                    Some(shown(line, &line["was"])),
                )?;
                retracted.insert(gone, line);
                continue;
            }
            if let Some(replaced) = line["replaces"].as_u64() {
                let place = |line: &Json| (line["rule"].clone(), line["at"].clone());
                equal("what a match replaces", retracted.remove(&replaced).map(place), Some(place(line)))?;
            }
            let keys = ["id", "change", "late", "replaces"];
            standing.insert(*id, keys.into_iter().fold(line.clone(), |line, key| without(key, &line)));
        }
        Ok(standing)
    }

    fn judge(&mut self, mut monitor: Monitor) -> Result<usize, Stop> {
        self.settle(&mut monitor)?;
        monitor.close()?;
        let (journal, standing) = (self.store.journal(NAME)?, self.standing()?);
        let stored = journal.changes(0).map(|change| Ok(serde_json::to_value(change?).unwrap()));
        let stored = stored.collect::<Result<Vec<_>, Stop>>()?;
        in_order("delivered", &stored, &self.delivered.values().cloned().collect::<Vec<_>>())?;
        equal("ids", Vec::from_iter(1..=stored.len() as u64), self.delivered.keys().copied().collect())?;
        let ids = journal.matches(0).map(|found| Ok(found?.id().unwrap())).collect::<Result<Vec<_>, Stop>>()?;
        equal("the ids that stand", Vec::from_iter(standing.keys().copied()), ids)?;
        let late = journal.late().map(|late| Ok(late?.seq())).collect::<Result<Vec<_>, Stop>>()?;
        equal(
            "rows that are listed as late",
            Vec::from_iter(self.behind.keys().filter(|it| late.contains(it))),
            late.iter().collect(),
        )?;

        // The machine's clock is not always stored by the time that a fact is dated.
        let has_facts = self.model.rows.iter().any(|row| row.entry().is_none());
        let may_lag = has_facts && (self.options.clock == Clock::System || self.options.idle.is_some());
        if self.options.final_after.is_some_and(|most| may_lag || self.behind.values().any(|by| *by > most)) {
            return Ok(0);
        }
        let (expected, standing) = (self.expected()?, Vec::from_iter(standing.into_values()));
        // A table that only replaced rules read holds from the start, so it corrects them as a late row does.
        let may_correct = !self.behind.is_empty() || (has_facts && self.changed_rules);
        if !may_correct && !may_lag {
            in_order("monitor", &expected, &stored.iter().map(|found| without("id", found)).collect::<Vec<_>>())?;
        }
        in_any_order("monitor", &expected, &standing)?;
        let status = serde_json::to_value(self.store.status()?).unwrap();
        equal("rows too late to correct", Some(0), status["monitors"][0]["uncorrected"].as_u64())?;

        if !self.options.needed && !self.changed_rules {
            let rules = product::compile(self.case)?;
            let replay = || {
                let globals = self.file.globals.iter().map(parameter);
                globals.fold(self.store.replay(&rules), |run, (name, value)| run.param(&name, value))
            };
            in_order("replay --as-seen-by", &expected, &product::all(replay().as_seen_by(NAME).run()?)?)?;
            // The machine can take the clock past the end of the log.
            let horizon = status["horizon"].as_str().map(|time| time.parse::<Timestamp>().unwrap().as_nanos());
            let end = self.model.clock.min(horizon).unwrap_or(Timestamp::MIN.as_nanos());
            let is_before = |found: &Json| at(found) < end && self.options.from.is_none_or(|from| from <= at(found));
            let before = |matches: &[Json]| Vec::from_iter(matches.iter().filter(|it| is_before(it)).cloned());
            let replayed = product::all(replay().range(..Timestamp::from_nanos(end)).run()?)?;
            in_order("replay", &before(&expected), &before(&replayed))?;
        }
        Ok(expected.len())
    }
}
