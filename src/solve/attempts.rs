//! An attempt is a value: a set of edits. Attempts are drawn, tried in the copy and compared, and only the chosen
//! one reaches the user's files.

use std::time::Instant;

use super::excerpt::{self, Excerpt};
use super::goal::{Attempt, Goal, Search, Step, Verdict};
use super::judge::combined;
use super::tries::{self, Manner, Try};
use super::view::Aim;
use super::{Solution, Solver, afresh, judge, line, option};
use crate::checks::{Evidence, Example, Standing};
use crate::code::{self, Edit, Scene, Shown};
use crate::gate::Failure;
use crate::text;

const MAX_UNSEEN_LINES: usize = 2;
/// Tries in a row that bring nothing new, after which more time would not help.
const MAX_IDLE_TRIES: usize = 6;
/// After so many, an attempt that only lacks proof is kept.
const TRIES_FOR_PROOF: usize = 3;
const TRIES_FOR_AGREEMENT: usize = 6;
const UNCHANGED: &str = "That is the code as it already is.";
const TRIED: &str = "That was tried, and does not work.";
const NO_GRAFT: &str = "No part of that makes the example pass.";
const MAX_LESSON_BYTES: usize = 400;
const MAX_REPEATED_REQUEST_BYTES: usize = 300;

/// What the latest try leaves for the next.
enum Outcome {
    Chosen(Attempt),
    /// Some tests are mended, so the search starts again from the next failure.
    Closer,
    Unconfirmed,
    /// What a run showed.
    Fails(String),
    /// The draft, which is empty if it could not be placed, and what is wrong with it.
    Faulty(Vec<Edit>, String),
}

/// A question for code.
struct Asked {
    turn: Try,
    question: String,
    /// The line that the code replaces, if the model has pointed at one.
    line: Option<String>,
    /// The edits on which it builds.
    draft: Vec<Edit>,
}

impl Asked {
    /// The question that follows an objection, which the exchange still holds.
    fn corrected(self, failed: Vec<Edit>, fault: &str) -> Self {
        let (question, draft) = match self.line {
            _ if failed.is_empty() => (format!("{fault}\n\nWrite the changed code."), self.draft),
            Some(_) => (format!("With that, {fault}\n\nWrite again what the line must become."), self.draft),
            None => (format!("With that, {fault}\n\nWrite the code that must change now."), failed),
        };
        Self { question, draft, ..self }
    }
}

/// A reply's edits, or why it has none, and the reply.
type Placed = (Result<Vec<Edit>, String>, String);

