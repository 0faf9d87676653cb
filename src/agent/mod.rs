//! What a front end can ask of the agent. A `Workspace` and its `Conversation`s hold the state.
//!
//! `Agent::run` takes a task through three files, which share it as a `Job`:
//!
//! 1. `begin` enters it in the log and the ledger, and writes its message.
//! 2. `work` is the loop: `ask` gets the model's reply, and each call in it goes down to the door of `tools`.
//!    A small model's task goes through `solving` instead.
//! 3. `review` judges an answer, and closes every task, however it has stopped.
//!
//! Between tasks, `commands` does all else that a user can ask for.

mod after_call;
mod ask;
mod begin;
mod briefing;
mod budget;
pub mod commands;
mod compact;
mod conversation;
mod conversations;
mod distill;
mod mentions;
mod offer;
mod progress;
mod prompt;
mod protocol;
mod recording;
mod recover;
mod relay;
mod review;
mod schema;
mod solving;
mod stream;
mod text_protocol;
mod work;
mod workspace;

pub use begin::read_image;
pub use protocol::Protocol;
pub use schema::Schema;

use crate::event::Frontend;
use crate::formats::oacp::declaration::Declarations;
use crate::gate::{self, Gate, Mode};
use crate::memory::Log;
use crate::message::{Ending, Image, Message, Role, ToolCall};
use crate::skills::{self, Skills};
use crate::{llm, mcp, memory, routing, text, tools};
use conversation::Conversation;
use progress::Progress;
use recording::Recording;
use workspace::{Choices, Workspace};

/// The most that a direct call returns: no window limits it.
const DIRECT_OUTPUT_BYTES: usize = 512_000;

pub struct Settings {
    pub behaviour: Behaviour,
    pub llm: llm::Settings,
    pub routing: routing::Settings,
    pub memory: memory::Settings,
    pub mcp: mcp::Settings,
    pub tools: tools::Settings,
    pub gate: gate::Settings,
    pub profiles: Profiles,
}

/// Gives the settings under the profile of this name.
pub type ProfileLoader = Box<dyn Fn(&str) -> Result<Settings, String>>;

/// The profiles of the settings files.
pub struct Profiles {
    pub names: Vec<String>,
    pub current: Option<String>,
    /// `None` where several conversations share the connection.
    pub load: Option<ProfileLoader>,
}

pub struct Behaviour {
    pub max_steps: usize,
    pub tool_mode: ToolMode,
    pub assist: AssistMode,
    pub compact: bool,
    pub distill: bool,
    /// The run ends with its first task.
    pub is_one_shot: bool,
    /// `--mode` was typed for this one conversation, so it holds also for a resumed one.
    pub has_typed_mode: bool,
    /// `--after-edit`.
    pub after_edit: Option<String>,
    /// `--system`.
    pub instructions: Vec<String>,
    /// For the whole run, read and written.
    pub max_tokens: Option<usize>,
    pub output_schema: Option<Schema>,
    pub verify: Option<String>,
    /// The solver starts no attempt after this time.
    pub budget: std::time::Duration,
    /// It takes over when the solver's attempts run out.
    pub stronger_model: Option<String>,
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

/// Text that goes to the model beside the user's words. An `@file` or an address in it is not the user's word.
#[derive(Clone)]
pub struct Attachment {
    pub name: String,
    pub text: String,
}

/// What the user asks. `@file` and `@picture.png` in the text are attached by the agent.
#[derive(Default)]
pub struct Task {
    pub text: String,
    /// Piped input or a skill's text: sent along, clipped to the window, but not the user's own words.
    pub attachments: Vec<Attachment>,
    pub images: Vec<Image>,
    /// `text` itself came through a pipe, so it is no command.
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

impl From<String> for Stop {
    fn from(problem: String) -> Self {
        Self::Failed(problem)
    }
}

pub struct Report {
    pub stop: Stop,
    /// This task's tokens.
    pub usage: llm::Usage,
    /// An action was declined because there was nobody to ask.
    pub lacked_consent: bool,
    /// For a task of the solver, and any other that changed files.
    pub evidence: Option<crate::checks::Evidence>,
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

impl Status {
    /// The share of the window that is used, or the tokens when its size is not known.
    pub fn context(&self) -> String {
        match self.window_is_known {
            true => format!("{}%", self.context_used * 100 / self.window),
            false => text::rounded(self.context_used as u64),
        }
    }
}

/// The tokens, and where the provider reports them, the cached ones and the cost.
pub fn spending(usage: &llm::Usage) -> Vec<String> {
    let count = |tokens: usize| text::rounded(tokens as u64);
    let mut parts = vec![format!("{} tokens in, {} out", count(usage.input), count(usage.output))];
    parts.extend((usage.cached > 0).then(|| format!("{} cached", count(usage.cached))));
    // Printing a float would bring in several KB of code.
    let cost = usage.cost.map(|cost| (cost * 10_000.0).round() as u64);
    parts.extend(cost.map(|cost| format!("cost {}.{:04}", cost / 10_000, cost % 10_000)));
    parts
}

/// All that one task works on.
struct Job<'a> {
    workspace: &'a mut Workspace,
    conversation: &'a mut Conversation,
    progress: Progress,
    frontend: Recording<'a>,
}

/// It stays on the thread that made it.
pub struct Agent {
    workspace: Workspace,
    conversation: Conversation,
    /// The other open conversations, the longest unused first, each with what it will give back to the gate and
    /// the router.
    parked: Vec<(Conversation, Choices)>,
}

impl Agent {
    /// Starts the MCP servers, but contacts no model yet.
    pub fn new(settings: Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let workspace = Workspace::new(settings, frontend)?;
        Ok(Self { conversation: workspace.new_conversation(), workspace, parked: Vec::new() })
    }

