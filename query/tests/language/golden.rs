//! Runs the scripts in `golden/`. A case is `=== a title`, rule text, `---`, and what `check` says of it. If the title
//! starts with `Run: `, the answer is its firings over the rows of `evaluate.rs`; if with `Time: `, the warnings
//! of the time analysis.
//!
//! `WHILST_BLESS=1` rewrites the answers. Read the difference before you keep it.

use std::fs;
use std::path::{Path, PathBuf};

use whilst_query::check::{Environment, check_file};
use whilst_query::diagnostic::Severity;
use whilst_query::functions::display;
use whilst_query::{Firing, analyse};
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

fn answer(case: &Case) -> String {
    let environment = Environment { skip_actions: case.title.contains("--skip-actions"), ..crate::environment() };
    let (diagnostics, summary) = match check_file(&case.rules, &environment) {
        Err(errors) => (errors, Vec::new()),
        Ok(program) if case.title.starts_with("Run: ") => (Vec::new(), firings(&program).iter().map(shown).collect()),
        Ok(program) if case.title.starts_with("Time: ") => (analyse(&program).unwrap(), Vec::new()),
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
