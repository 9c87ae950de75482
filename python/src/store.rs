//! An open store.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use arrow_pyarrow::{PyArrowType, Table};
use pyo3::prelude::*;
use whilst::{Columns, FieldInfo, Session, Target, Timestamp, TypeInfo};

use crate::failure::{Failure, Finding, Result, findings};
use crate::found::{Line, Match};
use crate::handle::Handle;
use crate::monitor::{Monitor, MonitorRequest, with_params};
use crate::reading::{Counts, Notices, ReadRequest};
use crate::run::{Answer, Cut, RunRequest};
use crate::signals::{self, interruptible};
use crate::source::Source;
use crate::table;
use crate::value::Plain;

/// As `whilst._values.Field`.
type Field = (String, String, u128, bool, Option<String>);
/// The name, the `@timestamp` field, and all the fields.
type Type = (String, Option<String>, Vec<Field>);

#[pyclass(frozen, module = "whilst._native")]
#[derive(Debug)]
pub struct Store(Handle<whilst::Store>);

#[pymethods]
impl Store {
    /// Without a path it is temporary.
    #[new]
    fn new(py: Python<'_>, path: Option<PathBuf>, mode: &str, busy_timeout: Option<u64>) -> Result<Store> {
        let patience = busy_timeout.map(Duration::from_nanos);
        let builder = patience.into_iter().fold(whilst::Store::builder(), whilst::StoreBuilder::busy_timeout);
        let opened = py.detach(|| match (path, mode) {
            (None, _) => builder.temporary(),
            (Some(path), "create") => builder.create(path),
            (Some(path), "write") => builder.open(path),
            (Some(path), _) => builder.open_read_only(path),
        });
        Ok(Store(Handle::new("store", opened?)))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.0.take()));
    }

    fn path(&self, py: Python<'_>) -> Result<PathBuf> {
        self.work(py, |store| Ok(store.path().to_owned()))
    }

    /// The stored types or, with a source, those that it would leave.
    fn types(&self, py: Python<'_>, source: Option<Source>) -> Result<Vec<Type>> {
        let types = match source {
            Some(source) => self.work(py, |store| Ok(source.against(store)?.types())),
            None => self.work(py, |store| Ok(store.types()?)),
        };
        Ok(types?.iter().map(describe).collect())
    }

    fn declare(&self, py: Python<'_>, source: Source) -> Result<()> {
        self.work(py, |store| Ok(store.declare(&source.against(store)?)?))
    }

    fn check(&self, py: Python<'_>, source: Source) -> Result<Vec<Finding>> {
        self.work(py, |store| Ok(findings(source.against(store)?.warnings())))
    }

    fn explain(&self, py: Python<'_>, source: Source) -> Result<String> {
        self.work(py, |store| Ok(source.against(store)?.explain().to_string()))
    }

    /// Some of the columns are in the table, and the others in `values`.
    fn append(
        &self,
        py: Python<'_>,
        target: (String, String),
        inferred: Option<Source>,
        rows: usize,
        table: PyArrowType<Table>,
        values: Vec<(String, Vec<Plain>)>,
    ) -> Result<(u64, u64)> {
        self.work(py, |store| {
            let inferred = inferred.map(|source| source.compile(Vec::new())).transpose()?;
            let types = inferred.as_ref().map_or_else(|| store.types(), |rules| Ok(rules.types()))?;
            let info = types.iter().find(|info| info.name() == target.0);
            let info = info.ok_or_else(|| Failure::argument(format!("there is no type `{}`", target.0)))?;
            let mut columns = table::add_to(Columns::new().row_count(rows), info, &table.0)?;
            for (name, values) in values {
                columns = columns.values(&name, values.into_iter().map(|value| value.0));
            }
            if let Some(rules) = inferred {
                // A type cannot be taken back, so rows that would be refused must not leave one behind.
                Session::new(&rules)?.columns(target.0.as_str(), columns.clone())?;
                signals::check()?;
                store.declare(&rules)?;
            }
            let mut write = store.write();
            write.columns(Target::new(&target.0).stream(&target.1), columns)?;
            signals::check()?;
            let seqs = write.commit()?.seqs;
            Ok((seqs.start, seqs.end))
        })
    }

    fn ingest(
        &self,
        py: Python<'_>,
        request: ReadRequest,
        source: Option<Source>,
    ) -> Result<(Counts, String, Notices, Vec<Finding>)> {
        self.work(py, |store| request.ingest(store, source.as_ref()))
    }

    fn advance(&self, py: Python<'_>, to: i64, force: bool) -> Result<()> {
        self.work(py, |store| {
            let (mut write, to) = (store.write(), Timestamp::from_nanos(to));
            if force {
                write.force_advance(to)
            } else {
                write.advance(to)
            }
            Ok(write.commit().map(drop)?)
        })
    }

    fn backup(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        self.work(py, |store| Ok(store.backup(path)?))
    }

    fn run(&self, py: Python<'_>, request: RunRequest, slice: Option<String>) -> Result<Answer> {
        let answer = |store: &whilst::Store| {
            let store = store.clone();
            interruptible(move |caller| request.answer(&store, slice.as_deref(), caller))
        };
        self.work(py, answer)
    }

    fn cut(&self, py: Python<'_>, request: RunRequest, count: Option<usize>, workers: usize) -> Result<Cut> {
        self.work(py, |store| request.cut(store, count, workers))
    }

    fn monitor(&self, py: Python<'_>, request: MonitorRequest) -> Result<(Monitor, Vec<Finding>)> {
        self.work(py, |store| request.open(store))
    }

    fn preview(
        &self,
        py: Python<'_>,
        monitor: &str,
        source: Source,
        params: BTreeMap<String, Plain>,
    ) -> Result<String> {
        self.work(py, |store| {
            let edits = with_params(store.monitor(monitor, &source.against(store)?), &params).preview()?;
            Ok(serde_json::to_string(&edits)?)
        })
    }

    fn rule_status(&self, py: Python<'_>, monitor: &str) -> Result<String> {
        self.work(py, |store| Ok(serde_json::to_string(&store.journal(monitor)?.rules()?)?))
    }

    fn matches(&self, py: Python<'_>, monitor: &str, after: u64) -> Result<Vec<Match>> {
        self.work(py, |store| {
            let matches = store.journal(monitor)?.matches(after);
            interruptible(move |caller| {
                matches.take_while(|_| !caller.has_left()).map(|found| Ok(Match(found?))).collect()
            })
        })
    }

    fn open_episodes(&self, py: Python<'_>, monitor: &str) -> Result<Vec<Match>> {
        self.work(py, |store| {
            let journal = store.journal(monitor)?;
            interruptible(move |_| Ok(journal.open_episodes()?.into_iter().map(Match).collect()))
        })
    }

    fn changes(&self, py: Python<'_>, monitor: &str, after: u64) -> Result<Vec<Line>> {
        self.work(py, |store| {
            let changes = store.journal(monitor)?.changes(after);
            interruptible(move |caller| changes.take_while(|_| !caller.has_left()).map(|it| Ok(it?.into())).collect())
        })
    }
}

impl Store {
    fn work<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&whilst::Store) -> Result<T> + Send) -> Result<T> {
        py.detach(|| work(&self.0.with(|store| Ok(store.clone()))?))
    }
}

fn describe(info: &TypeInfo) -> Type {
    let field = |field: FieldInfo<'_>| {
        let holds_time = [info.timestamp(), info.end()].contains(&Some(field));
        let unit = field.unit().unwrap_or(Duration::from_millis(1)).as_nanos();
        let is_time = holds_time || field.unit().is_some();
        (field.name().to_owned(), field.value_type().to_string(), unit, is_time, field.zone().map(str::to_owned))
    };
    let timestamp = info.timestamp().map(|field| field.name().to_owned());
    (info.name().to_owned(), timestamp, info.fields().map(field).collect())
}
