//! The live page.

use crate::hub::Hub;
use crate::reply::Reply;

/// Of every reply.
pub const HEADERS: &[(&str, &str)] = &[
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// The page's own files, which hold no data and so need no token.
pub fn asset(_path: &str) -> Option<Reply> {
    None
}

/// What lies under `/api/`. It may read the store for a while.
pub fn answer(hub: &Hub, path: &str, _query: &str) -> Reply {
    if path == "/api/overview" { Reply::json(200, &hub.overview()) } else { Reply::error(404, "there is no such path") }
}
