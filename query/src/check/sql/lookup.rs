//! What expressions ask of a match: a variable's rows, the rows around them, and aggregates.

use whilst_storage::model::Value;

use super::cast::rounded;
use super::operand::{BOOLEAN, DOUBLE, LONG, Operand, SqlType, null};
use super::scope::{Clause, Sql, mismatch};
use crate::check::builtins::internal;
use crate::check::convert::to_double;
use crate::check::findings::Checked;
use crate::check::term::{self, choose, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{Expr, ExprKind, Lookup, LookupFunction as Function, RowsPerMatch, Type, VariableId, as_read};
use crate::syntax::sql::ast::{self, Call, ExprKind as Written, Identifier};
use crate::syntax::unsupported;

/// The functions that read more than one row, or read the match.
pub const OF_ROWS: [&str; 22] = [
    "FIRST",
    "LAST",
    "PREV",
    "NEXT",
    "CLASSIFIER",
    "MATCH_NUMBER",
    "COUNT",
    "COUNT_IF",
    "SUM",
    "AVG",
    "MIN",
    "MAX",
    "BOOL_AND",
    "EVERY",
    "BOOL_OR",
    "ARRAY_AGG",
    "VARIANCE",
    "VAR_SAMP",
    "VAR_POP",
    "STDDEV",
    "STDDEV_SAMP",
    "STDDEV_POP",
];

/// The argument of such a function. Without a value, it is the name of the row's variable.
struct Argument {
    among: Vec<VariableId>,
    value: Option<Operand>,
}

/// The call that an expression is, if it has one of these names.
fn call_of<'e>(written: &'e ast::Expr, names: &[&str]) -> Option<&'e Call> {
    let Written::Call(call) = &written.kind else { return None };
    names.iter().any(|name| call.name.text.eq_ignore_ascii_case(name)).then_some(call)
}

