//! A new test, which must run and pass.

use std::cmp::Reverse;

use super::excerpt::{self, Excerpt};
use super::function::fitted;
use super::goal::{Goal, Search, Step, Verdict};
use super::reproduce::Case;
use super::view::Aim;
use super::{Solution, Solver, request};
use crate::code::{self, Definition, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text::{diff, glob::file_name, line_ending};

const TESTS_QUESTION: &str = "Does it say nothing about tests, \"make the tests pass\", or \"add a test\"?";
const OFFER: &str = "Keep the example as a test? [y/N]";
const MAX_HELPER_LINES: usize = 8;
const MAX_TEST_LINES: usize = 20;
const MAX_TEST_FILES: usize = 240;
const MAX_TESTS_IN_A_FILE: usize = 300;

impl Solver<'_> {
    pub fn write_test(&mut self) -> Result<Solution, Failure> {
        let mut places = self.places(Aim::Functions, &self.request, &[]);
        // A table of settings shares words with the request, but has nothing to test.
        let function =
            places.iter().position(|place| !place.is_companion && self.function_at(place).is_some());
        let is_named =
            places.first().is_some_and(|best| best.text.contains('(') && self.names(best.own_name()));
        if !is_named {
            places.drain(..function.unwrap_or(0));
        }
        let mut view = excerpt::take_best(&mut places);
        let Some(main) = view.first() else {
            return Ok(Solution::failed("I found no code to test; name the function"));
        };
        let language = main.language();
        self.trials.subject = Some(language);
        // A request whose example fails today needs the code to change, whatever the model took it for.
        let cases = self.stated_examples()?;
        let fails_today = cases.first().is_some_and(|case| !case.before.passes);
        if fails_today && !request::file_names(&self.request).any(code::is_test) {
            return self.pursue(Goal::Examples { cases, is_users: true }, Aim::Addition);
        }
        let named = request::file_names(&self.request).find(|name| code::is_test(name));
        let named = named.map(|name| self.file_named(name).unwrap_or(name.into()));
        let like = self.nearest_test(&view, named.as_deref());
        let (stem, ending) = main.path.rsplit_once('.').unwrap_or_default();
        let new_file = match language {
            Language::Python => format!("test_{}", file_name(&main.path).trim_start_matches('_')),
            Language::Go => format!("{stem}_test.go"),
            Language::Rust => main.path.clone(),
            _ => format!("{stem}.test.{ending}"),
        };
        let target = named.or(like.as_ref().map(|test| test.path.clone())).unwrap_or(new_file);
        let is_in_a_class = like.as_ref().is_some_and(|test| test.name.contains('.'));
        let own = python_tests(&cases, main.own_name(), is_in_a_class);
        let mut briefing = String::from("Write one new, short test with a name of its own.");
        // Shown the code as well, the model tests that and forgets the request's calls.
        if let Some(first) = cases.first().filter(|first| !first.before.imports.is_empty()) {
            let calls: Vec<String> = cases.iter().map(|case| case.example.text()).collect();
            let code = format!("{}\n{}", first.before.imports, calls.join("\n"));
            briefing += &format!(" It must import and check this:\n```{}\n{code}\n```", language.tag());
            view.clear();
        }
        view.extend(like.iter().flat_map(|test| self.helpers_of(test)));
        view.extend(like);
        self.baseline()?;
        let opening = excerpt::opening(&target, "");
        let step = Step { target: Some(target), ..Step::new(view, briefing) };
        let mut search = Search::new(Goal::NewTest, Aim::Addition, vec![step]);
        for code in own {
            if let Ok(edits) = self.place(&search.steps[0], &format!("{opening}{code}```"), &[])
                && let Verdict::Passes(evidence) = self.run_goal(&mut search, 0, &edits)?
            {
                return self.apply(&edits, evidence);
            }
        }
        self.attempt(search)
    }

    /// A test that is a call has no name to tell it from the one that it imitates, which it would then replace.
    pub fn beside_its_like(&self, step: &Step, reply: &str) -> Option<Edit> {
        let like = step
            .view
            .last()
            .filter(|like| step.target.as_ref() == Some(&like.path) && like.name.is_empty())?;
        let (source, block) = (self.read(&like.path)?, code::blocks(reply).pop()?);
        let line_end = line_ending(&source);
        let mut new = String::new();
        for test in called_tests(&like.path, &block.text) {
            if !source.contains(test.text.lines().next()?.trim()) {
                new += line_end;
                new += &fitted(like.language(), &source, like.lines.start, &test.text);
            }
        }
        if new.is_empty() {
            return None;
        }
        let lines = diff::lines(&source);
        let (above, below) = lines.split_at_checked(like.lines.end)?;
        let after = format!("{}{line_end}{new}{}", above.concat().trim_end(), below.concat());
        Some(Edit::new(&like.path, &source, after))
    }

    /// A test that uses one of these places, to imitate.
    pub fn nearest_test(&self, view: &[Excerpt], within: Option<&str>) -> Option<Excerpt> {
        let main = view.first()?;
        let is_candidate = |path: &&String| {
            within.is_none_or(|within| within == *path)
                && code::is_test(path)
                && Language::of(path).is_akin(main.language())
        };
        let is_test =
            |test: &Definition| test.kind == Kind::Function && test.signature.to_lowercase().contains("test");
        let mut tests = Vec::new();
        for path in self.files.iter().filter(is_candidate).take(MAX_TEST_FILES) {
            let source = self.read(path).unwrap_or_default();
            let functions = code::outline(Language::of(path), &source).into_iter().filter(is_test);
            tests.extend(functions.map(|test| Excerpt::of_definition(path, &source, &test)));
            tests.extend(called_tests(path, &source));
        }
        tests.retain(|test| test.lines.len() <= MAX_TEST_LINES);
        let names: Vec<&str> = view.iter().map(|place| place.name.as_str()).collect();
        let wanted = code::words(&format!("{} {}", names.join(" "), self.brief_request()));
        tests.into_iter().max_by_key(|test| {
            let words = code::words(&format!("{} {}", test.path, test.text));
            let in_common = wanted.iter().filter(|word| words.contains(word)).count();
            (code::has_word(&test.text, main.own_name()), in_common, Reverse(test.text.len()))
        })
    }

    /// What a test uses of its own file, such as an import or sample data.
    fn helpers_of(&self, test: &Excerpt) -> Vec<Excerpt> {
        let source = self.read(&test.path).unwrap_or_default();
        let is_helper = |found: &Definition| {
            found.parent.is_none()
                && found.lines.len() <= MAX_HELPER_LINES
                && found.lines.end <= test.lines.start
                && code::has_word(&test.text, &found.name)
        };
        let helpers = self.definitions(&test.path).into_iter().filter(is_helper);
        helpers.map(|found| Excerpt::of_definition(&test.path, &source, &found)).collect()
    }

    /// Makes the example that proved a change one of the project's tests, if the request asks for a test or, in a
    /// conversation, the user agrees.
    pub fn keep_as_a_test(&mut self, goal: &Goal, mut solution: Solution) -> Result<Solution, Failure> {
        let (Some(example), true) = (goal.example(), solution.evidence.is_success()) else {
            return Ok(solution);
        };
        let has_one = self.gate.changed_files().iter().any(|file| code::is_test(&file.path));
        let answers = ["nothing", "make the tests pass", "add a test"];
        let is_asked_for = !has_one && self.look_again(TESTS_QUESTION, "it says", &answers)? == "add a test";
        let can_offer = self.task.converses && !goal.is_guessed() && example.language.is_some();
        let agrees = |said: String| said.trim().eq_ignore_ascii_case("y");
        if is_asked_for || can_offer && self.frontend.ask(OFFER).is_some_and(agrees) {
            let request =
                std::mem::replace(&mut self.request, format!("Add a test of this:\n{}", example.text()));
            (self.trials, self.novelty) = Default::default();
            self.deadline = crate::os::process::deadline(self.task.budget);

            let test = self.write_test()?.evidence;
            self.request = request;
            solution.answer += &format!("\n{}", test.line());
            if is_asked_for && !test.is_success() {
                let reason = format!("there is no passing test of it, though {}", solution.evidence.reason);
                solution.evidence = solution.evidence.unproven(&reason);
            }
        }
        Ok(solution)
    }
}

