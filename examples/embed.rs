//! A store inside a program: append events, watch them with a monitor, then ask about the past.
//!
//! `cargo run --example embed`

use std::time::Duration;

use serde::{Deserialize, Serialize};
use whilst::{Rules, Store, Timestamp};

const RULES: &str = r#"
declare Order @role(event) @timestamp(ts)  ts : Date  id : long  amount : double  end
declare Ack   @role(event) @timestamp(ts)  ts : Date  id : long  end

rule "Order timeout" when
    $order : Order( $id : id )
    not Ack( id == $id, this after[0s,30s] $order )
then end

query "Large orders"( double $least )
    $order : Order( amount >= $least )
end
"#;

#[derive(Debug, Serialize, Deserialize)]
struct Order {
    ts: Timestamp,
    id: i64,
    amount: f64,
}

#[derive(Serialize)]
struct Ack {
    ts: Timestamp,
    id: i64,
}

/// The variables of a match.
#[derive(Deserialize)]
struct Found {
    order: Order,
}

fn main() -> whilst::Result<()> {
    let rules = Rules::compile(RULES)?;
    // `Store::create(dir)` makes one that stays.
    let store = Store::temporary()?;
    store.declare(&rules)?;
    // Events may come 5 s out of order, and after 10 s of silence the clock goes on without them.
    let monitor = store.monitor("timeouts", &rules).lateness(Duration::from_secs(5));
    let mut monitor = monitor.idle(Some(Duration::from_secs(10))).open()?;

    let opening: Timestamp = "2026-01-05T09:00:00Z".parse()?;
    let after = |seconds| opening + Duration::from_secs(seconds);
    let orders = [Order { ts: after(0), id: 1, amount: 20.0 }, Order { ts: after(4), id: 2, amount: 950.0 }];
    let mut write = store.write();
    write.rows("Order", &orders)?;
    write.rows("Ack", [Ack { ts: after(2), id: 1 }])?;
    // A later event would move the clock too.
    write.advance(after(60));
    write.commit()?;

    for found in monitor.poll(Duration::from_secs(1))? {
        let Found { order } = found.deserialize()?;
        println!("{}: order {} was not acknowledged", found.at(), order.id);
        monitor.ack(&found)?;
    }
    // Late events are among these.
    monitor.notices().iter().for_each(|notice| eprintln!("{notice}"));
    monitor.close()?;

    for row in store.query(&rules, "Large orders").param("least", 500.0).run()? {
        let Found { order } = row?.deserialize()?;
        println!("order {} is large: {}", order.id, order.amount);
    }
    Ok(())
}
