//! Asking where a topic's partitions end, on a thread that can wait for a broker.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::Offset;

use crate::error::{Error, Result};
use crate::kafka::client::{Consumer, serve_callbacks};
use crate::kafka::topic::Topic;
use crate::signal::{Shared, Stop};

const EVERY: Duration = Duration::from_millis(500);
/// In how many looks it asks once whether the topic has changed.
const TOPIC_EVERY: u64 = 10;
/// An older look says nothing of now, as after an outage or when the process was frozen.
const FRESH: Duration = Duration::from_secs(3);
const SETTLED_LOOKS: u32 = 6;

#[derive(Debug, Clone, Copy)]
pub struct End {
    /// After the records of open transactions too.
    pub offset: i64,
    /// In how many looks it has stayed there, with no transaction open.
    still: u32,
}

impl End {
    pub fn is_settled(self) -> bool {
        self.still >= SETTLED_LOOKS
    }
}

#[derive(Clone)]
pub struct Look {
    began: Instant,
    /// In the order of the partitions.
    pub ends: Vec<End>,
    pub trouble: Option<Error>,
    /// Whether the topic has gone, been made anew or got more partitions.
    pub has_changed: bool,
}

impl Look {
    pub fn is_fresh(&self) -> bool {
        self.began.elapsed() < FRESH
    }
}

pub struct Scout {
    look: Shared<Look>,
    stop: Stop,
}

impl Scout {
    /// `ends` is what `asker` has just said. `reader` sees only what is committed.
    pub fn start(
        asker: Consumer,
        reader: Arc<Consumer>,
        topic: Topic,
        partitions: Vec<i32>,
        ends: &[i64],
    ) -> Result<Scout> {
        let ends = ends.iter().map(|&offset| End { offset, still: 0 }).collect();
        let look = Shared::new(Look { began: Instant::now(), ends, trouble: None, has_changed: false });
        let scout = Scout { look: look.clone(), stop: Stop::default() };
        let stop = scout.stop.clone();
        let job = move || {
            for number in (1..).take_while(|_| !stop.sleep(EVERY)) {
                let (began, ask) = (Instant::now(), |client| topic.offsets(client, &partitions, Offset::End));
                let found = ask(&asker).and_then(|ends| Ok((ends, ask(&reader)?)));
                let asks_topic = number % TOPIC_EVERY == 0 || found.is_err();
                let has_changed = asks_topic && topic.is_unchanged(&asker) == Some(false);
                serve_callbacks(&asker, Duration::from_millis(1));
                look.update(|look| {
                    (look.has_changed, look.trouble) = (look.has_changed || has_changed, found.as_ref().err().cloned());
                    let Ok((ends, committed)) = found else { return };
                    look.began = began;
                    for ((end, offset), committed) in look.ends.iter_mut().zip(ends).zip(committed) {
                        let is_still = end.offset == offset && committed == offset;
                        *end = End { offset, still: if is_still { end.still.saturating_add(1) } else { 0 } };
                    }
                });
            }
        };
        let spawned = thread::Builder::new().name("kafka scout".to_owned()).spawn(job);
        spawned.map(|_| scout).map_err(|error| Error::store(format!("cannot start a thread: {error}")))
    }

    pub fn look(&self) -> Look {
        self.look.get()
    }
}

/// Its thread then closes both clients, which can take long when their broker is gone.
impl Drop for Scout {
    fn drop(&mut self) {
        self.stop.set();
    }
}
