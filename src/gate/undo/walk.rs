//! Lists what a checkpoint covers, without reading any file: everything but what a build makes again, and
//! ignored data that is too large to copy.
//!
//! This is the one listing that does not use `os::tree`. It runs around every command, so it takes each file's
//! details through the open folder and goes depth first, which leaves the list sorted. Going depth first also lets
//! it measure an ignored folder as a whole, and take that folder back out when it proves too large.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::entry::{self, Entry, Kind, Role};
use super::git::{self, ignores::Ignores};
use super::store::MAX_FILE_BYTES;
use crate::os::{self, cancel};
use crate::text::words::is_among;

pub const MAX_ENTRIES: usize = 250_000;
pub const MAX_LISTING_TIME: Duration = Duration::from_secs(20);
/// Of all files together.
pub const MAX_READ_BYTES: u64 = 8 << 30;
/// Copying a file takes about as long as copying this many more bytes.
pub const FILE_COST: u64 = 16 << 10;
/// Ignored files and folders are copied until they have cost this much; after that, only small ones are.
const MAX_IGNORED_COST: u64 = 96 << 20;
const SMALL_IGNORED_COST: u64 = 1 << 20;
/// A file up to this size is covered without asking whether it is ignored, which takes time.
const TINY_FILE_BYTES: u64 = 64 << 10;
/// A folder of git's loose objects with more than this many is not listed again while it seems unchanged.
const MANY_LOOSE_OBJECTS: usize = 16;

/// Folders that only a tool fills, and the files by which such a folder declares itself.
const CACHE_NAMES: &str = "node_modules __pycache__";
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// The same for folders that count as a build's output only where git ignores them.
const OUTPUT_NAMES: &str = "target build dist obj _build .build .gradle .next .nuxt .svelte-kit .turbo .parcel-cache \
    .angular .dart_tool .tox .nox .zig-cache zig-out .stack-work dist-newstyle Pods coverage htmlcov";
const OUTPUT_MARKS: [&str; 5] =
    ["CMakeCache.txt", "build.ninja", "conda-meta", "autoload.php", "modules.txt"];

/// What to look at.
#[derive(Clone, Default)]
pub struct Scope {
    /// The working folder first.
    pub folders: Vec<PathBuf>,
    /// What rsagent writes while commands run.
    pub left_out: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Fresh,
    /// Only to see what a fresh look would not cover, so repositories are not entered.
    Survey,
    /// At the same things as `known`: a change to `.gitignore` must not pass for files made or deleted.
    Again,
    /// Only at the entries of `known`, since the folders have outgrown the limits.
    Partial,
}

pub struct Walk<'a> {
    /// Sorted.
    pub entries: Vec<Entry>,
    pub ignores: Ignores<'a>,
    pub scope: &'a Scope,
    pub look: Look,
    known: &'a [Entry],
    /// What ignored data may still cost: in all, and in the ignored folder that is being listed.
    ignored_room: u64,
    folder_room: Option<u64>,
    now: u64,
    deadline: Instant,
}

enum Stop {
    PastLimits,
    IgnoredFolderTooLarge,
}

/// Whether the folder is a cache, whatever git says about it.
pub fn is_cache(folder: &Path) -> bool {
    has_sign(folder, CACHE_NAMES, &CACHE_MARKS)
}

fn has_sign(folder: &Path, names: &str, marks: &[&str]) -> bool {
    is_among(&folder.file_name().unwrap_or_default().to_string_lossy(), names)
        || marks.iter().any(|mark| folder.join(mark).exists())
}

/// Whether `next` sorts before what `folder` holds, as `a.txt` does before `a/b`.
fn comes_before_contents(next: &Entry, folder: &Entry) -> bool {
    next.key().strip_prefix(folder.key()).is_some_and(|rest| rest < std::path::MAIN_SEPARATOR_STR.as_bytes())
}

