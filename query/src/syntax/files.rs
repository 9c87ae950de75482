//! Several files as one. Each is parsed alone, so that what one leaves open cannot swallow the next.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::ast::{File, Name, TypeName};
use super::refusal::check_size;
use super::sql::ast::Select;
use super::sql::{is_sql, parse_selects};
use super::{Parser, lexer};
use crate::diagnostic::{Diagnostic, Span};

/// A row pattern, and the name of its view or else the stem of its file.
pub type Named = (Name, Select);

/// As much of the files as could be read, and what was wrong with the rest. `starts` has the place in the text of each
/// file after the first, and `names` the names of all that have one.
pub fn parse_files(
    text: &str,
    (starts, names): (&[usize], &[String]),
    skip_actions: bool,
) -> (File, Vec<Named>, Vec<Diagnostic>) {
    if let Err(error) = check_size(text) {
        return (File::default(), Vec::new(), vec![error]);
    }
    let (mut all, mut errors) = (File { starts: starts.to_vec(), ..File::default() }, Vec::new());
    let (ends, mut selects) = (starts.iter().copied().chain([text.len()]), Vec::new());
    for (index, (start, end)) in [0].into_iter().chain(starts.iter().copied()).zip(ends).enumerate() {
        let path = Path::new(names.get(index).map_or("rules", String::as_str));
        if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("sql")) || is_sql(&text[start..end]) {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            match parse_selects(text, Span { start, end }).and_then(|all| named(all, &stem)) {
                Ok(all) => selects.extend(all),
                Err(error) => {
                    errors.push(error);
                    all.incomplete = true;
                }
            }
            continue;
        }
        let (mut file, more) = Parser::within(text, Span { start, end }, skip_actions).file();
        errors.extend(more);
        let defaults: Rc<[_]> = std::mem::take(&mut file.attributes).into();
        file.rules.iter_mut().for_each(|rule| rule.defaults = Rc::clone(&defaults));
        all.imports.extend(file.imports);
        all.types.extend(file.types);
        all.enums.extend(file.enums);
        all.windows.extend(file.windows);
        all.globals.extend(file.globals);
        all.functions.extend(file.functions);
        all.rules.extend(file.rules);
        all.warnings.extend(file.warnings);
        all.incomplete |= file.incomplete;
    }
    drop_repeats(&mut all.enums, starts, |it| match it.fields.is_empty() {
        true => (&it.name, it.values.iter().map(|value| value.text.clone()).collect()),
        false => (&it.name, words(&text[it.span.start..it.span.end])),
    });
    drop_repeats(&mut all.functions, starts, |it| (&it.name, words(&text[it.span.start..it.span.end])));
    drop_repeats(&mut all.globals, starts, |(ty, name)| (name, words_of_type(ty)));
    drop_repeats(&mut all.windows, starts, |it| (&it.name, words(&text[it.span.start..it.span.end])));
    errors.extend(all.limit_names());
    (all, selects, errors)
}

fn named(selects: Vec<Select>, stem: &str) -> Result<Vec<Named>, Diagnostic> {
    if let Some(second) = selects.iter().filter(|select| select.name.is_none()).nth(1) {
        return Err(Diagnostic::error(second.span, "only one pattern can have the name of its file")
            .with_help("name this one: `CREATE VIEW name AS SELECT …`"));
    }
    let name = |select: &Select| match &select.name {
        Some(name) => Name { text: name.text.clone(), span: name.span },
        None => Name { text: stem.to_owned(), span: select.span },
    };
    Ok(selects.into_iter().map(|select| (name(&select), select)).collect())
}

/// A file that is to stand alone too declares all that it uses. What it spells just as an earlier file does counts once.
fn drop_repeats<T>(items: &mut Vec<T>, starts: &[usize], spelling: impl Fn(&T) -> (&Name, Vec<String>)) {
    let mut seen = HashMap::new();
    items.retain(|item| {
        let (name, words) = spelling(item);
        let file = name.span.file(starts);
        seen.insert((name.text.clone(), words), file).is_none_or(|earlier| earlier == file)
    });
}

fn words_of_type(ty: &TypeName) -> Vec<String> {
    std::iter::successors(Some(ty), |ty| ty.item.as_deref()).map(|ty| ty.name.text.clone()).collect()
}

fn words(text: &str) -> Vec<String> {
    lexer::tokens(text).iter().map(|token| text[token.span.start..token.span.end].to_owned()).collect()
}
