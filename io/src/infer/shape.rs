//! The fields for some columns: their names, and which are inside which.

use std::fmt::Write;

use foldhash::{HashMap, HashSet};
use whilst::{Member, ValueType};

use super::guess::{Guess, MAX_INSIDE};
use crate::decode::naming::field_name;
use crate::decode::nested::{has_members, is_deep, keys_of};
use crate::frame::simplify;

/// A key, with the keys of its objects.
#[derive(Clone)]
struct Key<'a> {
    text: &'a str,
    guess: &'a Guess,
    members: Vec<Key<'a>>,
}

pub struct Proposed<'a> {
    pub name: String,
    /// Its `@source`, if it needs one.
    source: Option<String>,
    pub kind: Kind<'a>,
}

pub enum Kind<'a> {
    Plain(&'a Guess),
    /// Any JSON, as text. It goes with a key whose values have several shapes.
    Text,
    /// The arrays of a key that mostly has plain values.
    Texts,
    Object(Vec<Proposed<'a>>),
    List(Vec<Proposed<'a>>),
    /// A field that is there, and only gains its `@source`. With the text of its type.
    Known(String),
}

/// The fields that a type lacks for these columns, beside those that it has.
pub fn propose<'a>(
    columns: &'a [(String, Guess)],
    known: &[Member<'_>],
    shown: Option<&[String]>,
) -> Vec<Proposed<'a>> {
    let objects = columns.iter().enumerate().filter(|(_, (name, guess))| guess.objects() > 0 && !is_deep(name));
    let objects: HashMap<&str, usize> = objects.map(|(place, (name, _))| (name.as_str(), place)).collect();
    let mut inside: HashMap<Option<usize>, Vec<(usize, &str)>> = HashMap::default();
    for (place, (name, guess)) in columns.iter().enumerate() {
        let outer = name.rmatch_indices('.').find_map(|(dot, _)| Some((*objects.get(&name[..dot])?, &name[dot + 1..])));
        if !(is_deep(name) && guess.objects() == guess.values() && guess.objects() > 0) {
            inside.entry(outer.map(|it| it.0)).or_default().push((place, outer.map_or(name, |it| it.1)));
        }
    }
    fn keys<'a>(
        of: Option<usize>,
        inside: &HashMap<Option<usize>, Vec<(usize, &'a str)>>,
        columns: &'a [(String, Guess)],
    ) -> Vec<Key<'a>> {
        let key = |&(place, text): &(usize, &'a str)| Key {
            text,
            guess: &columns[place].1,
            members: keys(Some(place), inside, columns),
        };
        inside.get(&of).into_iter().flatten().map(key).collect()
    }
    Level { known, outer: None, shown }.fields(&keys(None, &inside, columns))
}

fn keys_in(guess: &Guess) -> Vec<Key<'_>> {
    guess.members().iter().map(|(text, guess)| Key { text, guess, members: keys_in(guess) }).collect()
}

/// The fields of the type, or of one object in it.
struct Level<'k, 'm> {
    known: &'k [Member<'m>],
    outer: Option<&'k Member<'m>>,
    /// All the columns of the input, if the type came from an export and the input does not.
    shown: Option<&'k [String]>,
}

