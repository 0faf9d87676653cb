//! What a front end can ask of the agent. A `Workspace` and its `Conversation`s hold the state, and the
//! loop in `work` takes both.

mod ask;
mod attachment;
mod begin;
mod briefing;
mod budget;
mod compact;
mod conversation;
mod conversations;
mod distill;
mod mentions;
mod offer;
mod progress;
mod prompt;
mod protocol;
mod relay;
mod review;
mod rewind;
mod schema;
mod stream;
mod text_protocol;
mod work;
mod workspace;

pub use attachment::Attachment;
pub use begin::read_image;
#[cfg(feature = "server")]
pub use conversations::HistoryReader;

pub use protocol::Protocol;
pub use rewind::Waypoint;
pub use schema::Schema;

use crate::event::{Event, Frontend, Silent};
use crate::formats::oacp::declaration::Declarations;
use crate::gate::{self, Gate};
use crate::memory::{self, Memory};
use crate::message::{Image, Message, ToolCall};
use crate::skills::{self, Skills};
use crate::{llm, mcp, routing, tools};
use conversation::Conversation;
use workspace::Workspace;

/// The most that a direct call returns: no window limits it.
const DIRECT_OUTPUT_BYTES: usize = 512_000;

const PLAN_RULE: &str = "For this message only: change nothing. Read what you need, then answer with a short \
                         numbered plan that names the files to change and how to check the result.";

pub struct Settings {
    pub behaviour: Behaviour,
    pub llm: llm::Settings,
    pub routing: routing::Settings,
    pub memory: memory::Settings,
    pub mcp: mcp::Settings,
    pub tools: tools::Settings,
    pub gate: gate::Settings,
}

pub struct Behaviour {
    pub max_steps: usize,
    pub tool_mode: ToolMode,
    pub assist: AssistMode,
    pub compact: bool,
    pub distill: bool,
    /// The run ends with its first task.
    pub is_one_shot: bool,
    /// `--system`.
    pub instructions: Vec<String>,
    /// For the whole run, read and written.
    pub max_tokens: Option<usize>,
    pub output_schema: Option<Schema>,
    pub verify: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolMode {
    Auto,
    Native,
    Text,
}

/// Whether the model gets the solver.
#[derive(Clone, Copy, PartialEq)]
pub enum AssistMode {
    Auto,
    On,
    Off,
}

/// What the user asks. `@file` and `@picture.png` in the text are attached by the agent.
#[derive(Default)]
pub struct Task {
    pub text: String,
    /// Piped input or a skill's text: sent along, clipped to the window, but not the user's own words.
    pub attachments: Vec<Attachment>,
    pub images: Vec<Image>,
    /// `text` itself came through a pipe, so later runs must not be told of it.
    pub is_piped: bool,
}

/// Why the loop stopped. It has been shown as a `Done` or an `Error` event.
#[derive(Debug, PartialEq)]
pub enum Stop {
    Answered(String),
    /// The step limit, a loop, empty replies or a check that kept failing.
    Unfinished(String),
    Failed(String),
    Cancelled,
}

pub struct Report {
    pub stop: Stop,
    /// This task's tokens.
    pub usage: llm::Usage,
    /// An action was declined because there was nobody to ask.
    pub lacked_consent: bool,
    pub changed_files: Vec<String>,
    /// Under an orchestrator: the arguments of the model's `report` calls.
    pub statements: Vec<serde_json::Value>,
}

pub struct Status {
    pub model: String,
    pub protocol: Protocol,
    pub parameters: Option<u64>,
    pub context_used: usize,
    pub window: usize,
    pub window_is_known: bool,
    /// The tokens of every task so far.
    pub usage: llm::Usage,
}

/// It stays on the thread that made it.
pub struct Agent {
    workspace: Workspace,
    conversation: Conversation,
    /// The other open conversations, the longest unused first.
    parked: Vec<Conversation>,
}

impl Agent {
    /// Starts the MCP servers, but contacts no model yet.
    pub fn new(settings: Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let workspace = Workspace::new(settings, frontend)?;
        Ok(Self { conversation: workspace.new_conversation(""), workspace, parked: Vec::new() })
    }

