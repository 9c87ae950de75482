//! Why a cell cannot be read.

use std::borrow::Cow;
use std::fmt;

use crate::error::shorten;
use crate::frame::{Cell, Spelling};
use crate::options::{Setting, SettingNames};

pub const OUT_OF_RANGE: &str = "not within the years 1678 to 2261";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Malformed,
    /// Well formed, but with two readings.
    Doubt,
    /// A doubt that most cells of the column share.
    DoubtOfColumn,
    Outgrown(Outgrown),
}

/// A value that an inferred field cannot take as it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outgrown {
    /// Only text can hold it, inside so many lists.
    Text(u8),
    /// It is an array, and the field holds one text or one object.
    Array,
    /// It may be the first item that a list has had.
    FirstItem(Item),
    /// A `long` must become a `double` for it.
    Fraction,
    /// A `long` that takes it must never become a `double`.
    Large,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Boolean,
    Long,
    Double,
    Object,
    Text,
}

/// It is boxed to keep the results of the fast paths in registers.
#[derive(Debug, PartialEq, Eq)]
pub struct Reason(Box<Details>);

#[derive(Debug, PartialEq, Eq)]
struct Details {
    kind: Kind,
    text: Cow<'static, str>,
    /// The setting whose name comes after the text, and the words after that.
    setting: Option<(Setting, &'static str)>,
}

impl Reason {
    #[cold]
    fn new(kind: Kind, text: Cow<'static, str>) -> Self {
        Reason(Box::new(Details { kind, text, setting: None }))
    }

    pub(super) fn doubt(text: impl Into<Cow<'static, str>>) -> Self {
        Reason::new(Kind::Doubt, text.into())
    }

    pub(super) fn doubt_of_column(text: &'static str) -> Self {
        Reason::new(Kind::DoubtOfColumn, text.into())
    }

    pub fn outgrown(&self) -> Option<Outgrown> {
        if let Kind::Outgrown(how) = self.0.kind { Some(how) } else { None }
    }

    /// The same, going on with the name of a setting and then with `rest`.
    pub(super) fn naming(mut self, setting: Setting, rest: &'static str) -> Self {
        self.0.setting = Some((setting, rest));
        self
    }

    /// The same, said of a list that has this item.
    pub(super) fn in_list(mut self, item: Cell<'_>) -> Self {
        if let Some(Outgrown::Text(lists)) = self.outgrown() {
            self.0.kind = Kind::Outgrown(Outgrown::Text(lists + 1));
        }
        let (text, quote) =
            (String::from_utf8_lossy(item.bytes), if item.spelling == Spelling::JsonString { "\"" } else { "" });
        self.0.text = format!("its item {quote}{}{quote}: {}", shorten(&text, 80), self.0.text).into();
        self
    }

    /// Whether the cell is well formed, but has two readings.
    pub fn is_doubt(&self) -> bool {
        matches!(self.0.kind, Kind::Doubt | Kind::DoubtOfColumn)
    }

    /// Whether skipping such rows would drop most of a column, and keep a misleading rest.
    pub fn is_of_whole_column(&self) -> bool {
        self.0.kind == Kind::DoubtOfColumn
    }

    pub fn describe(&self, names: SettingNames) -> String {
        match &self.0.setting {
            Some((setting, rest)) => format!("{}{}{rest}", self.0.text, names(setting)),
            None => self.0.text.to_string(),
        }
    }
}

impl<T: Into<Cow<'static, str>>> From<T> for Reason {
    #[cold]
    fn from(text: T) -> Self {
        Reason::new(Kind::Malformed, text.into())
    }
}

impl From<Outgrown> for Reason {
    #[cold]
    fn from(how: Outgrown) -> Self {
        let text = match how {
            Outgrown::Fraction => "not a whole number; declare the field as a double",
            Outgrown::Array => {
                "an array, where other rows have a single value, and the rules read it as one. For a new store, \
                 declare the field: as a List, in which a single value is a list of one, or as a String, which keeps \
                 an array as text. This store takes the row if it is loaded without such rules, while no monitor runs \
                 them"
            }
            _ => {
                "the type that was inferred for the field would change this value, and the rules need that type. For a \
                 new store, declare the field as a String. In this one it becomes one if the row is loaded without \
                 such rules, while no monitor runs them"
            }
        };
        Reason::new(Kind::Outgrown(how), text.into())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(Setting::name))
    }
}
