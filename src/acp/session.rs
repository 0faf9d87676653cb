//! One conversation with its own agent: opening it, replaying it, and running a turn.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::editor::{Editor, as_code};
use super::prompt;
use super::wire::{Error, INVALID_PARAMS, Wire};
use crate::agent::commands::{self, Reply};
use crate::agent::{self, Agent, Protocol, Stop, Task};
use crate::{mcp, os};

pub struct Session {
    pub id: String,
    pub root: PathBuf,
    pub agent: Agent,
    pub editor: Editor,
    /// Those that the endpoint offers.
    pub models: Vec<String>,
    /// The commands and the title, as the editor last heard them.
    told_commands: Value,
    told_title: String,
    summary_is_due: bool,
}

/// The editor's list of servers, in the shape of a configuration file.
pub fn mcp_servers(listed: &Value) -> mcp::Table {
    let by_name = |list: &Value, value: fn(&Value) -> Value| -> Value {
        let entries = list.as_array().into_iter().flatten();
        let named = entries.filter_map(|entry| Some((entry["name"].as_str()?.into(), value(entry))));
        named.collect::<Map<_, _>>().into()
    };
    let mut servers = by_name(listed, Value::clone);
    for server in servers.as_object_mut().into_iter().flat_map(Map::values_mut) {
        for list in ["env", "headers"] {
            server[list] = by_name(&server[list], |pair| pair["value"].clone());
        }
    }
    mcp::Table { origin: "the editor's settings".into(), servers, is_literal: true }
}

impl Session {
    pub fn new(settings: agent::Settings, mut editor: Editor) -> Result<Self, String> {
        let root = settings.gate.root.clone();
        let agent = Agent::new(settings, &mut editor)?;
        let (id, models, told_commands, told_title, summary_is_due) = Default::default();
        Ok(Self { id, root, agent, editor, models, told_commands, told_title, summary_is_due })
    }

    /// Begins a conversation, or replays a stored one. Without a model it still opens, and says why.
    pub fn start(&mut self, stored: Option<&str>) {
        if let Some(id) = stored {
            self.editor.introduce(id);
            self.agent.open(id, &mut self.editor);
            self.editor.begin_turn(self.agent.tools());
            self.editor.is_replaying = true;
            self.agent.replay(&mut self.editor);
            self.editor.is_replaying = false;
        }
        self.id = self.agent.conversation_id();
        if let Err(problem) = self.agent.connect(&mut self.editor) {
            self.editor.warn(&problem);
        }
    }

    pub fn prompt(&mut self, blocks: &Value) -> Result<Value, Error> {
        let task = prompt::task(blocks, &self.root).map_err(|problem| Error(INVALID_PARAMS, problem))?;
        self.editor.begin_turn(self.agent.tools());
        let stop = self.obey(task).map(|task| self.agent.run(task, &mut self.editor).stop);
        self.summary_is_due = matches!(stop, Some(Stop::Answered(_)));
        if self.told_title != self.agent.title() {
            self.told_title = self.agent.title();
            self.editor.update("session_info_update", json!({"title": self.told_title}));
        }
        let status = self.agent.status();
        self.editor.update("usage_update", json!({"used": status.context_used, "size": status.window}));
        // After a cancel the protocol allows no other answer, whatever came of the turn.
        let stop = if os::cancel::requested() { Some(Stop::Cancelled) } else { stop };
        let reason = match stop {
            Some(Stop::Cancelled) => "cancelled",
            Some(Stop::Failed(problem)) => return Err(problem.into()),
            Some(Stop::Unfinished(reason)) => {
                self.editor.say(&as_code("", &reason));
                if status.protocol == Protocol::Solver { "end_turn" } else { "max_turn_requests" }
            }
            Some(Stop::Answered(_)) | None => "end_turn",
        };
        Ok(json!({"stopReason": reason}))
    }

    /// Runs the task if it is a command, and gives what is left for the model.
    fn obey(&mut self, task: Task) -> Option<Task> {
        let shown = match commands::run(&mut self.agent, &task.text, &[], &mut self.editor) {
            None => return Some(task),
            Some(Ok(Reply::Send(text))) => return Some(Task { text, ..task }),
            Some(Ok(Reply::Diff(diff))) => as_code("diff", &diff),
            Some(reply) => as_code("", &reply.map_or_else(|problem| problem, Reply::text)),
        };
        self.editor.say(&shown);
        None
    }

    /// What must not come before a reply: an editor drops updates for a session that it does not know yet.
    pub fn after_reply(&mut self, wire: &Wire) {
        self.editor.introduce(&self.id);
        let row = |command: commands::Offered| {
            let input = (!command.usage.is_empty()).then(|| json!({"hint": command.usage}));
            json!({"name": command.name[1..], "description": command.about, "input": input})
        };
        let commands: Value = commands::offered(&mut self.agent).into_iter().map(row).collect();
        if commands != self.told_commands {
            self.editor.update("available_commands_update", json!({"availableCommands": commands}));
            self.told_commands = commands;
        }
        if std::mem::take(&mut self.summary_is_due) {
            wire.until_next_request(|| self.agent.distill(&mut self.editor));
        }
    }
}
