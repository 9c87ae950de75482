//! A server in a sandbox, which has the orders example.

use std::net::TcpStream;

use serde_json::Value;

use crate::sandbox::{Running, Sandbox, wait_until};
use crate::wire::{Connection, Message};

/// Has the sources `orders` and `acks`, and no monitor.
pub const SHOP: &str = r#"
store = "db"
http = { listen = "127.0.0.1:0", token_file = "token" }
source.orders = { kind = "http", type = "Order" }
source.acks = { kind = "http", type = "Ack" }
"#;

/// Every order is a match at once.
pub const EACH: &str = "
declare Order @role( event ) @timestamp( ts )  ts : Date  id : long  customer : String  end
declare Ack @role( event ) @timestamp( ts )  ts : Date  id : long  end
rule Each when Order( $id : id ) then end
";

/// A row at so many seconds after 09:00 on the example's day.
pub fn row(seconds: u64, id: u64) -> String {
    format!("{{\"ts\":{},\"id\":{id}}}\n", 1_772_442_000 + seconds)
}

/// With the monitor `m` of `EACH`, and these lines more in its file.
pub fn shop(lines: &str) -> Sandbox {
    let here = Sandbox::new();
    here.write("each.drl", EACH).write("serve.toml", format!("{SHOP}monitor.m = {{ rules = 'each.drl' }}\n{lines}"));
    here
}

pub struct Server<'a> {
    here: &'a Sandbox,
    pub process: Running,
    pub address: String,
    pub token: String,
}

impl<'a> Server<'a> {
    #[track_caller]
    pub fn start(here: &'a Sandbox) -> Server<'a> {
        Server::start_as(here, "whilst serve serve.toml")
    }

    #[track_caller]
    pub fn start_as(here: &'a Sandbox, command: &str) -> Server<'a> {
        let mut process = here.start("serve", command);
        wait_until(|| here.read("serve.out").ends_with('\n') || process.has_ended());
        let out = here.read("serve.out");
        let address = out.strip_prefix("listening on http://").and_then(|rest| rest.strip_suffix("/\n"));
        let address = address.unwrap_or_else(|| panic!("{out}{}", here.read("serve.err"))).to_owned();
        Server { here, process, address, token: here.read("token").trim().to_owned() }
    }

    pub fn connect(&self) -> Connection {
        Connection::new(TcpStream::connect(&self.address).unwrap())
    }

    /// Those that it asks for.
    pub fn headers(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {}\r\n", self.address, self.token)
    }

    pub fn get(&self, path: &str) -> Message {
        self.connect().ask(&format!("GET {path}"), &self.headers(), "").unwrap()
    }

    pub fn post(&self, source: &str, body: impl AsRef<[u8]>) -> Message {
        self.connect().ask(&format!("POST /ingest/{source}"), &self.headers(), body).unwrap()
    }

    #[track_caller]
    pub fn store(&self, source: &str, body: impl AsRef<[u8]>) {
        self.post(source, body).is(200, "stored");
    }

    /// Of a sample such as `sink_backlog_lines{sink="pager"}`.
    pub fn metric(&self, sample: &str) -> Option<f64> {
        let (text, start) = (self.get("/metrics").body, format!("whilst_{sample} "));
        text.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn await_metric(&self, sample: &str, value: u64) {
        wait_until(|| self.metric(sample).is_some_and(|now| now >= value as f64));
        assert_eq!(self.metric(sample), Some(value as f64), "{sample}");
    }

    pub fn log(&self) -> String {
        self.here.read("serve.err")
    }

    /// Gives what it says up to its verdict.
    pub fn reload(&self) -> String {
        let before = self.log().len();
        self.process.notify("HUP");
        wait_until(|| ["reloaded", "only in part"].iter().any(|verdict| self.log()[before..].contains(verdict)));
        self.log()[before..].to_owned()
    }

    /// Gives all that it has said.
    #[track_caller]
    pub fn stop(self) -> String {
        let (status, log) = (self.process.signal("TERM"), self.here.read("serve.err"));
        assert!(status.success() && !log.contains("panicked") && !log.contains(&self.token), "{status}: {log}");
        log
    }
}

/// Checks that the standing matches of the monitor `m` are those of a replay, and gives their number.
#[track_caller]
pub fn is_a_replay(here: &Sandbox, rules: &str, options: &str) -> usize {
    let [told, replayed] = ["matches db m".to_owned(), format!("replay db {rules} {options}")].map(|command| {
        let what = |line: Value| format!("{} {} {}", line["at"], line["rule"], line["bindings"]);
        let out = here.ok(&format!("whilst {command}")).out;
        let mut all: Vec<String> = out.lines().map(|line| what(serde_json::from_str(line).unwrap())).collect();
        all.sort();
        all
    });
    assert_eq!(told, replayed);
    told.len()
}
