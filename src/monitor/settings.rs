//! The options that a monitor keeps from one start to the next.

use serde::{Deserialize, Serialize};

use crate::time::FAR_AHEAD;

/// The options that the operator gave. Durations are nanoseconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub label: Option<String>,
    /// If none is given, the first rules choose it.
    pub clock: Option<String>,
    pub lateness: i64,
    pub idle: Option<i64>,
    pub max_ahead: i64,
    pub max_memory: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { label: None, clock: None, lateness: 0, idle: None, max_ahead: FAR_AHEAD, max_memory: None }
    }
}
