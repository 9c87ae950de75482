//! Starting, reloading and stopping the workers that a plan asks for.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use whilst::Store;

use crate::config::{Config, Sink, SinkKind, Source, SourceKind};
use crate::error::{Error, Result};
use crate::http::{self, Guard, Routes};
use crate::hub::{Failure, Hub};
use crate::log::Log;
use crate::plan::Plan;
use crate::unit::Unit;
use crate::worker::{Context, TURN, Worker, pause};
use crate::{kafka, monitor, source, webhook};

/// How long workers are waited for. Leaving one behind loses nothing that was acknowledged, and only costs work at the next start.
const SOURCE_PATIENCE: Duration = Duration::from_secs(15);
const MONITOR_PATIENCE: Duration = Duration::from_secs(60);
const SINK_PATIENCE: Duration = Duration::from_secs(5);
/// Longer than a request, so that a sink's successor never sends beside it.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(60);
/// How long the sources of files are given to find them, before the server says that it is up.
const OPENING_PATIENCE: Duration = Duration::from_secs(30);
const COMPACT_EVERY: Duration = Duration::from_secs(3600);

/// Checks a file, its rules and its secrets, and says what it would run. It changes nothing and opens no port.
///
/// # Errors
/// [`Usage`](crate::ErrorKind::Usage) for a fault in the file, its rules or its secrets,
/// [`Input`](crate::ErrorKind::Input) if a source cannot be read to infer its type, and
/// [`Store`](crate::ErrorKind::Store) if the store cannot be opened.
pub fn check(path: &Path, log: &Log) -> Result<String> {
    let config = Config::read(path)?;
    let store = existing(&config, |dir| Store::open_read_only(dir))?;
    let Config { monitors, sources, sinks, .. } = plan(config, store.as_ref(), 0, log)?.config;
    let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    Ok(format!(
        "{}, {} and {}",
        counted(sources.len(), "source"),
        counted(monitors.len(), "monitor"),
        counted(sinks.len(), "sink")
    ))
}

fn plan(config: Config, store: Option<&Store>, edition: u64, log: &Log) -> Result<Plan> {
    config.http.iter().try_for_each(Guard::check)?;
    let plan = Plan::new(config, store, edition, log)?;
    kafka::check(&plan).map(|()| plan)
}

/// Under scale-out the folder holds a store for each partition, and is none itself.
fn existing(config: &Config, open: impl Fn(&Path) -> whilst::Result<Store>) -> Result<Option<Store>> {
    match config.group.is_none().then(|| open(&config.store)) {
        Some(Err(error)) if error.kind() == whilst::ErrorKind::NotFound => Ok(None),
        opened => Ok(opened.transpose()?),
    }
}

/// A server that runs, on threads of its own.
pub struct Server {
    path: PathBuf,
    hub: Arc<Hub>,
    /// Under scale-out there is none, and the group's worker makes its own.
    unit: Option<Arc<Unit>>,
    group: Option<Worker>,
    upkeep: Option<Worker>,
    port: Option<Port>,
    monitors: BTreeMap<String, Worker>,
    sources: BTreeMap<String, (Source, Worker)>,
    sinks: BTreeMap<String, (Sink, Worker)>,
}

struct Port {
    address: SocketAddr,
    routes: Arc<Routes>,
    worker: Option<Worker>,
}

impl Server {
    /// Nothing is created until the file and the rules are known to be right.
    ///
    /// # Errors
    /// Those of [`check`], and any that keeps the store, a port, a monitor, a source or a sink from opening.
    pub fn start(path: &Path, log: &Log) -> Result<Server> {
        let config = Config::read(path)?;
        let store = existing(&config, |dir| Store::open(dir))?;
        let hub = Hub::new(plan(config, store.as_ref(), 0, log)?, log.clone());
        let (plan, (monitors, sources, sinks)) = (hub.plan(), Default::default());
        let mut server = Server {
            path: path.to_owned(),
            hub,
            unit: None,
            group: None,
            upkeep: None,
            port: None,
            monitors,
            sources,
            sinks,
        };
        let mut listener = None;
        if let Some(config) = &plan.config.http {
            let (bound, address) = http::bind(config.listen)?;
            if !address.ip().is_loopback() {
                log.warn(format_args!(
                    "{address} is open to other machines, and has no TLS; put a proxy that has before it"
                ));
            }
            let routes = Routes::new(&server.hub, Guard::new(config, log)?);
            (listener, server.port) = (Some(bound), Some(Port { address, routes, worker: None }));
        }
        match server.start_work(&plan, store).and_then(|()| server.listen(listener)) {
            Ok(()) => Ok(server),
            Err(error) => server.stop().and(Err(error)),
        }
    }

