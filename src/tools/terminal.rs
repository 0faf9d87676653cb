//! run_terminal and close_terminal: named shells that keep their folder and variables between calls.

use std::path::PathBuf;
use std::time::Duration;

use super::output::Output;
use super::shell::{self, EndedCommand};
use super::{Arguments, Context, Group, Kind, Outcome, Parameter, Tool, optional, required};
use crate::event::Event;
use crate::gate::{Effect, Failure, Permit, Request};
use crate::message::Work;
use crate::os::process::{self, Activity, Child, End, lasting};

const MAX_TERMINALS: usize = 8;
const MAX_TIMEOUT_MILLISECONDS: u64 = 3_600_000;
/// A shell with more variables and functions than this restarts with the last set that fitted.
const MAX_STATE_BYTES: usize = 1 << 20;
/// Room for the status that follows the marker.
const MAX_STATUS_BYTES: usize = 16;

const SESSION: Parameter = optional("session", Kind::Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "run_terminal",
        group: Group::Terminal,
        about: "Run a command in a shell that keeps its folder, variables and background jobs.",
        parameters: &[required("cmd", Kind::Text, ""), SESSION, optional("timeoutMs", Kind::Integer, "")],
        effect: Effect::RunsProgram,
        work: Work::Shell,
        run: run_terminal,
        ..Tool::USUAL
    },
    Tool {
        name: "close_terminal",
        group: Group::Terminal,
        about: "End such a shell and its jobs.",
        parameters: &[SESSION],
        effect: Effect::Reads,
        run: close_terminal,
        ..Tool::USUAL
    },
];

#[derive(Default)]
pub struct Terminals(Vec<Terminal>);

#[derive(Default)]
struct Terminal {
    name: String,
    /// `None` until the first command that needs it, and after one that ended it.
    shell: Option<Child>,
    /// What that shell was started with.
    permit: Permit,
    folder: PathBuf,
    variables: String,
}

fn session_name(arguments: &Arguments) -> &str {
    arguments.optional_text("session").unwrap_or("default")
}

impl Terminals {
    fn take(&mut self, name: &str) -> Option<Terminal> {
        let index = self.0.iter().position(|terminal| terminal.name == name)?;
        Some(self.0.remove(index))
    }

    fn names(&self) -> String {
        self.0.iter().map(|terminal| &*terminal.name).collect::<Vec<_>>().join(", ")
    }
}

fn run_terminal(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (name, root, terminals) =
        (session_name(arguments), &context.gate.settings.root, &mut context.state.terminals);
    let mut terminal = match terminals.take(name) {
        Some(terminal) => terminal,
        None if terminals.0.len() < MAX_TERMINALS => Terminal { name: name.into(), ..Terminal::default() },
        None => return Err(format!("Too many terminals. Use or close one of: {}.", terminals.names()).into()),
    };
    // A new terminal has no folder yet, and an old one's may have been deleted.
    if !terminal.folder.is_dir() {
        terminal.folder = root.clone();
    }
    let timeout = match arguments.positive("timeoutMs") {
        Some(milliseconds) => Duration::from_millis(MAX_TIMEOUT_MILLISECONDS.min(milliseconds as u64)),
        None => context.settings.command_timeout,
    };
    let outcome = terminal.run(context, arguments.text("cmd"), timeout);
    context.state.terminals.0.push(terminal);
    outcome
}

fn close_terminal(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (name, terminals) = (session_name(arguments), &mut context.state.terminals);
    match terminals.take(name) {
        Some(_) => Ok(format!("OK: closed terminal {name}")),
        None if terminals.0.is_empty() => {
            Err(format!("No terminal is named {name}, and none is open.").into())
        }
        None => Err(format!("No terminal is named {name}. Open ones: {}.", terminals.names()).into()),
    }
}

impl Terminal {
    fn run(&mut self, context: &mut Context, line: &str, timeout: Duration) -> Outcome {
        let (folder, shell_is_open) = (self.folder.clone(), self.shell.is_some() && self.permit.is_open());
        let request = Request { line, folder: &folder, in_terminal: true, shell_is_open };
        let permit = context.gate.command(&mut context.caller, &request)?;
        if permit.reading_line.is_some() {
            let command = shell::shell_in(&permit, line, &folder);
            return shell::run(context, &permit, command, timeout)?.report(context, &permit, line);
        }
        // A shell keeps the sandbox that it started in, so other rights take a new one.
        match &mut self.shell {
            Some(shell) if self.permit.serves(&permit) => {
                permit.adopt(shell);
                self.permit.withhold_for(permit);
            }
            _ => (self.shell, self.permit) = (None, permit),
        }
        let variables = self.variables.clone();
        let mut ended = self.converse(context, line, timeout)?;
        while let Some(wider) = ended.widen(context, &self.permit, &request)? {
            (self.shell, self.permit, self.folder, self.variables) =
                (None, wider, folder.clone(), variables.clone());
            ended = self.converse(context, line, timeout)?;
            ended.advice = "The terminal was restarted with more rights, which ended its earlier jobs.";
        }
        ended.report(context, &self.permit, line)
    }

