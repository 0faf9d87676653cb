//! What is kept between runs.

use std::path::{Path, PathBuf};

use crate::event::Frontend;
use crate::message::{Message, ToolCall};

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` under `--no-memory`.
    pub folder: Option<PathBuf>,
    /// False under `--dry-run` and `--read-only`: read, but leave every byte as it is.
    pub save: bool,
}

/// Problems are shown as warnings: memory never fails a task.
pub struct Memory {}

impl Memory {
    /// Creates nothing until there is something to record.
    pub fn open(_settings: &Settings, _frontend: &mut dyn Frontend) -> Self {
        Self {}
    }

    /// The newest stored messages whose text fits in `max_bytes`, starting at a user's message, with
    /// calls and results paired, and without system, `[MEMORY]` and `[SESSION CONTEXT]` messages.
    pub fn recent(&mut self, _max_bytes: usize) -> Vec<Message> {
        Vec::new()
    }

    /// The summary as text for the model, or nothing.
    pub fn summary(&self, _max_bytes: usize) -> String {
        String::new()
    }

    /// Appends to the journal. A system message replaces the stored one, which stays first.
    pub fn record(&mut self, _message: &Message, _frontend: &mut dyn Frontend) {}

    /// Notes a call's outcome in the last steps and the lessons.
    pub fn record_step(
        &mut self,
        _call: &ToolCall,
        _result: &str,
        _failed: bool,
        _frontend: &mut dyn Frontend,
    ) {
    }

    /// Lessons from earlier steps that bear on `query`, best first, a line each. The caller skips those
    /// in view. Lessons learnt in this process are left out unless `with_own`.
    pub fn lessons(&self, _query: &str, _with_own: bool) -> Vec<String> {
        Vec::new()
    }

    /// The short message that asks the model for a new summary, covering steps that an earlier run left
    /// out. `None` when nothing is being saved or no step awaits a summary.
    pub fn summary_request(&self) -> Option<String> {
        None
    }

    /// Merges the model's reply to `summary_request` into the summary. An unusable reply changes nothing.
    pub fn store_summary(&mut self, _reply: &str, _frontend: &mut dyn Frontend) {}

    /// Folds the journal into the JSON files.
    pub fn fold(&mut self, _frontend: &mut dyn Frontend) {}

    /// For `/memory`.
    pub fn describe(&mut self) -> String {
        String::new()
    }

    /// For `/memory forget`.
    pub fn forget(&mut self) -> Result<(), String> {
        Ok(())
    }
}

/// For `/load`: our files, CsAgent's and cagent's.
pub fn load_history(_path: &Path) -> Result<Vec<Message>, String> {
    todo!()
}

/// For `/save`. Refuses to replace a file that is not a saved conversation.
pub fn save_history(_path: &Path, _messages: &[Message]) -> Result<(), String> {
    todo!()
}
