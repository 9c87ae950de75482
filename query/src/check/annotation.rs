//! The annotations of a type and of its fields.

use whilst_storage::model::{Arrives, Extent, Field, FieldType, Role, TypeDef};

use super::findings::{Checked, Findings, wrong_regex};
use super::java_names::getter;
use crate::diagnostic::{Diagnostic, near_miss};
use crate::functions::{compile_extract, parse_zone};
use crate::syntax::ast::{Annotation, Argument, Name};
use crate::syntax::{UNITS, parse_duration, unsupported};

const OF_TYPES: [&str; 7] = ["role", "timestamp", "duration", "end", "arrives", "longest", "expires"];
const OF_FIELDS: [&str; 9] = ["key", "text", "unit", "source", "format", "zone", "null", "extract", "compute"];
/// These are about a field's text, which a computed field does not have.
const OF_TEXT: [&str; 5] = ["source", "format", "zone", "null", "extract"];
/// Drools has these, and they ask for nothing that is not so already.
const HARMLESS: [&str; 4] = ["propertyreactive", "propertychangesupport", "typesafe", "serialversionuid"];

/// Gives `@expires`, which belongs to the rule file and not to the type.
pub fn annotate_type(def: &mut TypeDef, annotations: &[&Annotation], findings: &mut Findings) -> Checked<Option<i64>> {
    let mut expires = None;
    let mut seen: Vec<(String, &Annotation)> = Vec::new();
    for &annotation in annotations {
        let word = annotation.name.text.to_ascii_lowercase();
        match word.as_str() {
            "role" => def.role = choice(annotation, [("event", Role::Event), ("fact", Role::Fact)])?,
            "timestamp" => def.timestamp = Some(time_field(def, annotation, true)?),
            "duration" => def.extent = Extent::Duration(time_field(def, annotation, false)?),
            "end" => def.extent = Extent::End(time_field(def, annotation, true)?),
            "arrives" => def.arrives = choice(annotation, [("start", Arrives::Start), ("end", Arrives::End)])?,
            "longest" => def.longest = Some(length(only(annotation)?)?),
            "expires" => expires = Some(expiry(annotation)?),
            _ => {
                stray(
                    annotation,
                    &word,
                    (&OF_FIELDS, "put it after the type of the field that it is about"),
                    findings,
                )?;
                continue;
            }
        }
        admit(&mut seen, word, annotation, &def.name, |one, other| (one, other) == ("duration", "end"))?;
    }
    match seen.iter().find(|(word, _)| !def.is_event() && !matches!(word.as_str(), "role" | "timestamp")) {
        Some((word, annotation)) => {
            Err(Diagnostic::error(annotation.span, format!("`@{word}` is for events, and {} is a fact type", def.name))
                .with_help("add `@role( event )`"))
        }
        None => Ok(expires),
    }
}

pub fn annotate_field(field: &mut Field, annotations: &[&Annotation], findings: &mut Findings) -> Checked<()> {
    let item = field.ty.item();
    let is_time = matches!(item, FieldType::Date | FieldType::Long | FieldType::Double);
    let (is_text, is_date) = (field.ty == FieldType::String, *item == FieldType::Date);
    let reading = &mut field.reading;
    let mut seen: Vec<(String, &Annotation)> = Vec::new();
    for &annotation in annotations {
        let word = annotation.name.text.to_ascii_lowercase();
        let misplaced = |what: &str| {
            Err(Diagnostic::error(annotation.span, format!("`@{word}` is for a field that is {what}"))
                .with_help(format!("change the type of `{}`, or remove the annotation", field.name)))
        };
        match word.as_str() {
            "key" if matches!(field.ty, FieldType::List(_) | FieldType::Map) => {
                return misplaced("not a list or a map");
            }
            "compute" if field.ty.has_members() => return misplaced("a plain value"),
            "text" if !is_text => return misplaced("a String"),
            "unit" if !is_time => return misplaced("a number or a Date"),
            "format" | "zone" if !is_date => return misplaced("a Date"),
            "key" | "text" if !annotation.arguments.is_empty() => {
                return Err(Diagnostic::error(annotation.span, format!("`@{word}` takes no value"))
                    .with_help(format!("write `@{word}`, or leave it out")));
            }
            "key" => field.key = true,
            "text" => field.text = true,
            "unit" => field.unit = Some(choice(annotation, UNITS)?),
            "source" => reading.source = several(annotation)?,
            "null" => {
                let more: Vec<_> = several(annotation)?.into_iter().filter(|it| !reading.nulls.contains(it)).collect();
                reading.nulls.extend(more);
            }
            "format" if only(annotation)?.text.is_empty() => reading.format = Some(String::new()),
            "zone" if only(annotation)?.text.is_empty() => reading.zone = Some(String::new()),
            "format" => reading.format = Some(date_format(only(annotation)?)?),
            "zone" => {
                let zone = only(annotation)?;
                zone_named(zone)?;
                reading.zone = Some(zone.text.clone());
            }
            "extract" => reading.extract = Some(extraction(only(annotation)?, findings)?),
            "compute" => reading.compute = Some(only(annotation)?.text.clone()),
            _ => {
                stray(annotation, &word, (&OF_TYPES, "put it before the first field"), findings)?;
                continue;
            }
        }
        let rules_out = |one: &str, other: &str| one == "compute" && OF_TEXT.contains(&other);
        admit(&mut seen, word, annotation, &field.name, rules_out)?;
    }
    Ok(())
}