    fn start(&self) -> Result<Child, Failure> {
        let mut command = lasting::shell();
        command.current_dir(&self.folder);
        let mut shell =
            self.permit.spawn(command).map_err(|error| format!("Cannot start the shell: {error}."))?;
        shell.send(lasting::greeting(&self.variables).as_bytes());
        Ok(shell)
    }

    fn converse(
        &mut self,
        context: &mut Context,
        line: &str,
        timeout: Duration,
    ) -> Result<EndedCommand, Failure> {
        let mut shell = match self.shell.take() {
            Some(shell) => shell,
            None => self.start()?,
        };
        let marker = format!("rsagent{:016x}", crate::os::random());
        shell.send(lasting::request(line, &marker).as_bytes());
        context.caller.frontend.show(Event::Waiting("running"));
        let (mut output, deadline) = (Output::new(context, &self.permit), process::deadline(timeout));
        let (mut stdout, mut state) = (MarkerFilter::new(&marker), MarkerFilter::new(&marker));
        let mut printed_state = Vec::new();
        let (end, advice) = loop {
            if let (Some(status), Some(_)) = (&stdout.ending, &state.ending) {
                self.remember(&printed_state);
                self.shell = Some(shell);
                break (End::Exited(status.trim().parse().unwrap_or(1)), "");
            }
            match shell.next(deadline) {
                Activity::Stdout(bytes) => {
                    output.push(&stdout.feed(&bytes));
                    output.show_end(context);
                }
                Activity::Stderr(bytes) => {
                    printed_state.extend(state.feed(&bytes));
                    printed_state.truncate(MAX_STATE_BYTES);
                }
                Activity::Ended(End::TimedOut) => {
                    let advice = "The terminal restarts with its folder and variables, but not its jobs. \
                                  Raise timeoutMs, or end the command with & to keep it running.";
                    break (End::TimedOut, advice);
                }
                Activity::Ended(end) => break (end, "The shell ended; the next command starts a new one."),
            }
        };
        output.push(&stdout.pending);
        Ok(EndedCommand { output: output.take(), end, timeout, advice })
    }

    fn remember(&mut self, printed: &[u8]) {
        if let Some((folder, variables)) = String::from_utf8_lossy(printed).split_once('\n') {
            self.folder = folder.trim_end_matches('\r').into();
            if printed.len() < MAX_STATE_BYTES {
                self.variables = variables.into();
            }
        }
    }
}

/// Takes a marker and the rest of its line out of a stream that arrives in pieces.
struct MarkerFilter<'a> {
    marker: &'a [u8],
    /// What may yet turn out to be the marker's line.
    pending: Vec<u8>,
    /// What followed the marker, once it has come.
    ending: Option<String>,
}

impl<'a> MarkerFilter<'a> {
    fn new(marker: &'a str) -> Self {
        Self { marker: marker.as_bytes(), pending: Vec::new(), ending: None }
    }

    /// Gives the bytes that are now known to be ordinary.
    fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.pending.extend_from_slice(bytes);
        let is_marker = |window: &[u8]| window[0] == self.marker[0] && window == self.marker;
        if let Some(start) = self.pending.windows(self.marker.len()).position(is_marker)
            && let Some(length) = self.pending[start..].iter().position(|&byte| byte == b'\n')
        {
            let line: Vec<u8> = self.pending.drain(start..=start + length).collect();
            self.ending = Some(String::from_utf8_lossy(&line[self.marker.len()..]).into());
        }
        let held = if self.ending.is_some() { 0 } else { self.marker.len() + MAX_STATUS_BYTES };
        let held = self.pending.split_off(self.pending.len().saturating_sub(held));
        std::mem::replace(&mut self.pending, held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_found_wherever_the_stream_is_cut() {
        let stream = b"some output, MARK and no line break MARKER127\nlate";
        for size in 1..stream.len() {
            let mut marked = MarkerFilter::new("MARKER");
            let ordinary: Vec<u8> = stream.chunks(size).flat_map(|piece| marked.feed(piece)).collect();
            assert_eq!(ordinary, b"some output, MARK and no line break late");
            assert_eq!(marked.ending.as_deref(), Some("127\n"));
        }
    }
}
