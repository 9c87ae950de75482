//! The answer to a request, before it is HTTP.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::json;

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Cow<'static, [u8]>,
}

impl Reply {
    pub fn json(status: u16, value: &impl Serialize) -> Reply {
        let mut body = serde_json::to_vec(value).unwrap_or_default();
        body.push(b'\n');
        Reply { status, content_type: "application/json", body: body.into() }
    }

    pub fn error(status: u16, message: impl ToString) -> Reply {
        Reply::json(status, &json!({"error": message.to_string()}))
    }
}
