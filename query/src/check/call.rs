//! Calls of functions: ours, those plugged in from Rust, and the static members of Java's classes.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::annotation::zone_named;
use super::builtins::{FUNCTIONS, internal, joined, receives, type_for};
use super::convert::{to_double, to_long};
use super::expr::ONLY_EVENT_TIME;
use super::findings::Checked;
use super::scope::Checker;
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::builtin::{BUILTINS, Builtin, Kind};
use crate::functions::{DatePart, Scalar, ScalarPlugin};
use crate::program::{Expr, ExprKind, Part, Type};
use crate::syntax::ast::{self, Call, ExprKind as Written, Name};
use crate::syntax::unsupported;

const CLASSES: [&str; 11] =
    ["Math", "String", "Long", "Integer", "Double", "Float", "Boolean", "List", "Set", "Arrays", "System"];
const PARTS: [(&str, Part); 3] = [("start", Part::Start), ("end", Part::End), ("seq", Part::Seq)];

impl Checker<'_> {
    pub fn call(&mut self, call: &Call, span: Span) -> Checked<Term> {
        let Some(receiver) = &call.receiver else {
            let arguments = self.exprs(&call.arguments)?;
            return self.function(&call.name, arguments, span);
        };
        if let Some(rule) = self.rule.filter(|_| is_bare(call, "getName") && is_rule_itself(receiver)) {
            return Ok(term::text(&rule.name.text, span).into());
        }
        if let Some(class) = self.class(receiver) {
            let arguments = self.exprs(&call.arguments)?;
            return self.static_call(class, &call.name, arguments, span);
        }
        let receiver = self.receiver(receiver, &call.name)?;
        let arguments = self.exprs(&call.arguments)?;
        self.method(receiver, &call.name, arguments, span)
    }

    pub fn dotted(&mut self, owner: &ast::Expr, name: &Name) -> Checked<Term> {
        let span = name.span;
        let Some(class) = self.class(owner) else {
            let owner = self.receiver(owner, name)?;
            return self.member(owner, name);
        };
        if let Some(id) = self.catalog.enum_id(class) {
            self.catalog.enum_value(id, &name.text, span)?;
            return Ok(Term { enumeration: Some(id), ..term::text(&name.text, span).into() });
        }
        Ok(Term::from(match (class, name.text.as_str()) {
            ("Math", "PI") => term::double(std::f64::consts::PI, span),
            ("Math", "E") => term::double(std::f64::consts::E, span),
            ("Long", "MAX_VALUE") => term::long(i64::MAX, span),
            ("Long", "MIN_VALUE") => term::long(i64::MIN, span),
            ("Integer", "MAX_VALUE") => term::long(i32::MAX.into(), span),
            ("Integer", "MIN_VALUE") => term::long(i32::MIN.into(), span),
            ("Double", "MAX_VALUE") => term::double(f64::MAX, span),
            ("Double", "MIN_VALUE") => term::double(0f64.next_up(), span),
            ("Double", "NaN") => term::double(f64::NAN, span),
            ("Double", "POSITIVE_INFINITY") => term::double(f64::INFINITY, span),
            ("Double", "NEGATIVE_INFINITY") => term::double(f64::NEG_INFINITY, span),
            ("Boolean", word @ ("TRUE" | "FALSE")) => term::boolean(word == "TRUE", span),
            (_, word) => return Err(Diagnostic::error(span, format!("`{class}.{word}` needs Java"))),
        }))
    }

    /// What stands before a dot, and is not a class that we know.
    fn receiver(&mut self, written: &ast::Expr, member: &Name) -> Checked<Term> {
        let Written::Name(name) = &written.kind else { return self.expr(written) };
        self.expr(written).map_err(|error| {
            if self.is_value(name)
                || !(name.starts_with(char::is_uppercase) || matches!(&**name, "drools" | "kcontext"))
            {
                return error;
            }
            let span = Span { start: written.span.start, end: member.span.end };
            let known = self.catalog.enums.iter().map(|def| def.name.as_str()).chain(CLASSES);
            let error = Diagnostic::error(span, format!("`{name}.{}` needs Java", member.text)).suggest(name, known);
            match member.text.contains(char::is_lowercase) {
                true => error,
                false => error
                    .or_help(format!("if this is an enum, declare it: `declare enum {name} {}, …; end`", member.text)),
            }
        })
    }

    /// The enum or the class that a name stands for, with or without its package.
    fn class<'w>(&self, written: &'w ast::Expr) -> Option<&'w str> {
        let last = match &written.kind {
            Written::Name(name) => name,
            Written::Member(_, name) => &name.text,
            _ => return None,
        };
        let mut root = written;
        while let Written::Member(owner, _) = &root.kind {
            root = owner;
        }
        let is_static = matches!(&root.kind, Written::Name(name) if !name.starts_with('$') && !self.is_value(name));
        (is_static && (CLASSES.contains(&last.as_str()) || self.catalog.enum_id(last).is_some())).then_some(last)
    }

    fn function(&mut self, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let word = name.text.as_str();
        if let Some(plugin) = self.plugins.scalars.iter().find(|plugin| plugin.name == word) {
            return self.plugged_in(plugin, arguments, span);
        }
        if let Some(subject) = self.subject.clone().filter(|subject| self.has_method(subject, word, arguments.len())) {
            return self.method(subject, name, arguments, span);
        }
        if let Some((_, part)) = PARTS.iter().find(|(known, _)| *known == word) {
            let Some(event) = arguments.pop().filter(|event| arguments.is_empty() && self.is_event(event)) else {
                return Err(Diagnostic::error(span, format!("`{word}` takes one event"))
                    .with_help(format!("write `{word}( this )` or `{word}( $e )`; a fact has only its fields")));
            };
            let ty = if *part == Part::Seq { Type::Long } else { Type::Date };
            return Ok(self.part(event.expr, *part, ty, span).into());
        }
        if let Some((_, part)) = DatePart::NAMES.iter().find(|(known, _)| *known == word) {
            return self.date_part(*part, name, arguments, span);
        }
        let of_math = format!("Math.{word}");
        if BUILTINS.iter().any(|builtin| builtin.name == of_math) {
            return self.builtin(&of_math, arguments, span);
        }
        Err(self.unknown_function(name))
    }

    fn unknown_function(&self, name: &Name) -> Diagnostic {
        let word = name.text.as_str();
        let error = Diagnostic::error(name.span, format!("there is no function `{word}`"));
        match word {
            "now" => error.with_help(ONLY_EVENT_TIME),
            "eval" => error.with_help("inside a pattern, write the test without `eval`"),
            _ if FUNCTIONS.contains(&word) => {
                error.with_help(format!("`{word}` is an aggregate: write `accumulate( …; $x : {word}( … ) )`"))
            }
            _ => {
                let ours = PARTS.iter().map(|(name, _)| *name).chain(DatePart::NAMES.iter().map(|(name, _)| *name));
                error.suggest(word, ours.chain(self.plugins.scalars.iter().map(|plugin| plugin.name.as_str())))
            }
        }
    }

    fn plugged_in(&mut self, plugin: &Arc<ScalarPlugin>, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        if arguments.len() != plugin.parameters.len() {
            let types: Vec<_> = plugin.parameters.iter().map(|ty| self.catalog.show(ty)).collect();
            return Err(Diagnostic::error(span, format!("`{}` takes ( {} )", plugin.name, types.join(", "))));
        }
        let arguments = arguments.into_iter().zip(&plugin.parameters).map(|(term, ty)| self.coerce(term, ty));
        let kind = ExprKind::Call(Scalar::Plugin(Arc::clone(plugin)), arguments.collect::<Checked<_>>()?);
        Ok(node(kind, plugin.result.clone(), span).into())
    }

    /// `hour( ts )` or `hour( ts, "Europe/Berlin" )`. An event stands for its start.
    fn date_part(&mut self, part: DatePart, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let zone = match arguments.as_slice() {
            [_] => TimeZone::UTC,
            [_, zone] if zone.text().is_some() => {
                zone_named(&Name { text: zone.text().unwrap_or_default().to_owned(), span: zone.span() })?
            }
            _ => {
                return Err(Diagnostic::error(
                    span,
                    format!("`{}` takes a date, and perhaps a zone in quotes", name.text),
                )
                .with_help(format!("write `{}( ts, \"Europe/Berlin\" )`", name.text)));
            }
        };
        let [date, _] = self.interval(arguments.swap_remove(0))?;
        let ty = if part == DatePart::StartOfDay { Type::Date } else { Type::Long };
        Ok(node(ExprKind::Call(Scalar::DatePart(part, zone), vec![date]), ty, span).into())
    }

    fn static_call(&mut self, class: &str, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let only = arguments.first().filter(|_| arguments.len() == 1).map(|argument| argument.ty().clone());
        let builtin = match (class, name.text.as_str(), only) {
            ("List" | "Set", "of", _) | ("Arrays", "asList", _) => return self.list(arguments, span),
            ("String", "format", _) => return self.format(arguments, span).map(Term::from),
            ("System", word @ ("currentTimeMillis" | "nanoTime"), _) => {
                return Err(unsupported(span, &format!("`System.{word}`"), ONLY_EVENT_TIME));
            }
            ("String", "valueOf", Some(_))
            | ("Long" | "Integer" | "Double" | "Float" | "Boolean" | "Arrays", "toString", Some(_)) => {
                return Ok(joined(vec![arguments.swap_remove(0).expr], span).into());
            }
            ("Long" | "Integer", "valueOf", Some(Type::Long)) => return Ok(arguments.swap_remove(0)),
            ("Double" | "Float", "valueOf", Some(Type::Long | Type::Double)) => {
                return Ok(to_double(arguments.swap_remove(0).expr).into());
            }
            ("Long" | "Integer", "valueOf" | "parseInt", _) => "Long.parseLong".to_owned(),
            ("Double" | "Float", "valueOf" | "parseFloat", _) => "Double.parseDouble".to_owned(),
            ("Double" | "Float", word @ ("isNaN" | "isInfinite"), _) => format!(".{word}"),
            (_, word, _) => format!("{class}.{word}"),
        };
        if BUILTINS.iter().all(|known| known.name != builtin) {
            let known = BUILTINS.iter().filter_map(|known| known.name.strip_prefix(class)?.strip_prefix('.'));
            return Err(Diagnostic::error(name.span, format!("`{builtin}` needs Java")).suggest(&name.text, known));
        }
        self.builtin(&builtin, arguments, span)
    }

    /// The first form of a built-in function that takes these arguments.
    pub fn builtin(&mut self, name: &str, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let first = arguments.first().map_or(Type::String, |first| first.ty().clone());
        let forms = || BUILTINS.iter().filter(|builtin| builtin.name == name);
        // The receiver of a method is never converted to fit it: "5".compareTo is the method of strings.
        let forms = || forms().filter(|builtin| !name.starts_with('.') || receives(builtin, &first));
        for builtin in forms().filter(|builtin| builtin.parameters.len() == arguments.len()) {
            // A time between dates passes for a `long` only where no form takes it as it is.
            let narrows = |(kind, argument): (&Kind, &Term)| *kind == Kind::Long && *argument.ty() == Type::Double;
            if builtin.parameters.iter().zip(&arguments).any(narrows) {
                continue;
            }
            let pass = |(kind, term): (&Kind, &Term)| self.coerce(term.clone(), &type_for(*kind, &first)?).ok();
            let passed: Option<Vec<Expr>> = builtin.parameters.iter().zip(&arguments).map(pass).collect();
            if let (Some(passed), Some(ty)) = (passed, type_for(builtin.result, &first)) {
                let enumeration =
                    arguments.first().and_then(|t| t.enumeration).filter(|_| builtin.result == Kind::Item);
                return Ok(Term {
                    enumeration,
                    ..node(ExprKind::Call(Scalar::Builtin(builtin), passed), ty, span).into()
                });
            }
        }
        let skipped = usize::from(name.starts_with('.'));
        let found: Vec<_> = arguments.iter().skip(skipped).map(|argument| self.show(argument)).collect();
        let shown = |builtin: &Builtin| {
            let types = builtin.parameters.iter().skip(skipped).filter_map(|kind| type_for(*kind, &first));
            format!("({})", types.map(|ty| self.catalog.show(&ty)).collect::<Vec<_>>().join(", "))
        };
        let error = Diagnostic::error(span, format!("`{}` does not take ({})", &name[skipped..], found.join(", ")));
        let wanted: Vec<_> = forms().map(shown).collect();
        Err(if wanted.is_empty() { error } else { error.with_help(format!("it takes {}", wanted.join(" or "))) })
    }

    /// `String.format` with `%s`, `%b`, `%d`, `%f`, `%.2f`, `%n` and `%%`.
    pub fn format(&mut self, arguments: Vec<Term>, span: Span) -> Checked<Expr> {
        let mut arguments = arguments.into_iter();
        let format = arguments.next();
        let Some(mut rest) = format.as_ref().and_then(Term::text) else {
            return Err(unsupported(span, "a format that is not written out", "join the parts with `+`"));
        };
        let mut parts = Vec::new();
        while let Some((before, after)) = rest.split_once('%') {
            let length = after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |at| at + 1);
            let (specifier, after) = after.split_at(length);
            let places = specifier.strip_prefix('.').and_then(|s| s.strip_suffix('f')?.parse::<u8>().ok());
            let mut next = || {
                arguments.next().ok_or_else(|| Diagnostic::error(span, format!("no value is left for `%{specifier}`")))
            };
            parts.push(term::text(before, span));
            parts.push(match (specifier, places) {
                ("%", _) => term::text("%", span),
                ("n", _) => term::text("\n", span),
                ("s", _) => next()?.expr,
                ("b", _) => self.coerce(next()?, &Type::Boolean)?,
                ("d", _) => to_long(self.coerce(next()?, &Type::Long)?),
                ("f", _) | (_, Some(_)) => {
                    let places = term::long(places.unwrap_or(6).into(), span);
                    internal("#fixed", vec![self.coerce(next()?, &Type::Double)?, places], span)
                }
                _ => return Err(unsupported(span, &format!("`%{specifier}`"), "use `%s`, `%d` or `%.2f`")),
            });
            rest = after;
        }
        if let Some(surplus) = arguments.next() {
            self.mistake(surplus.span(), "the format has no place for this value", "add `%s` for it, or remove it");
        }
        parts.push(term::text(rest, span));
        Ok(joined(parts, span))
    }
}

fn is_bare(call: &Call, name: &str) -> bool {
    call.name.text == name && call.arguments.is_empty()
}

/// `drools.getRule()`.
fn is_rule_itself(written: &ast::Expr) -> bool {
    let Written::Call(call) = &written.kind else { return false };
    is_bare(call, "getRule") && call.receiver.as_ref().is_some_and(is_context)
}

/// The handle that Drools gives every action.
pub fn is_context(written: &ast::Expr) -> bool {
    matches!(&written.kind, Written::Name(name) if name == "drools" || name == "kcontext")
}
