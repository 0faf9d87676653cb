//! sh, and the way in which every command's output and status reach the model.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::output::Output;
use super::{Arguments, Context, Group, Kind, Outcome, Tool, jobs, optional, required};
use crate::event::Event;
use crate::gate::command::syntax::{self, Dialect, Joint};
use crate::gate::{Effect, Failure, Permit, Request};
use crate::message::Work;
use crate::os::process::{self, Child, End};

/// Time for a background command to fail, or to say where it listens.
const STARTING_TIME: Duration = Duration::from_secs(1);
/// After this long, a command goes on as a job, and the model can wait for it or do something else.
const TIME_BEFORE_JOB: Duration = Duration::from_secs(120);
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

pub const TOOLS: &[Tool] = &[Tool {
    name: "sh",
    group: Group::Core,
    about: match Dialect::NATIVE {
        Dialect::Posix => "Run a shell command.",
        Dialect::Cmd => "Run a cmd.exe command.",
    },
    parameters: &[
        required("cmd", Kind::Text, ""),
        optional("cwd", Kind::Text, "").advanced(),
        optional("timeout", Kind::Integer, "Seconds").advanced(),
        optional("background", Kind::Boolean, "For a server or a watcher").advanced(),
    ],
    effect: Effect::RunsProgram,
    aliases: "run_command bash shell run exec execute execute_command run_shell_command run_shell",
    short_form: "sh(cmd): run a command",
    work: Work::Shell,
    run: sh,
    ..Tool::USUAL
}];

fn sh(arguments: &Arguments, context: &mut Context) -> Outcome {
    if let Some(patch) = super::files::patch::patch_in(arguments.text("cmd")) {
        if arguments.optional_text("cwd").is_some_and(|folder| folder != ".") {
            return Err("apply_patch takes no cwd. Give the patch's paths from the project's folder.".into());
        }
        return super::files::patch::apply(patch, context);
    }
    let in_background = arguments.boolean("background") == Some(true);
    let line = arguments.text("cmd");
    // With a final `&` the shell would end at once, and the job with it.
    let line = line.trim_end().strip_suffix(" &").filter(|_| in_background).unwrap_or(line);
    let folder = context.gate.locate(arguments.optional_text("cwd").unwrap_or("."))?;
    if !folder.absolute().is_dir() {
        return Err(format!("cwd {folder} is not a folder, so nothing was run.").into());
    }
    if in_background {
        jobs::check_room(context)?;
    }
    let folder = folder.absolute();
    let request = Request { line, folder, in_terminal: false, shell_is_open: false };
    let mut permit = context.gate.command(&mut context.caller, &request)?;
    let settings = context.settings;
    // With nobody watching, a model that gives a time limit means it.
    let is_limited = settings.has_chosen_timeout
        || arguments.integer("timeout").is_some() && !settings.keeps_slow_commands;
    let may_stay = !is_limited && context.state.is_models_call && jobs::check_room(context).is_ok();
    let usual = if may_stay { TIME_BEFORE_JOB } else { settings.command_timeout };
    let timeout = if in_background { STARTING_TIME } else { jobs::timeout(arguments, settings, usual) };
    let mut ended = loop {
        let (mut child, mut output) =
            (start(&permit, shell_in(&permit, line, folder))?, Output::new(context, &permit));
        let end = output.watch(context, &mut child, timeout);
        if end == End::TimedOut && (in_background || may_stay) {
            context.caller.frontend.show(Event::CommandRun { command: line, exit_code: None });
            return Ok(jobs::keep(context, line, child, output));
        }
        drop(child);
        let ended = EndedCommand { output: output.take(), end, timeout, advice: "" };
        match ended.widen(context, &permit, &request)? {
            Some(wider) => permit = wider,
            None => break ended,
        }
    };
    let segments = syntax::parse(line, Dialect::NATIVE).map(|script| script.segments).unwrap_or_default();
    if segments.iter().any(|segment| segment.joint == Joint::Background) && !line.contains("wait") {
        ended.advice = "Background jobs end with the command; run_terminal keeps them.";
    }
    ended.report(context, &permit, line)
}

