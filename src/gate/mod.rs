//! What may run, and where. Every effect of every tool is decided here.

mod apply;
mod caches;
pub mod command;
mod denied;
mod logins;
mod mode;
mod paths;
mod permit;
mod places;
mod policy;
mod secrets;
#[cfg(test)]
mod tests;
mod transaction;
mod undo;
mod withheld;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

pub use command::Request;
pub use command::git::disarming_flags;
pub use mode::Mode;
pub use permit::Permit;
pub use undo::{ChangedFile, Ignores, Tasks};
pub use withheld::Withheld;

use crate::event::{Approval, Consent, Frontend};
use crate::os;
use crate::text::diff::FileDiff;
use crate::text::words::is_among;
use policy::{Action, Basis, Bounds, Verdict};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The working folder, with links resolved.
    pub root: PathBuf,
    /// More folders that count as the project, with links resolved.
    pub added_folders: Vec<PathBuf>,
    /// Read and changed through `Gate::mode` and `Gate::set_mode`.
    pub mode: Mode,
    /// The running task only answers a question. See `Gate::forbid_changes`.
    pub only_answers: bool,
    pub yes: bool,
    /// An orchestrator's `write` mode: consent for file changes and for sandboxed commands only.
    pub workspace_consent: bool,
    pub dry_run: bool,
    pub read_only: bool,
    pub offline: bool,
    pub no_sandbox: bool,
    /// Commands get no checkpoint, and are not kept from what one would not cover.
    pub no_undo: bool,
    pub deny_commands: Vec<String>,
    pub deny_paths: Vec<String>,
    pub allow_commands: Vec<String>,
    pub allow_tools: Vec<String>,
    pub allow_write: Vec<PathBuf>,
    /// The memory and routing folders; `.git` and `.caesar` are always protected.
    pub protected: Vec<PathBuf>,
    /// Files that rsagent writes while commands run, which are no task's work.
    pub own_files: Vec<PathBuf>,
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
    /// Empty when the user asks directly.
    pub call_id: &'a str,
    pub tool: &'a str,
    pub frontend: &'a mut dyn Frontend,
}

/// What the user has answered "always" to, in one conversation.
#[derive(Default)]
pub struct Grants {
    /// Tools, and the kinds of action that `grant_for` names.
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    secrets: Vec<PathBuf>,
    /// What commands may change although undo does not cover it.
    uncovered: Vec<PathBuf>,
}

pub struct Gate {
    pub settings: Settings,
    /// The calling conversation's, which the door lends for the length of a call.
    pub grants: Grants,
    denied_paths: denied::DeniedPaths,
    recorder: undo::recorder::Recorder,
    call_had_effect: bool,
    /// Each living program that can write in the project holds a count of its task's.
    programs: Arc<()>,
    earlier_programs: Vec<Weak<()>>,
    /// The project's, as found in this task, and all that they have held since the start.
    secret_files: Option<Vec<PathBuf>>,
    withheld: Withheld,
    /// What the user has been told in this task.
    warned_of: Vec<String>,
    /// The sandbox's name, or why there is none. Found out at the first command.
    sandbox: OnceCell<Result<String, String>>,
    private_temp: places::PrivateTemp,
    output_folder: places::PrivateTemp,
}

impl Gate {
    pub fn new(mut settings: Settings) -> Self {
        let root = os::fs::resolve(&settings.root).unwrap_or(settings.root);
        settings.protected.extend(settings.own_files.iter().cloned().chain([".caesar".into()]));
        let lists = [&mut settings.protected, &mut settings.own_files, &mut settings.allow_write];
        for place in lists.into_iter().flatten().chain(&mut settings.undo_folder) {
            let joined = root.join(&place);
            *place = os::fs::resolve(&joined).unwrap_or(joined);
        }
        let recorder =
            undo::recorder::Recorder::new(&root, settings.undo_folder.clone(), &settings.protected);
        // `.git` may be a link to a folder of another name.
        settings.protected.extend(os::fs::resolve(&root.join(".git")));
        Self {
            grants: Grants::default(),
            denied_paths: denied::DeniedPaths::new(&settings.deny_paths, &root),
            recorder,
            call_had_effect: false,
            programs: Arc::default(),
            earlier_programs: Vec::new(),
            secret_files: None,
            withheld: Withheld::default(),
            warned_of: Vec::new(),
            sandbox: OnceCell::new(),
            private_temp: places::PrivateTemp::outside(&root),
            output_folder: places::PrivateTemp::outside(&root),
            settings: Settings { root, ..settings },
        }
    }

    /// Refuses an effect that `--read-only` or `--offline` forbids. The mode has no say in this, so that the list
    /// of tools, and with it the server's cache, holds when a plan is accepted.
    pub fn permits(&self, effect: Effect) -> Result<(), Failure> {
        policy::forbidden(effect, &self.settings)
            .map_or(Ok(()), |reason| Err(Failure::Blocked(reason.into())))
    }

