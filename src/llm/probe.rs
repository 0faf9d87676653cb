//! Asks a server what it is, which models it has, and the facts of each.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::endpoint::MAX_DOCUMENT_BYTES;
use super::facts::{Facts, Software, size_in_name};
use super::refusal::Refusal;
use super::thinking::{Dialect, Habit};
use super::{Client, ModelInfo, Provider, items, text_of, token_count, window};
use crate::event::{Event, Frontend};
use crate::formats::url::percent_encode;
use crate::os::{cancel, http};
use crate::text::shorten;

const CATALOGUE_SILENCE: Duration = Duration::from_secs(20);
/// For all the guesses at a server that has not said what it is.
const LOOPBACK_GUESS_LIMIT: Duration = Duration::from_secs(1);
const REMOTE_GUESS_LIMIT: Duration = Duration::from_secs(3);
/// For a server that is known to have the route.
pub const PROBE_LIMIT: Duration = Duration::from_secs(5);
const LOADING_POLL: Duration = Duration::from_millis(250);
const MAX_CHOICES_SHOWN: usize = 30;
/// For vLLM and SGLang, which batch any number.
const BATCHED_REPLIES: usize = 4;
const CATALOGUE: &str = "/v1/models";
const PROPS: &str = "/props";
pub const OLLAMA_LOADED: &str = "/api/ps";
const STUDIO_MODELS: &str = "/api/v0/models";
const STUDIO_SIZES: &str = "/api/v1/models";
/// A route that only this software has, and a key of its answer.
const SIGNS: [(Software, &str, &str); 3] = [
    (Software::LlamaCpp, PROPS, "default_generation_settings"),
    (Software::Ollama, OLLAMA_LOADED, "models"),
    (Software::LmStudio, STUDIO_MODELS, "data"),
];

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

/// Whether `name` means the model that a server lists so. Ollama lists `llama3` as `llama3:latest`.
pub fn is_named(listed: &str, name: &str) -> bool {
    listed == name || listed.strip_suffix(":latest") == Some(name)
}

pub fn find<'a>(entries: &'a [Value], model: &str) -> &'a Value {
    let is_model = |listed: &str| is_named(listed, model);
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
pub fn lists(list: &Value, name: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|item| item == name))
}

/// The usual settings of sampling, as far as `setting` has them.
pub fn sampling(setting: impl Fn(&str) -> Option<Value>) -> Option<String> {
    let describe = |name: &&str| {
        // llama.cpp widens 0.8 to 0.800000011920929.
        let rounded = (setting(name)?.as_f64()? * 1000.0).round() / 1000.0;
        Some(format!("{name} {}", Value::from(rounded).to_string().trim_end_matches(".0")))
    };
    let known: Vec<String> = ["temperature", "top_p", "top_k", "min_p"].iter().filter_map(describe).collect();
    (!known.is_empty()).then(|| known.join(", "))
}

fn read_entry(facts: &mut Facts, entry: &Value) {
    let named = ["root", "id"].iter().find_map(|field| size_in_name(text_of(&entry[field])));
    facts.parameters.learn(named, "its name");
    facts.parameters.learn(entry["meta"]["n_params"].as_u64(), CATALOGUE);
    // llama.cpp's router lists the trained window, which is seldom the one that it loads.
    let listed = window::listed(entry).filter(|_| entry["owned_by"] != "llamacpp");
    facts.window.learn(token_count(&entry["meta"]["n_ctx"]).or(listed), CATALOGUE);
    facts.native_tools.learn(lists(&entry["supported_parameters"], "tools"), CATALOGUE);
    facts.sampling.learn(sampling(|name| entry["default_parameters"].get(name).cloned()), CATALOGUE);
    let batches = matches!(text_of(&entry["owned_by"]), "vllm" | "sglang");
    facts.replies_at_once.learn(batches.then_some(BATCHED_REPLIES), CATALOGUE);
    // Through a gateway, Anthropic's models are cached only on request. Its prices show any others.
    facts.quirks.asks_for_cache =
        facts.model.starts_with("anthropic/") || entry["pricing"]["input_cache_write"].is_string();
    if let Some(thinks) = lists(&entry["supported_parameters"], "reasoning") {
        let habit = match (thinks, entry["reasoning"]["mandatory"] == true) {
            (false, _) => Habit::Never,
            (true, false) => Habit::Switch,
            (true, true) => Habit::Always,
        };
        facts.habit.learn(Some(habit), CATALOGUE);
        facts.dialect = Dialect::OpenRouter;
    }
    if entry["capabilities"]["thinking"]["types"]["enabled"]["supported"] == false {
        facts.dialect = Dialect::Adaptive;
    }
}