    /// The address of its page, and a token that opens it.
    pub fn page(&self) -> Option<(String, String)> {
        let Port { address, routes, .. } = self.port.as_ref()?;
        let reachable =
            if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { *address };
        let token = routes
            .guard
            .read(|guard| form_urlencoded::byte_serialize(guard.reading_token().expose().as_bytes()).collect());
        Some((format!("http://{reachable}/"), token))
    }

    /// Waits for so long, and gives whether something has failed that stops the server.
    pub fn has_failed_within(&self, timeout: Duration) -> bool {
        self.hub.fatal.wait_until(timeout, Option::is_some)
    }

    /// Reads the file and the rules again. If they are refused, all goes on as it was. It waits for the monitors to take up
    /// their rules, unless it is `interrupted`.
    pub fn reload(&mut self, interrupted: impl Fn() -> bool) {
        let (log, file) = (self.hub.log.clone(), self.path.display().to_string());
        if let Err(error) = self.adopt_plan() {
            self.hub.refused_reloads.update(|count| *count += 1);
            log.error(&error);
            return log.warn(format_args!("{file} was not reloaded, so the server goes on as it was"));
        }
        let failures = self.replace_workers();
        failures.iter().for_each(|error| log.error(error));
        // What could not be started has no worker to say so, and stays down until the next reload.
        self.hub.failures.update(|all| match failures.first() {
            Some(error) => all.insert("reload".to_owned(), Failure { message: error.to_string(), retried: None }),
            None => all.remove("reload"),
        });
        let mut is_whole = failures.is_empty();
        for tap in self.hub.units().iter().flat_map(|unit| unit.taps.get().into_values()) {
            while !tap.edition.wait_until(TURN, |&(edition, _)| edition == self.hub.edition()) {
                let is_gone =
                    !self.hub.units().iter().any(|unit| unit.tap(&tap.name).is_some_and(|it| Arc::ptr_eq(&it, &tap)));
                if is_gone || interrupted() || self.has_failed_within(Duration::ZERO) {
                    break;
                }
            }
            is_whole &= tap.edition.get().1;
        }
        self.hub.refused_reloads.update(|count| *count += u64::from(!is_whole));
        match is_whole {
            true => log.say(format_args!("reloaded {file}")),
            false => log.warn(format_args!("{file} was taken up only in part; fix it, and reload again")),
        }
    }

    /// Ends the workers in the order in which rows pass them.
    ///
    /// # Errors
    /// The failure that stopped the server, if one did.
    pub fn stop(self) -> Result<()> {
        self.join(self.port.iter().flat_map(|port| &port.worker), SOURCE_PATIENCE);
        self.join(self.sources.values().map(|(_, worker)| worker), SOURCE_PATIENCE);
        self.sinks.values().for_each(|(_, worker)| worker.stop());
        self.join(self.monitors.values().chain(&self.group).chain(&self.upkeep), MONITOR_PATIENCE);
        self.join(self.sinks.values().map(|(_, worker)| worker), SINK_PATIENCE);
        self.unit.iter().for_each(|unit| self.hub.remove_unit(unit));
        self.hub.fatal.get().map_or(Ok(()), Err)
    }

    fn start_work(&mut self, plan: &Plan, store: Option<Store>) -> Result<()> {
        if plan.config.group.is_some() {
            let hub = Arc::clone(&self.hub);
            self.group = Some(Worker::spawn(&self.hub, "group".to_owned(), move |stop| kafka::group(&hub, stop))?);
            return Ok(());
        }
        let unit = Unit::new(store.map_or_else(|| Store::create(&plan.config.store), Ok)?, None);
        plan.declare(&unit.store)?;
        source::file::store_first_tables(plan, &unit.store, &self.hub.log);
        self.hub.add_unit(Arc::clone(&unit));
        self.upkeep = Some(Worker::of_unit(&self.hub, &unit, "retention".to_owned(), apply_retention)?);
        self.unit = Some(unit);
        self.replace_workers().into_iter().next().map_or(Ok(()), Err)
    }

