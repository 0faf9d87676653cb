//! The front end of a delegated task: appends events to the orchestrator's file and notes what happened.

use serde_json::{Value, json};

use crate::event::{Approval, Consent, Event, Frontend};
use crate::message::Ending;
use crate::tools::delegate::EventLog;
use crate::{text, tools};

const INPUT_SUMMARY_BYTES: usize = 200;

pub struct Recorder<'a> {
    pub console: &'a mut dyn Frontend,
    events: Option<EventLog>,
    pub commands: Vec<Value>,
    pub declined: Vec<String>,
    /// An action lacked consent, and the model has not got on another way since.
    pub is_held_up: bool,
    /// In a task that may change nothing, any call that works is a way on; otherwise it takes a change.
    pub is_read_only: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(events: Option<EventLog>, console: &'a mut dyn Frontend) -> Self {
        Self {
            console,
            events,
            commands: Vec::new(),
            declined: Vec::new(),
            is_held_up: false,
            is_read_only: false,
        }
    }

    pub fn event(&mut self, fields: Value) {
        if let Some(events) = &mut self.events {
            events.append(fields);
        }
    }
}

impl Frontend for Recorder<'_> {
    fn show(&mut self, event: Event) {
        self.console.show(event);
        let fields = match event {
            Event::Step { number, max } => {
                json!({"type": "progress", "message": format!("step {number} of at most {max}")})
            }
            Event::Notice(message) | Event::Outcome(message) => {
                json!({"type": "progress", "message": message})
            }
            Event::Thought { text, .. } => json!({"type": "message", "text": text}),
            Event::Call { id, name, arguments } => {
                let summary = text::shorten(arguments, INPUT_SUMMARY_BYTES);
                json!({"type": "tool_use", "tool": name, "id": id, "input_summary": summary, "status": "started"})
            }
            Event::Result { id, name, ending, .. } => {
                let is_report = name == tools::REPORT.name;
                self.is_held_up &= !(self.is_read_only && ending == Ending::Succeeded && !is_report);
                let failed = matches!(ending, Ending::Failed | Ending::Unattended);
                json!({"type": "tool_use", "tool": name, "id": id, "status": if failed { "failed" } else { "succeeded" }})
            }
            Event::FileChanged { path, action, .. } => {
                self.is_held_up = false;
                json!({"type": "file_changed", "path": path, "action": action.name()})
            }
            Event::CommandRun { command, exit_code } => {
                return self.commands.push(json!({"command": command, "exit_code": exit_code}));
            }
            Event::Warning(message) | Event::Danger(message) => {
                json!({"type": "error", "message": message, "fatal": false})
            }
            Event::Error(message) => json!({"type": "error", "message": message, "fatal": true}),
            _ => return,
        };
        self.event(fields);
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let action = format!("{}: {}", approval.tool, text::shorten(approval.summary, INPUT_SUMMARY_BYTES));
        self.show(Event::Warning(&format!("declined {action} (it needs --yes or an allow rule)")));
        if !self.declined.contains(&action) {
            self.declined.push(action);
        }
        self.is_held_up = true;
        Consent::NobodyToAsk
    }
}
