//! The narrowest type that gives back every cell of a column.

use whilst::Timestamp;

use super::time_name::TimeName;
use crate::decode::cells::{Dates, Numbers, Scale, boolean, exact, is_null, list_items, object_members, with_cell};
use crate::error::shorten;
use crate::frame::{Cell, OBJECT, Spelling};
use crate::options::{DateOrder, DecimalMark};

/// A longer cell is neither a number nor a date, and trying would take long.
const LONGEST_VALUE: usize = 512;
/// How far into an array objects are followed, and how many fields they can have. Beyond that they are kept as JSON text, since
/// such keys are data and not names.
const LEVELS: usize = 12;
pub const MAX_INSIDE: usize = 256;
/// How many rows without a time look like a slip, such as a total or a row of units.
const FEW: usize = 3;
/// From 1982 to 2064, as a spreadsheet counts.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;

/// How many cells there have been of each kind. Nulls are of none.
#[derive(Debug, Default)]
struct Counts {
    values: usize,
    /// JSON strings such as `"NA"`, which count as no value.
    null_words: usize,
    /// In quotes that say that they are text.
    quoted: usize,
    booleans: usize,
    objects: usize,
    arrays: usize,
    /// Of the arrays, those that are text in a table, and so may be meant as text.
    written_arrays: usize,
    /// Of the arrays, those with an item that is no object.
    odd_arrays: usize,
    /// Dates that are not numbers.
    written: usize,
    /// JSON strings with no time of day in them.
    clockless: usize,
    numbers: usize,
    /// Of the numbers: those such as 5, those such as 5.0, and those that a double would change.
    wholes: usize,
    rounds: usize,
    inexact: usize,
    /// Of the numbers, those such as 1,200 and those such as 1.200, while their column has not shown its decimal mark.
    doubts: [usize; 2],
    /// Not numbers, but for a sign around them, as in `$12`, `12%` or `(12)`.
    amounts: usize,
    /// Of the numbers, as times.
    zeros: usize,
    epochs: usize,
    days: usize,
}

#[derive(Debug)]
pub struct Guess {
    name: TimeName,
    /// The type that the format of the input gives it.
    pub stated: Option<&'static str>,
    /// Whether its cells come from an export, which has one spelling for null and one for a date.
    pub is_exported: bool,
    counts: Counts,
    has_nan: bool,
    /// Whether false and true have been shown. `NO` alone may be Norway, and `ON` Ontario.
    truths: [bool; 2],
    /// The line of the first cell that is not a time.
    first_timeless: Option<u64>,
    /// The first cell that is neither a number nor a code, and its line.
    first_word: Option<(u64, String)>,
    /// Of the items of its arrays.
    items: Option<Box<Guess>>,
    /// Of the members of its objects, if it is inside an array. Elsewhere those are columns.
    members: Vec<(String, Guess)>,
    /// How many more levels of objects and arrays are looked into. None for a column.
    room: Option<usize>,
    numbers: Numbers,
    dates: Dates,
}

impl Guess {
    pub fn new(column: &str) -> Self {
        Guess {
            name: TimeName::of(column),
            stated: None,
            is_exported: false,
            counts: Counts::default(),
            has_nan: false,
            truths: [false; 2],
            first_timeless: None,
            first_word: None,
            items: None,
            members: Vec::new(),
            room: None,
            numbers: Numbers::default(),
            dates: Dates::default(),
        }
    }

    /// Each input writes its numbers and dates in a way of its own.
    pub fn begin_input(&mut self, numbers: Numbers, order: Option<DateOrder>) {
        (self.numbers, self.dates.calendar.order) = (numbers, order);
    }

    pub fn see_on_line(&mut self, cell: Cell<'_>, is_quoted: bool, line: u64) {
        let times =
            |guess: &Guess| guess.stated.map_or(guess.counts.written + guess.counts.numbers, |_| guess.counts.values);
        let before = times(self);
        self.see(cell, is_quoted);
        if times(self) == before {
            self.first_timeless.get_or_insert(line);
            if self.first_word.is_none() && !is_null(cell.bytes) && !exact::is_code(cell.bytes, &self.numbers) {
                self.first_word = Some((line, shorten(&String::from_utf8_lossy(cell.bytes), 40).into_owned()));
            }
        }
    }

    /// The decimal mark that its cells have shown.
    pub fn mark(&self) -> Option<DecimalMark> {
        self.numbers.mark.filter(|_| self.is_all(self.counts.numbers))
    }

