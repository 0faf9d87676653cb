//! Matching whole lines whatever their spacing, and fitting new lines to the file's indentation.

use std::ops::Range;

use super::{Fold, Match, occurrences};
use crate::code::{self, Language, Source};
use crate::text::{self, Signature, diff};

/// How many lines of a missed text are compared with the file.
const MAX_COMPARED_LINES: usize = 12;

/// The lines that are not blank, each as `\r` key `\n`, so that a text search finds whole lines only.
struct Keys {
    text: String,
    /// Where each key starts, and the line that it stands for.
    starts: Vec<usize>,
    lines: Vec<usize>,
}

impl Keys {
    fn new(lines: &[&str], fold: Fold) -> Self {
        let mut keys = Self { text: String::new(), starts: Vec::new(), lines: Vec::new() };
        for (index, line) in lines.iter().enumerate().filter(|(_, line)| !is_blank(line)) {
            keys.starts.push(keys.text.len());
            keys.lines.push(index);
            keys.text.push('\r');
            // Spacing matters only where it parts two words.
            for word in line.split_whitespace() {
                if keys.text.ends_with(char::is_alphanumeric) && word.starts_with(char::is_alphanumeric) {
                    keys.text.push(' ');
                }
                for letter in word.chars() {
                    fold.push(&mut keys.text, letter);
                }
            }
            keys.text.push('\n');
        }
        keys
    }
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// Every run of lines that equals `old` but for spacing and blank lines, with `new` fitted to it.
pub fn find(text: &str, old: &str, new: &str, fold: Fold, all: bool) -> Vec<Match> {
    let saved = diff::lines(text);
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let (saved_keys, old_keys) = (Keys::new(&saved, fold), Keys::new(&old, fold));
    let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    let starts = occurrences(&saved_keys.text, &old_keys.text, all);
    let source = Source::new(Language::Plain, if starts.is_empty() { "" } else { text });
    let place = |start: usize| {
        let key = saved_keys.starts.partition_point(|&other| other < start);
        let lines = saved_keys.lines[key]..saved_keys.lines[key + old_keys.lines.len() - 1] + 1;
        let span = offset(saved[lines.start])..offset(saved[lines.end - 1]) + saved[lines.end - 1].len();
        let (fitted, matched) = (code::refitted(&source, lines, &old, &new), &text[span.clone()]);
        let ending = if matched.ends_with('\n') && !fitted.is_empty() { "\n" } else { "" };
        let replacement = fitted.join("\n") + ending;
        let replacement = if matched.contains('\n') {
            text::with_endings_of(matched, &replacement)
        } else {
            text::with_ending(&replacement, text::line_ending(text))
        };
        Match { span, replacement }
    };
    starts.into_iter().map(place).collect()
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
