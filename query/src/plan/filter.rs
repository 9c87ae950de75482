//! Constraints on one event that can run over whole columns.

use std::ops::RangeInclusive;
use std::sync::Arc;

use whilst_storage::model::Value;

use super::code::TextTest;
use crate::functions::{Case, Needle};
use crate::program::{Comparison, Expr, ExprKind, Part, Type, as_read};

/// Only `Null` and `Not` pass a null.
#[derive(Debug, Clone)]
pub enum ColumnTest {
    Longs {
        part: Part,
        min: i64,
        max: i64,
    },
    Doubles {
        field: usize,
        min: f64,
        max: f64,
    },
    /// The values are sorted.
    Among {
        field: usize,
        values: Arc<[i64]>,
    },
    /// Of the text in a case. `id` names its verdicts on a batch's dictionary, which equal tests share.
    Text {
        field: usize,
        case: Case,
        test: TextTest,
        id: usize,
    },
    Null(usize),
    Not(Box<ColumnTest>),
    All(Vec<ColumnTest>),
    Any(Vec<ColumnTest>),
}

/// Turns constraints into column tests.
#[derive(Debug)]
pub struct Vectoriser<'a> {
    pub parameters: &'a [Value],
}

impl Vectoriser<'_> {
    pub fn test(&self, expr: &Expr) -> Option<ColumnTest> {
        let each = |parts: &[Expr]| parts.iter().map(|part| self.test(part)).collect::<Option<_>>();
        match &expr.kind {
            ExprKind::Not(inner) => self.test(inner).map(|test| ColumnTest::Not(Box::new(test))),
            ExprKind::And(parts) => each(parts).map(ColumnTest::All),
            ExprKind::Or(parts) => each(parts).map(ColumnTest::Any),
            ExprKind::IsNull(inner) => field_of(inner).map(ColumnTest::Null),
            ExprKind::Read(_, part @ Part::Field(_)) => Some(ColumnTest::Longs { part: *part, min: 1, max: 1 }),
            ExprKind::Matches(text, pattern) => text_test(text, TextTest::Matches(pattern.clone())),
            ExprKind::Search(text, terms) => text_test(text, TextTest::Search(terms.clone())),
            ExprKind::Compare(comparison, left, right) => match self.constant(right) {
                Some(constant) => self.compare(left, *comparison, &constant),
                None => self.compare(right, comparison.mirrored(), &self.constant(left)?),
            },
            ExprKind::MemberOf(item, list) => self.among(item, list),
            _ => self.method(expr),
        }
    }

    fn constant(&self, expr: &Expr) -> Option<Value> {
        match &expr.kind {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::Parameter(index) => self.parameters.get(*index).cloned(),
            _ => None,
        }
    }

    /// A method of a text that is given a constant.
    fn method(&self, call: &Expr) -> Option<ColumnTest> {
        let constant = |expr| if let Value::String(text) = self.constant(expr)? { Some(text) } else { None };
        if let Some([one, other]) = call.call_of(".equalsIgnoreCase") {
            let (field, text) = field_of(one).zip(constant(other)).or_else(|| field_of(other).zip(constant(one)))?;
            let test = TextTest::Equals(Case::Folded.apply(&text).into());
            return Some(ColumnTest::Text { field, case: Case::Folded, test, id: 0 });
        }
        let methods = [(".contains", false, false), (".startsWith", true, false), (".endsWith", false, true)];
        methods.into_iter().find_map(|(name, at_start, at_end)| {
            let [text, part] = call.call_of(name)? else { return None };
            text_test(text, TextTest::Has(Needle { text: (*constant(part)?).into(), at_start, at_end }))
        })
    }

    fn among(&self, item: &Expr, list: &Expr) -> Option<ColumnTest> {
        let items: Vec<Value> = match (&list.kind, self.constant(list)) {
            (ExprKind::List(items), _) => items.iter().map(|item| self.constant(item)).collect::<Option<_>>()?,
            (_, Some(Value::List(items))) => items.to_vec(),
            _ => return None,
        };
        let (mut texts, mut values) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Value::String(text) => texts.push(text),
                Value::Long(value) => values.push(value),
                _ => {}
            }
        }
        texts.sort_unstable();
        values.sort_unstable();
        match item.ty {
            Type::String => text_test(item, TextTest::Among(texts.into())),
            Type::Long => Some(ColumnTest::Among { field: field_of(item)?, values: values.into() }),
            _ => None,
        }
    }

    fn compare(&self, column: &Expr, comparison: Comparison, constant: &Value) -> Option<ColumnTest> {
        let limit = match (&column.ty, constant) {
            (Type::Long, Value::Long(limit)) => *limit,
            (Type::Date, Value::Date(limit)) => limit.as_nanos(),
            (Type::Boolean, Value::Boolean(limit)) => i64::from(*limit),
            (Type::String, Value::String(text)) if comparison == Comparison::Equal => {
                return text_test(column, TextTest::Equals(text.clone()));
            }
            (Type::Double, Value::Double(limit)) if limit.is_finite() => {
                let ends = (f64::NEG_INFINITY, f64::INFINITY);
                let (min, max) = range(comparison, *limit, (limit.next_down(), limit.next_up()), ends);
                return Some(ColumnTest::Doubles { field: field_of(column)?, min, max });
            }
            _ => return None,
        };
        let (min, max) = range(comparison, limit, (limit.checked_sub(1)?, limit.checked_add(1)?), (i64::MIN, i64::MAX));
        let (_, part) = as_read(column).filter(|(_, part)| *part != Part::Identity)?;
        Some(ColumnTest::Longs { part, min, max })
    }
}

