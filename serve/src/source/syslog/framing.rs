//! Cutting a TCP stream into messages. Each either has its length before it, or a line end after it (RFC 6587).

/// Of a longer message only so much is kept.
pub const MESSAGE_LIMIT: usize = 64 << 10;
const MOST_DIGITS: usize = 9;

#[derive(Default)]
pub struct Framer {
    message: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    /// What it has may yet turn out to be a length.
    #[default]
    Opening,
    Line,
    /// So many bytes are still to come.
    Counted(usize),
}

impl Framer {
    /// Gives each message that these bytes complete, cut to one byte over the limit.
    pub fn push(&mut self, mut bytes: &[u8], mut give: impl FnMut(&[u8])) {
        while let [first, ..] = bytes {
            let (length, is_whole) = match self.state {
                State::Opening => match self.open(*first) {
                    State::Opening => (1, false),
                    state => {
                        self.state = state;
                        continue;
                    }
                },
                State::Line => bytes
                    .iter()
                    .position(|byte| b"\n\0".contains(byte))
                    .map_or((bytes.len(), false), |at| (at + 1, true)),
                State::Counted(left) => {
                    self.state = State::Counted(left.saturating_sub(bytes.len()));
                    (left.min(bytes.len()), left <= bytes.len())
                }
            };
            let room = (MESSAGE_LIMIT + 1).saturating_sub(self.message.len());
            self.message.extend(&bytes[..length.min(room)]);
            bytes = &bytes[length..];
            if is_whole {
                self.finish(&mut give);
            }
        }
    }

    /// Gives what it has of a message, as when the stream has ended.
    pub fn finish(&mut self, give: impl FnOnce(&[u8])) {
        give(&self.message);
        self.message.clear();
        self.state = State::Opening;
    }

    pub fn is_within_message(&self) -> bool {
        !self.message.is_empty()
    }

    /// A length is digits and a space before a priority or an object, so that `404 not found` is a line.
    fn open(&mut self, next: u8) -> State {
        match (&self.message[..], next) {
            ([digits @ .., b' '], b'<' | b'{') => {
                let length = digits.iter().fold(0, |length, digit| 10 * length + usize::from(digit - b'0'));
                self.message.clear();
                State::Counted(length)
            }
            ([.., b' '], _) => State::Line,
            ([], b'1'..=b'9') | ([_, ..], b' ') => State::Opening,
            (digits @ [_, ..], b'0'..=b'9') if digits.len() < MOST_DIGITS => State::Opening,
            _ => State::Line,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(stream: &[u8], chunk: usize) -> Vec<String> {
        let (mut framer, mut all) = (Framer::default(), Vec::new());
        let mut give = |message: &[u8]| all.push(String::from_utf8_lossy(message).trim_end().to_owned());
        stream.chunks(chunk).for_each(|bytes| framer.push(bytes, &mut give));
        framer.finish(give);
        all
    }

    #[test]
    fn both_framings_may_be_mixed_and_cut_anywhere() {
        let stream = b"<13>a\r\n10 <13>b\n<1>c404 not found\n5 <13>d12345678901 <e\n7\n<13>f";
        for chunk in 1..stream.len() {
            assert_eq!(
                messages(stream, chunk),
                ["<13>a", "<13>b\n<1>c", "404 not found", "<13>d", "12345678901 <e", "7", "<13>f"]
            );
        }
    }

    #[test]
    fn the_rest_of_a_long_message_is_passed_over() {
        let long = format!("<13>{}", "x".repeat(3 * MESSAGE_LIMIT));
        let stream = format!("{long}\n{} {long}<13>end", long.len());
        let lengths: Vec<_> = messages(stream.as_bytes(), 5000).iter().map(String::len).collect();
        assert_eq!(lengths, [MESSAGE_LIMIT + 1, MESSAGE_LIMIT + 1, 7]);
    }
}
