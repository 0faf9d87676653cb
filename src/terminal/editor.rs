//! The line editor: reads one entry, with history, search and completion.
//!
//! It uses only these sequences: cursor up (`A`) and right (`C`), erase below (`J`), and clear (`H`, `2J`).
//! On a pipe or a dumb terminal it reads whole lines and draws nothing.

mod ahead;

use std::io::IsTerminal;
use std::time::Duration;

use super::complete;
use super::history::History;
use super::keys::{self, Key, MAX_MESSAGE_BYTES};
use super::line::Line;
use super::screen::{self, BOLD, DIM, Device, PLAIN, Stream, YELLOW, step};
use crate::os::cancel;
use crate::os::terminal::{self, RawMode};

const MAX_LISTED_CANDIDATES: usize = 60;
/// It erases from the second cell: from the top left corner, tmux would copy the screen to its history.
const ERASE_BELOW: &str = " \x1b[J\r";

pub enum Entry {
    Line(String),
    /// Ctrl-C. The cancellation stays set.
    Interrupted {
        was_empty: bool,
    },
    /// The user asks for the next mode. The text stays in the line.
    ShiftTab,
    End,
}

#[derive(Default)]
pub struct Editor {
    pub history: History,
    /// The commands to complete; see `complete::candidates`.
    pub phrases: Vec<String>,
    /// A word to show before the prompt.
    pub label: &'static str,
    prompt: &'static str,
    line: Line,
    /// The history entry on show, and the text that was there before it.
    recalled: Option<(usize, String)>,
    /// What Ctrl-R is looking for.
    search: Option<String>,
    /// How far below our first row the cursor stands, while we are on the screen.
    drawn: Option<usize>,
    /// The first row on show, when the text is taller than the window.
    top_row: usize,
    /// What was entered during a task and has not been used yet, oldest first.
    queued: Vec<String>,
    last_key_ahead: Option<std::time::Instant>,
    _raw_mode: Option<RawMode>,
}

/// Where the user sees a question, if someone is there to answer it.
pub fn prompt_stream() -> Option<Stream> {
    if !std::io::stdin().is_terminal() {
        return None;
    }
    [Stream::Err, Stream::Out].into_iter().find(|stream| stream.device() != Device::Pipe)
}

pub fn can_edit() -> bool {
    prompt_stream() == Some(Stream::Err) && Stream::Err.device() >= Device::Monochrome
}

impl Editor {
    /// The terminal stays raw for as long as the editor lives, so that keys typed ahead are not echoed.
    pub fn new(prompt: &'static str) -> Self {
        Self { prompt, _raw_mode: can_edit().then(RawMode::enter).flatten(), ..Self::default() }
    }

    pub fn read(&mut self) -> Entry {
        loop {
            if let Some(entry) = self.advance(cancel::do_chore().then_some(cancel::SLICE)) {
                return entry;
            }
        }
    }

    /// Shows the prompt and takes the keys that have come, waiting up to `timeout` for each.
    pub fn advance(&mut self, timeout: Option<Duration>) -> Option<Entry> {
        let next = if can_edit() { keys::next_key } else { keys::next_line };
        if !self.queued.is_empty() {
            let text = self.queued.remove(0);
            Stream::Err.line(PLAIN, &format!("{}{text}", self.shown_prompt()));
            return Some(Entry::Line(text));
        }
        let mut stale = self.drawn.is_none();
        loop {
            if self.drawn.is_none() || (stale && !keys::has_pending()) {
                self.draw(true);
            }
            let key = if cancel::requested() { Key::Control('c') } else { next(timeout)? };
            if let Some(entry) = self.press(key) {
                return Some(entry);
            }
            stale = true;
        }
    }

    /// Makes room for other output; the next `advance` draws the prompt again.
    pub fn hide(&mut self) {
        match self.drawn.take() {
            Some(rows) if can_edit() => Stream::Err.write_raw(&format!("\r{}{ERASE_BELOW}", step(rows, 'A'))),
            _ => screen::end_line(),
        }
    }