    fn listen(&mut self, mut listener: Option<std::net::TcpListener>) -> Result<()> {
        let Some(port) = &mut self.port else { return Ok(()) };
        let routes = Arc::clone(&port.routes);
        let job = move |stop: &_| listener.take().map_or(Ok(()), |listener| http::listen(listener, &routes, stop));
        port.worker = Some(Worker::spawn(&self.hub, "http".to_owned(), job)?);
        Ok(())
    }

    fn adopt_plan(&mut self) -> Result<()> {
        let (old, config, log) = (self.hub.plan(), Config::read(&self.path)?, &self.hub.log);
        let fixed = |it: &Config| {
            (it.store.clone(), it.group.clone(), it.key.clone(), it.http.as_ref().map(|http| http.listen))
        };
        if fixed(&old.config) != fixed(&config) {
            return Err(Error::usage("`store`, `group`, `key` and the `listen` of `http` change only with a restart"));
        }
        let store = self.unit.as_ref().map(|unit| &unit.store);
        let plan = plan(config, store, old.edition + 1, log)?;
        let guard = plan.config.http.as_ref().map(|http| Guard::new(http, log)).transpose()?;
        if let Some(store) = store {
            plan.declare(store)?;
            source::file::store_first_tables(&plan, store, log);
        }
        self.port.iter().zip(guard).for_each(|(port, guard)| port.routes.guard.update(|old| *old = guard));
        // Before the plan changes under them.
        self.retire(&plan.config);
        self.hub.set_plan(plan);
        self.hub.units().iter().for_each(|unit| unit.changed.notify());
        Ok(())
    }

    /// Stops the workers that a new file has changed or lacks.
    fn retire(&mut self, config: &Config) {
        let Some(unit) = self.unit.clone() else { return };
        let sinks = take_unless(&mut self.sinks, |name, (sink, _)| config.sinks.get(name) == Some(sink));
        let sources = take_unless(&mut self.sources, |name, (source, _)| config.sources.get(name) == Some(source));
        let monitors = take_unless(&mut self.monitors, |name, _| config.monitors.contains_key(name));
        let workers = sinks.values().map(|it| &it.1).chain(sources.values().map(|it| &it.1)).chain(monitors.values());
        self.join(workers, HANDOVER_PATIENCE);
        unit.sinks.update(|all| all.retain(|name, _| !sinks.contains_key(name)));
        unit.taps.update(|all| all.retain(|name, _| !monitors.contains_key(name)));
        unit.sources.update(|all| all.retain(|name, _| !sources.contains_key(name)));
        // Until its successor is there, a source that has only changed answers that it is stopping.
        let is_http = |name: &String| config.sources.get(name).is_some_and(|source| source.kind == SourceKind::Http);
        self.port.iter().for_each(|port| port.routes.intakes.update(|all| all.retain(|name, _| is_http(name))));
    }

    /// Starts what the plan has and the server lacks, and gives what could not be started.
    fn replace_workers(&mut self) -> Vec<Error> {
        let (Some(unit), plan, mut failures) = (self.unit.clone(), self.hub.plan(), Vec::new()) else {
            return Vec::new();
        };
        // Opened before any row is appended, so that `from = "now"` leaves none out.
        let new = plan.config.monitors.keys().filter(|name| !self.monitors.contains_key(*name));
        let opened: Vec<_> = new.map(|name| (name, monitor::open(&self.hub, &unit, name))).collect();
        if plan.edition == 0 && opened.iter().any(|(_, opened)| opened.is_err()) {
            return opened.into_iter().filter_map(|(_, opened)| opened.err()).collect();
        }
        source::store_mended(&self.hub, &unit.store);
        for (name, sink) in &plan.config.sinks {
            if !self.sinks.contains_key(name) {
                let started = self.start_sink(&unit, name, sink);
                failures.extend(started.map(|worker| self.sinks.insert(name.clone(), (sink.clone(), worker))).err());
            }
        }
        for (name, source) in &plan.config.sources {
            if !self.sources.contains_key(name) {
                let started = self
                    .start_source(&unit, name, source)
                    .inspect_err(|_| drop(unit.sources.update(|all| all.remove(name))));
                failures
                    .extend(started.map(|worker| self.sources.insert(name.clone(), (source.clone(), worker))).err());
            }
        }
        // Started last, so that they know from their first step what their sources have yet to bring.
        for (name, opened) in opened {
            let started = opened.and_then(|opened| opened.start(&self.hub, &unit));
            failures.extend(started.map(|worker| self.monitors.insert(name.clone(), worker)).err());
        }
        // Whoever hears that the server is up may rotate a log at once.
        let deadline = Instant::now() + OPENING_PATIENCE;
        for (name, stats) in unit.sources.get() {
            if !stats.wait_until(deadline.saturating_duration_since(Instant::now()), |stats| !stats.is_opening) {
                self.hub.log.warn(format_args!("source.{name} is still opening its files, and is not waited for"));
            }
        }
        failures
    }

