//! Ollama's own API. Its `/v1` cannot set the window, cuts a long prompt without a word, replaces the model's
//! sampling, and hides an error in mid-reply.

use serde_json::{Map, Value, json};

use super::facts::{OllamaModel, size_in_name};
use super::probe::{OLLAMA_LOADED, PROBE_LIMIT, find, lists};
use super::refusal::Refusal;
use super::thinking::{Dialect, Habit};
use super::{Client, items, text_of, token_count};
use crate::event::{Event, Frontend};

pub const CHAT_ROUTE: &str = "/api/chat";
const SHOW_ROUTE: &str = "/api/show";
/// The windows that we ask for, where Ollama's own choice is smaller. A processor would take too long to read more.
const PROCESSOR_WINDOW: usize = 16_384;
const GPU_WINDOW: usize = 32_768;
/// Below this, a larger window is worth moving part of the model off the GPU.
const LEAST_USEFUL_WINDOW: usize = 8192;
const SMALLEST_WINDOW: usize = 2048;
/// The fields that stay at the top of a request. Others are options of the model.
const OWN_FIELDS: [&str; 7] = ["model", "stream", "think", "format", "keep_alive", "truncate", "shift"];

struct Loaded {
    window: usize,
    bytes: u64,
    bytes_on_gpu: u64,
}

#[derive(PartialEq)]
enum Load {
    Done,
    LacksMemory,
    Failed,
}

/// The values of a parameter in a model's `parameters`, which has a name and a value on each line.
fn parameter(shown: &Value, name: &str) -> Vec<Value> {
    let pairs = text_of(&shown["parameters"]).lines().filter_map(|line| line.split_once(' '));
    pairs.filter(|(key, _)| *key == name).filter_map(|(_, value)| serde_json::from_str(value).ok()).collect()
}

/// A template writes earlier thoughts from `.Thinking`, and heeds the switch only if it also reads `.Think`.
fn habit(shown: &Value) -> Option<Habit> {
    let template = text_of(&shown["template"]);
    let reads_switch = template.split(".Think").skip(1).any(|rest| !rest.starts_with(char::is_alphabetic));
    Some(match lists(&shown["capabilities"], "thinking")? {
        false => Habit::Never,
        true if takes_levels(shown) => Habit::Always,
        true if reads_switch => Habit::Switch,
        true if template.contains(".Thinking") => Habit::Always,
        true => Habit::DoubtfulSwitch,
    })
}

fn takes_levels(shown: &Value) -> bool {
    matches!(text_of(&shown["details"]["family"]), "gptoss" | "gpt-oss")
}

fn trained_window(shown: &Value) -> Option<usize> {
    let info = &shown["model_info"];
    token_count(&info[format!("{}.context_length", text_of(&info["general.architecture"]))])
}

impl Client {
    pub(super) fn probe_ollama(&mut self, model: &str, frontend: &mut dyn Frontend) {
        let facts = self.facts(model);
        (facts.dialect, facts.quirks.short_reasoning_name) = (Dialect::Effort, true);
        let answer = self.endpoint.ask(SHOW_ROUTE, Some(json!({"model": model})), PROBE_LIMIT);
        let Some((200, shown)) = answer else { return };
        let counted = shown["model_info"]["general.parameter_count"].as_u64().filter(|count| *count > 0);
        let facts = self.facts(model);
        facts.parameters.learn(size_in_name(text_of(&shown["details"]["parameter_size"])), SHOW_ROUTE);
        facts.parameters.learn(counted, SHOW_ROUTE);
        facts.native_tools.learn(lists(&shown["capabilities"], "tools"), SHOW_ROUTE);
        facts.habit.learn(habit(&shown), SHOW_ROUTE);
        facts.sampling.learn(super::probe::sampling(|name| parameter(&shown, name).pop()), SHOW_ROUTE);

        let in_cloud =
            shown["remote_host"].is_string() || model.ends_with(":cloud") || model.ends_with("-cloud");
        let mut window = None;
        if in_cloud {
            facts.window.learn(trained_window(&shown), SHOW_ROUTE);
        } else {
            window = self.set_window(model, &shown, frontend);
            self.facts(model).window.learn(window, OLLAMA_LOADED);
        }
        // Where a gateway lets only `/v1` through, or the model cannot be loaded, a request there will tell.
        if in_cloud || window.is_some() {
            let facts = self.facts(model);
            facts.ollama = Some(OllamaModel { window, stops: parameter(&shown, "stop") });
            facts.dialect = if takes_levels(&shown) { Dialect::Effort } else { Dialect::Ollama };
        }
    }

