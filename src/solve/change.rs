//! A change to code or text: what would show that it is done, and where to try it.

use super::excerpt::{self, Excerpt};
use super::goal::{Goal, Search, Step};
use super::intent::Choice;
use super::places::Aim;
use super::{Solution, Solver, judge, reproduce, request, script};
use crate::checks::{Example, Spot, Standing};
use crate::code::{self, Language};
use crate::gate::Failure;
use crate::text;
use crate::tools::search;

const MAX_VALUES_BYTES: usize = 200;
const NOT_REPRODUCED: &str = "this reads like a report of a fault, which I could not reproduce, so your files are \
    untouched; give a call and its right result, or end a question with a question mark";

impl Solver<'_> {
    pub(super) fn change(&mut self, choice: Choice) -> Result<Solution, Failure> {
        let choice = match choice {
            Choice::Edit if self.passes_a_new_argument() => Choice::Add,
            Choice::Edit if self.tells_of_a_call() => Choice::Fix,
            Choice::Refactor if !self.coins_a_name() && self.tells_of_a_bug()? => Choice::Fix,
            other => other,
        };
        if choice == Choice::Edit
            && let Some(edits) = self.reworded()?
        {
            return self.apply_if_harmless(&edits);
        }
        let report = self.report();
        let lines = self.places(Aim::Lines, &report, &[]);
        let aim = if choice == Choice::Add { Aim::Addition } else { Aim::Functions };
        let functions = self.places(aim, &report, &[]);
        self.trials.subject = functions.first().map(|main| Language::of(&main.path));
        let named = self.named_files();
        let names_only_text = !named.is_empty() && named.iter().all(|path| !Language::of(path).is_code());
        // "Add `tidy()` and list it in README.md" names only the lesser of its two files.
        let only_documents_it = choice == Choice::Add
            && named.iter().all(|path| Language::of(path) == Language::Markdown)
            && self.coins_a_name();
        let is_about_text = names_only_text && !only_documents_it || functions.is_empty();
        // "Find the bug" shares no word with the code, so only a failing test can say where it is.
        let has_no_lead = choice == Choice::Fix && functions.is_empty() && named.is_empty();
        let choice = if has_no_lead && self.baseline()?.is_some_and(|run| !run.passes()) {
            Choice::PassTests
        } else {
            choice
        };
        let cases = if is_about_text && choice != Choice::PassTests
            || choice == Choice::Refactor && !self.shows_a_call()
        {
            Vec::new()
        } else {
            self.own_examples()?
        };
        // A wrong result is a fault, whatever the model called it.
        let is_a_fault =
            cases.first().is_some_and(|case| case.before.error.is_empty() && !self.needs_something_new(case));
        let aim = if is_a_fault { Aim::Functions } else { aim };
        if aim == Aim::Addition && !is_about_text {
            self.novelty = self.read_novelty()?;
        }
        let functions = if aim == Aim::Addition { self.places(aim, &report, &[]) } else { functions };
        let goal = match choice {
            _ if !cases.is_empty() => Goal::Examples { cases, is_users: true },
            Choice::PassTests | Choice::Fix if !is_about_text || choice == Choice::PassTests => {
                self.trials.ends_loops = true;
                let run = self.baseline()?;
                let related = |run| self.related_failures(run, choice == Choice::PassTests);
                let names = run.as_ref().map(related).unwrap_or_default();
                match run {
                    Some(run) if !names.is_empty() => Goal::Tests { names, run },
                    _ if choice == Choice::PassTests && !self.request.contains('(') => {
                        return self.nothing_to_mend();
                    }
                    _ => self.goal_without_example(aim, functions)?,
                }
            }
            _ if is_about_text || choice == Choice::Edit => {
                let mut steps = self.steps(lines, &|_| String::new());
                // A few lines are enough to go by when they hold a name or a value that the request gives.
                let is_anchored = steps
                    .first()
                    .is_some_and(|step| judge::holds_a_literal(&step.view[0].text, &self.request));
                let wider = self
                    .steps(functions, &|_| String::new())
                    .into_iter()
                    .take(1)
                    .filter(|step| !step.view[0].name.is_empty() && step.view[0].lines.len() > 1);
                let at = usize::from(is_anchored);
                steps.splice(at..at, wider.take(usize::from(!is_about_text)));
                return self.attempt(Search::new(Goal::SpelledOut { gone: None }, Aim::Lines, steps));
            }
            Choice::Refactor => {
                self.novelty = Some(self.read_novelty()?).filter(|new| new.is_function).unwrap_or_default();
                self.novelty.is_free &= functions.first().is_some_and(|main| !main.name.contains('.'));
                Goal::Refactoring
            }
            _ => self.goal_without_example(aim, functions)?,
        };
        self.pursue(goal, aim)
    }

    /// A fix that is taken for a refactoring gets no check.
    fn tells_of_a_bug(&mut self) -> Result<bool, Failure> {
        let question = "Does it tell of a bug, or only ask to restructure code that works?";
        Ok(self.look_again(question, ("it is about", &["bug", "restructuring"]))? == "bug")
    }

    /// Whether the request's only call is of the project's function, and stands nowhere to be edited.
    fn tells_of_a_call(&self) -> bool {
        let [shown] = &request::snippets(&self.request, Language::Python)[..] else { return false };
        let function = shown.call.split('(').next().unwrap_or_default();
        self.shows_a_call()
            && self.named_files().is_empty()
            && self.defines(function)
            && self.matches(&shown.call, "").is_empty()
    }

    /// For what may be only a question.
    pub(super) fn mend_if_reproduced(&mut self) -> Result<Solution, Failure> {
        let places = self.places(Aim::Functions, &self.report(), &[]);
        self.trials.subject = places.first().map(|main| Language::of(&main.path));
        let likely = places.first().map(|main| format!("The likely place: {}", main.address()));
        let goal = match self.own_examples()? {
            cases if cases.is_empty() => self.goal_without_example(Aim::Functions, places)?,
            cases => Goal::Examples { cases, is_users: true },
        };
        match goal {
            Goal::Unchecked(_) => {
                Ok(Solution::new(likely.unwrap_or_default(), Standing::Failed, NOT_REPRODUCED))
            }
            goal => self.pursue(goal, Aim::Functions),
        }
    }

    pub(super) fn pursue(&mut self, goal: Goal, aim: Aim) -> Result<Solution, Failure> {
        self.trials.ends_loops = matches!(goal, Goal::Tests { .. });
        self.baseline()?;
        if let Goal::Examples { cases, .. } = &goal {
            self.guard_the_default(&cases[0].example)?;
        }
        let mut steps = self.steps_for(&goal, aim)?;
        // Of a function that the new one builds on, the head does not tell what it returns.
        if let Some(step) = steps
            .first_mut()
            .filter(|step| self.novelty.is_free && code::has_word(&self.request, &step.view[0].name))
        {
            step.briefing += self.call_of_today(&step.view[0])?.unwrap_or_default().trim_end();
        }
        // A new flag must at least leave a program that starts.
        let program =
            steps.first().map(|step| &step.view[0]).filter(|main| main.text.contains("parse_args("));
        if let Some(mut help) = program.and_then(|main| script::command(&main.path)) {
            help.call += " --help";
            let starts = self.observe(&help, &[])?.is_some_and(|today| today.passes);
            self.trials.guards.extend(starts.then_some(help));
        }
        self.attempt(Search::new(goal, aim, steps))
    }

    /// Without its new option, an example must go on giving what it gives today.
    fn guard_the_default(&mut self, example: &Example) -> Result<(), Failure> {
        let Some(plain) = self.without_the_option(example) else { return Ok(()) };
        let Some(today) = self.observe(&plain, &[])?.filter(|today| today.passes) else { return Ok(()) };
        let exact = Example { expected: today.value, ..plain.clone() };
        let is_steady = self.observe(&exact, &[])?.is_some_and(|again| again.passes);
        self.trials.guards.push(if is_steady { exact } else { plain });
        Ok(())
    }

    /// The user believes that tests fail, and none does.
    fn nothing_to_mend(&mut self) -> Result<Solution, Failure> {
        let Some(run) = self.baseline()? else { return Ok(Solution::failed(self.trials.why_none())) };
        match run.passes() {
            true => self.report_tests(),
            false => Ok(Solution::failed(format!("no failing test is about that; {}", run.summary()))),
        }
    }

    fn goal_without_example(&mut self, aim: Aim, mut places: Vec<Excerpt>) -> Result<Goal, Failure> {
        let cases = if aim == Aim::Functions { self.ask_for_an_example()? } else { Vec::new() };
        if !cases.is_empty() {
            return Ok(Goal::Examples { cases, is_users: true });
        }
        self.written_goal(aim, &excerpt::take_best(&mut places), false)
    }

    pub(super) fn written_goal(
        &mut self,
        aim: Aim,
        view: &[Excerpt],
        is_varied: bool,
    ) -> Result<Goal, Failure> {
        let case = self.written_check(aim, view, is_varied)?;
        let lack = self.trials.refusal.clone().unwrap_or("no example or test shows the behaviour".into());
        // A call is the user's own if the request quotes both its input and its result.
        let quoted = request::quotations(&self.request);
        let is_quoted = |text: &str| quoted.contains(&text.trim_matches(['"', '\'']));
        let is_users = |example: &Example| {
            let inputs = request::values(&example.call);
            example.setup.is_empty()
                && is_quoted(&example.expected)
                && !inputs.is_empty()
                && inputs.into_iter().all(is_quoted)
        };
        Ok(case.map_or(Goal::Unchecked(lack), |case| Goal::Examples {
            is_users: is_users(&case.example),
            cases: vec![case],
        }))
    }

    /// Lets the failing run find the place, and tells the model what that run showed.
    pub(super) fn steps_for(&mut self, goal: &Goal, aim: Aim) -> Result<Vec<Step>, Failure> {
        let (symptom, clues, executed): (String, String, Vec<Spot>) = match goal {
            Goal::Examples { cases, is_users } if *is_users || aim == Aim::Functions => {
                let case = &cases[0];
                self.tell(&format!("Reproduced: {}", case.symptom().lines().next().unwrap_or_default()));
                // That a new thing is missing needs no saying.
                let symptom = if aim == Aim::Addition
                    && !case.before.error.is_empty()
                    && !case.before.is_projects_error
                {
                    String::new()
                } else {
                    case.symptom()
                };
                (symptom, case.before.error.clone(), case.before.executed.clone())
            }
            Goal::Tests { names, run } => match run.failing().find(|test| names.contains(&test.name)) {
                Some(test) => {
                    (reproduce::failure(test), format!("{}\n{}", test.name, test.detail), self.trace(test)?)
                }
                None => Default::default(),
            },
            _ => Default::default(),
        };
        let executed: Vec<Spot> = executed.into_iter().filter(|spot| !code::is_test(&spot.path)).collect();
        let places = self.places(aim, &format!("{}\n{clues}", self.report()), &executed);
        let briefing = |view: &[Excerpt]| {
            let main = &view[0];
            let spot = executed.iter().find(|spot| {
                spot.path == main.path && main.lines.contains(&spot.line) && !spot.values.is_empty()
            });
            let values = spot.map(|spot| {
                format!("\nAt the end of {}: {}", main.name, text::shorten(&spot.values, MAX_VALUES_BYTES))
            });
            let caller = self.caller_of(view, &executed).filter(|_| {
                !symptom.is_empty()
                    && !self.request.contains(main.name.rsplit('.').next().unwrap_or_default())
            });
            format!("{symptom}{}{}", values.unwrap_or_default(), caller.unwrap_or_default())
        };
        let mut steps = self.steps(places, &briefing);
        // Beside a long function, a wrong constant goes unnoticed.
        let constants = steps.iter().position(|step| step.is_long() && !step.constants().is_empty());
        if let Some(at) = constants.filter(|_| aim == Aim::Functions && !symptom.is_empty()) {
            steps.insert(at + 1, Step::new(steps[at].constants(), symptom));
        }
        Ok(steps)
    }

    /// One that ran, where that is known, since a name alone may be another function's.
    fn caller_of(&self, view: &[Excerpt], executed: &[Spot]) -> Option<String> {
        let name = view[0].name.rsplit('.').next().filter(|name| !name.is_empty())?;
        let is_shown = |found: &search::Use| {
            view.iter().any(|part| part.path == found.path && part.lines.contains(&found.line))
        };
        let has_run = |found: &search::Use| {
            let definitions = self.definitions(&found.path);
            let is_in_it = |spot: &Spot| {
                code::enclosing(&definitions, spot.line).is_some_and(|ran| ran.full_name() == found.within)
            };
            executed.is_empty() || executed.iter().any(|spot| spot.path == found.path && is_in_it(spot))
        };
        let is_caller = |found: &search::Use| {
            !found.is_definition
                && found.text.contains(&format!("{name}("))
                && !found.within.is_empty()
                && !code::is_test(&found.path)
                && !is_shown(found)
                && has_run(found)
        };
        let caller = search::uses(self.gate, name).into_iter().find(is_caller)?;
        Some(format!("\n{} calls it: {}", caller.within, text::shorten(caller.text.trim(), MAX_VALUES_BYTES)))
    }
}