    /// Connects and picks the model, so that a missing server shows at once. `run` does it when needed.
    pub fn connect(&mut self, frontend: &mut dyn Frontend) -> Result<(), String> {
        self.workspace.route(&mut self.conversation, None, frontend)?;
        prompt::prepare(&mut self.job(None, frontend))
    }

    /// What the job shows goes into `log`, if there is one.
    fn job<'a>(&'a mut self, log: Option<Log>, frontend: &'a mut dyn Frontend) -> Job<'a> {
        let Self { workspace, conversation, .. } = self;
        Job {
            workspace,
            conversation,
            progress: Progress::default(),
            frontend: Recording::new(log, frontend),
        }
    }

    /// Runs one task. The caller clears an earlier cancellation first.
    pub fn run(&mut self, mut task: Task, frontend: &mut dyn Frontend) -> Report {
        self.note_choices();
        let mut job = self.job(Some(self.conversation.log.clone()), frontend);
        let id = begin::enter(&mut job, &mut task);
        let answer = work::work(&mut job, task);
        review::close(job, id, answer)
    }

    /// Sends this along with the next message, also after a restart.
    pub fn attach(&mut self, Attachment { name, text }: Attachment) {
        self.conversation.record(serde_json::json!({"attachment": {"name": name, "text": text}}));
    }

    /// The last task ended with an answer in plan mode.
    pub fn has_plan_to_accept(&self) -> bool {
        let gate = &self.workspace.gate;
        let is_answer = |last: &Message| last.role == Role::Assistant && last.ending == Ending::Succeeded;
        gate.mode() == Mode::Plan
            && !gate.settings.read_only
            && self.conversation.messages.last().is_some_and(is_answer)
    }

    /// `--tool`: one call through the door, with no model.
    pub fn call_directly(&mut self, call: &ToolCall, frontend: &mut dyn Frontend) -> Message {
        let Conversation { budget, tools, .. } = &mut self.conversation;
        tools.output_limit =
            if budget.window_is_known() { budget.output_bytes() } else { DIRECT_OUTPUT_BYTES };
        self.workspace.gate.begin_task("", &format!("{} {}", call.name, call.arguments), frontend);
        let result = self.workspace.call(call, tools, frontend);
        self.workspace.gate.end_task(frontend);
        result
    }

    /// Before another agent of this process works: a model file is loaded once.
    #[cfg(feature = "acp")]
    pub fn make_way_for(&mut self, next: &mut Self) {
        self.workspace.connection.hand_server_to(&mut next.workspace.connection);
    }

    /// The user's own slash commands. `run` expands a message that starts with one.
    pub fn own_commands(&self) -> Vec<skills::Command> {
        skills::commands(&self.workspace.gate.settings.root)
    }

    /// `None` when routing chooses.
    #[cfg(feature = "acp")]
    pub fn forced_model(&self) -> Option<&str> {
        self.workspace.router.forced()
    }

    pub fn profiles(&self) -> &Profiles {
        &self.workspace.profiles
    }

    /// Takes the profile's endpoint, models and tool mode. The conversation goes on, and nothing changes if the
    /// endpoint cannot be used.
    fn use_profile(&mut self, name: &str, frontend: &mut dyn Frontend) -> Result<(), String> {
        let workspace = &mut self.workspace;
        let settings =
            workspace.profiles.load.as_ref().ok_or("start rsagent with --profile to use it")?(name)?;
        let window = settings.llm.context;
        let connection = std::mem::replace(&mut workspace.connection, llm::Connection::new(settings.llm));
        let router = std::mem::replace(&mut workspace.router, routing::Router::new(settings.routing));
        if let Err(problem) = workspace.route(&mut self.conversation, None, frontend) {
            (workspace.connection, workspace.router) = (connection, router);
            return Err(problem);
        }
        workspace.behaviour.tool_mode = settings.behaviour.tool_mode;
        workspace.models_refusing_tools.clear();
        workspace.profiles.current = Some(name.into());
        workspace.first_choices.model = workspace.router.forced().map(String::from);
        self.conversation.budget =
            budget::Budget::restore(window, &self.conversation.settings["state"]["budget"]);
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
        self.workspace.toolbox.entries(&self.workspace.gate).into_iter().map(row).collect()
    }

    pub fn mode(&self) -> Mode {
        self.workspace.gate.mode()
    }

    pub fn gate(&mut self) -> &mut Gate {
        &mut self.workspace.gate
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
        self.workspace.connection.client(frontend)
    }

    #[cfg(feature = "server")]
    pub fn transcriber(
        &mut self,
        frontend: &mut dyn Frontend,
    ) -> Result<tools::audio::Service, gate::Failure> {
        let Workspace { toolbox, gate, connection, .. } = &mut self.workspace;
        tools::audio::Service::find(&toolbox.settings, gate, connection, frontend)
    }
}
