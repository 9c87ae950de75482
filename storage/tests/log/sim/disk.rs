//! The system calls of a process on the simulated machine.

use std::io::{self, ErrorKind};
use std::ops::{Bound, Range};
use std::path::Path;
use std::sync::{Arc, MutexGuard};

use redb::{BackendError, StorageBackend};
use whilst_storage::model::SharedBytes;
use whilst_storage::{Access, Disk};

use super::machine::{Change, Inode, Lock, Machine, Node, State};

#[derive(Debug, Clone)]
pub struct Process {
    pub(super) machine: Machine,
    pub(super) id: usize,
}

fn failure() -> io::Error {
    io::Error::other("the disk failed")
}

impl Process {
    pub fn is_alive(&self) -> bool {
        self.machine.state().alive.contains(&self.id)
    }

    fn call(&self, is_change: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.machine.state();
        if state.admit(self.id, is_change)? { Ok(state) } else { Err(failure()) }
    }
}

impl State {
    fn node(&self, path: &Path) -> io::Result<Node> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        if let Node::File(inode) = self.node(path)? { Ok(inode) } else { Err(ErrorKind::IsADirectory.into()) }
    }

    fn create(&mut self, path: &Path, node: Node) -> io::Result<()> {
        self.node(path.parent().unwrap())?;
        self.name(vec![(path.into(), Some(node))]);
        Ok(())
    }
}

impl Disk for Process {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call(true)?;
        if state.node(path).is_ok() {
            Err(ErrorKind::AlreadyExists.into())
        } else {
            state.create(path, Node::Directory)
        }
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call(true)?;
        state.node(path).map(|_| state.sync_names(path))
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(String, u64)>> {
        let state = self.call(false)?;
        state.node(path)?;
        let len = |path| state.inode(path).map_or(0, |inode| state.inodes[inode].cached.len() as u64);
        let inside = state.names.keys().filter(|name| name.parent() == Some(path));
        Ok(inside.map(|name| (name.file_name().unwrap().display().to_string(), len(name))).collect())
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn StorageBackend>> {
        let mut state = self.call(false)?;
        if access == Access::Create && state.node(path).is_err() {
            let node = Node::File(state.inodes.len());
            state.inodes.push(Inode::default());
            state.create(path, node)?;
        }
        Ok(Box::new(File { process: self.clone(), inode: state.inode(path)?, handle: state.new_id(), access }))
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<SharedBytes> {
        let mut state = self.call(false)?;
        let inode = state.inode(path)?;
        let inode = &mut state.inodes[inode];
        // The allocator aligns this to at least 8.
        let bytes = inode.cached.get(..len as usize).ok_or(ErrorKind::UnexpectedEof)?.to_vec();
        inode.mapped = inode.mapped.max(bytes.len());
        Ok(Arc::new(bytes))
    }

    fn identity(&self, path: &Path) -> io::Result<u128> {
        Ok(self.call(false)?.inode(path)? as u128)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.call(true)?;
        state.node(from).map(|node| state.name(vec![(from.into(), None), (to.into(), Some(node))]))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.call(true)?;
        state.inode(path).map(|_| state.name(vec![(path.into(), None)]))
    }
}

#[derive(Debug)]
struct File {
    process: Process,
    handle: usize,
    inode: usize,
    access: Access,
}

type Outcome<T> = Result<T, BackendError>;

fn bytes(start: Bound<u64>, end: Bound<u64>) -> Range<u64> {
    let start = match start {
        Bound::Included(first) => first,
        Bound::Excluded(before) => before + 1,
        Bound::Unbounded => 0,
    };
    match end {
        Bound::Included(last) => start..last.saturating_add(1),
        Bound::Excluded(end) => start..end,
        Bound::Unbounded => start..u64::MAX,
    }
}

impl File {
    fn is_blocked(&self, state: &State, bytes: &Range<u64>, shared: bool) -> bool {
        let mut others = state.locks.iter().filter(|lock| lock.inode == self.inode && lock.handle != self.handle);
        others.any(|lock| !(shared && lock.shared) && lock.bytes.start < bytes.end && bytes.start < lock.bytes.end)
    }

    fn try_lock(&self, bytes: Range<u64>, shared: bool) -> Outcome<bool> {
        let mut state = self.process.call(false)?;
        let free = !self.is_blocked(&state, &bytes, shared);
        if free {
            state.locks.push(Lock { process: self.process.id, handle: self.handle, inode: self.inode, bytes, shared });
        }
        Ok(free)
    }

    /// The processes take turns on one thread, so a wait would never end.
    fn lock(&self, bytes: Range<u64>, shared: bool) -> Outcome<()> {
        self.try_lock(bytes, shared).map(|taken| assert!(taken, "a lock was left behind"))
    }

    fn unlock_all(&self) {
        self.process.machine.state().locks.retain(|lock| lock.handle != self.handle);
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.unlock_all();
    }
}

impl StorageBackend for File {
    fn len(&self) -> Outcome<u64> {
        Ok(self.process.call(false)?.inodes[self.inode].cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome<()> {
        let state = self.process.call(false)?;
        let rest = state.inodes[self.inode].cached.get(offset as usize..).unwrap_or_default();
        out.copy_from_slice(rest.get(..out.len()).ok_or(io::Error::from(ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Outcome<()> {
        assert_ne!(self.access, Access::Read);
        self.process.call(true)?.inodes[self.inode].change(Change::Resize(len as usize));
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Outcome<()> {
        assert_ne!(self.access, Access::Read);
        let mut state = self.process.machine.state();
        let works = state.admit(self.process.id, true)?;
        let len = if works { data.len() } else { state.random.below(data.len() + 1) };
        state.write(self.inode, offset as usize, &data[..len])?;
        if works { Ok(()) } else { Err(failure().into()) }
    }

    fn sync_data(&self) -> Outcome<()> {
        let state = &mut *self.process.machine.state();
        if state.admit(self.process.id, true)? {
            state.inodes[self.inode].store_all();
            return Ok(());
        }
        state.inodes[self.inode].store_some(&mut state.random, true);
        Err(failure().into())
    }

    fn close(&self) -> Outcome<()> {
        self.unlock_all();
        Ok(self.process.call(false).map(drop)?)
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.try_lock(bytes(start, end), false)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.try_lock(bytes(start, end), true)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        self.lock(bytes(start, end), false)
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        self.lock(bytes(start, end), true)
    }

    /// Unlocking touches no disk, and never fails.
    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        let bytes = bytes(start, end);
        self.process.machine.state().locks.retain(|lock| lock.handle != self.handle || lock.bytes != bytes);
        Ok(())
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        Ok(self.is_blocked(&*self.process.call(false)?, &bytes(start, end), false))
    }
}
