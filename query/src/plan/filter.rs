//! Constraints on one event that can run over whole columns, and the index of their constants.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use whilst_storage::model::Value;

use super::code::{MemoryId, TextTest};
use super::parts::Memory;
use crate::analysis::as_read;
use crate::program::{Comparison, Expr, ExprKind, Part, Type};

/// With fewer equalities on one field, testing each is as quick as an index.
const FEWEST_INDEXED: usize = 4;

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
    /// `id` names its verdicts on a batch's dictionary.
    Text {
        field: usize,
        test: TextTest,
        id: usize,
    },
    Null(usize),
    Not(Box<ColumnTest>),
    All(Vec<ColumnTest>),
}

/// Turns constraints into column tests.
#[derive(Debug)]
pub struct Vectoriser<'a> {
    pub parameters: &'a [Value],
    /// How many text tests the plan has.
    pub text_tests: &'a mut usize,
}

impl Vectoriser<'_> {
    pub fn test(&mut self, expr: &Expr) -> Option<ColumnTest> {
        let not = |test| ColumnTest::Not(Box::new(test));
        match &expr.kind {
            ExprKind::Not(inner) => self.test(inner).map(not),
            ExprKind::And(parts) => {
                parts.iter().map(|part| self.test(part)).collect::<Option<_>>().map(ColumnTest::All)
            }
            ExprKind::Or(parts) => {
                let failures = parts.iter().map(|part| self.test(part).map(not)).collect::<Option<_>>()?;
                Some(not(ColumnTest::All(failures)))
            }
            ExprKind::IsNull(inner) => field_of(inner).map(ColumnTest::Null),
            ExprKind::Read(_, part @ Part::Field(_)) => Some(ColumnTest::Longs { part: *part, min: 1, max: 1 }),
            ExprKind::Matches(text, pattern) => self.text(text, TextTest::Matches(pattern.clone())),
            ExprKind::Search(text, terms) => self.text(text, TextTest::Search(terms.clone())),
            ExprKind::Compare(comparison, left, right) => match self.constant(right) {
                Some(constant) => self.compare(left, *comparison, &constant),
                None => self.compare(right, mirrored(*comparison), &self.constant(left)?),
            },
            _ => None,
        }
    }

    fn constant(&self, expr: &Expr) -> Option<Value> {
        match &expr.kind {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::Parameter(index) => self.parameters.get(*index).cloned(),
            _ => None,
        }
    }

    fn text(&mut self, text: &Expr, test: TextTest) -> Option<ColumnTest> {
        *self.text_tests += 1;
        Some(ColumnTest::Text { field: field_of(text)?, test, id: *self.text_tests - 1 })
    }

    fn compare(&mut self, column: &Expr, comparison: Comparison, constant: &Value) -> Option<ColumnTest> {
        let limit = match (&column.ty, constant) {
            (Type::Long, Value::Long(limit)) => *limit,
            (Type::Date, Value::Date(limit)) => limit.as_nanos(),
            (Type::Boolean, Value::Boolean(limit)) => i64::from(*limit),
            (Type::String, Value::String(text)) if comparison == Comparison::Equal => {
                return self.text(column, TextTest::Equals(text.clone()));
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

fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Equal => Comparison::Equal,
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
    }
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
            | ColumnTest::Text { field, .. }
            | ColumnTest::Null(field) => fields.push(*field),
            ColumnTest::Longs { .. } => {}
            ColumnTest::Not(inner) => inner.add_fields(fields),
            ColumnTest::All(tests) => tests.iter().for_each(|test| test.add_fields(fields)),
        }
    }

    /// The field that it requires to equal a constant.
    fn equality(&self) -> Option<usize> {
        match self {
            ColumnTest::Longs { part: Part::Field(field), min, max } if min == max => Some(*field),
            ColumnTest::Text { field, test: TextTest::Equals(_), .. } => Some(*field),
            _ => None,
        }
    }
}

