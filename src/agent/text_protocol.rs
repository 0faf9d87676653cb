//! Tools for a model without native support: signatures in the prompt, and one JSON object a reply.
//!
//! The conversation is kept in the native form and rewritten for each request, so that it survives a
//! change of model.

use serde_json::{Value, json};

use crate::message::{Message, Role, ToolCall};
use crate::tools::{Entry, UNTRUSTED_RULE};

/// A small model that must always call something stays on track better than one that may also chat.
pub const ANSWER: &str = "answer";
/// write_file with `append`: a small model picks a name far more often than it sets a flag.
pub const APPEND: &str = "append_file";

fn signatures(entries: &[Entry]) -> String {
    entries.iter().map(|entry| entry.short_form() + "\n").collect()
}

pub fn rules(entries: &[Entry]) -> String {
    format!(
        "You are a coding agent. Do the task with these tools, one JSON call per reply.\n{}\
         {ANSWER}(text): reply when done\n{UNTRUSTED_RULE}",
        signatures(entries)
    )
}

/// Describes a group in the newest message, which leaves the cached prompt before it intact.
pub fn announcement(members: &[Entry]) -> String {
    format!("More tools:\n{}", signatures(members).trim_end())
}

/// Worked examples as earlier turns: small models copy a pattern far better than they follow a rule.
pub fn examples(read_only: bool) -> Vec<Message> {
    let user = |text: &str| Message::new(Role::User, text);
    let call = |name: &str, arguments: Value| Message::new(Role::Assistant, call_text(name, &arguments));
    let mut turns = vec![
        user("Task: Where is the colour set?"),
        call("search_files", json!({"pattern": "colour"})),
        user("Result:\nui/theme.css:4: colour: teal;"),
        call(ANSWER, json!({"text": "In ui/theme.css: it is teal."})),
    ];
    if !read_only {
        turns.extend([
            user("[Attached menu.txt]\nsoup 4\ntea 2\n\nTask: In menu.txt, make tea cost 3."),
            call("edit_file", json!({"path": "menu.txt", "old_string": "tea 2", "new_string": "tea 3"})),
            user("Result:\nOK: edited menu.txt. Now the whole file is:\nsoup 4\ntea 3"),
            call(ANSWER, json!({"text": "I changed the price in menu.txt."})),
        ]);
    }
    turns
}

/// With the spaces that models were trained on and write themselves, so that their reply stays cached.
fn spaced(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

fn call_text(name: &str, arguments: &Value) -> String {
    spaced(&json!({"name": name, "arguments": arguments}))
}

/// The message as plain user or assistant text.
pub fn render(message: &Message) -> Message {
    let text = match message.role {
        Role::Tool => return Message::new(Role::User, format!("Result:\n{}", message.text)),
        Role::Assistant if message.calls.is_empty() => call_text(ANSWER, &json!({"text": message.text})),
        Role::Assistant => {
            let written = |call: &ToolCall| {
                let mut arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                let appends = call.name == "write_file" && arguments["append"] == true;
                if appends && let Some(fields) = arguments.as_object_mut() {
                    fields.shift_remove("append");
                }
                call_text(if appends { APPEND } else { &call.name }, &arguments)
            };
            message.calls.iter().map(written).collect::<Vec<_>>().join("\n")
        }
        Role::System | Role::User => return message.clone(),
    };
    Message::new(Role::Assistant, text)
}

/// Turns an `append_file` call into the tool that it stands for.
pub fn resolve_append(call: &mut ToolCall) {
    if call.name == APPEND
        && let Ok(Value::Object(mut fields)) = serde_json::from_str(&call.arguments)
    {
        fields.insert("append".into(), true.into());
        (call.name, call.arguments) = ("write_file".into(), Value::from(fields).to_string());
    }
}

/// The text of an `answer` call, under whatever name the model gave it.
pub fn answer_text(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let values = arguments.as_object().into_iter().flatten().map(|(_, value)| match value {
        Value::String(text) => text.clone(),
        other => spaced(other),
    });
    values.collect::<Vec<_>>().join("\n")
}

/// Forced on the retry of a reply that did not parse. Forcing it every time makes small models worse.
pub fn reply_schema() -> Value {
    json!({
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
        "required": ["name", "arguments"],
    })
}
