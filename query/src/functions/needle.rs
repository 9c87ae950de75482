//! Looking for a fixed text in another, and the changes of case that may come first.

use std::borrow::Cow;

use whilst_storage::model::words;

/// Each changes an ASCII text only in the case of its letters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Case {
    AsIs,
    Lower,
    Upper,
    /// As `equalsIgnoreCase` compares.
    Folded,
}

impl Case {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Case::AsIs => text.into(),
            Case::Lower => text.to_lowercase().into(),
            Case::Upper => text.to_uppercase().into(),
            Case::Folded if text.is_ascii() => text.to_ascii_lowercase().into(),
            Case::Folded => words::fold(text).collect(),
        }
    }
}

/// A text, and the ends of another text that it must touch.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Needle {
    pub text: Box<str>,
    pub at_start: bool,
    pub at_end: bool,
}

impl Needle {
    pub fn anywhere(text: &str) -> Needle {
        Needle { text: text.into(), at_start: false, at_end: false }
    }

    pub fn whole(text: &str) -> Needle {
        Needle { text: text.into(), at_start: true, at_end: true }
    }

    pub fn is_in(&self, text: &str) -> bool {
        match (self.at_start, self.at_end) {
            (true, true) => text == &*self.text,
            (true, false) => text.starts_with(&*self.text),
            (false, true) => text.ends_with(&*self.text),
            (false, false) => text.contains(&*self.text),
        }
    }
}