/// A range of a numeric field that takes in what each of these memories accepts, if each has one.
pub fn hull<'a>(memories: impl Iterator<Item = &'a Memory>, wanted: usize) -> Option<RangeInclusive<f64>> {
    let range = |test: &ColumnTest| match *test {
        ColumnTest::Longs { part: Part::Field(field), min, max } if field == wanted => Some((min as f64, max as f64)),
        ColumnTest::Doubles { field, min, max } if field == wanted => Some((min, max)),
        _ => None,
    };
    let mut hull = (f64::INFINITY, f64::NEG_INFINITY);
    for memory in memories {
        let (min, max) =
            memory.filter.iter().filter_map(range).reduce(|one, other| (one.0.max(other.0), one.1.min(other.1)))?;
        hull = (hull.0.min(min), hull.1.max(max));
    }
    Some(hull.0..=hull.1)
}

/// How the rows of one source reach the memories that accept them.
#[derive(Debug, Clone, Default)]
pub struct Routes {
    /// In the order in which one event enters them.
    pub memories: Vec<MemoryId>,
    /// The positions in `memories` of those that no index leads to.
    pub direct: Vec<usize>,
    pub indexes: Vec<ConstantIndex>,
    /// Whether its rows come only from batches and never change, so that they can be written before they enter.
    pub written_ahead: bool,
    /// Whether all its memories are passive too.
    pub passive: bool,
    /// Whether staging its rows can set an alarm.
    pub lags: bool,
}

/// From the value of one field to the memories that ask for that value.
#[derive(Debug, Clone, Default)]
pub struct ConstantIndex {
    pub field: usize,
    pub by_long: HashMap<i64, u32>,
    pub by_text: HashMap<Box<str>, u32>,
    /// For each constant, positions in [`Routes::memories`].
    pub askers: Vec<Vec<usize>>,
}

impl Routes {
    /// Moves the equalities that are worth it out of the memories' filters and into indexes.
    pub fn new(ordered: Vec<MemoryId>, memories: &mut [Memory], inserted: bool) -> Routes {
        ordered.iter().enumerate().for_each(|(turn, &id)| memories[id].turn = turn);
        let written_ahead = !inserted && ordered.iter().all(|&id| !memories[id].layout.versioned);
        let lags = ordered.iter().any(|&id| memories[id].lag.is_some());
        let passive = written_ahead && ordered.iter().all(|&id| memories[id].passive);
        let mut routes = Routes {
            direct: (0..ordered.len()).collect(),
            memories: ordered,
            indexes: Vec::new(),
            written_ahead,
            passive,
            lags,
        };
        while let Some(field) = routes.most_asked(memories) {
            let mut index = ConstantIndex { field, ..ConstantIndex::default() };
            routes.direct.retain(|&position| !index.take(position, &mut memories[routes.memories[position]].filter));
            routes.indexes.push(index);
        }
        routes
    }

    /// How many rows to stage at once: few enough to stay in the processor's cache, but with an index enough to give each
    /// constant some.
    pub fn slice(&self) -> usize {
        (65_536 / self.direct.len().max(1)).clamp(64, if self.indexes.is_empty() { 1024 } else { 65_536 })
    }

    fn most_asked(&self, memories: &[Memory]) -> Option<usize> {
        let tests = self.direct.iter().flat_map(|&position| &memories[self.memories[position]].filter);
        let mut fields: Vec<usize> = tests.filter_map(ColumnTest::equality).collect();
        fields.sort_unstable();
        let most = fields.chunk_by(usize::eq).max_by_key(|asked| asked.len())?;
        (most.len() >= FEWEST_INDEXED).then_some(most[0])
    }
}

impl ConstantIndex {
    fn take(&mut self, position: usize, filter: &mut Vec<ColumnTest>) -> bool {
        let Some(found) = filter.iter().position(|test| test.equality() == Some(self.field)) else { return false };
        let next = self.askers.len() as u32;
        let constant = match filter.remove(found) {
            ColumnTest::Text { test: TextTest::Equals(text), .. } => {
                *self.by_text.entry(Box::from(&*text)).or_insert(next)
            }
            ColumnTest::Longs { min, .. } => *self.by_long.entry(min).or_insert(next),
            _ => next,
        };
        self.askers.resize(self.askers.len().max(constant as usize + 1), Vec::new());
        self.askers[constant as usize].push(position);
        true
    }
}
