//! Reads a command line for the policy, asks where that says so, and gives the permit.

mod denial;
mod filter;
pub(super) mod forms;
pub(super) mod git;
pub(super) mod reading;
pub(super) mod rules;
pub(super) mod shown;
pub mod syntax;

use std::path::{Path, PathBuf};

use super::permit::can_guard;
use super::policy::{Action, Basis, Bounds};
use super::undo::Coverage;
use super::{Caller, Effect, Failure, Gate, Permit, ask, with_gap};
use crate::event::{Consent, Event};
use crate::os::{self, sandbox};
use crate::text::words::is_among;
use forms::Match;
use git::GitUse;
use reading::Reading;
use syntax::{Dialect, Invocation, Joint, Script, Segment, Word, texts};

/// Linux takes no longer argument.
const MAX_LINE_BYTES: usize = 128_000;

/// A command line, and where it will run.
pub struct Request<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    /// It is meant for a lasting shell, whose sandbox cannot be narrowed for one command.
    pub in_terminal: bool,
    /// That shell is running, with a permit that `is_open`.
    pub shell_is_open: bool,
}

/// One simple command of a line, as it is judged.
struct Part {
    /// Without `rules::essence`'s prefixes, and without git's `-C` into the project.
    words: Vec<Word>,
    folder: PathBuf,
    /// Whether a rule covers it, with or without that `-C`.
    has_rule: bool,
    reading: Reading,
}

/// A command as the policy and the user see it.
struct Proposal<'a> {
    line: &'a str,
    summary: String,
    action: Action,
    /// The rules that "always" would add, if any can cover it.
    suggested: Option<Vec<String>>,
    /// The copy of the project in which it runs, if it does not run in the project.
    scratch: Option<&'a Path>,
}

impl Gate {
    /// Filters a shell command, asks unless it only reads or a rule covers it, and gives its sandbox.
    pub fn command(&mut self, caller: &mut Caller, request: &Request) -> Result<Permit, Failure> {
        let (proposal, reader) = self.examine(caller, request)?;
        if let Some(permit) = reader {
            self.judge_action(&Action { bounds: Bounds::Reading, ..proposal.action }, request.line)?;
            return Ok(permit);
        }
        self.approve(caller, proposal)
    }

    /// Leave to run `line`, any number of times, in a copy of the project at `scratch`. It needs the consent that any
    /// command does, with `about` in the question, but cannot write in the project.
    pub fn trial(
        &mut self,
        caller: &mut Caller,
        line: &str,
        about: &str,
        scratch: &Path,
    ) -> Result<Permit, Failure> {
        let scratch = super::paths::resolve("the scratch folder", scratch)?;
        let root = self.settings.root.clone();
        let request = Request { line, folder: &root, in_terminal: false, shell_is_open: false };
        let (proposal, _) = self.examine(caller, &request)?;
        let summary = format!("{line}\nin a scratch copy of the project\n{about}").trim_end().into();
        self.approve(caller, Proposal { summary, scratch: Some(&scratch), ..proposal })
    }

