//! Leaving out the matches that cannot be known, since retention has removed rows that would decide them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use whilst_query::{Firing, PlanOptions, Reliance, Source, reliances};

use crate::time::Period;
use crate::{Error, ErrorKind, Result, Rules, Timestamp};

/// By rule, the first instant of which it reports, if retention has set one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Known(BTreeMap<String, i64>);

impl Known {
    pub fn is_all(&self) -> bool {
        self.0.is_empty()
    }

    /// What it says of the rules that are kept, and what `later` says of the others.
    pub fn revise(&mut self, is_kept: impl Fn(&str) -> bool, later: Known) {
        self.0.retain(|rule, _| is_kept(rule));
        self.0.extend(later.0);
    }

    pub fn has(&self, firing: &Firing) -> bool {
        self.0.get(&*firing.rule).is_none_or(|&from| firing.at.as_nanos() >= from)
    }
}

/// A replay, a query or a monitor that reaches into removed time.
pub(crate) struct Gaps<'a> {
    pub rules: &'a Rules,
    pub query: Option<usize>,
    pub options: &'a PlanOptions,
    /// What it reports on.
    pub period: Period,
    /// Whether a rule that is exact at no time goes on all the same, from the end of the gap.
    pub accept: bool,
}

impl Gaps<'_> {
    /// What is known without each of these sources' rows up to a time, and what to say of that.
    pub fn judge<'s>(&self, gaps: impl IntoIterator<Item = (&'s Source, i64)>) -> Result<(Known, Vec<String>)> {
        let (mut known, mut warnings) = (Known::default(), Vec::new());
        let first = self.period.from.map_or(i64::MIN, |from| from.as_nanos());
        for (source, end) in gaps {
            let is_fact = !source.def.is_event();
            // A query takes its facts as of its end.
            if self.query.is_some() && is_fact && self.period.to.is_none_or(|to| to.as_nanos() - 1 > end) {
                continue;
            }
            let gap = gap_text(source, end);
            let mut effects = BTreeMap::<String, Vec<String>>::new();
            for (rule, Reliance { invents, reach }) in reliances(self.rules.program(), self.query, self.options, source)
            {
                let from = end.saturating_add(1).saturating_add(*reach.as_ref().unwrap_or(&0));
                let time = Timestamp::from_nanos(from);
                let effect = match reach {
                    Ok(_) if self.query.is_none() && from <= first => continue,
                    Ok(_) if invents => format!("exact from {time} on, and earlier matches are left out"),
                    Ok(_) => format!("exact from {time} on, and earlier matches may be missing"),
                    Err(_) if !invents => "the matches that have one of those rows are missing".to_owned(),
                    Err(_) if self.accept => {
                        format!("the matches before {time} are left out, and later ones may be false")
                    }
                    Err(why) => return Err(self.refuse(&gap, &rule, &why, time)),
                };
                let effect = effect
                    + if self.has_cooldown(&rule) {
                        ", except that a `@cooldown` begins anew and so may let other matches through"
                    } else {
                        ""
                    };
                if invents {
                    let start = known.0.entry(rule.to_string()).or_insert(from);
                    *start = from.max(*start);
                }
                effects.entry(effect).or_default().push(format!("{rule:?}"));
            }
            warnings
                .extend(effects.into_iter().map(|(effect, rules)| format!("{gap}; for {}: {effect}", some(&rules))));
        }
        Ok((known, warnings))
    }

    fn has_cooldown(&self, name: &str) -> bool {
        let rules = self.rules.program().rules.iter().filter(|rule| self.query.is_none() && *rule.name == *name);
        rules.flat_map(|rule| &rule.branches).any(|branch| branch.cooldown.is_some())
    }

    fn refuse(&self, gap: &str, rule: &str, why: &str, after: Timestamp) -> Error {
        let mend = match self.query {
            Some(_) => format!("Ask only about what is left (--from {after}), limit how far back it looks"),
            None => "Limit how far back it looks".to_owned(),
        };
        let message = format!(
            "{gap}, and without them {rule:?} could find false matches: {why}. \
             {mend}, or accept the gap (--accept-gap)"
        );
        Error::new(ErrorKind::Conflict, message)
    }
}

pub(crate) fn gap_text(source: &Source, end: i64) -> String {
    format!("retention has removed {} rows up to {}", source.def.name, Timestamp::from_nanos(end))
}

fn some(rules: &[String]) -> String {
    const SHOWN: usize = 5;
    match rules.split_at_checked(SHOWN) {
        Some((shown, more @ [_, ..])) => format!("{} and {} more", shown.join(", "), more.len()),
        _ => rules.join(", "),
    }
}
