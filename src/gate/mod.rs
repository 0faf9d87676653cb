//! What may run, and where. Every effect of every tool is decided here.

pub mod undo;

use std::path::{Path, PathBuf};

use crate::event::Frontend;
use crate::os::sandbox::Sandbox;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The working folder, with links resolved.
    pub root: PathBuf,
    pub yes: bool,
    /// An orchestrator's `write` mode: consent for file changes and for sandboxed commands only.
    pub workspace_consent: bool,
    pub dry_run: bool,
    pub read_only: bool,
    pub offline: bool,
    pub no_sandbox: bool,
    pub allow_commands: Vec<String>,
    pub allow_tools: Vec<String>,
    pub allow_write: Vec<PathBuf>,
    /// The memory and routing folders; `.git` and `.caesar` are always protected.
    pub protected: Vec<PathBuf>,
    /// Where to keep undo data, instead of the user's state folder.
    pub undo_folder: Option<PathBuf>,
}

/// What a tool, or one action of a tool, does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Reads,
    ChangesFiles,
    RunsProgram,
    UsesNetwork,
    /// Acts beyond the project and the sandbox: a push, a mail, the clipboard, an MCP call, another agent.
    ActsOutside,
}

/// Why a call did not give a normal result.
#[derive(Debug)]
pub enum Failure {
    /// The cause and the next move, for the model.
    Error(String),
    /// The command filter or a boundary stopped it; the user is told too.
    Blocked(String),
    /// With the user's reason, or an empty one.
    Declined(String),
    /// It needed consent and there was nobody to ask.
    Unattended,
    /// `--dry-run`: what would have happened.
    Simulated(String),
    Cancelled,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::Error(message.into())
    }
}

/// A path inside the working folder. Only the gate makes one. Displays relative to that folder.
#[derive(Clone, Debug, PartialEq)]
pub struct ProjectPath {
    absolute: PathBuf,
    relative: String,
}

impl ProjectPath {
    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    /// With `/` separators; `.` for the working folder itself.
    pub fn relative(&self) -> &str {
        &self.relative
    }
}

impl std::fmt::Display for ProjectPath {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.relative)
    }
}

/// Writes a file's content, for files too large to hold in memory.
pub type Producer<'a> = Box<dyn FnOnce(&mut std::fs::File) -> Result<(), String> + 'a>;

/// One change to the project. Missing parent folders are made.
pub enum Change<'a> {
    Write {
        path: ProjectPath,
        bytes: Vec<u8>,
    },
    /// `produce` runs after consent, into a temporary file beside the target.
    Stream {
        path: ProjectPath,
        mode: Option<u32>,
        produce: Producer<'a>,
    },
    Move {
        from: ProjectPath,
        to: ProjectPath,
    },
    Delete {
        path: ProjectPath,
    },
    MakeFolder {
        path: ProjectPath,
    },
}

/// Who is asking, and where the question goes.
pub struct Caller<'a> {
    pub tool: &'a str,
    pub frontend: &'a mut dyn Frontend,
}

pub struct Gate {
    pub settings: Settings,
}

impl Gate {
    pub fn new(settings: Settings) -> Self {
        Self { settings }
    }

    /// Starts a task: `/diff` and `/undo` cover the changes of the last task that made any.
    pub fn begin_task(&mut self) {}

    /// Refuses an effect that `--read-only` or `--offline` forbids. `UsesNetwork` is allowed under
    /// `--read-only`, and `ActsOutside` is forbidden under both.
    pub fn permits(&self, _effect: Effect) -> Result<(), Failure> {
        Ok(())
    }

    /// Resolves links and checks that the path, which need not exist, is inside the working folder.
    pub fn locate(&self, _path: &str) -> Result<ProjectPath, Failure> {
        todo!()
    }

    /// `locate`, but a link in the last place stays itself, to be moved or deleted.
    pub fn locate_entry(&self, _path: &str) -> Result<ProjectPath, Failure> {
        todo!()
    }

    /// `locate`, and asks first when the file is likely to hold a secret.
    pub fn readable(&mut self, _caller: &mut Caller, _path: &str) -> Result<ProjectPath, Failure> {
        todo!()
    }

    pub fn is_secret(&self, _absolute: &Path) -> bool {
        todo!()
    }

    /// Whether the path is in `.git`, `.caesar`, the memory folder or the routing rules.
    pub fn is_protected(&self, _absolute: &Path) -> bool {
        todo!()
    }

    /// The only way to change files: refuses protected places, asks once with `summary` and a diff, keeps
    /// the originals, applies all or nothing, and shows `FileChanged`.
    pub fn apply(
        &mut self,
        _caller: &mut Caller,
        _summary: &str,
        _changes: Vec<Change>,
    ) -> Result<(), Failure> {
        todo!()
    }

    /// Asks for any other action, unless a flag or an earlier "always" covers it. Checks `permits`.
    /// Under `--dry-run`, gives `Simulated` for all but `Reads` and `UsesNetwork`.
    pub fn consent(&mut self, _caller: &mut Caller, _effect: Effect, _summary: &str) -> Result<(), Failure> {
        todo!()
    }

    /// Filters a shell command, asks unless it only reads or a rule covers it, and gives its sandbox.
    pub fn command(&mut self, _caller: &mut Caller, _line: &str) -> Result<Option<Sandbox>, Failure> {
        todo!()
    }
}
