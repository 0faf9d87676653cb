//! The conversation with one server: agreeing on a version, requests, and what it sends meanwhile.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::content::{field, items};
use super::http;
use super::transport::{self, Fault, Transport};
use crate::event::{Event, Frontend};
use crate::os::cancel;

/// The revision in which each request describes itself.
const STATELESS_VERSION: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// Progress restarts a request's clock, up to this many timeouts in all.
const MAX_EXTENSION: u32 = 10;
const MAX_PAGES: usize = 100;
const MAX_LISTED: usize = 1000;
/// How often a server may answer "not finished, ask again".
const MAX_ROUNDS: usize = 10;
/// The most messages that one look at an idle server takes in.
const MAX_UNASKED_MESSAGES: usize = 1000;
/// Ctrl-C must feel instant, so the server is told of it only if that is quick.
const CANCEL_WAIT: Duration = Duration::from_millis(100);
/// Over HTTP no stream stays open for announcements, so lists that may change are fetched again.
const LIST_LIFETIME: Duration = Duration::from_secs(30);

pub struct Session {
    pub transport: Box<dyn Transport>,
    /// What the spinner says during a request.
    label: String,
    pub timeout: Duration,
    pub version: &'static str,
    capabilities: Value,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    listed_at: Instant,
    lists_changed: bool,
    last_id: u64,
}

impl Session {
    pub fn new(transport: Box<dyn Transport>, label: String, timeout: Duration) -> Self {
        Self {
            transport,
            label,
            timeout,
            version: "",
            capabilities: Value::Null,
            tools: Vec::new(),
            prompts: Vec::new(),
            listed_at: Instant::now(),
            lists_changed: false,
            last_id: 0,
        }
    }

    pub fn offers(&self, feature: &str) -> bool {
        self.capabilities[feature].is_object()
    }

    /// `initialize` goes first: some older servers exit on any other opening, while a stateless one
    /// only refuses it.
    pub fn open(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        self.version = "";
        let offer =
            json!({"protocolVersion": HANDSHAKE_VERSIONS[0], "capabilities": {}, "clientInfo": identity()});
        let refusal = match self.exchange("initialize", offer, frontend) {
            Ok(answer) => return self.finish_handshake(&answer),
            Err(Fault::Refused(refusal)) => refusal,
            Err(fault) => return Err(fault),
        };
        self.version = STATELESS_VERSION;
        let answer = self.exchange("server/discover", json!({}), frontend).map_err(|fault| match fault {
            Fault::Cancelled => fault,
            _ => Fault::Refused(refusal),
        })?;
        self.capabilities = answer["capabilities"].clone();
        if !self.transport.only_replies() {
            let wanted = json!({"notifications": {"toolsListChanged": true, "promptsListChanged": true}});
            self.start_request("subscriptions/listen", wanted, Instant::now() + self.timeout)?;
        }
        Ok(())
    }

    fn finish_handshake(&mut self, answer: &Value) -> Result<(), Fault> {
        let theirs = &answer["protocolVersion"];
        self.version = HANDSHAKE_VERSIONS.into_iter().find(|ours| theirs == ours).ok_or_else(|| {
            Fault::Failed(format!(
                "speaks protocol version {theirs}, which rsagent does not; update one of them"
            ))
        })?;
        self.capabilities = answer["capabilities"].clone();
        self.send(json!({"method": "notifications/initialized"}), Instant::now() + self.timeout)
    }

