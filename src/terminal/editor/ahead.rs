//! Typing while a task runs, and in the user's own editor.

use std::time::{Duration, Instant};

use super::Editor;
use crate::os::{self, cancel, terminal};
use crate::terminal::keys::{self, Key, MAX_MESSAGE_BYTES};
use crate::terminal::screen::{self, BOLD, DIM, Stream, YELLOW};
use crate::terminal::{is_exit, width};
use crate::text;

const EXIT: &str = "/exit";

/// Commands wait for the task's end.
fn is_message(line: &str) -> bool {
    !line.starts_with(['/', '!']) && !is_exit(line)
}

fn one_row(text: &str) -> String {
    text::visible(&text.replace('\n', "↵").replace('\t', " ")).into()
}

impl Editor {
    /// Takes the keys that have come, and shows the line below the task's output.
    pub fn type_ahead(&mut self) {
        while self.queued.last().is_none_or(|last| last != EXIT)
            && !cancel::requested()
            && let Some(key) = keys::next_key(Some(Duration::ZERO))
        {
            self.last_key_ahead = Some(Instant::now());
            match key {
                Key::Escape => cancel::request(),
                Key::Enter if self.is_pasting() => self.line.insert("\n"),
                Key::Enter if self.line.before_cursor().ends_with('\\') => drop(self.enter(false)),
                Key::Enter => self.queue_line(""),
                Key::Closed => self.queued.push(EXIT.into()),
                Key::Control('d') if self.line.text.is_empty() => self.queued.push(EXIT.into()),
                Key::Control('g') => self.edit_outside(),
                Key::Text(ref text) if self.line.text.len() + text.len() > MAX_MESSAGE_BYTES => {}
                _ => self.line.edit(&key),
            }
        }
        screen::show_typed(self.rows_ahead());
    }

    fn rows_ahead(&self) -> Vec<String> {
        let cells = terminal::size().columns - 1;
        let row = |line: &String| {
            let when = if is_message(line) { "next step" } else { "afterwards" };
            Stream::Err
                .paint(DIM, &width::fit(&format!("{when}: {}", one_row(text::head(line, 4 * cells))), cells))
        };
        let mut rows: Vec<String> = self.queued.iter().map(row).collect();
        if !self.line.text.is_empty() {
            let draft = one_row(text::tail(&self.line.text, 4 * cells));
            let mut shown = draft.chars();
            while width::of(shown.as_str()) + self.prompt.len() > cells && shown.next().is_some() {}
            rows.push(Stream::Err.paint(BOLD, self.prompt) + shown.as_str());
        }
        rows
    }

    /// Ends the line that is being typed, after adding `rest` to it.
    pub fn queue_line(&mut self, rest: &str) {
        let text = std::mem::take(&mut self.line.text) + rest;
        self.line.cursor = 0;
        self.history.add(&text);
        self.queued.extend(Some(text).filter(|text| !text.trim().is_empty()));
    }

    pub fn has_draft(&self) -> bool {
        !self.line.text.is_empty()
    }

    /// Keeps taking keys until the user pauses, so that none of them lands in the answer to a question.
    pub fn await_pause(&mut self, pause: Duration) {
        self.type_ahead();
        while self.last_key_ahead.is_some_and(|last| last.elapsed() < pause) && !cancel::requested() {
            std::thread::sleep(cancel::SLICE / 5);
            self.type_ahead();
        }
        screen::show_typed(Vec::new());
    }

    /// The messages that no command precedes.
    pub fn take_messages(&mut self) -> Vec<String> {
        self.type_ahead();
        let count = self.queued.iter().take_while(|line| is_message(line)).count();
        self.queued.drain(..count).collect()
    }

    /// After an interruption nothing is sent unseen, and nothing is lost: it all returns to the line.
    pub fn unqueue(&mut self) {
        self.queued.push(std::mem::take(&mut self.line.text));
        let text = std::mem::take(&mut self.queued).join("\n");
        self.line.set(text.trim_end_matches('\n'));
    }

    /// Ctrl-G.
    pub(super) fn edit_outside(&mut self) {
        screen::end_line();
        Stream::Err.write_raw("");
        match terminal::lend(|| edited(&self.line.text)) {
            Ok(text) => self.line.set(text.replace("\r\n", "\n").trim_end()),
            Err(problem) => Stream::Err.paragraph(YELLOW, &format!("{problem}; your text is as it was.")),
        }
    }
}

fn edited(text: &str) -> Result<String, String> {
    let usual = if cfg!(windows) { "notepad" } else { "vi" };
    let editor = os::variable("VISUAL").or_else(|| os::variable("EDITOR")).unwrap_or(usual.into());
    let file = std::env::temp_dir().join(format!("rsagent-{:016x}.md", os::random()));
    let succeeded =
        os::fs::write_private(&file, text.as_bytes()).and_then(|()| os::process::edit(&editor, &file));
    let saved = os::read::text_file(&file, MAX_MESSAGE_BYTES as u64);
    if saved.is_ok() {
        let _ = std::fs::remove_file(&file);
    }
    if !succeeded.map_err(|error| format!("cannot start {editor}: {error}"))? {
        return Err(format!("{editor} failed; set EDITOR to another"));
    }
    saved.map(Option::unwrap_or_default).map_err(|error| format!("cannot read {}: {error}", file.display()))
}