    /// The policy's verdict: on whose word the action goes ahead, or `None` if the user must be asked.
    fn judge_action(&self, action: &Action, summary: &str) -> Result<Option<Basis>, Failure> {
        match policy::decide(action, &self.settings) {
            Verdict::Allow(basis) => Ok(Some(basis)),
            Verdict::Ask => Ok(None),
            Verdict::Simulate => Err(Failure::Simulated(summary.into())),
            Verdict::Refuse(reason) => Err(Failure::Blocked(reason)),
            Verdict::Postpone(reason) => Err(reason.into()),
        }
    }

    /// Consent to an action that no sandbox bounds. A checkpoint comes before any that could change files.
    pub fn consent(&mut self, caller: &mut Caller, effect: Effect, summary: &str) -> Result<(), Failure> {
        let grant = grant_for(caller.tool, effect);
        let action =
            Action { has_rule: self.has_grant(caller.tool, &grant), ..Action::new(effect, Bounds::Beyond) };
        let must_ask = self.judge_action(&action, summary)?.is_none();
        if matches!(effect, Effect::Reads | Effect::UsesNetwork) {
            return if must_ask { self.ask_for_grant(caller, summary, &[], grant) } else { Ok(()) };
        }
        let mut coverage = self.checkpoint(caller)?;
        let gap = self.gap_in(&coverage);
        if must_ask {
            self.pause_watch();
            self.ask_for_grant(caller, &with_gap(summary, gap), &[], grant)?;
            coverage = self.checkpoint(caller)?;
        } else if let Some(gap) = gap {
            self.warn(caller, gap);
        }
        self.note_gap(&coverage)
    }

    /// Whether such an action would go ahead unasked.
    pub fn covers(&self, tool: &str, effect: Effect) -> bool {
        let bounds = if effect == Effect::ChangesFiles { Bounds::Project } else { Bounds::Beyond };
        let has_rule = self.has_grant(tool, &grant_for(tool, effect));
        let action = Action { has_rule, ..Action::new(effect, bounds) };
        matches!(policy::decide(&action, &self.settings), Verdict::Allow(_))
    }

    /// Whether the user has allowed the whole tool, or this kind of action.
    fn has_grant(&self, tool: &str, grant: &str) -> bool {
        let mut allowed = self.settings.allow_tools.iter().chain(&self.grants.tools);
        allowed.any(|allowed| allowed == tool || allowed == grant)
    }

    fn ask_for_grant(
        &mut self,
        caller: &mut Caller,
        summary: &str,
        diffs: &[FileDiff],
        grant: String,
    ) -> Result<(), Failure> {
        if ask(caller, summary, diffs, Some(&grant))? == Consent::Always {
            self.grants.tools.push(grant);
        }
        Ok(())
    }
}

/// What "always" covers: the kind of action that the user saw. These words are shown, and kept in settings.
fn grant_for(tool: &str, effect: Effect) -> String {
    match effect {
        Effect::ChangesFiles => EDITING_GRANT.into(),
        // Leave to read pages is no leave to send data with the same tool.
        Effect::UsesNetwork => BROWSING_GRANT.into(),
        Effect::Reads | Effect::RunsProgram | Effect::ActsOutside => tool.into(),
    }
}

const EDITING_GRANT: &str = "creating and editing files";
const REMOVING_GRANT: &str = "moving and deleting files";
const BROWSING_GRANT: &str = "reading the web";

/// Whether an "always" for this scope makes a rule, which can be kept for the project.
pub fn can_be_kept(scope: &str, tool: &str) -> bool {
    [tool, EDITING_GRANT, REMOVING_GRANT, BROWSING_GRANT].contains(&scope)
        || scope.starts_with("commands starting")
}

fn with_gap(summary: &str, gap: Option<String>) -> String {
    gap.map_or(summary.into(), |gap| format!("{summary}\n{gap}"))
}

/// Whether one of these programs is named anywhere in the line.
fn mentions(line: &str, programs: &str) -> bool {
    line.split(|letter: char| !letter.is_alphabetic())
        .any(|word| !word.is_empty() && is_among(word, programs))
}

/// Gives `Yes`, or `Always` if that was offered. Any other answer is a failure.
fn ask(
    caller: &mut Caller,
    summary: &str,
    diffs: &[FileDiff],
    always: Option<&str>,
) -> Result<Consent, Failure> {
    let approval = Approval { call_id: caller.call_id, tool: caller.tool, summary, diffs, always };
    let answer = caller.frontend.approve(&approval);
    if caller.frontend.cancelled() {
        return Err(Failure::Cancelled);
    }
    match answer {
        Consent::Always if always.is_some() => Ok(Consent::Always),
        Consent::Yes | Consent::Always => Ok(Consent::Yes),
        Consent::No(reason) => Err(Failure::Declined(reason)),
        Consent::NobodyToAsk => Err(Failure::Unattended),
    }
}
