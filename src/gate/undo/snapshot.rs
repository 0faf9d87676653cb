//! A look at whole folders with every content kept, for the changes that a program makes behind the gate's back.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::entry::{self, Entry, Kept, Kind, Role};
use super::record::Change;
use super::sha1::Id;
use super::store::{MAX_FILE_BYTES, Store};
use super::walk::{FILE_COST, Look, Scope, Walk};
use crate::os::cancel;

/// Of files that git does not hold. When there is more, the largest are left out.
const MAX_COPIED_BYTES: u64 = 512 << 20;
/// What copying git's new objects may cost in one look. The rest get hard links.
const MAX_OBJECTS_COST: u64 = 64 << 20;
/// A project up to both sizes is copied whole, so that its checkpoints do not depend on git's objects.
const SMALL_PROJECT_BYTES: u64 = 16 << 20;
const SMALL_PROJECT_ENTRIES: usize = 2000;
/// The store's snapshot is rewritten once the entries that differ from it cost this much to read again.
const MAX_STALE_COST: u64 = 2 << 20;

/// In the store.
const SAVED: &str = "snapshot";
/// In an open folder: a link to the store's snapshot, and how the watched one differs from that.
const BASE: &str = "base";
pub const WATCHED: &str = "watched";

#[derive(Default)]
pub struct Snapshot {
    pub entries: Vec<Entry>,
    pub folders: Vec<PathBuf>,
    /// The folder of objects of each repository.
    pub lenders: Vec<PathBuf>,
    /// While it stays the same, git holds all that it held.
    index_stamp: u64,
    /// The folders outgrew the limits, so only the entries of the earlier snapshot were looked at.
    pub is_partial: bool,
}

/// Calls `visit` with what each of two sorted lists has for every path in either.
fn align<'a>(
    mut old: &'a [Entry],
    mut new: &'a [Entry],
    visit: &mut dyn FnMut(Option<&'a Entry>, Option<&'a Entry>),
) {
    loop {
        let order = match (old.first(), new.first()) {
            (None, None) => return,
            (Some(was), Some(is)) => was.key().cmp(is.key()),
            (was, is) => was.is_none().cmp(&is.is_none()),
        };
        let was = if order.is_le() { old.split_off_first() } else { None };
        visit(was, if order.is_ge() { new.split_off_first() } else { None });
    }
}

fn absent(other: &Entry) -> Entry {
    Entry { role: other.role, ..Entry::bare(other.path.clone(), Kind::Absent) }
}

impl Snapshot {
    fn read(file: &Path) -> Option<Self> {
        let (header, mut entries) = entry::decode(&fs::read(file).ok()?)?;
        let paths = |list: &Value| {
            list.as_array().into_iter().flatten().filter_map(Value::as_str).map(PathBuf::from).collect()
        };
        let (folders, mut lenders): (Vec<_>, Vec<_>) = (paths(&header["folders"]), paths(&header["lenders"]));
        // Version 2 left repositories out without saying so, and they must not pass for new.
        for git_folder in header["heads"].as_array().into_iter().flatten().filter_map(|head| head[1].as_str())
        {
            entries.retain(|entry| !entry.path.starts_with(git_folder));
            entries.push(Entry::bare(git_folder.into(), Kind::LeftOut));
            entry::sort(&mut entries);
            lenders.push(Path::new(git_folder).join("objects"));
        }
        Some(Self { entries, folders, lenders, index_stamp: header["index"].as_u64()?, is_partial: false })
    }

    /// The store's, which may be a little out of date.
    pub fn saved(store: &Store) -> Self {
        Self::read(&store.folder.join(SAVED)).unwrap_or_default()
    }

    /// The one that `hold` left in an open folder.
    pub fn held_in(folder: &Path) -> Option<Self> {
        let base = Self::read(&folder.join(BASE)).unwrap_or_default();
        let mut held = Self::read(&folder.join(WATCHED))?;
        let mut entries = Vec::new();
        align(&base.entries, &held.entries, &mut |was, is| {
            entries.extend(is.or(was).filter(|entry| entry.kind != Kind::Absent).cloned());
        });
        held.entries = entries;
        Some(held)
    }

