//! Any text as a rule file and as bare conditions: parsed, checked, analysed, planned, and its diagnostics shown.
#![no_main]

use std::sync::LazyLock;

use whilst_query::check::{Environment, check_conditions, check_file};
use whilst_query::{analyse, explain};

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| Environment {
    stored: check_file(include_str!("../../query/tests/language/stored.drl"), &Environment::default())
        .unwrap()
        .declared,
    ..Environment::default()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for check in [check_file, check_conditions] {
        let warnings = check(text, &ENVIRONMENT).and_then(|program| {
            let of_timing = analyse(&program)?;
            explain(&program);
            Ok([of_timing, program.warnings])
        });
        for diagnostic in warnings.map_or_else(|errors| errors, |warnings| warnings.concat()) {
            assert!(text.get(diagnostic.span.start..diagnostic.span.end).is_some(), "{diagnostic:?} points nowhere");
            assert!(!diagnostic.render("rules.drl", text).contains('\u{1b}'));
        }
    }
});
