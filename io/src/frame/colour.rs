//! The codes with which a program colours its log for a terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

const ESCAPE: u8 = 0x1b;

/// The text without them.
#[inline]
pub fn uncoloured(text: &[u8]) -> Cow<'_, [u8]> {
    static CODE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").ok());
    let code = memchr::memchr(ESCAPE, text).and_then(|_| CODE.as_ref());
    code.map_or(Cow::Borrowed(text), |code| code.replace_all(text, b""))
}

pub fn is_coloured(text: &[u8]) -> bool {
    matches!(uncoloured(text), Cow::Owned(_))
}
