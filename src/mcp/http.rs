//! A server over Streamable HTTP: each message is a POST, answered with JSON or an event stream.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::config;
use super::transport::{self, Fault, MAX_MESSAGE_BYTES, Transport};
use crate::formats::url::Url;
use crate::formats::{base64, sse};
use crate::os::http::{self, Error, Request, Response};

const SESSION_HEADER: &str = "Mcp-Session-Id";
const MAX_ERROR_BYTES: usize = 1024;
const CLOSE_WAIT: Duration = Duration::from_secs(1);

type Headers = Vec<(String, String)>;

pub struct Remote {
    url: Url,
    headers: Headers,
    session: Option<String>,
    /// The protocol's headers on the last message, which closing the session repeats.
    last_headers: Headers,
    reply: Option<Reply>,
    inbox: VecDeque<Value>,
}

/// The response to the request in flight.
struct Reply {
    response: Response,
    /// For an event stream; a JSON body gathers in `body`.
    events: Option<sse::Parser>,
    body: Vec<u8>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::Cancelled,
            Error::Silent(_) => Self::TimedOut,
            _ => Self::Failed(format!("failed: {error}")),
        }
    }
}

impl Remote {
    pub fn new(url: Url, headers: Headers) -> Self {
        Self { url, headers, session: None, last_headers: Vec::new(), reply: None, inbox: VecDeque::new() }
    }

    fn exchange(&self, method: &str, body: &[u8], silence: Duration) -> Result<Response, Error> {
        let mut headers = [self.headers.as_slice(), &self.last_headers].concat();
        headers.push(("Content-Type".into(), "application/json".into()));
        headers.push(("Accept".into(), "application/json, text/event-stream".into()));
        headers.extend(self.session.clone().map(|session| (SESSION_HEADER.into(), session)));
        http::send(&Request { method, url: &self.url, headers: &headers, body, silence })
    }

    /// Some frameworks redirect `/mcp` to `/mcp/`. Headers never follow to another origin.
    fn post(&mut self, body: &[u8], silence: Duration) -> Result<Response, Error> {
        let response = self.exchange("POST", body, silence)?;
        let moved = response.header("Location").filter(|_| matches!(response.status, 307 | 308));
        match moved.and_then(|location| self.url.join(location).ok()) {
            Some(url) if url.origin() == self.url.origin() => {
                self.url = url;
                self.exchange("POST", body, silence)
            }
            _ => Ok(response),
        }
    }
}

impl Transport for Remote {
    fn send(&mut self, message: &Value, headers: Headers, deadline: Instant) -> Result<(), Fault> {
        let is_request = message.get("method").is_some() && message.get("id").is_some();
        if is_request || message["method"] == "notifications/cancelled" {
            self.reply = None;
            self.inbox.clear();
        }
        let is_handshake = message["method"] == "initialize";
        self.session.take_if(|_| is_handshake);
        self.last_headers = headers;
        let silence = deadline.saturating_duration_since(Instant::now());
        let response = self.post(message.to_string().as_bytes(), silence)?;
        match response.status {
            200..300 => {}
            404 if self.session.is_some() => return Err(Fault::Expired),
            _ => return Err(refusal(response)),
        }
        if is_handshake {
            self.session = response.header(SESSION_HEADER).map(String::from);
        }
        if is_request {
            let is_stream = response.header("Content-Type").is_some_and(|kind| kind.contains("event-stream"));
            self.reply =
                Some(Reply { response, events: is_stream.then(sse::Parser::default), body: Vec::new() });
        }
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> Result<Value, Fault> {
        let mut buffer = [0; 8192];
        loop {
            if let Some(message) = self.inbox.pop_front() {
                return Ok(message);
            }
            let Some(mut reply) = self.reply.take() else {
                return Err(Fault::Failed("ended its reply without an MCP answer; check its address".into()));
            };
            if Instant::now() >= deadline {
                return Err(Fault::TimedOut);
            }
            let length = reply.response.body.read(&mut buffer).map_err(Error::from)?;
            let events = match &mut reply.events {
                Some(parser) if length == 0 => parser.finish().into_iter().collect(),
                Some(parser) => parser
                    .feed(&buffer[..length])
                    .map_err(|cause| Fault::Failed(format!("failed: {cause}")))?,
                None if reply.body.len() + length > MAX_MESSAGE_BYTES => return Err(transport::over_limit()),
                None => {
                    reply.body.extend_from_slice(&buffer[..length]);
                    Vec::new()
                }
            };
            self.inbox.extend(events.iter().flat_map(|event| transport::messages(event.data.as_bytes())));
            if length == 0 {
                self.inbox.extend(transport::messages(&reply.body));
            } else {
                self.reply = Some(reply);
            }
        }
    }

    fn only_replies(&self) -> bool {
        true
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if self.session.is_some() {
            self.last_headers.retain(|(name, _)| name == VERSION_HEADER);
            let _ = self.exchange("DELETE", &[], CLOSE_WAIT);
        }
    }
}

fn refusal(mut response: Response) -> Fault {
    let status = response.status;
    // A longer body is a web page, which explains nothing.
    let body = response.read_all(MAX_ERROR_BYTES).unwrap_or_default();
    let error = transport::messages(&body).into_iter().find_map(|reply| reply.get("error").cloned());
    let advice = match status {
        401 | 403 => "; give its credential with --mcp-header",
        300..=399 => "; it redirects elsewhere, so give its final address",
        404 | 405 if error.is_none() => "; give its Streamable HTTP address, which often ends in /mcp",
        _ => "",
    };
    let message = match error {
        Some(error) => format!("{} with HTTP {status}{advice}", transport::describe_error(&error)),
        None => {
            format!("{}{advice}", format!("answered HTTP {status} {}", String::from_utf8_lossy(&body)).trim())
        }
    };
    if matches!(status, 400 | 404) { Fault::Refused(message) } else { Fault::Failed(message) }
}

pub const VERSION_HEADER: &str = "MCP-Protocol-Version";

/// The headers in which the stateless protocol repeats parts of a request, for proxies to route on.
/// `schema` is the called tool's, where `x-mcp-header` marks the arguments to repeat.
pub fn routing_headers(message: &Value, schema: &Value) -> Headers {
    let params = &message["params"];
    let named =
        [("Mcp-Method", &message["method"]), ("Mcp-Name", params.get("name").unwrap_or(&params["uri"]))];
    let mut headers = named.into_iter().filter_map(|(name, value)| header(name.into(), value)).collect();
    add_marked_arguments(schema, &params["arguments"], &mut headers);
    headers
}

fn add_marked_arguments(schema: &Value, arguments: &Value, headers: &mut Headers) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        match property["x-mcp-header"].as_str().filter(|mark| http::is_header(mark, "")) {
            Some(mark) => headers.extend(header(format!("Mcp-Param-{mark}"), &arguments[name])),
            None => add_marked_arguments(property, &arguments[name], headers),
        }
    }
}

fn header(name: String, value: &Value) -> Option<(String, String)> {
    let text = config::scalar(value)?;
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    let is_safe = is_plain && !text.starts_with("=?base64?");
    Some((name, if is_safe { text } else { format!("=?base64?{}?=", base64::encode(text.as_bytes())) }))
}
