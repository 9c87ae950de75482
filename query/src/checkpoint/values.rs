//! From the words of a running rule to typed values, and back.

use std::sync::Arc;

use whilst_storage::model::{FieldType, Timestamp, TypeDef, Value};

use super::saved::{Column, Datum, Key};
use crate::cell::{Cell, Heap, record_parts};
use crate::plan::Aggregate;
use crate::program::Part;
use crate::state::{Words, key_of};
use crate::types::{Type, type_of};

/// Reads the words of one rule group.
#[derive(Debug, Clone, Copy)]
pub struct Values<'a> {
    pub heap: &'a Heap,
    pub types: &'a [Arc<TypeDef>],
}

fn type_of_part(def: &TypeDef, part: Part) -> Type {
    match part {
        Part::Identity | Part::Seq => Type::Long,
        Part::Start | Part::End => Type::Date,
        Part::Field(field) => def.fields.get(field).map_or(Type::Long, |field| type_of(&field.ty)),
    }
}

impl Values<'_> {
    pub fn datum(self, cell: Cell, ty: &Type) -> Datum {
        let Some(word) = cell else { return Datum::Null };
        match ty {
            Type::Boolean => Datum::Boolean(word != 0),
            Type::Long => Datum::Long(word as i64),
            Type::Double => Datum::Double(f64::from_bits(word)),
            Type::Date => Datum::Date(word as i64),
            // In the identity of a match, that stands for null.
            _ if word == 0 => Datum::Null,
            Type::String | Type::Decimal => match self.heap.value(cell, &Type::String, &[]) {
                Value::String(text) => Datum::Text(text),
                _ => Datum::Null,
            },
            Type::List(item) => Datum::List(self.heap.items(word).iter().map(|&cell| self.datum(cell, item)).collect()),
            Type::Record(type_id) => self.record(self.heap.items(word), &self.types[*type_id]),
        }
    }

    pub fn part(self, cell: Cell, def: &TypeDef, part: Part) -> Datum {
        self.datum(cell, &type_of_part(def, part))
    }

    pub fn record(self, items: &[Cell], def: &TypeDef) -> Datum {
        Datum::Record(items.iter().zip(record_parts(def)).map(|(&cell, part)| self.part(cell, def, part)).collect())
    }

    pub fn cells(self, cells: impl IntoIterator<Item = Cell>, types: &[Type]) -> Vec<Datum> {
        cells.into_iter().zip(types).map(|(cell, ty)| self.datum(cell, ty)).collect()
    }

    /// Of what [`key_of`] gave.
    pub fn key(self, words: &[u64], types: &[Type]) -> Key {
        let (values, nulls) = words.split_at(types.len().min(words.len()));
        self.cells((0..).zip(values).map(|(place, &word)| Some(word).filter(|_| !nulls.contains(&place))), types)
    }

    /// Of the key of a group. One of several values is a list.
    pub(crate) fn group(self, key: Cell, aggregate: &Aggregate) -> Datum {
        match (key, &aggregate.key_types[..]) {
            (_, [ty]) if aggregate.parts.is_empty() => self.datum(key, ty),
            (Some(key), types) => Datum::List(self.cells(self.heap.items(key).iter().copied(), types).into()),
            (None, _) => Datum::Null,
        }
    }

    /// Of a key that is one word, however many values it has.
    pub fn tie(self, word: u64, types: &[Type]) -> Key {
        match types {
            [] | [_] => self.cells([Some(word)], types),
            _ => self.cells(self.heap.items(word).iter().copied(), types),
        }
    }
}

impl Datum {
    pub(crate) fn cell(&self, heap: &mut Heap) -> Cell {
        match self {
            Datum::Null => None,
            Datum::Boolean(value) => Some(u64::from(*value)),
            Datum::Long(value) | Datum::Date(value) => Some(*value as u64),
            Datum::Double(value) => Some(value.to_bits()),
            Datum::Text(text) => Some(heap.add_text(text)),
            Datum::List(items) | Datum::Record(items) => {
                let items = Datum::cells(items, heap);
                Some(heap.add_items(&items))
            }
        }
    }

