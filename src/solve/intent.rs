//! What the user wants, as the model reads it from a typed menu. Doubt falls on the side that changes nothing.

use serde_json::{Value, json};

use super::talk::{any_text, member, object, one_of};
use super::{Solver, opening, request, script};
use crate::checks::is_test_command;
use crate::gate::Failure;
use crate::{code, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Explain,
    Uses,
    Search,
    Table,
    Count,
    Tests,
    Look,
    Chat,
    Tool,
    Edit,
    Create,
    Collect,
    Rename,
    Delete,
    Refactor,
    WriteTest,
    Add,
    Fix,
    PassTests,
    Run,
}

/// Each choice, its name in `opening.txt`, and its arguments. Those that change nothing come first.
const MENU: [(Choice, &str, &[&str]); 20] = [
    (Choice::Explain, "explain", &[]),
    (Choice::Uses, "uses", &["name"]),
    (Choice::Search, "search", &["text"]),
    (Choice::Table, "table", &[]),
    (Choice::Count, "count", &[]),
    (Choice::Tests, "tests", &[]),
    (Choice::Look, "look", &["command"]),
    (Choice::Chat, "chat", &[]),
    (Choice::Tool, "tool", &[]),
    (Choice::Edit, "edit", &[]),
    (Choice::Create, "create", &["file"]),
    (Choice::Collect, "collect", &["file"]),
    (Choice::Rename, "rename", &["old", "new"]),
    (Choice::Delete, "delete", &["name"]),
    (Choice::Refactor, "refactor", &[]),
    (Choice::WriteTest, "write_test", &[]),
    (Choice::Add, "add", &[]),
    (Choice::Fix, "fix", &[]),
    (Choice::PassTests, "pass_tests", &[]),
    (Choice::Run, "run", &["command"]),
];
const LOOK_UPS: usize = 9;
const MAX_WORDS: usize = 80;
/// How much of an attachment the model sees while it chooses.
const GLIMPSE_BYTES: usize = 160;

const SECOND_LOOK: &str = "Does the user ask for information, or for you to act?";
const ONLY_A_QUESTION: &str = "Change nothing. Choose how to find the answer.";

pub struct Intent {
    pub choice: Choice,
    /// In the menu's order.
    pub arguments: [String; 2],
    /// Nothing may change.
    pub is_question: bool,
    pub may_want_a_commit: bool,
    /// It was first taken for a question, so only a check that fails can justify a change.
    pub is_doubtful: bool,
}

/// An argument can only be something that the request holds, and a choice that lacks one is off the menu.
fn schema(rows: &[(Choice, &str, &[&str])], request: &str) -> Value {
    let mut words: Vec<&str> = request::phrases(request).take(MAX_WORDS).collect();
    // "The TODOs" are found by `TODO`, and `Cart.total` by `total`.
    let stems = words.iter().flat_map(|word| [word.trim_end_matches('s'), code::own_name(word)]);
    words.extend(stems.collect::<Vec<_>>());
    words.sort_unstable();
    words.dedup();
    words.retain(|word| !word.is_empty());
    let files: Vec<&str> = words.iter().copied().filter(|word| word.contains('.')).collect();
    // A file's name says where to search, and not what for.
    let is_text = |word: &&str| !files.contains(word) || request::quotations(request).contains(word);
    let texts: Vec<&str> = words.iter().copied().filter(is_text).collect();
    let row = |(index, (choice, name, arguments)): (usize, &(Choice, &str, &[&str]))| {
        // The model tells a question from an order far better than it then keeps to that, so the grammar does.
        let kinds = if index < LOOK_UPS { ["question", "order"] } else { ["order", "report"] };
        let mut members = vec![("is", one_of(&kinds)), ("do", one_of(&[name]))];
        for argument in *arguments {
            let given = match *argument {
                "file" => &files,
                "text" => &texts,
                _ => &words,
            };
            let is_free = *argument == "command" || *choice == Choice::Create && files.is_empty();
            if given.is_empty() && !is_free {
                return None;
            }
            members.push((argument, if is_free { any_text() } else { one_of(given) }));
        }
        members.extend((index >= LOOK_UPS).then(|| ("commit", json!({"type": "boolean"}))));
        Some(object(&members))
    };
    json!({"anyOf": rows.iter().enumerate().filter_map(row).collect::<Vec<_>>()})
}

