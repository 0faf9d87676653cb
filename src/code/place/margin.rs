//! Turns a model's indentation into the file's. Nothing else about a line changes.

use std::ops::Range;

use super::elision::is_marked;
use crate::code::source::{Line, Source, TAB_WIDTH, columns};
use crate::code::{Language, TokenKind, indentation};

/// How many lines tell the size of a level, and how many of the file's are compared with the model's.
const MAX_SAMPLED_LINES: usize = 400;

/// A way to read the model's indentation.
#[derive(Clone, Copy)]
struct Margin<'a> {
    /// The indentation of a line that both have.
    theirs: &'a str,
    ours: &'a str,
    /// The columns of one level, theirs and ours.
    steps: (usize, usize),
    /// What the file indents with, when the model used the other.
    uses_tabs: Option<bool>,
}

impl Margin<'_> {
    fn apply(&self, line: &str) -> String {
        let is_plain_shift = self.steps.0 == self.steps.1 && self.uses_tabs.is_none();
        if is_plain_shift && self.theirs == self.ours {
            return line.into();
        }
        if line.trim().is_empty() {
            return String::new();
        }
        if let Some(rest) = line.strip_prefix(self.theirs).filter(|_| is_plain_shift) {
            return [self.ours, rest].concat();
        }
        let scaled = |width: usize| width / self.steps.0 * self.steps.1 + width % self.steps.0;
        let (width, theirs, ours) = (columns(line), columns(self.theirs), columns(self.ours));
        let width = if width >= theirs {
            ours + scaled(width - theirs)
        } else {
            ours.saturating_sub(scaled(theirs - width))
        };
        let tabs = if self.uses_tabs.unwrap_or(line.starts_with('\t')) { width / TAB_WIDTH } else { 0 };
        "\t".repeat(tabs) + &" ".repeat(width - tabs * TAB_WIDTH) + &line[indentation(line).len()..]
    }
}

/// An elision counts, or the lines on its two sides would pass for neighbours.
fn is_code(line: &&Line) -> bool {
    line.inside.is_none() && (!line.tokens.is_empty() || is_marked(line.text))
}

fn code_lines<'a>(source: &'a Source, from: usize) -> impl Iterator<Item = &'a Line<'a>> + Clone {
    let lines = source.lines.iter().skip(from).chain(&source.lines[..from.min(source.lines.len())]);
    lines.filter(is_code).take(MAX_SAMPLED_LINES)
}

/// The most usual depth of a block below its opening line, in `count` lines from line `from` on.
fn step(source: &Source, from: usize, count: usize) -> Option<usize> {
    let (lines, mut counts) = (code_lines(source, from), [0; 9]);
    let count = source.lines.iter().skip(from).take(count).filter(is_code).count();
    let lines = lines.take(count);
    for (above, line) in lines.clone().zip(lines.skip(1)).filter(|(above, _)| !above.tokens.is_empty()) {
        let opens = matches!(source.sign(above.tokens.end - 1), b':' | b'{')
            || source.word(above.tokens.start) == "def";
        if let Some(count) = counts.get_mut(line.indent.saturating_sub(above.indent)).filter(|_| opens) {
            *count += 1;
        }
    }
    let has_blocks = source.language != Language::Markdown;
    (1..counts.len()).filter(|&step| has_blocks && counts[step] > 0).max_by_key(|&step| counts[step])
}

/// The piece's `lines` as they will stand in place of the file's lines `near`. `pair` is the indentation of one
/// line, in the piece and in the file. Of the readings, the one wins that repeats most of the file's lines.
pub fn fit(
    file: &Source,
    near: Range<usize>,
    piece: &Source,
    lines: Range<usize>,
    pair: (&str, &str),
) -> Vec<String> {
    let has = |source: &Source, sign: char| code_lines(source, 0).any(|line| line.text.starts_with(sign));
    let indented = code_lines(file, near.start).find(|line| line.indent > 1);
    let uses_tabs = indented
        .map(|line| line.text.starts_with('\t'))
        .filter(|&tabs| if tabs { !has(piece, '\t') } else { !has(file, '\t') && has(piece, '\t') });
    let shifted = Margin { theirs: pair.0, ours: pair.1, steps: (1, 1), uses_tabs };
    let our_step = step(file, near.start, near.len())
        .or_else(|| step(file, near.start, MAX_SAMPLED_LINES))
        .or_else(|| step(file, 0, MAX_SAMPLED_LINES));
    let scaled =
        Margin { steps: step(piece, lines.start, lines.len()).zip(our_step).unwrap_or((1, 1)), ..shifted };
    let known = file.texts(near.start..near.end.min(near.start + MAX_SAMPLED_LINES));
    let lines = &piece.lines[lines];
    let echoes = |texts: &[String]| {
        texts.iter().take(MAX_SAMPLED_LINES).filter(|text| known.contains(&text.as_str())).count()
    };
    let render = |margin: &Margin| {
        let mut texts = Vec::new();
        for run in lines.chunk_by(|_, next| next.inside == Some(TokenKind::String)) {
            texts.push(margin.apply(run[0].text));
            // What a string holds stays as it is, unless the model moved it along with the code.
            let kept: Vec<String> = run[1..].iter().map(|line| line.text.into()).collect();
            let moved: Vec<String> = run[1..].iter().map(|line| margin.apply(line.text)).collect();
            let is_docstring =
                piece.language == Language::Python && run[0].tokens.len() == 1 && run[0].depth == 0;
            texts.extend(if echoes(&moved) + usize::from(is_docstring) > echoes(&kept) {
                moved
            } else {
                kept
            });
        }
        texts
    };
    let mut readings = vec![render(&shifted), render(&scaled)];
    if pair.0.is_empty() && !pair.1.is_empty() && !lines.is_empty() {
        // Only the first line lost its indentation, as when a reply is trimmed.
        let mut trimmed = render(&Margin { theirs: pair.1, ..shifted });
        trimmed[0] = shifted.apply(lines[0].text);
        readings.insert(0, trimmed);
    }
    readings.into_iter().max_by_key(|texts| echoes(texts)).unwrap_or_default()
}
