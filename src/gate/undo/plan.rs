//! Works out how to take the files along a list of recorded changes, given how they stand now.

use std::io;
use std::path::{Path, PathBuf};

use super::entry::{self, Doubt, Entry, Kept, Kind, Role};
use super::record::{Change, Record};
use super::store::Store;
use super::walk::MAX_ENTRIES;
use super::{git, kept, merge};
use crate::os::{cancel, tree::Walk};

const MAX_MERGED_BYTES: u64 = 4 << 20;

/// What to do with the changes that may not be the task's.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubtful {
    /// Take them back, except in ignored files that seem to be in other hands, such as a server's log.
    Most,
    All,
    None,
}

#[derive(Default)]
pub struct Plan {
    /// The paths that must change: as they are now in `before`, and as they will be in `after`.
    pub steps: Record,
    /// Somebody else changed the same lines, or the file as a whole. The steps replace that.
    pub conflicts: Vec<PathBuf>,
    /// Somebody else changed other lines, and the steps keep that.
    pub merged: Vec<PathBuf>,
    /// The steps take back a change to these that may not be the task's.
    pub doubts: Vec<(PathBuf, Doubt)>,
    /// These stay as they are: with no copy of the wanted content, or since they are in other hands.
    pub lost: Vec<PathBuf>,
    pub left: Vec<PathBuf>,
    /// Recorded versions that the steps pass by or leave unused. One may be the user's.
    pub passed: Vec<Entry>,
    /// git's objects that stay although they are not wanted. The way back must see that they are still there.
    pub spared: Vec<Change>,
}

/// Whether a state is as a change expects it.
fn fits(store: &Store, state: &Entry, expected: &Entry) -> bool {
    let is_index = expected.role == Role::GitState && expected.path.ends_with("index");
    state.is_like(expected)
        || is_index && git::stage_the_same(&store.object(&state.content), &store.object(&expected.content))
}

impl Plan {
    /// In `route`, each change leads from the expected state to the wanted one.
    pub fn new(store: &mut Store, route: &Record, doubtful: Doubtful) -> io::Result<Self> {
        let mut all = Record { changes: route.changes.clone(), ..Record::default() };
        all.add(in_the_way(route), |_, _| false);
        let observe =
            |changes: &[Change]| store.observe_leniently(&changes[0].after.path, changes[0].after.role);
        let mut found: Vec<_> = all.by_path().map(observe).collect();
        entry::note_links_among(&mut found);
        let (shared, removed) = survey_repositories(store, &all, &found, doubtful);
        let mut plan = Self::default();
        for (changes, now) in all.by_path().zip(&found) {
            let (last, repository) = (&changes[changes.len() - 1].after, git::folder_of(&now.path));
            let is_removed = removed.contains(&repository) && !shared.contains(&repository);
            let mut wanted = match last.role {
                // Other branches may have come to use it.
                Role::GitObject if last.kind == Kind::Absent && !is_removed => {
                    plan.spared.extend(changes.iter().cloned());
                    continue;
                }
                Role::GitObject => last.clone(),
                Role::GitState if shared.contains(&repository) => {
                    plan.passed.push(last.clone());
                    continue;
                }
                _ => plan.follow(store, changes, now, doubtful)?,
            };
            if wanted.is_left_out() {
                wanted.kind = Kind::Absent;
            }
            if now.is_like(&wanted) {
                continue;
            }
            if wanted.is_lost() {
                // A file that was too large to copy may only have been moved, or put aside.
                let moved = found.iter().find(|other| other.is_like(&wanted)).map(|other| other.path.clone());
                let Some(place) = moved.or_else(|| kept::find(store, &wanted)) else {
                    plan.lost.push(wanted.path);
                    continue;
                };
                wanted.other_names = vec![place];
            }
            let before = Entry { role: last.role, ..now.clone() };
            plan.steps.changes.push(Change { before, after: Entry { doubt: Doubt::None, ..wanted } });
        }
        plan.left.extend(shared.into_iter().map(|folder| folder.unwrap_or(".git".as_ref()).to_owned()));
        plan.doubts.dedup();
        Ok(plan)
    }

