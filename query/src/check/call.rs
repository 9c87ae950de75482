//! Calls of functions: ours, the file's own, and those plugged in from Rust.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::annotation::zone_named;
use super::builtins::{FUNCTIONS, internal, receives, type_for};
use super::expr::ONLY_EVENT_TIME;
use super::findings::Checked;
use super::handle::{is_rule_name, is_session_clock};
use super::java_names::is_instant;
use super::java_time::in_utc;
use super::scope::{Checker, Stage};
use super::statics::{CLASSES, constant};
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::builtin::{BUILTINS, Builtin, Kind};
use crate::functions::{DatePart, Scalar, ScalarPlugin};
use crate::program::{Expr, ExprKind, Part, Type};
use crate::syntax::ast::{self, Call, ExprKind as Written, Name};
use crate::syntax::{SKIP_ACTIONS, unsupported};

const PARTS: [(&str, Part); 3] = [("start", Part::Start), ("end", Part::End), ("seq", Part::Seq)];

impl Checker<'_> {
    pub fn call(&mut self, call: &Call, span: Span) -> Checked<Term> {
        let Some(receiver) = &call.receiver else {
            if let ("eval", [test]) = (call.name.text.as_str(), &call.arguments[..]) {
                return self.eval(test).map(Term::from);
            }
            let arguments = self.exprs(&call.arguments)?;
            return self.function(&call.name, arguments, span);
        };
        if let Some(rule) = self.rule.filter(|_| is_rule_name(call)) {
            return Ok(term::text(&rule.name.text, span).into());
        }
        if is_session_clock(call) {
            return self.session_clock(span).map(|now| internal(".getTime", vec![now], span).into());
        }
        if let Some(field) = call.arguments.is_empty().then(|| self.field_of_global(receiver, &call.name)).flatten() {
            return Ok(field);
        }
        if let Some(value) = self.static_member(receiver, &call.name, &call.arguments)? {
            return Ok(value);
        }
        match (self.static_name(receiver), &*call.name.text, call.arguments.len()) {
            (Some("System"), "currentTimeMillis", 0) => {
                let now = self.wall_clock("`System.currentTimeMillis`", span)?;
                return Ok(internal(".getTime", vec![now], span).into());
            }
            (Some(class), "now", 0) if is_instant(class) => {
                let now = Term::from(self.wall_clock(&format!("`{class}.now`"), span)?);
                return Ok(if class == "LocalDate" { in_utc(DatePart::StartOfDay, now) } else { now });
            }
            _ => {}
        }
        if let Some(count) = self.length_of_time(receiver, call, span)? {
            return Ok(count.into());
        }
        if let Some(class) = self.class(receiver) {
            let arguments = self.exprs(&call.arguments)?;
            return self.static_call(class, &call.name, arguments, span);
        }
        let receiver = self.receiver(receiver, &call.name)?;
        let arguments = self.exprs(&call.arguments)?;
        match self.own_method(&receiver, &call.name, arguments.len())? {
            Some(method) => self.value_of_call(method, Some(receiver), arguments),
            None => self.method(receiver, &call.name, arguments, span),
        }
    }

    pub fn dotted(&mut self, owner: &ast::Expr, name: &Name) -> Checked<Term> {
        let span = name.span;
        if let Some(field) = self.field_of_global(owner, name) {
            return Ok(field);
        }
        if let Some(constant) = self.static_member(owner, name, &[])? {
            return Ok(constant);
        }
        let Some(class) = self.class(owner) else {
            let owner = self.receiver(owner, name)?;
            return self.computed_property(&owner, name)?.map_or_else(|| self.member(owner, name), Ok);
        };
        if let Some(id) = self.catalog.enum_id(class) {
            self.catalog.enum_value(id, &name.text, span)?;
            return Ok(Term { enumeration: Some(id), ..term::text(&name.text, span).into() });
        }
        constant(class, name).map(Term::from)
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
            let (member, is_in_action) = (&member.text, self.stage == Stage::Action);
            let as_function = format!("write it as a function, `function T {name}.{member}( … ) {{ … }}`");
            error.or_help(match member.contains(char::is_lowercase) {
                _ if name.starts_with(char::is_lowercase) => SKIP_ACTIONS.to_owned(),
                true if is_in_action => format!("{as_function}; or else: {SKIP_ACTIONS}"),
                true => as_function,
                false => format!(
                    "declare it: `declare enum {name} {member}, …; end`, or `declare {name} static {member} : int = … end`"
                ),
            })
        })
    }

    /// The machine's time, which is that of the firing when a run is live. A replay must give the same.
    pub fn wall_clock(&mut self, construct: &str, span: Span) -> Checked<Expr> {
        if self.stage != Stage::Action {
            return Err(unsupported(span, &format!("{construct} outside an action"), ONLY_EVENT_TIME));
        }
        let help = "to say so, write `drools.getWorkingMemory().getSessionClock().getCurrentTime()`";
        self.warn(span, format!("{construct} is the instant of the firing, also in a replay"), help);
        self.session_clock(span)
    }

    fn session_clock(&mut self, span: Span) -> Checked<Expr> {
        if self.stage != Stage::Action {
            return Err(Diagnostic::error(span, "only an action can read the session clock").with_help(ONLY_EVENT_TIME));
        }
        let local = self.clock.unwrap_or_else(|| self.local(Type::Date, span).0);
        self.clock = Some(local);
        Ok(node(ExprKind::Local(local), Type::Date, span))
    }

    /// The enum or the class that a name stands for.
    fn class<'w>(&self, written: &'w ast::Expr) -> Option<&'w str> {
        self.static_name(written).filter(|name| CLASSES.contains(name) || self.catalog.enum_id(name).is_some())
    }

    /// A name that is no value, without its package.
    pub fn static_name<'w>(&self, written: &'w ast::Expr) -> Option<&'w str> {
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
        is_static.then_some(last)
    }

    fn function(&mut self, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let word = name.text.as_str();
        if let Some(plugin) = self.plugins.scalars.iter().find(|plugin| plugin.name == word) {
            return self.plugged_in(plugin, arguments, span);
        }
        if let Some(function) = self.own_function(name, arguments.len())? {
            return self.value_of_call(function, None, arguments);
        }
        if let Some(subject) = self.subject.clone()
            && let Some(method) = self.own_method(&subject, name, arguments.len())?
        {
            return self.value_of_call(method, Some(subject), arguments);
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
        if word == "inNetwork" {
            return self.in_network(arguments, span).map(Term::from);
        }
        match BUILTINS.iter().find(|builtin| builtin.name.trim_start_matches("Math.") == word) {
            Some(builtin) => self.builtin(builtin.name, arguments, span),
            None => Err(self.unknown_function(name)),
        }
    }

    fn unknown_function(&self, name: &Name) -> Diagnostic {
        let word = name.text.as_str();
        let error = Diagnostic::error(name.span, format!("there is no function `{word}`"));
        match word {
            "now" => error.with_help(ONLY_EVENT_TIME),
            _ if FUNCTIONS.contains(&word) => {
                error.with_help(format!("`{word}` is an aggregate: write `accumulate( …; $x : {word}( … ) )`"))
            }
            _ => {
                let ours = PARTS.iter().map(|(name, _)| *name).chain(DatePart::NAMES.iter().map(|(name, _)| *name));
                let plain = BUILTINS.iter().map(|it| it.name).filter(|name| name.starts_with(char::is_lowercase));
                let declared = self.catalog.file.functions.iter().map(|function| function.name.text.as_str());
                let ours = ours.chain(plain).chain(["inNetwork"]).chain(declared);
                let error = error.suggest(word, ours.chain(self.plugins.scalars.iter().map(|it| it.name.as_str())));
                match self.subject.as_ref().filter(|subject| matches!(subject.ty(), Type::Record(_))) {
                    Some(subject) => error.or_help(format!(
                        "if it is a method, write it as one: `function boolean {}.{word}( … ) {{ … }}`",
                        self.show(subject)
                    )),
                    None => error,
                }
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
}
