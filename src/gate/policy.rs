//! The one function that says whether an action is allowed, asked about or refused.

use super::{Effect, Mode, Settings};

/// What keeps an action from reaching further than its effect says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bounds {
    /// A command that is known to only read, in a sandbox with no writes and no network.
    Reading,
    /// A file tool, or a command that can run in the closed sandbox.
    Project,
    /// A command that needs the sandbox's network.
    Network,
    /// A command where there is no sandbox.
    NoSandbox,
    /// A push, the web, a mail, an MCP call, another agent, a file outside the project.
    Beyond,
}

#[derive(Clone, Copy, Debug)]
pub struct Action {
    pub effect: Effect,
    pub bounds: Bounds,
    /// `--deny` or `--deny-path` names it.
    pub is_denied: bool,
    /// An allow rule or an earlier "always" covers it.
    pub has_rule: bool,
    pub touches_secret: bool,
    /// All that it can change is in a checkpoint, or can be put out of its reach.
    pub is_undoable: bool,
}

/// On whose word an action goes ahead. A command's sandbox follows from this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    OnlyReads,
    AutoMode,
    Orchestrator,
    Rule,
    YesFlag,
    /// The user's answer to `Verdict::Ask`.
    Answer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow(Basis),
    Ask,
    /// `--dry-run`.
    Simulate,
    /// With the reason and the next move, for the model.
    Refuse(String),
    /// The same, for what only has to wait until a plan is accepted or a change is asked for.
    Postpone(&'static str),
}

pub const DENIED: &str = "The user's settings deny this, in every mode. Do not try it another way.";

impl Action {
    pub fn new(effect: Effect, bounds: Bounds) -> Self {
        Self { effect, bounds, is_denied: false, has_rule: false, touches_secret: false, is_undoable: true }
    }
}

impl Settings {
    /// Whether the run may write at all, be it to the project or to its own stores.
    pub fn may_write(&self) -> bool {
        !self.read_only && !self.dry_run
    }

    /// The flag or mode that forbids every change, if one does.
    pub(super) fn read_only_cause(&self) -> Option<&'static str> {
        if self.read_only {
            Some("--read-only")
        } else if self.mode == Mode::Plan {
            Some("plan mode")
        } else {
            self.only_answers.then_some("a question")
        }
    }
}

/// What a flag forbids for the whole run. Tools with such an effect are not offered.
pub fn forbidden(effect: Effect, settings: &Settings) -> Option<&'static str> {
    match effect {
        Effect::ChangesFiles | Effect::ActsOutside if settings.read_only => {
            Some("--read-only is on, so nothing may be changed. Describe the change instead.")
        }
        Effect::UsesNetwork | Effect::ActsOutside if settings.offline => {
            Some("--offline is on, so nothing may leave this machine. Work with the local files.")
        }
        _ => None,
    }
}

pub fn decide(action: &Action, settings: &Settings) -> Verdict {
    let Action { effect, bounds, is_denied, has_rule, touches_secret, is_undoable } = *action;
    if is_denied {
        return Verdict::Refuse(DENIED.into());
    }
    if let Some(reason) = forbidden(effect, settings) {
        return Verdict::Refuse(reason.into());
    }
    let needs_sandbox = settings.read_only_cause().or(settings.offline.then_some("--offline"));
    if let (Some(cause), Bounds::NoSandbox) = (needs_sandbox, bounds) {
        return Verdict::Refuse(format!(
            "No command can run: {cause} needs the sandbox, which is off. Use the file tools."
        ));
    }
    let only_looks = matches!(effect, Effect::Reads | Effect::UsesNetwork);
    // While nothing may change, the sandbox takes away a command's right to write.
    let is_disarmed = effect == Effect::RunsProgram && bounds != Bounds::Beyond;
    if !only_looks && !is_disarmed && settings.mode == Mode::Plan {
        return Verdict::Postpone(
            "Plan mode is on, so nothing may be changed yet. Put this step in your plan, and answer with the plan.",
        );
    }
    if !only_looks && !is_disarmed && settings.only_answers {
        return Verdict::Postpone("The user only asked a question, so nothing may be changed. Answer it.");
    }
    if bounds == Bounds::Reading {
        return Verdict::Allow(Basis::OnlyReads);
    }
    if settings.dry_run && !only_looks {
        return Verdict::Simulate;
    }
    // A sandbox keeps a command from what undo does not cover. Without one, nothing does.
    let is_reckless = !is_undoable && bounds == Bounds::NoSandbox;
    if settings.yes && is_reckless {
        return Verdict::Refuse("No command can run: undo does not cover all of this project, and there is no sandbox to protect the rest. The user can pass --no-undo.".into());
    }
    if settings.yes {
        return Verdict::Allow(Basis::YesFlag);
    }
    if has_rule && !is_reckless {
        return Verdict::Allow(Basis::Rule);
    }
    let shows_secret = touches_secret && effect != Effect::ChangesFiles;
    if settings.workspace_consent && matches!(bounds, Bounds::Project | Bounds::Network) && !shows_secret {
        return Verdict::Allow(Basis::Orchestrator);
    }
    let is_auto = settings.mode == Mode::Auto && !settings.read_only;
    if is_auto && bounds == Bounds::Project && is_undoable && !touches_secret {
        return Verdict::Allow(Basis::AutoMode);
    }
    Verdict::Ask
}

