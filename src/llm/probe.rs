//! What a server says of itself: its models, their windows, and their support for tools.

use std::time::Duration;

use serde_json::{Value, json};

use super::endpoint::MAX_DOCUMENT_BYTES;
use super::refusal::Refusal;
use super::{Capabilities, Client, ModelInfo, Provider, items, text_of, token_count, window};
use crate::formats::url::percent_encode;
use crate::os::{cancel, http};
use crate::text::shorten;

const CATALOGUE_SILENCE: Duration = Duration::from_secs(20);
/// For all the guesses at a server that has not said what it is.
const LOOPBACK_GUESS_LIMIT: Duration = Duration::from_secs(1);
const REMOTE_GUESS_LIMIT: Duration = Duration::from_secs(3);
/// For a server that is known to have the route.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const MAX_CHOICES_SHOWN: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Software {
    LlamaCpp,
    Ollama,
    LmStudio,
    /// Its catalogue says all that it will.
    Other,
}

pub struct Catalogue {
    entries: Vec<Value>,
    /// With each alias as a model of its own.
    models: Vec<ModelInfo>,
}

impl Catalogue {
    fn new(mut list: Value) -> Self {
        let list = if list.is_object() { list["data"].take() } else { list };
        let entries = if let Value::Array(entries) = list { entries } else { Vec::new() };
        let mut models = Vec::new();
        for entry in &entries {
            models.extend(names(entry).map(|name| ModelInfo { id: name.into(), usable: is_usable(entry) }));
        }
        Self { entries, models }
    }

    /// A server with one model serves it under any name.
    fn entry(&self, model: &str) -> &Value {
        match &self.entries[..] {
            [only] => only,
            entries => find(entries, model),
        }
    }

    fn software(&self) -> Option<Software> {
        let first = self.entries.first()?;
        Some(match text_of(&first["owned_by"]) {
            "llamacpp" => Software::LlamaCpp,
            "library" => Software::Ollama,
            "organization_owner" => Software::LmStudio,
            // With `max_context_length` alone it may be LM Studio, where that is not the loaded size.
            _ if window::listed(first).is_some() && first["max_context_length"].is_null() => Software::Other,
            _ => return None,
        })
    }
}

fn names(entry: &Value) -> impl Iterator<Item = &str> {
    let id = entry.get("id").unwrap_or(&entry["name"]);
    let aliases = items(&entry["aliases"]).iter().filter(move |alias| *alias != id);
    [id].into_iter().chain(aliases).filter_map(Value::as_str)
}

fn find<'a>(entries: &'a [Value], model: &str) -> &'a Value {
    let is_model = |name: &str| name == model || name.strip_suffix(":latest") == Some(model);
    entries.iter().find(|entry| names(entry).any(is_model)).unwrap_or(&Value::Null)
}

fn is_usable(entry: &Value) -> bool {
    let described = format!("{} {}", text_of(&entry["id"]), text_of(&entry["type"])).to_lowercase();
    let other_uses =
        ["embed", "rerank", "whisper", "speech", "classification", "moderation", "dall-e", "tts"];
    !other_uses.iter().any(|word| described.contains(word))
        && !matches!(text_of(&entry["status"]), "unavailable" | "offline" | "disabled" | "red")
}

/// Whether a list of capabilities has `name`, when there is such a list.
fn lists(list: &Value, name: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|item| item == name))
}

impl Client {
    /// The catalogue, fetched once.
    pub fn models(&mut self) -> Result<&[ModelInfo], String> {
        Ok(&self.catalogue()?.models)
    }

