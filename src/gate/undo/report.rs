//! A record in words, as a list of files, and as diffs.

use std::path::{Path, PathBuf};

use super::entry::{Entry, Kind, Role};
use super::git;
use super::record::{Change, Record};
use super::store::Store;
use crate::event::FileAction;
use crate::gate::apply::{MAX_COMPARED_BYTES, compare, link_content, noted};
use crate::gate::{Gate, secrets};
use crate::text::diff::FileDiff;
use crate::{os, text};

/// The files that a report names, and that one line names; the rest are counted.
const MAX_LISTED: usize = 40;
const MAX_NAMED: usize = 4;
/// A new file is compared with this many deleted ones, to tell a rename.
const MAX_RENAME_SOURCES: usize = 1000;
/// Once a task's diffs hold this much text, the remaining files are only named.
const MAX_DIFF_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    /// From the working folder.
    pub path: String,
    pub action: FileAction,
    /// The old name of a renamed file.
    pub from: Option<String>,
    /// A program changed it, and git ignores it: a log or an object file, as a rule.
    pub is_ignored: bool,
}

/// A file's way from one state to another, maybe under a new name.
struct Way<'a> {
    before: &'a Entry,
    after: &'a Entry,
}

/// Files and links only: folders come and go with them. Ignored ones come last.
fn with_renames<'a>(mut ways: Vec<Way<'a>>) -> Vec<Way<'a>> {
    ways.retain(|way| !way.after.is_git() && (way.before.has_content() || way.after.has_content()));
    let is_gone = |way: &Way| !way.after.has_content() && way.before.size > 0;
    let mut gone: Vec<_> =
        (0..ways.len()).filter(|index| is_gone(&ways[*index])).take(MAX_RENAME_SOURCES).collect();
    for index in 0..ways.len() {
        let is_source = |source: &usize| {
            !ways[index].before.has_content() && ways[*source].before.is_like(ways[index].after)
        };
        if let Some(source) = gone.iter().position(is_source).map(|found| gone.remove(found)) {
            ways[index].before = ways[source].before;
            ways[source].before = ways[source].after;
        }
    }
    ways.retain(|way| way.before.has_content() || way.after.has_content());
    let (ignored, mut ways): (Vec<_>, Vec<_>) =
        ways.into_iter().partition(|way| way.after.role == Role::Ignored);
    ways.extend(ignored);
    ways
}

impl Gate {
    fn file_of(&self, Way { before, after }: &Way) -> ChangedFile {
        let from = (before.path != after.path).then(|| self.shown(&before.path));
        let action = match (before.has_content(), after.has_content()) {
            _ if from.is_some() => FileAction::Renamed,
            (false, _) => FileAction::Created,
            (true, true) => FileAction::Modified,
            (true, false) => FileAction::Deleted,
        };
        let is_ignored = after.role == Role::Ignored && from.is_none();
        ChangedFile { path: self.shown(&after.path), action, from, is_ignored }
    }

    pub(super) fn files_of(&self, record: &Record) -> Vec<ChangedFile> {
        let ways = record
            .by_path()
            .map(|changes| Way { before: &changes[0].before, after: &changes[changes.len() - 1].after });
        let ways = with_renames(ways.filter(|way| !way.before.is_like(way.after)).collect());
        ways.iter().map(|way| self.file_of(way)).collect()
    }

    /// Each repository whose history, branches or index the changes touch, in words.
    pub(super) fn repositories_of(&self, changes: &[Change]) -> Vec<String> {
        let in_git = changes.iter().filter(|change| change.after.is_git());
        let mut tops: Vec<_> =
            in_git.map(|change| git::folder_of(&change.after.path).and_then(Path::parent)).collect();
        tops.dedup();
        let name = |top: Option<&Path>| match top {
            Some(top) if top.starts_with(&self.settings.root) && top != self.settings.root => {
                format!("the git repository in {}", self.names(&[top.into()]))
            }
            _ => "the git repository".into(),
        };
        tops.into_iter().map(name).collect()
    }

