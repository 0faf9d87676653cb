//! A server that is our child: one JSON message a line.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::headers::Headers;
use super::transport::{self, Fault, MAX_MESSAGE_BYTES, Transport};
use crate::formats::lines::Lines;
use crate::os::process::{self, Activity, Child, End};
use crate::text;

const MAX_LOG_BYTES: usize = 600;
/// How long a server may take to leave by itself once its input is closed.
const EXIT_WAIT: Duration = Duration::from_millis(300);
/// How long past a deadline the output that is ready is still read.
const DRAIN_WAIT: Duration = Duration::from_millis(50);

/// How a server is started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub words: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub folder: Option<String>,
}

pub struct Program {
    launch: Launch,
    child: Child,
    lines: Lines,
    inbox: VecDeque<Value>,
    log: String,
}

impl Program {
    pub fn start(launch: Launch) -> Result<Self, String> {
        let Launch { words, environment, folder } = &launch;
        let (program, arguments) = words.split_first().ok_or("has no command")?;
        // On Windows only a search finds `npx.cmd`.
        let found = (!program.contains(std::path::is_separator)).then(|| process::find_program(program));
        let mut command = process::command(found.flatten().unwrap_or_else(|| program.into()));
        command.args(arguments).envs(environment.iter().cloned());
        if let Some(folder) = folder {
            if !std::path::Path::new(folder).is_dir() {
                return Err(format!("cannot start: its `cwd`, {folder}, is not a folder"));
            }
            command.current_dir(folder);
        }
        let child = Child::spawn(command, None).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                format!("cannot start: `{program}` was not found; install it or give its path")
            }
            _ => format!("cannot start `{program}`: {error}"),
        })?;
        Ok(Self { launch, child, lines: Lines::default(), inbox: VecDeque::new(), log: String::new() })
    }

    fn note(&mut self, bytes: &[u8]) {
        self.log += &String::from_utf8_lossy(bytes);
        let mut kept = text::tail(&self.log, MAX_LOG_BYTES);
        if kept.len() < self.log.len() {
            // Whole lines only: half of a secret could not be recognised and hidden.
            kept = kept.split_once('\n').map_or("", |(_, whole_lines)| whole_lines);
        }
        self.log = kept.into();
    }

    fn take_output(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        for line in self.lines.feed(bytes, MAX_MESSAGE_BYTES) {
            let line = line.map_err(|_| transport::over_limit())?;
            let messages = transport::messages(&line);
            if messages.is_empty() {
                self.note(&line);
            }
            self.inbox.extend(messages);
        }
        Ok(())
    }
}

impl Transport for Program {
    fn send(&mut self, message: &Value, _headers: Headers, _deadline: Instant) -> Result<(), Fault> {
        self.child.send(format!("{message}\n").as_bytes());
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> Result<Value, Fault> {
        loop {
            if let Some(message) = self.inbox.pop_front() {
                return Ok(message);
            }
            if deadline.elapsed() > DRAIN_WAIT {
                return Err(Fault::TimedOut);
            }
            match self.child.next(deadline) {
                Activity::Stdout(bytes) => self.take_output(&bytes)?,
                Activity::Stderr(bytes) => self.note(&bytes),
                Activity::Ended(End::TimedOut) => return Err(Fault::TimedOut),
                Activity::Ended(End::Cancelled) => return Err(Fault::Cancelled),
                Activity::Ended(End::Exited(_)) if self.lines.has_open_line() => self.take_output(b"\n")?,
                Activity::Ended(End::Exited(code)) => {
                    return Err(Fault::Gone(format!("exited with status {code}")));
                }
            }
        }
    }

    fn only_replies(&self) -> bool {
        false
    }

    fn restart(&mut self) -> Result<(), Fault> {
        *self = Self::start(self.launch.clone()).map_err(Fault::Gone)?;
        Ok(())
    }

    fn log(&self) -> &str {
        self.log.trim()
    }
}

impl Drop for Program {
    /// Dropping the child then ends whatever is left of its process group.
    fn drop(&mut self) {
        self.child.close_input();
        let deadline = Instant::now() + EXIT_WAIT;
        while Instant::now() < deadline && !matches!(self.child.next(deadline), Activity::Ended(_)) {}
    }
}