impl Level<'_, '_> {
    fn fields<'a>(&self, keys: &[Key<'a>]) -> Vec<Proposed<'a>> {
        let mut readers: HashMap<String, Vec<&Member<'_>>> = HashMap::default();
        self.known.iter().for_each(|it| readers.entry(keys_of(it, self.outer).join(" ")).or_default().push(it));
        let mut taken: HashSet<String> = self.known.iter().map(|member| member.name.to_owned()).collect();
        // A key that can keep its own name does.
        let own: HashSet<&str> =
            keys.iter().map(|key| key.text).filter(|it| field_name(it) == *it && taken.insert((*it).into())).collect();
        let (mut numbers, mut fields) = (HashMap::default(), Vec::new());
        for key in keys {
            let before = fields.len();
            fields.extend(self.exported_from(key, keys).map(|member| Proposed {
                name: member.name.to_owned(),
                source: Some(key.text.to_owned()),
                kind: Kind::Known(type_text(member)),
            }));
            // What else the key needs shows when the row is read again.
            if fields.len() > before {
                continue;
            }
            let readers = readers.get(key.text).map_or(&[][..], Vec::as_slice);
            for (place, (reader, kind)) in self.kinds(key, readers).into_iter().enumerate() {
                let is_first = place == 0 && readers.is_empty();
                let base = field_name(key.text) + if is_first { "" } else { kind.suffix() };
                let name = match reader {
                    Some(reader) => reader.name.to_owned(),
                    None if is_first && own.contains(key.text) => base,
                    None => {
                        let more = numbers.entry(base.clone()).or_insert(2_usize..).map(|it| format!("{base}{it}"));
                        [base.clone()].into_iter().chain(more).find(|it| taken.insert(it.clone())).unwrap_or_default()
                    }
                };
                fields.push(Proposed { source: (name != key.text).then(|| key.text.into()), name, kind });
            }
        }
        fields
    }

    /// The fields that have the names which a key would get, and no key of their own.
    fn exported_from(&self, key: &Key<'_>, keys: &[Key<'_>]) -> impl Iterator<Item = &Member<'_>> {
        let (base, text) = (field_name(key.text), key.text);
        let path = self.outer.map(|it| it.field.source().first().map_or(it.field.name(), String::as_str));
        let mut suffixes = vec!["", "Text", "Object", "List"];
        self.known.iter().filter(move |member| {
            let is_shown = |column: &String| {
                path.map_or(Some(&**column), |it| column.strip_prefix(it)?.strip_prefix('.')) == Some(member.name)
            };
            let is_free = |columns: &[String]| {
                keys_of(member, self.outer) == [member.name]
                    && !keys.iter().any(|key| key.text == member.name)
                    && !columns.iter().any(is_shown)
            };
            // A name that was taken got a number.
            let suffix =
                member.name.strip_prefix(&base).map(|rest| rest.trim_end_matches(|it: char| it.is_ascii_digit()));
            let is_own = member.name == text || keys_of(member, self.outer) == [text];
            let place = suffixes.iter().position(|it| Some(*it) == suffix);
            let place = place.filter(|_| is_own || self.shown.is_some_and(is_free));
            place.map(|place| suffixes.swap_remove(place)).is_some() && !is_own
        })
    }

    /// A field for each shape that the key's values have, the commonest first, each with the field that it adds to.
    fn kinds<'a, 'r, 'm>(&self, key: &Key<'a>, readers: &[&'r Member<'m>]) -> Vec<(Option<&'r Member<'m>>, Kind<'a>)> {
        let (guess, mut kinds) = (key.guess, Vec::new());
        let reader = |ty: &ValueType| readers.iter().copied().find(|member| member.value_type == *ty);
        let inner = |outer: Option<&Member<'_>>, keys: &[Key<'a>]| {
            let known = outer.map_or(&[][..], |outer| &outer.members);
            Level { known, outer, shown: self.shown }.fields(keys)
        };
        let (mut others, mut shapes) = (guess.values(), readers.len());
        let (list, lists) = (reader(&ValueType::List(Box::new(ValueType::Object))), guess.lists_of_objects());
        let objects = if is_deep(key.text) { 0 } else { guess.objects() };
        // Where lists are usual, a single object is a list of one.
        let is_listed =
            reader(&ValueType::Object).is_none() && (list.is_some() || lists.is_some_and(|it| it.0 >= objects));
        if objects > 0 && !is_listed {
            let reader = reader(&ValueType::Object);
            let members = inner(reader, &key.members);
            others = others.saturating_sub(guess.objects());
            if !members.is_empty() || (reader.is_none() && !self.is_spread(key.text)) {
                shapes += usize::from(reader.is_none());
                kinds.push((guess.objects(), reader, Kind::Object(members)));
            }
        }
        let (mut count, mut items) = lists.map_or((0, Vec::new()), |(count, items)| (count, keys_in(items)));
        if objects > 0 && is_listed {
            let more = Vec::from_iter(key.members.iter().filter(|it| items.iter().all(|item| item.text != it.text)));
            items.extend(more.into_iter().cloned());
            count += objects;
        }
        if count > 0 {
            let members = inner(list, &items);
            if list.is_none_or(|list| width(list) + members.len() <= MAX_INSIDE) {
                (others, shapes) = (others.saturating_sub(count), shapes + usize::from(list.is_none()));
                kinds.extend((list.is_none() || !members.is_empty()).then_some((count, list, Kind::List(members))));
            }
        } else if list.is_some() && guess.has_only_empty_lists() {
            others = 0;
        }
        match (shapes, readers.iter().any(|reader| !has_members(&reader.value_type))) {
            (_, true) => {}
            (0, _) if others > 0 || guess.objects() == 0 => {
                kinds.push((others, None, Kind::Plain(guess)));
                kinds.extend(guess.has_odd_lists().then_some((0, None, Kind::Texts)));
            }
            _ if others > 0 || shapes > 1 || guess.has_null_words() => kinds.push((others, None, Kind::Text)),
            _ => {}
        }
        kinds.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
        kinds.into_iter().map(|(_, reader, kind)| (reader, kind)).collect()
    }

    /// Whether the members of an object are fields beside it, as a release without nested fields inferred them.
    fn is_spread(&self, key: &str) -> bool {
        let is_inside =
            |source: &str| simplify(source).strip_prefix(&simplify(key)).is_some_and(|it| it.starts_with('.'));
        self.known.iter().any(|member| keys_of(member, self.outer).into_iter().any(is_inside))
    }
}

