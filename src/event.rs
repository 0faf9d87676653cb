//! What the agent tells a front end, and what it may ask of it.

// Some fields are read only by the server or by an editor.
#![cfg_attr(not(all(feature = "server", feature = "acp")), allow(dead_code))]

use serde_json::{Value, json};

use crate::message::Ending;
use crate::text::diff::FileDiff;

pub const INTERRUPTION: &str = "Interrupted.";

/// Something that happened. Any text may come from a model, a file or a server: show it as text.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// What the user wrote. Only a replay shows it: a front end knows what it has just been given.
    Prompt {
        text: &'a str,
        images: usize,
        is_during_task: bool,
    },
    Step {
        number: usize,
        max: usize,
    },
    /// A wait of unknown length begins, such as "thinking". The next event ends it.
    Waiting(&'a str),
    Progress {
        label: &'a str,
        done: u64,
        total: Option<u64>,
    },
    /// The last lines of the running command. Each such event replaces the one before.
    Output(&'a str),
    /// A piece of the model's text as it streams.
    Delta(&'a str),
    /// A piece of the model's reasoning as it streams.
    Reasoning(&'a str),
    /// The whole text of a reply. `streamed` says that deltas already carried it.
    Thought {
        text: &'a str,
        streamed: bool,
    },
    /// The model that wrote the reply.
    Model(&'a str),
    /// A routing choice, a compaction, an MCP server's state: worth showing, not a problem.
    Notice(&'a str),
    Call {
        id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    Result {
        id: &'a str,
        name: &'a str,
        text: &'a str,
        ending: Ending,
    },
    /// `path` is relative to the working folder.
    FileChanged {
        call_id: &'a str,
        path: &'a str,
        action: FileAction,
        /// A file tool's own change, where it can be shown.
        diff: Option<&'a FileDiff>,
    },
    /// The same change as a unified diff.
    Diff(&'a str),
    /// The user's answer to an approval.
    Decided {
        approved: bool,
    },
    /// The model's plan, a step a line, each after `[x] `, `[>] ` or `[ ] `. It replaces the one before.
    Plan(&'a str),
    /// The task has changed files, which the ledger lists under this id.
    Changed {
        task: u64,
    },
    /// One line, just before a task's end: what it changed, and what was checked.
    Outcome(&'a str),
    CommandRun {
        command: &'a str,
        exit_code: Option<i32>,
    },
    Warning(&'a str),
    /// The gate stopped something harmful.
    Danger(&'a str),
    /// The task ended without an answer. A task ends with exactly one `Error` or `Done`.
    Error(&'a str),
    Done {
        answer: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileAction {
    Created,
    Modified,
    Deleted,
    /// The path is the new name.
    Renamed,
}

impl FileAction {
    pub fn name(self) -> &'static str {
        ["created", "modified", "deleted", "renamed"][self as usize]
    }
}

impl Event<'_> {
    /// How a task ends that was stopped.
    pub const INTERRUPTED: Self = Self::Error(INTERRUPTION);

    /// The `{id, type, data}` frame of `--json` and the HTTP API, for the events that have one. Its sender
    /// fills in the id.
    pub fn to_frame(self) -> Option<Value> {
        let (kind, data) = match self {
            Self::Step { number, max } => ("step", json!({"n": number, "m": max})),
            Self::Delta(text) => ("delta", text.into()),
            Self::Thought { text, .. } => ("thought", text.into()),
            Self::Notice(text) | Self::Outcome(text) => {
                return Some(json!({"id": 0, "type": "thought", "data": text, "notice": true}));
            }
            Self::Model(name) => ("model", name.into()),
            Self::Call { name, arguments, .. } => ("call", json!({"n": name, "a": arguments})),
            Self::Result { text, ending, .. } => {
                ("result", json!({"r": text, "e": ending == Ending::Failed}))
            }
            Self::Warning(text) => ("warning", text.into()),
            Self::Danger(text) => ("danger", text.into()),
            Self::Error(text) => ("error", text.into()),
            Self::Done { answer } => {
                return Some(json!({"id": 0, "type": "done", "data": "Task complete.", "answer": answer}));
            }
            _ => return None,
        };
        Some(json!({"id": 0, "type": kind, "data": data}))
    }
}

/// A question for the user. A front end shows all of it, with hidden characters made visible.
#[derive(Debug)]
pub struct Approval<'a> {
    pub call_id: &'a str,
    pub tool: &'a str,
    /// What will happen: the exact command, or the whole plan. It may span lines.
    pub summary: &'a str,
    pub diffs: &'a [FileDiff],
    /// What "always" would cover, such as "edit_file" or "commands starting `cargo test`".
    pub always: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Consent {
    Yes,
    Always,
    /// With the user's reason for the model, or an empty one.
    No(String),
    /// There is no terminal to ask on.
    NobodyToAsk,
}

pub trait Frontend {
    fn show(&mut self, event: Event);

    fn approve(&mut self, _approval: &Approval) -> Consent {
        Consent::NobodyToAsk
    }

    /// A line that the user types in answer. `None` where nobody can type one.
    fn ask(&mut self, _question: &str) -> Option<String> {
        None
    }

    /// Whether the last "always" was meant for the project, and not only for this conversation.
    fn take_wish_to_keep(&mut self) -> bool {
        false
    }

    /// False where `approve` is known to reach nobody.
    fn can_ask(&self) -> bool {
        true
    }

    /// What the user has written since the task began or this was last called. The loop asks before each
    /// step, and before it accepts an answer.
    fn take_messages(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// At the step limit: whether to go on for as many steps again.
    fn allows_more_steps(&mut self, _taken: usize) -> bool {
        false
    }

    /// Whether to stop. A front end cancels through `os::cancel`, which also ends blocking waits.
    fn cancelled(&self) -> bool {
        crate::os::cancel::requested()
    }
}

/// Asks a question that belongs to no call, and that `--yes` does not answer.
pub fn confirm(asker: &str, summary: &str, frontend: &mut dyn Frontend) -> Consent {
    if !frontend.can_ask() {
        return Consent::NobodyToAsk;
    }
    frontend.approve(&Approval { call_id: "", tool: asker, summary, diffs: &[], always: None })
}

/// The front end of a request that nobody watches.
pub struct Silent;

impl Frontend for Silent {
    fn show(&mut self, _: Event) {}
}

/// The front end of work that asks nothing: a function that is given each event.
pub struct Showing<'a>(pub &'a mut dyn FnMut(Event));

impl Frontend for Showing<'_> {
    fn show(&mut self, event: Event) {
        (self.0)(event);
    }
}

/// The front end of a command that the user gave beforehand, which needs no question.
pub struct Approving<'a>(pub &'a mut dyn Frontend);

impl Frontend for Approving<'_> {
    fn show(&mut self, event: Event) {
        self.0.show(event);
    }

    fn approve(&mut self, _: &Approval) -> Consent {
        Consent::Yes
    }

    fn can_ask(&self) -> bool {
        false
    }
}
