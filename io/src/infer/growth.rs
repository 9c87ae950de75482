//! How a type that was inferred takes what its sample did not show.
//!
//! | A row has | The type |
//! |---|---|
//! | A column that no field reads | Gains a field, inferred from the rows at hand |
//! | A fraction in a `long` | Makes it a `double`, unless that would round a value or a monitor is in the store |
//! | Something else in a `Date` | Gains a text field for that key, since a date does not remember its spelling |
//! | An array for one text or object | Makes a list of the text if arrays are usual, and else keeps them apart, unless rules in force name it |
//! | The first item of a list, which is no text | Makes it a list of the like, unless rules in force name it |
//! | Any other value that its field would change, such as `02134` | Makes it a `String`, unless rules in force name it |
//!
//! None of these changes what the rules in force mean. Each is declared at once, by the thread that reads, and the row is
//! then read again. Rows that are on their way to a commit fit the grown type too.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use whilst::{ErrorKind, Rules, Store, TypeInfo, ValueType};

use super::draft::{Draft, FROM_EXPORT, MAX_FIELDS};
use super::shape::{Kind, renamed, retyped, with_twin};
use crate::decode::cells::{Item, Outgrown};
use crate::decode::nested::{each_with_twins, is_list_of_objects};
use crate::decode::{Catalogue, Latest, Need, Route, Router, SURVEYED_ROWS, is_export};
use crate::error::{Error, Result, shorten};
use crate::frame::{Next, Rows, Spelling};
use crate::notice::Notices;
use crate::options::Options;

/// For how long it is believed that rules need a field as it is. Asking compiles them, and every row may ask.
const REFUSAL_HOLDS: Duration = Duration::from_secs(1);

/// How many stored rows count against making a list of a text, so that one odd row in a followed log does not.
const EARLIER_ROWS: usize = 20;
/// What a position holds for a type that was inferred, and for one that was inferred from an export.
const INFERRED: u8 = 1;
const EXPORTED: u8 = 2;

/// What the readers of one feed share, so that they grow a type in one way.
pub struct Growth {
    store: Store,
    catalogue: Latest,
    options: Options,
    notices: Notices,
    /// The types and fields that must stay a `long`. The store cannot tell while their large values are on their way.
    pinned: Mutex<HashSet<(String, String)>>,
    /// The types and fields that rules needed as they are, and when.
    refused: Mutex<HashMap<(String, usize), Instant>>,
    has_monitor: AtomicBool,
}

/// The names of the stored types that were inferred, and that the rules do not declare. A position says which were.
/// It is set here for those that have been declared as `inferred` has them.
pub fn growing_types(store: &Store, types: &[TypeInfo], inferred: &str, rules: Option<&Rules>) -> Result<Vec<String>> {
    let new = Rules::compile(inferred).map(|rules| rules.declared_types()).unwrap_or_default();
    let declared = rules.map(Rules::declared_types).unwrap_or_default();
    let mut names = Vec::new();
    for info in types.iter().filter(|info| !declared.iter().any(|it| it.name() == info.name())) {
        let mark = mark(info);
        if new.contains(info) {
            let mut write = store.write();
            let is_export = inferred.contains(&format!("declare {}\n{FROM_EXPORT}", info.name()));
            write.position(&mark, None, &[if is_export { EXPORTED } else { INFERRED }]);
            // Another process may have been first.
            write
                .commit()
                .map(drop)
                .or_else(|error| if error.kind() == ErrorKind::Conflict { Ok(()) } else { Err(error) })?;
        }
        names.extend(store.position(&mark)?.map(|_| info.name().to_owned()));
    }
    Ok(names)
}

/// What an export must say of an inferred type, if a field inside an object has another name than its key, or a key has several fields: JSON, with each
/// renamed field and its key. A type that is inferred from the export then has the same `@source`s.
///
/// # Errors
/// [`Store`](crate::ErrorKind::Store) if the store cannot be read.
pub fn sources_for_export(store: &Store, info: &TypeInfo) -> Result<Option<String>> {
    let (pairs, mut has_twins) = (renamed(&info.members(), None), false);
    each_with_twins(&info.members(), None, &mut |_, twins| has_twins |= twins.len() > 1);
    let is_needed =
        (has_twins || pairs.iter().any(|(name, _)| name.contains('.'))) && store.position(&mark(info))?.is_some();
    Ok(is_needed.then(|| serde_json::json!(pairs).to_string()))
}

