//! Building a column a value at a time.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::{Column, ColumnData, Dictionary, FieldType, Value};

/// The value does not fit the column's type. Nothing was added.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WrongType;

#[derive(Debug)]
pub struct ColumnBuilder {
    data: Data,
    nulls: Vec<u8>,
}

#[derive(Debug)]
enum Data {
    Boolean(Vec<i64>),
    Long(Vec<i64>),
    Double(Vec<f64>),
    Date(Vec<i64>),
    String(Strings),
    List { offsets: Vec<u32>, items: Box<ColumnBuilder> },
}

#[derive(Debug, Default)]
struct Strings {
    codes: Vec<i64>,
    ends: Vec<u32>,
    bytes: Vec<u8>,
    /// From a string's hash to its latest code. A collision only costs a second dictionary entry.
    seen: HashMap<u64, u32>,
}

impl Strings {
    fn push(&mut self, text: &str) {
        let hash = self.seen.hasher().hash_one(text);
        let known = self.seen.get(&hash).copied().filter(|&code| {
            let start = code.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
            &self.bytes[start as usize..self.ends[code as usize] as usize] == text.as_bytes()
        });
        let code = known.unwrap_or_else(|| {
            let code = self.ends.len() as u32;
            self.bytes.extend_from_slice(text.as_bytes());
            self.ends.push(self.bytes.len() as u32);
            self.seen.insert(hash, code);
            code
        });
        self.codes.push(code.into());
    }
}

impl ColumnBuilder {
    pub fn new(ty: &FieldType) -> Self {
        let data = match ty {
            FieldType::Boolean => Data::Boolean(Vec::new()),
            FieldType::Long => Data::Long(Vec::new()),
            FieldType::Double => Data::Double(Vec::new()),
            FieldType::Date => Data::Date(Vec::new()),
            FieldType::String | FieldType::Enum(_) => Data::String(Strings::default()),
            FieldType::List(item) => Data::List { offsets: vec![0], items: Box::new(ColumnBuilder::new(item)) },
        };
        ColumnBuilder { data, nulls: Vec::new() }
    }

    pub fn push(&mut self, value: &Value) -> Result<(), WrongType> {
        match (&mut self.data, value) {
            (Data::Boolean(values) | Data::Long(values) | Data::Date(values), Value::Null) => values.push(0),
            (Data::Double(values), Value::Null) => values.push(0.0),
            (Data::String(strings), Value::Null) => strings.push(""),
            (Data::List { offsets, items }, Value::Null) => offsets.push(items.nulls.len() as u32),
            (Data::Boolean(values), Value::Boolean(value)) => values.push(i64::from(*value)),
            (Data::Long(values), Value::Long(value)) => values.push(*value),
            (Data::Double(values), Value::Double(value)) => values.push(*value),
            (Data::Double(values), Value::Long(value)) => values.push(*value as f64),
            (Data::Date(values), Value::Date(value)) => values.push(value.as_nanos()),
            (Data::String(strings), Value::String(text)) => strings.push(text),
            (Data::List { offsets, items }, Value::List(list)) if list.iter().all(|item| items.accepts(item)) => {
                list.iter().try_for_each(|item| items.push(item))?;
                offsets.push(items.nulls.len() as u32);
            }
            _ => return Err(WrongType),
        }
        self.nulls.push(u8::from(*value == Value::Null));
        Ok(())
    }

    fn accepts(&self, item: &Value) -> bool {
        matches!(
            (&self.data, item),
            (_, Value::Null)
                | (Data::Boolean(_), Value::Boolean(_))
                | (Data::Long(_) | Data::Double(_), Value::Long(_))
                | (Data::Double(_), Value::Double(_))
                | (Data::Date(_), Value::Date(_))
                | (Data::String(_), Value::String(_))
        )
    }

    pub fn finish(self) -> Column {
        let data = match self.data {
            Data::Boolean(values) => ColumnData::Boolean(values.into()),
            Data::Long(values) => ColumnData::Long(values.into()),
            Data::Double(values) => ColumnData::Double(values.into()),
            Data::Date(values) => ColumnData::Date(values.into()),
            Data::String(Strings { codes, mut ends, bytes, .. }) => {
                ends.resize(ends.len().max(1), 0);
                ends.insert(0, 0);
                let dictionary = Dictionary { offsets: ends.into(), bytes: bytes.into() };
                ColumnData::String { codes: codes.into(), dictionary }
            }
            Data::List { offsets, items } => {
                ColumnData::List { offsets: offsets.into(), items: Box::new(items.finish()) }
            }
        };
        Column { data, nulls: self.nulls.contains(&1).then(|| self.nulls.into()) }
    }
}
