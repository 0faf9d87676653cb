//! The model's wire: finding a server, asking it, and reading whatever it sends.

mod ask;
mod body;
mod call_deltas;
mod endpoint;
mod facts;
mod local;
mod local_server;
mod ollama;
mod probe;
mod progress;
mod prompt_cache;
mod quirks;
mod refusal;
mod reply;
mod secrets;
mod stream;
pub mod text_calls;
mod thinking;
mod usage;
mod window;

use std::time::Duration;

use serde_json::Value;

use crate::event::Frontend;
use crate::formats::json::{items, text_of};
use crate::message::Message;
use endpoint::Endpoint;
use local_server::LocalServer;
pub use probe::is_named;
pub use secrets::Secrets;
pub use thinking::Think;
pub use usage::Usage;

/// The most calls in one reply.
const MAX_CALLS: usize = 256;

/// Keys are not here: each is read from its variable when it is needed.
#[derive(Clone, Debug)]
pub struct Settings {
    pub endpoint: Option<String>,
    pub key_variable: Option<&'static str>,
    /// The `OPENAI_*` variables.
    pub openai_base: Option<String>,
    pub default_model: Option<String>,
    pub temperature: Option<String>,
    pub max_reply_tokens: Option<String>,
    /// Where to look for a server, instead of the usual ports.
    pub local_ports: Option<String>,
    /// `--model FILE.gguf`: start llama-server on it.
    pub model_file: Option<std::path::PathBuf>,
    /// `--context`: also the window of a server that we start.
    pub context: Option<usize>,
    /// Whether a server that we start saves what it has read, for the next run.
    pub keeps_prompts: bool,
    /// `--think`; `None` leaves it to the server.
    pub think: Option<Think>,
    /// Attempts in all.
    pub max_attempts: u32,
    pub retry_delay: Duration,
    pub silence: Duration,
    pub request_fields: Vec<(String, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Albert,
    OpenAi,
    Anthropic,
    OpenRouter,
    Other,
}

#[derive(Clone, Debug)]
pub struct ModelInfo {
    pub id: String,
    /// False for a model that the catalogue shows as not for chat, or not available.
    pub usable: bool,
}

/// What the server says of a model; `None` where it does not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    pub window: Option<usize>,
    /// False too when its template drops the model's own earlier calls from the prompt.
    pub native_tools: Option<bool>,
    /// The most tools that one request may offer.
    pub max_tools: Option<usize>,
    /// It turns schemas into a grammar or a template's text, or has refused one, so they must be plain.
    pub needs_plain_schemas: bool,
    pub parameters: Option<u64>,
    /// llama.cpp, Ollama or LM Studio, where reading a prompt again is most of the wait.
    pub is_local: bool,
    /// Read through `replies_at_once`.
    slots: usize,
}

impl Capabilities {
    /// How many replies the server writes together from one reading of the prompt.
    pub fn replies_at_once(&self) -> usize {
        self.slots.max(1)
    }
}

/// For a small model, which also thinks only if told to. The user's own fields win.
#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub temperature: f64,
    pub seed: usize,
}

#[derive(Default)]
pub struct Request<'a> {
    pub model: &'a str,
    /// One system message, then the rest with calls and results paired.
    pub messages: &'a [&'a Message],
    /// In the OpenAI `tools` shape.
    pub tools: &'a [Value],
    /// A cap for the answer. A thought before it has a budget of its own.
    pub max_tokens: Option<usize>,
    /// A cap for both together, as when the run has few tokens left.
    pub max_spent: Option<usize>,
    pub sampling: Option<Sampling>,
    /// A JSON schema to force on the reply, where the server can.
    pub reply_schema: Option<&'a Value>,
    /// A GBNF grammar, where the server takes one. There it replaces `reply_schema`. Not sent beside `tools`.
    /// It also gives a reply its first words: llama.cpp frames prefilled ones differently, and loses its cache.
    pub grammar: Option<&'a str>,
    /// The grammar is left out when the user has asked the model to think.
    pub may_think: bool,
    /// Our estimate of the prompt, to notice a server that cuts it silently.
    pub estimated_tokens: usize,
    /// Sees the text so far after each delta; true ends the reply there, as complete.
    pub is_complete: Option<&'a dyn Fn(&str) -> bool>,
    /// False for a side request that is not worth a second attempt.
    pub retry: bool,
}

