//! Comparisons, and the word operators that are not about time.

use std::sync::Arc;

use whilst_storage::model::Value;

use super::builtins::internal;
use super::convert::{holds_records, to_double, to_long};
use super::decimal::are_decimal;
use super::findings::{Checked, wrong_regex};
use super::matching::{in_listed_networks, mistyped_network};
use super::object::outline;
use super::scope::Checker;
use super::term::{self, Term, comparison, node, test};
use crate::diagnostic::{Diagnostic, Span};
use crate::functions::{Extent, Regex};
use crate::program::{Comparison, Expr, ExprKind, Part, Type};
use crate::search::Search;
use crate::syntax::ast::{self, ExprKind as Written, Operator, Relation, Temporal};
use crate::syntax::unsupported;

/// Quotes alone would be bad advice: as text, "80" is greater than "100".
const TEXT_OR_NUMBER: &str =
    "to compare numbers, declare the field as one or use `Double.parseDouble`; to compare text, use quotes";

impl Checker<'_> {
    pub fn relation(&mut self, relation: &Relation, span: Span) -> Checked<Expr> {
        self.refuse_ambiguous(&relation.right)?;
        let left = self.expr(&relation.left)?;
        let holds = match (&relation.right.kind, relation.operator) {
            (Written::List(items), Operator::In | Operator::MemberOf) => {
                let items = self.exprs(items)?;
                let left = self.compared_quotient(left, Operator::In, &items);
                self.one_of(&left, items, span)?
            }
            (written, operator) => {
                let right = self.expr(&relation.right)?;
                // Nobody who counts writes a decimal.
                self.days.has_time |= matches!(written, Written::LikeDays(_)) && *left.ty() == Type::Long;
                let left = self.compared_quotient(left, operator, std::slice::from_ref(&right));
                self.operator(relation, left, right, span)?
            }
        };
        Ok(if relation.negated { term::opposite(holds) } else { holds })
    }

    /// In `id == id` the field would hide a variable of the same name, and the test would always hold.
    fn refuse_ambiguous(&self, operand: &ast::Expr) -> Checked<()> {
        match (&operand.kind, &self.subject) {
            (Written::Name(name), Some(subject))
                if !self.is_in_java() && self.has_member(subject, name) && self.variable(name).is_some() =>
            {
                Err(Diagnostic::error(operand.span, format!("`{name}` is both a field and a variable"))
                    .with_help(format!("name the variable `${name}`")))
            }
            _ => Ok(()),
        }
    }

    fn operator(&mut self, relation: &Relation, left: Term, right: Term, span: Span) -> Checked<Expr> {
        let on_text = |checker: &Self, name: &str, left: Term, right: Term| {
            let texts = vec![checker.coerce(left, &Type::String)?, checker.coerce(right, &Type::String)?];
            Ok(internal(name, texts, span))
        };
        match relation.operator {
            Operator::Compare(how) => self.compare(how, left, right, span),
            Operator::In | Operator::MemberOf => self.member_of(left, right, span),
            Operator::Temporal(operator, false) => self.temporal(operator, relation, [left, right], span),
            Operator::Temporal(operator, true) => self.temporal(operator, relation, [right, left], span),
            Operator::Contains if self.is_event(&left) => {
                self.temporal(Temporal::During, relation, [right, left], span)
            }
            Operator::Contains if !relation.parameters.is_empty() => {
                Err(Diagnostic::error(relation.word.span, "`contains` has parameters only between events"))
            }
            Operator::Contains if self.map_type(&left).is_some() => {
                Err(unsupported(relation.word.span, "`contains` of a map", "write `.containsKey( … )`"))
            }
            Operator::Contains if matches!(left.ty(), Type::List(_)) => self.member_of(right, left, span),
            Operator::Contains => on_text(self, ".contains", left, right),
            Operator::StartsWith => on_text(self, ".startsWith", left, right),
            Operator::EndsWith => on_text(self, ".endsWith", left, right),
            Operator::HasLength => {
                let length = internal(".length", vec![self.coerce(left, &Type::String)?], span);
                Ok(comparison(Comparison::Equal, length, self.coerce(right, &Type::Long)?, span))
            }
            Operator::Matches => self.matches(left, right, span),
            Operator::Search => match right.text().map(Search::parse) {
                Some(Ok(search)) => {
                    Ok(test(ExprKind::Search(Box::new(self.coerce(left, &Type::String)?), Arc::new(search)), span))
                }
                Some(Err(reason)) => Err(Diagnostic::error(right.span(), format!("this search is wrong: {reason}"))),
                None => on_text(self, "#search", left, right),
            },
        }
    }

    pub fn compare(&mut self, how: Comparison, left: Term, right: Term, span: Span) -> Checked<Expr> {
        let is_equality = how == Comparison::Equal;
        if left.is_null() || right.is_null() {
            if !is_equality {
                return Err(Diagnostic::error(span, "nothing is less or greater than null")
                    .with_help("write `== null` or `!= null`"));
            }
            return Ok(self.is_null_in_all_shapes(outline(if left.is_null() { right.expr } else { left.expr }), span));
        }
        if let (&Type::Record(ours), &Type::Record(theirs)) = (left.ty(), right.ty()) {
            if !is_equality {
                return Err(Diagnostic::error(span, "events and facts are not less or greater than each other")
                    .with_help("use `after` or `before`, or compare fields"));
            }
            if self.may_be_copy(&left.expr) || self.may_be_copy(&right.expr) {
                let converted = |from: &Term, to: &Term| self.coerce(from.clone(), to.ty()).ok();
                let sides = converted(&left, &right).map(|left| ([left, right.expr.clone()], theirs));
                let sides = sides.or_else(|| converted(&right, &left).map(|right| ([left.expr.clone(), right], ours)));
                let message = || format!("{} cannot be compared with {}", self.show(&left), self.show(&right));
                let (sides, type_id) = sides.ok_or_else(|| Diagnostic::error(span, message()))?;
                return Ok(self.is_same_object(sides, type_id, span));
            }
            // After `$x : ( A() or B() )`, `this != $x` meets both types.
            if ours != theirs {
                return Ok(term::boolean(false, span));
            }
            let [left, right] = [left, right].map(|side| self.part(side.expr, Part::Identity, Type::Long, span));
            return Ok(comparison(how, left, right, span));
        }
        let (left, right) = (self.key_of_fact(left)?, self.key_of_fact(right)?);
        self.check_enum(&right, left.enumeration)?;
        self.check_enum(&left, right.enumeration)?;
        let enumeration = left.enumeration.or(right.enumeration);
        let (left, right) = self.comparable(left, right, span)?;
        match (&left.ty, enumeration) {
            (ty, _) if holds_records(ty) => {
                Err(unsupported(span, "comparing lists of events or facts", "compare their sizes, or lists of a field"))
            }
            (Type::Boolean | Type::List(_), _) if !is_equality => {
                Err(Diagnostic::error(span, format!("values of {} have no order", self.catalog.show(&left.ty))))
            }
            (Type::String, Some(id)) if !is_equality => {
                Ok(comparison(how, self.ordinal(left.into(), id).expr, self.ordinal(right.into(), id).expr, span))
            }
            _ => Ok(comparison(how, left, right, span)),
        }
    }

    /// Java's `equals`. It is `==`, but that it tells the decimals `1.0` and `1.00` apart.
    pub fn equals(&mut self, one: Term, other: Term, span: Span) -> Checked<Expr> {
        if [one.ty(), other.ty()] == [&Type::Decimal; 2] {
            return Ok(test(ExprKind::Compare(Comparison::Equal, Box::new(one.expr), Box::new(other.expr)), span));
        }
        self.compare(Comparison::Equal, one, other, span)
    }

    /// Two values of one type, or two numbers.
    fn comparable(&self, left: Term, right: Term, span: Span) -> Checked<(Expr, Expr)> {
        if are_decimal([&left, &right]) {
            return Ok((self.coerce(left, &Type::Decimal)?, self.coerce(right, &Type::Decimal)?));
        }
        if left.is_number() && right.is_number() {
            // Only a literal that a `double` holds exactly is converted, so that integers compare exactly.
            let widened = |side: Term, other: &Type| match side.constant() {
                Some(Value::Long(value)) if *other == Type::Double && value.unsigned_abs() < 1 << 53 => {
                    to_double(side.expr)
                }
                _ => side.expr,
            };
            let types = (left.ty().clone(), right.ty().clone());
            return Ok((widened(left, &types.1), widened(right, &types.0)));
        }
        let message = format!("{} cannot be compared with {}", self.show(&left), self.show(&right));
        let is_flexible = |term: &Term| term.text().is_some() || matches!(term.expr.kind, ExprKind::List(_));
        let left_gives_way = *right.ty() == Type::Date || (is_flexible(&left) && *left.ty() != Type::Date);
        if *left.ty() == Type::String && left.enumeration.is_none() && left.constant().is_none() && right.is_amount() {
            return Err(Diagnostic::error(span, message).with_help(TEXT_OR_NUMBER));
        }
        let result = if left_gives_way {
            self.coerce(left, right.ty()).map(|left| (left, right.expr))
        } else {
            self.coerce(right, left.ty()).map(|right| (left.expr, right))
        };
        result.map_err(|error| Diagnostic { message, span, ..error })
    }

    /// A bound fact as its one `@key`. Any other value stays as it is.
    pub fn key_of_fact(&mut self, term: Term) -> Checked<Term> {
        let (&Type::Record(id), span) = (term.ty(), term.span()) else { return Ok(term) };
        let def = self.catalog.def(id);
        let mut keys = def.fields.iter().enumerate().filter(|(_, field)| field.key);
        match (keys.next(), keys.next()) {
            (Some((index, _)), None) => Ok(self.field(term.expr, id, index, span)),
            _ if def.is_event() || def.is_anonymous() => {
                Err(Diagnostic::error(span, format!("expected a value, found a whole {}", def.name))
                    .with_help("name one of its fields"))
            }
            _ => Err(Diagnostic::error(span, format!("{} stands for a value only if it has one `@key`", def.name))
                .with_help("name one of its fields, or mark one with `@key`")),
        }
    }

    /// `x in ( a, b )` is `x == a || x == b`. The items that have the subject's type are looked up in one list.
    fn one_of(&mut self, subject: &Term, items: Vec<Term>, span: Span) -> Checked<Expr> {
        self.findings.warnings.extend(items.iter().filter_map(mistyped_network));
        let (mut listed, mut tests) = (Vec::new(), Vec::from_iter(in_listed_networks(subject, &items, span)));
        for item in items {
            let equality = self.compare(Comparison::Equal, subject.clone(), item, span)?;
            self.admit(&equality)?;
            match equality.kind {
                ExprKind::Compare(_, left, right)
                    if [&left.ty, &right.ty] == [subject.ty(); 2]
                        && !matches!(left.ty, Type::List(_) | Type::Record(_)) =>
                {
                    listed.push(*right);
                }
                _ => tests.push(equality),
            }
        }
        if !listed.is_empty() {
            let list = node(ExprKind::List(listed), Type::List(Box::new(subject.ty().clone())), span);
            tests.insert(0, term::membership(subject.expr.clone(), list, span));
        }
        Ok(term::any(tests, span))
    }

    pub fn member_of(&mut self, item: Term, list: Term, span: Span) -> Checked<Expr> {
        let Type::List(ty) = list.ty().clone() else {
            return Err(Diagnostic::error(list.span(), format!("expected a list, found {}", self.show(&list)))
                .with_help("list values in brackets: `x in ( 1, 2 )`"));
        };
        if self.may_be_copy(&list.expr) && !item.is_null() {
            let item = self.coerce(item, &ty)?;
            let [item, list] = [&item, &list.expr].map(|side| Box::new(self.by_value(side, false)));
            return Ok(test(ExprKind::MemberOf(item, list), span));
        }
        let lookup = |item: Expr| term::membership(item, list.expr.clone(), span);
        let item = if holds_records(&ty) { item } else { self.key_of_fact(item)? };
        if (item.ty(), &*ty) == (&Type::Double, &Type::Long) {
            let whole = to_long(item.expr.clone());
            return Ok(term::all(
                vec![comparison(Comparison::Equal, item.expr, whole.clone(), span), lookup(whole)],
                span,
            ));
        }
        self.coerce_within(item, &ty, list.enumeration).map(lookup)
    }

    pub fn matches(&mut self, subject: Term, pattern: Term, span: Span) -> Checked<Expr> {
        let subject = self.coerce(subject, &Type::String)?;
        let Some(regex) = self.regex(&pattern, Extent::Whole)? else {
            return Ok(internal("#matches", vec![subject, self.coerce(pattern, &Type::String)?], span));
        };
        Ok(test(ExprKind::Matches(Box::new(subject), regex), span))
    }

    /// There is none unless it is written out. Each is compiled once.
    pub fn regex(&mut self, pattern: &Term, extent: Extent) -> Checked<Option<Arc<Regex>>> {
        if let ExprKind::Parameter(index) = pattern.expr.kind {
            let used = &mut self.findings.parameters[index].regex;
            *used = Some(extent).max(*used);
        }
        let Some(written) = pattern.text() else { return Ok(None) };
        let (key, span) = ((written.to_owned(), extent), pattern.span());
        if let Some(regex) = self.findings.regexes.get(&key) {
            return Ok(Some(regex.clone()));
        }
        let regex = Arc::new(Regex::compile(written, extent).map_err(|reason| wrong_regex(span, &reason))?);
        self.findings.add_regex(&regex, span)?;
        self.findings.regexes.insert(key, regex.clone());
        Ok(Some(regex))
    }
}
