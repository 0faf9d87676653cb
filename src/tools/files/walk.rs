//! The tree of `os::tree` as the tools see it: with names from the working folder, and with what git ignores.

use std::io;
use std::path::{Path, PathBuf};

use super::{MAX_SOURCE_BYTES, blocks};
use crate::gate::{Gate, Ignores, ProjectPath};
pub use crate::os::tree::MAX_FOLDER_ENTRIES;
use crate::os::tree::{self, Found, Walk};
use crate::text::glob;
use crate::{code, os, text};

/// Not the project's own source, even where no `.gitignore` says so.
const TOOLING_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "target"];
const MAX_PROJECT_FILES: usize = 50_000;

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
}

impl Entry {
    pub fn root(gate: &Gate) -> Self {
        Self::at(&gate.settings.root, "")
    }

    pub fn start(path: &ProjectPath) -> Self {
        Self::at(path.absolute(), if path.relative() == "." { "" } else { path.relative() })
    }

    fn at(absolute: &Path, relative: &str) -> Self {
        let (is_folder, is_file) = (absolute.is_dir(), absolute.is_file());
        let (absolute, relative) = (absolute.into(), relative.into());
        Self { absolute, relative, is_folder, is_file, is_ignored: false, depth: 0 }
    }

    pub fn name(&self) -> &str {
        glob::file_name(&self.relative)
    }

    /// `None` for a file that is binary, too large to be source, or unreadable.
    pub fn text_bytes(&self) -> Option<Vec<u8>> {
        self.absolute.metadata().ok().filter(|found| found.len() <= MAX_SOURCE_BYTES as u64)?;
        let bytes = std::fs::read(&self.absolute).ok().filter(|bytes| !text::is_binary(bytes))?;
        let has_mark = text::Encoding::detect(&bytes).1 > 0;
        Some(if has_mark { text::decode(&bytes).as_bytes().into() } else { bytes })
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

/// Lists folders. It remembers the ignore rules that it has read, which include those above the working folder.
pub struct Walker<'a> {
    gate: &'a Gate,
    /// `None` in a folder that is ignored itself: someone asked for it, so all of it counts.
    ignores: Option<Ignores<'a>>,
}

impl<'a> Walker<'a> {
    pub fn new(gate: &'a Gate, start: &Entry) -> Self {
        let mut ignores = Ignores::new(std::slice::from_ref(&gate.settings.root));
        let is_ignored = !start.relative.is_empty() && ignores.is_ignored(&start.absolute, start.is_folder);
        Self { gate, ignores: (!is_ignored).then_some(ignores) }
    }

    /// Up to `max` entries by name, without protected folders such as `.git`.
    pub fn children(&mut self, folder: &Entry, max: usize) -> io::Result<Vec<Entry>> {
        let children = tree::children(&folder.absolute, max)?;
        Ok(children.into_iter().filter_map(|child| self.entry(folder, child)).collect())
    }

    /// For what was found at any depth beneath `folder`. `None` for a protected folder.
    fn entry(&mut self, folder: &Entry, Found { path, kind }: Found) -> Option<Entry> {
        let (is_folder, is_file) = (kind.is_dir(), kind.is_file());
        if is_folder && self.gate.is_protected(&path) {
            return None;
        }
        let inner = os::fs::relative(&path, &folder.absolute);
        let separator = if folder.relative.is_empty() { "" } else { "/" };
        let relative = [&folder.relative, separator, &inner].concat();
        let depth = folder.depth + inner.split('/').count();
        let is_ignored = self.ignores.as_mut().is_some_and(|rules| rules.is_ignored(&path, is_folder));
        Some(Entry { absolute: path, relative, is_folder, is_file, is_ignored, depth })
    }
}

fn is_tooling(folder: &str) -> bool {
    folder.starts_with('.') && folder != ".github" || TOOLING_FOLDERS.contains(&folder)
}

/// The project's own files, shallow ones first, until cancelled.
pub fn sources(gate: &Gate) -> impl Iterator<Item = Entry> {
    let root = Entry::root(gate);
    let (mut walk, mut walker) = (Walk::new([&root.absolute], usize::MAX), Walker::new(gate, &root));
    std::iter::from_fn(move || {
        while !blocks::is_cancelled() {
            match walker.entry(&root, walk.next()?).filter(|entry| !entry.is_ignored) {
                Some(file) if file.is_file && !file.is_private(gate) => return Some(file),
                Some(folder) if folder.is_folder && !is_tooling(folder.name()) => {}
                _ => walk.skip_folder(),
            }
        }
        None
    })
}

/// The paths of the files that are not ignored, secret or protected, shallow ones first.
pub fn project_files(gate: &Gate) -> Vec<String> {
    sources(gate).take(MAX_PROJECT_FILES).map(|entry| entry.relative).collect()
}

pub fn files_with_word(gate: &Gate, word: &str) -> Vec<String> {
    let holders = sources(gate).filter(|entry| entry.text_with_word(word).is_some());
    holders.map(|entry| entry.relative).collect()
}
