//! Built-in functions of single values: `Math`, `String` and `List` methods, and the parts of a date.

use std::sync::Arc;

use whilst_storage::model::Value;

use super::ScalarPlugin;

/// A pure function. A method's receiver is its first argument.
#[derive(Debug, Clone)]
pub enum Scalar {
    Plugin(Arc<ScalarPlugin>),
}

impl Scalar {
    /// Gives a value of the type that the checker gave the call, or null.
    pub fn apply(&self, _arguments: &[Value]) -> Value {
        todo!()
    }
}

/// A value as `+` joins it to a string.
pub fn display(_value: &Value) -> String {
    todo!()
}
