//! A value that its field cannot take as it is: changing the field, or putting another beside it.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use whilst::{TypeInfo, ValueType};

use super::{Growth, look_ahead};
use crate::decode::cells::{Item, Outgrown};
use crate::decode::nested::{each_with_twins, is_list_of_objects};
use crate::decode::{Catalogue, Route, Router};
use crate::error::Result;
use crate::frame::{Rows, Spelling};
use crate::infer::shape::{Kind, retyped, with_twin};

/// For how long it is believed that rules need a field as it is. Asking compiles them, and every row may ask.
const REFUSAL_HOLDS: Duration = Duration::from_secs(1);

/// How many stored rows count against making a list of a text, so that one odd row in a followed log does not.
const EARLIER_ROWS: usize = 20;

impl Growth {
    pub(super) fn add_text(&self, place: &str, info: &TypeInfo, field: usize) -> Result<bool> {
        self.declare(info, &with_twin(&info.members(), field, &Kind::Text).unwrap_or_default())?;
        let grown = self.stored(info)?;
        let Some((date, text)) = info.fields().nth(field).zip(grown.fields().skip(info.fields().len()).last()) else {
            return Ok(false);
        };
        self.notices.warn(format!(
            "{place}: `{}` of {} was inferred as {}, which cannot hold this value. The new field `{}` has its text",
            date.name(),
            info.name(),
            date.value_type(),
            text.name()
        ));
        Ok(true)
    }

    pub(super) fn take_array(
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
    pub(super) fn settle_items(
        &self,
        place: &str,
        route: &mut Route,
        field: usize,
        item: Item,
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let (name, reader) = (route.info.name(), &mut route.fields[field]);
        reader.parser.may_be_blank = false;
        let mut pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        if !pinned.insert((name.to_owned(), reader.name.clone())) {
            return Ok(true);
        }
        let item = match item {
            Item::Text => return Ok(true),
            Item::Boolean => ValueType::Boolean,
            Item::Long => ValueType::Long,
            Item::Double => ValueType::Double,
            Item::Object => ValueType::Object,
        };
        // With no row stored, it was this item among others that made it one.
        let has_rows = self.store.events().of_type(name).run()?.next().is_some();
        if has_rows && self.store.retype_items(name, &reader.name, &item, catalogue.rules.as_ref())? {
            pinned.remove(&(name.to_owned(), reader.name.clone()));
            *catalogue = self.with_stored_types()?;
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

    fn with_stored_types(&self) -> Result<Arc<Catalogue>> {
        let types = self.store.types()?;
        Ok(self.catalogue.update(|latest| Catalogue { types, ..latest.clone() }))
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

    pub(super) fn widen(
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
        *catalogue = self.with_stored_types()?;
        self.notices.warn(format!(
            "{place}: `{field}` of {name} was inferred as {was}, which would change this value. It becomes a {to}, in \
             the rows so far too{}",
            if *was == ValueType::String { ". So `contains` looks for a whole item from now on" } else { "" }
        ));
        Ok(true)
    }

    pub(super) fn mend_number(&self, place: &str, route: &mut Route, index: usize, how: Outgrown) -> Result<bool> {
        let (info, reader) = (&route.info, &mut route.fields[index]);
        let Some(field) = info.field(&reader.name) else { return Ok(false) };
        let mut pinned = self.pinned.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (info.name().to_owned(), field.name().to_owned());
        let wider = if field.value_type() == ValueType::Long { "double" } else { "Double" };
        let widens = how == Outgrown::Fraction && !pinned.contains(&key);
        let catalogue = self.catalogue.get();
        let is_harmless = || Ok(self.store.can_become_double(info.name(), field.name(), catalogue.rules.as_ref())?);
        if widens && !self.unless_refused(info, index, is_harmless)? {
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
