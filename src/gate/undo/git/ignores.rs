//! What git ignores and tracks. It is quickest for paths that come in order, as in a walk.

use std::path::{Path, PathBuf};

use super::Repository;
use crate::os::{self, fs::relative};
use crate::text::glob::IgnoreRules;

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;

pub struct Ignores<'a> {
    /// The project's own folders, which count even where an outer repository ignores them.
    tops: &'a [PathBuf],
    /// From the file system's root down to the folder that was last entered.
    layers: Vec<Layer>,
    /// All that have been met. An inner one follows its outer one.
    pub repositories: Vec<Repository>,
}

struct Layer {
    folder: PathBuf,
    rules: IgnoreRules,
    /// The rules of the layers above this one belong to an outer repository.
    first_layer: usize,
    repository: Option<usize>,
    is_ignored: bool,
}

fn rules_in(file: &Path) -> String {
    let is_plain = file.symlink_metadata().is_ok_and(|found| found.is_file());
    let text = if is_plain { os::read::text_file(file, MAX_IGNORE_FILE_BYTES).ok().flatten() } else { None };
    text.unwrap_or_default()
}

impl<'a> Ignores<'a> {
    pub fn new(tops: &'a [PathBuf]) -> Self {
        Self { tops, layers: Vec::new(), repositories: Vec::new() }
    }

    /// Takes in the rules and the repositories of the folder and those above it.
    pub fn enter(&mut self, folder: &Path) {
        if let Some(known) =
            self.layers.iter().rposition(|layer| layer.folder.as_os_str() == folder.as_os_str())
        {
            return self.layers.truncate(known + 1);
        }
        if folder.parent().is_none() {
            self.layers.clear();
        }
        let is_ignored = self.matches(folder, true);
        let (mut first_layer, mut repository) =
            self.layers.last().map_or((0, None), |outer| (outer.first_layer, outer.repository));
        let (mut rules, own) = (String::new(), Repository::open(folder));
        let starts_afresh = own.is_some() || is_ignored && self.tops.iter().any(|top| top == folder);
        if starts_afresh {
            (first_layer, repository) = (self.layers.len(), None);
        }
        if let Some(own) = own {
            rules = rules_in(&own.common.join("info/exclude")) + "\n";
            repository = Some(self.repositories.len());
            self.repositories.push(own);
        }
        let rules = IgnoreRules::parse(&(rules + &rules_in(&folder.join(".gitignore"))));
        let is_ignored = is_ignored && !starts_afresh;
        self.layers.push(Layer { folder: folder.into(), rules, first_layer, repository, is_ignored });
    }

    fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(parent) = path.parent() else { return false };
        self.enter(parent);
        let Some(innermost) = self.layers.last() else { return false };
        let mut layers =
            self.layers[innermost.first_layer..].iter().rev().filter(|layer| !layer.rules.is_empty());
        innermost.is_ignored
            || layers.find_map(|layer| layer.rules.ignores(&relative(path, &layer.folder), is_folder))
                == Some(true)
    }

    /// Whether git tracks the file, or anything in the folder.
    pub fn is_tracked(&mut self, path: &Path, is_folder: bool) -> bool {
        self.enter(path.parent().unwrap_or(path));
        let repository = self.layers.last().and_then(|layer| layer.repository);
        repository.is_some_and(|index| self.repositories[index].tracks(path, is_folder))
    }

    pub fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        self.matches(path, is_folder) && !self.is_tracked(path, is_folder)
    }
}
