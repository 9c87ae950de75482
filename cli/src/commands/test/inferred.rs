//! The types that no rule file declares are inferred from the rows of all the tests, as from an input.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, json};
use whilst::{Record, Rules, Store, TypeInfo};
use whilst_io::{Input, Options};

use super::script::{Row, Script};
use crate::failure::{Failure, Result};
use crate::input::{Inputs, Spec};
use crate::rules::{RuleText, infer};

/// Also respells the rows of those types as the readers take them: `"User Name"` becomes `userName`.
pub fn infer_from_rows(script: &mut Script, text: &RuleText) -> Result<Vec<TypeInfo>> {
    let mut by_type = BTreeMap::<String, Vec<&mut Row>>::new();
    for row in script.tests.iter_mut().flat_map(|case| &mut case.steps).flat_map(|step| &mut step.rows) {
        by_type.entry(row.type_name.clone()).or_default().push(row);
    }
    let (folder, mut specs) = (tempfile::tempdir().map_err(Failure::output)?, Vec::new());
    let path_of = |place: usize| folder.path().join(format!("{place}.jsonl"));
    for (place, (name, rows)) in by_type.iter().enumerate() {
        let lines: String = rows.iter().map(|row| format!("{}\n", row.fields)).collect();
        std::fs::write(path_of(place), lines).map_err(Failure::output)?;
        specs.push(Spec { type_name: Some(name.clone()), stream: None, path: Some(path_of(place)) });
    }
    let Some(inferred) = infer(&[], Some(text), &mut Inputs::plain(specs)?)? else { return Ok(Vec::new()) };
    let types = inferred.types();
    for (place, (name, rows)) in by_type.into_iter().enumerate() {
        if types.iter().all(|info| info.name() != name) {
            continue;
        }
        // A row that the readers refuse stays as it is, and the test then names its line.
        let records = read(&path_of(place), &name, &inferred).ok().filter(|records| records.len() == rows.len());
        for (row, record) in rows.into_iter().zip(records.into_iter().flatten()) {
            row.fields = Map::from_iter(record.fields().map(|(name, value)| (name.to_owned(), json!(value)))).into();
        }
    }
    Ok(types)
}

/// In the order of the file.
fn read(path: &Path, type_name: &str, inferred: &Rules) -> Result<Vec<Record>> {
    let store = Store::temporary()?;
    let inputs = whilst_io::Inputs::open([Input::file(path).type_name(type_name)], Options::new())?;
    store.declare(inferred)?;
    inputs.feed(&store, None)?.finish()?;
    let mut records = store.events().run()?.collect::<whilst::Result<Vec<_>>>()?;
    records.sort_by_key(Record::seq);
    Ok(records)
}
