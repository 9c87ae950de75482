//! The JSON that the live page asks for. Nothing here writes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use whilst::{Change, ErrorKind, Journal, Match};

use super::lines::{self, Filter, MOST_FOUND};
use super::memo::Memo;
use super::search::Search;
use super::shown::{Keys, Timelines, entry, fingerprint};
use crate::hub::Hub;
use crate::reply::Reply;
use crate::tap::Tap;
use crate::unit::Unit;

/// A match that is no longer pending is sought among so many of the latest lines.
const RECENT: u64 = 2000;
/// A list of large matches ends early, once it has so many bytes.
const MOST_BYTES: usize = 2 << 20;
/// What the page has of a monitor from the store's status.
const FROM_STATUS: [&str; 5] = ["unread", "lag_seconds", "matches", "retractions", "clock_held_by"];

/// A status, and the reason for it.
struct Refusal(u16, String);

impl From<whilst::Error> for Refusal {
    fn from(error: whilst::Error) -> Self {
        Refusal(if error.kind() == ErrorKind::NotFound { 404 } else { 500 }, error.to_string())
    }
}

type Result<T> = std::result::Result<T, Refusal>;

/// Answers a GET of a path under `/api/`. It may take long.
pub(crate) fn answer(hub: &Hub, memo: &Memo, path: &str, query: &str) -> Reply {
    let asked = || Asked::of(hub, query);
    let answer = match path {
        "/api/status" => status(hub, memo),
        "/api/matches" => asked().and_then(|asked| asked.matches()),
        "/api/pending" => asked().and_then(|asked| memo.get(format!("pending?{query}"), || asked.pending())),
        "/api/match" => asked().and_then(|asked| asked.explained()),
        _ => Err(Refusal(404, "there is no such route; there are /api/status, matches, pending and match".to_owned())),
    };
    answer.map_or_else(|Refusal(status, reason)| Reply::error(status, reason), |answer| Reply::json(200, &answer))
}

fn status(hub: &Hub, memo: &Memo) -> Result<Value> {
    let mut overview = json!(hub.overview());
    for unit in hub.units() {
        let status = memo.get(format!("status {:?}", unit.partition), || {
            let began = Instant::now();
            unit.store.status().map(|status| (json!(status), began.elapsed()))
        })?;
        let own = overview["monitors"].as_array_mut().into_iter().flatten();
        for monitor in own.filter(|it| it["partition"] == json!(unit.partition)) {
            let mut stored = status["monitors"].as_array().into_iter().flatten();
            let Some(stored) = stored.find(|it| it["name"] == monitor["name"]) else { continue };
            FROM_STATUS.iter().for_each(|key| monitor[key] = stored[key].clone());
            let (rows, unread) = (status["last_seq"].as_u64(), stored["unread"].as_u64());
            monitor["read"] = json!(rows.zip(unread).map(|(rows, unread)| rows.saturating_sub(unread)));
            // The stored count is some seconds old.
            let counted = memo.get(format!("count {:?} {}", unit.partition, stored["name"]), || {
                let (began, tap) = (Instant::now(), stored["name"].as_str().and_then(|name| unit.tap(name)));
                let running = tap.filter(|_| monitor["failure"].is_null());
                let count = running.and_then(|tap| tap.ask(|monitor, _| monitor.summary().pending));
                Result::Ok((count.map_or_else(|| stored["pending"].clone(), Value::from), began.elapsed()))
            });
            monitor["pending"] = counted?;
            monitor["rules"] = stored["rules"].as_array().into_iter().flatten().map(|it| it["name"].clone()).collect();
        }
    }
    Ok(overview)
}

/// A question about one monitor.
struct Asked {
    query: HashMap<String, String>,
    name: String,
    unit: Arc<Unit>,
    tap: Arc<Tap>,
}

impl Asked {
    fn of(hub: &Hub, query: &str) -> Result<Asked> {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        let query: HashMap<_, _> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        let name =
            query.get("monitor").ok_or_else(|| Refusal(400, "name a monitor, as in ?monitor=NAME".to_owned()))?;
        let is_it = |unit: &Arc<Unit>| unit.partition.map(|it| it.to_string()).as_ref() == query.get("partition");
        let found = hub.units().into_iter().filter(is_it).find_map(|unit| Some((unit.tap(name)?, unit)));
        let (tap, unit) = found.ok_or_else(|| Refusal(404, format!("this server runs no monitor {name:?}")))?;
        Ok(Asked { name: name.clone(), query, unit, tap })
    }

    fn id(&self, name: &str) -> Result<Option<u64>> {
        let parse = |text: &String| text.parse().map_err(|_| Refusal(400, format!("`{name}` is an id, not {text:?}")));
        self.query.get(name).map(parse).transpose()
    }

    fn filter(&self) -> Filter {
        Filter {
            rule: self.query.get("rule").cloned(),
            search: Search::new(self.query.get("search").map_or("", String::as_str)),
            only_retracted: self.query.get("show").is_some_and(|show| show == "retracted"),
        }
    }

