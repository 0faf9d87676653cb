//! The paths that `--deny-path` names, and the search for them and for secret files before a command runs.

use std::path::{Path, PathBuf};

use super::{Gate, secrets, undo};
use crate::os::{self, tree::Found, tree::Walk};
use crate::text::glob::IgnoreRules;

const MAX_SEARCHED_ENTRIES: usize = 250_000;

pub struct DeniedPaths {
    /// As in a `.gitignore` in the working folder.
    patterns: IgnoreRules,
    /// Those that start with `~/`, `../` or the file system's root, with links resolved.
    places: Vec<PathBuf>,
}

impl DeniedPaths {
    pub fn new(rules: &[String], root: &Path) -> Self {
        let (mut patterns, mut places) = (String::new(), Vec::new());
        for rule in rules {
            let plain = rule.trim_end_matches("/**").trim_end_matches("/*");
            let is_elsewhere = Path::new(plain).is_absolute() || plain.starts_with("../");
            let place = os::fs::in_home(plain).or(is_elsewhere.then(|| root.join(plain)));
            places.extend(place.and_then(|place| os::fs::resolve(&place).ok()));
            // `/build` may also mean the one at the project's top, as it does to git.
            patterns += rule.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(rule);
            patterns.push('\n');
        }
        Self { patterns: IgnoreRules::parse(&patterns), places }
    }
}

impl Gate {
    /// For a path without links.
    pub(super) fn is_denied(&self, absolute: &Path) -> bool {
        let DeniedPaths { patterns, places } = &self.denied_paths;
        if patterns.is_empty() {
            return false;
        }
        let matches = |path: &Path| patterns.ignores(&self.shown(path), path.is_dir()) == Some(true);
        let is_inner = |path: &&Path| self.holds(path) && !self.settings.root.starts_with(path);
        places.iter().any(|place| absolute.starts_with(place))
            || absolute.ancestors().take_while(is_inner).any(matches)
    }

    /// The denied files and folders that exist now.
    pub(super) fn find_denied(&self) -> Vec<PathBuf> {
        let DeniedPaths { patterns, places } = &self.denied_paths;
        let matches = |path: &Path, is_folder| patterns.ignores(&self.shown(path), is_folder) == Some(true);
        let found = if patterns.is_empty() { Vec::new() } else { self.search(&matches, &[]) };
        os::fs::resolve_existing(&[&found[..], places].concat())
    }

    /// The project's secret files, apart from those in `skipped` folders.
    pub(super) fn find_secrets(&self, skipped: &[PathBuf]) -> Vec<PathBuf> {
        self.search(&|path, is_folder| !is_folder && secrets::is_secret(path), skipped)
    }

    /// Shallow entries come first, since that is where settings are, should the limit be reached.
    fn search(&self, is_wanted: &dyn Fn(&Path, bool) -> bool, skipped: &[PathBuf]) -> Vec<PathBuf> {
        let (mut walk, mut found) = (Walk::new(self.folders(), MAX_SEARCHED_ENTRIES), Vec::new());
        let is_skipped =
            |path: &PathBuf| path.ends_with(".git") || undo::is_cache(path) || skipped.contains(path);
        while let Some(Found { path, kind }) = walk.next() {
            if is_wanted(&path, kind.is_dir()) {
                walk.skip_folder();
                found.push(path);
            } else if kind.is_dir() && is_skipped(&path) {
                walk.skip_folder();
            }
        }
        found
    }
}
