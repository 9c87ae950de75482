//! The two web pages: that of `whilst report`, which is one file, and the server's live page, which only reads.
//!
//! They share their drawing code, in `web/`. It is plain JavaScript and CSS, built in as it is written.

mod api;
mod assets;
mod lines;
mod memo;
mod report;
mod search;
mod shown;

pub(crate) use api::answer;
pub(crate) use memo::Memo;
pub use report::{Listed, report};
pub use search::has_key;
pub use shown::{Timeline, Timelines, fingerprint};

use crate::reply::Reply;

/// Every reply has these.
pub(crate) const HEADERS: &[(&str, &str)] = &[
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// A file of the live page. These hold no data, so they need no token.
pub(crate) fn asset(path: &str) -> Option<Reply> {
    let (_, content_type, text) = assets::LIVE.into_iter().find(|(known, ..)| *known == path)?;
    Some(Reply { status: 200, content_type, body: text.as_bytes().into() })
}
