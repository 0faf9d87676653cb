//! A model that sees no slip copies the function. Shown only its head, it may mend the example, but forgets what
//! else the old body did. So the old body stays, and runs of the example find the new statements that it lacks.

use super::Solver;
use super::excerpt::Excerpt;
use super::function::{fitted, insertions, starts_a_statement};
use super::goal::{Search, Step};
use super::talk::code_of;
use crate::code::{self, Definition, Edit, Language};
use crate::gate::Failure;
use crate::text::diff;

pub const ORDER: &str = "Write this function, so that it is right";
const MAX_VERSIONS: usize = 40;
/// Each costs a run of the tests.
const MAX_PASSING: usize = 3;

pub fn suits(search: &Search, step: &Step) -> bool {
    let is_a_function = |main: &Excerpt| !main.name.is_empty() && main.language() == Language::Python;
    search.goal.example().is_some() && step.view.first().is_some_and(is_a_function)
}

impl Solver<'_> {
    /// The step with only the head of its function.
    pub fn without_body(&self, step: &Step) -> Option<Step> {
        let main = step.view.first()?;
        let (function, source) = (self.function_at(main)?.definition, self.current(&main.path)?);
        let mut head = Excerpt::of_lines(&main.path, &source, function.head);
        head.text += &format!("{}    ...\n", code::indentation(&head.text));
        let is_its_constructor = |found: &Definition| {
            found.name == "__init__" && found.owner == function.owner && found.name != function.name
        };
        let constructor = self.definitions(&main.path).into_iter().find(is_its_constructor);
        let mut view = [&[head], &step.view[1..]].concat();
        view.extend(constructor.map(|found| Excerpt::of_definition(&main.path, &source, &found)));
        Some(Step::new(view, step.briefing.lines().next().unwrap_or_default()))
    }

    /// The old function with parts of the reply's, in the first few ways that pass the example.
    pub fn graft(&mut self, search: &Search, main: &Excerpt, reply: &str) -> Result<Vec<Vec<Edit>>, Failure> {
        let (Some(example), Some(fresh), Some(old)) =
            (search.goal.example(), code_of(reply), self.function_at(main))
        else {
            return Ok(Vec::new());
        };
        let mut passing = Vec::new();
        for version in
            versions(&old.text, old.definition.head.len(), &statements(&fresh, &old.definition.name))
        {
            let edits = old.replaced_by(&version);
            if self.passes(example, &edits)? {
                passing.push(edits);
            }
            if passing.len() == MAX_PASSING {
                break;
            }
        }
        Ok(passing)
    }
}

/// The outermost statements of the function `name`, without its docstring.
fn statements(source: &str, name: &str) -> Vec<String> {
    let definitions = code::outline(Language::Python, source);
    let Some(function) = definitions.iter().find(|found| found.name == name) else { return Vec::new() };
    let is_prose = code::continues_prose(Language::Python, source);
    let body = source.lines().enumerate().take(function.lines.end).skip(function.head.end);
    let mut statements: Vec<String> = Vec::new();
    for (at, line) in body {
        let margin = code::indentation(statements.first().map_or(line, String::as_str));
        if code::indentation(line) == margin && starts_a_statement(line) && !is_prose[at] {
            statements.push(String::new());
        }
        if let Some(last) = statements.last_mut() {
            *last += &format!("{line}\n");
        }
    }
    statements
}

/// The function with each run of `fresh` statements in each position, the shortest runs first.
fn versions(function: &str, head_lines: usize, fresh: &[String]) -> Vec<String> {
    let runs = (1..=fresh.len()).flat_map(|length| fresh.windows(length));
    let placed = runs.flat_map(|run| match run.last().filter(|last| is_a_return(last)) {
        Some(ending) => with_ending(function, &run.concat(), ending).into_iter().collect(),
        None => insertions(Language::Python, function, head_lines, &run.concat()),
    });
    placed.take(MAX_VERSIONS).collect()
}

fn is_a_return(statement: &str) -> bool {
    statement.trim_start().starts_with("return ")
}

/// `new` in place of the function's last line, unless that returns something that `ending` leaves unused.
fn with_ending(function: &str, new: &str, ending: &str) -> Option<String> {
    let lines = diff::lines(function);
    let last = lines.last().filter(|last| is_a_return(last))?;
    let is_the_only_code = statements(function, code::identifiers(function).nth(1)?).len() == 1;
    if !is_the_only_code && !code::identifiers(last).all(|name| code::has_word(ending, name)) {
        return None;
    }
    Some(lines[..lines.len() - 1].concat() + &fitted(Language::Python, function, lines.len() - 1, new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reply_makes_it_panic() {
        let old = "def f(a):\r\n    if a is None:\r\n        return 0\r\n    return a\r\n";
        let sample = "def f(a):\n    '''é\n    x'''\n    if a:\n        a = 1\n    else:\n\n        a = 2\n    return a + 1\n";
        assert_eq!(statements(sample, "f").len(), 2);
        crate::formats::mutation::each(&[sample.as_bytes()], 1500, |bytes| {
            let versions = versions(old, 1, &statements(&String::from_utf8_lossy(bytes), "f"));
            assert!(versions.iter().all(|new| new.contains("    if a is None:\r\n")));
        });
    }
}
