//! A file's bytes as text that converts back to exactly those bytes.

use crate::os::iconv;
use crate::text::{self, Encoding, diff, line_ending, with_ending};

/// A byte that is not valid in the encoding travels as this private-use code point plus its value.
const RAW_BYTES: u32 = 0x10FE00;

#[derive(Clone)]
pub struct Document {
    /// Without the byte order mark, and with the file's own line endings.
    pub text: String,
    mark: Vec<u8>,
    encoding: Encoding,
    /// The name of an encoding that overrules it.
    label: Option<String>,
    pub is_guessed: bool,
}

impl Document {
    pub fn decode(bytes: &[u8]) -> Self {
        let (mut encoding, mark) = Encoding::detect(bytes);
        let (mark, body) = bytes.split_at(mark);
        if encoding == Encoding::Utf8 && mark.is_empty() && !is_mostly_utf8(body) {
            encoding = Encoding::Windows1252;
        }
        let mut document = Self {
            text: String::with_capacity(body.len()),
            mark: mark.into(),
            encoding,
            label: None,
            is_guessed: text::is_guessed(bytes),
        };
        match encoding {
            Encoding::Windows1252 => document.text = encoding.decode(body).into(),
            Encoding::Utf8 => {
                for chunk in body.utf8_chunks() {
                    chunk.valid().chars().for_each(|letter| document.push(letter));
                    document.push_raw(chunk.invalid());
                }
            }
            Encoding::Utf16 { big_endian } => {
                let (pairs, odd) = body.as_chunks();
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let pair = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
                    match decoded {
                        Ok(letter) => document.push(letter),
                        Err(error) => document.push_raw(&pair(error.unpaired_surrogate())),
                    }
                }
                document.push_raw(odd);
            }
        }
        document
    }

    /// Refuses an encoding in which the text would not convert back to the same bytes.
    pub fn decode_as(bytes: &[u8], label: Option<&str>) -> Result<Self, String> {
        // A byte order mark knows better than a label.
        let Some(label) = label.filter(|_| Encoding::detect(bytes).1 == 0) else {
            return Ok(Self::decode(bytes));
        };
        let text = iconv::decode(label, bytes)?;
        if iconv::encode(label, &text).as_deref() != Ok(bytes) {
            return Err(format!("not all of it is valid {label}, so saving would change other bytes"));
        }
        Ok(Self { text, label: Some(label.into()), ..Self::decode(b"") })
    }

    fn push(&mut self, letter: char) {
        match raw_byte(letter) {
            None => self.text.push(letter),
            Some(_) => self.push_raw(&self.encoding.encode(&letter.to_string()).unwrap_or_default()),
        }
    }

    fn push_raw(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.text.push(char::from_u32(RAW_BYTES + u32::from(byte)).unwrap_or_default());
        }
    }

    /// The bytes of `text` saved as this file was. Fails when its encoding lacks a character.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        if let Some(label) = &self.label {
            return iconv::encode(label, text);
        }
        let encode = |piece| {
            self.encoding.encode(piece).map_err(|letter| {
                format!("it is not UTF-8 and was taken for Windows-1252, which has no `{letter}`")
            })
        };
        let mut bytes = self.mark.clone();
        let mut start = 0;
        for (at, letter) in text.char_indices() {
            if let Some(byte) = raw_byte(letter) {
                bytes.append(&mut encode(&text[start..at])?);
                bytes.push(byte);
                start = at + letter.len_utf8();
            }
        }
        bytes.append(&mut encode(&text[start..])?);
        Ok(bytes)
    }

    /// `content` in this file's line endings: a line that stays keeps its own. Content that spells out
    /// carriage returns is taken as it is.
    pub fn overwritten(&self, content: &str) -> String {
        let content = if self.mark.is_empty() { content } else { content.trim_start_matches('\u{FEFF}') };
        if content.contains('\r') { content.into() } else { text::with_endings_of(&self.text, content) }
    }

    /// For `new`, which was made from the text as shown: a line that stays keeps its ending and its raw bytes.
    pub fn rewritten(&self, new: &str) -> String {
        let (shown, new) = (as_shown(&self.text), text::with_plain_endings(new));
        let saved = text::with_plain_endings(&self.text);
        let (saved, lines) = (diff::lines(&saved), diff::lines(&new));
        let kept = lines.iter().zip(diff::origins(&diff::lines(&shown), &lines));
        let plain: String = kept.map(|(line, origin)| origin.map_or(*line, |at| saved[at])).collect();
        text::with_endings_of(&self.text, &plain)
    }

    /// The text with `content` as further lines. It ends with a line break if it did before.
    pub fn appended(&self, content: &str) -> String {
        let (mut text, ending) = (self.text.clone(), line_ending(&self.text));
        let was_closed = text.ends_with(['\n', '\r']);
        if !was_closed && !text.is_empty() && !content.starts_with(['\n', '\r']) {
            text += ending;
        }
        text += &with_ending(content, ending);
        if was_closed && !text.ends_with(['\n', '\r']) {
            text += ending;
        }
        text
    }
}

fn raw_byte(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(RAW_BYTES)?).ok()
}

/// A raw byte as the Windows-1252 character that it most likely is. Half of a UTF-16 unit ends no line.
pub(super) fn readable(letter: char) -> char {
    match raw_byte(letter) {
        None => letter,
        Some(b'\n' | b'\r') => char::REPLACEMENT_CHARACTER,
        Some(byte) => Encoding::Windows1252.decode(&[byte]).chars().next().unwrap_or(letter),
    }
}

/// Decides how new text is saved: a stray byte does not make a UTF-8 file a Windows-1252 one.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    valid >= invalid
}

/// The text as a model is shown it: LF endings, and a character for each raw byte.
pub fn as_shown(text: &str) -> String {
    text::with_plain_endings(text).chars().map(readable).collect()
}
