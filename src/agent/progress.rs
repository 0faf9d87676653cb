//! What has happened in the current task: its calls, its changes, and the signs of a loop.

use std::fmt::Display;

use serde_json::Value;

use super::{Conversation, Stop, Task, Workspace};
use crate::checks::{self, Evidence, Standing};
use crate::event::{Approval, Consent, Event, FileAction, Frontend};
use crate::gate::Effect;
use crate::message::{Ending, Message, ToolCall, Work};
use crate::text;
use crate::tools::Entry;

/// The same call, with the same result and no change in between, is warned about from the first count on and ends the
/// task at the second.
const REPEATS_TO_WARN: usize = 2;
const REPEATS_TO_STOP: usize = 5;
/// Replies in a row without a call that are empty, cut off or fail `--verify`.
const MAX_FRUITLESS_REPLIES: usize = 3;
const MAX_QUOTED_BYTES: usize = 100;

/// All that one task works on.
pub struct Job<'a> {
    pub workspace: &'a mut Workspace,
    pub conversation: &'a mut Conversation,
    pub progress: &'a mut Progress,
    pub frontend: &'a mut dyn Frontend,
}

impl Job<'_> {
    /// Picks the model, and shows the reason when there was a choice.
    pub fn route(&mut self, task: Option<&Task>) -> Result<(), String> {
        if let Some(notice) = self.workspace.route(self.conversation, task, self.frontend)? {
            self.frontend.show(Event::Notice(&notice));
        }
        Ok(())
    }
}

pub enum Verdict {
    GoOn,
    /// Go on, after saying this to the model.
    Tell(String),
    Stop(Stop),
}

#[derive(Default)]
pub struct Progress {
    pub lacked_consent: bool,
    pub work_done: Vec<Work>,
    /// What the running call's file tool has written.
    pub edited: Vec<String>,
    /// Something ran or was refused whose effect on files we cannot see.
    has_unseen_effects: bool,
    /// A call was declined or only simulated, so work may rightly be left.
    pub was_refused: bool,
    /// The calls since anything last changed.
    repeats: Vec<Repeat>,
    /// The hashes of the calls that changed files; the last one is set while no other call followed.
    changes: Vec<u64>,
    last_change: Option<u64>,
    call_changed_a_file: bool,
    fruitless_replies: usize,
    pub doubted: bool,
    /// What the solver saw. A strong model's evidence is `latest_check`.
    pub evidence: Option<Evidence>,
    /// The running call's command, and how it ended.
    command: Option<(String, Option<i32>)>,
    /// The latest test run since the last edit, or else the latest command.
    pub latest_check: Option<Evidence>,
    /// The start of an answer that the output limit cut.
    pub cut_answer: String,
}

struct Repeat {
    call: u64,
    result: u64,
    count: usize,
}

fn fingerprint(call: &ToolCall) -> u64 {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let hash = |name: &str, value: &dyn Display| text::stable_hash(format!("{name} {value}").as_bytes());
    // The arguments' order makes no difference.
    let fields = arguments.as_object().into_iter().flatten();
    let fault = call.fault.as_deref().unwrap_or_default();
    fields.fold(hash(&call.name, &fault), |all, (name, value)| all ^ hash(name, value))
}

impl Progress {
    pub fn observe(&mut self, event: Event) {
        match event {
            Event::FileChanged { path, action, diff, .. } => {
                self.call_changed_a_file = true;
                self.edited.extend((diff.is_some() && action != FileAction::Deleted).then(|| path.into()));
            }
            Event::CommandRun { command, exit_code } => {
                self.has_unseen_effects = true;
                self.command = Some((command.into(), exit_code));
            }
            _ => {}
        }
    }

    /// A change sent twice in a row is a stutter, and running it again could double an appended text.
    pub fn refusal(&self, call: &ToolCall) -> Option<String> {
        (self.last_change == Some(fingerprint(call)))
            .then(|| "this change is already made. Go on to the next step, or answer.".into())
    }

