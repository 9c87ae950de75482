//! `check` and `explain`.

use std::path::PathBuf;

use clap::Args;
use whilst::Rules;

use crate::failure::Result;
use crate::messages;
use crate::options::{SKIP_ACTIONS_HELP, stores};
use crate::output::AnswerFormat;
use crate::rules::{RuleText, census, listed};
use crate::text::counted;

#[derive(Debug, Args)]
struct RuleFile {
    /// The rule files, or folders of them
    #[arg(required = true)]
    rules: Vec<PathBuf>,
    /// Check against the types of this store
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    #[arg(long, help = SKIP_ACTIONS_HELP)]
    skip_actions: bool,
}

impl RuleFile {
    fn compile(&self) -> Result<Rules> {
        let text = RuleText::read(&self.rules, self.skip_actions)?;
        let types = self.store.as_ref().map(|path| stores().open_read_only(path)?.types());
        text.compile(types.transpose()?.unwrap_or_default())
    }
}

/// Report the errors and warnings of rule files
#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  whilst check timeout.drl\n  whilst check timeout.drl --store db\n  whilst check rules/"
)]
pub struct Check {
    #[command(flatten)]
    file: RuleFile,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let rules = self.file.compile()?;
        let warnings = counted(rules.warnings().len() as u64, "warning", "warnings");
        messages::say(format_args!("{}: {}, {warnings}", listed(&self.file.rules), census(&rules)));
        Ok(())
    }
}

/// Show how far apart a rule's events can be, what it keeps and for how long, and its plan
#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  whilst explain timeout.drl\n  whilst explain timeout.drl --format json")]
pub struct Explain {
    #[command(flatten)]
    file: RuleFile,
    /// How the answer is printed
    #[arg(long, default_value = "text")]
    format: AnswerFormat,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        self.format.print(&self.file.compile()?.explain())
    }
}
