//! The report of the time analysis.

use std::fmt;

use serde::{Serialize, Serializer};
use whilst_query::RuleReport;
use whilst_storage::model::DEFAULT_STREAM;

use whilst_query::check::show_duration;

use super::source::Source;

/// What the time analysis found, to print or to serialize. See [`Rules::explain`](crate::Rules::explain).
///
/// It serializes as `{"rules":[{"name":…,"distances":[[[lo,hi],…],…],…}]}`. Row i, column j of `distances` bounds the
/// start of pattern j less the start of pattern i, in milliseconds, with null for unbounded. The rest may change.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    rules: Vec<ExplainedRule>,
}

#[derive(Debug, Clone, Serialize)]
struct ExplainedRule {
    name: String,
    distances: Vec<Vec<[Option<Length>; 2]>>,
    patterns: Vec<ExplainedPattern>,
    delay: Option<Length>,
    lookback: Option<Length>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unbounded_because: Option<String>,
    plan: Vec<String>,
    /// Of the monitor's rule of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    matches: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state_bytes: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
struct ExplainedPattern {
    r#type: String,
    stream: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    line: usize,
    kept: String,
    because: String,
}

/// Nanoseconds, serialized as milliseconds.
#[derive(Debug, Clone, Copy)]
struct Length(i64);

impl Serialize for Length {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1_000_000 {
            0 => serializer.serialize_i64(self.0 / 1_000_000),
            _ => serializer.serialize_f64(self.0 as f64 / 1e6),
        }
    }
}

fn text(length: Option<Length>, unbounded: &str) -> String {
    length.map_or_else(|| unbounded.to_owned(), |length| show_duration(length.0))
}

impl Explanation {
    pub(super) fn new(reports: &[RuleReport], source: &Source) -> Self {
        Explanation { rules: reports.iter().map(|report| ExplainedRule::new(report, source)).collect() }
    }

    /// `counts` gives a rule's matches and the bytes of its state.
    pub(crate) fn with_counts(mut self, counts: impl Fn(&str) -> (Option<u64>, Option<u64>)) -> Self {
        self.rules.iter_mut().for_each(|rule| (rule.matches, rule.state_bytes) = counts(&rule.name));
        self
    }
}

impl ExplainedRule {
    fn new(report: &RuleReport, source: &Source) -> Self {
        let bounds = |&(low, high): &(Option<i64>, Option<i64>)| [low.map(Length), high.map(Length)];
        let patterns = report.patterns.iter().map(|pattern| ExplainedPattern {
            r#type: pattern.type_name.clone(),
            stream: pattern.stream.to_string(),
            file: source.file(pattern.span).map(str::to_owned),
            line: source.line(pattern.span),
            kept: pattern.kept.clone(),
            because: pattern.because.clone(),
        });
        ExplainedRule {
            name: report.name.to_string(),
            distances: report.distances.iter().map(|row| row.iter().map(bounds).collect()).collect(),
            patterns: patterns.collect(),
            delay: report.delay.map(Length),
            lookback: report.lookback.map(Length),
            unbounded_because: report.unbounded_because.clone(),
            plan: report.plan.clone(),
            matches: None,
            state_bytes: None,
        }
    }

    fn write_distances(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            self.patterns.iter().enumerate().map(|(index, pattern)| format!("{} {}", index + 1, pattern.r#type));
        let mut table = vec![std::iter::once(String::new()).chain(names.clone()).collect::<Vec<_>>()];
        for (name, row) in names.zip(&self.distances) {
            let cells = row.iter().map(|&[low, high]| format!("[{}, {}]", text(low, "-*"), text(high, "*")));
            table.push(std::iter::once(name).chain(cells).collect());
        }
        writeln!(f, "  distances (start of column - start of row):")?;
        crate::table::write(f, "    ", &table)
    }
}

impl fmt::Display for ExplainedRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.name)?;
        writeln!(f, "  delay: {}", text(self.delay, "unbounded"))?;
        let because = self.unbounded_because.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        writeln!(f, "  lookback: {}{because}", text(self.lookback, "unbounded"))?;
        self.matches.iter().try_for_each(|matches| writeln!(f, "  matches: {matches}"))?;
        self.state_bytes.iter().try_for_each(|&bytes| writeln!(f, "  state: {}", crate::table::size_text(bytes)))?;
        if !self.patterns.is_empty() {
            writeln!(f, "  kept:")?;
        }
        for (index, ExplainedPattern { r#type, stream, file, line, kept, because }) in self.patterns.iter().enumerate()
        {
            let from = if stream == DEFAULT_STREAM { String::new() } else { format!(" from {stream:?}") };
            let file = file.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
            writeln!(f, "    {} {type}{from}{file}, line {line}: {kept} ({because})", index + 1)?;
        }
        if self.patterns.len() > 1 {
            self.write_distances(f)?;
        }
        writeln!(f, "  plan:")?;
        self.plan.iter().try_for_each(|line| writeln!(f, "    {line}"))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<String> = self.rules.iter().map(ExplainedRule::to_string).collect();
        f.write_str(rules.join("\n").trim_end())
    }
}
