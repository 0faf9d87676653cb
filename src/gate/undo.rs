//! Checkpoints: whatever a task changes is recorded, and can be taken back. This file holds the moments at which
//! the gate records; `history` is what the user can then do.

mod entry;
mod findings;
mod git;
mod history;
mod kept;
mod legacy;
mod merge;
mod plan;
mod record;
pub(super) mod recorder;
mod report;
mod restore;
mod sha1;
mod snapshot;
mod store;
mod walk;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use git::{ignores::Ignores, tracked_files};
pub use history::Tasks;
pub use recorder::Coverage;
pub use report::ChangedFile;
pub use walk::is_cache;

use super::{Caller, Failure, Gate};
use crate::event::{Event, FileAction, Frontend, Silent};
use crate::os::cancel;
use crate::text;
use entry::Doubt;
use walk::Scope;

/// Of the files that one command changed, front ends are told of this many. The record has them all.
const MAX_EVENTS: usize = 1000;
const MAX_TITLE_BYTES: usize = 72;

impl Gate {
    /// Finishes the record of a process that was killed, and clears its temporary files.
    pub fn recover(&mut self, frontend: &mut dyn Frontend) {
        let may_write = self.settings.may_write();
        if may_write
            && self.recorder.has_unfinished_work()
            && let Err(error) = self.recorder.existing_store()
        {
            frontend
                .show(Event::Warning(&format!("Cannot finish the checkpoint of an earlier run: {error}.")));
        }
    }

    /// Starts a task of this conversation, and gives its id. Nothing is recorded before its first effect.
    pub fn begin_task(&mut self, conversation: &str, request: &str, frontend: &mut dyn Frontend) -> u64 {
        let caller = &mut Caller { call_id: "", tool: "", frontend };
        let is_first = self.recorder.record.started == 0;
        let title = text::shorten(request.trim().lines().next().unwrap_or_default(), MAX_TITLE_BYTES);
        self.recorder.begin_task(conversation, title.into());
        self.warned_of.clear();
        self.secret_files = None;
        // Nobody will be asked, so the user must hear now what commands will be kept from.
        let may_write = self.settings.may_write() && !self.is_read_only();
        if is_first && self.settings.yes && may_write && !self.settings.no_undo {
            let coverage = self.recorder.foresee(&self.scope()).unwrap_or_default();
            self.warn_of_guard(caller, &coverage);
        }
        self.recorder.record.started
    }

    /// Ends the task, and says what it changed, if anything, with no full stop.
    pub fn end_task(&mut self, frontend: &mut dyn Frontend) -> Option<String> {
        let caller = &mut Caller { call_id: "", tool: "", frontend };
        let is_settled = self.settle(caller).is_some();
        if let Err(error) = cancel::shielded(|| self.recorder.end_task(is_settled)) {
            self.warn(caller, format!("Cannot finish the checkpoint: {error}. The next start tries again."));
        }
        // From here on, this task's jobs are an earlier task's.
        self.earlier_programs.retain(|programs| programs.strong_count() > 0);
        self.earlier_programs.push(Arc::downgrade(&std::mem::take(&mut self.programs)));
        (self.recorder.suspect, self.settings.only_answers) = (None, false);
        let record = &self.recorder.record;
        let gap = record.gap.trim_end_matches('.');
        match self.gist_of(record) {
            Some(gist) if gap.is_empty() => Some(format!("Changed {gist}")),
            Some(gist) => Some(format!("Changed {gist}. {gap}")),
            None if gap.is_empty() => None,
            None => Some(gap.into()),
        }
    }

    /// The files that the running task has changed so far, or that the last one changed.
    pub fn changed_files(&self) -> Vec<ChangedFile> {
        self.files_of(&self.recorder.record)
    }

    /// Records what the call changed. Gives the files that its programs changed, if they were watched. While a
    /// terminal or a job lives, the watch goes on.
    pub fn end_call(&mut self, caller: &mut Caller) -> Option<Vec<ChangedFile>> {
        let has_news = std::mem::take(&mut self.call_had_effect) && self.recorder.is_unsettled();
        if has_news { self.settle(caller) } else { None }
    }

    fn has_own_job(&self) -> bool {
        Arc::strong_count(&self.programs) > 1
    }

    fn has_any_job(&self) -> bool {
        self.has_own_job() || self.earlier_programs.iter().any(|programs| programs.strong_count() > 0)
    }

    /// `None` when it failed, which the user is told.
    fn settle(&mut self, caller: &mut Caller) -> Option<Vec<ChangedFile>> {
        if !self.recorder.is_unsettled() {
            return Some(Vec::new());
        }
        let (left_out, goes_on) = (self.scope().left_out, self.has_any_job());
        let settled = cancel::shielded(|| self.recorder.settle(&left_out, goes_on));
        let (findings, aside) = settled
            .map_err(|error| self.warn(caller, format!("Cannot record what changed yet: {error}.")))
            .ok()?;
        self.recorder.suspect = self.has_own_job().then_some(Doubt::Unattended);
        let mut files = self.files_of(&findings.record);
        if let Some(folder) = aside {
            files.retain(|file| file.action == FileAction::Deleted);
            let deleted: Vec<_> = files.iter().map(|file| self.settings.root.join(&file.path)).collect();
            if !deleted.is_empty() {
                let (names, folder) = (self.names(&deleted), folder.display());
                self.warn(caller, format!("Deleted while a job ran: {names}. Copies are in {folder}"));
            }
            return Some(Vec::new());
        }
        files.retain(|file| !file.is_ignored);
        for ChangedFile { path, action, .. } in files.iter().take(MAX_EVENTS) {
            let (call_id, action) = (caller.call_id, *action);
            caller.frontend.show(Event::FileChanged { call_id, path, action, diff: None });
        }
        if !findings.executed_by_git.is_empty() {
            let names = self.names(&findings.executed_by_git);
            let notice =
                format!("A command changed {names}, which can make git run programs. /diff shows how.");
            self.warn(caller, notice);
        }
        Some(files)
    }

