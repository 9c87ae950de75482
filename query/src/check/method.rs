//! What follows a dot: fields, getters, and the methods of strings, numbers, dates and lists.

use std::sync::Arc;

use super::builtins::{joined, receives};
use super::convert::{holds_records, to_double, to_long};
use super::findings::Checked;
use super::java_names::getter;
use super::java_time::METHODS_OF_INSTANTS;
use super::map::METHODS_OF_MAPS;
use super::matching::METHODS_OF_TEXT;
use super::object::{outline, parts_of, records_in, unlisted};
use super::scope::Checker;
use super::term::{Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::builtin::BUILTINS;
use crate::functions::{Extent, Scalar};
use crate::program::{ExprKind, Type};
use crate::syntax::ast::Name;

/// The methods of a value, each with how many arguments it takes.
fn methods(receiver: &Term) -> Vec<(&'static str, usize)> {
    let own: &[_] = match receiver.ty() {
        Type::Long | Type::Double | Type::Decimal => {
            &[("intValue", 0), ("longValue", 0), ("doubleValue", 0), ("floatValue", 0)]
        }
        Type::Boolean => &[("booleanValue", 0)],
        Type::String if receiver.enumeration.is_some() => &[("matches", 1), ("name", 0), ("ordinal", 0)],
        Type::String => &[("matches", 1)],
        Type::List(_) => &[("contains", 1)],
        Type::Date => &METHODS_OF_INSTANTS,
        Type::Record(_) => &[],
    };
    let of_text = METHODS_OF_TEXT.iter().filter(|_| *receiver.ty() == Type::String).map(|name| (*name, 1));
    let built_in = BUILTINS.iter().filter(|builtin| receives(builtin, receiver.ty()));
    let built_in = built_in.map(|builtin| (&builtin.name[1..], builtin.parameters.len() - 1));
    own.iter().copied().chain(built_in).chain(of_text).chain([("equals", 1), ("toString", 0)]).collect()
}

/// The method that MVEL calls for `size`, `empty` or `time`.
fn method_for_property(receiver: &Term, name: &str) -> Option<&'static str> {
    let is_it = |method: &str| {
        let rest = method.strip_prefix("get").or_else(|| method.strip_prefix("is"));
        method == name || rest.is_some_and(|rest| rest.eq_ignore_ascii_case(name))
    };
    methods(receiver).into_iter().find(|&(method, count)| count == 0 && is_it(method)).map(|(method, _)| method)
}

