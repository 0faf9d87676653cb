//! Starting, listing and resuming conversations, and switching between those that are open.

use serde_json::{Value, json};

use super::{Agent, Choices};
use crate::event::{Event, Frontend};
use crate::gate::Mode;
use crate::memory::{self, Folder, Listing, Log};

const MAX_LISTED: usize = 50;
/// Past this, the conversation unused for longest is closed.
const MAX_PARKED: usize = 32;

impl Agent {
    pub fn conversation_id(&self) -> String {
        self.conversation.log.id()
    }

    pub fn given_title(&self) -> Option<&str> {
        self.conversation.settings["title"].as_str()
    }

    /// The one that the user gave, else its first words.
    pub fn title(&self) -> String {
        let first_words = self.conversation.tasks.first().map(|(_, title)| &**title);
        self.given_title().or(first_words).unwrap_or_default().into()
    }

    /// The mode in which a conversation with these settings goes on: its own, unless that allows more than
    /// the mode in which a new one starts.
    pub fn resumed_mode(&self, settings: &Value) -> Mode {
        let ceiling = self.workspace.first_choices.mode;
        let stored = settings["mode"].as_str().and_then(Mode::named).unwrap_or(ceiling);
        let strictest_first = [Mode::Plan, Mode::Ask];
        strictest_first.into_iter().find(|mode| [stored, ceiling].contains(mode)).unwrap_or(stored)
    }

    /// The user's choice for the current conversation.
    pub fn set_mode(&mut self, mode: Mode) {
        self.gate().set_mode(mode);
        self.note_choices();
    }

    pub fn task_count(&self) -> usize {
        self.conversation.tasks.len()
    }

    /// `None` under `--no-memory`.
    pub fn memory_folder(&self) -> Option<&Folder> {
        self.workspace.memory.folder.as_ref()
    }

    fn listings(&self) -> impl Iterator<Item = Listing> {
        self.memory_folder().into_iter().flat_map(Folder::listings)
    }

    /// The stored conversations, newest first.
    pub fn conversations(&self) -> Vec<Listing> {
        self.listings().filter(|listing| !listing.title.is_empty()).take(MAX_LISTED).collect()
    }

    /// The user's latest conversation: the one that `--continue` takes up.
    pub fn main_conversation(&self) -> Option<String> {
        self.listings().find(Listing::is_main).map(|listing| listing.id)
    }

    /// Shows the whole conversation again.
    pub fn replay(&self, frontend: &mut dyn Frontend) {
        memory::view::replay(&mut self.conversation.log.entries(), frontend);
    }

    /// Logs the choices that the gate, the router and the connection hold for the current conversation.
    pub(super) fn note_choices(&mut self) {
        let Self { workspace, conversation, .. } = self;
        conversation.set("mode", workspace.gate.mode().name().into());
        let (name, profile) = (workspace.router.forced(), &workspace.profiles.current);
        conversation
            .set("model", json!({"name": name, "profile": profile, "settings": workspace.model_settings}));
    }

    /// Makes `--continue` take up the current conversation as it stands, even if nothing has been said.
    pub fn keep(&mut self) {
        self.note_choices();
        self.conversation.record(json!({"set": {"origin": "user"}}));
        self.conversation.log.keep();
    }

    /// Makes the conversation with this id the current one, which is empty if there is no such log yet.
    /// The one before stays open, with its jobs and grants.
    pub fn open(&mut self, id: &str, frontend: &mut dyn Frontend) {
        if id == self.conversation_id() && !self.conversation.log.is_outdated() {
            return;
        }
        let left_with =
            Choices { mode: self.mode(), model: self.workspace.router.forced().map(String::from) };
        let parked = self.parked.extract_if(.., |(open, _)| open.log.id() == id).next();
        let (next, choices) = parked.filter(|(open, _)| !open.log.is_outdated()).unzip();
        let next = next.unwrap_or_else(|| {
            self.workspace.load_conversation(Log::open(self.memory_folder().cloned(), id), frontend)
        });
        let previous = std::mem::replace(&mut self.conversation, next);
        if previous.log.id() != id {
            self.parked.push((previous, left_with));
        }
        self.parked.drain(..self.parked.len().saturating_sub(MAX_PARKED));
        let Choices { mode, model } = choices.unwrap_or_else(|| self.stored_choices(frontend));
        self.gate().set_mode(mode);
        self.workspace.router.force(model);
    }

