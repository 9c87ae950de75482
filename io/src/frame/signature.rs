//! Knowing a columnar file by its first bytes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Columnar {
    Parquet,
    Arrow,
    ArrowStream,
}

impl Columnar {
    /// How many bytes tell.
    pub const SIGNATURE: usize = 8;

    pub fn of(first: &[u8]) -> Option<Columnar> {
        match first {
            // A header could begin so too, but would go on as text.
            [b'P', b'A', b'R', b'1' | b'E', next, ..] if next.is_ascii_control() && !next.is_ascii_whitespace() => {
                Some(Columnar::Parquet)
            }
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] => Some(Columnar::Arrow),
            [0xff, 0xff, 0xff, 0xff, ..] => Some(Columnar::ArrowStream),
            _ => None,
        }
    }

    /// Whether more bytes are needed to tell.
    pub fn may_be(first: &[u8]) -> bool {
        first.len() < Columnar::SIGNATURE && [b"PAR1", b"PARE", b"ARRO"].iter().any(|start| first.starts_with(*start))
    }
}
