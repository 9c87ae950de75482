//! Any text as a `.sql` file: parsed, checked, planned, its diagnostics shown, and run over a few rows.
#![no_main]

use serde_json::json;
use whilst::{Diagnostic, Rules, Session};

const TYPES: &str = include_str!("../../query/tests/language/stored.drl");

fn run(rules: &Rules) -> whilst::Result<()> {
    let mut session = Session::builder(rules).max_memory(1 << 22).open()?;
    let row = |n: i64| {
        let customer = [Some("ann"), Some("é"), None][n as usize % 3];
        json!({"ts": n / 2 * 1000, "id": n, "amount": n * 7 % 5, "customer": customer, "rush": n % 4 > 0})
    };
    session.rows("Order", (0..12).map(row))?;
    session.advance(whilst::Timestamp::from_millis(6000))?;
    let (given, pending) = (session.matches().len(), session.pending().len());
    let rest = session.drain()?.len();
    assert_eq!(rest, pending, "after {given} matches, draining gives other matches than were pending");
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let check = |diagnostic: &Diagnostic| {
        assert!(text.get(diagnostic.span()).is_some(), "{diagnostic:?} points nowhere");
        assert!(!diagnostic.to_string().contains('\u{1b}'));
    };
    match Rules::builder().compile_files([("q.sql", text), ("types.drl", TYPES)]) {
        Ok(rules) => {
            rules.warnings().iter().for_each(check);
            rules.explain();
            // A skip or a limit may stop it.
            let _ = run(&rules);
        }
        Err(error) => error.diagnostics().iter().for_each(check),
    }
});