    /// Puts this snapshot on the disk, for a later process to find if this one dies. Usually only its differences
    /// from the `saved` one need writing.
    pub fn hold(&self, store: &mut Store, saved: &Self, folder: &Path) -> io::Result<()> {
        let mut differences = Vec::new();
        align(&saved.entries, &self.entries, &mut |was, is| {
            if was != is {
                differences.extend(is.cloned().or(was.map(absent)));
            }
        });
        let paths = |list: &[PathBuf]| list.iter().map(|path| path.to_string_lossy()).collect::<Value>();
        let header = json!({"folders": paths(&self.folders), "lenders": paths(&self.lenders), "index": self.index_stamp});
        let cost =
            differences.iter().map(|entry| FILE_COST + if entry.is_left_out() { 0 } else { entry.size });
        let is_stale =
            cost.fold(0, u64::saturating_add) > MAX_STALE_COST || self.index_stamp != saved.index_stamp;
        let (file, base) = (store.folder.join(SAVED), folder.join(BASE));
        if is_stale || saved.entries.is_empty() {
            store.write(&file, &entry::encode(header.clone(), &self.entries.iter().collect::<Vec<_>>()))?;
            differences.clear();
        }
        // Differences from one base must never be read with another.
        let _ = fs::remove_file(folder.join(WATCHED));
        let _ = fs::remove_file(&base);
        fs::hard_link(&file, &base).or_else(|_| fs::copy(&file, &base).map(drop))?;
        store.write(&folder.join(WATCHED), &entry::encode(header, &differences.iter().collect::<Vec<_>>()))
    }

    /// Looks at the folders afresh. `None` when they are past the limits.
    pub fn take(store: &mut Store, scope: &Scope, saved: &Self) -> io::Result<Option<Self>> {
        let walk = Walk::over(scope, &saved.entries, Look::Fresh);
        walk.map(|walk| Self::keep(store, walk, saved)).transpose()
    }

