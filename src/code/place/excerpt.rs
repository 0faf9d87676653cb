//! A run of lines that comes back changed, found by the lines that did not change.

use std::ops::Range;

use super::elision::{self, is_marked};
use super::{Splice, Task, margin};
use crate::code::source::Source;
use crate::code::{has_word, identifiers};
use crate::text::{Signature, diff};

pub const WHERE: &str =
    "I cannot tell where these lines go. Send them with the unchanged line before and after them.";
/// Two lines that are less alike than this, in percent, are different lines.
const MIN_LIKENESS: i32 = 60;
/// How many of a piece's lines are tried as an anchor, and how many lines a change may swallow at its edge.
const MAX_TRIES: usize = 100;
const MAX_SWALLOWED: usize = 2;

/// The lines that are not blank, without their spacing, and their numbers.
struct Rows<'a> {
    numbers: Vec<usize>,
    keys: Vec<&'a str>,
}

impl<'a> Rows<'a> {
    fn new(source: &Source<'a>, lines: Range<usize>) -> Self {
        let rows = lines.map(|number| (number, source.lines[number].text.trim()));
        let (numbers, keys) = rows.filter(|(_, key)| !key.is_empty()).unzip();
        Self { numbers, keys }
    }
}

/// The name that a setting or an assignment gives a value to.
fn setting(line: &str) -> Option<&str> {
    let (name, value) = line.split_once(['=', ':'])?;
    let is_name = !name.contains(['(', '<', '>', '!']) && (1..=2).contains(&identifiers(name).count());
    (is_name && !value.is_empty() && !value.starts_with(['=', '/', ':'])).then(|| name.trim())
}

/// Whether `new` could be `old` after a change. Neighbouring settings look alike without being the same.
pub fn resembles(old: &str, new: &str) -> bool {
    match (setting(old), setting(new)) {
        (Some(left), Some(right)) => left == right,
        _ => Signature::new(old).likeness(&Signature::new(new)) >= MIN_LIKENESS,
    }
}

fn only_likeness(old: &[&str], new: &str) -> Option<usize> {
    let mut alike = (0..old.len()).filter(|&at| resembles(old[at], new));
    alike.next().filter(|_| alike.next().is_none())
}

fn echoed(old: &[&str], new: &[&str]) -> usize {
    let kept = diff::origins(old, new).into_iter().flatten();
    kept.filter(|&row| old[row].contains(char::is_alphanumeric)).count()
}

/// Whether `new` repeats so much of `old` that it stands for all of it.
fn covers(old: &[&str], new: &[&str]) -> bool {
    let worded = old.iter().filter(|line| line.contains(char::is_alphanumeric)).count();
    2 * echoed(old, new) >= worded.max(1) && 2 * new.len() > old.len()
}

/// Whether the piece is these lines of the file again, and little else.
pub fn is_all_of(task: &Task, lines: &Range<usize>) -> bool {
    let old = Rows::new(&task.file.source, lines.clone()).keys;
    let new = Rows::new(&task.piece.source, 0..task.piece.source.lines.len()).keys;
    covers(&old, &new) && (old.first() == new.first() || old.get(1) == new.get(1))
}

/// The piece's `lines` in place of those that they repeat or resemble. `None` when they are like nothing.
pub fn place(task: &Task, shown: &[Range<usize>], lines: Range<usize>) -> Result<Option<Splice>, String> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    let new = Rows::new(piece, lines);
    let (Some(&first), Some(&last)) = (new.numbers.first(), new.numbers.last()) else { return Ok(None) };
    let all = 0..file.lines.len();
    let windows = shown.iter().map(|shown| Rows::new(file, widened(file, shown, &new.keys)));
    let best = windows.rev().max_by_key(|old| echoed(&old.keys, &new.keys));
    let mut old = best.unwrap_or_else(|| Rows::new(file, all.clone()));
    let mut span = find(task, &old.keys, &new.keys)?;
    if span.is_none() && echoed(&Rows::new(file, all.clone()).keys, &new.keys) > 0 {
        old = Rows::new(file, all);
        span = find(task, &old.keys, &new.keys)?;
    }
    let Some(span) = span.filter(|span| !span.is_empty()) else { return Ok(None) };
    let lines = old.numbers[span.start]..old.numbers[span.end - 1] + 1;
    let origins = diff::origins(&old.keys[span.clone()], &new.keys);
    let twins =
        |(row, kept): (usize, &Option<usize>)| Some((new.numbers[row], old.numbers[span.start + (*kept)?]));
    let mut echoes = origins.iter().enumerate().filter_map(twins);
    let is_code = |(theirs, ours): &(usize, usize)| {
        piece.lines[*theirs].inside.is_none() && file.lines[*ours].inside.is_none()
    };
    let (theirs, ours) = echoes.find(is_code).unwrap_or((first, lines.start));
    let least =
        |source: &Source, numbers: &[usize]| numbers.iter().map(|&number| source.lines[number].indent).min();
    // When the two have the same margin, a line that moved was meant to move.
    let is_in_place = least(piece, &new.numbers) == least(file, &old.numbers[span])
        && piece.lines[first].indent == file.lines[lines.start].indent;
    let (theirs, ours) = if is_in_place { (first, lines.start) } else { (theirs, ours) };
    let pair = (piece.margin(theirs), file.margin(ours));
    let fitted = margin::fit(file, lines.clone(), piece, first..last + 1, pair);
    Ok(Some(Splice { new: elision::expanded(&file.texts(lines.clone()), fitted, (0, 0))?, old: lines }))
}

