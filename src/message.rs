//! The conversation, in one form for every server and tool mode.

use serde_json::{Map, Value, json};

use crate::formats::base64;
use crate::formats::json::{items, text_of};

/// Starts a message that is ours, though it has the user's role.
pub const NOTE: &str = "[Note] ";
/// Starts an attachment.
pub const ATTACHED: &str = "[Attached ";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["system", "user", "assistant", "tool"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Always the text of a JSON object, because servers parse it again on every replay.
    pub arguments: String,
    /// Why the call must not run (cut off, not JSON), written for the model. Never stored.
    pub fault: Option<String>,
    /// The provider's opaque `extra_content`.
    pub extra: Option<Value>,
}

impl ToolCall {
    /// A call with an id of nine alphanumerics, the one form that every server accepts.
    pub fn new(name: &str, arguments: String) -> Self {
        let id = format!("{:09x}", crate::os::random() >> 28);
        Self { id, name: name.into(), arguments, ..Self::default() }
    }

    /// In OpenAI's shape. A server may want another `id`, or refuse the `extra` part.
    pub fn to_json(&self, id: &str, with_extra: bool) -> Value {
        let function = json!({"name": self.name, "arguments": self.arguments});
        let mut call = json!({"id": id, "type": "function", "function": function});
        if with_extra && let Some(extra) = &self.extra {
            call["extra_content"] = extra.clone();
        }
        call
    }

    fn from_json(call: &Value) -> Self {
        let function = &call["function"];
        let arguments = match &function["arguments"] {
            Value::String(text) if serde_json::from_str::<Map<String, Value>>(text).is_ok() => text.clone(),
            object @ Value::Object(_) => object.to_string(),
            _ => "{}".into(),
        };
        let mut parsed = Self::new(text_of(&function["name"]), arguments);
        if let Some(id) = call["id"].as_str().filter(|id| !id.is_empty()) {
            parsed.id = id.into();
        }
        parsed.extra = call.get("extra_content").cloned();
        parsed
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Succeeded,
    Failed,
    /// The user said no.
    Declined,
    /// There was nobody to ask.
    Unattended,
    Simulated,
    Cancelled,
}

impl Ending {
    const ALL: [Self; 6] =
        [Self::Succeeded, Self::Failed, Self::Declined, Self::Unattended, Self::Simulated, Self::Cancelled];

    pub fn name(self) -> &'static str {
        ["succeeded", "failed", "declined", "unattended", "simulated", "cancelled"][self as usize]
    }

    /// The call did all that it could: in a dry run, that is to simulate.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::Simulated)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ending| ending.name() == name)
    }
}

/// The kind of work that a tool does. Lessons are filed under it, and a follow-up is routed by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Files,
    Shell,
    Browsing,
    /// Getting ready for other work.
    Setup,
    General,
}

impl Work {
    pub const ALL: [Self; 5] = [Self::Files, Self::Shell, Self::Browsing, Self::Setup, Self::General];

    pub fn name(self) -> &'static str {
        ["files", "shell", "browsing", "setup", "general"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// A `data:` address, ready for the wire.
    pub url: String,
}

impl Image {
    pub const MAX_BYTES: usize = 10 << 20;

    pub fn is_named_so(name: &str) -> bool {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(format!("the image is over {} MiB; scale it down", Self::MAX_BYTES >> 20));
        }
        let kind = match bytes {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xFF, 0xD8, 0xFF, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return Err("this is not a PNG, JPEG, GIF or WebP image; convert it to one".into()),
        };
        Ok(Self { url: format!("data:image/{kind};base64,{}", base64::encode(bytes)) })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub images: Vec<Image>,
    pub calls: Vec<ToolCall>,
    /// In a tool's result: the call that it answers.
    pub call_id: String,
    /// How that call ended; or, in the reply that stands in for a missing answer, how the task did.
    pub ending: Ending,
    pub reasoning: String,
    /// The provider's opaque `reasoning_details`.
    pub reasoning_details: Option<Value>,
    /// The host that wrote the opaque parts; they go back to it alone.
    pub provider: String,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    pub fn result(call_id: &str, text: impl Into<String>, ending: Ending) -> Self {
        Self { call_id: call_id.into(), ending, ..Self::new(Role::Tool, text) }
    }

    /// The stored form: an OpenAI chat message.
    pub fn to_json(&self) -> Value {
        let mut stored = json!({"role": self.role.name(), "content": self.text});
        if !self.calls.is_empty() {
            stored["tool_calls"] = self.calls.iter().map(|call| call.to_json(&call.id, true)).collect();
        }
        let optional = [
            ("tool_call_id", &self.call_id),
            ("reasoning_content", &self.reasoning),
            ("provider", &self.provider),
        ];
        for (key, text) in optional.into_iter().filter(|(_, text)| !text.is_empty()) {
            stored[key] = text.as_str().into();
        }
        if self.role == Role::Tool || self.ending != Ending::Succeeded {
            stored["ending"] = self.ending.name().into();
        }
        if !self.images.is_empty() {
            stored["images"] = self.images.iter().map(|image| image.url.as_str()).collect();
        }
        if let Some(details) = &self.reasoning_details {
            stored["reasoning_details"] = details.clone();
        }
        stored
    }

    /// Reads a stored message, ours or another agent's. `None` when it has no known role.
    pub fn from_json(stored: &Value) -> Option<Self> {
        let role = match stored["role"].as_str()? {
            "system" | "developer" => Role::System,
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "tool" => Role::Tool,
            _ => return None,
        };
        let field = |key: &str| text_of(&stored[key]).to_owned();
        let text = match stored["content"].as_array() {
            Some(parts) => {
                parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
            }
            None => field("content"),
        };
        let images = items(&stored["images"]).iter().filter_map(Value::as_str);
        let ending = match Ending::named(&field("ending")) {
            Some(ending) => ending,
            // Other agents and earlier releases stored only the text.
            None if role == Role::Tool && text.starts_with("Error") => Ending::Failed,
            None => Ending::Succeeded,
        };
        Some(Self {
            role,
            ending,
            text,
            images: images.map(|url| Image { url: url.into() }).collect(),
            calls: items(&stored["tool_calls"]).iter().map(ToolCall::from_json).collect(),
            call_id: field("tool_call_id"),
            reasoning: field("reasoning_content"),
            reasoning_details: stored.get("reasoning_details").cloned(),
            provider: field("provider"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_is_stored_and_an_older_result_gets_one_from_its_text() {
        for ending in Ending::ALL {
            let result = Message::result("a", "Error: a line of the file", ending);
            assert_eq!(Message::from_json(&result.to_json()), Some(result));
        }
        for (text, ending) in [("Error: no file", Ending::Failed), ("OK", Ending::Succeeded)] {
            let stored = json!({"role": "tool", "content": text, "tool_call_id": "a"});
            assert_eq!(Message::from_json(&stored).unwrap().ending, ending);
        }
    }
}
