//! A request's JSON. The messages come last and depend on no later one, so a request extends the previous.

use serde_json::{Map, Value, json};

use super::facts::{OllamaModel, Software};
use super::quirks::{OUTPUT_CAPS, Quirks};
use super::thinking::{Dialect, Plan};
use super::{Client, Request, Settings, Think, ollama, text_of, token_count};
use crate::message::{Message, Role, ToolCall};
use crate::text::stable_hash;

/// Strict templates want an assistant's turn between a tool's result and the user's next words.
const BRIDGE: &str = "Noted.";
/// For a server that must be given a cap, when nobody has one in mind.
const GENEROUS_CAP: usize = 16_384;

/// The fields that the user adds to every request. A later one replaces an earlier one of its name.
pub fn user_fields(settings: &Settings) -> Result<Vec<(String, Value)>, String> {
    let mut fields = Vec::new();
    for (field, value, variable, example) in [
        ("temperature", &settings.temperature, "OPENAI_TEMPERATURE", "0.2"),
        ("max_tokens", &settings.max_reply_tokens, "OPENAI_MAX_TOKENS", "4096"),
    ] {
        let Some(text) = value else { continue };
        // `.5` and `0,5` are how many people write a half.
        let decimal = format!("{}{}", if text.starts_with('.') { "0" } else { "" }, text.replace(',', "."));
        let number = serde_json::from_str(&decimal).ok().filter(|number: &Value| match field {
            "temperature" => number.as_f64().is_some_and(|number| number >= 0.0),
            _ => token_count(number).is_some(),
        });
        let number =
            number.ok_or_else(|| format!("{variable} is {text:?}; set it to a number such as {example}"))?;
        fields.push((field.into(), number));
    }
    for (field, value) in &settings.request_fields {
        if field == "messages" || field == "tools" {
            return Err(format!("--request-field cannot replace `{field}`"));
        }
        fields.push((field.clone(), value.clone()));
    }
    Ok(fields)
}

pub struct Body<'a> {
    request: &'a Request<'a>,
    pub user_fields: Vec<(String, Value)>,
    host: String,
    is_llama_cpp: bool,
    pub ollama: Option<OllamaModel>,
    /// The request's own, if it is sent.
    pub grammar: Option<&'a str>,
    pub thinking: Plan,
    /// A thought that has used up its budget. Ollama closes it, and the model goes on to the answer.
    pub spent_thought: Option<String>,
    /// The cap that a refusal has shown to fit the window.
    pub lowered_cap: Option<usize>,
    /// How many replies to ask for, and how many earlier responses have given.
    pub wanted: usize,
    pub drawn: usize,
}

impl<'a> Body<'a> {
    pub fn new(client: &mut Client, request: &'a Request) -> Self {
        let (asked, is_llama_cpp) = (client.settings.think, client.software == Some(Software::LlamaCpp));
        // A grammar leaves no room for a thought.
        let thinks_first = request.may_think && asked.is_some_and(|think| think != Think::Off);
        let grammar = request.grammar.filter(|_| is_llama_cpp && !thinks_first && request.tools.is_empty());
        let is_off = grammar.is_some() || (asked.is_none() && request.sampling.is_some());
        let wish = if is_off { Some(Think::Off) } else { asked };
        let insists = asked.is_some() && grammar.is_none();
        let facts = client.facts(request.model);
        let (dialect, habit, ollama) = (facts.dialect, facts.habit.value, facts.ollama.clone());
        Self {
            request,
            user_fields: client.user_fields.clone(),
            host: client.endpoint.url.host.clone(),
            is_llama_cpp,
            ollama,
            grammar,
            thinking: Plan { dialect, habit, wish, insists, is_capped: request.max_tokens.is_some() },
            spent_thought: None,
            lowered_cap: None,
            wanted: 1,
            drawn: 0,
        }
    }

    /// The lowest of the caps on all that the model writes.
    pub fn output_cap(&self, quirks: &Quirks) -> Option<usize> {
        let users = self.user_fields.iter().rfind(|(field, _)| OUTPUT_CAPS.contains(&field.as_str()));
        let users = users.and_then(|(_, cap)| token_count(cap));
        // Anthropic wants a cap above the thought's budget.
        let needs_cap =
            quirks.needs_cap || (self.thinking.dialect == Dialect::Budget && self.thinking.expects_thought());
        let answer = self.request.max_tokens.or((needs_cap && users.is_none()).then_some(GENEROUS_CAP));
        let whole = answer.map(|answer| answer.saturating_add(self.thinking.room()));
        [users, whole, self.request.max_spent, self.lowered_cap].into_iter().flatten().min()
    }

    pub fn write(&self, quirks: &Quirks) -> String {
        let (mut fields, mut messages) = (self.options(quirks), self.messages(quirks));
        if let Some(model) = &self.ollama {
            fields = model.fields(fields);
            ollama::convert_messages(&mut messages);
            let closed = |thought| json!({"role": "assistant", "content": "", "thinking": thought});
            messages.extend(self.spent_thought.as_ref().map(closed));
        }
        if !self.request.tools.is_empty() {
            fields.insert("tools".into(), self.request.tools.into());
        }
        fields.insert("messages".into(), messages.into());
        Value::Object(fields).to_string()
    }

