//! A folder's entries with the `.gitignore` rules that bear on them. No link is followed.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::gate::{Gate, ProjectPath};
use crate::os;
use crate::text::glob::{self, IgnoreRules};
use crate::tools::files::{MAX_SOURCE_BYTES, blocks};
use crate::{code, text};

const MAX_IGNORE_FILE_BYTES: u64 = 1 << 20;
/// Not the project's own source, even where no `.gitignore` says so.
const TOOLING_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "target"];
const MAX_PROJECT_FILES: usize = 50_000;
pub const MAX_FOLDER_ENTRIES: usize = 1_000_000;

#[derive(Clone)]
pub struct Entry {
    pub absolute: PathBuf,
    /// From the working folder, for which it is empty.
    pub relative: String,
    pub is_folder: bool,
    /// A regular file: not a link, a pipe or a device.
    pub is_file: bool,
    pub is_ignored: bool,
    /// 0 where the walk began.
    pub depth: usize,
    rules: Option<Rc<Layer>>,
}

/// The rules of one folder, over those of the folders above it.
struct Layer {
    rules: IgnoreRules,
    /// The length of the folder's own part of an entry's path.
    prefix: usize,
    outer: Option<Rc<Layer>>,
}

impl Entry {
    pub fn root(gate: &Gate) -> Self {
        let mut root = Self {
            absolute: gate.settings.root.clone(),
            relative: String::new(),
            is_folder: true,
            is_file: false,
            is_ignored: false,
            depth: 0,
            rules: None,
        };
        root.rules = root.with_rules_from(".git/info/exclude");
        root
    }

    /// The start of a walk. It is walked even if it is ignored, since someone asked for it.
    pub fn start(gate: &Gate, path: &ProjectPath) -> Self {
        let mut entry = Self::root(gate);
        for name in path.relative().split('/').filter(|&name| name != ".") {
            entry.rules = entry.with_rules_from(".gitignore");
            entry.relative = entry.path_of(name);
            entry.absolute.push(name);
        }
        let absolute = path.absolute();
        Self { absolute: absolute.into(), is_folder: absolute.is_dir(), is_file: absolute.is_file(), ..entry }
    }

    pub fn name(&self) -> &str {
        glob::file_name(&self.relative)
    }

    fn path_of(&self, name: &str) -> String {
        if self.relative.is_empty() { name.into() } else { [&self.relative, "/", name].concat() }
    }

    fn with_rules_from(&self, name: &str) -> Option<Rc<Layer>> {
        let (path, outer) = (self.absolute.join(name), self.rules.clone());
        let text = Some(&path).filter(|path| !Path::is_symlink(path));
        match text.and_then(|path| os::read::text_file(path, MAX_IGNORE_FILE_BYTES).ok()?) {
            Some(text) => Some(Rc::new(Layer {
                rules: IgnoreRules::parse(&text),
                prefix: self.path_of("").len(),
                outer,
            })),
            None => outer,
        }
    }

    /// Up to `max` entries by name, without protected folders such as `.git` and the memory.
    pub fn children(&self, gate: &Gate, max: usize) -> io::Result<Vec<Self>> {
        let rules = self.with_rules_from(".gitignore");
        let mut children = Vec::new();
        for found in self.absolute.read_dir()?.take(max) {
            let found = found?;
            let Ok(kind) = found.file_type() else { continue };
            let (absolute, is_folder) = (found.path(), kind.is_dir());
            if is_folder && gate.is_protected(&absolute) {
                continue;
            }
            let relative = self.path_of(&found.file_name().to_string_lossy());
            let mut layers = std::iter::successors(rules.as_deref(), |layer| layer.outer.as_deref());
            let verdict = layers.find_map(|layer| layer.rules.ignores(&relative[layer.prefix..], is_folder));
            children.push(Self {
                absolute,
                relative,
                is_folder,
                is_file: kind.is_file(),
                is_ignored: verdict == Some(true),
                depth: self.depth + 1,
                rules: rules.clone(),
            });
        }
        children.sort_unstable_by(|left, right| left.relative.cmp(&right.relative));
        Ok(children)
    }

    /// `None` for a file that is binary, too large to be source, or unreadable.
    pub fn text_bytes(&self) -> Option<Vec<u8>> {
        self.absolute.metadata().ok().filter(|found| found.len() <= MAX_SOURCE_BYTES as u64)?;
        let bytes = std::fs::read(&self.absolute).ok().filter(|bytes| !text::is_binary(bytes))?;
        Some(if text::Encoding::detect(&bytes).1 > 0 {
            text::decode(&bytes).as_bytes().into()
        } else {
            bytes
        })
    }

    pub fn text_with_word(&self, word: &str) -> Option<String> {
        let bytes = self.text_bytes()?;
        let text = text::decode(&bytes);
        (text.contains(word) && code::has_word(&text, word)).then(|| text.into())
    }

    /// Whether a search must keep quiet about this file. Asked late, as it costs more than a name's test.
    pub fn is_private(&self, gate: &Gate) -> bool {
        gate.is_secret(&self.absolute) || gate.is_protected(&self.absolute)
    }
}

/// The project's own files from `start` down, shallow ones first, until cancelled.
pub fn sources(start: Entry, gate: &Gate) -> impl Iterator<Item = Entry> {
    let mut pending = VecDeque::from([start]);
    let entries = std::iter::from_fn(move || {
        let entry = pending.pop_front().filter(|_| !blocks::is_cancelled())?;
        let is_tooling = |child: &Entry| {
            let is_hidden = child.name().starts_with('.') && child.name() != ".github";
            child.is_folder && (is_hidden || TOOLING_FOLDERS.contains(&child.name()))
        };
        if entry.is_folder {
            let children = entry.children(gate, MAX_FOLDER_ENTRIES).unwrap_or_default();
            pending.extend(children.into_iter().filter(|child| !child.is_ignored && !is_tooling(child)));
        }
        Some(entry)
    });
    entries.filter(|entry| entry.is_file && !entry.is_private(gate))
}

/// The paths of the files that are not ignored, secret or protected, shallow ones first.
#[allow(dead_code)]
pub fn project_files(gate: &Gate) -> Vec<String> {
    sources(Entry::root(gate), gate).take(MAX_PROJECT_FILES).map(|entry| entry.relative).collect()
}

pub fn files_with_word(gate: &Gate, word: &str) -> Vec<String> {
    let holders = sources(Entry::root(gate), gate).filter(|entry| entry.text_with_word(word).is_some());
    holders.map(|entry| entry.relative).collect()
}
