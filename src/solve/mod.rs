//! How a small model works. It is often wrong and never knows it, so the program looks things up, runs checks
//! and decides what is true, and the model only chooses and writes.

mod afresh;
mod answer;
mod attempts;
mod change;
mod excerpt;
mod exports;
mod extraction;
mod figures;
mod goal;
mod imports;
mod intent;
mod judge;
mod line;
mod lookup;
mod moving;
mod new_test;
mod novelty;
mod option;
mod order;
mod places;
mod removal;
mod reproduce;
mod request;
mod script;
mod spread;
mod suite;
mod table;
mod talk;
mod tool;
mod tries;
mod weigh;
mod written;

use std::time::{Duration, Instant};

use serde_json::Value;
pub use talk::opening;

use crate::checks::{Evidence, Standing};
use crate::code::Language;
use crate::event::{Event, Frontend};
use crate::gate::{Failure, Gate};
use crate::message::{Ending, Message, ToolCall};
use crate::tools::{self, Toolbox, search};
use crate::{llm, text};
use intent::{Choice, Intent};
use talk::Talk;

/// How much of an attachment the model sees while it chooses.
const GLIMPSE_BYTES: usize = 160;

pub struct Task<'a> {
    pub request: &'a str,
    /// Piped input and `@` files, each with its name.
    pub attachments: Vec<(&'a str, &'a str)>,
    /// The user's standing rules, and the last exchanges of the conversation.
    pub background: String,
    /// The files that the task before changed, which a follow-up may be about.
    pub recent_files: Vec<String>,
    /// The user is there to be asked for an example.
    pub converses: bool,
    pub model: &'a str,
    /// `--verify`, which takes the place of the project's own runner.
    pub verify: Option<&'a str>,
    /// No attempt starts after this time.
    pub budget: Duration,
    /// `--output-schema`.
    pub schema: Option<&'a Value>,
    pub tokens_left: Option<usize>,
    /// The bytes of a look-up or an attachment that fit the window.
    pub room: usize,
}

pub struct Solution {
    /// For the user. After a failure it holds the reproduction and the likely place.
    pub answer: String,
    pub evidence: Evidence,
    /// Attempts were made and none passed, so a stronger model could start from `answer`.
    pub ran_out: bool,
}

pub struct Solved {
    pub outcome: Result<Solution, Failure>,
    pub usage: llm::Usage,
}

impl Solution {
    fn new(answer: impl Into<String>, standing: Standing, reason: impl Into<String>) -> Self {
        Self { answer: answer.into(), evidence: Evidence::new(standing, reason), ran_out: false }
    }

    fn failed(reason: impl Into<String>) -> Self {
        Self::new("", Standing::Failed, reason)
    }
}

/// One task's work.
struct Solver<'a> {
    task: &'a Task<'a>,
    gate: &'a mut Gate,
    connection: &'a mut llm::Connection,
    toolbox: &'a mut Toolbox,
    state: &'a mut tools::State,
    frontend: &'a mut dyn Frontend,
    talk: Talk,
    request: String,
    /// The project's files that are neither ignored nor secret.
    files: Vec<String>,
    deadline: Instant,
    trials: suite::Trials,
    novelty: novelty::Novelty,
    /// The files that have been written.
    changed: Vec<String>,
}

pub fn solve(
    task: &Task,
    (gate, connection, toolbox): (&mut Gate, &mut llm::Connection, &mut Toolbox),
    state: &mut tools::State,
    frontend: &mut dyn Frontend,
) -> Solved {
    let mut solver = Solver {
        talk: Talk::new(task.model, task.tokens_left),
        request: task.request.trim().into(),
        files: search::project_files(gate),
        deadline: crate::os::process::deadline(task.budget),
        trials: suite::Trials::default(),
        novelty: novelty::Novelty::default(),
        changed: Vec::new(),
        task,
        gate,
        connection,
        toolbox,
        state,
        frontend,
    };
    let outcome = solver.read_intent().and_then(|intent| solver.carry_out(intent));
    Solved { outcome, usage: solver.talk.usage }
}