impl Checker<'_> {
    pub fn has_member(&self, owner: &Term, name: &str) -> bool {
        match owner.ty() {
            Type::Record(id) if self.catalog.def(*id).is_map() => {
                name == "empty" || METHODS_OF_MAPS.contains(&(name, 0))
            }
            Type::Record(id) => self.catalog.def(*id).field_index(name).is_some(),
            _ => self.enum_field(owner, name).is_some() || method_for_property(owner, name).is_some(),
        }
    }

    pub fn has_method(&self, receiver: &Term, name: &str, count: usize) -> bool {
        match receiver.ty() {
            Type::Record(id) if self.catalog.def(*id).is_map() => METHODS_OF_MAPS.contains(&(name, count)),
            Type::Record(id) => count == 0 && getter(self.catalog.def(*id), name).is_some(),
            _ if count == 0 && self.enum_field(receiver, name).is_some() => true,
            _ => methods(receiver).contains(&(name, count)),
        }
    }

    pub fn member(&mut self, owner: Term, name: &Name) -> Checked<Term> {
        let span = name.span;
        if let Some(id) = self.map_type(&owner) {
            return self.member_of_map(owner, id, name);
        }
        let method = method_for_property(&owner, &name.text);
        if let Some((id, _)) = records_in(owner.ty()).filter(|_| method.is_some())
            && self.catalog.def(id).field_index(&name.text).is_some()
            && matches!(owner.ty(), Type::List(_))
            && parts_of(&owner.expr).is_some()
        {
            let word = &name.text;
            return Err(Diagnostic::error(span, format!("both this list and its items have a `{word}`")).with_help(
                format!(
                    "for the list's, write `.size()` or `.isEmpty()`; for an item's, `Object( {word} … ) from $list`"
                ),
            ));
        }
        if let Some((id, _)) = records_in(owner.ty()).filter(|_| method.is_none()) {
            let index =
                self.catalog.def(id).field_index(&name.text).ok_or_else(|| self.no_field(id, &name.text, span))?;
            return Ok(self.field(owner.expr, id, index, span));
        }
        if let Some(field) = self.enum_field(&owner, &name.text) {
            return self.read_enum_field(owner, field, name);
        }
        match method {
            Some(method) => self.method(owner, &Name { text: method.to_owned(), span }, Vec::new(), span),
            None => Err(Diagnostic::error(span, format!("{} has no field `{}`", self.show(&owner), name.text))
                .suggest(&name.text, methods(&owner).into_iter().map(|(method, _)| method))),
        }
    }

    pub fn method(&mut self, receiver: Term, name: &Name, mut arguments: Vec<Term>, span: Span) -> Checked<Term> {
        let word = name.text.as_str();
        if let Some(id) = self.map_type(&receiver).filter(|_| !matches!(word, "equals" | "toString")) {
            return self.method_of_map(receiver, id, name, arguments, span);
        }
        if parts_of(&receiver.expr).is_some() && matches!(receiver.ty(), Type::List(_)) {
            match (word, arguments.pop()) {
                ("size" | "length" | "isEmpty", None) => {
                    return self.method(outline(receiver.expr).into(), name, arguments, span);
                }
                ("get", Some(place)) if arguments.is_empty() => {
                    return Ok(unlisted(".get", receiver.expr, &[self.coerce(place, &Type::Long)?], span).into());
                }
                (_, last) => arguments.extend(last),
            }
        }
        if let Type::Record(id) = *receiver.ty()
            && let Some(index) = getter(self.catalog.def(id), word).filter(|_| arguments.is_empty())
        {
            return Ok(self.field(receiver.expr, id, index, span));
        }
        // `name()` is every enum's own, whatever its fields.
        if let Some(field) = self.enum_field(&receiver, word).filter(|_| arguments.is_empty() && word != "name") {
            return self.read_enum_field(receiver, field, name);
        }
        if word == "formatted" && receiver.text().is_some() {
            return self.format([vec![receiver], arguments].concat(), span).map(Term::from);
        }
        let known = methods(&receiver);
        if known.iter().all(|(method, _)| *method != word) {
            return Err(self.unknown_method(&receiver, name));
        }
        let is_list = matches!(receiver.ty(), Type::List(_));
        Ok(Term::from(match (word, arguments.len(), receiver.enumeration) {
            ("intValue" | "longValue", 0, _) => to_long(receiver.expr),
            ("doubleValue" | "floatValue", 0, _) => to_double(receiver.expr),
            ("booleanValue" | "name", 0, _) => receiver.expr,
            ("toString", 0, _) => joined(vec![receiver.expr], span),
            ("ordinal", 0, Some(id)) => {
                self.findings.numbered.insert(id);
                self.ordinal(receiver, id).expr
            }
            (_, count, _) if *receiver.ty() == Type::Date && METHODS_OF_INSTANTS.contains(&(word, count)) => {
                return self.method_of_instant(receiver, word, arguments.pop(), span);
            }
            (_, 1, _) if METHODS_OF_TEXT.contains(&word) => {
                self.text_match(receiver, word, arguments.swap_remove(0), span)?
            }
            ("equals", 1, _) => self.equals(receiver, arguments.swap_remove(0), span)?,
            ("matches", 1, _) => self.matches(receiver, arguments.swap_remove(0), span)?,
            ("contains", 1, _) if is_list => self.member_of(arguments.swap_remove(0), receiver, span)?,
            ("indexOf" | "containsAll", ..) if holds_records(receiver.ty()) => {
                return Err(Diagnostic::error(name.span, format!("`{word}` takes a list of plain values"))
                    .with_help("collect a field instead, as in `collectList( $id )`"));
            }
            _ => {
                if let ("split" | "replaceAll", [pattern, rest @ ..]) = (word, arguments.as_slice())
                    && let (Some(regex), [replacement]) = (self.regex(pattern, Extent::Parts)?, rest)
                    && let Some(Err(reason)) = replacement.text().map(|text| regex.check_replacement(text))
                {
                    return Err(Diagnostic::error(replacement.span(), format!("this replacement is wrong: {reason}")));
                }
                if let (Some(id), "compareTo", [other]) = (receiver.enumeration, word, arguments.as_slice()) {
                    self.check_enum(other, Some(id))?;
                    self.findings.numbered.insert(id);
                    let other = Term::from(self.coerce(other.clone(), &Type::String)?);
                    return self.builtin(".compareTo", vec![self.ordinal(receiver, id), self.ordinal(other, id)], span);
                }
                arguments.insert(0, receiver);
                return self.builtin(&format!(".{word}"), arguments, span);
            }
        }))
    }

    /// The place of a value in its enum.
    pub fn ordinal(&self, value: Term, id: usize) -> Term {
        let (span, function) = (value.span(), Scalar::Ordinal(Arc::clone(&self.catalog.enums[id])));
        match value.constant() {
            Some(constant) => node(ExprKind::Literal(function.apply(std::slice::from_ref(constant))), Type::Long, span),
            None => node(ExprKind::Call(function, vec![value.expr]), Type::Long, span),
        }
        .into()
    }

    pub fn no_property(&self, type_id: usize, capitalized: &str, span: Span) -> Diagnostic {
        let mut chars = capitalized.chars();
        let field: String = chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect();
        self.no_field(type_id, &field, span)
    }

    fn unknown_method(&self, receiver: &Term, name: &Name) -> Diagnostic {
        let word = name.text.as_str();
        let error = Diagnostic::error(name.span, format!("the method `{word}` of {} needs Java", self.show(receiver)));
        match (receiver.ty(), word.strip_prefix("get")) {
            (Type::Record(id), Some(field)) if !field.is_empty() => self.no_property(*id, field, name.span),
            (Type::Record(_), _) => error,
            (Type::Date, _) => error.with_help("the parts of a date are `year( d )`, `hour( d )` and so on"),
            _ => error.suggest(word, methods(receiver).into_iter().map(|(method, _)| method)),
        }
    }
}
