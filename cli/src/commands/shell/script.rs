//! Cutting what is typed into statements. This only finds where things end: the library says what is wrong with them.

use std::sync::LazyLock;

use regex::{Match, Regex};

use super::dot::COMMANDS;

const BLOCKS: [&str; 3] = ["rule", "query", "declare"];
const LINES: [&str; 4] = ["global", "package", "import", "dialect"];
/// Conditions cannot end with one of these.
const JOINERS: [&str; 12] = ["\\", "and", "or", "&", "|", "not", "exists", "forall", "from", "over", ":", ","];

#[derive(Debug, PartialEq, Eq)]
pub enum Statement<'a> {
    /// With its dot.
    Command(&'a str),
    Definitions(Vec<Definition>),
    Conditions(String),
}

/// A rule, a query, a `declare` or a line such as a `global`, with the comments above it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub text: String,
    /// Whether it is a rule or a query, and its name. A later one of the same key takes its place.
    pub key: Option<(bool, String)>,
    /// Whether it is a query without parameters.
    pub is_question: bool,
    /// The name of the file that it belongs to, if any.
    pub file: String,
    is_closed: bool,
}

/// Words, strings and signs. A comment is among them only if it is not closed.
pub fn tokens(text: &str) -> Vec<Match<'_>> {
    static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"//.*|(?s:/\*.*?\*/|/\*.*)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[\w$]+|\S"#).ok()
    });
    let is_comment = |text: &str| text.starts_with("//") || text.strip_prefix("/*").is_some_and(|t| t.ends_with("*/"));
    TOKEN.iter().flat_map(|token| token.find_iter(text)).filter(|token| !is_comment(token.as_str())).collect()
}

pub fn statements(entry: &str) -> Vec<Statement<'_>> {
    let (mut found, mut start, mut end) = (Vec::new(), 0, 0);
    for line in entry.split_inclusive('\n') {
        if is_command(line, &entry[start..end]) {
            found.extend(rule_text(&entry[start..end]));
            found.push(Statement::Command(line.trim().trim_end_matches(';')));
            start = end + line.len();
        }
        end += line.len();
    }
    found.extend(rule_text(&entry[start..]));
    found
}

/// Within rule text, a line such as `.length > 2` goes on from the one above.
fn is_command(line: &str, above: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.starts_with('.') && (COMMANDS.iter().any(|(name, ..)| *name == word) || tokens(above).is_empty())
}

fn rule_text(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let (definitions, rest) = definitions(text, false);
    let rest = rest.trim().trim_end_matches([';', '\\']).replace("\\\n", "\n");
    let conditions = (!tokens(&rest).is_empty()).then_some(Statement::Conditions(rest));
    (!definitions.is_empty()).then_some(Statement::Definitions(definitions)).into_iter().chain(conditions)
}

/// Whether more lines are to be read. An empty line ends conditions however they stand, and a command ends anything.
pub fn is_unfinished(entry: &str) -> bool {
    let last_line = entry.rsplit('\n').next().unwrap_or_default().trim();
    match statements(entry).last() {
        Some(Statement::Definitions(definitions)) => definitions.last().is_some_and(|last| !last.is_closed),
        Some(Statement::Conditions(text)) => {
            let words: Vec<&str> = tokens(text).iter().map(Match::as_str).collect();
            let is_open = words.iter().map(|word| nesting(word)).sum::<isize>() > 0;
            let goes_on =
                is_open || last_line.ends_with('\\') || words.last().is_some_and(|last| JOINERS.contains(last));
            words.last().is_some_and(|last| last.starts_with("/*")) || (goes_on && !last_line.is_empty())
        }
        Some(Statement::Command(_)) | None => false,
    }
}

fn nesting(token: &str) -> isize {
    isize::from(matches!(token, "(" | "[" | "{")) - isize::from(matches!(token, ")" | "]" | "}"))
}

/// A file of SQL is kept whole.
pub fn whole(text: &str) -> Definition {
    Definition { text: text.to_owned(), key: None, is_question: false, file: String::new(), is_closed: true }
}

/// The definitions that the text begins with, and what follows them. In a file, everything is one.
pub fn definitions(text: &str, is_file: bool) -> (Vec<Definition>, &str) {
    let tokens = tokens(text);
    let word = |at: usize| tokens.get(at).map_or("", Match::as_str);
    let starts_line = |at: usize| at >= tokens.len() || text[tokens[at - 1].end()..tokens[at].start()].contains('\n');
    let begins = |at: usize, words: &[&str]| words.contains(&word(at)) && !matches!(word(at + 1), "(" | ":");
    let (mut found, mut first, mut start) = (Vec::new(), 0, 0);
    while first < tokens.len() {
        let mut depth = 0;
        // `end` can be a field, too.
        let closes_block = |&at: &usize| {
            depth += nesting(word(at));
            let is_field = matches!(word(at - 1), "." | "@") || word(at + 1) == ":";
            word(at) == "end" && !is_field && (depth <= 0 || (starts_line(at) && starts_line(at + 1)))
        };
        let last = if begins(first, &BLOCKS) {
            (first + 1..tokens.len()).find(closes_block)
        } else if is_file || begins(first, &LINES) {
            (first..tokens.len()).find(|&at| word(at) == ";" || starts_line(at + 1) || begins(at + 1, &BLOCKS))
        } else {
            break;
        };
        let name = match (word(first), word(first + 1)) {
            ("declare", "entry") => None,
            ("declare", "enum" | "window" | "type") => Some(word(first + 2)),
            ("declare" | "rule" | "query", name) => Some(name),
            ("global", _) => last.map(|last| word(last - usize::from(word(last) == ";"))),
            _ => None,
        };
        let end = last.map_or(text.len(), |last| tokens[last].end());
        found.push(Definition {
            file: String::new(),
            text: text[start..end].to_owned(),
            key: name.map(|name| (matches!(word(first), "rule" | "query"), name.trim_matches(['"', '\'']).to_owned())),
            is_question: word(first) == "query" && (word(first + 2) != "(" || word(first + 3) == ")"),
            is_closed: last.is_some(),
        });
        (first, start) = (last.map_or(tokens.len(), |last| last + 1), end);
    }
    (found, &text[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_on_until_it_is_whole() {
        let unfinished = [
            "A( x > 1,",
            "A( s == \")\" // )",
            "$a : A() and",
            "A() \\",
            "/* a\n",
            "rule r when A() then\n",
            "declare A\n@end( end )\nend : Date",
            "query q $a : A() B( x == $a.end )",
            ".limit 1\nA(\nname\n.length",
        ];
        unfinished.iter().for_each(|entry| assert!(is_unfinished(entry), "{entry}"));
        let whole =
            ["", "// (", "A( s == '(' );", "A(\n", "A(\n.quit", ".load (", "global long n", "rule r when A( then\nend"];
        whole.iter().for_each(|entry| assert!(!is_unfinished(entry), "{entry}"));
    }

    #[test]
    fn a_file_is_cut_into_its_definitions_and_loses_nothing() {
        let file =
            "package a.b; salience 2\nglobal List<long> ids;\n// end\ndeclare enum E A; end rule 'a b' when then end";
        let (found, rest) = definitions(file, true);
        assert_eq!(found.iter().map(|definition| &*definition.text).collect::<String>() + rest, file);
        let keys: Vec<_> = found.iter().map(|found| found.key.as_ref().map(|(_, name)| name.as_str())).collect();
        assert_eq!(keys, [None, None, Some("ids"), Some("E"), Some("a b")]);
    }
}
