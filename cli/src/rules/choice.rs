//! Picking the one query of a rule file that is meant.

use clap::Args;
use whilst::{RuleInfo, Rules};

use crate::failure::{Failure, Result};

/// Which query to run.
#[derive(Debug, Default, Args)]
#[group(multiple = false)]
pub struct Choice {
    /// Run these conditions as a query, with no rule file
    #[arg(short = 'e', value_name = "CONDITIONS")]
    pub conditions: Option<String>,
    /// Run the query of this name
    #[arg(long, value_name = "NAME")]
    query: Option<String>,
    /// Run the conditions of this rule as a query
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
}

impl Choice {
    pub fn is_given(&self) -> bool {
        self.query.is_some() || self.rule.is_some()
    }

    /// The one that is named, or else the only query, or else the only rule.
    pub fn pick<'a>(&self, rules: &'a Rules) -> Result<&'a str> {
        let named = self.query.as_ref().or(self.rule.as_ref());
        let has_query = rules.iter().any(RuleInfo::is_query);
        let fits = |rule: &RuleInfo<'_>| named.map_or(rule.is_query() == has_query, |name| rule.name() == name);
        if let [only] = rules.iter().filter(fits).collect::<Vec<_>>()[..] {
            return Ok(only.name());
        }
        let flag =
            |rule: RuleInfo<'_>| format!("\n  --{} {:?}", if rule.is_query() { "query" } else { "rule" }, rule.name());
        let choices: String = rules.iter().map(flag).collect();
        Err(Failure::usage(match named {
            _ if choices.is_empty() => "the file has no enabled rule, and no query".to_owned(),
            Some(name) => format!("nothing is named {name:?}; choose from:{choices}"),
            None => format!("say which to run:{choices}"),
        }))
    }
}
