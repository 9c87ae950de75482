//! The sets of characters that Java has names for. They are spelled here as the `regex` crate spells them.

use std::sync::LazyLock;

pub use regex_syntax::hir::ClassUnicode as Class;
use regex_syntax::hir::{self, ClassUnicodeRange, HirKind};

pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Each with its meaning in ASCII, and under `(?U)` or after `Is`.
const POSIX: [(&str, &str, &str); 12] = [
    ("Lower", "a-z", r"\p{Lowercase}"),
    ("Upper", "A-Z", r"\p{Uppercase}"),
    ("Alpha", "a-zA-Z", r"\p{Alphabetic}"),
    ("Digit", "0-9", r"\d"),
    ("Alnum", "a-zA-Z0-9", r"\p{Alphabetic}\d"),
    ("Punct", "[:punct:]", r"\pP"),
    ("Graph", "!-~", r"^\s\p{Cc}\p{Cn}"),
    ("Print", " -~", r"^\p{Zl}\p{Zp}\p{Cc}\p{Cn}"),
    ("Blank", r" \t", r"\p{Zs}\t"),
    ("Cntrl", "[:cntrl:]", r"\p{Cc}"),
    ("XDigit", "0-9a-fA-F", r"\d\p{Hex_Digit}"),
    ("Space", "[:space:]", r"\s"),
];

/// What may follow `Is`, in capitals and without underscores.
const PROPERTIES: [(&str, &str); 14] = [
    ("ALPHABETIC", r"\p{Alphabetic}"),
    ("ASSIGNED", r"\P{Cn}"),
    ("CONTROL", r"\p{Cc}"),
    ("HEXDIGIT", r"\d\p{Hex_Digit}"),
    ("IDEOGRAPHIC", r"\p{Ideographic}"),
    ("JOINCONTROL", r"\p{Join_Control}"),
    ("LETTER", r"\pL"),
    ("LOWERCASE", r"\p{Lowercase}"),
    ("NONCHARACTERCODEPOINT", r"\p{Noncharacter_Code_Point}"),
    ("PUNCTUATION", r"\pP"),
    ("TITLECASE", r"\p{Lt}"),
    ("UPPERCASE", r"\p{Uppercase}"),
    ("WHITESPACE", r"\s"),
    ("WORD", r"\w"),
];

const CATEGORIES: &str = "L Lu Ll Lt Lm Lo LC M Mn Me Mc N Nd Nl No Z Zs Zl Zp C Cc Cf Co Cn \
                          P Pd Ps Pe Pc Po Pi Pf S Sm Sc Sk So";

const OTHERS: [(&str, &str); 11] = [
    ("ASCII", r"\x00-\x7F"),
    ("L1", r"\x00-\xFF"),
    ("LD", r"\pL\d"),
    ("javaLowerCase", r"\p{Lowercase}"),
    ("javaUpperCase", r"\p{Uppercase}"),
    ("javaAlphabetic", r"\p{Alphabetic}"),
    ("javaLetter", r"\pL"),
    ("javaDigit", r"\d"),
    ("javaLetterOrDigit", r"\pL\d"),
    ("javaSpaceChar", r"\pZ"),
    ("javaWhitespace", r"\t-\r\x1C-\x1F[\pZ--\xA0\u2007\u202F]"),
];

/// The flags that bear on a class.
#[derive(Debug, Clone, Copy, Default)]
pub struct Alphabet {
    /// `(?i)`, which alone folds only ASCII.
    pub ignores_case: bool,
    /// `(?u)`
    pub unicode_case: bool,
    /// `(?U)`
    pub unicode_classes: bool,
}

impl Alphabet {
    /// The characters from one to another, in each case if that is ignored.
    pub fn range(self, first: char, last: char) -> Class {
        let mut class = range(first, last);
        if self.ignores_case && self.unicode_case {
            // Java also tries a character's capital, and the small letter of that, which makes `i` of the Turkish ones.
            let mut others = class.clone();
            others.union(&of(&['i', 'İ', 'ı']));
            others.case_fold_simple();
            others.difference(&class);
            let wanted = if first == last { forms(first)[1]..=forms(first)[1] } else { first..=last };
            let others = others.iter().flat_map(|range| range.start()..=range.end());
            class.union(&of(&Vec::from_iter(others.filter(|&c| forms(c).iter().any(|form| wanted.contains(form))))));
        } else if self.ignores_case {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            class.union(&of(&Vec::from_iter(letters.map(|letter| char::from(letter as u8 ^ 0x20)))));
        }
        class
    }

