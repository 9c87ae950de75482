//! The state of the check of one branch: what is bound so far, and what names mean.

use super::catalog::Catalog;
use super::findings::{Checked, Findings, too_deep};
use super::term::{Term, node};
use crate::diagnostic::{Diagnostic, Span, nearest};
use crate::functions::{Plugins, Scalar};
use crate::limits;
use crate::program::{Expr, ExprKind, LocalId, Parameter, Pattern, Slot, Type};
use crate::syntax::ast::{self, Name};

pub struct Checker<'a> {
    pub catalog: &'a Catalog<'a>,
    pub plugins: &'a Plugins,
    pub findings: &'a mut Findings,
    /// None outside a rule of DRL, as in a named window, an enum, a formula or SQL.
    pub rule: Option<&'a ast::Rule>,
    pub stage: Stage,
    pub patterns: Vec<Pattern>,
    pub locals: Vec<Type>,
    pub variables: Vec<Variable>,
    /// What `this` and bare field names refer to.
    pub subject: Option<Term>,
    /// The patterns whose whole rows go into an aggregate.
    pub collected: Vec<Slot>,
    /// The patterns with a session window that no aggregate has taken yet, each with its gap and where that is written.
    pub sessions: Vec<(Slot, i64, Span)>,
    /// How many conditions the branch has so far, at any depth.
    pub conditions: usize,
    pub days: Days,
    /// The product of the numbers that bound the loops around this place.
    pub turns: u64,
    /// The tests that `!.` adds to the one that is being checked.
    pub guards: Vec<Expr>,
    /// How many conditions, statements and expressions are being checked, one inside another.
    pub nesting: usize,
    /// Whether `/` drops the fraction of whole numbers, as in a function or a Java action.
    pub divides_as_java: bool,
    /// The local for the session clock, once the action reads that.
    pub clock: Option<LocalId>,
    /// The names of the queries that are being called, each with the parameters that it is to bind.
    pub calling: Vec<(Span, Vec<String>)>,
    /// The method or the constructor whose body is being checked.
    pub member: Option<String>,
    /// The lists that are declared without the type of their items. The first `add` tells it.
    pub raw_lists: Vec<LocalId>,
}

/// The numbers of a branch that are written like days, as in `1d`.
#[derive(Debug, Default)]
pub struct Days {
    pub written: Vec<(Span, f64)>,
    /// Whether the branch has anything that they could be meant as a length of.
    pub has_time: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Conditions,
    /// The statements of an inline aggregate.
    Fold,
    Action,
    /// A field's `@compute`, or an expression of SQL.
    Formula,
}

#[derive(Debug, Clone)]
pub struct Variable {
    /// As written, with any `$`.
    pub name: String,
    pub term: Term,
    pub origin: Origin,
    pub used: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Condition,
    Parameter,
    /// A variable of a statement. Without a declared type it has that of its first value.
    Statement {
        typed: bool,
    },
}

impl<'a> Checker<'a> {
    pub fn new(
        catalog: &'a Catalog<'a>,
        plugins: &'a Plugins,
        findings: &'a mut Findings,
        rule: Option<&'a ast::Rule>,
    ) -> Self {
        Checker {
            catalog,
            plugins,
            findings,
            rule,
            stage: Stage::Conditions,
            patterns: Vec::new(),
            locals: Vec::new(),
            variables: Vec::new(),
            subject: None,
            collected: Vec::new(),
            sessions: Vec::new(),
            conditions: 0,
            days: Days::default(),
            turns: 1,
            guards: Vec::new(),
            nesting: 0,
            divides_as_java: false,
            clock: None,
            calling: Vec::new(),
            member: None,
            raw_lists: Vec::new(),
        }
    }

    /// Runs a part whose variables are not visible after it.
    pub fn scoped<T>(&mut self, part: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let count = self.variables.len();
        let result = part(self);
        self.variables.truncate(count);
        result
    }