    /// Connects and picks the model, so that a missing server shows at once. `run` does it when needed.
    pub fn connect(&mut self, frontend: &mut dyn Frontend) -> Result<(), String> {
        self.workspace.route(&mut self.conversation, None, frontend)?;
        prompt::prepare(&mut self.workspace, &mut self.conversation, frontend)?;
        self.conversation.open_memory(frontend);
        Ok(())
    }

    /// For a front end that is about to wait for the user's first words.
    pub fn read_ahead(&mut self) {
        ask::read_ahead(&mut self.workspace, &self.conversation);
    }

    /// Runs one task. The caller clears an earlier cancellation first.
    pub fn run(&mut self, mut task: Task, frontend: &mut dyn Frontend) -> Report {
        if task.text.starts_with('/')
            && !task.is_piped
            && let Some(text) = self.commands().iter().find_map(|command| command.expand(&task.text))
        {
            task.text = text;
        }
        let Self { workspace, conversation, .. } = self;
        let (before, mut progress) = (workspace.usage, progress::Progress::default());
        let started = workspace.toolbox.gate.begin_task("", &task.text, frontend);
        conversation.tools.in_conversation = true;
        if workspace.toolbox.gate.mode() == gate::Mode::Plan {
            task.attachments.push(Attachment { name: "rule of plan mode".into(), text: PLAN_RULE.into() });
        }
        let job = &mut progress::Job { workspace, conversation, progress: &mut progress, frontend };
        let stop = match work::work(job, task) {
            Ok(stop) => stop,
            Err(_) if frontend.cancelled() => Stop::Cancelled,
            Err(problem) => Stop::Failed(problem),
        };
        let changed = workspace.toolbox.gate.end_task(frontend);
        if let Some(line) = progress.last_line(changed) {
            frontend.show(Event::Outcome(&line));
        }
        conversation.last_work = progress.work_done;
        conversation.end_task(matches!(stop, Stop::Failed(_)), frontend);
        conversation.mark_task(started);
        frontend.show(match &stop {
            Stop::Answered(answer) => Event::Done { answer },
            Stop::Unfinished(reason) | Stop::Failed(reason) => Event::Error(reason),
            Stop::Cancelled => Event::Error("Interrupted."),
        });
        let after = workspace.usage;
        let usage =
            llm::Usage { input: after.input - before.input, output: after.output - before.output, ..after };
        let statements = std::mem::take(&mut conversation.tools.reports);
        Report {
            stop,
            usage,
            lacked_consent: progress.lacked_consent,
            changed_files: workspace
                .toolbox
                .gate
                .changed_files()
                .into_iter()
                .flat_map(|file| file.from.into_iter().chain([file.path]))
                .collect(),
            statements,
        }
    }

    /// `--tool`: one call through the door, with no model.
    pub fn call_directly(&mut self, call: &ToolCall, frontend: &mut dyn Frontend) -> Message {
        let Conversation { budget, tools, .. } = &mut self.conversation;
        tools.output_limit =
            if budget.window_is_known() { budget.output_bytes() } else { DIRECT_OUTPUT_BYTES };
        self.workspace.toolbox.gate.begin_task("", &format!("{} {}", call.name, call.arguments), frontend);
        let result = self.workspace.toolbox.call(call, tools, frontend);
        self.workspace.toolbox.gate.end_task(frontend);
        result
    }

    /// After the answer is shown: updates the summary if tools were used. Cancelling skips it, and so
    /// does `hurry` when it would take long. It shows only `Waiting` and `Warning`.
    pub fn distill(&mut self, hurry: bool, frontend: &mut dyn Frontend) {
        distill::update_summary(&mut self.workspace, &mut self.conversation, hurry, frontend);
        // A REPL or a server runs for long, and users read the JSON files meanwhile.
        self.conversation.fold(frontend);
    }

    /// `/compact`: says what it saved.
    pub fn compact(&mut self, frontend: &mut dyn Frontend) -> Result<String, String> {
        if let Err(problem) = self.connect(frontend)
            && self.conversation.model.is_empty()
        {
            return Err(problem);
        }
        Ok(compact::compact(&mut self.workspace, &mut self.conversation, frontend))
    }

    /// Folds every session's memory. Called once, by `cli`, after the front end returns.
    pub fn close(&mut self, frontend: &mut dyn Frontend) {
        for session in self.parked.iter_mut().chain([&mut self.conversation]) {
            session.fold(frontend);
        }
    }

