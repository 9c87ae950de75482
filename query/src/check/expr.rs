//! Expressions: names, fields, lists, casts and `new`.

use whilst_storage::model::{Field, Value};

use super::builtins::internal;
use super::convert::to_long;
use super::decimal::math_context;
use super::findings::Checked;
use super::java_names::{is_list, is_map};
use super::object::outline;
use super::scope::{Checker, Origin, Stage, plain, unread_parameter};
use super::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{Comparison, Expr, ExprKind, Part, Type, TypeId};
use crate::syntax::ast::{self, Binding, ExprKind as Written, Name, TypeName};
use crate::syntax::unsupported;
use crate::types::type_of;

pub const ONLY_EVENT_TIME: &str = "rules know only event time: use a field, `start( $e )` or `end( $e )`";

impl Checker<'_> {
    pub fn expr(&mut self, written: &ast::Expr) -> Checked<Term> {
        let mut term = self.nested(|checker| checker.unlimited(written))?;
        term.expr.span = written.span;
        self.admit(&term.expr)?;
        self.note_time(&term);
        Ok(term)
    }

    pub fn exprs(&mut self, written: &[ast::Expr]) -> Checked<Vec<Term>> {
        written.iter().map(|one| self.expr(one)).collect()
    }

    pub fn test(&mut self, written: &ast::Expr) -> Checked<Expr> {
        let outer = self.guards.len();
        self.expr(written).and_then(|term| self.as_test(term, outer))
    }

    /// With the tests of the `!.`s in it, which are the guards from `outer` on.
    fn as_test(&mut self, term: Term, outer: usize) -> Checked<Expr> {
        if *term.ty() != Type::Boolean {
            return Err(self.mismatch(&term, &Type::Boolean));
        }
        let (mut parts, span) = (self.guards.split_off(outer), term.span());
        if parts.is_empty() {
            return Ok(term.expr);
        }
        parts.push(term.expr);
        Ok(term::all(parts, span))
    }

    fn guard(&mut self, owner: &ast::Expr) -> Checked<Term> {
        let owner = self.expr(owner)?;
        self.guards.push(term::not(term::is_null(outline(owner.expr.clone()), owner.span())));
        Ok(owner)
    }

    fn unlimited(&mut self, written: &ast::Expr) -> Checked<Term> {
        let span = written.span;
        match &written.kind {
            Written::Null => Ok(term::literal(Value::Null, Type::String, span).into()),
            Written::Boolean(value) => Ok(term::boolean(*value, span).into()),
            Written::Long(value) => Ok(term::long(*value, span).into()),
            Written::Double(value) => Ok(term::double(*value, span).into()),
            Written::LikeDays(value) => Ok(self.like_days(*value, span)),
            Written::Text(value) => Ok(term::text(value, span).into()),
            Written::Name(name) => self.name(name, span),
            Written::Bind(binding, value) => self.bound_value(binding, value),
            Written::Member(owner, name) => self.dotted(owner, name),
            Written::Guarded(owner) => self.guard(owner),
            Written::Call(call) => self.call(call, span),
            Written::Index(list, index) => self.index(list, index, span),
            Written::New(ty, arguments) => self.creation(ty, arguments, span),
            Written::List(items) => self.exprs(items).and_then(|items| self.list(items, span)),
            Written::Cast(ty, operand) => self.cast(ty, operand),
            Written::Not(operand) => self.test(operand).map(|operand| term::opposite(operand).into()),
            Written::Negate(operand) => self.negation(operand, span),
            Written::And(_) | Written::Then(..) => self.constraint(written).map(|parts| term::all(parts, span).into()),
            Written::Or(parts) => self.disjunction(parts, span),
            Written::Chain(first, rest) => self.chain(first, rest),
            Written::Relation(relation) => self.relation(relation, span).map(Term::from),
            Written::Choose(parts) => self.choice(parts),
        }
    }

    /// The tests that one constraint makes, which is none if it only binds.
    pub fn constraint(&mut self, written: &ast::Expr) -> Checked<Vec<Expr>> {
        match &written.kind {
            Written::Bind(binding, value) => self.binding(binding, value),
            Written::Then(bind, test) => Ok([self.constraint(bind)?, self.constraint(test)?].concat()),
            Written::And(parts) => {
                let mut tests = Vec::new();
                for part in parts {
                    tests.extend(self.constraint(part)?);
                    // In `$on : enabled && …` the flag is an operand as well.
                    if let Written::Bind(_, value) = &part.kind {
                        tests.extend(Some(self.expr(value)?.expr).filter(|value| value.ty == Type::Boolean));
                    }
                }
                Ok(tests.into_iter().flat_map(term::conjuncts).collect())
            }
            _ => self.test(written).map(term::conjuncts),
        }
    }

    fn binding(&mut self, binding: &Binding, value: &ast::Expr) -> Checked<Vec<Expr>> {
        let outer = self.guards.len();
        let value = self.expr(value)?;
        Ok([self.guards.split_off(outer), self.bind_or_compare(binding, value)?].concat())
    }

    pub fn constraints<'w>(&mut self, written: impl IntoIterator<Item = &'w ast::Expr>) -> Checked<Vec<Expr>> {
        let mut tests = Vec::new();
        for constraint in written {
            tests.extend(self.constraint(constraint)?);
        }
        Ok(tests)
    }

    /// `$x := value` tests instead of binding, if `$x` is already bound.
    pub fn bind_or_compare(&mut self, binding: &Binding, value: Term) -> Checked<Vec<Expr>> {
        let span = binding.name.span;
        if binding.unifies
            && let Some(earlier) = self.use_variable(&binding.name.text, span)
        {
            let test = self.compare(Comparison::Equal, value, earlier, span)?;
            return self.admit(&test).map(|()| vec![test]);
        }
        self.bind(&binding.name, value, Origin::Condition).map(|()| Vec::new())
    }

    fn bound_value(&mut self, binding: &Binding, value: &ast::Expr) -> Checked<Term> {
        let value = self.expr(value)?;
        self.bind(&binding.name, value.clone(), Origin::Condition).map(|()| value)
    }

    fn disjunction(&mut self, parts: &[ast::Expr], span: Span) -> Checked<Term> {
        Ok(term::any(parts.iter().map(|part| self.test(part)).collect::<Checked<_>>()?, span).into())
    }

    fn name(&mut self, name: &str, span: Span) -> Checked<Term> {
        let is_hidden = self.is_in_java() && self.variable(name).is_some();
        if let Some(subject) = self.subject.clone().filter(|_| !is_hidden) {
            let subject = subject.like(Expr { span, ..subject.expr.clone() });
            if name == "this" {
                return Ok(subject);
            }
            if self.has_member(&subject, name) {
                return self.member(subject, &Name { text: name.to_owned(), span });
            }
        }
        if let Some(term) = self.use_variable(name, span) {
            return Ok(term);
        }
        if let Some((ty, name)) = self.catalog.global(name) {
            return self.global(ty, name, span);
        }
        if let Some(value) = self.bare_member(&Name { text: name.to_owned(), span })? {
            return Ok(value);
        }
        let mut owners = self.catalog.enums.iter().enumerate().filter(|(_, def)| def.values.iter().any(|v| v == name));
        match (owners.next(), owners.next()) {
            (Some((id, _)), other) => {
                Ok(Term { enumeration: other.is_none().then_some(id), ..term::text(name, span).into() })
            }
            _ if name == "this" => Err(Diagnostic::error(span, "`this` has a meaning only inside a pattern")),
            _ => Err(self.unknown_name(name, span)),
        }
    }

    /// Whether a name is a variable, a field or a global, and so not a class.
    pub fn is_value(&self, name: &str) -> bool {
        name == "this"
            || self.subject.as_ref().is_some_and(|subject| self.has_member(subject, name))
            || self.variable(name).is_some()
            || self.catalog.global(name).is_some()
    }

    fn global(&mut self, ty: &TypeName, name: &Name, span: Span) -> Checked<Term> {
        let field_type = self.catalog.field_type(ty).map_err(|error| match is_list(&ty.name.text) {
            true => error,
            false => Diagnostic::error(span, format!("reading the global `{}` needs Java", name.text)).with_help(
                "a global that is read holds a plain value, given with `--param`; \
                 a call on any other global must be a whole statement of an action",
            ),
        })?;
        let (ty, enumeration) = self.catalog.value_type(&field_type);
        Ok(Term { enumeration, ..self.parameter(name, ty, None, span).into() })
    }

    /// Reads a global, or a parameter of the query at this index.
    pub fn parameter(&mut self, name: &Name, ty: Type, query: Option<usize>, span: Span) -> Expr {
        let parameters = &mut self.findings.parameters;
        let index = parameters
            .iter()
            .rposition(|known| known.span == name.span && known.name == plain(&name.text))
            .unwrap_or_else(|| {
                parameters.push(unread_parameter(name, ty.clone(), query));
                parameters.len() - 1
            });
        parameters[index].read = true;
        node(ExprKind::Parameter(index), ty, span)
    }

    /// A part of an event or a fact.
    pub fn part(&mut self, record: Expr, part: Part, ty: Type, span: Span) -> Expr {
        let read = match (&record.kind, part, &record.ty) {
            (ExprKind::Row(slot), ..) => node(ExprKind::Read(*slot, part), ty, span),
            (_, Part::Start | Part::End, &Type::Record(id)) if self.may_be_copy(&record) => {
                self.time_of_copy(&record, id, part, span)
            }
            _ => node(ExprKind::Member(Box::new(record), part), ty, span),
        };
        self.note_read(&read);
        read
    }

    /// Adds a field that the conditions read to those of its pattern.
    pub fn note_read(&mut self, read: &Expr) {
        let (slots, field, ty) = match &read.kind {
            _ if !matches!(self.stage, Stage::Conditions | Stage::Fold) => return,
            ExprKind::Read(slot, Part::Field(field)) => (std::slice::from_ref(slot), field, None),
            // A record that is not a row has come out of an aggregate.
            ExprKind::Member(record, Part::Field(field)) => (&self.collected[..], field, Some(&record.ty)),
            _ => return,
        };
        for &slot in slots {
            let pattern = &mut self.patterns[slot];
            if let (true, Err(at)) =
                (ty.is_none_or(|ty| *ty == Type::Record(pattern.type_id)), pattern.fields_read.binary_search(field))
            {
                pattern.fields_read.insert(at, *field);
            }
        }
    }

    fn index(&mut self, list: &ast::Expr, index: &ast::Expr, span: Span) -> Checked<Term> {
        let (list, index) = (self.expr(list)?, self.expr(index)?);
        match (list.ty(), index.text()) {
            (Type::List(_), _) => {}
            _ if self.map_type(&list).is_some() => {}
            (&Type::Record(id), Some(key)) if self.catalog.def(id).is_anonymous() => {
                // A key such as `app.kubernetes.io/name` has a field of a plainer name.
                let def = self.catalog.def(id);
                let own = || def.members().into_iter().map(|it| &def.fields[it.index]);
                let reads_key =
                    |it: &&Field| it.reading.source == [key] || it.reading.source.is_empty() && it.name == key;
                // The fields for its other shapes have longer names.
                let found = own().filter(reads_key).min_by_key(|field| field.name.len());
                // The key may come yet, and the rule must not change its meaning then.
                if let Some(other) = own().find(|it| found.is_none() && it.name == key && !it.reading.source.is_empty())
                {
                    let message = format!(
                        "there is no key {key:?}; the field `{key}` reads {:?}",
                        other.reading.source.join(" ")
                    );
                    return Err(
                        Diagnostic::error(index.span(), message).with_help(format!("for that field, write `.{key}`"))
                    );
                }
                let text = found.map_or(key, |field| &field.name).to_owned();
                return self.member(list, &Name { text, span: index.span() });
            }
            _ => {
                let message = format!("expected a list or a map, found {}", self.show(&list));
                return Err(Diagnostic::error(list.span(), message));
            }
        }
        self.method(list, &Name { text: "get".to_owned(), span }, vec![index], span)
    }

    pub fn list(&mut self, items: Vec<Term>, span: Span) -> Checked<Term> {
        let items = self.unify(items)?;
        let (item, enumeration) =
            items.first().map_or((Type::String, None), |item| (item.ty().clone(), item.enumeration));
        if matches!(item, Type::List(_)) {
            return Err(unsupported(span, "a list of lists", "put the items in one list"));
        }
        let items = items.into_iter().map(|item| item.expr).collect();
        Ok(Term { enumeration, ..node(ExprKind::List(items), Type::List(Box::new(item)), span).into() })
    }

    fn creation(&mut self, ty: &Name, arguments: &[ast::Expr], span: Span) -> Checked<Term> {
        let mut arguments = self.exprs(arguments)?;
        if let Some(constructor) = self.constructor(ty, arguments.len())? {
            return self.value_of_call(constructor, None, arguments);
        }
        if let Some(type_id) = self.catalog.type_id(&ty.text) {
            return self.record(type_id, arguments, span);
        }
        match (ty.text.as_str(), arguments.len()) {
            ("Date", 0) => self.wall_clock("`new Date()`", span).map(Term::from),
            ("BigDecimal", 1) => self.new_decimal(arguments.swap_remove(0), span).map(Term::from),
            ("BigDecimal", 2) => {
                let number = self.new_decimal(arguments.remove(0), span)?;
                self.builtin(".round", vec![number.into(), arguments.remove(0)], span)
            }
            ("MathContext", _) => math_context(&arguments, span),
            (name, 0) if is_list(name) => self.list(arguments, span),
            (name, 0) if is_map(name) => Ok(internal(term::EMPTY_MAP, Vec::new(), span).into()),
            (name, 1) if is_list(name) && matches!(arguments[0].ty(), Type::List(_)) => {
                Ok(copy(arguments.swap_remove(0), span))
            }
            ("Date" | "String" | "Long" | "Integer" | "Double" | "Float" | "Boolean", 1) => {
                let (ty, _) = self.catalog.local_type(&TypeName::plain(ty.clone()))?;
                self.coerce(arguments.swap_remove(0), &ty).map(Term::from)
            }
            _ => Err(Diagnostic::error(ty.span, format!("`new {}` needs Java, as no such type is declared", ty.text))
                .suggest(&ty.text, self.catalog.type_names())),
        }
    }

    fn record(&mut self, type_id: TypeId, arguments: Vec<Term>, span: Span) -> Checked<Term> {
        if self.stage != Stage::Action {
            return Err(unsupported(span, "making an event or a fact outside an action", "`insert` it in `then`"));
        }
        let entry = &self.catalog.types[type_id];
        let fields = &entry.view.def.fields;
        self.spend(fields.len(), span)?;
        let all = entry.order(span.file(&self.catalog.file.starts));
        let keys: Vec<usize> = all.iter().copied().filter(|&index| fields[index].key).collect();
        let order = if keys.len() == arguments.len() { &keys } else { &all };
        if let Some(extra) = arguments.get(order.len()) {
            let names: Vec<_> = order.iter().map(|&index| fields[index].name.as_str()).collect();
            let name = &entry.view.def.name;
            return Err(Diagnostic::error(extra.span(), format!("{name} has no field left for this value"))
                .with_help(format!("write `new {name}( {} )`", names.join(", "))));
        }
        let default = |(field, value): (&Field, &Value)| term::literal(value.clone(), type_of(&field.ty), span);
        let mut values: Vec<Expr> = fields.iter().zip(&entry.defaults).map(default).collect();
        for (&index, argument) in order.iter().zip(arguments) {
            self.field_values(type_id, index, argument)?.into_iter().for_each(|(field, value)| values[field] = value);
        }
        Ok(node(ExprKind::New(type_id, values), Type::Record(type_id), span).into())
    }

    fn cast(&mut self, ty: &Name, operand: &ast::Expr) -> Checked<Term> {
        let operand = self.expr(operand)?;
        if self.is_instance(&operand, ty) && !operand.is_number() {
            return Ok(operand);
        }
        if matches!(ty.text.as_str(), "Number" | "Object") && operand.is_amount() {
            return Ok(operand);
        }
        match self.catalog.local_type(&TypeName::plain(ty.clone()))? {
            (Type::Long, _) if operand.is_number() => Ok(to_long(operand.expr).into()),
            (ty, enumeration) => Ok(Term { enumeration, ..self.coerce_within(operand, &ty, enumeration)?.into() }),
        }
    }

    fn choice(&mut self, [condition, then, otherwise]: &[ast::Expr; 3]) -> Checked<Term> {
        let (test, then, otherwise) = (self.test(condition)?, self.expr(then)?, self.expr(otherwise)?);
        self.chosen(test, then, otherwise)
    }

    /// `test ? then : otherwise`.
    pub fn chosen(&self, test: Expr, then: Term, otherwise: Term) -> Checked<Term> {
        let mut values = self.unify(vec![then, otherwise])?;
        let (otherwise, then) = (values.swap_remove(1), values.swap_remove(0));
        Ok(Term { expr: term::choose(test, then.expr, otherwise.expr), ..then })
    }
}

/// The same list, as a value that is no variable: assigning it makes no second name for one.
fn copy(list: Term, span: Span) -> Term {
    list.like(internal("#copy", vec![list.expr.clone()], span))
}
