//! A new option is mostly a few lines under an `if`. The model writes only those, so it has nothing to copy or
//! lose, and runs of the check find where they go.

use super::Solver;
use super::excerpt::{self, Excerpt};
use super::goal::Step;
use super::talk::{Shape, literal};
use crate::checks::Example;
use crate::code::{self, Definition, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text::{diff, line_ending};

pub const ORDER: &str = "Write only the lines to put into this function";
const MAX_POSITIONS: usize = 24;
const MAX_TOKENS: usize = 100;
/// What a function's last `return` is called, so that the new lines can change it.
const RESULT: &str = "result";

/// Left free, a model forgets that the lines are only for calls with the option.
pub fn shape(place: &Excerpt, name: &str) -> Shape {
    let start =
        if Language::of(&place.path) == Language::Python { format!("if {name}") } else { "if".into() };
    let body = format!(r"[ \t]{{0,12}} {} line{{1,7}}", literal(&start));
    Shape::block(&excerpt::opening(&place.path, ""), &body, MAX_TOKENS)
}

/// It takes a function in a language whose examples run in a moment.
pub fn suits(step: &Step) -> bool {
    let is_quick_to_run = |main: &Excerpt| {
        !main.name.is_empty() && matches!(Language::of(&main.path), Language::Python | Language::JavaScript)
    };
    step.view.first().is_some_and(is_quick_to_run)
}

impl Solver<'_> {
    pub(super) fn function_at(&self, main: &Excerpt) -> Option<Definition> {
        let is_it = |found: &Definition| {
            found.kind == Kind::Function
                && found.full_name() == main.name
                && found.lines.end > main.lines.start
        };
        self.definitions(&main.path).into_iter().find(is_it)
    }

    /// Shows the model a turn to imitate, and gives the step as it is to see it.
    pub(super) fn prepare_insertion(&mut self, step: &Step) -> Step {
        let language = Language::of(&step.view[0].path);
        let (path, function, lines) = match language {
            Language::Python => (
                "menu.py",
                "def price(cups):\n    result = cups * 3\n    return result\n",
                "if tip:\n    result += tip\n",
            ),
            _ => (
                "menu.js",
                "function price(cups, options) {\n  let result = cups * 3;\n  return result;\n}\n",
                "if (options && options.tip) {\n  result += options.tip;\n}\n",
            ),
        };
        let opening = excerpt::opening(path, "");
        let question =
            format!("{opening}{function}```\n\n{ORDER}, for: Give price a tip option, which is added.");
        self.talk.keep(&question, &format!("{opening}{lines}```"));
        let mut view = step.view.clone();
        view[0].text = with_named_result(language, &view[0].text);
        Step { lesson: step.lesson.clone(), ..Step::new(view, &step.briefing) }
    }

    /// The reply's lines at the last position where the check passes, or else where they have an effect.
    pub(super) fn insert(
        &mut self,
        example: Option<&Example>,
        main: &Excerpt,
        reply: &str,
    ) -> Result<Result<Vec<Edit>, String>, Failure> {
        let (language, source) = (Language::of(&main.path), self.current(&main.path).unwrap_or_default());
        let new = code::blocks(reply).pop().filter(|block| block.is_closed).map(|block| block.text);
        let (Some(new), Some(function)) = (new, self.function_at(main)) else {
            return Ok(Err("The reply has no whole block of code.".into()));
        };
        let lines = diff::lines(&source);
        let (above, below) = (lines[..function.head.start].concat(), lines[function.lines.end..].concat());
        let mut text = lines[function.head.start..function.lines.end].concat();
        if code::has_word(&new, RESULT) {
            text = with_named_result(language, &text);
        }
        let name = &self.novelty.name;
        let is_a_variable =
            code::word_places(&new, name).any(|at| !new[..at.start].ends_with(['.', '\'', '"']));
        if is_a_variable && !code::has_word(&text, name) {
            text =
                with_parameter(language, &text, name, example.map_or(&self.request, |example| &example.call))
                    .unwrap_or(text);
        }
        let without_option = self.trials.guards.last().map(|guard| guard.expected.clone());
        let (mut effective, mut latest) = (None, None);
        for version in insertions(language, &text, function.head.len(), &new).into_iter().take(MAX_POSITIONS)
        {
            let after = Some(format!("{above}{version}{below}"));
            let edits = vec![Edit { path: main.path.clone(), before: Some(source.clone()), after }];
            let Some(example) = example else { return Ok(Ok(edits)) };
            let Some(seen) = self.observe(example, &edits)? else { return Ok(Ok(edits)) };
            let has_effect = seen.error.is_empty() && Some(&seen.value) != without_option.as_ref();
            let is_better = seen.passes || has_effect && effective.is_none();
            if !is_better || self.broken_guard(std::slice::from_ref(example), &edits)?.is_some() {
                latest.get_or_insert(edits);
            } else if seen.passes {
                return Ok(Ok(edits));
            } else {
                effective = Some(edits);
            }
        }
        Ok(effective.or(latest).ok_or("The function has no place for these lines.".into()))
    }
}

/// `new` as far in as the line `like`.
pub fn fitted(new: &str, like: &str, line_end: &str) -> String {
    let (own, margin) = (code::indentation(new), code::indentation(like));
    let lines = new.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| format!("{margin}{}{line_end}", line.strip_prefix(own).unwrap_or(line))).collect()
}

