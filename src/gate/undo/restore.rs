//! Carries out a plan, all or nothing, and keeps whatever that replaces. Undo and redo are its two directions.
//!
//! The file tools' writer (`gate/transaction.rs`) cannot do this job. It remembers its steps only in memory, and
//! handles only files. Here the plan is on the disk first, so that the next start can take back an undo that was
//! killed halfway, and any entry can become any other: a folder a file, or a file a link, with its owner and mode.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::entry::{self, Entry, Kind};
use super::kept::KeptFolder;
use super::plan::{Doubtful, Plan};
use super::record::{Change, Record};
use super::store::{self, OpenFolder, STEPS, Store, TaskFile};
use crate::os;

/// In an open folder: the steps that are being taken, titled with the task's file.
const PLAN: &str = "plan";
const OWNER_RIGHTS: u32 = 0o700;

/// Ends by marking the task as undone, or as done again. Until then, a failure or the next start takes every step
/// back.
pub fn carry_out(store: &mut Store, plan: &Plan, task: &TaskFile, kept: &KeptFolder) -> io::Result<()> {
    store.give_up_reserve();
    let folder = OpenFolder::create(store)?;
    let title = task.path.file_name().unwrap_or_default().to_string_lossy().into();
    let mut steps =
        Record { title, started: entry::now(), changes: plan.steps.changes.clone(), ..Record::default() };
    steps.write(store, &folder.path.join(PLAN))?;
    let mut work = || {
        for found in steps.changes.iter().map(|step| &step.before).filter(|found| found.has_content()) {
            kept.keep_file(store, found).map_err(about(&found.path))?;
        }
        for version in &plan.passed {
            kept.keep_version(store, version).map_err(about(&version.path))?;
        }
        if !task.is_undone {
            steps.add(plan.spared.clone(), |_, _| false);
            steps.write(store, &task.path.with_extension(STEPS))?;
        }
        change(store, &plan.steps.changes)?;
        fs::rename(&task.path, task.path.with_extension(if task.is_undone { "done" } else { "undone" }))
    };
    let done = work();
    if done.is_err() {
        take_back(store, &folder)?;
        let _ = fs::remove_dir_all(&kept.path);
    }
    store::flush_folder(&store.folder.join("tasks"));
    let _ = folder.remove();
    done
}

