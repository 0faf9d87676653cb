//! Whole lines that a model quotes, in an edit or a patch: where they stand, and what takes their place.

use std::borrow::Cow;
use std::ops::Range;

use super::{Splice, margin, owned};
use crate::code::indentation;
use crate::code::source::Source;
use crate::text::{diff, lookalike};

/// How far from a new line an old one still tells its indentation.
const NEAR_LINES: usize = 40;

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// How many blank lines come first.
pub fn blanks<'a>(lines: impl IntoIterator<Item = &'a &'a str>) -> usize {
    lines.into_iter().take_while(|line| is_blank(line)).count()
}

/// A line with a space only where that parts two words, and one spelling for characters that look the same.
fn squeezed(line: &str) -> Cow<'_, str> {
    let mut key = String::with_capacity(line.len());
    for word in lookalike::fold(line).split_whitespace() {
        if key.ends_with(char::is_alphanumeric) && word.starts_with(char::is_alphanumeric) {
            key.push(' ');
        }
        key += word;
    }
    key.into()
}

/// Each run of `lines` that is `old`: exactly, or else but for indentation, or else but for any spacing.
/// Blank lines do not count, and the runs may overlap.
pub fn line_places(lines: &[&str], old: &[&str]) -> Vec<Range<usize>> {
    let numbers: Vec<usize> = (0..lines.len()).filter(|&at| !is_blank(lines[at])).collect();
    let places_by = |key: fn(&str) -> Cow<str>| -> Vec<Range<usize>> {
        let keys: Vec<_> = numbers.iter().map(|&at| key(lines[at])).collect();
        let wanted: Vec<_> = old.iter().filter(|line| !is_blank(line)).map(|line| key(line)).collect();
        let starts = diff::runs(&keys, &wanted).into_iter();
        starts.map(|start| numbers[start]..numbers[start + wanted.len() - 1] + 1).collect()
    };
    let keys: [fn(&str) -> Cow<str>; 3] =
        [|line| line.trim_end().into(), |line| line.trim().into(), squeezed];
    keys.into_iter().map(places_by).find(|places| !places.is_empty()).unwrap_or_default()
}

/// The change from `old` to `new` at one of `old`'s `line_places`.
pub fn refitted(file: &Source, place: Range<usize>, old: &[&str], new: &[&str]) -> Splice {
    // A blank line at an edge of both texts only shows the place. One that `old` alone has is replaced too.
    let (above, below) = (blanks(old), blanks(old.iter().rev()));
    let kept_above = blanks(new).min(above);
    let kept_below = blanks(new[kept_above..].iter().rev()).min(below);
    let file_above = blanks(file.texts(place.start.saturating_sub(above)..place.start).iter().rev());
    let file_below = blanks(&file.texts(place.end..file.lines.len().min(place.end + below)));
    let start = place.start - file_above.saturating_sub(kept_above);
    let end = place.end + file_below.saturating_sub(kept_below);
    let (old, new) = (&old[above..old.len() - below], &new[kept_above..new.len() - kept_below]);
    Splice { old: start..end, new: fitted(file, place, old, new) }
}

/// `new` with the file's indentation. A line that the change leaves alone keeps the file's bytes.
fn fitted(file: &Source, place: Range<usize>, old: &[&str], new: &[&str]) -> Vec<String> {
    let saved = file.texts(place.clone());
    if old == saved {
        return owned(new.into());
    }
    // The old lines are read too, so that they tell what the model's indentation means.
    let text = [old, new].concat().join("\n") + "\n";
    let piece = Source::new(file.language, &text);
    let pair = (indentation(old[0]), indentation(saved[0]));
    let moved = margin::fit(file, place, &piece, 0..piece.lines.len(), pair).split_off(old.len());
    // Old line `at` stands for `saved[edges[at]..edges[at + 1]]`, with the blank lines above it that `old` lacks.
    let mut edges = vec![0];
    for line in old {
        let from = edges[edges.len() - 1];
        edges.push(
            from + if is_blank(line) {
                usize::from(is_blank(saved[from]))
            } else {
                blanks(&saved[from..]) + 1
            },
        );
    }
    let mut result = Vec::new();
    for (row, (line, origin)) in moved.into_iter().zip(diff::origins(old, new)).enumerate() {
        if let Some(kept) = origin {
            result.extend(owned(saved[edges[kept]..edges[kept + 1]].into()));
            continue;
        }
        let is_level = |&at: &usize| !is_blank(old[at]) && indentation(old[at]) == indentation(new[row]);
        let nearby = row.saturating_sub(NEAR_LINES)..old.len().min(row + NEAR_LINES);
        let is_code = piece.lines[old.len() + row].inside.is_none() && !is_blank(&line);
        result.push(match nearby.filter(is_level).min_by_key(|at| at.abs_diff(row)) {
            Some(level) if is_code => {
                [indentation(saved[edges[level + 1] - 1]), new[row].trim_start()].concat()
            }
            _ => line,
        });
    }
    result
}
