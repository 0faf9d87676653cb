//! The slash commands that only the terminal has, and showing what any command gives.

use std::path::PathBuf;

use super::screen::Stream;
use super::{Console, approval, conversations, layout, permissions};
use crate::agent::Agent;
use crate::agent::commands::{self, Outcome, Reply};
use crate::message::Role;
use crate::text::{self, words::split_word};
use crate::{memory, os};

type Run = fn(&mut Agent, &str, &mut Console) -> Outcome;

/// As in `agent::commands`, which has the others.
const COMMANDS: &[(&str, &str, &str, Run)] = &[
    ("/help", "", "show this list", help),
    ("/exit", "", "save and leave; so do exit and Ctrl-D", |_, _, _| say("")),
    ("/clear", "", "start a new conversation", clear),
    ("/conversations", "", "list the stored conversations", |agent, _, _| say(&conversations::table(agent))),
    ("/resume", "[ID]", "go back to one of them", resume),
    ("/history", "", "count the conversation's messages", history),
    ("/save", "PATH", "write the conversation to a file", save),
    ("/load", "PATH", "replace the conversation with a saved one", load),
    ("/last", "", "show the last tool result in full", last),
    (
        "/permissions",
        "[remove N]",
        "list the rules that give consent, or remove one",
        permissions::permissions,
    ),
    ("/add-dir", "DIR", "open another folder to the tools", add_folder),
    ("/memory", "[forget]", "show what is kept, or forget it", show_memory),
    ("/profile", "[NAME]", "list the profiles, or switch to one", profile),
];

const KEYS: [(&str, &str); 9] = [
    ("@FILE", "attach a file or a picture"),
    ("!COMMAND", "run it, and attach its output"),
    ("Alt-Enter", "start a new line; so does a final \\"),
    ("Tab", "complete a command or a path"),
    ("Shift-Tab", "change the mode"),
    ("Ctrl-R", "search what you typed before"),
    ("Ctrl-G", "write in your own editor"),
    ("Esc", "stop the task; or type, to steer it"),
    ("Ctrl-C", "stop the task, or clear the line"),
];

fn built_in_names() -> Vec<String> {
    let own = COMMANDS.iter().map(|(name, ..)| name.to_string());
    own.chain(commands::built_in().into_iter().map(|command| command.name)).collect()
}

pub fn is_built_in(word: &str) -> bool {
    built_in_names().iter().any(|name| name.eq_ignore_ascii_case(word))
}

/// Runs the line if it is a command. `None` for a message, which may well start with a path.
pub fn run(agent: &mut Agent, line: &str, console: &mut Console) -> Option<Outcome> {
    let (word, rest) = split_word(line.trim_end());
    match COMMANDS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word)) {
        Some((name, usage, _, run)) => {
            Some(commands::check_usage(name, usage, rest).and_then(|()| run(agent, rest, console)))
        }
        None => {
            commands::run(agent, line, &COMMANDS.iter().map(|(name, ..)| *name).collect::<Vec<_>>(), console)
        }
    }
}

/// Gives the message that is to be sent, if there is one.
pub fn show(reply: Reply, console: &mut Console) -> Option<String> {
    match reply {
        Reply::Send(message) => return Some(message),
        Reply::Text(text) if text.is_empty() => {}
        // Several lines are a list or a report, whose layout must stay.
        Reply::Text(text) | Reply::Done(text) => {
            console.say(&text, if text.contains('\n') { Stream::line } else { Stream::paragraph })
        }
        Reply::Table(rows, last) => {
            console.say(&(layout::table(&rows, os::terminal::size().columns) + last), Stream::paragraph)
        }
        Reply::Diff(diff) => console.say(&diff, |stream, _, diff| approval::show_diff(diff, stream)),
    }
    None
}

/// What Tab completes: each command, alone and with the arguments that are known.
pub fn phrases(agent: &mut Agent) -> Vec<String> {
    let mut phrases: Vec<String> = COMMANDS.iter().map(|(name, ..)| name.to_string()).collect();
    phrases.extend(commands::offered(agent).into_iter().map(|command| command.name));
    phrases.extend(agent.profiles().names.iter().map(|name| format!("/profile {name}")));
    phrases
        .extend(["/mode ask", "/mode auto", "/mode plan", "/memory forget", "/model auto"].map(String::from));
    phrases.extend(agent.skills().all().iter().map(|skill| format!("/skill {}", skill.stem())));
    phrases
}