    pub(super) fn warn(&mut self, caller: &mut Caller, warning: String) {
        if !self.warned_of.contains(&warning) {
            caller.frontend.show(Event::Warning(&warning));
            self.warned_of.push(warning);
        }
    }

    /// All that a command may write and undo must cover.
    fn scope(&self) -> Scope {
        let outputs =
            ["/dev/stdout", "/dev/stderr"].into_iter().filter_map(|name| std::fs::canonicalize(name).ok());
        let own = self.settings.own_files.iter().chain(&self.recorder.all_projects).cloned();
        let outer_repository = self.git_folder().filter(|folder| !self.holds(folder));
        Scope {
            folders: self.folders().cloned().chain(outer_repository).collect(),
            left_out: own.chain(outputs).collect(),
        }
    }

    /// A sentence about what could not be undone, if anything.
    pub(super) fn gap_in(&self, coverage: &Coverage) -> Option<String> {
        match &coverage.unrecorded {
            _ if coverage.uncovered.is_empty() => None,
            Some(reason) => Some(format!("This cannot be undone: {reason}.")),
            None => Some(format!(
                "A change to {} cannot be undone: it is too large to copy, or unreadable.",
                self.names(&coverage.uncovered)
            )),
        }
    }

    pub(super) fn warn_of_guard(&mut self, caller: &mut Caller, coverage: &Coverage) {
        if let Some(gap) = self.gap_in(coverage) {
            self.warn(caller, format!("{gap} So a command that tries it fails, unless you pass --no-undo."));
        }
    }

    /// A sentence for the approval, when a file tool's change could not be undone.
    pub(super) fn file_gap(&self) -> Option<String> {
        let reason = if self.settings.no_undo { None } else { self.recorder.store().ok()?.err() };
        reason.map(|reason| format!("This cannot be undone: {reason}."))
    }

    /// Puts the originals on the disk before a file tool changes these paths.
    pub(super) fn keep_originals(&mut self, caller: &mut Caller, paths: &[PathBuf]) -> Result<(), Failure> {
        self.settle(caller);
        self.call_had_effect = true;
        if let Some(folder) = self.recorder.announce(paths).map_err(unsaved)? {
            let folder = folder.display();
            self.warn(caller, format!("Files that are too large for a checkpoint are kept in {folder}"));
        }
        Ok(())
    }

    /// Takes a checkpoint before a program is approved, so that the policy knows what could not be undone. What the
    /// user has agreed to risk counts as covered.
    pub(super) fn checkpoint(&mut self, caller: &mut Caller) -> Result<Coverage, Failure> {
        if self.settings.no_undo {
            return Ok(Coverage { unrecorded: Some("--no-undo is on".into()), ..Coverage::default() });
        }
        caller.frontend.show(Event::Waiting("taking a checkpoint"));
        self.settle(caller);
        let mut coverage = self.recorder.watch(&self.scope()).map_err(unsaved)?;
        coverage.uncovered.retain(|place| !self.grants.uncovered.contains(place));
        (self.call_had_effect, self.recorder.suspect) = (true, Some(Doubt::DuringCommand));
        Ok(coverage)
    }

    /// What the user changes while a question is open is not the command's work. A new checkpoint must follow a yes.
    pub(super) fn pause_watch(&mut self) {
        self.recorder.suspect = self.has_own_job().then_some(Doubt::Unattended);
        if !self.has_any_job() {
            self.recorder.look_away();
        }
    }

    /// Notes in the record that a program is free to make changes that no checkpoint sees.
    pub(super) fn note_gap(&mut self, coverage: &Coverage) -> Result<(), Failure> {
        let Some(reason) = &coverage.unrecorded else { return Ok(()) };
        let sentence = format!("What its commands changed is not recorded: {reason}.");
        self.recorder.note_gap(sentence).map_err(unsaved)
    }
}

impl Drop for Gate {
    /// Ends the watch over jobs, which end with the gate.
    fn drop(&mut self) {
        if self.recorder.is_unsettled() && self.recorder.suspect.is_none() {
            self.earlier_programs.clear();
            self.end_task(&mut Silent);
        }
    }
}

fn unsaved(error: io::Error) -> Failure {
    if cancel::requested() {
        return Failure::Cancelled;
    }
    Failure::Blocked(format!(
        "Nothing was done, because the originals cannot be saved for undo: {error}. The user must free some \
         space, or point XDG_STATE_HOME at another disk."
    ))
}