pub struct Reply {
    /// Native calls have an id, a cleaned name, and repaired arguments or a `fault`.
    pub message: Message,
    /// Absent when the server gave none, or counted a prompt that it had cut.
    pub usage: Option<Usage>,
    /// The output limit ended the reply.
    pub cut_off: bool,
    /// The model that the server names in its reply.
    pub served_model: String,
    /// Whether reasoning came as `reasoning` and not `reasoning_content`, if either came.
    short_reasoning_name: Option<bool>,
}

#[derive(Debug)]
pub enum Error {
    Cancelled,
    /// The prompt does not fit. The sizes are in tokens, where the server gave them.
    Overflow {
        window: Option<usize>,
        prompt: Option<usize>,
    },
    /// The server refuses `tools` for this model.
    NoToolSupport,
    /// The server refused these tools. The model's `Capabilities` now say what it may take instead.
    ToolsRefused(String),
    DailyQuota(String),
    Failed(String),
}

/// A client that connects when it is first needed, so that `--tool` works without a model.
pub struct Connection {
    pub settings: Settings,
    client: Option<Client>,
}

impl Connection {
    pub fn new(settings: Settings) -> Self {
        Self { settings, client: None }
    }

    /// Passes on the server that we started, if `other` would start one on the same file.
    #[cfg(feature = "acp")]
    pub fn hand_server_to(&mut self, other: &mut Self) {
        let file = &self.settings.model_file;
        if file.is_some() && *file == other.settings.model_file && other.client.is_none() {
            other.client = self.client.take();
        }
    }

    /// Deletes what our own llama-server has saved of conversations, and has it save nothing at this exit.
    pub fn forget_saved_prompts(&mut self) {
        prompt_cache::forget();
        self.settings.keeps_prompts = false;
        if let Some(server) = self.client.as_mut().and_then(|client| client.local_server.as_mut()) {
            server.cache = None;
        }
    }

    pub fn client(&mut self, frontend: &mut dyn Frontend) -> Result<&mut Client, String> {
        let client = match self.client.take() {
            Some(client) => client,
            None => Client::connect(&self.settings, frontend)?,
        };
        Ok(self.client.insert(client))
    }
}

pub struct Client {
    settings: Settings,
    endpoint: Endpoint,
    /// `temperature`, `max_tokens` and `--request-field`.
    user_fields: Vec<(String, Value)>,
    catalogue: Option<Result<probe::Catalogue, String>>,
    software: Option<facts::Software>,
    /// The catalogue was last refused because the server is loading its model.
    is_loading: bool,
    facts: Vec<facts::Facts>,
    local_server: Option<LocalServer>,
    /// Open for as long as the server is to go on reading.
    reading_ahead: Option<crate::os::http::Response>,
}

impl Client {
    /// Finds the endpoint and its key, or starts a server, which stops when the client is dropped.
    pub fn connect(settings: &Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let user_fields = body::user_fields(settings)?;
        let (endpoint, local_server) = match &settings.model_file {
            Some(file) => {
                let (server, endpoint) = LocalServer::start(file, settings, frontend)?;
                (endpoint, Some(server))
            }
            None => (Endpoint::find(settings)?, None),
        };
        Ok(Self {
            settings: settings.clone(),
            endpoint,
            user_fields,
            catalogue: None,
            software: None,
            is_loading: false,
            facts: Vec::new(),
            local_server,
            reading_ahead: None,
        })
    }

    /// The base address, ending in `/v1` or the like, without credentials.
    pub fn endpoint(&self) -> &str {
        &self.endpoint.base
    }

    pub fn provider(&self) -> Provider {
        self.endpoint.provider()
    }

    /// The headers that authorise a request to this endpoint.
    pub fn auth_headers(&self) -> Vec<(String, String)> {
        self.endpoint.auth_headers()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.reading_ahead = None;
        let has_read = self.facts.iter().any(|facts| facts.has_replied);
        let cache = self.local_server.as_ref().and_then(|server| server.cache.as_ref());
        if has_read && let Some(cache) = cache {
            cache.save(&mut self.endpoint);
        }
    }
}

/// A plausible number of tokens. Servers send zero for "unknown".
fn token_count(value: &Value) -> Option<usize> {
    value.as_u64().filter(|count| (1..1 << 28).contains(count)).map(|count| count as usize)
}
