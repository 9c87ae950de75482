//! The values of one field, on their way to a commit.

use whilst::{Columns, Timestamp, Value, ValueType};

use super::texts::Texts;

#[derive(Debug)]
pub struct Column {
    pub(super) values: Values,
    /// The rows that are null, in order.
    pub(super) nulls: Vec<usize>,
}

/// With a tag of its own, it is quicker to tell apart for each cell.
#[derive(Debug)]
#[repr(u8)]
pub(super) enum Values {
    Boolean(Vec<bool>),
    Long(Vec<i64>),
    Double(Vec<f64>),
    Date(Vec<i64>),
    Text(Texts),
    /// Each as a `Decimal` spells it.
    Decimal(Texts),
    List {
        item: ValueType,
        lists: Vec<Value>,
    },
}

impl Column {
    pub fn new(value_type: &ValueType) -> Self {
        let values = match value_type {
            ValueType::Boolean | ValueType::Object | ValueType::Map => Values::Boolean(Vec::new()),
            ValueType::Long => Values::Long(Vec::new()),
            ValueType::Double => Values::Double(Vec::new()),
            ValueType::Decimal => Values::Decimal(Texts::default()),
            ValueType::Date => Values::Date(Vec::new()),
            ValueType::List(item) => Values::List { item: (**item).clone(), lists: Vec::new() },
            _ => Values::Text(Texts::default()),
        };
        Column { values, nulls: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Boolean(values) => values.len(),
            Values::Long(values) | Values::Date(values) => values.len(),
            Values::Double(values) => values.len(),
            Values::Text(texts) | Values::Decimal(texts) => texts.len(),
            Values::List { lists, .. } => lists.len(),
        }
    }

    pub fn is_all_null(&self) -> bool {
        self.nulls.len() == self.len()
    }

