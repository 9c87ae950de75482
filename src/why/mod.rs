//! Why a rule fired, and why it did not.
//!
//! Nothing here knows what a rule means. Every verdict, count and value comes from the evaluator, which runs changed
//! copies of the rule over one snapshot ([`trial`]):
//!
//! ```text
//! focus    the rule, with one more binding that says whether a match is the one asked about
//! story    the rule, with bindings for its rows, time bounds and aggregates
//! funnel   its conditions up to each pattern and constraint, counted
//! stop     what there is to say of the condition where the counts fall to zero
//! miss     the conditions up to there, less one constraint, with that constraint's operands bound
//! ```

mod answer;
mod focus;
mod funnel;
mod late;
mod members;
mod miss;
mod spans;
mod stop;
mod story;
mod trial;
mod verdict;
mod words;

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use answer::Answer;
pub use answer::Why;
use focus::{Asked, Focus};
use trial::Trial;
use whilst_query::program::RuleKind;
use whilst_storage::Snapshot;

use crate::params::Params;
use crate::run::find_rule;
use crate::time::Period;
use crate::{Error, Journal, Match, Result, Rules, Store, Timestamp, Value};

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
    store: Store,
    rules: Option<Rules>,
    monitor: Option<String>,
    rule: Option<String>,
    is_query: bool,
    keys: Vec<(String, Value)>,
    event: Option<u64>,
    at: Option<Timestamp>,
    matches: Option<Vec<Match>>,
    period: Period,
    drain: bool,
    accept_gap: bool,
    params: Params,
    limit: usize,
    max_memory: Option<usize>,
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

    /// Finds the answer.
    pub fn run(self) -> Result<Why> {
        let snapshot = self.store.log.snapshot()?;
        self.period.checked()?;
        let open = |name: &String| Journal::open(&self.store, snapshot.clone(), name);
        let journal = self.monitor.as_ref().map(open).transpose()?;
        let rules = match &self.matches {
            Some(matches) => self.explain(matches, &snapshot, journal.as_ref())?,
            None => self.inquire(&snapshot, journal.as_ref())?,
        };
        Ok(Why { rules })
    }

    fn checked_rules(&self, snapshot: &Snapshot, journal: Option<&Journal>) -> Result<Rules> {
        match (&self.rules, journal) {
            (Some(rules), _) => rules.against(&snapshot.types()),
            (None, Some(journal)) => Ok(journal.rules_of(journal.edition_of(None)?, None)?.0),
            (None, None) => Err(Error::argument("a question needs rules or a monitor")),
        }
    }

    /// Each rule that the question can be put to.
    fn inquire(&self, snapshot: &Snapshot, journal: Option<&Journal>) -> Result<Vec<Answer>> {
        let rules = self.checked_rules(snapshot, journal)?;
        let params = journal.map_or(Ok(self.params.clone()), |it| it.with_params(self.params.clone(), &rules))?;
        let all = &rules.program().rules;
        let chosen = match &self.rule {
            Some(name) => vec![find_rule(rules.program(), name)?],
            None => (0..all.len()).filter(|&index| all[index].kind == RuleKind::Rule).collect(),
        };
        let event = self.event.map(|seq| focus::stored_event(snapshot, seq)).transpose()?;
        let asked = Asked { keys: &self.keys, event: event.as_ref(), at: self.at };
        let (mut answers, mut refusal) = (Vec::new(), None);
        for index in chosen {
            let mut trial = Trial::new(self, snapshot, &rules, &params, index);
            let start =
                journal.and_then(Journal::start).map(|start| trial.period.to.map_or(start.0, |to| to.min(start.0)));
            trial.period.from = trial.period.from.max(start);
            match Focus::new(&trial, asked) {
                Ok(focus) => answers.push(verdict::answer(&trial, &focus, journal)?),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        match refusal {
            _ if !answers.is_empty() => Ok(answers),
            refusal => Err(refusal.unwrap_or_else(|| Error::argument("there is no rule to ask about; name a query"))),
        }
    }

    fn explain(&self, matches: &[Match], snapshot: &Snapshot, journal: Option<&Journal>) -> Result<Vec<Answer>> {
        let mut groups: BTreeMap<_, Vec<Match>> = BTreeMap::new();
        for found in matches {
            let edition = journal.zip(found.id).map(|(journal, id)| journal.edition_of(Some(id))).transpose()?;
            groups.entry((edition, found.rule())).or_default().push(found.clone());
        }
        let explain = |((edition, name), matches): ((Option<u64>, &str), Vec<Match>)| {
            let (rules, params) = match journal.zip(edition) {
                Some((journal, edition)) => journal.rules_of(edition, self.rules.as_ref())?,
                None => (self.checked_rules(snapshot, journal)?, self.params.clone()),
            };
            let trial = Trial::new(self, snapshot, &rules, &params, find_rule(rules.program(), name)?);
            verdict::of_matches(&trial, matches, journal)
        };
        groups.into_iter().map(explain).collect()
    }
}
