//! Which tools the model is told about. It may call the others all the same.

use super::{Conversation, Workspace, budget};
use crate::tools::Entry;

/// Remote tools are offered from the start while they take at most this part of the window.
const REMOTE_SHARE: usize = 8;

pub struct Offer {
    /// Those that a conversation starts with.
    pub standing: Vec<Entry>,
    /// Each group, in the order in which it was enabled.
    pub enabled: Vec<Entry>,
}

pub fn offer(workspace: &Workspace, conversation: &Conversation) -> Offer {
    let mut entries = workspace.toolbox.entries();
    if conversation.protocol.is_text() || conversation.budget.is_small() {
        entries = entries.into_iter().map(Entry::without_advanced_parameters).collect();
    }
    let limits = conversation.capabilities;
    if !conversation.protocol.is_text() && !limits.needs_plain_schemas && !conversation.budget.is_small() {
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
    let is_standing = |entry: &Entry| {
        entry.is_core() || workspace.toolbox.settings.all_tools || (entry.is_remote() && remote_fit)
    };
    let are_too_many = entries.iter().filter(|entry| is_standing(entry)).count() > max_tools;
    let is_standing = |entry: &Entry| if are_too_many { entry.is_core() } else { is_standing(entry) };
    let mut standing: Vec<Entry> = entries.extract_if(.., |entry| is_standing(entry)).collect();
    let mut others = workspace.toolbox.groups();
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
    // The groups that were enabled first make room for the latest.
    enabled.drain(..enabled.len().saturating_sub(max_tools.saturating_sub(standing.len())));
    Offer { standing, enabled }
}
