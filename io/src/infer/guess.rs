//! The narrowest type that reads every cell of a column.

use crate::decode::cells::{Dates, Numbers, Reason, boolean, is_null, list_items};
use crate::frame::{Cell, Spelling, simplify};
use crate::options::DecimalMark;

const TIME_NAMES: [&str; 7] = ["timestamp", "ts", "time", "datetime", "eventtime", "at", "date"];
/// From 2001 on, in seconds.
const LEAST_EPOCH: f64 = 1e9;
/// Such as 20260131.
const COMPACT_DAYS: std::ops::Range<f64> = 19e6..22e6;
/// A longer cell is neither a number nor a date, and trying would take long.
const LONGEST_VALUE: usize = 512;
/// How many rows without a time look like a slip, such as a total or a row of units.
const FEW: usize = 3;

/// Each flag stays set for as long as every cell has fitted.
#[derive(Debug)]
pub struct Guess {
    /// How much its name says that it holds the time of its row: the less, the more.
    time_rank: Option<usize>,
    values: usize,
    boolean: bool,
    /// Whether false and true have been shown. `NO` alone may be Norway, and `ON` Ontario.
    truths: [bool; 2],
    long: bool,
    double: bool,
    times: usize,
    /// The line of the first cell that is not a time.
    first_timeless: Option<u64>,
    epoch: bool,
    object: bool,
    array: bool,
    /// Of the items, while every cell has been an array of plain values.
    items: Option<Box<Guess>>,
    numbers: Numbers,
    dates: Dates,
}

impl Guess {
    pub fn new(column: &str, mark: Option<DecimalMark>) -> Self {
        let last = column.rsplit('.').next().unwrap_or(column).trim_start_matches('@');
        let name = simplify(last);
        let is_alike = name.contains("time")
            || name.contains("date")
            || ["_at", "At", "_ts"].iter().any(|end| last.ends_with(end));
        Guess {
            time_rank: TIME_NAMES.iter().position(|known| *known == name).or(is_alike.then_some(TIME_NAMES.len())),
            values: 0,
            boolean: true,
            truths: [false; 2],
            long: true,
            double: true,
            times: 0,
            first_timeless: None,
            epoch: true,
            object: true,
            array: true,
            items: None,
            numbers: Numbers { mark, ..Numbers::default() },
            dates: Dates::default(),
        }
    }

    pub fn see_on_line(&mut self, cell: Cell<'_>, line: u64) {
        let times = self.times;
        self.see(cell);
        if self.times == times {
            self.first_timeless.get_or_insert(line);
        }
    }

    fn see(&mut self, cell: Cell<'_>) {
        let bytes = cell.bytes.trim_ascii();
        if is_null(bytes) {
            return;
        }
        self.values += 1;
        let is_json = cell.spelling == Spelling::Json;
        self.object &= is_json && bytes.starts_with(b"{");
        self.array &= is_json && bytes.starts_with(b"[");
        if self.array {
            self.see_items(bytes);
        }
        match boolean(bytes).filter(|_| bytes.len() > 1) {
            Some(_) if bytes.eq_ignore_ascii_case(b"true") || bytes.eq_ignore_ascii_case(b"false") => {
                self.truths = [true; 2];
            }
            Some(truth) => self.truths[usize::from(truth)] = true,
            None => self.boolean = false,
        }
        if bytes.len() > LONGEST_VALUE {
            (self.long, self.double, self.epoch) = (false, false, false);
            return;
        }
        // A leading zero, a plus or spaces mark a code or a telephone number, which would lose them.
        let is_code = matches!(bytes, [b'0', b'0'..=b'9', ..]) || (bytes.len() > 7 && bytes.starts_with(b"+"));
        let is_number =
            !is_code && !bytes.contains(&b' ') && (is_json || bytes.iter().any(u8::is_ascii_digit) || self.values > 1);
        let mut strict = Numbers::STRICT;
        let numbers = if is_json { &mut strict } else { &mut self.numbers };
        let double = (self.double && is_number).then(|| numbers.double(bytes));
        let is_whole = bytes.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
        self.long &= is_number && is_whole && numbers.long(bytes).is_ok();
        self.double = double.as_ref().is_some_and(fits) && (self.long || !is_whole || bytes.len() < 16);
        self.epoch &= double
            .is_some_and(|number| number.is_ok_and(|number| number >= LEAST_EPOCH || COMPACT_DAYS.contains(&number)));
        let is_time = self.values - self.times <= FEW
            && (self.epoch || !fits(&Numbers::default().double(bytes)))
            && fits(&self.dates.read(bytes, numbers));
        self.times += usize::from(is_time);
    }

    fn see_items(&mut self, array: &[u8]) {
        let items = self.items.get_or_insert_with(|| Box::new(Guess::new("", None)));
        for item in list_items(array).unwrap_or_default() {
            match item.get().strip_prefix('"') {
                Some(text) => {
                    items.see(Cell { bytes: text.trim_end_matches('"').as_bytes(), spelling: Spelling::JsonString })
                }
                None => items.see(Cell { bytes: item.get().as_bytes(), spelling: Spelling::Json }),
            }
        }
    }

    pub fn is_object(&self) -> bool {
        self.object && self.values > 0
    }

    fn is_array(&self) -> bool {
        self.array && self.values > 0
    }

    fn is_date(&self) -> bool {
        self.times == self.values && self.has_times()
    }

    fn has_times(&self) -> bool {
        self.times > 0 && (!self.double || self.time_rank.is_some())
    }

    /// The first of the few lines that keep it from being the `@timestamp` of so many rows.
    pub fn spoilt_as_timestamp(&self, rows: usize) -> Option<u64> {
        self.first_timeless.filter(|_| self.has_times() && rows - self.times <= FEW.min(self.times))
    }

    /// How well it would serve as the `@timestamp` of so many rows, if at all: the less, the better.
    pub fn rank_as_timestamp(&self, rows: usize) -> Option<usize> {
        let is_millis = self.long && self.time_rank.is_some_and(|rank| rank < 2);
        let rank = self.time_rank.unwrap_or(TIME_NAMES.len());
        (self.values == rows && (self.is_date() || is_millis)).then_some(rank)
    }

    pub fn type_name(&self) -> String {
        match &self.items {
            Some(items) if self.is_array() && !items.is_array() => format!("List<{}>", items.scalar_name(true)),
            _ => self.scalar_name(false).to_owned(),
        }
    }

    fn scalar_name(&self, boxed: bool) -> &'static str {
        let names = match self.values {
            0 => ["String"; 2],
            _ if self.is_date() => ["Date"; 2],
            _ if self.boolean && self.truths == [true; 2] => ["boolean", "Boolean"],
            _ if self.long => ["long", "Long"],
            _ if self.double => ["double", "Double"],
            _ => ["String"; 2],
        };
        names[usize::from(boxed)]
    }
}

/// A cell with two readings is still of the type. Reading it will ask which is meant.
fn fits<T>(read: &Result<T, Reason>) -> bool {
    read.as_ref().err().is_none_or(Reason::is_doubt)
}