fn read_props(facts: &mut Facts, props: &Value) {
    let (settings, caps) = (&props["default_generation_settings"], &props["chat_template_caps"]);
    facts.window.learn(token_count(&settings["n_ctx"]), PROPS);
    let native_tools =
        caps["supports_tools"].as_bool().map(|has| has && caps["supports_tool_calls"] != false);
    facts.native_tools.learn(native_tools, PROPS);
    facts.sampling.learn(sampling(|name| settings["params"].get(name).cloned()), PROPS);
    facts.replies_at_once.learn(token_count(&props["total_slots"]), PROPS);
    // A template that shows neither may still have a model that thinks. Its first reply will tell.
    let template = text_of(&props["chat_template"]);
    let reply_opening = template.rsplit_once("add_generation_prompt").map_or("", |(_, end)| end);
    if template.contains("enable_thinking") {
        facts.habit.learn(Some(Habit::Switch), PROPS);
    } else if reply_opening.contains("<think>") || template.contains("reasoning_effort") {
        facts.habit.learn(Some(Habit::Always), PROPS);
    }
}

impl Client {
    /// The catalogue, fetched once.
    pub fn models(&mut self) -> Result<&[ModelInfo], String> {
        Ok(&self.await_catalogue()?.models)
    }

    /// llama.cpp opens its port before it has loaded its model, and until then tells nothing.
    fn await_catalogue(&mut self) -> Result<&Catalogue, String> {
        let start = Instant::now();
        while let Err(problem) = self.catalogue().map(drop) {
            if !(self.is_loading && start.elapsed() < self.settings.silence && cancel::sleep(LOADING_POLL)) {
                return Err(problem);
            }
        }
        self.catalogue()
    }

