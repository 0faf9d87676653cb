//! The values of MIME headers: encoded words and parameters.

use super::{Decoder, one_line};
use crate::formats::base64;
use crate::formats::binary::hex_byte;

/// Undoes `=XX` or `%XX`. An `=` that ends a line joins it to the next.
pub fn unescape(mark: u8, mut bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(bytes.len());
    while let [byte, rest @ ..] = bytes {
        bytes = rest;
        if *byte != mark {
            plain.push(*byte);
        } else if let Some(byte) = hex_byte(rest) {
            plain.push(byte);
            bytes = &rest[2..];
        } else {
            match &rest[rest.iter().take_while(|byte| b" \t\r".contains(byte)).count()..] {
                [b'\n', next @ ..] => bytes = next,
                [] if mark == b'=' => break,
                _ => plain.push(mark),
            }
        }
    }
    plain
}

/// One line of text, with RFC 2047's `=?charset?B?…?=` decoded.
pub fn decode_words(value: &str, decoder: &mut Decoder) -> String {
    // Senders split a character between two words, so neighbours in one set are decoded together.
    let (mut decoded, mut label, mut bytes) = (String::new(), "", Vec::new());
    let (mut plain_start, mut searched) = (0, 0);
    while let Some(start) = value[searched..].find("=?").map(|at| searched + at) {
        searched = start + 2;
        let Some((next_label, more, rest)) = encoded_word(&value[searched..]) else { continue };
        let between = &value[plain_start..start];
        let between = if between.trim().is_empty() { "" } else { between };
        if !between.is_empty() || !next_label.eq_ignore_ascii_case(label) {
            decoded += &decoder.text(label, &std::mem::take(&mut bytes));
            decoded += between;
        }
        label = next_label;
        bytes.extend(more);
        searched = value.len() - rest.len();
        plain_start = searched;
    }
    one_line(&(decoded + &decoder.text(label, &bytes) + &value[plain_start..]))
}

/// The character set and bytes of the word whose `=?` is already read, and what follows it.
fn encoded_word(text: &str) -> Option<(&str, Vec<u8>, &str)> {
    let mut fields = text.splitn(4, '?');
    let (label, encoding, content) = (fields.next()?.split('*').next()?, fields.next()?, fields.next()?);
    let rest = fields.next()?.strip_prefix('=')?;
    match encoding {
        "B" | "b" => Some((label, base64::decode(content.as_bytes()), rest)),
        "Q" | "q" => Some((label, unescape(b'=', content.replace('_', " ").as_bytes()), rest)),
        _ => None,
    }
}

/// Splits at the separators that are outside quotes, comments and angle brackets.
pub fn split_list<'a>(text: &'a str, separators: &str) -> Vec<&'a str> {
    let (mut closer, mut escaped) = (None, false);
    let separates = |letter: char| {
        match (closer, letter) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(awaited), _) if letter == awaited => closer = None,
            (Some(_), _) => {}
            (None, '"') => closer = Some('"'),
            (None, '(') => closer = Some(')'),
            (None, '<') => closer = Some('>'),
            (None, _) => return separators.contains(letter),
        }
        false
    };
    text.split(separates).map(str::trim).filter(|piece| !piece.is_empty()).collect()
}

pub fn unquote(text: &str) -> String {
    match text.trim().strip_prefix('"').and_then(|inner| inner.strip_suffix('"')) {
        // Other backslashes stay: some senders write Windows paths without doubling them.
        Some(inner) => inner.replace("\\\"", "\"").replace("\\\\", "\\"),
        None => text.trim().into(),
    }
}

/// The value before its parameters, in lower case.
pub fn main_value(value: &str) -> String {
    value.split([';', ' ', '\t', '(']).next().unwrap_or_default().to_ascii_lowercase()
}

/// A parameter, put together from RFC 2231's numbered and escaped pieces. Empty when it is absent.
pub fn parameter(value: &str, name: &str, decoder: &mut Decoder) -> String {
    let (mut plain, mut label, mut bytes) = (String::new(), None, Vec::new());
    for (key, piece) in split_list(value, ";").into_iter().filter_map(|pair| pair.split_once('=')) {
        let (key, piece) = (key.trim().to_ascii_lowercase(), unquote(piece));
        match key.strip_prefix(name) {
            Some("") => plain = piece,
            Some("*" | "*0*") if piece.matches('\'').count() >= 2 => {
                let fields: Vec<&str> = piece.splitn(3, '\'').collect();
                label = Some(fields[0].to_owned());
                bytes.extend(unescape(b'%', fields[2].as_bytes()));
            }
            Some(suffix) if suffix.ends_with('*') => bytes.extend(unescape(b'%', piece.as_bytes())),
            Some(suffix) if suffix.starts_with('*') => bytes.extend(piece.bytes()),
            _ => {}
        }
    }
    if bytes.is_empty() { plain } else { decoder.text(&label.unwrap_or_default(), &bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoder() -> Decoder {
        Decoder::new(|_, _| Err("no iconv".into()))
    }

    #[test]
    fn encoded_words_join_even_inside_a_character() {
        for (value, expected) in [
            ("=?UTF-8?Q?caf=C3?=  =?utf-8?Q?=A9_noir?= ok", "café noir ok"),
            ("Re: =?iso-8859-1*fr?B?6XTp?= =?utf-8?q?=E2=82=AC?=", "Re: été€"),
            ("a =? b ?= =?x", "a =? b ?= =?x"),
            ("=?utf-8?q?a=0D=0AFrom:_b?=", "a  From: b"),
        ] {
            assert_eq!(decode_words(value, &mut decoder()), expected);
        }
    }

    #[test]
    fn parameters_are_read_in_every_spelling() {
        for (value, expected) in [
            (r#"attachment; NAME = "a; \"b\".txt"; size=1"#, "a; \"b\".txt"),
            ("inline; name=x; name*=iso-8859-1'fr'%E9t%E9.txt", "été.txt"),
            ("inline; name*0*=utf-8''%C3; name*1*=%A9; name*2=\" 5%20.txt\"", "é 5%20.txt"),
            ("inline; filename=x", ""),
        ] {
            assert_eq!(parameter(value, "name", &mut decoder()), expected);
        }
    }
}
