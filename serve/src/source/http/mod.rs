//! Rows that are posted. Each body is stored whole or not at all, and those that wait together share one commit.

mod receipts;

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use receipts::{Receipts, Verdict};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use whilst_io::{Decoded, Decoder, ErrorKind};

use super::decoding::{count, decoder};
use crate::arrivals::Arrivals;
use crate::error::{self, Error, Result};
use crate::hub::Hub;
use crate::reply::Reply;
use crate::signal::{Shared, Stop};
use crate::stats::SourceStats;
use crate::unit::Unit;
use crate::worker::{Context, TURN, Worker};

/// Of a body, also once it is unpacked.
pub const BODY_LIMIT: usize = 16 << 20;

/// What makes a retry harmless.
#[derive(Debug, Clone)]
pub struct Numbered {
    pub sender: String,
    pub seq: u64,
}

struct Request {
    rows: Decoded,
    numbered: Option<Numbered>,
    answer: oneshot::Sender<Reply>,
    /// Its share of the memory for bodies, which it keeps even if its client has gone.
    _room: OwnedSemaphorePermit,
}

/// The way into one source.
pub struct Intake {
    name: String,
    context: Context,
    stats: Shared<SourceStats>,
    /// With the edition of its plan.
    decoder: Shared<Option<(u64, Decoder)>>,
    queue: Sender<Request>,
}

pub fn start(
    hub: &Arc<Hub>,
    unit: &Arc<Unit>,
    name: &str,
    stats: Shared<SourceStats>,
) -> Result<(Arc<Intake>, Worker)> {
    stats.update(|stats| {
        (stats.watermarks, stats.has_backlog) = (Vec::new(), false);
        stats.arrivals = Some(Arrivals::new(stats.type_name.as_deref()));
    });
    let ((queue, requests), context) =
        (mpsc::channel(), Context { hub: Arc::clone(hub), unit: Arc::clone(unit), stop: Stop::default() });
    let intake = Arc::new(Intake { name: name.to_owned(), context, stats, decoder: Shared::default(), queue });
    let own = Arc::clone(&intake);
    Ok((intake, Worker::spawn(hub, unit.label("source", name), move |stop| own.commit_all(&requests, stop))?))
}

impl Intake {
    /// All the rows of a body, or the reply that refuses it. It takes a while, and stores nothing.
    pub fn decode(&self, body: Vec<u8>) -> Result<Decoded, Reply> {
        let decoder = self.decoder().map_err(|error| Reply::error(503, error))?;
        decoder.body(body, BODY_LIMIT).map_err(|error| {
            self.stats.update(|stats| stats.rejected += 1);
            match (error.kind(), error.bad_row()) {
                (_, Some(row)) => {
                    Reply::json(400, &json!({"error": error.to_string(), "line": row.line, "field": row.field}))
                }
                (ErrorKind::TooLarge, _) => Reply::error(413, error),
                _ => Reply::error(400, error),
            }
        })
    }

    /// Answers once the rows are durable.
    pub async fn store(&self, rows: Decoded, numbered: Option<Numbered>, room: OwnedSemaphorePermit) -> Reply {
        let (answer, answered) = oneshot::channel();
        self.queue.send(Request { rows, numbered, answer, _room: room }).ok();
        answered
            .await
            .unwrap_or_else(|_| Reply::error(503, "the source is stopping, and nothing was stored; try again"))
    }

    fn decoder(&self) -> Result<Decoder> {
        let edition = self.context.hub.edition();
        self.decoder.update(|known| match known {
            Some((of, decoder)) if *of == edition => Ok(decoder.clone()),
            _ => Ok(known.insert((edition, decoder(&self.context, &self.name, &self.name)?)).1.clone()),
        })
    }

    fn commit_all(&self, requests: &Receiver<Request>, stop: &Stop) -> Result<()> {
        loop {
            let is_last = stop.is_set();
            let first = if is_last { None } else { requests.recv_timeout(TURN).ok() };
            self.answer(first.into_iter().chain(requests.try_iter()).collect())?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn answer(&self, requests: Vec<Request>) -> Result<()> {
        let (replies, outcome) = match self.commit(&requests) {
            Ok(replies) => (replies, Ok(())),
            // One body that the store refuses must not take the others with it.
            Err(error) if !error.is_fatal && requests.len() > 1 => {
                return requests.into_iter().try_for_each(|request| self.answer(vec![request]));
            }
            Err(error) if error.is_fatal => {
                let reply = Reply::error(503, "the store has failed, and the rows may or may not be in it; try again");
                (vec![reply; requests.len()], Err(error))
            }
            Err(error) => {
                (vec![Reply::error(if error.kind == error::ErrorKind::Store { 503 } else { 400 }, error)], Ok(()))
            }
        };
        requests.into_iter().zip(replies).for_each(|(request, reply)| drop(request.answer.send(reply)));
        outcome
    }

    fn commit(&self, requests: &[Request]) -> Result<Vec<Reply>> {
        let store = &self.context.unit.store;
        // By position: what is stored there, and what will be.
        let (mut positions, mut new, mut replies) = (BTreeMap::new(), Vec::new(), Vec::new());
        for request @ Request { rows, numbered, .. } in requests {
            let verdict = match numbered {
                None => Verdict::New,
                Some(Numbered { sender, seq }) => match positions.entry(format!("http:{}:{sender}", self.name)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(unknown) => {
                        let stored = store.position(unknown.key())?;
                        let receipts = Receipts::decode(stored.as_deref());
                        unknown.insert((
                            stored,
                            receipts.ok_or_else(|| Error::store("this sender's position cannot be read"))?,
                        ))
                    }
                }
                .1
                .add(*seq, rows.digest()),
            };
            new.extend((verdict == Verdict::New).then_some(request));
            replies.push(verdict.reply(rows.rows()));
        }
        if !new.is_empty() {
            let mut write = Decoded::write(store, new.iter().map(|request| &request.rows))?;
            for (name, (stored, receipts)) in &positions {
                write.position(name, stored.as_deref(), &receipts.encode());
            }
            self.note(&new, |arrivals, sender, rows| arrivals.expect(sender, rows.times()));
            self.context.unit.wait_for_tables(None);
            write.commit()?;
            self.note(&new, |arrivals, sender, rows| arrivals.observe(sender, rows.type_names(), rows.times()));
            new.iter().for_each(|request| count(&self.context, &self.stats, &request.rows));
            self.context.unit.changed.notify();
        }
        self.stats.update(|stats| stats.skipped += (requests.len() - new.len()) as u64);
        Ok(replies)
    }

    fn note(&self, requests: &[&Request], note: impl Fn(&mut Arrivals, &str, &Decoded)) {
        self.stats.update(|stats| {
            for Request { rows, numbered, .. } in requests.iter().filter(|request| request.rows.rows() > 0) {
                let sender = numbered.as_ref().map_or("", |numbered| &numbered.sender);
                stats.arrivals.iter_mut().for_each(|arrivals| note(arrivals, sender, rows));
            }
        });
    }
}