    /// Where one path's changes lead from the state that it is in `now`.
    fn follow(
        &mut self,
        store: &mut Store,
        changes: &[Change],
        now: &Entry,
        doubtful: Doubtful,
    ) -> io::Result<Entry> {
        let (mut state, path) = (now.clone(), &now.path);
        for Change { before: expected, after: wanted } in changes {
            if state.is_like(wanted) {
                continue;
            }
            let is_as_left = fits(store, &state, expected);
            let is_in_other_hands = wanted.role == Role::Ignored
                && wanted.doubt != Doubt::None
                && (!is_as_left || wanted.doubt == Doubt::Unattended);
            let is_left = match doubtful {
                Doubtful::Most => is_in_other_hands,
                Doubtful::All => false,
                Doubtful::None => wanted.doubt != Doubt::None,
            };
            if is_left {
                note(&mut self.left, path);
                continue;
            }
            if wanted.doubt != Doubt::None {
                let named =
                    if wanted.is_git() { git::folder_of(path).unwrap_or(".git".as_ref()) } else { path };
                self.doubts.push((named.into(), wanted.doubt));
            }
            let merged = if is_as_left { None } else { merged(store, expected, wanted, &state)? };
            if !is_as_left {
                note(if merged.is_some() { &mut self.merged } else { &mut self.conflicts }, path);
            }
            state = merged.unwrap_or_else(|| wanted.clone());
        }
        let versions = changes.iter().map(|change| &change.after);
        let unused = versions.filter(|version| !version.is_like(&state) && !version.is_git());
        self.passed.extend(unused.cloned());
        Ok(state)
    }
}

fn note(paths: &mut Vec<PathBuf>, path: &Path) {
    if paths.last().is_none_or(|last| last != path) {
        paths.push(path.into());
    }
}

/// The repositories that somebody else has used, or may have, and those that the route removes. A repository's
/// branches, index and logs belong together, so they go back all or not at all.
fn survey_repositories<'a>(
    store: &Store,
    route: &'a Record,
    found: &'a [Entry],
    doubtful: Doubtful,
) -> (Vec<Option<&'a Path>>, Vec<Option<&'a Path>>) {
    let (mut shared, mut removed) = (Vec::new(), Vec::new());
    for (changes, now) in
        route.by_path().zip(found).filter(|(changes, _)| changes[0].after.role == Role::GitState)
    {
        let (repository, mut state) = (git::folder_of(&now.path), now);
        for Change { before: expected, after: wanted } in changes {
            let is_doubted = wanted.doubt == Doubt::Unattended
                || wanted.doubt != Doubt::None && doubtful == Doubtful::None;
            let is_changed = !fits(store, state, expected) && !state.is_like(wanted);
            // Nobody is using a repository that is gone.
            let exists = || repository.is_none_or(|folder| folder.join("HEAD").exists());
            if (is_doubted || is_changed) && !shared.contains(&repository) && exists() {
                shared.push(repository);
            }
            state = wanted;
        }
        if repository == Some(&now.path) && state.kind == Kind::Absent {
            removed.push(repository);
        }
    }
    (shared, removed)
}

fn merged(store: &mut Store, expected: &Entry, wanted: &Entry, current: &Entry) -> io::Result<Option<Entry>> {
    let bytes = |entry: &Entry| store.bytes_of(entry, MAX_MERGED_BYTES).filter(|_| entry.kind == Kind::File);
    let (Some(base), Some(ours), Some(theirs)) = (bytes(expected), bytes(wanted), bytes(current)) else {
        return Ok(None);
    };
    let Some(merged) = merge::merge(&base, &ours, &theirs) else { return Ok(None) };
    Ok(Some(Entry {
        content: store.keep_bytes(&merged)?,
        kept: Kept::InStore,
        size: merged.len() as u64,
        identity: 0,
        mode: if current.mode == expected.mode { wanted.mode } else { current.mode },
        ..current.clone()
    }))
}

/// What is not on the route but must be as these changes say: the folders above its entries, and nothing inside a
/// folder that is to become a file.
fn in_the_way(route: &Record) -> Vec<Change> {
    let (mut needed, mut last_parent) = (Vec::new(), None);
    let wanted = route.by_path().map(|changes| &changes[changes.len() - 1].after);
    for entry in wanted.filter(|entry| entry.has_content() || entry.kind == Kind::Folder) {
        if std::mem::replace(&mut last_parent, entry.path.parent()) != entry.path.parent() {
            let above = entry.path.ancestors().skip(1).map(Entry::at);
            let blocking = above.take_while(|found| found.kind != Kind::Folder).filter(Entry::has_content);
            needed
                .extend(blocking.map(|found| Entry { mode: 0o755, ..Entry::bare(found.path, Kind::Folder) }));
        }
        if entry.has_content() && Entry::at(&entry.path).kind == Kind::Folder {
            let inside =
                Walk::new([&entry.path], MAX_ENTRIES).map(|found| Entry::bare(found.path, Kind::Absent));
            cancel::shielded(|| needed.extend(inside));
        }
    }
    needed.retain(|entry| {
        route.changes.binary_search_by(|change| change.after.key().cmp(entry.key())).is_err()
    });
    entry::sort(&mut needed);
    needed.into_iter().map(|entry| Change { before: entry.clone(), after: entry }).collect()
}
