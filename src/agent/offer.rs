//! Which tools the model is told about. It may call the others all the same.

use super::{Agent, budget};
use crate::tools::Entry;

/// Remote tools are offered from the start while they take at most this part of the window.
const REMOTE_SHARE: usize = 8;

impl Agent {
    /// The core, then each group in the order in which it was enabled.
    pub(super) fn offered(&self) -> Vec<Entry> {
        let mut entries = self.toolbox.entries();
        let remote = entries.iter().filter(|entry| entry.is_remote());
        let remote_tokens: usize = remote.map(|entry| budget::estimate(&entry.to_json().to_string())).sum();
        let remote_fit = remote_tokens <= self.budget.window() / REMOTE_SHARE;
        let is_standing = |entry: &Entry| {
            entry.is_core() || self.toolbox.settings.all_tools || (entry.is_remote() && remote_fit)
        };
        let mut offered: Vec<Entry> = entries.extract_if(.., |entry| is_standing(entry)).collect();
        let mut others = self.toolbox.groups();
        others.retain(|group| entries.iter().any(|entry| entry.group == *group));
        // The list includes enabled groups, so that enabling one leaves the text before it unchanged.
        offered.retain(|entry| entry.name != "enable_tools" || !others.is_empty());
        if let Some(entry) = offered.iter_mut().find(|entry| entry.name == "enable_tools") {
            entry.about = format!("More tools: {}", others.join(" "));
        }
        for group in &self.session.groups {
            offered.extend(entries.extract_if(.., |entry| entry.group == *group));
        }
        offered
    }
}
