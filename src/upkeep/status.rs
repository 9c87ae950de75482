//! The report on a store and its monitors.

use std::fmt;

use serde::Serialize;
use whilst_storage::{List, Retention, Snapshot, StreamInfo};

use super::inputs::InputStatus;
use crate::monitor::{Journal, RuleStatus, State};
use crate::table::size_text;
use crate::time::nanos;
use crate::{Clock, ErrorKind, Result, Store, Timestamp, table};
use whilst_query::check::show_duration;

/// A store's types, time ranges and sizes, and how each monitor is doing. See [`Store::status`](crate::Store::status).
///
/// It prints as tables and serializes with the fields that the manual lists. More may be added.
#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub(super) rows: u64,
    pub(super) last_seq: u64,
    pub(super) disk_bytes: u64,
    origin: Option<Timestamp>,
    pub(super) horizon: Option<Timestamp>,
    pub(super) types: Vec<TypeStatus>,
    pub(super) monitors: Vec<MonitorStatus>,
    pub(super) inputs: Vec<InputStatus>,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct TypeStatus {
    pub name: String,
    role: &'static str,
    retention: String,
    /// The monitor that keeps rows which the policy alone would let go, and from when.
    held_by: Option<String>,
    held_from: Option<Timestamp>,
    pub streams: Vec<StreamStatus>,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct StreamStatus {
    pub name: String,
    pub rows: u64,
    pub disk_bytes: u64,
    first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    removed_to: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct MonitorStatus {
    pub name: String,
    label: Option<String>,
    pub running: bool,
    clock_kind: String,
    pub clock: Option<Timestamp>,
    clock_held_by: String,
    lateness: String,
    /// The rows that it has not read.
    pub unread: u64,
    /// How far its matches trail the horizon.
    pub lag_seconds: Option<f64>,
    pub matches: u64,
    pub retractions: u64,
    pub undelivered: u64,
    pub pending: u64,
    pub late: u64,
    pub uncorrected: u64,
    pub state_bytes: u64,
    pub disk_bytes: u64,
    pub rules: Vec<RuleStatus>,
}

impl Status {
    pub(super) fn of(store: &Store) -> Result<Status> {
        let log = &store.log;
        let (snapshot, sizes) = (log.snapshot()?, log.sizes()?);
        let (streams, horizon) = (snapshot.streams(), snapshot.horizon()?.map(Timestamp));
        let monitors =
            snapshot.monitors().into_iter().map(|(name, _)| MonitorStatus::of(store, &snapshot, name, horizon));
        let types = snapshot.types().into_iter().map(|def| {
            let (held_by, held_from) = holder(&snapshot, &def.name, horizon).unzip();
            TypeStatus {
                name: def.name.clone(),
                role: if def.is_event() { "event" } else { "fact" },
                retention: match snapshot.retention(&def.name) {
                    Retention::Forever => "forever".to_owned(),
                    Retention::For(nanos) => show_duration(nanos),
                    Retention::Needed => "needed".to_owned(),
                },
                held_by,
                held_from: held_from.filter(|&from| from > Timestamp::MIN),
                streams: streams.iter().filter(|info| info.def.name == def.name).map(StreamStatus::of).collect(),
            }
        });
        Ok(Status {
            rows: streams.iter().map(|info| info.rows).sum(),
            last_seq: snapshot.end().seq,
            disk_bytes: sizes.index + sizes.segments + sizes.text,
            origin: snapshot.origin().map(Timestamp),
            horizon,
            types: types.collect(),
            monitors: monitors.collect::<Result<_>>()?,
            inputs: InputStatus::all(log)?,
        })
    }
}

fn holder(snapshot: &Snapshot, type_name: &str, horizon: Option<Timestamp>) -> Option<(String, Timestamp)> {
    let free_before = match snapshot.retention(type_name) {
        Retention::Forever => return None,
        Retention::For(nanos) => horizon?.as_nanos().saturating_sub(nanos),
        Retention::Needed => horizon?.as_nanos(),
    };
    let monitors = snapshot.monitors();
    let holds =
        monitors.iter().flat_map(|(name, stored)| stored.needs.iter().map(move |(of, from)| (*from, *name, of)));
    let (from, name, _) = holds.filter(|(from, _, of)| *of == type_name && from.as_nanos() < free_before).min()?;
    Some((name.to_owned(), Timestamp(from)))
}

impl StreamStatus {
    fn of(info: &StreamInfo) -> StreamStatus {
        let (first, last) = info.entries.map(|(first, last)| (Timestamp(first), Timestamp(last))).unzip();
        let removed_to = info.removed.map(|removed| Timestamp(removed.end));
        StreamStatus { name: info.stream.to_string(), rows: info.rows, disk_bytes: info.bytes, first, last, removed_to }
    }
}

impl MonitorStatus {
    fn of(store: &Store, snapshot: &Snapshot, name: &str, horizon: Option<Timestamp>) -> Result<MonitorStatus> {
        let state = State::of(snapshot, name)?;
        let lists = [List::Matches, List::Late, List::Journal, List::Checkpoints].map(|list| snapshot.list(name, list));
        let reached =
            snapshot.origin().filter(|_| state.marks.clock().is_some()).map(|it| it.as_nanos().max(state.done.time));
        let lag = horizon.zip(reached).map(|(horizon, reached)| horizon.as_nanos().saturating_sub(reached).max(0));
        let clock_held_by = match (state.marks.kind.parse()?, state.marks.slowest()) {
            (Clock::Event, Some((stream, true))) => format!("stream {stream}"),
            (Clock::Event, Some((stream, false))) => format!("stream {stream}, which has had no event"),
            (Clock::Event, None) => "the latest event".to_owned(),
            (Clock::System, _) => "the machine clock".to_owned(),
            (Clock::Manual, _) => "the last advance".to_owned(),
            (Clock::Heartbeat(type_name), _) => format!("the last {type_name}"),
        };
        let journal = Journal::open(store, snapshot.clone(), name)?;
        let (retractions, uncorrected) = journal.retracted_and_uncorrected();
        let rules = match journal.rules() {
            // The rest of the report is most wanted when something is damaged.
            Err(error) if error.kind() == ErrorKind::Corrupt => Vec::new(),
            rules => rules?,
        };
        Ok(MonitorStatus {
            name: name.to_owned(),
            running: store.log.is_claimed(name)?,
            clock: state.marks.clock(),
            clock_held_by,
            lateness: show_duration(state.settings.lateness),
            unread: snapshot.end().seq.saturating_sub(state.seq),
            lag_seconds: lag.map(|nanos| nanos as f64 / 1e9),
            matches: lists[0].last.saturating_sub(retractions),
            retractions,
            uncorrected,
            undelivered: lists[0].last.saturating_sub(state.delivered),
            pending: state.pending,
            late: lists[1].last,
            state_bytes: state.state_bytes,
            disk_bytes: lists.iter().map(|list| list.bytes).sum(),
            rules,
            clock_kind: state.marks.kind,
            label: state.settings.label,
        })
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let lag = self
            .lag_seconds
            .map(|seconds| format!(", {} behind the log", show_duration((seconds * 1e3) as i64 * 1_000_000)));
        let MonitorStatus { matches, retractions, undelivered, pending, late, uncorrected, .. } = self;
        let rows = [
            ("clock", format!("{} ({}, lateness {})", or_dash(self.clock), self.clock_kind, self.lateness)),
            ("held by", self.clock_held_by.clone()),
            ("lag", format!("{} rows unread{}", self.unread, lag.unwrap_or_default())),
            (
                "matches",
                format!("{matches} stored, {retractions} retracted, {undelivered} undelivered, {pending} pending"),
            ),
            ("late", format!("{late} events, {uncorrected} too late to correct")),
            ("size", format!("{} in memory, {} on disk", size_text(self.state_bytes), size_text(self.disk_bytes))),
        ];
        rows.into_iter().map(|(name, value)| vec![name.to_owned(), value]).collect()
    }

    fn rows_of_rules(&self) -> Vec<Vec<String>> {
        let row = |rule: &RuleStatus| {
            let state = rule.state_bytes.map_or_else(|| "-".to_owned(), size_text);
            let lookback = rule.lookback.map_or_else(|| "unbounded".to_owned(), |it| show_duration(nanos(it)));
            vec![rule.name.clone(), rule.matches.to_string(), state, lookback]
        };
        let heading = ["rule", "matches", "state", "lookback"].map(str::to_owned).to_vec();
        [heading].into_iter().chain(self.rules.iter().map(row)).collect()
    }
}

impl TypeStatus {
    fn rows(&self) -> Vec<Vec<String>> {
        let mut kept = self.retention.clone();
        if let Some(monitor) = &self.held_by {
            let from = self.held_from.map_or("the start".to_owned(), |from| from.to_string());
            kept += &format!(", held from {from} by {monitor}");
        }
        let row = |cells: [String; 5]| {
            [self.name.clone(), self.role.to_owned()].into_iter().chain(cells).chain([kept.clone()]).collect()
        };
        let of_stream = |it: &StreamStatus| {
            row([it.name.clone(), it.rows.to_string(), size_text(it.disk_bytes), or_dash(it.first), or_dash(it.last)])
        };
        match &self.streams[..] {
            [] => vec![row(["-", "0", "0 B", "-", "-"].map(str::to_owned))],
            streams => streams.iter().map(of_stream).collect(),
        }
    }
}

fn or_dash(time: Option<Timestamp>) -> String {
    time.map_or_else(|| "-".to_owned(), |time| time.to_string())
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{} rows, {} on disk", self.rows, size_text(self.disk_bytes));
        if let Some((origin, horizon)) = self.origin.zip(self.horizon) {
            text += &format!(", from {origin} to {horizon}");
        }
        text += "\n";
        if !self.types.is_empty() {
            let heading =
                ["type", "role", "stream", "rows", "size", "first", "last", "kept"].map(str::to_owned).to_vec();
            let rows: Vec<_> = [heading].into_iter().chain(self.types.iter().flat_map(TypeStatus::rows)).collect();
            text += "\n";
            table::write(&mut text, "", &rows)?;
        }
        if !self.inputs.is_empty() {
            let row = |it: &InputStatus| vec![it.path.clone(), it.rejected.to_string(), size_text(it.unread_bytes)];
            let heading = ["input", "rejected", "unread"].map(str::to_owned).to_vec();
            text += "\n";
            table::write(&mut text, "", &[heading].into_iter().chain(self.inputs.iter().map(row)).collect::<Vec<_>>())?;
        }
        for monitor in &self.monitors {
            text += &format!("\nmonitor {} ({})\n", monitor.name, if monitor.running { "running" } else { "stopped" });
            table::write(&mut text, "  ", &monitor.rows())?;
            if !monitor.rules.is_empty() {
                text += "\n";
                table::write(&mut text, "  ", &monitor.rows_of_rules())?;
            }
        }
        f.write_str(text.trim_end())
    }
}
