//! One process appends disordered events while another runs two monitors over them, with retention.
//!
//! One monitor recovers from its lookback and the other from checkpoints. Every match that either gives or stores must
//! be the one that has that id in an undisturbed run.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use serde_json::json;
use whilst_storage::{Options, Tuning, model};

use super::sim::{Machine, Process, Random, STORE, Workload};
use crate::{ErrorKind, Match, Monitor, Result, Retention, Rules, Store, StoreBuilder};

const COMMITS: usize = 8;
const SCRIPTS: usize = 8;
const TYPES: [&str; 2] = ["Order", "Ack"];
const MONITORS: [&str; 2] = ["bounded", "unbounded"];

static RULES: LazyLock<[Rules; 2]> = LazyLock::new(|| {
    let types = "declare Order @role(event) @timestamp(ts)  ts : long  id : long  end
                 declare Ack @role(event) @timestamp(ts)  ts : long  id : long  end";
    let bounded = "rule Timeout when $o : Order( $id : id ) not Ack( id == $id, this after[0s,5s] $o ) then end
                   rule Answer when $o : Order( $id : id ) $a : Ack( id == $id, this after[0s,3s] $o ) then end";
    let unbounded = "rule Recent when Ack( $id : id )
                       accumulate( Order( $other : id ) over window:length(7); $sum : sum($other) ) then end";
    [bounded, unbounded].map(|rules| Rules::compile(&format!("{types}\n{rules}")).unwrap())
});

/// An event: its type, its time in milliseconds, and its id.
type Event = (&'static str, i64, i64);

fn script(seed: usize) -> Vec<Vec<Event>> {
    let (mut random, mut time) = (Random(seed as u64), 60_000);
    let mut commit = || {
        let count = random.pick(&[1, 3, 12, 40]);
        let event = |_| {
            time += random.below(1500) as i64;
            (random.pick(&TYPES), time - random.pick(&[0, 0, 0, 0, 500, 1900, 9000]), random.below(5) as i64)
        };
        Vec::from_iter((0..count).map(event))
    };
    Vec::from_iter((0..COMMITS).map(|_| commit()))
}

/// A monitor's matches, and the sequence numbers of its late events.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    matches: Vec<String>,
    late: Vec<u64>,
}

fn show(found: &Match) -> String {
    serde_json::to_string(found).unwrap()
}

fn outcome(store: &Store, monitor: &str) -> Result<Outcome> {
    let journal = store.journal(monitor)?;
    let matches = journal.matches(0).map(|found| Ok(show(&found?))).collect::<Result<_>>()?;
    Ok(Outcome { matches, late: journal.late().map(|late| Ok(late?.seq())).collect::<Result<_>>()? })
}

pub struct Monitored {
    script: Vec<Vec<Event>>,
    /// There is none for the undisturbed run itself.
    expected: Option<&'static [Outcome; 2]>,
    clock: Arc<AtomicI64>,
    appender: Option<(Process, Store)>,
    watcher: Option<(Process, Vec<Monitor>)>,
    /// How many commits were acknowledged or seen, and how many were begun.
    sure: usize,
    begun: usize,
    /// The last id that each monitor has given.
    given: [usize; 2],
}

impl Monitored {
    fn following(seed: usize, expected: Option<&'static [Outcome; 2]>) -> Self {
        let (clock, appender, watcher, given) = Default::default();
        Monitored { script: script(seed), expected, clock, appender, watcher, sure: 0, begun: 0, given }
    }

    fn builder(&self, process: &Process) -> StoreBuilder {
        let hours = Arc::clone(&self.clock);
        let options = Options {
            clock: Arc::new(move || model::Timestamp::from_nanos(hours.load(Ordering::Relaxed) * 3_600_000_000_000)),
            disk: Arc::new(process.clone()),
            tuning: Tuning { block_rows: 16, tail_blocks: 4, segment_bytes: 2048 },
            ..Options::default()
        };
        StoreBuilder { options }
    }

    fn appender(&mut self, machine: &Machine) -> Result<Store> {
        if self.appender.as_ref().is_none_or(|(process, _)| !process.is_alive()) {
            let process = machine.start();
            self.appender = Some((process.clone(), self.builder(&process).create(STORE)?));
        }
        Ok(self.appender.as_ref().unwrap().1.clone())
    }

