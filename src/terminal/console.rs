//! Shows events: the model's words on stdout and progress on stderr, or JSON frames on stdout.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::markdown::{CODE_BLOCK, Markdown};
use super::screen::{self, BOLD, CYAN, DIM, Device, PLAIN, RED, Stream, Style, YELLOW};
use super::{Settings, approval, editor, width};
use crate::agent::{Agent, Report, Task};
use crate::checks::Evidence;
use crate::event::{Approval, Consent, Event, Frontend, INTERRUPTION};
use crate::llm::Usage;
use crate::message::Ending;
use crate::os::{cancel, terminal};
use crate::text;

/// The lines of a result that the REPL shows before it folds the rest.
const UNFOLDED_LINES: usize = 4;
/// The lines of an edit that are shown unasked.
const DIFF_LINES: usize = 60;
/// How much of a declined action is quoted.
const MAX_QUOTED_BYTES: usize = 200;

/// Shared with the ticker, which edits the line while the agent works.
pub type SharedEditor = Rc<RefCell<editor::Editor>>;

/// How much progress is shown. Each level includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Detail {
    /// Errors, warnings and, under `--quiet`, failed calls.
    #[default]
    Problems,
    /// A line for each call.
    Calls,
    /// Steps, the model's words, and folded results.
    Steps,
    Everything,
}

/// The front end of the terminal and of scripts. It asks on the terminal when there is one.
#[derive(Default)]
pub struct Console {
    pub(super) settings: Settings,
    detail: Detail,
    /// In the REPL, the model's words stream to stdout.
    converses: bool,
    /// Between a task's first step and its end.
    in_task: bool,
    frames: u64,
    /// While a task runs: its last frame, which waits for the report.
    last_frame: Option<Value>,
    markdown: Markdown,
    /// The reply so far, as it was shown.
    streamed: String,
    /// The last whole reply. The answer often repeats it.
    thought: String,
    is_reasoning: bool,
    /// The model that wrote the last reply.
    pub(super) model: String,
    pub(super) last_result: String,
    /// The next result is a command's, whose verdict is at its end.
    ran_command: bool,
    /// The running call has shown its diffs in a question.
    has_shown_diffs: bool,
    wishes_to_keep: bool,
    /// While the REPL runs a task: the line editor, which goes on taking keys.
    typing: Option<SharedEditor>,
}

