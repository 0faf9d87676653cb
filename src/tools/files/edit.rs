//! Replacing a piece of a text: matched exactly, then ever more loosely, and always uniquely.

mod batch;
mod document;
mod joined;
mod loose;

use std::ops::Range;

pub use batch::replace_apart;
pub use document::{Document, as_shown};

use crate::code::{indentation, is_placeholder};
use crate::text::{self, diff, lookalike};

/// The largest text that an edit reads or makes.
pub const MAX_BYTES: usize = 32 << 20;
/// Where counting stops, and the most places that one edit replaces.
pub const MAX_MATCHES: usize = 100_000;
/// What opens and closes a string of several lines, whose indentation is its content.
const LONG_QUOTES: [&str; 3] = ["\"\"\"", "'''", "`"];

/// Why nothing was replaced. Lines count from 0.
#[derive(Debug, PartialEq)]
pub enum Miss {
    NotFound {
        nearest: Range<usize>,
    },
    /// The line of each match.
    Ambiguous(Vec<usize>),
    /// `new` stands at `place`. That may be chance, so `nearest` is given too when `old` is nowhere.
    AlreadyApplied {
        place: Range<usize>,
        nearest: Option<Range<usize>>,
    },
    ChangesNothing,
    TooLarge,
}

struct Match {
    span: Range<usize>,
    replacement: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Fold {
    Exact,
    /// As a model types a text: with whole accented letters, plain punctuation, and no blanks at the ends of lines.
    AsTyped,
}

/// `text` with `old` replaced by `new`: in its one place, or in `all` of them.
pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, Miss> {
    if text::line_ending(text) == "\r" {
        let [text, old, new] = [text, old, new].map(|part| part.replace("\r\n", "\n").replace('\r', "\n"));
        return replace(&text, &old, &new, all).map(|edited| edited.replace('\n', "\r"));
    }
    if old == new {
        return Err(Miss::ChangesNothing);
    }
    let lines_of = |span: &Range<usize>| {
        let first = text[..span.start].matches('\n').count();
        first..first + text[span.clone()].lines().count()
    };
    let mut found = find(text, old, "", all);
    if found.len() > MAX_MATCHES || found.len().saturating_mul(new.len()) > MAX_BYTES {
        return Err(Miss::TooLarge);
    }
    if found.len() > 1 && !all {
        let (mut line, mut counted) = (0, 0);
        let lines = found.iter().map(|place| {
            line += text[counted..place.span.start].matches('\n').count();
            counted = place.span.start;
            line
        });
        return Err(Miss::Ambiguous(lines.collect()));
    }
    if let Some(span) = already_applied(text, old, new, &found, all) {
        let nearest = found.is_empty().then(|| loose::nearest(text, old));
        return Err(Miss::AlreadyApplied { place: lines_of(&span), nearest });
    }
    found = if found.is_empty() {
        Vec::from_iter(joined::find(text, old, new))
    } else {
        find(text, old, new, all)
    };
    if found.is_empty() {
        // Some models escape their JSON twice.
        let is_escaped = !old.contains('\n') && old.contains("\\n");
        let edited =
            if is_escaped { replace(text, &unescaped(old), &unescaped(new), all).ok() } else { None };
        return edited.ok_or_else(|| Miss::NotFound { nearest: loose::nearest(text, old) });
    }
    let (mut edited, mut copied) = (String::with_capacity(text.len() + new.len()), 0);
    for mut place in found {
        fit_to_line(text, old, &mut place);
        // Two places may both have taken the blanks between them.
        edited += &text[copied..place.span.start.max(copied)];
        edited += &place.replacement;
        copied = place.span.end;
    }
    edited += &text[copied..];
    if edited == text { Err(Miss::ChangesNothing) } else { Ok(edited) }
}

fn unescaped(text: &str) -> String {
    let plain = |part: &str| part.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"");
    text.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}

