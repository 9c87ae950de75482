//! What is asked.

use std::ops::RangeBounds;

use crate::params::Params;
use crate::time::Period;
use crate::{Match, Rules, Store, Timestamp, Value};

/// A question that has not been answered. See [`Store::why`].
///
/// It needs [`rules`](Question::rules) or a [`monitor`](Question::monitor). The rest narrows it. The answer takes a few
/// replays for each constraint of a rule, so give a [`range`](Question::range) on a large store.
///
/// ```
/// # use serde_json::json;
/// # let rules = whilst::Rules::compile(
/// #     "declare Order @role(event) @timestamp(ts) ts : Date  id : long  price : double end
/// #      rule Large when Order( price > 100 ) then end")?;
/// # let store = whilst::Store::temporary()?;
/// # store.declare(&rules)?;
/// store.append("Order", [json!({"ts": "2026-01-01T00:00:00Z", "id": 7, "price": 99.5})])?;
/// let why = store.why().rules(&rules).rule("Large").key("id", 7).run()?;
/// assert!(why.to_string().contains("price is 99.5, needs > 100"));
/// # Ok::<(), whilst::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "nothing runs until `run`"]
pub struct Question {
    pub(super) store: Store,
    pub(super) rules: Option<Rules>,
    pub(super) monitor: Option<String>,
    pub(super) rule: Option<String>,
    pub(super) is_query: bool,
    pub(super) keys: Vec<(String, Value)>,
    pub(super) event: Option<u64>,
    pub(super) at: Option<Timestamp>,
    pub(super) matches: Option<Vec<Match>>,
    pub(super) pending: Vec<Match>,
    pub(super) period: Period,
    pub(super) drain: bool,
    pub(super) accept_gap: bool,
    pub(super) params: Params,
    pub(super) limit: usize,
    pub(super) max_memory: Option<usize>,
}

impl Store {
    /// Asks why rules fired, or why they did not.
    pub fn why(&self) -> Question {
        Question {
            store: self.clone(),
            rules: None,
            monitor: None,
            rule: None,
            is_query: false,
            keys: Vec::new(),
            event: None,
            at: None,
            matches: None,
            pending: Vec::new(),
            period: Period::default(),
            drain: false,
            accept_gap: false,
            params: Params::default(),
            limit: 3,
            max_memory: None,
        }
    }
}

impl Question {
    /// Asks about a replay of these rules.
    pub fn rules(self, rules: &Rules) -> Self {
        Question { rules: Some(rules.clone()), ..self }
    }

    /// Asks about the log as a monitor saw it, with its own rules unless others are given. Its stored matches are
    /// always explained by the rules that gave them; given rules then only lend their functions.
    pub fn monitor(self, name: &str) -> Self {
        Question { monitor: Some(name.to_owned()), ..self }
    }

    /// Asks about one rule, where the default is each.
    pub fn rule(self, name: &str) -> Self {
        Question { rule: Some(name.to_owned()), is_query: false, ..self }
    }

    /// Asks about a query, or a rule's conditions, as [`Store::query`] runs it.
    pub fn query(self, name: &str) -> Self {
        Question { rule: Some(name.to_owned()), is_query: true, ..self }
    }

    /// Asks about the matches in which this has this value. The name is a variable, `o.id` for a field of the event
    /// `$o`, `Order.id`, or a bare field, which is that of the first pattern that has it. Text is parsed as need be.
    /// A name that is not found as it is written may differ in case, spaces and punctuation.
    pub fn key(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.keys.push((name.to_owned(), value.into()));
        self
    }

    /// Asks about the matches that bind the event with this sequence number, or have it in an aggregate.
    pub fn event(self, seq: u64) -> Self {
        Question { event: Some(seq), ..self }
    }

    /// Asks about the matches with this `at`.
    pub fn at(self, at: Timestamp) -> Self {
        Question { at: Some(at), ..self }
    }

    /// Explains just these matches, which the monitor, the replay or the query gave.
    pub fn matches(self, matches: impl IntoIterator<Item = Match>) -> Self {
        Question { matches: Some(matches.into_iter().collect()), ..self }
    }

    /// Explains just these pending matches, and any that [`matches`](Question::matches) names.
    pub fn pending(self, matches: impl IntoIterator<Item = Match>) -> Self {
        Question { matches: self.matches.or(Some(Vec::new())), pending: matches.into_iter().collect(), ..self }
    }

    /// As [`Run::range`](crate::Run::range).
    pub fn range(self, range: impl RangeBounds<Timestamp>) -> Self {
        Question { period: Period::of(range), ..self }
    }

    /// As [`Run::accept_gap`](crate::Run::accept_gap).
    pub fn accept_gap(self, accept: bool) -> Self {
        Question { accept_gap: accept, ..self }
    }

    /// As [`Run::drain`](crate::Run::drain).
    pub fn drain(self, drain: bool) -> Self {
        Question { drain, ..self }
    }

    /// As [`Run::param`](crate::Run::param).
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.set(name, value.into());
        self
    }

    /// Explains at most this many matches of each rule, and as many that are blocked or pending. The default is 3.
    pub fn limit(self, matches: u64) -> Self {
        Question { limit: usize::try_from(matches).unwrap_or(usize::MAX), ..self }
    }

    /// As [`Run::max_memory`](crate::Run::max_memory). A count that would need more, or by default over 1 GiB, is left out.
    pub fn max_memory(self, bytes: usize) -> Self {
        Question { max_memory: Some(bytes), ..self }
    }
}
