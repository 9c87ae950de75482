//! Runs a property over many seeds, and reports the smallest failing cases that it can find.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::compare::Stop;
use crate::generate::{self, Random, Recipe};
use crate::model::Case;
use crate::shrink::shrink;

/// Gives the number of matches that it compared. The generator is for its own choices, such as where to cut the log.
pub type Property = fn(&Case, &Random) -> Result<usize, Stop>;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

pub fn check(property: Property, recipe: Recipe, cases: u64) {
    let first = setting("WHILST_SEED");
    let cases = setting("WHILST_CASES").unwrap_or(if first.is_some() { 1 } else { cases });
    let (mut ran, mut fired, mut failures) = (0, 0, Vec::new());
    for seed in (first.unwrap_or(0)..).take(cases as usize) {
        if first.is_some() {
            println!("Seed {seed}");
        }
        let attempt = |case: &Case| caught(|| property(case, &Random::new(!seed)));
        let case = generate::case(seed, recipe);
        match attempt(&case) {
            Ok(matches) => (ran, fired) = (ran + 1, fired + u64::from(matches > 0)),
            Err(Stop::Skipped) => {}
            Err(failure) => {
                let case = shrink(case, |case| attempt(case).is_err_and(|other| kind(&other) == kind(&failure)));
                let why = match attempt(&case) {
                    Err(Stop::Error(why) | Stop::Differs(why)) => why,
                    _ => format!("It does not fail every time: {failure:?}"),
                };
                println!("WHILST_SEED={seed} fails. Shrunk, it is:\n\n{case}\n{why}\n");
                failures.push(seed);
                if failures.len() as u64 >= setting("WHILST_FAILURES").unwrap_or(1) {
                    break;
                }
            }
        }
    }
    println!("{ran} cases agreed, and {fired} of them had matches");
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
    assert!(cases < 20 || fired * 4 >= cases, "too few of the {cases} cases had matches");
}

thread_local! {
    /// Present during an attempt: what it panicked with.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Turns a panic into an error. It is not printed, since shrinking would repeat it hundreds of times.
fn caught(attempt: impl FnOnce() -> Result<usize, Stop>) -> Result<usize, Stop> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if PANIC.with_borrow_mut(|text| text.as_mut().map(|text| *text = info.to_string())).is_none() {
                print(info);
            }
        }));
    });
    PANIC.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(attempt));
    let text = PANIC.take().unwrap_or_default();
    outcome.unwrap_or(Err(Stop::Error(text)))
}

/// Shrinking keeps to one kind of failure, so that it does not stray into rules that no longer compile.
fn kind(stop: &Stop) -> String {
    match stop {
        Stop::Skipped => "skipped".to_owned(),
        Stop::Differs(_) => "differs".to_owned(),
        Stop::Error(text) => text.chars().filter(char::is_ascii_alphabetic).take(48).collect(),
    }
}
