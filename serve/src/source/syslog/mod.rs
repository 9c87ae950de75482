//! Syslog over UDP and TCP. Neither is acknowledged, so a crash loses what has come since the last commit.

mod framing;
mod sockets;

use std::sync::Arc;
use std::thread;

pub use sockets::Sockets;
use sockets::{Inbox, Listening};
use whilst_io::{Decoded, Messages};

use super::decoding::{count, decoder, messages};
use crate::arrivals::Arrivals;
use crate::config::Syslog;
use crate::error::Result;
use crate::hub::Hub;
use crate::signal::{Shared, Stop};
use crate::stats::SourceStats;
use crate::unit::Unit;
use crate::worker::{Context, TURN, Worker};

pub fn start(
    hub: &Arc<Hub>,
    unit: &Arc<Unit>,
    name: &str,
    config: &Syslog,
    stats: Shared<SourceStats>,
) -> Result<Worker> {
    let (label, name, allow) = (unit.label("source", name), name.to_owned(), config.allow.clone());
    let sockets = Sockets::bind(config).map_err(|error| error.of(&label))?;
    hub.log.say(format_args!("{label} takes syslog on {sockets}; it is not acknowledged, so a crash can lose rows"));
    stats.update(|stats| {
        (stats.watermarks, stats.has_backlog) = (Vec::new(), false);
        stats.arrivals = Some(Arrivals::new(stats.type_name.as_deref()));
    });
    Worker::of_unit(hub, unit, label.clone(), move |context| {
        let (inbox, closing) = (Shared::default(), Stop::default());
        let listening = Listening {
            inbox: &inbox,
            closing: &closing,
            allow: &allow,
            stats: &stats,
            log: &context.hub.log,
            label: &label,
        };
        let mut storing = Storing { context, name: &name, stats: &stats, inbox: &inbox, messages: None, number: 0 };
        thread::scope(|scope| {
            sockets.listen(scope, listening);
            let _closes = Closes(&closing);
            while !context.stop.is_set() {
                inbox.wait_until(TURN, |inbox: &Inbox| !inbox.messages.is_empty());
                storing.commit()?;
            }
            Ok(())
        })
        // What the sockets had taken when they were closed.
        .and_then(|()| storing.commit())
    })
}

/// Ends the sockets' threads however their scope is left.
struct Closes<'a>(&'a Stop);

impl Drop for Closes<'_> {
    fn drop(&mut self) {
        self.0.set();
    }
}

struct Storing<'a> {
    context: &'a Context,
    name: &'a str,
    stats: &'a Shared<SourceStats>,
    inbox: &'a Shared<Inbox>,
    /// With the edition of its plan.
    messages: Option<(u64, Messages)>,
    number: u64,
}

impl Storing<'_> {
    fn commit(&mut self) -> Result<()> {
        let (context, edition) = (self.context, self.context.hub.edition());
        let messages = match &mut self.messages {
            Some((of, messages)) if *of == edition => messages,
            other => &mut other.insert((edition, messages(context, &decoder(context, self.name, self.name)?)?)).1,
        };
        let Inbox { messages: texts, .. } = self.inbox.update(std::mem::take);
        if texts.is_empty() {
            return Ok(());
        }
        for text in texts {
            self.number += 1;
            messages.push(self.number, text.as_bytes())?;
        }
        let rows = messages.take()?;
        if rows.rows() > 0 {
            self.stats.update(|stats| stats.arrivals.iter_mut().for_each(|it| it.expect("", rows.times())));
            context.unit.wait_for_tables(None);
            Decoded::write(&context.unit.store, [&rows])?.commit()?;
            self.stats.update(|stats| {
                stats.arrivals.iter_mut().for_each(|it| it.observe("", rows.type_names(), rows.times()))
            });
            context.unit.changed.notify();
        }
        count(context, self.stats, &rows);
        Ok(())
    }
}
