//! The solver's runs, all in a copy of the project: the tests, an example, a syntax check.

use std::time::Duration;

use super::Solver;
use crate::checks::{Example, Observed, Outcome, PYTHON, Run, Runner, SUITE_LIMIT, Scratch, Spot, Test};
use crate::code::{self, Edit, Language};
use crate::event::Approving;
use crate::gate::Failure;
use crate::text::{self, glob::file_name};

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

impl Trials {
    pub fn why_none(&self) -> String {
        self.refusal.clone().unwrap_or("I found no tests that run".into())
    }
}

impl Solver<'_> {
    /// Lays the edits in the copy and runs `work` there. `None` when that is not allowed or not possible.
    fn in_copy<T>(
        &mut self,
        edits: &[Edit],
        work: impl FnOnce(&mut Self, &mut Scratch) -> Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        if self.trials.refusal.is_some() {
            return Ok(None);
        }
        let made = match self.trials.scratch.take() {
            Some(scratch) => Ok(scratch),
            None => Scratch::new(&self.gate.settings.root, &self.files),
        };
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

    pub fn observe(&mut self, example: &Example, edits: &[Edit]) -> Result<Option<Observed>, Failure> {
        self.in_copy(edits, |solver, scratch| example.run(scratch, solver.gate, solver.frontend))
    }

    pub fn passes(&mut self, example: &Example, edits: &[Edit]) -> Result<bool, Failure> {
        Ok(self.observe(example, edits)?.is_some_and(|seen| seen.passes))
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
        // A run that failed early says nothing of how long a whole one takes.
        let was_whole = |before: &&Run| {
            before.failing().next().is_none() || self.trials.ends_loops && before.tests.len() > 1
        };
        let limit =
            before.filter(was_whole).map_or(SUITE_LIMIT, |before| before.time * SLOWDOWN + SPARE_TIME);
        let mut variables = Vec::from_iter(traced.map(|test| ("RSAGENT_TRACE", test)));
        variables.extend(self.trials.ends_loops.then_some(("RSAGENT_TEST_SECONDS", TEST_SECONDS)));
        variables.extend(self.task.verify.is_none().then_some(("RSAGENT_IS_FOUND", "1")));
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
    pub fn run_tests(&mut self, edits: &[Edit]) -> Result<Option<Run>, Failure> {
        let known = self.trials.runner.clone().or(self.task.verify.map(Runner::given));
        let is_known = known.is_some();
        let runners = known.map(|runner| vec![runner]).unwrap_or_else(|| {
            let files: Vec<String> =
                self.files.iter().chain(edits.iter().map(|edit| &edit.path)).cloned().collect();
            Runner::find(&files, &|path| self.read(path), self.trials.subject)
        });
        for runner in runners {
            let run = self.run_with(&runner, edits, None, None)?;
            if run.as_ref().is_some_and(|run| is_known || !run.is_empty()) {
                self.trials.runner = Some(runner);
                return Ok(run);
            }
        }
        Ok(None)
    }

    /// The suite before any change. It runs once.
    pub fn baseline(&mut self) -> Result<Option<Run>, Failure> {
        if self.trials.baseline.is_none() {
            self.trials.baseline = Some(self.run_tests(&[])?);
        }
        Ok(self.trials.baseline.clone().flatten())
    }

    /// The functions that one test executes, where its runner can tell.
    pub fn trace(&mut self, test: &Test) -> Result<Vec<Spot>, Failure> {
        let Some(runner) = self.trials.runner.clone().filter(|_| test.name.contains(".py")) else {
            return Ok(self.called_from(test.name.rsplit([':', '.']).next().unwrap_or_default()));
        };
        // The other tests show which of them only failing tests execute.
        let is_quick = self.baseline()?.is_some_and(|suite| suite.time < QUICK_SUITE);
        let (only, kept) = ([test.name.as_str()], self.trials.kept.clone());
        let run = self.run_with(&runner, &kept, (!is_quick).then_some(&only), Some(&test.name))?;
        Ok(run.map(|run| run.executed()).unwrap_or_default())
    }

    /// For a runner that cannot tell: the functions that a test names, and those that they name, the deepest first.
    fn called_from(&self, test: &str) -> Vec<Spot> {
        let (mut names, mut spots) = (vec![test.split('/').next().unwrap_or(test).to_owned()], Vec::new());
        for at in 0..MAX_CALLED {
            let Some(name) = names.get(at).cloned() else { break };
            let Some(found) = self.uses(&name).into_iter().find(|found| found.is_definition) else {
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

    /// The run of the tests, if there are any, or else a test that passed before and that the edits break.
    pub fn regression(&mut self, edits: &[Edit]) -> Result<Result<Option<Run>, Test>, Failure> {
        if let (Some(runner), Some(Some(before))) = (self.trials.runner.clone(), self.trials.baseline.clone())
            && before.time > QUICK_SUITE
        {
            let near = self.tests_near(edits);
            let near: Vec<&str> = near.iter().map(String::as_str).collect();
            let run = self.run_with(&runner, edits, Some(&near), None)?;
            if let Some(test) = run.iter().flat_map(Run::failing).find(|test| before.has_passed(&test.name)) {
                return Ok(Err(test.clone()));
            }
        }
        let Some(after) = self.run_tests(edits)? else { return Ok(Ok(None)) };
        // `--verify` must pass, whatever it gave before.
        if self.task.verify.is_some() && !self.trials.ends_loops && !after.passes() {
            let ran_nothing =
                Test { name: after.label.clone(), outcome: Outcome::Broken, detail: after.totals() };
            return Ok(Err(after.failing().next().cloned().unwrap_or(ran_nothing)));
        }
        let is_plainly_fine = after.passes() && self.trials.baseline.is_none();
        let before = if is_plainly_fine { None } else { self.baseline()? };
        Ok(before.and_then(|before| after.worse_than(&before)).map_or(Ok(Some(after)), Err))
    }

    /// The test files that are named after a changed file, or that name a changed definition.
    pub fn tests_near(&self, edits: &[Edit]) -> Vec<String> {
        let stems = edits.iter().filter_map(|edit| file_name(&edit.path).split('.').next());
        let names: Vec<String> = edits.iter().flat_map(super::judge::changed_names).collect();
        let is_near = |path: &&String| {
            let (words, source) = (code::words(file_name(path)), self.read(path).unwrap_or_default());
            stems.clone().any(|stem| words.contains(&stem.into()))
                || names.iter().any(|name| code::has_word(&source, name))
        };
        let is_test_file = |path: &&String| code::is_test(file_name(path)) && Language::of(path).is_code();
        self.files.iter().filter(is_test_file).filter(is_near).cloned().collect()
    }

    /// A name that the edits bring into Python code and that nothing defines. Only a run would show it otherwise.
    pub fn unknown_name(&mut self, edits: &[Edit]) -> Result<Option<String>, Failure> {
        for edit in edits.iter().filter(|edit| edit.path.ends_with(".py")) {
            let path = text::quote(&format!("./{}", edit.path));
            let list = Example::command(&format!("{PYTHON} -I ../.rsagent/unknown_names.py {path}"));
            let mut names_with = |edits: &[Edit]| -> Result<String, Failure> {
                Ok(self.observe(&list, edits)?.filter(|seen| seen.passes).unwrap_or_default().value)
            };
            let (before, after) = (names_with(&[])?, names_with(edits)?);
            if let Some(name) = after.split_whitespace().find(|name| !code::has_word(&before, name)) {
                return Ok(Some(name.into()));
            }
        }
        Ok(None)
    }

    /// What is wrong with a changed file's syntax. The language's own parser overrules our lexer.
    pub fn syntax_fault(&mut self, edits: &[Edit]) -> Result<Option<String>, Failure> {
        for edit in edits {
            let (before, after) = edit.sides();
            let Some(fault) = code::broken(&edit.path, before, after) else { continue };
            let parser = match Language::of(&edit.path) {
                Language::Python => format!("{PYTHON} -m ast"),
                Language::JavaScript if !edit.path.ends_with('x') => "node --check".into(),
                _ => return Ok(Some(format!("{}: {fault}", edit.path))),
            };
            let parse = Example::command(&format!("{parser} {}", text::quote(&format!("./{}", edit.path))));
            if !self.passes(&parse, edits)? {
                return Ok(Some(format!("{}: {fault}", edit.path)));
            }
        }
        Ok(None)
    }
}
