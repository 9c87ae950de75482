//! One match of a monitor, which `whilst._match` wraps.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::value::{dict, record_to_python, to_python};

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
