//! The agent: one loop that every front end drives.

use crate::event::Frontend;
use crate::memory::Memory;
use crate::message::{Image, Message};
use crate::{llm, tools};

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
    /// The tokens of every task so far.
    pub usage: llm::Usage,
}

/// A row of `/tools`.
pub struct ToolInfo {
    pub name: String,
    pub group: String,
    pub about: String,
    pub offered: bool,
}

/// It stays on the thread that made it.
pub struct Agent {
    pub toolbox: tools::Toolbox,
    pub connection: tools::Connection,
}

impl Agent {
    /// Connects and picks the model, so that a missing server shows at once. `run` does it when needed.
    pub fn connect(&mut self, _frontend: &mut dyn Frontend) -> Result<(), String> {
        todo!()
    }

    /// Runs one task. The caller clears an earlier cancellation first.
    pub fn run(&mut self, _task: Task, _frontend: &mut dyn Frontend) -> Report {
        todo!()
    }

    /// After the answer is shown: updates the summary if tools were used. Cancelling skips it, and so
    /// does `hurry` when it would take long. It shows only `Waiting` and `Warning`.
    pub fn distill(&mut self, _hurry: bool, _frontend: &mut dyn Frontend) {
        todo!()
    }

    /// Folds every session's memory. Called once, by `cli`, after the front end returns.
    pub fn close(&mut self, _frontend: &mut dyn Frontend) {
        todo!()
    }

    /// Makes the named conversation, with its own memory, the current one; "" is the default one.
    /// The name is up to 64 of `A-Za-z0-9_-`.
    pub fn switch_session(&mut self, _name: &str, _frontend: &mut dyn Frontend) -> Result<(), String> {
        todo!()
    }

    pub fn memory(&mut self) -> &mut Memory {
        todo!()
    }

    /// The conversation as the model sees it, system message first.
    pub fn messages(&self) -> Vec<Message> {
        todo!()
    }

    /// The stored conversation for display: the user's own words, without attachments or hints.
    pub fn history(&mut self, _max_bytes: usize) -> Vec<Message> {
        todo!()
    }

    /// Replaces the conversation: `/load`, or `/clear` with no messages.
    pub fn replace_messages(&mut self, _messages: Vec<Message>) {
        todo!()
    }

    /// `/system`.
    pub fn add_instruction(&mut self, _text: &str) {
        todo!()
    }

    /// `/compact`: says what it saved.
    pub fn compact(&mut self, _frontend: &mut dyn Frontend) -> Result<String, String> {
        todo!()
    }

    /// `/model NAME`; `None` routes again.
    pub fn set_model(&mut self, _model: Option<String>) {
        todo!()
    }

    pub fn status(&self) -> Status {
        todo!()
    }

    pub fn tools(&self) -> Vec<ToolInfo> {
        todo!()
    }
}
