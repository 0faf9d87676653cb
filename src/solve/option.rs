//! A new option is mostly a few lines under an `if`. The model writes only those, so it has nothing to copy or
//! lose, and runs of the check find where they go.

use super::excerpt::{self, Excerpt};
use super::function::insertions;
use super::goal::Step;
use super::talk::{Shape, code_of, literal};
use super::{Solver, request};
use crate::checks::Example;
use crate::code::{self, Edit, Language};
use crate::gate::Failure;
use crate::text::{diff, line_ending};

pub const ORDER: &str = "Write only the lines to put into this function";
const MAX_POSITIONS: usize = 24;
const MAX_TOKENS: usize = 100;
/// What a function's last `return` is called, so that the new lines can change it.
const RESULT: &str = "result";

/// Left free, a model forgets that the lines are only for calls with the option.
pub fn shape(place: &Excerpt, name: &str) -> Shape {
    let start = if place.language() == Language::Python { format!("if {name}") } else { "if".into() };
    let body = format!(r"[ \t]{{0,12}} {} line{{1,7}}", literal(&start));
    Shape::block(&excerpt::opening(&place.path, ""), &body, MAX_TOKENS)
}

/// It takes a function in a language whose examples run in a moment.
pub fn suits(step: &Step) -> bool {
    let is_quick_to_run = |main: &Excerpt| {
        !main.name.is_empty() && matches!(main.language(), Language::Python | Language::JavaScript)
    };
    step.view.first().is_some_and(is_quick_to_run)
}

impl Solver<'_> {
    /// Shows the model a turn to imitate, and gives the step as it is to see it.
    pub fn prepare_insertion(&mut self, step: &Step) -> Step {
        let language = step.view[0].language();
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
    pub fn insert(
        &mut self,
        example: Option<&Example>,
        main: &Excerpt,
        reply: &str,
    ) -> Result<Result<Vec<Edit>, String>, Failure> {
        let (Some(new), Some(function)) = (code_of(reply), self.function_at(main)) else {
            return Ok(Err("The reply has no whole block of code.".into()));
        };
        let (language, mut text) = (main.language(), function.text.clone());
        if code::has_word(&new, RESULT) {
            text = with_named_result(language, &text);
        }
        let name = &self.novelty.name;
        let is_a_variable =
            code::word_places(&new, name).any(|at| !new[..at.start].ends_with(['.', '\'', '"']));
        if is_a_variable && !code::has_word(&text, name) {
            let call = example.map_or(&self.request, |example| &example.call);
            text = with_parameter(language, &text, name, call).unwrap_or(text);
        }
        let without_option = self.trials.guards.last().map(|guard| guard.expected.clone());
        let (mut effective, mut latest) = (None, None);
        let versions = insertions(language, &text, function.definition.head.len(), &new);
        for version in versions.iter().take(MAX_POSITIONS) {
            let edits = function.replaced_by(version);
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
    let needs_no_declaration = language == Language::Python || code::has_word(function, RESULT);
    let declaration = if code::has_word(function, "var") { "var " } else { "let " };
    let keyword = if needs_no_declaration { "" } else { declaration };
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
    let listed = &function[opening..][..request::group_length(&function[opening..])? - 1];
    let is_a_switch = ["True", "False"].iter().any(|value| call.contains(&format!("{name}={value}")));
    let parameter = match language {
        Language::Python if is_a_switch && listed.contains(": ") => format!("{name}: bool = False"),
        Language::Python if is_a_switch => format!("{name}=False"),
        Language::Python => format!("{name}=None"),
        _ => name.into(),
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
                let versions = insertions(language, &function, 1, "if b:\n  c\n");
                assert!(versions.iter().all(|new| new.contains("if b:")));
                assert!(with_parameter(language, &function, "b", "").is_none_or(|new| new.contains('b')));
            }
        });
    }
}