    /// Before another agent of this process works: a memory has one writer, and a model file is loaded once.
    #[cfg(feature = "acp")]
    pub fn make_way_for(&mut self, next: &mut Self, frontend: &mut dyn Frontend) {
        self.close(frontend);
        self.conversation.memory = None;
        self.workspace.toolbox.model.hand_server_to(&mut next.workspace.toolbox.model);
    }

    /// False under `--no-memory`.
    pub fn has_memory(&self) -> bool {
        self.workspace.memory.folder.is_some()
    }

    pub fn memory(&mut self) -> &mut Memory {
        self.conversation.open_memory(&mut Silent)
    }

    /// `/system`.
    pub fn add_instruction(&mut self, text: &str, frontend: &mut dyn Frontend) {
        self.conversation.add_instruction(text, frontend);
    }

    /// The user's own slash commands. `run` expands a message that starts with one.
    pub fn commands(&self) -> Vec<skills::Command> {
        skills::commands(&self.workspace.toolbox.gate.settings.root)
    }

    /// `/model NAME`; `None` routes again.
    pub fn set_model(&mut self, model: Option<String>) {
        self.conversation.model = model.clone().unwrap_or(std::mem::take(&mut self.conversation.model));
        self.workspace.router.force(model);
    }

    /// `/profile`: takes the endpoint, the models and the tool mode of `settings`. The conversation goes on,
    /// and nothing changes if the endpoint cannot be used.
    pub fn change_model_settings(
        &mut self,
        settings: Settings,
        frontend: &mut dyn Frontend,
    ) -> Result<(), String> {
        let (workspace, window) = (&mut self.workspace, settings.llm.context);
        let connection = std::mem::replace(&mut workspace.toolbox.model, llm::Connection::new(settings.llm));
        let router = std::mem::replace(&mut workspace.router, routing::Router::new(settings.routing));
        if let Err(problem) = workspace.route(&mut self.conversation, None, frontend) {
            (workspace.toolbox.model, workspace.router) = (connection, router);
            return Err(problem);
        }
        workspace.behaviour.tool_mode = settings.behaviour.tool_mode;
        workspace.models_refusing_tools.clear();
        self.conversation.budget = budget::Budget::new(window);
        self.connect(frontend)
    }

    pub fn status(&self) -> Status {
        Status {
            parameters: self.conversation.capabilities.parameters,
            model: self.conversation.model.clone(),
            protocol: self.conversation.protocol,
            context_used: self.conversation.context_tokens(),
            window: self.conversation.budget.window(),
            window_is_known: self.conversation.budget.window_is_known(),
            usage: self.workspace.usage,
        }
    }

    /// Every tool that the modes allow, and whether the model is told about it now.
    pub fn tools(&self) -> Vec<(tools::Entry, bool)> {
        let offer = offer::offer(&self.workspace, &self.conversation);
        let row = |entry: tools::Entry| {
            let is_offered =
                offer.standing.iter().chain(&offer.enabled).any(|offered| offered.name == entry.name);
            (entry, is_offered)
        };
        self.workspace.toolbox.entries().into_iter().map(row).collect()
    }

    pub fn gate(&mut self) -> &mut Gate {
        &mut self.workspace.toolbox.gate
    }

    /// The current conversation's jobs and "always" answers.
    pub fn tool_state(&mut self) -> &mut tools::State {
        &mut self.conversation.tools
    }

    pub fn skills(&self) -> &Skills {
        &self.workspace.toolbox.skills
    }

    pub fn mcp(&mut self) -> &mut mcp::Servers {
        &mut self.workspace.toolbox.mcp
    }

    pub fn declared_agents(&self) -> &Declarations {
        &self.workspace.toolbox.declarations
    }

    pub fn client(&mut self, frontend: &mut dyn Frontend) -> Result<&mut llm::Client, String> {
        self.workspace.toolbox.model.client(frontend)
    }

    #[cfg(feature = "server")]
    pub fn transcriber(
        &mut self,
        frontend: &mut dyn Frontend,
    ) -> Result<tools::audio::Service, gate::Failure> {
        let toolbox = &mut self.workspace.toolbox;
        tools::audio::Service::find(&toolbox.settings, &toolbox.gate, &mut toolbox.model, frontend)
    }
}
