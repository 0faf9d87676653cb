//! A copy of the project in which attempts are tried, so that the user's files are never touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::{Check, Kit, Run};
use crate::code::Edit;
use crate::event::Frontend;
use crate::gate::{Caller, Failure, Gate, Permit};
use crate::os;

/// A larger file is linked, and the sandbox keeps a check from writing through the link.
const MAX_COPIED_BYTES: u64 = 1 << 20;
/// What a run must be able to write, and makes again by itself.
const LEFT_OUT: [&str; 8] =
    [".git", "target", "__pycache__", ".pytest_cache", ".cache", ".vite", ".vite-temp", ".vitest"];

pub struct Scratch {
    pub(super) kit: Kit,
    pub(super) root: PathBuf,
    /// The files that differ from the user's.
    laid: Vec<String>,
    /// The commands that the user has allowed in this task, each with the code that it was shown to run.
    permits: Vec<(String, Permit)>,
}

impl Scratch {
    /// Copies `files`, and links what else their folders hold: environments, dependencies, data.
    pub fn new(project: &Path, files: &[String]) -> io::Result<Self> {
        let kit = Kit::new(project)?;
        let root = kit.folder.join(project.file_name().unwrap_or("project".as_ref()));
        let scratch = Self { kit, root, laid: Vec::new(), permits: Vec::new() };
        let mut folders = BTreeSet::from([Path::new("")]);
        folders.extend(files.iter().flat_map(|file| Path::new(file).ancestors().skip(1)));
        // Runners keep their caches in it.
        folders.extend(project.join("node_modules").is_dir().then_some(Path::new("node_modules")));
        for folder in &folders {
            fs::create_dir_all(scratch.root.join(folder))?;
        }
        let is_small = |found: fs::Metadata| found.is_file() && found.len() <= MAX_COPIED_BYTES;
        for file in files {
            let original = project.join(file);
            if original.symlink_metadata().is_ok_and(is_small) {
                fs::copy(original, scratch.root.join(file))?;
            }
        }
        for folder in folders {
            scratch.link_the_rest(folder);
        }
        Ok(scratch)
    }

    fn link_the_rest(&self, folder: &Path) {
        for entry in os::fs::entries(&self.kit.project.join(folder)) {
            if !LEFT_OUT.iter().any(|name| entry.file_name() == *name) {
                // It fails where the entry was copied, and where Windows allows no links.
                let _ = os::fs::create_link(&entry.path(), &self.root.join(folder).join(entry.file_name()));
            }
        }
    }

    /// Makes the copy the user's project with these edits, whatever was laid before.
    pub fn lay(&mut self, edits: &[Edit]) -> io::Result<()> {
        for path in std::mem::take(&mut self.laid) {
            self.write(&path, fs::read(self.kit.project.join(&path)).ok().as_deref())?;
        }
        self.laid.clear();
        for edit in edits {
            self.write(&edit.path, edit.after.as_ref().map(String::as_bytes))?;
        }
        Ok(())
    }

    /// Writes or removes a file of the copy until the next `lay`. It never follows a link out of the copy.
    pub(super) fn write(&mut self, path: &str, content: Option<&[u8]>) -> io::Result<()> {
        let mut way = PathBuf::new();
        for part in Path::new(path).parent().into_iter().flat_map(Path::components) {
            let std::path::Component::Normal(name) = part else {
                return Err(io::Error::other(format!("{path} is outside the project's folder")));
            };
            way.push(name);
            let folder = self.root.join(&way);
            if folder.is_symlink() {
                fs::remove_file(&folder)?;
            }
            if fs::create_dir(&folder).is_ok() {
                self.link_the_rest(&way);
            }
        }
        let file = self.root.join(path);
        let _ = fs::remove_file(&file);
        self.laid.push(path.into());
        let Some(content) = content else { return Ok(()) };
        fs::write(&file, content)?;
        match self.kit.project.join(path).metadata() {
            Ok(original) => fs::set_permissions(file, original.permissions()),
            Err(_) => Ok(()),
        }
    }

    /// Asks as any command does, once in a task. `about` is code that the line runs without showing it.
    pub fn allow(
        &mut self,
        gate: &mut Gate,
        frontend: &mut dyn Frontend,
        line: &str,
        about: &str,
    ) -> Result<usize, Failure> {
        let asked = format!("{line}\n{about}");
        if let Some(known) = self.permits.iter().position(|(allowed, _)| *allowed == asked) {
            return Ok(known);
        }
        let caller = &mut Caller { call_id: "check", tool: "sh", frontend };
        self.permits.push((asked, gate.trial(caller, line, about, &self.root)?));
        Ok(self.permits.len() - 1)
    }

    /// Runs `line` with what `allow` gave.
    pub fn run(
        &self,
        permit: usize,
        (line, label): (&str, &str),
        limit: Duration,
        variables: &[(&str, &str)],
        frontend: &mut dyn Frontend,
    ) -> Result<Run, Failure> {
        let check = Check { line, label, folder: &self.root, limit, variables };
        self.kit.run(&check, &self.permits[permit].1, frontend)
    }
}
