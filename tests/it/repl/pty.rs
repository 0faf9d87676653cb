//! A pseudo-terminal to run the binary on, and a small emulator to read its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};
use unicode_width::UnicodeWidthChar;

/// Makes the terminal the program's own, so that Ctrl-C and a resize raise their signals.
const LAUNCHER: &str = "import fcntl, os, sys, termios
os.setsid()
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])";

pub struct Terminal {
    pub child: Child,
    keyboard: File,
    device: OwnedFd,
    output: Arc<Mutex<Vec<u8>>>,
    columns: usize,
}

impl Terminal {
    pub fn start(command: &mut Command, columns: u16) -> Self {
        let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&controller).unwrap();
        pty::unlockpt(&controller).unwrap();
        let path = pty::ptsname(&controller, Vec::new()).unwrap();
        let device =
            rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        set_size(&device, columns);
        let mut launcher = Command::new("python3");
        launcher.args(["-I", "-S", "-c", LAUNCHER]).arg(command.get_program()).args(command.get_args());
        launcher.env_clear().env("TERM", "xterm").current_dir(command.get_current_dir().unwrap());
        launcher.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let end = || device.try_clone().unwrap();
        let child = launcher.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keyboard, output) = (File::from(controller), Arc::new(Mutex::new(Vec::new())));
        let (mut screen, seen) = (keyboard.try_clone().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                seen.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, keyboard, device, output, columns: columns.into() }
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line at an empty prompt, and waits for the text that it must bring.
    #[track_caller]
    pub fn enter(&self, line: &str, expected: &str) -> &Self {
        let before = self.prompts(">").screen().matches(expected).count();
        self.press(&format!("{line}\r"));
        self.until(expected, |screen| screen.text.matches(expected).count() > before)
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        self.until(text, |screen| screen.text.contains(text))
    }

    /// Waits until the screen ends with these whole lines.
    #[track_caller]
    pub fn prompts(&self, lines: &str) -> &Self {
        self.until(lines, |screen| format!("\n{}", screen.text).ends_with(&format!("\n{lines}")))
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Screen) -> bool) -> &Self {
        let start = Instant::now();
        while !holds(&Screen::draw(&self.raw(), self.columns)) {
            assert!(start.elapsed() < Duration::from_secs(60), "never saw {what:?} on:\n{}", self.screen());
            std::thread::sleep(Duration::from_millis(10));
        }
        self
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into()
    }

    pub fn screen(&self) -> String {
        Screen::draw(&self.raw(), self.columns).text
    }

    /// The emulator then wraps everything anew, as terminals do.
    pub fn resize(&mut self, columns: u16) {
        let text = self.screen();
        *self.output.lock().unwrap() = format!("{} \x1b[D", text.replace('\n', "\r\n")).into();
        self.columns = columns.into();
        set_size(&self.device, columns);
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Checks that the terminal is left as it was found.
    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        crate::support::wait_until("the exit", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.screen());
        let modes = termios::tcgetattr(&self.device).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        self.until("paste marks off", |_| self.raw().rfind("\x1b[?2004h") <= self.raw().rfind("\x1b[?2004l"));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(device: &OwnedFd, columns: u16) {
    termios::tcsetwinsize(device, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
        .unwrap();
}

/// All that was written, with what scrolled away and without trailing spaces.
pub struct Screen {
    pub text: String,
    pub cursor_column: usize,
}

impl Screen {
    fn draw(output: &str, columns: usize) -> Self {
        let (mut rows, mut row, mut column) = (Vec::<Vec<String>>::new(), 0, 0);
        let mut letters = output.chars();
        while let Some(letter) = letters.next() {
            let cells = letter.width().unwrap_or(0);
            if column + cells > columns {
                (row, column) = (row + 1, 0);
            }
            rows.resize(rows.len().max(row + 1), vec![" ".to_owned(); columns]);
            match letter {
                '\r' => column = 0,
                '\n' => row += 1,
                '\t' => column = (column / 8 * 8 + 8).min(columns - 1),
                '\x1b' => {
                    let rest = letters.as_str();
                    let Some(end) = rest.find(|letter: char| letter.is_ascii_alphabetic()) else { break };
                    let count = rest[1..end].parse().unwrap_or(1);
                    match &rest[end..=end] {
                        "A" => row -= count,
                        "C" => column += count,
                        "D" => column = column.min(columns - 1) - count,
                        erase @ ("J" | "K") => {
                            rows[row][column..].fill(" ".into());
                            rows.truncate(if erase == "J" { row + 1 } else { rows.len() });
                        }
                        other => assert!("mhl".contains(other), "unexpected sequence {:?}", &rest[..=end]),
                    }
                    letters = rest[end + 1..].chars();
                }
                _ if cells == 0 => rows[row][column.saturating_sub(1)].push(letter),
                _ => {
                    rows[row][column..column + cells].fill(String::new());
                    rows[row][column] = letter.into();
                    column += cells;
                }
            }
        }
        let lines: Vec<String> = rows.iter().map(|row| row.concat().trim_end().into()).collect();
        Self { text: lines.join("\n").trim_end().into(), cursor_column: column }
    }
}
