//! Sending each row of one file to its route, and saying what was left over.

use std::sync::Arc;

use foldhash::HashMap;
use whilst::{TypeInfo, ValueType};

use super::catalogue::{Catalogue, SEQ_KEY, SOURCES_KEY, STREAM_KEY, is_export, sources_in};
use super::fault::Fault;
use super::field::{Dialect, FieldReader, NewColumns, Source, numbers_of};
use super::nested::has_members;
use super::route::Route;
use crate::error::{Error, Result, shorten};
use crate::frame::{Rows, nearest};
use crate::notice::Notices;
use crate::options::{Options, Setting};
use crate::source::Input;

const MAX_ROUTES: usize = 10_000;
const LISTED_COLUMNS: usize = 12;

/// A failure stops the reading. A fault concerns one row.
pub type Routed = Result<Result<usize, Box<Fault>>>;

pub struct Router {
    pub routes: Vec<Route>,
    catalogue: Arc<Catalogue>,
    input: Input,
    options: Options,
    notices: Notices,
    usual_type: Option<TypeInfo>,
    dialect: Dialect,
    type_label: Source,
    stream_label: Source,
    /// How many of the columns have been looked at.
    bound: usize,
    /// The route of every row, while no column can say otherwise.
    only_route: Option<usize>,
    /// By the type and the stream as a row spells them.
    by_labels: HashMap<Vec<u8>, usize>,
    by_names: HashMap<(String, String), usize>,
    labels: Vec<u8>,
    /// After a reload: the routes that have a successor, and by type the stream that a file goes on feeding.
    retired: Vec<usize>,
    kept_streams: HashMap<String, String>,
}

impl Router {
    /// For rows whose first has been read, since JSON shows its columns only then.
    pub fn new(catalogue: Arc<Catalogue>, input: &Input, options: &Options, notices: &Notices, rows: &Rows) -> Self {
        Router {
            routes: Vec::new(),
            usual_type: catalogue.type_of(input),
            catalogue,
            input: input.clone(),
            options: options.clone(),
            notices: notices.clone(),
            dialect: Dialect {
                format: rows.format(),
                numbers: numbers_of(rows, options),
                has_commas: rows.delimiter() == Some(b','),
                dates: options.dates,
                exported: is_export(rows.columns()),
                is_typed: input.type_name.is_some(),
            },
            type_label: Source::new(&options.type_field),
            stream_label: Source::new(STREAM_KEY),
            bound: 0,
            only_route: None,
            by_labels: HashMap::default(),
            by_names: HashMap::default(),
            labels: Vec::new(),
            retired: Vec::new(),
            kept_streams: HashMap::default(),
        }
    }

    /// The route of the present row.
    #[inline]
    pub fn route(&mut self, rows: &Rows) -> Routed {
        match self.only_route {
            Some(route) if self.bound == rows.columns().len() => Ok(Ok(route)),
            _ => self.route_by_labels(rows),
        }
    }

    fn route_by_labels(&mut self, rows: &Rows) -> Routed {
        if self.bound < rows.columns().len() {
            self.bind(rows).map_err(|reason| self.refuse(&reason))?;
        }
        let (type_label, stream_label) = (self.type_label.cell(rows.row()), self.stream_label.cell(rows.row()));
        self.labels.clear();
        self.labels.extend_from_slice(type_label.bytes);
        self.labels.push(0xff);
        self.labels.extend_from_slice(stream_label.bytes);
        let route = match self.by_labels.get(&self.labels) {
            Some(&route) => route,
            None => {
                let [type_label, stream_label] =
                    [type_label, stream_label].map(|cell| String::from_utf8_lossy(cell.bytes));
                match self.find_route(rows, &type_label, &stream_label)? {
                    Ok(route) => *self.by_labels.entry(self.labels.clone()).or_insert(route),
                    fault => return Ok(fault),
                }
            }
        };
        let has_labels = !(self.type_label.columns.is_empty() && self.stream_label.columns.is_empty());
        self.only_route = (!has_labels).then_some(route);
        Ok(Ok(route))
    }

