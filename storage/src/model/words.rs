//! Words in text. The `search` operator and the text index both split text here, so they always agree.

/// A search of one text. Every word in it is already folded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Terms {
    Word(String),
    /// A word that starts with this.
    Prefix(String),
    /// Two or more words, one straight after the other.
    Phrase(Vec<String>),
    All(Vec<Terms>),
    Any(Vec<Terms>),
    Not(Box<Terms>),
}

/// The runs of letters and digits in `text`, as written.
pub fn split(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// A word without its case. Each character folds alone, so a prefix of a word folds to a prefix of the folded word.
pub fn fold(word: &str) -> impl Iterator<Item = char> + '_ {
    // Greek has two lower-case forms of one capital.
    word.chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_splits_into_folded_words() {
        let words: Vec<String> = split("Disk_FULL: /dev/sda1 (Größe, ΟΔΟΣ οδος)").map(|w| fold(w).collect()).collect();
        assert_eq!(words, ["disk", "full", "dev", "sda1", "größe", "οδοσ", "οδοσ"]);
    }
}
