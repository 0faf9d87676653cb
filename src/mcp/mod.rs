//! The Model Context Protocol client.

mod config;
mod content;
mod elicit;
mod headers;
mod http;
mod names;
mod prompts;
mod schema;
mod session;
mod stdio;
mod transport;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use config::{Address, Config, hide};
use content::field;
pub use prompts::Prompt;
use serde_json::{Value, json};
use session::Session;
use transport::{Fault, Transport};

use crate::event::{Event, Frontend};
use crate::formats::json::items;
use crate::text;

/// How long a request may take, and a server's start. `RSAGENT_MCP_TIMEOUT` replaces both.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Servers start side by side, so one that hung has used most of the next one's time: this much is left.
const MIN_START_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TIMEOUT_SECONDS: u64 = 86_400;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_INSTRUCTIONS_BYTES: usize = 2048;
/// Model servers take as few as 128 tools, so a larger server is enabled a part at a time.
const GROUP_SIZE: usize = 100;

/// One `--mcp`, `--mcp-header` or `--mcp-stdio` flag.
#[derive(Clone, Debug)]
pub enum Flag {
    Url(String),
    Header(String),
    Stdio(String),
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// In their order.
    pub flags: Vec<Flag>,
    pub config: Option<PathBuf>,
    /// From the settings files, `.mcp.json` and the editor. A later server replaces one of its name.
    pub tables: Vec<Table>,
    /// Used when no flag gives an address.
    pub default_url: Option<String>,
    /// In seconds, as the user wrote it.
    pub timeout: Option<String>,
    /// `--offline`: start no server, and warn.
    pub offline: bool,
}

/// Servers by name, as under `mcpServers` in a configuration file.
#[derive(Clone, Debug)]
pub struct Table {
    /// Where it was written, for errors.
    pub origin: String,
    pub servers: Value,
    /// A program wrote it, so `${…}` stands for nothing.
    pub is_literal: bool,
}

pub struct RemoteTool {
    /// The name that the model sees, starting `mcp_`.
    pub name: String,
    /// `mcp_` and the server's cleaned name, with a number after its first `GROUP_SIZE` tools.
    pub group: String,
    pub description: String,
    /// As the server wrote it.
    pub schema: Value,
    /// Reduced to what every model and model server can take.
    pub plain_schema: Value,
}

#[derive(Clone, PartialEq)]
enum Target {
    Tool(String),
    ListResources,
    ReadResource,
}

/// What a name that the model sees stands for.
struct Route {
    name: String,
    server: usize,
    target: Target,
}

struct Server {
    name: String,
    /// Or why it is down.
    session: Result<Session, String>,
}

impl Server {
    fn launch(name: String, address: Address) -> Self {
        let transport: Result<Box<dyn Transport>, String> = match address {
            Address::Http { url, headers } => Ok(Box::new(http::Remote::new(url, headers))),
            Address::Program(launch) => stdio::Program::start(launch).map(|program| Box::new(program) as _),
        };
        Self { session: transport.map(|transport| Session::new(transport, name.clone())), name }
    }

    /// Says what it offers. Its start may take `wait`, and each later request `timeout`.
    fn open(
        &mut self,
        wait: Duration,
        timeout: Duration,
        frontend: &mut dyn Frontend,
    ) -> Result<String, String> {
        let session = self.session.as_mut().map_err(|cause| cause.clone())?;
        session.timeout = wait;
        let opened = session.open(frontend).and_then(|()| session.fetch_lists(frontend));
        opened.map_err(|fault| explain(&fault, session))?;
        session.timeout = timeout;
        Ok(contents(session))
    }

    fn give_up(&mut self, cause: String, frontend: &mut dyn Frontend) {
        let warning = format!("going on without the MCP server {}, which {cause}", self.name);
        frontend.show(Event::Warning(&warning));
        self.session = Err(cause);
    }
}

type Action<'a> = dyn FnMut(&mut Session, &mut dyn Frontend) -> Result<String, Fault> + 'a;

#[derive(Default)]
pub struct Servers {
    servers: Vec<Server>,
    secrets: Vec<String>,
    tools: Vec<RemoteTool>,
    /// Only ever added to, so that consent given to a name never passes to another tool.
    routes: Vec<Route>,
}

