//! The apostrophe with which an export keeps text from being a formula in a spreadsheet.

/// Whether a CSV export must put an apostrophe before this text, which reading the export takes off again.
///
/// Apostrophes before such text are passed over, so that adding one can always be undone.
pub fn looks_like_formula(text: &[u8]) -> bool {
    // East Asian spreadsheets take the wide signs too.
    const SIGNS: [&str; 11] = ["=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠"];
    let rest = &text[text.iter().take_while(|byte| matches!(byte, b'\'' | b' ')).count()..];
    text != b"-Infinity" && SIGNS.iter().any(|sign| rest.starts_with(sign.as_bytes()))
}

/// The text of a cell without the apostrophe that kept it from being a formula.
pub fn unguard(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"'").filter(|rest| looks_like_formula(text) && !rest.is_empty()).unwrap_or(text)
}
