//! The words that can come next.

use regex::Match;
use whilst::TypeInfo;

use super::dot::{COMMANDS, FORMATS};
use super::script::tokens;

const BETWEEN_PATTERNS: &str = "accumulate and collect declare end entry-point eval exists forall from global groupby \
    not or over query rule then when window:batch window:length window:time";
const IN_A_PATTERN: &str = "after before coincides contains during false finishedby finishes in includes matches meets \
    memberOf metby not null overlappedby overlaps search startedby starts this true";

#[derive(Debug, Default)]
pub struct Vocabulary {
    pub types: Vec<TypeInfo>,
    /// The names of the rules and queries.
    pub rules: Vec<String>,
}

impl Vocabulary {
    /// Where the word before the cursor begins, and what it could be.
    pub fn complete(&self, before: &str) -> (usize, Vec<String>) {
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let (word, mut choices) = match line.split_once(' ') {
            None if before.trim_start().starts_with('.') => (line, COMMANDS.map(|known| known.0.to_owned()).into()),
            Some((".format", word)) => (word, FORMATS.map(str::to_owned).into()),
            Some((".query", word)) => (word, self.rules.iter().map(|name| quoted(name, word)).collect()),
            _ => {
                let head = before.trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '$'));
                (&before[head.len()..], self.after(head))
            }
        };
        choices.retain(|choice: &String| choice.to_lowercase().starts_with(&word.to_lowercase()));
        if choices.iter().any(|choice| choice.starts_with(word)) {
            choices.retain(|choice| choice.starts_with(word));
        }
        choices.sort();
        choices.dedup();
        (before.len() - word.len(), choices)
    }

    fn after(&self, text: &str) -> Vec<String> {
        let words: Vec<&str> = tokens(text).iter().map(Match::as_str).collect();
        let type_named = |name: &str| self.types.iter().find(|info| info.name() == name);
        let fields = |info: Option<&TypeInfo>| -> Vec<String> {
            info.into_iter().flat_map(TypeInfo::fields).map(|field| field.name().to_owned()).collect()
        };
        // What stands before each open bracket.
        let mut open = Vec::new();
        for pair in words.windows(2) {
            match pair[1] {
                "(" => open.push(pair[0]),
                ")" => _ = open.pop(),
                _ => {}
            }
        }
        let pattern = open.into_iter().rev().find_map(type_named);
        let variables = words.iter().filter(|word| word.starts_with('$')).copied();
        match words[..] {
            [".", "types", ..] => self.types.iter().map(|info| info.name().to_owned()).collect(),
            [".", ..] => Vec::new(),
            [.., "this", "."] => fields(pattern),
            [.., variable, "."] => {
                let binding = words.windows(3).rfind(|three| three[..2] == [variable, ":"]);
                fields(binding.and_then(|three| type_named(three[2])))
            }
            _ if pattern.is_some() => {
                let others = IN_A_PATTERN.split_whitespace().chain(variables).map(str::to_owned);
                // Right after the bracket or a comma, the fields are what is looked for.
                let begins = matches!(words.last(), Some(&("(" | ",")));
                let others = others.filter(|word| !begins || word == "this" || word.starts_with('$'));
                fields(pattern).into_iter().chain(others).collect()
            }
            _ => {
                let names = self.types.iter().map(TypeInfo::name).chain(BETWEEN_PATTERNS.split_whitespace());
                names.chain(variables).map(str::to_owned).collect()
            }
        }
    }
}

/// A name as one word of a command, in the manner in which it was begun.
fn quoted(name: &str, begun: &str) -> String {
    if begun.starts_with('"') {
        return format!("\"{}\"", name.replace('"', "\\\""));
    }
    name.chars().flat_map(|c| " \"'\\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_completed_by_where_they_stand() {
        let rules = whilst::Rules::compile("declare Order id : long amount : double end declare Ack at : Date end");
        let vocabulary = Vocabulary { types: rules.unwrap().types(), rules: vec!["Late order".to_owned()] };
        for (typed, start, choices) in [
            (".l", 0, ".limit .load"),
            (".format j", 8, "jsonl"),
            (".query L", 7, r"Late\ order"),
            (".query \"L", 7, "\"Late order\""),
            (".types ", 7, "Ack Order"),
            ("$o : ord", 5, "Order"),
            ("$o : Or", 5, "Order"),
            ("Order( ", 7, "amount id this"),
            ("Order( id > abs( am", 17, "amount"),
            ("$o : Order( s == \")\" )\nnot Ack( a", 32, "at"),
            ("$o : Order() Ack( this af", 23, "after"),
            ("$o : Order( $id : id ) Ack( at > $", 33, "$id $o"),
            ("$o : Order() Ack( at > $o.", 26, "amount id"),
            ("Order() ex", 8, "exists"),
        ] {
            let (found_start, found) = vocabulary.complete(typed);
            assert_eq!((found_start, found.join(" ").as_str()), (start, choices), "{typed}");
        }
    }
}
