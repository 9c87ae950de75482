//! The columns of a table of matches or of events.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use whilst::{BindingType, Episode, Match, Record, Rules, TypeInfo, Value, ValueType};

use crate::decode::{DELETED_KEY, SEQ_KEY, SOURCES_KEY, STREAM_KEY};
use crate::error::{Error, Result};

/// A variable of one of these names keeps its `$`, as in CSV, which has more columns.
const RESERVED: [&str; 6] = ["change", "rule", "at", "late", "outputs", "inserted"];
/// Before the name of a rule's metadata, which then stands among its variables. None of those has a dot.
const METADATA: &str = "metadata.";
/// These stand among the variables too. The key is JSON text.
const EPISODE: [(&str, BindingType); 3] = [("episode.state", TEXT), ("episode.key", TEXT), ("episode.began", DATE)];
const TEXT: BindingType = BindingType::Scalar(ValueType::String);
const LONG: BindingType = BindingType::Scalar(ValueType::Long);
const DATE: BindingType = BindingType::Scalar(ValueType::Date);

/// Each rule with its variables, and each of those with the types that it can have.
type Shapes = Vec<(String, Vec<(String, Vec<BindingType>)>)>;

/// The names and types of a table's columns.
///
/// A match has `rule`, `at`, a column `x` for a plain variable `$x`, and `o.@seq`, `o.ts` and so on for an event `$o`.
/// Where one name has several types, each has its column, as `x:long` and `x:String`. A rule's `@severity` is
/// `metadata.severity`, and `@resolve` adds `episode.state`, `episode.key` and `episode.began`.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub(super) columns: Vec<(String, BindingType)>,
    /// By rule and then by variable, a place for each type that the variable can have.
    rules: HashMap<String, Vec<(String, Vec<Place>)>>,
    /// For a table of records, a place for each type.
    types: HashMap<String, Place>,
    /// For a table of facts with a key, the column that marks deletions.
    deleted: Option<usize>,
    /// By type, the column of `@sources` and what its first row is to have there.
    sources: HashMap<String, (usize, String)>,
    /// Whether the first columns are `id`, `rule`, `at` and `late`, and not just `rule` and `at`.
    is_stored: bool,
    /// Whether the last two columns are `outputs` and `inserted`.
    has_actions: bool,
    has_metadata: bool,
    has_episodes: bool,
}

#[derive(Debug, Clone)]
struct Place {
    ty: BindingType,
    /// Of the name of a record's type, if the variable can have another type too.
    type_column: Option<usize>,
    /// One for a plain value. For a record, one for each of its [`parts`], with the name of that.
    columns: Vec<(String, usize)>,
}

impl Layout {
    /// For a replay of the rules, or for the query of this name. It does not depend on what matches.
    pub fn of_run(rules: &Rules, query: Option<&str>) -> Layout {
        let run = || rules.iter().filter(|rule| query.map_or(!rule.is_query(), |name| rule.name() == name));
        let shapes = run().map(|rule| {
            let variables = rule.bindings().iter().map(|name| (name.clone(), rule.binding_types(name)));
            let metadata =
                named(rule.metadata()).map(|(name, value)| (name.into(), Vec::from_iter(type_of(&value, &[]))));
            let episode = EPISODE.into_iter().filter(|_| query.is_none() && rule.resolves());
            let episode = episode.map(|(name, ty)| (name.to_owned(), vec![ty]));
            (rule.name().to_owned(), episode.chain(metadata).chain(variables).collect())
        });
        Layout::of_shapes(shapes.collect(), false, query.is_none() && run().any(|rule| rule.has_action()))
    }

