//! What is worth asking only of a server on this machine, where tokens cost time and no money.

use std::time::{Duration, Instant};

use super::body::Body;
use super::facts::Software;
use super::{Client, Request, Sampling};
use crate::event::{Event, Showing};
use crate::message::{Message, Role};
use crate::os::{self, cancel};

/// For the server to accept a request, which it then works on by itself.
const ACCEPT_LIMIT: Duration = Duration::from_millis(500);
const SPEED_LIMIT: Duration = Duration::from_secs(120);
const READ_WORDS: usize = 100;
const WRITTEN_TOKENS: usize = 20;

/// In tokens a second.
pub struct Speed {
    pub reading: f64,
    pub writing: f64,
}

impl Client {
    fn is_local(&self, software: Software) -> bool {
        self.endpoint.url.is_loopback() && self.software == Some(software)
    }

    /// Has llama.cpp read a request's prompt into its cache, without waiting for it. Dropping the client, or
    /// asking anything else, hangs up; the server keeps what it has read.
    pub fn read_ahead(&mut self, request: &Request) {
        if !self.is_local(Software::LlamaCpp) {
            return;
        }
        let mut body = Body::new(self, request);
        body.lowered_cap = Some(1);
        let body = body.write(&self.facts(request.model).quirks);
        let send = || self.endpoint.send("/chat/completions", body.as_bytes(), Duration::MAX);
        self.reading_ahead = cancel::within(ACCEPT_LIMIT, send).ok();
    }

    pub fn measure_speed(&mut self, model: &str) -> Option<Speed> {
        let is_engine = self.is_local(Software::LlamaCpp) || self.is_local(Software::Ollama);
        if !is_engine || !self.is_local_engine(model) {
            return None;
        }
        // What the server is about to read is not worth keeping in place of a conversation.
        if let Some(server) = &mut self.local_server {
            server.cache = None;
        }
        let mut ask = |text: String, max_tokens| {
            let request = Request {
                model,
                messages: &[&Message::new(Role::User, text)],
                max_spent: Some(max_tokens),
                sampling: Some(Sampling::default()),
                ..Request::default()
            };
            let (start, mut first_piece) = (Instant::now(), None);
            let mut stopwatch = |event: Event| {
                if let Event::Delta(_) | Event::Reasoning(_) = event {
                    first_piece.get_or_insert_with(Instant::now);
                }
            };
            let reply =
                cancel::within(SPEED_LIMIT, || self.complete(&request, &mut Showing(&mut stopwatch))).ok()?;
            Some((reply.usage?, first_piece? - start, first_piece?.elapsed()))
        };
        // The first request loads the model and caches the template's own words.
        let (short, ..) = ask("Hi".into(), 1)?;
        let text = format!("{} {}\nCount from 1 to 30.", os::random() % 1000, "word ".repeat(READ_WORDS));
        let (long, reading, writing) = ask(text, WRITTEN_TOKENS)?;
        Some(Speed {
            reading: long.input.checked_sub(short.input)? as f64 / reading.as_secs_f64(),
            writing: long.output.checked_sub(1)? as f64 / writing.as_secs_f64(),
        })
    }
}
