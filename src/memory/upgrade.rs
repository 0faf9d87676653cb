//! Version 1 of the memory stored bare chat messages. Each is read as the entries that would be written today.

use serde_json::{Value, json};

use super::view;
use crate::event::Event;
use crate::message::{ATTACHED, Ending, Message, NOTE, Role, ToolCall};

/// How version 1 marked a `/clear`.
const CLEAN_START: &str = "[MEMORY] A clean start";

#[derive(Default)]
pub struct Upgrade {
    /// Of the last reply.
    calls: Vec<ToolCall>,
    /// The model was at work, so the user's next words steer it.
    is_in_task: bool,
}

impl Upgrade {
    pub fn entries(&mut self, line: Value) -> Vec<Value> {
        if line["title"].is_string() && line["role"].is_null() {
            return vec![json!({"set": line})];
        }
        let Some(message) = Message::from_json(&line) else { return vec![line] };
        let (text, ending) = (message.text.as_str(), message.ending);
        let (mut entries, mut events) = (Vec::new(), Vec::new());
        match message.role {
            Role::System => return vec![json!({"instruction": text})],
            Role::User if text.starts_with(CLEAN_START) => {
                return vec![json!({"compaction": {"messages": []}})];
            }
            // CsAgent stores the notes that it adds to a request as if the user had written them.
            Role::User if text.starts_with("[MEMORY]") || text.starts_with("[SESSION CONTEXT]") => {
                return entries;
            }
            Role::User if text.starts_with(NOTE) => {}
            Role::User => {
                let words = text.split(&format!("\n\n{ATTACHED}")).next().unwrap_or_default();
                let (steering, task) = (json!({"steering": words}), json!({"task": {"words": words}}));
                entries.push(if self.is_in_task { steering } else { task });
            }
            Role::Assistant if ending == Ending::Cancelled => events.push(Event::INTERRUPTED),
            Role::Assistant if ending == Ending::Failed => events.push(Event::Error("This task failed.")),
            Role::Assistant => {
                events.extend((!text.is_empty()).then_some(Event::Thought { text, streamed: false }));
                events.extend(message.calls.is_empty().then_some(Event::Done { answer: text }));
                self.calls.clone_from(&message.calls);
            }
            Role::Tool => {
                if let Some(call) = self.calls.iter().find(|call| call.id == message.call_id) {
                    let (id, name, arguments) = (&*call.id, &*call.name, &*call.arguments);
                    events =
                        vec![Event::Call { id, name, arguments }, Event::Result { id, name, text, ending }];
                }
            }
        }
        self.is_in_task = message.role == Role::Tool;
        entries.push(json!({"message": message.to_json()}));
        entries.extend(events.into_iter().filter_map(view::entry));
        entries
    }
}
