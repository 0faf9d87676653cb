//! A new test, which must run and pass.

use super::excerpt::{self, Excerpt};
use super::goal::{Goal, Search, Step, Verdict};
use super::places::{Aim, called_tests};
use super::reproduce::Case;
use super::{Solution, Solver, request};
use crate::code::{self, Definition, Edit, Language};
use crate::gate::Failure;
use crate::text::{diff, glob::file_name, line_ending};

const MAX_HELPER_LINES: usize = 8;

impl Solver<'_> {
    pub(super) fn write_test(&mut self) -> Result<Solution, Failure> {
        let mut places = self.places(Aim::Functions, &self.request, &[]);
        // A table of settings shares words with the request, but has nothing to test.
        let function =
            places.iter().position(|place| !place.is_companion && self.function_at(place).is_some());
        let is_named = places.first().is_some_and(|best| {
            best.text.contains('(') && code::has_word(&self.request, code::own_name(&best.name))
        });
        places.drain(..function.filter(|_| !is_named).unwrap_or(0));
        let mut view = excerpt::take_best(&mut places);
        let Some(main) = view.first() else {
            return Ok(Solution::failed("I found no code to test; name the function"));
        };
        let language = Language::of(&main.path);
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
        let own = python_tests(&cases, main.name.rsplit('.').next().unwrap_or_default(), is_in_a_class);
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
    pub(super) fn beside_its_like(&self, step: &Step, reply: &str) -> Option<Edit> {
        let like = step
            .view
            .last()
            .filter(|like| step.target.as_ref() == Some(&like.path) && like.name.is_empty())?;
        let (source, block) = (self.read(&like.path)?, code::blocks(reply).pop()?);
        let (margin, line_end) = (code::indentation(&like.text), line_ending(&source));
        let mut new = String::new();
        for test in called_tests(&like.path, &block.text) {
            if !source.contains(test.text.lines().next()?.trim()) {
                let own = code::indentation(&test.text);
                new += line_end;
                new.extend(
                    test.text
                        .lines()
                        .map(|line| format!("{margin}{}{line_end}", line.strip_prefix(own).unwrap_or(line))),
                );
            }
        }
        let lines = diff::lines(&source);
        let (above, below) = lines.split_at_checked(like.lines.end).filter(|_| !new.is_empty())?;
        let after = Some(format!("{}{line_end}{new}{}", above.concat().trim_end(), below.concat()));
        Some(Edit { path: like.path.clone(), before: Some(source.clone()), after })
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
        helpers.map(|found| Excerpt::of_definition(&test.path, &source, &found, 0.0)).collect()
    }

    /// In a conversation, the user's example can become one of the project's tests.
    pub(super) fn offer_to_keep(&mut self, goal: &Goal, mut solution: Solution) -> Result<Solution, Failure> {
        let Goal::Examples { cases, is_users: true } = goal else { return Ok(solution) };
        let can_offer =
            self.task.converses && solution.evidence.is_success() && cases[0].example.language.is_some();
        if can_offer
            && self
                .frontend
                .ask("Keep the example as a test? [y/N]")
                .is_some_and(|said| said.trim().eq_ignore_ascii_case("y"))
        {
            self.request = format!("Add a test of this:\n{}", cases[0].example.text());
            (self.trials, self.deadline) =
                (Default::default(), crate::os::process::deadline(self.task.budget));
            solution.answer += &format!("\n{}", self.write_test()?.evidence.line());
        }
        Ok(solution)
    }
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
