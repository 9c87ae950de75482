//! Writing the `declare` for an input whose type nobody has declared.

mod guess;

use std::fmt::Write;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::decode::naming::{field_name, type_name};
use crate::decode::{SEQ_KEY, STREAM_KEY};
use crate::error::{Error, Result};
use crate::frame::{MAX_ROW, Next, Rows, Wanted, Window, simplify};
use crate::notice::Notices;
use crate::options::{InputFormat, Options, Setting};
use crate::source::Input;
use guess::Guess;

/// How much of an input is looked at, and how long a slow one is waited for once it has given a line.
const SAMPLE_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_TYPES: usize = 256;
/// As many as a type can have.
const MAX_FIELDS: usize = 4096;

/// A type that is being worked out.
#[derive(Default)]
struct Draft {
    name: String,
    /// By the name of the column.
    columns: Vec<(String, Guess)>,
    places: HashMap<String, usize>,
    rows: usize,
    is_text: bool,
}

/// Each window is left where it was, so that its input can still be read from the start.
pub fn declarations(
    inputs: &mut [(Input, Option<Window>)],
    options: &Options,
    known: &[String],
    notices: &Notices,
) -> Result<String> {
    let is_known = |name: &str| known.iter().any(|known| simplify(known) == simplify(name));
    let mut drafts = Vec::new();
    for (input, slot) in inputs {
        let is_new = input.type_name.as_deref().map_or(known.is_empty(), |name| !is_known(name));
        let Some(window) = slot.take_if(|_| is_new) else { continue };
        *slot = Some(look_at(window, SAMPLE_BYTES, input, options, notices, &mut drafts)?);
    }
    Ok(drafts.iter().map(|draft| draft.declaration(options, notices)).collect::<Vec<_>>().join("\n"))
}

/// Adds the first rows of an input to the drafts, and gives its window back whole.
fn look_at(
    mut window: Window,
    bytes: usize,
    input: &Input,
    options: &Options,
    notices: &Notices,
    drafts: &mut Vec<Draft>,
) -> Result<Window> {
    window.prefetch(bytes, PATIENCE).map_err(|error| input.unreadable(error))?;
    let opened = Rows::open(window, options, &Wanted::default());
    let mut rows = match opened.map_err(|error| input.unreadable(error))? {
        Ok(rows) => rows,
        Err(window) => return Ok(window),
    };
    let too_many = |what| {
        let mend = "`declare` what you need of it";
        Error::input(format!("{} has more than {what}, which is too many to infer; {mend}", input.label()))
    };
    let seen = sample(&mut rows, input, options, drafts).ok_or_else(|| too_many(format!("{MAX_TYPES} types")))?;
    if rows.has_more_columns() || drafts.iter().any(|draft| draft.columns.len() > MAX_FIELDS) {
        return Err(too_many(format!("{MAX_FIELDS} columns or keys")));
    }
    let window = rows.into_window();
    match seen {
        Seen::Nothing if bytes == SAMPLE_BYTES && window.from(0).len() >= bytes => {
            look_at(window, MAX_ROW + SAMPLE_BYTES, input, options, notices, drafts)
        }
        Seen::Bad(line, reason) => {
            notices.warn(format!("{} has no row to infer a type from; line {line}: {reason}", input.label()));
            Ok(window)
        }
        Seen::Nothing | Seen::Rows => Ok(window),
    }
}

enum Seen {
    Nothing,
    /// Only bad rows, and this was the first.
    Bad(u64, String),
    Rows,
}

