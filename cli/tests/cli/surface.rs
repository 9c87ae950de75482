//! What scripts may rely on, as the binary shows it, against its listing in `api/cli.txt`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use crate::sandbox::Sandbox;

const HEADING: &str = "\
# What the command line promises; docs/cli.md says what it means. Lines may be added, but none changed or removed.
# Made from the binary by `WHILST_BLESS=1 cargo test --workspace --test cli surface`.
";

/// Each key of a match, and a pending one.
const RULES: &str = r#"
declare Ping @role(event) @timestamp(ts) ts : Date  n : long end
declare Seen n : long end
rule "Filter" when $e : Ping( n > 1 ) from entry-point "side" then channels["c"].send( $e.n ); end
rule "Silence"
when $e : Ping( $n : n ) from entry-point "side" not Ping( this after[1s,1m] $e ) from entry-point "side"
then System.out.println( $n ); insert( new Seen( $n ) ); end"#;
const PINGS: &str = "ts,n\n2026-01-01 00:00,1\n2026-01-01 00:10,2\n2026-01-01 00:05,3\n2026-01-01 00:10,x\n";
const LATE: &str = "ts,n\n2026-01-01 00:05:30,4\n";

/// The keys of an output that are promised, by their last part.
enum Promised {
    AllBut(&'static [&'static str]),
    Only(&'static [&'static str]),
}
use Promised::{AllBut, Only};

const JSON_OUTPUTS: [(&str, Promised); 15] = [
    ("whilst replay db pings.drl", AllBut(&[])),
    ("whilst replay db pings.drl --diff old.drl", AllBut(&[])),
    ("whilst replay db pings.drl --stats 2>&1 > /dev/null", AllBut(&[])),
    ("whilst matches db pings", AllBut(&[])),
    ("whilst matches db pings --changes", AllBut(&[])),
    ("whilst matches db pings --pending", AllBut(&[])),
    ("whilst matches db pings --late", AllBut(&[])),
    ("whilst events db", AllBut(&[])),
    ("cat db/rejects.jsonl", AllBut(&[])),
    ("whilst verify db --format json", Only(&["sound", "rows", "damage"])),
    ("whilst explain pings.drl --format json", Only(&["rules", "name", "distances"])),
    (
        "whilst explain pings.drl --store db --format json",
        Only(&["rules", "name", "lookback", "matches", "state_bytes"]),
    ),
    ("whilst check old.drl --store db --format json", AllBut(&["reason"])),
    ("whilst why db pings.drl --format json", Only(&["rules", "rule", "verdict", "matched", "at_least", "pending"])),
    ("whilst status db --format json", AllBut(&["label", "clock_held_by", "held_by", "held_from", "removed_to"])),
];
const CSV_OUTPUTS: [&str; 5] = [
    "replay db pings.drl",
    "replay db pings.drl --diff old.drl",
    "matches db pings",
    "matches db pings --late",
    "events db",
];

/// Each command's usage, arguments and options, with their defaults and possible values.
fn commands(here: &Sandbox) -> String {
    let name = Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    let entry = Regex::new(r"(?m)^ {2,6}([-<\[]\S+(?: \S+)*)(.*(?:\n {8,}.*)*)").unwrap();
    let note = Regex::new(r"\[(default|possible values): [^\]]*\]").unwrap();
    let usage = Regex::new(r"(?m)^(?:Usage:| {6}) (whilst .*)").unwrap();
    let describe = |command: &str| {
        let help = here.ok(&format!("COLUMNS=120 whilst {command} -h")).out;
        let mut lines: Vec<_> = usage.captures_iter(&help).map(|found| found[1].to_owned()).collect();
        for found in entry.captures_iter(&help) {
            let prose = found[2].split_whitespace().collect::<Vec<_>>().join(" ");
            let notes = note.find_iter(&prose).map(|note| format!("  {}", note.as_str()));
            lines.push(format!("    {}{}", &found[1], notes.collect::<String>()));
        }
        format!("\n{}\n", lines.join("\n"))
    };
    let overview = here.ok("COLUMNS=120 whilst -h").out;
    let names = name.captures_iter(&overview).map(|found| found[1].to_owned()).filter(|name| name != "help");
    describe("") + &names.map(|name| describe(&name)).collect::<String>()
}

