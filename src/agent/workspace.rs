//! What all conversations share: the gate, the tools, the model's connection and the choice of model.

use serde_json::{Value, json};

use super::{Behaviour, Conversation, Profiles, Settings, Task};
use crate::event::{Event, Frontend, Silent};
use crate::gate::{Gate, Mode};
use crate::memory::{Log, Memory};
use crate::message::{Message, ToolCall};
use crate::routing::{Router, Turn};
use crate::skills::Skills;
use crate::tools::{self, Toolbox};
use crate::{llm, mcp, memory};

/// What the user can choose for one conversation. The gate and the router hold the current one's.
#[derive(Clone)]
pub struct Choices {
    pub mode: Mode,
    /// `None` when routing chooses.
    pub model: Option<String>,
}

pub struct Workspace {
    pub behaviour: Behaviour,
    pub gate: Gate,
    pub connection: llm::Connection,
    pub toolbox: Toolbox,
    pub router: Router,
    pub memory: Memory,
    pub profiles: Profiles,
    /// Those with which a conversation starts.
    pub first_choices: Choices,
    /// What the settings said of the model at the start, by which a stored conversation tells that they changed.
    pub model_settings: Value,
    pub models_refusing_tools: Vec<String>,
    pub hinted_at_parser: bool,
    /// Of every task so far, and of the latest.
    pub usage: llm::Usage,
    pub task_usage: llm::Usage,
}

impl Workspace {
    pub fn call(
        &mut self,
        call: &ToolCall,
        state: &mut tools::State,
        frontend: &mut dyn Frontend,
    ) -> Message {
        self.toolbox.call((&mut self.gate, &mut self.connection), call, state, frontend)
    }

    pub fn new(mut settings: Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let first_choices = Choices { mode: settings.gate.mode, model: settings.routing.model.clone() };
        let address = settings.llm.endpoint.as_ref().or(settings.llm.openai_base.as_ref());
        // A local server may get another port at each start.
        let host = address
            .and_then(|address| address.rsplit('@').next()?.rsplit("://").next()?.split([':', '/']).next());
        let model_settings =
            json!({"host": host, "profile": settings.profiles.current, "model": first_choices.model});
        let router = Router::new(settings.routing);
        settings.gate.protected.push(settings.gate.root.join(router.folder()));
        settings.memory.save &= settings.gate.may_write();
        settings.mcp.offline = settings.gate.offline;
        match memory::permissions::Permissions::of_project(&settings.gate.root) {
            Ok(kept) => {
                settings.gate.allow_tools.extend(kept.tools);
                settings.gate.allow_commands.extend(kept.commands);
            }
            Err(problem) => frontend.show(Event::Warning(&problem)),
        }
        let (declarations, problems) = tools::delegate::declarations(&settings.gate.root);
        for problem in &problems {
            frontend.show(Event::Warning(problem));
        }
        let mut gate = Gate::new(settings.gate);
        gate.recover(frontend);
        if let Some(link) = settings.memory.folder.as_ref().and_then(|folder| gate.link_in(folder)) {
            settings.memory.folder = None;
            let problem = format!("{link} is a link, which is not followed, so memory is off");
            frontend
                .show(Event::Warning(&format!("{problem}. Remove it, or give the real folder with --mem.")));
        }
        let toolbox = Toolbox {
            settings: settings.tools,
            skills: Skills::load(&gate.settings.root, frontend),
            mcp: mcp::Servers::start(&settings.mcp, frontend)?,
            declarations,
        };
        Ok(Self {
            behaviour: settings.behaviour,
            gate,
            connection: llm::Connection::new(settings.llm),
            toolbox,
            router,
            memory: Memory::open(&settings.memory, frontend),
            profiles: settings.profiles,
            first_choices,
            model_settings,
            task_usage: llm::Usage::default(),
            models_refusing_tools: Vec::new(),
            hinted_at_parser: false,
            usage: llm::Usage::default(),
        })
    }

    pub fn new_conversation(&self) -> Conversation {
        self.load_conversation(Log::new(self.memory.folder.clone()), &mut Silent)
    }

    pub fn load_conversation(&self, log: Log, frontend: &mut dyn Frontend) -> Conversation {
        Conversation::load(log, self.connection.settings.context, frontend)
    }

    /// Scripts neither read the summary nor add lessons, unless the user has named a memory for them.
    pub fn shares_memory(&self) -> bool {
        !self.behaviour.is_one_shot || self.memory.is_named
    }

    /// Brings the files that other programs read up to date, in a memory folder named by `--mem`.
    pub fn export(&mut self, conversation: &Conversation, frontend: &mut dyn Frontend) {
        if self.memory.is_named {
            self.memory.export(&conversation.whole(), frontend);
        }
    }

    /// Picks the model for a task, or the code model for none. Gives the reason when there was a choice.
    pub fn route(
        &mut self,
        conversation: &mut Conversation,
        task: Option<&Task>,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<String>, String> {
        let client = self.connection.client(frontend)?;
        let turn = Turn {
            text: task.map_or("", |task| &task.text),
            has_image: task.is_some_and(|task| !task.images.is_empty()) || conversation.has_images(),
            needs_code_model: task.is_none_or(|task| !task.attachments.is_empty()),
            previous_work: &conversation.last_work,
            on_albert: client.provider() == llm::Provider::Albert,
        };
        // Without a catalogue, nothing speaks against the model.
        let mut usable = |name: &str| match client.models() {
            Ok(models) => models.iter().any(|model| model.usable && llm::is_named(&model.id, name)),
            Err(_) => true,
        };
        let choice = self.router.choose(&turn, &mut usable, frontend);
        conversation.model = match choice.model {
            Some(model) => model,
            None => {
                let default = client.default_model()?;
                self.router.stand_in(&default, turn.on_albert).unwrap_or(default)
            }
        };
        Ok(choice.notice)
    }

    /// What `--max-tokens` leaves for the reply to a prompt of this size.
    pub fn tokens_left(&self, prompt: usize) -> Option<usize> {
        let spent = self.usage.input.saturating_add(self.usage.output).saturating_add(prompt);
        Some(self.behaviour.max_tokens?.saturating_sub(spent))
    }

    pub fn count(&mut self, usage: llm::Usage) {
        self.usage.add(usage);
        self.task_usage.add(usage);
    }
}
