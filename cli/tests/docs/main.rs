//! Runs the examples in `README.md`, `CONTRIBUTING.md` and `docs/` against the real binary, and sees to it that no
//! command on those pages goes unrun unnoticed. `CONTRIBUTING.md` lists the kinds of fence.
//!
//! `WHILST_PAGE=tutorial` runs one page, and `WHILST_BLESS=1` with it rewrites the outputs that differ.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

mod command;
mod fence;
mod page;
mod reader;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use command::{abbreviates, is_command};
use fence::Fence;
use page::{anchors, blocks, links, spans};
use reader::Reader;

const BINARY: &str = env!("CARGO_BIN_EXE_whilst");

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.extend(["README.md", "CONTRIBUTING.md"].map(|name| root().join(name)));
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The commands of all fences. The first test sees that each is run, or excused.
fn fenced_commands() -> Vec<String> {
    let pages = pages();
    let fences = pages.iter().flat_map(|(path, page)| blocks(page).into_iter().map(|block| Fence::of(path, &block)));
    fences.flatten().flat_map(Fence::commands).collect()
}

fn subcommands() -> Vec<String> {
    let help = String::from_utf8(Command::new(BINARY).arg("--help").output().unwrap().stdout).unwrap();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn every_fence_does_what_its_page_shows() {
    let only = env::var("WHILST_PAGE").ok();
    let (mut report, mut examples) = (String::new(), 0);
    for (path, page) in pages() {
        if only.as_deref().is_some_and(|only| path.file_stem().is_none_or(|stem| stem != only)) {
            continue;
        }
        let mut reader = Reader::new();
        for block in blocks(&page) {
            match Fence::of(&path, &block) {
                Ok(fence) => reader.read(&block, fence),
                Err(fault) => reader.faults.push((block.line, fault)),
            }
        }
        if only.is_some() && env::var_os("WHILST_BLESS").is_some() {
            fs::write(&path, reader.corrected(&page)).unwrap();
        }
        report.extend(reader.faults.iter().map(|(line, fault)| format!("{}:{}: {fault}\n", path.display(), line + 1)));
        examples += reader.examples;
    }
    assert!(report.is_empty(), "\n{report}");
    assert!(examples > 0, "no example was found");
}

#[test]
fn every_command_in_a_sentence_is_short_for_one_that_is_run() {
    let mut known = fenced_commands();
    known.extend(fence::SCRIPTS.iter().flat_map(|(_, script)| fence::script_lines(script)));
    let (subcommands, mut unrun) = (subcommands(), Vec::new());
    for (path, page) in pages() {
        for span in spans(&page) {
            let is_bare = span.split_once(' ').is_some_and(|(first, _)| subcommands.iter().any(|name| name == first));
            let command = if is_bare { format!("whilst {span}") } else { span };
            if is_command(&command) && !known.iter().any(|full| abbreviates(&command, full)) {
                unrun.push(format!("{}: {command}", path.display()));
            }
        }
    }
    assert!(unrun.is_empty(), "no fence and no script has these commands: {unrun:#?}");
}

#[test]
fn every_subcommand_has_an_example() {
    let mut names = subcommands();
    assert!(names.iter().any(|name| name == "monitor"), "{names:?}");
    let known = fenced_commands();
    names.retain(|name| !known.iter().any(|command| abbreviates(&format!("whilst {name}"), command)));
    assert!(names.is_empty(), "no page runs {names:?}");
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let inside = target.canonicalize().is_ok_and(|target| target.starts_with(root().canonicalize().unwrap()));
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|known| known == anchor);
            if !inside || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let listed = links(&fs::read_to_string(root().join("README.md")).unwrap());
    for (path, _) in pages() {
        let name = path.strip_prefix(root()).unwrap().to_str().unwrap();
        assert!(name == "README.md" || listed.iter().any(|link| link == name), "README.md has no link to {name}");
    }
}
