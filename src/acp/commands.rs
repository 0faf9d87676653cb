//! The slash commands that an editor offers. One comes back as the text of a prompt.

use serde_json::{Value, json};

use super::editor::as_code;
use super::session::Session;
use crate::agent::{Agent, Attachment, Task};
use crate::gate::is_forced;
use crate::text::{self, words::split_word};

/// The message for the model, when the command leads to one.
type Outcome = Result<Option<String>, String>;

struct Command {
    name: &'static str,
    usage: &'static str,
    about: &'static str,
    run: fn(&mut Session, &str) -> Outcome,
}

const COMMANDS: &[Command] = &[
    Command { name: "compact", usage: "", about: "summarise the conversation to free context", run: compact },
    Command { name: "diff", usage: "", about: "show what the last task changed", run: diff },
    Command { name: "undo", usage: "[--force]", about: "restore the files that it changed", run: undo },
    Command { name: "redo", usage: "[--force]", about: "bring back what was undone", run: redo },
    Command { name: "usage", usage: "", about: "show the model and the tokens used", run: usage },
    Command { name: "mcp", usage: "", about: "show the MCP servers", run: mcp },
    Command { name: "skill", usage: "NAME [TEXT]", about: "apply a skill", run: skill },
];

/// Ours, the user's own, and the MCP servers' prompts.
pub fn offered(agent: &mut Agent) -> Value {
    let row = |name: &str, about: &str, usage: &str| {
        let input = if usage.is_empty() { Value::Null } else { json!({"hint": usage}) };
        json!({"name": name.trim_start_matches('/'), "description": about, "input": input})
    };
    let mut rows: Vec<Value> = COMMANDS.iter().map(|ours| row(ours.name, ours.about, ours.usage)).collect();
    rows.extend(agent.commands().iter().map(|own| row(&own.name, &own.about, "[ARGUMENTS]")));
    rows.extend(
        agent.mcp().prompts().iter().map(|prompt| row(&prompt.command, &prompt.description, &prompt.usage)),
    );
    rows.into()
}

/// Runs the task if it is a command, and gives what is left for the agent, which expands the user's own.
pub fn run(session: &mut Session, task: Task) -> Result<Option<Task>, String> {
    let Some((name, rest)) = task.text.strip_prefix('/').map(split_word) else { return Ok(Some(task)) };
    let message = if let Some(command) = COMMANDS.iter().find(|command| command.name == name) {
        (command.run)(session, rest)?
    } else if session.agent.mcp().prompts().iter().any(|prompt| prompt.command == name) {
        let text = session.agent.mcp().prompt(name, rest, &mut session.editor)?;
        let (attachment, request) = Attachment::prompt(name, text);
        session.attachments.push(attachment);
        Some(request)
    } else {
        return Ok(Some(task));
    };
    Ok(message.map(|text| Task { text, ..task }))
}

fn show(session: &mut Session, text: &str) -> Outcome {
    session.editor.say(&as_code("", text));
    Ok(None)
}

fn compact(session: &mut Session, _: &str) -> Outcome {
    let saved = session.agent.compact(&mut session.editor)?;
    show(session, &saved)
}

fn diff(session: &mut Session, _: &str) -> Outcome {
    let diff = text::diff::render(&session.agent.gate().diff(crate::gate::Tasks::Latest(None))?);
    session.editor.say(&if diff.is_empty() { "No changes to show.".into() } else { as_code("diff", &diff) });
    Ok(None)
}

fn undo(session: &mut Session, flag: &str) -> Outcome {
    let report = session
        .agent
        .gate()
        .undo(crate::gate::Tasks::Latest(None), is_forced(flag)?, &mut crate::event::Silent)?
        .report;
    tell_both(session, "/undo", report)
}

fn redo(session: &mut Session, flag: &str) -> Outcome {
    let report = session
        .agent
        .gate()
        .redo(crate::gate::Tasks::Latest(None), is_forced(flag)?, &mut crate::event::Silent)?
        .report;
    tell_both(session, "/redo", report)
}

fn tell_both(session: &mut Session, command: &str, report: String) -> Outcome {
    show(session, &report)?;
    session.attachments.push(Attachment::result_of(command, report));
    Ok(None)
}

fn usage(session: &mut Session, _: &str) -> Outcome {
    let status = session.agent.status();
    let (context, spent) = (status.context_used, status.usage);
    let text = format!(
        "{}: {context} tokens of {} in view; {} read and {} written so far",
        status.model, status.window, spent.input, spent.output
    );
    show(session, &text)
}

fn mcp(session: &mut Session, _: &str) -> Outcome {
    session.agent.mcp().refresh(&mut session.editor);
    let states: String =
        session.agent.mcp().states().iter().map(|(name, state)| format!("{name}: {state}\n")).collect();
    show(session, if states.is_empty() { "No MCP server is connected." } else { &states })
}

fn skill(session: &mut Session, typed: &str) -> Outcome {
    let (name, request) = split_word(typed);
    let text = session.agent.skills().text(name)?;
    session.attachments.push(Attachment::skill(name, text));
    match request {
        "" => show(session, &format!("{name} applies to your next message.")),
        _ => Ok(Some(request.into())),
    }
}
