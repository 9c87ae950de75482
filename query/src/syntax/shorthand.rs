//! Java and MVEL that other statements can say: `switch`, `with`, a `StringBuilder`, and a name for a part of the session.

use std::rc::Rc;

use super::ast::{Alias, Arithmetic, Call, Comparison, Expr, ExprKind, Name, Operator, Relation, Statement, TypeName};
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::Span;

const HANDLES: [&str; 13] = [
    "KieRuntime",
    "KieSession",
    "KnowledgeRuntime",
    "WorkingMemory",
    "EntryPoint",
    "WorkingMemoryEntryPoint",
    "FactHandle",
    "Channel",
    "SessionClock",
    "Agenda",
    "AgendaGroup",
    "Rule",
    "Logger",
];

fn is_builder(name: &str) -> bool {
    matches!(name, "StringBuilder" | "StringBuffer")
}

/// Whether it is a few getters, which are given nothing but names and strings.
fn is_handle(written: &Expr, calls: usize) -> bool {
    let is_plain = |it: &Expr| match &it.kind {
        ExprKind::Member(class, member) => member.text == "class" && matches!(class.kind, ExprKind::Name(_)),
        other => matches!(other, ExprKind::Name(_) | ExprKind::Text(_)),
    };
    match &written.kind {
        ExprKind::Name(_) => calls > 0,
        ExprKind::Call(call) if calls < 4 && call.name.text.starts_with("get") && call.arguments.len() <= 1 => {
            call.arguments.iter().all(is_plain) && call.receiver.as_ref().is_some_and(|it| is_handle(it, calls + 1))
        }
        _ => false,
    }
}

fn joined(parts: impl IntoIterator<Item = Expr>, span: Span) -> Expr {
    let empty = Box::new(Expr { kind: ExprKind::Text(String::new()), span });
    Expr { kind: ExprKind::Chain(empty, parts.into_iter().map(|part| (Arithmetic::Add, part)).collect()), span }
}

