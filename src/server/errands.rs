//! What the REPL's commands do, for a client: the tasks' changes, undo and redo, and the terminal's conversations.

use serde_json::{Value, json};

use super::hub::Hub;
use crate::agent::{Agent, Attachment};
use crate::event::{Event, Silent};
use crate::gate::ChangedFile;
use crate::text::{self, diff};

const MAX_TASKS: usize = 50;
const MAX_FILES: usize = 200;
const MAX_DIFF_BYTES: usize = 1 << 20;

/// A short job of the main thread, which has one answer.
pub enum Errand {
    ListTasks,
    /// Of the task that started then, or of the one that `Undo` would take back.
    Diff(Option<u64>),
    /// `session` is told what happened.
    Undo {
        session: String,
        is_forced: bool,
        is_redo: bool,
    },
    ListStored,
    Resume(String),
}

/// `news` gets what a session's model must hear with its next task.
pub fn run(
    errand: Errand,
    agent: &mut Agent,
    hub: &Hub,
    news: &mut Vec<(String, Attachment)>,
) -> Result<Value, String> {
    match errand {
        Errand::ListTasks => list_tasks(agent),
        Errand::Diff(started) => {
            let whole = diff::render(
                &agent
                    .gate()
                    .diff(started.map_or(crate::gate::Tasks::Latest(None), crate::gate::Tasks::One))?,
            );
            Ok(json!({"diff": text::visible(&text::clip_middle(&whole, MAX_DIFF_BYTES))}))
        }
        Errand::Undo { session, is_forced, is_redo } => {
            let cross = if is_redo { crate::gate::Gate::redo } else { crate::gate::Gate::undo };
            let report =
                cross(agent.gate(), crate::gate::Tasks::Latest(None), is_forced, &mut crate::event::Silent)?
                    .report;
            let shown = text::visible(report.trim_end()).into_owned();
            hub.add_to_history(&session, Event::Notice(&shown).to_frame(0).unwrap_or_default());
            let command = if is_redo { "/redo" } else { "/undo" };
            news.drain(..news.len().saturating_sub(MAX_TASKS));
            news.push((session, Attachment::result_of(command, report)));
            Ok(json!({"report": shown}))
        }
        Errand::ListStored => {
            agent.switch_session("", &mut Silent)?;
            let (stored, current) = (agent.conversations(), agent.conversation_id());
            let rows = stored.iter().map(|listing| {
                let used = listing.changed / 1_000_000_000;
                json!({"id": listing.id, "title": listing.title, "used": used, "current": listing.id == current})
            });
            Ok(rows.collect())
        }
        Errand::Resume(id) => {
            agent.switch_session("", &mut Silent)?;
            agent.resume(Some(&id), &mut Silent)?;
            hub.replace_history("", &agent.shown_messages());
            Ok(json!({"id": agent.conversation_id()}))
        }
    }
}

fn list_tasks(agent: &mut Agent) -> Result<Value, String> {
    let file = |file: &ChangedFile| {
        let from = file.from.as_deref().map(text::visible);
        json!({"path": text::visible(&file.path), "action": file.action.name(), "from": from})
    };
    let mut rows = Vec::new();
    for task in agent.gate().past_tasks(None)?.iter().rev().take(MAX_TASKS) {
        let (count, files) =
            (task.files.len(), task.files.iter().take(MAX_FILES).map(file).collect::<Value>());
        // A text, since JavaScript would round the number.
        let id = task.id.to_string();
        rows.push(
            json!({"id": id, "title": task.title, "undone": task.is_undone, "count": count, "files": files}),
        );
    }
    Ok(rows.into())
}