    /// For these matches of a monitor, whose rules may have changed between them. It adds `id` and `late`.
    ///
    /// # Errors
    /// The first error among the matches.
    pub fn of_matches(matches: impl IntoIterator<Item = whilst::Result<Match>>, types: &[TypeInfo]) -> Result<Layout> {
        fn entry<'a, T>(entries: &'a mut Vec<(String, Vec<T>)>, name: &str) -> &'a mut Vec<T> {
            let place = entries.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
                entries.push((name.to_owned(), Vec::new()));
                entries.len() - 1
            });
            &mut entries[place].1
        }
        let (mut shapes, mut has_actions, mut blank_lists) = (Shapes::new(), false, HashSet::default());
        for found in matches {
            let found = found?;
            has_actions |= found.outputs().len() + found.inserted().len() > 0;
            let variables = entry(&mut shapes, found.rule());
            for (name, value) in values(&found) {
                let known = entry(variables, &name);
                if !known.iter().any(|ty| fits(&value, ty)) {
                    match type_of(&value, types) {
                        Some(ty) => {
                            if !known.iter_mut().any(|known| merge(known, &ty)) {
                                known.push(ty);
                            }
                        }
                        None if name == EPISODE[2].0 => known.push(DATE),
                        None if value == Value::Null => {}
                        None => drop(blank_lists.insert((found.rule().to_owned(), name.into_owned()))),
                    }
                }
            }
        }
        // What no match has shown the type of is text.
        for (rule, variables) in &mut shapes {
            for (name, known) in variables {
                let has_list = known.iter().any(|ty| matches!(ty, BindingType::List(_)));
                if !has_list && blank_lists.contains(&(rule.clone(), name.clone())) {
                    known.push(BindingType::List(Box::new(TEXT)));
                }
                known.extend(known.is_empty().then_some(TEXT));
            }
        }
        Ok(Layout::of_shapes(shapes, true, has_actions))
    }

    /// For events or facts of these types: `@type`, `@stream`, `@seq`, the fields, and with a `@key` also `@deleted`.
    /// Such a file can be loaded again.
    pub fn of_records(types: &[TypeInfo]) -> Layout {
        let mut layout = Layout::default();
        let type_column = Some(layout.column("@type".to_owned(), TEXT));
        layout.column(STREAM_KEY.to_owned(), TEXT);
        layout.column(SEQ_KEY.to_owned(), LONG);
        for info in types {
            let columns = parts(info).map(|(part, ty)| (part.to_owned(), layout.column(part.to_owned(), ty))).collect();
            let place = Place { ty: BindingType::Record(info.clone()), type_column, columns };
            layout.types.insert(info.name().to_owned(), place);
        }
        layout.tell_apart();
        let has_keys = types.iter().flat_map(TypeInfo::fields).any(|field| field.is_key());
        layout.deleted =
            has_keys.then(|| layout.column(DELETED_KEY.to_owned(), BindingType::Scalar(ValueType::Boolean)));
        layout
    }

    /// For records: the first row of this type has [these sources](crate::sources_for_export), in a column `@sources`.
    #[must_use]
    pub fn with_sources(mut self, type_name: &str, sources: String) -> Layout {
        let column = self.column(SOURCES_KEY.to_owned(), TEXT);
        self.sources.insert(type_name.to_owned(), (column, sources));
        self
    }

    fn of_shapes(shapes: Shapes, is_stored: bool, has_actions: bool) -> Layout {
        let has = |prefix| shapes.iter().flat_map(|(_, names)| names).any(|(name, _)| name.starts_with(prefix));
        let (has_metadata, has_episodes) = (has(METADATA), has("episode."));
        let mut layout = Layout { is_stored, has_actions, has_metadata, has_episodes, ..Layout::default() };
        let first = [("id", LONG), ("rule", TEXT), ("at", DATE), ("late", BindingType::Scalar(ValueType::Boolean))];
        let first = if is_stored { &first[..] } else { &first[1..3] };
        layout.columns.extend(first.iter().map(|(name, ty)| ((*name).to_owned(), ty.clone())));
        let mut types: HashMap<&str, Vec<&BindingType>> = HashMap::default();
        for (name, known) in shapes.iter().flat_map(|(_, variables)| variables) {
            types.entry(name).or_default().extend(known);
        }
        types.values_mut().for_each(Vec::dedup);
        for (rule, variables) in &shapes {
            let places = |(name, known): &(String, Vec<BindingType>)| {
                let varies = types[name.as_str()].len() > 1;
                (name.clone(), known.iter().map(|ty| layout.place(name, ty.clone(), varies)).collect())
            };
            let places = variables.iter().map(places).collect();
            layout.rules.insert(rule.clone(), places);
        }
        layout.tell_apart();
        for name in ["outputs", "inserted"].into_iter().filter(|_| has_actions) {
            layout.columns.push((name.to_owned(), BindingType::List(Box::new(TEXT))));
        }
        layout
    }

    fn place(&mut self, name: &str, ty: BindingType, varies: bool) -> Place {
        let BindingType::Record(info) = &ty else {
            let hides = RESERVED.contains(&name) || (self.is_stored && name == "id");
            let name = if hides { format!("${name}") } else { name.to_owned() };
            return Place { columns: vec![(String::new(), self.column(name, ty.clone()))], type_column: None, ty };
        };
        let name = match name {
            "metadata" if self.has_metadata => "$metadata",
            "episode" if self.has_episodes => "$episode",
            _ => name,
        };
        let type_column = varies.then(|| self.column(format!("{name}.@type"), TEXT));
        let columns =
            parts(info).map(|(part, ty)| (part.to_owned(), self.column(format!("{name}.{part}"), ty))).collect();
        Place { ty, type_column, columns }
    }

    fn column(&mut self, name: String, ty: BindingType) -> usize {
        let column = (name, ty);
        self.columns.iter().position(|known| *known == column).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    /// Adds their types to the names of columns that would have the same one.
    fn tell_apart(&mut self) {
        let mut uses: HashMap<String, usize> = HashMap::default();
        self.columns.iter().for_each(|(name, _)| *uses.entry(name.clone()).or_default() += 1);
        for (name, ty) in self.columns.iter_mut().filter(|(name, _)| uses[name] > 1) {
            *name = format!("{name}:{}", spell(ty));
        }
    }

    /// Sets the cells that a match has, in a row of nulls.
    pub(super) fn fill_match(&self, found: &Match, row: &mut [Value]) -> Result<()> {
        let unknown = || Error::argument(format!("the table has no columns for the rule `{}`", found.rule()));
        let variables = self.rules.get(found.rule()).ok_or_else(unknown)?;
        let first = usize::from(self.is_stored);
        (row[first], row[first + 1]) = (found.rule().into(), found.at().into());
        if self.is_stored {
            (row[0], row[3]) = (found.id().map(|id| id as i64).into(), found.is_late().into());
        }
        for (name, value) in values(found).filter(|(_, value)| *value != Value::Null) {
            let mut places = variables.iter().filter(|(known, _)| *known == name).flat_map(|(_, places)| places);
            match (places.find(|place| fits(&value, &place.ty)), value) {
                (Some(place), Value::Record(record)) => place.fill(&record, row),
                (Some(place), value) => row[place.columns[0].1] = value,
                (None, value) => return Err(Error::argument(format!("no column can hold `${name}`: {value}"))),
            }
        }
        if let (true, [.., outputs, inserted]) = (self.has_actions, row) {
            *outputs = Vec::from_iter(found.outputs().map(json)).into();
            *inserted = Vec::from_iter(found.inserted().map(json)).into();
        }
        Ok(())
    }

    /// The same for an event or a fact.
    pub(super) fn fill_record(&mut self, record: &Record, row: &mut [Value]) -> Result<()> {
        let unknown = || Error::argument(format!("the table has no columns for the type `{}`", record.type_name()));
        self.types.get(record.type_name()).ok_or_else(unknown)?.fill(record, row);
        row[1] = record.stream().into();
        if !self.sources.is_empty()
            && let Some((column, sources)) = self.sources.remove(record.type_name())
        {
            row[column] = sources.into();
        }
        self.deleted.into_iter().for_each(|column| row[column] = record.is_deletion().into());
        Ok(())
    }
}

