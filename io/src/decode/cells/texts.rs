//! A column of text, which keeps a dictionary that it is given as one.

use whilst::Columns;

/// The first rows are `codes`, which number the first `coded` entries. Each later entry is a row of its own.
#[derive(Debug, Default)]
pub struct Texts {
    /// All UTF-8. As bytes, a cell of ASCII is added without a call to validate it.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    codes: Vec<u32>,
    coded: usize,
}

impl Texts {
    #[inline]
    pub fn len(&self) -> usize {
        self.codes.len() + self.ends.len() - self.coded
    }

    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
    }

    /// Adds a row for each code, which must number one of the entries.
    #[cfg(feature = "arrow")]
    pub fn extend_coded<'a>(&mut self, entries: impl Iterator<Item = &'a str>, codes: impl Iterator<Item = u32>) {
        self.code_all();
        let first = self.coded as u32;
        entries.for_each(|entry| self.push(entry.as_bytes()));
        self.codes.extend(codes.map(|code| first + code));
        self.coded = self.ends.len();
    }

    fn code_all(&mut self) {
        self.codes.extend(self.coded as u32..self.ends.len() as u32);
        self.coded = self.ends.len();
    }

    pub fn get(&self, row: usize) -> &[u8] {
        let entry = self.codes.get(row).map_or_else(|| row - self.codes.len() + self.coded, |&code| code as usize);
        &self.bytes[self.start_of(entry)..self.ends[entry]]
    }

    fn start_of(&self, entry: usize) -> usize {
        entry.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }

    /// Takes the rows from `at` on out, into a column with room for `capacity` rows.
    pub fn split_off(&mut self, at: usize, capacity: usize) -> Texts {
        let mut rest = Texts::default();
        if self.codes.is_empty() {
            rest.ends.reserve(capacity)
        } else {
            rest.codes.reserve(capacity)
        }
        (at..self.len()).for_each(|row| rest.push(self.get(row)));
        self.truncate(at);
        rest
    }

    pub fn truncate(&mut self, len: usize) {
        self.codes.truncate(len);
        self.ends.truncate(self.coded + len - self.codes.len());
        self.bytes.truncate(self.start_of(self.ends.len()));
    }

    pub fn add_to(mut self, columns: Columns, field: &str) -> Columns {
        let is_coded = self.coded > 0;
        if is_coded {
            self.code_all();
        }
        let codes = std::mem::take(&mut self.codes);
        let text = str::from_utf8(&self.bytes).map_or_else(|_| String::from_utf8_lossy(&self.bytes), Into::into);
        let entries = (0..self.ends.len()).map(|entry| &text[self.start_of(entry)..self.ends[entry]]);
        if is_coded { columns.dictionary(field, entries, codes) } else { columns.strings(field, entries) }
    }
}