    /// With the decimal mark of the other columns, `1,200` or `1.200` may turn out to be whole.
    pub fn settle(&mut self, others: Option<DecimalMark>) {
        if let Some(mark) = self.numbers.mark.or(others) {
            self.counts.wholes += std::mem::take(&mut self.counts.doubts[usize::from(mark == DecimalMark::Comma)]);
        }
    }

    /// The first cell that keeps what is mostly numbers from being a column of them, and its line.
    pub fn spoilt_as_numbers(&self) -> Option<&(u64, String)> {
        let Counts { values, numbers, amounts, quoted, .. } = self.counts;
        self.first_word.as_ref().filter(|_| quoted == 0 && 2 * (numbers + amounts) > values && self.times() == 0)
    }

    fn see(&mut self, cell: Cell<'_>, is_quoted: bool) {
        // An export to CSV writes a list as JSON.
        if self.is_exported
            && cell.spelling == Spelling::Text
            && cell.bytes.starts_with(b"[")
            && list_items(cell.bytes).is_some()
        {
            self.counts.written_arrays += 1;
            return self.see(Cell { spelling: Spelling::Json, ..cell }, false);
        }
        let bytes = cell.bytes.trim_ascii();
        if self.is_exported && cell.spelling == Spelling::JsonString && !is_exported_value(cell.bytes) {
            (self.counts.values, self.counts.quoted) = (self.counts.values + 1, self.counts.quoted + 1);
            return;
        }
        if is_null(bytes) {
            self.counts.null_words += usize::from(cell.spelling == Spelling::JsonString);
            self.has_nan |= bytes == b"NaN";
            return;
        }
        let (counts, is_json) = (&mut self.counts, cell.spelling == Spelling::Json);
        // Once many cells have been neither, nothing can make it a column of numbers or of times.
        let is_text = counts.values - counts.written - counts.numbers - counts.amounts > FEW.max(counts.values / 10);
        counts.values += 1;
        if self.stated.is_some() {
            return;
        }
        // JSON has no other way to write an infinity.
        let is_quoted = is_quoted || (cell.spelling == Spelling::JsonString && !bytes.ends_with(b"Infinity"));
        counts.quoted += usize::from(is_quoted);
        counts.clockless += usize::from(cell.spelling == Spelling::JsonString && !bytes.contains(&b':'));
        match bytes {
            [b'{', ..] if is_json => self.see_members(bytes),
            [b'[', ..] if is_json => self.see_items(bytes),
            _ if bytes.len() > LONGEST_VALUE || self.see_boolean(bytes) || is_text => {}
            _ if self.see_number(bytes, is_json) => {}
            _ if is_amount(bytes) => self.counts.amounts += 1,
            _ => self.see_date(bytes),
        }
    }

    fn see_items(&mut self, array: &[u8]) {
        self.counts.arrays += 1;
        let room = Some(self.room.map_or(LEVELS, |room| room.saturating_sub(1)));
        if self.room != Some(0) {
            let is_exported = self.is_exported;
            let items = self.items.get_or_insert_with(|| Box::new(Guess { room, is_exported, ..Guess::new("") }));
            let before = items.counts.values - items.counts.objects;
            for item in list_items(array).unwrap_or_default() {
                with_cell(item.get().as_bytes(), |cell| items.see(cell, false));
            }
            self.counts.odd_arrays += usize::from(items.counts.values - items.counts.objects > before);
        }
    }

    fn see_members(&mut self, object: &[u8]) {
        self.counts.objects += 1;
        let Some(room) = self.room.and_then(|room| room.checked_sub(1)) else { return };
        for (key, value) in object_members(object).into_iter().flatten().filter(|(_, value)| value.get() != "null") {
            let place = self.members.iter().position(|(known, _)| *known == key).unwrap_or(self.members.len());
            if place == self.members.len() && place <= MAX_INSIDE {
                self.members.push((
                    key.to_string(),
                    Guess { room: Some(room), is_exported: self.is_exported, ..Guess::new(&key) },
                ));
            }
            if let Some((_, member)) = self.members.get_mut(place) {
                with_cell(value.get().as_bytes(), |cell| member.see(cell, false));
            }
        }
    }

    fn see_boolean(&mut self, bytes: &[u8]) -> bool {
        let Some(truth) = boolean(bytes).filter(|_| bytes.len() > 1) else { return false };
        self.counts.booleans += 1;
        self.truths[usize::from(truth)] = true;
        self.truths[usize::from(!truth)] |= bytes.len() > 3;
        true
    }

