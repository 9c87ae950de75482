//! Replays and queries, whole or one slice.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use arrow_pyarrow::{PyArrowType, Table};
use pyo3::prelude::*;
use whilst::{Rules, Run, Slice, Store, Summary, Timestamp, TypeInfo};

use crate::failure::{Finding, Result, findings};
use crate::layout::Layout;
use crate::signals::Caller;
use crate::table;
use crate::value::Plain;

/// A `whilst._rules.Source`.
#[derive(Debug, FromPyObject)]
pub struct Source {
    pub text: String,
    name: String,
    bare_conditions: bool,
}

impl Source {
    pub fn compile(&self, types: Vec<TypeInfo>) -> Result<Rules> {
        let builder = Rules::builder().file_name(&self.name).types(types);
        Ok(if self.bare_conditions { builder.compile_conditions(&self.text) } else { builder.compile(&self.text) }?)
    }
}

/// A `whilst._run.Request`.
#[derive(Debug, FromPyObject)]
pub struct Request {
    pub source: Source,
    query: Option<String>,
    start: Option<i64>,
    end: Option<i64>,
    drain: bool,
    params: BTreeMap<String, Plain>,
    limit: Option<u64>,
    threads: usize,
    max_memory: Option<usize>,
}

/// The matches, the pending matches, the summary as JSON, and the warnings about the rule text.
pub type Answer = (PyArrowType<Table>, PyArrowType<Table>, String, Vec<Finding>);
/// The slices as JSON, and why there is only one.
pub type Cut = (Vec<String>, Option<String>);

impl Request {
    pub fn answer(&self, store: &Store, slice: Option<&str>, caller: Caller) -> Result<Answer> {
        let slice: Option<Slice> = slice.map(serde_json::from_str).transpose()?;
        let types = slice.as_ref().map_or_else(|| store.types(), |slice| Ok(slice.types()))?;
        let run = self.run(store, types)?;
        let mut matches = slice.iter().fold(run, Run::slice).stop_when(move || caller.has_left()).run()?;

        let rules = matches.rules().clone();
        let layout = match &self.query {
            Some(name) => Layout::new(&Vec::from_iter(rules.iter().find(|rule| rule.name() == name)), false),
            None => Layout::new(&Vec::from_iter(rules.iter().filter(|rule| !rule.is_query())), true),
        };
        let found = table::build(&layout, matches.by_ref())?;
        let pending = table::build(&layout, matches.pending().into_iter().map(Ok))?;
        let summary = serde_json::to_string(&matches.summary())?;
        Ok((PyArrowType(found), PyArrowType(pending), summary, findings(rules.warnings())))
    }

    pub fn cut(&self, store: &Store, count: Option<usize>, workers: usize) -> Result<Cut> {
        let run = self.run(store, store.types()?)?;
        let slices = count.map_or_else(|| run.slices_for(workers), |count| run.slices(count))?;
        let reason = slices.first().and_then(Slice::unsplit_because).map(str::to_owned);
        Ok((slices.iter().map(serde_json::to_string).collect::<serde_json::Result<_>>()?, reason))
    }

    fn run(&self, store: &Store, types: Vec<TypeInfo>) -> Result<Run> {
        let rules = self.source.compile(types)?;
        let [start, end] = [self.start, self.end].map(|time| time.map(Timestamp::from_nanos));
        let run = self.query.as_ref().map_or_else(|| store.replay(&rules), |name| store.query(&rules, name));
        let run = run.range((start.map_or(Unbounded, Included), end.map_or(Unbounded, Excluded)));
        let run = self.params.iter().fold(run, |run, (name, value)| run.param(name, value.0.clone()));
        let run = self.max_memory.into_iter().fold(run, Run::max_memory);
        Ok(self.limit.into_iter().fold(run, Run::limit).drain(self.drain).threads(self.threads))
    }
}

#[pyfunction]
pub fn join_summaries(summaries: Vec<String>) -> Result<String> {
    let summaries = summaries.iter().map(|text| serde_json::from_str(text)).collect::<serde_json::Result<Vec<_>>>()?;
    Ok(serde_json::to_string(&Summary::join(summaries))?)
}
