//! `String.format`, whose format is written out.

use super::builtins::{internal, joined};
use super::convert::to_long;
use super::findings::Checked;
use super::scope::Checker;
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Comparison, Expr, Type};
use crate::syntax::unsupported;

/// `%2$-10.3f`, without its `%`.
struct Specifier<'t> {
    /// Of its value, from 1.
    place: Option<usize>,
    flags: &'t str,
    width: Option<u8>,
    precision: Option<u8>,
    conversion: char,
}

impl Specifier<'_> {
    fn parse(text: &str) -> Option<Specifier<'_>> {
        let conversion = text.chars().last().filter(char::is_ascii)?;
        let rest = &text[..text.len() - 1];
        let (place, rest) = match rest.split_once('$') {
            Some((place, rest)) => (Some(place.parse().ok()?), rest),
            None => (None, rest),
        };
        let (rest, precision) = match rest.split_once('.') {
            Some((rest, precision)) => (rest, Some(precision.parse().ok()?)),
            None => (rest, None),
        };
        let allowed = match conversion {
            'd' | 'f' => "-0,+",
            'x' | 'X' => "-0",
            _ => "-",
        };
        let width = rest.trim_start_matches(|c| allowed.contains(c));
        let flags = &rest[..rest.len() - width.len()];
        let is_plain = width.starts_with(|c| ('1'..='9').contains(&c));
        let width = if width.is_empty() { None } else { Some(width.parse().ok().filter(|_| is_plain)?) };
        let is_sound = (precision.is_none() || conversion == 'f') && !(flags.contains('-') && flags.contains('0'));
        is_sound.then_some(Specifier { place, flags, width, precision, conversion })
    }
}

impl Checker<'_> {
    pub fn format(&mut self, arguments: Vec<Term>, span: Span) -> Checked<Expr> {
        let Some(mut rest) = arguments.first().and_then(Term::text) else {
            return Err(unsupported(span, "a format that is not written out", "join the parts with `+`"));
        };
        let (mut parts, mut next, mut is_used) = (Vec::new(), 1.., vec![false; arguments.len()]);
        while let Some((before, after)) = rest.split_once('%') {
            let length = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |at| at + 1);
            let (written, after) = after.split_at(length);
            let refuse = || {
                unsupported(span, &format!("`%{written}`"), "use `%s`, `%d`, `%x` or `%.2f`, with any width up to 255")
            };
            parts.push(term::text(before, span));
            parts.push(match written {
                "%" => term::text("%", span),
                "n" => term::text("\n", span),
                _ => {
                    let specifier = Specifier::parse(written).filter(|it| "sSbdxXf".contains(it.conversion));
                    let specifier = specifier.ok_or_else(refuse)?;
                    let place = specifier.place.or_else(|| next.next()).filter(|at| (1..arguments.len()).contains(at));
                    let place =
                        place.ok_or_else(|| Diagnostic::error(span, format!("no value is left for `%{written}`")))?;
                    is_used[place] = true;
                    self.admit(&arguments[place].expr)?;
                    self.formatted(arguments[place].clone(), &specifier, span)?
                }
            });
            rest = after;
        }
        if let Some((surplus, _)) = arguments.iter().zip(is_used).skip(1).find(|(_, is_used)| !is_used) {
            self.mistake(surplus.span(), "the format has no place for this value", "add `%s` for it, or remove it");
        }
        parts.push(term::text(rest, span));
        Ok(joined(parts, span))
    }

    fn formatted(&self, value: Term, specifier: &Specifier<'_>, span: Span) -> Checked<Expr> {
        let Specifier { flags, width, precision, conversion, .. } = *specifier;
        let mut value = match conversion {
            'b' => term::comparison(
                Comparison::Equal,
                self.coerce(value, &Type::Boolean)?,
                term::boolean(true, span),
                span,
            ),
            'd' => to_long(self.coerce(value, &Type::Long)?),
            'x' | 'X' => internal("#hex", vec![self.coerce(value, &Type::Long)?], span),
            'f' => {
                let places = term::long(precision.unwrap_or(6).into(), span);
                let value = if *value.ty() == Type::Decimal { value.expr } else { self.coerce(value, &Type::Double)? };
                internal("#fixed", vec![value, places], span)
            }
            _ => value.expr,
        };
        if conversion.is_uppercase() {
            value = internal(".toUpperCase", vec![joined(vec![value], span)], span);
        }
        if width.is_some() || !flags.is_empty() {
            let layout = [term::text(flags, span), term::long(width.unwrap_or(0).into(), span)];
            value = internal("#layout", [joined(vec![value], span)].into_iter().chain(layout).collect(), span);
        }
        Ok(value)
    }
}