/// The function with `new` at its end, and then before each of its statements, the last first.
pub fn insertions(language: Language, function: &str, head_lines: usize, new: &str) -> Vec<String> {
    let lines = diff::lines(function);
    let starts_a_statement = |at: &usize| {
        let line = lines[*at].trim_start();
        let goes_on = ["else", "elif", "except", "finally"].iter().any(|word| line.starts_with(word));
        line.starts_with(code::is_word_letter) && !goes_on
    };
    let is_prose = code::continues_prose(language, function);
    let starts: Vec<usize> =
        (head_lines..lines.len()).filter(starts_a_statement).filter(|at| !is_prose[*at]).collect();
    let Some(first) = starts.first() else { return Vec::new() };
    let end = lines.len() - usize::from(language != Language::Python);
    let line_end = line_ending(function);
    let version = |(at, like): (usize, usize)| {
        let above = lines[..at].concat();
        let gap = if above.ends_with('\n') { "" } else { line_end };
        format!("{above}{gap}{}{}", fitted(new, lines[like], line_end), lines[at..].concat())
    };
    let is_outermost = |at: &&usize| code::indentation(lines[**at]) == code::indentation(lines[*first]);
    let is_reached = starts
        .iter()
        .rfind(is_outermost)
        .is_some_and(|last| !lines[*last].trim_start().starts_with("return"));
    is_reached
        .then_some((end, *first))
        .into_iter()
        .chain(starts.iter().rev().map(|at| (*at, *at)))
        .map(version)
        .collect()
}

/// `return a + b` at a function's end becomes `result = a + b` and `return result`.
fn with_named_result(language: Language, function: &str) -> String {
    let lines = diff::lines(function);
    let end = lines.len().saturating_sub(usize::from(language != Language::Python));
    let Some(at) = lines[..end].iter().rposition(|line| line.trim_start().starts_with("return ")) else {
        return function.into();
    };
    let (margin, value) = (code::indentation(lines[at]), &lines[at].trim_start()["return ".len()..]);
    let is_outside = |line: &&str| line.trim().len() > 2 && code::indentation(line).len() < margin.len();
    let is_last = !lines[1.min(at)..end].iter().any(is_outside);
    if !is_last || value.trim_end().trim_end_matches(';').chars().all(code::is_word_letter) {
        return function.into();
    }
    let keyword = match language {
        _ if language == Language::Python || code::has_word(function, RESULT) => "",
        _ if code::has_word(function, "var") => "var ",
        _ => "let ",
    };
    let statement = format!("{value}{}", lines[at + 1..end].concat());
    let stop = if statement.trim_end().ends_with(';') { ";" } else { "" };
    let line_end = line_ending(function);
    format!(
        "{}{margin}{keyword}{RESULT} = {}{line_end}{margin}return {RESULT}{stop}{line_end}{}",
        lines[..at].concat(),
        statement.trim_end(),
        lines[end..].concat()
    )
}

/// The new lines run only when it is true, so by default it is false or absent. `call` tells which.
fn with_parameter(language: Language, function: &str, name: &str, call: &str) -> Option<String> {
    let opening = function.find('(')?;
    let listed = &function[opening..][..super::request::group_length(&function[opening..])? - 1];
    let passes = |value: &str| call.contains(&format!("{name}={value}"));
    let switch = (passes("True") || passes("False")).then_some("False");
    let parameter = match switch {
        _ if language != Language::Python => name.into(),
        Some(default) if listed.contains(": ") => format!("{name}: bool = {default}"),
        _ => format!("{name}={}", switch.unwrap_or("None")),
    };
    let (before, rest) = listed.split_once("**").map_or((listed, ""), |(before, _)| (before, "**"));
    let kept = before.trim_end().trim_end_matches(',');
    let (start, end) = match (kept, rest) {
        ("(", "") => ("", ""),
        ("(", _) => ("", ", "),
        _ => (", ", ""),
    };
    let (above, below) = function.split_at(opening + kept.len());
    Some(format!("{above}{start}{parameter}{end}{below}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_joins_each_kind_of_head() {
        for (head, call, wanted) in [
            ("def f():", "f(new=2)", "def f(new=None):"),
            ("def f(a: int) -> int:", "f(1, new=True)", "def f(a: int, new: bool = False) -> int:"),
            ("def f(a=(1, 2), **more):", "f(new=False)", "def f(a=(1, 2), new=False, **more):"),
            ("def f(**more):", "f(new=1)", "def f(new=None, **more):"),
            ("def f(\n    a,\n):", "f(1, new=1)", "def f(\n    a, new=None,\n):"),
        ] {
            assert_eq!(with_parameter(Language::Python, head, "new", call).unwrap(), wanted);
        }
    }

    #[test]
    fn no_source_makes_it_panic() {
        let sample = "function f(a) {\r\n  /* é\n  x */\n  return a +\n    1;\n}";
        crate::formats::mutation::each(&[sample.as_bytes()], 1500, |bytes| {
            let function = String::from_utf8_lossy(bytes);
            for language in [Language::Python, Language::JavaScript] {
                assert!(with_named_result(language, &function).len() >= function.trim_end().len());
                assert!(
                    insertions(language, &function, 1, "if b:\n  c\n")
                        .iter()
                        .all(|new| new.contains("if b:"))
                );
                assert!(with_parameter(language, &function, "b", "").is_none_or(|new| new.contains('b')));
            }
        });
    }
}