/// Mends what a model means by a match that starts in a line's indentation: the removal of that whole line, or
/// more lines at the same depth as it.
fn fit_to_line(text: &str, old: &str, place: &mut Match) {
    let before = &text[..place.span.start];
    let margin = &before[before.trim_end_matches([' ', '\t']).len()..];
    let line_start = before.len() - margin.len();
    let starts_line = line_start == 0 || before[..line_start].ends_with('\n');
    if !starts_line || old.contains('\n') && !place.replacement.is_empty() {
        return;
    }
    let removes_text =
        place.replacement.is_empty() && old.trim_matches('\n') == old && !old.trim().is_empty();
    let ending = ["\r\n", "\n"].into_iter().find(|ending| text[place.span.end..].starts_with(ending));
    if removes_text && let Some(ending) = ending {
        place.span = line_start..place.span.end + ending.len();
        return;
    }
    let mut lines = place.replacement.lines();
    let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return };
    let (given, next) = (indentation(old).len(), indentation(second).len());
    let opens_block = first.trim_end().ends_with([':', '{']);
    let is_relative = if opens_block { next > given && next <= given + margin.len() } else { next == given };
    let is_inside = second.trim_start().starts_with(|letter| !"})]".contains(letter));
    if is_relative && is_inside && indentation(first).len() == given {
        let mut shifted = String::new();
        let mut is_in_string = false;
        for line in place.replacement.split_inclusive('\n') {
            let stays = shifted.is_empty() || is_in_string || line.trim().is_empty();
            shifted.extend([if stays { "" } else { margin }, line]);
            is_in_string ^= LONG_QUOTES.iter().any(|quote| line.matches(quote).count() % 2 == 1);
        }
        place.replacement = shifted;
    }
}

/// The matches of the strictest pass that has any.
fn find(text: &str, old: &str, new: &str, all: bool) -> Vec<Match> {
    for fold in [Fold::Exact, Fold::AsTyped] {
        let found = find_piece(text, old, new, fold, all);
        if !found.is_empty() {
            return found;
        }
    }
    loose::find(text, old, new, all)
}

/// Where `new` stands, when `old` is gone or is left only as a part of it.
fn already_applied(text: &str, old: &str, new: &str, found: &[Match], all: bool) -> Option<Range<usize>> {
    let words = |part: &str| part.chars().filter(|letter| letter.is_alphanumeric()).count();
    if words(new) == 0 || (!found.is_empty() && (words(new) <= words(old) || !new.contains(old))) {
        return None;
    }
    let done = if found.is_empty() {
        find(text, new, "", true)
    } else {
        find_piece(text, new, "", Fold::Exact, true)
    };
    let is_covered = |place: &Match| {
        let cover = done.partition_point(|other| other.span.end < place.span.end);
        done.get(cover).is_some_and(|cover| cover.span.start <= place.span.start)
    };
    let first = done.first().filter(|_| (all || done.len() == 1) && found.iter().all(is_covered))?;
    Some(first.span.clone())
}

/// What a model types for typographic characters.
fn plain_punctuation(letter: char) -> char {
    lookalike::plain(document::readable(letter))
}

/// The start of each match. Unless `all` are to be replaced, one that overlaps the first counts too.
fn occurrences(text: &str, piece: &str, all: bool) -> Vec<usize> {
    let Some(first_letter) = piece.chars().next() else { return Vec::new() };
    let mut starts: Vec<usize> = text.match_indices(piece).take(MAX_MATCHES + 1).map(|(at, _)| at).collect();
    if let ([only], false) = (&starts[..], all) {
        let from = only + first_letter.len_utf8();
        starts.extend(text[from..].find(piece).map(|at| from + at));
    }
    starts
}

/// A text with LF for CRLF and its characters folded, which knows its way back.
struct Folded {
    text: String,
    /// From each position on, the bytes that were dropped before it.
    dropped: Vec<(usize, usize)>,
}

