//! How a word is filed in a shard. A change here needs a new recipe.

/// A longer word is indexed, and looked up, by this many of its first characters.
pub(super) const LONGEST_TERM: usize = 48;

/// tantivy reads, and so has verified, all of a field's dictionary to look up one word. So each `@text` field is this
/// many of tantivy's, and a word's first character says which has it.
pub(super) const DICTIONARIES: usize = 16;

/// Which dictionary has the words that start with this folded character. Hexadecimal ids are spread over them all.
pub(super) fn dictionary(first: char) -> usize {
    first.to_digit(36).unwrap_or(first.into()) as usize % DICTIONARIES
}

pub(super) fn shortened(word: &str) -> &str {
    if word.len() <= LONGEST_TERM {
        return word;
    }
    word.char_indices().nth(LONGEST_TERM).map_or(word, |(end, _)| &word[..end])
}
