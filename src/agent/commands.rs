//! The slash commands that every front end has: one table for dispatch, help and completion.

pub mod back;
pub mod local;

use std::path::Path;

use serde_json::json;

use super::{Agent, Attachment, Status, compact};
use crate::event::{Event, Frontend};
use crate::gate::Mode;
use crate::llm;
use crate::mcp::Prompt;
use crate::memory::{self, view};
use crate::text::{self, words::split_word};
use back::Direction;

/// A first word this close to a command is a slip, even with more words after it.
const MAX_SLIP: usize = 2;

/// What a front end does with a command's result.
pub enum Reply {
    Text(String),
    /// A text that says what has changed. The conversation's log has it too.
    Done(String),
    /// Names with a text each, and a last line.
    Table(Vec<(String, String)>, &'static str),
    Diff(String),
    /// A message to run as the next task.
    Send(String),
}

impl Reply {
    /// For a front end that lays out no table.
    pub fn text(self) -> String {
        match self {
            Self::Text(text) | Self::Done(text) | Self::Diff(text) | Self::Send(text) => text,
            Self::Table(rows, last) => {
                rows.iter().map(|(name, text)| format!("{name}: {text}\n")).collect::<String>() + last
            }
        }
    }
}

pub type Outcome = Result<Reply, String>;
type Run = fn(&mut Agent, &str, &mut dyn Frontend) -> Outcome;

pub fn say(text: &str) -> Outcome {
    Ok(Reply::Text(text.into()))
}

/// The name, what it takes (in brackets when that is optional), what it does, and how.
#[rustfmt::skip]
const COMMANDS: &[(&str, &str, &str, Run)] = &[
    ("/compact", "[WHAT TO KEEP]", "summarise the conversation to free context", compact),
    ("/usage", "", "show tokens, cost and context used", usage),
    ("/plan", "", "show the model's plan", plan),
    ("/mode", "[ask|auto|plan]", "choose what needs your consent", mode),
    ("/accept", "[auto]", "leave plan mode, and carry out the plan", accept),
    ("/diff", "[N|all]", "show what the last task changed, task N, or all", back::diff),
    ("/undo", "[N] [--force]", "take back the last task's changes, or task N's", |agent, typed, frontend| back::undo(agent, typed, Direction::Undo, frontend)),
    ("/redo", "[N] [--force]", "bring back what /undo took", |agent, typed, frontend| back::undo(agent, typed, Direction::Redo, frontend)),
    ("/rewind", "[N]", "list the tasks, or return to before one", back::rewind),
    ("/rename", "TITLE", "give this conversation a title", rename),
    ("/system", "TEXT", "add a standing instruction", system),
    ("/model", "[NAME|auto]", "list models, force one, or route again", model),
    ("/jobs", "[stop N]", "list the background jobs, or stop one", jobs),
    ("/skills", "", "list the skills", skills),
    ("/skill", "NAME [TEXT]", "apply a skill to TEXT or to the next message", skill),
    ("/tools", "[GROUP]", "list the tools, or describe a group's", tools),
    ("/mcp", "", "show the MCP servers and their prompts", mcp),
];

pub struct Offered {
    /// With its slash.
    pub name: String,
    pub usage: String,
    pub about: String,
}

impl Offered {
    fn new(name: &str, usage: &str, about: &str) -> Self {
        Self { name: name.into(), usage: usage.into(), about: about.into() }
    }
}

/// The rows of the table, which need no agent.
pub fn built_in() -> Vec<Offered> {
    COMMANDS.iter().map(|(name, usage, about, _)| Offered::new(name, usage, about)).collect()
}

/// Ours, the user's own, and the MCP servers' prompts.
pub fn offered(agent: &mut Agent) -> Vec<Offered> {
    let mut all = built_in();
    all.extend(agent.own_commands().iter().map(|own| Offered::new(&own.name, "[ARGUMENTS]", &own.about)));
    for Prompt { command, usage, description, .. } in agent.mcp().prompts() {
        all.push(Offered::new(&format!("/{command}"), &usage, &description));
    }
    all
}

/// Refuses what was `typed` after a command that takes nothing, or nothing after one that needs something.
pub fn check_usage(name: &str, usage: &str, typed: &str) -> Result<(), String> {
    match (usage, typed) {
        ("", "") => Ok(()),
        ("", _) => Err(format!("{name} takes nothing after it")),
        (_, "") if !usage.starts_with('[') => Err(format!("usage: {name} {usage}")),
        _ => Ok(()),
    }
}

/// The name and the rest of a line that has a command's form. A path such as `/tmp/a` has not.
fn split_command(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = split_word(line.trim_end());
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_:".contains(letter);
    word.strip_prefix('/')?.chars().all(is_name).then_some((word, rest))
}

/// Runs the line if it is a command. `None` for a message, and for one of the user's own commands, which
/// `Agent::run` expands. `others` are the front end's own, to suggest after a slip.
pub fn run(agent: &mut Agent, line: &str, others: &[&str], frontend: &mut dyn Frontend) -> Option<Outcome> {
    let (word, rest) = split_command(line)?;
    if let Some((name, usage, _, run)) = COMMANDS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word)) {
        return Some(check_usage(name, usage, rest).and_then(|()| run(agent, rest, frontend)));
    }
    if agent.own_commands().iter().any(|command| command.is_called(word)) {
        return None;
    }
    let name = &word[1..];
    let is_called = |prompt: &Prompt| {
        prompt.command == name || prompt.command.split_once(':').is_some_and(|(_, short)| short == name)
    };
    if let Some(prompt) = agent.mcp().prompts().into_iter().find(is_called) {
        return Some(use_prompt(agent, &prompt.command, rest, frontend));
    }
    if agent.skills().all().iter().any(|skill| skill.stem() == name) {
        let request = if rest.is_empty() { "Follow the attached skill." } else { rest };
        return Some(skill(agent, &format!("{name} {request}"), frontend));
    }
    let offered = offered(agent);
    let nearest =
        text::nearest(word, offered.iter().map(|command| &*command.name).chain(others.iter().copied()));
    let is_slip =
        nearest.is_some_and(|name| text::edit_distance(word, name) <= MAX_SLIP.min((word.len() - 1) / 2));
    let is_path = word != "/" && Path::new(word).exists();
    if is_path || !(rest.is_empty() || is_slip) {
        return None;
    }
    let advice = nearest.map_or("/help lists them".into(), |name| format!("did you mean {name}?"));
    Some(Err(format!("there is no command {word}; {advice}\nTo send it as a message, start with a space.")))
}

