//! Outlook's compressed RTF (MS-OXRTFCP), and the text or the wrapped HTML in it (MS-OXRTFEX).

use super::{Decoder, MAX_BYTES, damaged};
use crate::formats::binary::{crc32, hex_byte, number};

/// What the window holds before the first byte, by the format's definition.
const PRESET: &[u8; 207] =
    b"{\\rtf1\\ansi\\mac\\deff0\\deftab720{\\fonttbl;}{\\f0\\fnil \\froman \\fswiss \\fmodern \
    \\fscript \\fdecor MS Sans SerifSymbolArialTimes New RomanCourier{\\colortbl\\red0\\green0\\blue0\r\n\
    \\par \\pard\\plain\\f0\\fs20\\b\\i\\u\\tab\\tx";
const WINDOW: usize = 4096;
const MAX_GROUPS: usize = 1000;

pub fn decompress(stream: &[u8]) -> Result<Vec<u8>, String> {
    let broken = || damaged("its RTF body is broken");
    let (header, rest) = stream.split_at_checked(16).ok_or_else(broken)?;
    if &header[8..12] == b"MELA" {
        return Ok(rest.into());
    }
    let packed = rest.get(..(number(header, 0, 4) as usize).saturating_sub(12)).ok_or_else(broken)?;
    if u64::from(checksum(packed)) != number(header, 12, 4) {
        return Err(broken());
    }
    let (mut input, mut out) = (packed.iter().copied(), PRESET.to_vec());
    while out.len() < MAX_BYTES {
        let flags = input.next().ok_or_else(broken)?;
        for bit in 0..8 {
            let first = input.next().ok_or_else(broken)?;
            if flags >> bit & 1 == 0 {
                out.push(first);
                continue;
            }
            let reference = usize::from(u16::from_be_bytes([first, input.next().ok_or_else(broken)?]));
            let distance = (out.len() + WINDOW - (reference >> 4)) % WINDOW;
            if distance == 0 {
                return Ok(out.split_off(PRESET.len()));
            }
            let start = out.len().checked_sub(distance).ok_or_else(broken)?;
            for index in start..start + (reference & 15) + 2 {
                out.push(out[index]);
            }
        }
    }
    Err("its RTF body expands to more than 100 MiB".into())
}

/// CRC-32 without the usual inversions.
fn checksum(bytes: &[u8]) -> u32 {
    !crc32(!0, bytes)
}

/// The content, and whether it is HTML.
pub fn read(mut rtf: &[u8], decoder: &mut Decoder) -> Result<(String, bool), String> {
    let mut reader = Reader::default();
    let mut outer = Vec::new();
    while let [byte, rest @ ..] = rtf {
        rtf = rest;
        match byte {
            b'{' if outer.len() == MAX_GROUPS => return Err(damaged("its RTF body nests too deeply")),
            b'{' => outer.push(reader.group),
            b'}' => (reader.group, reader.fallback_left) = (outer.pop().unwrap_or_default(), 0),
            b'\\' => rtf = reader.control(rtf, decoder),
            b'\r' | b'\n' | 0 => {}
            _ => reader.byte(*byte, decoder),
        }
    }
    reader.flush(decoder);
    Ok((String::from_utf16_lossy(&reader.out), reader.is_html))
}

#[derive(Clone, Copy, Default)]
struct Group {
    /// A table, a picture or anything else that is not the body.
    ignored: bool,
    /// Marked as only for RTF readers, in wrapped HTML.
    rtf_only: bool,
    font: Option<u16>,
    /// How many bytes follow each `\u` for older readers; one unless said.
    fallback: Option<i32>,
}

#[derive(Default)]
struct Reader {
    /// UTF-16, since `\u` gives surrogates one at a time.
    out: Vec<u16>,
    /// Bytes in `pending_page` that are not decoded yet: long runs need fewer runs of iconv.
    pending: Vec<u8>,
    pending_page: u32,
    default_page: u32,
    /// By font number.
    font_pages: Vec<Option<u32>>,
    group: Group,
    fallback_left: i32,
    is_html: bool,
}