/// A call that failed is a result. One that was not allowed ends the task.
fn allowed(result: Message) -> Result<Message, Failure> {
    match result.ending {
        Ending::Succeeded | Ending::Failed => Ok(result),
        Ending::Declined => Err(Failure::Declined(String::new())),
        Ending::Unattended => Err(Failure::Unattended),
        Ending::Simulated => Err(Failure::Simulated(result.text)),
        Ending::Cancelled => Err(Failure::Cancelled),
    }
}

impl Solver<'_> {
    fn carry_out(&mut self, intent: Intent) -> Result<Solution, Failure> {
        if intent.is_question {
            self.gate.forbid_changes();
        }
        let ([first, second], new_file) = (&intent.arguments, self.new_file());
        let moves_a_file = matches!(intent.choice, Choice::Rename | Choice::Delete | Choice::Run);
        let needs_a_tool = !moves_a_file
            && self.family_of_named_file().is_some()
            && !request::file_names(&self.request).any(|name| Language::of(name).is_code());
        // A CSV file does not become a workbook by its name.
        let only_renames =
            intent.choice == Choice::Rename && tool::family_for(first) == tool::family_for(second);
        let may_move_code = matches!(intent.choice, Choice::Refactor | Choice::Rename);
        let moved = may_move_code.then(|| self.move_to_a_new_module()).flatten();
        let solution = match intent.choice {
            _ if needs_a_tool => self.use_tools(),
            Choice::Explain | Choice::Search if self.shows_a_call() => self.try_out(),
            // A few lines of a table say nothing of the whole.
            Choice::Explain | Choice::Search | Choice::Look | Choice::Count if self.is_about_a_table() => {
                self.compute()
            }
            Choice::Explain => self.explain(),
            Choice::Uses => self.list_uses(first),
            Choice::Search => self.search(first),
            Choice::Table => self.compute(),
            Choice::Count => self.count(),
            Choice::Tests => self.report_tests(),
            Choice::Look => self.look(first),
            Choice::Chat => self.chat(),
            Choice::Tool => self.use_tools(),
            Choice::Run
                if new_file.is_none() && self.file_for_a_tool().is_none()
                    || self.request.contains(first.as_str()) =>
            {
                self.run(first, intent.may_want_a_commit)
            }
            _ if self.gate.is_read_only() => self.propose(),
            _ if self.file_for_a_tool().is_some() && !only_renames => self.use_tools(),
            _ if moved.is_some() => self.apply_if_harmless(&moved.unwrap_or_default()),
            Choice::Edit | Choice::Add | Choice::WriteTest | Choice::Run if new_file.is_some() => {
                self.create(&new_file.unwrap_or_default())
            }
            Choice::Run => self.run(first, intent.may_want_a_commit),
            Choice::Create => self.create(first),
            Choice::Collect => self.collect(first),
            Choice::Rename => self.rename(first, second),
            Choice::Delete => self.delete(first),
            Choice::WriteTest => self.write_test(),
            Choice::Fix if intent.is_doubtful => self.mend_if_reproduced(),
            Choice::Edit | Choice::Refactor | Choice::Add | Choice::Fix | Choice::PassTests => {
                self.change(intent.choice)
            }
        }?;
        let solution = if intent.may_want_a_commit { self.commit(solution)? } else { solution };
        self.shape(solution)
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

    fn choose(&mut self, question: &str, schema: &Value) -> Result<Value, Failure> {
        self.talk.choose((self.connection, self.frontend), question, schema)
    }

    /// The same for a question that the exchange does not keep.
    fn choose_aside(&mut self, question: &str, schema: &Value) -> Result<Value, Failure> {
        let mark = self.talk.mark();
        let reply = self.choose(question, schema);
        self.talk.rewind(mark);
        reply
    }

    /// One of `answers` about the request alone. With its first choice in view, the model would only repeat that.
    fn look_again(&mut self, question: &str, (key, answers): (&str, &[&str])) -> Result<String, Failure> {
        let start = opening().len();
        let exchange = self.talk.set_aside(start);
        let request = text::clip_middle(&self.request, goal::VIEW_BYTES);
        let question = format!("The request was: {request}\n\n{question}");
        let reply = self.choose(&question, &talk::object(&[(key, talk::one_of(answers))]));
        self.talk.take_up(start, exchange);
        Ok(talk::member(&reply?, key))
    }

    fn write(
        &mut self,
        question: &str,
        shape: &talk::Shape,
        is_varied: bool,
    ) -> Result<Vec<String>, Failure> {
        self.talk.write((self.connection, self.frontend), question, shape, is_varied)
    }

    fn tell(&mut self, progress: &str) {
        self.frontend.show(Event::Notice(progress));
    }

    fn read(&self, path: &str) -> Option<String> {
        tools::files::text_of(self.gate, path)
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<Message, Failure> {
        let call = ToolCall::new(name, arguments.to_string());
        allowed(self.toolbox.call((self.gate, self.connection), &call, self.state, self.frontend))
    }

    /// Whether the project's code has a definition of this name.
    fn defines(&self, name: &str) -> bool {
        search::uses(self.gate, name).iter().any(|found| found.is_definition)
    }

    /// The file that `name` means: itself, or the only one of the project whose path ends so.
    fn file_named(&self, name: &str) -> Option<String> {
        // A document at the root goes by its name in capitals, and the README by any spelling.
        let is_it =
            |path: &&String| path.strip_suffix(".md").is_some_and(|stem| stem.eq_ignore_ascii_case(name));
        let is_a_title =
            name.eq_ignore_ascii_case("readme") || name.len() > 3 && !name.contains(char::is_lowercase);
        if let Some(document) = self.files.iter().filter(|_| is_a_title).find(is_it) {
            return Some(document.clone());
        }
        if self.gate.locate(name).is_ok_and(|path| path.absolute().is_file()) {
            return Some(name.trim_start_matches("./").replace('\\', "/"));
        }
        let ending = format!("/{name}");
        let mut alike = self.files.iter().filter(|path| name.contains('.') && path.ends_with(&ending));
        alike.next().filter(|_| alike.next().is_none()).cloned()
    }

    /// The existing files that the request names or has attached.
    fn named_files(&self) -> Vec<String> {
        let attached = self.task.attachments.iter().map(|(name, _)| *name);
        let names = attached.chain(request::quotations(&self.request)).chain(request::paths(&self.request));
        let mut named = Vec::new();
        for path in names.take(1000).filter_map(|name| self.file_named(name)) {
            if !named.contains(&path) {
                named.push(path);
            }
        }
        named
    }

    /// The first file that the request names, if it is yet to be made.
    fn new_file(&self) -> Option<String> {
        let quoted = request::quotations(&self.request);
        let first = request::file_names(&self.request).next()?;
        let is_known = self.files.iter().any(|path| text::glob::file_name(path) == first);
        // `Node.js` is no file, nor is a text that is to be written.
        let is_a_word = first.starts_with(char::is_uppercase) && first.ends_with(".js")
            || quoted.iter().any(|text| text.contains(first) && *text != first);
        // `process.env` is code.
        let is_code = || search::uses(self.gate, first).iter().any(|found| found.text.contains(first));
        (!is_known && !is_a_word && !is_code() && self.file_named(first).is_none()).then(|| first.into())
    }

    /// The request with what was piped in, such as a traceback.
    fn report(&self) -> String {
        let piped = self.task.attachments.iter().filter(|(name, _)| self.file_named(name).is_none());
        piped.fold(self.request.clone(), |report, (_, text)| format!("{report}\n{text}"))
    }
}
