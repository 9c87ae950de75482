//! Two writers and a reader on a disk that fails. Whatever happens, the store is as some whole number of steps left it,
//! and that number never goes back.

use std::path::Path;
use std::sync::Arc;

use whilst_storage::model::words::Terms;
use whilst_storage::model::*;
use whilst_storage::*;

use crate::sim::{self, Machine, Process, STORE, Workload, scale};
use crate::support::*;

const STEPS: usize = 12;
const KEPT_SECONDS: i64 = 20;
const BACKUP: &str = "/backup";

/// One commit: ticks at consecutive seconds, lines, and a monitor's match, checkpoint and state.
#[derive(Debug, Clone, Copy)]
struct Step {
    ticks: i64,
    lines: i64,
    writer: usize,
}

pub struct Steps {
    steps: Vec<Step>,
    writers: [Option<(Process, Log)>; 2],
    /// How many steps were acknowledged or seen, and how many were begun.
    sure: usize,
    begun: usize,
    backups: Vec<(String, bool)>,
}

fn lines(numbers: std::ops::Range<i64>) -> Vec<Vec<Value>> {
    numbers
        .map(|n| vec![Value::Date(at(-n * SECOND)), Value::String(format!("line {n} of kind{}", n % 7).into())])
        .collect()
}

pub fn open(process: &Process, dir: &str, access: Access) -> Result<Log> {
    Log::open(Path::new(dir), access, Options { disk: Arc::new(process.clone()), durable: true, ..options(16) })
}

impl Steps {
    /// The numbers of ticks and of lines after some steps.
    fn totals(&self, steps: usize) -> (i64, i64) {
        self.steps[..steps].iter().fold((0, 0), |(ticks, lines), step| (ticks + step.ticks, lines + step.lines))
    }

    fn writer(&mut self, machine: &Machine, index: usize) -> Result<Log> {
        if self.writers[index].as_ref().is_none_or(|(process, _)| !process.is_alive()) {
            let process = machine.start();
            self.writers[index] = Some((process.clone(), open(&process, STORE, Access::Create)?));
        }
        Ok(self.writers[index].as_ref().unwrap().1.clone())
    }

    fn commit(&self, txn: &mut Txn<'_>, step: usize) -> Result<()> {
        let (before, after) = (self.totals(step), self.totals(step + 1));
        txn.set_position(b"step", (step > 0).then_some(&[step as u8]), Some(&[step as u8 + 1]))?;
        txn.append(&[part(&tick(), &ticks(before.0..after.0))])?;
        txn.append(&[part(&line(), &lines(before.1..after.1))])?;
        txn.set_retention("Tick", Retention::For(KEPT_SECONDS * SECOND))?;
        txn.put_monitor("m", Monitor { state: vec![step as u8 + 1], ..Monitor::default() })?;
        txn.push_entries("m", List::Matches, &[(after.0, [step as u8])])?;
        let checkpoint = txn.push_entries("m", List::Checkpoints, &[(0, [step as u8; 700])])?;
        txn.trim_entries("m", List::Checkpoints, checkpoint)
    }

