//! The slash commands: one table for dispatch, help and completion.

use std::path::{Path, PathBuf};

use super::repl::{Profiles, Repl};
use super::screen::Stream;
use super::{conversations, layout, undo};
use crate::agent::Attachment;
use crate::mcp::Prompt;
use crate::message::Role;
use crate::text::{self, words::split_word};
use crate::{memory, os};

type Outcome = Result<(), String>;

struct Command {
    name: &'static str,
    /// Empty when it takes nothing, and in brackets when that is optional.
    usage: &'static str,
    about: &'static str,
    run: fn(&mut Repl, &str) -> Outcome,
}

const fn command(
    name: &'static str,
    usage: &'static str,
    about: &'static str,
    run: fn(&mut Repl, &str) -> Outcome,
) -> Command {
    Command { name, usage, about, run }
}

const COMMANDS: &[Command] = &[
    command("/help", "", "show this list", help),
    command("/exit", "", "save and leave; so do exit and Ctrl-D", |_, _| Ok(())),
    command("/clear", "", "start a new conversation", clear),
    command("/conversations", "", "list the stored conversations", list_conversations),
    command("/resume", "[ID]", "go back to one of them", resume),
    command("/history", "", "count the conversation's messages", history),
    command("/save", "PATH", "write the conversation to a file", save),
    command("/load", "PATH", "replace the conversation with a saved one", load),
    command("/system", "TEXT", "add a standing instruction", system),
    command("/compact", "", "summarise the conversation to free context", compact),
    command("/usage", "", "show tokens and context used", usage),
    command("/mode", "[ask|auto|plan]", "choose what needs your consent; Shift-Tab too", super::mode::mode),
    command("/diff", "[N]", "show what the last task changed, or task N", undo::diff),
    command("/undo", "[--force]", "take back the last task's changes", undo::undo),
    command("/redo", "[--force]", "bring back what /undo took", undo::redo),
    command("/rewind", "[N]", "list the tasks, or return to before one", undo::rewind),
    command("/last", "", "show the last tool result in full", last),
    command("/jobs", "[stop N]", "list the background jobs, or stop one", jobs),
    command(
        "/permissions",
        "[remove N]",
        "list the rules that give consent, or remove one",
        super::permissions::permissions,
    ),
    command("/add-dir", "DIR", "open another folder to the tools", add_folder),
    command("/memory", "[forget]", "show what is kept, or forget it", show_memory),
    command("/model", "[NAME|auto]", "list models, force one, or route again", model),
    command("/profile", "[NAME]", "list the profiles, or switch to one", profile),
    command("/skills", "", "list the skills", skills),
    command("/skill", "NAME [TEXT]", "apply a skill to TEXT or to the next message", skill),
    command("/tools", "[GROUP]", "list the tools, or describe a group's", tools),
    command("/mcp", "", "show the MCP servers and their prompts", mcp),
];

const KEYS: [(&str, &str); 8] = [
    ("@FILE", "attach a file or a picture"),
    ("!COMMAND", "run it, and attach its output"),
    ("Alt-Enter", "start a new line; so does a final \\"),
    ("Tab", "complete a command or a path"),
    ("Ctrl-R", "search what you typed before"),
    ("Ctrl-G", "write in your own editor"),
    ("Esc", "stop the task; or type, to steer it"),
    ("Ctrl-C", "stop the task, or clear the line"),
];

/// A first word this close to a command is a slip, even with more words after it.
const MAX_SLIP: usize = 2;

pub fn is_exit(line: &str) -> bool {
    ["/exit", "/quit", "exit", "quit"].iter().any(|word| line.trim().eq_ignore_ascii_case(word))
}

