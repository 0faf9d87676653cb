//! A change of one line. Writing is most of the wait, so the model points at the line and writes only that.

use super::Solver;
use super::excerpt::{self, Excerpt};
use super::talk::{Shape, literal};
use crate::code;
use crate::gate::Failure;

const MAX_LINES: usize = 6;
const MAX_TOKENS: usize = 150;

impl Solver<'_> {
    /// Has the model choose a line of `view` that is not among `spent`. `None` when there is none left.
    pub fn point(
        &mut self,
        question: &str,
        view: &[Excerpt],
        spent: &[String],
    ) -> Result<Option<String>, Failure> {
        let lines: Vec<&str> = view.iter().flat_map(|part| part.text.lines()).map(str::trim).collect();
        let is_candidate = |line: &&str| {
            let is_unique = lines.iter().filter(|other| *other == line).count() == 1;
            let is_bare = code::identifiers(line).all(|word| ["else", "try", "end"].contains(&word));
            is_unique && !is_bare && !spent.iter().any(|earlier| earlier == line)
        };
        let candidates: Vec<&str> = lines.iter().copied().filter(is_candidate).collect();
        if candidates.is_empty() {
            return Ok(None);
        }
        let line = self.pick(question, "line", &candidates)?;
        Ok(candidates.contains(&line.as_str()).then_some(line))
    }
}

/// It starts as `old` does, or with a condition before that. Left free, a model starts again from the top.
pub fn shape(place: &Excerpt, old: &str) -> Shape {
    let first = &old[..old.len() - old.trim_start_matches(code::is_word_letter).len()];
    let body = format!(r#"[ \t]{{0,24}} ({} | "if") line{{1,{MAX_LINES}}}"#, literal(first));
    Shape::block(&excerpt::opening(&place.path, ""), &body, MAX_TOKENS)
}

/// The reply as a patch that puts its code in place of `line`, or after it. A reply that repeats other lines of
/// `view` says by itself where it goes, and stays as it is.
pub fn as_patch(reply: &str, view: &[Excerpt], line: &str, keeps_line: bool) -> String {
    let blocks = code::blocks(reply);
    let [block] = &blocks[..] else { return reply.into() };
    let is_echo = |written: &str| {
        let written = written.trim();
        let is_telling = code::identifiers(written).nth(1).is_some() && (keeps_line || written != line);
        is_telling && view.iter().flat_map(|part| part.text.lines()).any(|shown| shown.trim() == written)
    };
    if !block.is_closed || block.text.lines().any(is_echo) {
        return reply.into();
    }
    let old = format!("{}{line}\n", code::indentation(&block.text));
    let kept = if keeps_line { &old } else { "" };
    patch(&view[0].path, &old, &format!("{kept}{}", block.text))
}

pub fn patch(path: &str, old: &str, new: &str) -> String {
    format!("{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```")
}