    /// `OPENAI_MODEL`, the provider's default, or the server's only or loaded model; else lists the choices.
    pub fn default_model(&mut self) -> Result<String, String> {
        if let Some(model) = self.settings.default_model.clone().filter(|_| self.local_server.is_none()) {
            return Ok(model);
        }
        match self.provider() {
            Provider::Albert => return Ok("deepseek-v4-flash".into()),
            Provider::OpenAi => return Ok("gpt-4o-mini".into()),
            // These two list the newest first. A name with a colon is a variant, such as a slower one.
            Provider::Anthropic | Provider::OpenRouter => {
                let is_default =
                    |model: &&ModelInfo| model.id.contains("claude-sonnet") && !model.id.contains(':');
                if let Some(model) = self.models()?.iter().find(is_default) {
                    return Ok(model.id.clone());
                }
            }
            Provider::Other => {}
        }
        let usable = self.await_catalogue()?.entries.iter().filter(|entry| is_usable(entry));
        let mut choices: Vec<String> =
            usable.filter_map(|entry| names(entry).next()).map(String::from).collect();
        if choices.len() > 1
            && let Some(model) = self.loaded_models().into_iter().find(|model| choices.contains(model))
        {
            return Ok(model);
        }
        let (base, count) = (self.endpoint(), choices.len());
        if count == 1 {
            return Ok(choices.remove(0));
        }
        if count == 0 {
            let advice = "add one (as with `ollama pull NAME`), or use --model NAME";
            return Err(format!("{base} lists no chat model; {advice}"));
        }
        let shown = choices[..count.min(MAX_CHOICES_SHOWN)].join(", ");
        let (shown, more) = (shorten(&shown, 2000), if count > MAX_CHOICES_SHOWN { ", …" } else { "" });
        Err(format!("{base} has {count} models; choose one with --model NAME: {shown}{more}"))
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
        self.is_loading = false;
        let mut response =
            self.endpoint.send("/models", b"", self.settings.silence.min(CATALOGUE_SILENCE))?;
        let advice = "check the address, or name the model with --model NAME";
        if response.status != 200 {
            let refusal = Refusal::from_response(&mut response, &self.endpoint.secrets);
            self.is_loading = refusal.is_loading();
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

    /// Where the catalogue has not shown what the server is, tries the routes that would.
    fn identify(&mut self) -> Option<Software> {
        if self.software.is_none() && self.provider() == Provider::Other {
            let limit = self.probe_limit();
            let answers =
                |(_, route, key): &(_, &str, &str)| self.endpoint.get(route, limit).get(key).is_some();
            self.software = cancel::within(limit, || SIGNS.into_iter().find(answers)).map(|sign| sign.0);
        }
        self.software
    }

    fn loaded_models(&mut self) -> Vec<String> {
        let software = self.identify();
        let entries = match software {
            Some(Software::Ollama) => {
                items(&self.endpoint.get(OLLAMA_LOADED, PROBE_LIMIT)["models"]).to_vec()
            }
            Some(Software::LmStudio) => {
                items(&self.endpoint.get(STUDIO_MODELS, PROBE_LIMIT)["data"]).to_vec()
            }
            _ => self.catalogue().map(|catalogue| catalogue.entries.clone()).unwrap_or_default(),
        };
        let is_loaded = |entry: &&Value| {
            software == Some(Software::Ollama)
                || entry["state"] == "loaded"
                || entry["status"]["value"] == "loaded"
        };
        entries.iter().filter(is_loaded).flat_map(names).map(String::from).collect()
    }

    /// Finds out about a model once, and has it loaded where its server tells little until then. The weakest
    /// source is asked first, so that a better one replaces what it said.
    pub fn load(&mut self, model: &str, frontend: &mut dyn Frontend) {
        if self.facts(model).is_probed {
            return;
        }
        let (provider, dialect) = (self.provider(), Dialect::of_host(&self.endpoint.url.host));
        let facts = self.facts(model);
        facts.dialect = dialect;
        facts.parameters.learn(size_in_name(model), "its name");
        // OpenAI's catalogue has nothing but names.
        if provider == Provider::OpenAi {
            facts.habit.learn(model.starts_with("gpt-4").then_some(Habit::Never), "its name");
            facts.is_probed = true;
            return;
        }
        let mut entry = self.read_catalogue(model);
        if self.is_loading {
            frontend.show(Event::Waiting(&format!("loading {model}")));
            self.await_catalogue().ok();
            entry = self.read_catalogue(model);
        }
        if let Some(entry) = &entry {
            match self.identify() {
                Some(Software::LlamaCpp) => self.probe_llama_cpp(model, entry, frontend),
                Some(Software::Ollama) => self.probe_ollama(model, frontend),
                Some(Software::LmStudio) => self.probe_lm_studio(model),
                Some(Software::Other) | None => {}
            }
        }
        // A server that is down or still loading gets asked again; one that hangs does not.
        let has_answered = entry.is_none() || self.catalogue.is_some() || self.software.is_some();
        self.facts(model).is_probed = has_answered && !cancel::requested();
    }

    /// Learns from the model's entry, and gives it. `None` when the server hangs.
    fn read_catalogue(&mut self, model: &str) -> Option<Value> {
        let entry = cancel::within(self.probe_limit(), || {
            let entry = self.catalogue().map(|catalogue| catalogue.entry(model).clone());
            (!cancel::requested()).then(|| entry.unwrap_or_default())
        })?;
        read_entry(self.facts(model), &entry);
        Some(entry)
    }

    fn probe_llama_cpp(&mut self, model: &str, entry: &Value, frontend: &mut dyn Frontend) {
        let mut props = self.endpoint.get(PROPS, PROBE_LIMIT);
        // A router has no model of its own. It loads the one that it is asked about, and then lists its size.
        if props["default_generation_settings"]["n_ctx"] == 0 || entry["status"].is_object() {
            frontend.show(Event::Waiting(&format!("loading {model}")));
            props =
                self.endpoint.get(&format!("{PROPS}?model={}", percent_encode(model)), self.settings.silence);
            self.catalogue = None;
            self.read_catalogue(model);
        }
        self.facts(model).dialect = Dialect::LlamaCpp;
        read_props(self.facts(model), &props);
    }

    /// LM Studio prompts a model for tools itself when the template has none, so any model takes them.
    fn probe_lm_studio(&mut self, model: &str) {
        let [models, sizes] =
            [STUDIO_MODELS, STUDIO_SIZES].map(|route| self.endpoint.get(route, PROBE_LIMIT));
        let facts = self.facts(model);
        facts.dialect = Dialect::Effort;
        facts
            .window
            .learn(token_count(&find(items(&models["data"]), model)["loaded_context_length"]), STUDIO_MODELS);
        let described = items(&sizes["models"]).iter().find(|entry| entry["key"] == model);
        let size = described.and_then(|entry| size_in_name(text_of(&entry["params_string"])));
        facts.parameters.learn(size, STUDIO_SIZES);
    }
}