/// Refuses an annotation that would undo an earlier one. The same one may come again, as may any `@null`.
fn admit<'a>(
    seen: &mut Vec<(String, &'a Annotation)>,
    word: String,
    annotation: &'a Annotation,
    owner: &str,
    rules_out: impl Fn(&str, &str) -> bool,
) -> Checked<()> {
    match seen.iter().find(|(other, _)| *other == word || rules_out(other, &word) || rules_out(&word, other)) {
        Some((other, earlier)) if *other != word || (word != "null" && !values(earlier).eq(values(annotation))) => {
            return Err(Diagnostic::error(annotation.span, format!("{owner} already has `@{other}`"))
                .clashing_with(earlier.span)
                .with_help("keep one of the two"));
        }
        Some(_) => {}
        None => seen.push((word, annotation)),
    }
    Ok(())
}

pub fn zone_named(name: &Name) -> Checked<jiff::tz::TimeZone> {
    parse_zone(&name.text).map_err(|message| {
        Diagnostic::error(name.span, message)
            .with_help("give a name such as \"Europe/Berlin\", or an offset: \"+02:00\"")
    })
}

/// An annotation that means nothing where it stands. Drools takes any as metadata, so only a likely slip is an error.
fn stray(
    annotation: &Annotation,
    word: &str,
    (elsewhere, help): (&[&str], &str),
    findings: &mut Findings,
) -> Checked<()> {
    let (span, written) = (annotation.span, &annotation.name.text);
    if elsewhere.contains(&word) {
        return Err(Diagnostic::error(span, format!("`@{written}` cannot stand here")).with_help(help));
    }
    match word {
        "classreactive" => {
            return Err(unsupported(span, "`@classReactive`", "a rule reacts to the fields that it reads"));
        }
        "position" => return Err(unsupported(span, "`@position`", "declare the fields in the order that `new` takes")),
        _ if HARMLESS.contains(&word) => return Ok(()),
        _ => {}
    }
    if let Some(ours) = near_miss(word, OF_TYPES.into_iter().chain(OF_FIELDS)) {
        return Err(Diagnostic::error(span, format!("there is no annotation `@{written}`"))
            .with_help(format!("did you mean `@{ours}`?")));
    }
    findings.warnings.push(annotation.has_no_effect());
    Ok(())
}

fn values(annotation: &Annotation) -> impl Iterator<Item = &String> {
    annotation.arguments.iter().map(|argument| &argument.value.text)
}

/// Java calls the one argument of an annotation `value`. No other name means anything.
fn unnamed<'a>(annotation: &Annotation, argument: &'a Argument) -> Checked<&'a Name> {
    match argument.key.as_deref() {
        None | Some("value") => Ok(&argument.value),
        Some(key) => {
            Err(Diagnostic::error(annotation.span, format!("`@{}` has no option `{key}`", annotation.name.text))
                .with_help(format!("leave out `{key} =`")))
        }
    }
}

fn only(annotation: &Annotation) -> Checked<&Name> {
    match annotation.arguments.as_slice() {
        [argument] => unnamed(annotation, argument),
        _ => Err(Diagnostic::error(annotation.span, format!("`@{}` takes one value", annotation.name.text))),
    }
}

fn several(annotation: &Annotation) -> Checked<Vec<String>> {
    if annotation.arguments.is_empty() {
        return Err(Diagnostic::error(annotation.span, format!("`@{}` needs a value", annotation.name.text)));
    }
    annotation.arguments.iter().map(|argument| Ok(unnamed(annotation, argument)?.text.clone())).collect()
}

