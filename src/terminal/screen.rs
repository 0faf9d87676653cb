//! Every byte written to stdout and stderr: made harmless, coloured where the stream allows, and kept
//! clear of the spinner.

use std::cell::RefCell;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::status::Status;
use super::{layout, width};
use crate::os::{self, cancel};
use crate::text;

/// The parameters of a "select graphic rendition" sequence.
pub type Style = &'static str;

pub const PLAIN: Style = "";
pub const BOLD: Style = "1";
pub const DIM: Style = "2";
pub const ITALIC: Style = "3";
pub const RED: Style = "31";
pub const GREEN: Style = "32";
pub const YELLOW: Style = "33";
pub const CYAN: Style = "36";

const LIVE_LINES: usize = 3;
/// How long output must pause before the spinner shows: at a line's start, and after streamed text.
const PAUSE_BEFORE_SPINNER: [Duration; 2] = [Duration::from_millis(150), Duration::from_secs(1)];

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Device {
    Pipe,
    Dumb,
    /// It moves the cursor, but `NO_COLOR` is set.
    Monochrome,
    Colour,
}

fn classify(is_terminal: bool) -> Device {
    if !is_terminal {
        Device::Pipe
    } else if os::variable("TERM").as_deref() == Some("dumb") || !os::terminal::enable_escapes() {
        Device::Dumb
    } else if os::variable("NO_COLOR").is_some() {
        Device::Monochrome
    } else {
        Device::Colour
    }
}

impl Stream {
    pub fn device(self) -> Device {
        static DEVICES: OnceLock<[Device; 2]> = OnceLock::new();
        let devices = || [io::stdout().is_terminal(), io::stderr().is_terminal()].map(classify);
        DEVICES.get_or_init(devices)[self as usize]
    }

    /// `text` must be harmless already.
    pub fn paint(self, style: Style, text: &str) -> String {
        let plain = style.is_empty() || self.device() < Device::Colour;
        if plain { text.into() } else { format!("\x1b[{style}m{text}\x1b[0m") }
    }

    /// Writes text from anywhere. Only a piped stdout gets its control characters.
    pub fn write(self, style: Style, text: &str) {
        let is_data = self == Self::Out && self.device() == Device::Pipe;
        let text = if is_data { text.into() } else { text::visible(text) };
        if text.is_empty() {
            return;
        }
        self.end_other_line();
        self.write_raw(&self.paint(style, &text));
        SCREEN.with_borrow_mut(|screen| {
            screen.open_word = Default::default();
            screen.open_line = (!text.ends_with('\n')).then_some(self);
            screen.column = match text.rsplit_once('\n') {
                Some((_, last)) => width::of(last),
                None => screen.column + width::of(&text),
            };
        });
    }

    fn end_other_line(self) {
        if SCREEN.with_borrow(|screen| screen.open_line.is_some_and(|stream| stream != self)) {
            end_line();
        }
    }

    /// `write`, breaking rows between words. Nothing is held back: a streamed word that turns out too long
    /// for its row is erased and written again on the next.
    pub fn write_prose(self, style: Style, text: &str) {
        if self.device() < Device::Monochrome || text.is_empty() {
            return self.write(style, text);
        }
        self.end_other_line();
        let (text, columns) = (text::visible(text), os::terminal::size().columns);
        let (mut word, mut word_cells) =
            SCREEN.with_borrow_mut(|screen| std::mem::take(&mut screen.open_word));
        let mut used = layout::in_last_row(SCREEN.with_borrow(|screen| screen.column), columns);
        let continued = if word_cells == 0 { 0 } else { text.find([' ', '\n']).unwrap_or(text.len()) };
        let (word_end, rest) = text.split_at(continued);
        let added = width::of(word_end);
        if word_cells < used && used + added > columns && word_cells + added <= columns {
            self.write_raw(&format!("\r\x1b[{}C\x1b[K\n{word}", used - word_cells));
            used = word_cells;
            SCREEN.with_borrow_mut(|screen| screen.column = used);
        }
        self.write(style, &(word_end.to_owned() + &layout::wrap(rest, used + added, 0, columns)));
        let last = text.rsplit([' ', '\n']).next().unwrap_or_default();
        if last.len() < text.len() {
            (word, word_cells) = Default::default();
        }
        SCREEN.with_borrow_mut(|screen| {
            screen.open_word = (word + &self.paint(style, last), word_cells + width::of(last))
        });
    }