/// None if there are too many types.
fn sample(rows: &mut Rows, input: &Input, options: &Options, drafts: &mut Vec<Draft>) -> Option<Seen> {
    let usual = input.type_name.clone().unwrap_or_else(|| type_name(input.stem().unwrap_or("Event")));
    // For each draft, where each of this input's columns is in it.
    let mut places: Vec<Vec<Option<usize>>> = Vec::new();
    let (mut seen, mut labelled, mut searched) = (Seen::Nothing, None, 0);
    loop {
        match (rows.next_at_hand(), &seen) {
            (Next::Row, _) if !rows.repeats_header() => seen = Seen::Rows,
            (Next::Pending | Next::End, _) => return Some(seen),
            (Next::Malformed(reason), Seen::Nothing) => {
                seen = Seen::Bad(rows.start().lines + 1, reason);
                continue;
            }
            _ => continue,
        }
        let (row, columns) = (rows.row(), rows.columns());
        let mut new_columns = std::mem::replace(&mut searched, columns.len())..columns.len();
        labelled = labelled.or_else(|| new_columns.find(|&at| columns[at].eq_ignore_ascii_case(&options.type_field)));
        let label = labelled.filter(|_| input.type_name.is_none()).map(|column| row.cell(column));
        let label = label.filter(|cell| !cell.is_absent()).map(|cell| type_name(&String::from_utf8_lossy(cell.bytes)));
        let index = draft_named(drafts, label.as_ref().unwrap_or(&usual))?;
        places.resize(drafts.len(), Vec::new());
        let (draft, places) = (&mut drafts[index], &mut places[index]);
        draft.rows += 1;
        draft.is_text = rows.format() == InputFormat::Text;
        places.resize(columns.len(), None);
        let is_shared = rows.format() == InputFormat::Json || label.is_some();
        for (column, (name, cell)) in columns.iter().zip(row.iter()).enumerate() {
            let is_label = || {
                ["", "@type", STREAM_KEY, SEQ_KEY].contains(&name.as_str())
                    || (label.is_some() && labelled == Some(column))
            };
            if !(cell.is_absent() && is_shared || is_label()) {
                let place = *places[column].get_or_insert_with(|| draft.column(name, options));
                draft.columns[place].1.see_on_line(cell, rows.start().lines + 1);
            }
        }
    }
}

fn draft_named(drafts: &mut Vec<Draft>, name: &str) -> Option<usize> {
    drafts.iter().position(|draft| draft.name == name).or_else(|| {
        let draft = Draft { name: name.to_owned(), ..Draft::default() };
        (drafts.len() < MAX_TYPES).then(|| drafts.push(draft)).map(|()| drafts.len() - 1)
    })
}

impl Draft {
    fn column(&mut self, name: &str, options: &Options) -> usize {
        *self.places.entry(name.to_owned()).or_insert_with(|| {
            self.columns.push((name.to_owned(), Guess::new(name, options.decimal)));
            self.columns.len() - 1
        })
    }

    fn warn_of_spoilt_timestamp(&self, options: &Options, notices: &Notices) {
        let spoilt = |(column, guess): &(String, Guess)| Some((column.clone(), guess.spoilt_as_timestamp(self.rows)?));
        if let Some((column, line)) = self.columns.iter().find_map(spoilt) {
            notices.warn(format!(
                "the rows of {} are taken for facts, since line {line} has no time in `{column}`; \
                 remove that row, or declare the type and give {}",
                self.name,
                options.name_of(Setting::SkipBadRows)
            ));
        }
    }

    fn declaration(&self, options: &Options, notices: &Notices) -> String {
        let mut fields: Vec<(String, &String, &Guess)> = Vec::new();
        let (mut taken, mut numbers) = (HashSet::default(), HashMap::default());
        let mut namesakes: HashMap<String, usize> = HashMap::default();
        self.columns.iter().for_each(|(column, _)| *namesakes.entry(simplify(column)).or_default() += 1);
        // An object is given by its members.
        for (column, guess) in self.columns.iter().filter(|(_, guess)| !guess.is_object()) {
            let base = field_name(column);
            let numbered = numbers.entry(base.clone()).or_insert(2_usize..).map(|number| format!("{base}{number}"));
            let name = std::iter::once(base.clone()).chain(numbered).find(|name| taken.insert(name.clone()));
            fields.push((name.unwrap_or_default(), column, guess));
        }
        let ranked = fields.iter().filter_map(|(name, _, guess)| Some((guess.rank_as_timestamp(self.rows)?, name)));
        let mut text = format!("declare {}\n", self.name);
        text += &match ranked.min_by_key(|(rank, _)| *rank) {
            Some((_, name)) => format!("    @role( event )\n    @timestamp( {name} )\n"),
            None if self.is_text => "    @role( event )\n".to_owned(),
            None => {
                self.warn_of_spoilt_timestamp(options, notices);
                "    // No column holds a time in every row, so these are facts.\n".to_owned()
            }
        };
        for (name, column, guess) in &fields {
            let is_found = name == *column || (simplify(name) == simplify(column) && namesakes[&simplify(column)] == 1);
            let source = if is_found { String::new() } else { format!(" @source( {} )", serde_json::json!(column)) };
            writeln!(text, "    {name} : {}{source}", guess.type_name()).ok();
        }
        text + "end\n"
    }
}
