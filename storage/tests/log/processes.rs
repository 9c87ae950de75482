//! Real processes on one store at once, which are killed at random.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use whilst_storage::model::*;
use whilst_storage::*;

use crate::sim::scale;
use crate::support::*;

const WRITERS: [&str; 2] = ["Kept", "Expiring"];

fn open(dir: &Path, access: Access) -> Log {
    Log::open(dir, access, Options { durable: true, ..options(64) }).unwrap()
}

/// Checks that a writer's rows count up to its last without a gap, and returns how many it has written.
fn written(log: &Log, name: &str) -> i64 {
    let snapshot = log.snapshot().unwrap();
    let mut scan = snapshot.scan(&ScanSpec::new(source(&event(name, &[]), DEFAULT_STREAM))).unwrap();
    let seconds = Vec::from_iter(scan.by_ref().flat_map(|batch| batch.unwrap().start.to_vec()));
    let count = snapshot.monitor(name).map_or(0, |record| record.keeps_after as i64);
    let first = scan.removed().map_or(0, |removed| removed.end.as_nanos() / SECOND + 1);
    assert!(seconds.iter().copied().eq((first..count).map(|n| n * SECOND)), "{name}: {first}..{count}: {seconds:?}");
    count
}

/// What each process runs. After each step it prints how far it has got, and it ends when nobody listens.
#[test]
#[ignore = "started by the test below"]
fn process() {
    let (Some(dir), Ok(role)) = (std::env::var_os("WHILST_STORE"), std::env::var("WHILST_ROLE")) else { return };
    let log = open(Path::new(&dir), Access::Create);
    let def = Arc::new(event(&role, &[("id", FieldType::Long)]));
    for step in 0.. {
        let done = match &*role {
            "upkeep" if step % 8 == 3 => log.compact().map(|_| 0),
            "upkeep" => log.apply_retention().map(|_| 0),
            "verify" => log.verify().map(|report| report.damage.len() as i64),
            _ => log.write(|txn| {
                let from = txn.monitor(&role).map_or(0, |record| record.keeps_after as i64);
                let to = from + [1, 40, 2, 5][from as usize % 4];
                txn.append(&[part(&def, &ticks(from..to))])?;
                txn.set_retention(
                    &role,
                    if role == "Kept" { Retention::Forever } else { Retention::For(50 * SECOND) },
                )?;
                txn.put_monitor(&role, Monitor { keeps_after: to as u64, ..Monitor::default() }).map(|()| to)
            }),
        };
        println!("\ndone {}", done.unwrap());
        // Not a wait for anything: it only keeps the store from growing faster than it can be checked.
        std::thread::sleep(Duration::from_millis(2));
    }
}

struct Running {
    role: &'static str,
    child: Child,
    reports: Receiver<i64>,
}

impl Running {
    fn start(dir: &Path, role: &'static str) -> Running {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "processes::process", "--ignored", "--nocapture"]).stdout(Stdio::piped());
        let mut child = command.env("WHILST_STORE", dir).env("WHILST_ROLE", role).spawn().unwrap();
        let (lines, (sender, reports)) = (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        let numbers = lines.map_while(Result::ok).filter_map(|line| line.strip_prefix("done ")?.parse().ok());
        std::thread::spawn(move || numbers.into_iter().try_for_each(|done| sender.send(done)));
        Running { role, child, reports }
    }

    /// Kills it, and checks the store against all that it reported.
    fn kill(&mut self, dir: &Path, before: i64) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{} has failed", self.role);
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        let reported = self.reports.iter().fold(before, i64::max);
        let stored = if WRITERS.contains(&self.role) { written(&open(dir, Access::Read), self.role) } else { 0 };
        assert!(reported <= stored, "{} reported {reported}, and the store has {stored}", self.role);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn writers_upkeep_and_readers_share_a_store_through_kills() {
    let (temporary, mut random, kills) = (tempfile::tempdir().unwrap(), Random(0), scale(20, 1000));
    let dir = temporary.path();
    let mut running =
        ["Kept", "Expiring", "upkeep"].map(|role| Running::start(dir, role)).into_iter().collect::<Vec<_>>();
    assert!(running[0].reports.recv().unwrap() > 0);
    running.push(Running::start(dir, "verify"));
    let reader = open(dir, Access::Read);
    for _ in 0..kills {
        let victim = &mut running[random.below(4)];
        let before = (0..random.below(4)).map(|_| victim.reports.recv().unwrap()).max().unwrap_or(0);
        std::thread::sleep(Duration::from_micros(random.below(5000) as u64));
        victim.kill(dir, before);
        *victim = Running::start(dir, victim.role);
        written(&reader, random.pick(&WRITERS));
    }
    running.iter_mut().for_each(|victim| victim.kill(dir, 0));
    let log = open(dir, Access::Read);
    let rows = WRITERS.map(|name| written(&log, name));
    assert_eq!(log.snapshot().unwrap().end().seq as i64, rows[0] + rows[1]);
    assert_sound(&log);
    println!("{kills} kills, with {rows:?} rows written");
}
