//! Matching whole lines whatever their spacing, and fitting new lines to the file's indentation.

use std::ops::Range;

use super::{MAX_MATCHES, Match};
use crate::code::{self, Language, Source, offset_in};
use crate::text::{self, Signature, diff};

/// How many lines of a missed text are compared with the file.
const MAX_COMPARED_LINES: usize = 12;

/// Every run of lines that equals `old` but for spacing and blank lines, with `new` fitted to it.
pub fn find(text: &str, old: &str, new: &str, all: bool) -> Vec<Match> {
    let saved = diff::lines(text);
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let mut places = code::line_places(&saved, &old);
    // A run that overlaps another counts only where it makes a single place uncertain.
    let second = places.get(1).cloned();
    places.dedup_by(|next, kept| next.start < kept.end);
    if places.len() == 1 && !all {
        places.extend(second);
    }
    let source = Source::new(Language::Plain, if places.is_empty() { "" } else { text });
    let place = |lines: Range<usize>| {
        let splice = code::refitted(&source, lines, &old, &new);
        let last = saved[splice.old.end - 1];
        let span = offset_in(text, saved[splice.old.start])..offset_in(text, last) + last.len();
        let matched = &text[span.clone()];
        let ending = if matched.ends_with('\n') && !splice.new.is_empty() { "\n" } else { "" };
        let replacement = splice.new.join("\n") + ending;
        let replacement = if matched.contains('\n') {
            text::with_endings_of(matched, &replacement)
        } else {
            text::with_ending(&replacement, text::line_ending(text))
        };
        Match { span, replacement }
    };
    places.into_iter().take(MAX_MATCHES + 1).map(place).collect()
}

/// The lines of `text` that look most like `wanted`; the first ones when none does.
pub fn nearest(text: &str, wanted: &str) -> Range<usize> {
    let wanted: Vec<_> = wanted.trim().lines().take(MAX_COMPARED_LINES).map(Signature::new).collect();
    let mut scores: Vec<i32> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        scores.push(0);
        let bits = Signature::new(line);
        for (shift, other) in wanted.iter().enumerate().take(index + 1) {
            scores[index - shift] += bits.likeness(other);
        }
    }
    let start = (0..scores.len()).rev().max_by_key(|&start| scores[start]).unwrap_or(0);
    start..(start + wanted.len().max(1)).min(scores.len())
}
