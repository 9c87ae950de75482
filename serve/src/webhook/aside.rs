//! The list of lines that a receiver will never take.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::sync::Mutex;

use serde_json::json;

use crate::error::{Error, Result};
use crate::worker::Context;

/// Of the list. The one before it is kept too.
const LIMIT: u64 = 64 << 20;

/// Makes the entry durable, before the cursor passes its line. `line` is JSON.
pub fn set_aside(context: &Context, sink: &str, id: u64, reason: &str, line: &str) -> Result<()> {
    static TURN: Mutex<()> = Mutex::new(());
    let path = context.unit.store.path().join("set-aside.jsonl");
    let entry = format!("{{\"sink\":{},\"id\":{id},\"reason\":{},\"line\":{line}}}\n", json!(sink), json!(reason));
    let append = || -> io::Result<()> {
        let _turn = TURN.lock();
        if path.metadata().is_ok_and(|found| found.len() > LIMIT) {
            fs::rename(&path, path.with_extension("old.jsonl"))?;
        }
        let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
        file.write_all(entry.as_bytes()).and_then(|()| file.sync_data())
    };
    append().map_err(|error| Error::store(format!("cannot write to {}: {error}", path.display())))?;
    let label = context.unit.label("sink", sink);
    context.hub.log.warn(format_args!("{label}: line {id} is set aside in {}: {reason}", path.display()));
    Ok(())
}
