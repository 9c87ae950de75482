//! Has proptest run a property over generated cases, and shrink the first that fails.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use proptest::prelude::{Just, Strategy, TestCaseError, any};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use crate::compare::Stop;
use crate::generate::{self, Random, Recipe};
use crate::model::Case;
use crate::shrink::Shrinker;

/// Gives the number of matches that it compared. The generator is for its own choices, such as where to cut the log.
pub type Property = fn(&Case, &Random) -> Result<usize, Stop>;

/// The case of each seed.
#[derive(Debug)]
struct Cases<S>(S, Recipe);

impl<S: Strategy<Value = u64>> Strategy for Cases<S> {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(Shrinker::new(generate::case(self.0.new_tree(runner)?.current(), self.1)))
    }
}

fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Of so many cases, about an eighth are new in each run.
pub fn check(property: Property, recipe: Recipe, cases: u32) {
    if let Some(seed) = setting("WHILST_SEED") {
        run(property, Cases(Just(seed), recipe), RngSeed::Fixed(0), 1);
        return;
    }
    let fresh = setting("WHILST_CASES").unwrap_or((cases + 4) / 8);
    let fixed = cases - (cases + 4) / 8;
    let fired = run(property, Cases(any::<u64>(), recipe), RngSeed::Fixed(0), fixed);
    assert!(fired * 4 >= fixed, "only {fired} of the {fixed} fixed cases had matches");
    run(property, Cases(any::<u64>(), recipe), RngSeed::Random, fresh);
}

/// Gives how many cases had matches.
fn run(property: Property, cases: impl Strategy<Value = Case>, rng_seed: RngSeed, count: u32) -> u32 {
    let (fired, compared, first_failure) = (Cell::new(0), Cell::new(0), RefCell::new(None));
    let is_repeat = setting::<u64>("WHILST_SEED").is_some();
    let attempt = |case: Case| match caught(|| property(&case, &Random::new(!case.seed))) {
        Ok(matches) => {
            fired.set(fired.get() + u32::from(matches > 0));
            compared.set(compared.get() + matches);
            Ok(())
        }
        Err(Stop::Skipped) if is_repeat => Ok(()),
        Err(Stop::Skipped) => Err(TestCaseError::reject("the law does not speak of it, or it is too costly")),
        Err(ref stop @ (Stop::Error(ref why) | Stop::Differs(ref why))) => {
            let is_alike = *first_failure.borrow_mut().get_or_insert_with(|| kind(stop)) == kind(stop);
            if is_alike { Err(TestCaseError::fail(why.clone())) } else { Ok(()) }
        }
    };
    let config = Config {
        cases: count,
        rng_seed,
        max_global_rejects: 20 + 10 * count,
        max_shrink_iters: setting("PROPTEST_MAX_SHRINK_ITERS").unwrap_or(20_000),
        failure_persistence: None,
        ..Config::default()
    };
    match TestRunner::new(config).run(&cases, attempt) {
        Ok(()) => println!("{count} cases agreed, {} of them on {} matches", fired.get(), compared.get()),
        Err(TestError::Abort(why)) => panic!("{why}"),
        Err(TestError::Fail(why, case)) => panic!(
            "This case fails, shrunk:\n\n{case}\n{why}\n\nRepeat it with: WHILST_SEED={} cargo test --workspace --test laws {}",
            case.seed,
            std::thread::current().name().unwrap_or_default()
        ),
    }
    fired.get()
}

thread_local! {
    /// Present during an attempt: what it panicked with.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Turns a panic into an error, which has a [`kind`]. It is not printed, since shrinking would repeat it hundreds of times.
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
