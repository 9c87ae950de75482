//! `1d`, which is a day as a duration and Java's 1.0 in an expression.

use whilst_storage::model::Extent;

use super::scope::Checker;
use super::term::{self, Term};
use crate::diagnostic::{Diagnostic, Span};
use crate::program::{ExprKind, Part, Type};

const MILLIS_A_DAY: f64 = 86_400_000.0;

impl Checker<'_> {
    pub fn like_days(&mut self, value: f64, span: Span) -> Term {
        self.days.written.push((span, value));
        term::double(value, span).into()
    }

    pub fn note_time(&mut self, term: &Term) {
        let is_time_field = matches!(term.expr.kind, ExprKind::Read(slot, Part::Field(field)) if {
            self.patterns.get(slot).map(|pattern| self.catalog.def(pattern.type_id)).is_some_and(|def| {
                def.timestamp == Some(field) || [Extent::End(field), Extent::Duration(field)].contains(&def.extent)
            })
        });
        self.days.has_time |= is_time_field || *term.ty() == Type::Date || term.unit.is_some();
    }

    /// Once the whole branch is checked, since a time can reach the number through variables and aggregates.
    pub fn judge_days(&mut self) {
        for (span, value) in std::mem::take(&mut self.days.written) {
            let message = format!("as in Java, `{value}d` is the number {value:?}, and not a duration");
            let help = format!("write `{value:?}`, or for days their milliseconds: `{}`", value * MILLIS_A_DAY);
            self.findings.warnings.push(Diagnostic::mistake(span, message).with_help(help).sure_if(self.days.has_time));
        }
    }
}