    fn press(&mut self, key: Key) -> Option<Entry> {
        if self.search.is_some() && self.press_in_search(&key) {
            return None;
        }
        match key {
            Key::Line(text) => {
                screen::note_line_ended();
                self.line.insert(&text);
                self.drawn = None;
                return self.enter(false);
            }
            Key::Enter => return self.enter(self.is_pasting()),
            Key::Control('c') => {
                cancel::request();
                keys::discard(Duration::ZERO);
                return Some(Entry::Interrupted { was_empty: self.finish().is_empty() });
            }
            Key::Control('d') if !self.line.text.is_empty() => self.line.edit(&key),
            Key::Control('d') | Key::Closed => {
                self.finish();
                return Some(Entry::End);
            }
            Key::Text(text) if self.line.text.len() + text.len() > MAX_MESSAGE_BYTES => {
                return self.press(Key::TooLong);
            }
            Key::TooLong => {
                self.hide();
                let limit = MAX_MESSAGE_BYTES >> 20;
                let warning = format!("That text is over {limit} MiB. Save it and attach it with @FILE.");
                Stream::Err.paragraph(YELLOW, &warning);
            }
            Key::Control(letter @ ('p' | 'n')) if !self.line.change_line(letter == 'p') => {
                self.recall(letter == 'p');
            }
            Key::Control('r') => self.search = Some(String::new()),
            Key::Control('g') => {
                self.hide();
                self.edit_outside();
            }
            Key::Control('l') => {
                Stream::Err.write_raw("\x1b[H\x1b[2J");
                self.drawn = None;
            }
            Key::Tab => self.complete(),
            Key::ShiftTab if self.takes_messages() => {
                self.hide();
                return Some(Entry::ShiftTab);
            }
            Key::Resized => {
                // The terminal has wrapped our rows anew.
                let layout = self.line.layout(&self.shown_prompt(), terminal::size().columns);
                self.drawn = self.drawn.map(|_| layout.cursor_row.saturating_sub(self.top_row));
            }
            Key::Resumed => self.drawn = None,
            _ => self.line.edit(&key),
        }
        None
    }

    /// False at a question, which has no commands to complete.
    fn takes_messages(&self) -> bool {
        !self.phrases.is_empty()
    }

    /// Where a terminal does not mark pastes, an Enter with text hard on its heels is part of one. Commands
    /// typed ahead stay entries of their own.
    fn is_pasting(&self) -> bool {
        let is_command = |line: &str| self.phrases.iter().any(|name| line.split(' ').next() == Some(name));
        let takes_text = self.takes_messages() && !is_command(&self.line.text);
        takes_text && keys::burst().is_some_and(|next| !is_command(&next))
    }

    fn enter(&mut self, is_pasted: bool) -> Option<Entry> {
        if !is_pasted && !self.line.before_cursor().ends_with('\\') {
            let text = self.finish();
            self.history.add(&text);
            return Some(Entry::Line(text));
        }
        if !is_pasted {
            self.line.edit(&Key::Backspace);
        }
        self.line.insert("\n");
        None
    }

    /// Leaves the whole text on the screen, and gives it.
    fn finish(&mut self) -> String {
        if can_edit() {
            self.line.cursor = self.line.text.len();
            self.draw(false);
            Stream::Err.write_raw("\n");
        }
        screen::end_line();
        (self.drawn, self.recalled, self.top_row, self.line.cursor) = (None, None, 0, 0);
        std::mem::take(&mut self.line.text)
    }

    fn recalled_index(&self) -> usize {
        self.recalled.as_ref().map_or(self.history.entries.len(), |(index, _)| *index)
    }

    fn recall(&mut self, older: bool) {
        let index = self.recalled_index();
        self.show_entry(if older { index.saturating_sub(1) } else { index + 1 });
    }

