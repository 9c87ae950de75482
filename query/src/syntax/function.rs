//! A `function` at the top level of a file.

use super::Parser;
use super::ast::{Definition, Function};
use super::lexer::Kind;
use super::refusal::Parsed;

impl Parser<'_> {
    pub fn function(&mut self) -> Parsed<Function> {
        let start = self.take(1).span;
        let (signature, warnings) = (self.position, self.warnings.len());
        while self.peek(1) != "(" && !self.at("{") && !self.is_done() {
            self.skip();
        }
        let name = self.name("the name of the function")?;
        self.position = signature;
        self.in_action = true;
        let definition = self.definition();
        (self.in_action, self.may_bind, self.between_conditions) = (false, false, false);
        let warnings = self.warnings.split_off(warnings);
        if definition.is_err() {
            self.position = signature;
            while !self.at("{") && !self.is_done() {
                self.skip();
            }
            self.skip_brackets()?;
        }
        let definition = definition.map(|definition| Definition { warnings, ..definition });
        Ok(Function { name, definition, span: self.since(start) })
    }

    fn definition(&mut self) -> Parsed<Definition> {
        let is_void = self.eat("void") || (self.kind(0) == Kind::Word && self.peek(1) == "(");
        let result = if is_void { None } else { Some(self.type_name()?) };
        self.skip();
        self.expect("(")?;
        let parameters = self.list(")", |parser| {
            parser.eat("final");
            Ok((parser.type_name()?, parser.name("the name of the parameter")?))
        })?;
        self.expect("{")?;
        Ok(Definition { result, parameters, body: self.statements_until("}")?, warnings: Vec::new() })
    }
}
