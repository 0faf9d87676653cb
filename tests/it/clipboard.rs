//! The clipboard tools, with stand-in programs, and with the real ones under Xvfb.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::support::*;

const TEXT: &str = "déjà 漢 $(x) 'a' \"b\"\nsecond";

/// A call that can find only the programs that the test installed.
fn tool(project: &Project, name: &str, variables: &[(&str, &str)]) -> Command {
    let mut command = project.command(&["--yes", "--tool", name, &json!({"content": TEXT}).to_string()]);
    command.env("PATH", project.base.join("bin")).envs(variables.iter().copied());
    command
}

fn install_stand_in(project: &Project, name: &str) {
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *-o*|*--no-newline*) /bin/cat {name};; *) /bin/cat > {name};; esac"
    );
    project.install(name, &script.replace(" wl-paste", " wl-copy"));
}

#[test]
fn the_program_for_the_session_is_used() {
    let project = Project::new();
    ["wl-copy", "wl-paste", "xclip", "xsel"].iter().for_each(|name| install_stand_in(&project, name));
    let round_trip = |variable, store| {
        run(&mut tool(&project, "write_clipboard", &[(variable, "stand-in")])).success().says("OK");
        assert_eq!(project.read(store), TEXT);
        run(&mut tool(&project, "read_clipboard", &[(variable, "stand-in")])).success().says(TEXT);
    };
    round_trip("WAYLAND_DISPLAY", "wl-copy");
    round_trip("DISPLAY", "xclip");
    project.install("xclip", "#!/bin/sh\nexit 1");
    round_trip("DISPLAY", "xsel");
}

#[test]
fn a_missing_or_failing_program_is_named() {
    let project = Project::new();
    for name in ["read_clipboard", "write_clipboard"] {
        run(&mut tool(&project, name, &[])).exits(1).says("Install wl-clipboard");
    }
    project.install("xclip", "#!/bin/sh\necho 'Error: cannot open display' >&2; exit 1");
    run(&mut tool(&project, "read_clipboard", &[])).exits(1).says("cannot open display");
    run(&mut tool(&project, "write_clipboard", &[])).exits(1).says("xclip failed");
}

#[test]
fn writing_asks_first() {
    let project = Project::new();
    install_stand_in(&project, "xclip");
    project.tool_with(&[], "write_clipboard", json!({"content": "x"})).exits(1).says("--yes");
    assert!(!project.exists("xclip"));
}

#[test]
fn over_ssh_the_terminal_is_asked() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let terminal = std::fs::File::options().write(true).open(name.to_str().unwrap()).unwrap();
    let project = Project::new();
    let mut command = project.command(&["--yes", "--tool", "write_clipboard", r#"{"content": "hé"}"#]);
    run(command.env("SSH_TTY", "x").stderr(terminal)).success().says("OSC 52");
    let mut shown = Vec::new();
    BufReader::new(std::fs::File::from(screen)).read_until(7, &mut shown).unwrap();
    assert!(shown.ends_with(b"\x1b]52;c;aMOp\x07"), "{shown:?}");
}

/// An X server on a display number of its own choice.
struct Display(Child, String);

impl Display {
    fn start() -> Self {
        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (mut server, mut number) = (xvfb.spawn().unwrap(), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        Self(server, format!(":{}", number.trim().parse::<u32>().unwrap()))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // It removes its socket on this signal, and its clients end with it.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        );
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Xvfb, xclip and xsel"]
fn the_real_programs_keep_the_text_after_we_exit() {
    for program in ["xclip", "xsel"] {
        let (project, display) = (Project::new(), Display::start());
        project.sh(&format!("mkdir ../bin && ln -s \"$(command -v {program})\" ../bin/"));
        let call = |name| run(&mut tool(&project, name, &[("DISPLAY", &display.1)])).success();
        call("read_clipboard").says("holds no text");
        call("write_clipboard");
        wait_until("the text is on the clipboard", || call("read_clipboard").stdout.trim_end() == TEXT);
        assert_eq!(project.sh(&format!("DISPLAY={} xclip -selection clipboard -o", display.1)), TEXT);
    }
}
