//! Changes files all or nothing: every new content is written beside its target first, then renames put
//! them in place, and each original stays under a temporary name until the end.
//!
//! Undo has a writer of its own (`undo/restore.rs`), which puts back recorded states and can only work from the
//! store of checkpoints. This one makes new content, and must be all or nothing with no store at all: for a user
//! with no home folder, or a file that is too large to keep.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Change, Failure, Producer, ProjectPath};
use crate::event::FileAction;
use crate::os;

/// One thing that was done to a file.
pub struct Step {
    pub path: ProjectPath,
    pub action: FileAction,
    /// Where the original lies now, and where it was. A new file has none.
    original: Option<(PathBuf, ProjectPath)>,
}

/// A change that needs only renames now.
enum Prepared {
    Put { path: ProjectPath, content: PathBuf },
    Move { from: ProjectPath, to: ProjectPath },
    Delete { path: ProjectPath },
}

/// Dropping it removes the originals.
#[derive(Default)]
pub struct Transaction {
    pub steps: Vec<Step>,
    made_folders: Vec<PathBuf>,
    temporary_files: Vec<PathBuf>,
}

impl Transaction {
    /// Each list in `joined` holds all the names of one file, which stay hard links to each other.
    pub fn run(changes: Vec<Change>, joined: &[Vec<ProjectPath>]) -> Result<Self, Failure> {
        let mut transaction = Self::default();
        let Err(failure) = transaction.attempt(changes, joined) else { return Ok(transaction) };
        let stranded = transaction.roll_back();
        if !stranded.is_empty() {
            Err(format!("The change failed halfway.{stranded}").into())
        } else if os::cancel::requested() {
            Err(Failure::Cancelled)
        } else {
            Err(format!("{}. Nothing was changed.", failure.trim_end_matches('.')).into())
        }
    }

    fn attempt(&mut self, changes: Vec<Change>, joined: &[Vec<ProjectPath>]) -> Result<(), String> {
        let mut prepared = Vec::new();
        for change in changes {
            if os::cancel::tick() {
                return Err("Cancelled".into());
            }
            prepared.extend(self.prepare(change)?);
        }
        for change in prepared {
            match change {
                Prepared::Put { path, content } => {
                    let names = joined.iter().find(|names| names.contains(&path));
                    for other in names.into_iter().flatten().filter(|other| **other != path) {
                        let link = self.temporary_name(other);
                        let linked = fs::hard_link(&content, &link).and_then(|()| self.put(other, &link));
                        linked.map_err(|error| cannot("write", other, &error))?;
                    }
                    self.put(&path, &content).map_err(|error| cannot("write", &path, &error))?;
                }
                Prepared::Delete { path } => {
                    self.delete(&path).map_err(|error| cannot("delete", &path, &error))?
                }
                Prepared::Move { from, to } => {
                    self.rename(&from, &to).map_err(|error| cannot("move", &from, &error))?
                }
            }
        }
        Ok(())
    }

    fn prepare(&mut self, change: Change) -> Result<Option<Prepared>, String> {
        Ok(Some(match change {
            Change::Write { path, bytes } => {
                let failed = |error| cannot("write", &path, &error);
                self.produce(&path, None, Box::new(|file| file.write_all(&bytes).map_err(failed)))?
            }
            Change::Stream { path, mode, produce } => self.produce(&path, mode, produce)?,
            Change::Move { from, to } => {
                self.make_parents(&to)?;
                Prepared::Move { from, to }
            }
            Change::Delete { path } => Prepared::Delete { path },
            Change::MakeFolder { path } => return self.make_folder(&path).map(|()| None),
        }))
    }

    fn produce(&mut self, path: &ProjectPath, mode: Option<u32>, fill: Producer) -> Result<Prepared, String> {
        self.make_parents(path)?;
        let failed = |error| cannot("write", path, &error);
        let (content, mut file) = os::fs::create_beside(path.absolute(), mode).map_err(failed)?;
        self.temporary_files.push(content.clone());
        fill(&mut file)?;
        // After a power cut, a rename that overtook its data would leave neither version.
        if path.absolute().exists() {
            file.sync_data().map_err(failed)?;
        }
        Ok(Prepared::Put { path: path.clone(), content })
    }

