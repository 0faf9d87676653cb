//! Whether an attempt meets its goal, and the evidence that says so.

use super::goal::{Attempt, Goal, Search, Step, Verdict};
use super::view::Aim;
use super::{Solver, excerpt, figures, judge, reproduce, script};
use crate::checks::{Evidence, Example, Observed, Outcome, Run, Standing};
use crate::code::{self, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text;

const KEEP_THE_BEHAVIOUR: &str = "the behaviour may change. Keep each signature and each value as it was.";
const INTERRUPTED: &str = "the check passes, but the tests were interrupted";
/// Tries after which a check that the model wrote is itself in doubt.
const TRIES_FOR_A_WRITTEN_CHECK: usize = 2;

impl Solver<'_> {
    /// Whether the attempt meets the goal, by its text and by running it.
    pub fn weigh(&mut self, search: &mut Search, at: usize, edits: &[Edit]) -> Result<Verdict, Failure> {
        if let Some(fault) = self.syntax_fault(edits)? {
            return Ok(Verdict::Faulty(format!("the syntax is wrong. {fault}")));
        }
        let is_logic = matches!(search.goal, Goal::SpelledOut { .. })
            && !edits.iter().all(|edit| judge::is_spelled_out(edit, &self.request));
        let is_extraction =
            is_logic && edits.iter().all(judge::only_rearranges) && edits.iter().any(defines_more);
        if is_extraction {
            search.goal = Goal::Refactoring;
        }
        if let Some(objection) = self.objection(search, edits) {
            return Ok(Verdict::Faulty(objection));
        }
        if let Some(name) = self.uncalled(search, edits) {
            return Ok(Verdict::Fails(format!("{name} was not called. The request says to call it.")));
        }
        if is_logic && !is_extraction {
            // The model must not see its own change while it writes the check for it.
            let view = self.find_subject();
            search.goal =
                self.apart(search.start, |solver| solver.written_goal(Aim::Addition, &view, false))?;
        }
        self.give_arguments(search, edits)?;
        let evidence = match self.run_goal(search, at, edits)? {
            Verdict::Passes(evidence) => evidence,
            other => return Ok(other),
        };
        if matches!(search.goal, Goal::Refactoring) && !edits.iter().all(judge::only_rearranges) {
            let doubt = evidence.unproven("it breaks no test, but brings a new signature or value");
            search.best.get_or_insert((edits.to_vec(), doubt));
            return Ok(Verdict::Faulty(KEEP_THE_BEHAVIOUR.into()));
        }
        if let Some(value) = self.value_left_out(&search.goal, edits) {
            let doubt = evidence.unproven(&format!("the change does not hold your {value}"));
            search.best.get_or_insert((edits.to_vec(), doubt));
            return Ok(Verdict::Faulty(format!("{value} is still missing.")));
        }
        Ok(Verdict::Passes(match search.unwritten.first() {
            Some(path) if edits.iter().all(|edit| edit.path != *path) => {
                let reason =
                    format!("the model wrote no change for {path}; for the rest, {}", evidence.reason);
                evidence.unproven(&reason)
            }
            _ => evidence,
        }))
    }

    /// Of two values to set, a model sets one. But a value may also be said in passing, or be a commit's message.
    fn value_left_out(&self, goal: &Goal, edits: &[Edit]) -> Option<&str> {
        let (_, missing) = judge::brought_values(edits, &self.request);
        let may_be_the_message = |value: &str| self.may_want_a_commit && value.contains(' ');
        let is_spelled_out = matches!(goal, Goal::SpelledOut { gone: None });
        missing
            .into_iter()
            .find(|value| is_spelled_out && !may_be_the_message(value) && self.file_named(value).is_none())
    }

    /// The model's check may be as wrong as its code, so a new function must at least call what the request does.
    fn uncalled(&self, search: &Search, edits: &[Edit]) -> Option<&str> {
        if !self.novelty.is_function || !search.goal.is_guessed() {
            return None;
        }
        let added: String = edits.iter().map(judge::added_text).collect();
        let is_called = |name: &&str| self.request.contains(&format!(" {name}(")) && self.defines(name);
        code::identifiers(&self.request).filter(is_called).find(|name| !code::has_word(&added, name))
    }

    /// Runs the goal's examples and then the tests, with the edits.
    pub fn run_goal(&mut self, search: &mut Search, at: usize, edits: &[Edit]) -> Result<Verdict, Failure> {
        let examples: Vec<Example> = match &search.goal {
            Goal::Examples { cases, .. } => cases.iter().map(|case| case.example.clone()).collect(),
            Goal::Script(example) => vec![example.clone()],
            _ => Vec::new(),
        };
        if let Some(symptom) = self.broken_guard(&examples, edits)? {
            return Ok(Verdict::Fails(symptom));
        }
        let mut first = Observed::default();
        for example in examples.iter().rev() {
            match self.observe(example, edits)? {
                None => return Ok(Verdict::Passes(search.goal.unproven(&self.trials.why_none()))),
                Some(seen) if seen.passes => first = seen,
                Some(seen) => return self.weigh_failure(search, edits, example, &seen),
            }
        }
        let is_prose = |edit: &Edit| [".md", ".rst", ".txt"].iter().any(|end| edit.path.ends_with(end));
        let is_apart_from_tests = edits.iter().all(is_prose) || matches!(search.goal, Goal::Script(_));
        let needs_tests = self.task.verify.is_some() || !is_apart_from_tests;
        // Ctrl-C during the tests keeps an attempt that has passed its check.
        let earlier = search.best.clone();
        if !examples.is_empty() {
            search.best = Some((edits.to_vec(), search.goal.unproven(INTERRUPTED)));
        }
        let regression = if needs_tests { self.regression(edits)? } else { Ok(None) };
        search.best = earlier;
        let run = match regression {
            Ok(run) => run,
            Err(test) => return Ok(Verdict::Fails(format!("a test breaks. {}", reproduce::failure(&test)))),
        };
        if needs_tests && let Some(refusal) = &self.trials.refusal {
            return Ok(Verdict::Passes(search.goal.unproven(refusal)));
        }
        let tests = match &run {
            Some(run) if run.passes() => format!("; {}", run.summary()),
            Some(run) if run.count(Outcome::Passed) == 0 => {
                format!("; {}, and no test passed before either", run.summary())
            }
            Some(run) => format!("; {}, no worse than before", run.summary()),
            None if needs_tests => "; no tests were found".into(),
            None => String::new(),
        };
        let mut evidence = match &search.goal {
            Goal::Script(example) => {
                return Ok(script::weigh(&example.call.clone(), search, edits, &first.value));
            }
            Goal::Tests { .. } => return self.weigh_mending(search, edits, run),
            Goal::NewTest => return self.weigh_new_tests(run),
            Goal::Examples { .. } => search.goal.verified(&first),
            Goal::Unchecked(reason) => match self.unknown_name(edits)? {
                Some(name) => return Ok(Verdict::Faulty(format!("{name} is not defined."))),
                None => Evidence::new(Standing::Unproven, reason),
            },
            Goal::Refactoring => self.weigh_refactoring(edits, run.as_ref()),
            Goal::SpelledOut { .. } => self.weigh_text(search.steps.get(at), edits),
        };
        evidence.reason += &tests;
        Ok(Verdict::Passes(match run {
            Some(run) if examples.is_empty() => evidence.of_check(&run.label, "", &run.totals()),
            _ => evidence,
        }))
    }

    /// An example does not pass. If the model wrote it for a feature, the example may be the wrong one of the two.
    fn weigh_failure(
        &mut self,
        search: &mut Search,
        edits: &[Edit],
        example: &Example,
        seen: &Observed,
    ) -> Result<Verdict, Failure> {
        let fails = Verdict::Fails(reproduce::symptom(example, seen));
        let has_the_feature = edits.iter().any(|edit| judge::added_text(edit).contains(&self.novelty.name));
        let is_in_doubt = search.goal.is_guessed()
            && search.aim != Aim::Functions
            && has_the_feature
            && !seen.is_projects_error;
        if !is_in_doubt || self.regression(edits)?.is_err() {
            return Ok(fails);
        }
        let (check, before) = search.goal.before();
        let is_dictated = self.novelty.is_function
            && edits.iter().any(|edit| judge::returns_what_is_said(edit, &self.request));
        if is_dictated && seen.error.is_empty() && search.unwritten.is_empty() {
            let reason = format!("it returns what you wrote, breaks no test, and `{check}` {}", seen.told());
            let evidence = Evidence::new(Standing::SpelledOut, reason);
            return Ok(Verdict::Passes(evidence.of_check(&check, &before, &seen.told())));
        }
        if self.observe(example, edits)?.is_some_and(|again| again.value != seen.value) {
            let reason = format!("it breaks no test, but `{check}` gives another value each time");
            return Ok(Verdict::Passes(search.goal.unproven(&reason)));
        }
        let doubt = search.goal.unproven("it breaks no test, but the model's own check of it does not pass");
        search.best.get_or_insert((edits.to_vec(), doubt));
        Ok(fails)
    }

    fn weigh_refactoring(&self, edits: &[Edit], run: Option<&Run>) -> Evidence {
        if !edits.iter().all(|edit| judge::is_named(edit, &self.request)) {
            Evidence::new(Standing::Unproven, "your request does not name the code that changed")
        } else if run.is_some_and(Run::passes) && !self.tests_near(edits).is_empty() {
            Evidence::new(Standing::SpelledOut, "a refactoring of code that the tests use")
        } else {
            Evidence::new(Standing::Unproven, "no passing suite uses the refactored code")
        }
    }

    /// A new document may hold only figures that were read.
    fn weigh_text(&self, step: Option<&Step>, edits: &[Edit]) -> Evidence {
        let added: String = edits.iter().map(judge::added_text).collect();
        if let Some(Step { target: Some(_), view, .. }) = step
            && let Some(figure) =
                figures::unseen(&added, &format!("{}\n{}", self.report(), excerpt::show(view)))
        {
            return Evidence::new(
                Standing::Unproven,
                format!("nothing that I read holds the figure {figure}"),
            );
        }
        Evidence::new(Standing::SpelledOut, "the result is well formed")
    }

    /// How the edits change a call that must stay as it is.
    pub fn broken_guard(&mut self, examples: &[Example], edits: &[Edit]) -> Result<Option<String>, Failure> {
        // An example's own guard would forbid an error that it asks for.
        let is_apart = |guard: &Example| examples.iter().all(|example| example.call != guard.call);
        for guard in self.trials.guards.clone().into_iter().filter(is_apart) {
            if let Some(seen) = self.observe(&guard, edits)?.filter(|seen| !seen.passes) {
                return Ok(Some(reproduce::symptom(&guard, &seen)));
            }
        }
        Ok(None)
    }

    fn weigh_mending(
        &mut self,
        search: &mut Search,
        edits: &[Edit],
        after: Option<Run>,
    ) -> Result<Verdict, Failure> {
        let (Goal::Tests { names, run: latest }, Some(after), Some(first)) =
            (&search.goal, after, self.baseline()?)
        else {
            return Ok(Verdict::Fails("the tests do not run.".into()));
        };
        let is_asked = |name: &String| names.contains(name) || first.failing().all(|test| test.name != *name);
        let left: Vec<String> = after.failing().map(|test| test.name.clone()).filter(is_asked).collect();
        let gained = after.mended(latest).iter().filter(|test| names.contains(&test.name)).count();
        let unmended = after.failing().find(|test| gained == 0 && left.contains(&test.name));
        if let Some(test) = after.worse_than(latest).or(unmended.cloned()) {
            return Ok(Verdict::Fails(reproduce::failure(&test)));
        }
        if gained == 0 || left.is_empty() && gained < names.len() {
            return Ok(Verdict::Fails("a failing test no longer runs.".into()));
        }
        let mended = text::counted(after.mended(&first).len(), "test");
        let evidence = |standing, reason| {
            Evidence::new(standing, reason).of_check(&first.label, &first.totals(), &after.totals())
        };
        if left.is_empty() {
            let reason = format!("what failed before passes now ({mended}); {}", after.summary());
            return Ok(Verdict::Passes(evidence(Standing::Verified, reason)));
        }
        let reason = format!("it mends {mended}, but others still fail; {}", after.summary());
        search.best = Some((edits.to_vec(), evidence(Standing::Unproven, reason.clone())));
        self.tell(&format!("Closer: {reason}"));
        self.trials.kept = edits.to_vec();
        search.goal = Goal::Tests { names: left, run: after };
        search.steps = self.steps_for(&search.goal, search.aim)?;
        Ok(Verdict::Closer)
    }

    fn weigh_new_tests(&mut self, after: Option<Run>) -> Result<Verdict, Failure> {
        let Some(after) = after else {
            return Ok(Verdict::Passes(Evidence::new(Standing::Unproven, self.trials.why_none())));
        };
        let before = self.baseline()?.map(|run| run.tests).unwrap_or_default();
        let new: Vec<_> =
            after.tests.iter().filter(|test| before.iter().all(|known| known.name != test.name)).collect();
        if let Some(test) = new.iter().find(|test| test.fails()) {
            return Ok(Verdict::Fails(reproduce::failure(test)));
        }
        let Some(test) = new.iter().find(|test| test.outcome == Outcome::Passed) else {
            return Ok(Verdict::Faulty("no new test runs. Give it a new name.".into()));
        };
        let reason = format!("the new test {} passes; {}", test.name, after.summary());
        Ok(Verdict::Passes(Evidence::new(Standing::SpelledOut, reason).of_check(
            &after.label,
            "",
            &after.totals(),
        )))
    }

    /// When attempts keep failing a check that the model wrote, it writes another, and they are weighed again.
    pub fn reconsider(&mut self, search: &mut Search, tries: usize) -> Result<Option<Attempt>, Failure> {
        let is_in_doubt = search.goal.is_guessed() && !search.tried.is_empty();
        if !is_in_doubt || !tries.is_multiple_of(TRIES_FOR_A_WRITTEN_CHECK) || self.is_out_of_time() {
            return Ok(None);
        }
        self.talk.rewind(search.start);
        let aim = if search.is_mending() { Aim::Functions } else { Aim::Addition };
        let goal @ Goal::Examples { .. } = self.written_goal(aim, &search.steps[0].view, true)? else {
            return Ok(None);
        };
        search.goal = goal;
        for edits in search.tried.clone() {
            let edits = self.complete(search, 0, edits)?;
            if let Verdict::Passes(evidence) = self.weigh(search, 0, &edits)? {
                return Ok(Some((edits, evidence)));
            }
        }
        Ok(None)
    }
}

/// Whether the edit names something that had no name. A function that is merely added is a feature.
fn defines_more(edit: &Edit) -> bool {
    let count = |source: &Option<String>| {
        let definitions = code::outline(Language::of(&edit.path), source.as_deref().unwrap_or_default());
        definitions.iter().filter(|found| found.kind == Kind::Value || !judge::only_adds(edit)).count()
    };
    count(&edit.after) > count(&edit.before)
}
