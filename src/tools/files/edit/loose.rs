//! Matching whole lines whatever their spacing, and fitting new lines to the file's indentation.

use std::ops::Range;

use super::{Fold, Match, occurrences};
use crate::code::indentation;
use crate::text::{Signature, diff};

const USUAL_TAB_WIDTH: usize = 4;
/// How far from a new line an old one still tells its indentation.
const NEAR_LINES: usize = 40;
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
    let (old, mut new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let (saved_keys, old_keys) = (Keys::new(&saved, fold), Keys::new(&old, fold));
    let (Some(&first), Some(&last)) = (old_keys.lines.first(), old_keys.lines.last()) else {
        return Vec::new();
    };
    // Blank lines around the old text are not part of the match, so as many leave the new one.
    new.drain(..new.iter().take(first).take_while(|line| is_blank(line)).count());
    let trailing = new.iter().rev().take(old.len() - 1 - last).take_while(|line| is_blank(line)).count();
    new.truncate(new.len() - trailing);

    let origins = diff::origins(&old[first..=last], &new);
    let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    let starts = occurrences(&saved_keys.text, &old_keys.text, all);
    let file_step = saved.iter().filter(|line| !is_blank(line)).map(|line| indentation(line));
    let file_step = file_step.filter(|indent| *indent != " ").find(|indent| !indent.is_empty());
    let ending = crate::text::line_ending(text);
    let mut found = Vec::new();
    for start in starts {
        let key = saved_keys.starts.partition_point(|&other| other < start);
        let matched = &saved_keys.lines[key..key + old_keys.lines.len()];
        let mut places = vec![None; last + 1 - first];
        old_keys.lines.iter().zip(matched).for_each(|(line, &place)| places[line - first] = Some(place));
        let last_line = saved[matched[matched.len() - 1]];
        let fit = Fit { saved: &saved, old: &old[first..=last], places, file_step };
        let mut replacement = fit.rewrite(&new, &origins, super::ending_of(last_line).unwrap_or(ending));
        if !last_line.ends_with('\n') {
            replacement.truncate(replacement.trim_end_matches(['\r', '\n']).len());
        }
        found.push(Match {
            span: offset(saved[matched[0]])..offset(last_line) + last_line.len(),
            replacement,
        });
    }
    found
}

struct Fit<'a> {
    saved: &'a [&'a str],
    old: &'a [&'a str],
    /// For each old line that is not blank, the saved line that it matched.
    places: Vec<Option<usize>>,
    /// The file's first indentation, taken as one level.
    file_step: Option<&'a str>,
}

impl Fit<'_> {
    /// Lines that the edit leaves alone keep the file's bytes, and so do the blank lines between them.
    fn rewrite(&self, new: &[&str], origins: &[Option<usize>], ending: &str) -> String {
        let mut text = String::new();
        let mut next_old = 0;
        // The old and saved lines after the last one kept, and the length of the text there.
        let mut unbroken: Option<(usize, usize, usize)> = None;
        for (line, &origin) in new.iter().zip(origins) {
            unbroken = unbroken.filter(|&(expected, ..)| origin == Some(expected));
            match origin.and_then(|kept| Some((kept, self.places[kept]?))) {
                Some((kept, place)) => {
                    let (_, from, length) = unbroken.unwrap_or((0, place, text.len()));
                    text.truncate(length);
                    text += &self.saved[from..=place].concat();
                    if !text.ends_with('\n') {
                        text += ending;
                    }
                    unbroken = Some((kept + 1, place + 1, text.len()));
                }
                None if is_blank(line) => {
                    text += ending;
                    unbroken = unbroken.map(|(expected, from, length)| (expected + 1, from, length));
                }
                None => {
                    let indent = indentation(line);
                    text += &[&self.indent(indent, next_old), &line[indent.len()..], ending].concat();
                }
            }
            next_old = origin.unwrap_or(next_old) + 1;
        }
        text
    }

    /// What `wanted` means in the file, judged by the old line most like it near line `near`.
    fn indent(&self, wanted: &str, near: usize) -> String {
        let near = near.min(self.places.len());
        let nearby =
            self.places.iter().enumerate().skip(near.saturating_sub(NEAR_LINES)).take(2 * NEAR_LINES);
        let pairs = nearby.filter_map(|(line, place)| Some((line, (*place)?)));
        let unlike =
            |&(line, _): &(usize, usize)| (indentation(self.old[line]) != wanted, line.abs_diff(near));
        let Some((line, place)) = pairs.min_by_key(unlike) else { return wanted.into() };
        let (given, saved) = (indentation(self.old[line]), indentation(self.saved[place]));
        if given == wanted {
            return saved.into();
        }
        let step = self.file_step.unwrap_or(wanted);
        let uses_tabs = if saved.is_empty() { step } else { saved }.starts_with('\t');
        let tab_width = match given.len().checked_div(saved.len()) {
            Some(ratio @ (2 | 8)) if uses_tabs && given.starts_with(' ') => ratio,
            _ if uses_tabs || step.starts_with('\t') => USUAL_TAB_WIDTH,
            _ => step.len().clamp(1, USUAL_TAB_WIDTH),
        };
        let width = |indent: &str| indent.len() + indent.matches('\t').count() * (tab_width - 1);
        let columns = (width(saved) + width(wanted)).saturating_sub(width(given));
        let tabs = if uses_tabs { columns / tab_width } else { 0 };
        "\t".repeat(tabs) + &" ".repeat(columns - tabs * tab_width)
    }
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
