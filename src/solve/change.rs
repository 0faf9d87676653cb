//! A change to code or text: what would show that it is done, and where to try it.

use super::excerpt::{self, Excerpt};
use super::goal::{Goal, Search, Step};
use super::intent::Choice;
use super::project::is_inner_use;
use super::reproduce::Case;
use super::talk::one_of;
use super::view::Aim;
use super::{Solution, Solver, judge, reproduce, request, script};
use crate::checks::{Example, Spot, Standing};
use crate::code::{self, Language};
use crate::gate::Failure;
use crate::text;
use crate::tools::search;

const MAX_PLACES: usize = 5;
const MAX_VALUES_BYTES: usize = 200;
const PROGRAM_OR_DOCUMENT: &str =
    "Does it ask to change how the program works, or only what the document says?";
const NOT_REPRODUCED: &str = "this reads like a report of a fault, which I could not reproduce, so your files are \
    untouched; give a call and its right result, or end a question with a question mark";

impl Solver<'_> {
    pub fn change(&mut self, choice: Choice) -> Result<Solution, Failure> {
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
        let aim = if choice == Choice::Add { Aim::Addition } else { Aim::Functions };
        let functions = self.places(aim, &self.report(), &[]);
        self.trials.subject = functions.first().map(Excerpt::language);
        // "Find the bug" shares no word with the code, so only a failing test can say where it is.
        let has_no_lead = choice == Choice::Fix && functions.is_empty() && self.named_files().is_empty();
        let is_led_by_tests = has_no_lead && self.baseline()?.is_some_and(|run| !run.passes());
        let choice = if is_led_by_tests { Choice::PassTests } else { choice };
        if choice != Choice::PassTests && (functions.is_empty() || self.is_about_text(choice)?) {
            return self.edit_lines(Vec::new());
        }
        let may_have_examples = choice != Choice::Refactor || self.shows_a_call();
        let cases = if may_have_examples { self.own_examples()? } else { Vec::new() };
        // A wrong result is a fault, whatever the model called it.
        let is_a_fault = |case: &Case| case.before.error.is_empty() && !self.needs_something_new(case);
        let aim = if cases.first().is_some_and(is_a_fault) { Aim::Functions } else { aim };
        if aim == Aim::Addition {
            self.novelty = self.read_novelty()?;
        }
        let goal = match choice {
            _ if !cases.is_empty() => Goal::Examples { cases, is_users: true },
            Choice::PassTests | Choice::Fix => match self.failing_tests(choice == Choice::PassTests)? {
                Some(goal) => goal,
                None if choice == Choice::PassTests && !self.request.contains('(') => {
                    return self.nothing_to_mend();
                }
                None => self.goal_without_example(aim)?,
            },
            Choice::Edit => return self.edit_lines(functions),
            Choice::Refactor => {
                self.novelty = Some(self.read_novelty()?).filter(|new| new.is_function).unwrap_or_default();
                self.novelty.is_free &= !functions[0].name.contains('.');
                Goal::Refactoring
            }
            _ => self.goal_without_example(aim)?,
        };
        self.pursue(goal, aim)
    }

    fn is_about_text(&mut self, choice: Choice) -> Result<bool, Failure> {
        let named: Vec<Language> = self.named_files().iter().map(|path| Language::of(path)).collect();
        if named.is_empty() || named.iter().any(|language| language.is_code()) {
            return Ok(false);
        }
        // "Add `tidy()` and list it in README.md" names only the lesser of its two files.
        if named.iter().all(|language| *language == Language::Markdown) {
            self.documents_follow =
                choice == Choice::Add && self.coins_a_name() || self.leads_with_the_program(choice)?;
        }
        Ok(!self.documents_follow)
    }

    /// Whether what the request says before it comes to its document is about the program. With the document's
    /// sentence in view, the model sees only that.
    fn leads_with_the_program(&mut self, choice: Choice) -> Result<bool, Failure> {
        let request = self.request.clone();
        let mention = request::phrases(&request).find(|word| self.file_named(word).is_some());
        let before = &request[..mention.map_or(0, |word| code::offset_in(&request, word))];
        if before.len() < request.len() / 3 {
            return Ok(false);
        }
        // An edit may then still find its place in the document. A feature could not, so that needs a value of its own.
        if let Some(sentences) = request::up_to_last(before, &[". ", ".\n", "。"])
            && (choice != Choice::Add || !request::values(sentences).is_empty())
        {
            return Ok(true);
        }
        let lead = request::up_to_last(before, &[". ", ".\n", "。", ", ", "; ", "，"]);
        let answer = ("it changes", one_of(&["the program", "the document"]));
        Ok(self.look_at(lead.unwrap_or(&request), PROGRAM_OR_DOCUMENT, answer)? == "the program")
    }

    /// An edit that the request spells out. The best of `functions` is tried too, as a whole.
    fn edit_lines(&mut self, functions: Vec<Excerpt>) -> Result<Solution, Failure> {
        let mut steps = steps_at(self.places(Aim::Lines, &self.report(), &[]));
        // A few lines are enough to go by when they hold a name or a value that the request gives.
        let is_anchored =
            steps.first().is_some_and(|step| judge::holds_a_literal(&step.view[0].text, &self.request));
        let is_wider = |step: &Step| !step.view[0].name.is_empty() && step.view[0].lines.len() > 1;
        if let Some(wider) = steps_at(functions).into_iter().next().filter(is_wider) {
            steps.insert(usize::from(is_anchored), wider);
        }
        self.attempt(Search::new(Goal::SpelledOut { gone: None }, Aim::Lines, steps))
    }

    fn failing_tests(&mut self, is_about_tests: bool) -> Result<Option<Goal>, Failure> {
        self.trials.ends_loops = true;
        let Some(run) = self.baseline()? else { return Ok(None) };
        let names = self.related_failures(&run, is_about_tests);
        Ok((!names.is_empty()).then_some(Goal::Tests { names, run }))
    }

    /// A fix that is taken for a refactoring gets no check.
    fn tells_of_a_bug(&mut self) -> Result<bool, Failure> {
        let question = "Does it tell of a bug, or only ask to restructure code that works?";
        Ok(self.look_again(question, "it is about", &["bug", "restructuring"])? == "bug")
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
    pub fn mend_if_reproduced(&mut self) -> Result<Solution, Failure> {
        let likely = self.find_subject().first().map(|main| format!("The likely place: {}", main.address()));
        let goal = match self.own_examples()? {
            cases if cases.is_empty() => self.goal_without_example(Aim::Functions)?,
            cases => Goal::Examples { cases, is_users: true },
        };
        match goal {
            Goal::Unchecked(_) => {
                Ok(Solution::new(likely.unwrap_or_default(), Standing::Failed, NOT_REPRODUCED))
            }
            goal => self.pursue(goal, Aim::Functions),
        }
    }

    pub fn pursue(&mut self, goal: Goal, aim: Aim) -> Result<Solution, Failure> {
        self.trials.ends_loops = matches!(goal, Goal::Tests { .. });
        self.baseline()?;
        if let Goal::Examples { cases, .. } = &goal {
            self.guard_the_default(&cases[0].example)?;
        }
        let mut steps = self.steps_for(&goal, aim)?;
        // Of a function that the new one builds on, the head does not tell what it returns.
        if let Some(step) = steps.first_mut()
            && self.novelty.is_free
            && self.names(&step.view[0].name)
        {
            step.briefing += self.call_of_today(&step.view[0])?.unwrap_or_default().trim_end();
        }
        // A new flag must at least leave a program that starts.
        let program =
            steps.first().map(|step| &step.view[0]).filter(|main| main.text.contains("parse_args("));
        if let Some(mut help) = program.and_then(|main| script::command(&main.path)) {
            help.call += " --help";
            let starts = self.passes(&help, &[])?;
            self.trials.guards.extend(starts.then_some(help));
        }
        self.attempt(Search::new(goal, aim, steps))
    }

    /// Without its new option, an example must go on giving what it gives today.
    fn guard_the_default(&mut self, example: &Example) -> Result<(), Failure> {
        let Some(plain) = self.without_the_option(example) else { return Ok(()) };
        let Some(today) = self.observe(&plain, &[])?.filter(|today| today.passes) else { return Ok(()) };
        let exact = plain.expecting(&today.value);
        let is_steady = self.passes(&exact, &[])?;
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

    fn goal_without_example(&mut self, aim: Aim) -> Result<Goal, Failure> {
        let view = excerpt::take_best(&mut self.places(aim, &self.report(), &[]));
        let cases = if aim == Aim::Functions { self.ask_for_an_example()? } else { Vec::new() };
        if !cases.is_empty() {
            return Ok(Goal::Examples { cases, is_users: true });
        }
        self.written_goal(aim, &view, false)
    }

    pub fn written_goal(&mut self, aim: Aim, view: &[Excerpt], is_varied: bool) -> Result<Goal, Failure> {
        let case = self.written_check(aim, view, is_varied)?;
        let lack = self.trials.refusal.clone().unwrap_or("no example or test shows the behaviour".into());
        // A call is the user's own if the request quotes both its input and its result.
        let quoted = request::quotations(&self.request);
        let is_quoted = |text: &str| quoted.contains(&text.trim_matches(['"', '\'']));
        let is_users = |Example { setup, call, expected, .. }: &Example| {
            let inputs = request::values(call);
            setup.is_empty() && is_quoted(expected) && !inputs.is_empty() && inputs.into_iter().all(is_quoted)
        };
        Ok(case.map_or(Goal::Unchecked(lack), |case| Goal::Examples {
            is_users: is_users(&case.example),
            cases: vec![case],
        }))
    }

    /// Lets the failing run find the place, and tells the model what that run showed.
    pub fn steps_for(&mut self, goal: &Goal, aim: Aim) -> Result<Vec<Step>, Failure> {
        let (symptom, clues, executed): (String, String, Vec<Spot>) = match goal {
            Goal::Examples { cases, is_users } if *is_users || aim == Aim::Functions => {
                let case = &cases[0];
                self.tell(&format!("Reproduced: {}", case.symptom().lines().next().unwrap_or_default()));
                // That a new thing is missing needs no saying.
                let is_only_missing =
                    aim == Aim::Addition && !case.before.error.is_empty() && !case.before.is_projects_error;
                let symptom = if is_only_missing { String::new() } else { case.symptom() };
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
        let mut steps = steps_at(self.places(aim, &format!("{}\n{clues}", self.report()), &executed));
        for Step { view, briefing, .. } in &mut steps {
            let main = &view[0];
            briefing.push_str(&symptom);
            if let Some(spot) =
                executed.iter().find(|spot| main.holds(&spot.path, spot.line) && !spot.values.is_empty())
            {
                *briefing += &format!(
                    "\nAt the end of {}: {}",
                    main.name,
                    text::shorten(&spot.values, MAX_VALUES_BYTES)
                );
            }
            if !symptom.is_empty() && !self.request.contains(main.own_name()) {
                briefing.extend(self.caller_of(view, &executed));
            }
        }
        // Beside a long function, a wrong constant goes unnoticed.
        if aim == Aim::Functions
            && !symptom.is_empty()
            && let Some(at) = steps.iter().position(|step| step.is_long() && !step.constants().is_empty())
        {
            steps.insert(at + 1, Step::new(steps[at].constants(), symptom));
        }
        Ok(steps)
    }

    /// One that ran, where that is known, since a name alone may be another function's.
    fn caller_of(&self, view: &[Excerpt], executed: &[Spot]) -> Option<String> {
        let name = view[0].own_name();
        let is_shown = |found: &search::Use| view.iter().any(|part| part.holds(&found.path, found.line));
        let has_run = |found: &search::Use| {
            let definitions = self.definitions(&found.path);
            let is_in_it = |spot: &Spot| {
                code::enclosing(&definitions, spot.line).is_some_and(|ran| ran.full_name() == found.within)
            };
            executed.is_empty() || executed.iter().any(|spot| spot.path == found.path && is_in_it(spot))
        };
        let is_caller = |found: &search::Use| {
            is_inner_use(found)
                && found.text.contains(&format!("{name}("))
                && !is_shown(found)
                && has_run(found)
        };
        let caller = self.uses(name).into_iter().find(is_caller)?;
        Some(format!("\n{} calls it: {}", caller.within, text::shorten(caller.text.trim(), MAX_VALUES_BYTES)))
    }
}

/// One step for each of the best few `places`.
fn steps_at(mut places: Vec<Excerpt>) -> Vec<Step> {
    let views =
        std::iter::repeat_with(|| excerpt::take_best(&mut places)).take_while(|view| !view.is_empty());
    views.take(MAX_PLACES).map(|view| Step::new(view, "")).collect()
}