/// Java spells `event` as `Role.Type.EVENT`.
fn choice<T: Copy, const N: usize>(annotation: &Annotation, options: [(&str, T); N]) -> Checked<T> {
    let value = only(annotation)?;
    let word = value.text.rsplit('.').next().unwrap_or_default();
    options.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, chosen)| *chosen).ok_or_else(|| {
        Diagnostic::error(value.span, format!("`@{}` cannot be `{}`", annotation.name.text, value.text))
            .with_help(format!("write one of: {}", options.map(|(name, _)| name).join(", ")))
    })
}

fn time_field(def: &TypeDef, annotation: &Annotation, may_be_date: bool) -> Checked<usize> {
    let name = only(annotation)?;
    let wanted = if may_be_date { "Date" } else { "long" };
    if let (false, Ok(nanos)) = (may_be_date, parse_duration(&name.text)) {
        let help = format!("name a field that holds it, such as `length : long @compute( {} )`", nanos / 1_000_000);
        return Err(unsupported(name.span, "a constant `@duration`", &help));
    }
    // Java gives a date's milliseconds, and a field's value, through getters.
    let bare = name.text.replace(char::is_whitespace, "");
    let of_date = [".getTime()", ".time", ".toEpochMilli()"].iter().find_map(|getter| bare.strip_suffix(getter));
    let field = |name: &str| getter(def, name.strip_suffix("()").unwrap_or(name));
    let of_date = of_date.and_then(field).filter(|&index| def.fields[index].ty == FieldType::Date);
    let Some(index) = def.field_index(&name.text).or_else(|| field(&bare)).or(of_date) else {
        return Err(Diagnostic::error(name.span, format!("{} has no field `{}`", def.name, name.text))
            .suggest(&name.text, def.fields.iter().map(|field| field.name.as_str()))
            .or_help(format!("`@{}` names a field of type {wanted} in this block", annotation.name.text)));
    };
    match def.fields[index].ty {
        FieldType::Long | FieldType::Double => Ok(index),
        FieldType::Date if may_be_date => Ok(index),
        FieldType::Date => Err(Diagnostic::error(name.span, format!("`{}` is a Date, and not a length", name.text))
            .with_help(format!("write `@end( {} )`", name.text))),
        _ => Err(Diagnostic::error(name.span, format!("`{}` cannot hold a time", name.text))
            .with_help(format!("declare it as `{} : {wanted}`", name.text))),
    }
}

fn length(value: &Name) -> Checked<i64> {
    match parse_duration(&value.text) {
        Ok(nanos) if nanos < 0 => Err(Diagnostic::error(value.span, "this duration cannot be negative")),
        other => other.map_err(|message| Diagnostic::error(value.span, message)),
    }
}

fn expiry(annotation: &Annotation) -> Checked<i64> {
    let (policies, lengths): (Vec<_>, Vec<_>) =
        annotation.arguments.iter().partition(|argument| argument.key.as_deref() == Some("policy"));
    if let Some(soft) = policies.iter().find(|policy| !policy.value.text.ends_with("TIME_HARD")) {
        let help = "remove `@expires`: an event is dropped anyway once no rule can use it";
        return Err(unsupported(soft.value.span, &format!("`policy = {}`", soft.value.text), help));
    }
    match lengths.as_slice() {
        [argument] => length(unnamed(annotation, argument)?),
        _ => Err(Diagnostic::error(annotation.span, "`@expires` takes one duration, as in `@expires( 1h )`")),
    }
}

fn date_format(format: &Name) -> Checked<String> {
    if !format.text.contains('%') {
        return Err(Diagnostic::error(format.span, "a format is spelled as in strftime")
            .with_help("for example, \"%d/%m/%Y %H:%M:%S\""));
    }
    Ok(format.text.clone())
}

fn extraction(pattern: &Name, findings: &mut Findings) -> Checked<String> {
    let (regex, is_large) = compile_extract(&pattern.text).map_err(|reason| wrong_regex(pattern.span, &reason))?;
    findings.count_regex(is_large, pattern.span)?;
    if regex.captures_len() == 1 {
        return Err(Diagnostic::error(pattern.span, "this regular expression captures nothing")
            .with_help("put brackets around the part to keep, as in \"user=(\\\\w+)\""));
    }
    Ok(pattern.text.clone())
}
