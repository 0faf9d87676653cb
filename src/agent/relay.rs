//! More native tools without a new opening. A server would read the whole conversation again if the
//! list of tools changed, and it may allow only listed names. So a group is described in the newest
//! message, and one listed tool relays the calls.

use serde_json::{Value, json};

use crate::message::{Message, ToolCall};
use crate::tools::Entry;

const NAME: &str = "use_tool";

pub fn tool() -> Value {
    let parameters = super::text_protocol::reply_schema();
    let about = "Call a tool that a message describes.";
    json!({"type": "function", "function": {"name": NAME, "description": about, "parameters": parameters}})
}

pub fn announcement(members: &[Entry]) -> String {
    let described: String =
        members.iter().map(|entry| format!("\n{}", entry.to_json()["function"])).collect();
    format!("More tools, to call through {NAME}:{described}")
}

/// Turns a relayed call into the one that it stands for.
pub fn resolve(call: &mut ToolCall) {
    if call.name != NAME {
        return;
    }
    let relayed: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let Some(name) = relayed["name"].as_str() else { return };
    let arguments = match &relayed["arguments"] {
        Value::Null => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
        other => other.clone(),
    };
    if arguments.is_object() {
        (call.name, call.arguments) = (name.into(), arguments.to_string());
    } else {
        call.fault = Some(format!("the arguments of {name} must be a JSON object"));
    }
}

/// The message as the model wrote it, so that it goes on calling in the one way that works.
pub fn render(message: &Message, listed: &[Value]) -> Message {
    let mut message = message.clone();
    let is_listed = |name: &str| listed.iter().any(|tool| tool["function"]["name"] == name);
    for call in &mut message.calls {
        if is_listed(NAME) && !is_listed(&call.name) {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            call.arguments = json!({"name": call.name, "arguments": arguments}).to_string();
            call.name = NAME.into();
        }
    }
    message
}