    /// As a value of its type today. Since it was saved, a field that rules only show may have been added, or have become a
    /// `double`, a text or a list.
    pub(crate) fn fitted(&self, ty: &Type, types: &[Arc<TypeDef>]) -> Datum {
        match (self, ty) {
            (Datum::Long(value), Type::Double) => Datum::Double(*value as f64),
            (Datum::List(items), Type::List(item)) => {
                Datum::List(items.iter().map(|it| it.fitted(item, types)).collect())
            }
            (Datum::Record(items), Type::Record(type_id)) => {
                let (def, items) = (&types[*type_id], items.iter().chain(std::iter::repeat(&Datum::Null)));
                Datum::Record(record_parts(def).zip(items).map(|(part, it)| it.fitted_as_part(def, part)).collect())
            }
            (Datum::Null | Datum::Record(_), _) | (Datum::Text(_), Type::String) => self.clone(),
            (_, Type::String) => Datum::of_text(self.plain().widened(&FieldType::String)),
            (_, Type::List(_)) => Datum::of_text(self.plain().widened(&FieldType::String.in_lists(1))),
            _ => self.clone(),
        }
    }

    fn plain(&self) -> Value {
        match self {
            Datum::Null | Datum::Record(_) => Value::Null,
            Datum::Boolean(truth) => Value::Boolean(*truth),
            Datum::Long(number) => Value::Long(*number),
            Datum::Double(number) => Value::Double(*number),
            Datum::Date(nanos) => Value::Date(Timestamp::from_nanos(*nanos)),
            Datum::Text(text) => Value::String(Arc::clone(text)),
            Datum::List(items) => Value::List(items.iter().map(Datum::plain).collect()),
        }
    }

    fn of_text(value: Value) -> Datum {
        match value {
            Value::String(text) => Datum::Text(text),
            Value::List(items) => Datum::List(items.into_iter().map(Datum::of_text).collect()),
            _ => Datum::Null,
        }
    }

    pub(crate) fn fitted_as_part(&self, def: &TypeDef, part: Part) -> Datum {
        self.fitted(&type_of_part(def, part), &[])
    }

    pub(crate) fn all_fitted(data: &[Datum], each: &[Type], types: &[Arc<TypeDef>]) -> Vec<Datum> {
        data.iter().zip(each).map(|(datum, ty)| datum.fitted(ty, types)).collect()
    }

    pub(crate) fn cells(data: &[Datum], heap: &mut Heap) -> Vec<Cell> {
        data.iter().map(|datum| datum.cell(heap)).collect()
    }

    pub(crate) fn key(data: &[Datum], heap: &mut Heap) -> Words {
        key_of(data.iter().map(|datum| datum.cell(heap)))
    }

    pub(crate) fn tie(data: &[Datum], heap: &mut Heap) -> u64 {
        match &Datum::cells(data, heap)[..] {
            [] => 0,
            [only] => only.unwrap_or(0),
            items => heap.add_items(items),
        }
    }

    /// As a key of a rule that has changed, if it can be one. A `long` may have become a `double`, and an object gained fields.
    pub(crate) fn key_as(data: &[Datum], types: &[Type], defs: &[Arc<TypeDef>], heap: &mut Heap) -> Option<Words> {
        let fitted = |(datum, ty): (&Datum, &Type)| match (datum, ty) {
            (Datum::Long(_), Type::Double) | (Datum::Record(_), Type::Record(_)) | (Datum::List(_), Type::List(_)) => {
                Some(datum.fitted(ty, defs))
            }
            (Datum::Null, _)
            | (Datum::Boolean(_), Type::Boolean)
            | (Datum::Long(_), Type::Long)
            | (Datum::Double(_), Type::Double)
            | (Datum::Date(_), Type::Date)
            | (Datum::Text(_), Type::String | Type::Decimal) => Some(datum.clone()),
            _ => None,
        };
        let data: Key =
            data.iter().zip(types).map(fitted).collect::<Option<_>>().filter(|_| data.len() == types.len())?;
        Some(Datum::key(&data, heap))
    }
}

impl Column {
    pub(crate) fn of(part: Part) -> Option<Column> {
        match part {
            Part::Identity => None,
            Part::Seq => Some(Column::Seq),
            Part::Start => Some(Column::Start),
            Part::End => Some(Column::End),
            Part::Field(field) => Some(Column::Field(field)),
        }
    }
}
