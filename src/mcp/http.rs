//! A server over Streamable HTTP: each message is a POST, answered with JSON or an event stream.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::headers::{self, Headers};
use super::transport::{self, Fault, MAX_MESSAGE_BYTES, Transport};
use crate::formats::sse;
use crate::formats::url::Url;
use crate::os::cancel;
use crate::os::http::{self, Error, Request, Response};

const SESSION_HEADER: &str = "Mcp-Session-Id";
const MAX_ERROR_BYTES: usize = 1024;
/// For the requests that we can do without: opening the server's own stream, and closing the session.
const OPTIONAL_WAIT: Duration = Duration::from_secs(1);
/// The pause before a stream is resumed, when the server names none, and the shortest that it may name.
const USUAL_RETRY: Duration = Duration::from_secs(1);
const LEAST_RETRY: Duration = Duration::from_millis(50);

type Sent = Result<Response, Error>;

pub struct Remote {
    url: Url,
    headers: Headers,
    session: Option<String>,
    /// The protocol's version in the last message, which a request without a message repeats.
    version: Headers,
    /// The response to the request in flight.
    reply: Option<Stream>,
    /// Where a server with sessions may put its questions while a call runs.
    side: Option<Stream>,
    refuses_side: bool,
    inbox: VecDeque<Value>,
}

struct Stream {
    /// `None` once it has ended.
    response: Option<Response>,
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

impl Stream {
    fn new(response: Response) -> Self {
        let is_stream = response.header("Content-Type").is_some_and(|kind| kind.contains("event-stream"));
        Self { response: Some(response), events: is_stream.then(sse::Parser::default), body: Vec::new() }
    }

    /// The id of the last whole event, from which the server can go on.
    fn last_id(&self) -> Option<&str> {
        self.events.as_ref().map(|parser| parser.last_id.as_str()).filter(|id| !id.is_empty())
    }

    /// Waits for one slice at most, so that one thread can watch two streams.
    fn read(&mut self, inbox: &mut VecDeque<Value>) -> Result<(), Fault> {
        let Some(response) = &mut self.response else { return Ok(()) };
        let mut buffer = [0; 8192];
        let outcome = cancel::within(cancel::SLICE / 2, || response.body.read(&mut buffer));
        let length = match outcome.map_err(Error::from) {
            Ok(length) => length,
            Err(Error::Cancelled | Error::Silent(_)) if !cancel::requested() => return Ok(()),
            Err(Error::Dropped(_)) if self.last_id().is_some() => 0,
            Err(error) => return Err(error.into()),
        };
        let events = match &mut self.events {
            Some(parser) if length == 0 => parser.finish().into_iter().collect(),
            Some(parser) => {
                parser.feed(&buffer[..length]).map_err(|cause| Fault::Failed(format!("failed: {cause}")))?
            }
            None if self.body.len() + length > MAX_MESSAGE_BYTES => return Err(transport::over_limit()),
            None => {
                self.body.extend_from_slice(&buffer[..length]);
                Vec::new()
            }
        };
        inbox.extend(events.iter().flat_map(|event| transport::messages(event.data.as_bytes())));
        if length == 0 {
            inbox.extend(transport::messages(&self.body));
            self.response = None;
        }
        Ok(())
    }
}

impl Remote {
    pub fn new(url: Url, headers: Headers) -> Self {
        let (session, version, reply, side, refuses_side, inbox) = Default::default();
        Self { url, headers, session, version, reply, side, refuses_side, inbox }
    }

    fn exchange(&self, method: &str, more: &[(String, String)], body: &[u8], silence: Duration) -> Sent {
        let mut headers = [self.headers.as_slice(), &self.version, more].concat();
        if method == "POST" {
            headers.push(("Content-Type".into(), "application/json".into()));
        }
        headers.push(("Accept".into(), "application/json, text/event-stream".into()));
        headers.extend(self.session.clone().map(|session| (SESSION_HEADER.into(), session)));
        http::send(&Request { method, url: &self.url, headers: &headers, body, silence })
    }

    /// Some frameworks redirect `/mcp` to `/mcp/`. Headers never follow to another origin.
    fn post(&mut self, headers: &Headers, body: &[u8], silence: Duration) -> Sent {
        let response = self.exchange("POST", headers, body, silence)?;
        if let (307 | 308, Some(location)) = (response.status, response.header("Location"))
            && let Ok(url) = self.url.join(location)
            && url.origin() == self.url.origin()
        {
            self.url = url;
            return self.exchange("POST", headers, body, silence);
        }
        Ok(response)
    }