/// The shown lines, and those beside them that the piece starts or ends with.
fn widened(file: &Source, shown: &Range<usize>, new: &[&str]) -> Range<usize> {
    let inside = Rows::new(file, shown.clone()).keys;
    let is = |number: &usize, key: Option<&&str>| key == Some(&file.lines[*number].text.trim());
    let origins = diff::origins(&inside, new);
    let (above, below) =
        (origins.iter().position(Option::is_some), origins.iter().rev().position(Option::is_some));
    // Blank lines may lie between, so the reach is twice the number of lines that the window lacks.
    let start = (0..shown.start).rev().take(2 * above.unwrap_or(0)).find(|number| is(number, new.first()));
    let end =
        (shown.end..file.lines.len()).take(2 * below.unwrap_or(0)).find(|number| is(number, new.last()));
    start.unwrap_or(shown.start)..end.map_or(shown.end, |last| last + 1)
}

/// The rows of `old` that `new` stands for.
fn find<'a>(task: &Task, old: &[&'a str], new: &[&'a str]) -> Result<Option<Range<usize>>, String> {
    let [old_back, new_back] = [old, new].map(|keys| keys.iter().rev().copied().collect::<Vec<_>>());
    if new.iter().any(|line| is_marked(line)) && old.first() == new.first() && old.last() == new.last() {
        return Ok(Some(0..old.len()));
    }
    if covers(old, new) {
        let differences = diff::differences(old, new);
        // Lines that are missing at an edge were left out, unless their loss is the whole change and was asked for.
        if let [only] = &differences[..]
            && only.new.is_empty()
            && old[only.old.clone()].iter().all(|line| is_named(task, line, new))
        {
            return Ok(Some(0..old.len()));
        }
        let first = differences.first().filter(|first| first.old.start == 0);
        let last = differences.last().filter(|last| last.old.end == old.len());
        let start = first.map_or(Ok(0), |first| left_out(&old[..first.old.end], &new[..first.new.end]))?;
        let rest =
            last.map_or(Ok(0), |last| left_out(&old_back[..last.old.len()], &new_back[..last.new.len()]))?;
        return Ok(Some(start..old.len() - rest));
    }
    let Some(start) = edge(old, new)? else {
        let is_rewritten =
            old.len() == new.len() && old.len() > 1 && echoed(old, new) == 0 && !task.shown.is_empty();
        return Ok((is_rewritten && task.piece.definitions.len() == task.file.definitions.len())
            .then_some(0..old.len()));
    };
    let rest = match edge(&old_back[..old.len() - start], &new_back)? {
        Some(rest) => rest,
        // One line became several.
        None if !old.get(start + 1).is_some_and(|next| new.iter().any(|line| resembles(next, line))) => {
            old.len() - start - 1
        }
        None => return Err(WHERE.into()),
    };
    let span = start..old.len() - rest;
    if span.len() > 2 * new.len() + MAX_SWALLOWED && !new.iter().any(|line| is_marked(line)) {
        return Err("Lines are missing between the first and the last. Write them all out.".into());
    }
    Ok(Some(span))
}

/// Whether the request has a word of this line that the lines which stay do not.
fn is_named(task: &Task, line: &str, staying: &[&str]) -> bool {
    let is_own = |word: &str| !staying.iter().any(|other| has_word(other, word));
    !line.contains(char::is_alphanumeric)
        || identifiers(line).any(|word| has_word(task.request, word) && is_own(word))
}

/// How many of the `old` rows at an edge stay, when the `new` rows stand where they stood.
fn left_out(old: &[&str], new: &[&str]) -> Result<usize, String> {
    let Some(first) = new.first() else { return Ok(old.len()) };
    if old.len() <= new.len() || new.iter().any(|line| is_marked(line)) {
        return Ok(0);
    }
    let is_small = old.len() <= new.len() + MAX_SWALLOWED;
    only_likeness(old, first).or(is_small.then_some(0)).ok_or_else(|| WHERE.into())
}

/// The row of `old` where `new`, which is only a part of it, starts.
fn edge(old: &[&str], new: &[&str]) -> Result<Option<usize>, String> {
    if new.first().is_some_and(|first| is_marked(first)) {
        return Ok(new.iter().any(|line| old.contains(line)).then_some(0));
    }
    let mut is_ambiguous = false;
    for changed in 0..new.len().min(MAX_TRIES) {
        let (places, length) = elision::longest_runs(old, &new[changed..]);
        if !new[changed..changed + length].iter().any(|line| line.contains(char::is_alphanumeric)) {
            continue;
        }
        let [at] = places[..] else {
            is_ambiguous = true;
            continue;
        };
        // The rows before the anchor either change those above it or are added.
        let above = at.saturating_sub(changed + MAX_SWALLOWED)..at;
        let is_added = |line: &&str| !old[above.clone()].iter().any(|known| resembles(known, line));
        if new[..changed].iter().all(is_added) {
            return Ok(Some(at));
        }
        if at >= changed && resembles(old[at - changed], new[0]) {
            return Ok(Some(at - changed));
        }
        return Ok(Some(above.start + only_likeness(&old[above], new[0]).ok_or(WHERE)?));
    }
    let first = new.first().unwrap_or(&"");
    match only_likeness(old, first) {
        None if is_ambiguous || old.iter().any(|known| resembles(known, first)) => Err(WHERE.into()),
        found => Ok(found),
    }
}
