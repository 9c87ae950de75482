//! Single values, for the edges of the system. Bulk data travels in columns.

use std::sync::Arc;

use super::{Timestamp, TypeDef};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    Date(Timestamp),
    /// Text, or the name of an enum value.
    String(Arc<str>),
    List(Vec<Value>),
    Record(Box<Record>),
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
