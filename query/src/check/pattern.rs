//! A pattern, over a stream, a named window, a list or the result of an aggregate.

use whilst_storage::model::DEFAULT_STREAM;

use super::condition::tests;
use super::convert::to_double;
use super::findings::Checked;
use super::java_names::{is_instant, is_list, is_map, simple_type};
use super::object::outline;
use super::scope::{Checker, too_many};
use super::term::{self, Term, node};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::program::{Condition, Expr, ExprKind, Pattern, Slot, Type, TypeId};
use crate::syntax::ast::{self, Name, Source};
use crate::syntax::unsupported;
use crate::types::type_of;

impl Checker<'_> {
    /// A pattern with these constraints in place of its own, and what it matches. `member` is the type to read, if it
    /// matches several.
    pub fn matched(
        &mut self,
        written: &ast::Pattern,
        member: Option<TypeId>,
        constraints: &[ast::Expr],
    ) -> Checked<(Vec<Condition>, Term)> {
        if let Some(first) = written.positional.first() {
            self.pattern_type(&written.ty)?;
            return Err(unsupported(first.span, "a positional argument", "name the field: `id == $id`"));
        }
        let (mut conditions, subject) = match &written.source {
            None => return self.stream_pattern(written, member, constraints, DEFAULT_STREAM),
            Some(Source::Stream(stream)) if stream.text.is_empty() => {
                return Err(Diagnostic::error(stream.span, "a stream needs a name"));
            }
            Some(Source::Stream(stream)) => return self.stream_pattern(written, member, constraints, &stream.text),
            Some(Source::Window(name)) => self.named_window(name, written, member)?,
            Some(Source::Aggregate(aggregate)) => self.aggregated_value(aggregate)?,
            Some(Source::Value(value)) => self.items(value, &written.ty)?,
        };
        if let Some((_, span)) = written.windows.first() {
            return Err(Diagnostic::error(*span, "only a pattern that reads a stream can have a window")
                .with_help("put the window on the pattern that this one's values come from"));
        }
        let subject = self.as_instance(subject, &written.ty)?;
        conditions.extend(tests(self.tests_of(&subject, written, constraints)?));
        Ok((conditions, subject))
    }

    fn tests_of(&mut self, subject: &Term, written: &ast::Pattern, constraints: &[ast::Expr]) -> Checked<Vec<Expr>> {
        let mut tests = match &written.binding {
            Some(binding) => self.bind_or_compare(binding, subject.clone())?,
            None => Vec::new(),
        };
        tests.extend(self.about(subject.clone(), |checker| checker.constraints(constraints))?);
        Ok(tests)
    }

    fn stream_pattern(
        &mut self,
        written: &ast::Pattern,
        member: Option<TypeId>,
        constraints: &[ast::Expr],
        stream: &str,
    ) -> Checked<(Vec<Condition>, Term)> {
        let (type_id, span) = (member.map_or_else(|| self.pattern_type(&written.ty), Ok)?, written.span);
        let slot: Slot = self.patterns.len();
        if slot >= limits::PATTERNS {
            return Err(too_many(span, limits::PATTERNS, "patterns in one branch"));
        }
        self.patterns.push(Pattern {
            type_id,
            stream: stream.into(),
            constraints: Vec::new(),
            windows: Vec::new(),
            fields_read: Vec::new(),
            span,
        });
        let row = Term::from(node(ExprKind::Row(slot), Type::Record(type_id), span));
        self.patterns[slot].constraints = self.tests_of(&row, written, constraints)?;
        for (window, span) in &written.windows {
            if member.is_some() && matches!(window, ast::Window::Length(..) | ast::Window::Distinct(_)) {
                let help = "use `window:time`, or one pattern for each type that no other extends";
                return Err(unsupported(*span, "counting the events of a type that others extend", help));
            }
            let window = self.about(row.clone(), |checker| checker.window(window, slot, *span))?;
            self.patterns[slot].windows.extend(window);
        }
        Ok((vec![Condition::Pattern(slot)], row))
    }

    fn pattern_type(&self, name: &Name) -> Checked<TypeId> {
        let word = name.text.as_str();
        self.catalog.type_id(word).ok_or_else(|| {
            if word == "Object" {
                unsupported(name.span, "a pattern for every type", "name the types, as in `( A() or B() )`")
            } else if simple_type(word).is_some() || is_list(word) || word == "Number" {
                Diagnostic::error(name.span, format!("a pattern for `{word}` needs a source"))
                    .with_help("add `from accumulate( … )`, `from collect( … )` or `from` a list")
            } else {
                self.catalog.unknown_type(name)
            }
        })
    }

    fn named_window(
        &mut self,
        name: &Name,
        written: &ast::Pattern,
        member: Option<TypeId>,
    ) -> Checked<(Vec<Condition>, Term)> {
        let windows = &self.catalog.file.windows;
        let Some(declared) = windows.iter().find(|it| it.name.text == name.text).map(|it| &it.pattern) else {
            return Err(Diagnostic::error(name.span, format!("there is no window `{}`", name.text))
                .suggest(&name.text, windows.iter().map(|window| window.name.text.as_str()))
                .or_help(format!("declare it: `declare window {} {}() over … end`", name.text, written.ty.text)));
        };
        // The window's own variables and the rule's do not see each other.
        let variables = std::mem::take(&mut self.variables);
        let result = self.window_declaration(declared, member);
        self.variables = variables;
        if let (Ok(_), Some(pattern)) = (&result, self.patterns.last_mut()) {
            pattern.span = written.span;
        }
        result
    }

    pub fn window_declaration(
        &mut self,
        declared: &ast::Pattern,
        member: Option<TypeId>,
    ) -> Checked<(Vec<Condition>, Term)> {
        if !matches!(declared.source, None | Some(Source::Stream(_))) {
            return Err(Diagnostic::error(declared.span, "a named window reads a stream")
                .with_help("leave out `from`, or write `from entry-point \"…\"`"));
        }
        self.matched(declared, member, &declared.constraints)
    }

    /// `from` a value: each item of a list, or else the value itself.
    fn items(&mut self, written: &ast::Expr, ty: &Name) -> Checked<(Vec<Condition>, Term)> {
        let value = self.expr(written).map_err(|error| match &written.kind {
            ast::ExprKind::Name(name) if !name.starts_with('$') => {
                error.or_help(format!("for a stream, write `from entry-point \"{name}\"`"))
            }
            _ => error,
        })?;
        if value.text().is_some() && ty.text != "String" {
            return Err(Diagnostic::error(written.span, "a stream is named with `entry-point`")
                .with_help(format!("write `from entry-point \"{}\"`", value.text().unwrap_or_default())));
        }
        match value.ty() {
            Type::List(item) if !is_list(&ty.text) => {
                let (item, read) = self.local(Type::clone(item), written.span);
                let subject = value.like(read);
                Ok((vec![Condition::Each { item, list: value.expr }], subject))
            }
            _ => {
                Ok((vec![Condition::Test(term::not(term::is_null(outline(value.expr.clone()), written.span)))], value))
            }
        }
    }

    /// Whether a value is of the type that a pattern or a cast names.
    pub fn is_instance(&self, value: &Term, ty: &Name) -> bool {
        let word = ty.text.as_str();
        match value.ty() {
            _ if matches!(word, "Object" | "Comparable") => true,
            Type::Record(id) if self.catalog.def(*id).is_map() => is_map(word),
            Type::Record(id) => self.catalog.type_id(word).is_some_and(|named| self.catalog.is_a(*id, named)),
            Type::Date if is_instant(word) => true,
            Type::List(_) => is_list(word) || matches!(word, "Set" | "HashSet"),
            Type::Long | Type::Double | Type::Decimal if word == "Number" => true,
            _ if value.enumeration.is_some() && value.enumeration == self.catalog.enum_id(word) => true,
            found => simple_type(word).is_some_and(|simple| type_of(&simple) == *found),
        }
    }

    fn as_instance(&self, value: Term, ty: &Name) -> Checked<Term> {
        if self.is_instance(&value, ty) {
            return Ok(value);
        }
        if value.is_number() && matches!(ty.text.as_str(), "Double" | "Float") {
            return Ok(to_double(value.expr).into());
        }
        let wanted = match value.ty() {
            Type::Long | Type::Double => "Number".to_owned(),
            Type::List(_) => "List".to_owned(),
            Type::Boolean => "Boolean".to_owned(),
            Type::Record(id) if self.catalog.def(*id).is_anonymous() && self.map_type(&value).is_none() => {
                "Object".to_owned()
            }
            _ => self.show(&value),
        };
        Err(Diagnostic::error(ty.span, format!("this pattern's source gives {}, not {}", self.show(&value), ty.text))
            .with_help(format!("write `{wanted}( … )`")))
    }
}