    fn start_source(&self, unit: &Arc<Unit>, name: &str, source: &Source) -> Result<Worker> {
        let (hub, label, Source { kind, reading }) = (&self.hub, unit.label("source", name), source.clone());
        let (stats, name) = (unit.add_source(name, kind.name(), reading.type_name.as_deref()), name.to_owned());
        match kind {
            SourceKind::File(paths) => {
                stats.update(|stats| stats.is_opening = true);
                Worker::of_unit(hub, unit, label, move |context| {
                    source::file::follow(context, &name, &paths, &reading, &stats)
                })
            }
            SourceKind::Kafka(config) => {
                Worker::of_unit(hub, unit, label, move |context| kafka::source(context, &name, &config, &stats))
            }
            SourceKind::Syslog(config) => source::syslog::start(hub, unit, &name, &config, stats),
            SourceKind::Http => {
                let (intake, worker) = source::http::start(hub, unit, &name, stats)?;
                self.port.iter().for_each(|port| {
                    drop(port.routes.intakes.update(|all| all.insert(name.clone(), Arc::clone(&intake))))
                });
                Ok(worker)
            }
        }
    }

    fn start_sink(&self, unit: &Arc<Unit>, name: &str, sink: &Sink) -> Result<Worker> {
        let (label, Sink { monitor, kind }) = (unit.label("sink", name), sink.clone());
        let tap = unit.tap(&monitor).ok_or_else(|| Error::store("its monitor is not running").of(&label))?;
        let (stats, name) = (unit.add_sink(name, kind.name(), &monitor), name.to_owned());
        Worker::of_unit(&self.hub, unit, label, move |context| match &kind {
            SinkKind::Kafka(config) => kafka::sink(context, &name, config, &tap, &stats),
            SinkKind::Webhook(config) => webhook::deliver(
                context,
                &name,
                config,
                &mut webhook::Stored::new(&context.unit.store, &tap, &name),
                &stats,
            ),
        })
    }

    fn join<'a>(&self, workers: impl Iterator<Item = &'a Worker> + Clone, patience: Duration) {
        workers.clone().for_each(Worker::stop);
        let deadline = Instant::now() + patience;
        for worker in workers.filter(|worker| !worker.join(deadline)) {
            self.hub.log.warn(format_args!(
                "{} has not stopped within {}s, and is not waited for",
                worker.label(),
                patience.as_secs()
            ));
        }
    }
}

/// A monitor removes old rows as it goes. A server without one must do so itself.
fn apply_retention(Context { hub, unit, stop }: &Context) -> Result<()> {
    loop {
        let config = &hub.plan().config;
        if config.monitors.is_empty() && !config.retention.is_empty() {
            unit.store.compact()?;
        }
        if pause(hub, stop, COMPACT_EVERY) {
            return Ok(());
        }
    }
}

fn take_unless<T>(all: &mut BTreeMap<String, T>, stays: impl Fn(&String, &T) -> bool) -> BTreeMap<String, T> {
    let (kept, taken) = std::mem::take(all).into_iter().partition(|(name, item)| stays(name, item));
    *all = kept;
    taken
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("path", &self.path).finish_non_exhaustive()
    }
}
