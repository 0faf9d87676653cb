//! Lines from bytes that come in pieces, as newline-delimited JSON does.

#[derive(Debug, PartialEq)]
pub struct TooLong;

#[derive(Default)]
pub struct Lines {
    open: Vec<u8>,
    /// The open line has outgrown the limit, and the rest of it is passed over.
    is_skipping: bool,
}

impl Lines {
    pub fn has_open_line(&self) -> bool {
        !self.open.is_empty()
    }

    /// The lines that these bytes complete. One of over `limit` bytes is reported once, as soon as it is.
    pub fn feed(&mut self, bytes: &[u8], limit: usize) -> Vec<Result<Vec<u8>, TooLong>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.is_skipping {
                self.open.extend_from_slice(piece);
            }
            if self.open.len() > limit {
                (self.open, self.is_skipping) = (Vec::new(), true);
                lines.push(Err(TooLong));
            }
            if piece.ends_with(b"\n") && !std::mem::take(&mut self.is_skipping) {
                lines.push(Ok(std::mem::take(&mut self.open)));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_are_the_same_wherever_the_pieces_end() {
        for size in 1..20 {
            let mut lines = Lines::default();
            let found: Vec<_> =
                b"a\n1234567890\n\nbc\nd".chunks(size).flat_map(|piece| lines.feed(piece, 4)).collect();
            assert_eq!(found, [Ok("a\n".into()), Err(TooLong), Ok("\n".into()), Ok("bc\n".into())]);
        }
    }
}
