//! What the connections know of each session without asking the agent, which is busy during a task.
//! A named session is the conversation with that id. Its title and its tab are settings in its log.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::memory::{self, Folder, Log};

/// Past this the least recently used is no longer listed. Its log stays, and its name reopens it.
const MAX_SESSIONS: usize = 200;

#[derive(Default)]
pub struct Session {
    /// Empty for the main one, which the terminal shares.
    pub name: String,
    pub id: String,
    pub title: String,
    /// When its tab was opened, in the order of tabs; 0 when it has none.
    pub opened: u64,
    /// In seconds since 1970.
    pub used: i64,
    /// The name of its mode, as the agent last gave it. It is only shown.
    pub mode: &'static str,
    /// What its last task of this run has spent.
    pub status: String,
}

#[derive(Default)]
pub struct Sessions {
    folder: Option<Folder>,
    /// What a new session shows as its mode.
    first_mode: &'static str,
    /// The main one, then the others with the most recently used first.
    list: Vec<Session>,
}

impl Sessions {
    /// The agent's current conversation becomes the main one.
    pub fn load(agent: &Agent) -> Self {
        let (folder, id) = (agent.memory_folder().cloned(), agent.conversation_id());
        let title = agent.given_title().unwrap_or_default().into();
        let mut list = vec![Session { id, title, mode: agent.mode().name(), ..Session::default() }];
        for listing in folder.iter().flat_map(Folder::listings) {
            let Some(opened) = listing.settings["tab"].as_u64() else { continue };
            if list.len() < MAX_SESSIONS && (opened > 0 || !listing.title.is_empty()) {
                let (name, mode) = (listing.id.clone(), agent.resumed_mode(&listing.settings).name());
                let (id, title, used) = (listing.id, listing.title, listing.changed);
                list.push(Session { name, id, title, opened, used, mode, status: String::new() });
            }
        }
        Self { folder, first_mode: agent.resumed_mode(&Value::Null).name(), list }
    }

    /// Of the session's conversation.
    pub fn id<'a>(&'a self, name: &'a str) -> &'a str {
        self.list.iter().find(|session| session.name == name).map_or(name, |session| &session.id)
    }

    /// Of the session whose conversation has this id.
    pub fn name(&self, id: &str) -> Option<String> {
        self.list.iter().rfind(|session| session.id == id).map(|session| session.name.clone())
    }

    pub fn log(&self, name: &str) -> Log {
        Log::open(self.folder.clone(), self.id(name))
    }

    /// The session, which is added if need be.
    pub fn get(&mut self, name: &str) -> &mut Session {
        if let Some(index) = self.list.iter().position(|session| session.name == name) {
            return &mut self.list[index];
        }
        self.label(name, "tab", 0.into());
        self.list.truncate(MAX_SESSIONS - 1);
        let session =
            Session { name: name.into(), id: name.into(), mode: self.first_mode, ..Session::default() };
        self.list.insert(1, session);
        &mut self.list[1]
    }

    pub fn rename(&mut self, name: &str, title: &str) {
        self.get(name).title = memory::title_of(title);
        self.label(name, "title", memory::title_of(title).into());
    }

    pub fn set_tab(&mut self, name: &str, is_open: bool) {
        let session = self.get(name);
        if !name.is_empty() && is_open != (session.opened > 0) {
            let now = std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(1, |time| time.as_millis() as u64);
            let opened = if is_open { now } else { 0 };
            session.opened = opened;
            self.label(name, "tab", opened.into());
        }
    }

    /// A failure loses only a title or a tab, and the next task reports its cause.
    fn label(&self, name: &str, key: &str, value: Value) {
        if let Some(folder) = self.folder.as_ref().filter(|folder| folder.may_save) {
            let _ = folder.label(self.id(name), key, value);
        }
    }

    /// All of them, or those that have a tab. `last` gives the id of a session's newest frame.
    pub fn rows(&self, only_open: bool, last: &dyn Fn(&str) -> u64) -> Value {
        let is_listed = |session: &&Session| {
            session.name.is_empty() || session.opened > 0 || !(only_open || session.title.is_empty())
        };
        let row = |Session { name, title, opened, used, mode, status, .. }: &Session| {
            json!({
                "session": name, "title": title, "opened": opened, "used": used, "last": last(name),
                "mode": mode, "status": status,
            })
        };
        self.list.iter().filter(is_listed).map(row).collect()
    }
}