fn range<T: Copy>(comparison: Comparison, limit: T, (below, above): (T, T), (least, most): (T, T)) -> (T, T) {
    match comparison {
        Comparison::Equal => (limit, limit),
        Comparison::Less => (least, below),
        Comparison::LessOrEqual => (least, limit),
        Comparison::Greater => (above, most),
        Comparison::GreaterOrEqual => (limit, most),
    }
}

fn text_test(text: &Expr, test: TextTest) -> Option<ColumnTest> {
    let converted = |(name, case)| Some((text.call_of(name)?.first()?, case));
    let (read, case) = [(".toLowerCase", Case::Lower), (".toUpperCase", Case::Upper), ("#fold", Case::Folded)]
        .into_iter()
        .find_map(converted)
        .unwrap_or((text, Case::AsIs));
    Some(ColumnTest::Text { field: field_of(read)?, case, test, id: 0 })
}

fn field_of(expr: &Expr) -> Option<usize> {
    match as_read(expr)? {
        (_, Part::Field(field)) => Some(field),
        _ => None,
    }
}

impl ColumnTest {
    pub fn add_fields(&self, fields: &mut Vec<usize>) {
        match self {
            ColumnTest::Longs { part: Part::Field(field), .. }
            | ColumnTest::Doubles { field, .. }
            | ColumnTest::Among { field, .. }
            | ColumnTest::Text { field, .. }
            | ColumnTest::Null(field) => fields.push(*field),
            ColumnTest::Longs { .. } => {}
            ColumnTest::Not(inner) => inner.add_fields(fields),
            ColumnTest::All(tests) | ColumnTest::Any(tests) => tests.iter().for_each(|test| test.add_fields(fields)),
        }
    }

    /// Calls `found` with each test of text in it.
    pub(super) fn each_text(&mut self, found: &mut impl FnMut(&mut ColumnTest)) {
        match self {
            ColumnTest::Text { .. } => found(self),
            ColumnTest::Not(inner) => inner.each_text(found),
            ColumnTest::All(tests) | ColumnTest::Any(tests) => tests.iter_mut().for_each(|test| test.each_text(found)),
            _ => {}
        }
    }

    /// The field that it requires to be in a range, and that range, rounded as a block's least and greatest are.
    pub(super) fn range(&self) -> Option<(usize, RangeInclusive<f64>)> {
        match *self {
            ColumnTest::Longs { part: Part::Field(field), min, max } => Some((field, min as f64..=max as f64)),
            ColumnTest::Doubles { field, min, max } => Some((field, min..=max)),
            _ => None,
        }
    }

    /// One range for two, if they are of the same part.
    fn combined(&self, other: &ColumnTest, keep: Keep) -> Option<ColumnTest> {
        fn ends<T: PartialOrd>(one: (T, T), other: (T, T), keep: Keep) -> (T, T) {
            let sorted = |one: T, other: T| if one <= other { (one, other) } else { (other, one) };
            let (mins, maxes) = (sorted(one.0, other.0), sorted(one.1, other.1));
            match keep {
                Keep::Both => (mins.1, maxes.0),
                Keep::Either => (mins.0, maxes.1),
            }
        }
        match (self, other) {
            (&Self::Longs { part, min, max }, &Self::Longs { part: same, min: low, max: high }) if part == same => {
                let (min, max) = ends((min, max), (low, high), keep);
                Some(ColumnTest::Longs { part, min, max })
            }
            (&Self::Doubles { field, min, max }, &Self::Doubles { field: same, min: low, max: high })
                if field == same =>
            {
                let (min, max) = ends((min, max), (low, high), keep);
                Some(ColumnTest::Doubles { field, min, max })
            }
            _ => None,
        }
    }

    /// The field that it requires to equal a constant.
    pub(super) fn equality(&self) -> Option<usize> {
        match self {
            ColumnTest::Longs { part: Part::Field(field), min, max } if min == max => Some(*field),
            ColumnTest::Text { field, case: Case::AsIs, test: TextTest::Equals(_), .. } => Some(*field),
            _ => None,
        }
    }
}

/// Ranges of fields that take in what each of these filters accepts.
pub fn hull<'a>(filters: impl Iterator<Item = &'a [ColumnTest]>) -> Vec<ColumnTest> {
    let ranges = |filter: &[ColumnTest]| {
        let mut ranges: Vec<ColumnTest> = Vec::new();
        for test in filter.iter().filter(|test| test.range().is_some()) {
            match ranges.iter_mut().find_map(|known| Some((known.combined(test, Keep::Both)?, known))) {
                Some((both, known)) => *known = both,
                None => ranges.push(test.clone()),
            }
        }
        ranges
    };
    let widen = |hull: Vec<ColumnTest>, more: Vec<ColumnTest>| {
        hull.iter().filter_map(|range| more.iter().find_map(|other| range.combined(other, Keep::Either))).collect()
    };
    filters.map(ranges).reduce(widen).unwrap_or_default()
}

#[derive(Debug, Clone, Copy)]
enum Keep {
    Both,
    Either,
}
