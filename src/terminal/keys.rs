//! Stdin as keys or as lines. Input that was read and not yet used waits here for the next reader.

use std::cell::RefCell;
use std::time::Duration;

use crate::formats::lines::Lines;
use crate::os::terminal::{self, Input};
use crate::text;

/// The largest message that can be typed, pasted or piped as one line.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// How long the rest of an escape sequence may take to come, and the rest of a marked paste.
const ESCAPE_WAIT: Duration = Duration::from_millis(50);
const PASTE_WAIT: Duration = Duration::from_secs(2);
/// Keys that follow each other faster than this were pasted.
const BURST_GAP: Duration = Duration::from_millis(5);
const MAX_SEQUENCE_BYTES: usize = 32;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq)]
pub enum Key {
    Text(String),
    /// Ctrl with this letter. Arrows and the like come as their Emacs equivalents.
    Control(char),
    Alt(char),
    Enter,
    Tab,
    ShiftTab,
    Backspace,
    Delete,
    Escape,
    Ignored,
    /// A whole line, from a pipe or from a terminal that edits lines itself.
    Line(String),
    TooLong,
    Resized,
    Resumed,
    Closed,
}

thread_local! {
    static PENDING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static LINES: RefCell<Lines> = RefCell::default();
}

/// Reads more. Gives what ended the wait, unless that was input.
fn fill(timeout: Option<Duration>) -> Result<(), Option<Key>> {
    match terminal::read(timeout) {
        Input::Bytes(bytes) => {
            PENDING.with_borrow_mut(|pending| pending.extend(bytes));
            Ok(())
        }
        Input::Resized => Err(Some(Key::Resized)),
        Input::Resumed => Err(Some(Key::Resumed)),
        Input::Closed => Err(Some(Key::Closed)),
        Input::Nothing => Err(None),
    }
}

fn take(length: usize) -> Vec<u8> {
    PENDING.with_borrow_mut(|pending| pending.drain(..length.min(pending.len())).collect())
}

pub fn has_pending() -> bool {
    PENDING.with_borrow(|pending| !pending.is_empty())
}

/// The start of the line that follows at once, too fast for typing.
pub fn burst() -> Option<String> {
    if !has_pending() {
        fill(Some(BURST_GAP)).ok()?;
    }
    PENDING.with_borrow(|pending| {
        let line = pending.iter().take(MAX_SEQUENCE_BYTES).take_while(|byte| !b"\r\n".contains(byte));
        let is_text =
            pending.first().is_some_and(|byte| !byte.is_ascii_control() || b"\t\r\n".contains(byte));
        is_text.then(|| line.map(|&byte| char::from(byte)).collect())
    })
}

/// Drops all that was typed so far, and all that comes within `linger`. True when there was some.
pub fn discard(linger: Duration) -> bool {
    let _ = fill(Some(linger));
    terminal::discard_input();
    let had_open_line = LINES.take().has_open_line();
    !take(usize::MAX).is_empty() || had_open_line
}

/// The next key; `None` after the timeout or a cancellation.
pub fn next_key(timeout: Option<Duration>) -> Option<Key> {
    if !has_pending()
        && let Err(instead) = fill(timeout)
    {
        return instead;
    }
    loop {
        if PENDING.with_borrow(|pending| pending.starts_with(PASTE_START)) {
            take(PASTE_START.len());
            return Some(read_paste());
        }
        if let Some((key, length)) = PENDING.with_borrow(|pending| decode(pending)) {
            take(length);
            return Some(key);
        }
        if fill(Some(ESCAPE_WAIT)).is_err() {
            return Some(if take(usize::MAX) == b"\x1b" { Key::Escape } else { Key::Ignored });
        }
    }
}

