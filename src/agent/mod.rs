//! The agent: its state, and what a front end can ask of it. The loop itself is in `work`.

mod ask;
mod attach;
mod budget;
mod coach;
mod compact;
mod distill;
mod offer;
mod prompt;
mod request;
mod review;
mod session;
mod stream;
mod text_protocol;
mod work;

pub use attach::read_image;

use crate::event::{Event, Frontend};
use crate::gate::{self, Gate};
use crate::memory::{self, Memory};
use crate::message::{Image, Message, Role, ToolCall, pair_calls_with_results};
use crate::routing::{self, Router, Turn};
use crate::skills::Skills;
use crate::tools::{self, Connection, Ending, Toolbox};
use crate::{llm, mcp};
use budget::Budget;
use session::Session;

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
}

pub struct Behaviour {
    pub max_steps: usize,
    pub tool_mode: ToolMode,
    pub compact: bool,
    pub distill: bool,
    /// `--continue`.
    pub resume: bool,
    pub verify: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolMode {
    Auto,
    Native,
    Text,
}

/// What the user asks. `@file` and `@picture.png` in the text are attached by the agent.
#[derive(Default)]
pub struct Task {
    pub text: String,
    /// Piped input or a skill's text: sent along, clipped to the window, but not the user's own words.
    pub attachments: Vec<Attachment>,
    pub images: Vec<Image>,
}

pub struct Attachment {
    pub name: String,
    pub text: String,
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
}

pub struct Status {
    pub model: String,
    pub text_mode: bool,
    pub context_used: usize,
    pub window: usize,
    pub window_is_known: bool,
    /// The tokens of every task so far.
    pub usage: llm::Usage,
}

#[cfg(feature = "server")]
pub type HistoryReader = Box<dyn Fn(&str, usize) -> Vec<Message> + Send + Sync>;

/// A row of `/tools`.
pub struct ToolInfo {
    pub name: String,
    pub group: String,
    pub about: String,
    pub offered: bool,
}

/// It stays on the thread that made it.
pub struct Agent {
    pub toolbox: Toolbox,
    pub connection: Connection,
    behaviour: Behaviour,
    router: Router,
    memory_settings: memory::Settings,
    session: Session,
    parked_sessions: Vec<Session>,
    model: String,
    text_mode: bool,
    models_refusing_tools: Vec<String>,
    hinted_at_parser: bool,
    budget: Budget,
    frame: prompt::Frame,
    usage: llm::Usage,
    /// How long the model takes to write a token, once a reply has shown it.
    seconds_per_token: f32,
}

impl Agent {
    /// Starts the MCP servers, but contacts no model yet.
    pub fn new(mut settings: Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let router = Router::new(settings.routing);
        settings.gate.protected.push(settings.gate.root.join(router.folder()));
        settings.memory.save &= !settings.gate.dry_run && !settings.gate.read_only;
        settings.mcp.offline = settings.gate.offline;
        let (declarations, problems) = tools::delegate::declarations(&settings.gate.root);
        problems.iter().for_each(|problem| frontend.show(Event::Warning(problem)));
        let mut toolbox = Toolbox {
            settings: settings.tools,
            skills: Skills::load(&settings.gate.root, frontend),
            mcp: mcp::Servers::start(&settings.mcp, frontend)?,
            gate: Gate::new(settings.gate),
            state: tools::State::default(),
            output_limit: DIRECT_OUTPUT_BYTES,
            in_conversation: false,
        };
        toolbox.state.declarations = declarations;
        Ok(Self {
            toolbox,
            budget: Budget::new(settings.llm.context),
            connection: Connection::new(settings.llm),
            behaviour: settings.behaviour,
            router,
            session: Session::new("", settings.memory.clone()),
            memory_settings: settings.memory,
            parked_sessions: Vec::new(),
            model: String::new(),
            text_mode: false,
            models_refusing_tools: Vec::new(),
            hinted_at_parser: false,
            frame: prompt::Frame::default(),
            usage: llm::Usage::default(),
            seconds_per_token: 0.0,
        })
    }

    /// Connects and picks the model, so that a missing server shows at once. `run` does it when needed.
    pub fn connect(&mut self, frontend: &mut dyn Frontend) -> Result<(), String> {
        // Any message with code in it gets the code model, which is the one to show at first.
        self.route("`", false, frontend)?;
        self.prepare(frontend)?;
        self.session.open_memory(frontend);
        Ok(())
    }

