//! A conversation as the frames that show it: those of its log, then those of this run.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::event::{Event, Frontend, INTERRUPTION};
use crate::memory::{Log, view};
use crate::text::visible;

const MAX_BYTES: usize = 2 << 20;
const EVENT_START: &str = "data: ";

/// A frame that is no agent's event. The hub fills in its id.
pub fn frame(kind: &str, data: Value) -> Value {
    json!({"id": 0, "type": kind, "data": data})
}

/// An event's frame, with all that the pages show of it.
pub fn of_event(event: Event) -> Option<Value> {
    let mut frame = match event {
        Event::Prompt { text, images, is_during_task } => {
            frame("prompt", json!({"text": text, "images": images, "during": is_during_task}))
        }
        Event::Waiting(label) => frame("status", json!({"label": label})),
        Event::Progress { label, done, total } => {
            frame("status", json!({"label": label, "done": done, "total": total}))
        }
        Event::Reasoning(text) => frame("reasoning", text.into()),
        Event::Decided { approved } => frame("decided", json!({"approved": approved})),
        Event::Diff(diff) => frame("diff", visible(diff).into()),
        Event::Plan(steps) => frame("plan", steps.into()),
        Event::Changed { task } => frame("changed", task.to_string().into()),
        _ => event.to_frame()?,
    };
    match event {
        Event::Result { ending, .. } => frame["ending"] = ending.name().into(),
        Event::Error(INTERRUPTION) => frame["cancelled"] = true.into(),
        _ => {}
    }
    Some(frame)
}

/// A frame as it is sent.
pub fn as_event(frame: &Value) -> String {
    format!("{EVENT_START}{frame}\n\n")
}

pub struct Conversation {
    pub session: String,
    /// As text, since a parsed frame takes several times its size.
    events: VecDeque<String>,
    bytes: usize,
    /// The id of its newest frame, by which a page tells that it is behind.
    pub last_id: u64,
}

/// Takes a replay.
impl Frontend for Conversation {
    fn show(&mut self, event: Event) {
        if let Some(frame) = of_event(event) {
            self.record(as_event(&frame));
        }
    }
}

impl Conversation {
    pub fn new(session: &str) -> Self {
        Self { session: session.into(), events: VecDeque::new(), bytes: 0, last_id: 0 }
    }

    pub fn of_log(session: &str, log: &Log) -> Self {
        let mut conversation = Self::new(session);
        view::replay(&mut log.entries(), &mut conversation);
        conversation
    }

    /// The newest frame always stays, however large: it may be a question that waits.
    pub fn record(&mut self, event: String) {
        self.bytes += event.len();
        while self.bytes > MAX_BYTES
            && let Some(dropped) = self.events.pop_front()
        {
            self.bytes -= dropped.len();
        }
        self.events.push_back(event);
    }

    pub fn events(&self) -> String {
        self.events.iter().map(String::as_str).collect()
    }
}

/// The frames in a text of events.
pub fn frames(events: &str) -> impl Iterator<Item = Value> {
    events.lines().filter_map(|line| serde_json::from_str(line.strip_prefix(EVENT_START)?).ok())
}

/// A conversation's events as the chat messages of `/api/history`.
pub fn messages(events: &str) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for frame in frames(events) {
        let data = &frame["data"];
        let last = messages.last_mut();
        match (frame["type"].as_str().unwrap_or_default(), last) {
            ("prompt", _) => messages.push(json!({"role": "user", "content": data["text"]})),
            ("thought", _) if frame["notice"] != true => {
                messages.push(json!({"role": "assistant", "content": data}));
            }
            ("model", Some(last)) if last["role"] == "assistant" => last["model"] = data.clone(),
            ("call", _) => {
                messages
                    .push(json!({"role": "tool", "name": data["n"], "arguments": data["a"], "content": ""}));
            }
            ("result", Some(last)) if last["role"] == "tool" => last["content"] = data["r"].clone(),
            _ => {}
        }
    }
    messages
}
