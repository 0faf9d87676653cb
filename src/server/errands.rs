//! The slash commands, for a client; the tasks' changes; and the terminal's conversations.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::agent::commands::back::{self, Direction};
use crate::agent::commands::{self, Reply};
use crate::event::{Approval, Consent, Event, Frontend};
use crate::gate::{ChangedFile, Tasks};
use crate::text;

const MAX_TASKS: usize = 50;
const MAX_FILES: usize = 200;
const MAX_DIFF_BYTES: usize = 1 << 20;

/// A short job of the main thread in one session's conversation, which has one answer.
pub enum Errand {
    Command(String),
    ListTasks,
    /// Of the task with this id, or of the one that `Undo` would take back.
    Diff(Option<u64>),
    Undo {
        task: Option<u64>,
        is_forced: bool,
        direction: Direction,
    },
    ListStored,
    Resume(String),
}

/// An errand has one answer, so its warnings go with that, and its question becomes a refusal.
#[derive(Default)]
struct Remarks {
    warnings: String,
    question: Option<String>,
}

impl Frontend for Remarks {
    fn show(&mut self, event: Event) {
        if let Event::Warning(text) = event {
            self.warnings += &format!("{text}\n");
        }
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let facts = approval.summary.rsplit_once('\n').map_or(approval.summary, |(facts, _question)| facts);
        self.question = Some(format!("Nothing was changed. {facts}\nAdd --force to go ahead."));
        Consent::No(String::new())
    }

    /// A mere no would undo a part of the task.
    fn cancelled(&self) -> bool {
        self.question.is_some() || crate::os::cancel::requested()
    }
}

/// Also gives whether the conversation has changed.
pub fn run(errand: Errand, agent: &mut Agent) -> Result<(Value, bool), String> {
    let (current, mut remarks) = (agent.conversation_id(), Remarks::default());
    let meant = |task: Option<u64>| task.map_or(Tasks::Latest(Some(&current)), Tasks::One);
    let outcome = match errand {
        Errand::Command(line) => {
            commands::run(agent, &line, &[], &mut remarks).unwrap_or(Ok(Reply::Send(line)))
        }
        Errand::ListTasks => return Ok((list_tasks(agent)?, false)),
        Errand::Diff(task) => back::changes(agent, meant(task)).map(Reply::Diff),
        Errand::Undo { task, is_forced, direction } => {
            back::cross(agent, meant(task), direction, is_forced, &mut remarks)
        }
        Errand::ListStored => {
            let stored =
                agent.conversations().into_iter().filter(|listing| listing.settings["tab"].is_null());
            let rows = stored.map(
                |it| json!({"id": it.id, "title": it.title, "used": it.changed, "current": it.id == current}),
            );
            return Ok((rows.collect(), false));
        }
        Errand::Resume(id) => {
            agent.resume(Some(&id), &mut remarks)?;
            return Ok((json!({"id": agent.conversation_id()}), true));
        }
    };
    let reply = remarks.question.map_or(outcome, Err)?;
    let has_changed = matches!(reply, Reply::Done(_));
    let answer = match reply {
        Reply::Send(message) => json!({"send": message}),
        Reply::Diff(whole) => json!({"diff": text::visible(&text::clip_middle(&whole, MAX_DIFF_BYTES))}),
        reply => json!({"report": text::visible(&(remarks.warnings + &reply.text())), "logged": has_changed}),
    };
    Ok((answer, has_changed))
}

fn list_tasks(agent: &mut Agent) -> Result<Value, String> {
    let file = |file: &ChangedFile| {
        let from = file.from.as_deref().map(text::visible);
        json!({"path": text::visible(&file.path), "action": file.action.name(), "from": from})
    };
    let mut rows = Vec::new();
    for task in agent.gate().past_tasks(None)?.iter().rev().take(MAX_TASKS) {
        let files: Value = task.files.iter().take(MAX_FILES).map(file).collect();
        // A text, since JavaScript would round the number.
        let (id, title, count) = (task.id.to_string(), &task.title, task.files.len());
        rows.push(
            json!({"id": id, "title": title, "undone": task.is_undone, "count": count, "files": files}),
        );
    }
    Ok(rows.into())
}
