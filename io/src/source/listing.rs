//! The files that a folder or a glob stands for.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use whilst::Store;

use super::handle::Stamp;

/// The ends of names that are not data, or not yet.
const OTHER_ENDS: [&str; 9] =
    ["~", ".tmp", ".part", ".partial", ".crdownload", ".md", ".drl", ".sql", "whilst-rejects.jsonl"];

/// Whether a path stands for any number of files. A file that has such a name is only itself.
pub fn is_many(path: &Path) -> bool {
    path.metadata()
        .map_or_else(|_| path.to_str().is_some_and(|text| text.contains(['*', '?', '['])), |found| found.is_dir())
}

/// The files at or under a path, or that match it, in the order of their names.
pub fn list(path: &Path) -> io::Result<Vec<(PathBuf, Stamp)>> {
    let mut files = Vec::new();
    match path.to_str().filter(|_| !path.exists()) {
        Some(pattern) => {
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            let matches = glob::glob_with(pattern, options).map_err(|error| io::Error::other(error.msg))?;
            for matched in matches {
                let matched = matched.map_err(|error| failure(error.path(), error.error()))?;
                // `*` must pass over what a folder does, while `*.tmp` must not.
                if !pattern.ends_with('*') || matched.file_name().is_some_and(is_data) {
                    add(matched, &mut files)?;
                }
            }
        }
        None => add(path.to_owned(), &mut files)?,
    }
    // The files of a folder come together, and it takes a while to ask.
    let mut last: Option<(PathBuf, bool)> = None;
    files.retain(|(path, _)| {
        let folder = path.parent().unwrap_or(path);
        let known = last.take().filter(|(known, _)| known == folder);
        !last.insert(known.unwrap_or_else(|| (folder.to_owned(), Store::around(path).is_some()))).1
    });
    files.sort_by(|(a, _), (b, _)| by_name(a.as_os_str().as_encoded_bytes(), b.as_os_str().as_encoded_bytes()));
    files.dedup_by(|(a, _), (b, _)| a == b);
    Ok(files)
}

fn add(path: PathBuf, files: &mut Vec<(PathBuf, Stamp)>) -> io::Result<()> {
    let mut visit = || {
        let found = path.metadata()?;
        if found.is_file() {
            files.push((path.clone(), Stamp::new(&found)));
        } else if found.is_dir() {
            for entry in fs::read_dir(&path)? {
                let entry = entry?;
                // A link to a folder could lead in a circle.
                if is_data(&entry.file_name()) && !(entry.file_type()?.is_symlink() && entry.path().is_dir()) {
                    add(entry.path(), files)?;
                }
            }
        }
        io::Result::Ok(())
    };
    match visit() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.raw_os_error().is_some() => Err(failure(&path, &error)),
        other => other,
    }
}

fn failure(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn is_data(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    !(name.starts_with(['.', '_']) || name.starts_with("README") || OTHER_ENDS.iter().any(|end| name.ends_with(end)))
}

/// Numbers count by their value, so that `part-2` comes before `part-10`.
fn by_name(a: &[u8], b: &[u8]) -> Ordering {
    fn pieces(name: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| match piece {
            [b'0'..=b'9', ..] => {
                let number = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', number.len(), number)
            }
            _ => (piece[0], 0, piece),
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

/// What the names of a series of files share: `orders` of `orders-2026-01-31` and of `orders12`. It may be empty.
pub fn series(stem: &str) -> &str {
    let is_separator = |c: char| matches!(c, '-' | '_' | ' ');
    let begins_word = |&(at, _): &(usize, &str)| at == 0 || stem[..at].ends_with(is_separator);
    let number = stem.match_indices(|c: char| c.is_ascii_digit()).find(begins_word);
    let name = number.map_or(stem, |(at, _)| &stem[..at]).trim_end_matches(is_separator);
    // The digits of `s3` and `x509` are part of the name.
    Some(name.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|rest| rest.len() > 2).unwrap_or(name)
}

/// The name of a folder, or of the one in which a glob begins.
pub fn name_of_folder(path: &Path) -> String {
    let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
    folder.canonicalize().unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_is_named_by_what_comes_before_its_numbers() {
        let stems = ["orders-2026-01-31", "card_orders_7_ab", "orders12", "x509", "2026-01-31", "conn"];
        assert_eq!(stems.map(series), ["orders", "card_orders", "orders", "x509", "", "conn"]);
    }
}
