//! What we know of source code, as pure functions: languages, tokens, outlines, references, ranking, and where
//! a model's reply belongs. Nothing here touches the system.

mod header;
mod language;
mod lexer;
mod outline;
mod place;
mod query;
mod rank;
mod references;
mod reply;
#[cfg(test)]
mod samples;
mod source;

use std::ops::Range;

pub use language::{Language, is_test};
pub use lexer::{TokenKind, tokens};
pub use outline::{Definition, Kind, enclosing, outline};
pub use place::{Edit, Scene, Shown, diffs, is_placeholder, line_places, place, refitted};
pub use query::words;
pub use rank::{Hit, Ranker};
pub use references::{references, renamed};
pub use reply::blocks;
pub use source::{Source, broken, syntax_fault};

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Where `part`, which is a slice of `text`, starts in it.
pub fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The `total` of `Cart.total` or `Cart::total`.
pub fn own_name(symbol: &str) -> &str {
    symbol.rsplit(['.', ':']).next().unwrap_or(symbol)
}

/// The runs of letters, digits and underscores.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter| !is_word_letter(letter)).filter(|word| !word.is_empty())
}

/// Where `word` stands in `text` as a whole word. Chinese puts no space around a name, so its letters join none.
pub fn word_places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let joins = |letter: char| is_word_letter(letter) && letter < '\u{2E80}';
    let places = text.match_indices(word).map(|(start, _)| start..start + word.len());
    places.filter(move |at| !text[..at.start].ends_with(joins) && !text[at.end..].starts_with(joins))
}

pub fn has_word(text: &str, word: &str) -> bool {
    !word.is_empty() && word_places(text, word).next().is_some()
}

/// For each line, whether it starts inside a string or a comment.
pub fn continues_prose(language: Language, text: &str) -> Vec<bool> {
    Source::new(language, text).lines.iter().map(|line| line.inside.is_some()).collect()
}
