//! Sets the members of a JSON fragment in a JSON file, however the two are laid out, and leaves every other byte.

use std::ops::Range;

use super::elision::is_marked;
use super::{Task, quoted};
use crate::code::source::Source;
use crate::code::{TokenKind, has_word, tokens};

const MAX_DEPTH: usize = 64;
const MAX_MEMBERS: usize = 5000;

/// The tokens of each item between the brackets that open at `open`, or of each in a fragment without them.
fn items(source: &Source, tokens: Range<usize>) -> Vec<Range<usize>> {
    let commas = source.outermost(tokens.clone()).filter(|&index| source.sign(index) == b',');
    let mut start = tokens.start;
    let items = commas.chain([tokens.end]).map(|end| std::mem::replace(&mut start, end + 1)..end);
    items.filter(|item| !item.is_empty()).collect()
}

fn inside(source: &Source, open: usize) -> Range<usize> {
    open + 1..(source.after(open) - 1).max(open + 1)
}

/// The index of each key. Its value starts two tokens later. `None` when an item is neither a member nor `...`.
fn keys(source: &Source, tokens: Range<usize>) -> Option<Vec<usize>> {
    let first_words =
        items(source, tokens).into_iter().filter_map(|mut item| item.find(|&index| !is_dots(source, index)));
    let is_key = |&index: &usize| {
        source.is(index, TokenKind::String) && source.sign(index + 1) == b':' && source.is_value(index + 2)
    };
    let keys: Vec<usize> = first_words.collect();
    (keys.len() <= MAX_MEMBERS && keys.iter().all(is_key)).then_some(keys)
}

fn is_dots(source: &Source, index: usize) -> bool {
    matches!(source.word(index), "." | "…")
}

impl Source<'_> {
    fn is_value(&self, index: usize) -> bool {
        index < self.tokens.len() && !matches!(self.sign(index), b',' | b'}' | b']' | b':')
    }

    /// The bytes of the value that starts at a token.
    fn value(&self, index: usize) -> Range<usize> {
        let rest = self
            .outermost(index..self.tokens.len())
            .take_while(|&next| self.is_value(next) && self.line_of(next) == self.line_of(index));
        self.tokens[index].span.start..self.tokens[self.after(rest.last().unwrap_or(index)) - 1].span.end
    }

    fn margin_at(&self, index: usize) -> &str {
        self.margin(self.line_of(index))
    }

    /// What stands between two items, when the second starts at this token.
    fn separator(&self, index: usize) -> String {
        let starts_line = self.lines[self.line_of(index)].tokens.start == index;
        if starts_line { format!(",\n{}", self.margin_at(index)) } else { ", ".into() }
    }
}

/// The file's new text. `None` when the piece is not whole members of an object.
pub fn merge(task: &Task) -> Option<Result<String, String>> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    if !piece.is_balanced() || !file.is_balanced() || file.sign(0) != b'{' {
        return None;
    }
    let is_object = piece.sign(0) == b'{' && piece.after(0) == piece.tokens.len();
    let given = keys(piece, if is_object { inside(piece, 0) } else { 0..piece.tokens.len() })?;
    // A fragment often lacks the objects around it.
    let has_key = |&open: &usize| {
        keys(file, inside(file, open)).is_some_and(|known| {
            known.iter().any(|&key| given.iter().any(|&new| piece.word(new) == file.word(key)))
        })
    };
    let objects = (0..file.tokens.len()).filter(|&index| file.sign(index) == b'{');
    let mut holders: Vec<usize> = if has_key(&0) { vec![0] } else { objects.filter(has_key).collect() };
    if holders.len() > 1 {
        holders.retain(|&open| has_word(task.request, file.word(open.saturating_sub(2)).trim_matches('"')));
        if holders.len() != 1 {
            let key = quoted(piece.word(given[0]));
            return Some(Err(format!("Which {key} is meant? Send it inside the objects around it.")));
        }
    }
    let open = holders.first().copied().unwrap_or(0);
    let (span, merged) =
        (file.value(open), object(task, open, is_object.then_some(0).filter(|_| open == 0), &given, 0));
    Some(merged.map(|merged| [&file.text[..span.start], &merged, &file.text[span.end..]].concat()))
}