impl Folded {
    fn new(original: &str, fold: Fold) -> Self {
        let mut folded = Self { text: String::with_capacity(original.len()), dropped: vec![(0, 0)] };
        for (at, letter) in original.char_indices() {
            if letter == '\r' && original[at + 1..].starts_with('\n') {
                continue;
            }
            if letter == '\n' && fold == Fold::AsTyped {
                let length = folded.text.trim_end_matches(is_line_blank).len();
                folded.text.truncate(length);
                while folded.dropped.pop_if(|(from, _)| *from > length).is_some() {}
            }
            let start = if fold == Fold::AsTyped {
                lookalike::push(&mut folded.text, plain_punctuation(letter))
            } else {
                folded.text.push(letter);
                folded.text.len() - letter.len_utf8()
            };
            while folded.dropped.pop_if(|(from, _)| *from > start).is_some() {}
            let dropped = at + letter.len_utf8() - folded.text.len();
            if folded.dropped.last().is_some_and(|&(_, before)| before != dropped) {
                folded.dropped.push((folded.text.len(), dropped));
            }
        }
        folded
    }

    fn original_position(&self, position: usize) -> usize {
        position + self.dropped[self.dropped.partition_point(|&(from, _)| from <= position) - 1].1
    }
}

/// The start and the end that two texts have in common. They never overlap.
fn shared_ends<'a>(old: &'a str, new: &str) -> (&'a str, &'a str) {
    let lead =
        text::head(old, old.bytes().zip(new.bytes()).take_while(|(left, right)| left == right).count());
    let ends = old[lead.len()..].bytes().rev().zip(new[lead.len()..].bytes().rev());
    (lead, text::tail(&old[lead.len()..], ends.take_while(|(left, right)| left == right).count()))
}

/// Matches anywhere in a line. The ends that `old` and `new` share keep the file's bytes.
fn find_piece(text: &str, old: &str, new: &str, fold: Fold, all: bool) -> Vec<Match> {
    let (mut old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if fold == Fold::AsTyped {
        // Nothing would be left of it but line breaks, which match everywhere.
        if old.contains('\n') && old.trim().is_empty() {
            return Vec::new();
        }
        // Otherwise a shared end could stop among blanks that the folded texts lack.
        old = without_final_blanks(&old);
    }
    let (lead, trail) = shared_ends(&old, &new);
    let middle = &new[lead.len()..new.len() - trail.len()];

    let [saved, piece, lead, trail] = [text, &old, lead, trail].map(|part| Folded::new(part, fold));
    let usual_ending = text::line_ending(text);
    let mut line_end = 0;
    let place = |start: usize| {
        let end = start + piece.text.len();
        let [start, kept_to, kept_from, end] =
            [start, (start + lead.text.len()).min(end), end.saturating_sub(trail.text.len()).max(start), end]
                .map(|position| saved.original_position(position));
        if line_end <= kept_to {
            line_end = text[kept_to..].find('\n').map_or(text.len(), |length| kept_to + length + 1);
        }
        let ending = ["\r\n", "\n"].into_iter().find(|ending| text[..line_end].ends_with(ending));
        let middle = middle.replace('\n', ending.unwrap_or(usual_ending));
        Match {
            span: start..end,
            replacement: [&text[start..kept_to], &middle, &text[kept_from..end]].concat(),
        }
    };
    occurrences(&saved.text, &piece.text, all).into_iter().map(place).collect()
}

fn is_line_blank(letter: char) -> bool {
    matches!(plain_punctuation(letter), ' ' | '\t')
}

fn without_final_blanks(text: &str) -> String {
    let mut trimmed = String::new();
    for letter in text.chars() {
        if letter == '\n' {
            trimmed.truncate(trimmed.trim_end_matches(is_line_blank).len());
        }
        // Nor may a shared end part a letter from its accent.
        lookalike::push(&mut trimmed, letter);
    }
    trimmed
}

/// A line that `new` adds and that stands for text left out, such as `// ... rest of the code unchanged`.
pub fn added_placeholder<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    let is_known = |line: &str| old.lines().any(|known| known.trim() == line);
    diff::lines(new).into_iter().map(str::trim).find(|line| is_placeholder(line) && !is_known(line))
}

#[cfg(test)]
mod tests;
