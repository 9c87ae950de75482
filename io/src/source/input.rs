//! An input as the caller names it.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Source;
use super::file::DiskFile;
use super::handle::Stamp;
use super::listing;
use super::pipe::Pipe;
use crate::error::{Error, ErrorKind, Result};

/// So many files that are named one by one and differ only in a number are a series, as if a glob had matched them.
const SERIES: usize = 10;

/// A file, a set of files or a pipe, and where its rows go.
#[derive(Debug, Clone)]
#[must_use]
pub struct Input {
    pub(crate) type_name: Option<String>,
    pub(crate) stream: Option<String>,
    /// None for standard input.
    pub(crate) path: Option<PathBuf>,
    /// What it is called together with the files that differ from it only in a number.
    pub(crate) series: Option<String>,
    /// Whether it was found in a folder or by a glob.
    pub(crate) is_listed: bool,
    /// When that was first followed, in nanoseconds.
    pub(crate) listed_since: Option<u64>,
    pub(crate) table_name: Option<String>,
}

impl Input {
    /// A file or a named pipe; or a folder or a glob, which stands for the files under it or that match it.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Input { path: Some(path.into()), ..Input::stdin() }
    }

    /// Standard input. A pipe has no position, so what is sent twice is stored twice.
    pub fn stdin() -> Self {
        Input {
            type_name: None,
            stream: None,
            path: None,
            series: None,
            is_listed: false,
            listed_since: None,
            table_name: None,
        }
    }

    /// The type of its rows. By default it is the one that a row names, or that the file is named after, or the only one.
    pub fn type_name(self, name: impl Into<String>) -> Self {
        Input { type_name: Some(name.into()), ..self }
    }

    /// The stream of its rows. By default it is the one that a row names, or from which the rules read the type.
    pub fn stream(self, name: impl Into<String>) -> Self {
        Input { stream: Some(name.into()), ..self }
    }

    /// If it is one file that holds a lookup table, it replaces the file that was last read under this name.
    pub fn table_name(self, name: impl Into<String>) -> Self {
        Input { table_name: Some(name.into()), ..self }
    }

    /// Its name in messages.
    pub(crate) fn label(&self) -> String {
        self.path.as_ref().map_or_else(|| "standard input".to_owned(), |path| path.display().to_string())
    }

    /// The file's name up to its first dot.
    pub(crate) fn stem(&self) -> Option<&str> {
        self.path.as_ref()?.file_name()?.to_str()?.split('.').next()
    }

    /// What a type would be called that is named after it.
    pub(crate) fn name(&self) -> Option<&str> {
        self.series.as_deref().or(self.stem())
    }

    /// The same, if the number in its name is left out in any case.
    pub(crate) fn name_of_series(&self) -> Option<&str> {
        self.series.as_deref().or(self.stem().map(listing::series)).filter(|name| !name.is_empty())
    }

    /// Whether it is a folder or a glob.
    pub(crate) fn is_many(&self) -> bool {
        self.path.as_deref().is_some_and(listing::is_many)
    }

    /// The files that a folder or a glob stands for just now.
    pub(crate) fn members(&self) -> Result<Vec<(Input, Stamp)>> {
        let Some(whole) = &self.path else { return Ok(Vec::new()) };
        let files = listing::list(whole).map_err(|error| self.unreadable(error))?;
        let folder = listing::name_of_folder(whole);
        let member = |(path, stamp)| {
            let input = Input { path: Some(path), is_listed: true, ..self.clone() };
            (Input { series: Some(input.name_of_series().unwrap_or(&folder).to_owned()), ..input }, stamp)
        };
        Ok(files.into_iter().map(member).collect())
    }

    /// Finds the series among files that a shell has listed.
    pub(crate) fn find_series(inputs: &mut [Input]) {
        let name = |input: &Input| {
            let folder = || Some(listing::name_of_folder(input.path.as_ref()?.parent()?));
            input.name_of_series().map(str::to_owned).or_else(folder)
        };
        let (names, mut counts) = (inputs.iter().map(name).collect::<Vec<_>>(), foldhash::HashMap::default());
        names.iter().for_each(|name| *counts.entry(name).or_insert(0) += 1);
        for (input, name) in inputs.iter_mut().zip(&names).filter(|(_, name)| counts[name] >= SERIES) {
            input.series.clone_from(name);
        }
    }

    /// The size of a file. A pipe has none.
    pub(crate) fn size(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// `progress` counts the bytes of files that have been passed.
    pub(crate) fn open(&self, follow: bool, progress: &Arc<AtomicU64>) -> io::Result<Box<dyn Source>> {
        let Some(path) = self.path.clone() else { return Ok(Box::new(Pipe::spawn(|| Ok(io::stdin())))) };
        match fs::metadata(&path)? {
            found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            found if found.is_file() => Ok(Box::new(DiskFile::open(&path, follow, Arc::clone(progress))?)),
            _ => Ok(Box::new(Pipe::spawn(move || File::open(path)))),
        }
    }

    pub(crate) fn unreadable(&self, error: io::Error) -> Error {
        Error::io(ErrorKind::Unreadable, format!("cannot read {}", self.label()), error)
    }
}