impl<'a> Walk<'a> {
    /// `known` are the entries of an earlier walk. `None` past a limit, or when cancelled.
    pub fn over(scope: &'a Scope, known: &'a [Entry], look: Look) -> Option<Self> {
        let mut walk = Self {
            entries: Vec::with_capacity(known.len() + 64),
            ignores: Ignores::new(&scope.folders),
            scope,
            known,
            look,
            ignored_room: MAX_IGNORED_COST,
            folder_room: None,
            now: entry::now(),
            deadline: Instant::now() + MAX_LISTING_TIME,
        };
        let is_inner = |folder: &&PathBuf| {
            scope.folders.iter().any(|outer| outer != *folder && folder.starts_with(outer))
        };
        for folder in scope.folders.iter().filter(|folder| !is_inner(folder)) {
            let is_git = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
            walk.list(folder, is_git).ok()?;
        }
        // An added folder was asked for by name, even if it lies in a build's output.
        for folder in scope.folders.iter().filter(is_inner) {
            if walk.entries.iter().any(|entry| entry.kind == Kind::LeftOut && folder.starts_with(&entry.path))
            {
                walk.list(folder, false).ok()?;
            }
        }
        if scope.folders.len() > 1 {
            entry::sort(&mut walk.entries);
        }
        let read = walk.entries.iter().filter(|entry| entry.size <= MAX_FILE_BYTES && !entry.is_git());
        (look == Look::Partial || read.map(|entry| entry.size).sum::<u64>() <= MAX_READ_BYTES).then_some(walk)
    }

    fn list(&mut self, folder: &Path, is_git: bool) -> Result<(), Stop> {
        if cancel::tick() || Instant::now() > self.deadline {
            return Err(Stop::PastLimits);
        }
        if !is_git {
            self.ignores.enter(folder);
        }
        let mut children = Vec::new();
        for child in os::fs::entries(folder) {
            let Some(child) = self.entry_of(folder, &child, is_git) else { continue };
            if let Some(room) = &mut self.folder_room {
                let cost = child.size.saturating_add(FILE_COST);
                *room = room.checked_sub(cost).ok_or(Stop::IgnoredFolderTooLarge)?;
            }
            children.push(child);
            if self.entries.len() + children.len() > MAX_ENTRIES && self.look != Look::Partial {
                return Err(Stop::PastLimits);
            }
        }
        entry::sort(&mut children);
        // Each folder waits until its contents are next in order, which saves sorting the whole list.
        let mut waiting: Vec<usize> = Vec::new();
        for child in children {
            while let Some(index) =
                waiting.pop_if(|index| !comes_before_contents(&child, &self.entries[*index]))
            {
                self.descend(index)?;
            }
            if child.kind == Kind::Folder {
                waiting.push(self.entries.len());
            }
            self.entries.push(child);
        }
        waiting.into_iter().rev().try_for_each(|index| self.descend(index))
    }

    fn entry_of(&mut self, folder: &Path, child: &DirEntry, is_git: bool) -> Option<Entry> {
        let name = child.file_name();
        let is_passing = os::fs::is_temporary(&name) || is_git && name.as_encoded_bytes().ends_with(b".lock");
        // Allocated once: this runs for every file of every checkpoint.
        let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
        path.extend([folder.as_os_str(), &name]);
        if is_passing || self.look == Look::Partial && self.earlier(&path).is_none() {
            return None;
        }
        if self.scope.left_out.iter().any(|own| own.as_os_str() == path.as_os_str()) {
            return Some(Entry::bare(path, Kind::LeftOut));
        }
        let mut entry = Entry::of(path, &child.metadata().ok()?, self.now);
        if is_git || name == ".git" && entry.kind == Kind::Folder {
            let is_object = entry.kind == Kind::File && git::is_object(&entry.path);
            entry.role = if is_object { Role::GitObject } else { Role::GitState };
        } else if entry.kind == Kind::File && entry.size > TINY_FILE_BYTES {
            self.guard_if_large(&mut entry);
        }
        Some(entry)
    }

