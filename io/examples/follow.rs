//! Follows a log into a monitor, and prints an alert when the log gives cause for one.
//!
//! `cargo run --example follow`

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use whilst::{Rules, Store};
use whilst_io::{Input, Inputs, Options};

const RULES: &str = r#"
declare Login @role(event) @timestamp(ts)
    ts     : Date   @extract("^(\\S+ \\S+)") @format("%d.%m.%Y %H:%M:%S")
    user   : String @extract("user=(\\w+)")
    result : String @extract("result=(\\w+)")
end

rule "Failed twice" when
    $first : Login( result == "failed", $user : user )
    Login( result == "failed", user == $user, this after[1ms,1m] $first )
then end
"#;

/// What some other program writes to its log.
const LINES: [&str; 3] = [
    "05.01.2026 09:00:00 user=ann result=failed",
    "05.01.2026 09:00:20 user=ann result=failed",
    "05.01.2026 09:00:25 user=bob result=ok",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("app.log");
    let mut log = File::create(&path)?;

    let rules = Rules::compile(RULES)?;
    let store = Store::create(folder.path().join("db"))?;
    store.declare(&rules)?;
    let mut monitor = store.monitor("logins", &rules).open()?;
    let inputs = Inputs::open([Input::file(&path).type_name("Login")], Options::new().follow(true))?;
    let mut feed = inputs.skip_bad_rows(folder.path().join("rejects.jsonl")).feed(&store, Some(&rules))?;

    let mut lines = LINES.iter();
    while let Some(matches) = feed.poll(&mut monitor, Duration::from_millis(100))? {
        for found in matches {
            println!("{}: {} failed twice", found.at(), found.get("user").ok_or("the rule binds no user")?);
            monitor.ack(&found)?;
            // A service would go on.
            feed.stop();
        }
        feed.notices().iter().for_each(|notice| eprintln!("{notice}"));
        monitor.notices().iter().for_each(|notice| eprintln!("{notice}"));
        if let Some(line) = lines.next() {
            writeln!(log, "{line}")?;
        }
    }
    Ok(monitor.close()?)
}
