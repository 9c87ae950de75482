//! Whole rules and queries: their attributes, parameters and branches.

use std::collections::HashSet;

use croner::parser::CronParser;
use jiff::tz::TimeZone;

use super::Checked;
use super::annotation::zone_named;
use super::catalog::{Catalog, repeated};
use super::condition::{Way, ways};
use super::scope::{Checker, Findings, Origin, Stage, plain, unread_parameter};
use super::term::Term;
use super::window::{batches_differ, unlike_batches};
use crate::diagnostic::Diagnostic;
use crate::functions::Plugins;
use crate::limits;
use crate::program::{Branch, Expr, Rule, RuleKind, Timer, Window};
use crate::syntax::ast::{self, Attribute, Duration, Name};

/// The rules that are enabled and right. Each of the others adds one error.
pub fn check_rules(
    catalog: &Catalog<'_>,
    plugins: &Plugins,
    findings: &mut Findings,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Rule> {
    let file = catalog.file;
    errors.extend(repeated(file.rules.iter().map(|rule| &rule.name), "a rule or a query").err());
    for (ty, name) in &file.globals {
        let ty = catalog.field_type(ty).map(|ty| catalog.value_type(&ty).0);
        findings.parameters.extend(ty.map(|ty| unread_parameter(name, ty, None)));
    }
    for (_, window) in &file.windows {
        errors.extend(Checker::new(catalog, plugins, findings, None).window_declaration(window).err());
    }
    let mut rules = Vec::new();
    for written in &file.rules {
        if errors.len() >= limits::ERRORS || findings.work == 0 {
            break;
        }
        match check_rule(written, rules.len(), catalog, plugins, findings) {
            Ok(rule) => rules.extend(rule),
            Err(error) => errors.push(error),
        }
    }
    rules
}

/// `index` is the place that it will have among the program's rules.
fn check_rule(
    written: &ast::Rule,
    index: usize,
    catalog: &Catalog<'_>,
    plugins: &Plugins,
    findings: &mut Findings,
) -> Checked<Option<Rule>> {
    let mut rule = Rule {
        name: written.name.text.as_str().into(),
        span: written.name.span,
        kind: written.kind,
        salience: 0,
        no_loop: false,
        timer: None,
        bindings: [].into(),
        branches: Vec::new(),
    };
    if written.kind == RuleKind::Rule && !apply_attributes(&mut rule, &catalog.file.attributes, &written.attributes)? {
        return Ok(None);
    }
    if written.kind == RuleKind::Query && written.conditions.is_empty() {
        return Err(Diagnostic::error(rule.span, "a query needs a condition"));
    }
    let mut variables: Vec<Vec<(String, Expr)>> = Vec::new();
    for way in ways(&written.conditions)? {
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
        let mut bound: std::collections::HashMap<String, Expr> = bound.into_iter().collect();
        branch.bindings = names.iter().filter_map(|name| bound.remove(name)).collect();
    }
    rule.bindings = names.into();
    refuse_unlike_batches(&rule)?;
    Ok(Some(rule))
}

/// Gives whether the rule is enabled. Its own attributes override the file's.
fn apply_attributes(rule: &mut Rule, of_file: &[Attribute], own: &[Attribute]) -> Checked<bool> {
    let count = |is_it: fn(&Attribute) -> bool| own.iter().filter(|attribute| is_it(attribute)).count();
    for (count, what) in [
        (count(|a| matches!(a, Attribute::Interval { .. } | Attribute::Cron { .. })), "timer"),
        (count(|a| matches!(a, Attribute::Once(_))), "`@once`"),
        (count(|a| matches!(a, Attribute::Cooldown(..))), "`@cooldown`"),
    ] {
        if count > 1 {
            return Err(
                Diagnostic::error(rule.span, format!("this rule has more than one {what}")).with_help("keep one")
            );
        }
    }
    let mut enabled = true;
    for attribute in of_file.iter().chain(own) {
        match attribute {
            Attribute::Salience(salience) => rule.salience = *salience,
            Attribute::NoLoop(on) => rule.no_loop = *on,
            Attribute::Enabled(on) => enabled = *on,
            Attribute::Interval { delay, period } => {
                // As in Drools, a period of zero is none.
                let period = period.as_ref().map(not_negative).transpose()?.filter(|nanos| *nanos > 0);
                rule.timer = Some(Timer::Interval { delay: not_negative(delay)?, period });
            }
            Attribute::Cron { schedule, zone } => rule.timer = Some(cron(schedule, zone.as_ref())?),
            Attribute::Once(_) | Attribute::Cooldown(..) => {}
        }
    }
    Ok(enabled)
}

fn not_negative(duration: &Duration) -> Checked<i64> {
    if duration.nanos < 0 {
        return Err(Diagnostic::error(duration.span, "this duration cannot be negative"));
    }
    Ok(duration.nanos)
}

/// Five fields are Unix cron. Six or seven are Quartz, which Drools uses: seconds come first, and Sunday is 1.
fn cron(schedule: &Name, zone: Option<&Name>) -> Checked<Timer> {
    let is_quartz = schedule.text.split_whitespace().count() > 5;
    let parser = CronParser::builder().alternative_weekdays(is_quartz).sloppy_ranges(true).build();
    let parsed = match schedule.text.is_ascii() {
        true => parser.parse(&schedule.text).map_err(|error| error.to_string()),
        false => Err("it has a character that is not ASCII".to_owned()),
    };
    let parsed = parsed.map_err(|reason| {
        Diagnostic::error(schedule.span, format!("this cron expression is wrong: {reason}"))
            .with_help("the fields are second, minute, hour, day, month and weekday, as in `0 0/15 * * * ?`")
    })?;
    Ok(Timer::Cron { schedule: Box::new(parsed), zone: zone.map_or(Ok(TimeZone::UTC), zone_named)? })
}

fn refuse_unlike_batches(rule: &Rule) -> Checked<()> {
    let patterns = rule.branches.iter().flat_map(|branch| &branch.patterns);
    let windows = patterns.flat_map(|pattern| pattern.windows.iter().map(|window| (window, pattern.span)));
    let mut batches = windows.filter(|(window, _)| matches!(window, Window::Batch { .. }));
    let Some((first, _)) = batches.next() else { return Ok(()) };
    batches.find(|(other, _)| batches_differ(first, other)).map_or(Ok(()), |(_, span)| Err(unlike_batches(span)))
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
        let action = self.action(&written.action)?;
        let Checker { patterns, locals, .. } = self;
        Ok((Branch { patterns, locals, conditions, bindings: Vec::new(), once, cooldown, action }, bound))
    }

    fn episode_key(&mut self, written: &[ast::Expr]) -> Checked<Vec<Expr>> {
        self.exprs(written)?.into_iter().map(|part| self.key(part)).collect()
    }
}
