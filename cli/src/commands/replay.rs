//! `replay` and `query`, and the running of rules over a store that they share with `run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use whilst::{Matches, RuleInfo, Rules, Run, Summary};

use super::diff::{Change, Comparison};
use super::options::{Evaluation, Range, stores};
use super::rule_file::RuleText;
use crate::failure::{Failure, Result};
use crate::output::report::{self, Progress, counted};
use crate::output::{Printer, Printing, print_text};

/// Run rules over the stored events as if they were arriving, and print each firing
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst replay db timeout.drl
  whilst replay db timeout.drl --from 2026-01-05 --to 2026-01-06 --count
  whilst replay db timeout.drl --diff yesterday/timeout.drl
  whilst replay db timeout.drl --speed 60")]
pub struct Replay {
    /// The store's folder
    store: PathBuf,
    /// The rule file
    rules: PathBuf,
    /// Print matches at this many times the pace of event time, from the first one on
    #[arg(long, value_name = "FACTOR", value_parser = speed, conflicts_with = "count")]
    speed: Option<f64>,
    /// Print only the matches that are gained or lost since this older rule file
    #[arg(long, value_name = "OLD_RULES", conflicts_with_all = ["speed", "limit", "stats"])]
    diff: Option<PathBuf>,
    /// Use a monitor's clock, and leave out the events that came too late for it
    #[arg(long, value_name = "MONITOR")]
    as_seen_by: Option<String>,
    #[command(flatten)]
    running: Running,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('x').parse().ok().filter(|speed| *speed > 0.0).ok_or("expected a number above 0, such as 60")
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let text = RuleText::read(&self.rules, self.running.evaluation.skip_actions)?;
        let store = stores().open_read_only(&self.store)?;
        let rules = text.compile(store.types()?)?;
        if rules.iter().all(RuleInfo::is_query) {
            report::warn(format_args!("{} has no rule; `whilst query` runs a query", self.rules.display()));
        }
        let replay = |rules| self.as_seen_by.as_deref().into_iter().fold(store.replay(rules), Run::as_seen_by);
        let Some(old) = &self.diff else { return self.running.report(replay(&rules), &rules, None, self.speed) };
        let old = RuleText::read(old, self.running.evaluation.skip_actions)?.compile(store.types()?)?;
        self.running.report_differences(Comparison::new(&old, &rules), replay(&old), replay(&rules))
    }
}

/// Find every match of a query among the stored events, with hindsight
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst query db -e 'Order( amount > 100, $id : id )' --limit 10
  whilst query db shop.drl --query 'Orders of' --param customer=ann
  whilst query db timeout.drl --rule 'Order timeout' --count")]
pub struct Query {
    /// The store's folder
    store: PathBuf,
    /// The rule file
    #[arg(required_unless_present = "conditions", conflicts_with = "conditions")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    running: Running,
}

impl Query {
    pub fn run(self) -> Result<()> {
        let text = match &self.rules {
            Some(path) => RuleText::read(path, self.running.evaluation.skip_actions)?,
            None => RuleText::conditions(self.choice.conditions.clone().unwrap_or_default()),
        };
        let store = stores().open_read_only(&self.store)?;
        let rules = text.compile(store.types()?)?;
        let name = self.choice.pick(&rules)?;
        self.running.report(store.query(&rules, name), &rules, Some(name), None)
    }
}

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
            _ if choices.is_empty() => "the file has no rule and no query".to_owned(),
            Some(name) => format!("nothing is named {name:?}; choose from:{choices}"),
            None => format!("say which to run:{choices}"),
        }))
    }
}

#[derive(Debug, Args)]
pub struct Running {
    #[command(flatten)]
    range: Range,
    /// Take the log as complete, and decide what waits for a deadline beyond its end
    #[arg(long)]
    drain: bool,
    /// Print only the number of matches
    #[arg(long)]
    count: bool,
    /// Stop after this many matches
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Use at most this many threads; the output is the same [default: one for each core; with --max-memory, 1]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print the closing summary as JSON, with the peak size of the rules' state
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    pub evaluation: Evaluation,
}

