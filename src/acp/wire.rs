//! JSON-RPC over stdin and stdout, one message a line. Waits read it too, so that a cancel is seen.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::formats::lines::Lines;
use crate::os::cancel;
use crate::os::terminal::{self, Input};

/// Room for a few pictures in one prompt.
const MAX_LINE_BYTES: usize = 64 << 20;
/// The most requests that wait for the one being served.
const MAX_QUEUED: usize = 100;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;
pub const NOT_FOUND: i64 = -32002;
const CANCELLED: i64 = -32800;

pub struct Error(pub i64, pub String);

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(INTERNAL_ERROR, message)
    }
}

/// What has been read and not yet used.
#[derive(Default)]
struct Inbox {
    lines: Lines,
    requests: VecDeque<Value>,
    /// The id, method and session of the request being served.
    serving: Value,
    /// The id of our last question, and its reply once that has come.
    question: u64,
    reply: Option<Value>,
    is_closed: bool,
    /// The work under way is our own, and gives way to any request.
    yields: bool,
}

#[derive(Clone, Default)]
pub struct Wire(Rc<RefCell<Inbox>>);

impl Wire {
    pub fn open() -> Self {
        let wire = Self::default();
        let watched = wire.0.clone();
        cancel::set_ticker(Some(Box::new(move || {
            if let Ok(mut inbox) = watched.try_borrow_mut() {
                inbox.read(Some(Duration::ZERO));
            }
        })));
        wire
    }

    /// `None` when the editor has gone, or a signal ends the process.
    pub fn next_request(&self) -> Option<Value> {
        let mut inbox = self.0.borrow_mut();
        inbox.serving = Value::Null;
        while !cancel::terminating() {
            cancel::clear();
            if let Some(request) = inbox.requests.pop_front() {
                let params = json!({"sessionId": request["params"]["sessionId"]});
                inbox.serving = json!({"id": request["id"], "method": request["method"], "params": params});
                return Some(request);
            }
            if inbox.is_closed {
                break;
            }
            inbox.read(None);
        }
        None
    }

    /// Does `work`, and cancels it as soon as a request waits.
    pub fn until_next_request(&self, work: impl FnOnce()) {
        self.0.borrow_mut().yields = true;
        work();
        self.0.borrow_mut().yields = false;
    }

    /// The editor's result. `None` when it answers with an error, or the task is cancelled first.
    pub fn ask(&self, method: &str, params: Value) -> Option<Value> {
        let mut inbox = self.0.borrow_mut();
        (inbox.question, inbox.reply) = (inbox.question + 1, None);
        send(json!({"id": inbox.question, "method": method, "params": params}));
        while inbox.reply.is_none() && !inbox.is_closed && !cancel::requested() {
            inbox.read(None);
        }
        inbox.reply.take()?.get_mut("result").map(Value::take)
    }
}

impl Inbox {
    fn read(&mut self, timeout: Option<Duration>) {
        if !self.is_closed {
            match terminal::read(timeout.or_else(|| cancel::do_chore().then_some(cancel::SLICE))) {
                Input::Bytes(bytes) => self.take_bytes(&bytes),
                Input::Closed => {
                    self.take_bytes(b"\n");
                    self.is_closed = true;
                }
                _ => {}
            }
        }
        if self.yields && !self.requests.is_empty() {
            cancel::request();
        }
        // What was asked before the end is still answered, but no task goes on without its editor.
        if self.is_closed && self.serving["method"] == "session/prompt" {
            cancel::terminate();
        }
    }

    fn take_bytes(&mut self, bytes: &[u8]) {
        for line in self.lines.feed(bytes, MAX_LINE_BYTES) {
            let Ok(line) = line else {
                let message = format!("a message is over {} MiB; attach less", MAX_LINE_BYTES >> 20);
                reply(&Value::Null, Err(Error(INVALID_REQUEST, message)));
                continue;
            };
            match serde_json::from_slice(&line) {
                Ok(message) => self.take_message(message),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) => reply(&Value::Null, Err(Error(PARSE_ERROR, format!("not JSON: {error}")))),
            }
        }
    }

    fn take_message(&mut self, message: Value) {
        let id = message.get("id").filter(|id| id.is_string() || id.is_i64());
        let is_reply = message.get("result").or(message.get("error")).is_some();
        let params = &message["params"];
        let is_sessions_turn = |request: &Value| {
            request["method"] == "session/prompt" && request["params"]["sessionId"] == params["sessionId"]
        };
        if message["method"] == "session/close" {
            self.cancel(&is_sessions_turn);
        }
        match (message["method"].as_str(), id) {
            (None, Some(id)) if is_reply && *id == self.question => self.reply = Some(message),
            (None, _) if is_reply => {}
            (Some("session/cancel"), None) => self.cancel(&is_sessions_turn),
            (Some("$/cancel_request"), None) => {
                self.cancel(&|request| !request.is_null() && request["id"] == params["requestId"]);
            }
            (Some(_), None) if message.get("id").is_none() => {}
            (Some(_), Some(_)) if self.requests.len() < MAX_QUEUED => self.requests.push_back(message),
            (Some(_), Some(id)) => {
                reply(id, Err(format!("{MAX_QUEUED} requests are waiting already").into()))
            }
            _ => {
                let message = "a request is an object with a method, and a text or a whole number as its id";
                reply(id.unwrap_or(&Value::Null), Err(Error(INVALID_REQUEST, message.into())));
            }
        }
    }

    /// Stops the request being served, and answers those that wait.
    fn cancel(&mut self, is_meant: &dyn Fn(&Value) -> bool) {
        if is_meant(&self.serving) {
            cancel::request();
        }
        while let Some(request) =
            self.requests.iter().position(is_meant).and_then(|at| self.requests.remove(at))
        {
            let outcome = match request["method"] == "session/prompt" {
                true => Ok(json!({"stopReason": "cancelled"})),
                false => Err(Error(CANCELLED, "the request was cancelled".into())),
            };
            reply(&request["id"], outcome);
        }
    }
}

pub fn reply(id: &Value, outcome: Result<Value, Error>) {
    send(match outcome {
        Ok(result) => json!({"id": id, "result": result}),
        Err(Error(code, message)) => json!({"id": id, "error": {"code": code, "message": message}}),
    });
}

/// A `session/update` of this `kind`, with the fields of `update`.
pub fn update(session: &str, kind: &str, mut update: Value) {
    update["sessionUpdate"] = kind.into();
    send(json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    let mut stdout = std::io::stdout().lock();
    if stdout.write_all(format!("{message}\n").as_bytes()).and_then(|()| stdout.flush()).is_err() {
        cancel::terminate();
    }
}