    fn open_side(&mut self) {
        let is_open = self.side.as_ref().is_some_and(|side| side.response.is_some());
        if is_open || self.refuses_side || self.session.is_none() {
            return;
        }
        let response = self.exchange("GET", &[], &[], OPTIONAL_WAIT).ok();
        self.side = response.filter(|response| response.status == 200).map(Stream::new);
        self.refuses_side = self.side.is_none() && !cancel::requested();
    }

    /// Asks for the rest of a reply that ended early. The request itself is not sent again.
    fn resume(&self, ended: &mut Stream, deadline: Instant) -> Result<(), Fault> {
        let id = ended.last_id().filter(|id| http::is_header("id", id)).map(String::from);
        let (Some(id), Some(parser)) = (id, &mut ended.events) else {
            return Err(Fault::Failed("ended its reply without an MCP answer; check its address".into()));
        };
        let left = || deadline.saturating_duration_since(Instant::now());
        let pause = parser.retry_ms.map_or(USUAL_RETRY, Duration::from_millis).max(LEAST_RETRY);
        if !cancel::sleep(pause.min(left())) {
            return Err(Fault::Cancelled);
        }
        let response = self.exchange("GET", &[("Last-Event-ID".into(), id)], &[], left())?;
        if response.status != 200 {
            let cause = format!("broke off its reply, and refused to resume it (HTTP {})", response.status);
            return Err(Fault::Failed(cause));
        }
        ended.response = Some(response);
        Ok(())
    }
}

impl Transport for Remote {
    fn send(&mut self, message: &Value, mut headers: Headers, deadline: Instant) -> Result<(), Fault> {
        let is_request = message.get("method").is_some() && message.get("id").is_some();
        if is_request || message["method"] == "notifications/cancelled" {
            self.reply = None;
            self.inbox.clear();
        }
        let is_handshake = message["method"] == "initialize";
        if is_handshake {
            (self.session, self.side, self.refuses_side) = (None, None, false);
        }
        self.version = headers.extract_if(.., |(name, _)| name == headers::VERSION).collect();
        if message["method"] == "tools/call" {
            self.open_side();
        }
        let silence = deadline.saturating_duration_since(Instant::now());
        let response = self.post(&headers, message.to_string().as_bytes(), silence)?;
        match response.status {
            200..300 => {}
            404 if self.session.is_some() => return Err(Fault::Expired),
            _ => return Err(refusal(response)),
        }
        if is_handshake {
            self.session = response.header(SESSION_HEADER).map(String::from);
        }
        if is_request {
            self.reply = Some(Stream::new(response));
        }
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> Result<Value, Fault> {
        loop {
            if let Some(message) = self.inbox.pop_front() {
                return Ok(message);
            }
            let start = Instant::now();
            let Some(mut reply) = self.reply.take().filter(|_| start < deadline) else {
                return Err(Fault::TimedOut);
            };
            if reply.response.is_none() {
                self.resume(&mut reply, deadline)?;
            }
            reply.read(&mut self.inbox)?;
            self.reply = Some(reply);
            // The side stream gets its turn only when the reply is silent, or it would slow a long one.
            if start.elapsed() >= cancel::SLICE / 2 {
                self.side.take_if(|side| side.read(&mut self.inbox).is_err());
            }
        }
    }

    fn only_replies(&self) -> bool {
        true
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        (self.reply, self.side) = (None, None);
        if self.session.is_some() {
            let _ = self.exchange("DELETE", &[], &[], OPTIONAL_WAIT);
        }
    }
}

fn refusal(mut response: Response) -> Fault {
    let status = response.status;
    // A longer body is a web page, which explains nothing.
    let body = response.read_all(MAX_ERROR_BYTES).unwrap_or_default();
    let error = transport::messages(&body).into_iter().find_map(|reply| reply.get("error").cloned());
    let advice = match status {
        401 | 403 => {
            "; rsagent does not sign in with OAuth, so get a token from the server's owner and pass it with \
             --mcp-header 'Authorization: Bearer ${TOKEN}', or in the server's `headers`"
        }
        300..=399 => "; it redirects elsewhere, so give its final address",
        404 | 405 if error.is_none() => "; give its Streamable HTTP address, which often ends in /mcp",
        _ => "",
    };
    let answer = match &error {
        Some(error) => format!("{} with HTTP {status}", transport::describe_error(error)),
        None => format!("answered HTTP {status} {}", String::from_utf8_lossy(&body)),
    };
    let message = format!("{}{advice}", answer.trim());
    match status {
        400 | 404 => Fault::Refused(message, error.unwrap_or_default()),
        _ => Fault::Failed(message),
    }
}
