//! A command's output as a terminal would leave it, cut down to its two ends. The whole goes to a file.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::Context;
use crate::event::Event;
use crate::gate::{Permit, Withheld};
use crate::os::process::{self, Activity, Child, End};
use crate::{os, text};

/// The most output that is kept, however large the window is.
const MAX_OUTPUT_BYTES: usize = 256 * 1024;
/// The same for the file of one output, and how many of those files are kept.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 32;
/// Left free for the status and the advice.
const STATUS_BYTES: usize = 150;
/// How much of an unfinished line is held back at least, since it may be redrawn or end in part of a secret.
const MAX_HELD_BYTES: usize = 4096;
const LIVE_BYTES: usize = 1000;
const ESCAPE: u8 = 0x1B;

/// How far into an escape sequence the stream is.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sequence {
    #[default]
    Outside,
    Begun,
    Control,
    /// A title or a link, which runs to a bell or to the next escape.
    Text,
}

/// The two ends of a stream of any length.
#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: Vec<u8>,
    half: usize,
    total: u64,
    /// The last line, which a carriage return may yet replace.
    line: Vec<u8>,
    has_returned: bool,
    sequence: Sequence,
    pub withheld: Withheld,
    folder: PathBuf,
    /// The file with all of it, from the moment that it outgrows the two ends.
    whole: Option<(PathBuf, File)>,
}

impl Output {
    pub fn new(context: &Context, permit: &Permit) -> Self {
        let half = context.output_limit.min(MAX_OUTPUT_BYTES).saturating_sub(STATUS_BYTES) / 2;
        let folder = context.gate.output_folder().into();
        Self { half, folder, withheld: permit.withheld.clone(), ..Self::default() }
    }

    /// Gathers the child's output until it ends or the time is up.
    pub fn watch(&mut self, context: &mut Context, child: &mut Child, timeout: Duration) -> End {
        context.caller.frontend.show(Event::Waiting("running"));
        let deadline = process::deadline(timeout);
        loop {
            match child.next(deadline) {
                Activity::Stdout(bytes) | Activity::Stderr(bytes) => self.push(&bytes),
                Activity::Ended(end) => return end,
            }
            self.show_end(context);
        }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        // In UTF-16, any byte may be half of a letter.
        let is_plain = !bytes.contains(&ESCAPE) && !bytes.contains(&b'\r') || bytes.contains(&0);
        if is_plain && !self.has_returned && self.sequence == Sequence::Outside {
            if let Some(last) = bytes.iter().rposition(|&byte| byte == b'\n') {
                self.line.extend_from_slice(&bytes[..=last]);
                self.end_line();
                bytes = &bytes[last + 1..];
            }
            self.line.extend_from_slice(bytes);
            return self.shorten_line();
        }
        for &byte in bytes {
            self.sequence = match (self.sequence, byte) {
                (_, ESCAPE) => Sequence::Begun,
                (Sequence::Outside, _) | (_, b'\n') => {
                    self.print(byte);
                    Sequence::Outside
                }
                (Sequence::Begun, b'[') => Sequence::Control,
                (Sequence::Begun, b']') => Sequence::Text,
                (Sequence::Begun, 0x20..0x30)
                | (Sequence::Control, 0x20..0x40)
                | (Sequence::Text, 0x20..) => self.sequence,
                _ => Sequence::Outside,
            };
        }
    }

    fn print(&mut self, byte: u8) {
        match (std::mem::replace(&mut self.has_returned, byte == b'\r'), byte) {
            (_, b'\r') => return,
            (true, b'\n' | 0) => self.line.push(b'\r'),
            (true, _) => self.line.clear(),
            (false, _) => {}
        }
        self.line.push(byte);
        if byte == b'\n' { self.end_line() } else { self.shorten_line() }
    }

