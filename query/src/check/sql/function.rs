//! Calls of functions of single values.

use std::sync::Arc;

use jiff::tz::TimeZone;
use whilst_storage::model::TimeUnit;

use super::arithmetic::operation;
use super::cast::{as_text, or_null, truncated};
use super::lookup::OF_ROWS;
use super::operand::{DATE, DOUBLE, LONG, Operand, SqlType, TEXT, null};
use super::scope::Sql;
use crate::check::annotation::zone_named;
use crate::check::builtins::{internal, joined, type_for};
use crate::check::findings::Checked;
use crate::check::term::{self, any, choose, is_null, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::builtin::{BUILTINS, Builtin};
use crate::functions::sql::{FUNCTIONS, like_as_regex};
use crate::functions::{DatePart, Extent, Scalar, ScalarPlugin};
use crate::program::{Arithmetic, Comparison, Expr, ExprKind, Type};
use crate::syntax::ast::Name;
use crate::syntax::sql::ast::{Call, ExprKind as Written};
use crate::syntax::sql::unit_nanos;

/// Other names of functions.
const SYNONYMS: [(&str, &str); 17] = [
    ("CEILING", "CEIL"),
    ("POW", "POWER"),
    ("TRUNC", "TRUNCATE"),
    ("SUBSTR", "SUBSTRING"),
    ("CHAR_LENGTH", "LENGTH"),
    ("CHARACTER_LENGTH", "LENGTH"),
    ("INSTR", "STRPOS"),
    ("IFNULL", "COALESCE"),
    ("NVL", "COALESCE"),
    ("IFF", "IF"),
    ("DATEDIFF", "DATE_DIFF"),
    ("TIMESTAMPDIFF", "DATE_DIFF"),
    ("TIMESTAMPADD", "DATE_ADD"),
    ("EPOCH", "TO_UNIXTIME"),
    ("DOW", "DAY_OF_WEEK"),
    ("DOY", "DAY_OF_YEAR"),
    ("DAY_OF_MONTH", "DAY"),
];

/// Those that are functions of DRL.
const SHARED: [(&str, &str); 29] = [
    ("ABS", "Math.abs"),
    ("FLOOR", "Math.floor"),
    ("CEIL", "Math.ceil"),
    ("SIGN", "Math.signum"),
    ("SQRT", "Math.sqrt"),
    ("CBRT", "Math.cbrt"),
    ("POWER", "Math.pow"),
    ("EXP", "Math.exp"),
    ("LN", "Math.log"),
    ("LOG10", "Math.log10"),
    ("SIN", "Math.sin"),
    ("COS", "Math.cos"),
    ("TAN", "Math.tan"),
    ("ASIN", "Math.asin"),
    ("ACOS", "Math.acos"),
    ("ATAN", "Math.atan"),
    ("ATAN2", "Math.atan2"),
    ("RADIANS", "Math.toRadians"),
    ("DEGREES", "Math.toDegrees"),
    ("IS_NAN", ".isNaN"),
    ("LENGTH", ".length"),
    ("CARDINALITY", ".size"),
    ("UPPER", ".toUpperCase"),
    ("LOWER", ".toLowerCase"),
    ("TRIM", ".strip"),
    ("REPLACE", ".replace"),
    ("STARTS_WITH", ".startsWith"),
    ("ENDS_WITH", ".endsWith"),
    ("REGEXP_REPLACE", ".replaceAll"),
];

const DATE_PARTS: [(&str, DatePart); 8] = [
    ("YEAR", DatePart::Year),
    ("MONTH", DatePart::Month),
    ("DAY", DatePart::Day),
    ("HOUR", DatePart::Hour),
    ("MINUTE", DatePart::Minute),
    ("SECOND", DatePart::Second),
    ("DAY_OF_WEEK", DatePart::DayOfWeek),
    ("DAY_OF_YEAR", DatePart::DayOfYear),
];

/// Those that are spelled out in others, each with how it is called.
const SPELLED: [(&str, &str); 11] = [
    ("COALESCE", "value, …"),
    ("GREATEST", "value, …"),
    ("LEAST", "value, …"),
    ("CONCAT", "text, …"),
    ("NULLIF", "value, other"),
    ("IF", "condition, value, otherwise"),
    ("MOD", "number, divisor"),
    ("FROM_UNIXTIME", "seconds"),
    ("DATE_TRUNC", "'hour', time"),
    ("DATE_DIFF", "'second', earlier, later"),
    ("DATE_ADD", "'second', count, time"),
];

impl Sql<'_> {
    pub fn call(&mut self, call: &Call, span: Span) -> Checked<Operand> {
        let name = call.name.text.to_uppercase();
        if OF_ROWS.contains(&name.as_str()) {
            return self.of_rows(&name, call, span);
        }
        if call.is_distinct || call.is_final.is_some() {
            return Err(Diagnostic::error(span, format!("`{name}` takes no `FINAL`, `RUNNING` or `DISTINCT`"))
                .with_help("put the word on the aggregate, `FIRST` or `LAST` inside"));
        }
        let name = SYNONYMS.iter().find(|(other, _)| *other == name).map_or(name.as_str(), |(_, usual)| usual);
        let plugins = &self.checker.plugins.scalars;
        match (plugins.iter().find(|it| it.name.eq_ignore_ascii_case(&call.name.text)), name, &call.arguments[..]) {
            (Some(plugin), ..) => self.plugged_in(plugin, call, span),
            (_, "IF", [test, values @ ..]) if (1..=2).contains(&values.len()) => {
                let (test, mut values) = (self.truth(test, true)?, self.values(values)?);
                values.resize(2, Operand::null(span));
                let (ty, values) = self.alternatives(values)?;
                self.first_of(ty, vec![test], values, span)
            }
            (_, "DATE_TRUNC" | "DATE_DIFF" | "DATE_ADD", [unit, rest @ ..]) => {
                let unit = match &unit.kind {
                    Written::Text(word) => unit_nanos(word, unit.span)?,
                    Written::Column(None, word) => unit_nanos(&word.text, unit.span)?,
                    _ => return Err(wrong_call(name, call, span)),
                };
                let arguments = self.values(rest)?;
                self.in_unit(name, unit, arguments, span)?.ok_or_else(|| wrong_call(name, call, span))
            }
            _ => self.values(&call.arguments).and_then(|arguments| self.function(name, call, arguments, span)),
        }
    }

    fn function(&mut self, name: &str, call: &Call, mut arguments: Vec<Operand>, span: Span) -> Checked<Operand> {
        if let Some((_, part)) = DATE_PARTS.iter().find(|(known, _)| *known == name) {
            return self.date_part(*part, name, arguments, span);
        }
        Ok(match (name, arguments.len()) {
            ("COALESCE", 1..) => self.coalesce(arguments, span)?,
            ("GREATEST" | "LEAST", 1..) => self.extreme(arguments, name == "LEAST", span)?,
            ("CONCAT", 1..) => {
                let parts = arguments.into_iter().map(|it| self.text_of(it)).collect::<Checked<Vec<_>>>()?;
                choose(any_null(&parts, span), null(&TEXT, span), joined(parts, span)).into()
            }
            ("NULLIF", 2) => {
                let (ty, mut pair) = self.unify(arguments)?;
                let is_same = term::comparison(Comparison::Equal, pair[0].clone(), pair.remove(1), span);
                self.first_of(ty.clone(), vec![is_same], vec![null(&ty, span), pair.remove(0)], span)?
            }
            ("MOD", 2) => self.arithmetic(Arithmetic::Remainder, arguments.remove(0), arguments.remove(0))?,
            ("ABS", 1) if arguments[0].ty == SqlType::Interval => {
                Operand::new(SqlType::Interval, internal("Math.abs", vec![arguments.remove(0).expr], span))
            }
            ("FROM_UNIXTIME", 1) => {
                let seconds = Box::new(self.fit(arguments.remove(0), &DOUBLE)?);
                node(ExprKind::ToDate(seconds, TimeUnit::Seconds), Type::Date, span).into()
            }
            ("LIKE" | "ILIKE", 2 | 3) => {
                arguments.resize(3, term::text("", span).into());
                self.like(arguments, name == "ILIKE", span)?
            }
            ("REGEXP_LIKE", 2) if arguments[1].text().is_some() => {
                let pattern = arguments.remove(1).expr;
                self.matches(arguments.remove(0), pattern, Extent::Parts)?
            }
            ("REGEXP_REPLACE", 2 | 3) => {
                arguments.resize(3, term::text("", span).into());
                self.checker.regex(&arguments[1].expr.clone().into(), Extent::Parts)?;
                self.builtin(name, call, arguments, span)?
            }
            _ => self.builtin(name, call, arguments, span)?,
        })
    }

    fn text_of(&mut self, value: Operand) -> Checked<Expr> {
        if let SqlType::Of(_) = value.ty { Ok(as_text(value.expr)) } else { self.fit(value, &TEXT) }
    }

    /// It is null if any of them is.
    fn extreme(&mut self, values: Vec<Operand>, is_least: bool, span: Span) -> Checked<Operand> {
        let (ty, values) = self.alternatives(values)?;
        if matches!(values[0].ty, Type::List(_)) {
            return Err(Diagnostic::error(span, "arrays have no order"));
        }
        self.checker.spend(values.iter().map(|it| it.size().0).sum::<usize>().saturating_mul(values.len()), span)?;
        let how = if is_least { Comparison::LessOrEqual } else { Comparison::GreaterOrEqual };
        let beats_rest = |at: usize| {
            let beats = |other: &Expr| term::comparison(how, values[at].clone(), other.clone(), span);
            term::all(values[at + 1..].iter().map(beats).collect(), span)
        };
        let tests = [any_null(&values, span)].into_iter().chain((0..values.len() - 1).map(beats_rest)).collect();
        self.first_of(ty.clone(), tests, [vec![null(&ty, span)], values].concat(), span)
    }

    fn like(&mut self, mut arguments: Vec<Operand>, is_caseless: bool, span: Span) -> Checked<Operand> {
        let lower = |text: Expr| if is_caseless { internal(".toLowerCase", vec![text], span) } else { text };
        let subject = lower(self.fit(arguments.remove(0), &TEXT)?);
        if let (Some(pattern), Some(escape)) = (arguments[0].text(), arguments[1].text()) {
            let [pattern, escape] = [pattern, escape].map(|it| if is_caseless { it.to_lowercase() } else { it.into() });
            let regex = like_as_regex(&pattern, &escape).ok_or_else(|| {
                Diagnostic::error(span, "an escape is one character, and another must follow it in the pattern")
            })?;
            return self.matches(subject.into(), term::text(&regex, arguments[0].span()), Extent::Whole);
        }
        let rest = arguments.into_iter().map(|it| self.fit(it, &TEXT).map(lower)).collect::<Checked<Vec<_>>>()?;
        Ok(super::cast::own("LIKE", [vec![subject], rest].concat(), Type::Boolean).into())
    }

    fn matches(&mut self, subject: Operand, pattern: Expr, extent: Extent) -> Checked<Operand> {
        let (span, subject) = (pattern.span, self.fit(subject, &TEXT)?);
        let regex = self.checker.regex(&pattern.into(), extent)?;
        let regex = regex.ok_or_else(|| Diagnostic::error(span, "expected a regular expression in quotes"))?;
        Ok(or_null(subject.clone(), term::test(ExprKind::Matches(Box::new(subject), regex), span)).into())
    }

    fn date_part(&mut self, part: DatePart, name: &str, mut arguments: Vec<Operand>, span: Span) -> Checked<Operand> {
        let zone = match (arguments.len(), arguments.get(1).and_then(|it| Some((it.text()?, it.span())))) {
            (1, _) => TimeZone::UTC,
            (2, Some((text, span))) => zone_named(&Name { text: text.to_owned(), span })?,
            _ => return Err(Diagnostic::error(span, format!("`{name}` takes a time, and perhaps a zone in quotes"))),
        };
        let time = self.fit(arguments.remove(0), &DATE)?;
        Ok(node(ExprKind::Call(Scalar::DatePart(part, zone), vec![time]), Type::Long, span).into())
    }

    /// `None` if there are too few arguments, or too many.
    fn in_unit(&mut self, name: &str, unit: i64, mut arguments: Vec<Operand>, span: Span) -> Checked<Option<Operand>> {
        if arguments.len() != if name == "DATE_TRUNC" { 1 } else { 2 } {
            return Ok(None);
        }
        let (time, nanos) = (self.fit(arguments.remove(arguments.len() - 1), &DATE)?, term::long(unit, span));
        Ok(Some(Operand::from(match arguments.pop() {
            None => truncated(time, unit),
            Some(earlier) if name == "DATE_DIFF" => {
                let length = operation(Arithmetic::Subtract, time, self.fit(earlier, &DATE)?, Type::Long);
                internal("#divide", vec![length, nanos], span)
            }
            Some(count) => {
                let length = operation(Arithmetic::Multiply, self.fit(count, &LONG)?, nanos, Type::Long);
                operation(Arithmetic::Add, time, length, Type::Date)
            }
        })))
    }

    fn plugged_in(&mut self, plugin: &Arc<ScalarPlugin>, call: &Call, span: Span) -> Checked<Operand> {
        let types: Vec<_> = plugin.parameters.iter().cloned().map(SqlType::Of).collect();
        if call.arguments.len() != types.len() {
            return Err(Diagnostic::error(span, format!("`{}` takes {}", plugin.name, listed(&types))));
        }
        let arguments = self.values(&call.arguments)?.into_iter().zip(&types);
        let arguments = arguments.map(|(argument, ty)| self.fit(argument, ty)).collect::<Checked<_>>()?;
        Ok(node(ExprKind::Call(Scalar::Plugin(Arc::clone(plugin)), arguments), plugin.result.clone(), span).into())
    }

    /// The first form of a function of the tables that takes these arguments.
    fn builtin(&mut self, name: &str, call: &Call, arguments: Vec<Operand>, span: Span) -> Checked<Operand> {
        let shared = SHARED.iter().find(|(own, _)| *own == name).map(|(_, shared)| *shared);
        let own = FUNCTIONS.iter().filter(|it| it.name == name && !name.starts_with('#'));
        let forms: Vec<&'static Builtin> = own.chain(BUILTINS.iter().filter(|it| Some(it.name) == shared)).collect();
        let first = arguments.first().map_or(Type::String, |first| first.ty.held());
        let types_of = |form: &Builtin| -> Option<Vec<SqlType>> {
            form.parameters.iter().map(|kind| type_for(*kind, &first).map(SqlType::Of)).collect()
        };
        let takes = |(ty, it): (&SqlType, &Operand)| {
            it.ty == *ty || it.ty == SqlType::Unknown || (it.ty == LONG && *ty == DOUBLE)
        };
        for &form in forms.iter().filter(|form| form.parameters.len() == arguments.len()) {
            if let Some((types, ty)) = types_of(form).zip(type_for(form.result, &first))
                && types.iter().zip(&arguments).all(takes)
            {
                let passed = arguments.into_iter().zip(&types).map(|(it, ty)| self.fit(it, ty));
                return Ok(
                    node(ExprKind::Call(Scalar::Builtin(form), passed.collect::<Checked<_>>()?), ty, span).into()
                );
            }
        }
        if forms.is_empty() {
            return Err(wrong_call(name, call, span));
        }
        let found: Vec<_> = arguments.into_iter().map(|argument| argument.ty).collect();
        let wanted: Vec<_> = forms.into_iter().filter_map(types_of).map(|types| listed(&types)).collect();
        let wanted = if wanted.is_empty() { "(ARRAY)".to_owned() } else { wanted.join(" or ") };
        Err(Diagnostic::error(span, format!("`{name}` does not take {}", listed(&found)))
            .with_help(format!("it takes {wanted}")))
    }
}