#[cfg(test)]
mod tests {
    use super::Bounds::{Beyond, Network, NoSandbox, Project, Reading};
    use super::Effect::{ActsOutside, ChangesFiles, Reads, RunsProgram, UsesNetwork};
    use super::*;

    #[test]
    fn the_whole_policy_at_a_glance() {
        let usual = Settings::default;
        let columns = [
            usual(),
            Settings { mode: Mode::Auto, ..usual() },
            Settings { mode: Mode::Plan, ..usual() },
            Settings { yes: true, ..usual() },
            Settings { workspace_consent: true, ..usual() },
            Settings { yes: true, read_only: true, ..usual() },
            Settings { yes: true, offline: true, ..usual() },
            Settings { yes: true, dry_run: true, ..usual() },
            Settings { yes: true, only_answers: true, ..usual() },
        ];
        let (new, edit, command) =
            (Action::new, Action::new(ChangesFiles, Project), Action::new(RunsProgram, Project));
        let bare = new(RunsProgram, NoSandbox);
        #[rustfmt::skip]
        let rows = [
            //                                                                             --yes, with
            //                                                 ask  auto plan yes  oacp r-o  offl dry  question
            (new(RunsProgram, Reading),                       "run  run  run  run  run  run  run  run  run"),
            (new(Reads, Beyond),                              "ask  ask  ask  run  ask  run  run  run  run"),
            (edit,                                            "ask  run  no   run  run  no   run  sim  no"),
            (Action { has_rule: true, ..edit },               "run  run  no   run  run  no   run  sim  no"),
            (Action { touches_secret: true, ..edit },         "ask  ask  no   run  run  no   run  sim  no"),
            (Action { is_undoable: false, ..edit },           "ask  ask  no   run  run  no   run  sim  no"),
            (command,                                         "ask  run  ask  run  run  run  run  sim  run"),
            (Action { has_rule: true, ..command },            "run  run  run  run  run  run  run  sim  run"),
            (Action { touches_secret: true, ..command },      "ask  ask  ask  run  ask  run  run  sim  run"),
            (Action { is_undoable: false, ..command },        "ask  ask  ask  run  run  run  run  sim  run"),
            (Action { is_denied: true, has_rule: true, ..command }, "no no no no   no   no   no   no   no"),
            (new(RunsProgram, Network),                       "ask  ask  ask  run  run  run  run  sim  run"),
            (bare,                                            "ask  ask  no   run  ask  no   no   sim  no"),
            (Action { has_rule: true, ..bare },               "run  run  no   run  run  no   no   sim  no"),
            (Action { has_rule: true, is_undoable: false, ..bare }, "ask ask no no ask  no   no   sim  no"),
            (new(ChangesFiles, Beyond),                       "ask  ask  no   run  ask  no   run  sim  no"),
            (new(RunsProgram, Beyond),                        "ask  ask  no   run  ask  run  run  sim  no"),
            (new(UsesNetwork, Beyond),                        "ask  ask  ask  run  ask  run  no   run  run"),
            (new(ActsOutside, Beyond),                        "ask  ask  no   run  ask  no   no   sim  no"),
        ];
        for (action, expected) in rows {
            let word = |settings: &Settings| match decide(&action, settings) {
                Verdict::Allow(_) => "run",
                Verdict::Ask => "ask",
                Verdict::Simulate => "sim",
                Verdict::Refuse(_) | Verdict::Postpone(_) => "no",
            };
            assert_eq!(
                columns.iter().map(word).collect::<Vec<_>>(),
                expected.split_whitespace().collect::<Vec<_>>(),
                "{action:?}"
            );
        }
    }
}
