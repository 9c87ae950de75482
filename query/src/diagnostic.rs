//! Errors and warnings that point into rule text.

use std::num::NonZeroU32;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A range of bytes in the rule text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// The number of its file, given where each file after the first begins.
    pub(crate) fn file(self, starts: &[usize]) -> usize {
        starts.partition_point(|&start| start <= self.start)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    /// The text has a meaning, but not one that its author can have meant. It is refused, unless a monitor has stored it.
    Mistake,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Span,
    /// How to mend it.
    pub help: Option<String>,
    /// One more than where the [clash](Self::clashes_with) starts. Every frame of the parser holds this, so it is small.
    pub(crate) clash: Option<NonZeroU32>,
}

impl Diagnostic {
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error, message: message.into(), span, help: None, clash: None }
    }

    pub(crate) fn mistake(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Mistake, ..Diagnostic::error(span, message) }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    #[must_use]
    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    #[must_use]
    pub(crate) fn clashing_with(self, earlier: Span) -> Self {
        Diagnostic { clash: u32::try_from(earlier.start + 1).ok().and_then(NonZeroU32::new), ..self }
    }

    /// An earlier place. If that is in another file, the message goes on with " in" that file.
    pub fn clashes_with(&self) -> Option<Span> {
        self.clash.map(|clash| clash.get() as usize - 1).map(|start| Span { start, end: start })
    }

    /// Makes a mistake a mere warning, unless it is sure to be one.
    #[must_use]
    pub(crate) fn sure_if(self, is_sure: bool) -> Self {
        if is_sure { self } else { Diagnostic { severity: Severity::Warning, ..self } }
    }

    /// Adds this help unless there is some already.
    #[must_use]
    pub(crate) fn or_help(self, help: impl Into<String>) -> Self {
        if self.help.is_some() { self } else { self.with_help(help) }
    }

    /// Offers the nearest of `known` as the mend for `name`, if one is near.
    #[must_use]
    pub(crate) fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, known) {
            Some(nearest) => self.with_help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    /// The message with the lines of `source` that it points at. `origin` names the file.
    pub fn render(&self, origin: &str, source: &str) -> String {
        let level = match self.severity {
            Severity::Error | Severity::Mistake => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let (message, origin) = (printable(&self.message), printable(origin));
        let mut start = boundary(source, self.span.start);
        let mut end = boundary(source, self.span.end).max(start);
        // Only the lines around the span are drawn, so a large file costs no more than a small one.
        let mut first = source[..start].rfind('\n').map_or(0, |at| at + 1);
        if first == 0 && source.starts_with(BOM) {
            first = BOM.len_utf8();
            (start, end) = (start.max(first), end.max(first));
        }
        let last = source[end..].find('\n').map_or(source.len(), |at| end + at);
        let [before, marked, after] = [first..start, start..end, end..last].map(|part| printable(&source[part]));
        let lines = format!("{before}{marked}{after}");
        let snippet = Snippet::source(&lines)
            .line_start(1 + source[..first].matches('\n').count())
            .path(&origin)
            .annotation(AnnotationKind::Primary.span(before.len()..before.len() + marked.len()));
        let help = self.help.as_deref().map(|help| Level::HELP.message(printable(help)));
        Renderer::plain().render(&[level.primary_title(message).element(snippet).elements(help)])
    }
}

/// Sorted, and without the repeats that the branches of one rule give.
pub(crate) fn in_source_order(mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
    found.sort_by(|one, other| (one.span, &one.message).cmp(&(other.span, &other.message)));
    found.dedup();
    found
}

const BOM: char = '\u{feff}';

fn boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rev().find(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// Without the characters that a terminal would obey.
fn printable(text: &str) -> String {
    let shown = |c: char| if c.is_control() && !matches!(c, '\n' | '\t') { char::REPLACEMENT_CHARACTER } else { c };
    text.chars().filter(|&c| c != '\r').map(shown).collect()
}

/// The known name that `name` is most likely a slip for.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within((name.chars().count() / 3).max(1), name, known)
}

/// As [`nearest`], but sure enough to refuse a name that would otherwise be ignored.
pub(crate) fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    within(if name.len() < 8 { 1 } else { 2 }, name, known)
}

fn within<'a>(edits: usize, name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.replace(['_', '$'], "").to_lowercase();
    let name = plain(name);
    if name.is_empty() || name.len() > 100 {
        return None;
    }
    known
        .into_iter()
        .filter(|other| other.len() <= 100)
        .map(|other| (strsim::osa_distance(&name, &plain(other)), other))
        .filter(|(distance, _)| *distance <= edits && *distance < name.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, other)| other)
}
