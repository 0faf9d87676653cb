//! Child processes: each in its own group, watched with `poll`, and ended with all its descendants.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use super::sandbox::Sandbox;

/// A command whose environment has no API key, pager, editor or credential prompt.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// The program on `PATH`, or at that path when the name has a separator.
pub fn find_program(_name: &str) -> Option<PathBuf> {
    todo!()
}

/// Opens a file or address in the desktop's program for it. False where there is no desktop.
pub fn open_on_desktop(_target: &OsStr) -> bool {
    false
}

pub enum Activity {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// The exit code, or 128 plus the signal.
    Exited(i32),
    TimedOut,
    Cancelled,
}

/// Dropping it ends the whole process group.
pub struct Child {}

impl Child {
    /// Starts it with no terminal and all three streams piped.
    pub fn spawn(_command: Command, _sandbox: Option<&Sandbox>) -> io::Result<Self> {
        todo!()
    }

    /// Queues input. It is written, without blocking, now and during `next`.
    pub fn send(&mut self, _bytes: &[u8]) {
        todo!()
    }

    /// Closes stdin once the queued input is written.
    pub fn close_input(&mut self) {
        todo!()
    }

    /// Waits for output or the end. `TimedOut` and `Cancelled` leave the child running.
    pub fn next(&mut self, _deadline: Instant) -> Activity {
        todo!()
    }
}

pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub end: End,
}

/// Runs a helper program to its end, keeping the first `keep` bytes of each stream.
pub fn run(_command: Command, _input: &[u8], _timeout: Duration, _keep: usize) -> io::Result<Finished> {
    todo!()
}

/// `run` for a program that leaves a background process on purpose, as xclip does. Output is discarded.
pub fn run_leaving_background(_command: Command, _input: &[u8], _timeout: Duration) -> io::Result<End> {
    todo!()
}
