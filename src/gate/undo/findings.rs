//! Turns the differences between two snapshots into changes for a record.

use std::fs;
use std::path::{Path, PathBuf};

use super::entry::{self, Doubt, Entry, Kept, Kind, Role};
use super::git::{self, ignores::Ignores, objects::Objects};
use super::record::{Change, Record};
use super::snapshot::Snapshot;
use super::store::Store;

/// What was found to have changed while programs ran.
#[derive(Default)]
pub struct Findings {
    pub record: Record,
    /// Changed hooks and configuration.
    pub executed_by_git: Vec<PathBuf>,
}

pub struct Comparison<'a> {
    pub earlier: &'a Snapshot,
    pub later: &'a Snapshot,
    pub doubt: Doubt,
    /// What a file tool has left meanwhile, which is in the record already.
    pub announced: &'a [Entry],
    /// rsagent's settings and memory.
    pub protected: &'a [PathBuf],
    /// The task's open folder.
    pub open: &'a Path,
}

impl Comparison<'_> {
    pub fn findings(&self, store: &mut Store) -> Findings {
        let (mut findings, mut ignores) = (Findings::default(), Ignores::new(&self.earlier.folders));
        for Change { mut before, mut after } in self.earlier.changes_to(self.later) {
            let is_announced =
                entry::find(self.announced, &after.path).is_some_and(|left| left.is_like(&after));
            if is_announced || self.is_our_own(&before, &after) {
                continue;
            }
            // Restoring what was deleted takes nothing from anybody.
            after.doubt = if after.has_content() { self.doubt } else { Doubt::None };
            if after.is_git() {
                if !self.counts_in_git(store, &before, &mut after, &mut findings) {
                    continue;
                }
                before.role = after.role;
            } else if ignores.is_ignored(&after.path, after.kind == Kind::Folder) {
                after.role = Role::Ignored;
            }
            findings.record.changes.push(Change { before, after });
        }
        self.copy_borrowed(store, &mut findings.record.changes);
        findings
    }

    /// rsagent writes its memory between the steps, so only what a command does to those files counts.
    fn is_our_own(&self, before: &Entry, after: &Entry) -> bool {
        let is_harmed =
            before.kind != Kind::Absent && (after.kind == Kind::Absent || self.doubt == Doubt::DuringCommand);
        // It also writes what is dictated in the pages, and the transcript of that.
        let name = after.path.file_name().unwrap_or_default().as_encoded_bytes();
        let in_folder = |folder: &&str| after.path.ancestors().take(2).any(|above| above.ends_with(folder));
        let is_dictated = name.starts_with(b"rec_") && ["recordings", "transcripts"].iter().any(in_folder);
        is_dictated && after.kind != Kind::Absent
            || !is_harmed && self.protected.iter().any(|place| after.path.starts_with(place))
    }

    /// Whether a change inside a repository belongs in the record. It settles the change's role and doubt.
    fn counts_in_git(&self, store: &Store, before: &Entry, after: &mut Entry, found: &mut Findings) -> bool {
        let folder =
            git::folder_of(&after.path).unwrap_or(&self.earlier.folders[self.earlier.folders.len() - 1]);
        let has =
            |snapshot: &Snapshot, name: &str| entry::find(&snapshot.entries, &folder.join(name)).is_some();
        let has_lasted = has(self.earlier, "HEAD") && has(self.later, "HEAD");
        let is_executed = after.role == Role::GitState && git::is_executed(&after.path);
        if is_executed && after.has_content() && (has_lasted || git::is_hook(&after.path)) {
            found.executed_by_git.push(after.path.clone());
        }
        if !has_lasted {
            return true;
        }
        if is_executed {
            // As an ordinary file, it shows in the diff.
            after.role = Role::Ordinary;
            return true;
        }
        // Whoever works in another worktree of the repository moves its branches too.
        if after.doubt != Doubt::None && has(self.earlier, "worktrees") {
            after.doubt = Doubt::Unattended;
        }
        let is_refreshed = after.path.ends_with("index")
            && git::stage_the_same(&store.object(&before.content), &store.object(&after.content));
        !is_refreshed && (after.kind == Kind::Absent || !git::mirrors_remote(&after.path))
    }

    /// Copies into the store the contents that only git held.
    fn copy_borrowed(&self, store: &mut Store, changes: &mut [Change]) {
        let (mut repositories, mut copies) = (None, None);
        let entries = changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]);
        for entry in entries.filter(|entry| entry.kept == Kept::InGit) {
            let lender = repositories.get_or_insert_with(|| Objects::new(self.earlier.lenders.clone()));
            let bytes = lender.blob(&entry.content);
            let bytes = bytes
                .or_else(|| copies.get_or_insert_with(|| self.lay_out_objects(store)).blob(&entry.content));
            let mut kept = bytes.as_ref().map(|bytes| store.keep_bytes(bytes));
            if let (Some(bytes), Some(Err(_))) = (&bytes, &kept) {
                store.give_up_reserve();
                kept = Some(store.keep_bytes(bytes));
            }
            // On a full disk it is lost, and undo says so.
            entry.kept = if let Some(Ok(_)) = kept { Kept::InStore } else { Kept::Nowhere };
        }
    }

    /// The store's copies of git's objects under git's own names, for when a command has destroyed the originals.
    fn lay_out_objects(&self, store: &Store) -> Objects {
        let folder = self.open.join("objects");
        for object in self.earlier.entries.iter().filter(|entry| entry.is_kept_by_name()) {
            let Some(parent) = object.path.parent().and_then(Path::file_name) else { continue };
            let Some(name) = object.path.file_name() else { continue };
            let (copy, place) = (store.object(&object.content), folder.join(parent).join(name));
            let _ = fs::create_dir_all(folder.join(parent));
            if !place.exists() && fs::hard_link(&copy, &place).is_err() {
                let _ = fs::copy(copy, place);
            }
        }
        // A task of version 2 linked the packs into its open folder.
        Objects::new(vec![folder, self.open.into()])
    }
}
