//! `report`.

mod histogram;
mod page;
mod sample;

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::ops::RangeBounds;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use whilst::{Match, Question, RuleInfo, Summary, Timestamp};

use crate::failure::{Failure, Result, Status};
use crate::input::check_output;
use crate::messages;
use crate::options::time;
use crate::progress::Progress;
use crate::rules::{Opened, Subject, no_match};
use crate::text::counted;
use histogram::Histogram;
use sample::{Choice, Sample};

/// Write one HTML page: the matches over time, and a timeline of the events behind each
///
/// The page stands alone, and uses no network. It counts every match, and has the details of some of each rule.
#[derive(Debug, Args)]
#[command(
    override_usage = "\
whilst report [OPTIONS] <STORE> <RULES>...
       whilst report [OPTIONS] <RULES>... <INPUT>...
       whilst report [OPTIONS] -e <CONDITIONS> <STORE | INPUT...>
       whilst report [OPTIONS] <STORE> --monitor <MONITOR>",
    after_help = "\
Examples:
  whilst report timeout.drl Order=orders.csv Ack=acks.csv -o report.html
  whilst report db timeout.drl --from 2026-03-02 --at 2026-03-02T09:02:00Z -o report.html
  whilst report db --monitor timeout --id 17 > report.html"
)]
pub struct Report {
    /// Show the matches of these conditions as a query, with no rule file
    #[arg(short = 'e', value_name = "CONDITIONS", conflicts_with = "monitor")]
    conditions: Option<String>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Open the page on the first match at or after this time [default: the first match]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// Open the page on the monitor's match with this id
    #[arg(long, value_name = "ID", requires = "monitor", conflicts_with = "at")]
    id: Option<u64>,
    /// List this many matches of each rule, around the one that the page opens on
    #[arg(long, value_name = "N", default_value = "100")]
    limit: NonZeroUsize,
    #[command(flatten)]
    subject: Subject,
}

impl Report {
    pub fn run(self) -> Result<()> {
        if self.output.is_none() && io::stdout().is_terminal() {
            return Err(Failure::usage("the report is a web page; name a file for it, as in `-o report.html`"));
        }
        self.output.iter().try_for_each(|path| check_output(path, &self.subject.paths()))?;
        let opened = self.subject.open(self.conditions.as_ref())?;
        let choice = self.id.map(Choice::Id).or(self.at.map(Choice::At)).unwrap_or(Choice::First);
        let (mut histogram, mut sample) = (Histogram::default(), Sample::new(choice, self.limit.get()));
        let replayed = opened.rules.iter().filter(|_| self.subject.monitor.is_none()).flat_map(|rules| rules.iter());
        replayed
            .filter(|rule| rule.is_query() == self.conditions.is_some())
            .for_each(|rule| _ = histogram.rule(rule.name()));
        let summary = self.each_match(&opened, |found| {
            let rule = histogram.add(found.rule(), found.at());
            sample.offer(rule, found);
        })?;
        Progress::clear();
        let (chosen, listed) = sample.finish();
        match (&chosen, self.subject.monitor.as_ref().zip(self.id), self.at) {
            (None, Some((monitor, id)), _) => return Err(no_match(monitor, id)),
            (None, _, Some(at)) => return Err(Failure::usage(format!("no match is at or after {at}"))),
            _ => {}
        }
        let counts = format!("matched {}, listed {}", histogram.total(), listed.len());
        let warnings = summary.as_ref().map(|summary| summary.warnings.clone()).unwrap_or_default();
        let question = self.query(&opened).into_iter().fold(self.subject.question(&opened)?, Question::query);
        let html = page::render(json!({
            "title": self.conditions.as_ref().map_or_else(|| self.subject.title(), |_| "Query".to_owned()),
            "pending": summary.map(|summary| summary.pending),
            "warnings": warnings,
            "chosen": chosen.map(|found| json!({"rule": found.rule(), "at": found.at(), "id": found.id()})),
            "histogram": histogram.to_json(),
            "why": question.matches(listed).run()?,
        }));
        self.write(&html)?;
        warnings.iter().for_each(messages::warn);
        messages::say(format_args!("{counts}; wrote {}", counted(html.len() as u64, "byte", "bytes")));
        Ok(())
    }

    fn query<'o>(&self, opened: &'o Opened) -> Option<&'o str> {
        self.conditions.as_ref().and(opened.rules.as_ref()?.iter().next()).map(RuleInfo::name)
    }

    /// A replay or a query has a summary.
    fn each_match(&self, opened: &Opened, mut visit: impl FnMut(Match)) -> Result<Option<Summary>> {
        let (Subject { range, evaluation, monitor, drain, .. }, store) = (&self.subject, &opened.store);
        let range = range.bounds()?;
        let (None, Some(rules)) = (monitor, &opened.rules) else {
            for found in store.journal(monitor.as_deref().unwrap_or_default())?.matches(0) {
                Some(found?).into_iter().filter(|found| range.contains(&found.at())).for_each(&mut visit);
            }
            return Ok(None);
        };
        let progress = Progress::new("running");
        let run = self.query(opened).map_or_else(|| store.replay(rules), |name| store.query(rules, name));
        let run = evaluation.apply(run).range(range).drain(*drain).accept_gap(self.subject.accept_gap);
        let mut matches = run.on_progress(move |done, all| progress.show(done, all)).run()?;
        matches.try_for_each(|found| found.map(&mut visit))?;
        Ok(Some(matches.summary()))
    }

    fn write(&self, html: &str) -> Result<()> {
        let Some(path) = &self.output else { return io::stdout().write_all(html.as_bytes()).map_err(Failure::output) };
        let refuse = |error| Failure::new(Status::Store, format!("cannot write {}: {error}", path.display()));
        std::fs::write(path, html).map_err(refuse)
    }
}
