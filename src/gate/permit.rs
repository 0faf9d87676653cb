//! The gate's leave to start programs, and the sandbox that goes with it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};

use super::places::Access;
use super::policy::Basis;
use super::undo::{Coverage, Ignores};
use super::withheld::Withheld;
use super::{Gate, logins, mentions};
use crate::os::process::{Child, Output};
use crate::os::sandbox::{self, Sandbox};

/// With more places than this to guard, the whole project is closed to writing instead.
const MAX_GUARDED: usize = 1000;

#[derive(Default)]
pub struct Permit {
    pub(super) sandbox: Option<Sandbox>,
    /// The flag or mode that narrows the sandbox.
    pub(super) limited_by: &'static str,
    pub(super) basis: Option<Basis>,
    /// What the sandbox keeps it from changing, because undo does not cover that.
    pub(super) guarded: Vec<PathBuf>,
    /// See `can_guard`.
    pub(super) is_guarded_in_place: bool,
    pub(super) environment: Vec<(&'static str, OsString)>,
    hidden_variables: Vec<String>,
    /// What each of its programs holds for as long as it lives, so that the gate knows of jobs.
    task: Weak<()>,
    /// The same, for a later process that finishes the record of this one.
    lock: Option<std::fs::File>,
    /// What must be taken out of the output.
    pub withheld: Withheld,
    /// For a line that only reads: the form in which to run it, in a shell of its own.
    pub reading_line: Option<String>,
}

impl Permit {
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        command.envs(self.environment.iter().cloned());
        for name in &self.hidden_variables {
            command.env_remove(name);
        }
        let mut child = Child::start(command, Output::Piped, self.sandbox.as_ref(), self.lock.as_ref())?;
        self.adopt(&mut child);
        Ok(child)
    }

    /// Counts a running shell as this permit's task's.
    pub fn adopt(&self, child: &mut Child) {
        child.token = self.task.upgrade();
    }

    /// Whether what it starts can use the network and reach other processes.
    pub fn is_open(&self) -> bool {
        self.sandbox.as_ref().is_none_or(|sandbox| sandbox.other_processes)
    }

    /// Withholds what `other` would, and the logins that only this one's sandbox leaves readable.
    pub fn withhold_for(&mut self, other: Self) {
        self.withheld = other.withheld;
        if let (Some(own), Some(mut wanted)) = (&self.sandbox, other.sandbox) {
            wanted.unreadable.retain(|place| !own.unreadable.contains(place));
            if !wanted.unreadable.is_empty() {
                self.withheld.gather(&wanted.unreadable);
            }
        }
    }

    /// Whether a shell that was started with this permit can take a command that has the `other`.
    pub fn serves(&self, other: &Self) -> bool {
        let (Some(own), Some(wanted)) = (&self.sandbox, &other.sandbox) else { return true };
        own.metadata == wanted.metadata && other.guarded.iter().all(|place| self.guarded.contains(place))
    }
}

/// Whether the sandbox can keep a command from what is uncovered, and leave the rest of the project as it is.
pub fn can_guard(coverage: &Coverage) -> bool {
    coverage.uncovered.is_empty()
        || coverage.unrecorded.is_none()
            && coverage.uncovered.len() <= MAX_GUARDED
            && sandbox::closes_inner_places()
}

impl Gate {
    /// No writes and no network.
    pub(super) fn reading_permit(&self) -> Permit {
        let [unreadable, _] = self.logins("", false);
        let mut sandbox = Sandbox { unreadable, ..Sandbox::default() };
        self.close_denied(&mut sandbox, false);
        Permit { sandbox: Some(sandbox), ..Permit::default() }
    }