impl Parser<'_> {
    /// What a name stands for in an expression.
    pub fn aliased(&self, name: String) -> ExprKind {
        match self.aliases.get(&name) {
            Some(Alias::Handle(handle)) if self.in_action => handle.kind.clone(),
            _ => ExprKind::Name(name),
        }
    }

    /// The declaration of a variable. That of a handle is no statement.
    pub fn variable(&mut self, ty: Option<TypeName>, name: Name, value: Option<Expr>) -> Option<Statement> {
        self.aliases.remove(&name.text);
        match value {
            Some(Expr { kind: ExprKind::New(class, start), span }) if is_builder(&class.text) && start.len() <= 1 => {
                self.aliases.insert(name.text.clone(), Alias::Builder);
                // A number is only its capacity.
                let start = start.into_iter().filter(|it| !matches!(it.kind, ExprKind::Long(_)));
                let start = start.map(|it| Expr { span, kind: ExprKind::Cast(text_type(span), Box::new(it)) });
                Some(Statement::Declare { ty: None, name, value: Some(joined(start, span)) })
            }
            Some(handle)
                if ty.as_ref().is_some_and(|ty| HANDLES.contains(&&*ty.name.text)) && is_handle(&handle, 0) =>
            {
                let is_ours = root(&handle).is_some_and(|it| matches!(it, "drools" | "kcontext") || it.contains("Log"));
                if !is_ours {
                    return Some(Statement::Declare { ty, name, value: Some(handle) });
                }
                self.aliases.insert(name.text, Alias::Handle(handle));
                None
            }
            value => Some(Statement::Declare { ty, name, value }),
        }
    }

    /// An expression as a whole statement. `text.append( a ).append( b )` is `text += "" + a; text += "" + b`.
    pub fn expression_statement(&self, whole: Expr) -> Statement {
        let (mut parts, mut target) = (Vec::new(), &whole);
        while let ExprKind::Call(call) = &target.kind
            && let (Some(receiver), "append", [part]) = (&call.receiver, &*call.name.text, &call.arguments[..])
        {
            parts.push(part);
            target = receiver;
        }
        match &target.kind {
            ExprKind::Name(name) if !parts.is_empty() && matches!(self.aliases.get(name), Some(Alias::Builder)) => {
                let append = |part: &Expr| {
                    let value = joined(std::iter::once(part.clone()), whole.span);
                    Statement::Assign { target: target.clone(), operator: Some(Arithmetic::Add), value }
                };
                Statement::Block(parts.into_iter().rev().map(append).collect())
            }
            _ => Statement::Expr(whole),
        }
    }

    /// `with ( x = new T() ) { a = 1, setB( 2 ) }` sets the fields of `x`.
    pub fn with(&mut self) -> Parsed<Vec<Statement>> {
        self.take(2);
        let name = self.name("the name of a variable")?;
        let owner = Expr { kind: ExprKind::Name(name.text), span: name.span };
        let value = self.eat("=").then(|| self.expr()).transpose()?;
        let mut statements =
            Vec::from_iter(value.map(|value| Statement::Assign { target: owner.clone(), operator: None, value }));
        self.expect(")")?;
        for mut change in self.changes()? {
            if let Statement::Assign { target, .. } | Statement::Expr(target) = &mut change {
                give_owner(target, &owner);
            }
            statements.push(change);
        }
        Ok(statements)
    }

    /// As a chain of `if`s.
    pub fn cases(&mut self) -> Parsed<Statement> {
        let subject = Rc::new(self.bracketed_after_keyword()?);
        self.expect("{")?;
        let (mut cases, mut otherwise) = (Vec::new(), Vec::new());
        while !self.eat("}") {
            self.deepen()?;
            let (start, mut tests, mut is_default) = (self.here(), Vec::new(), false);
            while matches!(self.peek(0), "case" | "default") || (tests.is_empty() && !is_default) {
                if self.eat("default") {
                    is_default = true;
                } else {
                    self.expect("case")?;
                    tests.push(self.case(&subject)?);
                }
                self.expect(":")?;
            }
            let body = self.case_body(start)?;
            if is_default { otherwise = body } else { cases.push((self.connect("||", tests), body)) }
        }
        let chain = |otherwise, (condition, then)| vec![Statement::If { condition, then, otherwise }];
        Ok(Statement::Block(cases.into_iter().rev().fold(otherwise, chain)))
    }

    fn case(&mut self, subject: &Rc<Expr>) -> Parsed<Expr> {
        let (right, operator) = (self.unary()?, Operator::Compare(Comparison::Equal));
        let (span, left) = (right.span, Rc::clone(subject));
        let word = Name { text: "==".to_owned(), span };
        let relation = Relation { left, operator, word, parameters: Vec::new(), negated: false, right };
        Ok(Expr { kind: ExprKind::Relation(Box::new(relation)), span })
    }

    /// Up to the next label, without its `break`.
    fn case_body(&mut self, label: Span) -> Parsed<Vec<Statement>> {
        let (is_block, mut body) = (self.eat("{"), Vec::new());
        while !matches!(self.peek(0), "case" | "default" | "break" | "}") {
            body.extend(self.statement()?);
        }
        let breaks = |parser: &mut Self| parser.eat("break") && parser.eat(";");
        let mut ends = breaks(self) || matches!(body.last(), Some(Statement::Return(..)));
        if is_block {
            self.expect("}")?;
            ends |= breaks(self);
        }
        match ends || self.at("}") {
            true => Ok(body),
            false => Err(unsupported(label, "a `case` that runs on into the next", "end it with `break;`")),
        }
    }
}

fn text_type(span: Span) -> Name {
    Name { text: "String".to_owned(), span }
}

/// The name that a chain of fields and calls begins with.
fn root(written: &Expr) -> Option<&str> {
    match &written.kind {
        ExprKind::Name(name) => Some(name),
        ExprKind::Call(call) => root(call.receiver.as_ref()?),
        _ => None,
    }
}

/// Puts `owner.` before a chain of fields and calls.
fn give_owner(written: &mut Expr, owner: &Expr) {
    match &mut written.kind {
        ExprKind::Name(field) => {
            let field = Name { text: std::mem::take(field), span: written.span };
            written.kind = ExprKind::Member(Box::new(owner.clone()), field);
        }
        ExprKind::Call(call) => match &mut **call {
            Call { receiver: Some(inner), .. } => give_owner(inner, owner),
            Call { receiver, .. } => *receiver = Some(owner.clone()),
        },
        ExprKind::Member(inner, _) | ExprKind::Index(inner, _) => give_owner(inner, owner),
        _ => {}
    }
}