    /// Starts the monitors if they are not running, and lets them catch up.
    fn watch(&mut self, machine: &Machine) -> Result<()> {
        if self.watcher.as_ref().is_none_or(|(process, _)| !process.is_alive()) {
            let process = machine.start();
            let store = self.builder(&process).open(STORE)?;
            let open = |(name, rules)| store.monitor(name, rules).lateness(Duration::from_secs(2)).open();
            self.watcher = Some((process, MONITORS.into_iter().zip(&*RULES).map(open).collect::<Result<_>>()?));
        }
        for (index, monitor) in self.watcher.as_mut().unwrap().1.iter_mut().enumerate() {
            while let Some(matches) = monitor.catch_up()? {
                for found in matches {
                    let id = found.id().unwrap() as usize;
                    assert!(id <= self.given[index] + 1, "match {id} follows match {}", self.given[index]);
                    self.expected.inspect(|expected| assert_eq!(show(&found), expected[index].matches[id - 1]));
                    self.given[index] = self.given[index].max(id);
                    monitor.ack(&found)?;
                }
            }
        }
        Ok(())
    }

    fn check(&mut self, store: &Store) -> Result<()> {
        let done = store.position("feed")?.map_or(0, |commits| commits[0] as usize);
        assert!((self.sure..=self.begun).contains(&done), "{done} commits are stored, and {} were sure", self.sure);
        self.sure = done;
        let mut stored = store.events().run()?.collect::<Result<Vec<_>>>()?.into_iter().peekable();
        for (seq, &(type_name, ts, id)) in (1..).zip(self.script[..done].iter().flatten()) {
            match stored.next_if(|event| event.seq() == Some(seq)) {
                Some(event) => {
                    let found = (event.type_name(), event.get("ts"), event.get("id"));
                    assert_eq!(found, (type_name, Some(ts.into()), Some(id.into())));
                }
                None => assert_eq!(type_name, "Order", "event {seq} is lost, and retention keeps its type"),
            }
        }
        assert_eq!(stored.next(), None);
        for (index, expected) in self.expected.into_iter().flatten().enumerate().filter(|_| done > 0) {
            let Outcome { matches, late } = outcome(store, MONITORS[index])?;
            assert!(matches.len() >= self.given[index], "match {} was given, and is lost", self.given[index]);
            assert!(expected.matches.starts_with(&matches) && expected.late.starts_with(&late));
        }
        Ok(())
    }

    fn append(&mut self, store: &Store, commit: usize) -> Result<()> {
        let mut write = store.write();
        for &(type_name, ts, id) in &self.script[commit] {
            write.rows(type_name, [json!({"ts": ts, "id": id})])?;
        }
        write.position("feed", (commit > 0).then_some(&[commit as u8]), &[commit as u8 + 1]);
        self.begun = commit + 1;
        write.commit()?;
        self.sure = commit + 1;
        Ok(())
    }

    fn work(&mut self, machine: &Machine) -> Result<()> {
        let store = self.appender(machine)?;
        store.declare(&RULES[0])?;
        // This takes the write lock, which brings to light a commit that failed and yet landed.
        store.set_retention("Order", Retention::Needed)?;
        self.check(&store)?;
        if self.sure == 0 {
            self.watch(machine)?;
        }
        for commit in self.sure..COMMITS {
            // Checkpoints and retention fall due by the machine clock.
            self.clock.fetch_add(1, Ordering::Relaxed);
            self.append(&store, commit)?;
            self.watch(machine)?;
            if commit == COMMITS / 2 {
                self.watcher.take().unwrap().1.into_iter().try_for_each(Monitor::close)?;
                store.compact()?;
            }
        }
        self.watch(machine)
    }
}

impl Workload for Monitored {
    fn new(seed: u64) -> Self {
        static EXPECTED: [OnceLock<[Outcome; 2]>; SCRIPTS] = [const { OnceLock::new() }; SCRIPTS];
        let seed = seed as usize % SCRIPTS;
        let expected = EXPECTED[seed].get_or_init(|| {
            let (machine, mut undisturbed) = (Machine::new(0), Monitored::following(seed, None));
            undisturbed.work(&machine).unwrap();
            let store = undisturbed.appender(&machine).unwrap();
            let appended = undisturbed.script.iter().flatten().count() as u64;
            assert!(store.events().count().unwrap() < appended, "retention removed nothing");
            MONITORS.map(|monitor| outcome(&store, monitor).unwrap())
        });
        assert!(expected.iter().all(|outcome| outcome.matches.len() > 10 && !outcome.late.is_empty()));
        Monitored::following(seed, Some(expected))
    }

    fn resume(&mut self, machine: &Machine) -> Result<(), String> {
        self.work(machine).map_err(|error| {
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            error.to_string()
        })
    }

    fn check_finished(&mut self, machine: &Machine) {
        let store = self.builder(&machine.start()).open_read_only(STORE).unwrap();
        self.check(&store).unwrap();
        let outcomes = MONITORS.map(|monitor| outcome(&store, monitor).unwrap());
        assert_eq!((self.sure, Some(&outcomes)), (COMMITS, self.expected));
        assert_eq!(self.given, outcomes.map(|outcome| outcome.matches.len()));
        assert!(store.verify().unwrap().is_sound());
    }
}
