//! The annotations of a rule that mean nothing to whilst, and are handed on with its matches.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use whilst_storage::model::Value;

/// Names with their values, in the order of the text. Most rules have none, and then a copy costs nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(String, Constant)>", into = "Vec<(String, Constant)>")]
pub struct Metadata(Option<Arc<[(String, Constant)]>>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Constant {
    Boolean(bool),
    Long(i64),
    Double(f64),
    Text(String),
    List(Vec<Constant>),
}

impl Metadata {
    /// The values of a name that comes several times make a list.
    pub(crate) fn of(written: &[(String, Constant)]) -> Metadata {
        let mut places = HashMap::new();
        let mut named: Vec<(&String, Vec<Constant>)> = Vec::new();
        for (name, value) in written {
            let place = *places.entry(name).or_insert(named.len());
            named.resize(named.len().max(place + 1), (name, Vec::new()));
            named[place].1.push(value.clone());
        }
        Vec::from_iter(named.into_iter().map(|(name, values)| (name.clone(), Constant::of_all(values)))).into()
    }

    pub fn entries(&self) -> &[(String, Constant)] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl From<Vec<(String, Constant)>> for Metadata {
    fn from(entries: Vec<(String, Constant)>) -> Metadata {
        Metadata((!entries.is_empty()).then(|| entries.into()))
    }
}

impl From<Metadata> for Vec<(String, Constant)> {
    fn from(metadata: Metadata) -> Self {
        metadata.entries().to_vec()
    }
}

impl Constant {
    /// What is neither a truth value nor a plain number is text, and so is `007`.
    pub(crate) fn unquoted(text: &str) -> Constant {
        let is_decimal = text.contains('.') && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        let long = || text.parse().ok().filter(|long: &i64| long.to_string() == text).map(Constant::Long);
        let double = || text.parse().ok().filter(|double: &f64| is_decimal && double.is_finite()).map(Constant::Double);
        let known = text.parse().ok().map(Constant::Boolean).or_else(long).or_else(double);
        known.unwrap_or_else(|| Constant::Text(text.to_owned()))
    }

    /// A column holds a list only if its items have one type, so a mixed list is one of doubles, or else of text.
    fn of_all(mut values: Vec<Constant>) -> Constant {
        if values.len() == 1 {
            return values.remove(0);
        }
        if values.windows(2).all(|pair| std::mem::discriminant(&pair[0]) == std::mem::discriminant(&pair[1])) {
            return Constant::List(values);
        }
        let are_numbers = values.iter().all(|value| matches!(value, Constant::Long(_) | Constant::Double(_)));
        let alike = |value| match value {
            Constant::Long(long) if are_numbers => Constant::Double(long as f64),
            Constant::Long(long) => Constant::Text(long.to_string()),
            Constant::Double(double) if !are_numbers => Constant::Text(format!("{double:?}")),
            Constant::Boolean(truth) => Constant::Text(truth.to_string()),
            other => other,
        };
        Constant::List(values.into_iter().map(alike).collect())
    }

    pub fn value(&self) -> Value {
        match self {
            Constant::Boolean(truth) => Value::Boolean(*truth),
            Constant::Long(long) => Value::Long(*long),
            Constant::Double(double) => Value::Double(*double),
            Constant::Text(text) => Value::String(text.as_str().into()),
            Constant::List(items) => Value::List(items.iter().map(Constant::value).collect()),
        }
    }
}