impl Agent {
    /// What is known of the model so far is forgotten, so that `status` asks again.
    fn force_model(&mut self, name: Option<String>) {
        self.workspace.router.force(name);
        self.conversation.model.clear();
    }

    /// Logs what a command has changed.
    fn done(&mut self, text: &str) -> Reply {
        self.note_choices();
        self.conversation.log.append(&view::entry(Event::Notice(text)).unwrap_or_default());
        self.conversation.log.sync();
        Reply::Done(text.into())
    }
}

fn compact(agent: &mut Agent, focus: &str, frontend: &mut dyn Frontend) -> Outcome {
    agent.connect(frontend)?;
    let saved = compact::compact(&mut agent.job(None, frontend), focus);
    Ok(saved.map_or(Reply::Text("There is nothing to compact yet.".into()), |saved| agent.done(&saved)))
}

/// Connects first if the conversation knows nothing of its model, as when it has just been opened or rewound.
fn status(agent: &mut Agent, frontend: &mut dyn Frontend) -> Result<Status, String> {
    if agent.conversation.model.is_empty() {
        agent.connect(frontend)?;
    }
    Ok(agent.status())
}

fn usage(agent: &mut Agent, _: &str, frontend: &mut dyn Frontend) -> Outcome {
    let Status { model, protocol, context_used, window, window_is_known, usage, .. } =
        status(agent, frontend)?;
    let window = match window_is_known {
        true => format!("of {window} ({}%)", context_used * 100 / window),
        false => "of a window that the server does not tell; --context sets it".into(),
    };
    let calls = if protocol.is_text() { "as text" } else { "native" };
    let spent = super::spending(&usage).join(", ");
    say(&format!(
        "model: {model}\ntool calls: {calls}\ncontext: {context_used} tokens {window}\nthis run: {spent}"
    ))
}

fn plan(agent: &mut Agent, _: &str, _: &mut dyn Frontend) -> Outcome {
    let none = "The model keeps no plan in this conversation. /mode plan makes it plan before it acts.";
    say(agent.conversation.settings["plan"].as_str().unwrap_or(none))
}

fn mode(agent: &mut Agent, name: &str, _: &mut dyn Frontend) -> Outcome {
    if name.is_empty() {
        let mark = |mode: Mode| if mode == agent.mode() { '*' } else { ' ' };
        return say(&Mode::ALL
            .map(|mode| format!("{} {}: {}", mark(mode), mode.name(), mode.about()))
            .join("\n"));
    }
    let mode =
        Mode::named(name).ok_or_else(|| format!("there is no mode {name}; choose ask, auto or plan"))?;
    agent.set_mode(mode);
    Ok(agent.done(&format!("Mode {name}: {}.", mode.about())))
}

fn accept(agent: &mut Agent, typed: &str, _: &mut dyn Frontend) -> Outcome {
    if !agent.has_plan_to_accept() {
        return Err("there is no plan to accept; /mode plan asks for one".into());
    }
    let mode = match typed {
        "" => Mode::Ask,
        "auto" => Mode::Auto,
        _ => return Err("usage: /accept [auto]".into()),
    };
    agent.set_mode(mode);
    Ok(Reply::Send("The plan is accepted. Make those changes now.".into()))
}

fn rename(agent: &mut Agent, title: &str, _: &mut dyn Frontend) -> Outcome {
    let title = memory::title_of(title);
    agent.conversation.record(json!({"set": {"title": title}}));
    Ok(agent.done(&format!("This conversation is now called: {title}")))
}

