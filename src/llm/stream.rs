//! Reads the replies of a successful response, streamed or not, and decides whether it ended as it should.

use std::io::Read;
use std::time::Duration;

use serde_json::Value;

use super::refusal::Refusal;
use super::reply::Assembly;
use super::secrets::Secrets;
use super::{MAX_CALLS, Reply, Usage, items, ollama, progress, text_of};
use crate::event::Frontend;
use crate::formats::lines::Lines;
use crate::formats::{json, sse};
use crate::os::{cancel, http};
use crate::text::shorten;

const MAX_STREAM_BYTES: usize = 64 << 20;
const MAX_WHOLE_BYTES: usize = 16 << 20;
/// How long usage and the end marker may take to follow the finish reason.
const TAIL_LIMIT: Duration = Duration::from_secs(2);
/// How long the response's own end may take after the marker. Reading it lets the connection be used again.
const DRAIN_LIMIT: Duration = Duration::from_millis(20);

pub enum Fault {
    Refused(Refusal),
    Transport(http::Error),
    /// The response had no chunk at all; it began with this text.
    NoReply(String),
}

impl From<http::Error> for Fault {
    fn from(error: http::Error) -> Self {
        Self::Transport(error)
    }
}

fn dropped(cause: String) -> Fault {
    http::Error::Dropped(cause).into()
}

struct Reader<'a> {
    response: http::Response,
    /// By their index in a chunk's `choices`.
    replies: Vec<Assembly<'a>>,
    secrets: &'a Secrets,
    frontend: &'a mut dyn Frontend,
    /// For Ollama's own API, which sends a value on each line in place of events.
    lines: Option<Lines>,
    events: sse::Parser,
    seen: Seen,
}

/// Of the response so far.
#[derive(Default)]
struct Seen {
    bytes: usize,
    writing: progress::Writing,
    usage: Usage,
    served_model: String,
    a_choice: bool,
    /// Ollama's `/v1` leaves the finish reason out only when it has failed.
    needs_finish_reason: bool,
    /// `[DONE]`.
    the_marker: bool,
    the_end: bool,
}

pub fn read<'a>(
    response: http::Response,
    replies: Vec<Assembly<'a>>,
    secrets: &'a Secrets,
    is_ollama: bool,
    frontend: &'a mut dyn Frontend,
) -> Result<Vec<Reply>, Fault> {
    let (lines, events) = (is_ollama.then(Lines::default), sse::Parser::default());
    let mut reader = Reader { response, replies, secrets, frontend, lines, events, seen: Seen::default() };
    let mut start = Vec::new();
    // Gateways send blanks to keep a slow request alive, and the content type is often wrong.
    while start.trim_ascii().is_empty() && !reader.seen.the_end {
        start = reader.next_bytes()?;
    }
    if !is_ollama && matches!(start.trim_ascii().first(), Some(b'{' | b'[')) {
        start.extend(reader.response.read_all(MAX_WHOLE_BYTES)?);
        reader.take_data(&String::from_utf8_lossy(&start), false)?;
        reader.seen.the_marker = reader.seen.a_choice;
    } else {
        reader.take_bytes(&start)?;
        reader.read_events()?;
    }
    // A server may ignore `n`, and write only the first reply.
    if reader.replies.iter().skip(1).all(|reply| reply.pieces == 0) {
        reader.replies.truncate(1);
    }
    if reader.have_ended() || (reader.seen.the_marker && !reader.seen.needs_finish_reason) {
        Ok(reader.finish())
    } else if reader.seen.a_choice {
        Err(dropped("the reply stopped before its end".into()))
    } else {
        Err(Fault::NoReply(reader.excerpt(&String::from_utf8_lossy(&start))))
    }
}

