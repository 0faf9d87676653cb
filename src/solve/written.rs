//! A check that the model writes, where the request has no example and no test fails.

use super::excerpt::{self, Excerpt};
use super::reproduce::{Case, has_a_result, is_a_value};
use super::talk::{Shape, literal};
use super::view::Aim;
use super::{Solver, request};
use crate::checks::{Example, Observed, Spot};
use crate::code::{self, Language};
use crate::gate::Failure;

const EXAMPLE_TOKENS: usize = 140;
/// Before the value that it prints. Left free, a small model writes the change, or assertions for ever.
const MAX_EXAMPLE_LINES: usize = 5;
const MAX_FILES_WITH_CALLS: usize = 200;
const MAX_TRIED_CALLS: usize = 5;
/// A shorter call has too little for an option to act on, and a longer one is slow to write.
const TELLING_CALL_BYTES: usize = 50;
const PRINTERS: [&str; 4] = ["print(", "console.log(", "fmt.Println(", "println!(\"{:?}\", "];
const WRITE_A_CALL: &str = "Write one call that prints the answer to";
const SHOWING_LINES: &str =
    "a few lines that set things up, and then print one number or text that will show it";

/// How the grammar leads an example to the code in view.
#[derive(Clone, Copy, Default)]
struct Lead<'a> {
    /// The class of the object that it starts with.
    class: Option<&'a str>,
    is_one_call: bool,
}