    /// Those of a conversation that has just been read. Says what is not as it was left.
    fn stored_choices(&mut self, frontend: &mut dyn Frontend) -> Choices {
        let (stored, behaviour) = (self.conversation.settings.clone(), &self.workspace.behaviour);
        let Choices { mut mode, mut model } = self.workspace.first_choices.clone();
        let mut warn =
            |news: String| frontend.show(Event::Warning(&format!("this conversation was left {news}")));
        if !behaviour.has_typed_mode {
            mode = self.resumed_mode(&stored);
            if let Some(left_in) = stored["mode"].as_str().filter(|name| *name != mode.name()) {
                warn(format!("in {left_in} mode, and goes on in {} mode", mode.name()));
            }
        }
        let (left, now) = (&stored["model"], &self.workspace.model_settings);
        // Settings that name another server or model than last time say what the user wants now.
        let is_as_before = |key: &str| now[key].is_null() || now[key] == left["settings"][key];
        let goes_on = left.is_object() && ["host", "profile", "model"].into_iter().all(is_as_before);
        match left["name"].as_str() {
            Some(name) if model.as_deref() == Some(name) => {}
            Some(name) if goes_on => {
                frontend.show(Event::Notice(&format!("This conversation goes on with {name}.")))
            }
            Some(name) => warn(format!("with {name}, and goes on with the model that is set now")),
            None => {}
        }
        if goes_on {
            model = left["name"].as_str().map(String::from);
            if let Some(profile) = left["profile"].as_str()
                && self.workspace.profiles.current.as_deref() != Some(profile)
                && let Err(problem) = self.use_profile(profile, frontend)
            {
                frontend.show(Event::Warning(&format!("cannot go on with the profile {profile}: {problem}")));
                model = self.workspace.first_choices.model.clone();
            }
        }
        Choices { mode, model }
    }

    /// Goes back to the conversation whose id starts so. Without one it is the user's latest, else a script's.
    pub fn resume(&mut self, start: Option<&str>, frontend: &mut dyn Frontend) -> Result<(), String> {
        let mut ids = self.memory_folder().map(Folder::ids).unwrap_or_default();
        let id = match start {
            None => self.main_conversation().or(ids.into_iter().next()).unwrap_or(self.conversation_id()),
            Some(id) if id == self.conversation_id() || ids.iter().any(|known| known == id) => id.into(),
            Some(start) => {
                ids.retain(|id| id.starts_with(start));
                match &ids[..] {
                    [id] => id.clone(),
                    [] => return Err(format!("there is no conversation {start}; --resume alone lists them")),
                    _ => {
                        return Err(format!("several conversations start with {start}; give more of the id"));
                    }
                }
            }
        };
        self.open(&id, frontend);
        Ok(())
    }

    /// Ends the jobs and grants of every conversation but the current one.
    pub fn close_others(&mut self) {
        self.parked.clear();
    }

    /// Goes on in a new conversation that starts with these entries. The mode and the model stay.
    pub(super) fn start_with(&mut self, entries: Vec<Value>) {
        self.conversation = self.workspace.new_conversation();
        self.close_others();
        entries.into_iter().for_each(|entry| self.conversation.record(entry));
        self.conversation.answer_open_calls();
    }

    /// `/clear` and `--fresh`: a new conversation that is not told the summary. Instructions stay.
    pub fn start_clean(&mut self) {
        let instructions = self.conversation.instructions.iter().map(|text| json!({"instruction": text}));
        self.start_with(instructions.collect());
        self.conversation.set("clean", true.into());
        if !self.workspace.behaviour.is_one_shot {
            self.keep();
        }
    }
}
