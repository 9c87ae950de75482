//! Kills, damage, a full disk, and several processes at once.
//!
//! `WHILST_DISASTERS=200` sets how many kills or damaged files each test makes, and `WHILST_SEED` its seed.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::sandbox::{Sandbox, copy_folder, files_in};

/// One rule with a bounded past, and one that needs checkpoints.
const MORE_RULES: &str = r#"
rule "Every fiftieth" when
    groupby( Order( $c : customer ); $who : $c; $n : count(); $n % 50 == 0 )
then end
"#;
const MONITOR: &str = "whilst monitor db timeout.drl --lateness 10s";

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

fn disasters() -> u64 {
    setting("WHILST_DISASTERS", 12)
}

fn seeded() -> Rng {
    Rng::with_seed(setting("WHILST_SEED", 1))
}

/// Orders and their acknowledgements, out of order, and a few of them late.
struct Shop {
    random: Rng,
    orders: usize,
}

impl Shop {
    fn new() -> Self {
        Shop { random: seeded(), orders: 0 }
    }

    fn lines(&mut self, orders: usize) -> String {
        let mut text = String::new();
        for id in self.orders..self.orders + orders {
            let (now, customer) = (1_700_000_000 + id, self.random.lowercase());
            text += &format!("{{\"@type\":\"Order\",\"ts\":{now},\"id\":{id},\"customer\":\"{customer}\"}}\n");
            let (ts, id) = (now - self.random.usize(..22), id.saturating_sub(self.random.usize(20..24)));
            text += &format!("{{\"@type\":\"Ack\",\"ts\":{ts},\"id\":{id}}}\n");
        }
        self.orders += orders;
        text
    }

    /// Some pieces stay in the log's tail, and others make blocks.
    fn piece(&mut self) -> String {
        let orders = if self.random.u8(..4) == 0 { self.random.usize(1000..3000) } else { self.random.usize(1..100) };
        self.lines(orders)
    }
}

fn sandbox() -> Sandbox {
    let here = Sandbox::new();
    here.append("timeout.drl", MORE_RULES);
    here
}

/// Its events, and the matches that stand. Which lines it took to get there depends on where the kills fell.
fn contents(here: &Sandbox, monitor: &str) -> [String; 2] {
    let plain = |line: &str| {
        let found: serde_json::Value = serde_json::from_str(line).unwrap();
        format!("{} {} {}", found["at"], found["rule"], found["bindings"])
    };
    let mut standing = Vec::from_iter(here.ok(&format!("whilst matches db {monitor}")).out.lines().map(plain));
    standing.sort();
    [here.ok("whilst events db").out, standing.join("\n")]
}

/// Finishes the work, and compares the store with one that read the same log in one go.
#[track_caller]
fn assert_undisturbed(here: &Sandbox, monitor: &str) -> String {
    let printed = here.ok(&format!("{MONITOR} log --name {monitor} && whilst verify db >&2")).out;
    let calm = sandbox();
    calm.write("log", here.read("log")).ok(&format!("{MONITOR} log --name {monitor}"));
    for (found, expected) in contents(here, monitor).iter().zip(contents(&calm, monitor)) {
        assert!(!expected.is_empty());
        assert_eq!(found.lines().zip(expected.lines()).find(|(a, b)| a != b), None);
        assert_eq!(found.lines().count(), expected.lines().count());
    }
    printed
}

#[test]
fn kills_lose_and_double_nothing() {
    let (here, mut shop, mut random) = (sandbox(), Shop::new(), seeded());
    here.write("log", shop.lines(500));
    let started = Instant::now();
    let mut printed = here.ok(&format!("{MONITOR} log")).out;
    // The span in which kills fall follows the time that a run takes on this machine.
    let (mut span, mut kills) = (started.elapsed(), 0);
    while kills < disasters() {
        here.append("log", shop.piece());
        let command = if random.u8(..4) == 0 { "whilst ingest db" } else { MONITOR };
        let victim = here.start("victim", &format!("{command} log"));
        std::thread::sleep(span.mul_f64(random.f64()));
        match victim.kill() {
            None => (span, kills) = (span.mul_f64(1.1), kills + 1),
            Some(0) => span = span.mul_f64(0.75),
            Some(_) => panic!("{}", here.read("victim.err")),
        }
        printed.extend(here.read("victim.out").split_inclusive('\n').filter(|line| line.ends_with('\n')));
    }
    printed += &assert_undisturbed(&here, "timeout");
    let stored = here.ok("whilst matches db timeout --changes").out;
    assert!(
        printed.lines().collect::<BTreeSet<_>>() == stored.lines().collect(),
        "what was printed is not what is stored"
    );
    println!("{kills} kills, {} events, {} matches", 2 * shop.orders, stored.lines().count());
}

