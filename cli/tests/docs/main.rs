//! Runs the examples in `README.md` and `docs/` against the real binary.
//!
//! Each page gets a fresh folder with a copy of `examples/`. What happens to a fenced block depends on its first line:
//!
//! - `file=NAME` writes that file, and `append=NAME` adds to it.
//! - `console` runs each `$ command` in `sh`, and compares its standard output with the lines below it. A line `...`
//!   stands for any lines, and `...` inside a line for any text. The status must be 0, unless `$ echo $?` follows.
//! - `drl` must pass `whilst check`, with the declarations of the page's latest rule file. `drl fragment` is left alone.
//!
//! `WHILST_PAGE=tutorial` runs one page, and `WHILST_BLESS=1` with it rewrites the outputs that differ.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

mod page;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use page::{Block, Step, anchors, blocks, links, shows, steps};
use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// A reader who follows one page from top to bottom.
struct Reader {
    folder: tempfile::TempDir,
    latest_rules: String,
    status: i32,
    examples: usize,
    /// Each with its line, counted from 0.
    faults: Vec<(usize, String)>,
    /// The steps whose shown output is wrong, each with the real one.
    corrections: Vec<(Step, String)>,
}

impl Reader {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        copy(&root().join("examples"), &folder.path().join("examples"));
        Reader {
            folder,
            latest_rules: String::new(),
            status: 0,
            examples: 0,
            faults: Vec::new(),
            corrections: Vec::new(),
        }
    }

    fn shell(&self, command: &str) -> Output {
        let binaries = Path::new(env!("CARGO_BIN_EXE_whilst")).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap_or_default();
        Command::new("sh")
            .args(["-c", &format!("(exit {}); {command}", self.status)])
            .env("PATH", env::join_paths([binaries].into_iter().chain(env::split_paths(&path))).unwrap())
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .output()
            .unwrap()
    }

    fn read(&mut self, block: &Block) {
        let option = |key: &str| block.info.split_whitespace().find_map(|word| word.strip_prefix(key));
        if let Some(name) = option("file=").or(option("append=")) {
            self.write(name, &block.text, option("append=").is_some());
        } else if block.info == "console" {
            self.run(steps(block));
        } else if block.info == "drl" {
            self.check(block);
        }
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
            let output = self.shell(&step.command);
            let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
            self.status = output.status.code().unwrap_or(-1);
            self.examples += 1;
            if self.status != 0 && steps.peek().is_none_or(|next| next.command != "echo $?") {
                self.faults
                    .push((step.line, format!("`{}` exits with {}:\n{stderr}{stdout}", step.command, self.status)));
            } else if !shows(&step.output, &stdout) {
                self.faults.push((step.line, format!("`{}` prints:\n{stdout}", step.command)));
                self.corrections.push((step, stdout.into_owned()));
            }
        }
    }

    fn check(&mut self, block: &Block) {
        let declaration = Regex::new(r"(?ms)^(declare (?:enum |window )?\w+\s).*?\send$").unwrap();
        let needed = declaration.captures_iter(&self.latest_rules).filter(|found| !block.text.contains(&found[1]));
        let declarations: Vec<_> = needed.map(|found| found[0].to_owned()).collect();
        fs::write(self.folder.path().join(".block.drl"), format!("{}\n{}", declarations.join("\n"), block.text))
            .unwrap();
        let output = self.shell("whilst check .block.drl");
        self.examples += 1;
        if !output.status.success() {
            self.faults.push((block.line, String::from_utf8_lossy(&output.stderr).into_owned()));
        }
    }
}

fn corrected(page: &str, corrections: &[(Step, String)]) -> String {
    let mut lines: Vec<&str> = page.lines().collect();
    for (step, output) in corrections.iter().rev() {
        lines.splice(step.output_line..step.output_line + step.output.len(), output.lines().map(str::trim_end));
    }
    lines.join("\n") + "\n"
}

fn pages() -> Vec<PathBuf> {
    let mut pages: Vec<PathBuf> =
        fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.push(root().join("README.md"));
    pages.sort();
    let only = env::var("WHILST_PAGE").ok();
    pages.retain(|path| path.is_file() && path.extension().is_some_and(|extension| extension == "md"));
    pages.retain(|path| only.as_deref().is_none_or(|only| path.file_stem().is_some_and(|stem| stem == only)));
    pages
}

#[test]
fn every_example_does_what_its_page_shows() {
    let (mut report, mut examples) = (String::new(), 0);
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let mut reader = Reader::new();
        blocks(&page).iter().for_each(|block| reader.read(block));
        if env::var_os("WHILST_PAGE").is_some() && env::var_os("WHILST_BLESS").is_some() {
            fs::write(&path, corrected(&page, &reader.corrections)).unwrap();
        }
        report.extend(reader.faults.iter().map(|(line, fault)| format!("{}:{}: {fault}\n", path.display(), line + 1)));
        examples += reader.examples;
    }
    assert!(report.is_empty(), "\n{report}");
    assert!(examples > 0, "no example was found");
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for path in pages() {
        for link in links(&fs::read_to_string(&path).unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|known| known == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
