//! The top level of a file, and its `declare` blocks.

use super::ast::{EnumDeclaration, FieldDeclaration, File, Function, NamedWindow, TypeDeclaration};
use super::attribute::is_attribute;
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;

const ITEMS: [&str; 8] = ["rule", "query", "declare", "global", "import", "package", "function", "unit"];

impl File {
    pub(super) fn limit_names(&mut self) -> Option<Diagnostic> {
        let names = self.globals.iter().map(|(_, name)| name).chain(self.windows.iter().map(|window| &window.name));
        let surplus = names.chain(self.functions.iter().map(|function| &function.name)).nth(limits::MEMBERS)?.span;
        self.incomplete = true;
        Some(Diagnostic::error(
            surplus,
            format!("rules have at most {} globals, windows and functions", limits::MEMBERS),
        ))
    }
}

impl Parser<'_> {
    pub fn file(mut self) -> (File, Vec<Diagnostic>) {
        let mut file = File::default();
        let mut errors = Vec::new();
        while !self.is_done() && errors.len() < limits::ERRORS {
            let start = self.position;
            let declares = !matches!(self.peek(0), "rule" | "query" | "function");
            if let Err(error) = self.item(&mut file) {
                errors.push(error);
                file.incomplete |= declares;
                self.position = start;
                self.skip();
                while !(self.is_done() || (self.token(0).starts_line && self.at_item(0))) {
                    self.skip();
                }
                (self.may_bind, self.between_conditions) = (false, false);
            }
        }
        file.incomplete |= !self.is_done();
        let annotations = file.types.iter().flat_map(|declared| &declared.fields).flat_map(|field| &field.annotations);
        let mut extracts = annotations.filter(|annotation| annotation.name.text.eq_ignore_ascii_case("extract"));
        if let Some(surplus) = extracts.nth(limits::EXTRACTS) {
            let message = format!("a file has at most {} `@extract`s", limits::EXTRACTS);
            return (File::default(), vec![Diagnostic::error(surplus.span, message)]);
        }
        (File { warnings: self.warnings, ..file }, errors)
    }

    /// Whether a rule, a declaration or the like starts at this token.
    pub fn at_item(&self, ahead: usize) -> bool {
        ITEMS.contains(&self.peek(ahead)) && matches!(self.kind(ahead + 1), Kind::Word | Kind::Text | Kind::Number)
    }

    fn item(&mut self, file: &mut File) -> Parsed<()> {
        self.aliases.clear();
        match self.peek(0) {
            ";" => self.skip(),
            "package" | "import" => file.imports.extend(self.import()?),
            "global" => {
                self.skip();
                file.globals.push((self.type_name()?, self.name("the name of the global")?));
            }
            "declare" => self.declaration(file)?,
            "rule" => file.rules.push(self.rule()?),
            "query" => file.rules.push(self.query()?),
            "function" => file.functions.push(self.function()?),
            "unit" => return Err(unsupported(self.here(), "a rule `unit`", "remove it, and match types by name")),
            "@" => {
                let help = "put it after the name of the rule or type that it belongs to";
                return Err(Diagnostic::error(self.here(), "an annotation cannot stand here").with_help(help));
            }
            _ if is_attribute(self.hyphenated(0).0) => {
                self.add_attribute(&mut file.attributes, "outside its rules, this file")?
            }
            word => return Err(self.expected("`rule`, `query`, `declare` or `global`").suggest(word, ITEMS)),
        }
        Ok(())
    }

    /// What it names, unless that is a package or is Java's own.
    fn import(&mut self) -> Parsed<Option<String>> {
        let is_import = self.take(1).text == "import";
        // These words can also begin a name, as in `import accumulate.Total`, or be that of a package.
        let has_kind =
            matches!(self.peek(0), "function" | "static" | "accumulate" | "acc") && self.kind(1) == Kind::Word;
        let kind = (is_import && has_kind).then(|| self.take(1).text);
        let is_foreign = is_import && !matches!(self.peek(0), "java" | "javax");
        let mut name = self.qualified("a name")?.text;
        if self.eat(".") {
            self.expect("*")?;
            name = "*".to_owned();
        }
        if matches!(kind.as_deref(), Some("accumulate" | "acc")) {
            self.name("the name of the function")?;
        }
        Ok(is_foreign.then_some(name))
    }

    fn declaration(&mut self, file: &mut File) -> Parsed<()> {
        let start = self.take(1).span;
        let named = self.kind(1) != Kind::Symbol && self.peek(1) != "end" && !self.token(1).starts_line;
        match self.hyphenated(0) {
            ("enum", _) if named => file.enums.push(self.enumeration(start)?),
            ("window", _) if named => {
                self.skip();
                let name = self.name("the name of the window")?;
                self.idle_annotations()?;
                let binding = self.binding();
                let pattern = self.pattern(binding)?;
                file.windows.push(NamedWindow { name, pattern, span: self.since(start) });
                self.expect("end")?;
            }
            ("entry-point", count) => {
                self.take(count);
                self.label("the name of the stream")?;
                self.idle_annotations()?;
                self.expect("end")?;
            }
            ("trait", _) if named => return Err(unsupported(self.here(), "`declare trait`", "declare a plain type")),
            (word, _) => {
                if word == "type" && named && self.peek(2) != ":" {
                    self.skip();
                }
                let functions = file.functions.len();
                let declared = self.type_declaration(start, &mut file.functions)?;
                // A class of nothing but constants has no rows.
                let is_bare =
                    declared.fields.is_empty() && declared.annotations.is_empty() && declared.parent.is_none();
                file.types.extend((!is_bare || file.functions.len() == functions).then_some(declared));
            }
        }
        Ok(())
    }

    fn enumeration(&mut self, start: Span) -> Parsed<EnumDeclaration> {
        self.skip();
        let name = self.qualified("the name of the enum")?;
        self.idle_annotations()?;
        let (mut values, mut arguments, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        while values.is_empty() || (self.eat(",") && !self.at(";") && !self.at("end")) {
            values.push(self.name("a value of the enum")?);
            arguments.push(if self.eat("(") { self.list(")", Self::expr)? } else { Vec::new() });
        }
        self.eat(";");
        while self.peek(1) == ":" {
            fields.push(self.field("`end`")?);
        }
        if !self.eat("end") {
            return Err(self.expected("`,` or `end`"));
        }
        Ok(EnumDeclaration { name, values, arguments, fields, span: self.since(start) })
    }

    fn type_declaration(&mut self, start: Span, constants: &mut Vec<Function>) -> Parsed<TypeDeclaration> {
        let name = self.qualified("the name of the type")?;
        let extends = self.peek(1) != ":" && self.eat("extends");
        let parent = extends.then(|| self.qualified("the type that it extends")).transpose()?;
        let annotations = self.annotations()?;
        let mut fields = Vec::new();
        while self.peek(1) == ":" || !self.eat("end") {
            if self.peek(1) != ":" && self.at("static") {
                constants.push(self.constant(&name)?);
            } else {
                fields.push(self.field("`end`")?);
            }
        }
        Ok(TypeDeclaration { name, parent, annotations, fields, span: self.since(start) })
    }

    pub fn field(&mut self, end: &str) -> Parsed<FieldDeclaration> {
        if self.kind(0) != Kind::Word || self.peek(1) != ":" {
            let error = self.expected(&format!("a field or {end}"));
            return Err(if self.at_item(0) { error } else { error.or_help("a field is written `name : Type`") });
        }
        let name = self.take(1);
        self.skip();
        let ty = self.type_name()?;
        let initial = if self.eat("=") { Some(self.unary()?) } else { None };
        let annotations = self.annotations()?;
        let _ = self.eat(";") || self.eat(",");
        Ok(FieldDeclaration { name, ty, initial, annotations })
    }
}
