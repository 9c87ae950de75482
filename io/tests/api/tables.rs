//! A file of undated facts with a key is a snapshot.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use whilst::{Record, Rules, Store};
use whilst_io::{Feed, Input, Inputs, Options};

const RULES: &str = "
    declare Target  service : String @key  limit : long  end
    declare Rate @timestamp(ts)  ts : Date  service : String @key  limit : long  end
    query Targets Target( $s : service, $l : limit ) end
    query Rates Rate( $s : service, $l : limit ) end";
const BOTH: &str = "service,limit\ncart,100\npay,200\n";

struct Site {
    folder: TempDir,
    store: Store,
    rules: Rules,
}

impl Site {
    fn new() -> Site {
        let (folder, rules) = (tempfile::tempdir().unwrap(), Rules::compile(RULES).unwrap());
        let store = Store::create(folder.path().join("db")).unwrap();
        store.declare(&rules).unwrap();
        Site { folder, store, rules }
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    fn inputs(&self, path: &Path, options: Options) -> Inputs {
        Inputs::open([Input::file(path).type_name("Target")], options).unwrap()
    }

    /// How many rows it wrote.
    fn load(&self, name: &str, content: &str) -> whilst_io::Result<u64> {
        let mut feed = self.inputs(&self.write(name, content), Options::new()).feed(&self.store, None)?;
        feed.finish().map(|()| feed.summary().rows())
    }

    fn query(&self, name: &str) -> String {
        let show = |found: whilst::Match| format!("{}={}", found.get("s").unwrap(), found.get("l").unwrap());
        let mut facts: Vec<_> =
            self.store.query(&self.rules, name).run().unwrap().map(|it| show(it.unwrap())).collect();
        facts.sort();
        facts.join(" ")
    }

    fn facts(&self) -> String {
        self.query("Targets")
    }

    fn log(&self) -> Vec<Record> {
        self.store.events().of_type("Target").run().unwrap().map(Result::unwrap).collect()
    }

    fn follow_until(&self, feed: &mut Feed, facts: &str) {
        let reached = (0..3000).any(|_| feed.step(Duration::from_millis(20)).map(|_| self.facts() == facts).unwrap());
        assert!(reached, "{}", self.facts());
    }
}

#[test]
fn loading_a_table_again_stores_the_difference() {
    let site = Site::new();
    for (content, written, facts) in [
        (BOTH, 2, "cart=100 pay=200"),
        (BOTH, 0, "cart=100 pay=200"),
        ("Limit;Service\r\n200;pay\r\n100;cart", 0, "cart=100 pay=200"),
        ("service,limit\npay,900\nship,5\n", 3, "pay=900 ship=5"),
        (BOTH, 3, "cart=100 pay=200"),
        ("", 0, "cart=100 pay=200"),
        ("servi", 0, "cart=100 pay=200"),
        ("service,limit\n", 2, ""),
        (r#"[{"service": "pay", "limit": 1}]"#, 1, "pay=1"),
        (r#"{"Records": [{"service": "cart", "limit": 1}]}"#, 2, "cart=1"),
        ("[\n{\"service\": \"pay\", \"limit\": 1}\n]\n", 2, "pay=1"),
        ("[]\n", 1, ""),
    ] {
        assert_eq!((site.load("targets", content).unwrap(), &*site.facts()), (written, facts), "{content}");
    }
}

#[test]
fn a_file_removes_only_its_own_rows_even_once_it_has_moved() {
    let site = Site::new();
    site.load("a.csv", BOTH).unwrap();
    site.load("b.csv", "service,limit\nship,5\npay,200\n").unwrap();
    site.load("./db/../b.csv", "service,limit\n").unwrap();
    assert_eq!(site.facts(), "cart=100 pay=200");
    fs::remove_file(site.folder.path().join("a.csv")).unwrap();
    assert_eq!(site.load("c.csv", BOTH).unwrap(), 0);
    site.load("c.csv", "service,limit\ncart,100\n").unwrap();
    assert_eq!(site.facts(), "cart=100");
}

#[test]
fn a_file_that_is_bad_or_cut_short_removes_nothing() {
    let site = Site::new();
    site.load("targets", BOTH).unwrap();
    for content in ["service,limit\ncart,100\npay,x\n", "name,limit\ncart,100\n", "{\"limit\":1}\n"] {
        assert!(site.load("targets", content).is_err(), "{content}");
    }
    for content in ["[{\"service\":\"cart\",\"limit\":100},", "[{\"service\":\"cart\",\"limit\":100}", "[", "<html>\n"]
    {
        site.load("targets", content).ok();
        assert_eq!(site.log().len(), 2, "{content}");
    }
    let inputs = site.inputs(&site.write("targets", "service,limit\ncart,x\nship,5\n"), Options::new());
    let mut feed = inputs.skip_bad_rows(site.folder.path().join("rejects")).feed(&site.store, None).unwrap();
    feed.finish().unwrap();
    assert_eq!(site.facts(), "cart=100 pay=200 ship=5");
    assert!(feed.notices().iter().any(|notice| notice.message.contains("so no Target is removed")));
}

#[test]
fn a_followed_table_takes_each_save_and_outlives_a_bad_one() {
    let site = Site::new();
    let path = site.write("targets.csv", BOTH);
    let inputs = site.inputs(&path, Options::new().follow(true)).stop_at_bad_rows(site.folder.path().join("rejects"));
    let mut feed = inputs.feed(&site.store, None).unwrap();
    site.follow_until(&mut feed, "cart=100 pay=200");
    fs::rename(site.write("new", "service,limit\npay,900\n"), &path).unwrap();
    site.follow_until(&mut feed, "pay=900");
    site.write("targets.csv", "service,limit\ncart,1\npay,oops\n");
    let is_told = |feed: &mut Feed| feed.notices().iter().any(|notice| notice.message.contains("stays as it was"));
    assert!((0..3000).any(|_| feed.step(Duration::from_millis(20)).is_ok() && is_told(&mut feed)));
    assert_eq!(site.facts(), "pay=900");
    site.write("targets.csv", BOTH);
    site.follow_until(&mut feed, "cart=100 pay=200");
}

#[test]
#[cfg(target_os = "linux")]
fn a_table_that_is_half_written_loses_no_row_and_takes_no_half_line() {
    let site = Site::new();
    let path = site.write("targets.csv", BOTH);
    let mut feed = site.inputs(&path, Options::new().follow(true)).feed(&site.store, None).unwrap();
    site.follow_until(&mut feed, "cart=100 pay=200");
    let mut writer = File::create(&path).unwrap();
    writer.write_all(b"service,limit\nship,5\ncart,1").unwrap();
    site.follow_until(&mut feed, "cart=100 pay=200 ship=5");
    writer.write_all(b"00\n").unwrap();
    drop(writer);
    site.follow_until(&mut feed, "cart=100 ship=5");
    assert_eq!(site.log().len(), 4);
}

#[test]
fn a_row_of_a_log_can_be_a_deletion() {
    let site = Site::new();
    let rates = "ts,service,limit,@deleted\n2026-01-01,pay,1,\n2026-01-01,cart,2,false\n2026-01-02,pay,,true\n";
    let other = Site::new();
    other.load("targets", BOTH).unwrap();
    other.load("targets", "service,limit\npay,200\n").unwrap();
    let export: String = other.log().iter().map(|record| format!("{record:?}\n")).collect();
    let inputs = [Input::file(site.write("rates.csv", rates)), Input::file(site.write("targets.jsonl", &export))];
    Inputs::open(inputs, Options::new()).unwrap().feed(&site.store, None).unwrap().finish().unwrap();
    assert_eq!([site.query("Rates"), site.facts()], ["cart=2", "pay=200"]);
    assert_eq!(site.log().len(), 3);
}

#[test]
fn a_table_is_known_again_after_the_store_has_moved_or_the_file_has_another_name() {
    let mut site = Site::new();
    site.load("t.csv", "service,limit\na,1\nb,2\nc,3\n").unwrap();
    let copy = site.folder.path().join("var/db");
    fs::create_dir(site.folder.path().join("var")).unwrap();
    site.store.backup(&copy).unwrap();
    site.store = Store::open(copy).unwrap();
    site.load("t.csv", "service,limit\na,1\nb,2\n").unwrap();
    assert_eq!(site.facts(), "a=1 b=2");
    fs::remove_file(site.folder.path().join("t.csv")).unwrap();
    site.load("new.csv", "service,limit\na,1\nd,4\n").unwrap();
    assert_eq!(site.facts(), "a=1 d=4");
}

#[test]
fn a_new_table_that_is_older_than_the_log_holds_from_the_beginning() {
    let text = "declare Call @role(event) @timestamp(ts)  ts : Date end rule R when Call() not Target() then end";
    let (site, rules) = (Site::new(), Rules::compile(&format!("{RULES} {text}")).unwrap());
    let (path, mut monitor) = (site.write("t.csv", BOTH), site.store.monitor("m", &rules).open().unwrap());
    let call = || site.store.append("Call", [serde_json::json!({"ts": whilst::Timestamp::now()})]).unwrap();
    call();
    assert_eq!(monitor.poll(Duration::ZERO).unwrap().len(), 1);
    site.inputs(&path, Options::new()).feed(&site.store, None).unwrap().finish().unwrap();
    call();
    while monitor.catch_up().unwrap().is_some() {}
    assert_eq!(site.store.journal("m").unwrap().matches(0).count(), 0);
    assert_eq!(site.store.replay(&rules).run().unwrap().count(), 0);
}

#[test]
fn a_save_that_was_missed_takes_effect_where_it_lies_in_the_backlog() {
    let text = "declare Call @role(event) @timestamp(ts)  ts : Date  n : long end
        rule R when Call( $n : n ) Target( service == \"cart\", $l : limit ) then end";
    for is_table_first in [true, false] {
        let (site, rules) = (Site::new(), Rules::compile(&format!("{RULES} {text}")).unwrap());
        let mut monitor = site.store.monitor("m", &rules).open().unwrap();
        let call = |n: i64| serde_json::json!({"ts": whilst::Timestamp::now(), "n": n});
        site.load("t.csv", BOTH).unwrap();
        site.store.append("Call", [call(1)]).unwrap();
        let mut told = monitor.poll(Duration::ZERO).unwrap();
        let staged = site.write("staged.csv", "service,limit\ncart,5\n");
        std::thread::sleep(Duration::from_millis(50));
        let before = call(2);
        std::thread::sleep(Duration::from_millis(50));
        let path = site.folder.path().join("t.csv");
        fs::remove_file(&path).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(&staged, &path).unwrap();
        #[cfg(not(unix))]
        fs::write(&path, fs::read(staged).unwrap()).unwrap();
        let backlog = [before, call(3)];
        for is_table in [is_table_first, !is_table_first] {
            match is_table {
                true => site.inputs(&path, Options::new()).feed(&site.store, None).unwrap().finish().unwrap(),
                false => drop(site.store.append("Call", &backlog).unwrap()),
            }
        }
        told.extend(monitor.poll(Duration::ZERO).unwrap());
        for matches in [told, site.store.replay(&rules).run().unwrap().map(Result::unwrap).collect()] {
            assert_eq!(Vec::from_iter(matches.iter().map(|it| it.get("l").unwrap().to_string())), ["100", "100", "5"]);
        }
    }
}
