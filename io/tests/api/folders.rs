//! Folders and globs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use whilst::Store;
use whilst_io::{ErrorKind, Feed, Input, Inputs, Options, check_output};

use crate::formats::{await_rows, catch_up, rows, store_of};

const HIT: &str = "declare Hit @role(event) @timestamp(ts)  ts : Date @unit(s)  n : long  end";

fn line(n: usize) -> String {
    format!("{{\"ts\":{},\"n\":{n}}}\n", 1_772_442_000 + n)
}

fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    File::options().create(true).append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}

fn feed(store: &Store, path: &Path, follow: bool) -> Feed {
    Inputs::open([Input::file(path)], Options::new().follow(follow)).unwrap().feed(store, None).unwrap()
}

fn numbers(store: &Store) -> Vec<usize> {
    rows(store).iter().map(|row| row["n"].as_u64().unwrap() as usize).collect()
}

fn sorted(store: &Store) -> Vec<usize> {
    let mut numbers = numbers(store);
    numbers.sort_unstable();
    numbers
}

/// Waits for the numbers below `count`, and sees that a feed has stored no others by its end.
fn finish_with(mut feed: Feed, store: &Store, more: usize, count: usize) {
    await_rows(&mut feed, more);
    feed.stop();
    feed.finish().unwrap();
    assert_eq!(sorted(store), (0..count).collect::<Vec<_>>());
}

#[test]
fn a_folder_has_the_data_under_it_and_a_glob_what_matches() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for (n, name) in ["a.jsonl", "day=1/b.jsonl", "day=1/deep/c.log", "odd[1].log"].into_iter().enumerate() {
        write(at(name), line(n));
    }
    for name in [".hidden.jsonl", ".git/x", "_SUCCESS", "README.md", "a.jsonl~", "d.jsonl.tmp", "rules.drl"] {
        write(at(name), "not data\n");
    }
    Store::create(at("db")).unwrap();
    for (path, expected) in [
        ("", &[0, 1, 2, 3][..]),
        ("*", &[0, 1, 2, 3]),
        ("**/*.jsonl", &[0, 1]),
        ("day=?", &[1, 2]),
        ("odd[1].log", &[3]),
    ] {
        let store = store_of(HIT);
        feed(&store, &at(path), false).finish().unwrap();
        assert_eq!(numbers(&store), expected, "{path}");
    }
    for path in ["*.csv", "db", "a[.log"] {
        assert_eq!(Inputs::open([Input::file(at(path))], Options::new()).unwrap_err().kind(), ErrorKind::Unreadable);
    }
    for read in [at(""), at("**/b.*")] {
        assert!(check_output(&at("day=1/b.jsonl"), &[read]).is_err());
    }
}

#[test]
fn files_that_differ_only_in_a_number_have_one_type() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join("shop").join(name);
    let names: Vec<_> = (1..=10).map(|day| format!("orders-2026-03-{day:02}.jsonl")).collect();
    for (n, name) in names.iter().map(String::as_str).chain(["acks1.jsonl", "acks2.jsonl", "7.jsonl"]).enumerate() {
        write(at(name), line(n));
    }
    let load = |store: &Store, inputs: Vec<Input>| {
        let mut inputs = Inputs::open(inputs, Options::new()).unwrap();
        inputs.declare(store).unwrap();
        let mut feed = inputs.feed(store, None).unwrap();
        feed.finish().unwrap();
        feed.summary().stored.iter().map(|it| format!("{} {}", it.type_name, it.rows)).collect::<Vec<_>>()
    };
    let store = Store::temporary().unwrap();
    assert_eq!(load(&store, vec![Input::file(at(""))]), ["Acks 2", "Orders 10", "Shop 1"]);
    write(at("acks3.jsonl"), line(20));
    assert_eq!(load(&store, vec![Input::file(at("acks3.jsonl"))]), ["Acks 1"]);
    let named = names.iter().map(String::as_str).chain(["acks1.jsonl"]).map(|name| Input::file(at(name)));
    assert_eq!(load(&Store::temporary().unwrap(), named.collect()), ["Acks1 1", "Orders 10"]);
    assert_eq!(load(&Store::temporary().unwrap(), vec![Input::file(at("*")).type_name("All")]), ["All 14"]);
}

