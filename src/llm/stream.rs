//! Reads a successful response, streamed or not, and decides whether it ended as it should.

use std::io::Read;
use std::time::Duration;

use serde_json::Value;

use super::choices::Choices;
use super::refusal::Refusal;
use super::secrets::Secrets;
use super::{MAX_CALLS, ollama};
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

struct Reader<'a, 'b> {
    response: &'a mut http::Response,
    choices: &'a mut Choices<'b>,
    secrets: &'a Secrets,
    parser: sse::Parser,
    /// For Ollama's own API, which sends a value on each line in place of events.
    lines: Option<Lines>,
    /// Ollama's `/v1` leaves the finish reason out only when it has failed.
    needs_finish_reason: bool,
    bytes_read: usize,
    chunks: usize,
    saw_marker: bool,
    at_end: bool,
}

pub fn read(
    response: &mut http::Response,
    choices: &mut Choices,
    secrets: &Secrets,
    is_ollama: bool,
) -> Result<(), Fault> {
    let mut reader = Reader {
        response,
        choices,
        secrets,
        parser: sse::Parser::default(),
        lines: is_ollama.then(Lines::default),
        needs_finish_reason: false,
        bytes_read: 0,
        chunks: 0,
        saw_marker: false,
        at_end: false,
    };
    let mut start = Vec::new();
    // Gateways send blanks to keep a slow request alive, and the content type is often wrong.
    while start.trim_ascii().is_empty() && !reader.at_end {
        start = reader.next_bytes()?;
    }
    if !is_ollama && matches!(start.trim_ascii().first(), Some(b'{' | b'[')) {
        start.extend(reader.response.read_all(MAX_WHOLE_BYTES)?);
        reader.take_data(&String::from_utf8_lossy(&start), false)?;
        reader.saw_marker = reader.chunks > 0;
    } else {
        reader.take_bytes(&start)?;
        reader.read_events()?;
    }
    match (reader.saw_marker && !reader.needs_finish_reason) || reader.choices.have_ended() {
        true => Ok(()),
        false if reader.chunks > 0 => Err(dropped("the reply stopped before its end".into())),
        false => Err(Fault::NoReply(reader.excerpt(&String::from_utf8_lossy(&start)))),
    }
}

impl Reader<'_, '_> {
    fn read_events(&mut self) -> Result<(), Fault> {
        self.read_until(&|reader| reader.choices.have_ended())?;
        // Closing the connection is what stops the server from writing on.
        if self.choices.ended_early() && !self.saw_marker {
            return Ok(());
        }
        if let Err(refused @ Fault::Refused(_)) = cancel::within(TAIL_LIMIT, || self.read_until(&|_| false)) {
            return Err(refused);
        }
        let _ = cancel::within(DRAIN_LIMIT, || self.response.read_all(1024));
        Ok(())
    }

    fn read_until(&mut self, is_enough: &dyn Fn(&Self) -> bool) -> Result<(), Fault> {
        while !(self.at_end || self.saw_marker || is_enough(self)) {
            let bytes = self.next_bytes()?;
            self.take_bytes(&bytes)?;
        }
        Ok(())
    }

    fn next_bytes(&mut self) -> Result<Vec<u8>, http::Error> {
        let mut bytes = vec![0; 8192];
        let count = self.response.body.read(&mut bytes)?;
        bytes.truncate(count);
        self.at_end = count == 0;
        self.bytes_read += count;
        if self.bytes_read > MAX_STREAM_BYTES {
            let limit = MAX_STREAM_BYTES >> 20;
            return Err(http::Error::Failed(format!("the reply is over {limit} MiB; set OPENAI_MAX_TOKENS")));
        }
        Ok(bytes)
    }

    fn take_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if let Some(lines) = &mut self.lines {
            for line in lines.feed(if self.at_end { b"\n" } else { bytes }, MAX_WHOLE_BYTES) {
                let line = line.map_err(|_| http::Error::Failed("the reply has an endless line".into()))?;
                self.take_data(&String::from_utf8_lossy(&line), false)?;
            }
            return Ok(());
        }
        let mut events = self.parser.feed(bytes).map_err(http::Error::Failed)?;
        if self.at_end {
            events.extend(self.parser.finish());
        }
        events.iter().try_for_each(|event| self.take_data(&event.data, event.name == "error"))
    }

    /// Several values may share an event, when a server leaves out the blank lines.
    fn take_data(&mut self, data: &str, is_error: bool) -> Result<(), Fault> {
        let mut rest = data.trim_start();
        while !rest.is_empty() && !self.saw_marker {
            if rest.starts_with("[DONE]") {
                self.saw_marker = true;
                break;
            }
            let (chunk, after) = match json::parse_start(rest) {
                Ok(parsed) => parsed,
                Err(_) if is_error => (rest.into(), ""),
                Err(_) if self.choices.ended_early() => break,
                // A word such as `ping` loses nothing; anything else may have been a piece of the reply.
                Err(_) if !rest.contains(['{', '}', '"']) => break,
                Err(_) => {
                    return Err(dropped(format!("the reply holds broken JSON: {}", self.excerpt(rest))));
                }
            };
            let chunk = if self.lines.is_some() { ollama::convert_line(chunk) } else { chunk };
            self.take_chunk(chunk.get(0).unwrap_or(&chunk), is_error)?;
            rest = after.trim_start();
        }
        Ok(())
    }

    fn take_chunk(&mut self, chunk: &Value, is_error: bool) -> Result<(), Fault> {
        let choice = &chunk["choices"][0];
        let has_error =
            |holder: &Value| holder["error"].is_object() || !super::text_of(&holder["error"]).is_empty();
        let choice_failed = has_error(choice) || choice["finish_reason"] == "error";
        let chunk_failed = is_error || has_error(chunk) || chunk["object"] == "error";
        if (chunk_failed || choice_failed) && !self.choices.ended_early() {
            let failed = if chunk_failed { chunk } else { choice };
            return Err(Fault::Refused(Refusal::new(None, failed, self.secrets)));
        }
        self.needs_finish_reason |= chunk["system_fingerprint"] == "fp_ollama";
        self.chunks += usize::from(choice.is_object());
        self.choices.add(chunk);
        if self.choices.most_calls() > MAX_CALLS {
            let cause = format!("the reply has over {MAX_CALLS} calls; try another model");
            return Err(http::Error::Failed(cause).into());
        }
        Ok(())
    }

    fn excerpt(&self, text: &str) -> String {
        shorten(self.secrets.hide_in_error(text).trim(), 200).into_owned()
    }
}
