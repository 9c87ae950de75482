//! Why a cell cannot be read.

use std::borrow::Cow;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Malformed,
    /// Well formed, but with two readings.
    Doubt,
    /// A doubt that most cells of the column share.
    DoubtOfColumn,
}

/// It is boxed to keep the results of the fast paths in registers.
#[derive(Debug, PartialEq, Eq)]
pub struct Reason(Box<(Kind, Cow<'static, str>)>);

impl Reason {
    pub(super) fn doubt(text: impl Into<Cow<'static, str>>) -> Self {
        Reason(Box::new((Kind::Doubt, text.into())))
    }

    pub(super) fn doubt_of_column(text: &'static str) -> Self {
        Reason(Box::new((Kind::DoubtOfColumn, text.into())))
    }

    /// The same, said of a list that has this item.
    pub(super) fn in_list(self, item: &str) -> Self {
        Reason(Box::new((self.0.0, format!("its item {item}: {self}").into())))
    }

    /// Whether the cell is well formed, but has two readings.
    pub fn is_doubt(&self) -> bool {
        self.0.0 != Kind::Malformed
    }

    /// Whether skipping such rows would drop most of a column, and keep a misleading rest.
    pub fn is_of_whole_column(&self) -> bool {
        self.0.0 == Kind::DoubtOfColumn
    }
}

impl<T: Into<Cow<'static, str>>> From<T> for Reason {
    #[cold]
    fn from(text: T) -> Self {
        Reason(Box::new((Kind::Malformed, text.into())))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}