fn mark(info: &TypeInfo) -> String {
    format!("inferred:{}", info.name())
}

impl Growth {
    pub fn new(store: Store, catalogue: Latest, options: Options, notices: Notices) -> Self {
        let (pinned, refused, has_monitor) = Default::default();
        Growth { store, catalogue, options, notices, pinned, refused, has_monitor }
    }

    /// Makes room for the present row, which has just been refused. If it could, it goes back to before that row.
    ///
    /// When a field becomes text there is a new `catalogue`, so that the other inputs keep its spelling too.
    pub fn make_room(
        &self,
        file: &str,
        rows: &mut Rows,
        router: &mut Router,
        index: usize,
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let Some(need) = router.routes.get_mut(index).and_then(|route| route.need.take()) else { return Ok(false) };
        let (start, before) = (rows.start(), router.routes[index].info.clone());
        // Another reader may have done it already.
        if self.stored(&before)? == before {
            let place = format!("{file}, line {}", start.lines + 1);
            let is_date = |at| before.fields().nth(at).is_some_and(|it| *it.value_type().item() == ValueType::Date);
            let is_met = match need {
                Need::Columns if self.add_columns(file, rows, router, index, catalogue)? => true,
                Need::Columns if router.routes[index].nests.is_full() => false,
                Need::Columns => {
                    router.routes[index].nests.set_full(true);
                    true
                }
                Need::Field(field, Outgrown::Text(_)) if is_date(field) => self.add_text(&place, &before, field)?,
                Need::Field(field, Outgrown::Text(lists)) => {
                    let to = (0..lists).fold(ValueType::String, |item, _| ValueType::List(Box::new(item)));
                    self.widen(&place, &before, field, &to, catalogue)?
                }
                Need::Field(field, Outgrown::Array) => {
                    self.take_array(&place, rows, router, (index, field), catalogue)?
                }
                Need::Field(field, Outgrown::FirstItem(item)) => {
                    self.settle_items(&place, &mut router.routes[index], field, item, catalogue)?
                }
                Need::Field(field, how) => self.mend_number(&place, &mut router.routes[index], field, how)?,
            };
            if !is_met {
                return Ok(false);
            }
        }
        router.adopt(index, self.stored(&before)?, rows)?;
        if router.routes[index].fields.len() > before.fields().len() {
            look_ahead(rows, router, index, |rows, route| route.survey(rows.row()))?;
            router.routes[index].end_survey();
        }
        rows.rewind(start);
        Ok(true)
    }

    fn stored(&self, info: &TypeInfo) -> Result<TypeInfo> {
        Ok(self.store.types()?.into_iter().find(|stored| stored.name() == info.name()).unwrap_or_else(|| info.clone()))
    }

    fn add_columns(
        &self,
        file: &str,
        rows: &mut Rows,
        router: &mut Router,
        index: usize,
        catalogue: &Catalogue,
    ) -> Result<bool> {
        let info = router.routes[index].info.clone();
        let mut draft = Draft::new(info.name());
        draft.sources.clone_from(&router.routes[index].sources);
        look_ahead(rows, router, index, |rows, route| {
            draft.see(rows, route.new_columns(rows.row()).into_iter(), &self.options);
        })?;
        draft.end_input();
        let lacks_keys = self.store.position(&mark(&info))? == Some(vec![EXPORTED]) && !is_export(rows.columns());
        let (fields, count) = draft.more_fields(&info, lacks_keys.then(|| rows.columns()));
        if rows.has_more_columns() || info.fields().len() + count > MAX_FIELDS {
            return Err(Error::input(format!(
                "{file} would give {} more than {MAX_FIELDS} columns or keys, which is too many to infer; \
                 `declare` what you need of it",
                info.name()
            )));
        }
        let gained = Vec::from_iter(fields.lines().map(str::trim)).join(", ").replace("{,", "{").replace(", }", " }");
        let (name, gained) = (info.name(), shorten(&gained, 300));
        let Some(grown) = self.compile(&info, &fields)?.filter(|_| count > 0) else {
            return Ok(self.stored(&info)? != info);
        };
        if self.store.would_confuse(&grown, catalogue.rules.as_ref())? {
            let advice = "Load the row without those rules, and put the name that they mean in double quotes";
            self.notices
                .warn_once(file, format!("{name} cannot gain {gained}, since SQL would confuse two names. {advice}"));
        } else if self.declare_compiled(&grown)? {
            self.notices.note(format!("{file}: {name} gains {gained}"));
        }
        Ok(self.stored(&info)? != info)
    }

