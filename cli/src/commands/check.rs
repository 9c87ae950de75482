//! `check` and `explain`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use whilst::Rules;

use super::options::stores;
use super::rule_file::RuleText;
use crate::failure::Result;
use crate::output::report::{self, counted};
use crate::output::{print_json, print_text};

#[derive(Debug, Args)]
struct Subject {
    /// The rule file
    rules: PathBuf,
    /// Check against the types of this store
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Leave every `then` part unread, so that it may hold any Java
    #[arg(long)]
    skip_actions: bool,
}

impl Subject {
    fn compile(&self) -> Result<Rules> {
        let text = RuleText::read(&self.rules, self.skip_actions)?;
        let types = self.store.as_ref().map(|path| stores().open_read_only(path)?.types());
        text.compile(types.transpose()?.unwrap_or_default())
    }
}

/// Report the errors and warnings of a rule file
#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  whilst check timeout.drl\n  whilst check timeout.drl --store db")]
pub struct Check {
    #[command(flatten)]
    subject: Subject,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let rules = self.subject.compile()?;
        let queries = rules.iter().filter(|rule| rule.is_query()).count() as u64;
        report::say(format_args!(
            "{}: {}, {}, {}",
            self.subject.rules.display(),
            counted(rules.iter().len() as u64 - queries, "rule", "rules"),
            counted(queries, "query", "queries"),
            counted(rules.warnings().len() as u64, "warning", "warnings"),
        ));
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[value(alias = "table")]
    Text,
    #[value(alias = "jsonl")]
    Json,
}

impl ReportFormat {
    pub fn print(self, report: &(impl std::fmt::Display + serde::Serialize)) -> Result<()> {
        if self == ReportFormat::Text { print_text(report) } else { print_json(report) }
    }
}

/// Show how far apart a rule's events can be, what it keeps and for how long, and its plan
#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  whilst explain timeout.drl\n  whilst explain timeout.drl --format json")]
pub struct Explain {
    #[command(flatten)]
    subject: Subject,
    /// How the report is printed
    #[arg(long, default_value = "text")]
    format: ReportFormat,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        self.format.print(&self.subject.compile()?.explain())
    }
}
