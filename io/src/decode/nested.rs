//! Taking the JSON of a cell apart, for the fields inside a list of objects or a map.
//!
//! Each such field gets JSON of its own, with an item for each object, and reads that as it would any list. The members of a
//! single object have columns of their own, unless the object comes as text, as in a CSV cell.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::value::RawValue;
use whilst::{Member, TypeInfo, ValueType};

use super::cells::{Entry, Outgrown, Reason, is_null, list_items, object_members, with_cell};
use super::field::FieldReader;
use crate::frame::{Row, Spelling, are_alike};

#[derive(Debug, Default)]
pub struct Nests {
    roots: Vec<Node>,
    out: Output,
}

#[derive(Debug)]
struct Node {
    field: usize,
    /// Its keys in the object around it. Several are joined.
    keys: Vec<String>,
    /// The key that it has in an export, which comes first.
    exported: Option<String>,
    ty: ValueType,
    members: Vec<Node>,
    /// Whether a plain field reads the same key, and so keeps whatever does not fit here.
    has_text: bool,
    /// That field, if it was inferred after this one. It is null for what fits here, as it is in the rows from before it.
    later_text: Option<usize>,
}

#[derive(Debug, Default)]
struct Output {
    /// The JSON of each field. Empty for one that reads its own column.
    cells: Vec<Vec<u8>>,
    is_inferred: bool,
    /// Whether a plain field keeps all the JSON that is being taken apart.
    is_kept: bool,
    /// Whether that must do for a new key, since the type has failed to gain a field for one.
    is_full: bool,
    /// Whether it has something that an inferred type has no field for.
    lacks_field: bool,
    /// Whether it has something that no field for its shape has taken, kept or not.
    has_misfit: bool,
    /// The fields whose cells had a value without a field.
    outgrown: Vec<usize>,
    /// Some keys inside lists and cells that a declared type does not read, each with its object's field.
    unread: BTreeSet<(usize, String)>,
}

/// Each key that no field reads is looked for among these.
const MOST_UNREAD: usize = 16;

type Done = Result<(), (usize, Reason)>;

/// For each field of a type, whether it is inside a list or a map, and so has no column.
pub fn listed_fields(info: &TypeInfo) -> Vec<bool> {
    fn mark(members: &[Member<'_>], is_listed: bool, all: &mut [bool]) {
        for member in members {
            all[member.index] = is_listed;
            mark(&member.members, is_listed || member.value_type != ValueType::Object, all);
        }
    }
    let mut all = vec![false; info.fields().len()];
    mark(&info.members(), false, &mut all);
    all
}

/// The keys that a member reads in the object around it.
pub fn keys_of<'a>(member: &Member<'a>, outer: Option<&Member<'_>>) -> Vec<&'a str> {
    let path = outer.map(|outer| outer.field.source().first().map_or(outer.field.name(), String::as_str));
    let own = |source: &'a String| path.and_then(|it| source.strip_prefix(it)?.strip_prefix('.')).unwrap_or(source);
    if member.field.source().is_empty() { vec![member.name] } else { member.field.source().iter().map(own).collect() }
}

/// The members of one object, by the keys that they read.
fn readers<'a, 'm>(
    members: &'a [Member<'m>],
    outer: Option<&Member<'_>>,
) -> HashMap<Vec<&'m str>, Vec<&'a Member<'m>>> {
    let mut readers: HashMap<_, Vec<_>> = HashMap::default();
    members.iter().for_each(|member| readers.entry(keys_of(member, outer)).or_default().push(member));
    readers
}

/// Shows each member, however deep, with all those that read its key, itself among them.
pub fn each_with_twins(
    members: &[Member<'_>],
    outer: Option<&Member<'_>>,
    see: &mut impl FnMut(&Member<'_>, &[&Member<'_>]),
) {
    readers(members, outer).values().for_each(|twins| twins.iter().for_each(|member| see(member, twins)));
    members.iter().for_each(|member| each_with_twins(&member.members, Some(member), see));
}

pub fn is_list_of_objects(ty: &ValueType) -> bool {
    matches!(ty, ValueType::List(item) if **item == ValueType::Object)
}

/// The members of an object that lies deeper are inferred as fields beside it.
const MAX_DEPTH: usize = 16;

pub fn is_deep(column: &str) -> bool {
    column.matches('.').count() >= MAX_DEPTH
}

