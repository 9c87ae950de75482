//! From the inputs that were named to their files.

use foldhash::{HashMap, HashSet};

use super::old_files::is_compressed;
use crate::error::Result;
use crate::notice::Notices;
use crate::source::Input;

/// How many bytes of rows inference looks at in all, and the least and the most that one file counts.
const SAMPLE: u64 = 64 << 20;
const SAMPLE_OF_ONE: (u64, u64) = (256 << 10, 8 << 20);
const USUAL_EXPANSION: u64 = 10;

/// Puts their files in the place of folders and globs. A file that two of those take in comes once.
pub fn expand(mut named: Vec<Input>, follow: bool, notices: &Notices) -> Result<Vec<Input>> {
    Input::find_series(&mut named);
    let (mut inputs, mut listed) = (Vec::new(), HashSet::default());
    for input in named {
        if !input.is_many() {
            inputs.push(input);
            continue;
        }
        let members = input.members()?;
        if members.is_empty() && !follow {
            let is_folder = input.path.as_ref().is_some_and(|path| path.is_dir());
            let cause = if is_folder { "the folder has no file of data, or is a store" } else { "no file matches it" };
            return Err(input.unreadable(std::io::Error::new(std::io::ErrorKind::NotFound, cause)));
        } else if members.is_empty() {
            notices.warn(format!("there is no file in {} yet; waiting for one", input.label()));
        }
        let is_new = |it: &Input| listed.insert((it.type_name.clone(), it.stream.clone(), it.path.clone()));
        inputs.extend(members.into_iter().map(|(member, _)| member).filter(is_new));
    }
    Ok(inputs)
}

/// The places of the files that inference looks at: all, or if they are too much, some spread evenly over each type.
pub fn sample<'a>(files: impl Iterator<Item = (usize, &'a Input)> + Clone) -> Vec<usize> {
    let cost = |(_, input): (usize, &Input)| {
        let expansion = if input.path.as_deref().is_some_and(is_compressed) { USUAL_EXPANSION } else { 1 };
        input.size().unwrap_or_default().saturating_mul(expansion).clamp(SAMPLE_OF_ONE.0, SAMPLE_OF_ONE.1)
    };
    let (stride, mut counts) = (files.clone().map(cost).sum::<u64>().div_ceil(SAMPLE), HashMap::default());
    let is_taken = |(_, input): &(usize, &'a Input)| {
        let seen = counts.entry(input.type_name.as_deref().or(input.name())).or_insert(0..).next();
        seen.is_some_and(|seen: u64| seen.is_multiple_of(stride))
    };
    files.filter(|(_, input)| input.size() > Some(0)).filter(is_taken).map(|(place, _)| place).collect()
}
