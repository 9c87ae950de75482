//! Objects in fields. An expression for one is put together from its [parts](crate::functions::object), so that reading
//! through it comes down to reading one of those.

use std::sync::Arc;

use whilst_storage::model::{Extent, TimeUnit, Value};

use super::builtins::internal;
use super::findings::Checked;
use super::scope::Checker;
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::Scalar;
use crate::functions::object::{FIELDS, PRESENT, SEQ, START};
use crate::program::{Comparison, Expr, ExprKind, Part, Rule, Touch, Type, TypeId, TypeView};
use crate::syntax::unsupported;
use crate::types::type_of;

/// The type of the records in it, and how many lists they are in.
pub fn records_in(ty: &Type) -> Option<(TypeId, usize)> {
    match ty {
        Type::Record(id) => Some((*id, 0)),
        Type::List(item) => records_in(item).map(|(id, lists)| (id, lists + 1)),
        _ => None,
    }
}

pub fn in_lists(ty: Type, count: usize) -> Type {
    (0..count).fold(ty, |item, _| Type::List(Box::new(item)))
}

pub fn parts_of(expr: &Expr) -> Option<&[Expr]> {
    if let ExprKind::Call(Scalar::Object(_), parts) = &expr.kind { Some(parts) } else { None }
}

/// What is null just if the value is, and has as many items.
pub fn outline(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Call(Scalar::Object(_), mut parts) => parts.swap_remove(PRESENT),
        _ => expr,
    }
}

/// Calls a function that takes the outermost list off a value. Of a list of objects, it takes it off each part.
pub fn unlisted(name: &str, list: Expr, more: &[Expr], span: Span) -> Expr {
    let Type::List(item) = list.ty.clone() else { return list };
    let kind = match list.kind {
        ExprKind::Call(function @ Scalar::Object(_), parts) => {
            ExprKind::Call(function, parts.into_iter().map(|part| unlisted(name, part, more, span)).collect())
        }
        _ => internal(name, [&[list], more].concat(), span).kind,
    };
    node(kind, *item, span)
}