    /// Such as "2 files: a.py, b.py (new)". `None` when the record holds nothing.
    pub(super) fn gist_of(&self, record: &Record) -> Option<String> {
        let name = |file: ChangedFile| match (file.action, file.from) {
            (_, Some(from)) => format!("{} (was {from})", file.path),
            (FileAction::Created, _) => format!("{} (new)", file.path),
            (FileAction::Deleted, _) => format!("{} (deleted)", file.path),
            _ => file.path,
        };
        let mut names: Vec<_> = self.files_of(record).into_iter().map(name).collect();
        let noun = if names.is_empty() { "folder" } else { "file" };
        if names.is_empty() {
            let is_folder = |change: &&Change| {
                !change.after.is_git() && !change.before.has_content() && !change.after.has_content()
            };
            names
                .extend(record.changes.iter().filter(is_folder).map(|folder| self.shown(&folder.after.path)));
        }
        let mut parts = self.repositories_of(&record.changes);
        if !names.is_empty() {
            parts.insert(0, format!("{}: {}", text::counted(names.len(), noun), named(&names)));
        }
        if parts.is_empty() { None } else { Some(parts.join("; ")) }
    }

    pub(in crate::gate) fn names(&self, paths: &[PathBuf]) -> String {
        named(&paths.iter().map(|path| self.shown(path)).collect::<Vec<_>>())
    }

    /// A file that the user saved between two changes has a diff for each, so that the save shows in neither.
    pub(super) fn diffs_of(&self, store: &Store, record: &Record) -> Vec<FileDiff> {
        let (mut diffs, mut room) = (Vec::new(), MAX_DIFF_BYTES);
        let ways = record.changes.iter().map(|Change { before, after }| Way { before, after });
        for way in with_renames(ways.collect()) {
            let (file, Way { before, after }) = (self.file_of(&way), way);
            let mut diff = FileDiff { path: file.path.clone(), ..FileDiff::default() };
            // Ignored files are where local settings and their secrets live, under any name.
            let is_withheld = file.is_ignored || self.is_secret(&after.path);
            if room > 0 && !is_withheld {
                diff = compare(&file.path, content(store, before), content(store, after).as_deref());
            }
            if secrets::is_private_key(&diff.old) || secrets::is_private_key(&diff.new) {
                (diff.old, diff.new) = Default::default();
            }
            room = room.saturating_sub(diff.old.len() + diff.new.len());
            if let Some(from) = file.from {
                diff = noted(&file.path, format!("renamed {from} to {}\n", file.path));
            } else if before.kind == after.kind && before.mode != after.mode {
                diff.note += &format!("{}: mode {:o} becomes {:o}\n", file.path, before.mode, after.mode);
            } else if diff.old == diff.new && diff.note.is_empty() {
                let reason = if is_withheld { "; not shown, as it may hold secrets" } else { "" };
                diff.note = format!("{}: {}{reason}\n", file.path, file.action.name());
            }
            diffs.push(diff);
        }
        diffs
    }
}

/// `None` when it is too large to compare.
fn content(store: &Store, entry: &Entry) -> Option<Vec<u8>> {
    if !entry.has_content() {
        return Some(Vec::new());
    }
    let bytes = store.bytes_of(entry, MAX_COMPARED_BYTES)?;
    let is_link = entry.kind == Kind::Link;
    Some(if is_link { link_content(&os::fs::path_from_bytes(&bytes)) } else { bytes })
}

fn named(names: &[String]) -> String {
    let listed = text::visible(&names[..names.len().min(MAX_NAMED)].join(", ")).replace('\n', "\\n");
    if names.len() > MAX_NAMED { format!("{listed} and {} more", names.len() - MAX_NAMED) } else { listed }
}

pub fn listed(lines: &[String]) -> String {
    let mut report: String = lines.iter().take(MAX_LISTED).map(|line| format!("{line}\n")).collect();
    if lines.len() > MAX_LISTED {
        report += &format!("… and {} more\n", lines.len() - MAX_LISTED);
    }
    report
}