#[test]
fn a_store_that_was_killed_while_it_was_created_can_be_used() {
    let mut random = seeded();
    let command = "whilst monitor db timeout.drl orders.csv acks.csv";
    let started = Instant::now();
    Sandbox::new().ok(command);
    let span = started.elapsed();
    for _ in 0..disasters() {
        let here = Sandbox::new();
        let victim = here.start("victim", command);
        std::thread::sleep(span.mul_f64(random.f64()));
        victim.kill();
        here.ok(command);
        assert_eq!([here.count("whilst events db"), here.count("whilst matches db timeout")], [11, 2]);
    }
}

#[test]
fn monitors_an_ingest_and_queries_share_a_store_and_survive_each_others_deaths() {
    let (here, mut shop, mut random) = (sandbox(), Shop::new(), seeded());
    let names = ["a", "b"];
    let start = |name: &str| here.start(name, &format!("{MONITOR} --follow --idle never --name {name}"));
    here.ok(&format!("{MONITOR} --name a && {MONITOR} --name b"));
    let (mut monitors, mut seen) = (Vec::from(names.map(|name| (name, start(name)))), 0);
    here.write("log", shop.lines(500));
    for _ in 0..disasters() {
        here.append("log", shop.piece());
        let ingest = here.start("ingest", "whilst ingest db log");
        let mut query = || {
            let sums = here.ok("whilst query db -e 'accumulate( Order( $id : id ); $n : count(), $sum : sum($id) )'");
            let [n, sum] =
                ["n", "sum"].map(|name| sums.column(&format!("/bindings/{name}")).parse::<f64>().unwrap() as u64);
            assert!(n >= seen && sum == n * n.saturating_sub(1) / 2, "not the first orders, each once: {}", sums.out);
            seen = n;
        };
        if random.bool() {
            query();
        }
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        assert!(matches!(ingest.kill(), None | Some(0)), "{}", here.read("ingest.err"));
        query();
        let (name, monitor) = monitors.remove(random.usize(..2));
        assert_eq!(monitor.kill(), None, "{}", here.read(&format!("{name}.err")));
        monitors.push((name, start(name)));
    }
    drop(monitors);
    for name in names {
        assert_undisturbed(&here, name);
    }
}

#[test]
fn damage_gives_the_right_answer_or_status_4() {
    let (here, mut shop, mut random) = (sandbox(), Shop::new(), seeded());
    for orders in [6000, 20] {
        here.append("log", shop.lines(orders));
        here.ok(&format!("{MONITOR} log"));
    }
    let commands = ["events bad", "replay bad timeout.drl", "matches bad timeout", "monitor bad timeout.drl log"];
    let fresh_copy = || {
        fs::remove_dir_all(here.path("bad")).ok();
        copy_folder(&here.path("db"), &here.path("bad"));
        files_in(&here.path("bad")).into_iter().filter(|file| file.metadata().unwrap().len() > 0).collect::<Vec<_>>()
    };
    fresh_copy();
    let answers = commands.map(|command| here.ok(&format!("whilst {command}")).out);
    let mut found = 0;
    for round in 0..disasters() as usize {
        let files = fresh_copy();
        let file = &files[round % files.len()];
        let mut bytes = fs::read(file).unwrap();
        // Most of a small index is zeros that nothing reads.
        let at = (0..100).map(|_| random.usize(..bytes.len())).find(|&at| bytes[at] != 0).unwrap_or(0);
        let is_cut = random.u8(..4) == 0;
        if is_cut {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << random.u8(..8)
        }
        fs::write(file, bytes).unwrap();
        let damage = format!("round {round}, {} at {at}, cut: {is_cut}", file.display());
        let verified = here.run("whilst verify bad");
        assert!(matches!(verified.status, Some(0 | 4)), "{damage}: {verified:?}");
        found += usize::from(verified.status == Some(4));
        for (command, answer) in commands.iter().zip(&answers) {
            let outcome = here.run(&format!("whilst {command}"));
            let is_refused =
                outcome.status == Some(4) && verified.status == Some(4) && answer.starts_with(&outcome.out);
            let is_right = outcome.status == Some(0) && outcome.out == *answer;
            assert!(is_right || is_refused, "{damage}: {command}: {:?} {}", outcome.status, outcome.err);
        }
    }
    assert!(found > 0);
    println!("verify refused {found} of {} copies; the others gave every answer right", disasters());
}

