//! The report, and how it prints.

use std::fmt;

use serde::{Serialize, Serializer};
use whilst_storage::model::Value;

use super::text::{as_json, shortened, shown};
use crate::table::printable;
use crate::value::json::Shown;
use crate::{Match, Record, Timestamp};

/// Why rules fired or did not, to print or to serialize. See [`Store::why`](crate::Store::why).
///
/// It serializes as `{"rules":[{"rule":…,"verdict":…,"matched":…,"at_least":…,"pending":…,…}]}`. The verdict is `fired`,
/// `pending` or `not fired`, and `at_least` says that counting was stopped. The rest may change.
#[derive(Debug, Clone, Serialize)]
pub struct Why {
    pub(super) rules: Vec<Answer>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Answer {
    pub rule: String,
    pub verdict: &'static str,
    pub matched: u64,
    pub at_least: bool,
    pub pending: u64,
    pub summary: String,
    pub matches: Vec<Story>,
    /// One for each branch, and each pattern that can bind the event that is asked about.
    pub ways: Vec<Way>,
    pub notes: Vec<Finding>,
}

/// One match, condition by condition.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Story {
    pub r#match: Match,
    pub pending: bool,
    pub parts: Vec<Part>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Part {
    /// `event`, `fact`, `absent`, `present`, `aggregate` or `item`.
    pub kind: &'static str,
    pub line: usize,
    pub condition: String,
    /// An aggregate's keys and results, or the item of a list.
    pub values: Vec<(String, Whole)>,
    pub says: Vec<String>,
    pub spans: Vec<Stretch>,
    pub events: Vec<Seen>,
}

/// A value that is cut short only where it is printed.
#[derive(Debug, Clone)]
pub(super) struct Whole(pub Value);

impl Serialize for Whole {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Shown(&self.0).serialize(serializer)
    }
}

/// The time in which a pattern accepts events. An end that is `None` is open.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Stretch {
    pub r#type: String,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub text: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Way {
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Step {
    /// None for what the question adds.
    pub line: Option<usize>,
    pub depth: usize,
    pub text: String,
    /// None if it was not counted.
    pub count: Option<u64>,
    pub unit: &'static str,
    pub at_least: bool,
    pub pending: u64,
    /// Whether the matches fall to zero here.
    pub stops: bool,
}

#[derive(Debug, Clone, Serialize)]
pub(super) struct Finding {
    pub text: String,
    pub events: Vec<Seen>,
}

impl From<String> for Finding {
    fn from(text: String) -> Self {
        Finding { text, events: Vec::new() }
    }
}

/// An event or a fact.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Seen {
    /// Such as `Order @seq 2`.
    pub name: String,
    pub r#type: String,
    pub variable: Option<String>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    /// The fields but for the timestamp, as `id=2 customer="Bruno"`.
    pub fields: String,
    pub record: Record,
}

impl Seen {
    pub fn of(value: &Value, variable: Option<String>) -> Option<Seen> {
        let Value::Record(row) = value else { return None };
        let def = &row.def;
        let fields = def.fields.iter().zip(&row.fields).enumerate().filter(|(index, _)| def.timestamp != Some(*index));
        let fields = fields.map(|(_, (field, value))| format!("{}={}", field.name, as_json(value)));
        Some(Seen {
            name: row.seq.map_or_else(|| format!("an inserted {}", def.name), |seq| format!("{} @seq {seq}", def.name)),
            r#type: def.name.clone(),
            variable,
            start: row.interval.map(|(start, _)| Timestamp(start)),
            end: row.interval.map(|(_, end)| Timestamp(end)),
            fields: fields.collect::<Vec<_>>().join(" "),
            record: Record::new((**row).clone()),
        })
    }

    pub fn label(&self) -> &str {
        self.variable.as_deref().unwrap_or(&self.name)
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.variable.iter().try_for_each(|variable| write!(f, "{variable} is "))?;
        f.write_str(&self.name)?;
        match self.start.zip(self.end) {
            Some((start, end)) if start < end => write!(f, " from {start} to {end}")?,
            Some((start, _)) => write!(f, " at {start}")?,
            None => {}
        }
        if self.fields.is_empty() { Ok(()) } else { write!(f, ": {}", self.fields) }
    }
}

impl Story {
    fn write(&self, lines: &mut Vec<String>) {
        let found = &self.r#match;
        lines.push(match found.id() {
            _ if self.pending => format!("Still pending until {}", found.at()),
            Some(id) => {
                format!(
                    "Match {id}, at {}{}",
                    found.at(),
                    if found.is_late() { ", found after a late event" } else { "" }
                )
            }
            None => format!("Match at {}", found.at()),
        });
        for part in &self.parts {
            lines.push(format!("  {:>4}  {}", part.line, shortened(part.condition.clone())));
            let named = Vec::from_iter(part.values.iter().map(|(name, value)| format!("{name} = {}", shown(&value.0))));
            let so_far = if self.pending { " so far" } else { "" };
            lines.extend((!named.is_empty()).then(|| format!("          {}{so_far}", named.join(", "))));
            lines.extend(part.says.iter().map(|text| format!("          {text}")));
            lines.extend(part.events.iter().map(|event| format!("          {event}")));
        }
    }
}

impl Way {
    fn write(&self, lines: &mut Vec<String>) {
        let left = |step: &Step| match step.count {
            Some(count) => format!("{}{count}", if step.at_least { "at least " } else { "" }),
            None => String::new(),
        };
        let width = self.steps.iter().map(|step| left(step).len()).max().unwrap_or(0).max(4);
        lines.push(format!("  line  {:>width$} {:7}  after", "left", ""));
        for step in &self.steps {
            let line = step.line.map(|line| line.to_string()).unwrap_or_default();
            let pending = if step.pending > 0 { format!("  ({} pending)", step.pending) } else { String::new() };
            let (indent, mark) = ("  ".repeat(step.depth), if step.stops { "  <- none left" } else { "" });
            lines.push(format!(
                "  {line:>4}  {:>width$} {:7}  {indent}{}{pending}{mark}",
                left(step),
                step.unit,
                step.text
            ));
        }
        self.findings.iter().for_each(|finding| finding.write(lines));
    }
}

impl Finding {
    fn write(&self, lines: &mut Vec<String>) {
        lines.extend([String::new(), self.text.clone()]);
        lines.extend(self.events.iter().map(|event| format!("  {event}")));
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for answer in &self.rules {
            lines.extend([String::new(), answer.summary.clone()]);
            for story in &answer.matches {
                lines.push(String::new());
                story.write(&mut lines);
            }
            for (index, way) in answer.ways.iter().enumerate() {
                lines.push(String::new());
                lines.extend((answer.ways.len() > 1).then(|| format!("Way {} of {}", index + 1, answer.ways.len())));
                way.write(&mut lines);
            }
            answer.notes.iter().for_each(|note| note.write(&mut lines));
        }
        f.write_str(&lines.iter().skip(1).map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}
