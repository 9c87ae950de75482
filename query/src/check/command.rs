//! Calls that are whole statements: setters, `insert`, `delete`, `update` and the like.

use whilst_storage::model::{DEFAULT_STREAM, Value};

use super::action::Effects;
use super::findings::{Checked, no_effect};
use super::handle::{entry_point, focused_group, is_session, without_handle};
use super::java_names::property;
use super::object::parts_of;
use super::scope::Checker;
use super::term::Term;
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{ExprKind, Slot, Statement, Type};
use crate::syntax::ast::{self, Call, ExprKind as Written};
use crate::syntax::{needs_java, unsupported};

impl Checker<'_> {
    pub fn command(&mut self, call: &Call, span: Span, effects: &mut Effects) -> Checked<Statement> {
        if let Some(group) = focused_group(call) {
            return self.set_focus(group, span);
        }
        let word = call.name.text.as_str();
        if let Some(addition) = self.addition(call, span, effects)? {
            return Ok(addition);
        }
        let receiver = match (&call.receiver, self.subject.clone()) {
            (None, Some(subject)) => subject,
            (Some(receiver), _) if !is_session(receiver) => {
                if let Some(name) = entry_point(receiver) {
                    return self.insert_into(name, call, span, effects);
                }
                if let Some(output) = self.output(call, span)? {
                    return self.only_in_action(span).map(|()| output);
                }
                // Any other static call could only be for its side effects.
                if matches!(&receiver.kind, Written::Name(name) if !name.starts_with('$') && !self.is_value(name)) {
                    self.call(call, span)?;
                    return Err(no_effect(span));
                }
                self.expr(receiver)?
            }
            _ => return self.change(call, span, effects),
        };
        let mut arguments = self.exprs(&call.arguments)?;
        match (receiver.ty(), word.strip_prefix("set"), arguments.len()) {
            (_, _, count)
                if self.map_type(&receiver).is_some() && matches!((word, count), ("put", 2) | ("remove", 1)) =>
            {
                self.put(&receiver, arguments.remove(0), arguments.pop(), span, effects)
            }
            (&Type::Record(id), Some(capitalized), 1) => {
                let field = property(self.catalog.def(id), capitalized);
                let field = field.ok_or_else(|| self.no_property(id, capitalized, call.name.span))?;
                self.set(&receiver, (id, field), arguments.swap_remove(0), span, effects)
            }
            _ => Err(self.method(receiver, &call.name, arguments, span).err().unwrap_or_else(|| no_effect(span))),
        }
    }

    fn set_focus(&mut self, group: &ast::Expr, span: Span) -> Checked<Statement> {
        self.only_in_action(span)?;
        match &self.expr(group)?.expr.kind {
            ExprKind::Literal(Value::String(name)) => Ok(Statement::SetFocus(name.clone(), group.span)),
            _ => Err(unsupported(
                group.span,
                "an agenda group that is computed",
                "name it in quotes, and choose with `if`",
            )),
        }
    }

    /// `insert`, `delete` or `update`.
    fn change(&mut self, call: &Call, span: Span, effects: &mut Effects) -> Checked<Statement> {
        const KNOWN: [&str; 6] = ["insert", "insertLogical", "delete", "retract", "update", "modify"];
        self.only_in_action(span)?;
        match (call.name.text.as_str(), call.arguments.as_slice()) {
            ("insert", [record]) => self.insert(record, DEFAULT_STREAM, effects),
            ("insertLogical", [record]) => Ok(match self.insert(record, DEFAULT_STREAM, effects)? {
                Statement::Insert(record, _) => Statement::InsertLogical(record),
                other => other,
            }),
            (word @ ("delete" | "retract"), [row]) => self.delete(without_handle(row), word, effects),
            ("update", [row]) => Ok(Statement::Update(self.bound_row(row, "update")?.0)),
            ("update", [handle, row]) => {
                match (self.bound_row(without_handle(handle), "update")?.0, self.bound_row(row, "update")?.0) {
                    (old, new) if old == new => Ok(Statement::Update(new)),
                    _ => Err(unsupported(
                        span,
                        "putting one object in the place of another",
                        "`delete` the one, and `insert` the other",
                    )),
                }
            }
            (word, _) if KNOWN.contains(&word) => {
                Err(Diagnostic::error(span, format!("`{word}` takes one event or fact")))
            }
            (word, _) => {
                let output = self.output(call, span)?;
                output.ok_or_else(|| needs_java(call.name.span, &format!("`{word}`")).suggest(word, KNOWN))
            }
        }
    }

    fn insert_into(
        &mut self,
        stream: &ast::Expr,
        call: &Call,
        span: Span,
        effects: &mut Effects,
    ) -> Checked<Statement> {
        self.only_in_action(span)?;
        match (&stream.kind, call.name.text.as_str(), &call.arguments[..]) {
            (Written::Text(stream), "insert", [record]) if !stream.is_empty() => self.insert(record, stream, effects),
            (_, "delete" | "retract" | "update", _) => self.change(call, span, effects),
            _ => Err(needs_java(span, "this call").with_help("write `drools.getEntryPoint( \"name\" ).insert( … )`")),
        }
    }

    /// A row that a pattern has bound, or one that an aggregate has collected.
    fn delete(&mut self, written: &ast::Expr, word: &str, effects: &Effects) -> Checked<Statement> {
        let record = self.expr(written)?;
        let is_made = self.own_local(&record).is_some_and(|(local, _)| effects.inserted.contains(&local));
        let is_member = !is_made
            && parts_of(&record.expr).is_none()
            && !record.expr.mentions(|kind| matches!(kind, ExprKind::Row(_) | ExprKind::New(..)));
        let mut sources = self.collected.clone();
        sources.retain(|&slot| is_member && *record.ty() == Type::Record(self.patterns[slot].type_id));
        match sources[..] {
            [] => Ok(Statement::Delete(self.bound_row(written, word)?.0)),
            [slot, ..] if sources.iter().all(|&other| self.patterns[other].stream == self.patterns[slot].stream) => {
                Ok(Statement::DeleteMember(slot, record.expr))
            }
            _ => Err(unsupported(
                written.span,
                "deleting what was collected from several streams",
                "use a rule for each",
            )),
        }
    }

    fn insert(&mut self, written: &ast::Expr, stream: &str, effects: &mut Effects) -> Checked<Statement> {
        let record = self.expr(written)?;
        let local = self.own_local(&record).map(|(local, _)| local);
        let is_bound = matches!(record.expr.kind, ExprKind::Row(_) | ExprKind::Local(_)) && local.is_none();
        let is_bound = is_bound && !self.may_be_copy(&record.expr);
        let is_declared = matches!(record.ty(), &Type::Record(id) if !self.catalog.def(id).is_anonymous());
        // Another stream gets a copy.
        if !is_declared || (is_bound && stream == DEFAULT_STREAM) {
            return Err(Diagnostic::error(written.span, "`insert` takes a new event or fact")
                .with_help("write `insert( new Alert( … ) )`, with a declared type"));
        }
        effects.inserted.extend(local);
        Ok(Statement::Insert(record.expr, stream.into()))
    }

    pub fn bound_row(&mut self, written: &ast::Expr, word: &str) -> Checked<(Slot, Term)> {
        self.only_in_action(written.span)?;
        let row = self.expr(written)?;
        match row.expr.kind {
            ExprKind::Row(slot) => Ok((slot, row)),
            _ => Err(Diagnostic::error(
                written.span,
                format!("`{word}` takes an event or a fact that a pattern has bound"),
            )
            .with_help("bind it in `when`, as in `$o : Order()`")),
        }
    }
}
