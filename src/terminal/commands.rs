//! The slash commands that only the terminal has, and showing what any command gives.

use super::screen::Stream;
use super::{Console, approval, conversations, layout};
use crate::agent::Agent;
use crate::agent::commands::{self, Outcome, Reply, local, say};
use crate::os;
use crate::text::words::split_word;

type Run = fn(&mut Agent, &str, &mut Console) -> Outcome;

/// As in `agent::commands`, which has the others.
#[rustfmt::skip]
const COMMANDS: &[(&str, &str, &str, Run)] = &[
    ("/help", "", "show this list", help),
    ("/exit", "", "save and leave; so do exit and Ctrl-D", |_, _, _| say("")),
    ("/clear", "", "start a new conversation", |agent, _, _| local::clear(agent)),
    ("/conversations", "", "list the stored conversations", |agent, _, _| say(&conversations::table(agent))),
    ("/resume", "[ID]", "go back to one of them", resume),
    ("/history", "", "count the conversation's messages", |agent, _, _| local::history(agent)),
    ("/save", "PATH", "write the conversation to a file", |agent, path, _| local::save(agent, path)),
    ("/load", "PATH", "replace the conversation with a saved one", |agent, path, _| local::load(agent, path)),
    ("/last", "", "show the last tool result in full", last),
    ("/permissions", "[remove N]", "list the rules that give consent, or remove one", |agent, typed, _| local::permissions(agent, typed)),
    ("/add-dir", "DIR", "open another folder to the tools", |agent, path, _| local::add_folder(agent, path)),
    ("/memory", "[forget]", "show what is kept, or forget it", |agent, typed, console| local::memory(agent, typed, console)),
    ("/profile", "[NAME]", "list the profiles, or switch to one", |agent, name, console| local::profile(agent, name, console)),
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
    if let Some((name, usage, _, run)) = COMMANDS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word)) {
        return Some(commands::check_usage(name, usage, rest).and_then(|()| run(agent, rest, console)));
    }
    commands::run(agent, line, &COMMANDS.iter().map(|(name, ..)| *name).collect::<Vec<_>>(), console)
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

fn help(agent: &mut Agent, _: &str, _: &mut Console) -> Outcome {
    let row = |name: &str, usage: &str, about: &str| (format!("{name} {usage}"), about.to_owned());
    let mut rows: Vec<_> = COMMANDS.iter().map(|(name, usage, about, _)| row(name, usage, about)).collect();
    rows.extend(commands::offered(agent).iter().map(|other| row(&other.name, &other.usage, &other.about)));
    rows.push(Default::default());
    rows.extend(KEYS.map(|(key, about)| (key.into(), about.into())));
    Ok(Reply::Table(rows, ""))
}

fn resume(agent: &mut Agent, choice: &str, console: &mut Console) -> Outcome {
    match choice {
        "" => conversations::pick(agent, console)?,
        _ => conversations::resume(agent, choice, console)?,
    }
    conversations::show_end(agent, console);
    say("")
}

fn last(_: &mut Agent, _: &str, console: &mut Console) -> Outcome {
    let result = console.last_result.replace("\r\n", "\n");
    say(if result.is_empty() { "No tool has run yet." } else { &result })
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
