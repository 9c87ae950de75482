//! What the system can tell of whoever reads standard output or error.

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::fs::FileTypeExt;

    use nix::errno::Errno;
    use nix::poll::{PollFd, PollFlags, poll};

    use crate::interrupt;

    /// How often a wait for room looks for an interrupt, in milliseconds.
    const LOOK_EVERY: u8 = 50;

    /// Standard output, without the buffer that hides how much of it was written.
    pub fn stdout() -> io::Result<File> {
        io::stdout().as_fd().try_clone_to_owned().map(File::from)
    }

    pub fn is_pipe(out: &File) -> bool {
        out.metadata().is_ok_and(|about| about.file_type().is_fifo())
    }

    /// The bytes that a pipe holds. They stay there when its reader is gone.
    #[allow(unsafe_code)]
    pub fn unread(pipe: &File) -> u64 {
        nix::ioctl_read_bad!(count_unread, nix::libc::FIONREAD, nix::libc::c_int);
        let mut count = 0;
        // SAFETY: the descriptor is open, and `FIONREAD` writes one `int`.
        unsafe { count_unread(pipe.as_raw_fd(), &raw mut count) }.map_or(0, |_| count as u64)
    }

    pub fn has_lost_reader(out: &File) -> bool {
        state(out, 0).is_ok_and(|state| state.intersects(PollFlags::POLLERR | PollFlags::POLLHUP))
    }

    /// Waits until a short write will not block. A blocked write would not notice an interrupt, and this gives up.
    pub fn await_room(out: &impl AsFd) -> io::Result<()> {
        while state(out, if interrupt::is_overdue() { 0 } else { LOOK_EVERY })?.is_empty() {
            if interrupt::is_overdue() {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "its reader takes no more"));
            }
        }
        Ok(())
    }

    fn state(out: &impl AsFd, patience: u8) -> io::Result<PollFlags> {
        let mut watched = [PollFd::new(out.as_fd(), PollFlags::POLLOUT)];
        match poll(&mut watched, patience) {
            Ok(_) | Err(Errno::EINTR) => Ok(watched[0].revents().unwrap_or(PollFlags::POLLOUT)),
            Err(error) => Err(error.into()),
        }
    }
}

/// Elsewhere, what has been written counts as read.
#[cfg(not(unix))]
mod other {
    use std::fs::File;
    use std::io;
    use std::os::windows::io::AsHandle;

    pub fn stdout() -> io::Result<File> {
        io::stdout().as_handle().try_clone_to_owned().map(File::from)
    }

    pub fn is_pipe(_: &File) -> bool {
        false
    }

    pub fn unread(_: &File) -> u64 {
        0
    }

    pub fn has_lost_reader(_: &File) -> bool {
        false
    }

    pub fn await_room<T>(_: &T) -> io::Result<()> {
        Ok(())
    }
}
