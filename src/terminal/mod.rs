//! The terminal front ends: the REPL, and the one-shot run for scripts.
//!
//! `script` and `repl` get a task from the user, and `Console::run` hands it to `Agent::run`. The `Console` is
//! the front end that shows the task's events and asks its questions. The rest draws the screen and reads keys.

mod approval;
mod bang;
mod commands;
mod complete;
mod console;
mod conversations;
mod editor;
mod history;
mod keys;
mod layout;
mod line;
mod markdown;
mod repl;
mod screen;
mod script;
mod status;
mod width;

pub use console::Console;
pub use conversations::pick as pick_conversation;
pub use repl::repl;
pub use screen::stdout_failure;
use screen::{Device, PLAIN, Stream};
pub use script::one_shot;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub verbose: bool,
    pub quiet: bool,
    pub json: bool,
    /// `--stdin`: wait for piped input however long it takes.
    pub wait_for_stdin: bool,
}

fn is_exit(line: &str) -> bool {
    ["/exit", "/quit", "exit", "quit"].iter().any(|word| line.trim().eq_ignore_ascii_case(word))
}

/// Writes to stdout: as it is to a pipe, made harmless to a terminal. A closed stdout is no error.
pub fn print(text: &str) {
    screen::end_wait();
    match Stream::Out.device() {
        Device::Pipe => Stream::Out.write_raw(text),
        _ => Stream::Out.write(PLAIN, &text.replace("\r\n", "\n")),
    }
}