/// In JavaScript, a test is a call, which ends at the first line that is no further in.
fn called_tests(path: &str, source: &str) -> Vec<Excerpt> {
    let lines: Vec<&str> = source.lines().collect();
    let starts_one =
        |at: &usize| ["test(", "it("].iter().any(|call| lines[*at].trim_start().starts_with(call));
    let whole = |start: usize| {
        let margin = code::indentation(lines[start]);
        let closes = |line: &&str| line.strip_prefix(margin).is_some_and(|rest| rest.starts_with('}'));
        let length = lines[start..].iter().take(MAX_TEST_LINES).position(closes)?;
        Some(Excerpt::of_lines(path, source, start..start + length + 1))
    };
    (0..lines.len()).filter(starts_one).take(MAX_TESTS_IN_A_FILE).filter_map(whole).collect()
}

/// Ways to write the request's own examples as a test, which need no model.
fn python_tests(cases: &[Case], subject: &str, is_in_a_class: bool) -> Vec<String> {
    let Some(first) = cases.first().filter(|first| first.example.language == Some(Language::Python)) else {
        return Vec::new();
    };
    let (imports, name) = (&first.before.imports, subject.trim_matches('_').to_lowercase());
    let checks = cases.iter().map(|Case { example, before }| {
        let sign = if ["None", "True", "False"].contains(&&*before.value) { "is" } else { "==" };
        format!("assert {} {sign} {}\n", example.call, before.value)
    });
    let body = format!("{}\n{}", first.example.setup, checks.collect::<String>());
    let indented = |code: &str| code.trim().lines().map(|line| format!("    {line}\n")).collect::<String>();
    let method = |body: &str| indented(&format!("def test_{name}_example(self):\n{}", indented(body)));
    if is_in_a_class {
        // An import at the top could replace a name that the other tests use.
        return vec![method(&body), method(&format!("{imports}\n{body}"))];
    }
    vec![format!("{imports}\n\n\ndef test_{name}_example():\n{}", indented(&body))]
}