    /// `line` for prose.
    pub fn paragraph(self, style: Style, text: &str) {
        end_line();
        self.write_prose(style, text.strip_suffix('\n').unwrap_or(text));
        self.write(PLAIN, "\n");
    }

    /// Writes `text` on lines of its own.
    pub fn line(self, style: Style, text: &str) {
        end_line();
        self.write(style, text.strip_suffix('\n').unwrap_or(text));
        self.write(PLAIN, "\n");
    }

    /// Writes as it is: data for a pipe, or our own escape sequences.
    pub fn write_raw(self, text: &str) {
        if self.device() != Device::Pipe {
            SCREEN.with_borrow_mut(|screen| {
                screen.replace_transient(String::new(), Vec::new());
                screen.last_output = Some(Instant::now());
            });
        }
        match self {
            Self::Err => drop(send(&mut io::stderr(), text)),
            Self::Out if stdout_failure().is_some() => {}
            Self::Out => {
                let Err(error) = send(&mut io::stdout(), text) else { return };
                STDOUT_FAILURE.get_or_init(|| error.kind());
                if error.kind() != ErrorKind::BrokenPipe {
                    Self::Err.line(RED, &format!("rsagent: cannot write to stdout: {error}"));
                }
            }
        }
    }
}

static STDOUT_FAILURE: OnceLock<ErrorKind> = OnceLock::new();

/// Why stdout takes no more.
pub fn stdout_failure() -> Option<ErrorKind> {
    STDOUT_FAILURE.get().copied()
}

