//! `accumulate`, `groupby`, `collect`, and their short and inline forms.

use super::Parser;
use super::ast::{Aggregate, AggregateCall, Expr, Name, Statement, Summary};
use super::refusal::Parsed;

impl Parser<'_> {
    /// `collect( P )` or `f( P, x )`.
    pub fn short_aggregate(&mut self) -> Parsed<Box<Aggregate>> {
        let function = self.take(1);
        let start = function.span;
        self.skip();
        let members = self.sequence()?;
        let summary = if function.text == "collect" {
            self.expect(")")?;
            Summary::Collect
        } else {
            let _ = self.eat(",") || self.eat(";");
            Summary::Calls(vec![AggregateCall { binding: None, function, arguments: self.list(")", Self::expr)? }])
        };
        Ok(Box::new(Aggregate { members, keys: Vec::new(), summary, constraints: Vec::new(), span: self.since(start) }))
    }

    /// `accumulate( … )` or `groupby( … )`.
    pub fn accumulate(&mut self) -> Parsed<Box<Aggregate>> {
        let word = self.take(1);
        self.skip();
        let members = self.sequence()?;
        if !self.eat(";") && !self.eat(",") {
            return Err(self.expected("`;` and a function, as in `; $n : count()`"));
        }
        let keys = if word.text == "groupby" { self.group_keys()? } else { Vec::new() };
        let summary = if self.at("init") && self.peek(1) == "(" { self.fold()? } else { self.aggregate_calls()? };
        let constraints = if self.eat(";") { self.constraints()? } else { self.expect(")").map(|()| Vec::new())? };
        Ok(Box::new(Aggregate { members, keys, summary, constraints, span: self.since(word.span) }))
    }

    fn group_keys(&mut self) -> Parsed<Vec<(Option<Name>, Expr)>> {
        let mut keys = Vec::new();
        while keys.is_empty() || self.eat(",") {
            keys.push((self.binding().map(|binding| binding.name), self.expr()?));
        }
        if !self.eat(";") {
            let help = "write the keys, `;` and the functions: `groupby( …; $user : $u, $host : $h; $n : count() )`";
            return Err(self.expected("`;`").or_help(help));
        }
        Ok(keys)
    }

    fn aggregate_calls(&mut self) -> Parsed<Summary> {
        let mut calls = Vec::new();
        while calls.is_empty() || self.eat(",") {
            let binding = self.binding();
            if self.peek(1) != "(" {
                return Err(self
                    .expected("a function, as in `$n : count()`")
                    .or_help("put `;` before the constraints"));
            }
            let function = self.name("a function, as in `$n : count()`")?;
            self.skip();
            if self.at("*") {
                return Err(self.expected("a value").with_help("write `count()`"));
            }
            calls.push(AggregateCall { binding, function, arguments: self.list(")", Self::expr)? });
        }
        Ok(Summary::Calls(calls))
    }

    fn fold(&mut self) -> Parsed<Summary> {
        let init = self.fold_part("init")?;
        let step = self.fold_part("action")?;
        if self.peek(1) == "(" && self.eat("reverse") {
            self.skip_brackets()?;
            self.eat(",");
        }
        self.expect("result")?;
        self.expect("(")?;
        let result = self.expr()?;
        self.eat(";");
        self.expect(")")?;
        Ok(Summary::Fold { init, step, result })
    }

    fn fold_part(&mut self, word: &str) -> Parsed<Vec<Statement>> {
        self.expect(word)?;
        self.expect("(")?;
        let statements = self.statements_until(")")?;
        self.eat(",");
        Ok(statements)
    }
}
