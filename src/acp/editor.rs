//! The front end of one session: events become updates, and approvals become the editor's questions.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::wire::{self, Wire};
use crate::event::{Approval, Consent, Event, FileAction, Frontend};
use crate::gate::Effect;
use crate::message::Ending;
use crate::text::{self, diff::FileDiff};
use crate::{os, tools};

const MAX_TITLE_BYTES: usize = 200;

#[derive(Default)]
pub struct Editor {
    wire: Wire,
    /// The editor's `clientCapabilities`.
    abilities: Value,
    root: PathBuf,
    /// Empty until the editor knows the session. Its warnings wait until then.
    session: String,
    held_warnings: Vec<String>,
    /// Each tool's name and effect.
    effects: Vec<(String, Effect)>,
    call: Option<Call>,
    /// The last whole text shown, so that the answer is not shown twice.
    said: String,
    /// The last update was a piece of a message, which the next message must not run into.
    is_in_message: bool,
    /// The events come from the log, which has a change as a unified diff and not as two whole texts.
    pub is_replaying: bool,
}

/// The call that is running.
struct Call {
    /// Models reuse their ids, and an editor would then change the earlier call.
    id: String,
    model_id: String,
    title: String,
    /// What it did to files.
    diffs: Vec<Value>,
    locations: Vec<Value>,
}

impl Editor {
    pub fn new(wire: Wire, abilities: Value, root: PathBuf) -> Self {
        Self { wire, abilities, root, ..Self::default() }
    }

    /// From now on the editor knows the session.
    pub fn introduce(&mut self, session: &str) {
        self.session = session.into();
        for warning in std::mem::take(&mut self.held_warnings) {
            self.warn(&warning);
        }
    }

    pub fn begin_turn(&mut self, tools: Vec<(tools::Entry, bool)>) {
        self.effects = tools.into_iter().map(|(tool, _)| (tool.name, tool.effect)).collect();
        (self.said, self.is_in_message) = (String::new(), false);
    }

    pub fn update(&mut self, kind: &str, fields: Value) {
        wire::update(&self.session, kind, fields);
        self.is_in_message = kind == "agent_message_chunk";
    }

    pub fn chunk(&mut self, kind: &str, text: &str) {
        self.update(kind, json!({"content": {"type": "text", "text": text}}));
    }

    /// A whole message, in Markdown.
    pub fn say(&mut self, text: &str) {
        self.end_message();
        self.chunk("agent_message_chunk", text);
    }

    fn end_message(&mut self) {
        if self.is_in_message {
            self.chunk("agent_message_chunk", "\n\n");
            self.is_in_message = false;
        }
    }

    pub fn warn(&mut self, warning: &str) {
        if self.session.is_empty() {
            self.held_warnings.push(warning.into());
        } else if !self.notice("warning", warning) {
            self.say(&as_code("", &format!("warning: {warning}")));
            self.end_message();
        }
    }

    /// False when the editor has no place for notices.
    fn notice(&mut self, severity: &str, text: &str) -> bool {
        let has_place = self.abilities["session"]["notices"].is_object() && !self.session.is_empty();
        if has_place && !text.is_empty() {
            let notice = json!({"severity": severity, "title": text::visible(text)});
            wire::update(&self.session, "notice", notice);
        }
        has_place
    }

    fn begin_call(&mut self, model_id: &str, name: &str, arguments: &str) {
        let input: Value = serde_json::from_str(arguments).unwrap_or_default();
        let kind = match self.effects.iter().find(|(tool, _)| tool == name).map(|(_, effect)| effect) {
            Some(Effect::Reads) if input["pattern"].is_string() => "search",
            Some(Effect::Reads) => "read",
            Some(Effect::ChangesFiles) => "edit",
            Some(Effect::RunsProgram) => "execute",
            Some(Effect::UsesNetwork) => "fetch",
            _ => "other",
        };
        let subject = ["cmd", "pattern", "path"].iter().find_map(|key| input[key].as_str());
        let subject = subject.or_else(|| input.as_object()?.values().find_map(Value::as_str));
        let title = title(&format!("{name} {}", subject.unwrap_or_default()));
        let line = input["start_line"].as_u64().and_then(|line| u32::try_from(line).ok());
        let location = input["path"].as_str().map(|path| json!({"path": self.absolute(path), "line": line}));
        let id = new_id();
        let call = json!({
            "toolCallId": id, "title": title, "name": name, "kind": kind, "status": "in_progress",
            "locations": location.as_slice(), "rawInput": input,
        });
        self.update("tool_call", call);
        self.call =
            Some(Call { id, model_id: model_id.into(), title, diffs: Vec::new(), locations: Vec::new() });
    }

    fn file_changed(&mut self, call_id: &str, path: &str, action: FileAction, diff: Option<&FileDiff>) {
        let diffs = diff.map(|diff| self.diff(diff, action == FileAction::Created)).unwrap_or_default();
        let location = json!({"path": self.absolute(path)});
        let Some(call) = self.call.as_mut().filter(|call| call.model_id == call_id) else { return };
        call.diffs.extend(diffs);
        call.locations.push(location);
        let kind = match action {
            FileAction::Deleted => "delete",
            FileAction::Renamed => "move",
            _ => return,
        };
        // A command's changes come without a diff, and it stays a command.
        if call.locations.len() == 1 && diff.is_some() {
            wire::update(&self.session, "tool_call_update", json!({"toolCallId": call.id, "kind": kind}));
        }
    }

