//! What a file says of a Java class beyond its fields: constants, methods and constructors. Each is a `function` whose name
//! has a dot, such as `Order.isLarge`.

use super::findings::Checked;
use super::function::Callee;
use super::java_names::{capitalized, getter};
use super::scope::{Checker, Origin};
use super::term::Term;
use crate::program::Type;
use crate::syntax::ast::{self, Call, Name};

impl<'a> Checker<'a> {
    pub fn member_of_class(&mut self, class: &str, name: &Name, arguments: usize) -> Checked<Option<Callee<'a>>> {
        self.own_function(&Name { text: format!("{class}.{}", name.text), span: name.span }, arguments)
    }

    /// `Limits.MOST`, or with arguments `Text.clean( s )`.
    pub fn static_member(&mut self, class: &ast::Expr, name: &Name, arguments: &[ast::Expr]) -> Checked<Option<Term>> {
        let Some(class) = self.static_name(class) else { return Ok(None) };
        let Some(member) = self.member_of_class(class, name, arguments.len())? else { return Ok(None) };
        let arguments = self.exprs(arguments)?;
        self.value_of_call(member, None, arguments).map(Some)
    }

    /// A field of a global of a declared type. Each is a parameter of its own, such as `airport.code`.
    pub fn field_of_global(&mut self, owner: &ast::Expr, member: &Name) -> Option<Term> {
        let ast::ExprKind::Name(name) = &owner.kind else { return None };
        let is_hidden =
            self.variable(name).is_some() || self.subject.as_ref().is_some_and(|it| self.has_member(it, name));
        let (ty, global) = self.catalog.global(name).filter(|_| !is_hidden)?;
        let def = self.catalog.def(self.catalog.type_id(&ty.name.text)?);
        let field = Some(&def.fields[getter(def, &member.text)?]).filter(|field| !field.ty.has_members())?;
        let (ty, enumeration) = self.catalog.value_type(&field.ty);
        let name = Name { text: format!("{name}.{}", field.name), span: global.span };
        Some(Term { enumeration, ..self.parameter(&name, ty, None, member.span).into() })
    }

    /// A method of the value's type or enum, or of the nearest type that it extends.
    pub fn own_method(&mut self, receiver: &Term, name: &Name, arguments: usize) -> Checked<Option<Callee<'a>>> {
        let catalog = self.catalog;
        let classes: Vec<&str> = match (receiver.ty(), receiver.enumeration) {
            _ if catalog.file.functions.is_empty() => Vec::new(),
            (&Type::Record(id), _) => std::iter::successors(Some(id), |&id| catalog.types[id].parent)
                .map(|id| &*catalog.def(id).name)
                .collect(),
            (Type::String, Some(id)) => vec![&catalog.enums[id].name],
            _ => Vec::new(),
        };
        classes.into_iter().find_map(|class| self.member_of_class(class, name, arguments).transpose()).transpose()
    }

    /// The function that a whole statement calls, and the `this` of a method.
    pub fn procedure(&mut self, call: &Call) -> Checked<Option<(Callee<'a>, Option<Term>)>> {
        let (name, count) = (&call.name, call.arguments.len());
        let is_named = |it: &ast::Function| it.name.text.rsplit('.').next() == Some(&name.text);
        if !self.catalog.file.functions.iter().any(is_named) {
            return Ok(None);
        }
        let this = match &call.receiver {
            None => self.subject.clone(),
            Some(receiver) => match self.static_name(receiver) {
                Some(class) => return Ok(self.member_of_class(class, name, count)?.map(|function| (function, None))),
                // What cannot be read, such as a global, has no method of ours.
                None => self.expr(receiver).ok(),
            },
        };
        if let Some(method) = this.as_ref().map(|this| self.own_method(this, name, count)).transpose()?.flatten() {
            return Ok(Some((method, this)));
        }
        let may_be_plain = call.receiver.is_none() && (self.subject.is_none() || self.member.is_some());
        Ok(may_be_plain.then(|| self.own_function(name, count)).transpose()?.flatten().map(|function| (function, None)))
    }

    /// `total` is `getTotal()` where there is no such field.
    pub fn computed_property(&mut self, owner: &Term, name: &Name) -> Checked<Option<Term>> {
        if self.catalog.file.functions.is_empty() || name.text.starts_with('$') || self.has_member(owner, &name.text) {
            return Ok(None);
        }
        let property = String::from_iter(capitalized(&name.text));
        for text in [format!("get{property}"), format!("is{property}"), name.text.clone()] {
            if let Some(getter) = self.own_method(owner, &Name { text, span: name.span }, 0)? {
                return self.value_of_call(getter, Some(owner.clone()), Vec::new()).map(Some);
            }
        }
        Ok(None)
    }

    /// A computed property of `this`, or a constant that only one class has, as a static import would name it.
    pub fn bare_member(&mut self, name: &Name) -> Checked<Option<Term>> {
        if let Some(this) = self.subject.clone()
            && let Some(property) = self.computed_property(&this, name)?
        {
            return Ok(Some(property));
        }
        let members = self.catalog.file.functions.iter().filter_map(|it| it.name.text.split_once('.'));
        let is_constant = !name.text.contains(char::is_lowercase);
        match Vec::from_iter(members.filter(|(_, member)| is_constant && *member == name.text))[..] {
            [(class, _)] => {
                self.member_of_class(class, name, 0)?.map(|it| self.value_of_call(it, None, Vec::new())).transpose()
            }
            _ => Ok(None),
        }
    }

    /// Inside a constructor, `new` of its own type takes the fields.
    pub fn constructor(&mut self, class: &Name, arguments: usize) -> Checked<Option<Callee<'a>>> {
        let found = self.member_of_class(&class.text, &Name { text: "new".to_owned(), span: class.span }, arguments)?;
        Ok(found.filter(|(name, _)| self.member.as_ref() != Some(&name.text)))
    }

    /// Checks the body of a function. That of a method sees the fields of `this`, unless a variable hides them.
    pub fn inside<T>(
        &mut self,
        name: &Name,
        this: Option<Term>,
        body: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let is_local = this.as_ref().is_some_and(|this| self.own_local(this).is_some());
        let outer = std::mem::replace(&mut self.member, name.text.contains('.').then(|| name.text.clone()));
        let result = self.elsewhere(name, |checker| {
            // A setter changes what the caller has made only if that is among the variables.
            if let Some(this) = this.clone().filter(|_| is_local) {
                checker.bind(name, this, Origin::Statement { typed: true })?;
            }
            checker.subject = this;
            body(checker)
        });
        self.member = outer;
        result
    }
}
