//! Which columns each field of a route reads, and which columns an inferred type has no field for.

use std::cell::LazyCell;

use foldhash::HashSet;
use whilst::{FieldInfo, TypeInfo, ValueType};

use super::{Route, Spare};
use crate::decode::catalogue::{DELETED_KEY, TYPE_KEY, is_label};
use crate::decode::cells::Column;
use crate::decode::compute::Computed;
use crate::decode::field::{FieldReader, NewColumns, Source};
use crate::decode::nested::{Nests, each_with_twins, is_deep, is_list_of_objects, listed_fields, outer_paths};
use crate::error::Result;
use crate::frame::{Cell, Row, Rows, Spelling, are_alike, simplify};
use crate::options::InputFormat;

impl Route {
    pub fn bind(&mut self, rows: &Rows, new: &NewColumns) -> Result<(), String> {
        if self.deleted.is_none()
            && self.info.fields().any(FieldInfo::is_key)
            && let Some(column) = rows.columns().iter().position(|name| name == DELETED_KEY)
        {
            let mut marks = Column::new(&ValueType::Boolean);
            (0..self.read).for_each(|_| marks.push_null());
            self.deleted = Some((column, marks));
        }
        self.bind_fields(rows, new)
    }

    fn bind_fields(&mut self, rows: &Rows, new: &NewColumns) -> Result<(), String> {
        // A column that has a field of its own is no other field's under a like name.
        let is_inferred = self.is_inferred;
        let owned = LazyCell::new(|| {
            let owned = self.info.fields().flat_map(|field| {
                let sources = self.dialect.sources_of(field).into_iter();
                sources.filter(move |source| is_inferred || *source == field.name())
            });
            owned.collect::<HashSet<&str>>()
        });
        // Nor is one that is as like one key of an inferred type as another.
        let twice = LazyCell::new(|| {
            let mut seen = HashSet::default();
            HashSet::from_iter(owned.iter().map(|name| simplify(name)).filter(|name| !seen.insert(name.clone())))
        });
        let is_hidden = |name: &str| is_inferred && name.starts_with('_');
        // A program keeps the spelling of its keys, so another spelling is another key, unless the time has one too.
        let keeps_spelling = LazyCell::new(|| {
            let first = self.info.timestamp().or(self.info.fields().next()).map(|it| self.dialect.sources_of(it));
            let is_there = |names: Vec<&str>| rows.columns().iter().any(|column| names.contains(&column.as_str()));
            is_inferred && self.dialect.format == InputFormat::Json && first.is_some_and(is_there)
        });
        let is_free = |source: &str, column: &str| {
            let mut paths = outer_paths(source).zip(outer_paths(column)).chain([(source, column)]);
            paths.all(|(own, other)| own == other || !owned.contains(other))
                && is_hidden(source) == is_hidden(column)
                && !*keeps_spelling
                && !(is_inferred && twice.contains(&simplify(column)))
        };
        self.fields.iter_mut().try_for_each(|field| field.bind(rows, new, &is_free))?;
        drop((twice, keeps_spelling));
        drop(owned);
        if self.is_inferred {
            self.find_spare(rows);
        }
        Ok(())
    }

    fn find_spare(&mut self, rows: &Rows) {
        let names = rows.columns();
        let is_value = |name: &str| name == TYPE_KEY && self.dialect.is_typed && !self.dialect.exported;
        let is_spare = |name: &String| is_value(name) || !(is_label(name) || *name == self.type_field);
        let mut is_spare: Vec<bool> = names.iter().map(is_spare).collect();
        for Source { columns, .. } in self.fields.iter_mut().flat_map(|field| &mut field.sources) {
            // A second spelling may be another key, whose value would be lost in a row that has both.
            let first = columns.first().map(|&column| &names[column]);
            columns.retain(|&column| Some(&names[column]) == first);
            columns.iter().for_each(|&column| is_spare[column] = false);
        }
        let sources = self.fields.iter().flat_map(|field| &field.sources);
        let paths: HashSet<String> = sources.flat_map(|source| outer_paths(&source.name)).map(simplify).collect();
        let is_spread = |name: &str| is_deep(name) || paths.contains(&simplify(name));
        let lists = self.fields.iter().filter(|field| field.takes_lone_object).flat_map(|field| &field.sources);
        let lists = Vec::from_iter(lists.flat_map(|source| &source.columns).copied());
        let list = |column: usize| {
            let is_around = |&list: &usize| outer_paths(&names[column]).any(|path| path == names[list]);
            // A key with dots only looks as if it were inside.
            lists.iter().copied().filter(is_around).find(|&list| rows.depth(column) > rows.depth(list))
        };
        let spare = |column: usize| Spare {
            column,
            is_spread: is_spread(&names[column]),
            list: list(column),
            is_type: is_value(&names[column]),
        };
        let has_twins = |field: &FieldReader| field.sources.iter().any(|source| source.columns.len() > 1);
        self.twins = (0..self.fields.len()).filter(|&field| has_twins(&self.fields[field])).collect();
        self.spare = (0..names.len()).filter(|&column| is_spare[column]).map(spare).collect();
    }