/// Takes the input up to the mark that ends a paste, or all of it if that mark never comes.
fn read_paste() -> Key {
    let (mut searched, mut is_cut) = (0, false);
    let bytes = loop {
        let find_end = |rest: &[u8]| rest.windows(PASTE_END.len()).position(|window| window == PASTE_END);
        if let Some(offset) = PENDING.with_borrow(|pending| find_end(&pending[searched..])) {
            let bytes = take(searched + offset);
            take(PASTE_END.len());
            break bytes;
        }
        // The mark may be split between two reads.
        searched = PENDING.with_borrow(Vec::len).saturating_sub(PASTE_END.len());
        if searched > MAX_MESSAGE_BYTES {
            take(searched);
            (searched, is_cut) = (0, true);
        }
        if !matches!(fill(Some(PASTE_WAIT)), Ok(()) | Err(Some(Key::Resized))) {
            break take(usize::MAX);
        }
    };
    if is_cut || bytes.len() > MAX_MESSAGE_BYTES {
        return Key::TooLong;
    }
    Key::Text(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// The next `Line`; `None` after the timeout or a cancellation.
pub fn next_line(timeout: Option<Duration>) -> Option<Key> {
    loop {
        let newline = PENDING.with_borrow(|pending| pending.iter().position(|&byte| byte == b'\n'));
        let piece = take(newline.map_or(usize::MAX, |newline| newline + 1));
        if let Some(line) = LINES.with_borrow_mut(|lines| lines.feed(&piece, MAX_MESSAGE_BYTES + 1).pop()) {
            let Ok(line) = line else { return Some(Key::TooLong) };
            let text = text::decode(line.strip_suffix(b"\n").unwrap_or(&line));
            return Some(Key::Line(text.trim_end_matches('\r').into()));
        }
        match if has_pending() { Ok(()) } else { fill(timeout) } {
            Ok(()) | Err(Some(Key::Resized)) => {}
            // The last line may lack its end.
            Err(Some(Key::Closed)) if LINES.with_borrow(Lines::has_open_line) => PENDING.set(b"\n".into()),
            Err(instead) => return instead,
        }
    }
}

/// The first key and its length, or `None` while it is incomplete.
fn decode(bytes: &[u8]) -> Option<(Key, usize)> {
    Some(match *bytes {
        [] | [0x1B] | [0x1B, b'O'] => return None,
        [b'\r', b'\n', ..] => (Key::Enter, 2),
        [b'\r' | b'\n', ..] => (Key::Enter, 1),
        [b'\t', ..] => (Key::Tab, 1),
        [0x7F | 0x08, ..] => (Key::Backspace, 1),
        [0x1B, b'O', letter, ..] => (named_key(&[letter]), 3),
        [0x1B, b'[', ref rest @ ..] => match rest.iter().position(|byte| !(0x20..0x40).contains(byte)) {
            Some(last) => (named_key(&rest[..=last]), last + 3),
            None if rest.len() < MAX_SEQUENCE_BYTES => return None,
            None => (Key::Ignored, bytes.len()),
        },
        [0x1B, b'\r' | b'\n', ..] => (Key::Text("\n".into()), 2),
        [0x1B, letter @ (0x08 | 0x20..=0x7F), ..] => (Key::Alt(letter.into()), 2),
        [0x1B, ..] => (Key::Escape, 1),
        [control @ ..0x20, ..] => (Key::Control((control | 0x60).into()), 1),
        _ => {
            let length = bytes.iter().position(u8::is_ascii_control).unwrap_or(bytes.len());
            let length = match std::str::from_utf8(&bytes[..length]) {
                Err(error) if error.error_len().is_none() && length == bytes.len() => error.valid_up_to(),
                _ => length,
            };
            (length > 0).then(|| (Key::Text(String::from_utf8_lossy(&bytes[..length]).into()), length))?
        }
    })
}

/// What follows `ESC [` or `ESC O` in the sequences of xterm, rxvt and the Linux console.
fn named_key(sequence: &[u8]) -> Key {
    match sequence {
        b"A" => Key::Control('p'),
        b"B" => Key::Control('n'),
        b"C" => Key::Control('f'),
        b"D" => Key::Control('b'),
        b"H" | b"1~" | b"7~" => Key::Control('a'),
        b"F" | b"4~" | b"8~" => Key::Control('e'),
        b"Z" => Key::ShiftTab,
        b"3~" => Key::Delete,
        b"1;5C" | b"1;3C" | b"c" => Key::Alt('f'),
        b"1;5D" | b"1;3D" | b"d" => Key::Alt('b'),
        b"3;5~" | b"3;3~" => Key::Alt('d'),
        // Shift-Enter, where the terminal tells it from Enter.
        b"13;2u" | b"27;2;13~" => Key::Text("\n".into()),
        _ => Key::Ignored,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_split_between_reads_waits_for_its_rest() {
        for (bytes, key) in
            [("\x1b[1;5D", Key::Alt('b')), ("\x1bOH", Key::Control('a')), ("漢", Key::Text("漢".into()))]
        {
            for length in 0..bytes.len() {
                assert_eq!(decode(&bytes.as_bytes()[..length]), None);
            }
            assert_eq!(decode(bytes.as_bytes()), Some((key, bytes.len())));
        }
    }

    #[test]
    fn damaged_input_is_always_consumed() {
        crate::formats::mutation::each(
            &["é\x1b[3~\x1bb\r\n\x1bOA漢\x01\x1b[27;2;13~".as_bytes()],
            2000,
            |mut bytes| {
                while let Some((_, length)) = decode(bytes) {
                    assert!(length > 0);
                    bytes = &bytes[length..];
                }
                assert!(bytes.len() < MAX_SEQUENCE_BYTES + 2);
            },
        );
    }
}