impl Reader<'_> {
    /// Nothing more is to come but counts.
    fn have_ended(&self) -> bool {
        self.replies.iter().all(Assembly::has_ended)
    }

    /// All that is wanted has come, though the server is still writing.
    fn ended_early(&self) -> bool {
        self.have_ended() && self.replies.iter().any(|reply| reply.ended_early)
    }

    fn read_events(&mut self) -> Result<(), Fault> {
        self.read_until(Self::have_ended)?;
        // Closing the connection is what stops the server from writing on.
        if self.ended_early() && !self.seen.the_marker {
            return Ok(());
        }
        if let Err(refused @ Fault::Refused(_)) = cancel::within(TAIL_LIMIT, || self.read_until(|_| false)) {
            return Err(refused);
        }
        let _ = cancel::within(DRAIN_LIMIT, || self.response.read_all(1024));
        Ok(())
    }

    fn read_until(&mut self, is_enough: fn(&Self) -> bool) -> Result<(), Fault> {
        while !(self.seen.the_end || self.seen.the_marker || is_enough(self)) {
            let bytes = self.next_bytes()?;
            self.take_bytes(&bytes)?;
        }
        Ok(())
    }

    fn next_bytes(&mut self) -> Result<Vec<u8>, http::Error> {
        let mut bytes = vec![0; 8192];
        let count = self.response.body.read(&mut bytes)?;
        bytes.truncate(count);
        self.seen.the_end = count == 0;
        self.seen.bytes += count;
        if self.seen.bytes > MAX_STREAM_BYTES {
            let limit = MAX_STREAM_BYTES >> 20;
            return Err(http::Error::Failed(format!("the reply is over {limit} MiB; set OPENAI_MAX_TOKENS")));
        }
        Ok(bytes)
    }

    fn take_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        // The last line or event may have been left open.
        let bytes = if self.seen.the_end { b"\n\n\n" } else { bytes };
        if let Some(lines) = &mut self.lines {
            for line in lines.feed(bytes, MAX_WHOLE_BYTES) {
                let line = line.map_err(|_| http::Error::Failed("the reply has an endless line".into()))?;
                self.take_data(&String::from_utf8_lossy(&line), false)?;
            }
            return Ok(());
        }
        let events = self.events.feed(bytes).map_err(http::Error::Failed)?;
        events.iter().try_for_each(|event| self.take_data(&event.data, event.name == "error"))
    }

    /// Several values may share an event, when a server leaves out the blank lines.
    fn take_data(&mut self, data: &str, is_error: bool) -> Result<(), Fault> {
        let mut rest = data.trim_start();
        while !rest.is_empty() && !self.seen.the_marker {
            if rest.starts_with("[DONE]") {
                self.seen.the_marker = true;
                break;
            }
            // A word such as `ping` loses nothing; anything else may have been a piece of the reply.
            let is_harmless = || self.ended_early() || !rest.contains(['{', '}', '"']);
            let (chunk, after) = match json::parse_start(rest) {
                Ok(parsed) => parsed,
                Err(_) if is_error => (rest.into(), ""),
                Err(_) if is_harmless() => break,
                Err(_) => {
                    return Err(dropped(format!("the reply holds broken JSON: {}", self.excerpt(rest))));
                }
            };
            let chunk = if self.lines.is_some() { ollama::convert_line(chunk) } else { chunk };
            // Gemini wraps its chunks in an array.
            let chunk = chunk.get(0).unwrap_or(&chunk);
            let error = if is_error { Some(chunk) } else { error_in(chunk) };
            if let Some(error) = error
                && !self.ended_early()
            {
                return Err(Fault::Refused(Refusal::new(None, error, self.secrets)));
            }
            self.take_chunk(chunk)?;
            rest = after.trim_start();
        }
        Ok(())
    }

    /// Takes a streamed chunk, or a whole response.
    fn take_chunk(&mut self, chunk: &Value) -> Result<(), http::Error> {
        let (seen, count) = (&mut self.seen, self.replies.len());
        seen.a_choice |= chunk["choices"][0].is_object();
        seen.needs_finish_reason |= chunk["system_fingerprint"] == "fp_ollama";
        seen.usage.update(chunk);
        if seen.served_model.is_empty() {
            seen.served_model = self.secrets.hide(text_of(&chunk["model"]));
        }
        progress::show_reading(&chunk["prompt_progress"], self.frontend);
        for choice in items(&chunk["choices"]).iter().take(count) {
            let index = if count == 1 { 0 } else { choice["index"].as_u64().unwrap_or(0) as usize };
            let Some(reply) = self.replies.get_mut(index) else { continue };
            let pieces_before = reply.pieces;
            reply.add(choice);
            if reply.calls.count() > MAX_CALLS {
                return Err(http::Error::Failed(format!(
                    "the reply has over {MAX_CALLS} calls; try another model"
                )));
            }
            if count == 1 {
                reply.show(self.frontend);
            }
            if reply.pieces > pieces_before {
                let activity =
                    if count == 1 { reply.activity() } else { &format!("writing {count} replies") };
                seen.writing.count_piece(activity, self.frontend);
            }
        }
        Ok(())
    }

    fn finish(self) -> Vec<Reply> {
        let (is_single, total) = (self.replies.len() == 1, self.seen.usage);
        let mut finished = Vec::new();
        for (index, mut reply) in self.replies.into_iter().enumerate() {
            reply.flush();
            if is_single {
                reply.show(self.frontend);
            }
            // The prompt was read once, for the first reply.
            let mut usage =
                if index == 0 { total } else { Usage { cached: total.input, cost: None, ..total } };
            // A reply that shares its response, or that we ended, has no count from the server.
            if !is_single || total.output == 0 {
                usage.output = reply.pieces;
            }
            finished.push(reply.finish((usage.input > 0).then_some(usage), &self.seen.served_model));
        }
        finished
    }

    fn excerpt(&self, text: &str) -> String {
        shorten(self.secrets.hide_in_error(text).trim(), 200).into_owned()
    }
}

/// The part of a chunk that reports a failure.
fn error_in(chunk: &Value) -> Option<&Value> {
    [chunk, &chunk["choices"][0]].into_iter().find(|part| {
        let has_error = part["error"].is_object() || !text_of(&part["error"]).is_empty();
        has_error || part["object"] == "error" || part["finish_reason"] == "error"
    })
}
