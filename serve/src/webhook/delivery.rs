//! Taking a monitor's lines to a receiver, one after another.

use std::time::Duration;

use serde_json::Value;

use super::aside::set_aside;
use super::client::{Client, Outcome};
use super::corrections::absorb;
use super::cursor::Cursor;
use super::outbox::{Line, Outbox};
use super::settle::{Lookahead, MOST_WITHHELD};
use super::{alertmanager, chat};
use crate::config::{BodyFormat, Webhook};
use crate::error::Result;
use crate::secret::random;
use crate::signal::Shared;
use crate::stats::SinkStats;
use crate::worker::{Context, TURN, pause};

const LINES_AT_HAND: usize = 32;
/// So many lines of a correction are looked at together.
const CORRECTION_REACH: u64 = 2000;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Runs until it is asked to stop.
pub fn deliver(
    context: &Context,
    name: &str,
    config: &Webhook,
    outbox: &mut impl Outbox,
    stats: &Shared<SinkStats>,
) -> Result<()> {
    let (cursor, client) = (Cursor::load(outbox, config.from_now)?, Client::new(config)?);
    let mut delivery =
        Delivery { context, name, config, outbox, stats, cursor, client, lookahead: Lookahead::default() };
    delivery.save()?;
    while !context.stop.is_set() {
        if !delivery.outbox.wait_beyond(delivery.cursor.done, TURN) {
            continue;
        }
        for line in delivery.outbox.lines(delivery.cursor.done, LINES_AT_HAND)? {
            if context.stop.is_set() || !delivery.handle(&line)? {
                return Ok(());
            }
        }
        delivery.save()?;
    }
    Ok(())
}

struct Delivery<'a, O> {
    context: &'a Context,
    name: &'a str,
    config: &'a Webhook,
    outbox: &'a mut O,
    stats: &'a Shared<SinkStats>,
    cursor: Cursor,
    client: Client,
    lookahead: Lookahead,
}

impl<O: Outbox> Delivery<'_, O> {
    /// False if it was stopped first. Then the cursor must not be saved again.
    fn handle(&mut self, line: &Line) -> Result<bool> {
        if line.retracts.is_some() && line.id > self.cursor.examined && self.config.format != BodyFormat::Json {
            self.examine_correction(line.id)?;
        }
        let is_withheld = match line.retracts {
            _ if self.cursor.absorbed.remove(&line.id) => true,
            Some(retracted) => self.cursor.withheld.remove(&retracted),
            None if self.config.settle.is_zero() || self.cursor.tried == line.id => false,
            None => match self.settle(line.id)? {
                Some(is_withheld) => is_withheld,
                None => return Ok(false),
            },
        };
        if !is_withheld && !self.send(line)? {
            return Ok(false);
        }
        self.cursor.done = line.id;
        if is_withheld { Ok(true) } else { self.save().map(|()| true) }
    }

    /// Finds the lines that change no alert, in the correction that begins with this one.
    fn examine_correction(&mut self, first: u64) -> Result<()> {
        let mut correction = Vec::new();
        self.cursor.examined = first - 1;
        'lines: while self.cursor.examined < self.outbox.last().min(first + CORRECTION_REACH) {
            let lines = self.outbox.lines(self.cursor.examined, LINES_AT_HAND)?;
            if lines.is_empty() {
                break;
            }
            for line in lines {
                let parsed = serde_json::from_str::<Value>(&line.json).unwrap_or_default();
                if parsed["change"].is_null() {
                    break 'lines;
                }
                let is_withheld = line.retracts.is_some_and(|id| self.cursor.withheld.contains(&id));
                correction.extend((!is_withheld).then_some(parsed));
                self.cursor.examined = line.id;
            }
        }
        let shows_updates = self.config.format == BodyFormat::Chat;
        self.cursor.absorbed.append(&mut absorb(&correction, &mut self.cursor.episodes, shows_updates));
        Ok(())
    }

    /// Waits until a match is old enough or retracted, and gives whether it is withheld.
    fn settle(&mut self, id: u64) -> Result<Option<bool>> {
        loop {
            let left = self.config.settle.saturating_sub(self.outbox.age_of(id));
            if self.cursor.withheld.len() < MOST_WITHHELD && self.lookahead.is_retracted(id, self.outbox)? {
                self.cursor.withheld.insert(id);
                return Ok(Some(true));
            }
            if left.is_zero() {
                self.cursor.tried = id;
                return self.save().map(|()| Some(false));
            }
            if self.stats.read(|stats| stats.delivered) < self.cursor.done {
                self.save()?;
            }
            if self.context.stop.sleep(left.min(4 * TURN)) {
                return Ok(None);
            }
        }
    }

    fn send(&mut self, line: &Line) -> Result<bool> {
        let (Context { hub, unit, stop }, (id, partition)) = (self.context, self.outbox.origin());
        let (key, label) = (format!("{id}-{partition}-{}", line.id), unit.label("sink", self.name));
        let (body, mut wait) = (self.body(line), FIRST_WAIT);
        loop {
            let (reason, asked) = match self.client.post(&key, &body) {
                Outcome::Taken => break,
                Outcome::Refused(reason) => {
                    self.cursor.set_aside += 1;
                    set_aside(self.context, self.name, line.id, &reason, &line.json)?;
                    break;
                }
                Outcome::Failed(reason, asked) => (reason, asked),
            };
            // Sinks that failed together must not come back together.
            let jitter = wait.mul_f64(f64::from(random::<1>()?[0]) / 1024.0);
            let length = asked.map_or((wait + jitter).min(LONGEST_WAIT), |asked| asked.max(FIRST_WAIT));
            hub.log.warn(format_args!("{label}: line {}: {reason}; trying again in {}s", line.id, length.as_secs()));
            self.stats.update(|stats| (stats.retries, stats.error) = (stats.retries + 1, Some(reason)));
            if pause(hub, stop, length) {
                return Ok(false);
            }
            wait = LONGEST_WAIT.min(2 * wait);
        }
        if self.stats.update(|stats| stats.error.take()).is_some() {
            hub.log.note(format_args!("{label} delivers again"));
        }
        Ok(true)
    }

    fn body(&mut self, line: &Line) -> String {
        let parsed = || serde_json::from_str::<Value>(&line.json).unwrap_or_default();
        let monitor = self.stats.read(|stats| stats.monitor.clone());
        match self.config.format {
            BodyFormat::Json => line.json.clone(),
            BodyFormat::Chat => chat::body(&parsed(), &monitor, &mut self.cursor.episodes),
            BodyFormat::Alertmanager => {
                alertmanager::body(&parsed(), &monitor, self.outbox.origin().1, &mut self.cursor.episodes)
            }
        }
    }

    fn save(&mut self) -> Result<()> {
        self.cursor.save(self.outbox)?;
        self.stats.update(|stats| (stats.delivered, stats.set_aside) = (self.cursor.done, self.cursor.set_aside));
        Ok(())
    }
}