/// Bytes are overwritten, doubled and dropped, and words that readers care about are put in.
fn mangle(sample: &str, random: &mut Rng) -> Vec<u8> {
    let words =
        "\" , ; \n \r \\ { } [ ] : . - + e999 0 99999999999999999999 NaN null \u{feff} é \0 @type T24:00 \\ud800";
    let words: Vec<&str> = words.split(' ').chain([" "]).collect();
    let mut bytes = sample.as_bytes().to_vec();
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=bytes.len());
        let place = start..bytes.len().min(start + random.usize(..12));
        let new = match random.u8(..5) {
            0 => vec![random.u8(..)],
            1 => bytes[place.clone()].repeat(random.usize(..4)),
            _ => words[random.usize(..words.len())].into(),
        };
        bytes.splice(place, new);
    }
    bytes
}

#[test]
fn a_mangled_input_is_read_or_refused_as_bad_input() {
    let rules = r#"declare T @role(event) @timestamp(ts) @duration(span)
        ts : Date @zone("Europe/Oslo")  span : double @unit(s)  n : long @source("a.0")  tags : List<Long>  text : String
        end"#;
    let samples = [
        "ts,span,a.0,tags,text\n2026-03-29 02:30:00.5,1.5,7,\"[1,2]\",\"a \"\"b\"\"\"\n1769882400,2e3,-8,,é\n",
        "Title\r\nts;span;text\r\n\"Sat, 31 Jan 2026 6:00 PM +01:00\";1.234,5;x\r\n31.01.2026;0;y\r\n",
        "{\"ts\":46053.75,\"span\":1,\"a\":[7,{}],\"tags\":[1,null]}\n{\"ts\":\"20260131T1800\",\"span\":0,\"text\":\"\\n\"}\n",
        "[{\"ts\": \"2026-01-31T18:00:00Z\",\n \"span\": 1}, {\"ts\": 1, \"span\": \"2\"}]",
    ];
    let (here, mut random) = (Sandbox::new(), seeded());
    here.write("t.drl", rules);
    for sample in samples.iter().cycle().take(4 * disasters() as usize) {
        let input = mangle(sample, &mut random);
        for types in ["--rules t.drl", ""] {
            let outcome = here
                .write("input", &input)
                .run(&format!("rm -rf db; whilst ingest db {types} T=input --on-error skip"));
            assert!(matches!(outcome.status, Some(0 | 3)), "{}: {}", input.escape_ascii(), outcome.err);
        }
    }
}

/// A limit on the size of files stands in for a full disk, which only root could make.
#[test]
fn the_same_command_goes_on_once_there_is_room() {
    let (here, mut shop) = (sandbox(), Shop::new());
    let mut refusals = 0;
    for blocks in [0, 1, 16, 128, 512, 1024, 2048, 4096] {
        here.append("log", shop.lines(2000));
        let outcome = here.run(&format!("trap '' XFSZ; ulimit -f {blocks}; {MONITOR} log"));
        if outcome.status != Some(0) {
            assert_eq!(outcome.says(&["too large"]).status, Some(4));
            refusals += 1;
        }
    }
    assert!(refusals > 2);
    assert_undisturbed(&here, "timeout");
}