    /// Counts the call, and gives a warning when it is a repeat.
    pub fn note_call(&mut self, call: &ToolCall, entry: Option<&Entry>, result: &Message) -> Option<String> {
        let (hash, ending) = (fingerprint(call), result.ending);
        self.note_check(&result.text);
        let result = text::stable_hash(result.text.as_bytes());
        let changed = std::mem::take(&mut self.call_changed_a_file);
        let stuttered = self.last_change == Some(hash);
        if changed && !self.changes.contains(&hash) {
            // After a new change, running the same test again is no repeat.
            self.changes.push(hash);
            self.repeats.clear();
        }
        self.last_change = (changed || stuttered).then_some(hash);
        self.lacked_consent |= ending == Ending::Unattended;
        self.was_refused |= !matches!(ending, Ending::Succeeded | Ending::Failed);
        self.has_unseen_effects |= self.was_refused
            || entry.is_some_and(|entry| matches!(entry.effect, Effect::RunsProgram | Effect::ActsOutside));
        self.fruitless_replies = 0;
        self.cut_answer.clear();
        self.work_done.push(entry.map_or(Work::General, |entry| entry.work));
        // A result that differs from the last time shows that something has changed, though we did not see it.
        if !stuttered && self.repeats.iter().any(|repeat| repeat.call == hash && repeat.result != result) {
            self.repeats.clear();
        }
        let index = self.repeats.iter().position(|repeat| repeat.call == hash).unwrap_or_else(|| {
            self.repeats.push(Repeat { call: hash, result, count: 0 });
            self.repeats.len() - 1
        });
        self.repeats[index].count += 1;
        let count = self.repeats[index].count;
        let advice = "Do not repeat it: do something else, or answer.";
        (count >= REPEATS_TO_WARN).then(|| format!("You have made this same call {count} times. {advice}"))
    }

    pub fn check_for_a_loop(&self) -> Verdict {
        if self.repeats.iter().all(|repeat| repeat.count < REPEATS_TO_STOP) {
            return Verdict::GoOn;
        }
        Verdict::Stop(Stop::Unfinished(format!(
            "stopped a loop: the model made the same call {REPEATS_TO_STOP} times; reword the task or split it up"
        )))
    }

    /// Tells the model, unless it has had its chances.
    pub fn again(&mut self, note: &str, problem: &str) -> Verdict {
        self.fruitless_replies += 1;
        match self.fruitless_replies {
            MAX_FRUITLESS_REPLIES.. => Verdict::Stop(Stop::Unfinished(problem.into())),
            _ => Verdict::Tell(note.into()),
        }
    }

    fn note_check(&mut self, output: &str) {
        if self.call_changed_a_file {
            self.latest_check = None;
        }
        let Some((line, exit_code)) = self.command.take() else { return };
        let command = text::shorten(line.lines().next().unwrap_or_default(), MAX_QUOTED_BYTES);
        let ended = exit_code.map_or("had not ended".into(), |code| format!("exited {code}"));
        let has_tested = self.latest_check.as_ref().is_some_and(|check| check.standing == Standing::Checked);
        let (standing, reason) = if checks::is_test_command(&line) {
            // Behind a pipe the status is not the runner's, and its last words are then all that tells.
            let is_own = |line: &&str| line.contains(char::is_alphanumeric) && !line.contains("exit status");
            let last = output.trim_start_matches("Error: ").lines().rfind(is_own);
            let said = last.unwrap_or("no output").trim_matches(['=', ' ']);
            (Standing::Checked, format!("`{command}` {ended} ({})", text::shorten(said, MAX_QUOTED_BYTES)))
        } else if has_tested || self.call_changed_a_file {
            return;
        } else {
            (Standing::Unchecked, format!("no test ran after the last edit, only `{command}`, which {ended}"))
        };
        self.latest_check = Some(Evidence::new(standing, reason).of_check(&command, "", &ended));
    }

    /// The model's calls have changed no file, as far as we can see.
    pub fn changed_nothing(&self) -> bool {
        self.changes.is_empty() && !self.has_unseen_effects
    }
}

/// Passes a call's events on, and notes what it really did.
pub struct Watcher<'a> {
    pub frontend: &'a mut dyn Frontend,
    pub progress: &'a mut Progress,
}

impl Frontend for Watcher<'_> {
    fn show(&mut self, event: Event) {
        self.progress.observe(event);
        self.frontend.show(event);
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let consent = self.frontend.approve(approval);
        self.progress.lacked_consent |= consent == Consent::NobodyToAsk;
        consent
    }

    fn can_ask(&self) -> bool {
        self.frontend.can_ask()
    }

    fn take_wish_to_keep(&mut self) -> bool {
        self.frontend.take_wish_to_keep()
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.frontend.ask(question)
    }
}