    fn add_text(&self, place: &str, info: &TypeInfo, field: usize) -> Result<bool> {
        self.declare(info, &with_twin(&info.members(), field, &Kind::Text).unwrap_or_default())?;
        let grown = self.stored(info)?;
        let Some((date, text)) = info.fields().nth(field).zip(grown.fields().skip(info.fields().len()).last()) else {
            return Ok(false);
        };
        self.notices.warn(format!(
            "{place}: `{}` of {} was inferred as {}, and is null for this value. The new field `{}` has its text",
            date.name(),
            info.name(),
            date.value_type(),
            text.name()
        ));
        Ok(true)
    }

    fn take_array(
        &self,
        place: &str,
        rows: &mut Rows,
        router: &mut Router,
        (index, field): (usize, usize),
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let info = router.routes[index].info.clone();
        let Some(own) = info.fields().nth(field) else { return Ok(false) };
        let is_text = *own.value_type().item() == ValueType::String;
        // Inside a list, `contains` looks for a whole item either way.
        if is_text && (own.value_type() != ValueType::String || self.are_arrays_usual(rows, router, index, field)?) {
            return self.widen(place, &info, field, &ValueType::List(Box::new(own.value_type())), catalogue);
        }
        let mut list = None;
        each_with_twins(&info.members(), None, &mut |member, twins| {
            let twin = twins.iter().find(|twin| member.index == field && is_list_of_objects(&twin.value_type));
            list = twin.map(|twin| twin.field.name().to_owned()).or(list.take());
        });
        let is_named = |name: &str| self.store.is_field_named(info.name(), name, catalogue.rules.as_ref());
        // Rules that name the field for the arrays too know of both shapes.
        let is_safe = || Ok(!is_named(own.name())? || list.as_deref().map_or(Ok(false), is_named)?);
        if !self.unless_refused(&info, field, is_safe)? {
            return Ok(false);
        }
        if is_text && !self.declare(&info, &with_twin(&info.members(), field, &Kind::Texts).unwrap_or_default())? {
            return Ok(false);
        }
        router.routes[index].fields[field].parser.refuses_arrays = false;
        let (own, name) = (own.name(), info.name());
        self.notices.warn(format!("{place}: `{own}` of {name} is no list, so its arrays are in a field beside it"));
        Ok(true)
    }

    /// A list that has had items stays one of texts.
    fn settle_items(
        &self,
        place: &str,
        route: &mut Route,
        field: usize,
        item: Item,
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let (name, reader) = (route.info.name(), &mut route.fields[field]);
        reader.parser.may_be_blank = false;
        let item = match item {
            Item::Boolean => ValueType::Boolean,
            Item::Long => ValueType::Long,
            Item::Double => ValueType::Double,
            Item::Object => ValueType::Object,
        };
        // With no row stored, it was this item among others that made it one.
        let has_rows = self.store.events().of_type(name).run()?.next().is_some();
        if has_rows && self.store.retype_items(name, &reader.name, &item, catalogue.rules.as_ref())? {
            let types = self.store.types()?;
            *catalogue = self.catalogue.update(|latest| Catalogue { types, ..latest.clone() });
            self.notices
                .note(format!("{place}: `{}` of {name} has its first item, and becomes a List<{item}>", reader.name));
        }
        Ok(true)
    }

    /// Whether a sample of the rows at hand, and of some before them, would have made a field a list.
    fn are_arrays_usual(&self, rows: &mut Rows, router: &mut Router, index: usize, field: usize) -> Result<bool> {
        let stored = self.store.events().of_type(router.routes[index].info.name()).run()?.take(EARLIER_ROWS).count();
        let (mut values, mut arrays) = (stored + router.routes[index].rows_read(), 0);
        look_ahead(rows, router, index, |rows, route| {
            let mut joined = Vec::new();
            let cell = route.fields[field].cell(rows.row(), &mut joined);
            values += usize::from(!cell.is_absent());
            arrays += usize::from(cell.spelling == Spelling::Json && cell.bytes.starts_with(b"["));
        })?;
        Ok(2 * arrays >= values)
    }

    /// Tries something that the rules in force can refuse.
    fn unless_refused(&self, info: &TypeInfo, field: usize, attempt: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (info.name().to_owned(), field);
        if refused.get(&key).is_some_and(|when| when.elapsed() < REFUSAL_HOLDS) {
            return Ok(false);
        }
        let is_done = attempt()?;
        refused.extend((!is_done).then(|| (key, Instant::now())));
        Ok(is_done)
    }