/// `a` and `a.b`, for `a.b.c`.
pub fn outer_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('.').map(|(dot, _)| &path[..dot])
}

pub fn has_members(ty: &ValueType) -> bool {
    matches!(ty.item(), ValueType::Object | ValueType::Map)
}

fn nodes(members: &[Member<'_>], outer: Option<&Member<'_>>, exported: bool, is_inferred: bool) -> Vec<Node> {
    let readers = readers(members, outer);
    let node = |member: &Member<'_>| {
        let twins = &readers[&keys_of(member, outer)];
        let text = twins.iter().find(|it| has_members(&member.value_type) && !has_members(&it.value_type));
        Node {
            field: member.index,
            keys: Vec::from_iter(keys_of(member, outer).into_iter().map(str::to_owned)),
            exported: exported.then(|| member.name.to_owned()),
            ty: member.value_type.clone(),
            members: nodes(&member.members, Some(member), exported, is_inferred),
            has_text: text.is_some(),
            later_text: text.map(|it| it.index).filter(|&text| text > member.index && is_inferred && !exported),
        }
    };
    members.iter().filter(|member| exported || member.field.compute().is_none()).map(node).collect()
}

impl Nests {
    pub fn new(info: &TypeInfo, exported: bool, is_inferred: bool) -> Nests {
        let mut roots = nodes(&info.members(), None, exported, is_inferred);
        roots.retain(|node| has_members(&node.ty));
        let cells = vec![Default::default(); if roots.is_empty() { 0 } else { info.fields().len() }];
        Nests { roots, out: Output { cells, is_inferred, ..Output::default() } }
    }

    pub fn is_full(&self) -> bool {
        self.out.is_full
    }

    /// Lets a text field keep the new keys of the list beside it.
    pub fn set_full(&mut self, is_full: bool) {
        self.out.is_full = is_full;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// The fields whose cells it looks at.
    #[cfg(feature = "arrow")]
    pub fn fields(&self) -> Vec<usize> {
        let (mut fields, mut left) = (Vec::new(), Vec::from_iter(&self.roots));
        while let Some(node) = left.pop() {
            fields.push(node.field);
            left.extend(node.members.iter().filter(|it| node.ty == ValueType::Object && has_members(&it.ty)));
        }
        fields
    }

    pub fn open(&mut self, row: Row<'_>, fields: &[FieldReader]) -> Done {
        self.out.cells.iter_mut().for_each(Vec::clear);
        self.out.outgrown.clear();
        self.roots.iter().try_for_each(|node| self.out.open(node, row, fields))
    }

    /// The fields in which the row has something that an inferred type has no field for.
    pub fn outgrown(&self) -> &[usize] {
        &self.out.outgrown
    }

    pub fn unread(&self) -> &BTreeSet<(usize, String)> {
        &self.out.unread
    }

    /// Has a field take its part of the row that was opened. None if it has a column to read instead.
    #[inline]
    pub fn give(&self, index: usize, field: &mut FieldReader) -> Option<Result<(), Reason>> {
        let text = self.out.cells.get(index).filter(|text| !text.is_empty())?;
        Some(with_cell(text, |cell| field.take(cell)))
    }
}

impl Output {
    fn open(&mut self, node: &Node, row: Row<'_>, fields: &[FieldReader]) -> Done {
        let mut joined = Vec::new();
        let cell = fields[node.field].cell(row, &mut joined);
        let (text, is_single) = (cell.bytes.trim_ascii(), node.ty == ValueType::Object);
        // In an inferred type, a JSON string is a value like any other.
        let is_json = !(self.is_inferred && cell.spelling == Spelling::JsonString);
        let is_absent = cell.is_absent() || (cell.spelling != Spelling::Json && is_json && is_null(text));
        if is_single && (is_absent || cell.spelling == Spelling::Json || !is_json) {
            if is_json && text.starts_with(b"{") {
                self.write(node.field, b"true");
                node.later_text.into_iter().for_each(|text| self.write(text, b"null"));
            } else if !cell.is_absent() {
                self.write(node.field, b"null");
            }
            if !(is_absent || (is_json && text.starts_with(b"{"))) {
                self.is_kept = false;
                refuse_array(node, if is_json { text } else { b"" }, fields)?;
                self.misfit(node, &node.ty)?;
                self.note(node);
            }
            let mut inner = node.members.iter().filter(|inner| has_members(&inner.ty));
            return inner.try_for_each(|inner| self.open(inner, row, fields));
        }
        self.is_kept = node.has_text;
        let json = if is_absent {
            "null".as_bytes()
        } else if is_json {
            text
        } else {
            b"0"
        };
        if let Some(text) = self.shred_beside_text(node, json, fields)? {
            self.write(text, b"null");
        }
        self.note(node);
        Ok(())
    }

