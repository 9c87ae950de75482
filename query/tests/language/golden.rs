//! Runs the scripts in `golden/`. A case is `=== a title`, rule text, `---`, and what `check` says of it. If the title
//! starts with `Run: `, the answer is its firings over the rows of `evaluate.rs`; if with `Time: `, the warnings
//! of the time analysis; if with `Plan: `, its rule groups and what `explain` reports.
//!
//! Two kinds pin the stored format: `Meaning: ` gives the description that a checkpoint is keyed by, and its hash. `Bytes: ` has a
//! checkpoint in hex in place of rule text, and gives what is read from it.
//!
//! `WHILST_BLESS=1` rewrites the answers. Read the difference before you keep it.

use std::fs;
use std::path::{Path, PathBuf};

use whilst_query::check::{Environment, check_file, show_duration};
use whilst_query::diagnostic::Severity;
use whilst_query::functions::{AggregatePlugin, AggregateState, Plugins, ScalarPlugin, display};
use whilst_query::program::{Program, Type, describe};
use whilst_query::{Checkpoint, Firing, Plan, PlanOptions, analyse, explain};
use whilst_storage::model::Value;

use crate::evaluate::firings;

pub struct Case {
    title: String,
    pub rules: String,
    answer: String,
}

pub fn scripts() -> Vec<(PathBuf, Vec<Case>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language/golden");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), cases(&fs::read_to_string(path).unwrap()))).collect()
}

fn cases(script: &str) -> Vec<Case> {
    let case = |text: &str| {
        let (title, rest) = text.split_once('\n').unwrap();
        let (rules, answer) = rest.split_once("\n---\n").unwrap_or((rest, ""));
        Case { title: title.to_owned(), rules: rules.trim_end().to_owned(), answer: answer.trim_end().to_owned() }
    };
    format!("\n{}", script.replace("\r\n", "\n")).split("\n=== ").skip(1).map(case).collect()
}

fn shown(firing: &Firing) -> String {
    let bindings = firing.names.iter().zip(&firing.values).map(|(name, value)| match value {
        Value::Record(record) => format!(" {name}={}", record.def.name),
        _ => format!(" {name}={}", display(value)),
    });
    let outputs = firing.outputs.iter().map(|output| format!(" prints {}", display(&output.value)));
    format!("{}:{}", firing.rule, bindings.chain(outputs).collect::<String>())
}

fn plans(program: &Program) -> Vec<String> {
    let plan = Plan::stream(program, &PlanOptions::default()).unwrap();
    let groups = plan.groups().iter().map(|group| format!("group {:?}", Vec::from_iter(group.rule_names())));
    let mut lines = Vec::from_iter(groups);
    let length = |nanos: Option<i64>| nanos.map_or("unbounded".to_owned(), show_duration);
    for rule in explain(program) {
        let because = rule.unbounded_because.map(|why| format!(" ({why})")).unwrap_or_default();
        lines.push(format!("{}: delay {}, lookback {}{because}", rule.name, length(rule.delay), length(rule.lookback)));
        lines.extend(rule.patterns.iter().map(|it| format!("  keeps {} {} ({})", it.type_name, it.kept, it.because)));
        lines.extend(rule.plan.iter().map(|step| format!("  {step}")));
    }
    lines
}

/// Each global is 7.
fn meaning(program: &Program) -> Vec<String> {
    let options = PlanOptions { parameters: vec![Value::Long(7); program.parameters.len()], ..PlanOptions::default() };
    let text = describe(program, program.rules.iter(), &options.parameters);
    let plan = Plan::stream(program, &options).unwrap();
    let hashes = plan.groups().iter().map(|group| format!("{:x?}", group.meaning()));
    text.lines().map(str::to_owned).chain(hashes).collect()
}

fn read_checkpoint(hex: &str) -> String {
    let bytes: Vec<_> = hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    let checkpoint = Checkpoint::from_bytes(&bytes).unwrap();
    assert_eq!(checkpoint.to_bytes(), bytes, "it is not written as it was read");
    let [section] = checkpoint.sections() else { panic!("a case has one section") };
    let entries = section.entries.iter().map(|entry| format!("\n{entry:?}"));
    format!("{:x?} {:?}{}", section.meaning, section.clock, String::from_iter(entries))
}

/// A function and an aggregate that are only named, never run.
fn plugins() -> Plugins {
    let apply = Box::new(|_: &[Value]| Value::Null);
    let scalar = ScalarPlugin { name: "own".to_owned(), parameters: vec![Type::Long], result: Type::Long, apply };
    let start = Box::new(|| -> Box<dyn AggregateState> { panic!("it is never run") });
    let aggregate = AggregatePlugin { name: "ownTotal".to_owned(), parameter: Type::Long, result: Type::Long, start };
    Plugins { scalars: vec![scalar.into()], aggregates: vec![aggregate.into()] }
}

fn answer(case: &Case) -> String {
    if case.title.starts_with("Bytes: ") {
        return read_checkpoint(&case.rules);
    }
    let plugins = if case.title.starts_with("Meaning: ") { plugins() } else { Plugins::default() };
    let environment =
        Environment { skip_actions: case.title.contains("--skip-actions"), plugins, ..crate::environment() };
    let (diagnostics, summary) = match check_file(&case.rules, &environment) {
        Err(errors) => (errors, Vec::new()),
        Ok(program) if case.title.starts_with("Run: ") => (Vec::new(), firings(&program).iter().map(shown).collect()),
        Ok(program) if case.title.starts_with("Time: ") => (analyse(&program).unwrap(), Vec::new()),
        Ok(program) if case.title.starts_with("Plan: ") => (Vec::new(), plans(&program)),
        Ok(program) if case.title.starts_with("Meaning: ") => (Vec::new(), meaning(&program)),
        Ok(program) if program.warnings.iter().any(|found| found.severity == Severity::Mistake) => {
            (program.warnings, Vec::new())
        }
        Ok(program) => {
            let rules = program.rules.iter().map(|rule| {
                format!(
                    "ok: \"{}\", {} branch(es), binds [{}]",
                    rule.name,
                    rule.branches.len(),
                    rule.bindings.join(" ")
                )
            });
            let parameters = program
                .parameters
                .iter()
                .filter(|given| given.read)
                .map(|given| format!("takes {}: {:?}", given.name, given.ty));
            (program.warnings.clone(), rules.chain(parameters).collect())
        }
    };
    let rendered = diagnostics.iter().map(|diagnostic| diagnostic.render("rules.drl", &case.rules));
    let lines: Vec<_> = rendered.chain(summary).collect();
    if lines.is_empty() { "ok".to_owned() } else { lines.join("\n") }
}

#[test]
fn each_script_gets_its_answers() {
    for (path, cases) in scripts() {
        if std::env::var_os("WHILST_BLESS").is_some() {
            let blessed =
                cases.iter().map(|case| format!("=== {}\n{}\n---\n{}\n", case.title, case.rules, answer(case)));
            fs::write(path, blessed.collect::<Vec<_>>().join("\n")).unwrap();
            continue;
        }
        for case in cases {
            let found = answer(&case);
            assert!(found == case.answer, "{}: {}\n{found}\n\nwanted:\n{}", path.display(), case.title, case.answer);
        }
    }
}