    pub fn fetch_lists(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        (self.listed_at, self.lists_changed) = (Instant::now(), false);
        for feature in ["tools", "prompts"] {
            // Simple servers have tools without saying so.
            if feature == "tools" || self.offers(feature) {
                match self.list(&format!("{feature}/list"), feature, frontend) {
                    Ok(tools) if feature == "tools" => self.tools = tools,
                    Ok(prompts) => self.prompts = prompts,
                    Err(Fault::Refused(_)) if feature == "prompts" || !self.offers(feature) => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(())
    }

    /// Takes in what the server sent unasked, and says whether the lists need fetching again.
    pub fn is_stale(&mut self, frontend: &mut dyn Frontend) -> Result<bool, Fault> {
        if self.transport.only_replies() {
            return Ok(self.lists_changed || (self.may_change() && self.listed_at.elapsed() >= LIST_LIFETIME));
        }
        for _ in 0..MAX_UNASKED_MESSAGES {
            match self.transport.receive(Instant::now()) {
                Ok(message) => self.handle(&message, frontend),
                Err(fault @ Fault::Gone(_)) => return Err(fault),
                Err(_) => break,
            }
        }
        Ok(self.lists_changed)
    }

    fn may_change(&self) -> bool {
        ["tools", "prompts"].iter().any(|feature| self.capabilities[feature]["listChanged"] == true)
    }

    /// Every page of a list, without repeats.
    pub fn list(
        &mut self,
        method: &str,
        key: &str,
        frontend: &mut dyn Frontend,
    ) -> Result<Vec<Value>, Fault> {
        let (mut listed, mut pages_asked) = (Vec::<Value>::new(), Vec::new());
        let mut params = json!({});
        let identifier = if key == "resources" { "uri" } else { "name" };
        while !pages_asked.contains(&params) && pages_asked.len() < MAX_PAGES && listed.len() < MAX_LISTED {
            let page = match self.request(method, &params, frontend) {
                // Some servers end with an empty cursor, and refuse to be given it.
                Err(Fault::Refused(_)) if params["cursor"] == "" => break,
                page => page?,
            };
            for item in items(&page, key).iter().filter(|item| !field(item, identifier).is_empty()) {
                if listed.len() < MAX_LISTED
                    && !listed.iter().any(|known| known[identifier] == item[identifier])
                {
                    listed.push(item.clone());
                }
            }
            if page["nextCursor"].is_null() {
                break;
            }
            pages_asked.push(std::mem::replace(&mut params, json!({"cursor": page["nextCursor"]})));
        }
        Ok(listed)
    }

    /// Sends again only what the server has certainly not run: never after a timeout.
    pub fn request(
        &mut self,
        method: &str,
        params: &Value,
        frontend: &mut dyn Frontend,
    ) -> Result<Value, Fault> {
        self.lists_changed |= method == "tools/call" && self.transport.only_replies() && self.may_change();
        let (mut params, mut has_reopened) = (params.clone(), false);
        for _ in 0..MAX_ROUNDS {
            match self.exchange(method, params.clone(), frontend) {
                Err(Fault::Expired) if !has_reopened => {
                    self.open(frontend)?;
                    has_reopened = true;
                }
                Ok(result) if result["resultType"] == "input_required" => {
                    if result["inputRequests"].as_object().is_some_and(|wanted| !wanted.is_empty()) {
                        return Err(Fault::Refused(
                            "asks for input from the user, which rsagent cannot give".into(),
                        ));
                    }
                    params["requestState"] = result["requestState"].clone();
                }
                outcome => return outcome,
            }
        }
        Err(Fault::Failed(format!("had not finished after {MAX_ROUNDS} rounds")))
    }

    fn exchange(&mut self, method: &str, params: Value, frontend: &mut dyn Frontend) -> Result<Value, Fault> {
        let start = Instant::now();
        let outcome = self
            .start_request(method, params, start + self.timeout)
            .and_then(|()| self.await_result(start, frontend));
        // In the stateless protocol, hanging up is how an HTTP request is cancelled.
        let hangs_up = self.version == STATELESS_VERSION && self.transport.only_replies();
        if matches!(outcome, Err(Fault::Cancelled | Fault::TimedOut)) && method != "initialize" && !hangs_up {
            self.cancel_request();
        }
        outcome
    }

    fn start_request(&mut self, method: &str, mut params: Value, deadline: Instant) -> Result<(), Fault> {
        self.last_id += 1;
        if method == "tools/call" {
            params["_meta"]["progressToken"] = self.last_id.into();
        }
        if self.version == STATELESS_VERSION {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = STATELESS_VERSION.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
            meta["io.modelcontextprotocol/clientInfo"] = identity();
        }
        self.send(json!({"id": self.last_id, "method": method, "params": params}), deadline)
    }

    fn await_result(&mut self, start: Instant, frontend: &mut dyn Frontend) -> Result<Value, Fault> {
        let mut deadline = start + self.timeout;
        loop {
            let mut message = self.transport.receive(deadline)?;
            // A message with a method is the server's own, even when its id equals ours.
            if message.get("method").is_some() {
                self.handle(&message, frontend);
                if message["params"]["progressToken"] == self.last_id {
                    deadline = (Instant::now() + self.timeout).min(start + self.timeout * MAX_EXTENSION);
                }
            } else if message["id"] == self.last_id
                || (message["id"].is_null() && self.transport.only_replies())
            {
                let error = &message["error"];
                return if error.is_null() {
                    Ok(message["result"].take())
                } else {
                    Err(Fault::Refused(transport::describe_error(error)))
                };
            }
        }
    }

    /// Answers a request of the server's, or notes a notification. A late reply is dropped.
    fn handle(&mut self, message: &Value, frontend: &mut dyn Frontend) {
        let (id, params) = (&message["id"], &message["params"]);
        let reply = match field(message, "method") {
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                self.lists_changed = true;
                return;
            }
            "notifications/progress" if params["progressToken"] == self.last_id => {
                // Progress may be a fraction, so one with a total is shown in thousandths.
                let (done, total) = (params["progress"].as_f64().unwrap_or(0.0), params["total"].as_f64());
                let done = total.map_or(done, |total| done / total * 1000.0) as u64;
                return frontend.show(Event::Progress {
                    label: &self.label,
                    done,
                    total: total.map(|_| 1000),
                });
            }
            method if method.is_empty() || id.is_null() => return,
            "ping" => json!({"id": id, "result": {}}),
            _ => json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}),
        };
        // A broken link shows in the wait for our own reply.
        let _ = self.send(reply, Instant::now() + self.timeout);
    }

    /// The user's cancellation would end this last message too, so it is lifted for a moment.
    fn cancel_request(&mut self) {
        let deadline = Instant::now() + CANCEL_WAIT;
        let outer_deadline = cancel::set_deadline(Some(deadline));
        let was_requested = cancel::requested();
        cancel::clear();
        let _ = self.send(
            json!({"method": "notifications/cancelled", "params": {"requestId": self.last_id}}),
            deadline,
        );
        cancel::set_deadline(outer_deadline);
        if was_requested {
            cancel::request();
        }
    }

    fn send(&mut self, mut message: Value, deadline: Instant) -> Result<(), Fault> {
        message["jsonrpc"] = "2.0".into();
        let mut headers = Vec::new();
        if self.version == STATELESS_VERSION {
            let tool = self.tools.iter().find(|tool| tool["name"] == message["params"]["name"]);
            let tool = tool.filter(|_| message["method"] == "tools/call").unwrap_or(&Value::Null);
            headers = http::routing_headers(&message, &tool["inputSchema"]);
        }
        if !self.version.is_empty() {
            headers.push((http::VERSION_HEADER.into(), self.version.into()));
        }
        self.transport.send(&message, headers, deadline)
    }
}

fn identity() -> Value {
    json!({"name": "rsagent", "version": env!("CARGO_PKG_VERSION")})
}
