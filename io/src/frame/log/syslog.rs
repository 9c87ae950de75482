//! Syslog as RFC 3164 and RFC 5424 give it, and as daemons write it to files: with no priority, and with either time.
//!
//! The time stays as it is written, so that the field's `@zone` and the rule for a missing year apply to it.

use std::ops::Range;

use super::dated;
use super::parts::{Message, Parts, Stated};
use super::scan::Scan;
use crate::frame::row::{Cells, Span, Spelling};

pub const COLUMNS: &[Stated] =
    &[("ts", "Date"), ("host", "String"), ("app", "String"), ("pid", "String"), ("message", "String")];
const TS: usize = 1;
const HOST: usize = 2;
const APP: usize = 3;
const PID: usize = 4;
const MESSAGE: usize = 5;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

/// Whether a line is meant as a message, even if it turns out to be spoilt.
pub fn begins(line: &[u8]) -> bool {
    let mut scan = Scan::new(line);
    priority(&mut scan).is_some() || yearless_time(&mut scan).is_some()
}

/// Many programs begin their lines with a time and two words, so with a full date it takes a process id or the kernel.
pub fn is_sure(lines: &[&[u8]]) -> bool {
    lines.iter().any(|line| {
        let mut scan = Scan::new(line);
        let mut is_tagged = || {
            let is_iso = line.get(10) == Some(&b'T');
            scan.dated_time().filter(|_| is_iso).and_then(|_| scan.spaces()).and_then(|()| scan.word())?;
            tag(&mut scan).map(|(app, pid)| pid.is_some() || line[app] == *b"kernel")
        };
        begins(line) || is_tagged() == Some(true)
    })
}

pub fn parse(line: &[u8], parts: &mut Parts<'_>) -> Option<Message> {
    let mut scan = Scan::new(line);
    let priority = priority(&mut scan);
    match priority.and_then(|_| scan.eat("1 ")) {
        Some(()) => rfc_5424(line, &mut scan, parts)?,
        None => rfc_3164(line, &mut scan, parts)?,
    }
    priority.into_iter().for_each(|priority| put_priority(priority, parts));
    parts.put(MESSAGE, scan.at..line.len());
    Some(Message { column: MESSAGE, text: scan.at..line.len() })
}

/// For a message that does not parse. It may still have a priority.
pub fn keep_whole(line: &[u8], parts: &mut Parts<'_>) {
    let mut scan = Scan::new(line);
    priority(&mut scan).into_iter().for_each(|priority| put_priority(priority, parts));
    parts.put(MESSAGE, scan.at..line.len());
}

pub fn has_time(cells: &Cells) -> bool {
    !cells.spans[TS].is_absent()
}

pub fn date_now(cells: &mut Cells) {
    cells.spans[TS] = cells.copy(Spelling::Text, |out| out.extend(whilst::Timestamp::now().to_string().as_bytes()));
}

fn put_priority(priority: usize, parts: &mut Parts<'_>) {
    for (column, name) in [("facility", FACILITIES[priority / 8]), ("severity", SEVERITIES[priority % 8])] {
        let span = parts.cells.copy(Spelling::Text, |out| out.extend(name.as_bytes()));
        parts.put_named(column, span);
    }
}

fn priority(scan: &mut Scan<'_>) -> Option<usize> {
    scan.attempt(|scan| {
        scan.eat("<")?;
        let rest = scan.rest();
        let number = str::from_utf8(&rest[..scan.run(|byte| byte.is_ascii_digit())?.len()]).ok()?.parse().ok()?;
        scan.eat(">").and(Some(number)).filter(|&number| number < 8 * FACILITIES.len())
    })
}

/// `Jan  5 09:00:00`. Some devices add a year or a fraction.
fn yearless_time(scan: &mut Scan<'_>) -> Option<Range<usize>> {
    scan.attempt(|scan| {
        let start = scan.at;
        MONTHS.iter().find_map(|month| scan.eat(month)).and_then(|()| scan.spaces())?;
        scan.shape("00 ").or_else(|| scan.shape("0 "))?;
        scan.shape("0000 ");
        scan.shape("00:00:00")?;
        scan.shape(".0").and_then(|()| scan.run(|byte| byte.is_ascii_digit()));
        Some(start..scan.at)
    })
}

fn rfc_3164(line: &[u8], scan: &mut Scan<'_>, parts: &mut Parts<'_>) -> Option<()> {
    scan.spaces();
    parts.put(TS, yearless_time(scan).or_else(|| scan.dated_time())?);
    scan.eat(":");
    scan.spaces()?;
    // A message that was sent on its own machine names no host.
    let mut tagged = tag(scan);
    if tagged.is_none() {
        let is_host = |host: &Range<usize>| {
            let host = &line[host.clone()];
            !dated::is_level(host) && host.iter().all(|byte| !byte.is_ascii_punctuation() || b".-_:%".contains(byte))
        };
        parts.put(HOST, scan.word().filter(is_host)?);
        tagged = tag(scan);
    }
    if let Some((app, pid)) = tagged {
        parts.put(APP, app);
        parts.put(PID, pid.unwrap_or_default());
    }
    Some(())
}

/// `sshd[412]:` or `sudo:`
fn tag(scan: &mut Scan<'_>) -> Option<(Range<usize>, Option<Range<usize>>)> {
    scan.attempt(|scan| {
        let app = scan.run(|byte| !b" [:".contains(&byte))?;
        let pid = scan.attempt(|scan| {
            let pid = scan.eat("[").and_then(|()| scan.run(|byte| !b" ]".contains(&byte)))?;
            scan.eat("]").and(Some(pid))
        });
        scan.eat(":")?;
        (scan.spaces().is_some() || scan.rest().is_empty() || pid.is_some()).then_some((app, pid))
    })
}

fn rfc_5424(line: &[u8], scan: &mut Scan<'_>, parts: &mut Parts<'_>) -> Option<()> {
    for column in [TS, HOST, APP, PID] {
        parts.put_unless_nil(column, scan.word()?);
    }
    let id = scan.word()?;
    if line[id.clone()] != *b"-" {
        parts.put_named("msgid", Span::in_row(id.start, id.end, Spelling::Text));
    }
    if scan.eat("-").is_none() {
        element(line, scan, parts)?;
        while scan.rest().starts_with(b"[") {
            element(line, scan, parts)?;
        }
    }
    scan.spaces().or(scan.rest().is_empty().then_some(()))?;
    scan.eat("\u{feff}");
    Some(())
}

/// `[origin ip="192.0.2.1"]` fills the column `origin.ip`.
fn element(line: &[u8], scan: &mut Scan<'_>, parts: &mut Parts<'_>) -> Option<()> {
    let name = |scan: &mut Scan<'_>| scan.run(|byte| !b" =]\"".contains(&byte)).map(|name| &line[name]);
    let id = scan.eat("[").and_then(|()| name(scan))?;
    while scan.spaces().is_some() && !scan.rest().starts_with(b"]") {
        let key = [id, b".", name(scan)?].concat();
        let value = scan.eat("=").and_then(|()| scan.quoted())?;
        let escape = |rest: &[u8]| rest.first().filter(|byte| b"\"\\]".contains(byte)).map(|&byte| (byte.into(), 1));
        let value = parts.unescaped(value, escape);
        if let Some(column) = parts.column(&key, Some("String")) {
            parts.put_once(column, value);
        }
    }
    scan.eat("]")
}
