//! Writing the `declare` for an input whose type nobody has declared.

mod draft;
mod growth;
mod guess;
mod origin;
mod shape;
mod time_name;

use std::time::Duration;

use draft::{Draft, MAX_FIELDS};
pub use growth::Growth;
pub use origin::{growing_types, sources_for_export};

use crate::decode::is_label;
use crate::decode::naming::type_name;
use crate::error::{Error, Result};
use crate::frame::{MAX_ROW, Next, Rows, Wanted, Window, simplify};
use crate::notice::Notices;
use crate::options::{InputFormat, Options};
use crate::source::Input;

/// How much of an input is looked at, and how long a slow one is waited for once it has given a line.
const SAMPLE_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_TYPES: usize = 256;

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
    drafts.iter_mut().for_each(Draft::end_input);
    if rows.has_more_columns() || drafts.iter().any(|draft| draft.width() > MAX_FIELDS) {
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
    let usual = input.type_name.clone().unwrap_or_else(|| type_name(input.name().unwrap_or("Event")));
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
        let is_shared = rows.format() != InputFormat::Csv || label.is_some();
        let is_field = |&column: &usize| {
            let (name, is_type) = (&columns[column], label.is_some() && labelled == Some(column));
            let is_unknown = row.cell(column).is_absent() && rows.stated_type(column).is_none();
            !(is_label(name) || is_type || (is_unknown && (is_shared || name.is_empty())))
        };
        drafts[index].see(rows, (0..columns.len().min(row.cells.spans.len())).filter(is_field), options);
    }
}

fn draft_named(drafts: &mut Vec<Draft>, name: &str) -> Option<usize> {
    drafts
        .iter()
        .position(|draft| draft.name == name)
        .or_else(|| (drafts.len() < MAX_TYPES).then(|| drafts.push(Draft::new(name))).map(|()| drafts.len() - 1))
}
