//! Single values, for the edges of the system. Bulk data travels in columns.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Decimal, FieldType, Timestamp, TypeDef};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    Decimal(Decimal),
    Date(Timestamp),
    /// Text, or the name of an enum value.
    String(Arc<str>),
    List(Vec<Value>),
    Record(Box<Record>),
    /// A [nested](super::nested) object or map, as callers give and get it. Columns and rules never hold one.
    Object(Box<[(Arc<str>, Value)]>),
}

impl Value {
    /// As a field holds it that has since become text, or a list of text. For any other type it stays as it is.
    pub fn widened(self, ty: &FieldType) -> Value {
        match (self, ty) {
            (Value::List(items), FieldType::List(item)) => {
                Value::List(items.into_iter().map(|value| value.widened(item)).collect())
            }
            (Value::Null, _) => Value::Null,
            (value, FieldType::List(item)) if **item == FieldType::String => {
                let text = value.text();
                Value::List(plain_items(&text).unwrap_or_else(|| vec![Value::String(text.into())]))
            }
            (same @ Value::String(_), _) => same,
            (value, FieldType::String) => Value::String(value.text().into()),
            (same, _) => same,
        }
    }

    /// What a column gave, as a value of its field's type. A column has its decimals as text.
    #[inline]
    pub fn typed(self, ty: &FieldType) -> Value {
        match (self, ty) {
            (Value::String(text), FieldType::Decimal) => Value::Decimal(Decimal::from_held(text)),
            (Value::List(items), FieldType::List(item)) if *item.item() == FieldType::Decimal => {
                Value::List(items.into_iter().map(|value| value.typed(item)).collect())
            }
            (same, _) => same,
        }
    }

    /// A whole double has no `.0`, so that a long reads the same whether or not it was a double in between.
    fn text(&self) -> String {
        let item = |item: &Value| match item {
            Value::String(_) | Value::Date(_) => serde_json::Value::from(item.text()).to_string(),
            other => other.text(),
        };
        match self {
            Value::Boolean(truth) => truth.to_string(),
            Value::Long(number) => number.to_string(),
            Value::Double(number) if *number == 0.0 || (1e-7..1e21).contains(&number.abs()) => number.to_string(),
            Value::Double(number) => format!("{number:e}").replace("inf", "Infinity"),
            Value::Decimal(number) => number.to_string(),
            Value::Date(time) => time.to_string(),
            Value::String(text) => text.to_string(),
            Value::List(items) => format!("[{}]", items.iter().map(item).collect::<Vec<_>>().join(",")),
            Value::Null | Value::Record(_) | Value::Object(_) => "null".to_owned(),
        }
    }
}

/// The items of an array that came while its field was a text, and so was kept as JSON.
fn plain_items(json: &str) -> Option<Vec<Value>> {
    let item = |item: &RawValue| match item.get() {
        "null" => Some(Value::Null),
        text if text.starts_with(['[', '{']) => None,
        text => Some(Value::String(serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()).into())),
    };
    serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(item).collect()
}

/// A whole event or fact.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub def: Arc<TypeDef>,
    /// Its place in the log, counted from 1. What an action inserted has none.
    pub seq: Option<u64>,
    /// Its start and end. An undated fact has none.
    pub interval: Option<(Timestamp, Timestamp)>,
    /// One value for each field of `def`.
    pub fields: Vec<Value>,
}
