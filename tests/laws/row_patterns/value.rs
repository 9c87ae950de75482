//! SQL's operators and aggregates, with its null.

use std::cmp::Ordering;

use crate::model::Value::{self, Bool, Date, Double, Long, Null, Text};

pub fn is_true(value: &Value) -> bool {
    matches!(value, Bool(true))
}

/// None if either is null.
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Text(left), Text(right)) => Some(left.cmp(right)),
        (Bool(left), Bool(right)) => Some(left.cmp(right)),
        (Date(left), Date(right)) | (Long(left), Long(right)) => Some(left.cmp(right)),
        _ => left.number()?.partial_cmp(&right.number()?),
    }
}

/// An interval is a `Long` of nanoseconds.
pub fn apply(name: &str, operands: &[Value]) -> Value {
    let test = |name, left: &Value, right: &Value| apply(name, &[left.clone(), right.clone()]);
    match (name, operands) {
        ("IS NULL", [value]) => Bool(value.is_null()),
        ("IS NOT NULL", [value]) => Bool(!value.is_null()),
        ("COALESCE", _) => operands.iter().find(|value| !value.is_null()).cloned().unwrap_or_default(),
        ("CASE", [test, then, otherwise]) => (if is_true(test) { then } else { otherwise }).clone(),
        ("IN", [value, list @ ..]) => apply("OR", &Vec::from_iter(list.iter().map(|item| test("=", value, item)))),
        ("BETWEEN", [value, low, high]) => apply("AND", &[test(">=", value, low), test("<=", value, high)]),
        ("OR", _) if operands.iter().any(is_true) => Bool(true),
        ("AND", _) if operands.iter().any(|value| matches!(value, Bool(false))) => Bool(false),
        _ if operands.iter().any(Value::is_null) => Null,
        ("AND" | "OR", _) => Bool(name == "AND"),
        ("NOT", [value]) => Bool(!is_true(value)),
        ("ABS", [Long(value)]) => Long(value.abs()),
        ("ABS", [Double(value)]) => Double(value.abs()),
        ("+", [Date(left), Long(right)]) => Date(left + right),
        ("-", [Date(left), Date(right)] | [Long(left), Long(right)]) => Long(left - right),
        ("+", [Long(left), Long(right)]) => Long(left + right),
        ("*", [Long(left), Long(right)]) => Long(left * right),
        ("%", [Long(left), Long(right)]) => Long(left % right),
        ("+" | "-" | "*" | "/", [left, right]) => {
            let (left, right) = (left.number().unwrap(), right.number().unwrap());
            Double(match name {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                _ => left / right,
            })
        }
        (_, [left, right]) => Bool(match order(left, right).unwrap() {
            Ordering::Less => matches!(name, "<" | "<=" | "<>"),
            Ordering::Equal => matches!(name, "=" | "<=" | ">="),
            Ordering::Greater => matches!(name, ">" | ">=" | "<>"),
        }),
        _ => panic!("{name} does not take {operands:?}"),
    }
}

pub fn aggregate(function: &str, mut values: Vec<Value>) -> Value {
    values.retain(|value| !value.is_null());
    let (count, values) = (Long(values.len() as i64), values.into_iter());
    let by_order = |left: &Value, right: &Value| order(left, right).unwrap();
    let add = |left, right| apply("+", &[left, right]);
    match function {
        "COUNT" => Some(count),
        "MIN" => values.min_by(by_order),
        "MAX" => values.max_by(by_order),
        "SUM" => values.reduce(add),
        _ => values.reduce(add).map(|sum| apply("/", &[sum, count])),
    }
    .unwrap_or_default()
}