impl Running {
    /// Runs it, and prints its matches and a summary.
    pub fn report(&self, run: Run, rules: &Rules, query: Option<&str>, speed: Option<f64>) -> Result<()> {
        let run = self.configure(run)?;
        let summary = if self.count {
            let summary = run.count()?;
            print_text(summary.matched)?;
            summary
        } else {
            let (printer, mut matches) = (Printer::new(&self.printing), run.run()?);
            match speed {
                Some(speed) => print_paced(printer, &mut matches, speed)?,
                None => printer.print_all(&mut matches, columns(rules, query))?,
            }
            let summary = matches.summary();
            if query.is_some() && summary.matched > 0 && rules.iter().all(|rule| rule.bindings().is_empty()) {
                report::note(
                    "only variables are printed; bind an event as in `$e : Type( … )`, or a field as in `$x : field`",
                );
            }
            summary
        };
        Progress::clear();
        summary.warnings.iter().for_each(report::warn);
        if self.stats {
            let Summary { read, matched, pending, peak_state_bytes, .. } = summary;
            report::say(
                json!({"read": read, "matched": matched, "pending": pending, "peak_state_bytes": peak_state_bytes}),
            );
            return Ok(());
        }
        let hint = if summary.pending > 0 { " (--drain decides what waits beyond the last event)" } else { "" };
        report::say(format_args!("{}{hint}", describe(&summary)));
        if summary.matched == 0 && self.limit != Some(0) && rules.iter().any(|rule| query.is_some() || !rule.is_query())
        {
            super::why::point_to(query);
        }
        Ok(())
    }

    fn report_differences(&self, mut comparison: Comparison, old: Run, new: Run) -> Result<()> {
        let (mut old, mut new) = (self.configure(old)?.on_progress(|_, _| {}).run()?, self.configure(new)?.run()?);
        let differences = comparison.run(&mut old, &mut new)?;
        if self.count {
            print_text(differences.len())?;
        } else {
            let columns = ["change", "rule", "at"].map(str::to_owned).into();
            Printer::new(&self.printing).print_all(differences.iter().map(Ok), columns)?;
        }
        Progress::clear();
        let (old, new) = (old.summary(), new.summary());
        new.warnings.iter().for_each(report::warn);
        let gained = differences.iter().filter(|difference| difference.change == Change::Gained).count();
        report::say(format_args!(
            "gained {gained}, lost {}, unchanged {}, at another time {}; pending {}, and {} before",
            differences.len() - gained,
            comparison.unchanged,
            comparison.moved,
            new.pending,
            old.pending,
        ));
        Ok(())
    }

    fn configure(&self, run: Run) -> Result<Run> {
        let progress = Progress::new("running");
        // A limit on memory holds for each thread, so the default would multiply it.
        let cores = || thread::available_parallelism().ok().filter(|_| self.evaluation.max_memory.is_none());
        let threads = self.threads.or_else(cores).map_or(1, NonZeroUsize::get);
        let mut run = run.range(self.range.bounds()?).drain(self.drain).threads(threads);
        run = self.evaluation.params.iter().fold(run, |run, (name, value)| run.param(name, value.as_str()));
        run = self.limit.into_iter().fold(run, Run::limit);
        run = self.evaluation.max_memory.into_iter().fold(run, Run::max_memory);
        Ok(run.on_progress(move |done, total| progress.show(done, total)))
    }
}

pub fn describe(summary: &Summary) -> String {
    format!("read {}, matched {}, pending {}", counted(summary.read, "row", "rows"), summary.matched, summary.pending)
}

/// The header for when there is no match to take one from.
fn columns(rules: &Rules, query: Option<&str>) -> Vec<String> {
    let running = rules.iter().filter(|rule| query.map_or(!rule.is_query(), |name| rule.name() == name));
    let mut columns = vec!["rule".to_owned(), "at".to_owned()];
    for name in running.flat_map(RuleInfo::bindings) {
        if !columns.contains(name) {
            columns.push(name.clone());
        }
    }
    columns
}

fn print_paced(mut printer: Printer, matches: &mut Matches, speed: f64) -> Result<()> {
    let mut origin = None;
    for found in matches {
        let found = found?;
        let (first, started) = *origin.get_or_insert_with(|| (found.at(), Instant::now()));
        let seconds = found.at().as_nanos().saturating_sub(first.as_nanos()).max(0) as f64 / 1e9 / speed;
        let wait = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).saturating_sub(started.elapsed());
        if !wait.is_zero() {
            printer.flush()?;
            thread::sleep(wait);
        }
        printer.print(&found)?;
    }
    printer.flush()
}
