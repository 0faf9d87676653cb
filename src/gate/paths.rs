//! Which paths belong to the project, and which of those are protected.

use std::path::{Path, PathBuf};

use super::{Failure, Gate, ProjectPath};
use crate::os::{self, tree::Walk};
use crate::text;

const MAX_PATH_BYTES: usize = 4096;
/// The entries that the gate looks through before it gives up on proving something about a folder.
pub(super) const MAX_WALKED_ENTRIES: usize = 100_000;
const PROTECTED_NAMES: [&str; 2] = [".git", ".caesar"];

impl Gate {
    /// Resolves links and checks that the path, which need not exist, is inside the working folder.
    pub fn locate(&self, path: &str) -> Result<ProjectPath, Failure> {
        self.admit(path, resolve(path, &self.spelled_out(path)?)?)
    }

    /// `locate`, but a link in the last place stays itself, to be moved or deleted.
    pub fn locate_entry(&self, path: &str) -> Result<ProjectPath, Failure> {
        let entry = self.spelled_out(path)?;
        match (entry.parent(), entry.file_name()) {
            (Some(parent), Some(name)) if entry.components().collect::<PathBuf>().is_symlink() => {
                self.admit(path, resolve(path, parent)?.join(name))
            }
            _ => self.locate(path),
        }
    }

    /// The absolute path, with its links still in it.
    pub fn spelled_out(&self, path: &str) -> Result<PathBuf, Failure> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(format!("{:?} is not a valid path.", text::shorten(path, 80)).into());
        }
        // Taken literally, `~/x` would make a folder named `~`, which is a trap to delete.
        if let Some(rest) = path.strip_prefix("~/").or((path == "~").then_some("")) {
            return Ok(os::fs::home_folder().ok_or_else(|| outside(path))?.join(rest));
        }
        Ok(self.settings.root.join(path))
    }

    pub(super) fn admit(&self, asked: &str, absolute: PathBuf) -> Result<ProjectPath, Failure> {
        if !self.holds(&absolute) {
            return Err(outside(asked));
        }
        self.name(asked, absolute)
    }

    pub(super) fn name(&self, asked: &str, absolute: PathBuf) -> Result<ProjectPath, Failure> {
        self.refuse_denied(asked, &absolute)?;
        match self.seen_from_root(&absolute).to_str() {
            Some(_) => Ok(ProjectPath { relative: self.shown(&absolute), absolute }),
            None => Err(format!("{asked} leads to a name that is not UTF-8. Rename it first.").into()),
        }
    }

    pub(super) fn refuse_denied(&self, asked: &str, absolute: &Path) -> Result<(), Failure> {
        let is_denied =
            self.is_denied(absolute) || self.is_denied(&os::fs::resolve_lexically(&self.spelled_out(asked)?));
        if is_denied { Err(Failure::Blocked(format!("{asked}: {}", super::policy::DENIED))) } else { Ok(()) }
    }

    /// The working folder, then the added ones.
    pub(super) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.settings.root].into_iter().chain(&self.settings.added_folders)
    }

    /// Whether a path without links is in one of those.
    pub(super) fn holds(&self, absolute: &Path) -> bool {
        self.folders().any(|folder| absolute.starts_with(folder))
    }

    fn seen_from_root(&self, absolute: &Path) -> PathBuf {
        let mut way_up = PathBuf::new();
        for above in self.settings.root.ancestors() {
            if let Ok(rest) = absolute.strip_prefix(above) {
                return way_up.iter().chain(rest).collect();
            }
            way_up.push("..");
        }
        absolute.into()
    }

    /// The way from the working folder, with `/` separators.
    pub(super) fn shown(&self, absolute: &Path) -> String {
        let way = self.seen_from_root(absolute).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        if way.is_empty() { ".".into() } else { way }
    }

    /// A link at, above or beneath one of rsagent's own folders in the project. A clone could have brought it.
    pub fn link_in(&self, folder: &Path) -> Option<String> {
        let root = &self.settings.root;
        let folder = Some(os::fs::resolve_lexically(folder)).filter(|folder| folder.starts_with(root))?;
        let mut way_up = folder.ancestors().take_while(|above| above != root);
        let beneath = || Walk::new([&folder], MAX_WALKED_ENTRIES).find(|found| found.kind.is_symlink());
        let link = way_up.find(|above| above.is_symlink()).map(PathBuf::from);
        Some(self.shown(&link.or_else(|| Some(beneath()?.path))?))
    }

    /// Whether the path is in `.git`, `.caesar`, or among rsagent's settings, memory, checkpoints or routing rules,
    /// or is denied.
    pub fn is_protected(&self, absolute: &Path) -> bool {
        let root = &self.settings.root;
        let has_protected_name = absolute.strip_prefix(root).unwrap_or(absolute).iter().any(|name| {
            // Windows reads `.GIT.` and `.git::$INDEX_ALLOCATION` as `.git`, and macOS ignores the case.
            let name = name.to_str().and_then(|name| name.split(':').next()).unwrap_or_default();
            let name = name.trim_end_matches(['.', ' ']);
            PROTECTED_NAMES.iter().any(|protected| name.eq_ignore_ascii_case(protected))
        });
        // A place that holds the whole project cannot be meant.
        let mut places = self.settings.protected.iter().chain(&self.recorder.all_projects);
        has_protected_name
            || self.is_denied(absolute)
            || places.any(|place| absolute.starts_with(place) && !root.starts_with(place))
    }
}

pub(super) fn resolve(asked: &str, path: &Path) -> Result<PathBuf, Failure> {
    os::fs::resolve(path).map_err(|error| format!("Cannot follow {asked}: {error}.").into())
}

pub(super) fn outside(path: &str) -> Failure {
    Failure::Blocked(format!("{path} is outside the working folder. Use a relative path inside it."))
}