impl Servers {
    /// Fails only for a wrong flag or configuration file. Servers stop when this is dropped.
    pub fn start(settings: &Settings, frontend: &mut dyn Frontend) -> Result<Self, String> {
        let Config { servers, secrets, problems, .. } = Config::read(settings)?;
        for problem in &problems {
            frontend.show(Event::Warning(problem));
        }
        if servers.is_empty() {
            return Ok(Self::default());
        }
        if settings.offline {
            frontend.show(Event::Warning("no MCP server is started under --offline"));
            return Ok(Self::default());
        }
        let timeout = chosen_timeout(settings)?;
        let servers = servers.into_iter().map(|(name, address)| Server::launch(name, address)).collect();
        let mut started = Self { servers, secrets, ..Self::default() };
        let deadline = Instant::now() + START_TIMEOUT;
        for server in &mut started.servers {
            let left = deadline.saturating_duration_since(Instant::now()).max(MIN_START_TIMEOUT);
            frontend.show(Event::Waiting(&format!("starting the MCP server {}", server.name)));
            match server.open(timeout.unwrap_or(left), timeout.unwrap_or(REQUEST_TIMEOUT), frontend) {
                Ok(offer) => frontend.show(Event::Notice(&format!("MCP server {}: {offer}", server.name))),
                Err(cause) => server.give_up(hide(&started.secrets, cause), frontend),
            }
        }
        started.gather_tools();
        Ok(started)
    }

    /// Runs `action` on a server's session. Neither its text nor an error holds a secret.
    fn with_session(
        &mut self,
        index: usize,
        frontend: &mut dyn Frontend,
        action: &mut Action,
    ) -> Result<String, String> {
        let server = &mut self.servers[index];
        let cause = match &mut server.session {
            Err(cause) => cause.clone(),
            Ok(session) => match action(session, frontend) {
                Ok(text) => return Ok(hide(&self.secrets, text)),
                Err(fault) => {
                    let cause = explain(&fault, session);
                    if let Fault::Gone(_) = fault {
                        server.give_up(hide(&self.secrets, cause.clone()), frontend);
                    }
                    cause
                }
            },
        };
        Err(hide(&self.secrets, format!("the MCP server {} {cause}", server.name)))
    }

    /// Takes in `tools/list_changed` notifications, and fetches the lists that changed. Called before
    /// every step.
    pub fn refresh(&mut self, frontend: &mut dyn Frontend) {
        for index in 0..self.servers.len() {
            let mut is_stale = false;
            let outcome = self.with_session(index, frontend, &mut |session, frontend| {
                is_stale = session.is_stale(frontend)?;
                if is_stale {
                    session.fetch_lists(frontend)?;
                }
                Ok(String::new())
            });
            match outcome {
                Ok(_) if is_stale => self.gather_tools(),
                Err(cause) if self.servers[index].session.is_ok() && !frontend.cancelled() => {
                    frontend.show(Event::Warning(&format!("{cause}; its last known tools stay")));
                }
                _ => {}
            }
        }
    }

    fn gather_tools(&mut self) {
        let shown =
            |text: &str, limit| text::shorten(&hide(&self.secrets, text.trim().into()), limit).into_owned();
        let address = json!({"properties": {"uri": {"type": "string"}}, "required": ["uri"]});
        // Our own two tools for a server with resources, in the shape of the server's.
        let list = json!({"name": "list_resources", "description": "List this server's resources."});
        let read =
            json!({"name": "read_resource", "description": "Read a resource.", "inputSchema": address});
        self.tools.clear();
        for (index, server) in self.servers.iter().enumerate() {
            let Ok(session) = &server.session else { continue };
            let mut tools: Vec<_> =
                session.tools.iter().map(|tool| (Target::Tool(field(tool, "name").into()), tool)).collect();
            if session.offers("resources") {
                tools.extend([(Target::ListResources, &list), (Target::ReadResource, &read)]);
            }
            for (position, (target, tool)) in tools.into_iter().enumerate() {
                let known = self.routes.iter().find(|route| route.server == index && route.target == target);
                let name = known.map(|route| route.name.clone()).unwrap_or_else(|| {
                    let prefix = (self.servers.len() > 1).then_some(server.name.as_str());
                    let is_taken = |name: &str| self.routes.iter().any(|route| route.name == name);
                    let name = names::for_tool(prefix, field(tool, "name"), &is_taken);
                    self.routes.push(Route { name: name.clone(), server: index, target });
                    name
                });
                let mut description = shown(field(tool, "description"), MAX_DESCRIPTION_BYTES);
                // With the first tool, instructions cost nothing until the server's tools are offered.
                if position == 0 && !session.instructions.trim().is_empty() {
                    let instructions = shown(&session.instructions, MAX_INSTRUCTIONS_BYTES);
                    description += &format!("\nOn all the tools of {}: {instructions}", server.name);
                }
                let group = match position / GROUP_SIZE {
                    0 => format!("mcp_{}", server.name),
                    part => format!("mcp_{}.{}", server.name, part + 1),
                };
                let given = &tool["inputSchema"];
                let (schema, plain_schema) = (schema::complete(given), schema::reduce(given));
                self.tools.push(RemoteTool { name, group, description, schema, plain_schema });
            }
        }
    }

    /// Every server's tools, with those that list and read its resources.
    pub fn tools(&self) -> &[RemoteTool] {
        &self.tools
    }

    /// The arguments as they will reach the server of the tool `name`.
    pub fn arguments(&self, name: &str, given: Value) -> Result<Value, String> {
        let tool = self.tools.iter().find(|tool| tool.name == name);
        schema::fit(given, tool.map_or(&Value::Null, |tool| &tool.schema))
    }

