//! The syntax of `java.util.regex`. What needs backtracking is refused, and so is what Java reads in an odd way.

use super::Extent;
use super::classes::{self, Alphabet, Class, negated_if};
use super::size::TOO_LARGE;
use super::tree::{Anchor, Group, Node, ends_line};
use crate::limits;

type Parsed<T> = Result<T, String>;

/// Gives its groups too, from group 0.
pub fn parse(written: &str, extent: Extent) -> Parsed<(Node, Vec<Group>)> {
    let (text, flags, groups) = (unquote(written), Flags::default(), vec![Group::default()]);
    let mut parser = Parser { rest: &text, extent, flags, groups, depth: 0, ranges: 0, breaks: 0 };
    let mut tree = parser.choice()?;
    if parser.peek().is_some() {
        return Err(special(')', "closes no group"));
    }
    if tree.size() > limits::REGEX_NODES {
        return Err(TOO_LARGE.to_owned());
    }
    tree.mark_stale(&mut parser.groups, false, false);
    if extent == Extent::Whole {
        // A last `$` then adds nothing, and without it every text can take the fast way.
        if let Node::Sequence(nodes) = &mut tree {
            nodes.pop_if(|last| matches!(last, Node::Anchor(Anchor::LastLineEnd | Anchor::LineEnd)));
        }
        tree = Node::Sequence(vec![Node::Anchor(Anchor::Start), tree, Node::Anchor(Anchor::End)]);
    }
    Ok((tree, parser.groups))
}

/// Escapes each character between `\Q` and `\E`.
fn unquote(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        text += before;
        if let Some(quote) = escape.strip_prefix('Q') {
            let (quoted, after) = quote.split_once(r"\E").unwrap_or((quote, ""));
            text.extend(quoted.chars().map(|c| format!(r"\x{{{:x}}}", u32::from(c))));
            rest = after;
        } else {
            let mut chars = escape.chars();
            text.extend(['\\'].into_iter().chain(chars.next()));
            rest = chars.as_str();
        }
    }
    text + rest
}

fn special(c: char, problem: &str) -> String {
    format!("`{c}` {problem}; for the character itself, write `\\\\{c}`")
}

#[derive(Debug, Clone, Copy, Default)]
struct Flags {
    alphabet: Alphabet,
    multiline: bool,
    dot_takes_all: bool,
    comments: bool,
}

/// What a character or an escape stands for.
enum Item {
    Char(char),
    Class(Class),
}

struct Parser<'a> {
    rest: &'a str,
    extent: Extent,
    flags: Flags,
    groups: Vec<Group>,
    depth: usize,
    /// Of all the classes so far.
    ranges: usize,
    /// How often `\R` has come.
    breaks: usize,
}

