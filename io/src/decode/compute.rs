//! `@compute`: a field worked out from the other fields of its row, by the arithmetic of the rule language.

use std::iter::Peekable;

use whilst::{FieldInfo, Timestamp, TypeInfo, Value, ValueType};

use super::cells::{Reason, in_range, scaled};

const MILLISECOND: i64 = 1_000_000;
const MAX_TOKENS: usize = 256;
const GRAMMAR: &str = "it takes numbers, fields that are numbers or dates, + - * / % and brackets";

#[derive(Debug)]
enum Term {
    Constant(Value),
    Field(usize),
    Operation(Box<Term>, char, Box<Term>),
    /// A date, moved by a number of units of so many nanoseconds.
    Shift(Box<Term>, Box<Term>, i64),
}

#[derive(Debug)]
pub struct Formula {
    /// The index of the field that it fills.
    pub field: usize,
    term: Term,
    result: ValueType,
    /// In nanoseconds, for a number that becomes a date.
    unit: i64,
}

impl Formula {
    pub fn new(info: &TypeInfo, field: usize, text: &str) -> Result<Self, String> {
        let fields: Vec<FieldInfo<'_>> = info.fields().collect();
        let tokens = tokens(text);
        if tokens.len() > MAX_TOKENS {
            return Err(format!("@compute can have at most {MAX_TOKENS} words and signs"));
        }
        let mut parser = Parser { tokens: tokens.into_iter().peekable(), fields: &fields, target: field };
        let (term, kind) = parser.sum()?;
        let is_date = kind == Kind::Date;
        if let Some(token) = parser.tokens.next() {
            return Err(unexpected(token));
        }
        let result = fields[field].value_type();
        if !(result == ValueType::Date || (is_number(&result) && !is_date)) {
            return Err(format!("@compute gives a {}, and not a {result}", if is_date { "Date" } else { "number" }));
        }
        Ok(Formula { field, term, result, unit: unit_of(fields[field]) })
    }

    /// The value, of the field's type, given those of the fields that it reads.
    pub fn value(&self, field: &impl Fn(usize) -> Value) -> Result<Value, Reason> {
        Ok(match (self.term.value(field), &self.result) {
            (Value::Null, _) => Value::Null,
            (Value::Date(time), _) => Timestamp::from_nanos(in_range(Some(time.as_nanos()))?).into(),
            (count, ValueType::Date) => Timestamp::from_nanos(in_range(nanos(&count, self.unit))?).into(),
            (Value::Long(number), ValueType::Double) => Value::Double(number as f64),
            (Value::Double(number), ValueType::Long) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                Value::Long(number as i64)
            }
            (Value::Double(number), ValueType::Long) => {
                return Err(format!("@compute gives {number}; declare the field as a double").into());
            }
            (value, _) => value,
        })
    }
}

impl Term {
    fn value(&self, field: &impl Fn(usize) -> Value) -> Value {
        match self {
            Term::Constant(value) => value.clone(),
            Term::Field(index) => field(*index),
            Term::Operation(left, sign, right) => {
                apply(&left.value(field), *sign, &right.value(field)).unwrap_or(Value::Null)
            }
            Term::Shift(date, count, unit) => match (date.value(field), nanos(&count.value(field), *unit)) {
                (Value::Date(time), Some(shift)) => Timestamp::from_nanos(time.as_nanos().saturating_add(shift)).into(),
                _ => Value::Null,
            },
        }
    }
}

/// None for a null operand, an overflow or a division by zero.
fn apply(left: &Value, sign: char, right: &Value) -> Option<Value> {
    match (left, sign, right) {
        (Value::Date(a), _, Value::Date(b)) => {
            Some(Value::Double(a.as_nanos().checked_sub(b.as_nanos())? as f64 / 1e6))
        }
        (Value::Long(a), '+', Value::Long(b)) => a.checked_add(*b).map(Value::Long),
        (Value::Long(a), '-', Value::Long(b)) => a.checked_sub(*b).map(Value::Long),
        (Value::Long(a), '*', Value::Long(b)) => a.checked_mul(*b).map(Value::Long),
        (Value::Long(a), '%', Value::Long(b)) => a.checked_rem(*b).map(Value::Long),
        _ => {
            let (a, b) = (left.as_f64()?, right.as_f64()?);
            match sign {
                '+' => Some(a + b),
                '-' => Some(a - b),
                '*' => Some(a * b),
                '/' => (b != 0.0).then(|| a / b),
                _ => (b != 0.0).then(|| a % b),
            }
            .map(Value::Double)
        }
    }
}