    fn journal(&self) -> Result<Journal> {
        Ok(self.unit.store.journal(&self.name)?)
    }

    /// A retraction comes as the match that it takes back, marked.
    fn matches(&self) -> Result<Value> {
        let (last, after) = (self.tap.last(), self.id("after")?.unwrap_or(0));
        let before = self.id("before")?.unwrap_or(u64::MAX).min(last + 1);
        let (found, before) = lines::search(&self.journal()?, &self.filter(), after, before)?;
        let listed = found.iter().map(|change| {
            let mut entry = match change {
                Change::Gained(found) => stored_entry(found, false),
                Change::Lost(retraction) => stored_entry(retraction.was(), true),
            };
            entry["line"] = change.id().into();
            entry
        });
        let listed = fitting(listed);
        let before = found.get(listed.len()).map(|next| next.id() + 1).or(before);
        Ok(json!({"last": last, "before": before, "matches": listed}))
    }

    /// With the time that it took the monitor.
    fn all_pending(&self) -> Result<(Vec<Match>, Duration)> {
        let pending = self.tap.ask(|monitor, _| {
            let began = Instant::now();
            (monitor.pending(), began.elapsed())
        });
        pending.ok_or_else(|| {
            Refusal(503, "the monitor is busy or has stopped, so what is pending is not known".to_owned())
        })
    }

    /// Those that are due first.
    fn pending(&self) -> Result<(Value, Duration)> {
        let ((mut pending, cost), began, filter) = (self.all_pending()?, Instant::now(), self.filter());
        pending.retain(|found| filter.takes(found));
        pending.sort_by_key(Match::at);
        let mut keys = Keys::default();
        let listed = fitting(pending.iter().take(MOST_FOUND).map(|it| entry(it, &keys.next(it), true)));
        Ok((json!({"count": pending.len(), "matches": listed}), cost + began.elapsed()))
    }

    /// One match, with what `why` says of it.
    fn explained(&self) -> Result<Value> {
        let key = self.query.get("key").ok_or_else(|| Refusal(400, "name a match, as in &key=17".to_owned()))?;
        let (journal, question) = (self.journal()?, self.unit.store.why().monitor(&self.name));
        let found = match key.parse() {
            Ok(id) => stored(&journal, id)?,
            Err(_) => self.once_pending(&journal, key)?,
        };
        let (entry, question) = match found.id() {
            Some(id) => {
                let stands = journal.matches(id - 1).next().transpose()?.is_some_and(|next| next.id() == Some(id));
                (stored_entry(&found, !stands), question.matches([found.clone()]))
            }
            None => (entry(&found, key, true), question.pending([found.clone()])),
        };
        Ok(match question.run() {
            Ok(why) => {
                let mut timelines = Timelines::of(&why);
                let parts = timelines.take(&found, found.id().is_none());
                json!({"match": entry, "parts": parts, "notes": timelines.notes, "text": why.to_string()})
            }
            // A match outlives its events, and its values are still worth showing.
            Err(error) => json!({"match": entry, "error": error.to_string()}),
        })
    }

    /// The pending match with this key, or the stored one that it has become.
    fn once_pending(&self, journal: &Journal, key: &str) -> Result<Match> {
        let sought = key.strip_prefix('m').and_then(|rest| u64::from_str_radix(rest.split('-').next()?, 16).ok());
        let sought = sought.ok_or_else(|| Refusal(404, format!("no match has the key {key:?}")))?;
        let (pending, _) = self.all_pending()?;
        let recent = journal.matches(self.tap.last().saturating_sub(RECENT));
        let mut all = pending.into_iter().map(Ok).chain(recent);
        let found = all.find(|found| found.as_ref().map_or(true, |found| fingerprint(found) == sought)).transpose()?;
        let gone =
            "this match is no longer pending: an event has called it off or changed its values, or it fired long ago";
        found.ok_or_else(|| Refusal(404, gone.to_owned()))
    }
}

fn fitting(entries: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut bytes = 0;
    let has_room = |entry: &Value| {
        let before = bytes;
        bytes += entry.to_string().len();
        before < MOST_BYTES
    };
    entries.take_while(has_room).collect()
}

/// The match with this id, or the one that the retraction with this id takes back.
fn stored(journal: &Journal, id: u64) -> Result<Match> {
    let line = Some(id).filter(|id| (1..i64::MAX as u64).contains(id)).and_then(|id| journal.changes(id - 1).next());
    match line.transpose()?.filter(|change| change.id() == id) {
        Some(Change::Gained(found)) => Ok(found),
        Some(Change::Lost(retraction)) => Ok(retraction.was().clone()),
        None => Err(Refusal(404, format!("the monitor has no match {id}"))),
    }
}

fn stored_entry(found: &Match, is_retracted: bool) -> Value {
    let mut entry = entry(found, &Keys::default().next(found), false);
    if is_retracted {
        entry["retracted"] = true.into();
    }
    entry
}
