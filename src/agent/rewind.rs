//! Returning the files, the conversation or both to how they were before an earlier task.

use super::{Agent, Conversation};
use crate::gate::ChangedFile;
use crate::text;

/// The tasks of one conversation that can be returned to.
const MAX_MARKS: usize = 200;

/// Where a task began in its conversation.
pub struct Mark {
    started: u64,
    title: String,
    index: usize,
    /// Compaction moves and removes messages, so this recognises the task's own.
    message_hash: u64,
}

/// A task that changed files, or is in this conversation, or both.
pub struct Waypoint {
    pub started: u64,
    pub title: String,
    pub files: Vec<ChangedFile>,
    pub is_undone: bool,
    /// The index of its message, while that is in view.
    pub message: Option<usize>,
}

impl Conversation {
    /// Called when the task that `started` then has ended.
    pub(super) fn mark_task(&mut self, started: u64) {
        let Some((index, words)) = &self.task else { return };
        let Some(message) = self.messages.get(*index) else { return };
        let (title, message_hash) =
            (crate::gate::title_of(words), text::stable_hash(message.text.as_bytes()));
        // A task that failed before its message was added leaves the earlier one as the latest.
        if self.marks.last().is_none_or(|last| (last.index, last.message_hash) != (*index, message_hash)) {
            self.marks.push(Mark { started, title, index: *index, message_hash });
        }
        self.marks.drain(..self.marks.len().saturating_sub(MAX_MARKS));
    }

    fn message_of(&self, mark: &Mark) -> Option<usize> {
        let mut earlier = self.messages.iter().take(mark.index + 1);
        earlier.rposition(|message| text::stable_hash(message.text.as_bytes()) == mark.message_hash)
    }
}

impl Agent {
    /// Oldest first.
    pub fn waypoints(&mut self) -> Result<Vec<Waypoint>, String> {
        let mut points = Vec::new();
        for task in self.gate().past_tasks(None)? {
            let (started, is_undone) = (task.id, task.is_undone);
            points.push(Waypoint { started, title: task.title, files: task.files, is_undone, message: None });
        }
        for mark in &self.conversation.marks {
            let (started, message) = (mark.started, self.conversation.message_of(mark));
            match points.iter_mut().find(|point| point.started == started) {
                Some(point) => point.message = message,
                None if message.is_none() => {}
                None => {
                    let later =
                        points.iter().position(|point| point.started > started).unwrap_or(points.len());
                    let title = mark.title.clone();
                    points.insert(
                        later,
                        Waypoint { started, title, files: Vec::new(), is_undone: false, message },
                    );
                }
            }
        }
        Ok(points)
    }

    /// Drops the task's message and all after it. Nothing happens if it is not in view.
    pub fn rewind_conversation(&mut self, point: &Waypoint) {
        let Some(index) = point.message else { return };
        self.conversation.marks.retain(|mark| mark.started < point.started);
        self.conversation.cut_at(index);
    }
}
