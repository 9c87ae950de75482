//! Which type and stream a row goes to.

use std::sync::{Arc, Mutex, PoisonError};

use regex::bytes::Regex;
use whilst::{FieldInfo, Rules, TypeInfo};

use super::field::sources_of;
use super::naming::type_name;
use super::nested::listed_fields;
use crate::frame::{LINE, Rows, Wanted, simplify};
use crate::options::{InputFormat, Options};
use crate::source::Input;

pub const TYPE_KEY: &str = "@type";
pub const STREAM_KEY: &str = "@stream";
pub const SEQ_KEY: &str = "@seq";
pub const SOURCES_KEY: &str = "@sources";
pub const DELETED_KEY: &str = "@deleted";
const DEFAULT_STREAM: &str = "DEFAULT";

/// The types that rows can have, and the rules that will read them.
#[derive(Debug, Clone)]
pub struct Catalogue {
    pub types: Vec<TypeInfo>,
    pub rules: Option<Rules>,
    /// The names of the types that were inferred, and that grow with their inputs.
    pub inferred: Vec<String>,
    /// How often the rules have been reloaded, or a field has become text.
    pub edition: u64,
    /// The type that was the only one before a reload. Rows that name none go on having it.
    pub usual: Option<String>,
}

/// The latest catalogue of a feed, which its reading thread takes up between two loads.
#[derive(Debug, Clone)]
pub struct Latest(Arc<Mutex<Arc<Catalogue>>>);

impl Latest {
    pub fn new(catalogue: Catalogue) -> Self {
        Latest(Arc::new(Mutex::new(Arc::new(catalogue))))
    }

    pub fn get(&self) -> Arc<Catalogue> {
        Arc::clone(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn set(&self, catalogue: Catalogue) {
        self.update(|_| catalogue);
    }

    /// Puts the next edition in its place, and gives that.
    pub fn update(&self, next: impl FnOnce(&Catalogue) -> Catalogue) -> Arc<Catalogue> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *latest = Arc::new(Catalogue { edition: latest.edition + 1, ..next(&latest) });
        Arc::clone(&latest)
    }
}

/// Whether a column says where its row goes, and so is no field.
pub fn is_label(column: &str) -> bool {
    [TYPE_KEY, STREAM_KEY, SEQ_KEY, SOURCES_KEY].contains(&column)
}

/// Whether rows with these columns were written by `whilst events`.
pub fn is_export(columns: &[String]) -> bool {
    [TYPE_KEY, SEQ_KEY].iter().all(|key| columns.iter().any(|column| column == key))
}

/// Fields, each with the key that filled it.
pub type Sources = Vec<(String, String)>;

/// Those that the present row of an export states.
pub fn sources_in(rows: &Rows) -> Sources {
    let column = rows.columns().iter().position(|column| column == SOURCES_KEY);
    column.and_then(|column| serde_json::from_slice(rows.row().cell(column).bytes).ok()).unwrap_or_default()
}

impl Catalogue {
    pub fn is_inferred(&self, info: &TypeInfo) -> bool {
        self.inferred.iter().any(|name| name == info.name())
    }

    /// The type of this name, or the only one whose name differs just in case and separators, or the one that would be
    /// inferred under it.
    pub fn find(&self, name: &str) -> Option<&TypeInfo> {
        let alike = || only(self.types.iter().filter(|info| simplify(info.name()) == simplify(name)));
        let inferred = || {
            let name = Some(name).filter(|name| !name.is_empty()).map(type_name)?;
            self.types.iter().find(|info| info.name() == name)
        };
        self.types.iter().find(|info| info.name() == name).or_else(alike).or_else(inferred)
    }

    /// The type of an input's rows that name none themselves.
    pub fn type_of(&self, input: &Input) -> Option<TypeInfo> {
        if let Some(name) = &input.type_name {
            return self.find(name).cloned();
        }
        let named = |stem: &str| self.find(stem).or_else(|| self.find(stem.strip_suffix('s')?));
        let by_stem = input.stem().and_then(named).or_else(|| named(input.name_of_series()?));
        by_stem.or_else(|| self.usual_type()).cloned()
    }

    fn usual_type(&self) -> Option<&TypeInfo> {
        // A type that another holds describes a part of a row.
        let held: Vec<&str> = self.types.iter().flat_map(TypeInfo::fields).filter_map(FieldInfo::held_type).collect();
        let is_whole = |info: &TypeInfo| info.is_event() || !held.contains(&info.name());
        let declared = || only(self.rules.as_ref()?.declared_types().into_iter().filter(is_whole));
        let usual = self.usual.as_ref().and_then(|name| self.find(name)).or_else(|| self.find(declared()?.name()));
        usual.or_else(|| only(self.types.iter().filter(|info| is_whole(info))))
    }

    /// The one that follows it when the rules are reloaded.
    pub fn next(&self, types: Vec<TypeInfo>, rules: &Rules, inferred: Vec<String>) -> Catalogue {
        let usual = self.usual_type().map(|info| info.name().to_owned());
        Catalogue { types, rules: Some(rules.clone()), inferred, edition: self.edition + 1, usual }
    }

    /// The stream of a type's rows that name none themselves.
    pub fn stream_of(&self, info: &TypeInfo) -> &str {
        default_stream(self.rules.as_ref(), info.name())
    }

    /// The names of the types, for a message.
    pub fn choices(&self) -> String {
        match self.types.iter().map(TypeInfo::name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "no type is declared".to_owned(),
            names => format!("the types are {names}"),
        }
    }

    /// The columns of an input that could fill a field.
    pub fn wanted(&self, input: &Input, options: &Options) -> Wanted {
        let usual = self.type_of(input);
        let types = if input.type_name.is_some() { usual.as_slice() } else { &self.types };
        let fields = types.iter().flat_map(|info| info.fields().zip(listed_fields(info)));
        let fields = fields.filter_map(|(field, is_listed)| (!is_listed).then_some(field));
        let names = fields.flat_map(|field| field.source().iter().map(String::as_str).chain([field.name()]));
        let from_line = |field| sources_of(field, InputFormat::Text) == [LINE];
        let lined =
            usual.as_ref().filter(|info| info.fields().any(from_line) && info.timestamp().is_none_or(from_line));
        let names = names.chain([options.type_field.as_str(), STREAM_KEY, SEQ_KEY, DELETED_KEY]);
        let mut wanted = Wanted::only(names, lined.is_some());
        wanted.takes_more = types.iter().any(|info| self.is_inferred(info));
        if let Some(info) = &usual {
            let own = |field: FieldInfo<'_>| {
                let sources = sources_of(field, InputFormat::Text).into_iter().filter(|_| field.compute().is_none());
                sources.map(str::to_owned).collect::<Vec<_>>()
            };
            wanted.sources = info.fields().flat_map(own).collect();
            wanted.time_sources = info.timestamp().map(own).unwrap_or_default();
        }
        if let Some(info) = lined {
            let is_from_line =
                |field: FieldInfo<'_>| field.compute().is_some() || sources_of(field, InputFormat::Text) == [LINE];
            wanted.reads_only_lines = info.timestamp().is_some() || info.fields().all(is_from_line);
            wanted.time_in_line = info.timestamp().and_then(|field| Regex::new(field.extract()?).ok());
        }
        wanted
    }
}

/// The stream of rows that name none: the one entry point from which the rules read their type, or else `DEFAULT`.
pub fn default_stream<'a>(rules: Option<&'a Rules>, type_name: &str) -> &'a str {
    rules.and_then(|rules| only(rules.streams(type_name))).unwrap_or(DEFAULT_STREAM)
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
