//! `monitor`.

mod reload;
mod watch;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, Args};
use reload::Reloader;
use watch::Watch;
use whilst::{Clock, ErrorKind, MonitorBuilder, Start, Store};

use crate::failure::{Failure, Result};
use crate::input::{Inputs, Loading, Spec, parse_time, store_mended};
use crate::interrupt::{Hangup, Interrupt};
use crate::options::{Evaluation, INPUT_HELP, duration};
use crate::output::{Delivery, Printing};
use crate::rules::{Destination, RuleText, is_rules, warn_if_only_queries};

/// Run rules live: append the inputs as they come, and print each match once it is durable
///
/// If a late event undoes a match, it prints a retraction: a line with "retracts" and no "bindings".
///
/// It ends when the inputs and the log are used up, unless it follows them. Running the same command again is the whole
/// recovery procedure. Options that are left out keep their stored values. SIGHUP reloads the rules; if they are
/// refused, the old ones go on.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  whilst monitor db timeout.drl app.jsonl --follow
  producer | whilst monitor db timeout.drl -
  whilst monitor db fraud.drl --from now --follow")]
pub struct Monitor {
    /// The store's folder
    store: PathBuf,
    /// A rule file, or a folder of them. More may follow it, before the inputs
    #[arg(required = true, num_args = 1, action = ArgAction::Set)]
    rules: Vec<PathBuf>,
    #[arg(value_name = "INPUT", help = INPUT_HELP)]
    inputs: Vec<Spec>,
    /// The monitor to create or resume [default: the name of the rule file or folder, without its extension]
    #[arg(long, value_name = "MONITOR")]
    name: Option<String>,
    /// Wait for more rows, rotated files and events that other processes append
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    evaluation: Evaluation,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    loading: Loading,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Time")]
struct Timing {
    /// Where a new monitor begins to report: start, now or a time [default: start]
    #[arg(long, value_name = "START", value_parser = start)]
    from: Option<Start>,
    /// How long the clock waits for events that are out of order [default: 0s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    lateness: Option<Duration>,
    /// What moves the clock: event, system, manual or heartbeat:Type [default: event; with no @timestamp, system]
    #[arg(long)]
    clock: Option<Clock>,
    /// After this much silence a stream or an input stops holding the clock back; or `never` [default: never; with --follow, 10s]
    #[arg(long, value_name = "DURATION", value_parser = or_never)]
    idle: Option<OrNever>,
    /// Correct no match that is further behind the clock; or `never` [default: never]
    #[arg(long, value_name = "DURATION", value_parser = or_never)]
    final_after: Option<OrNever>,
    /// An event dated further ahead of the machine clock moves no clock [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_ahead: Option<Duration>,
    /// Go on although events that the monitor needs have been removed
    #[arg(long)]
    accept_gap: bool,
}

#[derive(Debug, Clone, Copy)]
struct OrNever(Option<Duration>);

fn or_never(text: &str) -> Result<OrNever, String> {
    if text == "never" { Ok(OrNever(None)) } else { duration(text).map(|length| OrNever(Some(length))) }
}

fn start(text: &str) -> Result<Start, String> {
    match text {
        "start" => Ok(Start::Beginning),
        "now" => Ok(Start::Now),
        time => parse_time(time).map(Start::At).map_err(|reason| format!("{reason}, or `start` or `now`")),
    }
}

impl Monitor {
    pub fn run(mut self) -> Result<()> {
        let hangup = Hangup::catch()?;
        let more_rules = self.inputs.iter().take_while(|input| is_rules(input)).count();
        self.rules.extend(self.inputs.drain(..more_rules).filter_map(|rules| rules.path));
        let text = RuleText::read(&self.rules, &self.evaluation.checking)?;
        let has_inputs = !self.inputs.is_empty();
        let mut inputs = Inputs::open(std::mem::take(&mut self.inputs), &self.loading.reading, self.follow)?;
        let (destination, Some(rules)) = Destination::plan(Some(&self.store), Some(&text), &mut inputs)? else {
            return Ok(());
        };
        warn_if_only_queries(&rules, &self.rules);
        let (name, label) = self.identity(destination.existing());
        if let Some(store) = destination.existing().filter(|_| self.name.is_none()) {
            check_owner(store, &name, &label)?;
        }
        let interrupt = Interrupt::catch()?;
        let store = destination.open(None)?;
        inputs.store_first_tables(&store, &rules, &self.loading.reading);
        // Opened before any event is appended, so that `--from now` leaves none of them out.
        let monitor = self.configure(store.monitor(&name, &rules)).label(&label).open()?;
        if has_inputs {
            // This takes on the annotations that say how they are read.
            store.declare(&rules)?;
            store_mended(&store, &rules, &self.loading);
        }
        let mut feed = inputs.feed(&store, Some(&self.store), Some(&rules), &self.loading)?;
        let (checking, options) = (&self.evaluation.checking, &|monitor| self.configure(monitor));
        let loading = has_inputs.then_some(&self.loading);
        let reloader = Reloader { paths: &self.rules, checking, options, store: &store, hangup, loading };
        let mut watch =
            Watch { monitor, delivery: Delivery::new(&self.printing), follow: self.follow, interrupt, reloader };
        let outcome = watch.run(&mut feed);
        let outcome = outcome.and(watch.delivery.await_reader());
        if has_inputs {
            feed.summarise();
        }
        outcome.and(watch.close())
    }