    /// `OPENAI_MODEL`, the provider's default, or the server's only or loaded model; else lists the choices.
    pub fn default_model(&mut self) -> Result<String, String> {
        if let Some(model) = self.settings.default_model.clone().filter(|_| self.local_server.is_none()) {
            return Ok(model);
        }
        match self.provider() {
            Provider::Albert => return Ok("deepseek-v4-flash".into()),
            Provider::OpenAi => return Ok("gpt-4o-mini".into()),
            Provider::Other => {}
        }
        let usable = self.catalogue()?.entries.iter().filter(|entry| is_usable(entry));
        let mut choices: Vec<String> =
            usable.filter_map(|entry| names(entry).next()).map(String::from).collect();
        if choices.len() > 1 {
            let loaded = cancel::within(self.probe_limit(), || self.loaded_models());
            if let Some(model) = loaded.into_iter().find(|model| choices.contains(model)) {
                return Ok(model);
            }
        }
        let (base, count) = (self.endpoint(), choices.len());
        match count {
            0 => Err(format!(
                "{base} lists no chat model; add one (as with `ollama pull NAME`), or use --model NAME"
            )),
            1 => Ok(choices.remove(0)),
            _ => {
                let shown = choices[..count.min(MAX_CHOICES_SHOWN)].join(", ");
                let more = if count > MAX_CHOICES_SHOWN { ", …" } else { "" };
                Err(format!(
                    "{base} has {count} models; choose one with --model NAME: {}{more}",
                    shorten(&shown, 2000)
                ))
            }
        }
    }

    /// Cheap to call before every step: answers are cached, and a failed probe is quick and silent.
    pub fn capabilities(&mut self, model: &str) -> Capabilities {
        if !self.facts(model).probed && self.provider() != Provider::OpenAi {
            self.probe(model);
        }
        let found = self.facts(model).capabilities;
        let is_local = self.software.is_some_and(|software| software != Software::Other);
        let usual = if is_local { None } else { window::of_family(model) };
        Capabilities {
            window: self.settings.context.or(found.window).or(usual),
            needs_plain_schemas: found.needs_plain_schemas || is_local,
            is_local,
            ..found
        }
    }

    fn catalogue(&mut self) -> Result<&Catalogue, String> {
        let fetched = match self.catalogue.take() {
            Some(fetched) => fetched,
            None => self.fetch_catalogue().map_err(|error| error.to_string())?,
        };
        self.catalogue.insert(fetched).as_ref().map_err(String::clone)
    }

    /// The outer error may pass; the inner one is the server's lasting answer.
    fn fetch_catalogue(&mut self) -> Result<Result<Catalogue, String>, http::Error> {
        let mut response =
            self.endpoint.send("/models", b"", self.settings.silence.min(CATALOGUE_SILENCE))?;
        let advice = "check the address, or name the model with --model NAME";
        if response.status != 200 {
            let refusal = Refusal::from_response(&mut response, &self.endpoint.secrets);
            let text = refusal.describe_with(&self.endpoint, advice);
            return if refusal.may_pass() { Err(http::Error::Failed(text)) } else { Ok(Err(text)) };
        }
        let Ok(list) = serde_json::from_slice(&response.read_all(MAX_DOCUMENT_BYTES)?) else {
            return Ok(Err(format!("{}/models is not a list of models; {advice}", self.endpoint())));
        };
        let catalogue = Catalogue::new(list);
        self.software = self.software.or(catalogue.software());
        Ok(Ok(catalogue))
    }

    fn probe_limit(&self) -> Duration {
        match self.software {
            Some(_) => PROBE_LIMIT,
            None if self.endpoint.url.is_loopback() => LOOPBACK_GUESS_LIMIT,
            None => REMOTE_GUESS_LIMIT,
        }
    }

    fn may_be(&self, software: Software) -> bool {
        self.provider() == Provider::Other && self.software.is_none_or(|known| known == software)
    }

    /// A route that only `software` has, with `key` in its answer. An answer settles what the server is.
    fn ask_if(&mut self, software: Software, route: &str, key: &str) -> Option<Value> {
        if !self.may_be(software) {
            return None;
        }
        let (_, document) = self.endpoint.document(route, None).ok()?;
        document.get(key)?;
        self.software = Some(software);
        Some(document)
    }

    fn ollama_loaded(&mut self) -> Option<Value> {
        Some(self.ask_if(Software::Ollama, "/api/ps", "models")?["models"].take())
    }

    fn lm_studio_models(&mut self) -> Option<Value> {
        Some(self.ask_if(Software::LmStudio, "/api/v0/models", "data")?["data"].take())
    }

