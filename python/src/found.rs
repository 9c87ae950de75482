//! One match or retraction of a monitor, which `whilst._match` wraps.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use whilst::Change;

use crate::value::{dict, record_to_python, to_python};

type Episode<'py> = (bool, Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyclass(frozen, eq, module = "whilst._native")]
#[derive(Debug, PartialEq)]
pub struct Match(pub whilst::Match);

#[pymethods]
impl Match {
    fn id(&self) -> Option<u64> {
        self.0.id()
    }

    fn rule(&self) -> &str {
        self.0.rule()
    }

    fn at<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.at().into())
    }

    fn late(&self) -> bool {
        self.0.is_late()
    }

    fn replaces(&self) -> Option<u64> {
        self.0.replaces()
    }

    /// Whether it has ended, its key, and when it began.
    fn episode<'py>(&self, py: Python<'py>) -> PyResult<Option<Episode<'py>>> {
        let Some(episode) = self.0.episode() else { return Ok(None) };
        Ok(Some((episode.has_ended(), to_python(py, &episode.key().into())?, to_python(py, &episode.began().into())?)))
    }

    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.metadata())
    }

    fn bindings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        dict(py, self.0.bindings())
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Option<String>, Bound<'py, PyAny>)>> {
        self.0.outputs().map(|sent| Ok((sent.target().map(str::to_owned), to_python(py, &sent.value())?))).collect()
    }

    fn inserted<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.0.inserted().map(|record| record_to_python(py, &record)).collect()
    }

    fn json(&self) -> String {
        self.0.to_string()
    }
}

#[pyclass(frozen, eq, module = "whilst._native")]
#[derive(Debug, PartialEq)]
pub struct Retraction(pub whilst::Retraction);

#[pymethods]
impl Retraction {
    fn id(&self) -> u64 {
        self.0.id()
    }

    fn retracts(&self) -> u64 {
        self.0.retracts()
    }

    fn was(&self) -> Match {
        Match(self.0.was().clone())
    }

    fn json(&self) -> String {
        self.0.to_string()
    }
}

#[derive(Debug, IntoPyObject)]
pub enum Line {
    Match(Match),
    Retraction(Retraction),
}

impl From<Change> for Line {
    fn from(change: Change) -> Line {
        match change {
            Change::Gained(found) => Line::Match(Match(found)),
            Change::Lost(retraction) => Line::Retraction(Retraction(retraction)),
        }
    }
}
