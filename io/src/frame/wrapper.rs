//! A JSON object that only wraps an array of rows, as in `{"Records":[…]}`.
//!
//! Reading begins inside the array. The end of one wrapper and the start of the next are passed over in one step, so a
//! position always lies inside an array, and reading can resume there with nothing remembered.

use super::names::{Wanted, simplify};
use super::row::{Extent, Split, count_lines};

/// Where an object that has other members too keeps its rows.
const USUAL_KEYS: [&str; 11] =
    ["records", "events", "logevents", "features", "entries", "logs", "rows", "results", "items", "data", "value"];
/// An object with one of these is a row itself.
const OWN_KEYS: [&str; 5] = ["id", "ts", "time", "timestamp", "date"];

pub enum Wrapping {
    /// The key of the array, and all up to its `[`.
    Under(Vec<u8>, Extent),
    None,
    /// More of the input is needed to tell.
    Unknown,
}

struct Member<'a> {
    key: &'a [u8],
    /// Where its value begins.
    at: usize,
}

impl Member<'_> {
    fn name(&self) -> String {
        String::from_utf8_lossy(self.key).into_owned()
    }
}

pub fn find(head: &[u8], at_end: bool, wanted: &Wanted) -> Wrapping {
    let start = head.len() - head.trim_ascii_start().len();
    if !matches!(head[start..].strip_prefix(b"{").map(<[u8]>::trim_ascii_start), Some([b'"', ..] | [])) {
        return Wrapping::None;
    }
    let (outer, end) = members(head, start);
    let first_item = |member: &Member<'_>| head[member.at..].strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    let is_read = |member: &&Member<'_>| wanted.reads(&member.name()) || wanted.leads_into(&member.name());
    let is_usual = |member: &&Member<'_>| USUAL_KEYS.contains(&simplify(&member.name()).as_str());
    let holds_rows = |member: &&Member<'_>| match first_item(member) {
        Some([b'{', ..]) => wanted.is_everything() || !is_read(member),
        Some([b']', ..]) => is_usual(member) && (wanted.is_everything() || !is_read(member)),
        _ => false,
    };
    let arrays: Vec<&Member<'_>> = outer.iter().filter(holds_rows).collect();
    let under = |array: &Member<'_>| Wrapping::Under(array.key.to_vec(), extent(head, array.at + 1));
    if let Some(array) = outer.first().filter(|first| holds_rows(first) && first.key.eq_ignore_ascii_case(b"records")) {
        return under(array);
    }
    if end.is_none() {
        // A line that is cut short must not hold up the rows on the lines after it.
        let is_item = |at: usize| !arrays.is_empty() && matches!(head[..at].trim_ascii_end(), [.., b'[' | b',']);
        if memchr::memmem::find(&head[start..], b"\n{").is_some_and(|at| !is_item(start + at)) {
            return Wrapping::None;
        } else if !at_end {
            return Wrapping::Unknown;
        }
    }
    let Some(array) = arrays.iter().copied().find(is_usual).or(arrays.first().copied().filter(|_| arrays.len() == 1))
    else {
        return Wrapping::None;
    };
    let is_document = is_usual(&array) && end.is_none_or(|end| head[end..].trim_ascii().is_empty());
    let wraps = if wanted.is_everything() {
        let is_own = |member: &Member<'_>| OWN_KEYS.contains(&simplify(member.name().trim_start_matches('@')).as_str());
        outer.len() == 1 || (is_document && !outer.iter().any(is_own))
    } else {
        let item = first_item(array).unwrap_or_default();
        let inner = if item.starts_with(b"{") { members(item, 0).0.iter().filter(is_read).count() } else { usize::MAX };
        let outer = outer.iter().filter(is_read).count();
        inner > outer && (outer == 0 || is_document)
    };
    if wraps { under(array) } else { Wrapping::None }
}

/// What begins with the `]` after the last row: all up to the `[` of the next wrapper.
#[cold]
pub fn pass_to_next(bytes: &[u8], key: &[u8], at_end: bool) -> Split {
    let depth = if bytes[0] == b']' { 2 } else { 1 };
    let Some((close, _)) = depths(bytes, depth).find(|&(_, depth)| depth == 0) else { return Split::Incomplete };
    let Some(start) = bytes[close..].iter().position(|&byte| byte == b'{').map(|at| close + at) else {
        return Split::Incomplete;
    };
    let (members, end) = members(bytes, start);
    match (members.iter().find(|member| member.key == key && bytes[member.at] == b'['), end) {
        (Some(array), _) => Split::Blank(extent(bytes, array.at + 1)),
        (None, None) if !at_end => Split::Incomplete,
        // Its last brace is left, for the next call to begin with.
        (None, end) => {
            let reason = format!("the next object has no array `{}`, as the first has", String::from_utf8_lossy(key));
            Split::Malformed(extent(bytes, end.map_or(bytes.len(), |end| end - 1)), reason)
        }
    }
}

pub fn extent(bytes: &[u8], length: usize) -> Extent {
    Extent { bytes: length, lines: count_lines(&bytes[..length]) }
}

/// The members of the object that begins at `start`, and its end if that has come.
fn members(bytes: &[u8], start: usize) -> (Vec<Member<'_>>, Option<usize>) {
    let (mut found, mut at) = (Vec::new(), start + 1);
    let mut scan = || loop {
        match *bytes.get(at)? {
            b'}' => return Some(at + 1),
            b'{' | b'[' => at += depths(&bytes[at..], 0).find(|&(_, depth)| depth == 0)?.0 + 1,
            b'"' => {
                let key = at + 1;
                at = key + memchr::memchr2(b'"', b'\\', &bytes[key..])?;
                while bytes[at] == b'\\' {
                    at += 2 + memchr::memchr2(b'"', b'\\', bytes.get(at + 2..)?)?;
                }
                if let [b':', value @ ..] = bytes[at + 1..].trim_ascii_start()
                    && let value @ [_, ..] = value.trim_ascii_start()
                {
                    found.push(Member { key: &bytes[key..at], at: bytes.len() - value.len() });
                }
                at += 1;
            }
            _ => at += 1,
        }
    };
    let end = scan();
    (found, end)
}

/// The place of each bracket outside strings, with the depth after it.
pub fn depths(bytes: &[u8], mut depth: usize) -> impl Iterator<Item = (usize, usize)> {
    let (mut in_string, mut escaped) = (false, false);
    bytes.iter().enumerate().filter_map(move |(at, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' | b'}' | b']' if !in_string => {
                depth = if matches!(byte, b'{' | b'[') { depth + 1 } else { depth.saturating_sub(1) };
                return Some((at, depth));
            }
            _ => {}
        }
        None
    })
}