fn any_null(values: &[Expr], span: Span) -> Expr {
    any(values.iter().map(|value| is_null(value.clone(), span)).collect(), span)
}

fn listed(types: &[SqlType]) -> String {
    format!("({})", types.iter().map(SqlType::name).collect::<Vec<_>>().join(", "))
}

fn wrong_call(name: &str, call: &Call, span: Span) -> Diagnostic {
    if let Some((_, arguments)) = SPELLED.iter().find(|(known, _)| *known == name) {
        return Diagnostic::error(span, format!("`{name}` does not take these arguments"))
            .with_help(format!("write `{name}({arguments})`"));
    }
    let error = Diagnostic::error(call.name.span, format!("there is no function `{}`", call.name.text));
    let tables = SHARED.iter().chain(&SPELLED).map(|(name, _)| *name).chain(DATE_PARTS.iter().map(|(name, _)| *name));
    match name {
        "LAG" | "LEAD" | "FIRST_VALUE" | "LAST_VALUE" => error.with_help("write `PREV`, `NEXT`, `FIRST` or `LAST`"),
        "MATCH_ROWTIME" => error.with_help("write `LAST(ts)`, with the name of the timestamp"),
        _ => error.suggest(
            name,
            tables.chain(OF_ROWS).chain(FUNCTIONS.iter().map(|it| it.name).filter(|it| !it.starts_with('#'))),
        ),
    }
}