fn width(member: &Member<'_>) -> usize {
    member.members.iter().map(|inner| 1 + width(inner)).sum()
}

impl Kind<'_> {
    fn text_type(&self) -> &'static str {
        if let Kind::Texts = self { "List<String>" } else { "String" }
    }

    fn suffix(&self) -> &'static str {
        match self {
            Kind::Plain(_) | Kind::Text | Kind::Known(_) => "Text",
            Kind::Object(_) => "Object",
            Kind::List(_) | Kind::Texts => "List",
        }
    }
}

/// Each plain field outside lists, with its whole name.
pub fn plain_fields<'a>(fields: &[Proposed<'a>], path: &str) -> Vec<(String, &'a Guess)> {
    let within = |field: &Proposed<'a>| match &field.kind {
        Kind::Plain(guess) => vec![(format!("{path}{}", field.name), *guess)],
        Kind::Object(members) => plain_fields(members, &format!("{path}{}.", field.name)),
        _ => Vec::new(),
    };
    fields.iter().flat_map(within).collect()
}

/// A column of a table finds a plain field of a like name by itself.
pub fn drop_needless_sources(fields: &mut [Proposed<'_>]) {
    let mut namesakes: HashMap<String, usize> = HashMap::default();
    fields.iter().for_each(|it| *namesakes.entry(simplify(it.source.as_ref().unwrap_or(&it.name))).or_default() += 1);
    for Proposed { name, source, kind } in fields {
        source.take_if(|column| {
            simplify(name) == simplify(column)
                && name.starts_with('_') == column.starts_with('_')
                && namesakes[&simplify(column)] == 1
                && matches!(kind, Kind::Plain(_))
        });
    }
}

/// The whole name and the key of each field that has another name than its key.
pub fn renamed<'a>(members: &[Member<'a>], outer: Option<&Member<'_>>) -> Vec<(&'a str, &'a str)> {
    let within = |member: &Member<'a>| {
        let own =
            keys_of(member, outer).first().filter(|key| **key != member.name).map(|key| (member.field.name(), *key));
        own.into_iter().chain(renamed(&member.members, Some(member)))
    };
    members.iter().flat_map(within).collect()
}

