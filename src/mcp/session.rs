//! The conversation with one server: agreeing on a version, requests, and what it sends meanwhile.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::content::field;
use super::transport::{self, Fault, Transport};
use super::{elicit, headers};
use crate::event::{Event, Frontend};
use crate::formats::json::items;
use crate::os::cancel;

/// The revision in which each request describes itself.
const STATELESS_VERSION: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// An older program may ignore the stateless opening, so the handshake follows after this long.
const PROBE_WAIT: Duration = Duration::from_secs(2);
const METHOD_NOT_FOUND: i64 = -32601;
const HEADER_MISMATCH: i64 = -32020;
const UNSUPPORTED_VERSION: i64 = -32022;
/// Progress restarts a request's clock, up to this many timeouts in all.
const MAX_EXTENSION: u32 = 10;
const MAX_PAGES: usize = 100;
const MAX_LISTED: usize = 1000;
/// How often a server may answer "not finished, ask again".
const MAX_ROUNDS: usize = 10;
const MAX_QUESTIONS_A_ROUND: usize = 10;
/// The most messages that one look at an idle server takes in.
const MAX_UNASKED_MESSAGES: usize = 1000;
/// Ctrl-C must feel instant, so the server is told of it only if that is quick.
const CANCEL_WAIT: Duration = Duration::from_millis(100);
/// Over HTTP nothing is read between requests, so lists that may change are fetched again.
const LIST_LIFETIME: Duration = Duration::from_secs(30);

type Answer = Result<Value, Fault>;

pub struct Session {
    pub transport: Box<dyn Transport>,
    /// The server's name.
    label: String,
    pub timeout: Duration,
    pub version: &'static str,
    capabilities: Value,
    /// What the server wants a model to know about its tools.
    pub instructions: String,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    listed_at: Instant,
    lists_changed: bool,
    /// The warnings given about its lists, which are fetched many times.
    warnings: Vec<String>,
    last_id: u64,
}

impl Session {
    pub fn new(transport: Box<dyn Transport>, label: String) -> Self {
        Self {
            transport,
            label,
            timeout: super::REQUEST_TIMEOUT,
            version: "",
            capabilities: Value::Null,
            instructions: String::new(),
            tools: Vec::new(),
            prompts: Vec::new(),
            listed_at: Instant::now(),
            lists_changed: false,
            warnings: Vec::new(),
            last_id: 0,
        }
    }

    pub fn offers(&self, feature: &str) -> bool {
        self.capabilities[feature].is_object()
    }

    /// Opens with the newest protocol, and falls back to the handshake.
    pub fn open(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        let (timeout, is_program) = (self.timeout, !self.transport.only_replies());
        if is_program {
            self.timeout = timeout.min(PROBE_WAIT);
        }
        let probe = self.discover(frontend);
        self.timeout = timeout;
        let may_be_slow = match probe {
            Err(Fault::TimedOut) if is_program => true,
            Ok(()) | Err(Fault::Cancelled | Fault::TimedOut) => return probe,
            Err(_) => false,
        };
        match self.shake_hands(frontend) {
            // Some older programs exit on any opening but `initialize`.
            Err(Fault::Gone(_)) => {
                self.transport.restart()?;
                self.shake_hands(frontend)
            }
            Err(refusal @ Fault::Refused(..)) if may_be_slow => self.discover(frontend).or(Err(refusal)),
            outcome => outcome,
        }
    }

    fn discover(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        self.version = STATELESS_VERSION;
        let has_ours = |versions: &[Value]| versions.iter().any(|version| version == STATELESS_VERSION);
        let answer = match self.exchange("server/discover", json!({}), frontend) {
            // Behind a balancer, one refusal does not speak for every instance.
            Err(Fault::Refused(_, error))
                if error["code"] == UNSUPPORTED_VERSION && has_ours(items(&error["data"]["supported"])) =>
            {
                self.exchange("server/discover", json!({}), frontend)?
            }
            answer => answer?,
        };
        // Some older servers give an empty result for any method.
        if !has_ours(items(&answer["supportedVersions"])) {
            return Err(unknown_version(&answer["supportedVersions"]));
        }
        self.begin(&answer)
    }

    fn shake_hands(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        self.version = "";
        let offer = json!({
            "protocolVersion": HANDSHAKE_VERSIONS[0],
            "capabilities": abilities(),
            "clientInfo": identity(),
        });
        let answer = self.exchange("initialize", offer, frontend)?;
        let theirs = &answer["protocolVersion"];
        let mut ours = HANDSHAKE_VERSIONS.into_iter().chain([STATELESS_VERSION]);
        self.version = ours.find(|ours| theirs == ours).ok_or_else(|| unknown_version(theirs))?;
        self.begin(&answer)
    }

