//! Rules and queries: their names and parts.

use super::ast::{Condition, Name, Rule, RuleKind, Statement};
use super::attribute::is_attribute;
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::Diagnostic;

impl Parser<'_> {
    pub fn rule(&mut self) -> Parsed<Rule> {
        self.skip();
        let mut rule = self.begin(RuleKind::Rule, "the name of the rule, in quotes")?;
        if self.eat("extends") {
            rule.parent = Some(self.label("the name of the rule that it extends")?);
        }
        while !self.at("when") && !self.at("then") {
            if self.eat("attributes") {
                self.eat(":");
            } else if self.at_metadata() {
                rule.metadata.extend(self.rule_metadata()?);
            } else if !self.eat(",") && !self.eat(";") {
                self.add_attribute(&mut rule.attributes, "this rule")?;
            }
        }
        if self.eat("when") {
            self.eat(":");
            rule.conditions = self.conditions()?;
        }
        if !self.eat("then") {
            return Err(self.expected("`then`").or_help("a rule needs `then`, even with nothing after it"));
        }
        rule.bound = std::mem::take(&mut self.bound);
        self.in_action = true;
        let action = self.action();
        self.in_action = false;
        rule.action = action?;
        Ok(rule)
    }

    pub fn query(&mut self) -> Parsed<Rule> {
        self.skip();
        let mut query = self.begin(RuleKind::Query, "the name of the query, in quotes")?;
        let start = self.position;
        if self.eat("(") {
            if self.kind(0) == Kind::Word && matches!(self.peek(1), "," | ")") {
                return Err(Diagnostic::error(self.here(), "a parameter needs a type")
                    .with_help(format!("for example, `String {}`", self.peek(0))));
            } else if self.at(")") || self.at_typed_name(&[",", ")"]) {
                query.parameters = self.list(")", |p| Ok((p.type_name()?, p.name("the name of the parameter")?)))?;
            } else {
                self.position = start;
            }
        }
        for annotation in self.foreign_annotations()? {
            query.metadata.extend(self.metadata(&annotation));
        }
        self.eat("when");
        query.conditions = self.conditions()?;
        if self.at("then") {
            return Err(
                Diagnostic::error(self.here(), "a query has no `then`").with_help("remove it, or write a `rule`")
            );
        }
        self.expect("end")?;
        query.bound = std::mem::take(&mut self.bound);
        Ok(query)
    }

    pub fn bare_query(&mut self) -> Parsed<Rule> {
        if self.at_item(0) {
            let help = "put rules and declarations in a file; give only conditions here, as in `Order( amount > 5 )`";
            return Err(self.expected("a condition").with_help(help));
        }
        let name = Name { text: "query".to_owned(), span: self.here() };
        let conditions = self.conditions()?;
        if conditions.is_empty() || !self.is_done() {
            return Err(self.expected("a condition"));
        }
        Ok(Rule { bound: std::mem::take(&mut self.bound), ..empty_rule(name, RuleKind::Query, conditions) })
    }

    fn begin(&mut self, kind: RuleKind, what: &str) -> Parsed<Rule> {
        self.bound.clear();
        if self.at("when") {
            return Err(self.expected(what));
        }
        let name = self.label(what)?;
        if name.text.is_empty() {
            return Err(Diagnostic::error(name.span, "this name is empty").with_help("matches are reported under it"));
        }
        Ok(empty_rule(name, kind, Vec::new()))
    }

    /// From after `then` to after `end`.
    fn action(&mut self) -> Parsed<Vec<Statement>> {
        let then = self.since(self.here());
        let mut statements = Vec::new();
        while !self.at_rule_end() {
            if self.is_done() || (self.token(0).starts_line && self.at_item(0) && self.kind(1) == Kind::Text) {
                let error = Diagnostic::error(if self.is_done() { then } else { self.here() }, "a rule has no `end`");
                return Err(error.with_help("finish each rule with `end`"));
            } else if self.skip_actions {
                self.skip();
            } else if self.at("[") || self.at("then") {
                return Err(unsupported(self.here(), "a named consequence", "write one rule for each `then`"));
            } else {
                statements.extend(self.statement()?);
            }
        }
        self.skip();
        Ok(statements)
    }

    /// Whether this `end` closes the rule, and is not a variable or a function of its action.
    fn at_rule_end(&self) -> bool {
        let next = if self.peek(1) == ";" { 2 } else { 1 };
        let last = self.kind(next) == Kind::End || self.at_item(next) || is_attribute(self.hyphenated(next).0);
        let alone = self.token(0).starts_line && self.token(1).starts_line && self.kind(1) == Kind::Word;
        self.at("end") && self.previous() != "." && (last || alone)
    }
}

fn empty_rule(name: Name, kind: RuleKind, conditions: Vec<Condition>) -> Rule {
    Rule {
        name,
        kind,
        parent: None,
        parameters: Vec::new(),
        defaults: [].into(),
        attributes: Vec::new(),
        metadata: Vec::new(),
        conditions,
        action: Vec::new(),
        bound: Vec::new(),
    }
}
