//! A folder to run commands in, which starts as a copy of the orders example.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_whilst");
/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Sandbox(TempDir::new().unwrap());
        copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/orders"), sandbox.0.path());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn shell(&self, line: &str) -> Command {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", line]).env("PATH", path).current_dir(self.0.path());
        command
    }

    /// Runs a line of the shell.
    pub fn run(&self, line: &str) -> Outcome {
        let output = self.shell(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("panicked"), "{line}: {err}");
        Outcome { status: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Outcome {
        self.fails(0, line)
    }

    #[track_caller]
    pub fn fails(&self, status: i32, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, Some(status), "{line}: {}", outcome.err);
        outcome
    }

    #[track_caller]
    pub fn count(&self, line: &str) -> usize {
        self.ok(&format!("{line} --count")).out.trim().parse().unwrap()
    }

    /// Waits for a store that is being filled, and may not exist yet.
    #[track_caller]
    pub fn await_count(&self, line: &str, count: usize) {
        wait_until(|| self.run(&format!("{line} --count")).out.trim().parse().is_ok_and(|now: usize| now >= count));
        assert_eq!(self.count(line), count, "{line}");
    }

    /// Starts one command. Its output goes to `NAME.out` and `NAME.err`.
    pub fn start(&self, name: &str, line: &str) -> Running {
        let [out, err] = ["out", "err"].map(|end| File::create(self.path(&format!("{name}.{end}"))).unwrap());
        Running(self.shell(&format!("exec {line}")).stdin(Stdio::piped()).stdout(out).stderr(err).spawn().unwrap())
    }
}

impl Outcome {
    /// One part of each line of output, by its JSON pointer, with spaces between.
    pub fn column(&self, pointer: &str) -> String {
        column(&self.out, pointer)
    }

    #[track_caller]
    pub fn says(&self, phrases: &[&str]) -> &Self {
        for phrase in phrases {
            assert!(self.err.contains(phrase), "{phrase:?} is not in: {}", self.err);
        }
        self
    }
}

pub fn column(lines: &str, pointer: &str) -> String {
    let cell = |line| match serde_json::from_str::<Value>(line).unwrap().pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => "-".to_owned(),
    };
    lines.lines().map(cell).collect::<Vec<_>>().join(" ")
}

/// A process that is killed when this is dropped.
pub struct Running(Child);

impl Running {
    pub fn send(&mut self, text: &str) {
        self.0.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub fn notify(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }

    /// Sends a signal that must end it.
    pub fn signal(mut self, name: &str) -> ExitStatus {
        self.notify(name);
        wait_until(|| self.has_ended());
        self.0.wait().unwrap()
    }

    /// Gives its exit status, if it had ended by itself.
    pub fn kill(mut self) -> Option<i32> {
        self.0.kill().unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}
