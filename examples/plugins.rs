//! Functions written in Rust: a scalar one and an aggregate, run in a session, which needs no disk.
//!
//! `cargo run --example plugins`

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde_json::json;
use whilst::{Aggregate, Rules, Session, Value, ValueType};

const RULES: &str = r#"
declare Login @role(event) @timestamp(ts)  ts : Date  user : String  address : String  end

rule "Attack from outside" when
    accumulate(
        Login( !isPrivate(address), $user : user ) over window:time(1m);
        $attempts : count(), $target : mode($user);
        $attempts >= 3 )
then end
"#;

fn is_private(arguments: &[Value]) -> Value {
    let address = arguments.first().and_then(Value::as_str).and_then(|text| text.parse::<Ipv4Addr>().ok());
    address.map(|address| address.is_private()).into()
}

/// The most frequent text. Of several it takes the last in the alphabet, so the order of arrival does not matter.
struct Mode;

impl Aggregate for Mode {
    type State = BTreeMap<String, u64>;

    fn input(&self) -> ValueType {
        ValueType::String
    }

    fn output(&self) -> ValueType {
        ValueType::String
    }

    fn start(&self) -> Self::State {
        BTreeMap::new()
    }

    fn add(&self, counts: &mut Self::State, value: &Value) {
        *counts.entry(value.to_string()).or_default() += 1;
    }

    fn remove(&self, counts: &mut Self::State, value: &Value) -> bool {
        let text = value.to_string();
        if let Some(left) = counts.remove(&text).map(|count| count - 1).filter(|&left| left > 0) {
            counts.insert(text, left);
        }
        true
    }

    fn result(&self, counts: &Self::State) -> Value {
        counts.iter().max_by_key(|(_, count)| **count).map(|(text, _)| text.as_str()).into()
    }
}

fn main() -> whilst::Result<()> {
    let rules = Rules::builder()
        .function("isPrivate", &[ValueType::String], ValueType::Boolean, is_private)
        .aggregate("mode", Mode)
        .compile(RULES)?;

    let mut session = Session::new(&rules)?;
    let logins = [
        ("09:00:01", "root", "203.0.113.7"),
        ("09:00:02", "ana", "10.0.0.12"),
        ("09:00:03", "admin", "203.0.113.7"),
        ("09:00:04", "root", "198.51.100.20"),
    ];
    let row = |(time, user, address)| json!({"ts": format!("2026-01-05T{time}Z"), "user": user, "address": address});
    session.rows("Login", logins.map(row))?;
    for found in session.finish()? {
        println!("{found}");
    }
    Ok(())
}