    /// Passes on the start of a long line. A secret is only recognised in one piece, so all is searched first.
    fn shorten_line(&mut self) {
        if self.line.len() > 2 * MAX_HELD_BYTES {
            let mut start = self.withheld.hide_in(&self.line).into_owned();
            self.line = start.split_off(start.len().saturating_sub(MAX_HELD_BYTES));
            self.keep(&start);
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        self.keep(&self.withheld.hide_in(&line));
    }

    /// Shows the user how the output ends so far.
    pub fn show_end(&self, context: &mut Context) {
        let last = |bytes: &[u8]| bytes[bytes.len().saturating_sub(LIVE_BYTES)..].to_vec();
        let end = last(&[last(&self.head), last(&self.tail), last(&self.line)].concat());
        context.caller.frontend.show(Event::Output(&String::from_utf8_lossy(&end)));
    }

    /// What has come since the last time.
    pub fn take(&mut self) -> String {
        self.end_line();
        let text = self.text();
        (self.head, self.tail, self.total, self.whole) = Default::default();
        text
    }

    fn keep(&mut self, bytes: &[u8]) {
        let outgrows =
            self.total <= 2 * self.half as u64 && self.total + bytes.len() as u64 > 2 * self.half as u64;
        if outgrows {
            self.whole = self.start_file().ok();
        }
        if self.total < MAX_FILE_BYTES {
            self.whole.take_if(|(_, file)| file.write_all(bytes).is_err());
        }
        self.total += bytes.len() as u64;
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > self.half * 4 {
            self.tail.drain(..self.tail.len() - self.half);
        }
    }

    fn start_file(&self) -> std::io::Result<(PathBuf, File)> {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let (number, name) =
            (COUNT.fetch_add(1, Relaxed), |number| self.folder.join(format!("{number}.txt")));
        os::fs::create_private_folder(&self.folder)?;
        let _ = std::fs::remove_file(name(number.saturating_sub(MAX_FILES)));
        // A command can write in the temp folder, and could have left a link under this name.
        if os::fs::resolve(&self.folder)? != self.folder {
            return Err(std::io::ErrorKind::InvalidInput.into());
        }
        let mut file = File::create_new(name(number))?;
        file.write_all(&[&self.head[..], &self.tail].concat())?;
        Ok((name(number), file))
    }

    fn text(&self) -> String {
        let tail = &self.tail[self.tail.len().saturating_sub(self.half)..];
        if self.total == (self.head.len() + tail.len()) as u64 {
            let whole = [&self.head, tail].concat();
            return text::decode(&whole).trim_end().to_owned() + &guess_note(&[&whole]);
        }
        // Whole lines where they are short enough, and never half a character.
        let (head, tail) = (text::whole_characters(&self.head), text::whole_characters(tail));
        let note = guess_note(&[head, tail]);
        let (head, tail) = (text::decode(head), text::decode_piece(tail));
        let whole_head = head.rsplit_once('\n').filter(|(_, rest)| rest.len() < self.half / 4);
        let whole_tail = tail.split_once('\n').filter(|(rest, _)| rest.len() < self.half / 4);
        let head = whole_head.map_or(&*head, |(lines, _)| lines);
        let tail = whole_tail.map_or(&*tail, |(_, lines)| lines);
        let advice = match &self.whole {
            Some((path, _)) if self.total <= MAX_FILE_BYTES => {
                format!("Search it with grep in {}", path.display())
            }
            Some((path, _)) => format!("The first {} MiB are in {}", MAX_FILE_BYTES >> 20, path.display()),
            None => "Narrow it with grep or head".into(),
        };
        format!("{head}\n[… middle cut, {} bytes in all. {advice} …]\n{}{note}", self.total, tail.trim_end())
    }
}

fn guess_note(pieces: &[&[u8]]) -> String {
    let is_guessed = pieces.iter().any(|piece| text::is_guessed(piece));
    if is_guessed { format!("\n[Note: {}.]", text::GUESS) } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_redrawn_lines_leave_their_final_text_wherever_the_stream_is_cut() {
        let stream = "\x1b[1;32mé\x1b(B\x1b[m ok\r\n 1%\r50%\r\x1b[Kdone\n\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\nlast\r";
        for size in 1..stream.len() {
            let mut output = Output { half: 100, ..Output::default() };
            stream.as_bytes().chunks(size).for_each(|piece| output.push(piece));
            assert_eq!(output.take(), "é ok\r\ndone\nlink\nlast");
        }
    }
}