    pub fn take_again(&self, store: &mut Store, left_out: &[PathBuf]) -> io::Result<Self> {
        let scope = Scope { folders: self.folders.clone(), left_out: left_out.into() };
        for look in [Look::Again, Look::Partial] {
            if let Some(walk) = Walk::over(&scope, &self.entries, look) {
                return Self::keep(store, walk, self);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// What could not be brought back if a command changed it.
    pub fn uncovered(&self) -> Vec<PathBuf> {
        let uncovered = self.entries.iter().filter(|entry| entry.is_lost() || entry.kind == Kind::Guarded);
        uncovered.map(|entry| entry.path.clone()).collect()
    }

    /// git's packs that are kept only as hard links, so that overwriting one would destroy both.
    pub fn linked_packs(&self) -> Vec<PathBuf> {
        let linked = self.entries.iter().filter(|entry| entry.kept == Kept::LinkedByName);
        let packs = linked.filter(|entry| entry.key().ends_with(b".pack") || entry.key().ends_with(b".idx"));
        packs.map(|entry| entry.path.clone()).collect()
    }

    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        align(&self.entries, &later.entries, &mut |was, is| {
            let (was, is) = match (was, is) {
                // The record says that it is gone, as it does of a file that could not be kept.
                (Some(was), None) if was.kind == Kind::Guarded => {
                    (Entry { kind: Kind::File, ..was.clone() }, absent(was))
                }
                (Some(was), _) if was.is_left_out() => return,
                (Some(was), Some(is)) if !was.is_like(is) => (was.clone(), is.clone()),
                (Some(was), None) => (was.clone(), absent(was)),
                (None, Some(is)) if !is.is_left_out() => (absent(is), is.clone()),
                _ => return,
            };
            before.push(was);
            after.push(is);
        });
        if !before.is_empty() {
            entry::note_other_names(&mut before, &self.entries);
            entry::note_other_names(&mut after, &later.entries);
        }
        before.into_iter().zip(after).map(|(before, after)| Change { before, after }).collect()
    }

    /// Reads and keeps the files that have changed since `latest`.
    fn keep(store: &mut Store, walk: Walk, latest: &Self) -> io::Result<Self> {
        let Walk { mut entries, ignores, scope, look, .. } = walk;
        let (repositories, is_fresh) = (ignores.repositories, look == Look::Fresh);
        let borrows = is_fresh && !is_small(&entries);
        // Only a fresh look checks what git holds, so only that may vouch for the index.
        let stamps: Vec<_> = repositories.iter().map(|repository| repository.stamp).collect();
        let index_stamp = match look {
            Look::Fresh if borrows => entry::mix(&stamps),
            Look::Fresh | Look::Survey => 0,
            Look::Again | Look::Partial => latest.index_stamp,
        };
        let lent = |entry: &Entry| {
            // git's index also names the empty content for a file that is only meant to be added.
            if !borrows || entry.is_git() || entry.size == 0 {
                return None;
            }
            repositories.iter().rfind(|repository| entry.path.starts_with(&repository.top))?.lent(&entry.path)
        };
        let is_still_kept = |old: &Entry| {
            old.kept != Kept::InGit || index_stamp == latest.index_stamp || lent(old) == Some(old.content)
        };
        let (mut unread, mut olds, mut room) = (Vec::new(), &latest.entries[..], MAX_COPIED_BYTES);
        for entry in entries.iter_mut().filter(|entry| !entry.is_left_out()) {
            // Both lists are sorted, so the same path's old entry is the next that does not come before it.
            while olds.first().is_some_and(|old| old.key() < entry.key()) {
                olds = &olds[1..];
            }
            let old = olds
                .first()
                .filter(|old| old.key() == entry.key() && old.kind == entry.kind && is_still_kept(old));
            // A fresh look tries again to keep a file that there was no room for.
            let is_unchanged =
                |old: &&Entry| old.stamp == entry.stamp && old.stamp != 0 && !(old.is_lost() && is_fresh);
            match old.filter(is_unchanged) {
                Some(old) => {
                    (entry.content, entry.attributes, entry.kept) = (old.content, old.attributes, old.kept);
                    room = room.saturating_sub(stored_bytes(entry));
                }
                None => unread.push(Unread { old, lent: lent(entry), entry }),
            }
        }
        read(store, unread, room, is_fresh)?;
        let lenders = repositories.iter().map(|repository| repository.common.join("objects")).collect();
        let folders = scope.folders.clone();
        Ok(Self { entries, folders, lenders, index_stamp, is_partial: look == Look::Partial })
    }
}

fn is_small(entries: &[Entry]) -> bool {
    let files = || entries.iter().filter(|entry| entry.has_content() && !entry.is_git());
    files().count() <= SMALL_PROJECT_ENTRIES
        && files().map(|entry| entry.size).fold(0, u64::saturating_add) <= SMALL_PROJECT_BYTES
}

fn stored_bytes(entry: &Entry) -> u64 {
    if entry.kept == Kept::InStore { entry.size } else { 0 }
}

/// An entry that may have changed, and two contents that need no new copy if it turns out to have one of them.
struct Unread<'a> {
    entry: &'a mut Entry,
    old: Option<&'a Entry>,
    /// What git holds for its path.
    lent: Option<Id>,
}

/// Copies up to `room` bytes. When there are more, the largest files stay lost.
fn read(store: &mut Store, unread: Vec<Unread>, mut room: u64, is_before_command: bool) -> io::Result<()> {
    let needs_copy = |Unread { entry, old, lent }: &&Unread| {
        let is_in_git = lent.is_some() || old.is_some_and(|old| old.kept == Kept::InGit);
        entry.has_content() && entry.role != Role::GitObject && !is_in_git
    };
    let sizes: Vec<_> = unread.iter().filter(needs_copy).map(|file| file.entry.size).collect();
    let (mut largest, mut objects_room) = (MAX_FILE_BYTES, MAX_OBJECTS_COST);
    while sizes.iter().filter(|size| **size <= largest).sum::<u64>() > room {
        largest /= 2;
    }
    for Unread { entry, old, lent } in unread {
        if cancel::tick() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if entry.role == Role::GitObject {
            let left = objects_room.checked_sub(entry.size.saturating_add(FILE_COST));
            store.keep_by_name(entry, left.is_some());
            objects_room = left.unwrap_or(objects_room);
            continue;
        }
        let old = old.filter(|old| old.kept != Kept::Nowhere && old.size == entry.size);
        let known =
            old.map(|old| (old.content, old.kept)).into_iter().chain(lent.map(|id| (id, Kept::InGit)));
        let kept = store.keep(entry, largest.min(room), &known.collect::<Vec<_>>());
        // Before a command, a full disk stops it. After one, the record must be made with what fits.
        if is_before_command {
            kept?;
        }
        room = room.saturating_sub(stored_bytes(entry));
    }
    Ok(())
}
