//! All that belongs to one conversation. What must outlast a restart changes only through `record`, which
//! logs an entry and applies it, so that reading the log again gives the same conversation.

use serde_json::{Value, json};

use super::budget::{self, Budget};
use super::{Attachment, Protocol};
use crate::event::{Event, Frontend};
use crate::formats::json::{items, text_of};
use crate::memory::{self, Log};
use crate::message::{Ending, Message, NOTE, Role, Work};
use crate::tools::{self, AgentRequest};

/// Comes before the user's words when something else does.
pub const TASK_LABEL: &str = "Task: ";

const STOPPED: &str =
    "[That request was stopped before it was done. It is dropped, unless the user asks again.]";
const FAILED: &str = "[That request failed. It is dropped, unless the user asks again.]";
const WITHDRAWN: &str = "[Left out, since the server did not take it.]";

/// What a request starts with.
/// Built again only when something that it depends on changes, so that the server's cache holds.
#[derive(Default)]
pub struct Frame {
    /// The system message and the text protocol's worked examples, which are the same in every project.
    /// Then the briefing, which is not.
    pub opening: Vec<Message>,
    /// Empty in text mode.
    pub tools: Vec<Value>,
    /// Describe the enabled groups that are not among `tools`. They go into the newest message.
    pub announcements: Vec<String>,
    pub estimate: usize,
    pub built_from: String,
}

#[derive(Default)]
pub struct Conversation {
    pub log: Log,
    /// As the model is sent them, without the frame.
    pub messages: Vec<Message>,
    /// The index of the latest task's message, and the user's own words in it.
    pub task: Option<(usize, String)>,
    /// The ledger's id and the title of each task.
    pub tasks: Vec<(u64, String)>,
    /// All that the user has asked, word for word.
    pub requests: Vec<String>,
    /// The user's words in the message that comes next, and whether they open a task.
    next_words: Option<(String, bool)>,
    /// The ids of the calls that have no result yet.
    open_calls: Vec<String>,
    /// What goes along with the next task.
    pub attachments: Vec<Attachment>,
    pub instructions: Vec<String>,
    /// The enabled groups, oldest first.
    pub groups: Vec<String>,
    /// The lessons and the items of the summary that came from here.
    pub learnt: Vec<String>,
    /// Some of its steps are no longer in view.
    pub compacted: bool,
    /// The last value of each `set` entry.
    pub settings: Value,
    /// What the tools of the latest task did.
    pub last_work: Vec<Work>,
    /// Calls of this model's that could not be read.
    pub malformed_calls: usize,
    pub budget: Budget,
    pub model: String,

    // The rest ends with the process.
    /// Files seen, terminals, trusted addresses and "always" grants.
    pub tools: tools::State,
    pub protocol: Protocol,
    /// What the solver's last task changed.
    pub recent_files: Vec<String>,
    pub capabilities: crate::llm::Capabilities,
    pub frame: Frame,
}

impl Conversation {
    pub fn load(log: Log, window: Option<usize>, frontend: &mut dyn Frontend) -> Self {
        let mut conversation = Self { log: log.clone(), settings: json!({}), ..Self::default() };
        let mut damaged = 0;
        for entry in log.entries() {
            damaged += usize::from(entry.is_null());
            conversation.apply(&entry);
        }
        if damaged > 0 {
            let lines = crate::text::counted(damaged, "damaged line");
            let warning = format!("The log of conversation {} has {lines}, skipped.", log.id());
            frontend.show(Event::Warning(&warning));
        }
        conversation.answer_open_calls();
        let state = &conversation.settings["state"];
        conversation.budget = Budget::restore(window, &state["budget"]);
        conversation.malformed_calls = state["malformed_calls"].as_u64().unwrap_or(0) as usize;
        let did = |work: &Work| items(&state["work"]).contains(&work.name().into());
        conversation.last_work = Work::ALL.into_iter().filter(did).collect();
        conversation
    }

    pub fn record(&mut self, entry: Value) {
        self.log.append(&entry);
        self.apply(&entry);
    }