impl Solver<'_> {
    /// For a question that gives a value but no call: the call with that value, and what it gives.
    pub fn written_call(&mut self, view: &[Excerpt]) -> Result<Option<(Example, Observed)>, Failure> {
        let language = Language::of(view.first().map_or("", |main| &main.path));
        let request = self.request.clone();
        let values = request::values(&request);
        if values.is_empty() || !Example::can_run(language) {
            return Ok(None);
        }
        let question = format!("{}\n\n{WRITE_A_CALL}: {}", excerpt::show(view), self.brief_request());
        let body = format!("{} [a-zA-Z_] line", literal(printer(language)));
        let reply = self.write(&question, &block(language, &body), false)?.concat();
        let written = read_example(&reply, view)
            .filter(|example| values.iter().any(|value| example.call.contains(value)));
        let Some(example) = written else { return Ok(None) };
        Ok(self.observe(&example, &[])?.filter(has_a_result).map(|seen| (example, seen)))
    }

    /// A call from the tests or the documents, and what it gives. A model cannot make up valid input.
    pub fn call_of_today(&mut self, main: &Excerpt) -> Result<Option<String>, Failure> {
        let language = main.language();
        let is_a_document =
            |path: &str| Language::of(path) == Language::Markdown || path.starts_with("README");
        let may_show_one = |path: &&String| code::is_test(path) || is_a_document(path) || **path == main.path;
        // A call in a doctest goes on after `...`.
        let on_one_line = |call: &str| {
            call.lines()
                .map(|line| line.trim().trim_start_matches("...").trim())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let mut calls: Vec<String> = Vec::new();
        for path in self.files.iter().filter(may_show_one).take(MAX_FILES_WITH_CALLS) {
            let text = self.read(path).unwrap_or_default();
            calls.extend(request::calls_of(main.own_name(), &text, language).into_iter().map(on_one_line));
        }
        calls.sort_by_cached_key(|call| call.len().abs_diff(TELLING_CALL_BYTES));
        for call in calls.into_iter().take(MAX_TRIED_CALLS) {
            let example =
                Example { language: Some(language), sources: self.sources(&call), ..Example::command(&call) };
            if let Some(today) = self.observe(&example, &[])?.filter(has_a_result) {
                return Ok(Some(format!("Today `{call}` {}.\n\n", today.told())));
            }
        }
        Ok(None)
    }

    /// An example that the model writes like the nearest test. It counts only if it is wrong today.
    pub fn written_check(
        &mut self,
        aim: Aim,
        view: &[Excerpt],
        is_varied: bool,
    ) -> Result<Option<Case>, Failure> {
        let Some(main) = view.first().filter(|main| Example::can_run(main.language())) else {
            return Ok(None);
        };
        if let Some(example) = self.trials.guess.take()
            && let Some(before) = self.observe(&example, &[])?.filter(|before| !before.passes)
        {
            return Ok(Some(Case { example, before }));
        }
        // Only a command could show it, and nothing says what that must print.
        if aim == Aim::Addition && request::has_a_flag(&self.request) {
            return Ok(None);
        }
        let (language, test, class) = (main.language(), self.nearest_test(view, None), self.class_in(view));
        let is_one_call = aim == Aim::Addition && class.is_none();
        // A test of something else would only mislead. A second check is written without one, or it would be the
        // first again.
        let names = view.iter().flat_map(|part| part.name.split('.'));
        let is_helpful = |test: &&Excerpt| {
            !is_one_call && !is_varied && names.clone().any(|name| code::has_word(&test.text, name))
        };
        let like = test.as_ref().filter(is_helpful).map(std::slice::from_ref).map(excerpt::show);
        let call = if self.novelty.is_parameter { self.call_of_today(main)? } else { None };
        let question = format!(
            "{}\n\n{}Do not write the change yet. Write {}: {}",
            excerpt::show(view),
            call.or(like.map(|test| format!("A test of today:\n{test}\n\n"))).unwrap_or_default(),
            if is_one_call { "one call that will show it" } else { SHOWING_LINES },
            self.brief_request()
        );
        // A variable that the last example used and did not set.
        let mut unset = None;
        for (is_varied, is_led) in [(is_varied, true), (true, false), (true, true)] {
            if self.trials.refusal.is_some() || self.is_out_of_time() {
                break;
            }
            let shape =
                self.example_shape(language, is_led.then_some(Lead { class, is_one_call }), unset.as_deref());
            for reply in self.write(&question, &shape, is_varied)? {
                let Some(mut example) = read_example(&reply, view) else { continue };
                let missing = request::unset_argument(&example.setup, &example.call, language);
                if let Some(variable) = missing.filter(|name| !self.defines(name)) {
                    unset = Some(variable.to_owned());
                    continue;
                }
                example.call = self.switched_on(&example.call);
                if !self.uses_the_novelty(&example, language) {
                    continue;
                }
                example.sources.extend(self.sources(&reply));
                example.sources.extend(test.iter().map(|test| test.path.clone()));
                if let Some(case) = self.case_from(example, aim, view, &question)? {
                    return Ok(Some(case));
                }
            }
        }
        Ok(None)
    }

    /// A Python method needs an object, which a model takes for granted.
    fn class_in<'a>(&self, view: &'a [Excerpt]) -> Option<&'a str> {
        let is_method = view[0].language() == Language::Python && !self.novelty.is_free;
        let mut owners = view.iter().filter_map(|part| part.name.split('.').next());
        owners.find(|name| is_method && name.starts_with(char::is_uppercase))
    }

    /// Some lines, and then one that prints. The first makes the object, or else sets the variable `unset`.
    fn example_shape(&self, language: Language, lead: Option<Lead>, unset: Option<&str>) -> Shape {
        let Lead { class, is_one_call } = lead.unwrap_or_default();
        let keyword = if language == Language::Python { "" } else { "let " };
        let first = match (class, unset) {
            (Some(class), _) => literal(&format!("{} = {class}(", class.to_lowercase())) + " line",
            (None, Some(variable)) => literal(&format!("{keyword}{variable} =")) + " line",
            (None, None) => String::new(),
        };
        let (printer, name) = (printer(language), &self.novelty.name);
        let last = match class {
            Some(class) if self.novelty.is_function => {
                literal(&format!("{printer}{}.{name}(", class.to_lowercase()))
            }
            None if lead.is_some() && self.novelty.is_free => literal(&format!("{printer}{name}(")),
            _ => format!("{} [a-zA-Z_]", literal(printer)),
        };
        let setup = if is_one_call { 0 } else { MAX_EXAMPLE_LINES };
        block(language, &format!("{first} line{{0,{setup}}} {last} line"))
    }

    /// A request gives a switch's default first, and then the value that shows something.
    fn switched_on(&self, call: &str) -> String {
        let [off, on] = ["False", "True"].map(|value| format!("{}={value}", self.novelty.name));
        if self.request.rfind(&on) > self.request.rfind(&off) { call.replace(&off, &on) } else { call.into() }
    }

    fn uses_the_novelty(&self, Example { setup, call, .. }: &Example, language: Language) -> bool {
        let name = &self.novelty.name;
        let writes_the_change = self.novelty.is_function && setup.contains(&format!("{name} ="));
        let is_only_in_a_text =
            self.novelty.is_parameter && request::words(language, call).iter().all(|(_, word)| word != name);
        !writes_the_change && (setup.contains(name) || call.contains(name) && !is_only_in_a_text)
    }

    /// Runs a written example, and has the model say what it must give. `None` if it shows no fault of the code in view.
    fn case_from(
        &mut self,
        mut example: Example,
        aim: Aim,
        view: &[Excerpt],
        question: &str,
    ) -> Result<Option<Case>, Failure> {
        let Some(today) = self.observe(&example, &[])? else { return Ok(None) };
        let (language, kind) = (view[0].language(), today.error.split(':').next().unwrap_or_default());
        if today.is_projects_error && self.report().contains(kind) {
            return Ok(Some(Case { example, before: today }));
        }
        let is_in_view = |spot: &Spot| view.iter().any(|part| part.holds(&spot.path, spot.line));
        let is_traced = matches!(language, Language::Python | Language::JavaScript);
        let reaches_the_code = match today.error.as_str() {
            "" => !is_traced || today.executed.iter().any(is_in_view),
            error => aim == Aim::Addition && (today.is_projects_error || self.names_what_is_asked_for(error)),
        };
        if !reaches_the_code || aim == Aim::Functions && !has_a_result(&today) {
            return Ok(None);
        }
        self.trials.guards.extend(today.error.is_empty().then(|| example.clone()));
        // Without its comments, which hold a first guess that the model would stick to.
        let lines = format!("{}\n{}{})", example.setup, printer(language), example.call);
        example.expected = self.aside(|solver| {
            solver.talk.keep(question, &format!("```{}\n{}\n```", language.tag(), lines.trim()));
            solver.wanted_value(&example, &today)
        })?;
        let before = self.observe(&example, &[])?;
        // A parameter that is merely ignored would pass a check that holds without it.
        if let Some(plain) = self.without_the_option(&example)
            && self.passes(&plain.expecting(&example.expected), &[])?
        {
            return Ok(None);
        }
        let shows_a_fault = |before: &Observed| !before.passes && is_a_value(&example.expected, &today);
        Ok(before.filter(shows_a_fault).map(|before| Case { example, before }))
    }
}