    /// An ignored file is judged when it is first seen, unless it is part of an ignored folder.
    fn guard_if_large(&mut self, file: &mut Entry) {
        if let Some(was) = self.earlier(&file.path) {
            file.kind = if was.kind == Kind::Guarded { Kind::Guarded } else { file.kind };
        } else if self.folder_room.is_none() && self.ignores.is_ignored(&file.path, false) {
            if file.size > self.allowance() {
                file.kind = Kind::Guarded;
            } else {
                self.ignored_room = self.ignored_room.saturating_sub(file.size + FILE_COST);
            }
        }
    }

    /// What the look that this one repeats found at the path.
    fn earlier(&self, path: &Path) -> Option<&'a Entry> {
        if self.look == Look::Fresh { None } else { entry::find(self.known, path) }
    }

    /// What the next ignored file or folder may cost.
    fn allowance(&self) -> u64 {
        self.ignored_room.clamp(SMALL_IGNORED_COST, MAX_FILE_BYTES)
    }

    /// Lists the folder at this index of `entries`, or marks it as left out.
    fn descend(&mut self, index: usize) -> Result<(), Stop> {
        let Entry { path, role, owner, .. } = self.entries[index].clone();
        let was = self.earlier(&path);
        if let Some(was) = was.filter(|was| was.is_left_out()) {
            self.entries[index].kind = was.kind;
            return Ok(());
        }
        if role == Role::GitState {
            let is_skipped = self.look == Look::Survey || self.repeats_loose_objects(index);
            return if is_skipped { Ok(()) } else { self.list(&path, true) };
        }
        if was.is_some() {
            return self.list(&path, false);
        }
        let is_ignored = self.ignores.is_ignored(&path, true);
        let is_made_again = is_cache(&path) && !self.ignores.is_tracked(&path, true)
            || is_ignored && has_sign(&path, OUTPUT_NAMES, &OUTPUT_MARKS);
        if is_made_again && !path.join(".git").exists() {
            self.entries[index].kind = Kind::LeftOut;
        } else if path.read_dir().is_err() {
            // A command can open the user's own closed folder, but not another's, such as a database's.
            let is_users = Entry::at(&self.scope.folders[0]).owner.0 == owner.0;
            self.entries[index].kind = if is_users { Kind::Guarded } else { Kind::LeftOut };
        } else if is_ignored && self.folder_room.is_none() {
            return self.list_ignored(index, &path);
        } else {
            return self.list(&path, false);
        }
        Ok(())
    }

    /// An ignored folder is covered whole, or guarded whole.
    fn list_ignored(&mut self, index: usize, folder: &Path) -> Result<(), Stop> {
        let (start, allowance) = (self.entries.len(), self.allowance());
        self.folder_room = Some(allowance);
        let (listed, left) = (self.list(folder, false), self.folder_room.take().unwrap_or(0));
        if let Err(Stop::IgnoredFolderTooLarge) = listed {
            self.entries.truncate(start);
            self.entries[index].kind = Kind::Guarded;
            return Ok(());
        }
        self.ignored_room = self.ignored_room.saturating_sub(allowance - left);
        listed
    }

    /// Takes a folder of many loose objects from the earlier walk, if it and the first of them are unchanged.
    fn repeats_loose_objects(&mut self, index: usize) -> bool {
        let folder = &self.entries[index];
        let is_same = |was: &Entry, is: &Entry| was.stamp == is.stamp && was.stamp != 0;
        let seems_unchanged = entry::find(self.known, &folder.path).is_some_and(|was| is_same(was, folder));
        if self.folder_room.is_some() || !seems_unchanged {
            return false;
        }
        let prefix = [folder.key(), std::path::MAIN_SEPARATOR_STR.as_bytes()].concat();
        let later = &self.known[self.known.partition_point(|entry| entry.key() < &prefix[..])..];
        let inside = &later[..later.partition_point(|entry| entry.key().starts_with(&prefix))];
        let repeats = inside.len() > MANY_LOOSE_OBJECTS
            && inside.iter().all(|entry| entry.role == Role::GitObject && entry.stamp != 0)
            && inside[0]
                .path
                .symlink_metadata()
                .is_ok_and(|first| is_same(&inside[0], &Entry::of(PathBuf::new(), &first, self.now)));
        if repeats {
            self.entries.extend_from_slice(inside);
        }
        repeats
    }
}