/// Runs the line if it is a command. `None` for a message, which may well start with a path.
pub fn run(repl: &mut Repl, line: &str) -> Option<Outcome> {
    let (word, rest) = split_word(line.trim_end());
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_:".contains(letter);
    word.strip_prefix('/').filter(|name| name.chars().all(is_name))?;
    if let Some(command) = COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(word)) {
        let fits = command.usage.starts_with('[') || command.usage.is_empty() == rest.is_empty();
        return Some(if fits { (command.run)(repl, rest) } else { Err(usage_of(command.name)) });
    }
    if repl.agent.commands().iter().any(|command| command.name == word) {
        return None;
    }
    let is_called = |prompt: &Prompt| {
        prompt.command == word[1..]
            || prompt.command.split_once(':').is_some_and(|(_, name)| name == &word[1..])
    };
    if let Some(prompt) = repl.agent.mcp().prompts().into_iter().find(is_called) {
        return Some(use_prompt(repl, &prompt.command, rest));
    }
    let names = phrases(repl);
    let nearest = text::nearest(word, names.iter().map(String::as_str).filter(|name| !name.contains(' ')));
    let is_slip =
        nearest.is_some_and(|name| text::edit_distance(word, name) <= MAX_SLIP.min((word.len() - 1) / 2));
    if word != "/" && Path::new(word).exists() || !(rest.is_empty() || is_slip) {
        return None;
    }
    let advice = nearest.map_or("/help lists them".into(), |name| format!("did you mean {name}?"));
    Some(Err(format!("there is no command {word}; {advice}\nTo send it as a message, start with a space.")))
}

/// What Tab completes: each command, alone and with the arguments that are known.
pub fn phrases(repl: &mut Repl) -> Vec<String> {
    let mut phrases: Vec<String> = COMMANDS.iter().map(|command| command.name.into()).collect();
    phrases.extend(repl.profiles.names.iter().map(|name| format!("/profile {name}")));
    phrases.extend(repl.agent.commands().into_iter().map(|command| command.name));
    phrases
        .extend(["/mode ask", "/mode auto", "/mode plan", "/memory forget", "/model auto"].map(String::from));
    phrases.extend(repl.agent.skills().all().iter().map(|skill| format!("/skill {}", skill.stem())));
    phrases.extend(repl.agent.mcp().prompts().iter().map(|prompt| format!("/{}", prompt.command)));
    phrases
}

fn usage_of(name: &str) -> String {
    let usage = COMMANDS.iter().find(|command| command.name == name).map_or("", |command| command.usage);
    if usage.is_empty() { format!("{name} takes nothing after it") } else { format!("usage: {name} {usage}") }
}

fn say(repl: &mut Repl, text: &str) -> Outcome {
    repl.console.say(text, Stream::paragraph);
    Ok(())
}

fn say_table(repl: &mut Repl, rows: &[(String, String)]) -> Outcome {
    say(repl, &layout::table(rows, os::terminal::size().columns))
}

fn prompt_rows(repl: &mut Repl) -> Vec<(String, String)> {
    let row = |prompt: Prompt| (format!("/{} {}", prompt.command, prompt.usage), prompt.description);
    repl.agent.mcp().prompts().into_iter().map(row).collect()
}

fn help(repl: &mut Repl, _: &str) -> Outcome {
    let row = |command: &Command| (format!("{} {}", command.name, command.usage), command.about.into());
    let mut rows: Vec<(String, String)> = COMMANDS.iter().map(row).chain(prompt_rows(repl)).collect();
    rows.extend(repl.agent.commands().into_iter().map(|command| (command.name, command.about)));
    rows.push(Default::default());
    rows.extend(KEYS.map(|(key, about)| (key.into(), about.into())));
    say_table(repl, &rows)
}

fn clear(repl: &mut Repl, _: &str) -> Outcome {
    repl.agent.start_clean(&mut repl.console);
    repl.next = Default::default();
    say(repl, "The conversation is cleared.")
}

fn list_conversations(repl: &mut Repl, _: &str) -> Outcome {
    let table = conversations::table(&repl.agent.conversations(), repl.agent.conversation_id());
    repl.console.say(&table, Stream::line);
    Ok(())
}

fn resume(repl: &mut Repl, choice: &str) -> Outcome {
    match choice {
        "" => conversations::pick(repl.agent, &mut repl.console)?,
        _ => conversations::resume(repl.agent, choice, &mut repl.console)?,
    }
    conversations::show_end(repl.agent, &mut repl.console);
    Ok(())
}

fn history(repl: &mut Repl, _: &str) -> Outcome {
    let messages = repl.agent.messages();
    let counts = [Role::System, Role::User, Role::Assistant, Role::Tool].map(|role| {
        format!("{} {}", messages.iter().filter(|message| message.role == role).count(), role.name())
    });
    say(repl, &format!("{}: {}", text::counted(messages.len(), "message"), counts.join(", ")))
}