    fn see_number(&mut self, bytes: &[u8], is_json: bool) -> bool {
        let mut strict = Numbers::STRICT;
        let (numbers, counts) = (if is_json { &mut strict } else { &mut self.numbers }, &mut self.counts);
        let is_plain = exact::is_plain(bytes);
        if !(is_plain || is_json) && (bytes.contains(&b':') || exact::is_code(bytes, numbers)) {
            return false;
        }
        let value = match numbers.double(bytes) {
            Ok(value) => value,
            // A cell with two readings is still a number. Reading it will ask which is meant.
            Err(reason) => {
                counts.numbers += usize::from(reason.is_doubt());
                counts.doubts[usize::from(!bytes.contains(&b','))] +=
                    usize::from(reason.is_doubt() && is_grouped(bytes));
                return reason.is_doubt();
            }
        };
        counts.numbers += 1;
        counts.doubts[1] += usize::from(numbers.mark.is_none() && is_grouped(bytes));
        counts.inexact += usize::from(!(is_plain || exact::holds(value, bytes)));
        if value.fract() == 0.0 && numbers.long(bytes).is_ok() {
            let point = if numbers.mark == Some(DecimalMark::Comma) { b',' } else { b'.' };
            let is_whole = !bytes.iter().any(|byte| [point, b'e', b'E'].contains(byte));
            *(if is_whole { &mut counts.wholes } else { &mut counts.rounds }) += 1;
        }
        let is_epoch = if self.name.is_stamp() { Scale::is_likely } else { Scale::is_recent };
        counts.zeros += usize::from(value == 0.0);
        counts.epochs += usize::from(is_epoch(value as i64));
        counts.days += usize::from(SPREADSHEET_DAYS.contains(&value));
        true
    }