impl<'a> Parser<'a> {
    /// The next character, after what `(?x)` ignores.
    fn peek(&mut self) -> Option<char> {
        while self.flags.comments {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0B', '\x0C', '\r']);
            let Some(comment) = self.rest.strip_prefix('#') else { break };
            self.rest = comment.trim_start_matches(|c| !ends_line(c));
        }
        self.rest.chars().next()
    }

    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        chars.next().inspect(|_| self.rest = chars.as_str())
    }

    /// Takes this text if it comes at once.
    fn take_text(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, end: char) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn eat(&mut self, c: char) -> bool {
        self.peek() == Some(c) && self.take().is_some()
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == limits::DEPTH {
            return Err(format!("its brackets go more than {} deep", limits::DEPTH));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn choice(&mut self) -> Parsed<Node> {
        let mut choices = vec![self.sequence()?];
        while self.eat('|') {
            choices.push(self.sequence()?);
        }
        Ok(if choices.len() == 1 { choices.swap_remove(0) } else { Node::Choice(choices) })
    }

    fn sequence(&mut self) -> Parsed<Node> {
        let mut nodes = Vec::new();
        while let Some(c) = self.peek().filter(|c| !matches!(c, '|' | ')')) {
            let (breaks, is_break) = (self.breaks, self.rest.starts_with(r"\R"));
            self.take();
            let Some(mut node) = self.atom(c)? else { continue };
            if let Some((min, max)) = self.count()? {
                if is_break {
                    // Repeated, it never gives back the `\n` of `\r\n`.
                    node = Node::Sequence(vec![node, Node::Anchor(Anchor::OutsideBreak)]);
                } else if self.breaks > breaks && (min, max) != (0, Some(1)) {
                    return Err(r"`\\R` is not supported in a group that repeats; write `\\r?\\n`".to_owned());
                }
                node = self.repeat(node, min, max)?;
            }
            nodes.push(node);
        }
        Ok(Node::Sequence(nodes))
    }

    /// There is none for a change of flags.
    fn atom(&mut self, first: char) -> Parsed<Option<Node>> {
        let Flags { alphabet, multiline, dot_takes_all, .. } = self.flags;
        let anchor = |anchor| Ok(Some(Node::Anchor(anchor)));
        let boundary = |wanted| anchor(Anchor::Boundary { wanted, unicode: alphabet.unicode_classes });
        let class = match first {
            '(' => return self.nested(Self::group),
            '^' => return anchor(if multiline { Anchor::LineStart } else { Anchor::Start }),
            '$' => return anchor(if multiline { Anchor::LineEnd } else { Anchor::LastLineEnd }),
            '\\' if self.take_text("A") => return anchor(Anchor::Start),
            '\\' if self.take_text("z") => return anchor(Anchor::End),
            '\\' if self.take_text("Z") => return anchor(Anchor::LastLineEnd),
            '\\' if self.take_text("b") => return boundary(true),
            '\\' if self.take_text("B") => return boundary(false),
            '\\' if self.take_text("R") => return Ok(Some(self.line_break())),
            '*' => return Err(special('*', "has nothing to repeat, and any text is `.*`")),
            '+' | '?' | '{' => return Err(special(first, "has nothing to repeat")),
            '.' => negated_if(true, classes::of(if dot_takes_all { &[] } else { &classes::LINE_ENDS })),
            '[' => self.nested(Self::class)?,
            _ => match self.item(first)? {
                Item::Char(c) => alphabet.range(c, c),
                Item::Class(class) => class,
            },
        };
        self.counted(class).map(|class| Some(Node::class(class)))
    }

    fn counted(&mut self, class: Class) -> Parsed<Class> {
        self.ranges += class.ranges().len();
        if self.ranges > limits::REGEX_NODES { Err(TOO_LARGE.to_owned()) } else { Ok(class) }
    }

    fn line_break(&mut self) -> Node {
        self.breaks += 1;
        let one_of = |chars: &[char]| Node::class(classes::of(chars));
        let pair = Node::Sequence(vec![one_of(&['\r']), one_of(&['\n'])]);
        Node::Choice(vec![pair, one_of(&classes::LINE_ENDS), one_of(&['\x0B', '\x0C'])])
    }

    fn count(&mut self) -> Parsed<Option<(u32, Option<u32>)>> {
        let Some(sign @ ('?' | '*' | '+' | '{')) = self.peek() else { return Ok(None) };
        self.take();
        let mut written = || {
            let counts = self.take_until('}').filter(|counts| !counts.contains('+'))?;
            let (min, max) = counts.split_once(',').unwrap_or((counts, counts));
            let (min, max) = (min.parse().ok()?, if max.is_empty() { None } else { Some(max.parse().ok()?) });
            max.is_none_or(|max| min <= max).then_some((min, max))
        };
        Ok(Some(match sign {
            '?' => (0, Some(1)),
            '*' => (0, None),
            '+' => (1, None),
            _ => written().ok_or_else(|| special('{', "must begin a count, such as `{3}`, `{0,3}` or `{3,}`"))?,
        }))
    }

    fn repeat(&mut self, body: Node, min: u32, max: Option<u32>) -> Parsed<Node> {
        if self.eat('+') {
            return Err("a possessive repeat, such as `a++` or `a*+`, is not supported; leave out the last `+`".into());
        }
        // Java ends a repeat at a turn that matches nothing. That moves where a match ends, and can cut a count short.
        let matters = self.extent == Extent::Parts || (min > 1 && body.any(&|node| matches!(node, Node::Anchor(_))));
        if matters && max.is_none_or(|max| max > 1) && body.can_be_empty() {
            return Err("it repeats what can be empty; make each turn take a character, as `(a+)*` for `(a*)*`".into());
        }
        Ok(Node::Repeat { body: Box::new(body), min, max, greedy: !self.eat('?') })
    }

    fn group(&mut self) -> Parsed<Option<Node>> {
        let (outer, mut index) = (self.flags, Some(self.groups.len() as u32));
        if !self.eat('?') {
            self.groups.push(Group::default());
        } else if ["=", "!", "<=", "<!"].iter().any(|sign| self.rest.starts_with(sign)) {
            return Err("look-around is not supported; test that part with another `matches` or `not matches`".into());
        } else if self.take_text(">") {
            return Err("an atomic group is not supported; write `(?:` for `(?>`".to_owned());
        } else if self.take_text("<") {
            let name = Some(self.group_name()?);
            self.groups.push(Group { name, is_stale: false });
        } else if self.set_flags()? == ')' {
            return Ok(None);
        } else {
            index = None;
        }
        let body = self.choice()?;
        if !self.eat(')') {
            return Err(special('(', "is not closed"));
        }
        self.flags = outer;
        Ok(Some(if let Some(index) = index { Node::Group(index, Box::new(body)) } else { body }))
    }

    fn group_name(&mut self) -> Parsed<String> {
        let name = self.take_until('>').unwrap_or_default();
        if !(name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric())) {
            return Err("a group's name is a letter and then letters or digits, as in `(?<user1>…)`".to_owned());
        }
        if self.groups.iter().any(|other| other.name.as_deref() == Some(name)) {
            return Err(format!("two groups are named `{name}`; rename one"));
        }
        Ok(name.to_owned())
    }

    /// Gives the `:` or `)` that ends them.
    fn set_flags(&mut self) -> Parsed<char> {
        let mut on = true;
        loop {
            let (letter, flags) = (self.take(), &mut self.flags);
            match letter {
                Some(end @ (':' | ')')) => return Ok(end),
                Some('-') if on => on = false,
                Some('i') => flags.alphabet.ignores_case = on,
                Some('u') => flags.alphabet.unicode_case = on,
                Some('U') => (flags.alphabet.unicode_case, flags.alphabet.unicode_classes) = (on, on),
                Some('m') => flags.multiline = on,
                Some('s') => flags.dot_takes_all = on,
                Some('x') => flags.comments = on,
                Some('d') => return Err(r"the flag `d` is not supported; write `[^\\n]` for `.`".to_owned()),
                _ => return Err("`(?` takes `:`, `<name>` or the flags `i`, `m`, `s`, `u`, `x` and `U`".to_owned()),
            }
        }
    }

    fn class(&mut self) -> Parsed<Class> {
        let posix = self.rest.strip_prefix(':').and_then(|rest| rest.split_once(":]"));
        if let Some((name, _)) = posix.filter(|(name, _)| name.len() > 3 && name.chars().all(char::is_alphabetic)) {
            return Err(format!(r"Java reads `[:{name}:]` as those characters; write a class such as `\\p{{Alpha}}`"));
        }
        let negated = self.take_text("^");
        let mut class = self.members(true)?;
        while self.take_text("&&") {
            class.intersect(&self.members(false)?);
        }
        if self.eat(']') { Ok(negated_if(negated, class)) } else { Err(special('[', "is not closed")) }
    }

    /// Up to a `]` or `&&`. The very first may be a `]`.
    fn members(&mut self, is_first: bool) -> Parsed<Class> {
        let (mut ranges, mut count, starts_nested) = (Vec::new(), 0, self.peek() == Some('['));
        while let Some(c) = self.peek() {
            if self.rest.starts_with("&&") || (c == ']' && (count > 0 || !is_first)) {
                break;
            }
            self.take();
            if c == '&' && (!is_first || self.flags.comments) {
                return Err(special('&', "is ambiguous here"));
            }
            let member = if c == '[' { self.nested(Self::class)? } else { self.range(c)? };
            ranges.extend(self.counted(member)?.iter());
            count += 1;
        }
        if count == 0 && self.peek().is_some() {
            return Err(special('&', "twice needs characters on both sides"));
        }
        if !is_first && starts_nested && count > 1 && self.rest.starts_with("&&") {
            return Err("Java groups these `&&` in an odd way; put all that is between two of them in brackets".into());
        }
        Ok(Class::new(ranges))
    }

    fn range(&mut self, first: char) -> Parsed<Class> {
        // Before a dash, `\v` has its older meaning.
        let item = if first == '\\' && self.rest.starts_with("v-") && self.take_text("v") {
            Item::Char('\x0B')
        } else {
            self.item(first)?
        };
        let first = match item {
            Item::Char(first) => first,
            Item::Class(class) => return Ok(class),
        };
        if self.peek() != Some('-') || self.rest[1..].starts_with(['[', ']']) {
            return Ok(self.flags.alphabet.range(first, first));
        }
        self.take();
        match self.peek().and_then(|_| self.take()).map(|last| self.item(last)).transpose()? {
            Some(Item::Char(last)) if first <= last => Ok(self.flags.alphabet.range(first, last)),
            _ => Err(special('-', "must stand between a character and a later one")),
        }
    }

    fn item(&mut self, first: char) -> Parsed<Item> {
        if first != '\\' {
            return Ok(Item::Char(first));
        }
        let letter = self.take().ok_or(r"it ends in a backslash; the character itself is `\\\\`")?;
        let class = match letter {
            'p' | 'P' => Some(self.property()?),
            _ => self.flags.alphabet.escape(letter.to_ascii_lowercase()),
        };
        if let Some(class) = class {
            return Ok(Item::Class(negated_if(letter.is_ascii_uppercase(), class)));
        }
        Ok(Item::Char(match letter {
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\x0C',
            'a' => '\x07',
            'e' => '\x1B',
            '0' | 'c' | 'u' | 'x' => self.code(letter).and_then(char::from_u32).ok_or_else(|| {
                format!(r"`\\{letter}` is not followed by the code of a whole character; write one as `\\x{{1F600}}`")
            })?,
            '1'..='9' | 'k' => {
                return Err(
                    "a backreference is not supported; take the parts with `replaceAll`, and compare them".into()
                );
            }
            _ if letter.is_ascii_alphabetic() => {
                return Err(format!(r"`\\{letter}` is not supported here; a backslash itself is `\\\\`"));
            }
            _ => letter,
        }))
    }

    fn property(&mut self) -> Parsed<Class> {
        let name = if self.eat('{') { self.take_until('}').map(str::to_owned) } else { self.take().map(String::from) };
        let name = name.unwrap_or_default();
        self.flags.alphabet.property(&name).ok_or_else(|| {
            format!(r"`\\p{{{name}}}` is not supported; write one such as `\\p{{Lu}}` or `\\p{{IsGreek}}`, or a range")
        })
    }

    fn code(&mut self, letter: char) -> Option<u32> {
        match letter {
            'c' => self.take().filter(char::is_ascii_graphic).filter(|&c| c != '#').map(|c| u32::from(c) ^ 64),
            'x' if self.take_text("{") => self.digits(16, 1, 8).filter(|_| self.take_text("}")),
            'x' => self.digits(16, 2, 2),
            'u' => match self.digits(16, 4, 4)? {
                high @ 0xD800..0xDC00 if self.take_text(r"\u") => {
                    let pair = [high as u16, self.digits(16, 4, 4)? as u16];
                    char::decode_utf16(pair).next()?.ok().map(u32::from)
                }
                code => Some(code),
            },
            _ => self.digits(8, 1, if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 }),
        }
    }

    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let (mut number, mut count) = (0, 0);
        while let Some(digit) = self.peek().and_then(|c| c.to_digit(radix)).filter(|_| count < most) {
            self.take();
            (number, count) = (number * radix + digit, count + 1);
        }
        (count >= least).then_some(number)
    }
}
