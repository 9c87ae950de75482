//! `why`, and the command line that an empty result points to.

use std::borrow::Cow;
use std::path::Path;

use clap::{Args, CommandFactory};
use whilst::{Question, RuleInfo, Timestamp};

use super::Whilst;
use super::check::ReportFormat;
use super::options::assignment;
use super::replay::Choice;
use super::subject::Subject;
use crate::failure::{Failure, Result};
use crate::input::{Spec, parse_time};
use crate::output::report;

/// Say why a rule fired, or why it did not
///
/// For a match, it shows the events behind it, what was absent when, and the aggregates' values. Where there is none, it
/// counts what is left after each pattern and constraint, and names the nearest miss or the event that blocked it.
#[derive(Debug, Args)]
#[command(
    override_usage = "\
whilst why [OPTIONS] <STORE> <RULES>
       whilst why [OPTIONS] <RULES> <INPUT>...
       whilst why [OPTIONS] -e <CONDITIONS> <STORE | INPUT...>
       whilst why [OPTIONS] <STORE> --monitor <NAME>",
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
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with_all = ["from", "to"])]
    at: Option<Timestamp>,
    /// Ask about the monitor's match with this id
    #[arg(long, value_name = "ID", requires = "monitor")]
    #[arg(conflicts_with_all = ["rule", "keys", "seq", "at", "from", "to", "params"])]
    id: Option<u64>,
    /// Explain at most this many matches of each rule
    #[arg(long, value_name = "N", default_value_t = 3)]
    limit: usize,
    /// How the answer is printed
    #[arg(long, default_value = "text")]
    format: ReportFormat,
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
            let found = opened.store.journal(monitor)?.matches(id.saturating_sub(1)).next().transpose()?;
            question = question
                .matches([found.filter(|found| found.id() == Some(id)).ok_or_else(|| no_match(monitor, id))?]);
        }
        self.format.print(&question.run()?)
    }
}

pub fn no_match(monitor: &str, id: u64) -> Failure {
    Failure::usage(format!("the monitor {monitor:?} has no match {id}; `whilst matches` lists those that it has"))
}

/// After `run`, `query` or `replay` has found nothing, gives the same command line as a question.
pub fn point_to(query: Option<&str>) {
    if super::shell::is_job() {
        return report::note(".why says why nothing matched");
    }
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some((line, reads_pipe)) = question_like(&words, query) {
        let again = if reads_pipe { " give the same input to" } else { "" };
        report::note(format_args!(
            "to see why nothing matched,{again}{}:\n  {line}",
            if reads_pipe { "" } else { " run" }
        ));
    }
}

/// Also says whether an input cannot be read twice.
fn question_like(words: &[String], query: Option<&str>) -> Option<(String, bool)> {
    let mut whilst = Whilst::command();
    whilst.build();
    let [program, name, rest @ ..] = words else { return None };
    let name = Some(name).filter(|name| ["run", "query", "replay"].contains(&name.as_str()))?;
    let (command, why) = (whilst.find_subcommand(name)?, whilst.find_subcommand("why")?);
    let given = whilst.clone().try_get_matches_from(words).ok()?;
    let given = given.subcommand_matches(name)?;
    let values = |id: &str| {
        let values = given.try_get_raw(id).ok().flatten().into_iter().flatten();
        values.map(|value| value.to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    let (mut paths, mut options) = (Vec::new(), Vec::new());
    for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
        let id = argument.get_id().as_str();
        let long = match argument.get_long() {
            _ if given.value_source(id) != Some(clap::parser::ValueSource::CommandLine) => continue,
            _ if argument.is_positional() => {
                paths.extend(values(id));
                continue;
            }
            Some("as-seen-by") => "monitor",
            Some("limit" | "format" | "rule" | "query") => continue,
            Some(long) if why.get_arguments().any(|known| known.get_long() == Some(long)) => long,
            Some(_) => continue,
            None => "",
        };
        for value in values(id) {
            options.push(match long {
                "" => format!("-e {}", quoted(&value)),
                _ if !argument.get_action().takes_values() => format!("--{long}"),
                _ if value.starts_with('-') => format!("--{long}={}", quoted(&value)),
                _ => format!("--{long} {}", quoted(&value)),
            });
        }
    }
    let has_conditions = !values("conditions").is_empty();
    options.extend(query.filter(|_| !has_conditions).map(|query| format!("--query={}", quoted(query))));
    if name == "run" && !values("store").is_empty() {
        paths.truncate(usize::from(!has_conditions));
        paths.splice(..0, values("store"));
    }
    let is_pipe =
        |path: &String| !Path::new(path).is_dir() && Spec::from(std::ffi::OsString::from(path)).size().is_none();
    let reads_pipe = paths.iter().any(is_pipe);
    let dashes = rest.iter().any(|word| word == "--").then(|| "--".to_owned());
    let paths = paths.iter().map(|path| quoted(path).into_owned());
    let tail: Vec<_> = if dashes.is_some() {
        options.into_iter().chain(dashes).chain(paths).collect()
    } else {
        paths.chain(options).collect()
    };
    Some((format!("{} why {}", quoted(program), tail.join(" ")), reads_pipe))
}

/// One word of a POSIX shell. What could steer a terminal is spelled so that the shell puts it back.
pub fn quoted(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./:@,%".contains(c)) {
        return word.into();
    }
    let spell = |c: char| match c.to_string() {
        _ if c == '\'' => r"'\''".to_owned(),
        text if c == '\n' || report::harmless(&text) == text => text,
        text => format!("'\"$(printf '{}')\"'", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>()),
    };
    format!("'{}'", word.chars().map(spell).collect::<String>()).into()
}
