//! Listing conversations, picking one, and showing where it stood.

use super::{Console, layout};
use crate::agent::Agent;
use crate::event::{Event, Frontend, Showing};
use crate::formats::time::DateTime;
use crate::memory::Listing;
use crate::os::{clock, terminal};
use crate::text;

/// Of a resumed conversation, this many tasks are shown again.
const SHOWN_TASKS: usize = 2;

pub fn table(agent: &Agent) -> String {
    let (listed, current) = (agent.conversations(), agent.conversation_id());
    let row = |(index, listing): (usize, &Listing)| {
        let seconds = listing.changed;
        let time = DateTime::from_seconds(clock::local(seconds)).iso().replace('T', " ");
        let mark = if listing.id == current { '*' } else { ' ' };
        let name = format!("{:>2}{mark} {}", index + 1, listing.id);
        (name, format!("{}  {}", text::head(&time, 16), listing.title))
    };
    match listed[..] {
        [] => "No conversation is stored here yet.".into(),
        _ => layout::table(&listed.iter().enumerate().map(row).collect::<Vec<_>>(), terminal::size().columns),
    }
}

/// Resumes by id, or by the number in the list.
pub fn resume(agent: &mut Agent, choice: &str, console: &mut Console) -> Result<(), String> {
    // A longer row of digits is the start of an id.
    let number: Option<usize> = if choice.len() <= 2 { choice.parse().ok() } else { None };
    let numbered = number.and_then(|number| agent.conversations().into_iter().nth(number.checked_sub(1)?));
    agent.resume(Some(numbered.as_ref().map_or(choice, |listing| &listing.id)), console)?;
    agent.close_others();
    Ok(())
}

/// Lists the conversations and asks which. No answer leaves things as they are.
pub fn pick(agent: &mut Agent, console: &mut Console) -> Result<(), String> {
    let table = table(agent);
    if agent.conversations().is_empty() || !console.can_ask() {
        return Err(format!("name the conversation to resume\n{}", table.trim_end()));
    }
    match console.ask(&format!("{table}Which one? Give its number or id.")) {
        Some(choice) if !choice.trim().is_empty() => resume(agent, choice.trim(), console),
        _ => Ok(()),
    }
}

pub fn show_end(agent: &Agent, console: &mut Console) {
    let tasks = agent.task_count();
    if tasks > 0 && !console.settings.json && !console.settings.quiet {
        let (id, count) = (agent.conversation_id(), text::counted(tasks, "task"));
        console.note(&format!("Conversation {id}, \"{}\", has {count} and ended with:", agent.title()));
        let mut begun = 0;
        agent.replay(&mut Showing(&mut |event| {
            begun += usize::from(matches!(event, Event::Prompt { is_during_task: false, .. }));
            if begun > tasks.saturating_sub(SHOWN_TASKS) {
                console.show(event);
            }
        }));
        console.model.clear();
    }
}
