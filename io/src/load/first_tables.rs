//! Storing a new lookup table before the rules that read it begin, so that it holds for the events that wait.

use whilst::{Rules, Store, TypeInfo};

use super::expansion::expand;
use super::inputs::Inputs;
use super::snapshot::is_lookup_table;
use crate::decode::Catalogue;
use crate::error::Result;
use crate::notice::Notices;
use crate::options::Options;
use crate::source::Input;

/// Stores those of the inputs that are files of a lookup table without rows so far, and gives the number of their rows.
///
/// Call it before a monitor is opened or reloaded, and feed the same inputs afterwards. A table that comes with an edit
/// then holds while the edited rules warm up. It does nothing in an empty store, where a feed stores its tables first.
///
/// # Errors
/// Those of [`Inputs::open`] and [`Feed::finish`](crate::Feed::finish). It stops at a bad row.
pub fn store_first_tables(store: &Store, rules: Option<&Rules>, inputs: Vec<Input>, options: Options) -> Result<u64> {
    let mut types = store.types()?;
    for info in rules.into_iter().flat_map(Rules::declared_types) {
        types.extend(types.iter().all(|it| it.name() != info.name()).then(|| info.clone()));
    }
    if !types.iter().any(is_lookup_table) {
        return Ok(0);
    }
    let status = store.status()?;
    let filled = Vec::from_iter(status.types.iter().filter(|it| !it.streams.is_empty()).map(|it| it.name.as_str()));
    let is_new = |info: &TypeInfo| is_lookup_table(info) && !filled.contains(&info.name());
    let catalogue = Catalogue { types, rules: rules.cloned(), inferred: Vec::new(), edition: 0, usual: None };
    if filled.is_empty() || !catalogue.types.iter().any(is_new) {
        return Ok(0);
    }
    let mut inputs = expand(inputs, true, &Notices::default())?;
    inputs.retain(|input| input.size().is_some() && catalogue.type_of(input).as_ref().is_some_and(is_new));
    if inputs.is_empty() {
        return Ok(0);
    }
    rules.map(|rules| store.declare(rules)).transpose()?;
    let mut feed = Inputs::open(inputs, options.follow(false))?.feed(store, rules)?;
    feed.finish()?;
    Ok(feed.summary().rows())
}