impl Place {
    /// By name, since a stored match has the fields that its type had then.
    fn fill(&self, record: &Record, row: &mut [Value]) {
        self.type_column.into_iter().for_each(|column| row[column] = record.type_name().into());
        row[self.columns[0].1] = cell(record, SEQ_KEY);
        let mut given = record.fields();
        for (part, column) in &self.columns[1..] {
            let next = given.next().filter(|(name, _)| name == part);
            row[*column] = next.map_or_else(|| cell(record, part), |(_, value)| value);
        }
    }
}

fn named<'a>(metadata: impl Iterator<Item = (&'a str, Value)>) -> impl Iterator<Item = (Cow<'a, str>, Value)> {
    metadata.map(|(name, value)| (format!("{METADATA}{name}").into(), value))
}

/// Its episode, its metadata and its variables.
fn values(found: &Match) -> impl Iterator<Item = (Cow<'_, str>, Value)> {
    let cells = |episode: Episode<'_>| {
        [if episode.has_ended() { "ended" } else { "open" }.into(), json(episode.key()), episode.began().into()]
    };
    let episode =
        found.episode().into_iter().flat_map(move |it| EPISODE.map(|(name, _)| name.into()).into_iter().zip(cells(it)));
    episode.chain(named(found.metadata())).chain(found.bindings().map(|(name, value)| (name.into(), value)))
}

