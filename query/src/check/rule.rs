//! Whole rules and queries: their parameters and branches.

use std::collections::{HashMap, HashSet};

use super::attribute::{apply_attributes, not_negative};
use super::catalog::{Catalog, repeated};
use super::episode::episodes;
use super::findings::{Checked, Findings};
use super::scope::{Checker, Origin, Stage, plain, unread_parameter};
use super::session::refuse_missed_sessions;
use super::sql::{check_select, offer_matches, refuse_touched};
use super::term::Term;
use super::way::Way;
use super::window::refuse_unlike_tumbling;
use crate::diagnostic::Diagnostic;
use crate::functions::Plugins;
use crate::limits;
use crate::program::{Branch, Episodes, Expr, Grouping, Metadata, Rule, RuleKind};
use crate::syntax::ast::{self, Attribute};
use crate::syntax::{Named, unsupported};
use crate::types::type_of;

/// The rules that are enabled and right. Each of the others adds one error.
pub fn check_rules(
    catalog: &mut Catalog<'_>,
    selects: &[Named],
    plugins: &Plugins,
    findings: &mut Findings,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Rule> {
    let file = catalog.file;
    let mut names: Vec<_> = file.rules.iter().map(|rule| &rule.name).chain(selects.iter().map(|it| &it.0)).collect();
    names.sort_by_key(|name| name.span);
    errors.extend(repeated(names, "a rule or a query").err());
    for (ty, name) in &file.globals {
        let ty = catalog.field_type(ty).map(|ty| type_of(&ty));
        findings.parameters.extend(ty.map(|ty| unread_parameter(name, ty, None)));
    }
    let mut patterns = Vec::new();
    for select in selects {
        if errors.len() < limits::ERRORS && findings.work > 0 {
            patterns.extend(check_pattern(select, selects, catalog, plugins, findings).map_err(|it| errors.push(it)));
        }
    }
    // The rules that read a wrong pattern would only give false errors.
    if patterns.len() < selects.len() {
        return patterns;
    }
    for (rule, (_, select)) in patterns.iter_mut().zip(selects) {
        errors.extend(offer_matches(rule, select.name.is_some(), catalog).err());
    }
    for declared in &file.enums {
        errors.extend(Checker::new(catalog, plugins, findings, None).enum_declaration(declared).err());
    }
    for window in file.windows.iter().map(|window| &window.pattern) {
        errors.extend(Checker::new(catalog, plugins, findings, None).window_declaration(window, None).err());
    }
    let (mut rules, mut patterns) = (Vec::new(), patterns.into_iter().peekable());
    for written in &file.rules {
        if errors.len() >= limits::ERRORS || findings.work == 0 {
            break;
        }
        rules.extend(std::iter::from_fn(|| patterns.next_if(|pattern| pattern.span < written.name.span)));
        match check_rule(written, rules.len(), catalog, plugins, findings) {
            Ok(rule) => rules.extend(rule),
            Err(error) => errors.push(error),
        }
    }
    rules.extend(patterns);
    errors.extend(refuse_touched(&rules, catalog));
    rules
}

fn check_pattern(
    (name, select): &Named,
    all: &[Named],
    catalog: &Catalog<'_>,
    plugins: &Plugins,
    findings: &mut Findings,
) -> Checked<Rule> {
    let table = &select.table;
    let is_view = |(other, select): &Named| select.name.is_some() && other.text.eq_ignore_ascii_case(&table.text);
    if catalog.type_id(&table.text).is_none() && all.iter().any(is_view) {
        return Err(unsupported(table.span, "a row pattern over a view", "a DRL rule can read the matches of a view"));
    }
    let (branch, pattern, columns) = check_select(Checker::new(catalog, plugins, findings, None), select)?;
    let (bindings, row_pattern) = (columns.into(), Some(pattern.into()));
    Ok(Rule { bindings, branches: vec![branch], row_pattern, ..blank_rule(name, RuleKind::Rule) })
}

fn blank_rule(name: &ast::Name, kind: RuleKind) -> Rule {
    Rule {
        name: name.text.as_str().into(),
        span: name.span,
        kind,
        metadata: Metadata::default(),
        salience: 0,
        no_loop: false,
        grouping: Grouping::default(),
        timer: None,
        episodes: Episodes::default(),
        bindings: [].into(),
        branches: Vec::new(),
        row_pattern: None,
    }
}

/// `index` is the place that it will have among the program's rules.
fn check_rule(
    written: &ast::Rule,
    index: usize,
    catalog: &Catalog<'_>,
    plugins: &Plugins,
    findings: &mut Findings,
) -> Checked<Option<Rule>> {
    let mut rule = Rule { metadata: Metadata::of(&written.metadata), ..blank_rule(&written.name, written.kind) };
    if written.kind == RuleKind::Rule && !apply_attributes(&mut rule, &written.defaults, &written.attributes)? {
        return Ok(None);
    }
    if written.kind == RuleKind::Query && written.conditions.is_empty() {
        return Err(Diagnostic::error(rule.span, "a query needs a condition"));
    }
    let mut variables: Vec<Vec<(String, Expr)>> = Vec::new();
    for way in catalog.ways(&catalog.conditions_of(written)?, 0)? {
        let (branch, bound) = Checker::new(catalog, plugins, findings, Some(written)).branch(written, index, &way)?;
        rule.branches.push(branch);
        variables.push(bound);
    }
    let mut names: Vec<String> = variables[0].iter().map(|(name, _)| name.clone()).collect();
    for bound in &variables[1..] {
        let bound: HashSet<&String> = bound.iter().map(|(name, _)| name).collect();
        names.retain(|name| bound.contains(name));
    }
    for (branch, bound) in rule.branches.iter_mut().zip(variables) {
        let mut bound: HashMap<String, Expr> = bound.into_iter().collect();
        branch.bindings = names.iter().filter_map(|name| bound.remove(name)).collect();
    }
    rule.bindings = names.into();
    rule.episodes = episodes(&rule, &written.attributes)?;
    refuse_unlike_tumbling(&rule)?;
    refuse_missed_sessions(&rule)?;
    Ok(Some(rule))
}

impl Checker<'_> {
    /// A branch without its bindings, and the variables that it could report.
    fn branch(mut self, written: &ast::Rule, index: usize, way: &Way<'_>) -> Checked<(Branch, Vec<(String, Expr)>)> {
        for (ty, name) in &written.parameters {
            let (ty, enumeration) = self.catalog.value_type(&self.catalog.field_type(ty)?);
            let term = Term { enumeration, ..self.parameter(name, ty, Some(index), name.span).into() };
            self.bind(name, term, Origin::Parameter)?;
        }
        let conditions = self.conjunction(way)?;
        self.refuse_stray_sessions(&conditions)?;
        // The time analysis is cubic in the patterns of a branch.
        self.spend(self.patterns.len().pow(3) / 4, written.name.span)?;
        let bound = self.variables.iter().filter(|variable| variable.origin == Origin::Condition);
        let bound = bound.map(|variable| (plain(&variable.name).to_owned(), variable.term.expr.clone())).collect();
        self.stage = Stage::Action;
        let (mut once, mut cooldown) = (None, None);
        for attribute in &written.attributes {
            match attribute {
                Attribute::Once(key) => once = Some(self.episode_key(key)?),
                Attribute::Cooldown(length, key) => cooldown = Some((not_negative(length)?, self.episode_key(key)?)),
                _ => {}
            }
        }
        let dialect = |it: &Attribute| if let Attribute::Dialect { is_mvel } = it { Some(*is_mvel) } else { None };
        self.divides_as_java = written.defaults.iter().chain(&written.attributes).rev().find_map(dialect) != Some(true);
        let action = self.action(&written.action)?;
        self.judge_days();
        for part in once.iter().chain(cooldown.iter().map(|(_, key)| key)).flatten() {
            self.refuse_quotient(part, None);
        }
        let Checker { patterns, locals, .. } = self;
        Ok((Branch { patterns, locals, conditions, bindings: Vec::new(), once, cooldown, action }, bound))
    }

    fn episode_key(&mut self, written: &[ast::Expr]) -> Checked<Vec<Expr>> {
        self.exprs(written)?.into_iter().map(|part| self.key(part)).collect()
    }
}
