//! Lines of `key=value` pairs. Each key that turns up becomes a column.

use super::parts::Parts;
use super::scan::Scan;
use crate::error::shorten;
use crate::frame::names::LINE;
use crate::frame::row::{Span, Spelling};

/// The column of a key that is itself named `line`.
const OWN_LINE: &[u8] = b"logfmt.line";

pub fn parse(line: &[u8], parts: &mut Parts<'_>) -> Result<(), String> {
    let mut scan = Scan::new(line);
    let shown = |text: &[u8]| shorten(&String::from_utf8_lossy(text), 40).to_string();
    loop {
        scan.run(|byte| byte.is_ascii_whitespace());
        let rest = scan.rest();
        if rest.is_empty() {
            return Ok(());
        }
        let key = scan.run(|byte| !byte.is_ascii_whitespace() && !b"=\",;{".contains(&byte));
        let Some(key) = key.filter(|_| scan.eat("=").is_some()).map(|key| &line[key]) else {
            return Err(format!("`{}` is not key=value; a value with spaces needs quotes around it", shown(rest)));
        };
        let value = if scan.rest().starts_with(b"\"") {
            let value = scan.quoted().ok_or_else(|| format!("the quote of `{}` is never closed", shown(key)))?;
            parts.unescaped(value, escape)
        } else {
            let value = scan.run(|byte| !byte.is_ascii_whitespace()).unwrap_or_default();
            Span::in_row(value.start, value.end, Spelling::Text)
        };
        let name = if key.eq_ignore_ascii_case(LINE.as_bytes()) { OWN_LINE } else { key };
        if parts.column(name, None).is_some_and(|column| !parts.put_once(column, value) && parts.is_read(column)) {
            return Err(format!("the key `{}` is there twice, with two values", shown(key)));
        }
    }
}

fn escape(rest: &[u8]) -> Option<(char, usize)> {
    let code = |digits: usize| {
        let code = u32::from_str_radix(str::from_utf8(rest.get(1..=digits)?).ok()?, 16).ok()?;
        Some((char::from_u32(code)?, 1 + digits))
    };
    match *rest.first()? {
        byte @ (b'"' | b'\\') => Some((byte.into(), 1)),
        b'n' => Some(('\n', 1)),
        b'r' => Some(('\r', 1)),
        b't' => Some(('\t', 1)),
        b'u' => code(4),
        b'U' => code(8),
        _ => None,
    }
}
