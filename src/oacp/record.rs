//! The front end of a delegated task: appends events to the orchestrator's file and notes what happened.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::event::{Approval, Consent, Event, Frontend};
use crate::formats::oacp;
use crate::message::Ending;
use crate::os::{self, clock};
use crate::{text, tools};

const INPUT_SUMMARY_BYTES: usize = 200;

pub struct Recorder<'a> {
    pub console: &'a mut dyn Frontend,
    task_id: String,
    file: Option<File>,
    sequence: usize,
    pub commands: Vec<Value>,
    pub declined: Vec<String>,
    /// An action lacked consent, and the model has not got on another way since.
    pub is_held_up: bool,
    /// In a task that may change nothing, any call that works is a way on; otherwise it takes a change.
    pub is_read_only: bool,
    /// Somebody else wrote the first event.
    pub log_has_started: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(task_id: &str, events_path: Option<&Path>, console: &'a mut dyn Frontend) -> Self {
        let open = |path: &Path| {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            os::fs::open_private_append(path)
        };
        let file = events_path.map(open).transpose().unwrap_or_else(|error| {
            console
                .show(Event::Warning(&format!("cannot write the events file: {error}; going on without it")));
            None
        });
        // The orchestrator writes to the same file, so our numbers follow its lines.
        let earlier = events_path.filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
        let lines = earlier.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        let (mut sequence, mut log_has_started) = (0, false);
        for line in lines.map_while(Result::ok) {
            sequence += 1;
            log_has_started |=
                serde_json::from_slice(&line).is_ok_and(|event: Value| event["type"] == "started");
        }
        let (commands, declined, is_held_up, is_read_only) = Default::default();
        let task_id = task_id.into();
        Self {
            console,
            task_id,
            file,
            sequence,
            commands,
            declined,
            is_held_up,
            is_read_only,
            log_has_started,
        }
    }

    /// One write for each line keeps it whole beside the orchestrator's.
    pub fn event(&mut self, fields: Value) {
        let line = oacp::event_line(&self.task_id, self.sequence, clock::now(), fields);
        self.sequence += 1;
        self.file.take_if(|file| file.write_all(line.as_bytes()).is_err());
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
