//! A check that the model writes, where the request has no example and no test fails.

use super::excerpt::{self, Excerpt};
use super::places::Aim;
use super::reproduce::{Case, has_a_result, is_a_value};
use super::talk::{Shape, literal};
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
const SHOWING_LINES: &str =
    "a few lines that set things up, and then print one number or text that will show it";

impl Solver<'_> {
    /// For a question that gives a value but no call: the call with that value, and what it gives.
    pub(super) fn written_call(
        &mut self,
        view: &[Excerpt],
        language: Language,
    ) -> Result<Option<(Example, Observed)>, Failure> {
        let request = self.request.clone();
        let values = request::values(&request);
        if values.is_empty() || !Example::can_run(language) {
            return Ok(None);
        }
        let question = format!(
            "{}\n\nWrite one call that prints the answer to: {}",
            excerpt::show(view),
            self.brief_request()
        );
        let body = format!("{} [a-zA-Z_] line", literal(printer(language)));
        let shape = Shape::block(&format!("```{}\n", language.tag()), &body, EXAMPLE_TOKENS);
        let reply = self.write(&question, &shape, false)?.pop().unwrap_or_default();
        let written = code::blocks(&reply).first().and_then(|block| printed_call(&block.text));
        let Some((setup, call)) = written.filter(|(_, call)| values.iter().any(|value| call.contains(value)))
        else {
            return Ok(None);
        };
        let sources = excerpt::paths(view).into_iter().map(String::from).collect();
        let example = Example { language: Some(language), setup, call, expected: String::new(), sources };
        Ok(self.observe(&example, &[])?.filter(has_a_result).map(|seen| (example, seen)))
    }

    /// A call from the tests or the documents, and what it gives. A model cannot make up valid input.
    pub(super) fn call_of_today(&mut self, main: &Excerpt) -> Result<Option<String>, Failure> {
        let language = Language::of(&main.path);
        let may_show_one = |path: &&String| {
            code::is_test(path)
                || Language::of(path) == Language::Markdown
                || path.starts_with("README")
                || **path == main.path
        };
        let mut calls: Vec<String> = Vec::new();
        for text in self
            .files
            .iter()
            .filter(may_show_one)
            .take(MAX_FILES_WITH_CALLS)
            .filter_map(|path| self.read(path))
        {
            let found = request::calls_of(code::own_name(&main.name), &text, language).into_iter();
            calls.extend(found.map(|call| {
                call.lines()
                    .map(|line| line.trim().trim_start_matches("...").trim())
                    .collect::<Vec<_>>()
                    .join(" ")
            }));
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
    pub(super) fn written_check(
        &mut self,
        aim: Aim,
        view: &[Excerpt],
        is_varied: bool,
    ) -> Result<Option<Case>, Failure> {
        let language = view.first().map(|main| Language::of(&main.path));
        let Some(language) = language.filter(|language| Example::can_run(*language)) else { return Ok(None) };
        if let Some(example) = self.trials.guess.take()
            && let Some(before) = self.observe(&example, &[])?.filter(|before| !before.passes)
        {
            return Ok(Some(Case { example, before }));
        }
        // Only a command could show it, and nothing says what that must print.
        if aim == Aim::Addition && request::has_a_flag(&self.request) {
            return Ok(None);
        }
        let test = self.nearest_test(view, None);
        // A method needs an object, which a model takes for granted.
        let owners = view.iter().filter_map(|part| part.name.split('.').next());
        let class = owners.into_iter().find(|name| {
            language == Language::Python && !self.novelty.is_free && name.starts_with(char::is_uppercase)
        });
        let is_one_call = aim == Aim::Addition && class.is_none();
        let what = if is_one_call { "one call that will show it" } else { SHOWING_LINES };
        // A test of something else would only mislead.
        let is_related = |test: &&Excerpt| {
            view.iter().flat_map(|part| part.name.split('.')).any(|name| code::has_word(&test.text, name))
        };
        // A second check is written without it, or it would be the first again.
        let like = test.as_ref().filter(|_| !is_one_call && !is_varied).filter(is_related);
        let like =
            like.map(|test| format!("A test of today:\n{}\n\n", excerpt::show(std::slice::from_ref(test))));
        let like = match view.first().filter(|_| self.novelty.is_parameter) {
            Some(main) => self.call_of_today(main)?.or(like),
            None => like,
        };
        let question = format!(
            "{}\n\n{}Do not write the change yet. Write {what}: {}",
            excerpt::show(view),
            like.unwrap_or_default(),
            self.brief_request()
        );
        let printer = printer(language);
        let new_function = (self.novelty.is_free || self.novelty.is_function && class.is_some())
            .then(|| self.novelty.name.clone());
        let shape = |is_free: bool, unset: &str| {
            let object = class.filter(|_| !is_free).map(|class| (class.to_lowercase(), class));
            let start = object.as_ref().map(|(name, class)| literal(&format!("{name} = {class}(")) + " line");
            let keyword = if language == Language::Python { "" } else { "let " };
            let start =
                start.or((!unset.is_empty()).then(|| literal(&format!("{keyword}{unset} =")) + " line"));
            let receiver = object.map(|(name, _)| name + ".").unwrap_or_default();
            let last = match new_function.as_ref().filter(|_| !is_free) {
                Some(name) => literal(&format!("{printer}{receiver}{name}(")),
                None => format!("{} [a-zA-Z_]", literal(printer)),
            };
            let setup = if is_one_call && !is_free { 0 } else { MAX_EXAMPLE_LINES };
            let body = format!("{} line{{0,{setup}}} {last} line", start.unwrap_or_default());
            Shape::block(&format!("```{}\n", language.tag()), &body, EXAMPLE_TOKENS)
        };
        // A variable that the last example used and did not set.
        let (mark, mut unset) = (self.talk.mark(), String::new());
        for (is_varied, is_free) in [(is_varied, false), (true, true), (true, false)] {
            if self.trials.refusal.is_some() || self.is_out_of_time() {
                break;
            }
            for reply in self.write(&question, &shape(is_free, &unset), is_varied)? {
                let Some((setup, call)) =
                    code::blocks(&reply).first().and_then(|block| printed_call(&block.text))
                else {
                    continue;
                };
                if let Some(variable) =
                    request::unset_argument(&setup, &call, language).filter(|name| !self.defines(name))
                {
                    unset = variable.into();
                    continue;
                }
                let name = &self.novelty.name;
                // A request gives a switch's default first, and then the value that shows something.
                let [off, on] = ["False", "True"].map(|value| format!("{name}={value}"));
                let call = if self.request.rfind(&on) > self.request.rfind(&off) {
                    call.replace(&off, &on)
                } else {
                    call
                };
                let writes_the_change = self.novelty.is_function && setup.contains(&format!("{name} ="));
                let misuses_it = self.novelty.is_parameter
                    && !setup.contains(name)
                    && !code::tokens(language, &call).iter().any(|token| call[token.span.clone()] == **name);
                if writes_the_change || misuses_it || !format!("{setup}{call}").contains(name) {
                    continue;
                }
                let sources = excerpt::paths(view)
                    .into_iter()
                    .map(String::from)
                    .chain(self.sources(&reply))
                    .chain(test.iter().map(|test| test.path.clone()))
                    .collect();
                let mut example =
                    Example { language: Some(language), setup, call, expected: String::new(), sources };
                let Some(today) = self.observe(&example, &[])? else { break };
                let kind = today.error.split(':').next().unwrap_or_default();
                let is_reported = today.is_projects_error && self.report().contains(kind);
                let is_missing = aim == Aim::Addition
                    && (today.is_projects_error || self.names_what_is_asked_for(&today.error));
                if !today.error.is_empty() && !is_reported && !is_missing {
                    continue;
                }
                if is_reported {
                    return Ok(Some(Case { example, before: today }));
                }
                let is_in_view = |spot: &Spot| {
                    view.iter().any(|part| part.path == spot.path && part.lines.contains(&spot.line))
                };
                let is_traced = matches!(language, Language::Python | Language::JavaScript);
                let misses_the_code =
                    is_traced && today.error.is_empty() && !today.executed.iter().any(is_in_view);
                if misses_the_code || aim == Aim::Functions && !has_a_result(&today) {
                    continue;
                }
                self.trials.guards.extend(today.error.is_empty().then(|| example.clone()));
                // Without its comments, which hold a first guess that the model would stick to.
                let lines = format!("{}\n{printer}{})", example.setup, example.call);
                self.talk.keep(&question, &format!("```{}\n{}\n```", language.tag(), lines.trim()));
                example.expected = self.wanted_value(&example, &today)?;
                self.talk.rewind(mark);
                let before = self
                    .observe(&example, &[])?
                    .filter(|before| !before.passes && is_a_value(&example.expected, &today));
                // A parameter that is merely ignored would pass a check that holds without it.
                let plain = self
                    .without_the_option(&example)
                    .map(|plain| Example { expected: example.expected.clone(), ..plain });
                let is_idle = match plain {
                    Some(plain) => self.observe(&plain, &[])?.is_some_and(|seen| seen.passes),
                    None => false,
                };
                if let Some(before) = before.filter(|_| !is_idle) {
                    return Ok(Some(Case { example, before }));
                }
            }
        }
        Ok(None)
    }
}

fn printer(language: Language) -> &'static str {
    match language {
        Language::Python => PRINTERS[0],
        Language::Go => PRINTERS[2],
        Language::Rust => PRINTERS[3],
        _ => PRINTERS[1],
    }
}

/// The statements of a written example, without the imports and definitions that models invent, and the value that it prints.
fn printed_call(block: &str) -> Option<(String, String)> {
    let is_dropped = |line: &&str| {
        let starts = ["import ", "from ", "def ", "class ", "function ", "fn ", "func ", "}", " ", "\t"];
        starts.iter().any(|start| line.starts_with(start)) || line.contains("require(")
    };
    let lines: Vec<&str> = block.lines().filter(|line| !is_dropped(line)).collect();
    let printed = |line: &'_ str| {
        PRINTERS.iter().find_map(|printer| Some(line.strip_prefix(printer)?.rsplit_once(')')?.0.to_owned()))
    };
    let last = lines.iter().rposition(|line| printed(line).is_some())?;
    let setup: Vec<&str> = lines[..last]
        .iter()
        .copied()
        .filter(|line| printed(line).is_none() && !line.starts_with("assert"))
        .collect();
    Some((setup.join("\n"), printed(lines[last])?))
}