    fn see_date(&mut self, bytes: &[u8]) {
        // An id such as 20260131-0042 would pass for a date with an offset.
        let parts = || bytes.split(|byte| !byte.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
        let is_day = || parts().filter(|part| part.iter().all(u8::is_ascii_digit)).map(<[u8]>::len).sum::<usize>() <= 8;
        if bytes.contains(&b':') || self.name.is_time() || is_day() {
            let read = self.dates.calendar.iso(bytes).map_or_else(|| self.dates.calendar.any(bytes), Ok);
            let fits = read.map_or_else(|reason| reason.is_doubt(), |written| written.is_in_range());
            self.counts.written += usize::from(fits);
        }
    }

    /// How many of its cells are objects whose members are known.
    pub fn objects(&self) -> usize {
        match self.room {
            _ if self.stated == Some(OBJECT) => self.counts.values.max(1),
            Some(0) => 0,
            _ => self.counts.objects,
        }
    }

    fn items(&self) -> Option<&Guess> {
        self.items.as_deref().filter(|_| [0, self.counts.values].contains(&self.counts.written_arrays))
    }

    /// How many are arrays of such objects, if most arrays are, and the guess of those.
    pub fn lists_of_objects(&self) -> Option<(usize, &Guess)> {
        let Counts { arrays, odd_arrays, .. } = self.counts;
        let items = self.items().filter(|items| 2 * items.objects() > items.values() && arrays > 2 * odd_arrays)?;
        (items.width() <= MAX_INSIDE).then_some((arrays - odd_arrays, items))
    }

    /// Whether it becomes a list, although some of its cells are text.
    pub fn lists_texts(&self) -> bool {
        self.counts.quoted > 0 && self.listed_items().is_some()
    }

    /// A plain value among lists is a list of one. A few lists among plain values must not change what `contains` means,
    /// but inside an array it looks for a whole item either way.
    fn listed_items(&self) -> Option<&Guess> {
        let Counts { values, objects, arrays, .. } = self.counts;
        let is_usual = 2 * arrays >= values || self.room.is_some();
        self.items().filter(|items| objects == 0 && items.counts.arrays == 0 && is_usual)
    }

    /// Whether it stays a text, although some of its cells are arrays of plain values.
    pub fn has_odd_lists(&self) -> bool {
        let is_plain = |items: &Guess| items.counts.values > 0 && items.counts.arrays + items.counts.objects == 0;
        self.counts.objects == 0 && self.listed_items().is_none() && self.items().is_some_and(is_plain)
    }

    pub fn has_only_empty_lists(&self) -> bool {
        self.counts.arrays == self.counts.values && self.items.as_ref().is_some_and(|items| items.counts.values == 0)
    }

    /// Counts an object that the type has taken before.
    pub fn add_object(&mut self) {
        self.counts.values += 1;
        self.counts.objects += 1;
    }

    /// Whether a column of objects has texts that stand for null only among numbers and the like.
    pub fn has_null_words(&self) -> bool {
        self.room.is_none() && self.counts.null_words > 0
    }

    pub fn values(&self) -> usize {
        self.counts.values
    }

    pub fn members(&self) -> &[(String, Guess)] {
        &self.members
    }

    /// How many fields there would be inside it.
    fn width(&self) -> usize {
        let members = self.members.iter().map(|(_, member)| 1 + member.width());
        members.chain(self.items.iter().map(|items| items.width())).sum()
    }

    fn is_all(&self, count: usize) -> bool {
        count > 0 && count == self.counts.values
    }

    /// How many of its cells are times. Numbers are only if its name says so, and most of them look it.
    fn times(&self) -> usize {
        let Counts { written, numbers, wholes, zeros, epochs, days, .. } = self.counts;
        let odd = numbers - zeros - epochs;
        let are_epochs = epochs > 0 && odd <= if self.name.is_usual() { epochs } else { FEW.min(epochs / 2) };
        let are_days = days == numbers && (self.name.is_date() || (self.name.is_stamp() && wholes < numbers));
        match written {
            _ if self.stated.is_some() => self.counts.values * usize::from(self.stated == Some("Date")),
            0 if self.name.is_time() && (are_epochs || are_days) => numbers,
            0 => 0,
            _ => written + zeros + epochs,
        }
    }

    /// The first of the few lines that have no time in it, of so many rows that have.
    pub fn timeless_line(&self, rows: usize) -> Option<u64> {
        let times = self.times();
        self.first_timeless.filter(|_| times < rows && rows - times <= FEW.max(rows / 100).min(times))
    }

    /// How well it would serve as the `@timestamp` of so many rows, if at all: the less, the better.
    pub fn rank_as_timestamp(&self, rows: usize, must_be_whole: bool) -> Option<usize> {
        let is_millis = self.name.is_stamp() && self.counts.values == rows && self.type_name(false) == "long";
        let is_nearly = !must_be_whole && self.name.is_usual() && self.timeless_line(rows).is_some();
        (self.times() == rows || is_millis || is_nearly).then_some(self.name.rank())
    }

    /// A few cells that are not times do not keep the `@timestamp` from being a `Date`. Their rows are bad.
    pub fn type_name(&self, is_timestamp: bool) -> String {
        if let Some(stated) = self.stated {
            return stated.to_owned();
        }
        match self.listed_items() {
            _ if is_timestamp && self.times() > 0 => "Date".to_owned(),
            Some(items) => {
                format!("List<{}>", if self.counts.quoted > 0 { "String" } else { items.scalar_name(true) })
            }
            None => self.scalar_name(false).to_owned(),
        }
    }

    fn scalar_name(&self, boxed: bool) -> &'static str {
        let Counts { values, quoted, booleans, numbers, wholes, rounds, inexact, clockless, .. } = self.counts;
        let names = match values {
            0 if self.has_nan => ["double", "Double"],
            // `"Version": "2012-10-17"` is a name, and would not come back as it was written.
            _ if self.is_all(self.times()) && (self.name.is_time() || clockless < values) => ["Date"; 2],
            _ if quoted > 0 => ["String"; 2],
            _ if self.is_all(booleans) && self.truths == [true; 2] => ["boolean", "Boolean"],
            _ if self.is_all(wholes + rounds) && (wholes >= rounds || inexact > 0) => ["long", "Long"],
            _ if self.is_all(numbers) && inexact == 0 => ["double", "Double"],
            _ => ["String"; 2],
        };
        names[usize::from(boxed)]
    }
}

/// Whether an export writes a date or a double as this text.
fn is_exported_value(bytes: &[u8]) -> bool {
    let text = str::from_utf8(bytes).unwrap_or_default();
    ["NaN", "Infinity", "-Infinity"].contains(&text) || text.parse::<Timestamp>().is_ok_and(|it| it.to_string() == text)
}

/// Whether it has one mark, with three digits after it.
fn is_grouped(bytes: &[u8]) -> bool {
    let is_mark = |byte: &u8| matches!(byte, b'.' | b',');
    bytes.iter().position(is_mark).is_some_and(|at| at + 4 == bytes.len())
}

fn is_amount(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let number = text.trim_matches(|c: char| "$€£¥%()- \u{a0}".contains(c));
    let is_numeral = |c: char| c.is_numeric() || ".,\u{ff0e}".contains(c);
    (number.len() < text.len() || !number.is_ascii())
        && number.contains(char::is_numeric)
        && number.chars().all(is_numeral)
}