    fn bind(&mut self, rows: &Rows) -> Result<(), String> {
        let new = NewColumns::from(rows, std::mem::replace(&mut self.bound, rows.columns().len()));
        self.only_route = None;
        self.type_label.bind(rows, &new, &|_, _| true)?;
        self.stream_label.bind(rows, &new, &|_, _| true)?;
        self.routes.iter_mut().try_for_each(|route| route.bind(rows, &new))
    }

    #[cold]
    fn find_route(&mut self, rows: &Rows, type_label: &str, stream_label: &str) -> Routed {
        let info = match self.type_of_row(rows, type_label)? {
            Ok(info) => info,
            Err(fault) => return Ok(Err(fault)),
        };
        let labelled = Some(stream_label).filter(|label| !label.is_empty());
        let kept = self.kept_streams.get(info.name()).map(String::as_str);
        let stream =
            self.input.stream.as_deref().or(labelled).or(kept).unwrap_or_else(|| self.catalogue.stream_of(&info));
        let names = (info.name().to_owned(), stream.to_owned());
        if let Some(&known) = self.by_names.get(&names) {
            return Ok(Ok(known));
        }
        if self.routes.len() == MAX_ROUTES {
            return Ok(Err(Fault::of_row(format!("an input can feed at most {MAX_ROUTES} streams"))));
        }
        let route = self.new_route(rows, info, &names.1)?;
        self.by_names.insert(names, self.routes.len());
        self.routes.push(route);
        Ok(Ok(self.routes.len() - 1))
    }

    fn new_route(&self, rows: &Rows, info: TypeInfo, stream: &str) -> Result<Route> {
        let is_inferred = self.catalogue.is_inferred(&info);
        let mut route = Route::new(info, stream, self.dialect, is_inferred, &self.options)?;
        route.sources = sources_in(rows);
        route.bind(rows, &NewColumns::from(rows, 0)).map_err(|reason| self.refuse(&reason))?;
        self.check_header(rows, &route).map(|()| route)
    }

    /// Takes up reloaded rules. A route whose type has changed gets a successor, since it may hold rows of this load.
    /// Gives each such pair.
    #[cold]
    pub fn reload(&mut self, catalogue: Arc<Catalogue>, rows: &Rows) -> Result<Vec<(usize, usize)>> {
        if self.bound < rows.columns().len() {
            self.bind(rows).map_err(|reason| self.refuse(&reason))?;
        }
        let before = std::mem::replace(&mut self.catalogue, catalogue);
        let usual = self.usual_type.as_ref().and_then(|info| self.catalogue.find(info.name())).cloned();
        self.usual_type = usual.or_else(|| self.catalogue.type_of(&self.input));
        (self.only_route, self.by_labels) = (None, HashMap::default());
        let (file, mut successions) = (self.input.label(), Vec::new());
        for (names, index) in self.by_names.clone() {
            let (old, Some(info)) = (&self.routes[index], self.catalogue.find(&names.0).cloned()) else { continue };
            // A file's position is kept by stream, so the next start gives the new stream all of its rows.
            let (then, now) = (before.stream_of(&info), self.catalogue.stream_of(&info));
            if then != now && then == names.1 && self.input.stream.is_none() && rows.window().file().is_some() {
                self.kept_streams.entry(names.0.clone()).or_insert_with(|| then.to_owned());
                let name = info.name();
                self.notices.warn(format!("{file} feeds {name} on the stream {then}, not {now}, until a restart"));
            }
            if old.info == info && old.is_inferred == self.catalogue.is_inferred(&info) {
                continue;
            }
            match self.new_route(rows, info, &names.1) {
                Ok(route) => {
                    successions.push((index, self.routes.len()));
                    self.by_names.insert(names, self.routes.len());
                    self.routes.push(route);
                }
                Err(error) => self.notices.warn(format!("{error}\nIt is read as before until a restart.")),
            }
        }
        Ok(successions)
    }