    fn end_call(&mut self, text: &str, ending: Ending) {
        let Some(Call { id, title, mut diffs, locations, .. }) = self.call.take() else { return };
        diffs.push(content(text));
        let status = if ending.is_success() { "completed" } else { "failed" };
        let mut fields = json!({"toolCallId": id, "title": title, "status": status, "content": diffs});
        if !locations.is_empty() {
            fields["locations"] = locations.into();
        }
        self.update("tool_call_update", fields);
    }

    fn absolute(&self, path: &str) -> String {
        self.root.join(path).to_string_lossy().into()
    }

    /// The two texts, and the note on what they do not show.
    fn diff(&self, diff: &FileDiff, is_new: bool) -> Vec<Value> {
        let old = if is_new { None } else { Some(&diff.old) };
        let texts =
            json!({"type": "diff", "path": self.absolute(&diff.path), "oldText": old, "newText": diff.new});
        let mut items = if diff.old == diff.new { Vec::new() } else { vec![texts] };
        if !diff.note.is_empty() {
            items.push(content(&diff.note));
        }
        items
    }
}

impl Frontend for Editor {
    fn show(&mut self, event: Event) {
        match event {
            Event::Prompt { text, .. } => {
                self.said.clear();
                self.chunk("user_message_chunk", text);
            }
            Event::Step { .. } => self.end_message(),
            Event::Diff(diff) if self.is_replaying => {
                self.call.iter_mut().for_each(|call| call.diffs.push(content(diff)))
            }
            Event::Error(text) if self.is_replaying => {
                self.end_call(text, Ending::Cancelled);
                self.say(&as_code("", text));
            }
            Event::Plan(steps) => {
                self.update("plan", json!({"entries": steps.lines().map(plan_entry).collect::<Value>()}))
            }
            Event::Delta(piece) => self.chunk("agent_message_chunk", piece),
            Event::Reasoning(piece) => self.chunk("agent_thought_chunk", piece),
            Event::Thought { text, streamed } => {
                if !streamed {
                    self.say(text);
                }
                self.said = text.into();
            }
            Event::Done { answer } if !answer.contains(&self.said) || self.said.is_empty() => {
                self.say(answer)
            }
            Event::Notice(text) if !self.notice("info", text) => eprintln!("{}", text::visible(text)),
            Event::Outcome(text) if !self.notice("info", text) => self.say(&as_code("", text)),
            Event::Warning(text) | Event::Danger(text) => self.warn(text),
            Event::Call { id, name, arguments } => self.begin_call(id, name, arguments),
            Event::FileChanged { call_id, path, action, diff } => {
                self.file_changed(call_id, path, action, diff)
            }
            Event::Result { text, ending, .. } => self.end_call(text, ending),
            _ => {}
        }
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        if !self.can_ask() {
            return Consent::NobodyToAsk;
        }
        let mut shown = vec![content(approval.summary)];
        for diff in approval.diffs {
            shown.extend(self.diff(diff, !self.root.join(&diff.path).exists()));
        }
        let running = self.call.as_ref().filter(|call| call.model_id == approval.call_id);
        let (is_own, id) = running.map_or_else(|| (true, new_id()), |call| (false, call.id.clone()));
        let call = json!({"toolCallId": id, "title": title(approval.summary), "status": "pending", "content": shown});
        // A question that belongs to no call of the model's gets a call of its own.
        if is_own {
            self.update("tool_call", call.clone());
        }
        let option = |kind: &str, name: &str| json!({"optionId": kind, "name": name, "kind": kind});
        let mut options = vec![option("allow_once", "Allow")];
        options.extend(
            approval.always.map(|scope| option("allow_always", &format!("Always allow {}", title(scope)))),
        );
        options.push(option("reject_once", "Reject"));
        let question = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let answer = self.wire.ask("session/request_permission", question).unwrap_or_default();
        let is_cancelled = answer["outcome"]["outcome"] == "cancelled";
        if is_cancelled {
            os::cancel::request();
        }
        let status_if_allowed = if is_own { "completed" } else { "in_progress" };
        let chosen = if is_cancelled { None } else { answer["outcome"]["optionId"].as_str() };
        let (consent, status) = match chosen {
            Some("allow_once") => (Consent::Yes, status_if_allowed),
            Some("allow_always") if approval.always.is_some() => (Consent::Always, status_if_allowed),
            _ => (Consent::No(String::new()), "failed"),
        };
        self.update("tool_call_update", json!({"toolCallId": id, "status": status}));
        consent
    }

    fn can_ask(&self) -> bool {
        !self.session.is_empty()
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.abilities["elicitation"]["form"].as_object()?;
        let form = json!({"type": "object", "properties": {"answer": {"type": "string"}}});
        let params =
            json!({"sessionId": self.session, "mode": "form", "message": question, "requestedSchema": form});
        let answer =
            self.wire.ask("elicitation/create", params).filter(|answer| answer["action"] == "accept")?;
        Some(answer["content"]["answer"].as_str().unwrap_or_default().into())
    }
}

fn plan_entry(line: &str) -> Value {
    let (mark, step) = line.split_once("] ").unwrap_or_default();
    let status = match mark {
        "[x" => "completed",
        "[>" => "in_progress",
        _ => "pending",
    };
    json!({"content": text::visible(step), "priority": "medium", "status": status})
}

fn new_id() -> String {
    format!("{:016x}", os::random())
}

fn title(text: &str) -> String {
    text::shorten(&text::visible(text.trim()).replace('\n', " "), MAX_TITLE_BYTES).into()
}

fn content(text: &str) -> Value {
    json!({"type": "content", "content": {"type": "text", "text": as_code("", text)}})
}

/// Editors read Markdown, in which a file's or a server's text could hide words or load a picture.
pub fn as_code(language: &str, text: &str) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text::visible(&text.trim_end().replace("\r\n", "\n")))
}
