//! The few lines of a file that the model is shown. It reads slowly, so every line must earn its place.

use std::ops::Range;

use super::request;
use crate::code::{self, Definition, Edit, Language, Shown, TokenKind};
use crate::text::{self, diff};

/// About 300 tokens, or a quarter of a minute of reading on two cores.
pub const VIEW_BYTES: usize = 1100;
/// A longer docstring is left out. The file keeps it.
const MAX_DOCSTRING_LINES: usize = 3;
const MAX_LINE_BYTES: usize = 400;
/// A place is shown beside the best one only if it has this part of its score.
const RIVAL_SHARE: f32 = 0.75;

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub path: String,
    /// From 0.
    pub lines: Range<usize>,
    /// Its definition's name, or nothing.
    pub name: String,
    pub text: String,
    pub score: f32,
    /// It is shown only with the place before it, as a class's first line or a constant is.
    pub is_companion: bool,
}

impl Excerpt {
    pub fn of_lines(path: &str, source: &str, lines: Range<usize>) -> Self {
        let shown = source.lines().take(lines.end).skip(lines.start);
        let text = shown.map(|line| text::shorten(line, MAX_LINE_BYTES) + "\n").collect();
        Self { path: path.into(), text, lines, ..Self::default() }
    }

    /// Without the comment above it, and without a long docstring.
    pub fn of_definition(path: &str, source: &str, definition: &Definition) -> Self {
        let language = Language::of(path);
        let has_decorators = !definition.decorators.is_empty();
        let start = if has_decorators { definition.lines.start } else { definition.head.start };
        let head = Self::of_lines(path, source, start..definition.head.end).text;
        let mut body = Self::of_lines(path, source, definition.head.end..definition.lines.end).text;
        let docstring =
            code::tokens(language, &body).into_iter().next().filter(|first| first.kind == TokenKind::String);
        if let (Some(docstring), Language::Python) = (docstring, language) {
            let rest = body[docstring.span.end..].split_once('\n').map_or("", |(_, rest)| rest);
            if body[docstring.span].lines().count() > MAX_DOCSTRING_LINES && !rest.trim().is_empty() {
                body = rest.trim_start_matches('\n').into();
            }
        }
        let (lines, name) = (start..definition.lines.end, definition.full_name());
        Self { path: path.into(), lines, name, text: head + &body, ..Self::default() }
    }

    pub fn language(&self) -> Language {
        Language::of(&self.path)
    }

    /// The `total` of `Cart.total`.
    pub fn own_name(&self) -> &str {
        code::own_name(&self.name)
    }

    pub fn holds(&self, path: &str, line: usize) -> bool {
        self.path == path && self.lines.contains(&line)
    }

    /// Such as `shop.py:4-9 Cart.total`.
    pub fn address(&self) -> String {
        format!("{}:{}-{} {}", self.path, self.lines.start + 1, self.lines.end, self.name).trim_end().into()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.lines.start < other.lines.end && other.lines.start < self.lines.end
    }

    /// Where it stands once these edits are made.
    pub fn after(&self, edits: &[Edit]) -> Shown {
        let mut lines = self.lines.clone();
        if let Some(Edit { before: Some(before), after: Some(after), .. }) =
            edits.iter().find(|edit| edit.path == self.path)
        {
            for change in diff::differences(&diff::lines(before), &diff::lines(after)) {
                let moved = |line: usize| (line + change.new.len()).saturating_sub(change.old.len());
                if change.old.end <= self.lines.start && change.old.start < self.lines.start {
                    lines.start = moved(lines.start);
                }
                if change.old.start <= self.lines.end {
                    lines.end = moved(lines.end).max(lines.start);
                }
            }
        }
        Shown { path: self.path.clone(), lines }
    }
}

/// The `size` lines of `within` that have most of the query's rare words.
pub fn best_window(path: &str, source: &str, within: Range<usize>, query: &str, size: usize) -> Range<usize> {
    let mut asked = code::words(query);
    asked.extend(request::phrases(query).map(str::to_lowercase));
    asked.sort_unstable();
    asked.dedup();
    let lines: Vec<&str> = source.lines().take(within.end).skip(within.start).collect();
    let mut scores = vec![0.0; lines.len()];
    let folded: Vec<String> = lines
        .iter()
        .map(|line| text::head(line, MAX_LINE_BYTES).to_lowercase().replace('_', " _ "))
        .collect();
    for word in asked.iter().filter(|word| !path.contains(word.as_str()) || !word.contains('.')) {
        let word = word.replace('_', " _ ");
        let holds =
            |line: &String| if word.len() > 4 { line.contains(&word) } else { code::has_word(line, &word) };
        let holders: Vec<usize> = (0..lines.len()).filter(|at| holds(&folded[*at])).collect();
        holders.iter().for_each(|at| scores[*at] += word.len().min(8) as f32 / holders.len() as f32);
    }
    let is_comment =
        |at: usize| Language::of(path).is_code() && lines[at].trim_start().starts_with(['#', '*', '/']);
    let weighed = |at: usize| if is_comment(at) { scores[at] / 3.0 } else { scores[at] };
    let best =
        (0..lines.len()).rev().max_by(|left, right| weighed(*left).total_cmp(&weighed(*right))).unwrap_or(0);
    let start = best.saturating_sub(size / 2).min(lines.len().saturating_sub(size));
    within.start + start..within.start + lines.len().min(start + size)
}

/// Takes the best of the ranked `places` out, with those that are nearly as good and fit beside it.
pub fn pack(places: &mut Vec<Excerpt>, room: usize) -> Vec<Excerpt> {
    let least = places.first().map_or(0.0, |best| best.score * RIVAL_SHARE);
    let (mut packed, mut used, mut is_taken): (Vec<Excerpt>, usize, bool) = Default::default();
    places.retain(|place| {
        if !place.is_companion {
            is_taken = packed.is_empty() || place.score >= least && used + place.text.len() <= room;
        }
        if is_taken && !packed.iter().any(|other| other.overlaps(place)) {
            used += place.text.len();
            packed.push(place.clone());
        }
        !is_taken
    });
    packed
}

/// Only the best place. Shown two, a small model changes the wrong one, or writes both again.
pub fn take_best(places: &mut Vec<Excerpt>) -> Vec<Excerpt> {
    pack(places, 0)
}

/// Each file's path, and its excerpts in one code block, in the file's order.
pub fn show(excerpts: &[Excerpt]) -> String {
    let blocks = paths(excerpts).into_iter().map(|path| {
        let mut parts: Vec<&Excerpt> = excerpts.iter().filter(|excerpt| excerpt.path == path).collect();
        parts.sort_by_key(|part| part.lines.start);
        let mut body = String::new();
        for (index, part) in parts.iter().enumerate() {
            let follows = index == 0 || parts[index - 1].lines.end == part.lines.start;
            body += &format!("{}{}", if follows { "" } else { "\n" }, part.text);
        }
        format!("{}{body}{}", opening(path, &body), fence(&body))
    });
    blocks.collect::<Vec<_>>().join("\n\n")
}

pub fn paths(excerpts: &[Excerpt]) -> Vec<&str> {
    let mut paths = Vec::new();
    for excerpt in excerpts {
        if !paths.contains(&excerpt.path.as_str()) {
            paths.push(excerpt.path.as_str());
        }
    }
    paths
}

fn fence(body: &str) -> &'static str {
    if body.contains("```") { "````" } else { "```" }
}

/// How a block of this file starts.
pub fn opening(path: &str, body: &str) -> String {
    format!("{path}\n{}{}\n", fence(body), Language::of(path).tag())
}
