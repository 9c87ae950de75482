//! The fields of an enum's values. They belong to the rule file: the store holds only the names.

use super::catalog::repeated;
use super::findings::Checked;
use super::java_names::getter_among;
use super::scope::Checker;
use super::term::{self, Term};
use crate::diagnostic::Diagnostic;
use crate::program::Type;
use crate::syntax::ast::{EnumDeclaration, Name};

impl<'a> Checker<'a> {
    pub fn enum_declaration(&mut self, declared: &EnumDeclaration) -> Checked<()> {
        let names = || declared.fields.iter().map(|field| &field.name);
        repeated(names(), "a field")?;
        let mut values = declared.values.iter().zip(&declared.arguments);
        if let Some((value, _)) = values.find(|(_, given)| given.len() != declared.fields.len()) {
            let help = match Vec::from_iter(names().map(|name| name.text.as_str())) {
                names if names.is_empty() => "declare the fields after the `;`, as in `label : String`".to_owned(),
                names => format!("write `{}( {} )`", value.text, names.join(", ")),
            };
            return Err(
                Diagnostic::error(value.span, "a value of an enum gives one value to each field").with_help(help)
            );
        }
        (0..declared.fields.len()).try_for_each(|field| self.of_each_value(declared, field, &declared.name).map(drop))
    }

    /// The enum of a value, and which of its fields has this name or getter.
    pub fn enum_field(&self, owner: &Term, name: &str) -> Option<(&'a EnumDeclaration, usize)> {
        // The declared enums are the first in the catalog.
        let declared = self.catalog.file.enums.get(owner.enumeration.filter(|_| *owner.ty() == Type::String)?)?;
        Some((declared, getter_among(declared.fields.iter().map(|field| &*field.name.text), name)?))
    }

    /// Null for a stored value that the file does not list.
    pub fn read_enum_field(
        &mut self,
        owner: Term,
        (declared, field): (&EnumDeclaration, usize),
        name: &Name,
    ) -> Checked<Term> {
        let (mut values, span) = (self.of_each_value(declared, field, name)?, name.span);
        if let Some(place) = declared.values.iter().position(|value| Some(&*value.text) == owner.text()) {
            return Ok(values.swap_remove(place));
        }
        let names =
            self.list(declared.values.iter().map(|value| term::text(&value.text, span).into()).collect(), span)?;
        let arguments = vec![self.list(values, span)?, self.builtin(".indexOf", vec![names, owner], span)?];
        self.builtin(".get", arguments, span)
    }

    fn of_each_value(&mut self, declared: &EnumDeclaration, field: usize, at: &Name) -> Checked<Vec<Term>> {
        self.elsewhere(at, |checker| {
            let value = |given: &Vec<_>| {
                let missing =
                    || Diagnostic::error(at.span, format!("a value of {} lacks this field", declared.name.text));
                let value = checker.expr(given.get(field).ok_or_else(missing)?)?;
                checker.as_declared(&declared.fields[field].ty, value)
            };
            declared.arguments.iter().map(value).collect()
        })
    }
}