    /// Hands on what a route has learnt of how the cells of its unchanged fields are written, and retires it.
    pub fn hand_over(&mut self, from: usize, to: usize) {
        let Ok([old, new]) = self.routes.get_disjoint_mut([from, to]) else { return };
        let is_same = old.info.fields().zip(new.info.fields()).map(|(then, now)| then == now);
        for ((then, now), _) in old.fields.iter_mut().zip(&mut new.fields).zip(is_same).filter(|(_, same)| *same) {
            std::mem::swap(&mut then.parser.dates, &mut now.parser.dates);
            std::mem::swap(&mut then.parser.numbers, &mut now.parser.numbers);
            now.filled = then.filled;
        }
        self.retired.push(from);
    }

    /// Gives a route its type as it has grown.
    pub fn adopt(&mut self, route: usize, info: TypeInfo, rows: &Rows) -> Result<()> {
        self.routes[route].adopt(info, rows).map_err(|reason| self.refuse(&reason))
    }

    fn type_of_row(&self, rows: &Rows, label: &str) -> Result<Result<TypeInfo, Box<Fault>>> {
        let key = &self.type_label.name;
        let fault = |value: Option<&str>, reason: &str| {
            let reason = format!("{reason}; {}", self.catalogue.choices());
            Box::new(Fault { field: Some(key.clone()), value: value.map(str::to_owned), reason, can_skip: true })
        };
        let named = self.catalogue.find(label);
        match &self.usual_type {
            Some(given) if self.input.type_name.is_some() || label.is_empty() => {
                if let Some(named) = named.filter(|named| named.name() != given.name()) {
                    let (file, named, given) = (self.input.label(), named.name(), given.name());
                    self.notices.warn_once(&file, format!("rows whose {key} is {named} are stored as {given}"));
                }
                Ok(Ok(given.clone()))
            }
            _ if !label.is_empty() => Ok(named.cloned().ok_or_else(|| fault(Some(label), "there is no such type"))),
            _ if !self.type_label.columns.is_empty() => Ok(Err(fault(None, "the row names no type"))),
            // A later row may bring the key.
            _ if rows.has_own_keys() => {
                let [given, field] = [Setting::Type(None), Setting::TypeField].map(|it| self.options.name_of(it));
                Ok(Err(fault(None, &format!("the row names no type: write {given}, or name its key with {field}"))))
            }
            _ => Err(Error::argument(format!(
                "{} names no type: write {}, or name the column that holds it with {}; {}",
                self.input.label(),
                self.options.name_of(Setting::Type(Some(self.input.label()))),
                self.options.name_of(Setting::TypeField),
                self.catalogue.choices()
            ))),
        }
    }

    /// A header without the time, or without any field, would make every row bad or empty.
    fn check_header(&self, rows: &Rows, route: &Route) -> Result<()> {
        let lacks_all = !route.fields.is_empty() && route.fields.iter().all(|field| field.missing_source().is_some());
        let needed = route.time_fields().find(|field| route.missing_source(field).is_some());
        match needed.or(route.fields.first().filter(|_| lacks_all && self.type_label.columns.is_empty())) {
            Some(field) if !rows.has_own_keys() => {
                let columns = list(rows.columns().iter().map(String::as_str).collect());
                Err(self.refuse(&format!("{}\nIts header has: {columns}", self.unfilled(rows, route, field))))
            }
            _ => Ok(()),
        }
    }

    fn refuse(&self, reason: &str) -> Error {
        Error::input(format!("{}: {reason}", self.input.label()))
    }

    /// Says what was guessed about the way that cells are written.
    pub fn report_guesses(&self, rows: &Rows) {
        let file = self.input.label();
        for field in self.routes.iter().flat_map(|route| &route.fields) {
            for guess in field.parser.dates.guesses() {
                self.notices.warn_once(&file, format!("field `{}`: {guess}", field.name));
            }
        }
        if let Some(encoding) = rows.guessed_encoding() {
            let setting = self.options.name_of(Setting::Encoding);
            self.notices.warn_once(
                &file,
                format!("text that is not UTF-8 is read as {}; {setting} names another", encoding.name()),
            );
        }
    }

