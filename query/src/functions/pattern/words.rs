//! The fixed words in a pattern: `(?i).*\\(cmd|pwsh)\.exe -enc.*` matches no text without `.exe -enc`.

use super::tree::{Anchor, Node};
use crate::functions::needle::Needle;

/// A pattern that is no more than a needle, as `(?is).*\.exe` is. It needs no engine.
#[derive(Debug)]
pub struct Plain {
    pub needle: Needle,
    /// Of ASCII letters. The needle's are then small.
    ignores_case: bool,
}

impl Plain {
    /// Of a tree that is anchored at both ends.
    pub fn of(tree: &Node) -> Option<Plain> {
        let parts = parts(tree);
        let [Node::Anchor(Anchor::Start), parts @ .., Node::Anchor(Anchor::End)] = &parts[..] else { return None };
        let at_start = !parts.first().is_some_and(|first| takes_all(first));
        let parts = &parts[usize::from(!at_start)..];
        let at_end = !parts.last().is_some_and(|last| takes_all(last));
        let letters: Vec<_> =
            parts[..parts.len() - usize::from(!at_end)].iter().map(|it| letter(it)).collect::<Option<_>>()?;
        let ignores_case = letters.iter().any(|&(_, has_both)| has_both);
        let is_even = letters.iter().all(|&(c, has_both)| has_both == ignores_case || !c.is_ascii_alphabetic());
        let text = letters.iter().map(|&(c, _)| c).collect::<String>().into();
        is_even.then_some(Plain { needle: Needle { text, at_start, at_end }, ignores_case })
    }

    pub fn is_match(&self, text: &str) -> bool {
        if self.ignores_case { self.needle.is_in(&text.to_ascii_lowercase()) } else { self.needle.is_in(text) }
    }
}

/// Each text that the pattern matches has one of these, but for the case of ASCII letters. Empty if none are known.
pub fn required(tree: &Node) -> Vec<String> {
    let parts = parts(tree);
    let runs = parts.split(|part| letter(part).is_none()).filter(|run| !run.is_empty());
    let runs = runs.map(|run| vec![run.iter().filter_map(|part| Some(letter(part)?.0)).collect::<String>()]);
    let inner = parts.iter().map(|part| match part {
        Node::Repeat { body, min: 1.., .. } => required(body),
        Node::Choice(ways) => {
            let each = ways.iter().map(|way| Some(required(way)).filter(|words| !words.is_empty()));
            each.collect::<Option<Vec<_>>>().unwrap_or_default().concat()
        }
        _ => Vec::new(),
    });
    runs.chain(inner).max_by_key(|words| words.iter().map(String::len).min()).unwrap_or_default()
}

/// What follows each other, without the brackets.
fn parts(node: &Node) -> Vec<&Node> {
    fn add<'n>(node: &'n Node, parts: &mut Vec<&'n Node>) {
        match node {
            Node::Sequence(nodes) => nodes.iter().for_each(|node| add(node, parts)),
            Node::Group(_, body) => add(body, parts),
            _ => parts.push(node),
        }
    }
    let mut parts = Vec::new();
    add(node, &mut parts);
    parts
}

/// The one character that it takes, and whether that is a small ASCII letter whose capital it takes too.
fn letter(node: &Node) -> Option<(char, bool)> {
    let Node::Class(class) = node else { return None };
    match class.ranges() {
        ranges if ranges.iter().any(|range| range.start() != range.end()) => None,
        [only] => Some((only.start(), false)),
        [capital, small] if capital.start().to_ascii_lowercase() == small.start() => Some((small.start(), true)),
        _ => None,
    }
}

fn takes_all(node: &Node) -> bool {
    let Node::Repeat { body, min: 0, max: None, .. } = node else { return false };
    let Node::Class(class) = &**body else { return false };
    matches!(class.ranges(), [all] if (all.start(), all.end()) == ('\0', char::MAX))
}