impl Reader {
    /// Acts on what follows a backslash, and gives the rest.
    fn control<'a>(&mut self, rtf: &'a [u8], decoder: &mut Decoder) -> &'a [u8] {
        let (word, rest) = rtf.split_at(rtf.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        if word.is_empty() {
            let [symbol, rest @ ..] = rtf else { return rtf };
            match symbol {
                b'\'' => {
                    self.byte(hex_byte(rest).unwrap_or(b'?'), decoder);
                    return rest.get(2..).unwrap_or_default();
                }
                b'*' if rest.starts_with(b"\\htmltag") => {
                    self.group = Group { font: None, rtf_only: false, ..self.group }
                }
                b'*' => self.group.ignored = true,
                b'\\' | b'{' | b'}' => self.byte(*symbol, decoder),
                b'\r' | b'\n' => self.byte(b'\n', decoder),
                b'~' => self.byte(b' ', decoder),
                b'_' => self.byte(b'-', decoder),
                _ => {}
            }
            return rest;
        }
        let sign = usize::from(rest.starts_with(b"-"));
        let (digits, rest) =
            rest.split_at(sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count());
        let value = String::from_utf8_lossy(digits).parse::<i32>().unwrap_or(1);
        let rest = rest.strip_prefix(b" ").unwrap_or(rest);
        if word == b"bin" {
            return rest.get(value as usize..).unwrap_or_default();
        }
        self.word(word, value, decoder);
        rest
    }

    fn word(&mut self, word: &[u8], value: i32, decoder: &mut Decoder) {
        match word {
            b"fonttbl" | b"colortbl" | b"stylesheet" | b"info" | b"pict" | b"header" | b"footer"
            | b"fldinst" => {
                self.group.ignored = true;
            }
            b"ansicpg" => self.default_page = value as u32,
            b"fromhtml" => self.is_html = true,
            b"htmlrtf" => self.group.rtf_only = value != 0,
            b"f" => self.group.font = value.try_into().ok(),
            b"plain" => self.group.font = None,
            b"fcharset" => {
                if let Some(font) = self.group.font.map(usize::from) {
                    self.font_pages.resize(self.font_pages.len().max(font + 1), None);
                    self.font_pages[font] = font_code_page(value);
                }
            }
            b"uc" => self.group.fallback = Some(value),
            b"u" => {
                self.unit(value as u16, decoder);
                self.fallback_left = self.group.fallback.unwrap_or(1);
            }
            b"par" | b"line" | b"row" | b"page" => self.byte(b'\n', decoder),
            b"tab" | b"cell" => self.byte(b'\t', decoder),
            b"endash" => self.unit('–' as u16, decoder),
            b"emdash" => self.unit('—' as u16, decoder),
            b"lquote" => self.unit('‘' as u16, decoder),
            b"rquote" => self.unit('’' as u16, decoder),
            b"ldblquote" => self.unit('“' as u16, decoder),
            b"rdblquote" => self.unit('”' as u16, decoder),
            b"bullet" => self.unit('•' as u16, decoder),
            _ => {}
        }
    }

    fn is_shown(&self) -> bool {
        !self.group.ignored && !self.group.rtf_only
    }

    fn byte(&mut self, byte: u8, decoder: &mut Decoder) {
        if self.fallback_left > 0 {
            self.fallback_left -= 1;
        } else if self.is_shown() {
            let font_page = self.group.font.and_then(|font| *self.font_pages.get(usize::from(font))?);
            let page = font_page.unwrap_or(self.default_page);
            if !byte.is_ascii() && page != self.pending_page {
                self.flush(decoder);
                self.pending_page = page;
            }
            self.pending.push(byte);
        }
    }

    fn unit(&mut self, unit: u16, decoder: &mut Decoder) {
        if self.is_shown() {
            self.flush(decoder);
            self.out.push(unit);
        }
    }

    fn flush(&mut self, decoder: &mut Decoder) {
        if !self.pending.is_empty() {
            self.out.extend(decoder.code_page(self.pending_page, &self.pending).encode_utf16());
            self.pending.clear();
        }
    }
}

fn font_code_page(character_set: i32) -> Option<u32> {
    Some(match character_set {
        0 | 2 => 1252,
        77 => 10000,
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = br"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fswiss Arial;}{\f1\fcharset204 Arial;}}
{\*\generator x;}\f0 Caf\'e9 \{1\}\tab\u8364?5\par {\f1\'c4\'e0} {\uc2\u-10179??\u-8704??}\rquote s{\pict\bin2 }}}}";
    const HTML: &[u8] = br"{\rtf1\ansi\fromhtml1 {\*\htmltag64 <p>}\htmlrtf {\b no\htmlrtf0 yes\htmlrtf }\htmlrtf0 {\*\mhtmltag1 x}{\*\htmltag72 </p>}}";

    fn content(rtf: &[u8]) -> Result<(String, bool), String> {
        read(rtf, &mut Decoder::new(|label, bytes| Ok(format!("<{label}:{}>", bytes.len()))))
    }

    fn with_header(packed: &[u8]) -> Vec<u8> {
        [&(packed.len() as u32 + 12).to_le_bytes(), &[0; 4], b"LZFu", &checksum(packed).to_le_bytes(), packed]
            .concat()
    }

    /// Six bytes of the preset, a literal, a run that overlaps itself, and the end.
    const PACKED: &[u8] = &[0b1101, 0x00, 0x04, b'x', 0x0D, 0x52, 0x0D, 0xA0];

    #[test]
    fn references_reach_the_preset_and_their_own_output() {
        assert_eq!(checksum(b"\x80"), 0xEDB8_8320);
        let mut stream = with_header(PACKED);
        assert_eq!(decompress(&stream).unwrap(), b"{\\rtf1xxxxx");
        stream[19] = b'y';
        assert!(decompress(&stream).unwrap_err().contains("RTF body is broken"));
    }

    #[test]
    fn text_follows_each_fonts_code_page() {
        assert_eq!(content(TEXT), Ok(("Café {1}\t€5\n<cp1251:3>😀’s".into(), false)));
    }

    #[test]
    fn wrapped_html_comes_back_out() {
        assert_eq!(content(HTML), Ok(("<p>yes</p>".into(), true)));
    }

    #[test]
    fn damaged_bodies_never_panic() {
        crate::formats::mutation::each(&[TEXT, HTML, PACKED], 3000, |bytes| {
            assert!(content(bytes).is_ok());
            assert!(decompress(&with_header(bytes)).unwrap_or_default().len() <= bytes.len() * 9);
        });
    }
}
