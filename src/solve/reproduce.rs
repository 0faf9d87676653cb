//! A check that fails today: the request's own example, or a failing test.

use super::excerpt::{self, Excerpt};
use super::view::Aim;
use super::{Solver, request};
use crate::checks::{Example, Observed, Outcome, Run, Test};
use crate::code::{self, Language};
use crate::gate::Failure;
use crate::os::process;
use crate::text;
use crate::tools::search;

const MAX_SOURCES: usize = 8;
const MAX_FAILURE_LINES: usize = 10;
/// A line with one of these is the runner's or a library's.
const RUNNERS_SIGNS: [&str; 9] = [
    "node_modules",
    "node:",
    "site-packages",
    "/lib/python",
    "duration_ms",
    "RUST_BACKTRACE",
    "Use -v",
    "rsagent_probe",
    "<frozen ",
];
const ASK_FOR_AN_EXAMPLE: &str =
    "An example lets me check the change. Give a call and its right result, or press Enter";

/// An example, and what it gives before the change.
#[derive(Clone)]
pub struct Case {
    pub example: Example,
    pub before: Observed,
}

impl Case {
    pub fn symptom(&self) -> String {
        symptom(&self.example, &self.before)
    }
}

/// Such as "`area(2)` gives 2, but must give 4".
pub fn symptom(example: &Example, seen: &Observed) -> String {
    match (example.call.as_str(), example.expected.as_str()) {
        (call, "") => format!("`{call}` {}", seen.told()),
        (call, expected) => format!("`{call}` must give {expected}, but {}", seen.told()),
    }
}

/// A test's failure without the runner's own frames.
pub fn failure(test: &Test) -> String {
    let is_noise = |line: &&str| {
        // pytest's diff of two values does not say which is the right one, and misleads.
        let is_diff = |rest: &str| rest.trim_start().starts_with(['-', '+', '?']) && !rest.contains("where");
        line.strip_prefix("E ").is_some_and(is_diff)
            || !line.trim_start_matches('E').contains(char::is_alphanumeric)
            || RUNNERS_SIGNS.iter().any(|sign| line.contains(sign))
    };
    let mut lines: Vec<&str> = Vec::new();
    let mut is_in_foreign_frame = false;
    for line in test.detail.lines() {
        // Python gives a frame's code on the lines below it, further in.
        let is_its_code = is_in_foreign_frame && line.starts_with("    ");
        is_in_foreign_frame = is_its_code || is_noise(&line) && line.contains(".py");
        lines.extend((!is_its_code && !is_noise(&line)).then_some(line.trim()));
    }
    if lines.len() > MAX_FAILURE_LINES {
        lines.drain(MAX_FAILURE_LINES / 2..lines.len() - MAX_FAILURE_LINES / 2);
    }
    let lines: Vec<_> = lines.iter().map(|line| text::shorten(line, 160)).collect();
    let name = text::shorten(test.name.rsplit("::").next().unwrap_or_default(), 80);
    format!("{name} fails:\n{}", lines.join("\n"))
}

