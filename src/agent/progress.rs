//! What has happened in the current task: its calls, its changes, and the signs of a loop.

use std::fmt::Display;

use serde_json::Value;

use super::recording::Effects;
use crate::checks::{self, Evidence, Standing};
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

pub enum Verdict {
    GoOn,
    /// Go on, after saying this to the model.
    Tell(String),
    /// The task ends with this answer.
    Accept(String),
    /// The task ends unfinished, for this reason.
    GiveUp(String),
}

#[derive(Default)]
pub struct Progress {
    pub work_done: Vec<Work>,
    /// Something ran or was refused whose effect on files we cannot see.
    has_unseen_effects: bool,
    /// The calls since anything last changed.
    repeats: Vec<Repeat>,
    /// The fingerprints of the calls that changed files.
    changes: Vec<u64>,
    /// That of the latest call, if it is one of those.
    last_change: Option<u64>,
    fruitless_replies: usize,
    /// The model has been told that no file changed, though its answer said so.
    pub doubted: bool,
    /// What the solver saw. A strong model's evidence is `latest_check`.
    pub evidence: Option<Evidence>,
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
    /// A change sent twice in a row is a stutter, and running it again could double an appended text.
    pub fn refusal(&self, call: &ToolCall) -> Option<String> {
        (self.last_change == Some(fingerprint(call)))
            .then(|| "this change is already made. Go on to the next step, or answer.".into())
    }

    /// Gives a warning for the model when the call is a repeat.
    pub fn note_call(
        &mut self,
        call: &ToolCall,
        entry: Option<&Entry>,
        result: &Message,
        effects: &Effects,
    ) -> Option<String> {
        self.note_check(effects, &result.text);
        let was_refused = !matches!(result.ending, Ending::Succeeded | Ending::Failed);
        let acts_unseen =
            entry.is_some_and(|entry| matches!(entry.effect, Effect::RunsProgram | Effect::ActsOutside));
        self.has_unseen_effects |= was_refused || acts_unseen || effects.command.is_some();
        self.fruitless_replies = 0;
        self.cut_answer.clear();
        self.work_done.push(entry.map_or(Work::General, |entry| entry.work));
        let result = text::stable_hash(result.text.as_bytes());
        let count = self.count_repeats(fingerprint(call), result, effects.changed_a_file);
        let advice = "Do not repeat it: do something else, or answer.";
        (count >= REPEATS_TO_WARN).then(|| format!("You have made this same call {count} times. {advice}"))
    }

    /// How often the call has now been made since anything last changed.
    fn count_repeats(&mut self, call: u64, result: u64, changed_a_file: bool) -> usize {
        let stuttered = self.last_change == Some(call);
        self.last_change = (changed_a_file || stuttered).then_some(call);
        // After a new change, running the same test again is no repeat.
        if changed_a_file && !self.changes.contains(&call) {
            self.changes.push(call);
            self.repeats.clear();
        }
        // A result that differs from the last time shows that something has changed, though we did not see it.
        if !stuttered && self.repeats.iter().any(|repeat| repeat.call == call && repeat.result != result) {
            self.repeats.clear();
        }
        if let Some(repeat) = self.repeats.iter_mut().find(|repeat| repeat.call == call) {
            repeat.count += 1;
            return repeat.count;
        }
        self.repeats.push(Repeat { call, result, count: 1 });
        1
    }

    pub fn check_for_a_loop(&self) -> Verdict {
        if self.repeats.iter().all(|repeat| repeat.count < REPEATS_TO_STOP) {
            return Verdict::GoOn;
        }
        Verdict::GiveUp(format!(
            "stopped a loop: the model made the same call {REPEATS_TO_STOP} times; reword the task or split it up"
        ))
    }

    /// Tells the model, unless it has had its chances.
    pub fn again(&mut self, note: &str, problem: &str) -> Verdict {
        self.fruitless_replies += 1;
        match self.fruitless_replies {
            MAX_FRUITLESS_REPLIES.. => Verdict::GiveUp(problem.into()),
            _ => Verdict::Tell(note.into()),
        }
    }

    /// Keeps `latest_check` up to date after a call.
    pub fn note_check(&mut self, effects: &Effects, output: &str) {
        if effects.changed_a_file {
            self.latest_check = None;
        }
        let Some((line, exit_code)) = &effects.command else { return };
        let command = text::shorten(line.lines().next().unwrap_or_default(), MAX_QUOTED_BYTES);
        let ended = exit_code.map_or("had not ended".into(), |code| format!("exited {code}"));
        let has_tested = self.latest_check.as_ref().is_some_and(|check| check.standing == Standing::Checked);
        let (standing, reason) = if checks::is_test_command(line) {
            // Behind a pipe the status is not the runner's, and its last words are then all that tells.
            let is_own = |line: &&str| line.contains(char::is_alphanumeric) && !line.contains("exit status");
            let last = output.trim_start_matches("Error: ").lines().rfind(is_own);
            let said = last.unwrap_or("no output").trim_matches(['=', ' ']);
            (Standing::Checked, format!("`{command}` {ended} ({})", text::shorten(said, MAX_QUOTED_BYTES)))
        } else if has_tested || effects.changed_a_file {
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