    fn make_parents(&mut self, path: &ProjectPath) -> Result<(), String> {
        parent(path).map_or(Ok(()), |folder| self.make_folder(&folder))
    }

    fn make_folder(&mut self, path: &ProjectPath) -> Result<(), String> {
        let missing =
            std::iter::successors(Some(path.clone()), parent).take_while(|folder| !folder.absolute.is_dir());
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            fs::create_dir(folder.absolute()).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => format!("{folder} is a file, so it cannot be a folder"),
                _ => cannot("make the folder", &folder, &error),
            })?;
            self.made_folders.push(folder.absolute);
        }
        Ok(())
    }

    fn temporary_name(&mut self, path: &ProjectPath) -> PathBuf {
        let name = os::fs::name_beside(path.absolute());
        self.temporary_files.push(name.clone());
        name
    }

    fn put(&mut self, path: &ProjectPath, content: &Path) -> io::Result<()> {
        let (target, mut original) = (path.absolute(), None);
        match target.symlink_metadata() {
            Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => {
                let name = self.temporary_name(path);
                // A second name keeps the original without a moment in which the file is missing.
                if fs::hard_link(target, &name).is_err() {
                    fs::copy(target, &name)?;
                }
                original = Some((name, path.clone()));
            }
            Err(_) => {}
        }
        let action = if original.is_some() { FileAction::Modified } else { FileAction::Created };
        self.steps.push(Step { path: path.clone(), action, original });
        fs::rename(content, target)
    }

    fn delete(&mut self, path: &ProjectPath) -> io::Result<()> {
        if path.absolute().symlink_metadata()?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let name = self.temporary_name(path);
        fs::rename(path.absolute(), &name)?;
        let original = Some((name, path.clone()));
        self.steps.push(Step { path: path.clone(), action: FileAction::Deleted, original });
        Ok(())
    }

    fn rename(&mut self, from: &ProjectPath, to: &ProjectPath) -> io::Result<()> {
        // A folder could carry a protected place or a secret along unseen.
        if from.absolute().symlink_metadata()?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if to.absolute().symlink_metadata().is_ok() {
            self.delete(to)?;
        }
        fs::rename(from.absolute(), to.absolute())?;
        let original = Some((to.absolute.clone(), from.clone()));
        self.steps.push(Step { path: to.clone(), action: FileAction::Renamed, original });
        Ok(())
    }

    /// Reverses the steps, and tells where any original lies that could not be put back.
    fn roll_back(&mut self) -> String {
        let mut stranded = String::new();
        while let Some(step) = self.steps.pop() {
            let Some((original, path)) = step.original else {
                // At once, since an earlier step may put an original back under this name.
                let _ = fs::remove_file(step.path.absolute());
                continue;
            };
            if fs::rename(&original, path.absolute()).is_err() {
                self.temporary_files.retain(|file| *file != original);
                stranded += &format!(" The original of {path} is now {}.", original.display());
            }
        }
        self.remove_temporary_files();
        for folder in self.made_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
        stranded
    }

    fn remove_temporary_files(&mut self) {
        for file in self.temporary_files.drain(..) {
            let _ = fs::remove_file(file);
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.remove_temporary_files();
    }
}

/// `None` for an entry of the working folder itself.
fn parent(path: &ProjectPath) -> Option<ProjectPath> {
    let (relative, _) = path.relative.rsplit_once('/')?;
    Some(ProjectPath { absolute: path.absolute.parent()?.into(), relative: relative.into() })
}

fn cannot(verb: &str, path: &ProjectPath, error: &io::Error) -> String {
    format!("Cannot {verb} {path}: {error}")
}