    /// Takes in what the server says of itself, once the version is agreed.
    fn begin(&mut self, answer: &Value) -> Result<(), Fault> {
        self.capabilities = answer["capabilities"].clone();
        self.instructions = field(answer, "instructions").into();
        let deadline = Instant::now() + self.timeout;
        if self.version != STATELESS_VERSION {
            self.send(json!({"method": "notifications/initialized"}), deadline)?;
        } else if !self.transport.only_replies() {
            let wanted = json!({"notifications": {"toolsListChanged": true, "promptsListChanged": true}});
            self.start_request("subscriptions/listen", wanted, deadline)?;
        }
        Ok(())
    }

    pub fn fetch_lists(&mut self, frontend: &mut dyn Frontend) -> Result<(), Fault> {
        (self.listed_at, self.lists_changed) = (Instant::now(), false);
        match self.list("tools/list", "tools", frontend) {
            // Simple servers have tools without saying so, so even those are asked.
            Err(Fault::Refused(..)) if !self.offers("tools") => {}
            tools => self.keep_valid_tools(tools?, frontend),
        }
        if self.offers("prompts") {
            match self.list("prompts/list", "prompts", frontend) {
                Err(Fault::Refused(..)) => {}
                prompts => self.prompts = prompts?,
            }
        }
        Ok(())
    }

    fn keep_valid_tools(&mut self, tools: Vec<Value>, frontend: &mut dyn Frontend) {
        let sends_headers = self.version == STATELESS_VERSION && self.transport.only_replies();
        self.tools.clear();
        for tool in tools {
            match headers::check_marks(&tool["inputSchema"]) {
                Err(flaw) if sends_headers => {
                    let name = field(&tool, "name");
                    self.warn_once(format!("its tool {name} is left out, since {flaw}"), frontend);
                }
                _ => self.tools.push(tool),
            }
        }
    }

    fn warn_once(&mut self, warning: String, frontend: &mut dyn Frontend) {
        if !self.warnings.contains(&warning) && self.warnings.len() < MAX_LISTED {
            frontend.show(Event::Warning(&format!("MCP server {}: {warning}", self.label)));
            self.warnings.push(warning);
        }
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
        while !pages_asked.contains(&params) {
            let page = match self.request(method, &params, frontend) {
                // Some servers end with an empty cursor, and refuse to be given it.
                Err(Fault::Refused(..)) if params["cursor"] == "" => break,
                page => page?,
            };
            for item in items(&page[key]).iter().filter(|item| !field(item, identifier).is_empty()) {
                let is_same = |known: &Value| known[identifier] == item[identifier];
                if listed.len() <= MAX_LISTED && !listed.iter().any(is_same) {
                    listed.push(item.clone());
                }
            }
            let is_last = page["nextCursor"].is_null();
            if listed.len() > MAX_LISTED || (!is_last && pages_asked.len() + 1 == MAX_PAGES) {
                listed.truncate(MAX_LISTED);
                self.warn_once(format!("only its first {} {key} are used", listed.len()), frontend);
                break;
            }
            if is_last {
                break;
            }
            pages_asked.push(std::mem::replace(&mut params, json!({"cursor": page["nextCursor"]})));
        }
        Ok(listed)
    }

    /// Sends again only what the server has certainly not run: never after a timeout.
    pub fn request(&mut self, method: &str, params: &Value, frontend: &mut dyn Frontend) -> Answer {
        self.lists_changed |= method == "tools/call" && self.transport.only_replies() && self.may_change();
        let (mut round, mut has_mended) = (params.clone(), false);
        for _ in 0..MAX_ROUNDS {
            match self.exchange(method, round.clone(), frontend) {
                Err(Fault::Expired) if !has_mended => {
                    self.shake_hands(frontend)?;
                    has_mended = true;
                }
                // The tool's schema has changed, and with it the headers that a call needs.
                Err(Fault::Refused(_, error))
                    if error["code"] == HEADER_MISMATCH && method == "tools/call" && !has_mended =>
                {
                    self.fetch_lists(frontend)?;
                    (has_mended, self.lists_changed) = (true, true);
                }
                Ok(result) if result["resultType"] == "input_required" => {
                    round = self.next_round(params.clone(), &result, frontend)?;
                }
                outcome => return outcome,
            }
        }
        Err(Fault::Failed(format!("had not finished after {MAX_ROUNDS} rounds")))
    }

