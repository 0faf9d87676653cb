//! Bytes to text, by one policy: a byte order mark, else UTF-8, else Windows-1252.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
    Windows1252,
}

/// Windows-1252's 0x80 to 0x9F. Its five gaps keep their own number, so every byte survives a round trip.
const WINDOWS_1252_HIGH: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8D}', 'Ž', '\u{8F}', '\u{90}',
    '‘', '’', '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9D}', 'ž', 'Ÿ',
];

impl Encoding {
    /// The form of Unicode that a file starts in, and the length of its byte order mark.
    pub fn detect(bytes: &[u8]) -> (Self, usize) {
        // Without a mark, UTF-16 shows as ASCII with every other byte zero.
        let is_wide = |zero: usize| {
            let start = &bytes[..bytes.len().min(64)];
            let wide = start.chunks_exact(2).filter(|pair| pair[zero] == 0 && pair[1 - zero] >= 9).count();
            start.len() >= 4 && wide * 5 >= start.len() / 2 * 4
        };
        match bytes {
            [0xEF, 0xBB, 0xBF, ..] => (Self::Utf8, 3),
            [0xFF, 0xFE, ..] => (Self::Utf16 { big_endian: false }, 2),
            [0xFE, 0xFF, ..] => (Self::Utf16 { big_endian: true }, 2),
            _ if is_wide(1) => (Self::Utf16 { big_endian: false }, 0),
            _ if is_wide(0) => (Self::Utf16 { big_endian: true }, 0),
            _ => (Self::Utf8, 0),
        }
    }

    /// Exactly this encoding: invalid sequences become U+FFFD.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self {
            Self::Utf8 => String::from_utf8_lossy(bytes),
            Self::Utf16 { big_endian } => {
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
                char::decode_utf16(units).map(|found| found.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
            }
            Self::Windows1252 => {
                let high = |byte: u8| WINDOWS_1252_HIGH.get(usize::from(byte.wrapping_sub(0x80))).copied();
                bytes.iter().map(|&byte| high(byte).unwrap_or(byte.into())).collect()
            }
        }
    }

    /// Fails with the first character that the encoding lacks.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        match self {
            Self::Utf8 => Ok(text.into()),
            Self::Utf16 { big_endian: true } => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Utf16 { big_endian: false } => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Windows1252 => text.chars().map(windows_1252_byte).collect(),
        }
    }
}

fn windows_1252_byte(letter: char) -> Result<u8, char> {
    match WINDOWS_1252_HIGH.iter().position(|&high| high == letter) {
        Some(index) => Ok(0x80 + index as u8),
        None => u8::try_from(letter).ok().filter(|byte| !(0x80..0xA0).contains(byte)).ok_or(letter),
    }
}

/// The text of a file, a program's output or a name, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match Encoding::detect(bytes) {
        (Encoding::Utf8, mark) => decode_piece(&bytes[mark..]),
        (wide, mark) => wide.decode(&bytes[mark..]),
    }
}

/// `decode` past the start of a text, where no mark can be. Only the bytes that are not UTF-8 are taken for
/// Windows-1252, so a stray byte spoils nothing around it and a piece reads the same as the whole.
pub fn decode_piece(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text += &Encoding::Windows1252.decode(chunk.invalid());
    }
    text.into()
}

/// A cut of UTF-8 without the halves of characters at its ends, which would pass for Windows-1252.
pub fn whole_characters(bytes: &[u8]) -> &[u8] {
    let bytes = &bytes[bytes.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()..];
    &bytes[..bytes.len() - bytes.utf8_chunks().last().map_or(0, |last| last.invalid().len())]
}

/// What a result says when `is_guessed`.
pub const GUESS: &str = "The text is not UTF-8 and was read as windows-1252";

/// Whether `decode` has to fall back on Windows-1252.
pub fn is_guessed(bytes: &[u8]) -> bool {
    Encoding::detect(bytes).0 == Encoding::Utf8 && str::from_utf8(bytes).is_err()
}

/// The bytes without their mark and with UTF-16 converted, for a parser that decodes piece by piece.
#[cfg(feature = "office")]
pub fn narrowed(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::detect(bytes) {
        (Encoding::Utf8, mark) => bytes[mark..].into(),
        _ => decode(bytes).into_owned().into_bytes().into(),
    }
}

/// Judges from the first 8 KB, as git does, but lets UTF-16 pass as text.
pub fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(8192)];
    start.contains(&0) && decode(start).contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_editor_encoding_gives_the_same_text() {
        let text = "# café €5\r\n";
        for (encoding, mark) in [
            (Encoding::Utf8, &b""[..]),
            (Encoding::Utf8, b"\xEF\xBB\xBF"),
            (Encoding::Utf16 { big_endian: false }, b"\xFF\xFE"),
            (Encoding::Utf16 { big_endian: false }, b""),
            (Encoding::Utf16 { big_endian: true }, b"\xFE\xFF"),
            (Encoding::Windows1252, b""),
        ] {
            let bytes = [mark, &encoding.encode(text).unwrap()].concat();
            assert_eq!(decode(&bytes), text);
            assert!(!is_binary(&bytes));
        }
        assert_eq!(decode(b"caf\xC3\xA9\nna\xEFf"), "café\nnaïf");
    }
}
