//! What can be told from the text of a shell command.

use std::sync::LazyLock;

use regex::Regex;

/// What a machine with only Rust has, besides `whilst`. Not `cd`: it would last for a reader, but not for a test.
const UTILITIES: &[&str] =
    &["cat", "cp", "cut", "echo", "grep", "head", "ls", "mkdir", "mv", "printf", "sed", "sort", "tail", "wc"];
/// How the commands begin that build, test or measure the project.
const TOOLS: &[&str] = &["cargo", "maturin", "node", "npm", "pip", "pytest", "python", "python3", "rustup"];
const TOOL_FOLDERS: &[&str] = &[".ci/", "benches/", "fuzz/", "target/", "tests/"];
/// The text of a store's `FORMAT` file begins so.
const NOT_A_COMMAND: &str = "whilst store ";

static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"'[^']*'|"(\\.|[^"\\])*""#).unwrap());
static CARGO_RUN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcargo run (--release )?-- ").unwrap());
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([ =])\d+\b").unwrap());

/// With the binary under test in place of one that `cargo run` would build.
pub fn with_own_binary(command: &str) -> String {
    CARGO_RUN.replace_all(command, "whilst ").into_owned()
}

pub fn example(command: &str) -> Option<&str> {
    command.strip_prefix("cargo run --example ")
}

/// The words of each program that a line starts, without quoted text.
fn programs(command: &str) -> Vec<Vec<String>> {
    let plain = QUOTED.replace_all(&with_own_binary(command), "''").replace("&&", ";").replace("\\\n", " ");
    plain.split(['|', ';']).map(|part| part.split_whitespace().map(str::to_owned).collect()).collect()
}

fn name(words: &[String]) -> &str {
    words.iter().find(|word| !word.contains('=')).map_or("", String::as_str)
}

/// Whether a test can run it, on a machine with only Rust and from inside `cargo test`.
pub fn is_runnable(command: &str) -> bool {
    example(command).is_some()
        || programs(command).iter().all(|words| name(words) == "whilst" || UTILITIES.contains(&name(words)))
}

/// Whether it runs until it is stopped.
pub fn follows(command: &str) -> bool {
    let has = |wanted: &str| programs(command).iter().flatten().any(|word| word == wanted);
    has("--follow") || (has("serve") && !has("--check"))
}

/// Whether code in a sentence is a command of this project, rather than a name or a rule.
pub fn is_command(span: &str) -> bool {
    !span.starts_with(NOT_A_COMMAND) && !own_programs(span).is_empty()
}

fn own_programs(span: &str) -> Vec<Vec<String>> {
    let own = |name: &str| {
        name == "whilst" || TOOLS.contains(&name) || TOOL_FOLDERS.iter().any(|folder| name.starts_with(folder))
    };
    programs(span).into_iter().filter(|words| words.len() > 1 && own(name(words))).collect()
}

/// Whether `full` has all that `short` says. Placeholders, numbers and the files given to `whilst` do not count.
pub fn abbreviates(short: &str, full: &str) -> bool {
    let full = programs(&without_numbers(full));
    own_programs(&without_numbers(short)).iter().all(|words| {
        let is_placeholder = |word: &str| !word.contains('=') && !word.contains(char::is_lowercase);
        let is_file = |place: usize, word: &str| words[0] == "whilst" && place > 1 && !word.starts_with('-');
        let said = words.iter().enumerate().filter(|(place, word)| !is_placeholder(word) && !is_file(*place, word));
        full.iter().any(|known| said.clone().all(|(_, word)| known.contains(word)))
    })
}

/// Whether a line of a script runs this command, perhaps with more options, or with other numbers for a smaller run.
pub fn runs(line: &str, command: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        without_numbers(text).split([' ', '(', ')', ';']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let wanted = words(command);
    words(line).windows(wanted.len()).any(|part| part == wanted)
}

fn without_numbers(command: &str) -> String {
    NUMBER.replace_all(command, "${1}0").into_owned()
}

#[test]
fn only_what_every_machine_has_is_runnable() {
    assert!(is_runnable("mkdir a && whilst query db -e 'A( x || y ); z' 2>&1 | head -n 1"));
    assert!(is_runnable("cargo run --release -- check a.drl"));
    assert!(!is_runnable("whilst events db | jq ."));
    assert!(!is_runnable("WHILST_LONG=1 cargo test"));
}

#[test]
fn a_short_command_needs_its_subcommand_and_options() {
    let full = "mkdir a && whilst matches db timeout --after 1 --follow";
    assert!(abbreviates("whilst matches STORE NAME --after ID", full));
    assert!(!abbreviates("whilst matches STORE NAME --pending", full));
    assert!(!abbreviates("whilst monitor --follow", full));
    assert!(abbreviates("fuzz/run TARGET [SECONDS]", "fuzz/run rules 600"));
    assert!(!abbreviates("cargo doc --open", "cargo doc"));
    assert!(is_command("WHILST_SEED=7 cargo test") && !is_command("whilst") && !is_command("not Ack( a || b )"));
}

#[test]
fn a_script_may_run_a_smaller_form() {
    assert!(runs("(A=b CASES=2 cargo test --test laws --locked)", "CASES=2000 cargo test --test laws"));
    assert!(!runs("cargo test --test laws", "CASES=2000 cargo test --test laws"));
    assert!(!runs("cargo test --test lawsuit", "cargo test --test laws"));
}