    /// The result as text; `Err` for `isError` and for a failure.
    pub fn call(
        &mut self,
        name: &str,
        arguments: &Value,
        frontend: &mut dyn Frontend,
    ) -> Result<String, String> {
        let route = self.routes.iter().find(|route| route.name == name);
        let route = route.ok_or_else(|| format!("no MCP server has a tool named {name}"))?;
        let (target, mut has_failed) = (route.target.clone(), false);
        let text = self.with_session(route.server, frontend, &mut |session, frontend| {
            let (method, params) = match &target {
                Target::Tool(tool) => ("tools/call", json!({"name": tool, "arguments": arguments})),
                Target::ReadResource => ("resources/read", json!({"uri": arguments["uri"]})),
                Target::ListResources => return list_resources(session, frontend),
            };
            let result = session.request(method, &params, frontend)?;
            has_failed = result["isError"] == true;
            Ok(match target {
                Target::ReadResource => content::lines(items(&result["contents"]), content::resource),
                _ => content::tool_result(&result),
            })
        })?;
        let text = if text.is_empty() { "(no content)".into() } else { text };
        if has_failed { Err(text) } else { Ok(text) }
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        let mut prompts = Vec::new();
        for (index, server) in self.servers.iter().enumerate() {
            let listed = server.session.iter().flat_map(|session| &session.prompts);
            prompts.extend(listed.map(|listed| Prompt::new(index, &server.name, listed)));
        }
        prompts
    }

    /// The text of the prompt with this `command`, filled in from the words that the user typed after it.
    pub fn prompt(
        &mut self,
        command: &str,
        typed: &str,
        frontend: &mut dyn Frontend,
    ) -> Result<String, String> {
        let found = self.prompts().into_iter().find(|prompt| prompt.command == command);
        let prompt = found.ok_or_else(|| format!("no MCP server has the prompt {command}"))?;
        let arguments = prompts::arguments(&prompt.listed, typed);
        let arguments = arguments.map_err(|cause| format!("{cause}; usage: /{command} {}", prompt.usage))?;
        let params = json!({"name": prompt.listed["name"], "arguments": arguments});
        self.with_session(prompt.server, frontend, &mut |session, frontend| {
            Ok(content::prompt(&session.request("prompts/get", &params, frontend)?))
        })
    }

    /// Each server's name and state, for `/mcp` and `--doctor`.
    pub fn states(&self) -> Vec<(String, String)> {
        let state = |server: &Server| match &server.session {
            Err(cause) => format!("down: it {cause}"),
            Ok(session) => {
                let link = if session.transport.only_replies() { "HTTP" } else { "stdio" };
                format!("connected over {link}, protocol {}: {}", session.version, contents(session))
            }
        };
        self.servers.iter().map(|server| (server.name.clone(), state(server))).collect()
    }
}

fn chosen_timeout(settings: &Settings) -> Result<Option<Duration>, String> {
    let Some(setting) = &settings.timeout else { return Ok(None) };
    let seconds = setting.parse().ok().filter(|seconds| (1..=MAX_TIMEOUT_SECONDS).contains(seconds));
    let seconds =
        seconds.ok_or_else(|| format!("RSAGENT_MCP_TIMEOUT must be 1 to {MAX_TIMEOUT_SECONDS} seconds"))?;
    Ok(Some(Duration::from_secs(seconds)))
}

fn list_resources(session: &mut Session, frontend: &mut dyn Frontend) -> Result<String, Fault> {
    let mut listed = session.list("resources/list", "resources", frontend)?;
    match session.list("resources/templates/list", "resourceTemplates", frontend) {
        Err(Fault::Refused(..)) => {}
        templates => listed.extend(templates?),
    }
    Ok(content::lines(&listed, content::listing))
}

/// Continues a sentence that starts with the server.
fn explain(fault: &Fault, session: &Session) -> String {
    let cause = match fault {
        Fault::Cancelled => return "was interrupted".into(),
        Fault::Expired => return "keeps forgetting its session; restart it".into(),
        Fault::Refused(cause, _) | Fault::Failed(cause) => return cause.clone(),
        Fault::Gone(cause) => cause.clone(),
        Fault::TimedOut => {
            let seconds = (session.timeout + Duration::from_millis(500)).as_secs();
            format!("did not answer in {seconds} s (RSAGENT_MCP_TIMEOUT allows more)")
        }
    };
    match session.transport.log() {
        "" => cause,
        log => format!("{cause}. Its last output:\n{log}"),
    }
}

fn contents(session: &Session) -> String {
    let resources = if session.offers("resources") { ", resources" } else { "" };
    let tools = text::counted(session.tools.len(), "tool");
    format!("{tools}, {}{resources}", text::counted(session.prompts.len(), "prompt"))
}