/// Gives the fields of an export the keys that they were [renamed] from.
pub fn restore_sources(fields: &mut [Proposed<'_>], path: &str, sources: &[(String, String)]) {
    for Proposed { name, source, kind } in fields {
        let whole = format!("{path}{name}");
        *source = sources.iter().find(|(field, _)| *field == whole).map(|(_, key)| key.clone()).or(source.take());
        if let Kind::Object(members) | Kind::List(members) = kind {
            restore_sources(members, &(whole + "."), sources);
        }
    }
}

pub fn count(fields: &[Proposed<'_>]) -> usize {
    let inside = |field: &Proposed<'_>| match &field.kind {
        Kind::Object(members) | Kind::List(members) => count(members),
        _ => 0,
    };
    fields.iter().map(|field| 1 + inside(field)).sum()
}

/// As the lines of a `declare`, so many levels in.
pub fn lines(fields: &[Proposed<'_>], level: usize, timestamp: Option<&Guess>) -> String {
    let (mut text, indent) = (String::new(), "    ".repeat(level));
    for Proposed { name, source, kind } in fields {
        let braces = |members: &[Proposed<'_>]| match members {
            [] => "{}".to_owned(),
            _ => format!("{{\n{}{indent}}}", lines(members, level + 1, timestamp)),
        };
        let ty = match kind {
            Kind::Plain(guess) => guess.type_name(timestamp.is_some_and(|it| std::ptr::eq(it, *guess))),
            Kind::Text | Kind::Texts => kind.text_type().to_owned(),
            Kind::Known(ty) => ty.clone(),
            Kind::Object(members) => braces(members),
            Kind::List(members) => format!("List<{}>", braces(members)),
        };
        writeln!(text, "{indent}{}", field_text(name, &ty, source.as_deref())).ok();
    }
    text
}

/// The text that gives a field another type for its items.
pub fn retyped(members: &[Member<'_>], field: usize, item: &str) -> Option<String> {
    around(members, None, field, &|member, _| (member.name.to_owned(), with_item(member, item)))
}

/// The text that adds a text field, or a list of texts, for the key of another.
pub fn with_twin(members: &[Member<'_>], field: usize, kind: &Kind<'_>) -> Option<String> {
    around(members, None, field, &|member, beside| {
        let base = member.name.to_owned() + kind.suffix();
        let mut names = [base.clone()].into_iter().chain((2_usize..).map(|number| format!("{base}{number}")));
        (
            names.find(|name| beside.iter().all(|other| other.name != name)).unwrap_or_default(),
            kind.text_type().to_owned(),
        )
    })
}

/// The name and the type of a field that reads the same key as a member, given the members beside that.
type Describe<'a> = &'a dyn Fn(&Member<'_>, &[Member<'_>]) -> (String, String);

/// The text of such a field, inside the objects that it is in.
fn around(members: &[Member<'_>], outer: Option<&Member<'_>>, field: usize, describe: Describe<'_>) -> Option<String> {
    members.iter().find_map(|member| {
        let (name, ty) = match member.index == field {
            true => describe(member, members),
            false => {
                let inner = around(&member.members, Some(member), field, describe)?;
                (member.name.to_owned(), with_item(member, &format!("{{ {inner} }}")))
            }
        };
        Some(field_text(&name, &ty, keys_of(member, outer).first().copied()))
    })
}

fn type_text(member: &Member<'_>) -> String {
    let inner = |it: &Member<'_>| field_text(it.name, &type_text(it), keys_of(it, Some(member)).first().copied());
    match member.value_type.item() {
        ValueType::Object => {
            with_item(member, &format!("{{ {} }}", Vec::from_iter(member.members.iter().map(inner)).join(" ")))
        }
        _ => member.value_type.to_string(),
    }
}

fn with_item(member: &Member<'_>, item: &str) -> String {
    member.value_type.to_string().replace(&member.value_type.item().to_string(), item)
}

fn field_text(name: &str, type_name: &str, source: Option<&str>) -> String {
    let source =
        source.filter(|column| *column != name).map(|column| format!(" @source( {} )", serde_json::json!(column)));
    format!("{name} : {type_name}{}", source.unwrap_or_default())
}