fn system(agent: &mut Agent, instruction: &str, _: &mut dyn Frontend) -> Outcome {
    agent.conversation.record(json!({"instruction": instruction}));
    Ok(agent.done("The instruction is added."))
}

fn model(agent: &mut Agent, name: &str, frontend: &mut dyn Frontend) -> Outcome {
    if name == "auto" {
        agent.force_model(None);
        return Ok(agent.done("The model is chosen for each message again."));
    }
    let current = status(agent, frontend).map(|status| status.model).unwrap_or_default();
    let catalogue = agent.client(frontend)?.models().unwrap_or_default();
    let listed: Vec<&str> =
        catalogue.iter().filter(|model| model.usable).map(|model| model.id.as_str()).collect();
    if name.is_empty() {
        let others: String =
            listed.iter().filter(|id| **id != current).map(|id| format!("\n  {id}")).collect();
        return say(&format!("* {current}{others}"));
    }
    // A server may accept names that it does not list.
    let is_doubtful = !listed.is_empty() && !listed.iter().any(|id| llm::is_named(id, name));
    let doubt = if is_doubtful { " The server does not list it; /model shows what it has." } else { "" };
    agent.force_model(Some(name.into()));
    Ok(agent.done(&format!("Using {name}.{doubt}")))
}

fn jobs(agent: &mut Agent, typed: &str, _: &mut dyn Frontend) -> Outcome {
    let jobs = &agent.conversation.tools.jobs;
    if !typed.is_empty() {
        let number = typed.strip_prefix("stop").and_then(|number| number.trim().parse().ok());
        jobs.stop(number.ok_or("usage: /jobs [stop N]")?)?;
    }
    let row = |(index, (state, line)): (usize, (String, String))| (format!("{} {state}", index + 1), line);
    let rows: Vec<_> = jobs.list().into_iter().enumerate().map(row).collect();
    if rows.is_empty() { say("There is no background job.") } else { Ok(Reply::Table(rows, "")) }
}

fn skills(agent: &mut Agent, _: &str, _: &mut dyn Frontend) -> Outcome {
    let all = agent.skills().all().iter();
    Ok(Reply::Table(all.map(|skill| (skill.stem().into(), skill.description.clone())).collect(), ""))
}

fn skill(agent: &mut Agent, typed: &str, _: &mut dyn Frontend) -> Outcome {
    let skills = agent.skills();
    // A name may hold spaces.
    let starts_typed = |name: &&str| {
        let start = typed.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        start && typed[name.len()..].chars().next().is_none_or(char::is_whitespace)
    };
    let mut names = skills.all().iter().map(|skill| skill.name.as_str());
    let name = names.find(starts_typed).unwrap_or(split_word(typed).0);
    let attachment = Attachment { name: format!("skill to follow: {name}"), text: skills.text(name)? };
    let (applied, request) = (format!("{name} applies to your next message."), typed[name.len()..].trim());
    agent.attach(attachment);
    Ok(if request.is_empty() { Reply::Text(applied) } else { Reply::Send(request.into()) })
}

fn tools(agent: &mut Agent, wanted: &str, frontend: &mut dyn Frontend) -> Outcome {
    // What is offered depends on the model, but the tools can be listed without one.
    let _ = status(agent, frontend);
    let mut rows: Vec<(String, String)> = Vec::new();
    for (tool, is_offered) in agent.tools() {
        let name = format!("{}{}", tool.name, if is_offered { "*" } else { "" });
        if tool.group == wanted {
            rows.push((name, tool.about));
        } else if wanted.is_empty() {
            match rows.iter_mut().find(|(group, _)| *group == tool.group) {
                Some((_, names)) => *names += &format!(", {name}"),
                None => rows.push((tool.group, name)),
            }
        }
    }
    if rows.is_empty() {
        return Err(format!("there is no group {wanted}; /tools lists them"));
    }
    Ok(Reply::Table(rows, "* offered now; the rest on demand"))
}

fn mcp(agent: &mut Agent, _: &str, frontend: &mut dyn Frontend) -> Outcome {
    agent.mcp().refresh(frontend);
    let mut rows = agent.mcp().states();
    if rows.is_empty() {
        return say("No MCP server is connected. Name one with --mcp, --mcp-stdio or --mcp-config.");
    }
    let row = |prompt: Prompt| (format!("/{} {}", prompt.command, prompt.usage), prompt.description);
    rows.extend(agent.mcp().prompts().into_iter().map(row));
    Ok(Reply::Table(rows, ""))
}

fn use_prompt(agent: &mut Agent, command: &str, typed: &str, frontend: &mut dyn Frontend) -> Outcome {
    let text = agent.mcp().prompt(command, typed, frontend)?;
    frontend.show(Event::Notice(&text));
    agent.attach(Attachment { name: format!("prompt {command}"), text });
    Ok(Reply::Send(format!("Do what the attached prompt {command} asks.")))
}