    pub fn nested<T>(&mut self, part: impl FnOnce(&mut Self) -> T) -> T {
        self.nesting += 1;
        let result = part(self);
        self.nesting -= 1;
        result
    }

    /// Checks Java that is written elsewhere, and sees none of the variables and fields of this place.
    pub fn elsewhere<T>(&mut self, name: &Name, part: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.nesting > limits::DEPTH {
            return Err(too_deep(name));
        }
        let (variables, subject) = (std::mem::take(&mut self.variables), self.subject.take());
        let divides_as_java = std::mem::replace(&mut self.divides_as_java, true);
        let result = self.nested(part);
        (self.variables, self.subject, self.divides_as_java) = (variables, subject, divides_as_java);
        result
    }

    pub fn about<T>(&mut self, subject: Term, part: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let outer = self.subject.replace(subject);
        let result = part(self);
        self.subject = outer;
        result
    }

    /// Whether this is a method or an action, where a variable hides a field of its name.
    pub fn is_in_java(&self) -> bool {
        self.member.is_some() || self.stage == Stage::Action
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// What a variable was bound to, placed where it is used.
    pub fn use_variable(&mut self, name: &str, span: Span) -> Option<Term> {
        let variable = self.variables.iter_mut().find(|variable| variable.name == name)?;
        variable.used = true;
        Some(variable.term.like(Expr { span, ..variable.term.expr.clone() }))
    }

    pub fn bind(&mut self, name: &Name, term: Term, origin: Origin) -> Checked<()> {
        // A match reports its variables without their `$`.
        let clashes = |other: &&Variable| match origin {
            Origin::Condition if other.origin == origin => plain(&other.name) == plain(&name.text),
            _ => other.name == name.text,
        };
        if let Some(other) = self.variables.iter().find(clashes) {
            let help = match origin {
                Origin::Condition => format!("choose another name; to compare with it, write `… == {}`", other.name),
                _ => "choose another name".to_owned(),
            };
            return Err(Diagnostic::error(name.span, format!("`{}` is already bound", other.name)).with_help(help));
        }
        if matches!(name.text.as_str(), "$" | "this" | "null" | "true" | "false") {
            return Err(Diagnostic::error(name.span, format!("a variable cannot be named `{}`", name.text)));
        }
        if self.variables.len() >= limits::VARIABLES {
            return Err(too_many(name.span, limits::VARIABLES, "variables"));
        }
        self.variables.push(Variable { name: name.text.clone(), term, origin, used: false });
        Ok(())
    }

    /// A new local, and the expression that reads it.
    pub fn local(&mut self, ty: Type, span: Span) -> (LocalId, Expr) {
        self.locals.push(ty.clone());
        let local = self.locals.len() - 1;
        (local, node(ExprKind::Local(local), ty, span))
    }

    /// Counts work. Variables that name each other, and `or`s inside `or`s, can make a short text mean a huge one.
    pub fn spend(&mut self, work: usize, span: Span) -> Checked<()> {
        self.findings.work = self.findings.work.saturating_sub(work);
        if self.findings.work == 0 {
            return Err(Diagnostic::error(
                span,
                "the rules are too large once their variables and `or`s are spelled out",
            )
            .with_help("split them into simpler rules, or run the rules in several parts"));
        }
        Ok(())
    }

    /// Checks that an expression is within the limits.
    pub fn admit(&mut self, expr: &Expr) -> Checked<()> {
        let (nodes, depth) = expr.size();
        let limit = if self.stage == Stage::Formula { limits::FORMULA_DEPTH } else { limits::DEPTH };
        if depth > limit {
            let message = format!("with its variables spelled out, this is nested more than {limit} deep");
            return Err(Diagnostic::error(expr.span, message).with_help("group a long sum with brackets"));
        }
        // A path through a large object keeps only one of its parts.
        let is_object = matches!(expr.kind, ExprKind::Call(Scalar::Object(_), _));
        self.spend(if is_object { nodes.div_ceil(16) } else { nodes }, expr.span)
    }

    pub fn mistake(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.findings.warnings.push(Diagnostic::mistake(span, message).with_help(help));
    }

    pub fn warn(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.findings.warnings.push(Diagnostic::warning(span, message).with_help(help));
    }

    pub fn unknown_name(&self, name: &str, span: Span) -> Diagnostic {
        let variables = || self.variables.iter().map(|variable| variable.name.as_str());
        let unbound = Diagnostic::error(span, format!("`{name}` is not bound here"));
        if self.calling.last().is_some_and(|(_, wanted)| wanted.iter().any(|parameter| parameter == name)) {
            return unbound.with_help(format!("call the query with a value for it, or bind it here: `{name} := …`"));
        }
        if self.rule.is_some_and(|rule| rule.bound.iter().any(|bound| bound == name)) {
            return unbound.with_help(
                "a variable is visible only after its binding; not outside its `not`, `exists`, `forall` or aggregate; \
                 and after an `or` only if every branch binds it",
            );
        }
        if name.starts_with('$') {
            let help = format!("bind it in an earlier pattern, as in `{name} : {}`", plain(name));
            return unbound.suggest(name, variables()).or_help(help);
        }
        if let Some(Type::Record(id)) = self.subject.as_ref().map(Term::ty) {
            let def = self.catalog.def(*id);
            let fields = def.fields.iter().map(|field| field.name.as_str());
            return match nearest(name, variables()) {
                Some(variable) if nearest(name, fields).is_none() => {
                    self.no_field(*id, name, span).with_help(format!("did you mean `{variable}`?"))
                }
                _ => self.no_field(*id, name, span),
            };
        }
        let owner =
            self.patterns.iter().map(|p| self.catalog.def(p.type_id)).find(|def| def.field_index(name).is_some());
        let error = Diagnostic::error(span, format!("`{name}` is not known here")).suggest(name, variables());
        match owner {
            Some(def) => error.or_help(format!("bind the field in its pattern: `{}( ${name} : {name} )`", def.name)),
            None => error,
        }
    }

    pub fn no_field(&self, type_id: usize, name: &str, span: Span) -> Diagnostic {
        const LISTED: usize = 12;
        let def = self.catalog.def(type_id);
        let names: Vec<_> = def.members().into_iter().map(|member| member.name).collect();
        let error = Diagnostic::error(span, format!("{} has no field `{name}`", def.name));
        let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric())).to_lowercase();
        if let Some(inner) = def.fields.iter().find(|it| it.name.contains('.') && letters(&it.name) == letters(name)) {
            return error.with_help(format!("did you mean `{}`?", inner.name));
        }
        let is_member =
            |field: &&&str| field.strip_prefix(name).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let help = match names.len() {
            _ if names.iter().any(|field| is_member(&field)) => {
                let members: Vec<_> = names.iter().filter(is_member).take(LISTED).copied().collect();
                format!("each key in it is a field of its own: {}", members.join(", "))
            }
            0 => format!("list the fields of {} in its `declare` block", def.name),
            count if count > LISTED => format!("its fields are {}, …", names[..LISTED].join(", ")),
            _ => format!("its fields are {}", names.join(", ")),
        };
        error.suggest(name, names).or_help(help)
    }
}

pub fn unread_parameter(name: &Name, ty: Type, query: Option<usize>) -> Parameter {
    Parameter { name: plain(&name.text).to_owned(), ty, query, read: false, regex: None, span: name.span }
}

/// A variable's name without its `$`.
pub fn plain(name: &str) -> &str {
    name.strip_prefix('$').unwrap_or(name)
}

pub fn too_many(span: Span, limit: usize, what: &str) -> Diagnostic {
    Diagnostic::error(span, format!("a rule has at most {limit} {what}"))
        .with_help("split it, and pass what one part finds to the next with `insert`")
}
