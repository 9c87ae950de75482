//! A followed log that was rotated while nothing read it.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::context::Context;
use super::cursor::Turn;
use super::log::Log;
use crate::notice::Notices;
use crate::source::Input;

/// How many rotations back the file that was read last is looked for.
const MOST_ROTATIONS: usize = 32;

/// The old files that must be read before the followed `logs`, unless they are among those `named` already.
pub fn missed<'a>(
    logs: impl Iterator<Item = &'a Input>,
    named: &[Input],
    context: impl Fn() -> Context,
    notices: &Notices,
) -> Vec<Input> {
    let missed = logs.flat_map(|log| missed_of(log, &context));
    let missed: Vec<Input> = missed.filter(|old| named.iter().all(|named| named.path != old.path)).collect();
    for old in &missed {
        notices.note(format!("{} was rotated before it was read to its end; reading it too", old.label()));
    }
    missed
}

/// The old files of a log that have rows which were never read, oldest first. There are none on a first run.
fn missed_of(log: &Input, context: impl Fn() -> Context) -> Vec<Input> {
    let has_unread_rows = |input: &Input| {
        let (mut reader, mut context) = (Log::new(input.clone(), None), context());
        let turn = reader.advance(&mut context);
        reader.has_position(&mut context.positions).then_some(matches!(turn, Ok(Turn::Ready(_)) | Err(_)))
    };
    let old = rotated(log);
    if old.is_empty() || has_unread_rows(log).is_some() {
        return Vec::new();
    }
    let mut missed = Vec::new();
    for input in old.into_iter().take(MOST_ROTATIONS).map(|path| Input { path: Some(path), ..log.clone() }) {
        if let Some(unread) = has_unread_rows(&input) {
            missed.extend(unread.then_some(input));
            missed.reverse();
            return missed;
        }
        missed.push(input);
    }
    Vec::new()
}

/// Such as `app.log.1`, `app.log.2.gz` and `app.log-20260131`, newest first.
fn rotated(log: &Input) -> Vec<PathBuf> {
    let Some((path, name)) = log.path.as_ref().and_then(|path| Some((path, path.file_name()?.to_str()?))) else {
        return Vec::new();
    };
    let is_rotated = |other: &str| {
        let suffix = other.strip_prefix(name).and_then(|rest| rest.strip_prefix(['.', '-', '_'])).unwrap_or_default();
        suffix.starts_with(|c: char| c.is_ascii_digit())
            && suffix.trim_end_matches(".gz").chars().all(|c| c.is_ascii_digit() || ".-_T".contains(c))
    };
    let entries = path.with_file_name(".").read_dir().into_iter().flatten().flatten();
    let dated = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_rotated)).filter_map(|entry| {
        let modified = entry.metadata().ok().filter(|found| found.is_file())?.modified().ok()?;
        Some((Reverse(modified), path.with_file_name(entry.file_name())))
    });
    let mut dated: Vec<_> = dated.collect();
    dated.sort();
    dated.into_iter().map(|(_, path)| path).collect()
}
