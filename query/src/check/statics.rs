//! The constants and static methods of Java's classes.

use super::builtins::joined;
use super::convert::to_double;
use super::decimal;
use super::expr::ONLY_EVENT_TIME;
use super::findings::Checked;
use super::object::outline;
use super::scope::Checker;
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::builtin::BUILTINS;
use crate::program::{Arithmetic, Expr, Type};
use crate::syntax::ast::Name;
use crate::syntax::unsupported;

pub const CLASSES: [&str; 22] = [
    "Math",
    "String",
    "Long",
    "Integer",
    "Short",
    "Byte",
    "Double",
    "Float",
    "Boolean",
    "BigDecimal",
    "RoundingMode",
    "MathContext",
    "Objects",
    "List",
    "Set",
    "Arrays",
    "System",
    "Date",
    "Instant",
    "LocalDateTime",
    "ZonedDateTime",
    "OffsetDateTime",
];

/// The one of `Long` and `Double` whose values a boxed number has here.
fn widest(class: &str) -> &str {
    match class {
        "Integer" | "Short" | "Byte" => "Long",
        "Float" => "Double",
        _ => class,
    }
}

pub fn constant(class: &str, name: &Name) -> Checked<Expr> {
    let (long, double) = (|value| term::long(value, name.span), |value| term::double(value, name.span));
    let unused_bits = [("Long", 0), ("Integer", 32), ("Short", 48), ("Byte", 56)].iter().find(|it| it.0 == class);
    Ok(match (class, name.text.as_str(), unused_bits) {
        (_, "MAX_VALUE", Some((_, bits))) => long(i64::MAX >> bits),
        (_, "MIN_VALUE", Some((_, bits))) => long(i64::MIN >> bits),
        ("Math", "PI", _) => double(std::f64::consts::PI),
        ("Math", "E", _) => double(std::f64::consts::E),
        ("Double", "MAX_VALUE", _) => double(f64::MAX),
        ("Double", "MIN_VALUE", _) => double(0f64.next_up()),
        ("Float", "MAX_VALUE", _) => double(f32::MAX.into()),
        ("Float", "MIN_VALUE", _) => double(0f32.next_up().into()),
        ("Double" | "Float", "NaN", _) => double(f64::NAN),
        ("Double" | "Float", "POSITIVE_INFINITY", _) => double(f64::INFINITY),
        ("Double" | "Float", "NEGATIVE_INFINITY", _) => double(f64::NEG_INFINITY),
        ("Boolean", word @ ("TRUE" | "FALSE"), _) => term::boolean(word == "TRUE", name.span),
        (_, word, _) => decimal::constant(class, word, name.span)
            .ok_or_else(|| Diagnostic::error(name.span, format!("`{class}.{word}` needs Java")))?,
    })
}

impl Checker<'_> {
    pub fn static_call(&mut self, class: &str, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let (word, only) = (name.text.as_str(), arguments.first().filter(|_| arguments.len() == 1).map(Term::ty));
        if let [one, other] = &arguments[..]
            && let Some(result) = self.of_two(widest(class), word, [one.clone(), other.clone()], span)?
        {
            return Ok(result);
        }
        let builtin = match (widest(class), word, only) {
            ("List" | "Set", "of", _) | ("Arrays", "asList", _) => return self.list(arguments, span),
            ("String", "format", _) => return self.format(arguments, span).map(Term::from),
            ("System", "currentTimeMillis" | "nanoTime", _) | (_, "now", _) => {
                return Err(unsupported(span, &format!("`{class}.{word}`"), ONLY_EVENT_TIME));
            }
            ("String", "valueOf", Some(_))
            | ("Long" | "Double" | "Boolean" | "Arrays" | "Objects", "toString", Some(_)) => {
                return Ok(joined(vec![arguments.swap_remove(0).expr], span).into());
            }
            ("Objects", "isNull" | "nonNull", Some(_)) => {
                let is_null = self.is_null_in_all_shapes(outline(arguments.swap_remove(0).expr), span);
                return Ok(if word == "isNull" { is_null } else { term::not(is_null) }.into());
            }
            ("Long", "valueOf", Some(Type::Long)) | ("Boolean", "valueOf", Some(Type::Boolean)) => {
                return Ok(arguments.swap_remove(0));
            }
            ("Double", "valueOf", Some(Type::Long | Type::Double)) => {
                return Ok(to_double(arguments.swap_remove(0).expr).into());
            }
            ("BigDecimal", "valueOf", Some(_)) => {
                return self.coerce(arguments.swap_remove(0), &Type::Decimal).map(Term::from);
            }
            ("Date", "from", Some(_)) | ("Instant", "ofEpochMilli" | "ofEpochSecond" | "parse", Some(_)) => {
                let mut value = Term::from(arguments.swap_remove(0).expr);
                if word == "ofEpochSecond" {
                    value = self.arithmetic(Arithmetic::Multiply, value, term::long(1000, span).into(), span)?;
                }
                return self.coerce(value, &Type::Date).map(Term::from);
            }
            ("Long", "valueOf" | "parseInt" | "parseShort" | "parseByte", _) => "Long.parseLong".to_owned(),
            ("Double", "valueOf" | "parseFloat", _) => "Double.parseDouble".to_owned(),
            ("Boolean", "valueOf", _) => "Boolean.parseBoolean".to_owned(),
            ("Double", "isNaN" | "isInfinite", _) => format!(".{word}"),
            ("Long" | "Double", "compare", _) => ".compareTo".to_owned(),
            ("Long" | "Double", "min" | "max", _) => format!("Math.{word}"),
            (class, word, _) => format!("{class}.{word}"),
        };
        if BUILTINS.iter().all(|known| known.name != builtin) {
            let known = BUILTINS.iter().filter_map(|known| known.name.strip_prefix(widest(class))?.strip_prefix('.'));
            return Err(Diagnostic::error(name.span, format!("`{class}.{word}` needs Java")).suggest(word, known));
        }
        if widest(class) == "Double" {
            let widened = |it: Term| if it.is_number() { to_double(it.expr).into() } else { it };
            arguments = arguments.into_iter().map(widened).collect();
        }
        self.builtin(&builtin, arguments, span)
    }

    /// The methods of two values that an operator can say.
    fn of_two(&mut self, class: &str, word: &str, [one, other]: [Term; 2], span: Span) -> Checked<Option<Term>> {
        let operator = match (class, word) {
            ("Objects", "equals") => {
                let is_equal = self.equals(one, other, span)?;
                return Ok(Some(term::not(term::opposite(is_equal)).into()));
            }
            ("Objects", "requireNonNullElse" | "toString") => {
                let is_null = term::is_null(one.expr.clone(), span);
                let one = if word == "toString" { joined(vec![one.expr], span).into() } else { one };
                return self.chosen(is_null, other, one).map(Some);
            }
            ("Long" | "Double", "sum") | ("Math", "addExact") => Arithmetic::Add,
            ("Math", "subtractExact") => Arithmetic::Subtract,
            ("Math", "multiplyExact") => Arithmetic::Multiply,
            _ => return Ok(None),
        };
        let ty = if class == "Double" { Type::Double } else { Type::Long };
        let (one, other) = (self.coerce(one, &ty)?, self.coerce(other, &ty)?);
        self.arithmetic(operator, one.into(), other.into(), span).map(Some)
    }
}