/// Some parents, such as Node, hand over a pipe that does not block, so a full one is waited for.
fn send(stream: &mut dyn Write, text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    loop {
        let step = if rest.is_empty() { stream.flush().map(|()| 0) } else { stream.write(rest) };
        match step {
            Ok(0) => return Ok(()),
            Ok(count) => rest = &rest[count..],
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                return Err(error);
            }
            Err(_) if cancel::terminating() => return Ok(()),
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

#[derive(Default)]
struct Screen {
    /// The stream whose last line has no newline yet.
    open_line: Option<Stream>,
    /// The cells in that line.
    column: usize,
    /// The word that ends it, as painted, and its cells.
    open_word: (String, usize),
    last_output: Option<Instant>,
    status: Option<Status>,
    /// The spinner's text as it stands on the screen, just before the cursor.
    spinner: String,
    /// The rows that stand below it. The cursor is at the end of the last.
    footer: Vec<String>,
    /// What the footer should show: a command's last lines, then what the user is typing.
    output_rows: Vec<String>,
    typed_rows: Vec<String>,
}

thread_local! {
    static SCREEN: RefCell<Screen> = RefCell::default();
}

impl Screen {
    /// Redraws what is erased before any lasting output.
    fn replace_transient(&mut self, spinner: String, footer: Vec<String>) {
        if spinner == self.spinner && footer == self.footer {
            return;
        }
        let columns = os::terminal::size().columns;
        let used = layout::in_last_row(self.column, columns);
        let mut bytes = match (self.footer.len(), width::of(&self.spinner)) {
            (0, 0) => String::new(),
            (0, _) if self.column == 0 => "\r".into(),
            (0, cells) => format!("\x1b[{cells}D"),
            (rows, _) => format!("\r{}\x1b[J\x1b[1A{}", step(rows - 1, 'A'), step(used, 'C')),
        };
        // The cursor could not come back to the end of a full row.
        if used == columns && !footer.is_empty() {
            bytes.push('\n');
            (self.open_line, self.column, self.open_word) = Default::default();
        }
        if !spinner.is_empty() {
            bytes += &Stream::Err.paint(DIM, &spinner);
        }
        bytes += "\x1b[K";
        bytes.extend(footer.iter().map(|row| format!("\n{row}")));
        let _ = send(&mut io::stderr(), &bytes);
        (self.spinner, self.footer) = (spinner, footer);
    }

    /// The current wait, to follow whatever is on the line.
    fn describe_wait(&self) -> Option<String> {
        let (status, after_text) = (self.status.as_ref()?, self.column > 0);
        let quiet_since = self.last_output.map_or(status.since, |last| last.max(status.since));
        if quiet_since.elapsed() < PAUSE_BEFORE_SPINNER[usize::from(after_text)] {
            return None;
        }
        let columns = os::terminal::size().columns;
        let room = (columns - 1).saturating_sub(layout::in_last_row(self.column, columns));
        let text = status.describe(status.since.elapsed(), room);
        Some(width::fit(&if after_text { format!(" {text}") } else { text }, room))
    }
}

/// Terminals take a step of 0 for one of 1.
pub fn step(count: usize, direction: char) -> String {
    if count == 0 { String::new() } else { format!("\x1b[{count}{direction}") }
}

/// Shows the end of a running command's output below the spinner, until the wait ends.
pub fn show_output(output: &str) {
    let cells = os::terminal::size().columns - 1;
    let row = |line: &str| {
        Stream::Err.paint(DIM, &width::fit(&text::visible(&format!("  {}", line.replace('\t', " "))), cells))
    };
    let lines: Vec<&str> = output.trim_end().lines().collect();
    let rows = lines[lines.len().saturating_sub(LIVE_LINES)..].iter().copied().map(row).collect();
    SCREEN.with_borrow_mut(|screen| screen.output_rows = rows);
}

/// Shows these rows below everything else from now on. They must be harmless and fit the window.
pub fn show_typed(rows: Vec<String>) {
    SCREEN.with_borrow_mut(|screen| screen.typed_rows = rows);
    draw_spinner();
}

/// Ends a line that was left open.
pub fn end_line() {
    if let Some(stream) = SCREEN.with_borrow(|screen| screen.open_line) {
        stream.write(PLAIN, "\n");
    }
}

/// The terminal has echoed the user's Enter.
pub fn note_line_ended() {
    SCREEN.with_borrow_mut(|screen| (screen.open_line, screen.column) = (None, 0));
}

/// Starts or changes the wait that the spinner shows. Its clock runs on until `end_wait`.
pub fn wait(label: &str, progress: Option<(u64, Option<u64>)>) {
    SCREEN.with_borrow_mut(|screen| {
        let since = screen.status.take().map_or_else(Instant::now, |status| status.since);
        screen.status = Some(Status { label: label.into(), progress, since });
    });
}

/// Gives the label of the wait that it ends.
pub fn end_wait() -> Option<String> {
    SCREEN.with_borrow_mut(|screen| {
        screen.output_rows.clear();
        screen.replace_transient(String::new(), Vec::new());
        screen.status.take().map(|status| status.label)
    })
}

/// The ticker: draws the current wait and the footer.
pub fn draw_spinner() {
    if Stream::Err.device() < Device::Monochrome {
        return;
    }
    SCREEN.with_borrow_mut(|screen| {
        let spinner = screen.describe_wait();
        let output = if spinner.is_some() { &screen.output_rows[..] } else { &[] };
        let mut footer = [output, &screen.typed_rows].concat();
        // Rows that scroll off the top cannot be erased.
        footer.drain(..footer.len().saturating_sub(os::terminal::size().rows - 1));
        screen.replace_transient(spinner.unwrap_or_default(), footer);
    });
}