fn block(language: Language, body: &str) -> Shape {
    Shape::block(&format!("```{}\n", language.tag()), body, EXAMPLE_TOKENS)
}

fn printer(language: Language) -> &'static str {
    match language {
        Language::Python => PRINTERS[0],
        Language::Go => PRINTERS[2],
        Language::Rust => PRINTERS[3],
        _ => PRINTERS[1],
    }
}

/// A reply's statements, without the imports and definitions that models invent, and the value that it prints.
fn read_example(reply: &str, view: &[Excerpt]) -> Option<Example> {
    let block = code::blocks(reply).into_iter().next()?.text;
    let is_dropped = |line: &&str| {
        let starts = ["import ", "from ", "def ", "class ", "function ", "fn ", "func ", "}", " ", "\t"];
        starts.iter().any(|start| line.starts_with(start)) || line.contains("require(")
    };
    let lines: Vec<&str> = block.lines().filter(|line| !is_dropped(line)).collect();
    let printed = |line: &'_ str| {
        PRINTERS.iter().find_map(|printer| Some(line.strip_prefix(printer)?.rsplit_once(')')?.0.to_owned()))
    };
    let last = lines.iter().rposition(|line| printed(line).is_some())?;
    let sets_up = |line: &&str| printed(line).is_none() && !line.starts_with("assert");
    Some(Example {
        language: Some(view.first()?.language()),
        setup: lines[..last].iter().copied().filter(sets_up).collect::<Vec<_>>().join("\n"),
        call: printed(lines[last])?,
        expected: String::new(),
        sources: excerpt::paths(view).into_iter().map(String::from).collect(),
    })
}
