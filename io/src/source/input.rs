//! An input as the caller names it.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Source;
use super::file::DiskFile;
use super::pipe::Pipe;
use crate::error::{Error, ErrorKind};

/// A file or a pipe, and where its rows go.
#[derive(Debug, Clone)]
#[must_use]
pub struct Input {
    pub(crate) type_name: Option<String>,
    pub(crate) stream: Option<String>,
    /// None for standard input.
    pub(crate) path: Option<PathBuf>,
}

impl Input {
    /// A file, or a named pipe.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Input { path: Some(path.into()), ..Input::stdin() }
    }

    /// Standard input. A pipe has no position, so what is sent twice is stored twice.
    pub fn stdin() -> Self {
        Input { type_name: None, stream: None, path: None }
    }

    /// The type of its rows. By default it is the one that a row names, or that the file is named after, or the only one.
    pub fn type_name(self, name: impl Into<String>) -> Self {
        Input { type_name: Some(name.into()), ..self }
    }

    /// The stream of its rows. By default it is the one that a row names, or from which the rules read the type.
    pub fn stream(self, name: impl Into<String>) -> Self {
        Input { stream: Some(name.into()), ..self }
    }

    /// Its name in messages.
    pub(crate) fn label(&self) -> String {
        self.path.as_ref().map_or_else(|| "standard input".to_owned(), |path| path.display().to_string())
    }

    /// The file's name up to its first dot.
    pub(crate) fn stem(&self) -> Option<&str> {
        self.path.as_ref()?.file_name()?.to_str()?.split('.').next()
    }

    /// The size of a file. A pipe has none.
    pub(crate) fn size(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// `progress` counts the bytes of files that have been passed.
    pub(crate) fn open(&self, follow: bool, progress: &Arc<AtomicU64>) -> io::Result<Box<dyn Source>> {
        let Some(path) = self.path.clone() else { return Ok(Box::new(Pipe::spawn(|| Ok(io::stdin())))) };
        match fs::metadata(&path)? {
            found if found.is_dir() => Err(io::Error::other("it is a folder: name the files in it")),
            found if found.is_file() => Ok(Box::new(DiskFile::open(&path, follow, Arc::clone(progress))?)),
            _ => Ok(Box::new(Pipe::spawn(move || File::open(path)))),
        }
    }

    pub(crate) fn unreadable(&self, error: io::Error) -> Error {
        Error::io(ErrorKind::Unreadable, format!("cannot read {}", self.label()), error)
    }
}
