//! Standard error: notes, warnings and errors.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

use crate::failure::{Failure, Status};
use crate::pipe;
use crate::progress::{Progress, around_bar};
use crate::text::harmless_lines;

thread_local! {
    static NOTED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Also gives what `work` has said, for a reader who does not see the terminal.
pub fn noting<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    NOTED.set(Some(Vec::new()));
    (work(), NOTED.take().unwrap_or_default())
}

/// Writes a line. A leading `error`, `warning` or `note` is coloured where colour is welcome.
pub fn say(message: impl Display) {
    let text = harmless_lines(&message.to_string());
    NOTED.with_borrow_mut(|noted| noted.iter_mut().for_each(|noted| noted.push(text.clone())));
    let colours = [("error", AnsiColor::Red), ("warning", AnsiColor::Yellow), ("note", AnsiColor::Cyan)];
    let label =
        colours.into_iter().find(|(label, _)| text.strip_prefix(label).is_some_and(|rest| rest.starts_with(':')));
    let (label, style) = label.map_or(("", Style::new()), |(label, colour)| (label, colour.on_default().bold()));
    let line = format!("{style}{label}{style:#}{}\n", &text[label.len()..]);
    // There is nowhere left to report a failure to report.
    around_bar(|| pipe::await_room(&io::stderr()).and_then(|()| anstream::stderr().write_all(line.as_bytes())).ok());
}

/// Says why a command stopped, unless there is nothing to say.
pub fn failure(failure: &Failure) {
    Progress::clear();
    match failure.status {
        Status::OutputClosed => {}
        _ if failure.message.is_empty() => {}
        _ if failure.rendered => say(&failure.message),
        _ => say(format_args!("error: {}", failure.message)),
    }
}

pub fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