    /// Gives the text field that need not keep the value, since all of it has found fields.
    fn shred_beside_text(
        &mut self,
        node: &Node,
        json: &[u8],
        fields: &[FieldReader],
    ) -> Result<Option<usize>, (usize, Reason)> {
        let had_misfit = std::mem::take(&mut self.has_misfit);
        self.shred(node, &node.ty, json, fields)?;
        let text = node.later_text.filter(|_| !self.has_misfit && !is_blank(json));
        self.has_misfit = had_misfit || self.has_misfit && !node.has_text;
        Ok(text)
    }

    fn note(&mut self, node: &Node) {
        if std::mem::take(&mut self.lacks_field) {
            self.outgrown.push(node.field);
        }
    }

    fn write(&mut self, field: usize, json: &[u8]) {
        self.cells[field].extend_from_slice(json);
    }

    fn write_all(&mut self, node: &Node, json: &[u8]) {
        self.write(node.field, json);
        node.members.iter().for_each(|inner| self.write_all(inner, json));
    }

    fn misfit(&mut self, node: &Node, ty: &ValueType) -> Done {
        self.has_misfit = true;
        let wanted = match ty {
            _ if self.is_inferred || node.has_text => {
                self.lacks_field |= !(node.has_text || self.is_kept);
                return Ok(());
            }
            ValueType::List(_) => "not a list of objects; write it as JSON, as in [{\"a\": 1}]",
            _ => "not an object; write it as JSON, as in {\"a\": 1}",
        };
        Err((node.field, wanted.into()))
    }

    /// Adds one value to the JSON of the node's field, and of each field inside it.
    fn shred(&mut self, node: &Node, ty: &ValueType, json: &[u8], fields: &[FieldReader]) -> Done {
        if !has_members(ty) {
            // A text that is the only field for its key gains one for objects, as it would outside a list.
            self.lacks_field |= fields[node.field].parser.refuses_arrays && json.starts_with(b"{") && !self.is_full;
            fields[node.field].refine_json(json, &mut self.cells[node.field]);
            return Ok(());
        }
        // Where a text keeps the whole list, an odd item is null and does not cost the others.
        let has_text = self.is_inferred || node.has_text;
        let fits = |items: &Vec<&RawValue>, item: &ValueType| {
            let first = if matches!(item, ValueType::List(_)) { '[' } else { '{' };
            items.iter().all(|item| item.get().starts_with(first) || is_blank(item.get().as_bytes()))
                || node.later_text.is_some()
                || has_text && items.iter().any(|item| item.get().starts_with(first))
        };
        match ty {
            _ if is_blank(json) => {}
            ValueType::List(item) if json.starts_with(b"{") && fields[node.field].takes_lone_object => {
                return self.list(node, item, std::iter::once(json), fields);
            }
            ValueType::List(item) => match list_items(json).filter(|items| fits(items, item)) {
                Some(items) => return self.list(node, item, items.into_iter().map(|it| it.get().as_bytes()), fields),
                None => self.misfit(node, ty)?,
            },
            _ => match object_members(json) {
                Some(members) if *ty == ValueType::Map => return self.map(node, members, fields),
                Some(members) => return self.object(node, &members, fields),
                None => refuse_array(node, json, fields).and_then(|()| self.misfit(node, ty))?,
            },
        }
        self.write_all(node, b"null");
        Ok(())
    }

    fn list<'j>(
        &mut self,
        node: &Node,
        item: &ValueType,
        items: impl Iterator<Item = &'j [u8]>,
        fields: &[FieldReader],
    ) -> Done {
        self.write_all(node, b"[");
        for (place, json) in items.enumerate() {
            self.write_all(node, if place == 0 { b"" } else { b"," });
            self.shred(node, item, json, fields)?;
        }
        self.write_all(node, b"]");
        Ok(())
    }