    /// What the line would do, and a permit for it if it only reads.
    fn examine<'a>(
        &self,
        caller: &mut Caller,
        request: &Request<'a>,
    ) -> Result<(Proposal<'a>, Option<Permit>), Failure> {
        let Request { line, folder, in_terminal, shell_is_open } = *request;
        let (script, invocations) = parse(line)?;
        let is_sandboxed = self.check_sandbox(caller);
        if let Some(reason) = self.refusal(&invocations, Dialect::NATIVE, folder, is_sandboxed) {
            return Err(Failure::Blocked(format!(
                "Blocked by the command filter: {reason}. Find another way."
            )));
        }
        let (start, segments) = self.past_leading_cd(&script.segments, folder);
        let parts: Vec<_> = segments.iter().map(|segment| self.part(segment, &start)).collect();
        let has_tool_rule = self.has_grant(caller.tool, caller.tool);
        let is_covered = has_tool_rule || self.settings.yes;
        let touches_secret = parts.iter().any(|part| part.reading == Reading::MaybeSecret)
            || !is_covered && self.may_show_secret(&invocations, folder, is_sandboxed);
        let is_understood = script.is_plain && !touches_secret;
        let trusts_readers = is_sandboxed && self.is_inside(&start);
        // In a terminal, only its own shell knows its functions and can change its folder.
        let needs_terminal =
            in_terminal && (is_covered && !self.settings.dry_run || segments.len() < script.segments.len());
        let may_be_reader = is_understood && trusts_readers && !needs_terminal;
        let reader = if may_be_reader { self.reader_of(line, &parts) } else { None };
        let unapproved = is_understood.then(|| self.unapproved(&parts, trusts_readers));
        let pushes = invocations
            .iter()
            .any(|command| command.program == "git" && GitUse::of(&command.arguments).pushes());
        let bounds = match (is_sandboxed, pushes, shell_is_open) {
            (false, ..) => Bounds::NoSandbox,
            (true, true, _) => Bounds::Beyond,
            (true, false, true) => Bounds::Network,
            (true, false, false) => Bounds::Project,
        };
        let action = Action {
            is_denied: self.denies(&invocations, folder),
            has_rule: has_tool_rule || unapproved.as_ref().is_some_and(Vec::is_empty),
            touches_secret,
            // A push to a remote on this disk needs no network, so --offline allows it.
            ..Action::new(if pushes { Effect::ChangesFiles } else { Effect::RunsProgram }, bounds)
        };
        let suggested = unapproved
            .and_then(|parts| parts.iter().map(|part| rules::suggest(&part.words, &part.folder)).collect());
        let summary = if folder == self.settings.root {
            line.into()
        } else {
            format!("{line}\nin {}", self.shown(folder))
        };
        Ok((Proposal { line, summary, action, suggested, scratch: None }, reader))
    }

    /// Takes the checkpoint, asks if the policy says so, and gives the permit.
    fn approve(&mut self, caller: &mut Caller, proposal: Proposal) -> Result<Permit, Failure> {
        let Proposal { line, summary, mut action, suggested, scratch } = proposal;
        // What is refused anyway needs no checkpoint.
        let if_undoable = self.judge_action(&action, &summary)?;
        let writes_project = !self.is_read_only() && scratch.is_none();
        let mut coverage = if writes_project { self.checkpoint(caller)? } else { Coverage::default() };
        // With --no-undo nothing is uncovered: the user has taken that risk.
        action.is_undoable = coverage.uncovered.is_empty() || self.is_sandboxed() && can_guard(&coverage);
        let unasked = self.judge_action(&action, &summary)?;
        if unasked.is_none() {
            let gap = if action.is_undoable { None } else { self.gap_in(&coverage) };
            self.pause_watch();
            let question = with_gap(&summary, gap);
            if if_undoable.is_some() {
                // It would run unasked, but for what undo does not cover.
                let always = format!("commands that could change {}", self.names(&coverage.uncovered));
                if ask(caller, &question, &[], Some(&always))? == Consent::Always {
                    self.grants.uncovered.extend_from_slice(&coverage.uncovered);
                }
            } else {
                let always =
                    suggested.as_ref().map(|rules| format!("commands starting `{}`", rules.join("` or `")));
                if ask(caller, &question, &[], always.as_deref())? == Consent::Always {
                    self.grants.commands.extend(suggested.into_iter().flatten());
                }
            }
            if writes_project {
                coverage = self.checkpoint(caller)?;
            }
            if !action.is_undoable {
                coverage.uncovered.clear();
            }
        }
        if coverage.uncovered.is_empty() {
            self.note_gap(&coverage)?;
        } else if !action.is_undoable {
            self.warn_of_guard(caller, &coverage);
        }
        // A yes to the risk alone gives an auto command no network.
        let basis = unasked.or(if_undoable).unwrap_or(Basis::Answer);
        Ok(self.permit(line, basis, &coverage, scratch))
    }

    /// Leave to read the repository at `folder` with git. It asks only where there is no sandbox.
    pub fn git_reader(&mut self, caller: &mut Caller, line: &str, folder: &Path) -> Result<Permit, Failure> {
        let is_sandboxed = self.check_sandbox(caller);
        let mut permit = if is_sandboxed { self.reading_permit() } else { Permit::default() };
        let is_disarmed = self.is_installed("git") && permit.disarm_git(folder).is_some();
        let mut proposal = self.git_proposal(caller.tool, Effect::RunsProgram, line, line)?;
        if is_sandboxed && is_disarmed {
            self.judge_action(&Action { bounds: Bounds::Reading, ..proposal.action }, line)?;
        } else {
            // The repository's configuration could name any program.
            proposal.action.bounds = if is_sandboxed { Bounds::Network } else { Bounds::NoSandbox };
            permit.withheld = self.approve(caller, proposal)?.withheld;
        }
        Ok(permit)
    }

    /// Leave for a tool to run git in a way that changes something. The rules for commands apply to `line`.
    pub fn git_writer(
        &mut self,
        caller: &mut Caller,
        effect: Effect,
        line: &str,
        summary: &str,
    ) -> Result<Permit, Failure> {
        let mut proposal = self.git_proposal(caller.tool, effect, line, summary)?;
        if !self.check_sandbox(caller) {
            proposal.action.bounds = Bounds::NoSandbox;
        } else if effect == Effect::ActsOutside {
            proposal.action.bounds = Bounds::Beyond;
        } else if line.starts_with("git fetch") {
            proposal.action.bounds = Bounds::Network;
        }
        self.approve(caller, proposal)
    }

    fn git_proposal<'a>(
        &self,
        tool: &str,
        effect: Effect,
        line: &'a str,
        summary: &str,
    ) -> Result<Proposal<'a>, Failure> {
        let (script, invocations) = parse(line)?;
        let root = &self.settings.root;
        let unapproved: Vec<_> =
            script.segments.iter().filter(|segment| !self.has_rule(&segment.words, root)).collect();
        let action = Action {
            is_denied: self.denies(&invocations, root),
            has_rule: self.has_grant(tool, tool) || script.is_plain && unapproved.is_empty(),
            ..Action::new(effect, Bounds::Project)
        };
        let suggested = unapproved.iter().map(|segment| rules::suggest(&segment.words, root)).collect();
        Ok(Proposal { line, summary: summary.into(), action, suggested, scratch: None })
    }

    fn has_rule(&self, words: &[Word], folder: &Path) -> bool {
        let mut allowed = self.settings.allow_commands.iter().chain(&self.grants.commands);
        allowed.any(|rule| rules::covers(rule, words, folder))
    }

    /// Whether a deny rule names one of the commands, or a path that one is given.
    fn denies(&self, commands: &[Invocation], folder: &Path) -> bool {
        let is_denied_path = |word: &Word| {
            let path = reading::from_folder(folder, word.text.rsplit(['=', ':']).next().unwrap_or_default());
            path.exists() && os::fs::resolve(&path).is_ok_and(|path| self.is_denied(&path))
        };
        commands.iter().any(|command| {
            let mut named = command.arguments.iter().chain(&command.inputs);
            let is_written = |file: &Word| {
                self.is_denied(&os::fs::resolve_lexically(&reading::from_folder(folder, &file.text)))
            };
            self.settings.deny_commands.iter().any(|rule| rules::denies(rule, command))
                || !self.settings.deny_paths.is_empty()
                    && (named.any(is_denied_path) || command.redirections.iter().any(is_written))
        })
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        !self.settings.no_sandbox && self.sandbox.get_or_init(sandbox::availability).is_ok()
    }

    /// `is_sandboxed`, with a warning the first time that this system turns out to have none.
    fn check_sandbox(&self, caller: &mut Caller) -> bool {
        let (is_news, is_sandboxed) = (self.sandbox.get().is_none(), self.is_sandboxed());
        if is_news && let Some(Err(reason)) = self.sandbox.get() {
            caller.frontend.show(Event::Warning(&format!(
                "Commands run without a sandbox, so each one needs consent: {reason}."
            )));
        }
        is_sandboxed
    }

    /// The folder that `cd FOLDER &&` leads to inside the project, and the commands that follow.
    fn past_leading_cd<'a>(&self, mut segments: &'a [Segment], folder: &Path) -> (PathBuf, &'a [Segment]) {
        let mut folder = folder.to_owned();
        while let [first, rest @ ..] = segments
            && let ["cd", target] = texts(&first.words)[..]
            && first.joint == Joint::And
            // The shell's `..` undoes a link instead of following it.
            && !(target.contains("..") || target.starts_with('-') || first.words[1].is_wild)
            && folder.join(target).join(".").is_dir()
            && self.is_inside(&folder.join(target))
        {
            folder.push(target);
            segments = rest;
        }
        (folder, segments)
    }

    fn part(&self, segment: &Segment, start: &Path) -> Part {
        let written = rules::essence(&segment.words);
        let (mut words, mut folder) = (written.to_vec(), start.to_owned());
        if let ["git", "-C", target, _, ..] = texts(written)[..]
            && !words[2].is_wild
            && self.is_inside(&folder.join(target))
        {
            folder.push(target);
            words.drain(1..3);
        }
        // The project could have supplied `timeout` too.
        let prefixes = &segment.words[..segment.words.len() - written.len()];
        let is_installed = prefixes.iter().all(|word| self.is_installed(&word.text));
        let least = if is_installed { Reading::Harmless } else { Reading::Unknown };
        let has_rule = self.has_rule(&words, &folder) || self.has_rule(written, start);
        Part { reading: self.judge(&words, &folder).max(least), words, folder, has_rule }
    }

    /// The commands of a plain line that neither a rule covers nor merely read, as `tail` does after a pipe.
    fn unapproved<'a>(&self, parts: &'a [Part], trusts_readers: bool) -> Vec<&'a Part> {
        let runs =
            |part: &Part, programs| part.words.first().is_some_and(|word| is_among(&word.text, programs));
        let is_judged_here = trusts_readers && !parts.iter().any(|part| runs(part, "cd pushd"));
        // git is disarmed only when the whole line reads.
        let only_reads =
            |part: &Part| is_judged_here && part.reading == Reading::Harmless && !runs(part, "git");
        let unapproved: Vec<_> = parts.iter().filter(|part| !only_reads(part) && !part.has_rule).collect();
        // With no rule at work, readers would be running unasked with the right to write.
        if unapproved.is_empty() && !parts.iter().any(|part| part.has_rule) {
            parts.iter().collect()
        } else {
            unapproved
        }
    }

    /// A permit with no writes and no network, if every command only reads.
    fn reader_of(&self, line: &str, parts: &[Part]) -> Option<Permit> {
        if parts.iter().any(|part| part.reading != Reading::Harmless) {
            return None;
        }
        let (mut permit, mut line) = (self.reading_permit(), line.to_owned());
        // From the end, so that each insertion leaves the earlier positions true.
        for part in parts.iter().rev().filter(|part| part.words[0].text == "git") {
            permit.disarm_git(&part.folder)?;
            let Match::Listed(usage) = forms::recognise(&texts(&part.words)) else { return None };
            let subcommand = &part.words[usage.name_length - 1];
            for flag in git::disarming_flags(&subcommand.text) {
                line.insert_str(subcommand.end, &format!(" {flag}"));
            }
        }
        permit.reading_line = Some(line);
        Some(permit)
    }
}

fn parse(line: &str) -> Result<(Script, Vec<Invocation>), Failure> {
    if line.len() > MAX_LINE_BYTES || line.contains('\0') {
        return Err(format!(
            "A command has at most {MAX_LINE_BYTES} bytes, and no NUL. Write a script and run that."
        )
        .into());
    }
    match syntax::parse(line, Dialect::NATIVE).zip(syntax::invocations(line, Dialect::NATIVE)) {
        None => {
            Err(format!("The command nests more than {} levels deep. Simplify it.", syntax::MAX_DEPTH).into())
        }
        Some((script, _)) if script.segments.is_empty() => {
            Err("The command is empty. Give one, such as ls.".into())
        }
        Some(parsed) => Ok(parsed),
    }
}
