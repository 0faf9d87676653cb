//! Moving lines into a new function. The model's copy says which lines are meant, and the program moves them.

use super::function::{fitted, starts_a_statement};
use super::goal::Step;
use super::judge::combined;
use super::spread::LINE_TOKENS;
use super::talk::Shape;
use super::{Solver, excerpt, judge, line};
use crate::code::{self, Edit, Language};
use crate::gate::Failure;
use crate::text::diff;

impl Solver<'_> {
    /// Once the model has copied some lines into a new function, it writes the call that takes their place.
    pub fn call_the_helper(&mut self, step: &Step, edits: Vec<Edit>) -> Result<Vec<Edit>, Failure> {
        let (main, name) = (&step.view[0], self.novelty.name.clone());
        let helper: String =
            edits.iter().filter(|edit| judge::only_adds(edit)).map(judge::added_text).collect();
        let moved = moved_statements(&main.text, &helper);
        let (Some(moved), [Edit { after: Some(source), .. }]) = (moved, &edits[..]) else { return Ok(edits) };
        let question = format!("Write only the one line that calls {name} in place of:\n{moved}");
        let shape = Shape::block(&excerpt::opening(&main.path, ""), "line", LINE_TOKENS);
        let reply = self.write(&question, &shape, false)?.concat();
        let call =
            code::blocks(&reply).pop().map(|block| block.text).filter(|call| code::has_word(call, &name));
        let definitions = code::outline(main.language(), source);
        let caller = definitions.iter().find(|found| found.full_name() == main.name);
        let (Some(call), Some(caller)) = (call, caller) else { return Ok(edits) };
        let new = format!("{}{}\n", code::indentation(&moved), call.trim());
        let patch = line::patch(&main.path, &format!("{moved}\n"), &new);
        let shown = [code::Shown { path: main.path.clone(), lines: caller.lines.clone() }];
        let scene =
            code::Scene { read: &|path| self.text_with(&edits, path), shown: &shown, request: &self.request };
        let mut edits = combined(&edits, code::place(&patch, &scene).unwrap_or_default());
        if let [Edit { path, after: Some(source), .. }] = &mut edits[..]
            && let Some(faithful) = with_moved_body(Language::of(path), source, &name, &moved, call.trim())
        {
            *source = faithful;
        }
        Ok(edits)
    }
}

/// The source with `moved` as the body of its function `name`, where `call` only hands it its own variables.
/// A model that copies lines into a function also changes them.
fn with_moved_body(language: Language, source: &str, name: &str, moved: &str, call: &str) -> Option<String> {
    let helper = code::outline(language, source).into_iter().find(|found| found.name == name)?;
    let lines = diff::lines(source);
    let head = lines.get(helper.head.clone())?.concat();
    let listed = |text: &str| Some(text.split_once(&format!("{name}("))?.1.split_once(')')?.0.to_owned());
    let leaves = ["return", "break", "continue", "yield", "await", "this"]
        .iter()
        .any(|word| code::has_word(moved, word));
    let end = match language {
        Language::Python => helper.lines.end,
        Language::JavaScript => helper.lines.end - 1,
        _ => return None,
    };
    if leaves || listed(&head)? != listed(call)? || end <= helper.head.end {
        return None;
    }
    let mut body = format!("{moved}\n");
    if let Some((target, _)) = call.split_once(" = ") {
        let result = target
            .rsplit(' ')
            .next()
            .filter(|result| code::has_word(moved, result) && !target.contains(','))?;
        let stop = if call.ends_with(';') { ";" } else { "" };
        body += &format!("{}return {result}{stop}\n", code::indentation(moved));
    }
    let like = (helper.head.end..end).find(|at| !lines[*at].trim().is_empty())?;
    Some(lines[..helper.head.end].concat() + &fitted(language, source, like, &body) + &lines[end..].concat())
}

/// The whole statements of `function` that have most in common with `helper`.
fn moved_statements(function: &str, helper: &str) -> Option<String> {
    let lines: Vec<&str> = function.lines().skip(1).collect();
    let depth = |at: usize| code::indentation(lines[at]).len();
    let mut best = (0, 0..0);
    for start in (0..lines.len()).filter(|at| starts_a_statement(lines[*at])) {
        for end in start + 1..=lines.len() {
            let leaves_the_block =
                end == lines.len() || !lines[end].trim().is_empty() && depth(end) < depth(start);
            let is_whole = leaves_the_block || depth(end) == depth(start) && starts_a_statement(lines[end]);
            let score: i32 = lines[start..end].iter().map(|line| likeness(line, helper)).sum();
            let is_better = score > best.0 || score == best.0 && end - start < best.1.len();
            if is_whole && is_better {
                best = (score, start..end);
            }
            if leaves_the_block {
                break;
            }
        }
    }
    (best.0 > 0).then(|| lines[best.1].join("\n").trim_end().into())
}

/// A line that only resembles one of the helper's, as `x = 1` does `return 1`, counts for nothing.
fn likeness(line: &str, helper: &str) -> i32 {
    let is_copied = helper.lines().skip(1).any(|new| new.trim() == line.trim());
    match code::identifiers(line).collect::<Vec<_>>()[..] {
        [] => 0,
        _ if is_copied => 2,
        [last] | [_, last] if code::has_word(helper, last) => 0,
        _ => -3,
    }
}
