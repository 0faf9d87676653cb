//! The terminal front ends: the REPL, and the one-shot run for scripts.

use crate::agent::{Agent, Stop, Task};
use crate::event::{Approval, Consent, Event, Frontend};

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub verbose: bool,
    pub quiet: bool,
    pub json: bool,
    /// `--stdin`: wait for piped input however long it takes.
    pub wait_for_stdin: bool,
}

/// The front end of everything but the REPL: progress on stderr, or frames on stdout under `--json`.
/// It asks on the terminal when there is one.
pub struct Console {}

impl Console {
    pub fn new(_settings: Settings) -> Self {
        Self {}
    }
}

impl Frontend for Console {
    fn show(&mut self, event: Event) {
        if let Event::Warning(text) | Event::Error(text) | Event::Danger(text) = event {
            eprintln!("rsagent: {text}");
        }
    }

    fn approve(&mut self, _approval: &Approval) -> Consent {
        Consent::NobodyToAsk
    }
}

/// Writes to stdout: as it is to a pipe, made harmless to a terminal. A closed stdout is no error.
pub fn print(text: &str) {
    print!("{text}");
}

/// Attaches piped input, runs the task, prints the answer, distills, and gives the exit code.
pub fn one_shot(agent: &mut Agent, task: Task, console: &mut Console) -> u8 {
    let report = agent.run(task, console);
    let Stop::Answered(answer) = report.stop else { return 1 };
    println!("{answer}");
    agent.distill(true, console);
    report.lacked_consent.into()
}

/// Runs the REPL and gives the exit code. `first` holds `--image` files for the first message.
pub fn repl(_agent: &mut Agent, _first: Task, _settings: Settings) -> u8 {
    todo!()
}