impl Console {
    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        self.detail = match settings {
            Settings { quiet: true, .. } => Detail::Problems,
            Settings { verbose: true, .. } => Detail::Everything,
            Settings { .. } if Stream::Err.device() == Device::Pipe => Detail::Problems,
            Settings { .. } => Detail::Calls,
        };
        self.start_spinner();
    }

    pub(super) fn begin_conversing(&mut self) {
        self.converses = true;
        if !self.settings.quiet && !self.settings.verbose {
            self.detail = Detail::Steps;
        }
    }

    /// Runs the task with this console as its front end. Under `--json`, the last frame gets the report.
    pub(super) fn run(&mut self, agent: &mut Agent, task: Task) -> Report {
        self.last_frame = Some(Value::Null);
        let report = agent.run(task, self);
        if let Some(mut frame) = self.last_frame.take().filter(Value::is_object) {
            frame["conversation"] = agent.conversation_id().into();
            let Usage { input, output, cached, cost } = report.usage;
            frame["usage"] = json!({"input_tokens": input, "output_tokens": output, "cached_tokens": cached, "cost": cost});
            frame["evidence"] = report.evidence.as_ref().map(Evidence::to_json).into();
            if report.lacked_consent && frame["type"] == "done" {
                frame["type"] = "error".into();
                frame["data"] =
                    "An action needed consent, and nobody could be asked (--yes gives it).".into();
            }
            frame["changed_files"] = report.changed_files.clone().into();
            self.write_frame(frame);
            self.stop_if_unread();
        }
        report
    }

    /// `run`, while the user may type into `editor`.
    pub(super) fn run_steered(&mut self, agent: &mut Agent, task: Task, editor: &SharedEditor) -> Report {
        if !editor::can_edit() {
            return self.run(agent, task);
        }
        let typing = editor.clone();
        cancel::set_ticker(Some(Box::new(move || typing.borrow_mut().type_ahead())));
        self.typing = Some(editor.clone());
        let report = self.run(agent, task);
        self.typing = None;
        screen::show_typed(Vec::new());
        self.start_spinner();
        if cancel::requested() {
            editor.borrow_mut().unqueue();
        }
        report
    }

    pub(super) fn start_spinner(&self) {
        let spins = !self.settings.quiet && Stream::Err.device() >= Device::Monochrome;
        cancel::set_ticker(if spins { Some(Box::new(screen::draw_spinner)) } else { None });
    }

    /// A command's output in the REPL. `write` shows it unless frames are wanted.
    pub(super) fn say(&mut self, text: &str, write: fn(Stream, Style, &str)) {
        if self.settings.json {
            return self.show(Event::Notice(text));
        }
        screen::end_wait();
        write(Stream::Out, PLAIN, text);
    }

    /// A dim line that `--quiet` and `--json` leave out.
    pub(super) fn note(&self, text: &str) {
        if self.detail >= Detail::Calls && !self.settings.json {
            Stream::Err.paragraph(DIM, text);
        }
    }

    /// A whole text of the model's, on stdout.
    pub(super) fn write_reply(&mut self, text: &str) {
        self.stream_reply(text);
        self.end_reply();
    }

    fn stream_reply(&mut self, text: &str) {
        let text = if self.streamed.is_empty() { text.trim_start_matches(['\r', '\n']) } else { text };
        self.streamed += text;
        self.markdown.columns = terminal::size().columns;
        match Stream::Out.device() {
            Device::Pipe => Stream::Out.write(PLAIN, text),
            Device::Colour => self.markdown.feed(&text.replace('\r', ""), false, &mut write_span),
            _ => Stream::Out.write(PLAIN, &text.replace('\r', "")),
        }
    }

    fn end_reply(&mut self) {
        self.markdown.feed("", true, &mut write_span);
        screen::end_line();
        self.streamed.clear();
        self.is_reasoning = false;
    }

    /// Ends the run once nobody reads what it streams, as after `| head`.
    pub(super) fn stop_if_unread(&mut self) {
        if screen::stdout_failure().is_some() && (self.settings.json || self.converses) {
            cancel::terminate();
        }
    }

    fn write_frame(&mut self, mut frame: Value) {
        self.frames += 1;
        frame["id"] = self.frames.into();
        super::print(&format!("{frame}\n"));
    }

    fn problem(&self, style: Style, kind: &str, text: &str) {
        Stream::Err
            .paragraph(style, &format!("{}{kind}{text}", if self.converses { "" } else { "rsagent: " }));
    }

    fn show_reasoning(&mut self, text: &str) {
        let text = if self.is_reasoning { text } else { text.trim_start() };
        self.is_reasoning |= !text.is_empty();
        Stream::Err.write_prose(DIM, text);
    }

    fn show_call(&mut self, name: &str, arguments: &str) {
        let thought = std::mem::take(&mut self.thought);
        match self.detail {
            Detail::Everything => {
                // Held back until now, since a thought that no call follows is the answer.
                if !self.converses && !thought.is_empty() {
                    Stream::Err.line(PLAIN, &thought);
                }
                Stream::Err.line(CYAN, &format!("→ {name} {arguments}"));
            }
            Detail::Calls | Detail::Steps => {
                Stream::Err.line(CYAN, &fit(&format!("→ {name}{}", gist(arguments))))
            }
            Detail::Problems => {}
        }
    }

    fn show_result(&mut self, text: &str, is_error: bool) {
        let style = if is_error { RED } else { DIM };
        let count = text.trim_end().lines().count();
        let shown = match self.detail {
            Detail::Everything => count,
            Detail::Steps if count <= UNFOLDED_LINES + 1 => count,
            Detail::Steps => UNFOLDED_LINES,
            Detail::Calls => is_error.into(),
            Detail::Problems => 0,
        };
        let skipped = if std::mem::take(&mut self.ran_command) && shown > 1 { count - shown } else { 0 };
        if skipped > 0 {
            Stream::Err.line(DIM, &format!("  … {skipped} earlier lines (/last)"));
        }
        for (index, line) in text.lines().enumerate().skip(skipped).take(shown) {
            let line = format!("  {line}");
            // An error's first line is its cause, so it stays whole.
            let whole = self.detail == Detail::Everything || (is_error && index == 0);
            Stream::Err.line(style, &if whole { line } else { fit(&line) });
        }
        if self.detail == Detail::Steps && skipped + shown < count {
            Stream::Err.line(DIM, &format!("  … {} more lines (/last)", count - shown));
        }
        self.last_result = text.into();
    }

    fn show_as_text(&mut self, event: Event) {
        let streams = self.converses && self.detail >= Detail::Steps;
        match event {
            Event::Delta(text) if streams => return self.stream_reply(text),
            Event::Reasoning(text) if self.detail >= Detail::Steps => return self.show_reasoning(text),
            Event::Waiting(_)
            | Event::Output(_)
            | Event::Progress { .. }
            | Event::Delta(_)
            | Event::Reasoning(_) => return,
            _ => self.end_reply(),
        }
        match event {
            Event::Prompt { text, .. } => Stream::Out.paragraph(BOLD, &format!("> {text}")),
            // The REPL asks at its limit, so only a script's is worth showing.
            Event::Step { number, max } if self.detail >= Detail::Steps => {
                let limit = if self.converses { String::new() } else { format!("/{max}") };
                Stream::Err.line(DIM, &format!("── step {number}{limit}"));
            }
            Event::Diff(diff) if self.detail >= Detail::Calls && self.in_task && !self.has_shown_diffs => {
                show_edit(diff)
            }
            Event::Plan(steps) if self.detail >= Detail::Calls => Stream::Err.line(BOLD, steps),
            Event::Thought { text, streamed } => {
                if streams && !streamed {
                    self.write_reply(text);
                }
                self.thought = text.trim().into();
            }
            Event::Model(name) if name != self.model => {
                self.model = name.into();
                if !self.converses && self.detail == Detail::Everything {
                    self.note(&format!("model: {name}"));
                }
            }
            Event::Notice(text) => self.note(text),
            Event::CommandRun { .. } => self.ran_command = true,
            Event::Outcome(text) if !self.settings.quiet => Stream::Err.paragraph(DIM, text),
            // Under `--tool` the user wrote the call, and its result goes to stdout.
            Event::Call { .. } | Event::Result { .. } if !self.in_task && self.detail == Detail::Calls => {}
            Event::Call { name, arguments, .. } => self.show_call(name, arguments),
            Event::Result { name, text, ending: Ending::Failed, .. }
                if self.settings.quiet && self.in_task =>
            {
                self.last_result = text.into();
                let cause = text.lines().next().unwrap_or_default();
                self.problem(RED, "", &format!("{name} failed: {}", text::shorten(cause, MAX_QUOTED_BYTES)));
            }
            Event::Result { text, ending, .. } => self.show_result(text, ending == Ending::Failed),
            Event::Warning(text) => self.problem(YELLOW, "warning: ", text),
            Event::Danger(text) => self.problem(RED, "blocked: ", text),
            Event::Error(text) if cancel::requested() || text == INTERRUPTION => {
                self.problem(YELLOW, "", text)
            }
            Event::Error(text) => self.problem(RED, if self.converses { "error: " } else { "" }, text),
            Event::Done { answer } => {
                let was_shown = streams && std::mem::take(&mut self.thought) == answer.trim();
                if self.converses && !was_shown {
                    self.write_reply(answer);
                }
            }
            _ => {}
        }
    }
}

