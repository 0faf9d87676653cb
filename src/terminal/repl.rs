//! The REPL: reads a line, runs it as a message or a command, and updates the summary meanwhile.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::console::SharedEditor;
use super::editor::{Editor, Entry};
use super::history::History;
use super::{Console, bang, commands, is_exit, layout, screen, status};
use crate::agent::{self, Agent, Report, Stop, Task};
use crate::event::{Approval, Consent, Event, Frontend, Showing};
use crate::gate::Mode;
use crate::os::{cancel, terminal};

struct Repl<'a> {
    agent: &'a mut Agent,
    console: &'a mut Console,
    /// `--image` files, for the first message.
    first: Task,
    editor: SharedEditor,
    summary_is_due: bool,
    last_line_failed: bool,
}

/// Runs the REPL. Gives whether it succeeded: the user left it, or the last piped line worked.
pub fn repl(agent: &mut Agent, first: Task, console: &mut Console) -> bool {
    let is_typed = std::io::stdin().is_terminal();
    let mut editor = Editor::new("> ");
    if is_typed {
        editor.history = History::load();
    }
    console.begin_conversing();
    let editor = Rc::new(RefCell::new(editor));
    let mut repl = Repl { agent, console, first, editor, summary_is_due: false, last_line_failed: false };
    repl.greet(is_typed);
    // Piped lines were written without seeing the replies, so none runs after an interruption.
    while !cancel::terminating() && (is_typed || !cancel::requested()) {
        cancel::clear();
        let entry = repl.read();
        if cancel::terminating() {
            break;
        }
        match entry {
            Entry::Line(line) if !is_exit(&line) => repl.handle(&line),
            Entry::Interrupted { was_empty: true } if is_typed => {
                repl.console.note("Ctrl-D or /exit leaves.")
            }
            Entry::Interrupted { .. } => {}
            Entry::ShiftTab => repl.agent.set_mode(repl.agent.mode().next()),
            Entry::Line(_) | Entry::End => return is_typed || !repl.last_line_failed,
        }
    }
    false
}

impl Repl<'_> {
    /// Commands that need no model still work without one, and each message tries to connect again.
    fn greet(&mut self, is_typed: bool) {
        let connected = self.agent.connect(self.console);
        screen::end_wait();
        match connected {
            Ok(()) => {
                let model = self.agent.status().model;
                self.note_parts(&[concat!("rsagent ", env!("CARGO_PKG_VERSION")).into(), model]);
                if is_typed {
                    self.agent.read_ahead();
                }
            }
            Err(cause) => self.fail(&cause),
        }
        super::conversations::show_end(self.agent, self.console);
        if is_typed {
            self.console.note("/help lists the commands.");
        }
    }

    fn fail(&mut self, cause: &str) {
        self.console.show(Event::Error(cause));
        self.last_line_failed = true;
    }

    fn handle(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        self.last_line_failed = false;
        // `![` starts a pasted Markdown picture.
        let outcome = match line.strip_prefix('!') {
            Some(command) if !command.starts_with('[') => bang::run(self.agent, command.trim(), self.console),
            _ => self.obey(line),
        };
        screen::end_wait();
        if let Err(cause) = outcome {
            self.fail(&cause);
        }
        self.console.note("");
        self.console.stop_if_unread();
    }

    /// Runs a command or a message.
    fn obey(&mut self, line: &str) -> Result<(), String> {
        let message = match commands::run(self.agent, line, self.console) {
            Some(reply) => commands::show(reply?, self.console),
            None => Some(line.trim().into()),
        };
        message.map_or(Ok(()), |message| self.send(message))
    }

    /// Runs a message as a task. The agent shows its own errors.
    fn send(&mut self, text: String) -> Result<(), String> {
        let (task, start) = (Task { text, ..std::mem::take(&mut self.first) }, Instant::now());
        let report = self.console.run_steered(self.agent, task, &self.editor);
        let answered = matches!(report.stop, Stop::Answered(_));
        self.last_line_failed = !answered || report.lacked_consent;
        self.summary_is_due = answered;
        self.sum_up(&report, start.elapsed());
        if !answered || !self.agent.has_plan_to_accept() || !self.console.can_ask() {
            return Ok(());
        }
        let (summary, always) = ("Carry out this plan?", Some("what auto mode covers"));
        match self.console.approve(&Approval { call_id: "", tool: "plan", summary, diffs: &[], always }) {
            Consent::Yes => self.obey("/accept"),
            Consent::Always => self.obey("/accept auto"),
            Consent::No(reason) if !reason.is_empty() => self.send(reason),
            Consent::No(_) | Consent::NobodyToAsk => Ok(()),
        }
    }

    fn sum_up(&mut self, report: &Report, elapsed: Duration) {
        let status = self.agent.status();
        let time = if elapsed.as_secs() < 10 {
            format!("{}.{}s", elapsed.as_secs(), elapsed.subsec_millis() / 100)
        } else {
            status::clock(elapsed)
        };
        let model = std::mem::take(&mut self.console.model);
        let mut parts = vec![if model.is_empty() { status.model.clone() } else { model }];
        parts.extend(agent::spending(&report.usage));
        parts.extend([format!("context {}", status.context()), time]);
        self.note_parts(&parts);
    }

    fn note_parts(&self, parts: &[String]) {
        self.console.note(&layout::join(parts, terminal::size().columns));
    }

    fn read(&mut self) -> Entry {
        let phrases = commands::phrases(self.agent);
        self.editor.borrow_mut().phrases = phrases;
        let mode = self.agent.mode();
        self.editor.borrow_mut().label = if mode == Mode::Ask { "" } else { mode.name() };
        let early = if self.summary_is_due { self.read_while_summarising() } else { None };
        // A change of mode needs the agent, so it interrupts the summary, which then starts again.
        self.summary_is_due = matches!(early, Some(Entry::ShiftTab));
        early.unwrap_or_else(|| self.editor.borrow_mut().read())
    }

    /// The prompt works as usual during the summary call, and a finished line cancels the call. Leaving
    /// waits for it. Gives the entry, if one was finished in that time.
    fn read_while_summarising(&mut self) -> Option<Entry> {
        let leaves = |entry: &Entry| {
            matches!(entry, Entry::End) || matches!(entry, Entry::Line(line) if is_exit(line))
        };
        let typed_ahead = self.editor.borrow_mut().advance(Some(Duration::ZERO));
        if typed_ahead.as_ref().is_some_and(|entry| !leaves(entry)) {
            return typed_ahead;
        }
        let entry = Rc::new(RefCell::new(typed_ahead));
        let (editor, finished, spins) = (self.editor.clone(), entry.clone(), !self.console.settings.quiet);
        cancel::set_ticker(Some(Box::new(move || {
            let mut finished = finished.borrow_mut();
            if finished.is_none() {
                *finished = editor.borrow_mut().advance(Some(Duration::ZERO));
            }
            match &*finished {
                Some(entry) if !leaves(entry) => cancel::request(),
                Some(_) if spins => {
                    screen::wait("saving a summary; Ctrl-C skips it", None);
                    screen::draw_spinner();
                }
                _ => {}
            }
        })));
        let mut warn_above_prompt = |event: Event| {
            if let Event::Warning(_) = event {
                self.editor.borrow_mut().hide();
                self.console.show(event);
            }
        };
        self.agent.distill(&mut Showing(&mut warn_above_prompt));
        screen::end_wait();
        self.console.start_spinner();
        let entry = entry.take();
        if matches!(entry, Some(Entry::Line(_) | Entry::End)) {
            cancel::clear();
        }
        entry
    }
}