impl Solver<'_> {
    /// The files in which an example's names are looked up: those that define them, then the search's hits.
    pub fn sources(&self, code: &str) -> Vec<String> {
        let called = code::identifiers(code).filter(|name| code.contains(&format!("{name}(")));
        let uses = called.take(MAX_SOURCES).flat_map(|name| self.uses(name));
        let defining = uses.filter(|found| found.is_definition).map(|found| found.path);
        let hits = search::find(self.gate, &self.request, MAX_SOURCES * 3).into_iter().map(|hit| hit.path);
        let is_akin =
            |path: &String| self.trials.subject.is_some_and(|subject| subject.is_akin(Language::of(path)));
        // Loading a package's set-up script would run it.
        let can_load = |path: &String| path != "setup.py" && !path.ends_with(".d.ts") && !code::is_test(path);
        let mut sources = Vec::new();
        for path in
            self.named_files().into_iter().chain(defining).chain(hits).filter(is_akin).filter(can_load)
        {
            if !sources.contains(&path) && sources.len() < MAX_SOURCES {
                sources.push(path);
            }
        }
        sources
    }

    /// Whether the request has a call with its arguments, which is more than a name.
    pub fn shows_a_call(&self) -> bool {
        let snippets = request::snippets(&self.request, Language::Python);
        snippets.iter().any(|shown| shown.call.matches('(').count() > shown.call.matches("()").count())
    }

    /// Whether an example passes an option that the project has never heard of.
    pub fn needs_something_new(&self, case: &Case) -> bool {
        let Some(language) = case.example.language else { return true };
        let call = &case.example.call;
        let is_unknown = |span: std::ops::Range<usize>| {
            let is_option = call[span.end..].trim_start().starts_with(['=', ':']);
            is_option && self.lacks(call[span].trim_matches(['"', '\'']))
        };
        code::tokens(language, call).into_iter().any(|token| is_unknown(token.span))
    }

    /// Notes the language of the likeliest function, and gives that function.
    pub fn find_subject(&mut self) -> Vec<Excerpt> {
        let view = excerpt::take_best(&mut self.places(Aim::Functions, &self.report(), &[]));
        self.trials.subject = view.first().map(Excerpt::language);
        view
    }

    /// The request's calls, ready to run. A bare `count()` that the project does not define is only a name.
    pub fn shown_calls(&self) -> Vec<Example> {
        let Some(language) = self.trials.subject.filter(|subject| Example::can_run(*subject)) else {
            return Vec::new();
        };
        let is_a_mere_name = |call: &str| {
            let name = call.strip_suffix("()").filter(|name| !name.contains('('));
            name.is_some_and(|name| !self.defines(name))
        };
        let example = |request::Snippet { setup, call }| {
            let sources = self.sources(&format!("{setup}\n{call}"));
            Example { language: Some(language), setup, call, expected: String::new(), sources }
        };
        let mut snippets = request::snippets(&self.request, language);
        snippets.retain(|shown| !shown.setup.is_empty() || !is_a_mere_name(&shown.call));
        snippets.into_iter().map(example).collect()
    }

    /// The request's examples with what they must give, if today's run shows one of them to be wrong.
    pub fn own_examples(&mut self) -> Result<Vec<Case>, Failure> {
        let cases = self.stated_examples()?;
        Ok(if cases.first().is_some_and(|case| !case.before.passes) { cases } else { Vec::new() })
    }

    /// Those that fail today come first.
    pub fn stated_examples(&mut self) -> Result<Vec<Case>, Failure> {
        let (report, mut cases) = (self.report(), Vec::new());
        let examples = match self.command_in_request()? {
            Some(command) => vec![Example::command(&command)],
            None => self.shown_calls(),
        };
        for mut example in examples {
            let Some(today) = self.observe(&example, &[])? else { break };
            let error = today.error.lines().next().unwrap_or_default();
            let (kind, _) = error.split_once(':').unwrap_or_default();
            let is_reported = today.is_projects_error
                && (example.language.is_none() || report.contains(kind) || kind.is_empty());
            let lacks_something = !today.is_projects_error && self.names_what_is_asked_for(&today.error);
            // `main()` may only name a function, which fails for want of arguments.
            let is_a_mention = example.call.ends_with("()")
                && example.call.matches('(').count() == 1
                && example.setup.is_empty()
                && self.defines(example.call.trim_end_matches("()"));
            let is_about_its_error =
                is_reported || (lacks_something || today.is_projects_error) && !is_a_mention;
            if !today.error.is_empty() && !is_about_its_error {
                continue;
            }
            let mark = self.talk.mark();
            let wanted = self.wanted_value(&example, &today)?;
            let stated = self.stated_value(&example, &today, &wanted)?;
            self.talk.rewind(mark);
            if stated.is_none() && has_a_result(&today) && is_a_value(&wanted, &today) {
                self.trials.guess.get_or_insert(example.expecting(&wanted));
            }
            example.expected = stated.unwrap_or_default();
            if !example.expected.is_empty() {
                cases.extend(self.observe(&example, &[])?.map(|before| Case { example, before }));
            } else if is_reported {
                cases.push(Case { example, before: today });
            }
        }
        cases.sort_by_key(|case| case.before.passes);
        Ok(cases)
    }

    /// The right value as the request writes it.
    fn stated_value(
        &mut self,
        example: &Example,
        today: &Observed,
        wanted: &str,
    ) -> Result<Option<String>, Failure> {
        // The example's own arguments, and the error that is complained of, are not what it must give.
        let rest = self.request.replace(&example.call, " ");
        if let Some(value) = request::stated_value(&rest, wanted) {
            return Ok((!today.error.contains(&format!("{value}:"))).then_some(value));
        }
        // The model may have put it in another form. If the request gives today's value, another is the right one.
        let is_a_constant = today.value.starts_with(char::is_alphabetic);
        let (mut gives_todays, mut others) =
            (is_a_constant && code::has_word(&rest, &today.value), Vec::new());
        let values = request::values(&rest);
        let is_a_part = |value: &str| {
            values.iter().any(|whole| whole.starts_with('{') && *whole != value && whole.contains(value))
        };
        for value in values.iter().copied().filter(|value| today.error.is_empty() && !is_a_part(value)) {
            let guess = example.expecting(&request::stated_value(&rest, value).unwrap_or(value.into()));
            match self.passes(&guess, &[])? {
                true => gives_todays = true,
                false => others.push(value),
            }
        }
        if !gives_todays || others.is_empty() {
            return Ok(None);
        }
        let question = format!("Which of these is that: {}? If none is, say none.", others.join(" or "));
        others.push("none");
        let chosen = self.pick(&question, "must give", &others)?;
        Ok(if chosen == "none" { None } else { request::stated_value(&rest, &chosen) })
    }

    fn command_in_request(&mut self) -> Result<Option<String>, Failure> {
        let is_program = |name: &str| {
            process::find_program(name).is_some() || name.starts_with("./") && self.file_named(name).is_some()
        };
        let mut commands =
            request::commands(&self.request, &is_program, &|name| self.file_named(name).is_some());
        if commands.len() > 1 {
            let chosen =
                self.pick_aside("Copy the command, without the words after it.", "command", &commands)?;
            commands.retain(|command| *command == chosen);
        }
        Ok(commands.pop())
    }

    /// Whether an error is about a name that the request has and the project lacks, as when a feature is missing.
    pub fn names_what_is_asked_for(&self, error: &str) -> bool {
        let is_missing = |name: &&str| {
            let is_quoted = error.contains(&format!("'{name}'")) || error.contains(&format!("`{name}`"));
            let is_unknown =
                error.contains(&format!("{name} is not")) || error.contains(&format!("undefined: {name}"));
            (is_quoted || is_unknown) && self.names(name)
        };
        // A method that is called as a function exists, but the example cannot run.
        let is_to_be_written =
            |name: &str| !self.defines(name) && (name == self.novelty.name || self.calls(name));
        let is_name_error = error.starts_with("NameError") || error.starts_with("ReferenceError");
        code::identifiers(error).filter(is_missing).any(|name| !is_name_error || is_to_be_written(name))
    }

    /// The failing tests that a report may be about: those that name what it names, or all if it names nothing.
    pub fn related_failures(&self, run: &Run, is_about_tests: bool) -> Vec<String> {
        let looks_like_code = |name: &&str| name.contains('_') || self.calls(name);
        let names = code::identifiers(&self.request).filter(looks_like_code).take(MAX_SOURCES);
        let names: Vec<&str> = names.filter(|name| !self.lacks(name)).collect();
        let is_related = |test: &&Test| {
            names.is_empty()
                || names.iter().any(|name| test.name.contains(name) || test.detail.contains(name))
        };
        // A file of tests that does not load for reasons of its own shows nothing of the code.
        let shows_the_code = |test: &&Test| {
            test.outcome != Outcome::Broken || is_about_tests || !self.frames(&test.detail).is_empty()
        };
        run.failing().filter(is_related).filter(shows_the_code).map(|test| test.name.clone()).collect()
    }

    /// In a conversation, the user may know an example.
    pub fn ask_for_an_example(&mut self) -> Result<Vec<Case>, Failure> {
        let given =
            self.task.converses.then(|| self.frontend.ask(ASK_FOR_AN_EXAMPLE)).flatten().unwrap_or_default();
        if given.trim().is_empty() {
            return Ok(Vec::new());
        }
        self.request += &format!("\n{given}");
        self.talk.keep(&format!("An example: {given}"), "Noted.");
        self.own_examples()
    }

    pub fn without_the_option(&self, example: &Example) -> Option<Example> {
        if !self.novelty.is_parameter {
            return None;
        }
        let call = request::without_argument(&example.call, &self.novelty.name)?;
        Some(Example { call, ..example.expecting("") })
    }

    /// What the model says the call must give, once it has seen what it gives today.
    pub fn wanted_value(&mut self, example: &Example, today: &Observed) -> Result<String, Failure> {
        let brief = if today.error.is_empty() { today.told() } else { "fails".into() };
        let mut question =
            format!("Today `{}` {}. What must it give?", example.call, text::shorten(&brief, 200));
        // What an option changes is easier to say than the whole result.
        if let Some(plain) = self.without_the_option(example)
            && let Some(seen) =
                self.observe(&plain, &[])?.filter(|seen| seen.passes && !today.error.is_empty())
        {
            question = format!("Today `{}` {}. What must `{}` give?", plain.call, seen.told(), example.call);
        }
        let value = self.type_in(&question, "must give")?;
        // It often closes its object before it has closed the text.
        Ok(if value.contains('{') { value } else { value.trim_end_matches('}').into() })
    }
}

/// An empty result usually means that the example lacks the lines that should come before its call.
pub fn has_a_result(today: &Observed) -> bool {
    today.error.is_empty() && !["None", "undefined", "[]", "{}", "0"].contains(&&*today.value)
}

/// Whether it is no description in words.
pub fn is_a_value(wanted: &str, today: &Observed) -> bool {
    let may_be_text = today.value.is_empty() || today.value.starts_with(['\'', '"']);
    let is_words = wanted.starts_with(char::is_alphabetic)
        && wanted.split('(').next().is_some_and(|start| start.contains(' '));
    let is_todays = today.value.trim_matches(['\'', '"']).trim() == wanted;
    !wanted.is_empty() && !is_todays && !wanted.contains('\n') && (may_be_text || !is_words)
}
