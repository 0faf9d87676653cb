//! The programs that reach the clipboard on each platform, and the terminal's own way to it.

use std::io::{self, IsTerminal, Write};
use std::process::Command;

use super::{process, variable};
use crate::formats::base64;

/// A program with its arguments.
type Words = &'static [&'static str];

pub struct Helper {
    pub copy: Words,
    pub paste: Words,
    /// The variable that names its display.
    display: Option<&'static str>,
}

const WAYLAND: Helper = Helper {
    copy: &["wl-copy", "--type", "text/plain;charset=utf-8"],
    paste: &["wl-paste", "--no-newline", "--type", "text"],
    display: Some("WAYLAND_DISPLAY"),
};
const XCLIP: Helper = Helper {
    copy: &["xclip", "-selection", "clipboard", "-i"],
    paste: &["xclip", "-selection", "clipboard", "-o"],
    display: Some("DISPLAY"),
};
const XSEL: Helper = Helper {
    copy: &["xsel", "--clipboard", "--input"],
    paste: &["xsel", "--clipboard", "--output"],
    display: Some("DISPLAY"),
};
const MACOS: Helper = Helper { copy: &["pbcopy"], paste: &["pbpaste"], display: None };
/// The text travels as UTF-8 on the standard streams, so it is never part of the script.
const POWERSHELL: Helper = Helper {
    copy: &[
        "powershell.exe",
        "-NoProfile",
        "-Command",
        "Set-Clipboard -Value ([IO.StreamReader]::new([Console]::OpenStandardInput()).ReadToEnd())",
    ],
    paste: &[
        "powershell.exe",
        "-NoProfile",
        "-Command",
        "$out = [IO.StreamWriter]::new([Console]::OpenStandardOutput()); \
         $out.Write([string](Get-Clipboard -Raw)); $out.Flush()",
    ],
    display: None,
};

/// The platform's helpers in order of preference, and how to get one. WSL reaches PowerShell too.
const PLATFORM: (&[Helper], &str) = if cfg!(windows) {
    (&[POWERSHELL], "Put powershell.exe on PATH")
} else if cfg!(target_os = "macos") {
    (&[MACOS], "Put /usr/bin, which has pbcopy and pbpaste, on PATH")
} else {
    (
        &[WAYLAND, XCLIP, XSEL, POWERSHELL],
        "Install wl-clipboard for Wayland, or xclip or xsel for X11 (such as with `apt install xclip`)",
    )
};

pub const HOW_TO_INSTALL: &str = PLATFORM.1;
/// Terminals drop a sequence of over 100,000 bytes.
pub const MAX_TERMINAL_BYTES: usize = 74_000;

impl Helper {
    /// Whether it has a display to talk to. One without is worth trying only for its own error.
    fn has_display(&self) -> bool {
        self.display.is_none_or(|name| variable(name).is_some())
    }

    /// Over SSH, only a forwarded display is the user's own.
    pub fn reaches_the_user(&self) -> bool {
        !is_over_ssh() || self.display.is_some() && self.has_display()
    }
}

/// Those with a display come first.
pub fn helpers() -> impl Iterator<Item = &'static Helper> {
    let with_display = |wanted: bool| PLATFORM.0.iter().filter(move |helper| helper.has_display() == wanted);
    with_display(true).chain(with_display(false))
}

/// `None` when the program is not installed.
pub fn command(words: Words) -> Option<Command> {
    let mut command = process::command(process::find_program(words[0])?);
    command.args(&words[1..]);
    if cfg!(target_os = "macos") {
        // pbcopy and pbpaste take their encoding from the locale.
        command.env("LC_ALL", "en_US.UTF-8");
    }
    Some(command)
}

pub fn is_over_ssh() -> bool {
    ["SSH_TTY", "SSH_CONNECTION", "SSH_CLIENT"].into_iter().any(|name| variable(name).is_some())
}

/// Asks the terminal to set the clipboard (OSC 52). No terminal says whether it did.
pub fn copy_through_terminal(text: &str) -> io::Result<()> {
    let mut sequence = format!("\x1b]52;c;{}\x07", base64::encode(text.as_bytes()));
    if variable("TMUX").is_some() {
        // tmux takes the plain form under `set-clipboard on`, and this one under `allow-passthrough`.
        sequence += &format!("\x1bPtmux;\x1b{sequence}\x1b\\");
    }
    if io::stderr().is_terminal() {
        return io::stderr().write_all(sequence.as_bytes());
    }
    let terminal = if cfg!(windows) { "CONOUT$" } else { "/dev/tty" };
    std::fs::File::options().write(true).open(terminal)?.write_all(sequence.as_bytes())
}