impl Frontend for Console {
    fn show(&mut self, event: Event) {
        // Stopping for a reader that left is no error.
        if matches!(event, Event::Error(_)) && cancel::terminating() && screen::stdout_failure().is_some() {
            return;
        }
        match event {
            Event::Output(_) if self.settings.quiet => return,
            Event::Output(output) => return screen::show_output(output),
            Event::Waiting(label) => screen::wait(label, None),
            Event::Progress { label, done, total } => screen::wait(label, Some((done, total))),
            // The model's progress is shown beside these.
            Event::Delta(_) | Event::Reasoning(_) => {}
            // The wait for the model goes on after a retry's warning.
            Event::Warning(_) | Event::Notice(_) if self.in_task => {}
            _ => drop(screen::end_wait()),
        }
        match event {
            Event::Step { .. } | Event::Prompt { .. } => self.in_task = true,
            Event::Call { .. } => self.has_shown_diffs = false,
            Event::Done { .. } | Event::Error(_) => self.in_task = false,
            _ => {}
        }
        if !self.settings.json {
            self.show_as_text(event);
        } else if let Some(frame) = event.to_frame() {
            match (&mut self.last_frame, event) {
                (Some(last), Event::Done { .. } | Event::Error(_)) => *last = frame,
                _ => self.write_frame(frame),
            }
            if let Event::Error(text) = event {
                self.problem(RED, "", text);
            }
        }
        if let Event::Call { name, .. } = event {
            screen::wait(name, None);
        }
        if let Some(typing) = &self.typing {
            typing.borrow_mut().type_ahead();
        }
        self.stop_if_unread();
    }

