//! Orders that need little or no writing, and the one place where the solver changes the user's files.

use serde_json::{Value, json};

use super::excerpt::{Excerpt, VIEW_BYTES};
use super::goal::{Goal, Search, Step, Verdict};
use super::intent::Choice;
use super::view::Aim;

use super::{Solution, Solver, request, script};
use crate::checks::{Evidence, Standing, is_test_command};
use crate::code::{self, Edit, Language};
use crate::event::Event;
use crate::gate::{Caller, Failure};
use crate::message::{Ending, Message, ToolCall};
use crate::text::{self, glob::file_name};
use crate::tools;

/// With more between two quotations, the first may only say where the change is.
const MAX_BYTES_BETWEEN: usize = 20;
const REPLACE_OR_ADD: &str = "Does the request say to replace one quoted text by the other, or to add one?";
const DATA_LINES: usize = 3;
const MAX_RECORD_LINES: usize = 20;

impl Solver<'_> {
    /// Makes the chosen edits, with the consent that any edit needs.
    pub fn apply(&mut self, edits: &[Edit], evidence: Evidence) -> Result<Solution, Failure> {
        let paths = edits.iter().map(|edit| edit.path.as_str()).collect::<Vec<_>>().join(", ");
        let name = if edits.iter().all(|edit| edit.before.is_none()) { "write_file" } else { "edit_file" };
        let call = ToolCall::new(name, json!({"path": paths}).to_string());
        self.frontend.show(Event::Call { id: &call.id, name, arguments: &call.arguments });
        let caller = &mut Caller { call_id: &call.id, tool: name, frontend: self.frontend };
        let written = tools::files::write_edits(self.gate, caller, &format!("change {paths}"), edits);
        let answer = format!("Changed {paths}.");
        let (text, ending) = tools::describe(written.map(|()| answer.clone()));
        self.frontend.show(Event::Result { id: &call.id, name, text: &text, ending });
        if super::allowed(Message::result(&call.id, text.clone(), ending))?.ending == Ending::Failed {
            let reason = "the change could not be made, so your files are untouched";
            return Ok(Solution::new(text, Standing::Failed, reason));
        }
        Ok(Solution { answer, evidence, ran_out: false })
    }

    /// For edits that the program wrote, which need no second attempt.
    pub fn apply_if_harmless(&mut self, edits: &[Edit]) -> Result<Solution, Failure> {
        self.try_own(edits)?.map_or_else(Ok, |evidence| self.apply(edits, evidence))
    }

    /// The evidence for such edits, or the task's failure.
    pub fn try_own(&mut self, edits: &[Edit]) -> Result<Result<Evidence, Solution>, Failure> {
        self.trials.subject =
            edits.iter().map(|edit| Language::of(&edit.path)).find(|language| language.is_code());
        let mut search = Search::new(Goal::SpelledOut { gone: None }, Aim::Lines, Vec::new());
        match self.run_goal(&mut search, 0, edits)? {
            Verdict::Passes(evidence) => Ok(Ok(evidence)),
            Verdict::Fails(fault) | Verdict::Faulty(fault) => {
                let reason = "a test would break, so your files are untouched";
                Ok(Err(Solution::new(format!("With that, {fault}"), Standing::Failed, reason)))
            }
            Verdict::Closer | Verdict::Unconfirmed => unreachable!("these are for failing tests and scripts"),
        }
    }

    /// One call that is the whole of the order.
    pub fn order(&mut self, tool: &str, arguments: Value, done: &str) -> Result<Solution, Failure> {
        let result = self.call(tool, arguments)?;
        Ok(match result.ending {
            Ending::Succeeded => Solution::new(result.text, Standing::SpelledOut, done),
            _ => Solution::new(result.text, Standing::Failed, format!("{tool} did not succeed")),
        })
    }

    pub fn run(&mut self, command: &str) -> Result<Solution, Failure> {
        if is_test_command(command) && !self.request.contains(&format!("`{command}`")) {
            return self.report_tests();
        }
        // Of git, the subcommand says what is done.
        let is_given = match command.strip_prefix("git ") {
            Some(rest) => code::identifiers(rest).take(1).all(|word| self.request.contains(word)),
            None => code::identifiers(command).all(|word| self.request.contains(word)),
        };
        let commits = command.contains("git commit");
        // "Raise the version to 2.1 and commit" starts with an edit, which no command of the model's makes.
        let is_unwritten =
            |value: &&str| value.starts_with(char::is_numeric) && self.matches(value, "").is_empty();
        let brings_a_value = request::paths(&self.request).any(|value| is_unwritten(&value));
        let only_quotes_it =
            request::quotations(&self.request).iter().any(|message| command.contains(message));
        if self.may_want_a_commit && !is_given && !commits || commits && brings_a_value && !only_quotes_it {
            return self.change(Choice::Edit);
        }
        // The model has not seen the changes, so its own message would be made up.
        let is_dictated = request::quotations(command).iter().all(|message| self.request.contains(message));
        if commits && !is_dictated {
            let changes = self.call("git_diff", json!({}))?.text;
            let message = self.commit_message(&text::shorten(&changes, VIEW_BYTES))?;
            return self.order("git_commit", json!({"message": message}), "committed");
        }
        let mut solution =
            self.order("sh", json!({"cmd": command}), &format!("`{command}` exited with status 0"))?;
        // Nothing shows that a command of the model's own does what was meant.
        if solution.evidence.is_success() && !is_given && !commits {
            let reason = format!("the model's own command `{command}` ran, and nothing checked its effect");
            solution.evidence = Evidence::new(Standing::Unproven, reason);
        }
        Ok(solution)
    }

    pub fn rename(&mut self, old: &str, new: &str) -> Result<Solution, Failure> {
        let (old, new) = (old.trim_end_matches("()"), new.trim_end_matches("()"));
        let is_given = self.request.contains(old) && self.request.contains(new.trim_end_matches('/'));
        if old.is_empty() || !is_given {
            return self.change(Choice::Edit);
        }
        let may_be_a_path = old.contains(['.', '/']) || self.lacks(old);
        if may_be_a_path && let Some(source) = self.entry_named(old) {
            let folder = if new.contains('/') { "" } else { source.strip_suffix(old).unwrap_or_default() };
            return self.move_entry(&source, &format!("{folder}{new}"));
        }
        let new = code::own_name(new);
        match tools::files::renamed(self.gate, old, new, &self.named_files()) {
            // A name that the language gives, such as `__init__`, is only where the change is.
            _ if old.ends_with("__") => self.change(Choice::Refactor),
            Ok(edits) if !edits.is_empty() => self.apply_if_harmless(&edits),
            _ => self.change(Choice::Edit),
        }
    }

    /// The edits, if the request puts one quoted phrase in the place of another. A model would mend one place, or
    /// the wrong one.
    pub fn reworded(&mut self) -> Result<Option<Vec<Edit>>, Failure> {
        let (request, named) = (self.request.clone(), self.named_files());
        let [first, second] = request::quotations(&request)[..] else { return Ok(None) };
        let distance = code::offset_in(&request, second) - code::offset_in(&request, first);
        if distance > first.len() + MAX_BYTES_BETWEEN {
            return Ok(None);
        }
        // Tests follow the text that they assert. A document may tell of the past.
        let is_meant = |path: &&String| {
            named.contains(path)
                || code::is_test(path)
                || named.is_empty() && Language::of(path) != Language::Markdown
        };
        let replaced = |old: &str, new: &str| -> Vec<Edit> {
            let edit = |path: &String| {
                let source = self.read(path).filter(|source| old.contains(' ') && source.contains(old))?;
                Some(Edit::new(path, &source, source.replace(old, new)))
            };
            self.files.iter().filter(is_meant).filter_map(edit).collect()
        };
        let edits = match (replaced(first, second), replaced(second, first)) {
            (edits, none) if none.is_empty() => edits,
            (none, edits) if none.is_empty() => edits,
            _ => return Ok(None),
        };
        let only_follows = |edit: &Edit| code::is_test(&edit.path) && !named.contains(&edit.path);
        if edits.iter().all(only_follows) || self.syntax_fault(&edits)?.is_some() {
            return Ok(None);
        }
        Ok((self.pick_aside(REPLACE_OR_ADD, "it says", &["replace", "add"])? == "replace").then_some(edits))
    }

    pub fn collect(&mut self, path: &str) -> Result<Solution, Failure> {
        // A list never goes into code or data, whatever the model took for its file.
        if Language::of(path).is_code() || super::table::is_table(path) {
            return self.change(Choice::Edit);
        }
        let request = self.request.clone();
        let words = request::phrases(&request).filter(|word| *word != path);
        // "The TODOs" are found by `TODO`.
        let words: Vec<&str> = words.flat_map(|word| [word, word.trim_end_matches('s')]).collect();
        let wanted = &self.pick("Which word must I search for to find them?", "search for", &words)?;
        let found = if wanted.is_empty() { Vec::new() } else { self.matches(wanted, path) };
        if found.is_empty() || path.is_empty() {
            let reason = format!("no line holds {wanted:?}, or too many do, so nothing was written");
            return Ok(Solution::failed(reason));
        }
        let before = self.read(path);
        let mut list = before.as_ref().map(|kept| kept.trim_end().to_owned() + "\n\n").unwrap_or_default();
        let bullet = if Language::of(path) == Language::Markdown { "- " } else { "" };
        list.extend(found.iter().map(|found| format!("{bullet}{found}\n")));
        let reason = format!("{} from a search for {wanted:?}", text::counted(found.len(), "line"));
        let edit = Edit { path: path.into(), before, after: Some(list) };
        self.apply(&[edit], Evidence::new(Standing::SpelledOut, reason))
    }

    pub fn create(&mut self, path: &str) -> Result<Solution, Failure> {
        let is_asked_for = !path.is_empty() && self.request.contains(file_name(path));
        if super::tool::family_for(path).is_some() {
            return self.use_tools();
        }
        if !is_asked_for && !self.task.attachments.is_empty() {
            return self.explain();
        }
        if code::is_test(path) && Language::of(path).is_code() {
            return self.write_test();
        }
        // A function that the request gives no file for belongs beside the project's others.
        let is_a_function = !is_asked_for
            && self.request.contains('(')
            && !self.places(Aim::Addition, &self.request, &[]).is_empty();
        if path.is_empty() || is_a_function || self.file_named(path).is_some() {
            return self.change(Choice::Add);
        }
        let mut view = Vec::new();
        for named in self.named_files() {
            let source = self.read(&named).unwrap_or_default();
            let is_data = !Language::of(&named).is_code() && Language::of(path).is_code();
            // A record of JSON may take many lines.
            let record =
                source.lines().take(MAX_RECORD_LINES).position(|line| line.trim_start().starts_with('}'));
            let count = if is_data {
                record.map_or(DATA_LINES, |last| last + 1)
            } else {
                text::head(&source, VIEW_BYTES).lines().count()
            };
            view.push(Excerpt::of_lines(&named, &source, 0..count));
        }
        let (goal, briefing) = match script::command(path) {
            Some(command) => (Goal::Script(command), self.brief_for_script(path, &view)),
            None if Language::of(path).is_code() => {
                (Goal::Unchecked("I know no way to run it".into()), String::new())
            }
            None => {
                let piped =
                    text::clip_middle(&self.report()[self.request.len()..], self.task.room).trim().into();
                (Goal::SpelledOut { gone: None }, piped)
            }
        };
        let step = Step { target: Some(path.into()), ..Step::new(view, briefing) };
        self.attempt(Search::new(goal, Aim::Addition, vec![step]))
    }

    fn commit_message(&mut self, subject: &str) -> Result<String, Failure> {
        self.type_in(&format!("Write a short commit message for this change alone:\n{subject}"), "message")
    }

    /// Commits what the task changed and nothing else, if a second look agrees that the request says so.
    pub fn commit(&mut self, mut solution: Solution) -> Result<Solution, Failure> {
        let files = self.gate.changed_files().into_iter().filter(|file| !file.is_ignored);
        let paths: Vec<String> = files.flat_map(|file| file.from.into_iter().chain([file.path])).collect();
        if !solution.evidence.is_success() || paths.is_empty() {
            return Ok(solution);
        }
        let question = "Does it say nothing about git, \"do not commit\", or \"commit\"?";
        if self.look_again(question, "it says", &["nothing", "do not commit", "commit"])? != "commit" {
            return Ok(solution);
        }
        self.talk.rewind(super::opening().len());
        let request = text::clip_middle(&self.request, VIEW_BYTES).into_owned();
        let message = self.commit_message(&request)?;
        let paths = paths.iter().map(|path| text::quote(path)).collect::<Vec<_>>().join(" ");
        let command = format!("git add -- {paths} && git commit -q -m {} -- {paths}", text::quote(&message));
        let result = self.call("sh", json!({"cmd": command}))?;
        if result.ending == Ending::Succeeded {
            solution.evidence.reason += "; committed";
        } else {
            solution.answer += &format!("\n{}", result.text);
            solution.evidence =
                Evidence::new(Standing::Unproven, "the change is made, but the commit failed");
        }
        Ok(solution)
    }
}
