//! The Agent Client Protocol, version 1: an editor starts us, and talks JSON-RPC on stdin and stdout.

mod editor;
mod options;
mod prompt;
mod session;
mod wire;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent;
use crate::event::{Event, Frontend, Showing, Silent};
use crate::formats::time::DateTime;
use crate::memory::{self, Folder, Listing, Memory};
use session::Session;
use wire::{Error, INVALID_PARAMS, METHOD_NOT_FOUND, NOT_FOUND, Wire};

const PROTOCOL_VERSION: u32 = 1;
/// Each may hold shells and MCP servers. Past this, the one unused for longest is closed.
const MAX_SESSIONS: usize = 32;
const MAX_LISTED: usize = 200;

/// The settings for a working folder, which may have a settings file of its own.
pub type Configure<'a> = &'a dyn Fn(&Path, &mut dyn Frontend) -> Result<agent::Settings, String>;

struct Server<'a> {
    wire: Wire,
    configure: Configure<'a>,
    /// The editor's `clientCapabilities`.
    abilities: Value,
    /// The one in use is the last.
    sessions: Vec<Session>,
}

/// Serves until the editor goes away. Every conversation's children are then ended.
pub fn serve(configure: Configure) {
    let mut server = Server { wire: Wire::open(), configure, abilities: Value::Null, sessions: Vec::new() };
    while let Some(request) = server.wire.next_request() {
        let outcome = server.answer(request["method"].as_str().unwrap_or_default(), &request["params"]);
        wire::reply(&request["id"], outcome);
        if let Some(session) = server.sessions.last_mut() {
            session.after_reply(&server.wire);
        }
    }
}

impl Server<'_> {
    fn answer(&mut self, method: &str, params: &Value) -> Result<Value, Error> {
        match method {
            "initialize" => {
                self.abilities = params["clientCapabilities"].clone();
                Ok(introduction())
            }
            "session/new" => self.open(params, None),
            "session/load" => self.open(params, Some(text(params, "sessionId")?)),
            "session/list" => self.list(params),
            "session/close" => {
                self.session(params)?;
                self.sessions.pop();
                Ok(json!({}))
            }
            "session/prompt" => {
                let session = self.session(params)?;
                let (before, outcome) = (options::all(session), session.prompt(&params["prompt"]));
                options::tell_changes(session, &before);
                outcome
            }
            "session/set_config_option" => {
                let session = self.session(params)?;
                options::set(session, text(params, "configId")?, text(params, "value")?)?;
                Ok(json!({"configOptions": options::all(session)}))
            }
            "session/set_mode" => {
                options::set(self.session(params)?, options::MODE, text(params, "modeId")?)?;
                Ok(json!({}))
            }
            _ => Err(Error(METHOD_NOT_FOUND, format!("rsagent has no method {method}"))),
        }
    }

    /// A new session, or the stored conversation `id`.
    fn open(&mut self, params: &Value, id: Option<&str>) -> Result<Value, Error> {
        let root = enter(text(params, "cwd")?.as_ref())?;
        let stored = || self.memory(&root).ok().flatten().map(|folder| folder.ids()).unwrap_or_default();
        let is_stored = |id: &str| stored().iter().any(|known| known == id);
        if let Some(id) = id.filter(|id| !is_stored(id)) {
            return Err(Error(NOT_FOUND, format!("there is no conversation {id} in {}", root.display())));
        }
        self.sessions.retain(|session| Some(session.id.as_str()) != id);
        let mut editor = editor::Editor::new(self.wire.clone(), self.abilities.clone(), root.clone());
        let mut settings = (self.configure)(&root, &mut editor)?;
        settings.mcp.tables.push(session::mcp_servers(&params["mcpServers"]));
        let mut session = Session::new(settings, editor)?;
        self.make_way_for(&mut session);
        session.start(id);
        options::list_models(&mut session);
        if self.sessions.len() == MAX_SESSIONS {
            self.sessions.remove(0);
        }
        let mut opened = json!({"configOptions": options::all(&session), "modes": options::modes(&session)});
        if id.is_none() {
            opened["sessionId"] = session.id.as_str().into();
        }
        self.sessions.push(session);
        Ok(opened)
    }

    /// Where the conversations in `root` are. It starts no server.
    fn memory(&self, root: &Path) -> Result<Option<Folder>, String> {
        let settings = (self.configure)(root, &mut Silent)?;
        let save = settings.gate.may_write();
        // Outside a session an editor has no place for a warning, but it logs this stream.
        let mut log = |event: Event| {
            if let Event::Warning(text) = event {
                eprintln!("{}", crate::text::visible(text));
            }
        };
        Ok(Memory::open(&memory::Settings { save, ..settings.memory }, &mut Showing(&mut log)).folder)
    }

    /// Conversations are kept with their folder, so with none named it is the latest one's.
    fn list(&self, params: &Value) -> Result<Value, Error> {
        let current = std::env::current_dir().unwrap_or_default();
        let folder = params["cwd"].as_str().map_or(current.as_path(), Path::new);
        let row = |stored: Listing| {
            let changed = format!("{}Z", DateTime::from_seconds(stored.changed).iso());
            json!({"sessionId": stored.id, "cwd": folder.to_string_lossy(), "title": stored.title, "updatedAt": changed})
        };
        let memory = self.memory(&enter(folder)?)?;
        let stored = memory.iter().flat_map(Folder::listings).filter(|stored| !stored.title.is_empty());
        Ok(json!({"sessions": stored.take(MAX_LISTED).map(row).collect::<Value>()}))
    }

    fn session(&mut self, params: &Value) -> Result<&mut Session, Error> {
        let id = text(params, "sessionId")?;
        let index = self.sessions.iter().position(|session| session.id == id);
        let index =
            index.ok_or_else(|| Error(NOT_FOUND, format!("the session {id} is not open; load it first")))?;
        enter(&self.sessions[index].root)?;
        let mut session = self.sessions.remove(index);
        self.make_way_for(&mut session);
        let last = self.sessions.len();
        self.sessions.push(session);
        Ok(&mut self.sessions[last])
    }

    fn make_way_for(&mut self, session: &mut Session) {
        for other in &mut self.sessions {
            other.agent.make_way_for(&mut session.agent);
        }
    }
}

fn introduction() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": {"name": "rsagent", "version": env!("CARGO_PKG_VERSION")},
        "authMethods": [],
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"list": {}, "close": {}},
        },
    })
}

fn text<'a>(params: &'a Value, key: &str) -> Result<&'a str, Error> {
    params[key].as_str().ok_or_else(|| Error(INVALID_PARAMS, format!("{key} must be a text")))
}

/// Makes `folder` the working folder, from which relative settings and MCP servers start.
fn enter(folder: &Path) -> Result<PathBuf, Error> {
    if !folder.is_absolute() {
        return Err(Error(INVALID_PARAMS, "cwd must be an absolute path".into()));
    }
    let entered = std::env::set_current_dir(folder).and_then(|()| crate::os::fs::resolve(folder));
    entered.map_err(|error| Error(INVALID_PARAMS, format!("cannot open {}: {error}", folder.display())))
}
