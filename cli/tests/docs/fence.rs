//! What a fenced block is, and who runs it. A block that nobody runs is a fault, unless it is data or says why.

use std::fs;
use std::path::Path;

use crate::command::{is_command, is_runnable, runs};
use crate::page::{Block, Step, steps};
use crate::root;

/// The markers that name a script, which must then have the fence's commands.
pub const SCRIPTS: [(&str, &str); 2] = [("ci", ".ci/run"), ("release", ".ci/release")];
/// The markers that name what a test's machine lacks.
const EXCUSES: [&str; 3] = ["peer", "cluster", "served"];

pub enum Fence {
    File {
        name: String,
        append: bool,
    },
    /// Those that this test runs, and those that it leaves to a script or excuses.
    Commands {
        here: Vec<Step>,
        elsewhere: Vec<Step>,
    },
    /// Rule text that must pass `whilst check`.
    Rules(String),
    /// Data, a part of a file, or code that another test runs.
    Settled,
}

impl Fence {
    pub fn of(page: &Path, block: &Block) -> Result<Fence, String> {
        let words: Vec<&str> = block.info.split_whitespace().collect();
        let option = |key: &str| words.iter().find_map(|word| word.strip_prefix(key));
        if let Some(name) = option("file=").or(option("append=")) {
            return Ok(Fence::File { name: name.to_owned(), append: option("append=").is_some() });
        }
        let settled = |holds: bool, fault: String| if holds { Ok(Fence::Settled) } else { Err(fault) };
        if let Some(name) = option("from=") {
            return settled(read(name).contains(&block.text), format!("{name} does not have this text"));
        }
        let page = page.strip_prefix(root()).unwrap().to_str().unwrap();
        match words.as_slice() {
            ["sh" | "console", markers @ ..] => commands(steps(block), markers),
            ["ini"] => commands(unit(block), &[]),
            ["drl"] => Ok(Fence::Rules(block.text.clone())),
            ["drl", "conditions"] => Ok(Fence::Rules(format!("rule Shown when\n{}then end", block.text))),
            ["python"] => settled(page == "docs/python.md", "python/tests runs only docs/python.md".to_owned()),
            ["rust"] => settled(
                ["docs/embedding.md", "docs/readers.md"].contains(&page),
                "tests/api runs only docs/embedding.md, and io/tests only docs/readers.md".to_owned(),
            ),
            ["text" | "csv" | "json" | "toml"] => {
                let has_command = block.text.lines().any(|line| {
                    let line = line.trim_start();
                    line.starts_with("$ ")
                        || line.starts_with("whilst> ")
                        || (is_command(line) && !line.contains(" = "))
                });
                settled(!has_command, "a command belongs in a `sh` or `console` fence".to_owned())
            }
            _ => Err(format!("nothing runs a fence that begins `{}`; CONTRIBUTING.md lists the kinds", block.info)),
        }
    }

    pub fn commands(self) -> Vec<String> {
        match self {
            Fence::Commands { here, elsewhere } => here.into_iter().chain(elsewhere).map(|step| step.command).collect(),
            _ => Vec::new(),
        }
    }
}

fn read(name: &str) -> String {
    fs::read_to_string(root().join(name)).unwrap_or_default()
}

/// Without comments, and with continued lines joined.
pub fn script_lines(script: &str) -> Vec<String> {
    let text = read(script).replace("\\\n", " ");
    text.lines().filter(|line| !line.trim_start().starts_with('#')).map(str::to_owned).collect()
}

fn commands(steps: Vec<Step>, markers: &[&str]) -> Result<Fence, String> {
    let (here, elsewhere): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| is_runnable(&step.command));
    let covers = |marker: &str, step: &Step| match SCRIPTS.iter().find(|(name, _)| *name == marker) {
        Some((_, script)) => {
            step.command == *script || script_lines(script).iter().any(|line| runs(line, &step.command))
        }
        None => EXCUSES.contains(&marker),
    };
    if let Some(step) = elsewhere.iter().find(|step| !markers.iter().any(|marker| covers(marker, step))) {
        return Err(format!(
            "a test cannot run `{}`, and the markers {markers:?} name no script that does",
            step.command
        ));
    }
    if let Some(marker) = markers.iter().find(|marker| !elsewhere.iter().any(|step| covers(marker, step))) {
        return Err(format!("no command here needs the marker `{marker}`"));
    }
    if here.is_empty() && elsewhere.is_empty() {
        return Err("there is no command here".to_owned());
    }
    Ok(Fence::Commands { here, elsewhere })
}

/// The command of a systemd unit. The page's folder stands for its `WorkingDirectory`.
fn unit(block: &Block) -> Vec<Step> {
    let lines = (block.line + 1..).zip(block.text.lines());
    lines
        .filter_map(|(line, text)| Some(Step::unshown(text.strip_prefix("ExecStart=/usr/local/bin/")?, line)))
        .collect()
}

#[test]
fn a_fence_that_nobody_runs_is_a_fault() {
    let accepted = |info: &str, text: &str| {
        Fence::of(&root().join("README.md"), &Block { info: info.to_owned(), line: 0, text: text.to_owned() }).is_ok()
    };
    assert!(accepted("sh ci", "cargo test --workspace\n") && accepted("sh peer", "python3 compare.py\n"));
    for (info, text) in [
        ("sh", "cargo test --workspace\n"),
        ("sh ci", "cargo publish\n"),
        ("sh later", "cargo publish\n"),
        ("sh peer", "whilst status db\n"),
        ("bash", "whilst status db\n"),
        ("text", "whilst status db\n"),
        ("", "whilst status db\n"),
        ("ini", "ExecStart=whilst status db\n"),
        ("python", "print(1)\n"),
        ("rust,ignore", "fn main() {}\n"),
        ("drl from=examples/orders/timeout.drl", "rule Other\n"),
    ] {
        assert!(!accepted(info, text), "{info}: {text}");
    }
}
