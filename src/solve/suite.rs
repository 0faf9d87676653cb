//! The solver's runs, all in a copy of the project: the tests, an example, a syntax check.

use std::time::Duration;

use super::Solver;
use crate::checks::{Example, Observed, Run, Runner, SUITE_LIMIT, Scratch, Spot, Test};
use crate::code::{self, Edit, Language};
use crate::event::Approving;
use crate::gate::Failure;
use crate::text::{self, glob::file_name};
use crate::tools::search;

/// A suite that takes longer runs the tests near the change first.
const QUICK_SUITE: Duration = Duration::from_secs(5);
/// An attempt may take this many times as long as the suite did before, and `SPARE_TIME` more.
const SLOWDOWN: u32 = 3;
const SPARE_TIME: Duration = Duration::from_secs(30);
const MAX_CALLED: usize = 20;
/// While failing tests are mended, one that computes for this many seconds counts as an endless loop.
const TEST_SECONDS: &str = "10";

#[derive(Default)]
pub struct Trials {
    scratch: Option<Scratch>,
    /// The one that has found tests.
    runner: Option<Runner>,
    pub baseline: Option<Option<Run>>,
    /// Why nothing may run.
    pub refusal: Option<String>,
    /// The language of the code that the task is about.
    pub subject: Option<Language>,
    pub ends_loops: bool,
    /// The name that the order is to delete, which is empty if it gives none.
    pub unwanted: Option<String>,
    /// Examples that pass today. They show no fault, but must go on passing.
    pub guards: Vec<Example>,
    /// The user's call, with the value that the model takes the user's words to mean.
    pub guess: Option<Example>,
    /// The edits that have mended some tests, on which further attempts build.
    pub kept: Vec<Edit>,
}

/// What the tests say of an attempt.
pub enum Regression {
    /// With the run, where there are tests.
    None(Option<Run>),
    Breaks(Test),
}

impl Trials {
    pub fn why_none(&self) -> String {
        self.refusal.clone().unwrap_or("I found no tests that run".into())
    }
}