    /// `\d` and its like, by the small letter.
    pub fn escape(self, letter: char) -> Option<Class> {
        spelled(match (letter, self.unicode_classes) {
            ('d', false) => "0-9",
            ('s', false) => "[:space:]",
            ('w', false) => "[:word:]",
            ('d', true) => r"\d",
            ('s', true) => r"\s",
            ('w', true) => r"\w",
            ('h', _) => r"\t\p{Zs}\u180E",
            ('v', _) => r"\n-\r\x85\u2028\u2029",
            _ => return None,
        })
    }

    /// What stands in `\p{…}`.
    pub fn property(self, name: &str) -> Option<Class> {
        let unicode_posix = |name| POSIX.iter().find(|posix| posix.0.eq_ignore_ascii_case(name)).map(|posix| posix.2);
        let spelling = if let Some((key, value)) = name.split_once('=') {
            match key.to_ascii_lowercase().as_str() {
                "sc" | "script" => script(value),
                "gc" | "general_category" => category(value),
                _ => None,
            }
        } else if let Some(name) = name.strip_prefix("Is") {
            let property = lookup(&PROPERTIES, &name.to_ascii_uppercase().replace('_', ""));
            property.or(unicode_posix(name)).map(str::to_owned).or_else(|| category(name)).or_else(|| script(name))
        } else {
            unicode_posix(name).filter(|_| self.unicode_classes).map(str::to_owned).or_else(|| category(name))
        }?;
        spelled(match spelling.as_str() {
            "a-z" | "A-Z" if self.ignores_case => "a-zA-Z",
            r"\p{gc=Lu}" | r"\p{gc=Ll}" | r"\p{gc=Lt}" if self.ignores_case => r"\p{gc=LC}",
            r"\p{Lowercase}" | r"\p{Uppercase}" | r"\p{Lt}" if self.ignores_case => r"\p{Cased}",
            spelling => spelling,
        })
    }
}

/// The capital, and the small letter of that.
fn forms(c: char) -> [char; 2] {
    let capital = c.to_uppercase().next().filter(|_| c.to_uppercase().len() == 1).unwrap_or(c);
    [capital, capital.to_lowercase().next().unwrap_or(capital)]
}

fn lookup(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

fn category(name: &str) -> Option<String> {
    let named = lookup(&OTHERS, name).or(POSIX.iter().find(|posix| posix.0 == name).map(|posix| posix.1));
    named.map(str::to_owned).or(CATEGORIES.split(' ').find(|&known| known == name).map(|_| format!(r"\p{{gc={name}}}")))
}

fn script(name: &str) -> Option<String> {
    name.chars().all(|c| c.is_ascii_alphabetic() || c == '_').then(|| format!(r"\p{{sc={name}}}"))
}

fn spelled(items: &str) -> Option<Class> {
    match regex_syntax::parse(&format!("[{items}]")).ok()?.into_kind() {
        HirKind::Class(hir::Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => Some(of(&Vec::from_iter(str::from_utf8(&only.0).ok()?.chars()))),
        _ => None,
    }
}

pub fn range(first: char, last: char) -> Class {
    Class::new([ClassUnicodeRange::new(first, last)])
}

pub fn of(chars: &[char]) -> Class {
    Class::new(chars.iter().map(|&c| ClassUnicodeRange::new(c, c)))
}

pub fn negated_if(negated: bool, mut class: Class) -> Class {
    if negated {
        class.negate();
    }
    class
}

pub fn contains(class: &Class, c: char) -> bool {
    let ranges = class.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
}

/// Whether `\b` takes the last character for part of a word: `_`, a letter or digit of any script, or an accent on one.
pub fn ends_in_word(text: &str, unicode: bool) -> bool {
    /// Unicode's own bound on the accents of a letter, which keeps the time in proportion to the text.
    const ACCENTS: usize = 30;
    static LETTER: LazyLock<Class> = LazyLock::new(|| spelled(r"\pL\d").unwrap_or_else(Class::empty));
    static ACCENT: LazyLock<Class> = LazyLock::new(|| spelled(r"\p{Mn}").unwrap_or_else(Class::empty));
    match text.chars().next_back() {
        Some(last) if unicode || last.is_ascii() => regex_syntax::is_word_character(last),
        _ => {
            let base = text.chars().rev().take(ACCENTS + 1).find(|&c| !contains(&ACCENT, c));
            base.is_some_and(|base| contains(&LETTER, base))
        }
    }
}