    fn take_messages(&mut self) -> Vec<String> {
        let messages =
            self.typing.as_ref().map(|typing| typing.borrow_mut().take_messages()).unwrap_or_default();
        for message in &messages {
            Stream::Err.paragraph(BOLD, &format!("> {message}"));
        }
        messages
    }

    fn allows_more_steps(&mut self, taken: usize) -> bool {
        let question =
            format!("The task has taken {} and is not done. Go on? y = yes", text::counted(taken, "step"));
        let is_yes = |answer: String| ["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase());
        self.converses && self.can_ask() && self.ask(&question).is_some_and(is_yes)
    }

    fn take_wish_to_keep(&mut self) -> bool {
        std::mem::take(&mut self.wishes_to_keep)
    }

    fn can_ask(&self) -> bool {
        !self.settings.json && editor::prompt_stream().is_some()
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let wait = screen::end_wait();
        if self.settings.json {
            self.write_frame(json!({"id": 0, "type": "confirm", "data": {"tool": approval.tool}}));
        }
        let Some(stream) = editor::prompt_stream() else {
            let action = width::fit(&text::shorten(approval.summary, MAX_QUOTED_BYTES), usize::MAX);
            let advice = "there is no terminal to ask on; pass --yes to approve without asking";
            self.problem(YELLOW, "", &format!("declined {} ({action}): {advice}", approval.tool));
            return Consent::NobodyToAsk;
        };
        let mut typing = self.typing.as_ref().map(|typing| typing.borrow_mut());
        let (consent, is_kept) = approval::ask(approval, stream, typing.as_deref_mut());
        self.wishes_to_keep |= is_kept;
        self.has_shown_diffs = !approval.diffs.is_empty();
        if let Some(label) = wait {
            screen::wait(&label, None);
        }
        consent
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        let stream = editor::prompt_stream()?;
        screen::end_wait();
        stream.line(YELLOW, question);
        if let Some(typing) = &self.typing {
            approval::set_keys_aside(Some(&mut typing.borrow_mut()));
        }
        let editor::Entry::Line(answer) = editor::Editor::new("? ").read() else { return None };
        Some(answer)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        screen::end_wait();
        screen::end_line();
    }
}

fn show_edit(diff: &str) {
    approval::show_diff(&diff.split_inclusive('\n').take(DIFF_LINES).collect::<String>(), Stream::Err);
    if let Some(more @ 1..) = diff.lines().count().checked_sub(DIFF_LINES) {
        Stream::Err.line(DIM, &format!("  … {more} more lines (/diff)"));
    }
}

fn write_span(style: Style, text: &str) {
    if style == CODE_BLOCK { Stream::Out.write(style, text) } else { Stream::Out.write_prose(style, text) }
}

fn fit(line: &str) -> String {
    width::fit(line, terminal::size().columns)
}

/// The values of a call's arguments that fit on a line, each after a space: the path, but not the content.
fn gist(arguments: &str) -> String {
    let parsed: Value = serde_json::from_str(arguments).unwrap_or_default();
    let is_content = |name: &str| matches!(name, "content" | "old_string" | "new_string");
    let fields = parsed.as_object().into_iter().flatten().filter(|(name, _)| !is_content(name));
    let values = fields.filter_map(|(name, value)| match value {
        Value::String(text) => Some(format!(" {text}")),
        Value::Number(_) | Value::Bool(_) => Some(format!(" {name}={value}")),
        _ => None,
    });
    values.collect()
}