/// A reply that is not on the menu is taken for a wish to have something explained.
fn read(reply: &Value, rows: &[(Choice, &str, &[&str])]) -> Intent {
    let index = rows.iter().position(|(_, name, _)| reply["do"] == *name).unwrap_or(0);
    let (choice, _, names) = rows[index];
    // The model knows a report better than what to do about one.
    let is_a_fault = reply["is"] == "report"
        && matches!(choice, Choice::Edit | Choice::Refactor | Choice::WriteTest | Choice::Rename);
    let may_act = choice == Choice::Tool && reply["is"] == "order";
    Intent {
        choice: if is_a_fault { Choice::Fix } else { choice },
        arguments: [0, 1].map(|at| names.get(at).map(|name| member(reply, name)).unwrap_or_default()),
        is_question: index < LOOK_UPS && !may_act,
        may_want_a_commit: reply["commit"] == true,
        is_doubtful: false,
    }
}

impl Solver<'_> {
    pub fn read_intent(&mut self) -> Result<Intent, Failure> {
        let reply = self.choose(&self.first_words(), &schema(&MENU, &self.request))?;
        if !MENU.iter().any(|(_, name, _)| reply["do"] == *name) {
            return Err("the model chose nothing from the menu; try again, or use --assist off".into());
        }
        let intent = read(&reply, &MENU);
        if let Some(order) = self.mistaken_for_a_question(&intent)? {
            return Ok(order);
        }
        let runs_the_tests = intent.choice == Choice::Run && is_test_command(&intent.arguments[0]);
        let is_drastic = matches!(intent.choice, Choice::Delete | Choice::Run) && !runs_the_tests;
        let needs_a_second_look =
            is_drastic || reply["is"] == "question" || request::has_question_mark(&self.request);
        if intent.is_question || !needs_a_second_look {
            return Ok(intent);
        }
        if reply["is"] != "question" && self.asks_for_action()? {
            return Ok(intent);
        }
        let look_ups = &MENU[..LOOK_UPS];
        let reply = self.choose(ONLY_A_QUESTION, &schema(look_ups, &self.request))?;
        Ok(Intent { is_question: true, ..read(&reply, look_ups) })
    }

    /// The request, after what the model needs to understand it.
    fn first_words(&self) -> String {
        let glimpse = |(name, content): &(&str, &str)| {
            format!("[Attached {name}]\n{}\n\n", text::shorten(content, GLIMPSE_BYTES))
        };
        let attached: String = self.task.attachments.iter().map(glimpse).collect();
        let request = text::clip_middle(&self.request, self.task.room);
        format!("{}\n\n{attached}Request: {request}", self.task.background).trim_start().into()
    }

    /// The model leans towards action, so this may only veto.
    fn asks_for_action(&mut self) -> Result<bool, Failure> {
        Ok(self.pick_aside(SECOND_LOOK, "for", &["information", "action"])? == "action")
    }

    /// The model's second thought of a request, when "question" is not on offer. Asked outright whether
    /// something is a report, it always agrees.
    fn reads_as_a_report(&mut self) -> Result<bool, Failure> {
        let (question, kinds) = (self.first_words(), ["explain", "search", "report"]);
        Ok(self.apart(opening().len(), |solver| solver.pick(&question, "is", &kinds))? == "report")
    }

    /// An order for a list reads like a search, and a bug report like a question. Either is an order only if it
    /// has no question mark, a second look says so, and the project bears it out.
    fn mistaken_for_a_question(&mut self, intent: &Intent) -> Result<Option<Intent>, Failure> {
        use Choice::{Collect, Count, Create, Explain, Fix, Look, Search, Table, Tests, Uses, WriteTest};
        if request::has_question_mark(&self.request) {
            return Ok(None);
        }
        let has_a_source = !self.named_files().is_empty();
        let (choice, file) = match (intent.choice, self.new_file()) {
            // A script that is to be made and run reads like the question that it answers.
            (Look | Table | Count, Some(file)) if script::command(&file).is_some() && has_a_source => {
                (Create, file)
            }
            (Search | Uses, Some(file)) => (Collect, file),
            (Tests, _) if self.shows_a_call() => (WriteTest, String::new()),
            (Explain | Search | Uses, _) if self.task.attachments.is_empty() => (Fix, String::new()),
            _ => return Ok(None),
        };
        let is_order = if choice == Fix { self.reads_as_a_report()? } else { self.asks_for_action()? };
        let arguments = [file, String::new()];
        Ok(is_order.then_some(Intent { choice, arguments, is_question: false, is_doubtful: true, ..*intent }))
    }
}