impl Sql<'_> {
    /// `A.x` is `LAST(A.x)`.
    pub fn field_of(&mut self, variable: Option<&Identifier>, name: &Identifier, span: Span) -> Checked<Operand> {
        let (set, field) = (self.set(variable)?, self.field(name)?);
        let value = self.read(field, span);
        match &mut self.argument {
            None => {
                self.navigate(Function::Last(0), Argument { among: set.members, value: Some(value) }, 0, None, span)
            }
            Some(Some(other)) if *other != set => {
                Err(unsupported(span, "more than one variable inside one function", "write a call for each of them"))
            }
            Some(named) => {
                *named = Some(set);
                Ok(value)
            }
        }
    }

    pub fn of_rows(&mut self, name: &str, call: &Call, span: Span) -> Checked<Operand> {
        if self.clause == Clause::Outer {
            return Err(Diagnostic::error(span, format!("`{name}` stands only in `MEASURES` and `DEFINE`"))
                .with_help("make it a measure, and use the name of that here"));
        }
        if self.argument.is_some() {
            let help =
                "move it out. `PREV` and `NEXT` may hold a whole `FIRST` or `LAST`, and any of them a `CLASSIFIER()`";
            return Err(unsupported(span, &format!("`{name}` inside a navigation or an aggregate"), help));
        }
        let is_plain = matches!(name, "PREV" | "NEXT" | "CLASSIFIER" | "MATCH_NUMBER");
        if (call.is_distinct && name != "COUNT") || (is_plain && call.is_final.is_some()) {
            let word = if call.is_distinct { "`DISTINCT`" } else { "`FINAL` or `RUNNING`" };
            return Err(Diagnostic::error(span, format!("`{name}` takes no {word}")));
        }
        match name {
            "MATCH_NUMBER" if call.arguments.is_empty() => {
                self.refuse_in_define("`MATCH_NUMBER()`", span)?;
                let none = Argument { among: Vec::new(), value: None };
                self.lookup(Function::MatchNumber, none, (0, None), LONG, span)
            }
            "MATCH_NUMBER" => Err(Diagnostic::error(span, "`MATCH_NUMBER` takes no argument")),
            "CLASSIFIER" => {
                self.classifier(call, span).and_then(|of| self.navigate(Function::Last(0), of, 0, None, span))
            }
            "FIRST" | "LAST" => self.end(call, 0, span),
            "PREV" | "NEXT" => {
                let (inner, offset) = with_offset(call, 1, span)?;
                let shift = if name == "PREV" { -(offset as i64) } else { offset as i64 };
                match call_of(inner, &["FIRST", "LAST"]) {
                    Some(end) => self.end(end, shift, span),
                    None => self.argument(inner).and_then(|of| self.navigate(Function::Last(0), of, shift, None, span)),
                }
            }
            _ => self.aggregate(name, call, span),
        }
    }

    fn refuse_in_define(&self, what: &str, span: Span) -> Checked<()> {
        match self.clause {
            Clause::Define(_) => Err(unsupported(
                span,
                &format!("{what} in a `DEFINE`"),
                "make it a measure, and test that in a `WHERE` after the pattern",
            )),
            _ => Ok(()),
        }
    }

    fn end(&mut self, call: &Call, shift: i64, span: Span) -> Checked<Operand> {
        let (inner, passed) = with_offset(call, 0, span)?;
        let is_first = call.name.text.eq_ignore_ascii_case("FIRST");
        let function = if is_first { Function::First(passed) } else { Function::Last(passed) };
        self.argument(inner).and_then(|of| self.navigate(function, of, shift, call.is_final, span))
    }

    fn classifier(&self, call: &Call, span: Span) -> Checked<Argument> {
        let variable = match &call.arguments[..] {
            [] => None,
            [ast::Expr { kind: Written::Column(None, name), .. }] => Some(name),
            _ => return Err(Diagnostic::error(span, "`CLASSIFIER` takes nothing, or a variable")),
        };
        Ok(Argument { among: self.set(variable)?.members, value: None })
    }

    fn argument(&mut self, written: &ast::Expr) -> Checked<Argument> {
        match call_of(written, &["CLASSIFIER"]) {
            Some(call) => self.classifier(call, written.span),
            None => self.of_one_row(|sql| sql.value(written)),
        }
    }

    fn of_one_row(&mut self, check: impl FnOnce(&mut Self) -> Checked<Operand>) -> Checked<Argument> {
        self.argument = Some(None);
        let value = check(self);
        let set = self.argument.take().flatten().map_or_else(|| self.set(None), Ok)?;
        Ok(Argument { among: set.members, value: Some(self.known(value?)?) })
    }

    fn navigate(
        &mut self,
        mut function: Function,
        mut of: Argument,
        mut shift: i64,
        is_final: Option<bool>,
        span: Span,
    ) -> Checked<Operand> {
        if let Clause::Define(variable) = self.clause {
            if let (None, Function::Last(passed), ..0, true) =
                (&of.value, function, shift, of.among.len() == self.variables.len())
            {
                (function, shift) = (Function::Last(passed + shift.unsigned_abs() as usize), 0);
            }
            if of.value.is_none() && shift != 0 {
                self.refuse_in_define("this navigation to a `CLASSIFIER`", span)?;
            }
            if function == Function::Last(0) && of.among.contains(&variable) && is_final != Some(true) {
                match (of.value, shift) {
                    (None, _) => return Ok(term::text(&self.sets[variable].name, span).into()),
                    (Some(value), 0) => return Ok(value),
                    (value, _) => (function, of) = (Function::Trial, Argument { among: vec![variable], value }),
                }
            }
        }
        let (ty, enumeration) =
            of.value.as_ref().map_or((SqlType::Of(Type::String), None), |it| (it.ty.clone(), it.enumeration));
        Ok(Operand { enumeration, ..self.lookup(function, of, (shift, is_final), ty, span)? })
    }

    fn aggregate(&mut self, name: &str, call: &Call, span: Span) -> Checked<Operand> {
        let every_row = |among| Argument { among, value: Some(term::boolean(true, span).into()) };
        let mut of = match (name, &call.arguments[..]) {
            ("COUNT", []) => every_row(self.set(None)?.members),
            ("COUNT", [ast::Expr { kind: Written::Star(variable), .. }]) if !call.is_distinct => {
                every_row(self.set(variable.as_ref())?.members)
            }
            ("COUNT_IF", [test]) => {
                let [yes, no] = [term::boolean(true, span), null(&BOOLEAN, span)];
                self.of_one_row(|sql| Ok(choose(sql.truth(test, true)?, yes, no).into()))?
            }
            (_, [value]) => self.argument(value)?,
            _ => return Err(Diagnostic::error(span, format!("`{name}` takes one argument"))),
        };
        let found = of.value.clone().unwrap_or_else(|| term::text("", span).into());
        let (ty, is_list) = (found.ty.clone(), matches!(found.ty, SqlType::Of(Type::List(_))));
        let is_amount = ty.is_number() || ty == SqlType::Interval;
        let (function, result) = match name {
            "COUNT" if call.is_distinct => (Function::CountDistinct, LONG),
            "COUNT" | "COUNT_IF" => (Function::Count, LONG),
            _ if is_list => return Err(Diagnostic::error(found.span(), format!("`{name}` does not take an array"))),
            _ if ty.held() == Type::Decimal && name != "ARRAY_AGG" => {
                let help = "write `CAST(… AS DOUBLE)`, or for an exact total use `accumulate` in a rule";
                return Err(unsupported(found.span(), &format!("`{name}` of a BigDecimal in a row pattern"), help));
            }
            "BOOL_AND" | "EVERY" | "BOOL_OR" if ty != BOOLEAN => return Err(mismatch(&found, &BOOLEAN)),
            "MIN" | "BOOL_AND" | "EVERY" => (Function::Min, ty.clone()),
            "MAX" | "BOOL_OR" => (Function::Max, ty.clone()),
            "ARRAY_AGG" => {
                of.value = of.value.map(|value| super::arithmetic::shown(value).into());
                let item = of.value.as_ref().map_or(Type::String, |value| value.ty.held());
                (Function::List, SqlType::Of(Type::List(Box::new(item))))
            }
            "SUM" if is_amount => (Function::Sum, ty.clone()),
            "AVG" if is_amount => (Function::Average, DOUBLE),
            _ if ty.is_number() => (Function::Variance((!name.ends_with("_POP")).into()), DOUBLE),
            _ => return Err(mismatch(&found, &DOUBLE)),
        };
        if matches!(function, Function::CountDistinct | Function::List) {
            self.refuse_in_define(if call.is_distinct { "`DISTINCT`" } else { "`ARRAY_AGG`" }, span)?;
        }
        match function {
            Function::Average | Function::Variance(_) => of.value = Some(to_double(found.expr).into()),
            Function::CountDistinct => of.value = of.value.map(|it| Operand { expr: it.expr.by_value(), ..it }),
            _ => {}
        }
        let total = self.lookup(function, of, (0, call.is_final), result, span)?;
        Ok(match name {
            "AVG" if ty == SqlType::Interval => Operand::new(ty, rounded(total.expr)),
            _ if name.starts_with("STDDEV") => internal("Math.sqrt", vec![total.expr], span).into(),
            _ => total,
        })
    }

    /// The local that holds its answer. Those that ask the same of a field share one.
    fn lookup(
        &mut self,
        function: Function,
        of: Argument,
        (shift, is_final): (i64, Option<bool>),
        ty: SqlType,
        span: Span,
    ) -> Checked<Operand> {
        if is_final == Some(true) {
            self.refuse_in_define("`FINAL`", span)?;
        }
        let is_final =
            self.clause == Clause::Measures && (is_final == Some(true) || self.select.rows == RowsPerMatch::One);
        let argument = of.value.map(|value| value.expr);
        let is_same = |it: &&Lookup| {
            (it.function, &it.among, it.shift, it.is_final) == (function, &of.among, shift, is_final)
                && match (&it.argument, &argument) {
                    (Some(one), Some(other)) => is_same_value(one, other),
                    (one, other) => one.is_none() && other.is_none(),
                }
        };
        self.checker.spend(self.lookups.len() / 16 + of.among.len(), span)?;
        let local = self.lookups.iter().find(is_same).map(|it| it.local).unwrap_or_else(|| {
            let (local, _) = self.checker.local(ty.held(), span);
            self.lookups.push(Lookup { local, function, among: of.among, argument, shift, is_final });
            local
        });
        let is_remembered = |it: &&Lookup| it.function != Function::Trial;
        if self.clause != Clause::Measures && self.lookups.iter().filter(is_remembered).count() > limits::REGISTERS {
            let message = format!("the `DEFINE`s read at most {} different values of earlier rows", limits::REGISTERS);
            return Err(Diagnostic::error(span, message));
        }
        Ok(Operand::new(ty.clone(), node(ExprKind::Local(local), ty.held(), span)))
    }
}

fn is_same_value(one: &Expr, other: &Expr) -> bool {
    match (&one.kind, &other.kind) {
        (ExprKind::ToDouble(one), ExprKind::ToDouble(other)) => is_same_value(one, other),
        (ExprKind::Literal(Value::Boolean(one)), ExprKind::Literal(Value::Boolean(other))) => one == other,
        _ => {
            one.ty == other.ty && (one.span == other.span || as_read(one).is_some_and(|it| Some(it) == as_read(other)))
        }
    }
}

/// The first argument, and the count that may follow it.
fn with_offset(call: &Call, default: usize, span: Span) -> Checked<(&ast::Expr, usize)> {
    match &call.arguments[..] {
        [value] => Ok((value, default)),
        [value, ast::Expr { kind: Written::Long(offset @ 0..), .. }] if *offset <= limits::COUNT as i64 => {
            Ok((value, *offset as usize))
        }
        [_, offset] => {
            Err(Diagnostic::error(offset.span, format!("an offset is a whole number from 0 to {}", limits::COUNT)))
        }
        _ => Err(Diagnostic::error(span, format!("`{}` takes a value, and perhaps an offset", call.name.text))),
    }
}
