//! Looking at a conversation's tasks, and going back: `/diff`, `/undo`, `/redo` and `/rewind`.
//! The flags and the routes of those names come here too.

use serde_json::Value;

use super::{Outcome, Reply};
use crate::agent::{Agent, Attachment, Conversation};
use crate::event::Frontend;
use crate::formats::json::items;
use crate::gate::{Gate, Tasks};
use crate::text;

/// The settings that a rewind leaves as they are.
const LASTING: [&str; 5] = ["title", "tab", "origin", "mode", "model"];
const MAX_NAMED_FILES: usize = 30;

#[derive(Clone, Copy)]
pub enum Direction {
    Undo,
    Redo,
}

/// The place and the id of the task with this number in `/rewind`'s list.
fn numbered(agent: &Agent, number: &str) -> Result<(usize, u64), String> {
    let index = number.parse().ok().and_then(|number: usize| number.checked_sub(1));
    let found = index.and_then(|index| Some((index, agent.conversation.tasks.get(index)?.0)));
    found.ok_or_else(|| format!("there is no task {number}; /rewind lists them"))
}

/// The words, without a last `--force`, and whether there was one.
fn split_force(typed: &str) -> (Vec<&str>, bool) {
    let mut words: Vec<&str> = typed.split_whitespace().collect();
    let force = words.pop_if(|word| *word == "--force").is_some();
    (words, force)
}

pub fn diff(agent: &mut Agent, typed: &str, _: &mut dyn Frontend) -> Outcome {
    let id = agent.conversation_id();
    let tasks = match typed {
        // As after a one-shot run, which belongs to another conversation.
        "" if agent.conversation.tasks.is_empty() => Tasks::Latest(None),
        "" => Tasks::Latest(Some(&id)),
        "all" => Tasks::All(&id),
        number => Tasks::One(numbered(agent, number)?.1),
    };
    let diff = changes(agent, tasks)?;
    Ok(if diff.is_empty() { Reply::Text("No changes to show.".into()) } else { Reply::Diff(diff) })
}

/// What the tasks changed, as a unified diff.
pub fn changes(agent: &mut Agent, tasks: Tasks) -> Result<String, String> {
    Ok(text::diff::render(&agent.gate().diff(tasks)?))
}

pub fn undo(agent: &mut Agent, typed: &str, direction: Direction, frontend: &mut dyn Frontend) -> Outcome {
    let ((words, force), id) = (split_force(typed), agent.conversation_id());
    let tasks = match words[..] {
        [] => Tasks::Latest(Some(&id)),
        [number] if !number.starts_with('-') => Tasks::One(numbered(agent, number)?.1),
        _ => return Err(format!("{typed} is not a task's number, --force, or both")),
    };
    cross(agent, tasks, direction, force, frontend)
}

/// Undoes or redoes the tasks, and logs that in the current conversation.
pub fn cross(
    agent: &mut Agent,
    tasks: Tasks,
    direction: Direction,
    force: bool,
    frontend: &mut dyn Frontend,
) -> Outcome {
    let crossed = match direction {
        Direction::Undo => agent.gate().undo(tasks, force, frontend)?,
        Direction::Redo => agent.gate().redo(tasks, force, frontend)?,
    };
    let report = crossed.report.trim_end();
    Ok(if crossed.tasks.is_empty() { Reply::Text(report.into()) } else { agent.done(report) })
}

