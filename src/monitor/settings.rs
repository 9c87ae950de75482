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
    /// Never is `i64::MAX`. If none is given, it depends on whether the monitor follows its sources.
    pub idle: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub final_after: Option<i64>,
    pub max_ahead: i64,
    pub max_memory: Option<usize>,
    /// Tests set it, so that short logs reach what only long ones would.
    #[serde(skip)]
    pub small_steps: Option<u64>,
}

impl Settings {
    /// Some number of rows or matches that changes only how the work is divided.
    pub fn portion(&self, usual: u64) -> u64 {
        self.small_steps.unwrap_or(usual)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            label: None,
            clock: None,
            lateness: 0,
            idle: None,
            final_after: None,
            max_ahead: FAR_AHEAD,
            max_memory: None,
            small_steps: None,
        }
    }
}