fn say(text: &str) -> Outcome {
    Ok(Reply::Text(text.into()))
}

fn help(agent: &mut Agent, _: &str, _: &mut Console) -> Outcome {
    let mut rows: Vec<_> = COMMANDS
        .iter()
        .map(|(name, usage, about, _)| (format!("{name} {usage}"), about.to_string()))
        .collect();
    rows.extend(
        commands::offered(agent).into_iter().map(|row| (format!("{} {}", row.name, row.usage), row.about)),
    );
    rows.push(Default::default());
    rows.extend(KEYS.map(|(key, about)| (key.into(), about.into())));
    Ok(Reply::Table(rows, ""))
}

fn clear(agent: &mut Agent, _: &str, _: &mut Console) -> Outcome {
    agent.start_clean();
    say("The conversation is cleared.")
}

fn resume(agent: &mut Agent, choice: &str, console: &mut Console) -> Outcome {
    match choice {
        "" => conversations::pick(agent, console)?,
        _ => conversations::resume(agent, choice, console)?,
    }
    conversations::show_end(agent, console);
    say("")
}

fn history(agent: &mut Agent, _: &str, _: &mut Console) -> Outcome {
    let messages = agent.messages();
    let counts = [Role::System, Role::User, Role::Assistant, Role::Tool].map(|role| {
        format!("{} {}", messages.iter().filter(|message| message.role == role).count(), role.name())
    });
    say(&format!("{}: {}", text::counted(messages.len(), "message"), counts.join(", ")))
}

/// A path as people type it or drop it on a terminal: quoted, or starting with `~/`.
fn typed_path(typed: &str) -> PathBuf {
    let path = typed.trim_matches(['"', '\'']);
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(os::fs::home_folder()?.join(rest)));
    in_home.unwrap_or_else(|| path.into())
}

fn save(agent: &mut Agent, path: &str, _: &mut Console) -> Outcome {
    let messages = agent.messages();
    memory::save_history(&typed_path(path), &messages)?;
    say(&format!("Saved {} to {path}.", text::counted(messages.len(), "message")))
}

fn load(agent: &mut Agent, path: &str, _: &mut Console) -> Outcome {
    agent.start_with(memory::load_history(&typed_path(path))?);
    agent.keep();
    say(&format!("Loaded {} from {path}.", text::counted(agent.messages().len(), "message")))
}

fn add_folder(agent: &mut Agent, path: &str, _: &mut Console) -> Outcome {
    let folder = os::project::existing_folder(&typed_path(path))?;
    let opened = format!("The tools may now work in {}.", folder.display());
    let added = &mut agent.gate().settings.added_folders;
    if !added.contains(&folder) {
        added.push(folder);
    }
    say(&opened)
}

fn last(_: &mut Agent, _: &str, console: &mut Console) -> Outcome {
    let result = console.last_result.replace("\r\n", "\n");
    say(if result.is_empty() { "No tool has run yet." } else { &result })
}

fn show_memory(agent: &mut Agent, argument: &str, console: &mut Console) -> Outcome {
    match argument {
        "" => say(&agent.describe_memory(console)),
        "forget" => {
            agent.forget()?;
            let has_old =
                agent.gate().settings.root.join(memory::FOLDER_NAME).join("conversation.json").exists();
            let rest = if has_old { " The project's own agent_memory/ is yours to delete." } else { "" };
            say(&format!("The memory and this conversation are forgotten.{rest}"))
        }
        _ => Err("usage: /memory [forget]".into()),
    }
}

fn profile(agent: &mut Agent, name: &str, console: &mut Console) -> Outcome {
    if !name.is_empty() {
        agent.use_profile(name, console)?;
        agent.note_choices();
        return say(&format!("Using {name}, with {}.", agent.status().model));
    }
    let profiles = agent.profiles();
    let row = |name: &String| {
        format!("{} {name}\n", if profiles.current.as_ref() == Some(name) { '*' } else { ' ' })
    };
    let list: String = profiles.names.iter().map(row).collect();
    say(if list.is_empty() {
        "There is no profile; rsagent --doc settings shows how to add one."
    } else {
        &list
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_command_once() {
        let manual = include_str!("../manual/repl.md");
        let names = built_in_names();
        for name in &names {
            assert_eq!(names.iter().filter(|other| *other == name).count(), 1);
            assert!(manual.contains(&format!("`{name}")), "{name}");
        }
    }
}
