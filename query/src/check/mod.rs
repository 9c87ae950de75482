//! From rule text to a typed [`Program`].
//!
//! The declarations become a catalog first. Each rule is then spelled out into one branch for every way through its
//! `or`s, and each branch is checked on its own, from left to right. A rule's first error ends its check; the other
//! rules are still looked at.

mod action;
mod addition;
mod aggregate;
mod annotation;
mod arithmetic;
mod attribute;
mod builtins;
mod call;
mod catalog;
mod class;
mod command;
mod condition;
mod convert;
mod days;
mod decimal;
mod declaration;
mod enumeration;
mod episode;
mod expr;
mod findings;
mod focus;
mod format;
mod formula;
mod function;
mod handle;
mod java_names;
mod java_time;
mod lineage;
mod loops;
mod map;
mod matching;
mod method;
mod nesting;
mod object;
mod output;
mod pattern;
mod place;
mod quotient;
mod relation;
mod rule;
mod scope;
mod session;
mod setter;
mod shapes;
mod sql;
mod statics;
mod temporal;
mod term;
mod warnings;
mod way;
mod window;

use std::sync::Arc;

use catalog::Catalog;
use findings::Findings;
pub(crate) use formula::check_formula;
use whilst_storage::model::TypeDef;

use crate::diagnostic::{Diagnostic, in_source_order};
use crate::functions::Plugins;
use crate::limits;
use crate::program::{Program, RuleKind, Tuning};
use crate::syntax::{self, Named, ast};
pub use crate::syntax::{parse_duration, show_duration};

/// What rule text is checked against.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The store's types. A `declare` of one of these is a view of it.
    pub stored: Vec<Arc<TypeDef>>,
    pub plugins: Plugins,
    /// Leaves every `then` part unread, so that it may hold any Java.
    pub skip_actions: bool,
    /// The agenda groups that have the focus throughout, in the order of their turns.
    pub focus: Vec<String>,
    pub tuning: Tuning,
}

/// Checks a whole rule file. A stored `long` field stays one, even where the file declares it as `double`.
pub fn check_file(text: &str, environment: &Environment) -> Result<Program, Vec<Diagnostic>> {
    check_files(text, &[], &[], environment)
}

/// Checks several files as one. `starts` has the place in the text of each after the first. A file is SQL if it begins so,
/// or if its name ends in `.sql`.
pub fn check_files(
    text: &str,
    starts: &[usize],
    names: &[String],
    environment: &Environment,
) -> Result<Program, Vec<Diagnostic>> {
    let (file, selects, errors) = syntax::parse_files(text, (starts, names), environment.skip_actions);
    check((&file, &selects), errors, text, environment)
}

/// Checks bare conditions, or a `SELECT`, as one query, named `query`.
pub fn check_conditions(text: &str, environment: &Environment) -> Result<Program, Vec<Diagnostic>> {
    if syntax::sql::is_sql(text) {
        let mut program = check_files(text, &[], &["query".to_owned()], environment)?;
        program.rules.iter_mut().for_each(|rule| rule.kind = RuleKind::Query);
        return Ok(program);
    }
    let file = syntax::parse_conditions(text).map_err(|error| vec![error])?;
    check((&file, &[]), Vec::new(), text, environment)
}

fn check(
    (file, selects): (&ast::File, &[Named]),
    mut errors: Vec<Diagnostic>,
    text: &str,
    environment: &Environment,
) -> Result<Program, Vec<Diagnostic>> {
    if file.incomplete {
        return Err(first_few(errors));
    }
    let mut findings = Findings::new(text.len());
    findings.warnings.clone_from(&file.warnings);
    let mut catalog = match Catalog::new(file, &environment.stored, &mut findings) {
        Ok(catalog) => catalog,
        Err(more) => return Err(first_few([errors, more].concat())),
    };
    let mut rules = rule::check_rules(&mut catalog, selects, &environment.plugins, &mut findings, &mut errors);
    let agenda_groups = focus::resolve(&mut rules, (file, &environment.focus), &mut findings.warnings, &mut errors);
    if !errors.is_empty() {
        return Err(first_few(errors));
    }
    let declared = catalog.types.iter().filter_map(|entry| entry.evolved.clone()).collect();
    let types: Vec<_> = catalog.types.into_iter().map(|entry| entry.view).collect();
    object::refuse_changed_originals(&findings.by_value, &rules, &types).map_err(|error| vec![error])?;
    findings.warnings.extend(rules.iter().flat_map(|rule| warnings::of_rule(rule, &types)));
    setter::keep_quiet_changes(&mut rules, &types);
    findings.warnings.extend(setter::unseen_changes(&rules));
    findings.warnings.extend(shapes::missed_arrays(&rules, &types));
    findings.warnings.extend(output::unchanged_globals(&rules, &findings.parameters));
    Ok(Program {
        tuning: environment.tuning,
        numbered: findings.numbered.iter().map(|&id| Arc::clone(&catalog.enums[id])).collect(),
        types,
        declared,
        rules,
        agenda_groups,
        parameters: findings.parameters,
        warnings: in_source_order(findings.warnings),
    })
}

fn first_few(errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    in_source_order(errors).into_iter().take(limits::ERRORS).collect()
}
