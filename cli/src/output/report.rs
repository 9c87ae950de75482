//! Standard error: notes, warnings, errors and the progress bar.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::failure::{Failure, Status};

/// Quick work shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(400);

/// The bar on the screen, which other output must step around.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text with each control character spelled out, so that it cannot steer a terminal.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The same for JSON, which itself escapes only the controls of ASCII. Its values stay as they are.
pub fn harmless_json(json: &str) -> String {
    json.chars().map(|c| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// The same, line by line.
pub fn harmless_lines(text: &str) -> String {
    text.split('\n').map(harmless).collect::<Vec<_>>().join("\n")
}

pub fn shorten(text: &str, chars: usize) -> Cow<'_, str> {
    text.char_indices().nth(chars).map_or(Cow::Borrowed(text), |(end, _)| format!("{}…", &text[..end]).into())
}

pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Runs `write` with the bar off the screen.
pub fn around_bar<T>(write: impl FnOnce() -> T) -> T {
    let bar = BAR.lock().unwrap_or_else(PoisonError::into_inner).clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Writes a line. A leading `error`, `warning` or `note` is coloured where colour is welcome.
pub fn say(message: impl Display) {
    let text = harmless_lines(&message.to_string());
    let colours = [("error", AnsiColor::Red), ("warning", AnsiColor::Yellow), ("note", AnsiColor::Cyan)];
    let label =
        colours.into_iter().find(|(label, _)| text.strip_prefix(label).is_some_and(|rest| rest.starts_with(':')));
    let (label, style) = label.map_or(("", Style::new()), |(label, colour)| (label, colour.on_default().bold()));
    let line = format!("{style}{label}{style:#}{}\n", &text[label.len()..]);
    // There is nowhere left to report a failure to report.
    around_bar(|| anstream::stderr().write_all(line.as_bytes()).ok());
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

/// For what would be the same for many files or loads: only the first is named.
pub fn warn_once(file: &str, message: String) {
    once(message, |message| warn(format_args!("{file}: {message}")));
}

pub fn note_once(file: &str, message: String) {
    once(message, |message| note(format_args!("{file}: {message}")));
}

fn once(message: String, report: impl FnOnce(&str)) {
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(&message) {
        report(&message);
        said.insert(message);
    }
}

/// A bar that appears on a terminal when work goes on for long, and is gone when this is dropped.
#[derive(Debug)]
pub struct Progress {
    doing: &'static str,
    started: Instant,
}

impl Progress {
    pub fn new(doing: &'static str) -> Self {
        Progress { doing, started: Instant::now() }
    }

    pub fn show(&self, done: u64, total: u64) {
        if self.started.elapsed() < BAR_DELAY {
            return;
        }
        let mut bar = BAR.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
            ProgressBar::new(total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        bar.set_message(self.doing);
        bar.set_length(total.max(done));
        bar.set_position(done);
    }

    pub fn clear() {
        if let Some(bar) = BAR.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        Progress::clear();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn json_for_a_terminal_keeps_its_values() {
        assert_eq!(super::harmless_json("[\"é\u{9b}2J\u{202e}\\n\"]"), r#"["é\u009b2J\u202e\n"]"#);
    }
}
