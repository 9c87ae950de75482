//! The temporal operators, each spelled out as limits on the gaps between starts and ends.

use super::findings::Checked;
use super::scope::Checker;
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Expr, ExprKind, Gap, Limit, Part, Type};
use crate::syntax::ast::{Duration, Relation, Temporal};
use crate::syntax::show_duration;

/// A lower and an upper limit.
type Range = (Option<Limit>, Option<Limit>);

const POSITIVE: Range = (Some(Limit { nanos: 0, strict: true }), None);

impl Checker<'_> {
    pub fn is_event(&self, term: &Term) -> bool {
        matches!(term.ty(), Type::Record(id) if self.catalog.def(*id).is_event())
    }

    /// The start and the end of an event. A date or a number is a point.
    pub fn interval(&mut self, term: Term) -> Checked<[Expr; 2]> {
        let span = term.span();
        if self.is_event(&term) {
            return Ok([Part::Start, Part::End].map(|part| self.part(term.expr.clone(), part, Type::Date, span)));
        }
        if let Type::Record(id) = term.ty() {
            let name = &self.catalog.def(*id).name;
            return Err(Diagnostic::error(
                span,
                format!("{name} is a fact type, and only events have a place in time"),
            )
            .with_help(format!("add `@role( event )` to {name}, or use one of its Date fields")));
        }
        let message = format!("expected an event or a date, found {}", self.show(&term));
        let point = self.coerce(term, &Type::Date).map_err(|error| Diagnostic { message, ..error })?;
        Ok([point.clone(), point])
    }

    pub fn temporal(&mut self, operator: Temporal, written: &Relation, [a, b]: [Term; 2], span: Span) -> Checked<Expr> {
        let ([a_start, a_end], [b_start, b_end]) = (&self.interval(a)?, &self.interval(b)?);
        let parameters = written.parameters.as_slice();
        self.warn_of_slips(operator, written);
        let gaps = match (operator, parameters) {
            (Temporal::After, []) => vec![(a_start, b_end, POSITIVE)],
            (Temporal::After, [least]) => vec![(a_start, b_end, (lower(least)?, None))],
            (Temporal::After, [x, y]) if x.nanos > y.nanos => vec![(a_start, b_end, between(y, x)?)],
            (Temporal::After, [x, y]) => vec![(a_start, b_end, between(x, y)?)],
            (Temporal::Coincides, [] | [_] | [_, _]) => {
                vec![(a_start, b_start, around(parameters.first())?), (a_end, b_end, around(parameters.last())?)]
            }
            (Temporal::During, [] | [_] | [_, _]) => {
                vec![(a_start, b_start, inside(parameters)?), (b_end, a_end, inside(parameters)?)]
            }
            (Temporal::During, [x, y, z, w]) => {
                vec![(a_start, b_start, between(x, y)?), (b_end, a_end, between(z, w)?)]
            }
            (Temporal::Finishes, [] | [_]) => {
                vec![(a_start, b_start, POSITIVE), (a_end, b_end, around(parameters.first())?)]
            }
            (Temporal::Meets, [] | [_]) => vec![(b_start, a_end, around(parameters.first())?)],
            (Temporal::Overlaps, [] | [_] | [_, _]) => {
                vec![(b_start, a_start, POSITIVE), (b_end, a_end, POSITIVE), (a_end, b_start, inside(parameters)?)]
            }
            (Temporal::Starts, [] | [_]) => {
                vec![(a_start, b_start, around(parameters.first())?), (b_end, a_end, POSITIVE)]
            }
            _ => return Err(wrong_count(operator, written)),
        };
        let bound = |(later, earlier, (min, max)): (&Expr, &Expr, Range)| {
            let gap = Gap { later: later.clone(), earlier: earlier.clone(), min, max };
            term::test(ExprKind::Within(Box::new(gap)), span)
        };
        Ok(term::all(gaps.into_iter().map(bound).collect(), span))
    }

    /// Both of these give a plausible answer to another question.
    fn warn_of_slips(&mut self, operator: Temporal, written: &Relation) {
        let (word, parameters) = (&written.word.text, &written.parameters[..]);
        let is_finite = |limit: &&Duration| (1..i64::MAX).contains(&limit.nanos);
        for bare in parameters.iter().filter(is_finite).filter(|limit| !limit.has_unit) {
            if parameters.iter().any(|other| other.has_unit && ![i64::MIN, i64::MAX].contains(&other.nanos)) {
                let number = bare.nanos / 1_000_000;
                let help = format!("write `{number}ms`, `{number}s`, `{number}m` or `{number}h`");
                let slip = Diagnostic::mistake(bare.span, "this bound has no unit, so it is in milliseconds");
                self.findings.warnings.push(slip.with_help(help).sure_if(number < 1_000));
            }
        }
        if let (Temporal::After, [least]) = (operator, parameters)
            && least.nanos >= 1_000_000_000
            && is_finite(&least)
        {
            let length = show_duration(least.nanos);
            let help = format!("for at most that, write `{word}[0s,{length}]`; for at least, `{word}[{length},*]`");
            self.warn(least.span, format!("one bound means at least {length}"), help);
        }
    }
}

fn wrong_count(operator: Temporal, written: &Relation) -> Diagnostic {
    let word = &written.word.text;
    let (takes, help) = match operator {
        Temporal::During => ("one, two or four parameters, or none", format!("write `{word}[1s,1m]`")),
        Temporal::After | Temporal::Coincides | Temporal::Overlaps => {
            ("at most two parameters", format!("write `{word}[1s,1m]`"))
        }
        Temporal::Finishes | Temporal::Meets | Temporal::Starts => (
            "at most one parameter",
            format!("give one tolerance, `{word}[2s]`; for a range of gaps use `after[1s,2s]`"),
        ),
    };
    Diagnostic::error(written.word.span, format!("`{word}` takes {takes}")).with_help(help)
}

fn inclusive(nanos: i64) -> Option<Limit> {
    Some(Limit { nanos, strict: false })
}

fn lower(limit: &Duration) -> Checked<Option<Limit>> {
    match limit.nanos {
        i64::MIN => Ok(None),
        i64::MAX => {
            Err(Diagnostic::error(limit.span, "no gap is at least `*`").with_help("for no lower limit, write `-*`"))
        }
        nanos => Ok(inclusive(nanos)),
    }
}

fn upper(limit: &Duration) -> Checked<Option<Limit>> {
    match limit.nanos {
        i64::MAX => Ok(None),
        i64::MIN => {
            Err(Diagnostic::error(limit.span, "no gap is at most `-*`").with_help("for no upper limit, write `*`"))
        }
        nanos => Ok(inclusive(nanos)),
    }
}

fn between(least: &Duration, most: &Duration) -> Checked<Range> {
    Ok((lower(least)?, upper(most)?))
}

/// For `during` and `overlaps`, whose single parameter is a maximum.
fn inside(parameters: &[Duration]) -> Checked<Range> {
    match parameters {
        [most] => Ok((POSITIVE.0, upper(most)?)),
        [least, most] => between(least, most),
        _ => Ok(POSITIVE),
    }
}

fn around(tolerance: Option<&Duration>) -> Checked<Range> {
    match tolerance {
        None => Ok((inclusive(0), inclusive(0))),
        Some(Duration { nanos: i64::MAX, .. }) => Ok((None, None)),
        Some(Duration { nanos, span, .. }) if *nanos < 0 => {
            Err(Diagnostic::error(*span, "a tolerance cannot be negative").with_help("it counts in both directions"))
        }
        Some(Duration { nanos, .. }) => Ok((inclusive(-nanos), inclusive(*nanos))),
    }
}
