//! A reader who follows one page from top to bottom, in a fresh folder with a copy of `examples/`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use regex::Regex;

use crate::command::{example, follows, with_own_binary};
use crate::fence::Fence;
use crate::page::{Block, Step, shows};
use crate::{BINARY, root};

/// Only a command that is about to fail its test takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Reader {
    folder: tempfile::TempDir,
    latest_rules: String,
    status: i32,
    pub examples: usize,
    /// Each with its line, counted from 0.
    pub faults: Vec<(usize, String)>,
    /// The steps whose shown output is wrong, each with the real one.
    corrections: Vec<(Step, String)>,
}

impl Reader {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        assert!(
            Command::new("cp").arg("-R").arg(root().join("examples")).arg(folder.path()).status().unwrap().success()
        );
        // The example's own port may be another program's.
        let server = folder.path().join("examples/serve/serve.toml");
        fs::write(&server, fs::read_to_string(&server).unwrap().replace(":7420", ":0")).unwrap();
        Reader {
            folder,
            latest_rules: String::new(),
            status: 0,
            examples: 0,
            faults: Vec::new(),
            corrections: Vec::new(),
        }
    }

    pub fn read(&mut self, block: &Block, fence: Fence) {
        match fence {
            Fence::File { name, append } => self.write(&name, &block.text, append),
            Fence::Commands { here, .. } => self.run(here),
            Fence::Rules(text) => self.check(&text, block.line),
            Fence::Settled => {}
        }
    }

    /// The page with the real outputs.
    pub fn corrected(&self, page: &str) -> String {
        let mut lines: Vec<&str> = page.lines().collect();
        for (step, output) in self.corrections.iter().rev() {
            lines.splice(step.output_line..step.output_line + step.output.len(), output.lines().map(str::trim_end));
        }
        lines.join("\n") + "\n"
    }

    fn write(&mut self, name: &str, text: &str, append: bool) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = fs::File::options().create(true).write(true).append(append).truncate(!append).open(&path);
        file.unwrap().write_all(text.as_bytes()).unwrap();
        if name.ends_with(".drl") && text.contains("declare ") {
            self.latest_rules = fs::read_to_string(path).unwrap();
        }
    }

    fn run(&mut self, steps: Vec<Step>) {
        let mut steps = steps.into_iter().peekable();
        while let Some(step) = steps.next() {
            let [stdout, stderr] = self.execute(&step);
            self.examples += 1;
            if self.status != 0 && steps.peek().is_none_or(|next| next.command != "echo $?") {
                self.faults
                    .push((step.line, format!("`{}` exits with {}:\n{stderr}{stdout}", step.command, self.status)));
            } else if !shows(&step.output, &stdout) {
                self.faults.push((step.line, format!("`{}` prints:\n{stdout}", step.command)));
                self.corrections.push((step, stdout));
            }
        }
    }

    /// Gives the standard output and error. A command that follows its input gets SIGTERM once it has printed something,
    /// and all that the page shows.
    fn execute(&mut self, step: &Step) -> [String; 2] {
        let follows = follows(&step.command);
        let line = match example(&step.command) {
            Some(name) => format!("'{}'", built_example(name).display()),
            // So that the signal goes to the program, and its status is the shell's.
            None if follows => with_own_binary(&step.command).replacen("whilst ", "exec whilst ", 1),
            None if !step.typed.is_empty() => format!("{} 2>&1", step.command),
            None => with_own_binary(&step.command),
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let text = |file: &tempfile::NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        let mut child = Command::new("sh")
            .args(["-c", &format!("(exit {}); {line}", self.status)])
            .env("PATH", env::join_paths([binaries().to_owned()].into_iter().chain(env::split_paths(&path))).unwrap())
            .current_dir(self.folder.path())
            .stdin(Stdio::piped())
            .stdout(files[0].reopen().unwrap())
            .stderr(files[1].reopen().unwrap())
            .spawn()
            .unwrap();
        // The shell prints tables on a terminal, which is what such a page shows.
        let typed = if step.typed.is_empty() { String::new() } else { format!(".format table\n{}", step.typed) };
        child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();

        let (started, mut stopped) = (Instant::now(), false);
        let status = loop {
            if let Some(status) = child.try_wait().unwrap() {
                break status;
            }
            if started.elapsed() > PATIENCE {
                child.kill().unwrap();
            } else if follows && !stopped && !text(&files[0]).is_empty() && shows(&step.output, &text(&files[0])) {
                stopped = Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success();
            }
            thread::sleep(Duration::from_millis(2));
        };
        if follows && !stopped {
            self.faults.push((step.line, format!("`{}` never printed what the page shows", step.command)));
        }
        self.status = status.code().unwrap_or(-1);
        files.each_ref().map(text)
    }

    /// With the declarations of the page's latest rule file.
    fn check(&mut self, rules: &str, line: usize) {
        let declaration = Regex::new(r"(?ms)^(declare (?:enum |window )?\w+\s).*?\send$").unwrap();
        let needed = declaration.captures_iter(&self.latest_rules).filter(|found| !rules.contains(&found[1]));
        let declarations: Vec<_> = needed.map(|found| found[0].to_owned()).collect();
        fs::write(self.folder.path().join(".block.drl"), format!("{}\n{rules}", declarations.join("\n"))).unwrap();
        self.run(vec![Step::unshown("whilst check .block.drl", line)]);
    }
}

fn binaries() -> &'static Path {
    Path::new(BINARY).parent().unwrap()
}

/// `cargo test` builds the examples, unless it is asked for only some tests.
fn built_example(name: &str) -> PathBuf {
    let path = binaries().join("examples").join(name);
    if !path.exists() {
        let mut build = Command::new(env!("CARGO"));
        build.current_dir(root()).args(["build", "--workspace", "--example", name]);
        assert!(build.args((!cfg!(debug_assertions)).then_some("--release")).status().unwrap().success());
    }
    path
}