/// A path as people type it or drop it on a terminal: quoted, or starting with `~/`.
fn typed_path(typed: &str) -> PathBuf {
    let path = typed.trim_matches(['"', '\'']);
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(os::fs::home_folder()?.join(rest)));
    in_home.unwrap_or_else(|| path.into())
}

fn save(repl: &mut Repl, path: &str) -> Outcome {
    let messages = repl.agent.messages();
    memory::save_history(&typed_path(path), &messages)?;
    say(repl, &format!("Saved {} to {path}.", text::counted(messages.len(), "message")))
}

fn load(repl: &mut Repl, path: &str) -> Outcome {
    let messages = memory::load_history(&typed_path(path))?;
    let loaded = format!("Loaded {} from {path}.", text::counted(messages.len(), "message"));
    repl.agent.load(messages, &mut repl.console);
    say(repl, &loaded)
}

fn system(repl: &mut Repl, instruction: &str) -> Outcome {
    repl.agent.add_instruction(instruction, &mut repl.console);
    say(repl, "The instruction is added.")
}

fn compact(repl: &mut Repl, _: &str) -> Outcome {
    let saved = repl.agent.compact(&mut repl.console)?;
    say(repl, &saved)
}

fn usage(repl: &mut Repl, _: &str) -> Outcome {
    let status = repl.agent.status();
    let window = match status.window_is_known {
        true => format!("of {} ({})", status.window, super::status::context(&status)),
        false => "of a window that the server does not tell; --context sets it".into(),
    };
    let rows = [
        ("model", status.model),
        ("tool calls", if status.protocol.is_text() { "as text" } else { "native" }.into()),
        ("context", format!("{} tokens {window}", status.context_used)),
        ("this run", format!("{} tokens in, {} out", status.usage.input, status.usage.output)),
    ];
    say(repl, &rows.map(|(name, value)| format!("{name}: {value}")).join("\n"))
}

fn jobs(repl: &mut Repl, typed: &str) -> Outcome {
    let jobs = &repl.agent.tool_state().jobs;
    if !typed.is_empty() {
        jobs.stop(
            typed
                .strip_prefix("stop")
                .and_then(|number| number.trim().parse().ok())
                .ok_or_else(|| usage_of("/jobs"))?,
        )?;
    }
    let row = |(index, (state, line)): (usize, (String, String))| (format!("{} {state}", index + 1), line);
    let rows: Vec<_> = jobs.list().into_iter().enumerate().map(row).collect();
    if rows.is_empty() { say(repl, "There is no background job.") } else { say_table(repl, &rows) }
}

fn add_folder(repl: &mut Repl, path: &str) -> Outcome {
    let folder = os::project::existing_folder(&typed_path(path))?;
    let opened = format!("The tools may now work in {}.", folder.display());
    let added = &mut repl.agent.gate().settings.added_folders;
    if !added.contains(&folder) {
        added.push(folder);
    }
    say(repl, &opened)
}

fn last(repl: &mut Repl, _: &str) -> Outcome {
    let result = repl.console.last_result.replace("\r\n", "\n");
    repl.console.say(if result.is_empty() { "No tool has run yet." } else { &result }, Stream::line);
    Ok(())
}

fn show_memory(repl: &mut Repl, argument: &str) -> Outcome {
    let text = match argument {
        "" => repl.agent.memory().describe(),
        "forget" if !repl.agent.has_memory() => {
            return Err("memory is off (--no-memory), so what earlier runs kept is left as it is".into());
        }
        "forget" => {
            repl.agent.memory().forget()?;
            repl.agent.load(Vec::new(), &mut repl.console);
            "The memory and this conversation are forgotten.".into()
        }
        _ => return Err(usage_of("/memory")),
    };
    say(repl, &text)
}

