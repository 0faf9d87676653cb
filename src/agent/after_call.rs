//! What follows the model's calls: lessons, a sub-folder's rules, and the user's `--after-edit` command.

use serde_json::{Value, json};

use super::{Job, briefing};
use crate::event::Approving;
use crate::memory::Step;
use crate::message::{Ending, ToolCall, Work};
use crate::text;
use crate::tools::Entry;

/// Stands for the edited files in the command.
const FILES: &str = "{files}";

/// The call's result is the newest message.
pub fn follow_up(job: &mut Job, call: &ToolCall, entry: Option<&Entry>) {
    let Job { workspace, conversation, frontend, .. } = job;
    if let Some(result) = conversation.messages.last()
        && matches!(result.ending, Ending::Succeeded | Ending::Failed)
        && workspace.shares_memory()
    {
        let (work, failed) =
            (entry.map_or(Work::General, |entry| entry.work), result.ending == Ending::Failed);
        let step = Step { work, tool: &call.name, arguments: &call.arguments, result: &result.text, failed };
        if let Some(lesson) = workspace.memory.learn(&step, frontend) {
            conversation.record(json!({"learnt": lesson}));
        }
    }
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let texts = arguments.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    // Whatever its parameter is called, a path is a text of one line.
    for path in texts.filter(|text| !text.contains('\n')) {
        for rules in briefing::nested_rules(workspace, conversation, path) {
            conversation.hint(&rules);
        }
    }
    conversation.grant_requests(frontend);
}

/// Runs `--after-edit` once for all the edits of a reply, since a formatter in between would move the text that
/// the next edit looks for. The user wrote the command, so it needs no question, but it runs in the sandbox.
pub fn check_edits(job: &mut Job, edited: &[String]) {
    let Job { workspace, conversation, progress, frontend } = job;
    let Some(command) = &workspace.behaviour.after_edit else { return };
    if edited.is_empty() {
        return;
    }
    let mut files = Vec::new();
    for path in edited {
        // A name that starts with a dash must not pass for an option.
        let file = text::quote(&format!("{}{path}", if path.starts_with('-') { "./" } else { "" }));
        if !files.contains(&file) {
            files.push(file);
        }
    }
    let line = command.replace(FILES, &files.join(" "));
    let call = ToolCall::new("sh", json!({"cmd": line}).to_string());
    let result = workspace.call(&call, &mut conversation.tools, &mut Approving(frontend));
    progress.note_check(&frontend.effects, &result.text);
    if result.ending == Ending::Failed {
        conversation.hint(&format!("After your edit, the user's check `{line}` says:\n{}", result.text));
    }
}
