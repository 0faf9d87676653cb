//! Checks a set of file changes, shows it and asks. `transaction` then carries it out.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::policy::{Action, Bounds};
use super::transaction::{Step, Transaction};
use super::{
    Caller, Change, Effect, Failure, Gate, ProjectPath, REMOVING_GRANT, ask, grant_for, paths, secrets,
    with_gap,
};
use crate::event::Event;
use crate::os::tree::Walk;
use crate::text::diff::{self, FileDiff};
use crate::{os, text};

/// A larger file is described by its size, not compared.
pub(super) const MAX_COMPARED_BYTES: u64 = 4 << 20;
/// Once the preview is this long, the remaining files are only counted.
const MAX_PREVIEW_BYTES: usize = 1 << 20;

impl Change<'_> {
    /// The entry that is made, replaced or deleted.
    fn target(&self) -> &ProjectPath {
        match self {
            Self::Write { path, .. } | Self::Stream { path, .. } | Self::Move { to: path, .. } => path,
            Self::Delete { path } | Self::MakeFolder { path } => path,
        }
    }

    fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        let source = if let Self::Move { from, .. } = self { Some(from) } else { None };
        source.into_iter().chain([self.target()])
    }
}

impl Gate {
    /// The only way to change files: refuses protected places, asks once with `summary` and a diff, keeps
    /// the originals, applies all or nothing, and shows `FileChanged`.
    pub fn apply(
        &mut self,
        caller: &mut Caller,
        summary: &str,
        mut changes: Vec<Change>,
    ) -> Result<(), Failure> {
        let removes =
            changes.iter().any(|change| matches!(change, Change::Move { .. } | Change::Delete { .. }));
        let grant =
            if removes { REMOVING_GRANT.into() } else { grant_for(caller.tool, Effect::ChangesFiles) };
        let touches_secret = changes.iter().any(|change| secrets::is_secret(change.target().absolute()));
        // Leave for a kind of change does not stretch to secret files.
        let has_rule = self.has_grant(caller.tool, if touches_secret { caller.tool } else { &grant });
        let mut action =
            Action { touches_secret, has_rule, ..Action::new(Effect::ChangesFiles, Bounds::Project) };
        let verdict = self.judge_action(&action, summary);
        if let Ok(_) | Err(Failure::Simulated(_)) = verdict {
            changes.iter().try_for_each(|change| self.check(change))?;
        }
        if let Err(Failure::Simulated(_)) = verdict {
            // The model reads this one, and a diff would show it a secret.
            changes.retain(|change| !secrets::reveals_secret(change.target().absolute()));
            let shown = format!("{summary}\n{}", diff::render(&preview(&changes)));
            return Err(Failure::Simulated(shown.trim_end().into()));
        }
        let is_unasked = verdict?.is_some();
        for change in &changes {
            if let Change::Move { from, to } = change
                && secrets::is_secret(from.absolute())
                && !secrets::is_secret(to.absolute())
                && is_unasked
            {
                let summary =
                    format!("Move {from}, which may hold secrets, to {to}, which is read without asking");
                self.consent_to_secret(caller, from.absolute(), &summary)?;
            }
        }
        let (gap, diffs) = (self.file_gap(), preview(&changes));
        action.is_undoable = gap.is_none();
        if self.judge_action(&action, summary)?.is_none() {
            let stamps: Vec<_> =
                changes.iter().flat_map(Change::paths).map(|path| (path, stamp(path))).collect();
            if touches_secret {
                ask(caller, &with_gap(summary, gap), &diffs, None)?;
            } else {
                self.ask_for_grant(caller, &with_gap(summary, gap), &diffs, grant)?;
            }
            // The user may take minutes, and save the file or move its folder meanwhile.
            if let Some((path, _)) =
                stamps.iter().find(|(path, before)| stamp(path) != *before || !self.is_still(path))
            {
                return Err(format!("{path} changed while waiting for approval. Read it again first.").into());
            }
        } else if let Some(gap) = gap {
            self.warn(caller, gap);
        }
        let mut joined: Vec<_> =
            changes.iter().flat_map(Change::paths).map(|path| self.names_of(path)).collect();
        let named = changes.iter().flat_map(Change::paths).chain(joined.iter().flatten());
        let is_new_folder = |folder: &&Path| !folder.exists();
        let with_new_folders = |path: &ProjectPath| {
            let above = path.absolute().ancestors().skip(1).take_while(is_new_folder);
            above.chain([path.absolute()]).map(Path::to_owned).collect::<Vec<_>>()
        };
        let touched: Vec<_> = named.flat_map(with_new_folders).collect();
        self.keep_originals(caller, &touched)?;
        // A file with a name elsewhere, as in pnpm's store, is parted from all the others.
        joined.retain(|names| {
            names.first().and_then(inode).is_some_and(|found| found.names == names.len() as u64)
        });
        let transaction = Transaction::run(changes, &joined)?;
        for Step { path, action, .. } in &transaction.steps {
            let (path, action) = (path.relative(), *action);
            let diff = diffs.iter().find(|diff| diff.path == path);
            caller.frontend.show(Event::FileChanged { call_id: caller.call_id, path, action, diff });
        }
        drop(transaction);
        self.end_call(caller);
        Ok(())
    }

