//! Orders and their acknowledgements in topics, and the servers that watch them.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::cluster::{Broker, Reader, Sender, Sent};
use crate::sandbox::{Running, Sandbox, wait_until};

pub const TYPES: &str = "
declare Order @role( event ) @timestamp( ts )  ts : long  id : long  customer : String  end
declare Ack @role( event ) @timestamp( ts )  ts : long  id : long  end
";
pub const EACH: &str = "rule Each when Order( $id : id ) then end\n";
pub const TIMEOUT: &str = "rule Timeout when $o : Order() not Ack( id == $o.id, this after[0s,30s] $o ) then end\n";

/// A row at so many seconds after 09:00 on a day long past.
pub fn row(seconds: i64, id: i64) -> String {
    json!({"ts": (1_772_442_000 + seconds) * 1000, "id": id}).to_string()
}

pub fn disasters(usual: i64) -> (i64, fastrand::Rng) {
    let number = |name: &str| env::var(name).ok().map(|text| text.parse::<u32>().unwrap());
    let seed = number("WHILST_SEED").unwrap_or_else(|| fastrand::u32(..));
    println!("WHILST_SEED={seed}");
    (number("WHILST_DISASTERS").map_or(usual, i64::from), fastrand::Rng::with_seed(seed.into()))
}

pub fn pause(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

pub struct Shop<'a> {
    pub here: Sandbox,
    pub broker: &'a Broker,
    pub name: &'static str,
    pub orders: String,
    pub acks: String,
    pub alerts: String,
    pub partitions: i32,
    pub sender: Sender,
}

impl<'a> Shop<'a> {
    pub fn new(name: &'static str, partitions: i32, rules: &str) -> Shop<'static> {
        Shop::on(Broker::shared(), name, partitions, rules)
    }

    pub fn on(broker: &'a Broker, name: &'static str, partitions: i32, rules: &str) -> Shop<'a> {
        let [orders, acks, alerts] = ["orders", "acks", "alerts"].map(|topic| format!("{name}-{topic}"));
        [&orders, &acks, &alerts].iter().for_each(|topic| broker.create(topic, partitions));
        let shop =
            Shop { here: Sandbox::new(), broker, name, orders, acks, alerts, partitions, sender: broker.sender(&[]) };
        shop.here.write("shop.drl", format!("{TYPES}{rules}")).write("rows.jsonl", "");
        shop.configure("", "", "");
        shop
    }

    /// With these lines first, and these keys more for the monitor `m` and for each source.
    pub fn configure(&self, lines: &str, monitor: &str, source: &str) {
        let Shop { orders, acks, alerts, broker: Broker { address, .. }, .. } = self;
        let kafka = format!("kind = 'kafka', brokers = '{address}'");
        self.here.write(
            "serve.toml",
            format!(
                "store = 'db'\n{lines}
                 monitor.m = {{ rules = 'shop.drl'{monitor} }}
                 source.orders = {{ {kafka}, topic = '{orders}', type = 'Order'{source} }}
                 source.acks = {{ {kafka}, topic = '{acks}', type = 'Ack'{source} }}
                 sink.alerts = {{ {kafka}, topic = '{alerts}', monitor = 'm' }}\n"
            ),
        );
    }

    pub fn edit(&self, from: &str, to: &str) {
        let text = self.here.read("serve.toml");
        assert!(text.contains(from), "{text}");
        self.here.write("serve.toml", text.replace(from, to));
    }

    /// Its messages go to `NAME.err`.
    pub fn start(&self, name: &str) -> Running {
        self.here.start(name, "whilst serve serve.toml")
    }

    #[track_caller]
    pub fn await_saying(&self, name: &str, phrase: &str, times: usize) {
        wait_until(|| self.here.read(&format!("{name}.err")).matches(phrase).count() >= times);
    }

    /// Sends a row to the partition of its id, and keeps it for the replay.
    pub fn send(&self, type_name: &str, seconds: i64, id: i64) {
        let (topic, row) = (if type_name == "Order" { &self.orders } else { &self.acks }, row(seconds, id));
        self.sender.send(topic, (id % i64::from(self.partitions)) as i32, &row);
        self.here.append("rows.jsonl", format!("{{\"@type\":\"{type_name}\",{}\n", &row[1..]));
    }

    /// A hundred seconds of orders. Some are acknowledged only in the next wave, and some never.
    pub fn wave(&self, number: i64, random: &mut fastrand::Rng) {
        for second in number * 100..(number + 1) * 100 {
            let id = 2 * second + i64::from(random.bool());
            self.send("Order", second, id);
            if random.u8(..10) < 7 {
                self.send("Ack", second + 2, id);
            } else if number > 0 && random.bool() {
                self.send("Ack", second - 98, id - 200);
            }
        }
        self.sender.flush();
    }

    /// Takes every partition past this second, with orders that are acknowledged.
    pub fn pass(&self, seconds: i64) {
        let first = 1000 * (seconds + 1000) * i64::from(self.partitions);
        for id in first..first + i64::from(self.partitions) {
            self.send("Order", seconds, id);
            self.send("Ack", seconds, id);
        }
        self.sender.flush();
    }

    pub fn output(&self) -> Reader {
        self.broker.reader(&self.alerts, self.partitions)
    }

    /// The matches of one run over all that was sent, and these inputs.
    pub fn replay(&self, more: &str) -> Vec<String> {
        let out = self.here.ok(&format!("whilst run shop.drl rows.jsonl {more}")).out;
        sorted(out.lines().map(|line| serde_json::from_str(line).unwrap()))
    }
}

/// The servers' messages tell why a test has failed.
impl Drop for Shop<'_> {
    fn drop(&mut self) {
        let files = fs::read_dir(self.here.path(".")).unwrap().map(|entry| entry.unwrap().path());
        for path in files.filter(|path| thread::panicking() && path.extension().is_some_and(|it| it == "err")) {
            println!("{}:\n{}", path.display(), fs::read_to_string(&path).unwrap());
        }
    }
}

/// What is the same in every store.
fn sorted(matches: impl Iterator<Item = Value>) -> Vec<String> {
    let content = |mut line: Value| {
        line.pointer_mut("/bindings/o").and_then(|order| order.as_object_mut()?.shift_remove("@seq"));
        json!([line["at"], line["rule"], line["episode"], line["bindings"]]).to_string()
    };
    let mut all: Vec<String> = matches.map(content).collect();
    all.sort();
    all
}

/// The matches that stand in some runs of lines. Each run's ids must count from 1, and each retraction must be of a match that stood.
#[track_caller]
pub fn standing<'a>(runs: impl IntoIterator<Item = &'a Vec<Sent>>) -> Vec<String> {
    let mut all = Vec::new();
    for run in runs {
        let mut stand = BTreeMap::<u64, &Sent>::new();
        for (sent, id) in run.iter().zip(1..) {
            assert_eq!(sent.line["id"], id, "{sent:?}");
            let Some(retracts) = sent.line["retracts"].as_u64() else {
                stand.insert(id, sent);
                continue;
            };
            let was = stand.remove(&retracts).unwrap_or_else(|| panic!("{sent:?} retracts nothing"));
            assert_eq!(was.key, sent.key);
            let taken_back = json!({"at": sent.line["at"], "rule": sent.line["rule"], "episode": sent.line["episode"], "bindings": sent.line["was"]["bindings"]});
            assert_eq!(sorted([was.line.clone()].into_iter()), sorted([taken_back].into_iter()));
        }
        all.extend(stand.into_values().map(|sent| sent.line.clone()));
    }
    sorted(all.into_iter())
}