    /// Past the newest entry lies the text that the user was writing.
    fn show_entry(&mut self, index: usize) {
        let draft = self.recalled.take().map_or_else(|| self.line.text.clone(), |(_, draft)| draft);
        self.line.set(self.history.entries.get(index).unwrap_or(&draft));
        self.recalled = (index < self.history.entries.len()).then_some((index, draft));
    }

    /// False for a key that ends the search and then has its usual effect.
    fn press_in_search(&mut self, key: &Key) -> bool {
        let mut query = self.search.take().unwrap_or_default();
        let mut before = self.history.entries.len();
        match key {
            Key::Text(text) => query.push_str(text),
            Key::Backspace => drop(query.pop()),
            Key::Control('r') => before = self.recalled_index(),
            Key::Control('g') | Key::Escape => {
                self.show_entry(before);
                return true;
            }
            _ => return false,
        }
        if let Some(index) = self.history.find(&query, before) {
            self.show_entry(index);
        }
        self.search = Some(query);
        true
    }

    fn complete(&mut self) {
        let before = self.line.before_cursor();
        let (start, candidates) = complete::candidates(before, &self.phrases);
        let word = &before[start..];
        let names_something = before.starts_with(['/', '!']) || word.starts_with('@');
        let is_pasting_words = || keys::burst().is_some_and(|next| !next.is_empty());
        if !names_something && (word.is_empty() || is_pasting_words()) {
            return self.line.insert("\t");
        }
        let common = complete::common_start(&candidates);
        if common.len() > word.len() {
            self.line.remove_to(start);
            self.line.insert(common);
        } else if candidates.len() > 1 {
            let folder = common.trim_end_matches(|letter| letter != '/').len();
            let skipped = if folder > 1 { folder } else { 0 };
            let listed = candidates.iter().take(MAX_LISTED_CANDIDATES);
            let names: Vec<&str> = listed.map(|name| name[skipped..].trim_end()).collect();
            let more = if candidates.len() > names.len() { "  …" } else { "" };
            self.hide();
            Stream::Err.paragraph(DIM, &(names.join("  ") + more));
        }
    }

    fn shown_prompt(&self) -> String {
        match &self.search {
            Some(query) if self.history.find(query, usize::MAX).is_none() => {
                format!("no match for `{query}`: ")
            }
            Some(query) => format!("search `{query}`: "),
            None if can_edit() || self.line.text.is_empty() => [self.label, self.prompt].concat(),
            None => "  ".into(),
        }
    }

    /// One write, so that nothing flickers. `within_window` shows only the rows around the cursor, since
    /// rows that scroll off the top cannot be drawn again.
    fn draw(&mut self, within_window: bool) {
        let prompt = self.shown_prompt();
        if self.drawn.is_none() {
            screen::end_line();
        }
        if !can_edit() {
            if let (None, Some(stream)) = (self.drawn.replace(0), prompt_stream()) {
                stream.write(PLAIN, &prompt);
            }
            return;
        }
        let size = terminal::size();
        let layout = self.line.layout(&prompt, size.columns);
        let height = if within_window { size.rows.min(layout.rows.len()) } else { layout.rows.len() };
        let lowest_top = layout.cursor_row.min(layout.rows.len() - height);
        self.top_row = self.top_row.max((layout.cursor_row + 1).saturating_sub(height)).min(lowest_top);
        let rows = layout.rows[self.top_row..][..height].concat();
        let rows = rows.strip_suffix('\n').unwrap_or(&rows);
        let rows = match rows.strip_prefix(&prompt) {
            Some(typed) => Stream::Err.paint(BOLD, &prompt) + typed,
            None => rows.into(),
        };
        let cursor_row = layout.cursor_row - self.top_row;
        let to_first_row = step(self.drawn.replace(cursor_row).unwrap_or(0), 'A');
        let to_cursor = step(height - 1 - cursor_row, 'A') + &step(layout.cursor_column, 'C');
        Stream::Err.write_raw(&format!("\r{to_first_row}{ERASE_BELOW}{rows}\r{to_cursor}"));
    }
}
