//! The model's wire: finding a server, asking it, and reading whatever it sends.

pub mod text_calls;

use std::time::Duration;

use serde_json::Value;

use crate::event::Frontend;
use crate::message::Message;

/// From the flags. This module reads the endpoint, key and `OPENAI_*` variables itself.
#[derive(Clone, Debug)]
pub struct Settings {
    pub endpoint: Option<String>,
    /// `--model FILE.gguf`: start llama-server on it.
    pub model_file: Option<std::path::PathBuf>,
    /// `--context`: also the window of a server that we start.
    pub context: Option<usize>,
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
    pub native_tools: Option<bool>,
}

pub struct Request<'a> {
    pub model: &'a str,
    /// One system message, then the rest with calls and results paired.
    pub messages: &'a [&'a Message],
    /// In the OpenAI `tools` shape.
    pub tools: &'a [Value],
    /// A cap for this reply, below the user's own.
    pub max_tokens: Option<usize>,
    /// A JSON schema to force on the reply, where the server can.
    pub reply_schema: Option<&'a Value>,
    /// Our estimate of the prompt, to notice a server that cuts it silently.
    pub estimated_tokens: usize,
    /// Sees the text so far after each delta; true ends the reply there, as complete.
    pub is_complete: Option<&'a dyn Fn(&str) -> bool>,
    /// False for a side request that is not worth a second attempt.
    pub retry: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: usize,
    pub output: usize,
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
    DailyQuota(String),
    Failed(String),
}

pub struct Client {}

impl Client {
    /// Finds the endpoint and its key, or starts a server, which stops when the client is dropped.
    pub fn connect(_settings: &Settings, _frontend: &mut dyn Frontend) -> Result<Self, String> {
        todo!()
    }

    /// The base address, ending in `/v1` or the like, without credentials.
    pub fn endpoint(&self) -> &str {
        todo!()
    }

    pub fn provider(&self) -> Provider {
        todo!()
    }

    /// The headers that authorise a request to this endpoint.
    pub fn auth_headers(&self) -> Vec<(String, String)> {
        todo!()
    }

    /// The catalogue, fetched once.
    pub fn models(&mut self) -> Result<&[ModelInfo], String> {
        todo!()
    }

    /// `OPENAI_MODEL`, the provider's default, or the server's only or loaded model; else lists the choices.
    pub fn default_model(&mut self) -> Result<String, String> {
        todo!()
    }

    /// Cheap to call before every step: answers are cached, and a failed probe is quick and silent.
    pub fn capabilities(&mut self, _model: &str) -> Capabilities {
        todo!()
    }

    /// Asks, with retries. Shows `Delta`, `Reasoning`, `Progress` and `Warning` events.
    pub fn complete(&mut self, _request: &Request, _frontend: &mut dyn Frontend) -> Result<Reply, Error> {
        todo!()
    }
}
