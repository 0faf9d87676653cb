//! A text file of any size as blocks of whole lines, in a fixed amount of memory.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::Instant;

use crate::os::cancel;
use crate::text::regex::scan;
use crate::text::{self, Encoding};

const READ_BYTES: usize = 64 << 10;
/// A longer line comes in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Each piece repeats this much of the one before, so that a search finds what lies across the cut.
const OVERLAP_BYTES: usize = 2048;

/// Room for `Blocks`, made once for many files. Only the pages that are used take memory.
pub fn buffer() -> Vec<u8> {
    vec![0; MAX_LINE_BYTES + 2 * READ_BYTES]
}

/// `cancel::tick` for a busy loop, which asks far more often than once a slice.
pub fn is_cancelled() -> bool {
    thread_local!(static LAST_TICK: Cell<Instant> = Cell::new(Instant::now()));
    if LAST_TICK.get().elapsed() < cancel::SLICE {
        return cancel::requested();
    }
    LAST_TICK.set(Instant::now());
    cancel::tick()
}

/// One line of a block without its ending.
pub fn decode_line(bytes: &[u8]) -> Cow<'_, str> {
    text::decode_piece(bytes.strip_suffix(b"\r").unwrap_or(bytes))
}

/// Whether decoding a block or a line of it takes a guess. A long one may be a piece that was cut anywhere.
pub fn is_guessed(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err()
        && (bytes.len() < OVERLAP_BYTES || str::from_utf8(text::whole_characters(bytes)).is_err())
}

/// UTF-16 is converted to UTF-8, the byte order mark is dropped, and an old Mac's CR becomes LF.
pub struct Blocks<'a> {
    file: Box<dyn Read + 'a>,
    buffer: &'a mut [u8],
    /// The part of the buffer that is read but not handed out.
    start: usize,
    end: usize,
    utf16: Option<Encoding>,
    has_bare_returns: bool,
    is_drained: bool,
    is_inside_line: bool,
}

pub struct Block<'a> {
    pub bytes: &'a [u8],
    /// Its first line began in the block before.
    pub continues_line: bool,
    pub is_last: bool,
}

impl<'a> Blocks<'a> {
    /// `None` for a binary file. `path` must be a regular file, and is not read if its text had to be `converted`.
    pub fn open(path: &Path, converted: Option<&'a str>, buffer: &'a mut [u8]) -> io::Result<Option<Self>> {
        let file: Box<dyn Read> = match converted {
            Some(text) => Box::new(text.as_bytes()),
            None => Box::new(File::open(path)?),
        };
        let mut blocks = Self {
            file,
            buffer,
            start: 0,
            end: 0,
            utf16: None,
            has_bare_returns: false,
            is_drained: false,
            is_inside_line: false,
        };
        blocks.read(READ_BYTES)?;
        let first = &blocks.buffer[..blocks.end];
        if text::is_binary(first) {
            return Ok(None);
        }
        let (encoding, mark) = Encoding::detect(first);
        blocks.start = mark;
        blocks.utf16 = matches!(encoding, Encoding::Utf16 { .. }).then_some(encoding);
        blocks.convert(mark)?;
        let first = &blocks.buffer[..blocks.end];
        blocks.has_bare_returns = !first.contains(&b'\n') && first[..first.len().max(1) - 1].contains(&b'\r');
        blocks.replace_returns(mark);
        Ok(Some(blocks))
    }

    fn read(&mut self, count: usize) -> io::Result<()> {
        if is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        let goal = self.end + count;
        while self.end < goal && !self.is_drained {
            let length = self.file.read(&mut self.buffer[self.end..goal])?;
            self.end += length;
            self.is_drained = length == 0;
        }
        Ok(())
    }

    fn convert(&mut self, from: usize) -> io::Result<()> {
        let Some(encoding @ Encoding::Utf16 { big_endian }) = self.utf16 else { return Ok(()) };
        // A read must not end between the halves of a surrogate pair.
        if self.end >= from + 2 && self.buffer[self.end - 1 - usize::from(big_endian)] & 0xFC == 0xD8 {
            self.read(2)?;
        }
        let converted = encoding.decode(&self.buffer[from..self.end]).into_owned();
        self.end = from + converted.len();
        self.buffer[from..self.end].copy_from_slice(converted.as_bytes());
        Ok(())
    }

    fn replace_returns(&mut self, from: usize) {
        if self.has_bare_returns {
            for byte in self.buffer[from..self.end].iter_mut().filter(|byte| **byte == b'\r') {
                *byte = b'\n';
            }
        }
    }

    /// A block is never empty. Cancellation is an `Interrupted` error.
    pub fn next(&mut self) -> io::Result<Option<Block<'_>>> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let continues_line = std::mem::take(&mut self.is_inside_line);
        let mut scanned = 0;
        let length = loop {
            let fresh = &self.buffer[scanned..self.end];
            if self.is_drained {
                break self.end;
            } else if scan::line_length(fresh) < fresh.len() {
                break self.end - fresh.iter().rev().take_while(|&&byte| byte != b'\n').count();
            } else if self.end >= MAX_LINE_BYTES {
                self.is_inside_line = true;
                break self.end;
            }
            scanned = self.end;
            self.read(READ_BYTES)?;
            self.convert(scanned)?;
            self.replace_returns(scanned);
        };
        self.start = if self.is_inside_line { length - OVERLAP_BYTES } else { length };
        let block = Block { bytes: &self.buffer[..length], continues_line, is_last: self.is_drained };
        Ok((length > 0).then_some(block))
    }
}
