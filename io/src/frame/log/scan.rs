//! Taking one line apart from left to right.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    line: &'a [u8],
    pub at: usize,
}

impl<'a> Scan<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Scan { line, at: 0 }
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.line[self.at..]
    }

    /// Runs `step`, and goes back if it fails.
    #[inline]
    pub fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        step(&mut ahead).inspect(|_| *self = ahead)
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> Option<()> {
        self.rest().starts_with(text.as_bytes()).then(|| self.at += text.len())
    }

    /// Takes text of this shape, in which `0` stands for any digit and `a` for any letter.
    #[inline]
    pub fn shape(&mut self, shape: &str) -> Option<()> {
        let fits = |(byte, wanted): (&u8, u8)| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'a' => byte.is_ascii_alphabetic(),
            _ => *byte == wanted,
        };
        self.rest().get(..shape.len())?.iter().zip(shape.bytes()).all(fits).then(|| self.at += shape.len())
    }

    /// Takes one byte or more that pass the test.
    #[inline]
    pub fn run(&mut self, test: impl Fn(u8) -> bool) -> Option<Range<usize>> {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| test(byte)).count();
        (self.at > start).then_some(start..self.at)
    }

    #[inline]
    pub fn spaces(&mut self) -> Option<()> {
        self.run(|byte| byte == b' ').map(drop)
    }

    /// Takes all up to the next space, and the spaces.
    #[inline]
    pub fn word(&mut self) -> Option<Range<usize>> {
        self.run(|byte| byte != b' ').inspect(|_| _ = self.spaces())
    }

    /// Takes text in double quotes, within which a backslash escapes. Gives what is between them.
    #[inline]
    pub fn quoted(&mut self) -> Option<Range<usize>> {
        self.eat("\"")?;
        let (start, mut at) = (self.at, self.at);
        loop {
            at += memchr::memchr2(b'"', b'\\', self.line.get(at..)?)?;
            if self.line[at] == b'"' {
                self.at = at + 1;
                return Some(start..at);
            }
            at += 2;
        }
    }

    /// Takes a time whose year comes first, such as `2026-01-31T18:00:00.25+01:00` or `2026/01/31 18:00:00,250`.
    #[inline]
    pub fn dated_time(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        self.shape("0000-00-00").or_else(|| self.shape("0000/00/00"))?;
        self.shape("T00:00:00").or_else(|| self.shape(" 00:00:00"))?;
        if self.shape(".0").or_else(|| self.shape(",0")).is_some() {
            self.run(|byte| byte.is_ascii_digit());
        }
        self.attempt(|scan| {
            scan.eat(" ");
            let mut zones = ["Z", "UTC", "GMT", "+00:00", "-00:00", "+0000", "-0000", "+00", "-00"].iter();
            zones.find_map(|zone| scan.shape(zone)).filter(|()| matches!(scan.rest(), [] | [b' ' | b']' | b':', ..]))
        });
        Some(start..self.at)
    }
}