    fn widen(
        &self,
        place: &str,
        info: &TypeInfo,
        index: usize,
        to: &ValueType,
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let Some(field) = info.fields().nth(index).filter(|field| field.value_type() != *to) else { return Ok(false) };
        let (name, was, field) = (info.name(), field.value_type(), field.name());
        if !self.unless_refused(info, index, || Ok(self.store.widen(name, field, to, catalogue.rules.as_ref())?))? {
            return Ok(false);
        }
        let (was, to) = (own_type(info, index, &was), own_type(info, index, to));
        let types = self.store.types()?;
        *catalogue = self.catalogue.update(|latest| Catalogue { types, ..latest.clone() });
        self.notices.warn(format!(
            "{place}: `{field}` of {name} was inferred as {was}, which would change this value. It becomes a {to}, in \
             the rows so far too{}",
            if *was == ValueType::String { ". So `contains` looks for a whole item from now on" } else { "" }
        ));
        Ok(true)
    }

    fn mend_number(&self, place: &str, route: &mut Route, index: usize, how: Outgrown) -> Result<bool> {
        let (info, reader) = (&route.info, &mut route.fields[index]);
        let Some(field) = info.field(&reader.name) else { return Ok(false) };
        let mut pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (info.name().to_owned(), field.name().to_owned());
        let wider = if field.value_type() == ValueType::Long { "double" } else { "Double" };
        let widens = how == Outgrown::Fraction && !pinned.contains(&key);
        if widens && self.has_monitor()? {
            return Ok(false);
        }
        if widens && self.declare(info, &retyped(&info.members(), index, wider).unwrap_or_default())? {
            let wider = field.value_type().to_string().replace("long", wider);
            self.notices.note(format!("{place}: `{}` of {} becomes a {wider}", field.name(), info.name()));
        } else {
            pinned.insert(key);
            reader.parser.stays_long = true;
        }
        Ok(true)
    }

    /// `status / 100 == 4` means something else of a `double`, and no row may change the rules of a monitor.
    fn has_monitor(&self) -> Result<bool> {
        let has_monitor = self.has_monitor.load(Ordering::Relaxed) || !self.store.monitors()?.is_empty();
        self.has_monitor.store(has_monitor, Ordering::Relaxed);
        Ok(has_monitor)
    }

    /// False if the store refuses.
    fn declare(&self, info: &TypeInfo, fields: &str) -> Result<bool> {
        self.compile(info, fields)?.map_or(Ok(false), |grown| self.declare_compiled(&grown))
    }

    fn compile(&self, info: &TypeInfo, fields: &str) -> Result<Option<Rules>> {
        let builder = Rules::builder().file_name("inferred").types(self.store.types()?);
        unless_invalid(builder.compile(&format!("declare {}\n{fields}\nend", info.name())))
    }

    fn declare_compiled(&self, grown: &Rules) -> Result<bool> {
        Ok(unless_invalid(self.store.declare(grown))?.is_some())
    }
}

fn unless_invalid<T>(outcome: whilst::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::InvalidRule => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// The type of a field as it is declared, without the lists that it lies in.
fn own_type<'a>(info: &TypeInfo, index: usize, mut ty: &'a ValueType) -> &'a ValueType {
    let mut outer =
        info.fields().nth(index).and_then(|it| info.field(it.name().rsplit_once('.')?.0)).map(|it| it.value_type());
    while let (Some(ValueType::List(rest)), ValueType::List(item)) = (outer, ty) {
        (outer, ty) = (Some(*rest), item);
    }
    ty
}

/// Shows the rows of one route that are at hand, from the present one on, and comes back to that.
fn look_ahead(
    rows: &mut Rows,
    router: &mut Router,
    index: usize,
    mut see: impl FnMut(&Rows, &mut Route),
) -> Result<()> {
    let start = rows.start();
    rows.rewind(start);
    for _ in 0..SURVEYED_ROWS {
        match rows.next_at_hand() {
            Next::Row if !rows.repeats_header() && router.route(rows)?.ok() == Some(index) => {
                see(rows, &mut router.routes[index]);
            }
            Next::Pending | Next::End => break,
            _ => {}
        }
    }
    rows.rewind(start);
    rows.next_at_hand();
    Ok(())
}