    /// The request again, with the answers and the state that an unfinished `result` asks for.
    fn next_round(&self, mut params: Value, result: &Value, frontend: &mut dyn Frontend) -> Answer {
        for (count, (key, wanted)) in result["inputRequests"].as_object().into_iter().flatten().enumerate() {
            let method = &wanted["method"];
            if method != "elicitation/create" || count == MAX_QUESTIONS_A_ROUND {
                return Err(Fault::Failed(format!("asks for more than rsagent can give: {method}")));
            }
            params["inputResponses"][key] = elicit::answer(&self.label, &wanted["params"], frontend);
            if frontend.cancelled() {
                return Err(Fault::Cancelled);
            }
        }
        if result["requestState"].is_string() {
            params["requestState"] = result["requestState"].clone();
        }
        Ok(params)
    }

    fn exchange(&mut self, method: &str, params: Value, frontend: &mut dyn Frontend) -> Answer {
        let start = Instant::now();
        let outcome = self
            .start_request(method, params, start + self.timeout)
            .and_then(|()| self.await_result(start, frontend));
        // In the stateless protocol, hanging up is how an HTTP request is cancelled.
        let hangs_up = self.version == STATELESS_VERSION && self.transport.only_replies();
        let is_opening = matches!(method, "initialize" | "server/discover");
        if matches!(outcome, Err(Fault::Cancelled | Fault::TimedOut)) && !is_opening && !hangs_up {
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
            meta["io.modelcontextprotocol/clientCapabilities"] = abilities();
            meta["io.modelcontextprotocol/clientInfo"] = identity();
        }
        self.send(json!({"id": self.last_id, "method": method, "params": params}), deadline)
    }

    fn await_result(&mut self, mut start: Instant, frontend: &mut dyn Frontend) -> Answer {
        let mut deadline = start + self.timeout;
        loop {
            let mut message = self.transport.receive(deadline)?;
            let id = &message["id"];
            let is_reply = *id == self.last_id || (id.is_null() && self.transport.only_replies());
            // A message with a method is the server's own, even when its id equals ours.
            if message.get("method").is_some() {
                let asked_at = Instant::now();
                self.handle(&message, frontend);
                // The time that the user takes to answer is not the server's.
                if message["method"] == "elicitation/create" {
                    (start, deadline) = (start + asked_at.elapsed(), deadline + asked_at.elapsed());
                }
                if message["params"]["progressToken"] == self.last_id {
                    deadline = (Instant::now() + self.timeout).min(start + self.timeout * MAX_EXTENSION);
                }
            } else if is_reply && message["error"].is_null() {
                return Ok(message["result"].take());
            } else if is_reply {
                let error = message["error"].take();
                return Err(Fault::Refused(transport::describe_error(&error), error));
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
                let (label, total) = (&self.label, total.map(|_| 1000));
                return frontend.show(Event::Progress { label, done, total });
            }
            method if method.is_empty() || id.is_null() => return,
            "ping" => json!({"id": id, "result": {}}),
            "elicitation/create" => {
                json!({"id": id, "result": elicit::answer(&self.label, params, frontend)})
            }
            _ => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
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
        let notice = json!({"method": "notifications/cancelled", "params": {"requestId": self.last_id}});
        let _ = self.send(notice, deadline);
        cancel::set_deadline(outer_deadline);
        if was_requested {
            cancel::request();
        }
    }

    fn send(&mut self, mut message: Value, deadline: Instant) -> Result<(), Fault> {
        message["jsonrpc"] = "2.0".into();
        let mut headers = Vec::new();
        if self.version == STATELESS_VERSION {
            let is_called = |tool: &&Value| {
                message["method"] == "tools/call" && tool["name"] == message["params"]["name"]
            };
            let tool = self.tools.iter().find(is_called).unwrap_or(&Value::Null);
            headers = headers::for_routing(&message, &tool["inputSchema"]);
        }
        if !self.version.is_empty() {
            headers.push((headers::VERSION.into(), self.version.into()));
        }
        self.transport.send(&message, headers, deadline)
    }
}

fn identity() -> Value {
    json!({"name": "rsagent", "version": env!("CARGO_PKG_VERSION")})
}

/// An empty `elicitation` means forms, and is the only spelling that every server reads.
fn abilities() -> Value {
    json!({"elicitation": {}})
}

fn unknown_version(theirs: &Value) -> Fault {
    Fault::Failed(format!("speaks protocol version {theirs}, which rsagent does not; update one of them"))
}
