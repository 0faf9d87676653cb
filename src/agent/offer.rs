//! Which tools the model is told about. It may call the others all the same.

use super::{Conversation, Protocol, Workspace, budget};
use crate::tools::{Entry, PLAN_TOOL};

/// Remote tools are offered from the start while they take at most this part of the window.
const REMOTE_SHARE: usize = 8;
/// What a strong model is told: its rules, and more about some tools, each under `# NAME`.
const GUIDE: &str = include_str!("guide.md");

pub fn guide(name: &str) -> Option<String> {
    let (_, rest) = GUIDE.split_once(&format!("# {name}\n"))?;
    // Its lines are broken only to fit our own screens.
    Some(rest.split("\n# ").next()?.trim().replace("\n  ", " "))
}

pub struct Offer {
    /// Those that a conversation starts with.
    pub standing: Vec<Entry>,
    /// Each group, in the order in which it was enabled.
    pub enabled: Vec<Entry>,
}

pub fn offer(workspace: &Workspace, conversation: &Conversation) -> Offer {
    let mut entries = workspace.toolbox.entries(&workspace.gate);
    let is_strong = conversation.protocol == Protocol::Strong;
    if conversation.is_terse() {
        entries = entries.into_iter().map(Entry::without_advanced_parameters).collect();
    }
    if is_strong {
        for entry in &mut entries {
            entry.about = guide(&entry.name).unwrap_or(std::mem::take(&mut entry.about));
        }
    } else {
        entries.retain(|entry| entry.name != PLAN_TOOL);
    }
    let limits = conversation.capabilities;
    if !conversation.is_terse() && !limits.needs_plain_schemas {
        for tool in workspace.toolbox.mcp.tools() {
            if let Some(entry) = entries.iter_mut().find(|entry| entry.name == tool.name) {
                entry.schema = tool.schema.clone();
            }
        }
    }
    let max_tools = limits.max_tools.unwrap_or(usize::MAX);
    let remote = entries.iter().filter(|entry| entry.is_remote());
    let remote_tokens: usize = remote.map(|entry| budget::estimate(&entry.to_json().to_string())).sum();
    let remote_fit = remote_tokens <= conversation.budget.window() / REMOTE_SHARE;
    // A hosted server reads all the tools in a moment, and then keeps them cached.
    let gets_all = is_strong && !limits.is_local;
    let is_standing = |entry: &Entry| {
        let has_room = if entry.is_remote() { remote_fit } else { gets_all };
        entry.is_core() || workspace.toolbox.settings.all_tools || has_room
    };
    let are_too_many = entries.iter().filter(|entry| is_standing(entry)).count() > max_tools;
    let is_standing = |entry: &Entry| if are_too_many { entry.is_core() } else { is_standing(entry) };
    let mut standing: Vec<Entry> = entries.extract_if(.., |entry| is_standing(entry)).collect();
    let mut others = workspace.toolbox.groups(&workspace.gate);
    others.retain(|group| entries.iter().any(|entry| entry.group == *group));
    // The list includes enabled groups, so that enabling one leaves the text before it unchanged.
    standing.retain(|entry| !entry.enables_groups() || !others.is_empty());
    if let Some(entry) = standing.iter_mut().find(|entry| entry.enables_groups()) {
        entry.about = format!("More tools: {}", others.join(" "));
    }
    let mut enabled = Vec::new();
    for group in &conversation.groups {
        enabled.extend(entries.extract_if(.., |entry| entry.group == *group));
    }
    Offer { standing, enabled }
}
