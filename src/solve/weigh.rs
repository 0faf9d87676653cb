//! Whether an attempt meets its goal, and the evidence that says so.

use super::goal::{Goal, Search, Verdict};
use super::places::Aim;
use super::reproduce::{self, Case};
use super::suite::Regression;
use super::{Solver, excerpt, figures, judge, removal, request, script};
use crate::checks::{Evidence, Example, Outcome, Run, Standing};
use crate::code::{self, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text;
use crate::tools::search;

/// Tries after which a check that the model wrote is itself in doubt.
const TRIES_FOR_A_WRITTEN_CHECK: usize = 2;

impl Solver<'_> {
    /// Whether the attempt meets the goal, by its text and by running it.
    pub(super) fn weigh(
        &mut self,
        search: &mut Search,
        at: usize,
        edits: &[Edit],
    ) -> Result<Verdict, Failure> {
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
            let aside = self.talk.set_aside(search.start);
            let view = excerpt::take_best(&mut self.places(Aim::Functions, &self.report(), &[]));
            self.trials.subject = view.first().map(|main| Language::of(&main.path));
            search.goal = self.written_goal(Aim::Addition, &view, false)?;
            self.talk.take_up(search.start, aside);
        }
        self.give_arguments(search, edits)?;
        let verdict = self.run_goal(search, at, edits)?;
        let does_more = matches!(search.goal, Goal::Refactoring) && !edits.iter().all(judge::only_rearranges);
        Ok(match (verdict, search.unwritten.first()) {
            (Verdict::Passes(evidence), _) if does_more => {
                let reason = "it breaks no test, but brings a new signature or value".into();
                search.best.get_or_insert((
                    edits.to_vec(),
                    Evidence { standing: Standing::Unproven, reason, ..evidence },
                ));
                Verdict::Faulty(
                    "the behaviour may change. Keep each signature and each value as it was.".into(),
                )
            }
            (Verdict::Passes(evidence), Some(path)) if edits.iter().all(|edit| edit.path != *path) => {
                let reason =
                    format!("the model wrote no change for {path}; for the rest, {}", evidence.reason);
                Verdict::Passes(Evidence { standing: Standing::Unproven, reason, ..evidence })
            }
            (verdict, _) => verdict,
        })
    }

    /// The model's check may be as wrong as its code, so a new function must at least call what the request does.
    fn uncalled(&self, search: &Search, edits: &[Edit]) -> Option<&str> {
        let is_on_its_word =
            self.novelty.is_function && matches!(search.goal, Goal::Examples { is_users: false, .. });
        let added: String = edits.iter().map(judge::added_text).collect();
        let is_called =
            |name: &&str| is_on_its_word && self.request.contains(&format!(" {name}(")) && self.defines(name);
        code::identifiers(&self.request).filter(is_called).find(|name| !code::has_word(&added, name))
    }

    /// What is wrong with the attempt's text, without running anything.
    fn objection(&self, search: &Search, edits: &[Edit]) -> Option<String> {
        let is_mending = search.is_mending();
        for edit in edits {
            let bends_a_test = (code::is_test(&edit.path) || judge::reaches_into_tests(edit))
                && search.aim != Aim::Lines
                && (is_mending || !judge::only_adds(edit));
            let added = judge::added_text(edit);
            let unused_option = request::options(&self.request).find(|name| !code::has_word(&added, name));
            let objection = match &search.goal {
                Goal::NewTest if search.steps[0].target.as_ref() != Some(&edit.path) => {
                    Some(format!("{} changes, and only the test may.", edit.path))
                }
                Goal::NewTest if judge::loses_a_word(edit) => {
                    Some("a test of today changes. Write only the new one.".into())
                }
                Goal::NewTest if unused_option.is_some() => {
                    unused_option.map(|name| format!("the test does not pass {name}, which it is to test."))
                }
                Goal::NewTest => judge::new_names(edit).into_iter().find_map(|name| {
                    let uses = search::uses(self.gate, &name);
                    let is_projects =
                        uses.iter().any(|found| found.is_definition && !code::is_test(&found.path));
                    is_projects.then(|| format!("the test has its own {name}, and must use the project's."))
                }),
                Goal::Script(_) => None,
                _ if bends_a_test => {
                    Some(format!("{} changes, but the tests must stay as they are.", edit.path))
                }
                _ if is_mending && judge::swallows_an_error(edit) => {
                    Some("it only swallows the error. Mend its cause".into())
                }
                Goal::Examples { cases, .. } => cases.iter().find_map(|Case { example, .. }| {
                    let inputs = if is_mending && example.language.is_some() {
                        format!("{}\n{}", example.setup, example.call)
                    } else {
                        String::new()
                    };
                    judge::cheat(edit, &inputs, &example.expected).map(String::from)
                }),
                Goal::Tests { run, .. } => {
                    run.failing().find_map(|test| judge::cheat(edit, &test.detail, "").map(String::from))
                }
                Goal::SpelledOut { gone: None } => judge::unasked_removal(edit, &self.request)
                    .map(|line| format!("this line is lost, and must stay: {line}"))
                    .or(judge::flattened_key(edit)
                        .map(|key| format!("{key} is a new key. Change the one that you see.")))
                    .or(judge::repeated_line(edit, &self.request)
                        .map(|line| format!("this line now stands twice: {line}"))),
                _ => None,
            };
            let is_feature = search.aim == Aim::Addition && !matches!(search.goal, Goal::Script(_));
            // A value belongs where it is defined, and not in place of its name.
            let is_bypassed = |name: &str| {
                let is_defined = || {
                    search::uses(self.gate, name)
                        .iter()
                        .any(|found| found.is_definition && found.path != edit.path)
                };
                matches!(search.goal, Goal::SpelledOut { gone: None })
                    && !self.request.contains(name)
                    && !judge::added_text(edit).is_empty()
                    && is_defined()
            };
            let loss = judge::lost_name(edit).filter(|name| is_feature || is_bypassed(name));
            let objection =
                objection.or(loss.map(|name| {
                    format!("{name} is lost. Keep all that the code does today, and add to it.")
                }));
            if objection.is_some() {
                return objection;
            }
        }
        match &search.goal {
            _ if self
                .trials
                .unwanted
                .as_ref()
                .is_some_and(|name| !edits.iter().any(|edit| judge::removes(edit, name))) =>
            {
                Some("what must go is still there.".into())
            }
            Goal::SpelledOut { gone: None } => {
                judge::missing_value(edits, &self.request).map(|value| format!("{value} is missing."))
            }
            Goal::SpelledOut { gone: Some(name) } => {
                let readme = self.named_files().into_iter().filter(|path| removal::is_readme(path));
                let mut users =
                    search::uses(self.gate, name).into_iter().map(|found| found.path).chain(readme);
                let is_left = |path: &String| {
                    self.text_with(edits, path).is_some_and(|source| code::has_word(&source, name))
                };
                users.find(is_left).map(|path| format!("{path} still uses {name}."))
            }
            Goal::Refactoring => {
                // A name that the request coins must be defined, and used.
                let is_coined = |name: &&str| {
                    (name.contains('_') || *name == self.novelty.name)
                        && search::uses(self.gate, name).is_empty()
                };
                let count = |name: &str| {
                    edits
                        .iter()
                        .map(|edit| {
                            code::word_places(edit.after.as_deref().unwrap_or_default(), name).count()
                        })
                        .sum::<usize>()
                };
                code::identifiers(&self.request)
                    .filter(is_coined)
                    .find(|name| count(name) < 2)
                    .map(|name| format!("{name} is not both defined and used. The old code must use it."))
            }
            _ => None,
        }
    }

    pub(super) fn run_goal(
        &mut self,
        search: &mut Search,
        at: usize,
        edits: &[Edit],
    ) -> Result<Verdict, Failure> {
        let (check, before) = search.goal.before();
        let unproven = |reason: &str| Evidence::new(Standing::Unproven, reason).of_check(&check, &before, "");
        let (mut printed, mut output) = (String::new(), String::new());
        let examples: Vec<Example> = match &search.goal {
            Goal::Examples { cases, .. } => cases.iter().map(|case| case.example.clone()).collect(),
            Goal::Script(example) => vec![example.clone()],
            _ => Vec::new(),
        };
        if let Some(symptom) = self.broken_guard(&examples, edits)? {
            return Ok(Verdict::Fails(symptom));
        }
        for example in examples.iter().rev() {
            let Some(seen) = self.observe(example, edits)? else {
                return Ok(Verdict::Passes(unproven(&self.trials.why_none())));
            };
            if !seen.passes {
                // A check that the model wrote may be the wrong one of the two.
                let is_in_doubt = matches!(search.goal, Goal::Examples { is_users: false, .. })
                    && !seen.is_projects_error
                    && edits.iter().any(|edit| judge::added_text(edit).contains(&self.novelty.name))
                    && search.aim != Aim::Functions;
                if is_in_doubt && let Regression::None(_) = self.regression(edits)? {
                    let is_dictated =
                        edits.iter().any(|edit| judge::returns_what_is_said(edit, &self.request));
                    if is_dictated
                        && self.novelty.is_function
                        && seen.error.is_empty()
                        && search.unwritten.is_empty()
                    {
                        let reason = format!(
                            "it returns what you wrote, breaks no test, and `{check}` {}",
                            seen.told()
                        );
                        return Ok(Verdict::Passes(Evidence::new(Standing::SpelledOut, reason).of_check(
                            &check,
                            &before,
                            &seen.told(),
                        )));
                    }
                    if self.observe(example, edits)?.is_some_and(|again| again.value != seen.value) {
                        let reason =
                            format!("it breaks no test, but `{check}` gives another value each time");
                        return Ok(Verdict::Passes(unproven(&reason)));
                    }
                    let doubt = unproven("it breaks no test, but the model's own check of it does not pass");
                    search.best.get_or_insert((edits.to_vec(), doubt));
                }
                return Ok(Verdict::Fails(reproduce::symptom(example, &seen)));
            }
            // An error that passes is the one that was asked for.
            let raised = seen.error.lines().next().map(|error| format!("raises {error}"));
            (printed, output) = (raised.unwrap_or(seen.told()), seen.value);
        }
        let earlier = search.best.clone();
        if !examples.is_empty() {
            search.best =
                Some((edits.to_vec(), unproven("the check passes, but the tests were interrupted")));
        }
        let is_prose = |edit: &Edit| {
            !Language::of(&edit.path).is_code()
                && [".md", ".rst", ".txt"].iter().any(|end| edit.path.ends_with(end))
        };
        let needs_tests = self.task.verify.is_some()
            || !edits.iter().all(is_prose) && !matches!(search.goal, Goal::Script(_));
        let regression = if needs_tests { self.regression(edits)? } else { Regression::None(None) };
        search.best = earlier;
        let run = match regression {
            Regression::Breaks(test) => {
                return Ok(Verdict::Fails(format!("a test breaks. {}", reproduce::failure(&test))));
            }
            Regression::None(run) => run,
        };
        if let Some(refusal) = self.trials.refusal.as_ref().filter(|_| needs_tests) {
            return Ok(Verdict::Passes(unproven(refusal)));
        }
        let tests = match &run {
            Some(run) if run.passes() => format!("; {}", run.summary()),
            Some(run) => format!("; {}, no worse than before", run.summary()),
            None if needs_tests => "; no tests were found".into(),
            None => String::new(),
        };
        let of_run = |evidence: Evidence| match &run {
            Some(run) => evidence.of_check(&run.label, "", &run.totals()),
            None => evidence,
        };
        Ok(Verdict::Passes(match &search.goal {
            Goal::Examples { is_users, .. } => {
                let subject =
                    if *is_users { format!("`{check}`") } else { format!("the model's check `{check}`") };
                Evidence::new(Standing::Verified, format!("{subject} failed before and {printed} now{tests}"))
                    .of_check(&check, &before, &printed)
            }
            Goal::Script(example) => return Ok(script::weigh(&example.call.clone(), search, edits, &output)),
            Goal::Tests { .. } => return self.weigh_mending(search, edits, run),
            Goal::NewTest => return self.weigh_new_tests(run),
            Goal::Unchecked(reason) => of_run(Evidence::new(Standing::Unproven, format!("{reason}{tests}"))),
            Goal::Refactoring if !edits.iter().all(|edit| judge::is_named(edit, &self.request)) => {
                of_run(Evidence::new(
                    Standing::Unproven,
                    format!("your request does not name the code that changed{tests}"),
                ))
            }
            Goal::Refactoring
                if run.as_ref().is_some_and(Run::passes) && !self.tests_near(edits).is_empty() =>
            {
                of_run(Evidence::new(
                    Standing::SpelledOut,
                    format!("a refactoring of code that the tests use{tests}"),
                ))
            }
            Goal::Refactoring => of_run(Evidence::new(
                Standing::Unproven,
                format!("no passing suite uses the refactored code{tests}"),
            )),
            Goal::SpelledOut { .. } => {
                let seen = format!(
                    "{}\n{}",
                    self.report(),
                    excerpt::show(search.steps.get(at).map_or(&[], |step| &step.view))
                );
                let added: String = edits.iter().map(judge::added_text).collect();
                of_run(
                    match figures::unseen(&added, &seen)
                        .filter(|_| search.steps.iter().any(|step| step.target.is_some()))
                    {
                        Some(figure) => Evidence::new(
                            Standing::Unproven,
                            format!("nothing that I read holds the figure {figure}"),
                        ),
                        None => {
                            Evidence::new(Standing::SpelledOut, format!("the result is well formed{tests}"))
                        }
                    },
                )
            }
        }))
    }

    /// How the edits change a call that must stay as it is.
    pub(super) fn broken_guard(
        &mut self,
        examples: &[Example],
        edits: &[Edit],
    ) -> Result<Option<String>, Failure> {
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
        if let Some(test) = after
            .worse_than(latest)
            .or(after.failing().find(|test| gained == 0 && left.contains(&test.name)).cloned())
        {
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
            return Ok(Verdict::Passes(evidence(
                Standing::Verified,
                format!("what failed before passes now ({mended}); {}", after.summary()),
            )));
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
        Ok(
            match (
                new.iter().find(|test| test.fails()),
                new.iter().find(|test| test.outcome == Outcome::Passed),
            ) {
                (Some(test), _) => Verdict::Fails(reproduce::failure(test)),
                (None, None) => Verdict::Faulty("no new test runs. Give it a new name.".into()),
                (None, Some(test)) => {
                    let reason = format!("the new test {} passes; {}", test.name, after.summary());
                    Verdict::Passes(Evidence::new(Standing::SpelledOut, reason).of_check(
                        &after.label,
                        "",
                        &after.totals(),
                    ))
                }
            },
        )
    }

    /// When attempts keep failing a check that the model wrote, it writes another, and they are weighed again.
    pub(super) fn reconsider(
        &mut self,
        search: &mut Search,
        tries: usize,
    ) -> Result<Option<(Vec<Edit>, Evidence)>, Failure> {
        let is_in_doubt =
            matches!(search.goal, Goal::Examples { is_users: false, .. }) && !search.tried.is_empty();
        if !is_in_doubt || !tries.is_multiple_of(TRIES_FOR_A_WRITTEN_CHECK) || self.is_out_of_time() {
            return Ok(None);
        }
        self.talk.rewind(search.start);
        let goal @ Goal::Examples { .. } = self.written_goal(
            if search.is_mending() { Aim::Functions } else { Aim::Addition },
            &search.steps[0].view.clone(),
            true,
        )?
        else {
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
