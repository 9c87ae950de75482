//! Several files as one. Each is parsed alone, so that what one leaves open cannot swallow the next.

use std::collections::HashMap;
use std::rc::Rc;

use super::ast::{File, Name, TypeName};
use super::refusal::check_size;
use super::{Parser, lexer};
use crate::diagnostic::{Diagnostic, Span};

/// As much of the files as could be read, and what was wrong with the rest. `starts` has the place in the text of each
/// file after the first.
pub fn parse_files(text: &str, starts: &[usize], skip_actions: bool) -> (File, Vec<Diagnostic>) {
    if let Err(error) = check_size(text) {
        return (File::default(), vec![error]);
    }
    let (mut all, mut errors) = (File { starts: starts.to_vec(), ..File::default() }, Vec::new());
    let ends = starts.iter().copied().chain([text.len()]);
    for (start, end) in [0].into_iter().chain(starts.iter().copied()).zip(ends) {
        let (mut file, more) = Parser::within(text, Span { start, end }, skip_actions).file();
        errors.extend(more);
        let defaults: Rc<[_]> = std::mem::take(&mut file.attributes).into();
        file.rules.iter_mut().for_each(|rule| rule.defaults = Rc::clone(&defaults));
        all.types.extend(file.types);
        all.enums.extend(file.enums);
        all.windows.extend(file.windows);
        all.globals.extend(file.globals);
        all.rules.extend(file.rules);
        all.warnings.extend(file.warnings);
        all.incomplete |= file.incomplete;
    }
    drop_repeats(&mut all.enums, starts, |it| (&it.name, it.values.iter().map(|value| value.text.clone()).collect()));
    drop_repeats(&mut all.globals, starts, |(ty, name)| (name, words_of_type(ty)));
    drop_repeats(&mut all.windows, starts, |(name, pattern)| {
        (name, words(&text[pattern.span.start..pattern.span.end]))
    });
    errors.extend(all.limit_names());
    (all, errors)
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