    /// The monitor's name and label. They are those of the first rule file or folder that has a monitor, so that a file
    /// which is put before it, as by a glob, does not make a new one.
    fn identity(&self, store: Option<&Store>) -> (String, String) {
        let stem = |path: &Path| absolute(path).file_stem().unwrap_or_default().display().to_string();
        let mut all = self.rules.iter().map(|path| (self.name.clone().unwrap_or_else(|| stem(path)), self.label(path)));
        let exists = |(name, label): &(String, String)| {
            store.and_then(|store| store.journal(name).ok()).is_some_and(|journal| journal.label() == Some(label))
        };
        all.clone().find(exists).or_else(|| all.next()).unwrap_or_default()
    }

    /// The path of the rules from the store, so that moving both together changes nothing.
    fn label(&self, rules: &Path) -> String {
        let (rules, store) = (absolute(rules), absolute(&self.store));
        let beside = store.parent().and_then(|folder| rules.strip_prefix(folder).ok());
        beside.unwrap_or(&rules).display().to_string()
    }

    fn configure(&self, monitor: MonitorBuilder) -> MonitorBuilder {
        let Timing { from, lateness, clock, idle, final_after, max_ahead, accept_gap } = &self.timing;
        let mut monitor = monitor.accept_gap(*accept_gap);
        monitor = from.iter().copied().fold(monitor, MonitorBuilder::start);
        monitor = lateness.iter().copied().fold(monitor, MonitorBuilder::lateness);
        monitor = clock.iter().cloned().fold(monitor, MonitorBuilder::clock);
        monitor = idle.iter().map(|idle| idle.0).fold(monitor, MonitorBuilder::idle);
        monitor = final_after.iter().map(|age| age.0).fold(monitor, MonitorBuilder::final_after);
        monitor = max_ahead.iter().copied().fold(monitor, MonitorBuilder::max_ahead);
        monitor = self.evaluation.max_memory.into_iter().fold(monitor, MonitorBuilder::max_memory);
        self.evaluation.params.iter().fold(monitor, |monitor, (name, value)| monitor.param(name, value.as_str()))
    }
}

/// Its last part stays as it is, since that may be a link to the present version.
fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let named = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    named.or_else(|| path.canonicalize().ok()).unwrap_or(path)
}

/// Two rule files that merely have the same stem must not replace each other's rules.
fn check_owner(store: &Store, name: &str, label: &str) -> Result<()> {
    match store.journal(name) {
        Ok(journal) if journal.label() != Some(label) => Err(Failure::usage(format!(
            "the monitor `{name}` runs the rules of {}.\n\
             Give --name {name} to change its rules to those of {label}, or another --name for a monitor of their own.",
            journal.label().unwrap_or("a program"),
        ))),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