    /// Loads the model with the user's window, else with at least the one that we need, or as much as fits.
    fn set_window(&mut self, model: &str, shown: &Value, frontend: &mut dyn Frontend) -> Option<usize> {
        let users = self.user_fields.iter().rev().find_map(|(field, value)| match field.as_str() {
            "num_ctx" => token_count(value),
            "options" => token_count(&value["num_ctx"]),
            _ => None,
        });
        let chosen = users.or(self.settings.context);
        let modelfiles = parameter(shown, "num_ctx").first().and_then(token_count);
        // Only a loaded model shows Ollama's own choice, which follows its settings and the GPU.
        let mut current = self.loaded(model);
        // An earlier run may have found that no more fits, and trying again would empty the cache.
        let warm =
            current.as_ref().map(|loaded| loaded.window).filter(|window| *window >= LEAST_USEFUL_WINDOW);
        if warm.is_some() && chosen.is_none() {
            return warm;
        }
        if current.is_none() && chosen.is_none() && self.load_with(model, None, frontend) == Load::Done {
            current = self.loaded(model);
        }
        let is_on_gpu = current.as_ref().is_some_and(|loaded| loaded.bytes_on_gpu >= loaded.bytes.max(1));
        let needed = if is_on_gpu { GPU_WINDOW } else { PROCESSOR_WINDOW }.max(modelfiles.unwrap_or(0));
        let mut wanted = chosen.unwrap_or(needed).min(trained_window(shown).unwrap_or(usize::MAX));
        let before = current.map(|loaded| loaded.window);
        if before.is_some_and(|window| window >= wanted) {
            return before;
        }
        loop {
            match self.load_with(model, Some(wanted), frontend) {
                Load::Done => {
                    // Older versions do not tell the window.
                    let Some(loaded) = self.loaded(model) else { return Some(wanted) };
                    let has_left_gpu = is_on_gpu && loaded.bytes_on_gpu < loaded.bytes;
                    let can_shrink = wanted > LEAST_USEFUL_WINDOW.max(before.unwrap_or(0));
                    if !(has_left_gpu && can_shrink && chosen.is_none()) {
                        return Some(loaded.window);
                    }
                }
                Load::LacksMemory if wanted / 2 >= SMALLEST_WINDOW => {}
                _ => return before,
            }
            wanted = (wanted / 2).max(before.filter(|window| *window < wanted).unwrap_or(0));
        }
    }

    fn loaded(&mut self, model: &str) -> Option<Loaded> {
        let listed = self.endpoint.get(OLLAMA_LOADED, PROBE_LIMIT);
        let entry = find(items(&listed["models"]), model);
        let bytes = |field: &str| entry[field].as_u64().unwrap_or(0);
        let window = token_count(&entry["context_length"])?;
        Some(Loaded { window, bytes: bytes("size"), bytes_on_gpu: bytes("size_vram") })
    }

    fn load_with(&mut self, model: &str, window: Option<usize>, frontend: &mut dyn Frontend) -> Load {
        frontend.show(Event::Waiting(&format!("loading {model}")));
        let options = window.map_or(json!({}), |window| json!({"num_ctx": window}));
        let request = json!({"model": model, "messages": [], "options": options});
        match self.endpoint.ask(CHAT_ROUTE, Some(request), self.settings.silence) {
            Some((200, _)) => Load::Done,
            Some((_, error)) if Refusal::new(None, &error, &self.endpoint.secrets).lacks_memory() => {
                Load::LacksMemory
            }
            _ => Load::Failed,
        }
    }
}

impl OllamaModel {
    /// A request's fields, from those of a chat completion.
    pub fn fields(&self, completion: Map<String, Value>) -> Map<String, Value> {
        // An error says that the prompt is too long, where the default would drop part of it.
        let mut request = Map::from_iter(["truncate", "shift"].map(|field| (field.into(), false.into())));
        let mut options = Map::new();
        for (field, value) in completion {
            match (field.as_str(), value) {
                ("stream_options" | "tool_choice", _) => None,
                ("max_tokens" | "max_completion_tokens", cap) => options.insert("num_predict".into(), cap),
                ("stop", Value::Array(stops)) => {
                    options.insert(field, [stops, self.stops.clone()].concat().into())
                }
                ("response_format", format) => {
                    let schema = format.pointer("/json_schema/schema").cloned();
                    request.insert("format".into(), schema.unwrap_or("json".into()))
                }
                ("reasoning_effort", level) => {
                    request.insert("think".into(), if level == "none" { false.into() } else { level })
                }
                ("options", Value::Object(users)) => {
                    options.extend(users);
                    None
                }
                (name, value) if OWN_FIELDS.contains(&name) => request.insert(field, value),
                (_, value) => options.insert(field, value),
            };
        }
        options.extend(self.window.map(|window| ("num_ctx".into(), window.into())));
        request.insert("options".into(), options.into());
        request
    }
}

/// Rewrites the messages of a chat completion.
pub fn convert_messages(messages: &mut [Value]) {
    let mut calls: Vec<Value> = Vec::new();
    for message in messages {
        if let Value::Array(parts) = message["content"].clone() {
            let texts: Vec<_> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
            let images =
                parts.iter().filter_map(|part| Some(part["image_url"]["url"].as_str()?.split_once(',')?.1));
            (message["content"], message["images"]) = (texts.join("\n\n").into(), images.collect());
        }
        if let Some(thought) = message.as_object_mut().and_then(|fields| fields.shift_remove("reasoning")) {
            message["thinking"] = thought;
        }
        if let Some(Value::Array(own)) = message.get_mut("tool_calls") {
            for call in own.iter_mut() {
                let arguments = &mut call["function"]["arguments"];
                let parsed: Map<String, Value> = serde_json::from_str(text_of(arguments)).unwrap_or_default();
                *arguments = parsed.into();
            }
            calls.clone_from(own);
        }
        if let Some(call) = calls.iter().find(|call| message.get("tool_call_id") == Some(&call["id"])) {
            message["tool_name"] = call["function"]["name"].clone();
        }
    }
}

/// A line of a reply as the chunk of a chat completion. An error stays as it is.
pub fn convert_line(line: Value) -> Value {
    if !line["message"].is_object() && line["done"] != true {
        return line;
    }
    let said = &line["message"];
    // Calls come whole, which is what `message` in place of `delta` says.
    let message =
        json!({"content": said["content"], "reasoning": said["thinking"], "tool_calls": said["tool_calls"]});
    let finish_reason = (line["done"] == true).then(|| line["done_reason"].as_str().unwrap_or("stop"));
    json!({
        "model": line["model"],
        "choices": [{"message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": line["prompt_eval_count"], "completion_tokens": line["eval_count"]},
    })
}