fn shell_commands(here: &Sandbox) -> String {
    let help = here.ok("echo .help | whilst shell db").out;
    let commands = help.lines().filter(|line| line.starts_with('.'));
    section("In whilst shell", commands.map(|line| line.split("  ").next().unwrap().to_owned()))
}

fn key_paths(path: &str, value: &Value, promised: &Promised, found: &mut BTreeMap<String, BTreeSet<&str>>) {
    let kind = match value {
        Value::Object(map) => {
            for (key, value) in map {
                let is_promised = match promised {
                    AllBut(keys) => !keys.contains(&key.as_str()),
                    Only(keys) => keys.contains(&key.as_str()),
                };
                if is_promised {
                    key_paths(&format!("{path}.{key}"), value, promised, found);
                }
            }
            return;
        }
        Value::Array(items) if !items.is_empty() => {
            return items.iter().for_each(|item| key_paths(&format!("{path}[]"), item, promised, found));
        }
        Value::Array(_) => "list",
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => return,
    };
    found.entry(path.to_owned()).or_default().insert(kind);
}

fn json_keys(here: &Sandbox, (command, promised): &(&str, Promised)) -> String {
    let mut found = BTreeMap::new();
    for line in here.ok(command).out.lines() {
        key_paths("", &serde_json::from_str(line).unwrap(), promised, &mut found);
    }
    section(command, found.into_iter().map(|(path, kinds)| format!("{path}: {}", Vec::from_iter(kinds).join(" or "))))
}

fn csv_columns(here: &Sandbox, command: &str) -> String {
    let command = format!("whilst {command} --format csv");
    section(&command, here.ok(&command).out.lines().take(1).map(str::to_owned))
}

fn metrics(here: &Sandbox) -> String {
    let command = "whilst status db --format prometheus";
    let (text, metric) = (here.ok(command).out, Regex::new(r"# TYPE \w+ (\w+)\n(\S+)").unwrap());
    let values = Regex::new(r#"="[^"]*""#).unwrap();
    let describe = |found: regex::Captures<'_>| format!("{}: {}", values.replace_all(&found[2], ""), &found[1]);
    section(command, metric.captures_iter(&text).map(describe))
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("    {line}\n")).collect();
    assert!(!lines.is_empty(), "`{title}` shows nothing");
    format!("\n{title}\n{lines}")
}

#[test]
fn the_binary_has_the_listed_surface() {
    let here = Sandbox::new();
    here.write("pings.drl", RULES).write("old.drl", RULES.replace("n > 1", "n > 2")).write("pings.csv", PINGS);
    here.ok("whilst monitor db pings.drl pings.csv --on-error skip");
    here.write("late.csv", LATE).ok("whilst monitor db pings.drl Ping=late.csv");
    let mut actual = format!("{HEADING}{}{}", commands(&here), shell_commands(&here));
    actual += "\n# The keys and columns of each output. `e` and `n` are the sample's variables, and `ts` and `n` its fields.\n";
    actual.extend(JSON_OUTPUTS.iter().map(|output| json_keys(&here, output)));
    actual.extend(CSV_OUTPUTS.map(|command| csv_columns(&here, command)));
    actual += &metrics(&here);

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../api/cli.txt");
    if env::var_os("WHILST_BLESS").is_some() {
        fs::write(&path, &actual).unwrap();
    }
    let listed = fs::read_to_string(&path).unwrap();
    here.write("listed", &listed).write("actual", &actual);
    assert!(
        listed == actual,
        "the command line differs from api/cli.txt. If it only adds to it, run this test again with WHILST_BLESS=1.\n{}",
        here.run("diff -u listed actual").out
    );
}
