//! Why a command stopped, and the exit status that tells scripts.

use std::io;

use whilst::ErrorKind;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Whoever read the output has seen enough, which is no error.
    OutputClosed = 0,
    TestFailed = 1,
    Usage = 2,
    Input = 3,
    Store = 4,
}

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: Box<str>,
    /// Whether the message is printed as it is, like rule diagnostics, which say themselves that they are errors.
    pub rendered: bool,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Failure { status, message: message.into().into(), rendered: false }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Failure::new(Status::Usage, message)
    }

    pub fn input(message: impl Into<String>) -> Self {
        Failure::new(Status::Input, message)
    }

    pub fn output(error: impl Into<io::Error>) -> Self {
        let error = error.into();
        let status = if error.kind() == io::ErrorKind::BrokenPipe { Status::OutputClosed } else { Status::Store };
        Failure::new(status, format!("cannot write the output: {error}"))
    }
}

impl From<whilst::Error> for Failure {
    fn from(error: whilst::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidRule | ErrorKind::InvalidArgument => Status::Usage,
            ErrorKind::InvalidEvent => Status::Input,
            _ => Status::Store,
        };
        Failure { rendered: !error.diagnostics().is_empty(), ..Failure::new(status, error.to_string()) }
    }
}