    /// Compares all of the store with the steps that it says it has, and returns their number.
    pub fn check(&self, log: &Log) -> Result<usize> {
        let done = log.position(b"step")?.map_or(0, |step| step[0] as usize);
        let (snapshot, totals) = (log.snapshot()?, self.totals(done));
        assert_eq!(snapshot.end().seq as i64, totals.0 + totals.1);
        assert_eq!(snapshot.monitor("m").map_or(0, |monitor| monitor.state[0] as usize), done);

        let (mut all_ticks, mut all_lines, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for step in 0..done {
            let (before, after) = (self.totals(step), self.totals(step + 1));
            all_ticks.extend(((before.0 + before.1 + 1) as u64..).zip(ticks(before.0..after.0)));
            all_lines.extend(((after.0 + before.1 + 1) as u64..).zip(lines(before.1..after.1)));
            matches.push(Entry { id: step as u64 + 1, mark: after.0, bytes: vec![step as u8] });
        }
        all_lines.reverse();
        let numbered = |rows: Vec<Record>| Vec::from_iter(rows.into_iter().map(|row| (row.seq.unwrap(), row.fields)));
        let found = numbered(all(log, "Tick")?);
        assert!(all_ticks.ends_with(&found) && found.len() as i64 >= totals.0.min(KEPT_SECONDS + 1), "{found:?}");
        assert_eq!(numbered(all(log, "Line")?), all_lines);

        let searches = vec![(1, Terms::Word("kind3".into()))];
        let mut found =
            numbered(scan(&snapshot, &ScanSpec { searches, ..ScanSpec::new(source(&line(), DEFAULT_STREAM)) })?);
        let passes = |(_, row): &(u64, Vec<Value>)| matches!(&row[1], Value::String(text) if text.ends_with("kind3"));
        [&mut found, &mut all_lines].into_iter().for_each(|rows| rows.retain(passes));
        assert_eq!(found, all_lines);

        assert_eq!(entries(log, "m", List::Matches)?, matches);
        let checkpoint = (done > 0).then(|| Entry { id: done as u64, mark: 0, bytes: vec![done as u8 - 1; 700] });
        assert_eq!(entries(log, "m", List::Checkpoints)?, Vec::from_iter(checkpoint));
        Ok(done)
    }

    fn observe(&mut self, log: &Log) -> Result<()> {
        let done = self.check(log)?;
        assert!((self.sure..=self.begun).contains(&done), "{done} steps are stored, and {} were sure", self.sure);
        self.sure = done;
        Ok(())
    }

    fn work(&mut self, machine: &Machine) -> Result<()> {
        if self.sure > 0 && self.begun % 2 == 1 {
            self.observe(&open(&machine.start(), STORE, Access::Read)?)?;
        }
        // A commit that failed may come to light only when the write lock is next taken.
        let survivor = self.writers[1].as_ref().is_some_and(|(process, _)| process.is_alive());
        let log = self.writer(machine, survivor.into())?;
        log.write(|_| Ok::<_, Error>(()))?;
        self.observe(&log)?;
        drop(log);
        for step in self.sure..STEPS {
            let log = self.writer(machine, self.steps[step].writer)?;
            self.begun = step + 1;
            log.write(|txn| self.commit(txn, step))?;
            self.sure = step + 1;
            match step {
                3 | 6 | 10 => drop(log.apply_retention()?),
                5 => self.back_up(&log)?,
                8 => {
                    log.compact()?;
                    self.writers = [None, None];
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn back_up(&mut self, log: &Log) -> Result<()> {
        let index = self.backups.len();
        self.backups.push((format!("{BACKUP}{index}"), false));
        log.backup(Path::new(&self.backups[index].0))?;
        self.backups[index].1 = true;
        Ok(())
    }
}

impl Workload for Steps {
    fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let mut step = || Step {
            ticks: random.pick(&[1, 2, 3, 9, 40]),
            lines: random.pick(&[0, 1, 1, 3, 12]),
            writer: random.below(2),
        };
        let mut steps = Vec::from_iter((0..STEPS).map(|_| step()));
        // Nothing is indexed after the last step, so its commit is the store's last.
        steps[STEPS - 1].lines = 0;
        Steps { steps, writers: [None, None], sure: 0, begun: 0, backups: Vec::new() }
    }

    fn resume(&mut self, machine: &Machine) -> Result<(), String> {
        self.work(machine).map_err(|error| {
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            error.to_string()
        })
    }

    fn check_finished(&mut self, machine: &Machine) {
        let log = open(&machine.start(), STORE, Access::Read).unwrap();
        assert_eq!(self.check(&log).unwrap(), STEPS);
        assert_sound(&log);
        for (dir, finished) in &self.backups {
            match open(&machine.start(), dir, Access::Read) {
                Ok(copy) => assert_eq!(self.check(&copy).unwrap(), 6),
                Err(error) => assert!(!finished, "{error}"),
            }
        }
    }
}

#[test]
fn power_cuts_lose_nothing_that_was_acknowledged() {
    sim::cut_power::<Steps>(scale(40, 12_000));
}

#[test]
fn any_call_may_fail() {
    sim::fail_each_call::<Steps>(scale(12, usize::MAX));
}

#[test]
fn work_goes_on_once_a_full_disk_has_room() {
    sim::fill_the_disk::<Steps>(scale(5, usize::MAX));
}

#[test]
fn rows_can_be_read_and_removed_while_the_disk_is_full() {
    let machine = Machine::new(0);
    machine.plan(Some(sim::Fault::Full { pages: 60 }));
    let log = open(&machine.start(), STORE, Access::Create).unwrap();
    let append = |round: &i64| log.write(|txn| txn.append(&[part(&tick(), &ticks(round * 200..(round + 1) * 200))]));
    let stored = (0..).take_while(|round| append(round).is_ok()).count() * 200;
    drop(log);
    machine.plan(Some(sim::Fault::Full { pages: 0 }));
    assert_eq!(all(&open(&machine.start(), STORE, Access::Read).unwrap(), "Tick").unwrap().len(), stored);
    let log = open(&machine.start(), STORE, Access::Write).unwrap();
    log.write(|txn| txn.set_retention("Tick", Retention::For(0))).unwrap();
    assert!(log.apply_retention().unwrap().bytes > 0);
}