    /// Leave to run `line`, which may write in the project, or only in `scratch` if that is given.
    pub(super) fn permit(
        &mut self,
        line: &str,
        basis: Basis,
        coverage: &Coverage,
        scratch: Option<&Path>,
    ) -> Permit {
        let is_approved = matches!(basis, Basis::YesFlag | Basis::Answer);
        let mut permit = Permit { basis: Some(basis), ..Permit::default() };
        let [hidden, open] =
            if is_approved { Default::default() } else { self.logins(line, basis == Basis::Rule) };
        if !is_approved {
            // The search takes as long as a checkpoint, so it is made once in a task.
            let in_project =
                self.secret_files.take().unwrap_or_else(|| self.find_secrets(&coverage.uncovered));
            let unhidden = if self.is_sandboxed() { &[][..] } else { &hidden };
            self.withheld.gather(&[&in_project, &open, unhidden].concat());
            (permit.withheld, self.secret_files) = (self.withheld.clone(), Some(in_project));
        }
        if matches!(basis, Basis::AutoMode | Basis::Orchestrator) {
            permit.hidden_variables = logins::variables();
        }
        let read_only_cause = self.settings.read_only_cause();
        let writes_project = read_only_cause.is_none() && scratch.is_none();
        if writes_project {
            (permit.task, permit.lock) = (Arc::downgrade(&self.programs), self.recorder.lock_for_programs());
        }
        if !self.is_sandboxed() {
            return permit;
        }
        // A request to a server or a daemon can change things too, so a read-only command makes none.
        let closed_by = read_only_cause.or((basis == Basis::AutoMode).then_some("auto mode"));
        let closes_project = coverage.uncovered.len() > MAX_GUARDED
            || coverage.unrecorded.is_some() && !coverage.uncovered.is_empty();
        let is_guarded_in_place = can_guard(coverage);
        let access = if writes_project && !closes_project {
            Access::Project
        } else if read_only_cause.is_none() || scratch.is_some() {
            Access::Caches
        } else {
            Access::Temp
        };
        let closed =
            if is_guarded_in_place { hidden.clone() } else { [&hidden[..], &coverage.uncovered].concat() };
        let (mut writable, private_temp) = self.writable_places(line, access, closed);
        writable.extend(scratch.map(Path::to_owned));
        let mut sandbox = Sandbox {
            writable,
            unwritable: if closes_project { Vec::new() } else { coverage.uncovered.clone() },
            unreadable: hidden,
            network: closed_by.is_none() && !self.settings.offline,
            other_processes: closed_by.is_none(),
            metadata: access != Access::Temp,
        };
        // git's linked packs, and checkpoints that lie in the project, are guarded only where that hinders nothing else.
        let mut spare = if basis == Basis::AutoMode { coverage.linked.clone() } else { Vec::new() };
        spare.extend(self.recorder.all_projects.clone().filter(|store| self.holds(store) && store.exists()));
        if !spare.is_empty() && spare.len() <= MAX_GUARDED && sandbox::closes_inner_places() {
            sandbox.unwritable.extend(spare);
        }
        self.close_denied(&mut sandbox, mentions(line, "git"));
        permit.environment.extend(private_temp.map(|folder| ("TMPDIR", folder.into())));
        let (guarded, limited_by) = (coverage.uncovered.clone(), closed_by.unwrap_or("--offline"));
        Permit { sandbox: Some(sandbox), guarded, is_guarded_in_place, limited_by, ..permit }
    }

    /// A login that lies in the project is treated as the project's other secrets are.
    fn logins(&self, line: &str, is_allowed: bool) -> [Vec<PathBuf>; 2] {
        let [mut hidden, mut open] = logins::places(line, is_allowed);
        let is_in_project = |place: &mut PathBuf| self.holds(place) || self.settings.root.starts_with(place);
        open.extend(hidden.extract_if(.., is_in_project));
        [hidden, open]
    }

    fn close_denied(&self, sandbox: &mut Sandbox, runs_git: bool) {
        let tops: Vec<_> = self.folders().cloned().collect();
        let mut ignores = Ignores::new(&tops);
        for place in self.find_denied() {
            // git would take a tracked file that it cannot see for deleted, and has its content anyway.
            if !runs_git || !ignores.is_tracked(&place, place.is_dir()) {
                sandbox.unreadable.push(place.clone());
            }
            sandbox.unwritable.push(place);
        }
    }
}
