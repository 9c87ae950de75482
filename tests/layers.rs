//! Imports run one way: within each crate, a top-level module uses only those before it in the order given here.
#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

const ORDERS: [(&str, &str); 6] = [
    (
        "storage/src",
        "error model codec pages block catalog disk lock options index witness format log write text commit read upkeep",
    ),
    (
        "query/src",
        "limits diagnostic calendar search types functions syntax program check cell column analysis plan state expr \
         checkpoint operators runtime run explain",
    ),
    (
        "src",
        "diagnostic error time table value schema params rules found store write feed gaps live summary events session \
         monitor run why upkeep",
    ),
    ("io/src", "error notice options source datum frame decode export arrow infer overwrite load"),
    ("python/src", "failure handle signals source value found table reading run monitor store"),
    ("cli/src", "text failure interrupt pipe progress messages output input options rules commands"),
];

/// Words and single symbols, without comments and the tests at the end of the file.
fn tokens(text: &str) -> Vec<&str> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let is_symbol = |c: char| !c.is_alphanumeric() && c != '_';
    let pieces = code.lines().flat_map(|line| line.split("//").next().unwrap().split_inclusive(is_symbol));
    let tokens =
        pieces.flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.find(is_symbol).unwrap_or(piece.len()))));
    tokens.filter(|token| !token.trim().is_empty()).collect()
}

/// The first name of each path that starts with one of `roots`, as in `crate::a::B` or `crate::{a::{B, C}, D}`.
fn names_after<'a>(tokens: &[&'a str], roots: &[Vec<&'a str>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    let paths =
        (0..tokens.len()).flat_map(|at| roots.iter().filter_map(move |root| tokens[at..].strip_prefix(&root[..])));
    for path in paths {
        let mut depth = 0;
        for pair in path.windows(2) {
            depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
            match (depth, pair) {
                (0, _) => break,
                (1, ["{" | ",", name]) => names.push(*name),
                _ => {}
            }
        }
        names.extend(path.first().filter(|first| **first != "{"));
    }
    names
}

/// What the code of a module takes from the root of its crate, which is `depth` times `super`.
fn imports(path: &Path, depth: usize) -> BTreeSet<String> {
    if path.is_dir() {
        let files = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|file| !file.ends_with("tests.rs") && !file.ends_with("tests"));
        return files.flat_map(|file| imports(&file, depth + usize::from(!file.ends_with("mod.rs")))).collect();
    }
    let roots = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
    names_after(&tokens(&fs::read_to_string(path).unwrap()), &roots).into_iter().map(str::to_owned).collect()
}

/// The module that each name at the root of a crate is, or comes from.
fn owners<'a>(root: &'a str, modules: &[&'a str]) -> HashMap<&'a str, &'a str> {
    let mut owners: HashMap<_, _> = modules.iter().map(|&module| (module, module)).collect();
    let tokens = tokens(root);
    for statement in tokens.split(|token| *token == ";") {
        if let Some([module, rest @ ..]) = statement.split(|token| *token == "use").nth(1)
            && modules.contains(module)
        {
            owners
                .extend(rest.iter().filter(|name| name.len() > 1 && !modules.contains(name)).map(|&it| (it, *module)));
        }
    }
    owners
}

/// Each import that goes against the order.
fn faults(folder: &str, order: &[&str]) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let root = ["lib.rs", "main.rs"].iter().find_map(|name| fs::read_to_string(source.join(name)).ok()).unwrap();
    let (owners, mut faults) = (owners(&root, order), Vec::new());
    for path in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        if matches!(module, "lib" | "main") || module.starts_with('.') {
            continue;
        }
        let Some(place) = order.iter().position(|known| *known == module) else {
            panic!("give `{module}` its place in the order of {folder}");
        };
        for name in imports(&path, 1) {
            let later = owners.get(&*name).filter(|owner| order[place + 1..].contains(owner));
            faults.extend(later.map(|owner| format!("{folder}: `{module}` takes `{name}` from `{owner}`")));
        }
    }
    faults
}

#[test]
fn no_module_imports_a_later_one() {
    let check = |&(folder, order): &(&str, &str)| faults(folder, &order.split_whitespace().collect::<Vec<_>>());
    let faults: Vec<_> = ORDERS.iter().flat_map(check).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn an_import_against_the_order_is_found() {
    let (folder, order) = ORDERS.into_iter().find(|(folder, _)| *folder == "query/src").unwrap();
    let faults = faults(folder, &order.split_whitespace().rev().collect::<Vec<_>>());
    assert!(faults.contains(&"query/src: `check` takes `syntax` from `syntax`".to_owned()), "{faults:?}");
    let text = tokens("use crate::{a::{B, C}, D}; // crate::e\nfn f() -> crate::g::H {}");
    assert_eq!(names_after(&text, &[vec!["crate", ":", ":"]]), ["a", "D", "g"]);
}
