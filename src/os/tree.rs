//! The one walk over a tree of folders, for the tools and for the gate. No link is followed.

use std::collections::VecDeque;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};

use super::cancel;

pub const MAX_FOLDER_ENTRIES: usize = 1_000_000;

pub struct Found {
    pub path: PathBuf,
    pub kind: FileType,
}

/// Up to `max` of a folder's entries, by name.
pub fn children(folder: &Path, max: usize) -> io::Result<Vec<Found>> {
    let mut children = Vec::new();
    for entry in folder.read_dir()?.take(max) {
        let entry = entry?;
        if let Ok(kind) = entry.file_type() {
            children.push(Found { path: entry.path(), kind });
        }
    }
    children.sort_unstable_by(|left, right| left.path.as_os_str().cmp(right.path.as_os_str()));
    Ok(children)
}

/// All that lies beneath some folders, shallow entries first.
#[derive(Default)]
pub struct Walk {
    tops: Vec<PathBuf>,
    /// The folders that are still to be listed. `last_folder` joins them unless it is skipped.
    waiting: VecDeque<PathBuf>,
    last_folder: Option<PathBuf>,
    listed: std::vec::IntoIter<Found>,
    /// How many more entries it may give.
    room: usize,
    /// It ended early, at its limit or by a cancellation.
    pub is_cut_short: bool,
    /// A folder that it had to pass over.
    pub unreadable: Option<(PathBuf, io::Error)>,
}

impl Walk {
    /// After `max_entries`, no further folder is listed.
    pub fn new(tops: impl IntoIterator<Item = impl Into<PathBuf>>, max_entries: usize) -> Self {
        let tops: Vec<_> = tops.into_iter().map(Into::into).collect();
        Self { waiting: tops.clone().into(), tops, room: max_entries, ..Self::default() }
    }

    /// Keeps the walk out of the entry that it gave last.
    pub fn skip_folder(&mut self) {
        self.last_folder = None;
    }
}

impl Iterator for Walk {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        self.waiting.extend(self.last_folder.take());
        while self.listed.len() == 0 {
            let folder = self.waiting.pop_front()?;
            if self.room == 0 || cancel::tick() {
                self.is_cut_short = true;
                return None;
            }
            match children(&folder, MAX_FOLDER_ENTRIES) {
                Ok(children) => self.listed = children.into_iter(),
                Err(error) => self.unreadable = Some((folder, error)),
            }
            self.is_cut_short |= self.listed.len() == MAX_FOLDER_ENTRIES;
        }
        let found = self.listed.next()?;
        self.room = self.room.saturating_sub(1);
        // One top can lie inside another, and is listed only once.
        if found.kind.is_dir() && !self.tops.contains(&found.path) {
            self.last_folder = Some(found.path.clone());
        }
        Some(found)
    }
}
