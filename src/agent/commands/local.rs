//! The commands that only a terminal offers, since they reach the user's own files or change what all
//! conversations share.

use std::path::PathBuf;

use super::{Outcome, Reply, say};
use crate::agent::Agent;
use crate::event::Frontend;
use crate::gate::Tasks;
use crate::memory::{self, permissions::Permissions};
use crate::message::Role;
use crate::{os, text};

pub fn clear(agent: &mut Agent) -> Outcome {
    agent.start_clean();
    say("The conversation is cleared.")
}

pub fn history(agent: &Agent) -> Outcome {
    let messages = agent.conversation.whole();
    let counts = [Role::System, Role::User, Role::Assistant, Role::Tool].map(|role| {
        format!("{} {}", messages.iter().filter(|message| message.role == role).count(), role.name())
    });
    say(&format!("{}: {}", text::counted(messages.len(), "message"), counts.join(", ")))
}

/// A path as people type it or drop it on a terminal: quoted, or starting with `~/`.
fn typed_path(typed: &str) -> PathBuf {
    let path = typed.trim_matches(['"', '\'']);
    os::fs::in_home(path).unwrap_or_else(|| path.into())
}

pub fn save(agent: &Agent, path: &str) -> Outcome {
    let messages = agent.conversation.whole();
    memory::save_history(&typed_path(path), &messages)?;
    say(&format!("Saved {} to {path}.", text::counted(messages.len(), "message")))
}

pub fn load(agent: &mut Agent, path: &str) -> Outcome {
    agent.start_with(memory::load_history(&typed_path(path))?);
    agent.keep();
    say(&format!("Loaded {} from {path}.", text::counted(agent.conversation.whole().len(), "message")))
}

pub fn add_folder(agent: &mut Agent, path: &str) -> Outcome {
    let folder = os::project::existing_folder(&typed_path(path))?;
    let added = &mut agent.gate().settings.added_folders;
    if !added.contains(&folder) {
        added.push(folder.clone());
    }
    say(&format!("The tools may now work in {}.", folder.display()))
}

pub fn memory(agent: &mut Agent, typed: &str, frontend: &mut dyn Frontend) -> Outcome {
    match typed {
        "" => say(&agent.workspace.memory.describe(frontend)),
        "forget" => forget(agent),
        _ => Err("usage: /memory [forget]".into()),
    }
}

/// Empties every store that holds the user's words.
fn forget(agent: &mut Agent) -> Outcome {
    let ids = agent.memory_folder().map(memory::Folder::ids).unwrap_or_default();
    agent.workspace.memory.forget()?;
    agent.start_with(Vec::new());
    agent.workspace.connection.forget_saved_prompts();
    ids.iter().try_for_each(|id| agent.gate().forget(Tasks::All(id)))?;
    let has_old = agent.gate().settings.root.join(memory::FOLDER_NAME).join("conversation.json").exists();
    let rest = if has_old { " The project's own agent_memory/ is yours to delete." } else { "" };
    say(&format!("The memory and this conversation are forgotten.{rest}"))
}

pub fn profile(agent: &mut Agent, name: &str, frontend: &mut dyn Frontend) -> Outcome {
    if !name.is_empty() {
        agent.use_profile(name, frontend)?;
        agent.note_choices();
        return say(&format!("Using {name}, with {}.", agent.conversation.model));
    }
    let profiles = agent.profiles();
    if profiles.names.is_empty() {
        return say("There is no profile; rsagent --doc settings shows how to add one.");
    }
    let mark = |name: &String| if profiles.current.as_ref() == Some(name) { '*' } else { ' ' };
    say(&profiles.names.iter().map(|name| format!("{} {name}\n", mark(name))).collect::<String>())
}

/// Lists the rules that give consent ahead, or takes one back.
pub fn permissions(agent: &mut Agent, typed: &str) -> Outcome {
    const KINDS: [&str; 2] = ["always", "commands starting"];
    let settings = &mut agent.workspace.gate.settings;
    let grants = &mut agent.conversation.tools.grants;
    let mut kept = Permissions::of_project(&settings.root)?;
    let kept_count = kept.tools.len() + kept.commands.len();
    // Each source has a list of each kind.
    let sources = [
        ("kept for this project", [&mut kept.tools, &mut kept.commands]),
        ("from a flag or a settings file", [&mut settings.allow_tools, &mut settings.allow_commands]),
        ("for this conversation", [&mut grants.tools, &mut grants.commands]),
    ];
    let (mut rules, mut rows) = (Vec::new(), Vec::new());
    for (source, lists) in &sources {
        for (kind, list) in lists.iter().enumerate() {
            for text in list.iter() {
                if !rules.contains(&(kind, text.clone())) {
                    rules.push((kind, text.clone()));
                    rows.push((rules.len().to_string(), format!("{} `{text}`, {source}", KINDS[kind])));
                }
            }
        }
    }
    if typed.is_empty() {
        let advice =
            if rows.is_empty() { "There is no rule." } else { "/permissions remove N takes one back." };
        return Ok(Reply::Table(rows, if settings.yes { "--yes approves everything." } else { advice }));
    }
    let number = typed.strip_prefix("remove").and_then(|number| number.trim().parse::<usize>().ok());
    let rule = number.and_then(|number| rules.get(number.checked_sub(1)?));
    let (kind, text) = rule.ok_or("usage: /permissions remove N, with a number from /permissions")?;
    for (_, lists) in sources {
        lists[*kind].retain(|known| known != text);
    }
    if kept.tools.len() + kept.commands.len() < kept_count {
        kept.save(&settings.root)?;
    }
    say(&format!("`{text}` asks again."))
}
