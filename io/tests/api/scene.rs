//! A folder of logs and a store, for the tests of following and of identity.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flate2::write::GzEncoder;
use whilst::{Rules, Store};
use whilst_io::{Feed, Flow, Input, Inputs, Options, Result};

pub const HIT: &str = "declare Hit @role(event)  n : long  end";

pub struct Scene {
    pub folder: tempfile::TempDir,
    pub store: Store,
}

pub fn json(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

pub fn csv(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|n| format!("row,{n}\n")).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

impl Scene {
    pub fn new(declared: &str) -> Scene {
        let scene = Scene { folder: tempfile::tempdir().unwrap(), store: Store::temporary().unwrap() };
        scene.declare(declared);
        scene
    }

    pub fn declare(&self, declared: &str) {
        self.store.declare(&Rules::compile(declared).unwrap()).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let mut file = fs::File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        self
    }

    pub fn rename(&self, from: &str, to: &str) -> &Self {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    pub fn inputs(&self, names: &[&str], options: Options) -> Inputs {
        Inputs::open(names.iter().map(|name| Input::file(self.path(name)).type_name("Hit")), options).unwrap()
    }

    /// Gives how many rows were stored.
    pub fn run(&self, inputs: Inputs) -> Result<u64> {
        let mut feed = inputs.feed(&self.store, None)?;
        feed.finish().map(|()| feed.summary().rows())
    }

    pub fn load(&self, names: &[&str]) -> Result<u64> {
        self.run(self.inputs(names, Options::new()))
    }

    pub fn follow(&self, names: &[&str]) -> Feed {
        let inputs = self.inputs(names, Options::new().follow(true)).skip_bad_rows(self.path("rejects.jsonl"));
        inputs.feed(&self.store, None).unwrap()
    }

    /// In the order in which they were stored.
    pub fn numbers(&self) -> Vec<i64> {
        let events = self.store.events().of_type("Hit").run().unwrap();
        events.filter_map(|event| event.unwrap().get("n")?.as_i64()).collect()
    }

    /// Reads until so many rows are stored and the feed has nothing more, and gives them sorted.
    pub fn read(&self, feed: &mut Feed, count: usize) -> Result<Vec<i64>> {
        let started = Instant::now();
        while (feed.step(Duration::from_millis(50))? != Flow::CaughtUp || self.numbers().len() < count)
            && started.elapsed() < Duration::from_secs(30)
        {}
        let mut numbers = self.numbers();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Follows a log until so many rows are stored, and stops.
    pub fn visit(&self, name: &str, count: usize) -> Result<Vec<i64>> {
        self.read(&mut self.follow(&[name]), count)
    }
}