    fn options(&self, quirks: &Quirks) -> Map<String, Value> {
        let request = self.request;
        let mut options = Map::new();
        // Null takes a field out.
        let mut set = |field: &str, value: Value| match value.is_null() || !quirks.sends(field) {
            true => drop(options.shift_remove(field)),
            false => drop(options.insert(field.into(), value)),
        };
        set("model", request.model.into());
        set("stream", true.into());
        set("stream_options", json!({"include_usage": true}));
        set("return_progress", self.is_llama_cpp.then_some(true).into());
        // Albert's gateway defaults to "none".
        set("tool_choice", (!request.tools.is_empty()).then_some("auto").into());
        if quirks.asks_for_cache {
            set("cache_control", json!({"type": "ephemeral"}));
        }
        set("n", (self.wanted > 1).then_some(self.wanted).into());
        set("grammar", self.grammar.into());
        if let (Some(schema), None) = (request.reply_schema, self.grammar) {
            let named = json!({"name": "reply", "schema": schema});
            set("response_format", json!({"type": "json_schema", "json_schema": named}));
        }
        if let Some(sampling) = request.sampling {
            set("temperature", sampling.temperature.into());
            set("seed", (sampling.seed + self.drawn).into());
        }
        self.thinking.fields().into_iter().for_each(|(field, value)| set(field, value));
        let mut cap_name = 0;
        for (field, value) in &self.user_fields {
            match OUTPUT_CAPS.iter().position(|name| name == field) {
                Some(name) => cap_name = name,
                // OpenAI refuses these in a request without tools.
                None if request.tools.is_empty()
                    && matches!(field.as_str(), "tool_choice" | "parallel_tool_calls") => {}
                None => set(field, value.clone()),
            }
        }
        if quirks.no_effort_with_tools && !request.tools.is_empty() {
            set("reasoning_effort", "none".into());
        }
        set(OUTPUT_CAPS[cap_name ^ usize::from(quirks.other_cap_name)], self.output_cap(quirks).into());
        options.entry("model").or_insert(request.model.into());
        if options.get("stream") != Some(&true.into()) {
            options.shift_remove("stream_options");
        }
        options
    }

    /// In the order that strict templates demand: one system message, then alternating turns.
    fn messages(&self, quirks: &Quirks) -> Vec<Value> {
        let mut wire: Vec<Value> = Vec::new();
        for message in self.request.messages {
            let role = match message.role {
                Role::System if quirks.no_system_role || !wire.is_empty() => Role::User,
                Role::Assistant if message.text.trim().is_empty() && message.calls.is_empty() => continue,
                role => role,
            };
            if let Some(last) = wire.last_mut() {
                let both_plain =
                    role != Role::Tool && message.calls.is_empty() && last.get("tool_calls").is_none();
                if both_plain && last["role"] == role.name() {
                    append(&mut last["content"], message);
                    continue;
                }
                if role == Role::User && last["role"] == Role::Tool.name() {
                    wire.push(self.message(Role::Assistant, &Message::new(Role::Assistant, BRIDGE), quirks));
                }
            }
            wire.push(self.message(role, message, quirks));
        }
        wire
    }

    fn message(&self, role: Role, message: &Message, quirks: &Quirks) -> Value {
        let mut wire = json!({"role": role.name(), "content": ""});
        append(&mut wire["content"], message);
        if role == Role::Tool {
            wire["tool_call_id"] = wire_id(&message.call_id, quirks).into();
        }
        if role != Role::Assistant {
            return wire;
        }
        let is_theirs = message.provider == self.host;
        let goes_back = |opaque_field: &str| is_theirs && quirks.sends(opaque_field);
        let has_reasoning = !message.reasoning.is_empty() && (is_theirs || message.provider.is_empty());
        if (has_reasoning || quirks.always_reasoning) && quirks.sends(quirks.reasoning_field()) {
            wire[quirks.reasoning_field()] = message.reasoning.as_str().into();
        }
        if goes_back("reasoning_details")
            && let Some(details) = &message.reasoning_details
        {
            wire["reasoning_details"] = details.clone();
        }
        if !message.calls.is_empty() {
            if quirks.null_beside_calls && message.text.trim().is_empty() {
                wire["content"] = Value::Null;
            }
            let call = |call: &ToolCall| call.to_json(&wire_id(&call.id, quirks), goes_back("extra_content"));
            wire["tool_calls"] = message.calls.iter().map(call).collect();
        }
        wire
    }
}

/// Content is a string until it has an image.
fn append(content: &mut Value, message: &Message) {
    let text_part = |text: &str| (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let mut parts = match content {
        Value::String(text) if message.images.is_empty() => {
            return text.extend([if text.is_empty() { "" } else { "\n\n" }, &message.text]);
        }
        Value::Array(parts) => std::mem::take(parts),
        _ => text_part(text_of(content)).into_iter().collect(),
    };
    parts.extend(text_part(&message.text));
    parts.extend(
        message.images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.url}})),
    );
    *content = parts.into();
}

fn wire_id(id: &str, quirks: &Quirks) -> String {
    let is_short = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match quirks.short_ids && !is_short {
        true => format!("{:09x}", stable_hash(id.as_bytes()) % (1 << 36)),
        false => id.into(),
    }
}
