//! Single values, as callers give and get them.

mod decimal;
pub(crate) mod json;

use std::fmt;
use std::sync::Arc;

pub use decimal::Decimal;
pub(crate) use json::DELETED;
use json::{Shown, ShownRecord};
use serde::de::DeserializeOwned;
use serde::ser::{Serialize, Serializer};
use whilst_storage::model;

use crate::{Result, Timestamp};

/// The value of a field, a variable or a parameter.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    Null,
    /// A `boolean`.
    Boolean(bool),
    /// A `long` or an `int`.
    Long(i64),
    /// A `double` or a `float`.
    Double(f64),
    /// A `Date`.
    Date(Timestamp),
    /// Text, or the name of an enum value.
    String(Arc<str>),
    /// A `List`.
    List(Vec<Value>),
    /// A whole event or fact.
    Record(Record),
    /// A `BigDecimal`.
    Decimal(Decimal),
    /// An object or a `Map` that a field holds: its members or its entries.
    Object(Vec<(Arc<str>, Value)>),
}

impl Value {
    /// The number, if this is a `Long`.
    pub fn as_i64(&self) -> Option<i64> {
        if let Value::Long(number) = self { Some(*number) } else { None }
    }

    /// The number, if this is a `Double` or a `Long`.
    pub fn as_f64(&self) -> Option<f64> {
        if let Value::Double(number) = self { Some(*number) } else { self.as_i64().map(|number| number as f64) }
    }

    /// The text, if this is a `String`.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    /// A member or an entry, if this is an `Object`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let Value::Object(members) = self else { return None };
        members.iter().find(|(own, _)| **own == *name).map(|(_, value)| value)
    }

    pub(crate) fn from_model(value: &model::Value) -> Value {
        match value {
            model::Value::Null => Value::Null,
            model::Value::Boolean(value) => Value::Boolean(*value),
            model::Value::Long(value) => Value::Long(*value),
            model::Value::Double(value) => Value::Double(*value),
            model::Value::Decimal(value) => Value::Decimal(Decimal(value.clone())),
            model::Value::Date(value) => Value::Date(Timestamp(*value)),
            model::Value::String(text) => Value::String(Arc::clone(text)),
            model::Value::List(items) => Value::List(items.iter().map(Value::from_model).collect()),
            model::Value::Object(members) => Value::Object(
                members.iter().map(|(name, value)| (Arc::clone(name), Value::from_model(value))).collect(),
            ),
            model::Value::Record(record) if record.def.is_anonymous() => Value::from_model(&record.as_object()),
            model::Value::Record(record) => Value::Record(Record::new((**record).clone())),
        }
    }

    pub(crate) fn to_model(&self) -> model::Value {
        match self {
            Value::Null => model::Value::Null,
            Value::Boolean(value) => model::Value::Boolean(*value),
            Value::Long(value) => model::Value::Long(*value),
            Value::Double(value) => model::Value::Double(*value),
            Value::Decimal(value) => model::Value::Decimal(value.0.clone()),
            Value::Date(value) => model::Value::Date(value.0),
            Value::String(text) => model::Value::String(Arc::clone(text)),
            Value::List(items) => model::Value::List(items.iter().map(Value::to_model).collect()),
            Value::Object(members) => {
                model::Value::Object(members.iter().map(|(name, value)| (Arc::clone(name), value.to_model())).collect())
            }
            Value::Record(record) => model::Value::Record(Box::new(record.inner.clone())),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Boolean, i32 => Long, u32 => Long, i64 => Long, f64 => Double, Timestamp => Date);
value_from!(&str => String, String => String, Record => Record);
value_from!(Decimal => Decimal);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}

/// Text, times and decimals are shown bare, and everything else as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::String(text) => f.write_str(text),
            Value::Date(time) => time.fmt(f),
            Value::Decimal(number) => number.fmt(f),
            Value::Double(number) if !number.is_finite() => f.write_str(json::non_finite(*number)),
            other => json::display(other, f),
        }
    }
}

