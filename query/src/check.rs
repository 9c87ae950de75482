//! From rule text to a typed [`Program`].

use std::sync::Arc;

use whilst_storage::model::TypeDef;

use crate::diagnostic::Diagnostic;
use crate::functions::Plugins;
use crate::program::Program;

/// What rule text is checked against.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The store's types. A `declare` of one of these is a view of it.
    pub stored: Vec<Arc<TypeDef>>,
    pub plugins: Plugins,
    /// Leaves every `then` part unread, so that it may hold any Java.
    pub skip_actions: bool,
}

/// Checks a whole rule file.
pub fn check_file(_text: &str, _environment: &Environment) -> Result<Program, Vec<Diagnostic>> {
    todo!()
}

/// Checks bare conditions as one query, named `query`.
pub fn check_conditions(_text: &str, _environment: &Environment) -> Result<Program, Vec<Diagnostic>> {
    todo!()
}

/// The types that a file declares, merged with the stored ones. Its rules are parsed, but not checked.
pub fn check_types(_text: &str, _stored: &[Arc<TypeDef>]) -> Result<Vec<Arc<TypeDef>>, Vec<Diagnostic>> {
    todo!()
}

/// Reads a duration such as `1h30m` as nanoseconds. The error says what is wrong with it.
pub fn parse_duration(_text: &str) -> Result<i64, String> {
    todo!()
}