    fn loaded_models(&mut self) -> Vec<String> {
        let entries = self.catalogue().map(|catalogue| catalogue.entries.clone()).unwrap_or_default();
        let described = self.ollama_loaded().or_else(|| self.lm_studio_models()).unwrap_or(entries.into());
        let is_loaded = |entry: &&Value| {
            self.software == Some(Software::Ollama)
                || entry["state"] == "loaded"
                || entry["status"]["value"] == "loaded"
        };
        items(&described).iter().filter(is_loaded).flat_map(names).map(String::from).collect()
    }

    pub(super) fn probe(&mut self, model: &str) {
        let (mut found, mut timed_out) = (Capabilities::default(), false);
        // Through a gateway, Anthropic's models are cached only on request. Its prices show any others.
        let (mut is_router, mut asks_for_cache) = (false, model.starts_with("anthropic/"));
        cancel::within(self.probe_limit(), || {
            if let Ok(catalogue) = self.catalogue() {
                let entry = catalogue.entry(model);
                found.window = token_count(&entry["meta"]["n_ctx"]).or(window::listed(entry));
                found.native_tools = lists(&entry["supported_parameters"], "tools");
                found.parameters = entry["meta"]["n_params"].as_u64();
                is_router = entry["status"].is_object();
                asks_for_cache |= entry["pricing"]["input_cache_write"].is_string();
            }
            timed_out = cancel::requested();
        });
        if !timed_out {
            let own = cancel::within(self.probe_limit(), || self.ask_own_routes(model, is_router))
                .unwrap_or_default();
            found.window = own.window.or(found.window);
            found.native_tools = own.native_tools.or(found.native_tools);
            found.parameters = own.parameters.or(found.parameters);
            found.slots = own.slots;
        }
        // A server that is down or still loading gets asked again; one that hangs does not.
        let settled =
            !cancel::requested() && (timed_out || self.catalogue.is_some() || self.software.is_some());
        let is_ollama = self.software == Some(Software::Ollama);
        let can_be_steered = self.software == Some(Software::LlamaCpp);
        let known = self.facts(model);
        (known.capabilities.can_be_steered, known.capabilities.slots) = (can_be_steered, found.slots);
        known.probed = settled;
        known.quirks.asks_for_cache = asks_for_cache;
        known.quirks.short_reasoning_name |= is_ollama;
        known.capabilities.parameters = found.parameters;
        known.capabilities.window = found.window.or(known.capabilities.window);
        known.capabilities.native_tools = known.capabilities.native_tools.or(found.native_tools);
    }

    fn ask_own_routes(&mut self, model: &str, is_router: bool) -> Option<Capabilities> {
        const SETTINGS: &str = "default_generation_settings";
        let for_model = format!("/props?model={}", percent_encode(model));
        if let Some(mut props) =
            self.ask_if(Software::LlamaCpp, if is_router { &for_model } else { "/props" }, SETTINGS)
        {
            if !is_router && props[SETTINGS]["n_ctx"] == 0 {
                props = self.ask_if(Software::LlamaCpp, &for_model, SETTINGS)?;
            }
            let native_tools = (props["chat_template_caps"]["supports_tools"].as_bool())
                .map(|has_tools| has_tools && props["chat_template_caps"]["supports_tool_calls"] != false);
            let window = token_count(&props[SETTINGS]["n_ctx"]);
            let slots = token_count(&props["total_slots"]).unwrap_or(1);
            return Some(Capabilities { window, native_tools, slots, ..Capabilities::default() });
        }
        if let Some(loaded) = self.ollama_loaded() {
            let shown =
                self.endpoint.document("/api/show", Some(json!({"model": model}))).unwrap_or_default();
            let window = token_count(&find(items(&loaded), model)["context_length"]);
            let parameters = shown.1["model_info"]["general.parameter_count"].as_u64();
            return Some(Capabilities {
                window,
                native_tools: lists(&shown.1["capabilities"], "tools"),
                parameters,
                ..Capabilities::default()
            });
        }
        // LM Studio prompts a model for tools itself when the template has none, so any model takes them.
        let models = self.lm_studio_models()?;
        let window = token_count(&find(items(&models), model)["loaded_context_length"]);
        Some(Capabilities { window, ..Capabilities::default() })
    }
}
