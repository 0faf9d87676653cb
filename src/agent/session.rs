//! One conversation: the messages in the model's view, and the memory that keeps all of them.

use crate::event::Frontend;
use crate::memory::{self, Memory};
use crate::message::{Message, Role};

/// Starts a message that is ours, though it has the user's role.
pub const NOTE: &str = "[Note] ";
/// Starts an attachment, which follows the user's own words in a stored message.
pub const ATTACHED: &str = "[Attached ";

pub struct Session {
    #[cfg(feature = "server")]
    pub name: String,
    /// Without the system message.
    pub messages: Vec<Message>,
    /// The index of the latest task's message, and the user's own words in it.
    pub task: Option<(usize, String)>,
    /// Stored messages have been brought back, or are not wanted.
    pub started: bool,
    /// Some of this run's steps are no longer in view.
    pub compacted: bool,
    pub instructions: Vec<String>,
    /// The enabled groups, oldest first.
    pub groups: Vec<String>,
    pub last_tools: Vec<String>,
    memory_settings: memory::Settings,
    /// Opened on first use, so that `--tool` and the like never touch it.
    memory: Option<Memory>,
}

impl Session {
    pub fn new(name: &str, mut memory_settings: memory::Settings) -> Self {
        if !name.is_empty() {
            memory_settings.folder = memory_settings.folder.map(|folder| folder.join("sessions").join(name));
        }
        Self {
            #[cfg(feature = "server")]
            name: name.into(),
            messages: Vec::new(),
            task: None,
            started: false,
            compacted: false,
            instructions: Vec::new(),
            groups: Vec::new(),
            last_tools: Vec::new(),
            memory_settings,
            memory: None,
        }
    }

    pub fn open_memory(&mut self, frontend: &mut dyn Frontend) -> &mut Memory {
        self.memory.get_or_insert_with(|| Memory::open(&self.memory_settings, frontend))
    }

    pub fn fold(&mut self, frontend: &mut dyn Frontend) {
        if let Some(memory) = &mut self.memory {
            memory.fold(frontend);
        }
    }

    /// Stores the message and puts it in view.
    pub fn push(&mut self, message: Message, frontend: &mut dyn Frontend) {
        self.open_memory(frontend).record(&message, frontend);
        self.messages.push(message);
    }

    pub fn push_note(&mut self, note: &str, frontend: &mut dyn Frontend) {
        self.push(Message::new(Role::User, format!("{NOTE}{note}")), frontend);
    }

    /// Adds to the newest message, which has not been sent yet. Hints are never stored.
    pub fn hint(&mut self, text: &str) {
        if let Some(newest) = self.messages.last_mut() {
            newest.text += &format!("\n\n{text}");
        }
    }

    pub fn has_in_view(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text.contains(text))
    }

    pub fn enable_group(&mut self, group: &str) {
        if !self.groups.iter().any(|known| known == group) {
            self.groups.push(group.into());
        }
    }

    pub fn end_task(&mut self, tools_used: Vec<String>) {
        self.last_tools = tools_used;
        // The next message may go to a model that refuses images.
        self.messages.iter_mut().for_each(|message| message.images.clear());
    }

    pub fn restart(&mut self, messages: Vec<Message>) {
        self.messages = messages;
        self.task = None;
        self.started = true;
        self.groups.clear();
        self.last_tools.clear();
    }

    #[cfg(feature = "server")]
    pub fn history(&mut self, max_bytes: usize) -> Vec<Message> {
        let mut messages = self.open_memory(&mut super::stream::Silent).recent(max_bytes);
        messages.retain(|message| message.role != Role::User || !message.text.starts_with(NOTE));
        for message in messages.iter_mut().filter(|message| message.role == Role::User) {
            message.text.truncate(message.text.find(&format!("\n\n{ATTACHED}")).unwrap_or(usize::MAX));
        }
        messages
    }
}
