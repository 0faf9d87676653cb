//! What a change must achieve, and the state of the search for it.

use super::excerpt::{self, Excerpt};
use super::reproduce::{self, Case};
use super::talk::Shape;
use super::view::Aim;
use crate::checks::{Evidence, Example, Observed, Run, Standing};
use crate::code::{Edit, Language};

/// What a reply may write beyond the length of what it was shown.
const NEW_CODE_TOKENS: usize = 250;
const NEW_FILE_TOKENS: usize = 900;
const MAX_SHORT_LINES: usize = 20;

/// What an attempt must achieve.
pub enum Goal {
    /// The first fails today, and all must pass.
    Examples { cases: Vec<Case>, is_users: bool },
    /// These tests fail in `run`, and must pass.
    Tests { names: Vec<String>, run: Run },
    /// Text or a value that the request gives. `gone` is a name that nothing may use any more.
    SpelledOut { gone: Option<String> },
    /// New structure, and the same behaviour.
    Refactoring,
    /// A test that runs and passes.
    NewTest,
    /// A new program, which must run, and print what another one does.
    Script(Example),
    /// With the reason why no check could be made.
    Unchecked(String),
}

impl Goal {
    /// The check's name, and what it gave before any change.
    pub fn before(&self) -> (String, String) {
        match self {
            Self::Examples { cases, .. } => (cases[0].example.label(), cases[0].before.told()),
            Self::Tests { run, .. } => (run.label.clone(), run.totals()),
            _ => Default::default(),
        }
    }

    pub fn unproven(&self, reason: &str) -> Evidence {
        let (check, before) = self.before();
        Evidence::new(Standing::Unproven, reason).of_check(&check, &before, "")
    }

    /// Its first example has passed, and gave `seen`.
    pub fn verified(&self, seen: &Observed) -> Evidence {
        let (check, before) = self.before();
        // An error that passes is the one that was asked for.
        let after = seen.error.lines().next().map_or(seen.told(), |error| format!("raises {error}"));
        let whose = if self.is_guessed() { "the model's check " } else { "" };
        let reason = format!("{whose}`{check}` failed before and {after} now");
        Evidence::new(Standing::Verified, reason).of_check(&check, &before, &after)
    }

    /// Whether its check is one that the model wrote, and may be as wrong as the model's code.
    pub fn is_guessed(&self) -> bool {
        matches!(self, Self::Examples { is_users: false, .. })
    }

    pub fn example(&self) -> Option<&Example> {
        match self {
            Self::Examples { cases, .. } => Some(&cases[0].example),
            _ => None,
        }
    }

    /// For the user, ending in a line break unless there is none.
    pub fn reproduction(&self) -> String {
        match self {
            Self::Examples { cases, is_users } => {
                let Case { example, before } = &cases[0];
                let tag = example.language.map_or("sh", Language::tag);
                let code = format!("{}\n{}", before.imports, example.text());
                let title = if *is_users { "Reproduced" } else { "A check that the model wrote" };
                format!("{title}:\n```{tag}\n{}\n```\nToday it {}\n", code.trim(), before.told())
            }
            Self::Tests { names, run } => {
                let first = run.failing().find(|test| names.contains(&test.name));
                let failure = first.map(reproduce::failure).unwrap_or_default();
                format!("Reproduced with `{}`: {failure}\n", run.label)
            }
            _ => String::new(),
        }
    }
}

/// Edits, with what was seen of them.
pub type Attempt = (Vec<Edit>, Evidence);

pub enum Verdict {
    Passes(Evidence),
    /// It mends some of the tests, and the next attempts build on it.
    Closer,
    /// A script runs, but no other has printed the same yet.
    Unconfirmed,
    /// What a run showed. It completes "With that, …".
    Fails(String),
    /// The same for what its text shows, which the model can correct.
    Faulty(String),
}

/// One step of a change: what the model is shown, and what it is to write.
pub struct Step {
    pub view: Vec<Excerpt>,
    /// Said between the code and the request.
    pub briefing: String,
    /// How the latest attempt here failed.
    pub lesson: String,
    /// The only file to write, which need not exist.
    pub target: Option<String>,
}

impl Step {
    pub fn new(view: Vec<Excerpt>, briefing: impl Into<String>) -> Self {
        Self { view, briefing: briefing.into(), lesson: String::new(), target: None }
    }

    /// Such a function is changed a line at a time before it is written again.
    pub fn is_long(&self) -> bool {
        self.view.first().is_some_and(|main| main.text.lines().count() > MAX_SHORT_LINES)
    }

    /// Those that are shown beside the function.
    pub fn constants(&self) -> Vec<Excerpt> {
        let is_constant = |part: &&Excerpt| part.name.is_empty() && part.text.contains('=');
        self.view.iter().skip(1).filter(is_constant).cloned().collect()
    }

    /// `start` is what the code must start with, in GBNF.
    pub fn shape(&self, start: &str) -> Shape {
        let shown: String = self.view.iter().map(|part| part.text.as_str()).collect();
        let (body, max_tokens) = (format!("{start} line+"), NEW_CODE_TOKENS + shown.len() / 3);
        match (&self.target, &excerpt::paths(&self.view)[..]) {
            // A document may hold blocks of its own.
            (Some(path), _) if Language::of(path) == Language::Markdown => Shape::free(NEW_FILE_TOKENS),
            (Some(path), _) => Shape::block(&excerpt::opening(path, ""), &body, NEW_FILE_TOKENS),
            (None, [path]) => {
                let mut shape = Shape::block(&excerpt::opening(path, &shown), &body, max_tokens);
                shape.is_one_function = !start.is_empty();
                shape
            }
            _ => Shape::free(max_tokens),
        }
    }
}

/// The search for an attempt that passes.
pub struct Search {
    pub goal: Goal,
    pub aim: Aim,
    /// The places to try, in order.
    pub steps: Vec<Step>,
    /// The model's replies for the other files of a change that spans several, once it has been asked.
    pub other_files: Option<Vec<(Step, String)>>,
    /// What to keep if nothing better comes.
    pub best: Option<Attempt>,
    pub tried: Vec<Vec<Edit>>,
    /// The scripts that ran, each with what it computed.
    pub results: Vec<(Vec<Edit>, Vec<String>)>,
    /// The lines that the model has pointed at, the latest last.
    pub pointed: Vec<String>,
    /// The other files for which it wrote nothing that could be placed.
    pub unwritten: Vec<String>,
    /// Where the exchange stood before the first attempt.
    pub start: usize,
    pub last_fault: String,
}

impl Search {
    /// Whether it is for a fault in code that exists.
    pub fn is_mending(&self) -> bool {
        self.aim == Aim::Functions && !matches!(self.goal, Goal::Refactoring)
    }

    pub fn new(goal: Goal, aim: Aim, steps: Vec<Step>) -> Self {
        Self {
            goal,
            aim,
            steps,
            other_files: None,
            best: None,
            tried: Vec::new(),
            results: Vec::new(),
            pointed: Vec::new(),
            unwritten: Vec::new(),
            start: 0,
            last_fault: String::new(),
        }
    }
}
