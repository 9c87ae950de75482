//! Opening the inputs of a command, and setting up their readers.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use whilst::{Rules, Store};

use super::bytes::Window;
use super::catalogue::Catalogue;
use super::feed::{Feed, Reopen};
use super::merge::Merge;
use super::options::{Loading, Reading};
use super::position::Positions;
use super::reader::{Context, Reader};
use super::rejects::Rejects;
use super::spec::{Spec, is_rule_file};
use super::{infer, rotation};
use crate::failure::{Failure, Result};
use crate::messages;

/// The inputs of a command, open but not yet read.
pub struct Inputs {
    /// A followed file that is not there yet has no window.
    opened: Vec<(Spec, Option<Window>)>,
    reading: Reading,
    follow: bool,
    bytes_read: Arc<AtomicU64>,
}

impl Inputs {
    pub fn open(specs: Vec<Spec>, reading: &Reading, follow: bool) -> Result<Inputs> {
        if specs.iter().filter(|spec| spec.path.is_none()).count() > 1 {
            return Err(Failure::usage("standard input can be named only once"));
        }
        // It would be stored for good, as lines of text.
        let is_rules = |spec: &&Spec| spec.path.as_deref().is_some_and(is_rule_file);
        if let Some(file) = specs.iter().filter(|spec| spec.type_name.is_none()).find(is_rules).map(Spec::label) {
            return Err(Failure::usage(format!(
                "{file} is a rule file, and not an input; `ingest` takes one after --rules"
            )));
        }
        let bytes_read = Arc::default();
        let open = |spec: Spec| match spec.open(reading, follow, &bytes_read) {
            Ok(window) => Ok((spec, Some(window))),
            Err(error) if follow && error.kind() == ErrorKind::NotFound => {
                messages::warn(format_args!("{} is not there yet; waiting for it", spec.label()));
                Ok((spec, None))
            }
            Err(error) => Err(spec.unreadable(&error)),
        };
        let opened = specs.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Inputs { opened, reading: reading.clone(), follow, bytes_read })
    }

    /// Declarations for the types of the inputs that are not among `known`. It is empty if there are none.
    pub fn infer(&mut self, known: &[String]) -> Result<String> {
        infer::declarations(&mut self.opened, &self.reading, known)
    }

    /// Starts to read into a store whose types are declared. `home` is its folder, unless it is temporary.
    pub fn feed(self, store: &Store, home: Option<&Path>, rules: Option<&Rules>, loading: &Loading) -> Result<Feed> {
        let catalogue = Catalogue { types: store.types()?, rules: rules.cloned() };
        let mut named = self.opened.iter().filter_map(|(spec, _)| spec.type_name.as_ref());
        if let Some(name) = named.find(|name| catalogue.find(name).is_none()) {
            let choices = catalogue.choices();
            return Err(Failure::input(format!("there is no type `{name}`, and no row to infer it from; {choices}")));
        }
        let rejects = loading.rejects(home, self.follow);
        let size = self.opened.iter().map(|(spec, _)| spec.size().filter(|_| !self.follow)).sum();
        let (catalogue, bytes_read) = (Arc::new(catalogue), Arc::clone(&self.bytes_read));
        let (shared, rejects_path, again) = (store.clone(), rejects.clone(), loading.again);
        let context = move |is_reopened| Context {
            catalogue: Arc::clone(&catalogue),
            reading: self.reading.clone(),
            follow: self.follow,
            again,
            is_reopened,
            positions: Positions::new(shared.clone()),
            rejects: Rejects::new(rejects_path.clone()),
            progress: Arc::clone(&self.bytes_read),
            bytes: 0,
        };
        let mut specs: Vec<Spec> = self.opened.iter().map(|(spec, _)| spec.clone()).collect();
        let mut readers: Vec<_> = self.opened.into_iter().map(|(spec, window)| Reader::new(spec, window)).collect();
        let trial = || Context { rejects: Rejects::new(None), progress: Arc::default(), ..context(true) };
        let logs = specs.iter().zip(&readers).filter(|(_, reader)| self.follow && !again && reader.is_file());
        let missed = logs.flat_map(|(log, _)| rotation::missed(log, trial));
        let missed: Vec<Spec> = missed.filter(|old| specs.iter().all(|named| named.path != old.path)).collect();
        for old in &missed {
            messages::note(format_args!("{} was rotated before it was read to its end; reading it too", old.label()));
        }
        readers.splice(..0, missed.iter().map(|old| Reader::new(old.clone(), None)));
        specs.splice(..0, missed);
        let can_reopen = !again && readers.iter().all(Reader::is_file);
        let merge = Merge::new(context(false), readers);
        let reopen: Reopen = Box::new(move || {
            Merge::new(context(true), specs.iter().map(|spec| Reader::new(spec.clone(), None)).collect())
        });
        Ok(Feed::start(store.clone(), merge, can_reopen.then_some(reopen), bytes_read, size, rejects))
    }
}