    /// The names that a hard-linked file has in the project, and none for any other file.
    fn names_of(&self, path: &ProjectPath) -> Vec<ProjectPath> {
        let Some(file) = inode(path).filter(|file| file.names > 1) else { return Vec::new() };
        let is_same = |other: &PathBuf| {
            other.symlink_metadata().is_ok_and(|other| os::fs::Inode::of(&other).number == file.number)
        };
        let all = Walk::new(self.folders(), paths::MAX_WALKED_ENTRIES).map(|found| found.path);
        let names = all.filter(|other| is_same(other) && !self.is_protected(other));
        names.filter_map(|name| self.admit("", name).ok()).take(file.names as usize).collect()
    }

    /// Whether no link has come into the path since it was located.
    fn is_still(&self, path: &ProjectPath) -> bool {
        self.locate_entry(&format!("./{path}")).is_ok_and(|now| now == *path)
    }

    fn check(&self, change: &Change) -> Result<(), Failure> {
        if let Some(path) = change.paths().find(|path| !self.holds(path.absolute())) {
            return Err(paths::outside(path.relative()));
        }
        if let Some(path) = change.paths().find(|path| self.is_protected(path.absolute())) {
            return Err(Failure::Blocked(format!(
                "{path} is protected: file tools never change .git, .caesar, or rsagent's settings, memory or routing rules."
            )));
        }
        let target = change.target();
        let problem = match (change, entry(target)) {
            (Change::MakeFolder { .. }, Some(found)) if !found.is_dir() => {
                "is a file, so it cannot be a folder"
            }
            (Change::MakeFolder { .. }, _) => return Ok(()),
            (_, Some(found)) if found.is_dir() => "is a folder. Name a file",
            (_, Some(found)) if !found.is_file() && !found.is_symlink() => "is not a regular file",
            (Change::Delete { .. }, None) => "does not exist",
            (Change::Delete { .. }, _) => return Ok(()),
            (Change::Move { from, to }, _) if from == to => "is both the source and the destination",
            (_, Some(found)) if found.is_file() && is_read_only(target.absolute(), &found) => {
                "is read-only. Ask the user to make it writable"
            }
            _ => return Ok(()),
        };
        Err(format!("{target} {problem}.").into())
    }
}

fn entry(path: &ProjectPath) -> Option<Metadata> {
    path.absolute().symlink_metadata().ok()
}

fn inode(path: &ProjectPath) -> Option<os::fs::Inode> {
    entry(path).filter(Metadata::is_file).map(|found| os::fs::Inode::of(&found))
}

fn stamp(path: &ProjectPath) -> Option<(u64, Option<SystemTime>)> {
    entry(path).filter(|found| !found.is_dir()).map(|found| (found.len(), found.modified().ok()))
}

/// A rename would replace the file whatever its mode, and root may write anything: both must be told.
fn is_read_only(path: &Path, metadata: &Metadata) -> bool {
    let is_refused = |error: std::io::Error| error.kind() == ErrorKind::PermissionDenied;
    metadata.permissions().readonly() || fs::File::options().write(true).open(path).is_err_and(is_refused)
}

fn preview(changes: &[Change]) -> Vec<FileDiff> {
    let (mut diffs, mut bytes) = (Vec::new(), 0);
    for (index, change) in changes.iter().enumerate() {
        let target = change.target();
        if bytes > MAX_PREVIEW_BYTES {
            diffs.push(noted(target.relative(), format!("… and {} more changes\n", changes.len() - index)));
            break;
        }
        let compared = match (change, entry(target)) {
            (Change::Write { bytes, .. }, _) => {
                compare(target.relative(), content(target.absolute()), Some(bytes))
            }
            (Change::Delete { .. }, _) => compare(target.relative(), content(target.absolute()), Some(&[])),
            (Change::Stream { .. } | Change::Move { .. }, Some(old)) => {
                noted(target.relative(), format!("{target} is replaced ({} bytes now)\n", old.len()))
            }
            _ => continue,
        };
        bytes += diff::render(std::slice::from_ref(&compared)).len();
        diffs.push(compared);
    }
    diffs
}

pub(super) fn noted(path: &str, note: String) -> FileDiff {
    FileDiff { path: path.into(), note, ..FileDiff::default() }
}

/// The bytes to compare: none for a missing file, the target for a link. `None` when there are too many.
fn content(path: &Path) -> Option<Vec<u8>> {
    match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => Some(link_content(&fs::read_link(path).ok()?)),
        Ok(found) if found.is_file() && found.len() <= MAX_COMPARED_BYTES => fs::read(path).ok(),
        Ok(_) => None,
        Err(_) => Some(Vec::new()),
    }
}

pub(super) fn link_content(target: &Path) -> Vec<u8> {
    format!("link to {}\n", target.display()).into_bytes()
}

pub(super) fn compare(name: &str, old: Option<Vec<u8>>, new: Option<&[u8]>) -> FileDiff {
    let (Some(old), Some(new)) = (old, new.filter(|new| new.len() as u64 <= MAX_COMPARED_BYTES)) else {
        return noted(name, format!("{name}: too large to compare\n"));
    };
    if old == new {
        return noted(name, String::new());
    }
    if text::is_binary(&old) || text::is_binary(new) {
        return noted(name, format!("{name}: binary, {} bytes become {}\n", old.len(), new.len()));
    }
    let mut shown = noted(name, String::new());
    (shown.old, shown.new) = (text::decode(&old).into(), text::decode(new).into());
    let is_recoded = text::Encoding::detect(&old) != text::Encoding::detect(new)
        || text::is_guessed(&old) != text::is_guessed(new) && !old.is_ascii() && !new.is_ascii();
    if shown.old == shown.new || is_recoded && !old.is_empty() && !new.is_empty() {
        shown.note = format!("{name}: the encoding or its byte order mark changes\n");
    }
    shown
}
