//! The ledger of finished tasks, and going back and forth among them.

use std::io;
use std::path::{Path, PathBuf};

use super::entry::Doubt;
use super::kept::KeptFolder;
use super::plan::{Doubtful, Plan};
use super::record::{self, Change, Record};
use super::report::{ChangedFile, listed};
use super::restore;
use super::store::{STEPS, Store, TaskFile};
use crate::event::{Event, Frontend};
use crate::gate::{Caller, Failure, Gate, ask};
use crate::os::cancel;
use crate::text::diff::FileDiff;

/// A finished task that changed something.
pub struct PastTask {
    /// When it began, in nanoseconds.
    pub id: u64,
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub conversation: String,
    pub title: String,
    pub files: Vec<ChangedFile>,
    pub is_undone: bool,
}

/// Which tasks are meant. Each text is a conversation's id.
#[derive(Clone, Copy)]
pub enum Tasks<'a> {
    One(u64),
    /// The one that undo or redo comes to next, in a conversation or in any.
    Latest(Option<&'a str>),
    /// From the task with this id on.
    Since(&'a str, u64),
    All(&'a str),
}

/// What an undo, a redo or a rewind did.
pub struct Crossed {
    pub report: String,
    /// The ids of the tasks that it took back or brought back.
    pub tasks: Vec<u64>,
}

fn needs_force(problems: &str) -> String {
    format!("Nothing was changed:\n{problems}Add --force to go ahead. What it replaces is kept.")
}

struct Task {
    file: TaskFile,
    record: Record,
}

fn failed(error: io::Error) -> String {
    format!("Cannot use the checkpoints: {error}.")
}

impl Tasks<'_> {
    fn includes(self, record: &Record) -> bool {
        match self {
            Self::One(id) => record.started == id,
            Self::Latest(conversation) => conversation.is_none_or(|id| id == record.conversation),
            Self::Since(conversation, id) => conversation == record.conversation && record.started >= id,
            Self::All(conversation) => conversation == record.conversation,
        }
    }

    /// Those to undo, newest first.
    fn done(self, mut all: Vec<Task>) -> Vec<Task> {
        all.retain(|task| !task.file.is_undone);
        all.reverse();
        if let Self::Latest(_) = self {
            all.truncate(1);
        }
        all
    }

    /// Those to redo, oldest first. As in an editor, the latest is the one undone last, until a new task is done.
    fn undone(self, mut all: Vec<Task>) -> Vec<Task> {
        let newest = all.last().map_or(0, |task| task.record.started);
        all.retain(|task| task.file.is_undone);
        let Self::Latest(_) = self else { return all };
        // Version 2 did not note when a task was undone, but could only undo in order.
        let undone_at = |task: &Task| task.undo_steps().map_or(newest, |steps| steps.started);
        let undone_last = all.into_iter().rev().max_by_key(undone_at);
        undone_last.filter(|task| undone_at(task) >= newest).into_iter().collect()
    }
}

impl Task {
    fn undo_steps(&self) -> Option<Record> {
        Record::read(&self.file.path.with_extension(STEPS)).ok()
    }

    /// The changes that undo it, or redo it if it is undone. Redo brings back what undo really replaced.
    fn route(&self) -> Record {
        let changes = match self.file.is_undone {
            true => self.undo_steps().map_or_else(|| self.record.changes.clone(), |steps| steps.reversed()),
            false => self.record.reversed(),
        };
        let gap = if self.file.is_undone { String::new() } else { self.record.gap.clone() };
        Record { changes, gap, ..Record::default() }
    }
}

impl Gate {
    fn locked_store(&self) -> Result<Store, String> {
        self.recorder.existing_store().map_err(failed)?.ok_or_else(|| failed(io::ErrorKind::NotFound.into()))
    }

    /// Oldest first.
    fn read_tasks(&self, tasks: Tasks) -> Result<Vec<Task>, String> {
        let Some(store) = self.recorder.existing_store().map_err(failed)? else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for file in store.tasks() {
            let record = Record::read(&file.path).map_err(failed)?;
            if tasks.includes(&record) {
                found.push(Task { file, record });
            }
        }
        Ok(found)
    }

    /// Those of one conversation or of all, oldest first.
    pub fn past_tasks(&self, conversation: Option<&str>) -> Result<Vec<PastTask>, String> {
        let describe = |Task { file, record }| PastTask {
            files: self.files_of(&record),
            id: record.started,
            conversation: record.conversation,
            title: record.title,
            is_undone: file.is_undone,
        };
        Ok(self.read_tasks(Tasks::Latest(conversation))?.into_iter().map(describe).collect())
    }

    /// What the tasks changed, as one. Only a task that is asked for by its id shows once it is undone.
    pub fn diff(&self, tasks: Tasks) -> Result<Vec<FileDiff>, String> {
        let found = self.read_tasks(tasks)?;
        let found = if let Tasks::One(_) = tasks { found } else { tasks.done(found) };
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let (mut whole, mut note) = (Record::default(), String::new());
        for Task { record, .. } in found.into_iter().rev() {
            note += &record.note;
            note.extend(record.gap.lines().map(|line| format!("{line}\n")));
            whole.add(record.changes, record::follows);
        }
        whole.drop_unchanged();
        note.extend(self.repositories_of(&whole.changes).iter().map(|name| format!("Changed {name}.\n")));
        let mut diffs = self.diffs_of(&self.locked_store()?, &whole);
        if !note.is_empty() {
            diffs.push(FileDiff { note, ..FileDiff::default() });
        }
        Ok(diffs)
    }

    /// Wipes the words of the request from these tasks' records. They can still be undone.
    pub fn forget(&self, tasks: Tasks) -> Result<(), String> {
        for Task { file, record } in self.read_tasks(tasks)? {
            let record = Record { title: "a forgotten task".into(), ..record };
            record.write(&mut self.locked_store()?, &file.path).map_err(failed)?;
        }
        self.output_folder.clear();
        Ok(())
    }

    /// Takes the tasks back and says what was restored. A conflict is an error and changes nothing, unless `force`
    /// is given. Files that may hold the user's own saves are named first, in a question where one can be asked.
    pub fn undo(
        &mut self,
        tasks: Tasks,
        force: bool,
        frontend: &mut dyn Frontend,
    ) -> Result<Crossed, String> {
        let chosen = tasks.done(self.read_tasks(tasks)?);
        self.cross(&chosen, force, frontend, "Nothing to undo.")
    }

    pub fn redo(
        &mut self,
        tasks: Tasks,
        force: bool,
        frontend: &mut dyn Frontend,
    ) -> Result<Crossed, String> {
        let chosen = tasks.undone(self.read_tasks(tasks)?);
        self.cross(&chosen, force, frontend, "Nothing to redo.")
    }

    /// Returns the files to how they were just before the conversation's task `id`, in either direction.
    pub fn rewind(
        &mut self,
        conversation: &str,
        id: u64,
        force: bool,
        frontend: &mut dyn Frontend,
    ) -> Result<Crossed, String> {
        let tasks = Tasks::All(conversation);
        let mut earlier = self.read_tasks(tasks)?;
        let later = earlier
            .split_off(earlier.iter().position(|task| task.record.started >= id).unwrap_or(earlier.len()));
        // A task that was undone before a newer one was done stays undone.
        let last_done = earlier.iter().rposition(|task| !task.file.is_undone);
        let mut chosen = tasks.done(later);
        if chosen.is_empty() {
            chosen = earlier.split_off(last_done.map_or(0, |index| index + 1));
        }
        self.cross(&chosen, force, frontend, "No file needs to change.")
    }

    /// Undoes each task, or redoes it if it is undone. A conflict with any of them changes nothing.
    fn cross(
        &mut self,
        tasks: &[Task],
        force: bool,
        frontend: &mut dyn Frontend,
        nothing: &str,
    ) -> Result<Crossed, String> {
        if tasks.is_empty() {
            return Ok(Crossed { report: nothing.into(), tasks: Vec::new() });
        }
        if !self.settings.may_write() {
            return Err("Undo and redo change files, which --read-only and --dry-run forbid.".into());
        }
        let caller = &mut Caller { call_id: "", tool: "undo", frontend };
        self.settle(caller);
        let mut whole = Record::default();
        for route in tasks.iter().map(Task::route) {
            whole.gap = whole.gap.max(route.gap);
            whole.add(route.changes, |_, _| false);
        }
        let mut doubtful = if force { Doubtful::All } else { Doubtful::Most };
        let plan = Plan::new(&mut self.locked_store()?, &whole, doubtful).map_err(failed)?;
        self.check_plan(&plan, &whole.gap, force)?;
        if !self.takes_doubtful(&plan, force, caller)? {
            doubtful = Doubtful::None;
        }
        let mut report = String::new();
        let crossed = tasks.iter().try_for_each(|task| {
            report +=
                &self.cross_one(task, doubtful, force).map_err(|problem| format!("{report}{problem}"))?;
            Ok::<_, String>(())
        });
        // What undo removed is no news about a job.
        self.settle(&mut Caller { frontend: &mut crate::event::Silent, ..*caller });
        crossed.map(|()| Crossed { report, tasks: tasks.iter().map(|task| task.record.started).collect() })
    }

    /// Names the changes that may be the user's, and says whether to take them back too.
    fn takes_doubtful(&self, plan: &Plan, force: bool, caller: &mut Caller) -> Result<bool, String> {
        let mut names: Vec<_> = plan.doubts.iter().map(|(path, _)| self.shown(path)).collect();
        names.dedup();
        if names.is_empty() {
            return Ok(true);
        }
        let doubt = format!(
            "Uncertain: these changed while a command or a job ran, so a save of yours may be among them.\n{}",
            listed(&names)
        );
        if !force && !self.settings.yes && caller.frontend.can_ask() {
            let question = format!("{doubt}Undo them too? No leaves them as they are, and undoes the rest.");
            match ask(caller, &question, &[], None) {
                Ok(_) => return Ok(true),
                Err(Failure::Declined(_)) => return Ok(false),
                Err(Failure::Cancelled) => return Err("Nothing was changed.".into()),
                Err(_) => {}
            }
        }
        if !force && plan.doubts.iter().any(|(_, doubt)| *doubt == Doubt::Unattended) {
            return Err(needs_force(&doubt));
        }
        caller.frontend.show(Event::Warning(doubt.trim_end()));
        Ok(true)
    }

    fn cross_one(&self, task: &Task, doubtful: Doubtful, force: bool) -> Result<String, String> {
        let store = &mut self.locked_store()?;
        // The files may have changed while a question was open.
        let plan = Plan::new(store, &task.route(), doubtful).map_err(failed)?;
        let kept = KeptFolder::new(store);
        self.check_plan(&plan, "", force)?;
        cancel::shielded(|| restore::carry_out(store, &plan, &task.file, &kept))
            .map_err(|error| format!("Cannot restore the files: {error}. Nothing was changed."))?;
        let line = |Change { before: found, after: wanted }: &Change| {
            let verb = if wanted.has_content() { "Restored" } else { "Removed" };
            let is_file = !wanted.is_git() && (found.has_content() || wanted.has_content());
            is_file.then(|| format!("{verb} {}", self.shown(&wanted.path)))
        };
        let lines: Vec<_> = plan.steps.changes.iter().filter_map(line).collect();
        let (done, way_back) = if task.file.is_undone { ("Redone", "Undo") } else { ("Undone", "Redo") };
        let mut report = format!("{done}: {}\n{}", task.record.title, listed(&lines));
        for name in self.repositories_of(&plan.steps.changes) {
            report += &format!("Restored {name}\n");
        }
        for (paths, label) in [
            (&plan.merged, "Your own changes stay in"),
            (&plan.left, "Left as it is, since it may be in other hands:"),
            (&plan.lost, "Not restored, as no copy was kept:"),
        ] {
            if !paths.is_empty() {
                report += &format!("{label} {}\n", self.names(paths));
            }
        }
        if kept.is_used() {
            let folder = kept.path.display();
            report += &format!("{way_back} reverses this. Copies of what it replaced are in {folder}\n");
        }
        Ok(report + &task.record.note)
    }

    fn check_plan(&self, plan: &Plan, gap: &str, force: bool) -> Result<(), String> {
        // Commands can write checkpoints that lie in the project, so those are trusted with nothing else.
        let is_exposed = self.recorder.all_projects.as_ref().is_some_and(|store| self.is_inside(store));
        let git_folder = self.git_folder();
        let is_ours = |path: &Path| {
            *path == *crate::os::fs::resolve_lexically(path)
                && (self.holds(path) || git_folder.iter().any(|folder| path.starts_with(folder)))
        };
        if let Some(path) = plan.steps.paths().into_iter().find(|path| is_exposed && !is_ours(path)) {
            return Err(format!("Nothing was changed: {} is outside the working folder.", path.display()));
        }
        let lines = |paths: &[PathBuf], why: &str| -> Vec<_> {
            paths.iter().map(|path| format!("{} {why}", self.shown(path))).collect()
        };
        let mut problems = lines(&plan.conflicts, "has changed since, in conflict with the task");
        problems.extend(lines(&plan.lost, "was too large to keep, or unreadable"));
        problems.extend((!gap.is_empty()).then(|| gap.to_owned()));
        if force || problems.is_empty() {
            return Ok(());
        }
        Err(needs_force(&listed(&problems)))
    }
}
