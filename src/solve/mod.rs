//! How a small model works. It is often wrong and never knows it, so the program looks things up, runs checks
//! and decides what is true, and the model only chooses and writes.
//!
//! The model first sorts the request (`intent`). A question leads to a look-up (`lookup`, `table`) that the model
//! puts into words (`answer`). An order that needs no writing is carried out by the program (`order`, `removal`,
//! `moving`, `tool`). Any other `change` gets a check that fails today (`reproduce`, `written`) and `places` to try.
//! Then `attempts` are drawn, and each is read (`objection`) and run (`weigh`) in a copy of the project (`suite`).

mod afresh;
mod answer;
mod attempts;
mod change;
mod excerpt;
mod exports;
mod extraction;
mod figures;
mod function;
mod goal;
mod imports;
mod intent;
mod judge;
mod line;
mod lookup;
mod moving;
mod new_test;
mod novelty;
mod objection;
mod option;
mod order;
mod places;
mod project;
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
mod view;
mod weigh;
mod written;

use std::time::{Duration, Instant};

use serde_json::Value;
pub use talk::opening;

use crate::checks::{Evidence, Standing};
use crate::code::Language;
use crate::event::{Event, Frontend};
use crate::gate::{Failure, Gate};
use crate::llm;
use crate::message::{Ending, Message, ToolCall};
use crate::tools::{self, Toolbox, search};
use intent::{Choice, Intent};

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

    fn answered(answer: &str, source: &str) -> Self {
        Self::new(answer.trim(), Standing::Answered, format!("from {source}"))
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
    talk: talk::Talk,
    request: String,
    /// The project's files that are neither ignored nor secret.
    files: Vec<String>,
    deadline: Instant,
    trials: suite::Trials,
    novelty: novelty::Novelty,
    /// The documents that the request names are only to keep up with a change of the code.
    documents_follow: bool,
    may_want_a_commit: bool,
}

pub fn solve(
    task: &Task,
    (gate, connection, toolbox): (&mut Gate, &mut llm::Connection, &mut Toolbox),
    state: &mut tools::State,
    frontend: &mut dyn Frontend,
) -> Solved {
    let mut solver = Solver {
        talk: talk::Talk::new(),
        request: task.request.trim().into(),
        files: search::project_files(gate),
        deadline: crate::os::process::deadline(task.budget),
        trials: suite::Trials::default(),
        novelty: novelty::Novelty::default(),
        documents_follow: false,
        may_want_a_commit: false,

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
        self.may_want_a_commit = intent.may_want_a_commit;
        if intent.is_question {
            self.gate.forbid_changes();
        }
        let solution =
            if self.needs_a_tool(intent.choice) { self.use_tools() } else { self.follow(&intent) }?;
        let solution = if intent.may_want_a_commit { self.commit(solution)? } else { solution };
        self.shape(solution)
    }

    /// Whether the request is about what a workbook or the like holds, and not about its name or about code.
    fn needs_a_tool(&self, choice: Choice) -> bool {
        let moves_a_file = matches!(choice, Choice::Rename | Choice::Delete | Choice::Run);
        let names_code = request::file_names(&self.request).any(|name| Language::of(name).is_code());
        self.family_of_named_file().is_some() && !moves_a_file && !names_code
    }

    fn follow(&mut self, intent: &Intent) -> Result<Solution, Failure> {
        let [argument, _] = &intent.arguments;
        match intent.choice {
            Choice::Explain | Choice::Search if self.shows_a_call() => self.try_out(),
            // A few lines of a table say nothing of the whole.
            Choice::Explain | Choice::Search | Choice::Look | Choice::Count if self.is_about_a_table() => {
                self.compute()
            }
            Choice::Explain => self.explain(),
            Choice::Uses => self.list_uses(argument),
            Choice::Search => self.search(argument),
            Choice::Table => self.compute(),
            Choice::Count => self.count(),
            Choice::Tests => self.report_tests(),
            Choice::Look => self.look(argument),
            Choice::Chat => self.chat(),
            Choice::Tool => self.use_tools(),
            Choice::Run if self.takes_only_a_command(argument) => self.run(argument),
            _ if self.gate.is_read_only() => self.propose(),
            _ => self.change_files(intent),
        }
    }

    /// A request that names a file to make needs more than a command, unless it gives that command itself.
    fn takes_only_a_command(&self, command: &str) -> bool {
        self.request.contains(command) || self.new_file().is_none() && self.file_for_a_tool().is_none()
    }

    fn change_files(&mut self, intent: &Intent) -> Result<Solution, Failure> {
        let [first, second] = &intent.arguments;
        // A CSV file does not become a workbook by its name.
        let only_renames =
            intent.choice == Choice::Rename && tool::family_for(first) == tool::family_for(second);
        if self.file_for_a_tool().is_some() && !only_renames {
            return self.use_tools();
        }
        if matches!(intent.choice, Choice::Refactor | Choice::Rename)
            && let Some(edits) = self.move_to_a_new_module()
        {
            return self.apply_if_harmless(&edits);
        }
        match (intent.choice, self.new_file()) {
            (Choice::Edit | Choice::Add | Choice::WriteTest | Choice::Run, Some(path)) => self.create(&path),
            (Choice::Create, _) => self.create(first),
            (Choice::Collect, _) => self.collect(first),
            (Choice::Rename, _) => self.rename(first, second),
            (Choice::Delete, _) => self.delete(first),
            (Choice::WriteTest, None) => self.write_test(),
            (Choice::Fix, _) if intent.is_doubtful => self.mend_if_reproduced(),
            (choice, _) => self.change(choice),
        }
    }

    fn tell(&mut self, progress: &str) {
        self.frontend.show(Event::Notice(progress));
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<Message, Failure> {
        let call = ToolCall::new(name, arguments.to_string());
        allowed(self.toolbox.call((self.gate, self.connection), &call, self.state, self.frontend))
    }

    /// The request with what was piped in, such as a traceback.
    fn report(&self) -> String {
        let piped = self.task.attachments.iter().filter(|(name, _)| self.file_named(name).is_none());
        piped.fold(self.request.clone(), |report, (_, text)| format!("{report}\n{text}"))
    }
}
