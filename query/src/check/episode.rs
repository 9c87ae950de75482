//! `@resolve`, and how the key of `@once` is shown.

use super::findings::Checked;
use super::scope::plain;
use crate::diagnostic::Diagnostic;
use crate::program::{Episodes, Expr, ExprKind, KeyPart, Part, Rule};
use crate::syntax::ast::{self, Attribute};

/// Of a rule whose branches and variables are known.
pub fn episodes(rule: &Rule, attributes: &[Attribute]) -> Checked<Episodes> {
    let written = attributes.iter().find_map(|it| if let Attribute::Once(key) = it { Some(key) } else { None });
    let resolves = attributes.iter().any(|it| matches!(it, Attribute::Resolve(_)));
    let mut key = Vec::new();
    for (place, written) in written.into_iter().flatten().enumerate() {
        let parts: Vec<&Expr> = rule.branches.iter().filter_map(|branch| branch.once.as_ref()?.get(place)).collect();
        let fault = if parts.iter().any(|part| is_identity(part)) {
            Some(("an event or a fact", "bind a field that names it, as in `$id : id`, and write `@once( $id )`"))
        } else if parts.iter().any(|part| part.ty != parts[0].ty) {
            Some(("of another type in each branch", "give it one type, or write a rule for each branch"))
        } else {
            None
        };
        if let Some((fault, help)) = fault.filter(|_| resolves) {
            let message = format!("with `@resolve` the key is shown, so it cannot be {fault}");
            return Err(Diagnostic::error(written.span, message).with_help(help));
        }
        let is_named = |variable: &String| matches!(&written.kind, ast::ExprKind::Name(it) if plain(it) == variable);
        key.push(KeyPart { is_shown: fault.is_none(), variable: rule.bindings.iter().position(is_named) });
    }
    Ok(Episodes { resolves, key })
}

fn is_identity(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Read(_, Part::Identity) | ExprKind::Member(_, Part::Identity))
}
