//! Answers that are dear to work out are kept for a while, so that open pages take little from the monitors.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

/// An answer is kept this many times as long as it took, up to a limit.
const REST: u32 = 20;
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(crate) struct Memo(Mutex<HashMap<String, (Value, Instant)>>);

impl Memo {
    /// `work` also gives the time that it has cost.
    pub(super) fn get<E>(&self, key: String, work: impl FnOnce() -> Result<(Value, Duration), E>) -> Result<Value, E> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept().retain(|_, (_, until)| *until > Instant::now());
        if let Some((answer, _)) = kept().get(&key) {
            return Ok(answer.clone());
        }
        let (answer, cost) = work()?;
        kept().insert(key, (answer.clone(), Instant::now() + (cost * REST).min(LONGEST)));
        Ok(answer)
    }
}
