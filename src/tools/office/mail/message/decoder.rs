//! Text in any character set, with a note for whatever could not be decoded.

use crate::text::{self, charset};

const MAX_CONVERSIONS: usize = 2000;

/// Decodes a set that is not built in, or says why it cannot.
type Convert = fn(&str, &[u8]) -> Result<String, String>;

pub struct Decoder {
    convert: Convert,
    conversions: usize,
    /// What the reader must know about the text, each once.
    pub notes: Vec<String>,
}

impl Decoder {
    pub fn new(convert: Convert) -> Self {
        Self { convert, conversions: 0, notes: Vec::new() }
    }

    pub fn text(&mut self, label: &str, bytes: &[u8]) -> String {
        // The label becomes a program's argument and part of a note.
        let mut label = text::head(label, 24).to_ascii_lowercase();
        label.retain(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        let label = label.trim_start_matches('-');
        let label = if label.is_empty() || label == "unknown-8bit" { "ascii" } else { label };
        if label.ends_with("ascii") && text::is_guessed(bytes) {
            self.note_guess();
        }
        // These sets spell other letters with ASCII's bytes.
        let hides_in_ascii = bytes.contains(&0x1B) || label.contains("utf") || label.starts_with("hz");
        let decoded = match charset::decode(label, bytes) {
            Some(decoded) => Ok(decoded),
            None if bytes.is_ascii() && !hides_in_ascii => Ok(String::from_utf8_lossy(bytes).into()),
            None if self.conversions == MAX_CONVERSIONS => {
                Err(format!("it needs over {MAX_CONVERSIONS} runs of iconv"))
            }
            None => {
                self.conversions += 1;
                (self.convert)(label, bytes)
            }
        };
        match decoded {
            Ok(decoded) => {
                if decoded.contains('\u{FFFD}') {
                    self.note(format!("Some bytes are not valid {label}; \u{FFFD} marks the loss."));
                }
                decoded
            }
            Err(reason) => {
                self.note(format!("Text in {label} is not decoded and is shown as \u{FFFD}: {reason}."));
                let readable = |&byte: &u8| if byte.is_ascii() { byte.into() } else { '\u{FFFD}' };
                if hides_in_ascii { "\u{FFFD}".into() } else { bytes.iter().map(readable).collect() }
            }
        }
    }

    /// `text`, for one of Windows' numbered code pages.
    pub fn code_page(&mut self, page: u32, bytes: &[u8]) -> String {
        let label = match page {
            0 | 20127 => "ascii",
            1200 => "utf-16le",
            10000 => "macintosh",
            20866 => "koi8-r",
            21866 => "koi8-u",
            28591..=28605 => &format!("iso-8859-{}", page - 28590),
            50220..=50222 => "iso-2022-jp",
            51932 => "euc-jp",
            51949 => "euc-kr",
            54936 => "gb18030",
            65000 => "utf-7",
            65001 => "utf-8",
            _ => &format!("cp{page}"),
        };
        self.text(label, bytes)
    }

    pub fn note_guess(&mut self) {
        self.note(format!("{}, since the mail does not name its encoding.", text::GUESS));
    }

    pub fn note(&mut self, note: String) {
        const MAX_NOTES: usize = 8;
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
