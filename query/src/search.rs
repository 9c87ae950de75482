//! The `search` operator: words in text.

/// Parsed search terms.
#[derive(Debug, Clone, PartialEq)]
pub struct Search {}

impl Search {
    /// The error says what is wrong with the terms.
    pub fn parse(_terms: &str) -> Result<Search, String> {
        todo!()
    }

    pub fn matches(&self, _text: &str) -> bool {
        todo!()
    }
}
