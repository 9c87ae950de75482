//! What a store remembers of where a type came from, and what an export passes on of that.

use whilst::{ErrorKind, Rules, Store, TypeInfo};

use super::draft::FROM_EXPORT;
use super::shape::renamed;
use crate::decode::nested::each_with_twins;
use crate::error::Result;

/// What a position holds for a type that was inferred, and for one that was inferred from an export.
const INFERRED: u8 = 1;
const EXPORTED: u8 = 2;

/// The names of the stored types that were inferred, and that the rules do not declare. A position says which were.
/// It is set here for those that have been declared as `inferred` has them.
pub fn growing_types(store: &Store, types: &[TypeInfo], inferred: &str, rules: Option<&Rules>) -> Result<Vec<String>> {
    let new = Rules::compile(inferred).map(|rules| rules.declared_types()).unwrap_or_default();
    let declared = rules.map(Rules::declared_types).unwrap_or_default();
    let mut names = Vec::new();
    for info in types.iter().filter(|info| !declared.iter().any(|it| it.name() == info.name())) {
        let mark = mark(info);
        if new.contains(info) {
            let mut write = store.write();
            let is_export = inferred.contains(&format!("declare {}\n{FROM_EXPORT}", info.name()));
            write.position(&mark, None, &[if is_export { EXPORTED } else { INFERRED }]);
            // Another process may have been first.
            write
                .commit()
                .map(drop)
                .or_else(|error| if error.kind() == ErrorKind::Conflict { Ok(()) } else { Err(error) })?;
        }
        names.extend(store.position(&mark)?.map(|_| info.name().to_owned()));
    }
    Ok(names)
}

/// JSON that lists the key of each renamed field, from which a type that is inferred from an export gets its `@source`s.
///
/// None unless the type was inferred, and has a renamed field inside an object or several fields for one key.
///
/// # Errors
/// [`Store`](crate::ErrorKind::Store) if the store cannot be read.
pub fn sources_for_export(store: &Store, info: &TypeInfo) -> Result<Option<String>> {
    let (pairs, mut has_twins) = (renamed(&info.members(), None), false);
    each_with_twins(&info.members(), None, &mut |_, twins| has_twins |= twins.len() > 1);
    let is_needed =
        (has_twins || pairs.iter().any(|(name, _)| name.contains('.'))) && store.position(&mark(info))?.is_some();
    Ok(is_needed.then(|| serde_json::json!(pairs).to_string()))
}

/// Whether a type was inferred from an export that did not list its keys.
pub fn lacks_sources(store: &Store, info: &TypeInfo) -> Result<bool> {
    Ok(store.position(&mark(info))? == Some(vec![EXPORTED]))
}

fn mark(info: &TypeInfo) -> String {
    format!("inferred:{}", info.name())
}