#[test]
fn many_files_merge_by_time_and_are_summed_up() {
    let (folder, store, count) = (tempfile::tempdir().unwrap(), store_of(HIT), 300);
    for n in 0..count {
        write(folder.path().join(format!("{}.jsonl", n * 7 % count)), line(n) + &line(count + n));
        write(folder.path().join(format!("empty-{}", n % 10)), "");
    }
    feed(&store, folder.path(), false).finish().unwrap();
    assert_eq!(numbers(&store), (0..2 * count).collect::<Vec<_>>());

    write(folder.path().join("250.jsonl"), line(2 * count));
    let mut again = feed(&store, folder.path(), false);
    again.finish().unwrap();
    let notices: Vec<_> = again.notices().into_iter().map(|notice| notice.message).collect();
    assert_eq!((again.summary().rows(), notices.len()), (1, 8), "{notices:?}");
    for sum in ["297 more files had been read before", "7 more files had no rows"] {
        assert!(notices.iter().any(|notice| notice == sum), "{notices:?}");
    }
}

#[test]
fn new_files_are_picked_up_and_rotated_copies_are_not_loaded_twice() {
    let (folder, store) = (tempfile::tempdir().unwrap(), store_of(HIT));
    let at = |name: &str| folder.path().join(name);
    let mut first = feed(&store, &at("*.log*"), true);
    catch_up(&mut first);
    write(at("app.log"), line(0) + &line(1));
    await_rows(&mut first, 2);

    write(at("app.log"), line(2));
    fs::rename(at("app.log"), at("app.log.1")).unwrap();
    write(at("app.log"), line(3));
    write(at("other.log"), line(4));
    await_rows(&mut first, 5);

    write(at("app.log.2.zst"), zstd::encode_all(&fs::read(at("app.log.1")).unwrap()[..], 3).unwrap());
    fs::remove_file(at("app.log.1")).unwrap();
    fs::copy(at("app.log"), at("app.log.1")).unwrap();
    fs::write(at("app.log"), line(5)).unwrap();
    await_rows(&mut first, 6);
    write(at("last.log"), line(6));
    finish_with(first, &store, 7, 7);

    write(at("app.log"), line(7));
    write(at("later.log"), line(8));
    finish_with(feed(&store, &at("*.log*"), true), &store, 2, 9);
    feed(&store, folder.path(), false).finish().unwrap();
    assert_eq!(numbers(&store).len(), 9);
}

#[test]
fn among_many_followed_files_one_that_was_closed_is_read_on_when_it_changes() {
    let (folder, store, count) = (tempfile::tempdir().unwrap(), store_of(HIT), 200);
    let at = |n: usize| folder.path().join(format!("host{n}.log"));
    let leave_alone =
        |n, seconds| File::open(at(n)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
    for n in 0..count {
        write(at(n), line(n).trim_end_matches(|end| end == '\n' && n == 0));
        // The first has no line end. By the time that it counts, the others have been idle for long enough to be closed.
        leave_alone(n, if n == 0 { 55 } else { 90 });
    }
    let mut feed = feed(&store, &folder.path().join("*.log"), true);
    await_rows(&mut feed, count);
    write(at(5), line(count));
    write(at(190), line(count + 1));
    fs::rename(at(190), at(190).with_added_extension("1")).unwrap();
    write(at(190), line(count + 2));
    fs::remove_file(at(7)).unwrap();
    finish_with(feed, &store, count + 3, count + 3);
}

#[test]
fn a_compressed_file_is_waited_for_while_it_is_cut_short_and_then_needs_no_line_end() {
    let (folder, store) = (tempfile::tempdir().unwrap(), store_of(HIT));
    let put = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        write(&path, bytes);
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(9)).unwrap();
    };
    let [whole, cut] = [0, 1].map(|n| zstd::encode_all(line(n).trim_end().as_bytes(), 3).unwrap());
    put("a.zst", &whole);
    put("b.zst", &cut[..cut.len() - 4]);
    let mut first = feed(&store, folder.path(), true);
    await_rows(&mut first, 1);
    catch_up(&mut first);
    put("b.zst", &cut[cut.len() - 4..]);
    await_rows(&mut first, 2);
    catch_up(&mut first);
    assert_eq!(first.notices(), []);
    finish_with(first, &store, 2, 2);
    write(folder.path().join("c.jsonl"), line(2));
    finish_with(feed(&store, folder.path(), true), &store, 1, 3);
}

#[test]
fn bad_rows_that_go_into_a_followed_folder_are_not_read_back() {
    let (folder, store) = (tempfile::tempdir().unwrap(), store_of(HIT));
    write(folder.path().join("a.jsonl"), line(0) + "{\"n\":9}\n");
    let inputs = Inputs::open([Input::file(folder.path())], Options::new().follow(true)).unwrap();
    let mut feed = inputs.skip_bad_rows(folder.path().join("bad.jsonl")).feed(&store, None).unwrap();
    await_rows(&mut feed, 1);
    write(folder.path().join("c.jsonl"), line(1));
    await_rows(&mut feed, 2);
    assert_eq!(feed.summary().rejected, 1);
}
