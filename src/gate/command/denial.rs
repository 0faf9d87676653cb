//! Tells from a command's output that the sandbox refused it something, and offers to run it again with that.

use std::path::{Path, PathBuf};

use crate::event::Consent;
use crate::gate::policy::Basis;
use crate::gate::{Caller, Failure, Gate, Permit, ask};
use crate::os;
use crate::os::sandbox::{self, Sandbox};

/// How programs word a refusal, in lower case.
const WRITE_REFUSALS: &[&str] = &[
    "permission denied",
    "operation not permitted",
    "eacces",
    "accessdenied",
    "cross-device link",
    "unable to create temporary",
    "could not create",
    "readonly database",
    "permission non accord",
    "keine berechtigung",
];
/// What a place that is mounted read-only gives.
const MOUNT_REFUSALS: &[&str] =
    &["read-only file system", "erofs", "resource busy", "ebusy", "readonly database"];
const NETWORK_REFUSALS: &[&str] = &[
    "not resolve",
    "n't resolve",
    "name resolution",
    "failed to connect",
    "n't connect",
    "eai_again",
    "lookup address",
    "unknownhost",
    "unknown host",
    "dns error",
    "network is unreachable",
    "failed to establish",
];
/// On the line of a refusal, these show that it was of a socket.
const SOCKET_WORDS: &[&str] = &["sock", "connect", "listen", "bind", "dial ", "urlopen"];

fn shows(output: &str, signs: &[&str]) -> bool {
    // An SSH server's refusal lists the methods that it tried in brackets.
    let output = output.to_ascii_lowercase().replace("denied (publickey", "");
    signs.iter().any(|sign| output.contains(sign))
}

fn is_refused_write(line: &str) -> bool {
    shows(line, WRITE_REFUSALS) && !shows(line, SOCKET_WORDS)
}

/// Whether the output shows a rename into another folder, which the first Landlock always refuses.
fn is_refused_rename(output: &str) -> bool {
    shows(output, &["cross-device", "exdev", "os error 18)", "errno 18]"])
        && !sandbox::moves_between_folders()
}

/// What the sandbox seems to have refused a command.
#[derive(PartialEq)]
enum Right {
    WritingIn(PathBuf),
    /// Changing what undo does not cover.
    Guarded,
    /// The network, the user's logins and other processes, as an approved command has them.
    Outside,
}

impl Permit {
    /// Whether the output shows a write to what undo does not cover.
    fn has_hit_guard(&self, output: &str) -> bool {
        // A mount gives errors of its own. Any other way of guarding refuses as the rest of the sandbox does.
        let is_mounted = cfg!(target_os = "linux") && self.is_guarded_in_place;
        !self.guarded.is_empty()
            && if is_mounted { shows(output, MOUNT_REFUSALS) } else { output.lines().any(is_refused_write) }
    }

    /// Whether the output shows a refusal to read one of the user's logins.
    fn has_hit_login(&self, output: &str) -> bool {
        let Some(sandbox) = &self.sandbox else { return false };
        let mut hidden = sandbox.unreadable.iter().filter(|place| !sandbox.unwritable.contains(place));
        shows(output, WRITE_REFUSALS) && hidden.any(|place| output.contains(&*place.to_string_lossy()))
    }

    /// What to say when the output shows a refusal that may be the sandbox's.
    pub fn explain(&self, output: &str) -> Option<String> {
        let sandbox = self.sandbox.as_ref().filter(|sandbox| !sandbox.writable.is_empty())?;
        if is_refused_rename(output) {
            return Some(
                "The sandbox refused this: before Linux 5.19 it cannot let a program rename a file into another \
                 folder. Use mv or move_file, which do not need that, or ask the user to pass --no-sandbox."
                    .into(),
            );
        }
        if self.has_hit_login(output) {
            return Some("The sandbox refused this: a command that the user has not approved cannot read their keys and logins.".into());
        }
        if self.has_hit_guard(output) {
            let place = self.guarded[0].display();
            let others = if self.guarded.len() > 1 { " and the like" } else { "" };
            return Some(format!(
                "The sandbox probably refused this: it protects {place}{others}, which undo does not cover, unless the user passes --no-undo."
            ));
        }
        let writes = match sandbox.metadata {
            true => "commands can write only in the working folder and $TMPDIR, unless the user passes \
                     --allow-write DIR or --no-sandbox"
                .into(),
            false => format!("under {}, commands can write only in $TMPDIR", self.limited_by),
        };
        let others = if sandbox.other_processes { "" } else { " or reach other processes" };
        let network = format!("under {}, commands cannot use the network{others}", self.limited_by);
        let limits = match (shows(output, WRITE_REFUSALS), sandbox.network) {
            (true, true) => writes,
            (true, false) => format!("{network}; and {writes}"),
            (false, false) if shows(output, NETWORK_REFUSALS) => network,
            _ => return None,
        };
        Some(format!("The sandbox probably refused this: {limits}."))
    }
}