    /// Picks the model for a message, and gives the reason when there was a choice.
    fn route(
        &mut self,
        text: &str,
        has_image: bool,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<String>, String> {
        let client = self.connection.client(frontend)?;
        let on_albert = client.provider() == llm::Provider::Albert;
        let turn = Turn { text, has_image, previous_tools: &self.session.last_tools, on_albert };
        // Without a catalogue, nothing speaks against the model.
        let mut usable = |name: &str| match client.models() {
            Ok(models) => models.iter().any(|model| model.id == name && model.usable),
            Err(_) => true,
        };
        let choice = self.router.choose(&turn, &mut usable, frontend);
        self.model = match choice.model {
            Some(model) => model,
            None => client.default_model()?,
        };
        Ok(choice.notice)
    }

    /// Runs one task. The caller clears an earlier cancellation first.
    pub fn run(&mut self, task: Task, frontend: &mut dyn Frontend) -> Report {
        let before = self.usage;
        let mut progress = review::Progress::new(&task.text);
        self.toolbox.gate.begin_task();
        self.toolbox.in_conversation = true;
        let stop = match self.begin(task, &mut progress, frontend) {
            Ok(()) => self.work(&mut progress, frontend),
            Err(_) if frontend.cancelled() => Stop::Cancelled,
            Err(problem) => Stop::Failed(problem),
        };
        self.session.end_task(progress.tools_used());
        frontend.show(match &stop {
            Stop::Answered(answer) => Event::Done { answer },
            Stop::Unfinished(reason) | Stop::Failed(reason) => Event::Error(reason),
            Stop::Cancelled => Event::Error("Interrupted."),
        });
        let usage =
            llm::Usage { input: self.usage.input - before.input, output: self.usage.output - before.output };
        Report { stop, usage, lacked_consent: progress.lacked_consent }
    }

    /// `--tool`: one call through the door, with no model.
    pub fn call_directly(&mut self, call: &ToolCall, frontend: &mut dyn Frontend) -> (String, Ending) {
        if self.connection.settings.context.is_some() {
            self.toolbox.output_limit = self.budget.output_bytes();
        }
        self.toolbox.gate.begin_task();
        self.toolbox.call(call, &mut self.connection, frontend)
    }

    /// Folds every session's memory. Called once, by `cli`, after the front end returns.
    pub fn close(&mut self, frontend: &mut dyn Frontend) {
        for session in self.parked_sessions.iter_mut().chain([&mut self.session]) {
            session.fold(frontend);
        }
    }

    /// Makes the named conversation, with its own memory, the current one; "" is the default one.
    /// The name is up to 64 of `A-Za-z0-9_-`.
    #[cfg(feature = "server")]
    pub fn switch_session(&mut self, name: &str, frontend: &mut dyn Frontend) -> Result<(), String> {
        /// Past this, the session unused for longest is saved and closed.
        const MAX_PARKED: usize = 32;
        if name.len() > 64 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            return Err("a session's name is up to 64 letters, digits, - and _".into());
        }
        if name != self.session.name {
            let next = match self.parked_sessions.iter().position(|session| session.name == name) {
                Some(index) => self.parked_sessions.remove(index),
                None => Session::new(name, self.memory_settings.clone()),
            };
            self.parked_sessions.push(std::mem::replace(&mut self.session, next));
            // What one conversation has read, another has not.
            self.toolbox.state.seen_files.forget_all();
            if self.parked_sessions.len() > MAX_PARKED {
                self.parked_sessions.remove(0).fold(frontend);
            }
        }
        self.session.open_memory(frontend);
        Ok(())
    }

    /// False under `--no-memory`.
    pub fn has_memory(&self) -> bool {
        self.memory_settings.folder.is_some()
    }

    pub fn memory(&mut self) -> &mut Memory {
        self.session.open_memory(&mut stream::Silent)
    }

    /// The conversation as the model sees it, system message first.
    pub fn messages(&self) -> Vec<Message> {
        self.frame.opening.iter().take(1).chain(&self.session.messages).cloned().collect()
    }

    /// Reads a session's stored conversation for display, from any thread: the user's own words, without
    /// attachments or notes. It takes the session's name and the most bytes wanted.
    #[cfg(feature = "server")]
    pub fn history_reader(&self) -> HistoryReader {
        let settings = memory::Settings { save: false, ..self.memory_settings.clone() };
        Box::new(move |name, max_bytes| Session::new(name, settings.clone()).history(max_bytes))
    }

    /// Replaces the conversation: `/load`, or `/clear` with no messages.
    pub fn replace_messages(&mut self, mut messages: Vec<Message>) {
        // Our own system message is built afresh; one further on is an instruction that the user added.
        for added in messages.iter().skip(1).filter(|message| message.role == Role::System) {
            self.add_instruction(&added.text);
        }
        messages.retain(|message| message.role != Role::System);
        pair_calls_with_results(&mut messages);
        self.session.restart(messages);
        self.toolbox.state.seen_files.forget_all();
    }

    /// `/system`.
    pub fn add_instruction(&mut self, text: &str) {
        if !self.session.instructions.iter().any(|known| known == text) {
            self.session.instructions.push(text.into());
        }
    }

    /// `/model NAME`; `None` routes again.
    pub fn set_model(&mut self, model: Option<String>) {
        self.model = model.clone().unwrap_or(std::mem::take(&mut self.model));
        self.router.force(model);
    }

    pub fn status(&self) -> Status {
        Status {
            model: self.model.clone(),
            text_mode: self.text_mode,
            context_used: self.context_tokens(),
            window: self.budget.window(),
            window_is_known: self.budget.window_is_known(),
            usage: self.usage,
        }
    }

    pub fn tools(&self) -> Vec<ToolInfo> {
        let offered = self.offered();
        let row = |entry: tools::Entry| {
            let offered = offered.iter().any(|offered| offered.name == entry.name);
            ToolInfo { name: entry.name, group: entry.group, about: entry.about, offered }
        };
        self.toolbox.entries().into_iter().map(row).collect()
    }
}