    /// Whether it has nothing but nulls and lists of those.
    pub fn is_blank(&self) -> bool {
        fn is_blank(value: &Value) -> bool {
            if let Value::List(items) = value { items.iter().all(is_blank) } else { *value == Value::Null }
        }
        if let Values::List { lists, .. } = &self.values { lists.iter().all(is_blank) } else { self.is_all_null() }
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.len());
        match &mut self.values {
            Values::Boolean(values) => values.push(false),
            Values::Long(values) | Values::Date(values) => values.push(0),
            Values::Double(values) => values.push(0.0),
            Values::Text(texts) | Values::Decimal(texts) => texts.push(b""),
            Values::List { lists, .. } => lists.push(Value::Null),
        }
    }

    /// Adds a value of the column's type. Anything else, and a list, is null.
    pub fn push(&mut self, value: &Value) {
        match (&mut self.values, value) {
            (Values::Long(values), Value::Long(number)) => values.push(*number),
            (Values::Double(values), Value::Double(number)) => values.push(*number),
            (Values::Date(values), Value::Date(time)) => values.push(time.as_nanos()),
            (Values::Boolean(values), Value::Boolean(holds)) => values.push(*holds),
            (Values::Text(texts), Value::String(text)) => texts.push(text.as_bytes()),
            (Values::Decimal(texts), Value::Decimal(number)) => texts.push(number.as_str().as_bytes()),
            (Values::List { lists, .. }, Value::List(_)) => lists.push(value.clone()),
            _ => self.push_null(),
        }
    }

    #[cfg(feature = "arrow")]
    pub fn holds_dates(&self) -> bool {
        matches!(self.values, Values::Date(_))
    }

    /// A value in nanoseconds, where a number counts units of `unit` nanoseconds. None for a null.
    #[inline(always)]
    pub fn nanos(&self, row: usize, unit: i64) -> Option<i64> {
        if !self.nulls.is_empty() && self.nulls.binary_search(&row).is_ok() {
            return None;
        }
        match &self.values {
            Values::Date(values) => values.get(row).copied(),
            Values::Long(values) => Some(values.get(row)?.saturating_mul(unit)),
            Values::Double(values) => scaled(*values.get(row)?, unit),
            _ => None,
        }
    }

    /// Adds the [`nanos`](Column::nanos) of some rows, up to the first that has none or is out of range.
    #[cfg(feature = "arrow")]
    pub fn add_times(&self, rows: std::ops::Range<usize>, unit: i64, times: &mut Vec<i64>) {
        let first_null = self.nulls.get(self.nulls.partition_point(|&row| row < rows.start));
        let rows = rows.start..first_null.map_or(rows.end, |&null| null.min(rows.end));
        let (counts, unit) = match &self.values {
            Values::Date(values) => (&values[rows], 1),
            Values::Long(values) => (&values[rows], unit),
            _ => return times.extend(rows.map_while(|row| super::in_range(self.nanos(row, unit)).ok())),
        };
        let (least, greatest) = (Timestamp::MIN.as_nanos() / unit, Timestamp::MAX.as_nanos() / unit);
        let is_outside = |count: &i64| count.wrapping_sub(least) as u64 > greatest.abs_diff(least);
        let inside = counts.iter().position(is_outside).unwrap_or(counts.len());
        times.extend(counts[..inside].iter().map(|count| count * unit));
    }

    pub fn value(&self, row: usize) -> Value {
        match &self.values {
            _ if self.nulls.binary_search(&row).is_ok() => Value::Null,
            Values::Boolean(values) => values[row].into(),
            Values::Long(values) => values[row].into(),
            Values::Double(values) => values[row].into(),
            Values::Date(values) => Timestamp::from_nanos(values[row]).into(),
            Values::Text(texts) => String::from_utf8_lossy(texts.get(row)).as_ref().into(),
            Values::Decimal(texts) => {
                String::from_utf8_lossy(texts.get(row)).parse().map_or(Value::Null, Value::Decimal)
            }
            Values::List { lists, .. } => lists[row].clone(),
        }
    }

    /// Takes back the last value, which is not null.
    pub(super) fn pop(&mut self) {
        self.truncate(self.len() - 1);
    }

    /// Turns its values into those of a wider type: longs into doubles, or any into text.
    pub fn widen(&mut self, to: &ValueType) {
        match (&mut self.values, to) {
            // The store converts the items.
            (Values::List { item, .. }, ValueType::List(wider)) => item.clone_from(wider),
            (Values::Long(values), ValueType::Double) => {
                self.values = Values::Double(values.iter().map(|&it| it as f64).collect());
            }
            _ => {
                let mut texts = Column::new(to);
                (0..self.len()).for_each(|row| texts.push(&self.value(row).widened(to)));
                *self = texts;
            }
        }
    }

    /// Takes back the rows from `len` on.
    pub fn truncate(&mut self, len: usize) {
        match &mut self.values {
            Values::Boolean(values) => values.truncate(len),
            Values::Long(values) | Values::Date(values) => values.truncate(len),
            Values::Double(values) => values.truncate(len),
            Values::Text(texts) | Values::Decimal(texts) => texts.truncate(len),
            Values::List { lists, .. } => lists.truncate(len),
        }
        while self.nulls.pop_if(|row| *row >= len).is_some() {}
    }

    /// Takes the rows from `at` on out of the column, into one with room for `capacity` rows.
    pub fn split_off(&mut self, at: usize, capacity: usize) -> Column {
        fn split<T>(values: &mut Vec<T>, at: usize, capacity: usize) -> Vec<T> {
            let mut rest = Vec::with_capacity(capacity);
            rest.extend(values.drain(at..));
            rest
        }
        let values = match &mut self.values {
            Values::Boolean(values) => Values::Boolean(split(values, at, capacity)),
            Values::Long(values) => Values::Long(split(values, at, capacity)),
            Values::Double(values) => Values::Double(split(values, at, capacity)),
            Values::Date(values) => Values::Date(split(values, at, capacity)),
            Values::List { item, lists } => Values::List { item: item.clone(), lists: split(lists, at, capacity) },
            Values::Text(texts) => Values::Text(texts.split_off(at, capacity)),
            Values::Decimal(texts) => Values::Decimal(texts.split_off(at, capacity)),
        };
        let first_null = self.nulls.partition_point(|&row| row < at);
        Column { values, nulls: self.nulls.drain(first_null..).map(|row| row - at).collect() }
    }

    pub fn add_to(self, columns: Columns, field: &str) -> Columns {
        let mut nulls = vec![false; if self.nulls.is_empty() { 0 } else { self.len() }];
        self.nulls.iter().for_each(|&row| nulls[row] = true);
        let columns = match self.values {
            Values::Boolean(values) => columns.bool(field, &values),
            Values::Long(values) => columns.i64(field, values),
            Values::Double(values) => columns.f64(field, values),
            Values::Date(values) => columns.timestamps(field, values.into_iter().map(Timestamp::from_nanos)),
            Values::Text(texts) | Values::Decimal(texts) => texts.add_to(columns, field),
            Values::List { lists, .. } => columns.values(field, lists),
        };
        if nulls.is_empty() { columns } else { columns.nulls(&nulls) }
    }
}

/// So many units in nanoseconds. The whole part is scaled as an integer, since a double could not hold the product.
pub fn scaled(count: f64, unit: i64) -> Option<i64> {
    let fraction = (count.fract() * unit as f64).round() as i64;
    (!count.is_nan()).then(|| (count as i64).saturating_mul(unit).saturating_add(fraction))
}