fn nanos(count: &Value, unit: i64) -> Option<i64> {
    match count {
        Value::Long(count) => Some(count.saturating_mul(unit)),
        count => scaled(count.as_f64()?, unit),
    }
}

pub fn unit_of(field: FieldInfo<'_>) -> i64 {
    field.unit().map_or(MILLISECOND, |unit| unit.as_nanos() as i64)
}

fn is_number(value_type: &ValueType) -> bool {
    matches!(value_type, ValueType::Long | ValueType::Double)
}

fn tokens(text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = rest.find(|c| !in_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

fn unexpected(token: &str) -> String {
    format!("@compute cannot use `{token}`: {GRAMMAR}")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Date,
    Number(Unit),
}

/// What a number counts when it is added to a date.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Unit {
    /// A constant counts what the rest of its sum does, or else milliseconds.
    Any,
    Nanos(i64),
    Mixed,
}

impl Unit {
    fn of_sum(self, other: Unit) -> Unit {
        match (self, other) {
            (Unit::Any, unit) | (unit, Unit::Any) => unit,
            _ if self == other => self,
            _ => Unit::Mixed,
        }
    }

    fn nanos(self) -> Result<i64, &'static str> {
        match self {
            Unit::Any => Ok(MILLISECOND),
            Unit::Nanos(nanos) => Ok(nanos),
            Unit::Mixed => Err("@compute adds up numbers of different units; add each to the date by itself"),
        }
    }
}

const CONSTANT: Kind = Kind::Number(Unit::Any);

type Typed = Result<(Term, Kind), String>;

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    fields: &'a [FieldInfo<'a>],
    target: usize,
}

impl Parser<'_> {
    fn sum(&mut self) -> Typed {
        self.chain("+-", |parser| parser.chain("*/%", Parser::operand))
    }

    fn chain(&mut self, signs: &str, operand: fn(&mut Self) -> Typed) -> Typed {
        let mut left = operand(self)?;
        while let Some(sign) = self.tokens.next_if(|token| signs.contains(token)).and_then(|sign| sign.chars().next()) {
            left = operation(left, sign, operand(self)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Typed {
        match self.tokens.next().ok_or("@compute ends too soon")? {
            "-" => operation((Term::Constant(Value::Long(0)), CONSTANT), '-', self.operand()?),
            "(" => {
                let inner = self.sum()?;
                self.tokens.next().filter(|&token| token == ")").ok_or(format!("@compute lacks a `)`: {GRAMMAR}"))?;
                Ok(inner)
            }
            word if word.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
                Ok((Term::Constant(constant(word).ok_or_else(|| unexpected(word))?), CONSTANT))
            }
            name => self.field(name),
        }
    }

    fn field(&self, name: &str) -> Typed {
        let index = self.fields.iter().position(|field| field.name() == name).ok_or_else(|| unexpected(name))?;
        match self.fields[index].value_type() {
            _ if index >= self.target && self.fields[index].compute().is_some() => {
                Err(format!("@compute reads `{name}`, which is not computed yet; declare that field first"))
            }
            ValueType::Date => Ok((Term::Field(index), Kind::Date)),
            other if is_number(&other) => {
                Ok((Term::Field(index), Kind::Number(Unit::Nanos(unit_of(self.fields[index])))))
            }
            _ => Err(unexpected(name)),
        }
    }
}

fn operation((left, left_kind): (Term, Kind), sign: char, (right, right_kind): (Term, Kind)) -> Typed {
    let (left, right) = (Box::new(left), Box::new(right));
    Ok(match (left_kind, sign, right_kind) {
        (Kind::Date, '+', Kind::Number(unit)) => (Term::Shift(left, right, unit.nanos()?), Kind::Date),
        (Kind::Date, '-', Kind::Number(unit)) => (Term::Shift(left, right, -unit.nanos()?), Kind::Date),
        (Kind::Number(unit), '+', Kind::Date) => (Term::Shift(right, left, unit.nanos()?), Kind::Date),
        (Kind::Number(a), '+' | '-', Kind::Number(b)) => {
            (Term::Operation(left, sign, right), Kind::Number(a.of_sum(b)))
        }
        (CONSTANT, _, CONSTANT) => (Term::Operation(left, sign, right), CONSTANT),
        (Kind::Number(_), _, Kind::Number(_)) | (Kind::Date, '-', Kind::Date) => {
            (Term::Operation(left, sign, right), Kind::Number(Unit::Nanos(MILLISECOND)))
        }
        _ => return Err(format!("@compute cannot apply `{sign}` to a date in this way")),
    })
}

fn constant(word: &str) -> Option<Value> {
    word.trim_end_matches(['L', 'l']).parse().map(Value::Long).or_else(|_| word.parse().map(Value::Double)).ok()
}