    /// Whether a row has a value that no field reads.
    #[inline]
    pub(super) fn has_unread(&self, row: Row<'_>) -> bool {
        self.spare.iter().any(|spare| {
            let cell = row.cell(spare.column);
            let is_listed = || spare.list.is_some_and(|list| is_object(row.cell(list)));
            let is_own_type = || spare.is_type && are_alike(&String::from_utf8_lossy(cell.bytes), self.info.name());
            !(cell.is_absent() || (spare.is_spread && is_object(cell)) || is_listed() || is_own_type())
        })
    }

    /// The columns that show what the type must gain for a row: also the objects, and those with something new inside.
    pub fn new_columns(&mut self, row: Row<'_>) -> Vec<usize> {
        self.nests.open(row, &self.fields).ok();
        let sources = self.nests.outgrown().iter().flat_map(|&field| &self.fields[field].sources);
        let mut columns = Vec::from_iter(
            sources.flat_map(|source| &source.columns).chain(self.spare.iter().map(|it| &it.column)).copied(),
        );
        columns.extend(row.iter().enumerate().filter_map(|(column, cell)| is_object(cell).then_some(column)));
        columns.retain(|&column| !row.cell(column).is_absent());
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Tells each field what the others for its key leave to it. Those from `new` on have read nothing yet.
    pub(super) fn share_keys(&mut self, new: usize) {
        let Route { info, fields, is_inferred, .. } = self;
        let is_inferred = *is_inferred;
        each_with_twins(&info.members(), None, &mut |member, twins| {
            let (field, ty) = (&mut fields[member.index], &member.value_type);
            let has = |ty: ValueType| twins.iter().any(|twin| twin.value_type == ty);
            field.parser.has_text = *ty.item() == ValueType::Date && has(ValueType::String);
            field.takes_lone_object = is_list_of_objects(ty) && !has(ValueType::Object);
            let is_texts = is_inferred && *ty == ValueType::List(Box::new(ValueType::String));
            field.parser.takes_only_arrays = is_texts && has(ValueType::String);
            field.parser.may_be_blank =
                is_texts && twins.len() == 1 && (field.parser.may_be_blank || member.index >= new);
            let is_single = *ty == ValueType::Object || *ty == ValueType::String && twins.len() == 1;
            field.parser.refuses_arrays =
                is_single && is_inferred && (field.parser.refuses_arrays || member.index >= new);
        });
    }

    /// Takes on what its type has gained. The rows so far are null in the new fields.
    pub fn adopt(&mut self, info: TypeInfo, rows: &Rows) -> Result<(), String> {
        let known = self.fields.len();
        for ((reader, old), new) in self.fields.iter_mut().zip(self.info.fields()).zip(info.fields()) {
            if old.value_type() != new.value_type() {
                reader.widen(&new.value_type());
            }
            if old.source() != new.source() && !reader.sources.is_empty() {
                reader.sources = self.dialect.sources_of(new).into_iter().map(Source::new).collect();
            }
        }
        let is_full = self.nests.is_full();
        self.nests = Nests::new(&info, self.dialect.exported, self.is_inferred);
        self.nests.set_full(is_full);
        for (field, is_listed) in info.fields().zip(listed_fields(&info)).skip(known) {
            let mut reader = FieldReader::new(field, self.dialect, true, is_listed)?;
            (0..self.read).for_each(|_| reader.column.push_null());
            self.formulas.extend(field.compute().map(|_| Computed::new(&info, self.fields.len(), field)).transpose()?);
            self.fields.push(reader);
        }
        (self.info, self.surveyed) = (info, known);
        self.share_keys(known);
        // A new field may own a column that an old one took under a like name.
        self.fields.iter_mut().flat_map(|field| &mut field.sources).for_each(|source| source.columns.clear());
        self.bind_fields(rows, &NewColumns::from(rows, 0))
    }
}

#[inline]
fn is_object(cell: Cell<'_>) -> bool {
    cell.spelling == Spelling::Json && cell.bytes.starts_with(b"{")
}
