//! The statements of an action, and of an inline aggregate.

use std::collections::BTreeSet;

use whilst_storage::model::Value;

use super::convert::to_long;
use super::findings::{Checked, no_effect, read_only};
use super::java_names::is_list;
use super::object::{outline, parts_of};
use super::scope::{Checker, Origin, Stage};
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Arithmetic, ExprKind, LocalId, Part, Slot, Statement, Type};
use crate::syntax::ast::{self, ExprKind as Written, Name, TypeName};
use crate::syntax::{SKIP_ACTIONS, needs_java, unsupported};

/// What the statements so far have done.
#[derive(Default)]
pub struct Effects {
    /// The fields of bound rows that were set.
    pub set: BTreeSet<(Slot, usize)>,
    /// The locals whose present record has been inserted.
    pub inserted: BTreeSet<LocalId>,
}

impl Checker<'_> {
    pub fn action(&mut self, written: &[ast::Statement]) -> Checked<Vec<Statement>> {
        let action = self.whole_action(written).map_err(|it| it.or_help(format!("if this is Java: {SKIP_ACTIONS}")))?;
        self.warn_of_lost_fractions(&action);
        Ok(self.clock.map(Statement::Now).into_iter().chain(action).collect())
    }

    fn whole_action(&mut self, written: &[ast::Statement]) -> Checked<Vec<Statement>> {
        let (locals, mut effects) = (self.locals.len(), Effects::default());
        let statements = self.scoped(|checker| checker.statements(written, &mut effects))?;
        // A variable keeps the value that it was bound to, so one whose field is set is copied first.
        // Two patterns of one type may have bound the same row.
        let type_of = |slot: &Slot| self.patterns[*slot].type_id;
        let set: BTreeSet<_> = effects.set.iter().map(|(slot, field)| (type_of(slot), *field)).collect();
        let is_set = |kind: &ExprKind| match kind {
            ExprKind::Read(slot, Part::Field(field)) => set.contains(&(type_of(slot), *field)),
            _ => false,
        };
        let stale: Vec<usize> = (0..self.variables.len())
            .filter(|&at| outline(self.variables[at].term.expr.clone()).mentions(is_set))
            .collect();
        if stale.is_empty() {
            return Ok(statements);
        }
        self.locals.truncate(locals);
        self.raw_lists.clear();
        self.clock = None;
        let mut statements = Vec::new();
        for at in stale {
            let (local, read) = self.local(self.variables[at].term.ty().clone(), self.variables[at].term.span());
            statements
                .push(Statement::Assign { local, value: std::mem::replace(&mut self.variables[at].term.expr, read) });
        }
        statements.extend(self.statements(written, &mut Effects::default())?);
        Ok(statements)
    }

    pub fn statements(&mut self, written: &[ast::Statement], effects: &mut Effects) -> Checked<Vec<Statement>> {
        self.spend(written.len(), self.rule.map(|rule| rule.name.span).unwrap_or_default())?;
        let mut checked = Vec::new();
        for statement in written {
            checked.extend(self.nested(|checker| checker.statement(statement, effects))?);
        }
        Ok(checked)
    }

    fn statement(&mut self, written: &ast::Statement, effects: &mut Effects) -> Checked<Vec<Statement>> {
        Ok(match written {
            ast::Statement::Declare { ty, name, value } => {
                Vec::from_iter(self.declare(ty.as_ref(), name, value.as_ref())?)
            }
            ast::Statement::Assign { target, operator, value } => {
                Vec::from_iter(self.assign(target, *operator, value, effects)?)
            }
            ast::Statement::If { condition, then, otherwise } => {
                let (condition, before) = (self.test(condition)?, effects.inserted.clone());
                let then = self.scoped(|checker| checker.statements(then, effects))?;
                let inserted = std::mem::replace(&mut effects.inserted, before);
                let otherwise = self.scoped(|checker| checker.statements(otherwise, effects))?;
                effects.inserted.extend(inserted);
                vec![Statement::If { condition, then, otherwise }]
            }
            ast::Statement::For { ty, name, list, body } => {
                let list = self.expr(list)?;
                vec![self.scoped(|checker| checker.each((ty.as_ref(), name), list, body, effects))?]
            }
            ast::Statement::Count { name, first, limit, reaches_limit, body } => {
                vec![self.scoped(|checker| checker.count(name, (first, limit, *reaches_limit), body, effects))?]
            }
            ast::Statement::Return(span, _) => return Err(needs_java(*span, "`return`")),
            ast::Statement::Block(inner) => self.scoped(|checker| checker.statements(inner, effects))?,
            ast::Statement::Modify { target, changes } => self.modify(target, changes, effects)?,
            ast::Statement::Expr(ast::Expr { kind: Written::Call(call), span }) => match self.procedure(call)? {
                Some((function, this)) => {
                    let arguments = self.exprs(&call.arguments)?;
                    self.effects_of_call(function, this, arguments, effects)?
                }
                None => vec![self.command(call, *span, effects)?],
            },
            ast::Statement::Expr(other) => return Err(no_effect(other.span)),
        })
    }

    fn modify(
        &mut self,
        target: &ast::Expr,
        changes: &[ast::Statement],
        effects: &mut Effects,
    ) -> Checked<Vec<Statement>> {
        let (slot, row) = self.bound_row(target, "modify")?;
        let mut statements = self.about(row, |checker| checker.statements(changes, effects))?;
        statements.push(Statement::Update(slot));
        Ok(statements)
    }

    fn declare(&mut self, ty: Option<&TypeName>, name: &Name, value: Option<&ast::Expr>) -> Checked<Option<Statement>> {
        let is_empty =
            |it: &ast::Expr| matches!(&it.kind, Written::New(ty, items) if is_list(&ty.text) && items.is_empty());
        if let Some(empty) =
            value.filter(|it| is_empty(it) && ty.is_none_or(|ty| is_list(&ty.name.text) && ty.item.is_none()))
        {
            let empty = self.expr(empty)?;
            self.raw_lists.push(self.locals.len());
            return self.variable_for(name, empty, false);
        }
        let value = self.initial_value(ty, name, value)?;
        self.variable_for(name, value, ty.is_some_and(|ty| ty.name.text != "Number"))
    }

    pub fn initial_value(&mut self, ty: Option<&TypeName>, name: &Name, value: Option<&ast::Expr>) -> Checked<Term> {
        let value = match value {
            Some(value) => self.expr(value)?,
            None => term::literal(Value::Null, Type::String, name.span).into(),
        };
        match ty {
            Some(ty) => self.as_declared(ty, value),
            None if value.is_untyped() => {
                Err(Diagnostic::error(name.span, format!("the type of `{}` cannot be told", name.text))
                    .with_help(format!("declare it, as in `List<String> {0}` or `long {0}`", name.text)))
            }
            None => Ok(value),
        }
    }

    /// The value of a variable, a parameter or a result of this type.
    pub fn as_declared(&self, ty: &TypeName, value: Term) -> Checked<Term> {
        // `List`, `Number` and a type that others extend say less than the value does.
        let is_vague = matches!(&*ty.name.text, "Number" | "Object")
            || (is_list(&ty.name.text) && ty.item.is_none())
            || matches!(value.ty(), Type::Record(_));
        if is_vague && !value.is_untyped() && self.is_instance(&value, &ty.name) {
            return Ok(value);
        }
        let ((ty, enumeration), unit) = (self.catalog.local_type(ty)?, value.unit);
        Ok(Term { expr: self.coerce_within(value, &ty, enumeration)?, enumeration, unit })
    }

    pub fn variable_for(&mut self, name: &Name, value: Term, typed: bool) -> Checked<Option<Statement>> {
        if let ExprKind::Row(_) = value.expr.kind {
            // Another name for a bound row, so that its setters reach that row.
            return self.bind(name, value, Origin::Statement { typed: true }).map(|()| None);
        }
        self.refuse_alias(&value)?;
        let (local, read) = self.local(value.ty().clone(), name.span);
        // A change of the copy would not reach the field that it came from, as it does in Java.
        let origin = if parts_of(&value.expr).is_some() { Origin::Parameter } else { Origin::Statement { typed } };
        self.bind(name, value.like(read), origin)?;
        Ok(Some(Statement::Assign { local, value: value.expr }))
    }

    /// Assignment copies, where Java would share.
    fn refuse_alias(&self, value: &Term) -> Checked<()> {
        let is_object = matches!(value.ty(), Type::Record(_) | Type::List(_));
        if is_object && self.own_local(value).is_some() {
            return Err(unsupported(value.span(), "a second name for one object", "use the first name"));
        }
        Ok(())
    }

    /// The local that a term reads, if a statement declared it, and whether with a type.
    pub fn own_local(&self, term: &Term) -> Option<(LocalId, bool)> {
        let ExprKind::Local(local) = term.expr.kind else { return None };
        self.variables.iter().find_map(|variable| match (variable.origin, &variable.term.expr.kind) {
            (Origin::Statement { typed }, ExprKind::Local(other)) if *other == local => Some((local, typed)),
            _ => None,
        })
    }

    fn assign(
        &mut self,
        target: &ast::Expr,
        operator: Option<Arithmetic>,
        value: &ast::Expr,
        effects: &mut Effects,
    ) -> Checked<Option<Statement>> {
        // In MVEL the first assignment declares a variable.
        if let (Written::Name(name), None, None) = (&target.kind, operator, &self.subject)
            && !self.is_value(name)
        {
            return self.declare(None, &Name { text: name.clone(), span: target.span }, Some(value));
        }
        let place = match (&target.kind, self.subject.clone()) {
            // `modify` assigns the field, even beside a variable of its name.
            (Written::Name(name), Some(row)) if self.member.is_none() && self.has_member(&row, name) => {
                self.member(row, &Name { text: name.clone(), span: target.span })?
            }
            _ => self.expr(target)?,
        };
        let span = Span { start: target.span.start, end: value.span.end };
        let local = self.own_local(&place);
        let value = self.assigned(&place, operator, value, local.is_none_or(|(_, typed)| typed))?;
        if let Some((local, _)) = local {
            self.refuse_alias(&value)?;
            effects.inserted.remove(&local);
            return Ok(Some(Statement::Assign {
                local,
                value: self.coerce_within(value, place.ty(), place.enumeration)?,
            }));
        }
        let (owner, field) = match (&target.kind, self.subject.clone()) {
            (Written::Index(map, key), _) => {
                let (map, key) = (self.expr(map)?, self.expr(key)?);
                return self.put(&map, key, Some(value), span, effects).map(Some);
            }
            (Written::Member(owner, field), _) => (self.expr(owner)?, &field.text),
            (Written::Name(field), Some(subject)) if self.has_member(&subject, field) => (subject, field),
            _ => return Err(read_only(target.span)),
        };
        let Type::Record(id) = *owner.ty() else { return Err(read_only(target.span)) };
        let field = self.catalog.def(id).field_index(field).ok_or_else(|| read_only(target.span))?;
        self.set(&owner, (id, field), value, span, effects).map(Some)
    }

    /// What `=`, `+=` or the like puts in a place.
    pub fn assigned(
        &mut self,
        place: &Term,
        operator: Option<Arithmetic>,
        value: &ast::Expr,
        typed: bool,
    ) -> Checked<Term> {
        let (span, value) = (Span { start: place.span().start, end: value.span.end }, self.expr(value)?);
        let Some(operator) = operator else { return Ok(value) };
        let value = self.arithmetic(operator, place.clone(), value, span)?;
        // Java's `+=` narrows to the declared type.
        Ok(if *place.ty() == Type::Long && value.is_number() && typed { to_long(value.expr).into() } else { value })
    }

    pub fn only_in_action(&self, span: Span) -> Checked<()> {
        if self.stage == Stage::Action {
            return Ok(());
        }
        Err(Diagnostic::error(span, "an inline aggregate can only assign its own variables")
            .with_help("move this to `then`"))
    }
}
