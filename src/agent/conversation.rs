//! All that belongs to one conversation: its messages, its budget, what its tools remember, and its memory.

use serde_json::Value;

use super::Protocol;
use super::budget::{self, Budget};
use crate::event::Frontend;
use crate::memory::{self, Memory, Transcript};
use crate::message::{Ending, Message, Role, Work};
use crate::tools;

/// Starts a message that is ours, though it has the user's role.
pub const NOTE: &str = "[Note] ";
/// Starts an attachment, which follows the user's own words in a stored message.
pub const ATTACHED: &str = "[Attached ";

/// Comes before the user's words when something else does.
pub const TASK_LABEL: &str = "Task: ";

const STOPPED: &str =
    "[That request was stopped before it was done. It is dropped, unless the user asks again.]";
const FAILED: &str = "[That request failed. It is dropped, unless the user asks again.]";
const WITHDRAWN: &str = "[Left out, since the server did not take it.]";

/// What a request starts with.
/// Built again only when something that it depends on changes, so that the server's cache holds.
#[derive(Default)]
pub struct Frame {
    /// The system message and the text protocol's worked examples, which are the same in every project.
    /// Then the briefing, which is not.
    pub opening: Vec<Message>,
    /// Empty in text mode.
    pub tools: Vec<Value>,
    /// Describe the enabled groups that are not among `tools`. They go into the newest message.
    pub announcements: Vec<String>,
    pub estimate: usize,
    pub built_from: String,
}

#[derive(Default)]
pub struct Conversation {
    /// The server's session, which has a memory of its own; empty for the usual memory.
    pub name: String,
    pub transcript: Transcript,
    /// Without the system message.
    pub messages: Vec<Message>,
    /// The index of the latest task's message, and the user's own words in it.
    pub task: Option<(usize, String)>,
    /// It began clean or was resumed, so it is not told of earlier conversations.
    pub stands_alone: bool,
    /// The folder, the date and the git state when it began.
    pub surroundings: Option<String>,
    /// Some of this run's steps are no longer in view.
    pub compacted: bool,
    pub marks: Vec<super::rewind::Mark>,
    pub instructions: Vec<String>,
    /// The enabled groups, oldest first.
    pub groups: Vec<String>,
    /// What the tools of the latest task did.
    pub last_work: Vec<Work>,
    /// Files seen, terminals, trusted addresses and "always" grants.
    pub tools: tools::State,
    pub model: String,
    pub protocol: Protocol,
    pub capabilities: crate::llm::Capabilities,
    /// Calls of this model's that could not be read.
    pub malformed_calls: usize,
    pub budget: Budget,
    pub frame: Frame,
    memory_settings: memory::Settings,
    /// Opened on first use, so that `--tool` and the like never touch it.
    pub memory: Option<Memory>,
}

impl Conversation {
    pub fn new(name: &str, mut memory_settings: memory::Settings, window: Option<usize>) -> Self {
        if !name.is_empty() {
            memory_settings.folder = memory_settings.folder.map(|folder| folder.join("sessions").join(name));
        }
        Self { name: name.into(), budget: Budget::new(window), memory_settings, ..Self::default() }
    }

    pub fn estimate(&self) -> usize {
        self.frame.estimate + self.messages.iter().map(budget::estimate_message).sum::<usize>()
    }

    /// A small model is asked for its likeliest reply. Any other keeps its own settings.
    pub fn sampling(&self) -> Option<crate::llm::Sampling> {
        (self.protocol == Protocol::Solver).then(Default::default)
    }

    pub fn context_tokens(&self) -> usize {
        self.budget.tokens(self.estimate())
    }

    pub fn open_memory(&mut self, frontend: &mut dyn Frontend) -> &mut Memory {
        self.memory.get_or_insert_with(|| Memory::open(&self.memory_settings, frontend))
    }

    pub fn fold(&mut self, frontend: &mut dyn Frontend) {
        if let Some(memory) = &mut self.memory {
            memory.fold(frontend);
        }
    }

