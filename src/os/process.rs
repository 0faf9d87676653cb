//! Child processes: each in its own group, watched with `poll`, and ended with all its descendants.

#[cfg(unix)]
mod keeper;
pub mod lasting;
#[cfg_attr(unix, path = "process/unix.rs")]
#[cfg_attr(windows, path = "process/windows.rs")]
mod platform;

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::cancel;
use super::sandbox::{self, Sandbox};
use platform::Group;

const READ_SIZE: usize = 64 * 1024;
/// How long, and for how many reads, output is still taken after the exit. A background process can hold
/// the pipes open for ever.
const DRAIN_TIME: Duration = Duration::from_millis(100);
const DRAIN_READS: usize = 64;
/// A longer timeout is as good as none, and could overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);
/// Time enough for a desktop's opener to report that it has no program for the target.
const OPENER_WAIT: Duration = Duration::from_secs(2);

/// Set even where the user has a value: an editor or a prompt would wait for ever.
const UNATTENDED: [(&str, &str); 11] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

/// The variables that hold rsagent's own keys.
const KEY_VARIABLES: [&str; 10] = [
    "ALBERT_API_KEY",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "OPENROUTER_API_KEY",
    "RSAGENT_ENDPOINT_KEY",
    "CSAGENT_ENDPOINT_KEY",
    "RSAGENT_API_KEY",
    "CSAGENT_API_KEY",
    "RSAGENT_TRANSCRIBE_KEY",
    "CSAGENT_TRANSCRIBE_KEY",
];

/// Those that the settings name.
static CHOSEN_KEY_VARIABLES: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Treats one more variable as a key's from now on.
pub fn hide_variable(name: &str) -> &'static str {
    let name = name.to_owned().leak();
    CHOSEN_KEY_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner).push(name);
    name
}

pub fn key_variables() -> Vec<&'static str> {
    [&KEY_VARIABLES[..], &CHOSEN_KEY_VARIABLES.lock().unwrap_or_else(PoisonError::into_inner)].concat()
}

/// A command whose environment has no API key, pager, editor or credential prompt.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(platform::program_path(program.as_ref()));
    for name in key_variables() {
        command.env_remove(name);
    }
    command.envs(UNATTENDED);
    command
}

/// The platform's shell, running `line` with nothing on stdin.
pub fn shell(line: &str) -> Command {
    platform::shell(line)
}