    fn map(&mut self, node: &Node, mut entries: Vec<Entry<'_>>, fields: &[FieldReader]) -> Done {
        let [keys, values @ Node { ty: ValueType::List(item), .. }] = &node.members[..] else { return Ok(()) };
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        if let Some(twice) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err((node.field, format!("the key `{}` is there twice", twice[0].0).into()));
        }
        self.write(node.field, b"true");
        let names = Vec::from_iter(entries.iter().map(|(key, _)| key));
        serde_json::to_writer(&mut self.cells[keys.field], &names).ok();
        self.list(values, item, entries.iter().map(|(_, value)| value.get().as_bytes()), fields)
    }

    fn object(&mut self, node: &Node, entries: &[Entry<'_>], fields: &[FieldReader]) -> Done {
        self.write(node.field, b"true");
        let (mut is_read, was_kept) = (vec![false; entries.len()], self.is_kept);
        let mut idle_texts = Vec::new();
        for inner in &node.members {
            let key = match (&inner.exported, &inner.keys[..]) {
                (Some(name), _) if !self.is_inferred || entries.iter().any(|(key, _)| key == name) => name,
                (_, [key]) => key,
                _ => return Err((inner.field, "@source cannot join values inside a list, a map or a cell".into())),
            };
            let mut exact = entries.iter().enumerate().filter(|(_, (name, _))| name == key);
            let place = exact.next().map(|(place, _)| place);
            if exact.next().is_some() {
                return Err((inner.field, format!("the key `{key}` is there twice").into()));
            }
            place.into_iter().for_each(|place| is_read[place] = true);
            // An inferred type has a field for each spelling.
            let is_owned = |name: &str| self.is_inferred || node.members.iter().any(|it| it.keys == [name]);
            let found = place.map(|place| entries[place].1).or_else(|| find(entries, key, &is_owned));
            self.is_kept = was_kept || inner.has_text;
            let json = found.filter(|_| !idle_texts.contains(&inner.field)).map_or("null", RawValue::get);
            idle_texts.extend(self.shred_beside_text(inner, json.as_bytes(), fields)?);
        }
        self.is_kept = was_kept;
        let is_lost = |(entry, is_read): (&Entry<'_>, bool)| !is_read && entry.1.get() != "null";
        if !self.is_inferred && !was_kept && self.unread.len() < MOST_UNREAD {
            let is_found = |name: &str| {
                let mut keys = node.members.iter().flat_map(|it| it.keys.iter().chain(&it.exported));
                keys.any(|key| are_alike(name, key) || outer_paths(key).any(|path| are_alike(name, path)))
            };
            for ((name, _), _) in entries.iter().zip(is_read.iter().copied()).filter(|&it| is_lost(it)) {
                let is_known = self.unread.iter().any(|(field, known)| *field == node.field && known == name);
                if self.unread.len() < MOST_UNREAD && !is_known && !is_found(name) {
                    self.unread.insert((node.field, name.to_string()));
                }
            }
        }
        let has_misfit = self.is_inferred && entries.iter().zip(is_read).any(is_lost);
        self.lacks_field |= has_misfit && !(was_kept && self.is_full);
        self.has_misfit |= has_misfit;
        Ok(())
    }
}

/// Null, or text that stands for it where no text can be.
fn is_blank(json: &[u8]) -> bool {
    !json.starts_with(b"{") && !json.starts_with(b"[") && with_cell(json, |cell| is_null(cell.bytes))
}

/// Rules that read an object would pass over like objects in an array in its place.
fn refuse_array(node: &Node, json: &[u8], fields: &[FieldReader]) -> Done {
    let items = list_items(json).unwrap_or_default().into_iter();
    let mut entries = items.filter_map(|item| object_members(item.get().as_bytes())).flatten();
    let has_objects = entries.any(|(key, _)| node.members.iter().any(|member| member.keys == [&*key]));
    if has_objects && fields[node.field].parser.refuses_arrays {
        return Err((node.field, Outgrown::Array.into()));
    }
    Ok(())
}

/// By a name that is only like the key, or by a path.
fn find<'j>(entries: &[Entry<'j>], key: &str, is_owned: &dyn Fn(&str) -> bool) -> Option<&'j RawValue> {
    let alike = entries.iter().find(|(name, _)| are_alike(name, key) && !is_owned(name));
    alike.map(|(_, value)| *value).or_else(|| {
        let (first, rest) = key.split_once('.')?;
        let (_, outer) = entries.iter().find(|(name, _)| are_alike(name, first))?;
        find(&object_members(outer.get().as_bytes())?, rest, &|_| false)
    })
}