/// The piece's text, with its later lines moved as its token `new` is to the file's token `old`.
fn moved(task: &Task, bytes: Range<usize>, old: usize, new: usize) -> Result<String, String> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    let text = &piece.text[bytes];
    let has_dots = tokens(file.language, text).iter().any(|token| &text[token.span.clone()] == ".");
    if has_dots || is_marked(text) {
        return Err("I cannot tell what `...` stands for. Write those values out.".into());
    }
    Ok(text.replace(&format!("\n{}", piece.margin_at(new)), &format!("\n{}", file.margin_at(old))))
}

fn value(task: &Task, old: usize, new: usize, depth: usize) -> Result<String, String> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    let kept = &file.text[file.value(old)];
    match (file.sign(old), piece.sign(new), keys(piece, inside(piece, new))) {
        (_, b'.', _) => Ok(kept.into()),
        (b'{', b'{', Some(given)) if depth < MAX_DEPTH => object(task, old, Some(new), &given, depth + 1),
        (b'[', b'[', _) => array(task, old, new),
        _ => moved(task, piece.value(new), old, new),
    }
}

/// `[..., "dist"]` adds to the items that are there.
fn array(task: &Task, old: usize, new: usize) -> Result<String, String> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    let (known, given) = (items(file, inside(file, old)), items(piece, inside(piece, new)));
    let dots = given.iter().position(|item| is_dots(piece, item.start));
    let (Some(dots), Some(last)) = (dots, known.last()) else {
        return moved(task, piece.value(new), old, new);
    };
    let (whole, separator) = (file.value(old), file.separator(last.start));
    let (start, end) = (file.tokens[old + 1].span.start, file.tokens[last.end - 1].span.end);
    let (mut before, mut after) = (String::new(), String::new());
    for (index, item) in given.iter().enumerate() {
        let Some(first) = item.clone().find(|&index| !is_dots(piece, index)) else { continue };
        let text = moved(task, piece.value(first), last.start, first)?;
        if known.iter().any(|known| file.spelling(known.clone()) == text) {
            continue;
        }
        if index < dots { before += &(text + &separator) } else { after += &(separator.clone() + &text) }
    }
    Ok([&file.text[whole.start..start], &before, &file.text[start..end], &after, &file.text[end..whole.end]]
        .concat())
}

/// The object that opens at the file's token `old`, with the `given` members of the one at the piece's `new`.
fn object(
    task: &Task,
    old: usize,
    new: Option<usize>,
    given: &[usize],
    depth: usize,
) -> Result<String, String> {
    let (file, piece) = (&task.file.source, &task.piece.source);
    let known = keys(file, inside(file, old)).ok_or("It is not valid JSON, or too large. Send a diff.")?;
    let twin = |key: usize| known.iter().copied().find(|&other| file.word(other) == piece.word(key));
    let is_there = |key: usize| given.iter().any(|&other| piece.word(other) == file.word(key));
    let is_removed = |key: usize| {
        has_word(task.request, file.word(key).trim_matches('"')) && known.iter().any(|&other| is_there(other))
    };
    let is_abridged = |new: usize| {
        piece.outermost(inside(piece, new)).any(|index| is_dots(piece, index))
            || is_marked(&piece.text[piece.value(new)])
    };
    if let Some(new) =
        new.filter(|&new| !is_abridged(new) && known.iter().all(|&key| is_there(key) || is_removed(key)))
    {
        let (whole, mut text) = (piece.value(new), String::new());
        let mut at = whole.start;
        for (&key, twin) in given.iter().filter_map(|key| Some((key, twin(*key)?))) {
            let span = piece.value(key + 2);
            text += &moved(task, std::mem::replace(&mut at, span.end)..span.start, old, new)?;
            text += &value(task, twin + 2, key + 2, depth)?;
        }
        return Ok(text + &moved(task, at..whole.end, old, new)?);
    }
    let (whole, mut text) = (file.value(old), String::new());
    let mut at = whole.start;
    for &key in &known {
        let span = file.value(key + 2);
        text += &file.text[std::mem::replace(&mut at, span.end)..span.start];
        match given.iter().find(|&&other| piece.word(other) == file.word(key)) {
            Some(new) => text += &value(task, key + 2, new + 2, depth)?,
            None => text += &file.text[span],
        }
    }
    if known.is_empty() {
        (text, at) = ("{".into(), at + 1);
    }
    for &key in given.iter().filter(|&&key| twin(key).is_none()) {
        let last = known.last().copied().unwrap_or(old);
        text += &if text == "{" { String::new() } else { file.separator(last) };
        text += &moved(task, piece.tokens[key].span.start..piece.value(key + 2).end, last, key)?;
    }
    Ok(text + &file.text[at..whole.end])
}