impl Solver<'_> {
    /// A file's text with the kept edits.
    pub(super) fn current(&self, path: &str) -> Option<String> {
        self.text_with(&self.trials.kept, path)
    }

    pub(super) fn text_with(&self, edits: &[Edit], path: &str) -> Option<String> {
        edits.iter().find(|edit| edit.path == path).map_or_else(|| self.read(path), |edit| edit.after.clone())
    }

    /// Lays the edits in the copy and runs `work` there. `None` when that is not allowed or not possible.
    fn in_copy<T>(
        &mut self,
        edits: &[Edit],
        work: impl FnOnce(&mut Self, &mut Scratch) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        if self.trials.refusal.is_some() {
            return Ok(None);
        }
        let made = self
            .trials
            .scratch
            .take()
            .map_or_else(|| Scratch::new(&self.gate.settings.root, &self.files), Ok);
        let outcome = match made.and_then(|mut scratch| scratch.lay(edits).map(|()| scratch)) {
            Ok(mut scratch) => {
                let outcome = work(self, &mut scratch);
                self.trials.scratch = Some(scratch);
                outcome
            }
            Err(error) => Err(format!("the project could not be copied for a check: {error}").into()),
        };
        self.trials.refusal = Some(match outcome {
            Ok(result) => return Ok(Some(result)),
            Err(Failure::Cancelled) => return Err(Failure::Cancelled),
            Err(Failure::Error(cause) | Failure::Blocked(cause)) => cause.trim_end_matches('.').into(),
            Err(Failure::Declined(_)) => "you declined the check".into(),
            Err(Failure::Unattended) => {
                "a check needs consent, and nobody can be asked (--yes gives it)".into()
            }
            Err(Failure::Simulated(_)) => "a dry run runs no check".into(),
        });
        Ok(None)
    }

    pub(super) fn observe(&mut self, example: &Example, edits: &[Edit]) -> Result<Option<Observed>, Failure> {
        self.in_copy(edits, |solver, scratch| example.run(scratch, solver.gate, solver.frontend))
    }

    /// `only` narrows the run to those tests, and gives `None` where the runner cannot.
    fn run_with(
        &mut self,
        runner: &Runner,
        edits: &[Edit],
        only: Option<&[&str]>,
        traced: Option<&str>,
    ) -> Result<Option<Run>, Failure> {
        let Some(line) = only.map_or(Some(runner.line.clone()), |tests| runner.only(tests)) else {
            return Ok(None);
        };
        let before = self.trials.baseline.as_ref().and_then(Option::as_ref);
        let limit = before.filter(|before| {
            before.failing().next().is_none() || self.trials.ends_loops && before.tests.len() > 1
        });
        let limit = limit.map_or(SUITE_LIMIT, |before| before.time * SLOWDOWN + SPARE_TIME);
        let wanted = [
            (traced.is_some(), ("RSAGENT_TRACE", traced.unwrap_or_default())),
            (self.trials.ends_loops, ("RSAGENT_TEST_SECONDS", TEST_SECONDS)),
            (self.task.verify.is_none(), ("RSAGENT_IS_FOUND", "1")),
        ];
        let variables: Vec<(&str, &str)> =
            wanted.iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, variable)| *variable).collect();
        self.in_copy(edits, |solver, scratch| {
            let gate = &mut *solver.gate;
            let permit = match solver.task.verify {
                Some(own) => scratch.allow(gate, &mut Approving(solver.frontend), own, "")?,
                None => scratch.allow(gate, solver.frontend, &runner.line, "")?,
            };
            scratch.run(permit, (&line, &runner.label), limit, &variables, solver.frontend)
        })
    }

    /// The whole suite, by the first runner that finds a test.
    pub(super) fn run_tests(&mut self, edits: &[Edit]) -> Result<Option<Run>, Failure> {
        let known = self.trials.runner.clone().or(self.task.verify.map(Runner::given));
        let runners = known.map(|runner| vec![runner]).unwrap_or_else(|| {
            let files: Vec<String> =
                self.files.iter().chain(edits.iter().map(|edit| &edit.path)).cloned().collect();
            Runner::find(&files, &|path| self.read(path), self.trials.subject)
        });
        for runner in runners {
            let run = self.run_with(&runner, edits, None, None)?;
            if run.as_ref().is_some_and(|run| {
                !run.is_empty() || self.trials.runner.is_some() || self.task.verify.is_some()
            }) {
                self.trials.runner = Some(runner);
                return Ok(run);
            }
        }
        Ok(None)
    }

    /// The suite before any change. It runs once.
    pub(super) fn baseline(&mut self) -> Result<Option<Run>, Failure> {
        if self.trials.baseline.is_none() {
            self.trials.baseline = Some(self.run_tests(&[])?);
        }
        Ok(self.trials.baseline.clone().flatten())
    }

    /// The functions that one test executes, where its runner can tell.
    pub(super) fn trace(&mut self, test: &Test) -> Result<Vec<Spot>, Failure> {
        let Some(runner) = self.trials.runner.clone().filter(|_| test.name.contains(".py")) else {
            return Ok(self.called_from(test.name.rsplit([':', '.']).next().unwrap_or_default()));
        };
        // The other tests show which of them only failing tests execute.
        let is_quick = self.baseline()?.is_some_and(|suite| suite.time < QUICK_SUITE);
        let only = [test.name.as_str()];
        let run = self.run_with(
            &runner,
            &self.trials.kept.clone(),
            (!is_quick).then_some(&only),
            Some(&test.name),
        )?;
        Ok(run.map(|run| run.executed()).unwrap_or_default())
    }

    /// For a runner that cannot tell: the functions that a test names, and those that they name, the deepest first.
    fn called_from(&self, test: &str) -> Vec<Spot> {
        let (mut names, mut spots) = (vec![test.split('/').next().unwrap_or(test).to_owned()], Vec::new());
        for at in 0..MAX_CALLED {
            let Some(name) = names.get(at).cloned() else { break };
            let Some(found) = search::uses(self.gate, &name).into_iter().find(|found| found.is_definition)
            else {
                continue;
            };
            let source = self.current(&found.path).unwrap_or_default();
            let definitions = code::outline(Language::of(&found.path), &source);
            let Some(function) = code::enclosing(&definitions, found.line) else { continue };
            // Without types, a method's name may lead anywhere, so only the test's own are followed.
            for line in source.lines().take(function.lines.end).skip(function.head.end) {
                let is_new_call = |word: &&str| {
                    line.contains(&format!("{word}("))
                        && (at == 0 || !line.contains(&format!(".{word}(")))
                        && !names.iter().any(|known| known == word)
                };
                let called: Vec<String> =
                    code::identifiers(line).filter(is_new_call).map(String::from).collect();
                names.extend(called);
            }
            let only_forwards = function.lines.end <= function.head.end + 2;
            let suspicion = if only_forwards { 0.8 } else { 1.0 };
            spots.insert(0, Spot { path: found.path, line: found.line, values: String::new(), suspicion });
        }
        spots
    }

    /// Whether the edits break a test that passed before.
    pub(super) fn regression(&mut self, edits: &[Edit]) -> Result<Regression, Failure> {
        if let (Some(runner), Some(Some(before))) = (self.trials.runner.clone(), self.trials.baseline.clone())
            && before.time > QUICK_SUITE
        {
            let near = self.tests_near(edits);
            let run = self.run_with(
                &runner,
                edits,
                Some(&near.iter().map(String::as_str).collect::<Vec<_>>()),
                None,
            )?;
            if let Some(test) = run.iter().flat_map(Run::failing).find(|test| before.has_passed(&test.name)) {
                return Ok(Regression::Breaks(test.clone()));
            }
        }
        let Some(after) = self.run_tests(edits)? else { return Ok(Regression::None(None)) };
        // `--verify` must pass, whatever it gave before.
        if self.task.verify.is_some() && !self.trials.ends_loops && !after.passes() {
            let ran_nothing = Test {
                name: after.label.clone(),
                outcome: crate::checks::Outcome::Broken,
                detail: after.totals(),
            };
            return Ok(Regression::Breaks(after.failing().next().cloned().unwrap_or(ran_nothing)));
        }
        let is_plainly_fine = after.passes() && self.trials.baseline.is_none();
        let before = if is_plainly_fine { None } else { self.baseline()? };
        Ok(before
            .and_then(|before| after.worse_than(&before))
            .map_or(Regression::None(Some(after)), Regression::Breaks))
    }

    /// The test files that are named after a changed file, or that name a changed definition.
    pub(super) fn tests_near(&self, edits: &[Edit]) -> Vec<String> {
        let stems = edits.iter().filter_map(|edit| file_name(&edit.path).split('.').next());
        let names: Vec<String> = edits.iter().flat_map(super::judge::changed_names).collect();
        let is_near = |path: &&String| {
            stems.clone().any(|stem| code::words(file_name(path)).iter().any(|word| word == stem))
                || self
                    .read(path)
                    .is_some_and(|source| names.iter().any(|name| code::has_word(&source, name)))
        };
        let is_test_file = |path: &&String| code::is_test(file_name(path)) && Language::of(path).is_code();
        self.files.iter().filter(is_test_file).filter(is_near).cloned().collect()
    }

    /// What is wrong with a changed file's syntax. The language's own parser overrules our lexer.
    pub(super) fn syntax_fault(&mut self, edits: &[Edit]) -> Result<Option<String>, Failure> {
        for edit in edits {
            let (before, after) =
                (edit.before.as_deref().unwrap_or_default(), edit.after.as_deref().unwrap_or_default());
            let Some(fault) = code::broken(&edit.path, before, after) else { continue };
            let parser = match Language::of(&edit.path) {
                Language::Python => format!("{} -m ast", crate::checks::PYTHON),
                Language::JavaScript if !edit.path.ends_with('x') => "node --check".into(),
                _ => return Ok(Some(format!("{}: {fault}", edit.path))),
            };
            let parsed = self.observe(
                &Example::command(&format!("{parser} {}", text::quote(&format!("./{}", edit.path)))),
                edits,
            )?;
            if parsed.is_none_or(|parsed| !parsed.passes) {
                return Ok(Some(format!("{}: {fault}", edit.path)));
            }
        }
        Ok(None)
    }
}
