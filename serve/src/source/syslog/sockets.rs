//! The ports of a syslog source, and the threads that take messages from them.

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use super::framing::{Framer, MESSAGE_LIMIT};
use crate::config::{Network, Protocol, Syslog};
use crate::error::{Error, Result};
use crate::log::Log;
use crate::signal::{Shared, Stop};
use crate::stats::SourceStats;
use crate::worker::TURN;

const MOST_CONNECTIONS: usize = 256;
/// Of the messages that wait for a commit, each of which counts for a little more than its text.
const INBOX_LIMIT: usize = 16 << 20;
const OVERHEAD: usize = 64;
/// What the system is asked to keep of datagrams while the inbox is full.
const UDP_BUFFER: usize = 8 << 20;
/// For the rest of a message that has begun. A connection may be silent between messages for as long as its peer lives.
const MESSAGE_PATIENCE: Duration = Duration::from_secs(30);
const KEEPALIVE: Duration = Duration::from_secs(120);
/// How often a silent socket's thread looks whether it must end, and for how long it then takes what is still coming.
const WAKE_EVERY: Duration = Duration::from_millis(250);
const DRAIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Inbox {
    pub messages: Vec<String>,
    bytes: usize,
}

pub struct Sockets {
    address: SocketAddr,
    udp: Option<UdpSocket>,
    tcp: Option<TcpListener>,
}

#[derive(Clone, Copy)]
pub struct Listening<'a> {
    pub inbox: &'a Shared<Inbox>,
    pub closing: &'a Stop,
    pub allow: &'a [Network],
    pub stats: &'a Shared<SourceStats>,
    pub log: &'a Log,
    pub label: &'a str,
}

impl Sockets {
    pub fn bind(config: &Syslog) -> Result<Sockets> {
        let bind = || -> io::Result<Sockets> {
            let wants = |protocol| config.protocol.is_none_or(|only| only == protocol);
            let tcp = wants(Protocol::Tcp).then(|| TcpListener::bind(config.listen)).transpose()?;
            let address = tcp.as_ref().map_or(Ok(config.listen), TcpListener::local_addr)?;
            let udp = wants(Protocol::Udp).then(|| UdpSocket::bind(address)).transpose()?;
            tcp.iter().try_for_each(|tcp| tcp.set_nonblocking(true))?;
            if let Some(udp) = &udp {
                udp.set_read_timeout(Some(WAKE_EVERY))?;
                SockRef::from(udp).set_recv_buffer_size(UDP_BUFFER).ok();
            }
            Ok(Sockets { address: udp.as_ref().map_or(Ok(address), UdpSocket::local_addr)?, udp, tcp })
        };
        // A port that the system picks for TCP may be taken for UDP.
        let bound = (0..8).filter(|_| config.listen.port() == 0).find_map(|_| bind().ok()).map_or_else(bind, Ok);
        bound.map_err(|error| Error::store(format!("cannot listen on {}: {error}", config.listen)))
    }

    pub fn listen<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, listening: Listening<'scope>) {
        if let Some(socket) = &self.udp {
            scope.spawn(move || listening.receive(socket));
        }
        if let Some(listener) = &self.tcp {
            scope.spawn(move || listening.accept(listener, scope));
        }
    }
}

impl fmt::Display for Sockets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocols = [self.udp.as_ref().map(|_| "UDP"), self.tcp.as_ref().map(|_| "TCP")];
        write!(f, "{} ({})", self.address, Vec::from_iter(protocols.into_iter().flatten()).join(" and "))
    }
}

impl<'scope> Listening<'scope> {
    fn receive(self, socket: &UdpSocket) {
        let (mut buffer, mut closed) = (vec![0; MESSAGE_LIMIT], None);
        while self.goes_on(&mut closed) {
            match socket.recv_from(&mut buffer) {
                Ok((length, sender)) if self.admits(sender.ip()) => self.deliver(&buffer[..length]),
                Err(_) if closed.is_some() => return,
                _ => {}
            }
        }
    }

    fn accept(self, listener: &TcpListener, scope: &'scope Scope<'scope, '_>) {
        let (connections, mut closed) = (Arc::new(()), None);
        while self.goes_on(&mut closed) {
            match listener.accept() {
                Ok((_, sender)) if !self.admits(sender.ip()) => {}
                Ok(_) if Arc::strong_count(&connections) > MOST_CONNECTIONS => {
                    self.skip(format_args!("a connection is refused, since {MOST_CONNECTIONS} are open"));
                }
                Ok((stream, _)) => {
                    let counted = Arc::clone(&connections);
                    thread::Builder::new().spawn_scoped(scope, move || drop((self.read(stream), counted))).ok();
                }
                Err(_) if closed.is_some() => return,
                Err(_) => drop(self.closing.sleep(TURN)),
            }
        }
    }

    fn read(self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(WAKE_EVERY))?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let (mut framer, mut buffer, mut closed, mut between) =
            (Framer::default(), vec![0; 16 << 10], None, Instant::now());
        while self.goes_on(&mut closed) && between.elapsed() < MESSAGE_PATIENCE {
            let mut has_ended_one = false;
            match stream.read(&mut buffer) {
                Ok(length @ 1..) => framer.push(&buffer[..length], |message| {
                    has_ended_one = true;
                    self.deliver(message);
                }),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) && closed.is_none() => {}
                Ok(0) | Err(_) => break,
            }
            if has_ended_one || !framer.is_within_message() {
                between = Instant::now();
            }
        }
        framer.finish(|message| self.deliver(message));
        Ok(())
    }

    /// `closed` is when its caller first saw that it must end.
    fn goes_on(self, closed: &mut Option<Instant>) -> bool {
        !self.closing.is_set() || closed.get_or_insert_with(Instant::now).elapsed() < DRAIN
    }

    fn admits(self, sender: IpAddr) -> bool {
        let is_allowed = self.allow.is_empty() || self.allow.iter().any(|network| network.contains(sender));
        if !is_allowed {
            self.skip(format_args!("{sender} is not in `allow`, so what it sends is dropped"));
        }
        is_allowed
    }

    /// Counts it, and tells of the first, the tenth, the hundredth and so on.
    fn skip(self, what: fmt::Arguments<'_>) {
        let count = self.stats.update(|stats| {
            stats.skipped += 1;
            stats.skipped
        });
        if count == 10_u64.pow(count.ilog10()) {
            self.log.warn(format_args!("{}: {what} (skipped so far: {count})", self.label));
        }
    }

    /// It waits while the inbox is full, which slows a sender by TCP.
    fn deliver(self, message: &[u8]) {
        let end = message.iter().rposition(|byte| !b"\r\n\0".contains(byte)).map_or(0, |last| last + 1);
        if end > MESSAGE_LIMIT {
            self.skip(format_args!("a message is cut to its first {} KiB", MESSAGE_LIMIT >> 10));
        }
        let text = String::from_utf8_lossy(&message[..end.min(MESSAGE_LIMIT)]);
        if text.trim().is_empty() {
            return;
        }
        while !self.inbox.wait_until(TURN, |inbox| inbox.bytes < INBOX_LIMIT) && !self.closing.is_set() {}
        self.inbox.update(|inbox| {
            inbox.bytes += text.len() + OVERHEAD;
            inbox.messages.push(text.into_owned());
        });
    }
}
