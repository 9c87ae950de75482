//! The `why` command line that an empty result points to.

use std::borrow::Cow;

use clap::Command;

use super::shell::is_job;
use crate::input::Spec;
use crate::messages;
use crate::rules::{Fruitless, count_rules};
use crate::text::harmless;

/// After `run`, `query` or `replay` has found nothing, gives the same command line as a question.
pub fn point_to_why(whilst: Command, run: &Fruitless) {
    if is_job() {
        return messages::note(".why says why nothing matched");
    }
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some((line, reads_pipe)) = question_like(whilst, &words, run.query.as_deref()) {
        let step = if reads_pipe { "give the same input to" } else { "run" };
        messages::note(format_args!("to see why nothing matched, {step}:\n  {line}"));
    }
}

/// Also says whether an input cannot be read twice.
fn question_like(mut whilst: Command, words: &[String], query: Option<&str>) -> Option<(String, bool)> {
    whilst.build();
    let [program, name, rest @ ..] = words else { return None };
    let (command, why) = (whilst.find_subcommand(name)?, whilst.find_subcommand("why")?);
    let given = whilst.clone().try_get_matches_from(words).ok()?;
    let given = given.subcommand_matches(name)?;
    let values = |id: &str| {
        let values = given.try_get_raw(id).ok().flatten().into_iter().flatten();
        values.map(|value| value.to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    let (mut paths, mut options) = (Vec::new(), Vec::new());
    for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
        let id = argument.get_id().as_str();
        let long = match argument.get_long() {
            _ if given.value_source(id) != Some(clap::parser::ValueSource::CommandLine) => continue,
            _ if argument.is_positional() => {
                paths.extend(values(id));
                continue;
            }
            Some("as-seen-by") => "monitor",
            Some("limit" | "format" | "rule" | "query") => continue,
            Some(long) if why.get_arguments().any(|known| known.get_long() == Some(long)) => long,
            Some(_) => continue,
            None => "",
        };
        for value in values(id) {
            options.push(match long {
                "" => format!("-e {}", quoted(&value)),
                _ if !argument.get_action().takes_values() => format!("--{long}"),
                _ if value.starts_with('-') => format!("--{long}={}", quoted(&value)),
                _ => format!("--{long} {}", quoted(&value)),
            });
        }
    }
    let has_conditions = !values("conditions").is_empty();
    options.extend(query.filter(|_| !has_conditions).map(|query| format!("--query={}", quoted(query))));
    if name == "run" && !values("store").is_empty() {
        paths.truncate(if has_conditions { 0 } else { count_rules(&Vec::from_iter(paths.iter().map(Into::into))) });
        paths.splice(..0, values("store"));
    }
    // What is not there is a glob.
    let is_pipe = |word: &String| {
        let path = Spec::from(std::ffi::OsString::from(word)).path;
        path.is_none_or(|path| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()))
    };
    let reads_pipe = paths.iter().any(is_pipe);
    let dashes = rest.iter().any(|word| word == "--").then(|| "--".to_owned());
    let paths = paths.iter().map(|path| quoted(path).into_owned());
    let tail: Vec<_> = if dashes.is_some() {
        options.into_iter().chain(dashes).chain(paths).collect()
    } else {
        paths.chain(options).collect()
    };
    Some((format!("{} why {}", quoted(program), tail.join(" ")), reads_pipe))
}

/// One word of a POSIX shell. What could steer a terminal is spelled so that the shell puts it back.
fn quoted(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./:@,%".contains(c)) {
        return word.into();
    }
    let spell = |c: char| match c.to_string() {
        _ if c == '\'' => r"'\''".to_owned(),
        text if c == '\n' || harmless(&text) == text => text,
        text => format!("'\"$(printf '{}')\"'", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>()),
    };
    format!("'{}'", word.chars().map(spell).collect::<String>()).into()
}