    /// Records a setting, unless it already has that value.
    pub fn set(&mut self, key: &str, value: Value) {
        if self.settings[key] != value {
            self.record(json!({"set": {key: value}}));
        }
    }

    /// `None` for an entry that changes nothing: one that is only shown, is damaged, or is a later release's.
    fn apply(&mut self, entry: &Value) -> Option<()> {
        let (kind, content) = entry.as_object()?.iter().next()?;
        let text = |value: &Value| text_of(value).to_owned();
        match kind.as_str() {
            "message" => self.add(Message::from_json(content)?),
            "hint" => self.messages.last_mut()?.text += text_of(content),
            "task" => {
                // A process that was killed left its task open.
                if let Some(mark) = self.ending_mark(false) {
                    self.add(mark);
                }
                let words = text(&content["words"]);
                let title = memory::title_of(content["typed"].as_str().unwrap_or(&words));
                self.tasks.push((content["id"].as_u64().unwrap_or(0), title));
                self.next_words = Some((words, true));
            }
            "steering" => self.next_words = Some((text(content), false)),
            "compaction" => {
                self.messages = items(&content["messages"]).iter().filter_map(Message::from_json).collect();
                let index = content["task"].as_u64().map(|index| index as usize);
                let index = index.filter(|index| *index < self.messages.len());
                self.task = index.zip(self.task.take()).map(|(index, (_, words))| (index, words));
                self.open_calls.clear();
                self.compacted = true;
                if self.messages.is_empty() {
                    self.requests.clear();
                }
            }
            "attachment" => self
                .attachments
                .push(Attachment { name: text(&content["name"]), text: text(&content["text"]) }),
            "instruction" if !self.instructions.contains(&text(content)) => {
                self.instructions.push(text(content))
            }
            "group" => self.groups.push(text(content)),
            "learnt" => self.learnt.push(text(content)),
            "set" => {
                for (key, value) in content.as_object()? {
                    self.settings[key] = value.clone();
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Gives every call exactly one result and drops results without a call. Servers refuse anything else.
    fn add(&mut self, message: Message) {
        if message.role == Role::Tool {
            if let Some(index) = self.open_calls.iter().position(|id| *id == message.call_id) {
                self.open_calls.remove(index);
                self.messages.push(message);
            }
            return;
        }
        self.answer_open_calls();
        self.open_calls = message.calls.iter().map(|call| call.id.clone()).collect();
        match (message.ending, self.next_words.take()) {
            (Ending::Failed, _) => self.withdraw_unanswered(),
            // A compaction repeats the requests, and must not bring a stopped one back to life.
            (Ending::Cancelled, _) => {
                if let Some(request) = self.requests.last_mut() {
                    *request += &format!("\n{STOPPED}");
                }
            }
            (_, Some((words, opens_task))) => {
                self.tools.web.trust_addresses_in(&words);
                if opens_task {
                    self.task = Some((self.messages.len(), words.clone()));
                    self.attachments.clear();
                }
                self.requests.push(words);
            }
            _ => {}
        }
        self.messages.push(message);
    }

    pub fn answer_open_calls(&mut self) {
        let unknown =
            |id: String| Message::result(&id, "Interrupted; the outcome is unknown.", Ending::Cancelled);
        self.messages.extend(self.open_calls.drain(..).map(unknown));
    }

    /// As the model sees it, system message first.
    pub fn whole(&self) -> Vec<Message> {
        let mut all = vec![self.frame.opening.first().cloned().unwrap_or(Message::new(Role::System, ""))];
        all.extend(self.instructions.iter().map(|text| Message::new(Role::System, text)));
        all.extend_from_slice(&self.messages);
        all
    }

    /// Whether the model is told as little as can be: every word costs a small one time and room.
    pub fn is_terse(&self) -> bool {
        self.protocol.is_text() || self.budget.is_small()
    }

    pub fn estimate(&self) -> usize {
        self.frame.estimate + self.messages.iter().map(budget::estimate_message).sum::<usize>()
    }

    /// A small model is asked for its likeliest reply. Any other keeps its own settings.
    pub fn sampling(&self) -> Option<crate::llm::Sampling> {
        (self.protocol == Protocol::Solver).then(Default::default)
    }

    pub fn context_tokens(&self) -> usize {
        self.budget.tokens(self.estimate())
    }

    pub fn push(&mut self, message: Message) {
        self.record(json!({"message": message.to_json()}));
    }

    pub fn push_note(&mut self, note: &str) {
        self.push(Message::new(Role::User, format!("{NOTE}{note}")));
    }

    /// Adds to the newest message, which has not been sent yet.
    pub fn hint(&mut self, text: &str) {
        self.record(json!({"hint": format!("\n\n{text}")}));
    }

    /// Logs the messages as they now are, after some were replaced or shortened.
    pub fn note_compaction(&mut self) {
        let messages: Value = self.messages.iter().map(Message::to_json).collect();
        let task = self.task.as_ref().map(|(index, _)| *index);
        self.record(json!({"compaction": {"messages": messages, "task": task}}));
    }

    pub fn has_in_view(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text.contains(text))
    }

    /// The descriptions of enabled tools that the model has yet to be sent.
    pub fn unseen_announcements(&self) -> Vec<String> {
        self.frame.announcements.iter().filter(|tools| !self.has_in_view(tools)).cloned().collect()
    }

    pub fn enable_group(&mut self, group: &str) {
        if !self.groups.iter().any(|known| known == group) {
            self.record(json!({"group": group}));
        }
    }

    /// Does what the last call's tool has asked of the agent.
    pub fn grant_requests(&mut self, frontend: &mut dyn Frontend) {
        for request in std::mem::take(&mut self.tools.requests) {
            match request {
                AgentRequest::EnableGroup(group) => self.enable_group(&group),
                AgentRequest::SwitchModel(model) => self.model = model,
                AgentRequest::Plan(steps) => {
                    self.set("plan", steps.as_str().into());
                    frontend.show(Event::Plan(&steps));
                }
            }
        }
    }

    /// What stands in for a missing answer, so that its task cannot pass for a part of the next one.
    fn ending_mark(&self, failed: bool) -> Option<Message> {
        let last = self.messages.last()?;
        let is_answered = last.role == Role::Assistant && last.calls.is_empty();
        let (text, ending) = if failed { (FAILED, Ending::Failed) } else { (STOPPED, Ending::Cancelled) };
        (!is_answered).then(|| Message { ending, ..Message::new(Role::Assistant, text) })
    }

    /// Closes the task, and logs what it has taught us of the model.
    pub fn end_task(&mut self, failed: bool, work_done: &[Work]) {
        if let Some(mark) = self.ending_mark(failed) {
            self.push(mark);
        }
        self.last_work = Work::ALL.into_iter().filter(|work| work_done.contains(work)).collect();
        let work: Value = self.last_work.iter().map(|work| work.name()).collect();
        let (budget, malformed) = (self.budget.to_json(), self.malformed_calls);
        self.set("state", json!({"budget": budget, "malformed_calls": malformed, "work": work}));
    }

    /// What the server refused once, it would refuse in every later request.
    fn withdraw_unanswered(&mut self) {
        for message in self.messages.iter_mut().rev().take_while(|message| message.role != Role::Assistant) {
            self.requests.pop_if(|request| message.role == Role::User && message.text.contains(&**request));
            message.text = WITHDRAWN.into();
            message.images.clear();
        }
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| !message.images.is_empty())
    }

    /// Takes out the pictures that the user did not send with this task. False when there are none.
    pub fn drop_other_images(&mut self) -> bool {
        let (task, mut dropped) = (self.task.as_ref().map(|(index, _)| *index), false);
        for (index, message) in self.messages.iter_mut().enumerate() {
            if Some(index) != task && !std::mem::take(&mut message.images).is_empty() {
                message.text += "\n[The picture is left out: this model did not take it.]";
                dropped = true;
            }
        }
        if dropped {
            self.note_compaction();
        }
        dropped
    }
}
