//! One whole number divided by another.
//!
//! `7 / 2` is 3.5 in a condition, and 3 in Java. Drools gives now one and now the other, by where the division stands and what it is
//! compared with. So a condition in which that could matter is refused, unless there is no doubt what it means.

use whilst_storage::model::Value;

use super::builtins::internal;
use super::scope::Checker;
use super::term::Term;
use crate::diagnostic::Span;
use crate::program::{Comparison, Expr, ExprKind, Statement, Type, all_statements};
use crate::syntax::ast::Operator;

/// The first whole-number division in it that is not rounded down at once. With `within`, only one that is written there.
fn doubtful(expr: &Expr, within: Option<Span>) -> Option<Span> {
    let rounded = expr.call_of("#truncate").or(expr.call_of("Math.floor"));
    let expr = match (&expr.kind, rounded) {
        (ExprKind::Quotient(division), _) => {
            let Span { start, end } = division.span;
            return within.is_none_or(|outer| outer.start <= start && end <= outer.end).then_some(division.span);
        }
        (_, Some([Expr { kind: ExprKind::Quotient(division), .. }])) => division,
        _ => expr,
    };
    let mut found = None;
    expr.each_operand(&mut |operand| found = found.or_else(|| doubtful(operand, within)));
    found
}

fn whole(expr: &Expr) -> Option<Expr> {
    let literal = |value| Expr { kind: ExprKind::Literal(Value::Long(value)), ty: Type::Long, span: expr.span };
    match &expr.kind {
        ExprKind::ToDouble(inner) => Some(Expr::clone(inner)),
        _ => expr.number().map(|value| literal(value as i64)),
    }
}

impl Checker<'_> {
    /// The left side of a comparison with these values. `status / 100 == 4` asks for the hundreds, as it does in Drools.
    pub fn compared_quotient(&mut self, left: Term, operator: Operator, others: &[Term]) -> Term {
        let is_above =
            |least: i64| others.iter().all(|other| matches!(other.constant(), Some(Value::Long(it)) if *it > least));
        if let ExprKind::Quotient(division) = &left.expr.kind
            && let ExprKind::Arithmetic(_, dividend, divisor) = &division.kind
            && doubtful(&left.expr, Some(left.span())).is_some()
            && let Some(operands) = [dividend, divisor].map(|side| whole(side)).into_iter().collect::<Option<Vec<_>>>()
        {
            match operator {
                Operator::Compare(Comparison::Equal) | Operator::In if is_above(i64::MIN) => {
                    return internal("#divide", operands, left.span()).into();
                }
                // These hold with the fraction just when they hold without it.
                Operator::Compare(Comparison::Less | Comparison::GreaterOrEqual) if is_above(0) => {
                    return Expr::clone(division).into();
                }
                _ => {}
            }
        }
        let longs = [Type::Long, Type::List(Box::new(Type::Long))];
        let is_whole =
            |side: &Term| longs.contains(side.ty()) || (side.is_number() && doubtful(&side.expr, None).is_some());
        for other in others.iter().filter(|other| is_whole(&left) && is_whole(other)) {
            self.refuse_quotient(&left.expr, None);
            self.refuse_quotient(&other.expr, None);
        }
        // What is computed from a quotient is in doubt even against a decimal: `$errors / $all * 100` is 0 in Java.
        for side in others.iter().chain([&left]).filter(|side| !matches!(side.expr.kind, ExprKind::Quotient(_))) {
            self.refuse_quotient(&side.expr, Some(side.span()));
        }
        left
    }

    /// Java's old trap: `double share = errors / all` is 0.
    pub fn warn_of_lost_fractions(&mut self, action: &[Statement]) {
        for operand in all_statements(action).into_iter().flat_map(Statement::operands) {
            operand.visit(&mut |expr| match &expr.kind {
                ExprKind::ToDouble(inner) if inner.call_of("#divide").is_some() => {
                    let message = "this division drops its fraction, as in Java, before it becomes a double";
                    self.warn(inner.span, message, "to keep the fraction write `a / 2.0` or `(double) a / b`");
                }
                _ => {}
            });
        }
    }

    /// For what Drools hands to Java, such as an `eval`, and for keys.
    pub fn refuse_quotient(&mut self, expr: &Expr, within: Option<Span>) {
        let is_new = |span: &Span| self.findings.warnings.last().is_none_or(|last| last.span != *span);
        if let Some(span) = doubtful(expr, within).filter(is_new) {
            let help = "to keep the fraction write `a / 2.0` or `(double) a / b`; to drop it, `Math.floorDiv( a, b )`";
            self.mistake(span, "Java drops the fraction when it divides whole numbers, and `/` here keeps it", help);
        }
    }
}
