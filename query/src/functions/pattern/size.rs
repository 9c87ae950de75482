//! Refusing a pattern for its size.

use crate::limits;

pub const TOO_LARGE: &str = "it is too large";

pub fn check_length(pattern: &str) -> Result<(), String> {
    if pattern.len() > limits::REGEX_TEXT_BYTES {
        return Err(format!("it is longer than {} KiB", limits::REGEX_TEXT_BYTES >> 10));
    }
    Ok(())
}