impl Solver<'_> {
    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// A small model heeds what it read last, so a short request is said again.
    pub fn brief_request(&self) -> &str {
        if self.request.len() <= MAX_REPEATED_REQUEST_BYTES { &self.request } else { "the request above." }
    }

    /// The code, what is known of it, and what is asked for.
    fn scene(&self, step: &Step, order: &str) -> String {
        let last = format!("{order}, for: {}", self.brief_request());
        // Without the attempt's code, which the model would only write again.
        let lesson = match &*text::clip_middle(&step.lesson, MAX_LESSON_BYTES) {
            "" => String::new(),
            lesson => format!("With an earlier attempt, {lesson}"),
        };
        let parts = [excerpt::show(&step.view), step.briefing.clone(), lesson, last];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// Leads up to a fresh attempt, and gives the question for its code, with the line that this replaces.
    fn lead_up(
        &mut self,
        search: &Search,
        Try { at, manner, is_varied, .. }: Try,
    ) -> Result<(String, Option<String>), Failure> {
        let step = &search.steps[at];
        let order = match &step.target {
            Some(path) if self.current(path).is_none() => format!("Write the whole of {path}"),
            Some(path) => format!("Write only what is new in {path}"),
            None if self.novelty.is_function => {
                format!("Write only the new {}, and nothing else", self.novelty.name)
            }
            None if search.is_mending() && manner == Manner::Plain => {
                "This code has a bug. Write it corrected".into()
            }
            // Told to write only what changes, it leaves the hard part to a comment.
            None if search.aim == Aim::Addition && !step.view[0].name.is_empty() => {
                "Write this function again, with the change".into()
            }
            None => "Write only the code that changes".into(),
        };
        let question = match manner {
            Manner::Plain => self.scene(step, &order),
            Manner::Line => {
                let question = self.scene(step, "Copy the one line that must change");
                if let Some(line) = self.point(&question, &step.view, &search.pointed)? {
                    return Ok((format!("Write only what this line must become: {line}"), Some(line)));
                }
                self.talk.rewind(search.start);
                self.scene(step, &order)
            }
            Manner::Inserted => {
                let step = self.prepare_insertion(step);
                self.scene(&step, option::ORDER)
            }
            Manner::Afresh => match self.without_body(step) {
                Some(head) => self.scene(&head, afresh::ORDER),
                None => self.scene(step, &order),
            },
            Manner::Planned => {
                let is_a_script = step.target.is_some();
                let subject =
                    if is_a_script { "all that the script must do" } else { "what must change in this code" };
                self.plan(&self.scene(step, &format!("Say in one sentence {subject}")), is_varied)?;
                order + "."
            }
        };
        Ok((question, None))
    }

    /// The reply's edits on top of `draft`.
    pub fn place(&self, step: &Step, reply: &str, draft: &[Edit]) -> Result<Vec<Edit>, String> {
        let since_shown: Vec<Edit> =
            draft.iter().map(|edit| Edit { before: self.current(&edit.path), ..edit.clone() }).collect();
        let is_for_writing = |part: &&Excerpt| step.target.as_ref().is_none_or(|target| *target == part.path);
        let mut shown: Vec<Shown> =
            step.view.iter().filter(is_for_writing).map(|part| part.after(&since_shown)).collect();
        if let (true, Some(path)) = (shown.is_empty(), &step.target) {
            let count = self.text_with(draft, path).unwrap_or_default().lines().count();
            shown.push(Shown { path: path.clone(), lines: 0..count });
        }
        let scene =
            Scene { read: &|path| self.text_with(draft, path), shown: &shown, request: &self.request };
        let edits = code::place(reply, &scene)?;
        for edit in &edits {
            let place =
                self.gate.locate(&edit.path).map_err(|_| format!("{} is not in the project", edit.path))?;
            let is_hidden = edit.before.is_none() && place.absolute().exists();
            let is_unasked_deletion =
                edit.after.is_none() && !self.request.contains(text::glob::file_name(&edit.path));
            if is_hidden || is_unasked_deletion || self.gate.is_protected(place.absolute()) {
                return Err(format!("{} must stay as it is", edit.path));
            }
            // A model that has not seen a function invents it.
            let has_seen_some = step.target.is_none() && shown.iter().any(|part| part.path == edit.path);
            if has_seen_some && judge::removed_outside(edit, &shown) > MAX_UNSEEN_LINES {
                return Err("That replaces code that you were not shown. Change only what you see.".into());
            }
        }
        Ok(combined(draft, edits))
    }

    /// Goes on until an attempt passes, the time is spent, or the model only repeats itself.
    pub fn attempt(&mut self, mut search: Search) -> Result<Solution, Failure> {
        let chosen = match self.seek(&mut search) {
            Ok(Some(chosen)) => Some(chosen),
            Ok(None) => search.best.take(),
            Err(Failure::Cancelled) if search.best.is_some() && !crate::os::cancel::terminating() => {
                crate::os::cancel::clear();
                search.best.take()
            }
            Err(failure) => return Err(failure),
        };
        let Some((edits, evidence)) = chosen else { return Ok(self.give_up(&search)) };
        let solution = self.apply(&edits, evidence)?;
        self.keep_as_a_test(&search.goal, solution)
    }

    fn seek(&mut self, search: &mut Search) -> Result<Option<Attempt>, Failure> {
        search.start = self.talk.mark();
        let mut tries = tries::in_order(search, &self.novelty).into_iter();
        let (mut idle, mut correction) = (0, None);
        for number in 1.. {
            let enough =
                if matches!(search.goal, Goal::Script(_)) { TRIES_FOR_AGREEMENT } else { TRIES_FOR_PROOF };
            let can_settle = search.best.is_some() && !search.is_mending() && number > enough;
            if can_settle || idle == MAX_IDLE_TRIES || number > 1 && self.is_out_of_time() {
                break;
            }
            let is_correction = correction.is_some();
            let asked = match correction.take() {
                Some(asked) => asked,
                None => {
                    let Some(next) = tries.next() else { break };
                    self.talk.rewind(search.start);
                    let (question, line) = self.lead_up(search, next)?;
                    search.pointed.extend(line.clone());
                    Asked { turn: next, question, line, draft: self.trials.kept.clone() }
                }
            };
            let known = search.tried.len();
            match self.draw(search, &asked, is_correction)? {
                Outcome::Chosen(attempt) => return Ok(Some(attempt)),
                Outcome::Closer => {
                    search.pointed.clear();
                    tries = tries::in_order(search, &self.novelty).into_iter();
                }
                Outcome::Unconfirmed => {
                    self.tell("The script runs. Another is written, to see whether it prints the same.")
                }
                Outcome::Fails(fault) => {
                    self.tell_of_failure(number, &fault);
                    let step = &mut search.steps[asked.turn.at];
                    // The old symptom teaches nothing, and code would be bent to a value that was only guessed.
                    let is_its_value = |example: &Example| {
                        fault.contains(&format!("must give {}, but gives", example.expected))
                    };
                    let is_a_guess =
                        search.goal.is_guessed() && search.goal.example().is_some_and(is_its_value);
                    let is_news = !is_a_guess && !step.briefing.starts_with(&fault);
                    step.lesson = if is_news { fault } else { String::new() };
                }
                Outcome::Faulty(failed, fault) => {
                    self.tell_of_failure(number, &fault);
                    // One that finds nothing to change does not find it when asked again.
                    let is_a_copy = [UNCHANGED, TRIED].contains(&&*fault);
                    let can_correct = !is_correction && !is_a_copy && asked.turn.manner != Manner::Inserted;
                    if search.is_mending() && !failed.is_empty() {
                        search.steps[asked.turn.at].lesson = fault;
                    } else if can_correct && !search.is_mending() {
                        correction = Some(asked.corrected(failed, &fault));
                    }
                }
            }
            idle = if search.tried.len() == known { idle + 1 } else { 0 };
            if correction.is_none()
                && let Some(chosen) = self.reconsider(search, number)?
            {
                return Ok(Some(chosen));
            }
        }
        Ok(None)
    }

    fn tell_of_failure(&mut self, number: usize, fault: &str) {
        let left = self.deadline.saturating_duration_since(Instant::now()).as_secs();
        let cause = text::shorten(fault, 160).replace('\n', " ");
        self.tell(&format!("Attempt {number} ({left} s left): {cause}"));
    }

    /// A fix without the guards that it does not need. A model adds them from habit, and they refuse input
    /// that works today.
    fn trimmed(&mut self, search: &mut Search, attempt: Attempt) -> Result<Attempt, Failure> {
        let is_users_fix =
            search.is_mending() && matches!(search.goal, Goal::Examples { is_users: true, .. });
        let ([edit], true) = (&attempt.0[..], is_users_fix) else { return Ok(attempt) };
        for lesser in judge::without_a_guard(edit) {
            if let Verdict::Passes(evidence) = self.run_goal(search, 0, std::slice::from_ref(&lesser))? {
                return self.trimmed(search, (vec![lesser], evidence));
            }
        }
        Ok(attempt)
    }

    fn draw(&mut self, search: &mut Search, asked: &Asked, is_correction: bool) -> Result<Outcome, Failure> {
        let step = &search.steps[asked.turn.at];
        let shape = match &asked.line {
            Some(old) => line::shape(&step.view[0], old),
            None if asked.turn.manner == Manner::Inserted => option::shape(&step.view[0], &self.novelty.name),
            None if is_correction => step.shape(""),
            None if search.is_mending() => step.shape(&tries::own_head(step)),
            None if asked.turn.is_first || search.aim == Aim::Addition => {
                let start = self.novelty.start(&step.view);
                let is_rewritten = start.is_empty() && self.novelty.is_parameter;
                step.shape(&if is_rewritten { tries::own_head(step) } else { start })
            }
            None => step.shape(""),
        };
        let replies = self.write(&asked.question, &shape, asked.turn.is_varied && !is_correction)?;
        let mut placed = Vec::new();
        for reply in replies {
            if asked.turn.manner == Manner::Afresh {
                let grafts = self.graft(search, &step.view[0], &reply)?;
                placed.extend(grafts.into_iter().map(|edits| (Ok(edits), reply.clone())));
                placed.push((Err(NO_GRAFT.into()), reply));
                continue;
            }
            let edits = if let Some(old) = &asked.line {
                self.place(step, &line::as_patch(&reply, &step.view, old, false), &asked.draft)
            } else if asked.turn.manner == Manner::Inserted {
                self.insert(search.goal.example(), &step.view[0], &reply)?
            } else if let (Goal::NewTest, Some(edit)) = (&search.goal, self.beside_its_like(step, &reply)) {
                Ok(vec![edit])
            } else {
                self.place(step, &reply, &asked.draft)
            };
            placed.push((edits, reply));
        }
        self.try_replies(search, asked, placed)
    }

    /// Tries the new ones among replies that were drawn together, the smallest first.
    fn try_replies(
        &mut self,
        search: &mut Search,
        asked: &Asked,
        mut placed: Vec<Placed>,
    ) -> Result<Outcome, Failure> {
        placed.sort_by_key(|(edits, _)| edits.as_ref().map_or(usize::MAX, |edits| judge::size(edits)));
        let (mark, mut outcome) = (self.talk.mark(), None);
        for (edits, reply) in placed {
            // A script that is written twice agrees with itself, which counts.
            let has_failed = |edits: &Vec<Edit>| {
                search.tried.contains(edits) && search.results.iter().all(|(ran, _)| ran != edits)
            };
            let edits = match edits {
                Ok(edits) if edits == asked.draft => Err(UNCHANGED.into()),
                Ok(edits) if has_failed(&edits) => Err(TRIED.into()),
                other => other,
            };
            if edits.is_err() && outcome.is_some() {
                continue;
            }
            self.talk.rewind(mark);
            self.talk.keep(&asked.question, &reply);
            let edits = match edits {
                Ok(edits) => edits,
                Err(cause) => {
                    outcome = Some(Outcome::Faulty(Vec::new(), cause));
                    continue;
                }
            };
            search.tried.push(edits.clone());
            let edits = self.complete(search, asked.turn.at, edits)?;
            let verdict = self.weigh(search, asked.turn.at, &edits)?;
            if let Verdict::Fails(fault) | Verdict::Faulty(fault) = &verdict {
                search.last_fault = fault.clone();
            }
            outcome = Some(match verdict {
                Verdict::Passes(evidence) => {
                    return self.trimmed(search, (edits, evidence)).map(Outcome::Chosen);
                }
                Verdict::Closer => return Ok(Outcome::Closer),
                Verdict::Unconfirmed => Outcome::Unconfirmed,
                Verdict::Fails(fault) => Outcome::Fails(fault),
                Verdict::Faulty(fault) => Outcome::Faulty(edits, fault),
            });
        }
        Ok(outcome.unwrap_or(Outcome::Faulty(Vec::new(), "The reply was empty.".into())))
    }

    /// The honest failure: what shows the fault, and where it probably is.
    fn give_up(&self, search: &Search) -> Solution {
        let Some(step) = search.steps.first() else {
            return Solution::failed("I found no place for this change; name the file or the function");
        };
        let place = step.target.clone().or(step.view.first().map(Excerpt::address)).unwrap_or_default();
        let mut answer = format!("{}The likely place: {place}", search.goal.reproduction());
        if !search.last_fault.is_empty() {
            answer += &format!("\nWith the last attempt, {}", search.last_fault);
        }
        let reason = match search.tried.len() {
            0 => "the model wrote no change that could be placed, so your files are untouched".into(),
            count => format!("{} did not pass, so your files are untouched", text::counted(count, "attempt")),
        };
        let (check, before) = search.goal.before();
        let evidence = Evidence::new(Standing::Failed, reason).of_check(&check, &before, "");
        Solution { answer, evidence, ran_out: true }
    }
}