/// Reverses what an unfinished plan in the folder has done, where nobody has changed it since.
pub fn take_back(store: &mut Store, folder: &OpenFolder) -> io::Result<()> {
    let steps = match Record::read(&folder.path.join(PLAN)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        read => read?,
    };
    folder.clear_litter(&steps.paths());
    if store.folder.join("tasks").join(&steps.title).exists() {
        let mut back = Record { changes: steps.reversed(), ..Record::default() };
        // Halfway, a path may be empty, or a folder may lack its final mode.
        for step in &mut back.changes {
            let found = store.observe_leniently(&step.after.path, step.after.role);
            if !found.has_content() {
                step.before = found;
            }
        }
        let mut plan = Plan::new(store, &back, Doubtful::All)?;
        let is_others = |path: &PathBuf| plan.conflicts.contains(path) || plan.merged.contains(path);
        plan.steps.changes.retain(|step| !is_others(&step.after.path));
        change(store, &plan.steps.changes)?;
    }
    Ok(())
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Writes every content beside its place first, so that a full disk shows before anything is replaced.
fn change(store: &mut Store, steps: &[Change]) -> io::Result<()> {
    let moved_back = steps.iter().filter(|step| step.after.is_lost());
    let sources: Vec<_> = moved_back.flat_map(|step| &step.after.other_names).collect();
    for Change { before: found, after: wanted } in steps {
        if found.kind == Kind::Folder {
            let _ = os::fs::set_mode(&found.path, found.mode | OWNER_RIGHTS);
        }
        // A file that the task made may be what fills the disk.
        if wanted.kind == Kind::Absent && found.kind == Kind::File && !sources.contains(&&found.path) {
            fs::remove_file(&found.path).map_err(about(&found.path))?;
        }
    }
    let mut staged = Vec::new();
    for Change { after: wanted, .. } in steps {
        let file = match wanted.has_content() {
            true => stage(store, wanted, steps, &staged).map_err(about(&wanted.path))?,
            false => PathBuf::new(),
        };
        staged.push(file);
    }
    for Change { before: found, after: wanted } in steps.iter().rev() {
        let removed = match found.kind {
            Kind::Absent => Ok(()),
            Kind::Folder if wanted.kind == Kind::Folder => Ok(()),
            // It stays if it holds anything else, such as ignored files.
            Kind::Folder if wanted.kind == Kind::Absent => {
                fs::remove_dir(&found.path).or_else(|_| os::fs::set_mode(&found.path, found.mode))
            }
            Kind::Folder => fs::remove_dir(&found.path),
            _ if wanted.has_content() || found.path.symlink_metadata().is_err() => Ok(()),
            _ => fs::remove_file(&found.path),
        };
        removed.map_err(about(&found.path))?;
    }
    for (Change { after: wanted, .. }, file) in steps.iter().zip(&staged) {
        let parent = wanted.path.parent().unwrap_or(&wanted.path);
        let made = match wanted.kind {
            Kind::Folder => fs::create_dir_all(&wanted.path),
            Kind::File | Kind::Link => {
                fs::create_dir_all(parent).and_then(|()| fs::rename(file, &wanted.path))
            }
            _ => Ok(()),
        };
        made.map_err(about(&wanted.path))?;
    }
    for folder in steps.iter().rev().map(|step| &step.after).filter(|wanted| wanted.kind == Kind::Folder) {
        set_details(store, folder, &folder.path);
    }
    Ok(())
}

/// Makes the file or link under a temporary name. `staged` are those of the entries before it in `all`.
fn stage(store: &mut Store, wanted: &Entry, all: &[Change], staged: &[PathBuf]) -> io::Result<PathBuf> {
    let has_folder = |path: &&Path| path.parent().is_none_or(|parent| Entry::at(parent).kind == Kind::Folder);
    let name = os::fs::name_beside(wanted.path.ancestors().find(has_folder).unwrap_or(&wanted.path));
    for other in &wanted.other_names {
        let step = all.binary_search_by(|step| step.after.key().cmp(other.as_os_str().as_encoded_bytes()));
        // The file to link to: one that was too large to copy, one that this plan has just made, or one in its place.
        let twin = if wanted.is_lost() {
            Some(other)
        } else if let Ok(index) = step {
            if all[index].after.is_like(wanted) { staged.get(index) } else { None }
        } else {
            store.observe_leniently(other, wanted.role).is_like(wanted).then_some(other)
        };
        if twin.is_some_and(|twin| fs::hard_link(twin, &name).is_ok()) {
            return Ok(name);
        }
    }
    let copy = store.object(&wanted.content);
    if wanted.kind == Kind::Link {
        os::fs::create_link(&os::fs::path_from_bytes(&fs::read(copy)?), &name)?;
    } else {
        let mut file = os::fs::open_private_append(&name)?;
        let poured = store.pour(&copy, wanted.size, &mut file)?;
        if poured.is_none() || poured != Some(wanted.content) && !wanted.is_kept_by_name() {
            return Err(io::Error::other("its copy is missing or damaged"));
        }
    }
    set_details(store, wanted, &name);
    Ok(name)
}

/// Each may be beyond the user's rights or the file system's means.
fn set_details(store: &Store, wanted: &Entry, path: &Path) {
    os::fs::set_owner(path, wanted.owner);
    if wanted.kind != Kind::Link {
        os::fs::set_attributes(path, &fs::read(store.object(&wanted.attributes)).unwrap_or_default());
        let _ = os::fs::set_mode(path, wanted.mode);
    }
}