pub fn rewind(agent: &mut Agent, typed: &str, frontend: &mut dyn Frontend) -> Outcome {
    let (words, force) = split_force(typed);
    let (number, part) = match words[..] {
        [] => return list(agent),
        [number] => (number, "both"),
        [number, part @ ("files" | "conversation" | "both")] => (number, part),
        _ => return Err("usage: /rewind [N [files|conversation|both] [--force]]".into()),
    };
    let ((index, task), id) = (numbered(agent, number)?, agent.conversation_id());
    let mut report = String::new();
    // A task from an earlier release has no id.
    if part != "conversation" && task != 0 {
        report = agent.gate().rewind(&id, task, force, frontend)?.report;
    }
    if part == "files" {
        return Ok(agent.done(report.trim_end()));
    }
    let title = agent.conversation.tasks[index].1.clone();
    cut(agent, index, frontend)?;
    agent.gate().forget(Tasks::Since(&id, task))?;
    // The log must not name what is forgotten.
    agent.done(&format!("Rewound to before task {number}."));
    Ok(Reply::Done(format!("{}\nThe conversation is back before: {title}", report.trim_end()).trim().into()))
}

/// Takes the task at `index` and all after it out of every store.
fn cut(agent: &mut Agent, index: usize, frontend: &mut dyn Frontend) -> Result<(), String> {
    let (log, mut kept, mut tasks) = (agent.conversation.log.clone(), Vec::new(), 0);
    for entry in log.entries().filter(|entry| !entry.is_null()) {
        tasks += usize::from(entry.get("task").is_some());
        let lasts =
            LASTING.iter().any(|key| entry["set"].get(key).is_some()) || entry.get("instruction").is_some();
        if tasks <= index || lasts {
            kept.push(entry);
        }
    }
    log.rewrite(&kept)?;
    let rest = agent.workspace.load_conversation(log, frontend);
    let old = std::mem::replace(&mut agent.conversation, rest);
    let unlearnt = old.learnt.get(agent.conversation.learnt.len()..).unwrap_or_default();
    agent.workspace.memory.unlearn(unlearnt, frontend);
    agent.conversation.tools = old.tools;
    agent.conversation.tools.seen_files.forget_all();
    agent.workspace.connection.forget_saved_prompts();
    agent.workspace.export(&agent.conversation, frontend);
    Ok(())
}

fn list(agent: &mut Agent) -> Outcome {
    let id = agent.conversation_id();
    let past = agent.gate().past_tasks(Some(&id))?;
    let row = |(index, (id, title)): (usize, &(u64, String))| {
        let task = past.iter().find(|task| task.id == *id);
        let files = text::counted(task.map_or(0, |task| task.files.len()), "file");
        let undone = if task.is_some_and(|task| task.is_undone) { ", undone" } else { "" };
        ((index + 1).to_string(), format!("{title} ({files}{undone})"))
    };
    let rows: Vec<_> = agent.conversation.tasks.iter().enumerate().map(row).collect();
    if rows.is_empty() {
        return Ok(Reply::Text("There is no task to go back to.".into()));
    }
    let advice = "/rewind N returns to just before task N. Add files or conversation to return only that.";
    Ok(Reply::Table(rows, advice))
}

/// What the ledger shows to be undone or redone since the model was last told, by whichever tab or process.
pub fn news(gate: &Gate, conversation: &mut Conversation) -> Option<Attachment> {
    let mut past = gate.past_tasks(Some(&conversation.log.id())).ok()?;
    past.retain(|task| conversation.tasks.iter().any(|(id, _)| *id == task.id));
    let told = items(&conversation.settings["undone"]);
    let mut text = String::new();
    for task in past.iter().filter(|task| task.is_undone != told.contains(&task.id.into())) {
        let (verb, state) = if task.is_undone { ("undid", "before") } else { ("redid", "after") };
        let files: Vec<&str> =
            task.files.iter().take(MAX_NAMED_FILES).map(|file| file.path.as_str()).collect();
        let (title, files) = (&task.title, files.join(", "));
        text += &format!("The user {verb} the task \"{title}\", so its files are as {state} it: {files}\n");
    }
    if text.is_empty() {
        return None;
    }
    conversation
        .set("undone", past.iter().filter(|task| task.is_undone).map(|task| task.id).collect::<Value>());
    Some(Attachment { name: "result of /undo or /redo".into(), text })
}