impl Checker<'_> {
    pub fn assembled(&self, type_id: TypeId, lists: usize, parts: Vec<Expr>, span: Span) -> Expr {
        let function = Scalar::Object(Arc::clone(&self.catalog.types[type_id].view.def));
        node(ExprKind::Call(function, parts), in_lists(Type::Record(type_id), lists), span)
    }

    fn type_of_part(&self, type_id: TypeId, part: usize, lists: usize) -> Type {
        let ty = match part {
            PRESENT => Type::Boolean,
            SEQ => Type::Long,
            START => Type::Date,
            _ => type_of(&self.catalog.def(type_id).fields[part - FIELDS].ty),
        };
        in_lists(ty, lists)
    }

    fn null_part(&self, type_id: TypeId, part: usize, lists: usize, span: Span) -> Expr {
        term::literal(Value::Null, self.type_of_part(type_id, part, lists), span)
    }

    /// The parts before the fields, of an object that is there and has no place in the log.
    pub fn header(&self, type_id: TypeId, span: Span) -> Vec<Expr> {
        vec![term::boolean(true, span), self.null_part(type_id, SEQ, 0, span), self.null_part(type_id, START, 0, span)]
    }

    /// One part of a record, or of each in a list.
    pub fn object_part(&self, records: &Expr, part: usize, span: Span) -> Expr {
        let Some((type_id, lists)) = records_in(&records.ty) else { return records.clone() };
        let ty = self.type_of_part(type_id, part, lists);
        let read = match (&records.kind, part) {
            (ExprKind::Call(Scalar::Object(_), parts), _) => return Expr { span, ..parts[part].clone() },
            (ExprKind::Literal(Value::Null), _) | (ExprKind::New(..), SEQ | START) => {
                return term::literal(Value::Null, ty, span);
            }
            _ if lists > 0 => return node(ExprKind::Call(Scalar::PartOf(part), vec![records.clone()]), ty, span),
            (ExprKind::New(..) | ExprKind::Row(_), PRESENT) => return term::boolean(true, span),
            (ExprKind::New(_, fields), _) => return Expr { span, ..fields[part - FIELDS].clone() },
            (_, PRESENT) => return unless_null(records, term::boolean(true, span)),
            (_, SEQ) => Part::Seq,
            (_, START) => Part::Start,
            _ => Part::Field(part - FIELDS),
        };
        match records.kind {
            ExprKind::Row(slot) => node(ExprKind::Read(slot, read), ty, span),
            _ => node(ExprKind::Member(Box::new(records.clone()), read), ty, span),
        }
    }

    /// A field of a record. Of a list of records it is one list, of all that they have in that field.
    pub fn field(&mut self, records: Expr, type_id: TypeId, index: usize, span: Span) -> Term {
        let (catalog, lists) = (self.catalog, records_in(&records.ty).map_or(0, |(_, lists)| lists));
        let field = &catalog.def(type_id).fields[index];
        let mut expr = self.object_part(&records, FIELDS + index, span);
        self.note_read(&expr);
        if let Some(held) = catalog.types[type_id].held.get(&index) {
            let lists = lists + field.ty.lists();
            let parts = held.parts.iter().enumerate().map(|(part, place)| match place {
                Some(place) => self.object_part(&records, FIELDS + place, span),
                None => self.null_part(held.type_id, part, lists, span),
            });
            expr = self.assembled(held.type_id, lists, parts.collect(), span);
        }
        for _ in 1..if lists > 0 { lists + field.ty.lists() } else { 0 } {
            expr = unlisted("#flatten", expr, &[], span);
        }
        Term { expr, enumeration: catalog.value_type(&field.ty).1, unit: field.unit }
    }

    /// Whether it can be what a field holds. That is a copy, which has no identity.
    pub fn may_be_copy(&self, expr: &Expr) -> bool {
        !matches!(expr.kind, ExprKind::Row(_))
            && records_in(&expr.ty).is_some_and(|(id, _)| self.catalog.types[id].is_held)
    }

    /// The start or the end of a held event, as its fields give them.
    pub fn time_of_copy(&mut self, event: &Expr, type_id: TypeId, part: Part, span: Span) -> Expr {
        let def = self.catalog.def(type_id);
        let unit = |field: usize| def.fields[field].unit.unwrap_or(TimeUnit::Millis);
        let date = |field: usize| match self.object_part(event, FIELDS + field, span) {
            date if date.ty == Type::Date => date,
            count => node(ExprKind::ToDate(Box::new(count), unit(field)), Type::Date, span),
        };
        let start = def.timestamp.map_or_else(|| self.object_part(event, START, span), date);
        match def.extent {
            Extent::End(field) if part == Part::End => date(field),
            Extent::Duration(field) if part == Part::End => {
                let length = self.object_part(event, FIELDS + field, span);
                internal("#move", vec![start, length, term::long(unit(field).nanos(), span)], span)
            }
            _ => start,
        }
    }

    /// Records with only what tells them apart: their `@key`, or else all their fields.
    pub fn by_value(&mut self, records: &Expr, has_seq: bool) -> Expr {
        let (Some((type_id, lists)), span) = (records_in(&records.ty), records.span) else { return records.clone() };
        let def = self.catalog.def(type_id);
        let is_keyed = def.is_keyed();
        let counts = |part: usize| match part {
            PRESENT => true,
            SEQ => false,
            START => def.is_event() && def.timestamp.is_none(),
            _ => def.fields[part - FIELDS].key || !is_keyed,
        };
        let parts = Vec::from_iter((0..FIELDS + def.fields.len()).map(|part| match counts(part) {
            true => self.object_part(records, part, span).by_value(),
            false => self.null_part(type_id, part, lists, span),
        }));
        if !is_keyed {
            self.findings.by_value.push((type_id, span, has_seq));
        }
        self.assembled(type_id, lists, parts, span)
    }

    /// `==` of two records of one type, of which one may be a copy.
    pub fn is_same_object(&mut self, sides: [Expr; 2], type_id: TypeId, span: Span) -> Expr {
        let equal = |[left, right]: [Expr; 2]| term::comparison(Comparison::Equal, left, right, span);
        let is_event = self.catalog.def(type_id).is_event();
        let alike = equal(sides.each_ref().map(|side| self.by_value(side, is_event)));
        if !is_event {
            return alike;
        }
        // The times are what a join can look up.
        let times = equal(sides.each_ref().map(|side| self.time_of_copy(side, type_id, Part::Start, span)));
        let seqs = sides.each_ref().map(|side| self.object_part(side, SEQ, span));
        let lacks_seq = term::any(seqs.iter().map(|seq| term::is_null(seq.clone(), span)).collect(), span);
        term::all(vec![times, term::choose(lacks_seq, alike, equal(seqs))], span)
    }

    /// What each of the fields that store one field gets, for this value.
    pub fn field_values(&mut self, type_id: TypeId, index: usize, value: Term) -> Checked<Vec<(usize, Expr)>> {
        let catalog = self.catalog;
        let field = &catalog.def(type_id).fields[index];
        let named =
            |error: Diagnostic| Diagnostic { message: format!("for `{}`: {}", field.name, error.message), ..error };
        let spelled =
            |at: usize, value: Expr| (at, if catalog.def(type_id).fields[at].key { value.by_value() } else { value });
        let Some(held) = catalog.types[type_id].held.get(&index) else {
            let (ty, enumeration) = catalog.value_type(&field.ty);
            // A bound fact stands for its key, as in a comparison.
            let value = self.key_of_fact(value)?;
            return Ok(vec![spelled(index, self.coerce_within(value, &ty, enumeration).map_err(named)?)]);
        };
        let wanted = in_lists(Type::Record(held.type_id), field.ty.lists());
        let value = self.coerce(value, &wanted).map_err(named)?;
        let places = held.parts.iter().enumerate().filter_map(|(part, place)| Some((part, (*place)?)));
        places
            .map(|(part, place)| {
                let part = self.object_part(&value, part, value.span);
                self.admit(&part).map(|()| spelled(place, part))
            })
            .collect()
    }

    /// Records as those of another type: one that they extend, or, where either has no name, one with their fields.
    pub fn as_objects(&self, term: &Term, wanted: &Type) -> Option<Expr> {
        let ((to, lists), span) = (records_in(wanted)?, term.span());
        let def = self.catalog.def(to);
        if term.is_empty_map() && def.is_map() && lists == 0 {
            let empty = |part| node(ExprKind::List(Vec::new()), self.type_of_part(to, part, 0), span);
            let parts = self.header(to, span).into_iter().chain((FIELDS..FIELDS + def.fields.len()).map(empty));
            return Some(self.assembled(to, 0, parts.collect(), span));
        }
        let (from, _) = records_in(term.ty()).filter(|(_, found)| *found == lists)?;
        let given = self.catalog.def(from);
        let (indexes, own) = (given.field_indexes(), def.field_indexes());
        let loses_nothing = || given.fields.iter().all(|field| own.contains_key(&*field.name));
        if !(self.catalog.is_a(from, to) || ((given.is_anonymous() || def.is_anonymous()) && loses_nothing())) {
            return None;
        }
        let parts = (0..FIELDS + def.fields.len()).map(|part| {
            let Some(field) = part.checked_sub(FIELDS) else { return Some(self.object_part(&term.expr, part, span)) };
            match indexes.get(&*def.fields[field].name) {
                Some(index) => Some(self.object_part(&term.expr, FIELDS + index, span))
                    .filter(|found| found.ty == self.type_of_part(to, part, lists)),
                None => Some(self.null_part(to, part, lists, span)),
            }
        });
        Some(self.assembled(to, lists, parts.collect::<Option<_>>()?, span))
    }
}

fn unless_null(subject: &Expr, value: Expr) -> Expr {
    let (ty, span) = (value.ty.clone(), value.span);
    term::choose(term::is_null(subject.clone(), span), term::literal(Value::Null, ty, span), value)
}

/// Java would still know a changed object for the one that a field holds, but its copy no longer equals it.
pub fn refuse_changed_originals(compared: &[(TypeId, Span, bool)], rules: &[Rule], types: &[TypeView]) -> Checked<()> {
    if compared.is_empty() {
        return Ok(());
    }
    let touches = Vec::from_iter(rules.iter().flat_map(Rule::touches));
    let is_lost = |&&(id, _, has_seq): &&(TypeId, Span, bool)| {
        touches.contains(&(Touch::Changes, id)) && (!has_seq || touches.contains(&(Touch::Inserts, id)))
    };
    let Some(&(id, span, _)) = compared.iter().find(is_lost) else { return Ok(()) };
    let def = &types[id].def;
    let help =
        if def.is_event() { "compare a field that names it" } else { "mark the fields that name it with `@key`" };
    Err(unsupported(span, &format!("comparing a held {} while a rule changes that type", def.name), help))
}
