//! Server-sent events, put together from bytes that arrive in arbitrary pieces.

/// One event, with a line feed in place of each line's own ending.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Event(pub Vec<u8>);

#[derive(Default)]
pub(super) struct Events {
    unfinished: Vec<u8>,
    /// A line feed that comes next belongs to the line that has already ended.
    after_return: bool,
}

impl Events {
    /// The events that these bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for &byte in bytes {
            if std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n' {
                continue;
            }
            self.unfinished.push(if byte == b'\r' { b'\n' } else { byte });
            if self.unfinished.ends_with(b"\n\n") {
                events.push(Event(std::mem::take(&mut self.unfinished)));
            }
        }
        events
    }

    /// At the end of the stream, an event that lacks only its blank line.
    pub fn finish(&mut self) -> Vec<Event> {
        if self.unfinished.is_empty() { Vec::new() } else { self.push(b"\n\n") }
    }

    pub fn pending(&self) -> usize {
        self.unfinished.len()
    }
}

impl Event {
    /// `None` for a comment, such as a ping.
    pub fn data(&self) -> Option<Vec<u8>> {
        let text = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0);
        let values =
            text.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
        let lines: Vec<_> = values.map(|value| value.strip_prefix(b" ").unwrap_or(value)).collect();
        (!lines.is_empty()).then(|| lines.join(&b'\n'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_endings_and_pieces_change_nothing() {
        let mut random = fastrand::Rng::with_seed(3);
        for ending in ["\n", "\r\n", "\r"].repeat(50) {
            let stream = "\u{feff}data: a\ndata:b\n\n: ping\n\nid: 1\ndata:  c\n\n";
            let stream = stream.replace('\n', ending);
            let (mut rest, mut events, mut found) = (stream.as_bytes(), Events::default(), vec![]);
            while !rest.is_empty() {
                let piece = rest.split_off(..random.usize(1..=rest.len())).unwrap();
                found.extend(events.push(piece).iter().map(Event::data));
            }
            assert_eq!(found, [Some(b"a\nb".to_vec()), None, Some(b" c".to_vec())], "{ending:?}");
            assert_eq!(events.finish(), []);
        }
    }
}
