//! A row pattern's matches as events for DRL rules. To the rest of the program, the pattern inserts them.

use std::sync::Arc;

use whilst_storage::model::{Arrives, DEFAULT_STREAM, Extent, Field, FieldType, Role, TypeDef};

use crate::check::catalog::Catalog;
use crate::check::findings::Checked;
use crate::check::term::node;
use crate::diagnostic::Diagnostic;
use crate::program::{ExprKind, Rule, RuleKind, Statement, Touch, Type};
use crate::syntax::ast::{Aggregate, Condition, ConditionKind, Pattern, Source};
use crate::syntax::unsupported;

/// Gives the catalog a type with the pattern's name and columns, if a rule reads one. Each event has the time of its match.
pub fn offer_matches(rule: &mut Rule, is_view: bool, catalog: &mut Catalog<'_>) -> Checked<()> {
    let file = catalog.file;
    let is_read = file.rules.iter().any(|other| any_reads(&other.conditions, &rule.name))
        || file.windows.iter().any(|window| reads(&window.pattern, &rule.name));
    match catalog.type_id(&rule.name) {
        Some(_) if is_view => {
            return Err(Diagnostic::error(rule.span, format!("there is already a type named `{}`", rule.name))
                .with_help("give the view another name"));
        }
        None if is_read => {}
        _ => return Ok(()),
    }
    let branch = &mut rule.branches[0];
    let fields =
        rule.bindings.iter().zip(&branch.bindings).map(|(name, value)| Field::new(name, field_type(&value.ty)));
    let type_id = catalog.add_type(Arc::new(TypeDef {
        name: rule.name.to_string(),
        role: Role::Event,
        fields: fields.collect(),
        timestamp: None,
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    }));
    let event = node(ExprKind::New(type_id, branch.bindings.clone()), Type::Record(type_id), rule.span);
    branch.action.push(Statement::Insert(event, DEFAULT_STREAM.into()));
    Ok(())
}

/// A row pattern takes the rows of the log as they are stored.
pub fn refuse_touched(rules: &[Rule], catalog: &Catalog<'_>) -> Vec<Diagnostic> {
    let patterns: Vec<_> =
        rules.iter().filter(|it| it.row_pattern.is_some()).map(|it| &it.branches[0].patterns[0]).collect();
    let actors = rules.iter().filter(|rule| rule.kind == RuleKind::Rule && !patterns.is_empty());
    let touches: Vec<_> = actors.flat_map(|rule| rule.touches().into_iter().map(move |touch| (rule, touch))).collect();
    let refuse = |pattern: &crate::program::Pattern| {
        let bears = |rule: &Rule, how| how != Touch::Inserts || rule.feeds(pattern);
        let (actor, _) = touches.iter().find(|(rule, (how, of))| *of == pattern.type_id && bears(rule, *how))?;
        let name = &catalog.def(pattern.type_id).name;
        let help = format!("\"{}\" inserts, changes or deletes `{name}`; run the two apart", actor.name);
        Some(unsupported(pattern.span, "a row pattern over events that an action touches", &help))
    };
    patterns.into_iter().filter_map(refuse).collect()
}

fn field_type(ty: &Type) -> FieldType {
    match ty {
        Type::Boolean => FieldType::Boolean,
        Type::Long => FieldType::Long,
        Type::Double => FieldType::Double,
        Type::Decimal => FieldType::Decimal,
        Type::Date => FieldType::Date,
        Type::List(item) => FieldType::List(Box::new(field_type(item))),
        Type::String | Type::Record(_) => FieldType::String,
    }
}

fn any_reads(conditions: &[Condition], name: &str) -> bool {
    conditions.iter().any(|condition| match &condition.kind {
        ConditionKind::And(parts) | ConditionKind::Or(parts) | ConditionKind::Forall(parts) => any_reads(parts, name),
        ConditionKind::Not(inner) | ConditionKind::Exists(inner) => any_reads(std::slice::from_ref(inner), name),
        ConditionKind::Eval(_) => false,
        ConditionKind::Pattern(pattern) => reads(pattern, name),
        ConditionKind::Aggregate(aggregate) => any_reads(&aggregate.members, name),
    })
}

fn reads(pattern: &Pattern, name: &str) -> bool {
    let has_member = |aggregate: &Aggregate| any_reads(&aggregate.members, name);
    pattern.ty.text == name || matches!(&pattern.source, Some(Source::Aggregate(aggregate)) if has_member(aggregate))
}