    /// Says which fields got no value, and which columns went nowhere.
    pub fn report_leftovers(&self, rows: &Rows) {
        let file = self.input.label();
        let in_use = self.routes.iter().enumerate().filter(|(index, _)| !self.retired.contains(index));
        for (_, route) in in_use.filter(|(_, route)| route.ever_took) {
            // Its fields were not asked for, so an input need not fill them all.
            let is_plain = route.info.fields().map(|it| !has_members(&it.value_type()) && !it.name().contains('@'));
            let fields = route.fields.iter().zip(is_plain).filter_map(|(field, is_plain)| is_plain.then_some(field));
            for field in fields.filter(|field| !(field.filled || route.is_inferred)) {
                self.notices.warn_once(&file, self.unfilled(rows, route, field));
            }
        }
        let inner = self.routes.iter().flat_map(|route| {
            route.nests.unread().iter().map(|(field, key)| format!("{}.{key}", route.fields[*field].name))
        });
        let (inner, mut unused) = (Vec::from_iter(inner), self.unused_columns(rows));
        unused.extend(inner.iter().map(String::as_str));
        if !unused.is_empty() && self.routes.iter().any(|route| route.ever_took && !route.is_inferred) {
            self.notices.note_once(&file, format!("not stored: {}", list(unused)));
        }
    }

    fn unfilled(&self, rows: &Rows, route: &Route, field: &FieldReader) -> String {
        let subject = format!("field `{}` of {}", field.name, route.info.name());
        let Some(name) = field.missing_source() else { return format!("{subject} is null in every row") };
        let mut unused = self.unused_columns(rows);
        unused.retain(|column| !route.fields.iter().any(|field| field.sources.iter().any(|s| s.name == *column)));
        match nearest(name, unused) {
            Some(near) => {
                // Inside an object, `@source` names a key of that.
                let outer = field.name.rfind('.').and_then(|dot| route.info.field(&field.name[..dot]));
                let path = outer.map(|outer| outer.source().first().map_or(outer.name(), String::as_str));
                let key = path.and_then(|path| near.strip_prefix(path)?.strip_prefix('.')).unwrap_or(near);
                format!("no column `{name}` fills {subject}; if `{near}` is meant, add @source({key:?})")
            }
            None => format!("no column `{name}` fills {subject}"),
        }
    }

    fn unused_columns<'a>(&self, rows: &'a Rows) -> Vec<&'a str> {
        let fields = self.routes.iter().flat_map(|route| &route.fields);
        let sources = fields.flat_map(|field| &field.sources).chain([&self.type_label, &self.stream_label]);
        let marks = self.routes.iter().filter_map(|route| Some(&route.deleted.as_ref()?.0));
        let used: Vec<&String> =
            sources.flat_map(|source| &source.columns).chain(marks).map(|&at| &rows.columns()[at]).collect();
        let leads_to = |column: &str, inner: &str| inner.strip_prefix(column).is_some_and(|rest| rest.starts_with('.'));
        let fields = self.routes.iter().flat_map(|route| route.info.fields().zip(&route.fields));
        let whole = fields.filter(|(info, _)| info.value_type() != ValueType::Object).flat_map(|(_, it)| &it.sources);
        let whole = Vec::from_iter(whole.flat_map(|source| &source.columns).map(|&at| &rows.columns()[at]));
        let is_used = |column: &String| {
            used.iter().any(|used| *used == column || leads_to(column, used))
                || whole.iter().any(|outer| leads_to(outer, column))
        };
        let unused = rows.columns().iter().filter(|column| {
            !(column.is_empty() || [SEQ_KEY, SOURCES_KEY].contains(&column.as_str()) || is_used(column))
        });
        unused.map(String::as_str).collect()
    }
}

fn list(names: Vec<&str>) -> String {
    let shown: Vec<_> = names.iter().take(LISTED_COLUMNS).map(|name| shorten(name, 40)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