/// A command that has ended, or was ended.
pub(super) struct EndedCommand {
    pub output: String,
    pub end: End,
    pub timeout: Duration,
    /// One more sentence for the model, or none.
    pub advice: &'static str,
}

pub(super) fn shell_in(permit: &Permit, line: &str, folder: &Path) -> Command {
    let mut command = process::shell(permit.reading_line.as_deref().unwrap_or(line));
    command.current_dir(folder);
    command
}

pub(super) fn run(
    context: &mut Context,
    permit: &Permit,
    command: Command,
    timeout: Duration,
) -> Result<EndedCommand, Failure> {
    let mut output = Output::new(context, permit);
    let end = output.watch(context, &mut start(permit, command)?, timeout);
    Ok(EndedCommand { output: output.take(), end, timeout, advice: "" })
}

fn start(permit: &Permit, command: Command) -> Result<Child, Failure> {
    let program = command.get_program().display().to_string();
    let mut child = permit.spawn(command).map_err(|error| format!("Cannot start {program}: {error}."))?;
    child.close_input();
    Ok(child)
}

impl EndedCommand {
    /// A permit with which to run it again, if the sandbox made it fail and the user grants more.
    pub fn widen(
        &self,
        context: &mut Context,
        permit: &Permit,
        request: &Request,
    ) -> Result<Option<Permit>, Failure> {
        match self.end {
            End::Exited(code) if code != 0 && code != NOT_EXECUTABLE => {
                context.gate.widen(&mut context.caller, permit, request.line, request.folder, &self.output)
            }
            _ => Ok(None),
        }
    }

    /// The output, then the status and the next move.
    pub fn report(self, context: &mut Context, permit: &Permit, line: &str) -> Outcome {
        let status = match self.end {
            End::Exited(0) if self.output.is_empty() => "OK: no output (exit status 0)",
            _ => "(exit status 0)",
        };
        self.report_with(context, permit, line, status)
    }

    /// `report`, with `success` in the place of the status of a command that worked.
    pub fn report_with(self, context: &mut Context, permit: &Permit, line: &str, success: &str) -> Outcome {
        let exit_code = if let End::Exited(code) = self.end { Some(code) } else { None };
        context.caller.frontend.show(Event::CommandRun { command: line, exit_code });
        let sandbox = permit.explain(&self.output).filter(|_| exit_code != Some(NOT_EXECUTABLE));
        if let Some(warning) = &sandbox {
            context.caller.frontend.show(Event::Warning(warning));
        }
        let status = match self.end {
            End::Cancelled => {
                context.state.interrupted_output = self.output;
                return Err(Failure::Cancelled);
            }
            End::Exited(0) => success.into(),
            End::Exited(code) => {
                let next_move = match code {
                    NOT_FOUND => " Check the program's name, or use another program.",
                    NOT_EXECUTABLE => " Run it with its interpreter, or chmod +x it first.",
                    1 if self.output.is_empty() => " For a search, that means no match.",
                    _ if sandbox.is_some() || !self.advice.is_empty() => "",
                    _ => " Fix the cause before you run it again.",
                };
                let silence = if self.output.is_empty() { "no output, " } else { "" };
                format!("({silence}exit status {code}){next_move}")
            }
            End::TimedOut => {
                let time = match self.timeout.subsec_millis() {
                    0 => format!("{}s", self.timeout.as_secs()),
                    _ => format!("{}ms", self.timeout.as_millis() as u64),
                };
                let usual_advice = " Run a smaller job; --command-timeout sets the limit.";
                let next_move = if self.advice.is_empty() { usual_advice } else { "" };
                format!("The command timed out after {time} and was stopped.{next_move}")
            }
        };
        let parts = [&self.output, &status, self.advice, &sandbox.unwrap_or_default()];
        let report = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        if exit_code == Some(0) { Ok(report) } else { Err(report.into()) }
    }
}
