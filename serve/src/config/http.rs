//! The table `http`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::values::{Address, Parsed};
use crate::error::{Error, Result};

const PORT: u16 = 7420;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    listen: Option<Parsed<Address>>,
    token_file: Option<PathBuf>,
    read_token_file: Option<PathBuf>,
    #[serde(default)]
    hosts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Http {
    pub listen: SocketAddr,
    pub token_file: PathBuf,
    pub read_token_file: Option<PathBuf>,
    /// The names by which it may be asked for, besides those of loopback.
    pub hosts: Vec<String>,
}

impl Keys {
    pub fn check(self, folder: &Path) -> Result<Http> {
        let listen = self.listen.map_or(([127, 0, 0, 1], PORT).into(), |Parsed(Address(address))| address);
        if !listen.ip().is_loopback() && self.token_file.is_none() {
            return Err(Error::usage(format!("{listen} is open to other machines, so it needs `token_file`")));
        }
        let token_file = folder.join(self.token_file.unwrap_or_else(|| "token".into()));
        let read_token_file = self.read_token_file.map(|path| folder.join(path));
        if read_token_file.as_ref() == Some(&token_file) {
            return Err(Error::usage("`token_file` and `read_token_file` must differ"));
        }
        Ok(Http { listen, token_file, read_token_file, hosts: self.hosts })
    }
}
