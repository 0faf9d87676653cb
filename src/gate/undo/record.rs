//! What one task changed: each path as it was before and as it was left.

use std::io;
use std::path::Path;

use serde_json::json;

use super::entry::{self, Doubt, Entry, Kind, Role};
use super::store::Store;

#[derive(Clone)]
pub struct Change {
    pub before: Entry,
    pub after: Entry,
}

#[derive(Default)]
pub struct Record {
    pub title: String,
    pub conversation: String,
    /// When the task began, in nanoseconds. It names the task.
    pub started: u64,
    /// A sentence about changes that the record may lack.
    pub gap: String,
    /// Lines to add to every report.
    pub note: String,
    /// Sorted by path, then by time. A path has several changes if somebody else changed it in between, or may have.
    pub changes: Vec<Change>,
}

/// Whether a change continues the one before it, so that the state between them need not be kept.
pub type Joins = fn(&Change, &Change) -> bool;

pub fn follows(earlier: &Change, later: &Change) -> bool {
    earlier.after.is_like(&later.before)
}

/// What a command left may be a save of the user's, so that state stays in the record.
pub fn surely_follows(earlier: &Change, later: &Change) -> bool {
    let is_sure = earlier.after.doubt == Doubt::None && later.after.doubt == Doubt::None;
    let is_same_git_work = earlier.after.is_git() && earlier.after.doubt == later.after.doubt;
    follows(earlier, later) && (is_sure || is_same_git_work)
}

impl Record {
    pub fn read(file: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other(format!("{} is damaged; delete it to go on", file.display()));
        let (header, mut before) = entry::decode(&std::fs::read(file)?).ok_or_else(damaged)?;
        let after = before.split_off(before.len() / 2);
        if !before.iter().map(Entry::key).eq(after.iter().map(Entry::key)) {
            return Err(damaged());
        }
        let text = |name: &str| header[name].as_str().unwrap_or_default().to_owned();
        let mut note = text("note");
        // Version 2 kept nothing of a repository but where HEAD had been: its top, folder, branch and commit.
        for from in header["heads"].as_array().into_iter().flatten().step_by(2) {
            let field = |index: usize| from[index].as_str().unwrap_or_default();
            note += &format!("The task moved git's HEAD in {} from {} {}.\n", field(0), field(2), field(3));
        }
        Ok(Self {
            title: text("title"),
            conversation: text("conversation"),
            started: header["started"].as_u64().unwrap_or(0),
            gap: text("gap"),
            note,
            changes: before.into_iter().zip(after).map(|(before, after)| Change { before, after }).collect(),
        })
    }

    pub fn write(&self, store: &mut Store, file: &Path) -> io::Result<()> {
        let header = json!({
            "title": self.title,
            "conversation": self.conversation,
            "started": self.started,
            "gap": self.gap,
            "note": self.note,
        });
        let before = self.changes.iter().map(|change| &change.before);
        let entries: Vec<_> = before.chain(self.changes.iter().map(|change| &change.after)).collect();
        store.write(file, &entry::encode(header, &entries))
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.gap.is_empty()
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.by_path().map(|changes| &*changes[0].after.path).collect()
    }

    /// The changes of each path, oldest first.
    pub fn by_path(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.chunk_by(|left, right| left.after.key() == right.after.key())
    }

    /// Adds later changes, which are sorted by path.
    pub fn add(&mut self, changes: Vec<Change>, joins: Joins) {
        let mut known = std::mem::take(&mut self.changes).into_iter().peekable();
        for change in changes {
            while let Some(earlier) = known.next_if(|earlier| earlier.after.key() <= change.after.key()) {
                self.changes.push(earlier);
            }
            match self.changes.last_mut() {
                Some(last) if last.after.key() == change.after.key() && joins(last, &change) => {
                    last.after = change.after
                }
                _ => self.changes.push(change),
            }
        }
        self.changes.extend(known);
    }

    /// The changes that take these back, each with its doubt.
    pub fn reversed(&self) -> Vec<Change> {
        let reverse = |Change { before, after }: &Change| Change {
            before: after.clone(),
            after: Entry { doubt: after.doubt, role: after.role, ..before.clone() },
        };
        self.by_path().flat_map(|changes| changes.iter().rev().map(reverse)).collect()
    }

    /// Looks at what a file tool has left at the paths that it announced, and gives those entries.
    pub fn resolve_pending(&mut self, store: &mut Store, doubt: Doubt) -> Vec<Entry> {
        let is_pending = |change: &Change| change.after.kind == Kind::Pending;
        let pending = self.changes.iter().filter(|change| is_pending(change));
        let mut found: Vec<_> =
            pending.map(|change| store.observe_leniently(&change.after.path, Role::Ordinary)).collect();
        entry::note_links_among(&mut found);
        for (change, found) in self.changes.iter_mut().filter(|change| is_pending(change)).zip(&found) {
            change.after =
                Entry { doubt: if found.has_content() { doubt } else { Doubt::None }, ..found.clone() };
        }
        found
    }

    /// Forgets the changes that ended as they began.
    pub fn drop_unchanged(&mut self) {
        self.changes.retain(|change| !change.before.is_like(&change.after));
    }
}