impl Gate {
    /// After `line` failed with this output: asks whether to run it again with what the sandbox seems to have
    /// refused. `None` when there is nothing to offer, nobody to ask, or the answer is no.
    pub fn widen(
        &mut self,
        caller: &mut Caller,
        permit: &Permit,
        line: &str,
        folder: &Path,
        output: &str,
    ) -> Result<Option<Permit>, Failure> {
        // --yes promises no questions, and it does not open the sandbox.
        let may_ask = caller.frontend.can_ask() && !self.settings.yes && !self.is_read_only();
        let (true, Some(sandbox)) = (may_ask, &permit.sandbox) else { return Ok(None) };
        let Some(right) = self.refused_right(permit, sandbox, output, folder) else { return Ok(None) };
        // The user may think for long, and save files meanwhile.
        self.end_call(caller);
        let (offer, always) = match &right {
            Right::WritingIn(place) => {
                let name = place.display();
                let offer =
                    format!("a write. Run it again and let it write in {name}? Undo does not cover that.");
                (offer, Some(format!("writing in {name}")))
            }
            Right::Guarded => {
                let names = self.names(&permit.guarded);
                let offer =
                    format!("a write. Run it again and let it change {names}? That cannot be undone.");
                (offer, Some(format!("commands that could change {names}")))
            }
            Right::Outside => {
                let network = if self.settings.offline { "" } else { " with the network," };
                let rights = "read your logins and reach other processes";
                (format!("it something. Run it again{network} and let it {rights}?"), None)
            }
        };
        let answer = ask(caller, &format!("{line}\nThe sandbox refused {offer}"), &[], always.as_deref());
        let is_lasting = match answer {
            Err(Failure::Declined(reason)) if reason.is_empty() => return Ok(None),
            Err(Failure::Declined(reason)) => {
                return Err(format!("{output}\nThe user refuses it more rights, and says: {reason}").into());
            }
            Err(Failure::Unattended) => return Ok(None),
            answer => answer? == Consent::Always,
        };
        let mut coverage = self.checkpoint(caller)?;
        // What the user has let this command change stays open to it.
        if right == Right::Guarded && is_lasting {
            self.grants.uncovered.append(&mut coverage.uncovered);
        }
        if right == Right::Guarded || permit.guarded.is_empty() {
            coverage.uncovered.clear();
            self.note_gap(&coverage)?;
        }
        let basis =
            if right == Right::Outside { Basis::Answer } else { permit.basis.unwrap_or(Basis::AutoMode) };
        let (mut wider, mut writable) = (self.permit(line, basis, &coverage, None), sandbox.writable.clone());
        if let Right::WritingIn(place) = right {
            // A rule needs its place to exist.
            if !place.exists() {
                std::fs::create_dir(&place)
                    .map_err(|error| format!("Cannot make {}: {error}.", place.display()))?;
            }
            writable.push(place.clone());
            self.settings.allow_write.extend(is_lasting.then_some(place));
        }
        if let Some(widened) = &mut wider.sandbox {
            widened.writable.extend(writable);
        }
        Ok(Some(wider))
    }

    fn refused_right(
        &self,
        permit: &Permit,
        sandbox: &Sandbox,
        output: &str,
        folder: &Path,
    ) -> Option<Right> {
        // A command that only reads gets no more. For a rename no right would help, and `explain` names the cause.
        if sandbox.writable.is_empty() || is_refused_rename(output) {
            None
        } else if permit.has_hit_login(output) {
            Some(Right::Outside)
        } else if let Some(place) = self.denied_place(output, folder, sandbox) {
            Some(Right::WritingIn(place))
        } else if permit.has_hit_guard(output) {
            Some(Right::Guarded)
        } else {
            let is_refused = shows(output, WRITE_REFUSALS) || shows(output, NETWORK_REFUSALS);
            (is_refused && !sandbox.other_processes).then_some(Right::Outside)
        }
    }

    /// The narrowest file or folder that would let the refused write through. Never one that holds the home
    /// folder, the project or rsagent's own files.
    fn denied_place(&self, output: &str, folder: &Path, sandbox: &Sandbox) -> Option<PathBuf> {
        let home = os::fs::resolved_home();
        let own = self.settings.protected.iter().chain(&self.recorder.all_projects);
        let closed: Vec<_> = own.chain(&home).chain([&self.settings.root]).collect();
        let is_narrow = |place: &Path| {
            !self.is_protected(place)
                && !closed.iter().any(|closed| closed.starts_with(place))
                && !place.starts_with("/dev")
        };
        for line in output.lines().filter(|line| is_refused_write(line)) {
            let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
            let bare = line.split([' ', ':', ',', '(', ')', '\'', '"']).rev();
            // A line often starts with the program's own path, and a copy names its source first.
            let names = quoted.collect::<Vec<_>>().into_iter().rev().chain(bare);
            for name in names.filter(|name| name.starts_with('/') || name.starts_with("../")) {
                let Ok(path) = os::fs::resolve(&folder.join(name)) else { continue };
                if sandbox.writable.iter().any(|open| path.starts_with(open))
                    || os::process::find_program(name).is_some()
                {
                    continue;
                }
                let existing = path.ancestors().skip(1).find(|above| above.is_dir())?;
                let first_beneath = existing.join(path.strip_prefix(existing).ok()?.iter().next()?);
                let may_be_made =
                    first_beneath != path || path.exists() || shows(line, &["mkdir", "director"]);
                let places = [Some(existing.to_owned()), may_be_made.then_some(first_beneath)];
                return places.into_iter().flatten().find(|place| is_narrow(place));
            }
        }
        None
    }
}