/// A whole event or fact.
///
/// It serializes as a map of `@type`, `@seq` if it has one, `@stream` if that is known and not `DEFAULT`, `@deleted`
/// if it is a deletion, and its fields.
#[derive(Clone)]
pub struct Record {
    pub(crate) inner: model::Record,
    stream: Option<Arc<str>>,
    is_deletion: bool,
}

impl Record {
    pub(crate) fn new(inner: model::Record) -> Self {
        Record { inner, stream: None, is_deletion: false }
    }

    pub(crate) fn stored(def: &Arc<model::TypeDef>, stream: &Arc<str>, batch: &model::Batch, row: usize) -> Self {
        Record { inner: batch.record(def, row), stream: Some(Arc::clone(stream)), is_deletion: batch.is_deletion(row) }
    }

    /// Whether it is the [deletion](crate::Write::delete) of a fact. Only its key and its time are then not null.
    pub fn is_deletion(&self) -> bool {
        self.is_deletion
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        &self.inner.def.name
    }

    /// Its place in the log, counted from 1. What an action inserted has none.
    pub fn seq(&self) -> Option<u64> {
        self.inner.seq
    }

    /// Its stream, if it was read from the log. A record in a match does not say.
    pub fn stream(&self) -> Option<&str> {
        self.stream.as_deref()
    }

    /// When it starts. An undated fact has no time.
    pub fn start(&self) -> Option<Timestamp> {
        self.inner.interval.map(|(start, _)| Timestamp(start))
    }

    /// When it ends, which for a point is its start.
    pub fn end(&self) -> Option<Timestamp> {
        self.inner.interval.map(|(_, end)| Timestamp(end))
    }

    /// The value of a field, unless its type has no such field. One inside an object is named as in `owner.name`.
    pub fn get(&self, field: &str) -> Option<Value> {
        let index = self.inner.def.field_index(field)?;
        if !self.inner.def.fields[index].ty.has_members() {
            return self.inner.fields.get(index).map(Value::from_model);
        }
        let whole = Value::from_model(&self.inner.as_object());
        Some(field.split('.').try_fold(&whole, Value::get).cloned().unwrap_or(Value::Null))
    }

    /// Its own fields, in the order of their declaration. An object is one value.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Value)> {
        let nested = self.inner.def.is_nested().then(|| self.inner.members(&model::nested::object));
        let names = self.inner.def.fields.iter().map(|field| field.name.as_str());
        let flat = nested.is_none().then(|| names.zip(self.inner.fields.iter().map(Value::from_model)));
        let nested = nested.into_iter().flatten().map(|(name, value)| (name, Value::from_model(&value)));
        flat.into_iter().flatten().chain(nested)
    }

    /// Reads its fields into a struct.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the fields do not fit the struct.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let (names, values): (Vec<_>, Vec<_>) = self.inner.members(&model::nested::object).into_iter().unzip();
        json::from_fields(names.into_iter(), &values)
    }
}

/// Compares what the accessors show, but for the stream, which not every record knows.
impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        (self.type_name(), self.seq(), self.inner.interval) == (other.type_name(), other.seq(), other.inner.interval)
            && self.is_deletion == other.is_deletion
            && self.fields().eq(other.fields())
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        json::display(self, f)
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ShownRecord(&self.inner).with(self.stream(), self.is_deletion(), serializer)
    }
}

/// Times are RFC 3339 text, and decimals are text too. NaN and the infinities are the strings `NaN`, `Infinity` and `-Infinity`.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::List(items) => items.serialize(serializer),
            Value::Record(record) => record.serialize(serializer),
            Value::Object(members) => serializer.collect_map(members.iter().map(|(name, value)| (&**name, value))),
            scalar => Shown(&scalar.to_model()).serialize(serializer),
        }
    }
}
