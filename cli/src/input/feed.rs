//! Reading the inputs of a command, and saying how it goes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use whilst::{Monitor, Rules, Store};
use whilst_io::{Flow, Level, Notice, Stored};

use super::options::{Loading, REJECTS, Reading};
use super::spec::Spec;
use crate::failure::Result;
use crate::interrupt::Interrupt;
use crate::messages;
use crate::progress::Progress;
use crate::text::counted;

/// How long an interrupt may go unheeded while no rows come.
const TURN: Duration = Duration::from_millis(20);

/// The inputs of a command, open but not yet read.
pub struct Inputs {
    inputs: whilst_io::Inputs,
    named: Vec<whilst_io::Input>,
    follow: bool,
}

impl Inputs {
    pub fn open(specs: Vec<Spec>, reading: &Reading, follow: bool) -> Result<Inputs> {
        Inputs::with(specs, reading.options().follow(follow), follow)
    }

    /// For a command that has no options for reading.
    pub fn plain(specs: Vec<Spec>) -> Result<Inputs> {
        Inputs::with(specs, whilst_io::Options::default(), false)
    }

    fn with(specs: Vec<Spec>, options: whilst_io::Options, follow: bool) -> Result<Inputs> {
        let named = specs.into_iter().map(Spec::into_input).collect::<Result<Vec<_>>>()?;
        let mut inputs = whilst_io::Inputs::open(named.clone(), options)?;
        tell(inputs.notices());
        Ok(Inputs { inputs, named, follow })
    }

    /// Takes the inputs for rejects files.
    pub fn rejected(self, rejected: bool) -> Inputs {
        Inputs { inputs: self.inputs.rejected(rejected), ..self }
    }

    /// Keeps bad rows out of another file that the command reads.
    pub fn protect(&mut self, path: &Path) {
        self.inputs.protect(path);
    }

    pub fn order_as(&mut self, rule_text: &str) {
        self.inputs.order_as(rule_text);
    }

    /// Declarations for the types of the inputs that are not among `known`. It is empty if there are none.
    pub fn infer(&mut self, known: &[String]) -> Result<String> {
        let text = self.inputs.infer(known);
        tell(self.inputs.notices());
        Ok(text?)
    }

    /// Before a monitor is opened. The feed meets any fault again, and tells it.
    pub fn store_first_tables(&self, store: &Store, rules: &Rules, reading: &Reading) {
        if let Ok(rows @ 1..) = whilst_io::store_first_tables(store, Some(rules), self.named.clone(), reading.options())
        {
            messages::note(format_args!("stored {} of new lookup tables", counted(rows, "row", "rows")));
        }
    }

    /// Starts to read into a store whose types are declared. `home` is its folder, unless it is temporary.
    pub fn feed(self, store: &Store, home: Option<&Path>, rules: Option<&Rules>, loading: &Loading) -> Result<Feed> {
        let rejects = loading.rejects(home, self.follow);
        let aside = home.map(|home| home.join(REJECTS));
        let inputs = aside.into_iter().fold(self.inputs.again(loading.again), whilst_io::Inputs::stop_at_bad_rows);
        let inputs = rejects.iter().fold(inputs, whilst_io::Inputs::skip_bad_rows);
        let feed = inputs.feed(store, rules)?;
        Ok(Feed { bar: feed.progress().map(|_| Progress::new("reading")), feed, rejects })
    }
}

pub struct Feed {
    feed: whilst_io::Feed,
    bar: Option<Progress>,
    rejects: Option<PathBuf>,
}

impl Feed {
    /// Commits the next load, if it comes within `patience`.
    pub fn step(&mut self, patience: Duration) -> Result<Flow> {
        let flow = self.feed.step(patience);
        tell(self.feed.notices());
        if let (Some(bar), Some((read, size)), Ok(_)) = (&self.bar, self.feed.progress(), &flow) {
            bar.show(read, size);
        }
        Ok(flow?)
    }

    /// Reads by edited rules from here on.
    pub fn reload(&mut self, rules: &Rules) -> Result<()> {
        let reloaded = self.feed.reload(rules);
        tell(self.feed.notices());
        Ok(reloaded?)
    }

    /// Tells a monitor how far each input has got.
    pub fn guide(&self, monitor: &mut Monitor) {
        self.feed.guide(monitor);
    }

    /// Whether rows may be waiting to be committed.
    pub fn has_backlog(&self) -> bool {
        self.feed.has_backlog()
    }

    /// Ends the inputs after the rows that have been read.
    pub fn stop(&self) {
        self.feed.stop();
    }

    /// Commits everything, and says what was stored, also after a failure. An `interrupt` ends the inputs early.
    pub fn run(mut self, interrupt: Option<&Interrupt>) -> Result<()> {
        let outcome = loop {
            if interrupt.is_some_and(Interrupt::came) {
                self.stop();
            }
            match self.step(TURN) {
                Ok(Flow::Backlog | Flow::CaughtUp) => {}
                ended => break ended.map(drop),
            }
        };
        self.summarise();
        outcome
    }

    pub fn summarise(mut self) {
        self.bar = None;
        let summary = self.feed.summary();
        for Stored { type_name, stream, rows, removed, times, .. } in &summary.stored {
            let stream = if stream == "DEFAULT" { String::new() } else { format!("@{stream}") };
            let times = times.map(|(first, last)| format!(", {first} to {last}")).unwrap_or_default();
            let removed = if *removed > 0 { format!(", {removed} removed") } else { String::new() };
            messages::say(format_args!("{type_name}{stream}: {}{times}{removed}", counted(*rows, "row", "rows")));
        }
        let (stored, rejected) = (counted(summary.rows(), "row", "rows"), summary.rejected);
        let place = self.rejects.filter(|_| rejected > 0).map(|path| format!(" (see {})", path.display()));
        messages::say(format_args!("stored {stored}, rejected {rejected}{}", place.unwrap_or_default()));
    }
}

/// Stores the rows that were set aside, if their types have since been mended. A monitor that lacked them would be wrong.
pub fn store_mended(store: &Store, rules: &Rules, loading: &Loading) {
    let path = loading.rejects(Some(store.path()), true).unwrap_or_else(|| store.path().join(REJECTS));
    match whilst_io::store_mended(store, Some(rules), &path, loading.reading.options()) {
        Ok(0) => {}
        Ok(rows) => {
            messages::note(format_args!("stored {} from {}", counted(rows, "fixed row", "fixed rows"), path.display()))
        }
        Err(error) => messages::warn(format_args!("the rows that were set aside could not be tried again: {error}")),
    }
}

fn tell(notices: Vec<Notice>) {
    for notice in notices {
        match notice.level {
            Level::Note => messages::note(notice),
            Level::Warning => messages::warn(notice),
        }
    }
}
