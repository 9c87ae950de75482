//! Spells a query as SQL.

use std::fmt::{self, Display, Formatter};

use super::model::*;
use crate::model::{SECOND, Time, Value};

fn join(items: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(between)
}

fn interval(length: Time) -> String {
    let seconds = format!("{}.{:09}", length / SECOND, length % SECOND);
    format!("INTERVAL '{}' SECOND", seconds.trim_end_matches('0').trim_end_matches('.'))
}

/// A line with these items, if there are any.
fn clause(f: &mut Formatter, words: &str, items: impl IntoIterator<Item = impl ToString>) -> fmt::Result {
    let items = join(items, ", ");
    if items.is_empty() { Ok(()) } else { writeln!(f, "    {words} {items}") }
}

impl Display for Query {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let measures = join(self.measures.iter().map(|(number, _)| Term::Measure(*number)), ", ");
        let columns = if self.selects_measures { &measures } else { "*" };
        writeln!(f, "SELECT {columns} FROM {} MATCH_RECOGNIZE (", self.of.name)?;
        clause(f, "PARTITION BY", self.partition.iter().map(|field| field.name()))?;
        clause(f, "ORDER BY", ["ts"])?;
        clause(f, "MEASURES", self.measures.iter().map(|(number, term)| format!("{term} AS m{number}")))?;
        match self.rows {
            PerMatch::One => {}
            PerMatch::All => writeln!(f, "    ALL ROWS PER MATCH")?,
            PerMatch::AllButEmpty => writeln!(f, "    ALL ROWS PER MATCH OMIT EMPTY MATCHES")?,
            PerMatch::AllWithUnmatched => writeln!(f, "    ALL ROWS PER MATCH WITH UNMATCHED ROWS")?,
        }
        match self.skip {
            Skip::PastLast => {}
            Skip::ToNext => writeln!(f, "    AFTER MATCH SKIP TO NEXT ROW")?,
            Skip::To(end, label) => writeln!(f, "    AFTER MATCH SKIP TO {end} {label}")?,
        }
        writeln!(f, "    PATTERN ({})", self.pattern)?;
        clause(f, "WITHIN", self.within.map(interval))?;
        clause(f, "SUBSET", self.subsets.iter().map(|(name, members)| format!("{name} = ({})", join(members, ", "))))?;
        clause(f, "DEFINE", self.defines.iter().map(|(label, test)| format!("{label} AS {test}")))?;
        writeln!(f, "){}", self.filter.as_ref().map(|test| format!(" WHERE {test}")).unwrap_or_default())
    }
}

impl Display for End {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(if *self == End::First { "FIRST" } else { "LAST" })
    }
}

impl Display for Part {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Part::Row(label) => write!(f, "{label}"),
            Part::Anchor(end) => f.write_str(if *end == End::First { "^" } else { "$" }),
            Part::Sequence(parts) => f.write_str(&join(parts, " ")),
            Part::Either(parts) => write!(f, "({})", join(parts, " | ")),
            Part::Permute(parts) => write!(f, "PERMUTE({})", join(parts, ", ")),
            Part::Excluded(part) => write!(f, "{{- {part} -}}"),
            Part::Repeat(part, turns) => match **part {
                Part::Sequence(_) | Part::Repeat(..) => write!(f, "({part}){turns}"),
                _ => write!(f, "{part}{turns}"),
            },
        }
    }
}

impl Display for Turns {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.least, self.most) {
            (0, None) => f.write_str("*"),
            (1, None) => f.write_str("+"),
            (0, Some(1)) => f.write_str("?"),
            (0, Some(most)) => write!(f, "{{,{most}}}"),
            (least, None) => write!(f, "{{{least},}}"),
            (least, Some(most)) if least == most => write!(f, "{{{least}}}"),
            (least, Some(most)) => write!(f, "{{{least},{most}}}"),
        }?;
        f.write_str(if self.is_greedy { "" } else { "?" })
    }
}

impl Rows {
    fn prefix(self) -> String {
        self.of.map(|label| format!("{label}.")).unwrap_or_default()
    }

    fn semantics(self) -> &'static str {
        if self.is_final { "FINAL " } else { "" }
    }
}

impl Term {
    /// Inside an aggregate, each field has the prefix of its rows.
    fn spelt(&self, prefix: &str) -> String {
        match self {
            Term::Literal(Value::Text(text)) => format!("'{text}'"),
            Term::Literal(value) => value.json().to_string().to_uppercase(),
            Term::Interval(length) => interval(*length),
            Term::Field(field) => format!("{prefix}{}", field.name()),
            Term::Measure(number) => format!("m{number}"),
            Term::MatchNumber => "MATCH_NUMBER()".to_owned(),
            Term::Classifier(of) => format!("CLASSIFIER({})", join(of, "")),
            Term::Aggregate(function, rows, term) => {
                let operand = term.as_ref().map_or(rows.prefix() + "*", |term| term.spelt(&rows.prefix()));
                format!("{}{function}({operand})", rows.semantics())
            }
            Term::Read(Place { rows, end, inward, onward }, field) => {
                let read = rows.prefix() + field.name();
                let read = match (end, inward, rows.is_final) {
                    (End::Last, 0, false) => read,
                    (_, 0, _) => format!("{}{end}({read})", rows.semantics()),
                    _ => format!("{}{end}({read}, {inward})", rows.semantics()),
                };
                match (if *onward < 0 { "PREV" } else { "NEXT" }, onward.abs()) {
                    (_, 0) => read,
                    (function, 1) => format!("{function}({read})"),
                    (function, by) => format!("{function}({read}, {by})"),
                }
            }
            Term::Apply(name, operands) => {
                match (*name, &Vec::from_iter(operands.iter().map(|operand| operand.spelt(prefix)))[..]) {
                    ("ABS" | "COALESCE", operands) => format!("{name}({})", operands.join(", ")),
                    ("NOT", [test]) => format!("(NOT {test})"),
                    ("IS NULL" | "IS NOT NULL", [value]) => format!("({value} {name})"),
                    ("IN", [value, list @ ..]) => format!("({value} IN ({}))", list.join(", ")),
                    ("BETWEEN", [value, low, high]) => format!("({value} BETWEEN {low} AND {high})"),
                    ("CASE", [test, then, otherwise]) => format!("CASE WHEN {test} THEN {then} ELSE {otherwise} END"),
                    (_, operands) => format!("({})", operands.join(&format!(" {name} "))),
                }
            }
        }
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.spelt(""))
    }
}
