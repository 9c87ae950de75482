//! Just enough HTTP, for both ends.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// A request or a response.
#[derive(Debug, Clone)]
pub struct Message {
    pub first_line: String,
    /// By their names in small letters.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.first_line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn is(&self, status: u16, phrase: &str) -> &Self {
        assert!(self.status() == status && self.body.contains(phrase), "not {status} with {phrase:?}: {self:?}");
        self
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn new(stream: TcpStream) -> Connection {
        stream.set_nodelay(true).ok();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Connection(BufReader::new(stream))
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        let mut lines = Vec::new();
        while lines.last().is_none_or(|line| line != "\r\n") {
            lines.push(String::new());
            if self.0.read_line(lines.last_mut().unwrap())? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let pairs = lines[1..].iter().filter_map(|line| line.split_once(':'));
        let headers: BTreeMap<_, _> =
            pairs.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body)?;
        Ok(Message { first_line: lines[0].trim().to_owned(), headers, body: String::from_utf8(body).unwrap() })
    }

    /// `headers` each end in a line end.
    pub fn ask(&mut self, method_and_path: &str, headers: &str, body: impl AsRef<[u8]>) -> io::Result<Message> {
        let head = format!("{method_and_path} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
        self.send([head.as_bytes(), body.as_ref()].concat())?;
        self.receive()
    }
}
