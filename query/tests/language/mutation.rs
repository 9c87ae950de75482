//! No rule text panics: the golden cases are cut, spliced and shuffled, then checked, analysed and run.
//!
//! `WHILST_CASES` sets how many are tried, and `WHILST_SEED` where they start.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use whilst_query::check::{Environment, check_conditions, check_file};
use whilst_query::{analyse, explain};

const ODD: [&str; 16] = [
    "9223372036854775807",
    "-9223372036854775808",
    "105922d",
    "-105922d",
    "0",
    "*",
    "-*",
    "null",
    "this",
    "[]",
    "\"\"",
    "\"",
    "é",
    "\u{feff}",
    "\u{1b}",
    "\r",
];

/// Words, strings and single other characters, each with the spaces after it.
fn pieces(text: &str) -> Vec<&str> {
    let piece = regex::Regex::new(r#"(?s)("[^"\n]*"|[\w$]+|[=!<>]=|&&|\|\||.)\s*"#).unwrap();
    piece.find_iter(text).map(|found| found.as_str()).collect()
}

/// Pieces of one class can stand in for each other, which gets a mutant past the parser.
fn class(piece: &str) -> char {
    match piece.chars().next() {
        Some(c) if c.is_ascii_digit() || c == '"' || c == '$' => 'a',
        Some(c) if c.is_lowercase() => 'a',
        Some(c) if c.is_uppercase() => 'A',
        Some('=' | '<' | '>' | '+' | '-' | '*' | '/') => '=',
        other => other.unwrap_or(' '),
    }
}

fn mutant(rng: &mut Rng, corpus: &[Vec<&str>]) -> String {
    let mut text = rng.choice(corpus).unwrap().clone();
    for _ in 0..rng.usize(1..3) {
        let other = if rng.bool() { rng.choice(corpus).unwrap().clone() } else { text.clone() };
        let (at, from) = (rng.usize(..text.len()), rng.usize(..other.len()));
        match rng.u8(..10) {
            0 if text.len() > 1 => drop(text.remove(at)),
            1 => text.truncate(at + 1),
            2 => drop(text.splice(at..at, other[from..].iter().take(rng.usize(1..12)).copied())),
            3 | 4 => text[at] = rng.choice(ODD).unwrap(),
            _ => text[at] = other[from..].iter().find(|piece| class(piece) == class(text[at])).unwrap_or(&other[from]),
        }
    }
    text.join(if rng.u8(..8) == 0 { " " } else { "" })
}

/// Gives whether the text is a valid file.
fn exercise(text: &str, environment: &Environment) -> bool {
    let _ = check_conditions(text, environment);
    let analysed = check_file(text, environment).and_then(|program| Ok((analyse(&program)?, program)));
    let found =
        analysed.as_ref().map_or_else(Vec::clone, |(warnings, program)| [&warnings[..], &program.warnings].concat());
    for diagnostic in found {
        assert!(text.get(diagnostic.span.start..diagnostic.span.end).is_some(), "{diagnostic:?} points nowhere");
        assert!(!diagnostic.render("rules.drl", text).contains('\u{1b}'));
    }
    analysed.map(|(_, program)| (explain(&program), crate::evaluate::firings(&program))).is_ok()
}

#[test]
fn no_mutant_panics() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (setting("WHILST_SEED", 0), setting("WHILST_CASES", 5000));
    let cases: Vec<_> = crate::golden::scripts().into_iter().flat_map(|(_, cases)| cases).collect();
    let environment = crate::environment();
    // Valid cases count many times over, since their mutants get furthest.
    let weight = |rules: &str| if check_file(rules, &environment).is_ok() { 8 } else { 1 };
    let corpus: Vec<_> = cases.iter().flat_map(|case| vec![pieces(&case.rules); weight(&case.rules)]).collect();
    let mut valid = 0;
    for seed in first..first + count {
        let text = mutant(&mut Rng::with_seed(seed), &corpus);
        let outcome = catch_unwind(AssertUnwindSafe(|| exercise(&text, &environment)));
        valid += u64::from(outcome.unwrap_or_else(|_| panic!("WHILST_SEED={seed} gives:\n{text}")));
    }
    assert!(valid >= count / 20, "only {valid} of {count} mutants were valid, so the checker is hardly tried");
}