/// The program on `PATH`, or at that path when the name has a separator.
pub fn find_program(name: &str) -> Option<PathBuf> {
    if name.contains(std::path::is_separator) {
        return platform::executable(Path::new(name));
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .find_map(|folder| platform::executable(&folder.join(name)))
}

/// Opens a file or address in the desktop's program for it. False where there is no desktop.
#[cfg_attr(not(any(feature = "office", feature = "server")), allow(dead_code))]
pub fn open_on_desktop(target: &OsStr) -> bool {
    let mut opener = if cfg!(windows) {
        let mut opener = command("rundll32.exe");
        opener.arg("url.dll,FileProtocolHandler");
        opener
    } else if cfg!(target_os = "macos") {
        command("open")
    } else if super::variable("DISPLAY").or_else(|| super::variable("WAYLAND_DISPLAY")).is_some() {
        command("xdg-open")
    } else {
        return false;
    };
    opener.arg(target);
    // Some openers stay until the window closes.
    let started = Child::start(opener, Output::Discarded, None, None);
    started.is_ok_and(|mut child| {
        matches!(child.finish(&[], OPENER_WAIT, 0).end, End::Exited(0) | End::TimedOut)
    })
}

/// Runs the user's editor on this terminal until it ends. `editor` may hold arguments.
pub fn edit(editor: &str, file: &Path) -> io::Result<bool> {
    let mut command = Command::new(if cfg!(windows) { "cmd.exe" } else { "/bin/sh" });
    match cfg!(windows) {
        true => command.arg("/c").args(editor.split(' ')),
        false => command.args(["-c", &format!("{editor} \"$0\"")]),
    };
    Ok(command.arg(file).status()?.success())
}

/// The moment that lies `timeout` ahead.
pub fn deadline(timeout: Duration) -> Instant {
    Instant::now() + timeout.min(LONGEST_WAIT)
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

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Piped,
    /// For a program that is left to itself: nothing reads it, and nothing ends its group.
    Discarded,
}

/// Dropping it ends the program and all its descendants.
pub struct Child {
    group: Group,
    unread: VecDeque<Activity>,
    exit_code: Option<i32>,
    last_tick: Instant,
    /// Held for as long as it lives, for whoever wants to know that.
    pub token: Option<Arc<()>>,
}

impl Child {
    /// Starts it with no terminal and all three streams piped.
    pub fn spawn(command: Command, sandbox: Option<&Sandbox>) -> io::Result<Self> {
        Self::start(command, Output::Piped, sandbox, None)
    }

    /// On Unix the locked file stays locked until its last descendant has ended, even if rsagent dies.
    #[cfg_attr(windows, allow(unused_variables))]
    pub fn start(
        mut command: Command,
        output: Output,
        sandbox: Option<&Sandbox>,
        lock: Option<&File>,
    ) -> io::Result<Self> {
        let confine =
            |command: &mut Command| sandbox.map_or(Ok(()), |sandbox| sandbox::confine(command, sandbox));
        // On Linux the sandbox is entered after the keeper has split off, so that a command can neither signal its
        // keeper nor read the keys in its memory. Elsewhere it replaces the command, and must come first.
        if !cfg!(target_os = "linux") {
            confine(&mut command)?;
        }
        #[cfg(unix)]
        let lifeline = keeper::attach(&mut command, output == Output::Piped, lock)?;
        if cfg!(target_os = "linux") {
            confine(&mut command)?;
        }
        let stream = if output == Output::Piped { Stdio::piped } else { Stdio::null };
        command.stdin(Stdio::piped()).stdout(stream()).stderr(stream());
        #[cfg(unix)]
        let group = Group::spawn(command, output == Output::Piped, lifeline)?;
        #[cfg(windows)]
        let group = Group::spawn(command, output == Output::Piped)?;
        Ok(Self { group, unread: VecDeque::new(), exit_code: None, last_tick: Instant::now(), token: None })
    }

    /// Queues input. It is written, without blocking, now and during `next`.
    pub fn send(&mut self, bytes: &[u8]) {
        self.group.send(bytes);
    }

    /// Closes stdin once the queued input is written.
    pub fn close_input(&mut self) {
        self.group.close_input();
    }

    /// Waits for output or the end. `TimedOut` and `Cancelled` leave the child running.
    pub fn next(&mut self, deadline: Instant) -> Activity {
        // A deadline of "now" still gets one look; an endless writer is cut off a slice later.
        let mut timed_out = Instant::now().saturating_duration_since(deadline) > cancel::SLICE;
        // Closed pipes announce an exit that is microseconds away, so the first pauses are short.
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(activity) = self.unread.pop_front() {
                return activity;
            }
            if let Some(code) = self.exit_code {
                return Activity::Ended(End::Exited(code));
            }
            if self.is_cancelled() {
                return Activity::Ended(End::Cancelled);
            }
            if timed_out {
                return Activity::Ended(End::TimedOut);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            timed_out = left.is_zero();
            self.exit_code = self.group.exit_code();
            if self.exit_code.is_some() {
                self.drain();
            } else if self.group.is_talking() {
                self.group.exchange(left.min(cancel::SLICE), &mut self.unread);
            } else {
                std::thread::sleep(pause.min(left));
                pause = (pause * 2).min(cancel::SLICE);
            }
        }
    }

    /// `next` without waiting, and deaf to cancellation.
    pub fn poll(&mut self) -> Option<Activity> {
        if self.unread.is_empty() && self.exit_code.is_none() {
            self.exit_code = self.group.exit_code();
            if self.exit_code.is_some() {
                self.drain();
            } else if self.group.is_talking() {
                self.group.exchange(Duration::ZERO, &mut self.unread);
            }
        }
        self.unread.pop_front().or(self.exit_code.map(|code| Activity::Ended(End::Exited(code))))
    }

    fn is_cancelled(&mut self) -> bool {
        if self.last_tick.elapsed() < cancel::SLICE {
            return cancel::requested();
        }
        self.last_tick = Instant::now();
        cancel::tick()
    }

    fn drain(&mut self) {
        let end = deadline(DRAIN_TIME);
        while self.group.is_talking() && self.unread.len() < DRAIN_READS {
            let left = end.saturating_duration_since(Instant::now());
            self.group.exchange(left, &mut self.unread);
            if left.is_zero() {
                break;
            }
        }
        // Now, while the group's number cannot yet belong to another process.
        self.group.end();
    }

    /// Gives the child all its input and waits for its end, keeping the first `keep` bytes of each stream.
    pub fn finish(&mut self, input: &[u8], timeout: Duration, keep: usize) -> Finished {
        self.send(input);
        self.close_input();
        let (deadline, mut stdout, mut stderr) = (deadline(timeout), Vec::new(), Vec::new());
        loop {
            let (kept, bytes) = match self.next(deadline) {
                Activity::Stdout(bytes) => (&mut stdout, bytes),
                Activity::Stderr(bytes) => (&mut stderr, bytes),
                Activity::Ended(end) => return Finished { stdout, stderr, end },
            };
            kept.extend_from_slice(&bytes[..bytes.len().min(keep - kept.len())]);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.end();
    }
}

pub struct Finished {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub end: End,
}

/// Runs a helper program to its end, keeping the first `keep` bytes of each stream.
pub fn run(command: Command, input: &[u8], timeout: Duration, keep: usize) -> io::Result<Finished> {
    Ok(Child::spawn(command, None)?.finish(input, timeout, keep))
}

/// `run` for a program that leaves a background process on purpose, as xclip does. Output is discarded.
pub fn run_leaving_background(command: Command, input: &[u8], timeout: Duration) -> io::Result<End> {
    let mut child = Child::start(command, Output::Discarded, None, None)?;
    let end = child.finish(input, timeout, 0).end;
    child.group.owned = !matches!(end, End::Exited(_));
    Ok(end)
}
