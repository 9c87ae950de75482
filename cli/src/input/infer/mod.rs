//! Writing the `declare` for an input whose type nobody has declared.

mod guess;

use std::fmt::Write;
use std::time::Duration;

use super::Inputs;
use super::catalogue::{SEQ_KEY, STREAM_KEY};
use super::rows::{InputFormat, Next, Rows, Wanted, simplify};
use super::spec::{Reading, Spec};
use crate::failure::Result;
use guess::Guess;

/// How much of an input is looked at, and how long a slow one is waited for once it has given a line.
const SAMPLE_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_TYPES: usize = 256;

/// Words that a rule could not use as the name of a field.
const RESERVED: [&str; 8] = ["this", "null", "true", "false", "new", "end", "not", "in"];

/// A type that is being worked out.
struct Draft {
    name: String,
    /// By the name of the column.
    columns: Vec<(String, Guess)>,
    rows: usize,
    is_text: bool,
}

impl Inputs {
    /// Declarations for the types of the inputs that are not among `known`. It is empty if there are none.
    pub fn infer(&mut self, known: &[String]) -> Result<String> {
        let is_known = |name: &str| known.iter().any(|known| simplify(known) == simplify(name));
        let mut drafts = Vec::new();
        for (spec, slot) in &mut self.opened {
            let is_new = spec.type_name.as_deref().map_or(known.is_empty(), |name| !is_known(name));
            let Some(mut window) = slot.take_if(|_| is_new) else { continue };
            window.prefetch(SAMPLE_BYTES, PATIENCE).map_err(|error| spec.unreadable(&error))?;
            let opened = Rows::open(window, self.reading.input_format, &Wanted::default());
            *slot = Some(match opened.map_err(|error| spec.unreadable(&error))? {
                Ok(mut rows) => {
                    sample(&mut rows, spec, &self.reading, &mut drafts);
                    rows.into_window()
                }
                Err(window) => window,
            });
        }
        Ok(drafts.iter().map(Draft::declaration).collect::<Vec<_>>().join("\n"))
    }
}

fn sample(rows: &mut Rows, spec: &Spec, reading: &Reading, drafts: &mut Vec<Draft>) {
    let usual = spec.type_name.clone().unwrap_or_else(|| type_name(spec.stem().unwrap_or("Event")));
    // For each draft, where each of this input's columns is in it.
    let mut places: Vec<Vec<Option<usize>>> = Vec::new();
    while let next @ (Next::Row | Next::Malformed(_)) = rows.next_at_hand() {
        if next != Next::Row || rows.repeats_header() {
            continue;
        }
        let (row, columns) = (rows.row(), rows.columns());
        let labelled = columns.iter().position(|column| column.eq_ignore_ascii_case(&reading.type_field));
        let label = labelled.filter(|_| spec.type_name.is_none()).map(|column| row.cell(column));
        let label = label.filter(|cell| !cell.is_absent()).map(|cell| type_name(&String::from_utf8_lossy(cell.bytes)));
        let Some(index) = draft_named(drafts, label.as_ref().unwrap_or(&usual)) else { continue };
        places.resize(drafts.len(), Vec::new());
        let (draft, places) = (&mut drafts[index], &mut places[index]);
        draft.rows += 1;
        draft.is_text = rows.format() == InputFormat::Text;
        places.resize(columns.len(), None);
        for (column, name) in columns.iter().enumerate() {
            let cell = row.cell(column);
            let is_shared = rows.format() == InputFormat::Json || label.is_some();
            let is_label = ["", "@type", STREAM_KEY, SEQ_KEY].contains(&name.as_str())
                || (label.is_some() && labelled == Some(column));
            if !(is_label || cell.is_absent() && is_shared) {
                let place = *places[column].get_or_insert_with(|| draft.column(name, reading));
                draft.columns[place].1.see(cell);
            }
        }
    }
}

fn draft_named(drafts: &mut Vec<Draft>, name: &str) -> Option<usize> {
    drafts.iter().position(|draft| draft.name == name).or_else(|| {
        let draft = Draft { name: name.to_owned(), columns: Vec::new(), rows: 0, is_text: false };
        (drafts.len() < MAX_TYPES).then(|| drafts.push(draft)).map(|()| drafts.len() - 1)
    })
}

impl Draft {
    fn column(&mut self, name: &str, reading: &Reading) -> usize {
        self.columns.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.columns.push((name.to_owned(), Guess::new(name, reading.decimal)));
            self.columns.len() - 1
        })
    }

    /// An object is given by its members, and so is an array unless it makes a list.
    fn stored_columns(&self) -> impl Iterator<Item = &(String, Guess)> {
        let is_inside = |name: &str, parent: &str| name.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'));
        self.columns.iter().filter(move |(name, guess)| {
            let in_array = self.columns.iter().any(|(parent, guess)| guess.is_array() && is_inside(name, parent));
            !guess.is_object() && !in_array
        })
    }

    fn declaration(&self) -> String {
        let mut fields: Vec<(String, &String, &Guess)> = Vec::new();
        for (column, guess) in self.stored_columns() {
            let base = field_name(column);
            let mut names = std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}{number}")));
            let name = names.find(|name| fields.iter().all(|(taken, ..)| taken != name)).unwrap_or_default();
            fields.push((name, column, guess));
        }
        let ranked = fields.iter().filter_map(|(name, _, guess)| Some((guess.rank_as_timestamp(self.rows)?, name)));
        let mut text = format!("declare {}\n", self.name);
        text += &match ranked.min_by_key(|(rank, _)| *rank) {
            Some((_, name)) => format!("    @role( event )\n    @timestamp( {name} )\n"),
            None if self.is_text => "    @role( event )\n".to_owned(),
            None => "    // No column holds a time in every row, so these are facts.\n".to_owned(),
        };
        for (name, column, guess) in &fields {
            let is_found =
                simplify(name) == simplify(column) && !name.ends_with(|c: char| c.is_ascii_digit()) || name == *column;
            let source = if is_found { String::new() } else { format!(" @source( {} )", serde_json::json!(column)) };
            writeln!(text, "    {name} : {}{source}", guess.type_name()).ok();
        }
        text + "end\n"
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn type_name(text: &str) -> String {
    let name: String = words(text).map(capitalised).collect();
    if name.starts_with(char::is_alphabetic) { name } else { format!("Event{name}") }
}

/// The column's own name where a rule can use that, and else its words in camel case.
fn field_name(column: &str) -> String {
    let mut lower = words(column).map(str::to_lowercase);
    let name = match column.chars().all(|c| c.is_alphanumeric() || c == '_') {
        true => column.to_owned(),
        false => lower.next().into_iter().chain(words(column).skip(1).map(|word| capitalised(&soften(word)))).collect(),
    };
    match name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        true if RESERVED.contains(&name.as_str()) => name + "_",
        true => name,
        false => format!("column{name}"),
    }
}

/// `ID` becomes `id`, but `magType` stays.
fn soften(word: &str) -> String {
    if word.contains(char::is_lowercase) { word.to_owned() } else { word.to_lowercase() }
}
