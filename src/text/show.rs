//! Text and quantities as people are shown them.

use std::borrow::Cow;

/// Writes out control and invisible characters, so that text can neither drive a terminal nor hide.
/// Newlines and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hides = |letter: char| match letter {
        '\n' | '\t' => false,
        '\u{AD}' | '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' => true,
        '\u{2060}'..='\u{206F}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}' => true,
        _ => letter.is_control(),
    };
    if !text.contains(hides) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for letter in text.chars() {
        match letter {
            _ if !hides(letter) => shown.push(letter),
            '\0'..='\x7F' => shown.extend(['^', char::from(letter as u8 ^ 0x40)]),
            _ => shown.push_str(&format!("<U+{:04X}>", letter as u32)),
        }
    }
    shown.into()
}

/// `1 line`, `2 lines`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `2.5 s`, without the 15 KB that printing a float adds to the binary.
pub fn seconds(time: std::time::Duration) -> String {
    format!("{}.{} s", time.as_secs(), time.subsec_millis() / 100)
}

/// The word in the form that a POSIX shell reads back unchanged.
pub fn quote(word: &str) -> String {
    let is_bare = |letter: char| letter.is_alphanumeric() || "-_./:=+@%,".contains(letter);
    if !word.is_empty() && word.chars().all(is_bare) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// `950`, `12.3k` or `4.0M`.
pub fn rounded(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}.{}k", number / 1000, number / 100 % 10),
        _ => format!("{}.{}M", number / 1_000_000, number / 100_000 % 10),
    }
}
