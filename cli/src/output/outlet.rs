//! Standard output as whole lines, with a count of how much of it has been read.

use std::fs::File;
use std::io::{self, Seek, Write};

use crate::pipe;

/// Lines are written once there are this many bytes of them. An empty pipe takes a little more at once.
const BUFFERED: usize = 56 << 10;
/// What a pipe that has any room takes whole, and without blocking.
const PIECE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Pipe,
    /// A terminal, a socket or a device.
    Other,
}

pub struct Outlet {
    out: io::Result<File>,
    kind: Kind,
    /// Whether an interrupt must end a wait for the reader, which costs smaller writes.
    pub heeds_interrupts: bool,
    buffer: Vec<u8>,
    written: u64,
    /// Other writers' bytes in the pipe can hide what has been taken, so the most that was seen is kept.
    taken: u64,
    /// Why a write failed. Nothing follows that, or the output would have a hole.
    failed: Option<io::ErrorKind>,
}

impl Default for Outlet {
    fn default() -> Self {
        let out = pipe::stdout();
        let kind = match &out {
            Ok(out) if pipe::is_pipe(out) => Kind::Pipe,
            Ok(out) if out.metadata().is_ok_and(|about| about.is_file()) => Kind::File,
            _ => Kind::Other,
        };
        Outlet { out, kind, heeds_interrupts: false, buffer: Vec::new(), written: 0, taken: 0, failed: None }
    }
}

impl Outlet {
    /// The bytes that it has been given.
    pub fn given(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// The bytes that have left the process, and the pipe if there is one.
    pub fn taken(&mut self) -> u64 {
        self.taken = self.taken.max(self.written.saturating_sub(self.unread()));
        self.taken
    }

    pub fn has_lost_reader(&self) -> bool {
        self.out.as_ref().is_ok_and(pipe::has_lost_reader)
    }

    fn unread(&self) -> u64 {
        self.out.as_ref().ok().filter(|_| self.kind == Kind::Pipe).map_or(0, pipe::unread)
    }

    fn send(&mut self, lines: &[u8]) -> io::Result<()> {
        let mut sent = 0;
        while sent < lines.len() {
            match self.send_some(&lines[sent..]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => (sent, self.written) = (sent + count, self.written + count as u64),
                Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
                Err(error) => {
                    self.take_back_half_line(&lines[..sent]).ok();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Writes no more than a reader that has fallen behind has room for, so that it can be given up on between lines.
    fn send_some(&self, rest: &[u8]) -> io::Result<usize> {
        let mut out = self.out.as_ref().map_err(|error| io::Error::from(error.kind()))?;
        if self.kind == Kind::File {
            return out.write(rest);
        }
        pipe::await_room(out)?;
        if !self.heeds_interrupts {
            return out.write(rest);
        }
        let most = if self.unread() == 0 { BUFFERED + PIECE } else { PIECE };
        let piece = &rest[..rest.len().min(most)];
        out.write(Some(whole_lines(piece)).filter(|lines| !lines.is_empty()).unwrap_or(piece))
    }

    /// A full disk cuts a line short, which would spoil the first line that the next run appends.
    fn take_back_half_line(&mut self, sent: &[u8]) -> io::Result<()> {
        let half = (sent.len() - whole_lines(sent).len()) as u64;
        let Some(out) = self.out.as_mut().ok().filter(|_| self.kind == Kind::File && half > 0) else { return Ok(()) };
        let end = out.stream_position()?;
        if end == out.metadata()?.len() {
            out.set_len(end.saturating_sub(half))?;
            out.seek(io::SeekFrom::End(0))?;
        }
        Ok(())
    }
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]
}

impl Write for Outlet {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFERED && bytes.ends_with(b"\n") { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut lines = std::mem::take(&mut self.buffer);
        let sent = self.failed.map_or_else(|| self.send(&lines), |kind| Err(kind.into()));
        self.failed = sent.as_ref().err().map(io::Error::kind);
        lines.clear();
        self.buffer = lines;
        sent
    }
}
