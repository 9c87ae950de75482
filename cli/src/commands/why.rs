//! `why`.

use clap::Args;
use whilst::{Change, Question, RuleInfo, Timestamp};

use crate::failure::Result;
use crate::options::{assignment, time};
use crate::output::AnswerFormat;
use crate::rules::{Choice, Subject, no_match};

/// Say why a rule fired, or why it did not
///
/// For a match, it shows the events behind it, what was absent when, and the aggregates' values. Where there is none, it
/// counts what is left after each pattern and constraint, and names the nearest miss or the event that blocked it.
#[derive(Debug, Args)]
#[command(
    override_usage = "\
whilst why [OPTIONS] <STORE> <RULES>...
       whilst why [OPTIONS] <RULES>... <INPUT>...
       whilst why [OPTIONS] -e <CONDITIONS> <STORE | INPUT...>
       whilst why [OPTIONS] <STORE> --monitor <MONITOR>",
    after_help = "\
Examples:
  whilst why timeout.drl Order=orders.csv Ack=acks.csv --key id=3
  whilst why -e '$o : Order( amount > 5000 )' Order=orders.csv
  whilst why db rules.drl --rule 'Order timeout' --at 2026-03-02T09:00:42Z
  whilst why db rules.drl --seq 9 --from 2026-03-02 --to 2026-03-03
  whilst why db --monitor timeout --id 17 --format json"
)]
pub struct Why {
    /// Ask about these conditions as a query, with no rule file
    #[arg(short = 'e', value_name = "CONDITIONS", conflicts_with_all = ["rule", "query", "monitor"])]
    conditions: Option<String>,
    /// Ask about this rule, as a replay runs it [default: each rule]
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Ask about this query, or this rule as `query` runs it
    #[arg(long, value_name = "NAME", conflicts_with_all = ["rule", "monitor"])]
    query: Option<String>,
    /// Ask about the matches in which a variable or a field has this value, as in id=7 or o.id=7
    #[arg(long = "key", value_name = "NAME=VALUE", value_parser = assignment)]
    keys: Vec<(String, String)>,
    /// Ask about the event with this @seq
    #[arg(long, value_name = "N")]
    seq: Option<u64>,
    /// Ask about the matches at this instant
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with_all = ["from", "to"])]
    at: Option<Timestamp>,
    /// Ask about the monitor's match or retraction with this id
    #[arg(long, value_name = "ID", requires = "monitor")]
    #[arg(conflicts_with_all = ["rule", "keys", "seq", "at", "from", "to", "params"])]
    id: Option<u64>,
    /// Explain at most this many matches of each rule
    #[arg(long, value_name = "N", default_value_t = 3)]
    limit: u64,
    /// How the answer is printed
    #[arg(long, default_value = "text")]
    format: AnswerFormat,
    #[command(flatten)]
    subject: Subject,
}

impl Why {
    pub fn run(self) -> Result<()> {
        let opened = self.subject.open(self.conditions.as_ref())?;
        let mut question = self.subject.question(&opened)?.limit(self.limit);
        let only_queries = opened.rules.as_ref().filter(|rules| rules.iter().all(RuleInfo::is_query));
        question = match (&self.rule, &self.query, only_queries) {
            (Some(rule), ..) => question.rule(rule),
            (_, Some(query), _) => question.query(query),
            (_, _, Some(rules)) => question.query(Choice::default().pick(rules)?),
            _ => question,
        };
        question = self.keys.iter().fold(question, |question, (name, value)| question.key(name, value.as_str()));
        question = self.seq.into_iter().fold(question, Question::event);
        question = self.at.into_iter().fold(question, Question::at);
        if let Some((monitor, id)) = self.subject.monitor.as_ref().zip(self.id) {
            let change = opened.store.journal(monitor)?.changes(id.saturating_sub(1)).next().transpose()?;
            question =
                question.matches([match change.filter(|it| it.id() == id).ok_or_else(|| no_match(monitor, id))? {
                    Change::Gained(found) => found,
                    Change::Lost(retraction) => retraction.was().clone(),
                }]);
        }
        self.format.print(&question.run()?)
    }
}
