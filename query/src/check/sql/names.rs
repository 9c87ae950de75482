//! Which type, field or column a name in SQL stands for.

use whilst_storage::model::TypeDef;

use crate::check::findings::Checked;
use crate::diagnostic::Diagnostic;
use crate::syntax::sql::ast::Identifier;

/// The one that is spelled just so, or else in another case. Inference drops what stands between words, so `order_id` is
/// also `orderId`.
pub fn find<'n>(name: &Identifier, known: impl Iterator<Item = &'n str> + Clone) -> Checked<Option<usize>> {
    let spellings: [fn(&str) -> String; 2] =
        [str::to_lowercase, |text| text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()];
    let is_alone = known.clone().filter(|other| other.eq_ignore_ascii_case(&name.text)).count() == 1;
    if let Some(exact) = known.clone().position(|other| other == name.text).filter(|_| name.is_quoted || is_alone) {
        return Ok(Some(exact));
    }
    for spelling in spellings {
        let wanted = spelling(&name.text);
        let mut found = known.clone().enumerate().filter(|(_, other)| spelling(other) == wanted);
        match (found.next(), found.next()) {
            (Some((index, _)), None) => return Ok(Some(index)),
            (Some((_, one)), Some((_, other))) => {
                return Err(Diagnostic::error(name.span, format!("`{}` could be `{one}` or `{other}`", name.text))
                    .with_help("spell it as the one that is meant, in double quotes"));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Also by the column that it is read from.
pub fn find_field(name: &Identifier, def: &TypeDef) -> Checked<Option<usize>> {
    let by_source = || def.fields.iter().position(|field| field.reading.source.contains(&name.text));
    Ok(find(name, def.fields.iter().map(|field| field.name.as_str()))?.or_else(by_source))
}
