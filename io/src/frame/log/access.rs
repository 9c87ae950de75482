//! The access log of a web server, in the common or the combined format.

use std::ops::Range;

use super::parts::{Parts, Stated};
use super::scan::Scan;
use crate::frame::row::{Span, Spelling};

pub const EXPECTED: &str = "the line is not that of an access log: client - user [time] \"request\" status bytes";
pub const COLUMNS: &[Stated] = &[
    ("ts", "Date"),
    ("client", "String"),
    ("user", "String"),
    ("method", "String"),
    ("path", "String"),
    ("protocol", "String"),
    ("status", "long"),
    ("bytes", "long"),
];
const TS: usize = 1;
const CLIENT: usize = 2;
const USER: usize = 3;
const METHOD: usize = 4;
const PATH: usize = 5;
const PROTOCOL: usize = 6;
const STATUS: usize = 7;
const BYTES: usize = 8;

pub fn parse(line: &[u8], parts: &mut Parts<'_>) -> Option<()> {
    let mut scan = Scan::new(line);
    let text = |range: Range<usize>| Span::in_row(range.start, range.end, Spelling::Text);
    let (mut client, mut ident) = (scan.word()?, scan.word()?);
    // Apache can put the virtual host first.
    if line[ident.clone()] != *b"-"
        && scan.attempt(|scan| scan.eat("- ").filter(|()| !scan.rest().starts_with(b"["))).is_some()
    {
        parts.put_named("vhost", text(client));
        (client, ident) = (ident, 0..0);
    }
    parts.put(CLIENT, client);
    if !matches!(line[ident.clone()], [] | [b'-']) {
        parts.put_named("ident", text(ident));
    }
    // The name of a user may hold spaces and brackets, but no bare quote.
    let mut user = scan.word()?;
    while scan.attempt(|scan| time(scan).map(|time| parts.put(TS, time))).is_none() {
        user.end = scan.word()?.end;
    }
    parts.put_unless_nil(USER, user);
    request(line, scan.quoted()?, parts);
    for column in [STATUS, BYTES] {
        scan.spaces()?;
        parts.put_unless_nil(column, scan.run(|byte| byte.is_ascii_digit() || byte == b'-')?);
    }
    scan.spaces().or(scan.rest().is_empty().then_some(()))?;
    if scan.rest().starts_with(b"\"") {
        for name in ["referer", "agent"] {
            let value = scan.quoted()?;
            let is_nil = matches!(line[value.clone()], [] | [b'-']);
            let value = if is_nil { Span::default() } else { parts.unescaped(value, escape) };
            parts.put_named(name, value);
            scan.spaces();
        }
    }
    if !scan.rest().is_empty() {
        parts.put_named("extra", text(scan.at..line.len()));
    }
    Some(())
}

fn time(scan: &mut Scan<'_>) -> Option<Range<usize>> {
    let start = scan.at + 1;
    scan.shape("[00/aaa/0000:00:00:00")?;
    scan.run(|byte| byte.is_ascii_digit() || b" .+-".contains(&byte));
    let end = scan.at;
    scan.eat("] ").filter(|()| scan.rest().starts_with(b"\"")).map(|()| start..end)
}

/// A client can send anything. What is not a request is all taken for the path.
fn request(line: &[u8], mut path: Range<usize>, parts: &mut Parts<'_>) {
    let mut scan = Scan::new(&line[..path.end]);
    scan.at = path.start;
    if let Some(method) = scan.run(|byte| byte.is_ascii_uppercase() || byte == b'-').filter(|_| scan.spaces().is_some())
    {
        parts.put(METHOD, method);
        path.start = scan.at;
        if let Some(space) = memchr::memrchr(b' ', scan.rest()).filter(|&at| scan.rest()[at..].starts_with(b" HTTP/")) {
            parts.put(PROTOCOL, scan.at + space + 1..path.end);
            path.end = scan.at + space;
        }
    }
    if !matches!(line[path.clone()], [] | [b'-']) {
        parts.cells.spans[PATH] = parts.unescaped(path, escape);
    }
}

/// Other escapes stay as they are written, since they stand for bytes that need not be text.
fn escape(rest: &[u8]) -> Option<(char, usize)> {
    match rest {
        [byte @ (b'"' | b'\\'), ..] => Some((char::from(*byte), 1)),
        [b'x', b'2', b'2', ..] => Some(('"', 3)),
        [b'x', b'5', b'C' | b'c', ..] => Some(('\\', 3)),
        _ => None,
    }
}
