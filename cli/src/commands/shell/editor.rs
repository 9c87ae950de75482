//! Reading entries from a terminal, with their history.

use std::path::PathBuf;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Helper, highlight, hint};

use super::complete::Vocabulary;
use super::script::is_unfinished;
use crate::failure::{Failure, Result};
use crate::messages;
use crate::text::harmless;

const PROMPT: &str = "whilst> ";
const REMEMBERED: usize = 1000;

pub struct Editor {
    lines: rustyline::Editor<Vocabulary, FileHistory>,
    history: Option<PathBuf>,
}

impl Editor {
    pub fn new() -> Result<Self> {
        let config = Config::builder().max_history_size(REMEMBERED).map_err(unusable)?;
        // The prompt stays on the terminal when the rows go to a file.
        let config = config.behavior(Behavior::PreferTerm).completion_type(CompletionType::List).build();
        let mut lines = rustyline::Editor::with_config(config).map_err(unusable)?;
        let history = history_path();
        if let Some(path) = &history {
            // There is none at first, and one that cannot be used is reported when it is written.
            lines.load_history(path).ok();
        }
        Ok(Editor { lines, history })
    }

    /// An entry of one or more lines, or None at the end. Ctrl-C gives an empty one.
    pub fn read(&mut self, vocabulary: Vocabulary) -> Result<Option<String>> {
        self.lines.set_helper(Some(vocabulary));
        match self.lines.readline(PROMPT) {
            Ok(entry) => {
                self.remember(entry.trim());
                Ok(Some(entry))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                messages::say("error: what was typed is not UTF-8");
                Ok(Some(String::new()))
            }
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(unusable(error)),
        }
    }

    /// Each entry is saved at once, so that several shells can share the file and none loses what it had.
    fn remember(&mut self, entry: &str) {
        let (Ok(true), Some(path)) = (self.lines.add_history_entry(entry), &self.history) else { return };
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        if let Err(error) = made.map_err(ReadlineError::from).and_then(|()| self.lines.append_history(path)) {
            messages::warn(format_args!("cannot keep the history in {}: {error}", path.display()));
            self.history = None;
        }
    }
}

fn history_path() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(given.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("whilst/history"))
}

fn unusable(error: ReadlineError) -> Failure {
    Failure::usage(format!("cannot read from the terminal: {error}"))
}

impl Helper for Vocabulary {}

impl highlight::Highlighter for Vocabulary {}

impl hint::Hinter for Vocabulary {
    type Hint = String;
}

impl Validator for Vocabulary {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if is_unfinished(context.input()) { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Completer for Vocabulary {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        if entry.trim_start().starts_with(".load ") {
            return FilenameCompleter::new().complete_path(entry, cursor);
        }
        let (start, words) = Vocabulary::complete(self, &entry[..cursor]);
        let pair = |word: String| Pair { display: harmless(&word).into_owned(), replacement: word };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}