    pub fn store(&mut self, message: &Message, frontend: &mut dyn Frontend) {
        self.open_memory(frontend).record(message, frontend);
        self.transcribe(message, frontend);
    }

    /// A conversation that was loaded from elsewhere is copied to its own file along with the first addition.
    fn transcribe(&mut self, message: &Message, frontend: &mut dyn Frontend) {
        let mut added = if self.transcript.is_blank() { self.with_instructions() } else { Vec::new() };
        added.push(message.clone());
        let memory = self.memory.get_or_insert_with(|| Memory::open(&self.memory_settings, frontend));
        memory.transcribe(&mut self.transcript, &added, frontend);
    }

    pub fn with_instructions(&self) -> Vec<Message> {
        let instructions = self.instructions.iter().map(|text| Message::new(Role::System, text));
        instructions.chain(self.messages.iter().cloned()).collect()
    }

    pub fn add_instruction(&mut self, text: &str, frontend: &mut dyn Frontend) {
        if !self.instructions.iter().any(|known| known == text) {
            self.transcribe(&Message::new(Role::System, text), frontend);
            self.instructions.push(text.into());
        }
    }

    /// Stores the message and puts it in view.
    pub fn push(&mut self, message: Message, frontend: &mut dyn Frontend) {
        self.store(&message, frontend);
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

    /// Marks a task that has no answer, so that it cannot pass for a part of the next one.
    pub fn end_task(&mut self, failed: bool, frontend: &mut dyn Frontend) {
        if !self.messages.last().is_some_and(|last| last.role != Role::Assistant) {
            return;
        }
        if failed {
            self.withdraw_unanswered();
        }
        let (text, ending) = if failed { (FAILED, Ending::Failed) } else { (STOPPED, Ending::Cancelled) };
        self.push(Message { ending, ..Message::new(Role::Assistant, text) }, frontend);
    }

    /// What the server refused once, it would refuse in every later request.
    fn withdraw_unanswered(&mut self) {
        for message in self.messages.iter_mut().rev().take_while(|message| message.role != Role::Assistant) {
            message.text = WITHDRAWN.into();
            message.images.clear();
        }
    }

    /// Drops the message at `index` and all after it. The rest goes on under a new id, and the old file stays.
    pub fn cut_at(&mut self, index: usize) {
        self.messages.truncate(index);
        (self.task, self.stands_alone, self.transcript) = (None, true, Transcript::default());
        self.tools.seen_files.forget_all();
        let kept = self.with_instructions();
        if let Some(memory) = &mut self.memory {
            memory.transcribe(&mut self.transcript, &kept, &mut crate::event::Silent);
        }
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| !message.images.is_empty())
    }

    /// Takes out the pictures that the user did not send with this task. False when there are none.
    pub fn drop_other_images(&mut self) -> bool {
        let (task, mut dropped) = (self.task.as_ref().map(|(index, _)| *index), false);
        for (index, message) in self.messages.iter_mut().enumerate() {
            if Some(index) != task && !std::mem::take(&mut message.images).is_empty() {
                message.text += "\n[The picture is left out: this model did not take it.]";
                dropped = true;
            }
        }
        dropped
    }

    /// Takes stored messages. Those with the system's role are the user's standing instructions.
    pub fn restore(&mut self, mut stored: Vec<Message>) {
        self.instructions.extend(
            stored.extract_if(.., |message| message.role == Role::System).map(|message| message.text),
        );
        crate::message::pair_calls_with_results(&mut stored);
        for message in stored {
            if message.role == Role::Assistant && message.ending == Ending::Failed {
                self.withdraw_unanswered();
            }
            self.messages.push(message);
        }
        self.stands_alone = true;
    }
}

/// What the user wrote in a stored message, without attachments. Nothing for our notes or piped input.
pub fn own_words(message: &Message) -> &str {
    let is_ours = message.text.starts_with(NOTE) || message.text.starts_with(ATTACHED);
    message.text.split(&format!("\n\n{ATTACHED}")).next().filter(|_| !is_ours).unwrap_or_default()
}
