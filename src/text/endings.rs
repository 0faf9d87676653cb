//! Line endings: LF, CRLF, and an old Mac's bare CR.

use super::diff;

/// The ending that most lines have. A bare CR counts only in a text with no LF.
pub fn line_ending(text: &str) -> &'static str {
    match text.matches('\n').count() {
        0 if text.contains('\r') => "\r",
        breaks if text.matches("\r\n").count() * 2 > breaks => "\r\n",
        _ => "\n",
    }
}

pub fn with_ending(text: &str, ending: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', ending)
}

pub fn with_plain_endings(text: &str) -> String {
    text.replace(if line_ending(text) == "\r" { "\r" } else { "\r\n" }, "\n")
}

/// `new`, which has LF endings, in those of `old`: a line that stays keeps its own.
pub fn with_endings_of(old: &str, new: &str) -> String {
    if !old.contains('\r') {
        return new.into();
    }
    let (plain, ending) = (old.replace("\r\n", "\n"), line_ending(old));
    let (saved, lines) = (diff::lines(old), diff::lines(new));
    let mut text = String::new();
    for (line, origin) in lines.iter().zip(diff::origins(&diff::lines(&plain), &lines)) {
        text += &origin.map_or_else(|| with_ending(line, ending), |kept| saved[kept].into());
    }
    text
}
