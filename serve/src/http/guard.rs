//! Who may ask. A token keeps out the machine's other users, and `Host` and `Origin` keep out the pages in its browser.

use std::net::IpAddr;
use std::path::Path;

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};

use crate::config::Http;
use crate::error::{Error, Result};
use crate::log::Log;
use crate::reply::Reply;
use crate::secret::{Secret, create_file, random_hex};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Read,
    Write,
}

#[derive(Debug, Clone)]
pub struct Guard {
    token: Secret,
    read_token: Option<Secret>,
    /// In small letters, and without ports.
    hosts: Vec<String>,
}

impl Guard {
    /// Makes the token files that are missing.
    pub fn new(config: &Http, log: &Log) -> Result<Guard> {
        let load = |path: &Path| {
            if create_file(path, &random_hex::<32>()?)? {
                log.note(format_args!("made a token in {}", path.display()));
            } else if is_open_to_all(path) {
                log.warn(format_args!("every user can read {}; give it the mode 0600", path.display()));
            }
            read_token(path)
        };
        let (token, read_token) = (load(&config.token_file)?, config.read_token_file.as_deref().map(load).transpose()?);
        if read_token.as_ref() == Some(&token) {
            return Err(Error::usage("`token_file` and `read_token_file` hold the same token, which could then write"));
        }
        let own = Some(config.listen).filter(|own| !own.ip().is_unspecified()).map(|own| own.to_string());
        Ok(Guard { token, read_token, hosts: config.hosts.iter().chain(&own).map(|host| name_of(host)).collect() })
    }

    /// Changes nothing.
    pub fn check(config: &Http) -> Result<()> {
        let paths = config.read_token_file.iter().chain([&config.token_file]);
        paths.filter(|path| path.exists()).try_for_each(|path| read_token(path).map(drop))
    }

    /// The least that the page needs.
    pub fn reading_token(&self) -> &Secret {
        self.read_token.as_ref().unwrap_or(&self.token)
    }

    pub fn check_origin(&self, headers: &HeaderMap) -> Result<(), Reply> {
        let [host] = Vec::from_iter(headers.get_all(HOST))[..] else {
            return Err(Reply::error(400, "a request needs one Host header"));
        };
        let host = host.to_str().unwrap_or_default();
        let name = name_of(host);
        let is_loopback = name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if !is_loopback && !self.hosts.contains(&name) {
            return Err(Reply::error(403, "this Host is not loopback, and is not among the `hosts` of `http`"));
        }
        let is_own = |origin: &str| {
            let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
            authority.is_some_and(|authority| authority.eq_ignore_ascii_case(host))
        };
        match headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_own)) {
            true => Ok(()),
            false => {
                Err(Reply::error(403, "this Origin is not the server's own; a proxy must pass the Host on as it is"))
            }
        }
    }

    pub fn check_token(&self, headers: &HeaderMap, needed: Right) -> Result<(), Reply> {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("bearer ".len()));
        let given = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
            .map_or(&[][..], |(_, it)| it.trim_ascii());
        match (self.token.is(given), self.read_token.as_ref().is_some_and(|token| token.is(given))) {
            (true, _) => Ok(()),
            (_, true) if needed == Right::Read => Ok(()),
            (_, true) => Err(Reply::error(403, "this token may only read")),
            _ => Err(Reply::error(401, "send the text of the server's `token_file` as `Authorization: Bearer TOKEN`")),
        }
    }
}

fn read_token(path: &Path) -> Result<Secret> {
    let token = Secret::from_file(path)?;
    if !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::usage(format!(
            "{} must hold one word of ASCII; remove it to get a new token",
            path.display()
        )));
    }
    Ok(token)
}

#[cfg(unix)]
fn is_open_to_all(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o004 != 0)
}

#[cfg(not(unix))]
fn is_open_to_all(_: &Path) -> bool {
    false
}

/// Of a host, without its port and its brackets.
fn name_of(host: &str) -> String {
    let has_port =
        |(name, port): &(&str, &str)| port.parse::<u16>().is_ok() && (name.ends_with(']') || !name.contains(':'));
    let name = host.rsplit_once(':').filter(has_port).map_or(host, |(name, _)| name);
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name).to_ascii_lowercase()
}
