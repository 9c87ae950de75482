//! Opening a store, and what may happen to it while it is open.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use redb::{ConcurrencyMode, Database, StorageBackend, TableDefinition};
use whilst_storage::*;

use crate::support::*;

#[test]
fn only_a_store_or_an_empty_directory_opens() {
    let dir = tempfile::tempdir().unwrap();
    let open = |name: &str, access| Log::open(&dir.path().join(name), access, options(16));
    assert_eq!(kind(open("none", Access::Read)), ErrorKind::NotFound);
    assert_eq!(kind(open("none", Access::Write)), ErrorKind::NotFound);
    assert!(!dir.path().join("none").exists());

    append(&open("in/a/new/place", Access::Create).unwrap(), &tick(), &ticks([1]));
    assert_eq!(all(&open("in/a/new/place", Access::Create).unwrap(), "Tick").unwrap().len(), 1);
    assert_eq!(kind(open("in", Access::Create)), ErrorKind::NotFound);
    assert_eq!(fs::read_dir(dir.path().join("in")).unwrap().count(), 1);

    let reader = open("in/a/new/place", Access::Read).unwrap();
    assert_eq!(kind(reader.write(|txn| txn.advance(at(1)))), ErrorKind::Unsupported);
}

#[test]
fn a_newer_format_is_refused() {
    let (dir, _) = create(options(16));
    let text = "whilst store 3";
    fs::write(dir.path().join("FORMAT"), format!("{text} {:08x}\n", crc32fast::hash(text.as_bytes()))).unwrap();
    let error = Log::open(dir.path(), Access::Create, options(16)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("has format 3"), "{error}");
}

#[test]
fn a_store_that_a_later_release_migrates_while_it_is_open_is_refused_from_then_on() {
    let (dir, log) = create(options(16));
    append(&log, &tick(), &ticks(0..9));
    let snapshot = log.snapshot().unwrap();

    let later =
        Database::builder().set_concurrency_mode(ConcurrencyMode::MultiWriter).open(dir.path().join("index.redb"));
    let tx = later.as_ref().unwrap().begin_write().unwrap();
    let head = [&b"\x03anything"[..], &crc32fast::hash(b"head\x03anything").to_le_bytes()].concat();
    tx.open_table(TableDefinition::<&[u8], &[u8]>::new("head")).unwrap().insert(&[][..], &head[..]).unwrap();
    tx.commit().unwrap();

    let attempts = [
        log.write(|txn| txn.advance(at(1))),
        log.snapshot().map(drop),
        scan(&snapshot, &ScanSpec::new(source(&tick(), model::DEFAULT_STREAM))).map(drop),
        log.backup(&dir.path().join("copy")),
        Log::open(dir.path(), Access::Read, options(16)).map(drop),
    ];
    for error in attempts.map(Result::unwrap_err) {
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("has format 3"), "{error}");
    }
}

#[test]
fn opening_to_write_runs_out_of_patience_as_a_write_does() {
    let (dir, log) = create(options(16));
    let open = |access| Log::open(dir.path(), access, Options { patience: Some(Duration::ZERO), ..options(16) });
    let (writer, reader) = log.write(|_| Ok::<_, Error>((open(Access::Write), open(Access::Read)))).unwrap();
    assert_eq!(kind(writer), ErrorKind::Busy);
    assert!(reader.is_ok() && open(Access::Write).is_ok());
}

#[test]
#[cfg(unix)]
fn a_writer_leaves_alone_a_store_that_has_taken_the_place_of_its_own() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("store");
    let old = Log::open(&path, Access::Create, options(16)).unwrap();
    let refusal = || old.write(|txn| txn.append(&[part(&tick(), &ticks(0..9))])).unwrap_err().to_string();
    fs::remove_dir_all(&path).unwrap();
    assert!(refusal().contains("removed, moved or replaced"));

    let new = Log::open(&path, Access::Create, options(16)).unwrap();
    append(&new, &tick(), &ticks(100..200));
    assert!(refusal().contains("removed, moved or replaced"));
    assert_eq!(all(&new, "Tick").unwrap().len(), 100);
    assert_sound(&new);
}

#[test]
fn a_relative_path_still_names_its_store_after_a_change_of_directory() {
    // The directory is the whole process's, so this runs in one of its own.
    if std::env::var_os("WHILST_ALONE").is_none() {
        let (dir, mut alone) = (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
        let output =
            alone.arg("after_a_change_of_directory").env("WHILST_ALONE", "1").current_dir(&dir).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        return assert_eq!(fs::read_dir(dir.path().join("elsewhere")).unwrap().count(), 1);
    }
    let log = Log::open(Path::new("store"), Access::Create, Options { durable: true, ..options(16) }).unwrap();
    fs::create_dir("elsewhere").and_then(|()| std::env::set_current_dir("elsewhere")).unwrap();
    append(&log, &tick(), &ticks(0..9));
    log.backup(Path::new("copy")).unwrap();
    assert_eq!((all(&log, "Tick").unwrap().len(), log.dir()), (9, Path::new("store")));
    assert_sound(&log);
}

/// The real disk, with one directory that cannot be opened. File modes would not stop a test that root runs.
#[derive(Debug)]
struct Forbidding(Arc<dyn Disk>, PathBuf);

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $ty),*) -> io::Result<$output> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Disk for Forbidding {
    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        if path == self.1 { Err(io::ErrorKind::PermissionDenied.into()) } else { self.0.sync_dir(path) }
    }

    forward! {
        create_dir(path: &Path) -> ();
        list(path: &Path) -> Vec<(String, u64)>;
        open(path: &Path, access: Access) -> Box<dyn StorageBackend>;
        map(path: &Path, len: u64) -> model::SharedBytes;
        identity(path: &Path) -> u128;
        rename(from: &Path, to: &Path) -> ();
        remove(path: &Path) -> ();
    }
}

#[test]
fn a_store_must_be_able_to_sync_its_own_directory_but_not_its_parent() {
    let dir = tempfile::tempdir().unwrap();
    let create = |name: &str, forbidden: &str| {
        let disk = Arc::new(Forbidding(Options::default().disk, dir.path().join(forbidden)));
        Log::open(&dir.path().join(name), Access::Create, Options { disk, durable: true, ..options(16) })
    };
    assert_eq!(append(&create("one", "").unwrap(), &tick(), &ticks(0..9)), 1);
    assert_eq!(kind(create("two", "two")), ErrorKind::Io);
}
