//! The terminal front ends: the REPL, and the one-shot run for scripts.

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

use std::io::ErrorKind;

pub use console::Console;
pub use conversations::pick as pick_conversation;
pub use repl::repl;
use screen::{Device, PLAIN, Stream};
pub use script::one_shot;

use crate::os::cancel;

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

/// 0, 1 when the work failed or its output was lost, or 130 when it was interrupted.
pub fn exit_code(failed: bool) -> u8 {
    match screen::stdout_failure() {
        // The reader has left, and stopping for that is a success.
        Some(ErrorKind::BrokenPipe) if cancel::terminating() => 0,
        _ if failed && cancel::requested() && screen::stdout_failure().is_none() => 130,
        None | Some(ErrorKind::BrokenPipe) => failed.into(),
        Some(_) => 1,
    }
}
