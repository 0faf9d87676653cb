//! The paths that `--deny-path` names, and the search for them and for secret files before a command runs.

use std::path::{Path, PathBuf};

use super::{Gate, secrets, undo};
use crate::os;
use crate::text::glob::IgnoreRules;

const MAX_SEARCHED_ENTRIES: usize = 250_000;

pub struct DeniedPaths {
    /// As in a `.gitignore` in the working folder.
    patterns: IgnoreRules,
    /// Those that start with `~/`, `../` or the file system's root, with links resolved.
    pub places: Vec<PathBuf>,
}

impl DeniedPaths {
    pub fn new(rules: &[String], root: &Path) -> Self {
        let (mut patterns, mut places) = (String::new(), Vec::new());
        for rule in rules {
            let plain = rule.trim_end_matches("/**").trim_end_matches("/*");
            let in_home = plain.strip_prefix("~/").and_then(|rest| Some(os::fs::home_folder()?.join(rest)));
            let is_elsewhere = Path::new(plain).is_absolute() || plain.starts_with("../");
            places.extend(
                in_home
                    .or(is_elsewhere.then(|| root.join(plain)))
                    .and_then(|place| os::fs::resolve(&place).ok()),
            );
            // `/build` may also mean the one at the project's top, as it does to git.
            patterns += rule.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(rule);
            patterns.push('\n');
        }
        Self { patterns: IgnoreRules::parse(&patterns), places }
    }
}

/// What the project holds that a command must be kept from.
#[derive(Default)]
pub struct Found {
    pub denied: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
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

    pub(super) fn search_project(&self, wants_secrets: bool) -> Found {
        let mut found = Found { denied: self.denied_paths.places.clone(), ..Found::default() };
        if !wants_secrets && self.denied_paths.patterns.is_empty() {
            return found;
        }
        let (mut folders, mut searched) =
            (self.folders().cloned().collect::<std::collections::VecDeque<_>>(), 0);
        // Shallow files first, since that is where settings are, should the limit be reached.
        while let Some(folder) =
            folders.pop_front().filter(|_| searched < MAX_SEARCHED_ENTRIES && !os::cancel::tick())
        {
            for child in folder.read_dir().into_iter().flatten().flatten() {
                let (path, is_folder) = (child.path(), child.file_type().is_ok_and(|kind| kind.is_dir()));
                searched += 1;
                if self.is_denied(&path) {
                    found.denied.extend(os::fs::resolve(&path));
                } else if !is_folder && wants_secrets && secrets::is_secret(&path) {
                    found.secrets.push(path);
                } else if is_folder
                    && !path.ends_with(".git")
                    && !undo::is_cache(&path)
                    && !self.folders().any(|top| *top == path)
                {
                    folders.push_back(path);
                }
            }
        }
        found
    }
}