fn json(value: impl serde::Serialize) -> Value {
    serde_json::to_string(&value).ok().into()
}

/// The name and type of each of the cells of a record.
pub fn parts(info: &TypeInfo) -> impl Iterator<Item = (&str, BindingType)> {
    let fields = info.members().into_iter().map(|member| (member.name, BindingType::from(&member)));
    [(SEQ_KEY, LONG)].into_iter().chain(fields)
}

pub fn cell(record: &Record, part: &str) -> Value {
    if part == SEQ_KEY { record.seq().map(|seq| seq as i64).into() } else { record.get(part).unwrap_or(Value::Null) }
}

/// The type that a value shows. A null shows none, nor does a list with nothing but nulls.
fn type_of(value: &Value, types: &[TypeInfo]) -> Option<BindingType> {
    Some(match value {
        Value::Boolean(_) => BindingType::Scalar(ValueType::Boolean),
        Value::Long(_) => LONG,
        Value::Double(_) => BindingType::Scalar(ValueType::Double),
        Value::Decimal(_) => BindingType::Scalar(ValueType::Decimal),
        Value::Date(_) => DATE,
        Value::String(_) => TEXT,
        Value::List(items) => {
            let mut shown = items.iter().filter_map(|item| type_of(item, types));
            let mut item = shown.next()?;
            shown.take_while(|other| merge(&mut item, other)).count();
            BindingType::List(Box::new(item))
        }
        Value::Object(members) => {
            // What shows no type is text, so that it has its place.
            let blank = |value: &Value| matches!(value, Value::List(_)).then(|| BindingType::List(Box::new(TEXT)));
            let shown = |value| type_of(value, types).or_else(|| blank(value));
            BindingType::Object(members.iter().filter_map(|(name, it)| Some((name.to_string(), shown(it)?))).collect())
        }
        Value::Record(record) => BindingType::Record(types.iter().find(|it| it.name() == record.type_name())?.clone()),
        _ => return None,
    })
}

/// Adds the members that another object has shown. False, with nothing changed, if the two differ otherwise.
fn merge(known: &mut BindingType, more: &BindingType) -> bool {
    match (known, more) {
        (BindingType::List(known), BindingType::List(more)) => merge(known, more),
        (BindingType::Object(known), BindingType::Object(more)) => {
            let mut all = known.clone();
            let agrees = more.iter().all(|(name, ty)| match all.iter().position(|(known, _)| known == name) {
                Some(place) => merge(&mut all[place].1, ty),
                None => {
                    all.push((name.clone(), ty.clone()));
                    true
                }
            });
            agrees.then(|| *known = all).is_some()
        }
        (known, more) => known == more,
    }
}

fn fits(value: &Value, ty: &BindingType) -> bool {
    match (value, ty) {
        (Value::Null, _)
        | (Value::Boolean(_), BindingType::Scalar(ValueType::Boolean))
        | (Value::Long(_), BindingType::Scalar(ValueType::Long))
        | (Value::Double(_), BindingType::Scalar(ValueType::Double))
        | (Value::Decimal(_), BindingType::Scalar(ValueType::Decimal))
        | (Value::Date(_), BindingType::Scalar(ValueType::Date))
        | (Value::String(_), BindingType::Scalar(ValueType::String)) => true,
        (Value::List(items), BindingType::List(item)) => items.iter().all(|value| fits(value, item)),
        (Value::Object(entries), BindingType::Map(item)) => entries.iter().all(|(_, value)| fits(value, item)),
        (Value::Object(given), BindingType::Object(members)) => given.iter().all(|(name, value)| {
            *value == Value::Null || members.iter().any(|(known, ty)| **known == **name && fits(value, ty))
        }),
        (Value::Record(record), BindingType::Record(info)) => record.type_name() == info.name(),
        _ => false,
    }
}

fn spell(ty: &BindingType) -> String {
    match ty {
        BindingType::Scalar(ty) => ty.to_string(),
        BindingType::Record(info) => info.name().to_owned(),
        BindingType::List(item) => format!("List<{}>", spell(item)),
        BindingType::Map(item) => format!("Map<String, {}>", spell(item)),
        BindingType::Object(members) => {
            format!(
                "{{{}}}",
                Vec::from_iter(members.iter().map(|(name, ty)| format!("{name} {}", spell(ty)))).join(", ")
            )
        }
        other => format!("{other:?}"),
    }
}