fn model(repl: &mut Repl, name: &str) -> Outcome {
    if name == "auto" {
        repl.agent.set_model(None);
        return say(repl, "The model is chosen for each message again.");
    }
    let current = repl.agent.status().model;
    let catalogue = repl.agent.client(&mut repl.console)?.models();
    let usable = catalogue.iter().flat_map(|models| models.iter()).filter(|model| model.usable);
    let listed: Vec<String> = usable.map(|model| model.id.clone()).collect();
    if name.is_empty() {
        let others: String =
            listed.iter().filter(|id| **id != current).map(|id| format!("\n  {id}")).collect();
        return say(repl, &format!("* {current}{others}"));
    }
    repl.agent.set_model(Some(name.into()));
    // A server may accept names that it does not list.
    let doubt = if listed.is_empty() || listed.iter().any(|id| id == name) {
        ""
    } else {
        " The server does not list it; /model shows what it has."
    };
    say(repl, &format!("Using {name}.{doubt}"))
}

fn profile(repl: &mut Repl, name: &str) -> Outcome {
    let Profiles { names, current, load } = &repl.profiles;
    if name.is_empty() {
        let row =
            |name: &String| format!("{} {name}\n", if current.as_ref() == Some(name) { '*' } else { ' ' });
        let list: String = names.iter().map(row).collect();
        return say(
            repl,
            if list.is_empty() {
                "There is no profile; rsagent --doc settings shows how to add one."
            } else {
                &list
            },
        );
    }
    repl.agent.change_model_settings(load(name)?, &mut repl.console)?;
    repl.profiles.current = Some(name.into());
    say(repl, &format!("Using {name}, with {}.", repl.agent.status().model))
}

fn skills(repl: &mut Repl, _: &str) -> Outcome {
    let all = repl.agent.skills().all().iter();
    let rows: Vec<_> = all.map(|skill| (skill.stem().into(), skill.description.clone())).collect();
    say_table(repl, &rows)
}

fn skill(repl: &mut Repl, typed: &str) -> Outcome {
    let skills = repl.agent.skills();
    // A name may hold spaces.
    let starts_typed = |name: &&str| {
        let start = typed.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        start && typed[name.len()..].chars().next().is_none_or(char::is_whitespace)
    };
    let name = skills
        .all()
        .iter()
        .map(|skill| skill.name.as_str())
        .find(starts_typed)
        .unwrap_or(split_word(typed).0);
    let attachment = Attachment::skill(name, skills.text(name)?);
    let (applied, request) = (format!("{name} applies to your next message."), typed[name.len()..].trim());
    repl.next.attachments.push(attachment);
    if request.is_empty() { say(repl, &applied) } else { repl.send(request) }
}

fn tools(repl: &mut Repl, wanted: &str) -> Outcome {
    let mut rows: Vec<(String, String)> = Vec::new();
    for (tool, is_offered) in repl.agent.tools() {
        let name = format!("{}{}", tool.name, if is_offered { "*" } else { "" });
        match rows.iter_mut().find(|(group, _)| *group == tool.group) {
            _ if tool.group == wanted => rows.push((name, tool.about)),
            _ if !wanted.is_empty() => {}
            Some((_, names)) => *names += &format!(", {name}"),
            None => rows.push((tool.group, name)),
        }
    }
    if rows.is_empty() {
        return Err(format!("there is no group {wanted}; /tools lists them"));
    }
    say_table(repl, &rows)?;
    say(repl, "* offered now; the rest on demand")
}

fn mcp(repl: &mut Repl, _: &str) -> Outcome {
    repl.agent.mcp().refresh(&mut repl.console);
    let mut rows = repl.agent.mcp().states();
    if rows.is_empty() {
        return say(repl, "No MCP server is connected. Name one with --mcp, --mcp-stdio or --mcp-config.");
    }
    rows.extend(prompt_rows(repl));
    say_table(repl, &rows)
}

fn use_prompt(repl: &mut Repl, command: &str, typed: &str) -> Outcome {
    let text = repl.agent.mcp().prompt(command, typed, &mut repl.console)?;
    repl.console.note(&text);
    let (attachment, request) = Attachment::prompt(command, text);
    repl.next.attachments.push(attachment);
    repl.send(&request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_command_once() {
        let manual = include_str!("../manual/repl.md");
        for command in COMMANDS {
            assert_eq!(COMMANDS.iter().filter(|other| other.name == command.name).count(), 1);
            assert!(manual.contains(&format!("`{}", command.name)), "{}", command.name);
        }
    }
}
