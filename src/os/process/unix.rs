//! A child's pipes, its exit and its end.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::time::{Duration, Instant};

use super::{Activity, READ_SIZE, keeper};
use crate::os::poll::{self, Watch};

const F_SETFL: i32 = 4;
const O_NONBLOCK: i32 = if cfg!(target_os = "linux") { 0x800 } else { 4 };

unsafe extern "C" {
    fn fcntl(descriptor: i32, command: i32, ...) -> i32;
}

pub fn program_path(program: &OsStr) -> PathBuf {
    program.into()
}

pub fn shell(line: &str) -> Command {
    // Models write for bash. Not from `PATH`, where a project could have put its own.
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"]
        .into_iter()
        .find(|path| executable(Path::new(path)).is_some());
    let mut shell = super::command(bash.unwrap_or("/bin/sh"));
    shell.arg0(if bash.is_some() { "bash" } else { "sh" });
    // One pipe keeps the two streams in order. Programs such as rg would search a piped stdin.
    shell.arg("-c").arg(format!("exec 2>&1 </dev/null; {line}"));
    shell.env_remove("CDPATH").env_remove("BASH_ENV");
    shell
}

pub fn executable(path: &Path) -> Option<PathBuf> {
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && crate::os::fs::mode(&metadata) & 0o111 != 0).then(|| path.into())
}

pub struct Group {
    /// The keeper, if the program has one.
    leader: std::process::Child,
    lifeline: Option<io::PipeWriter>,
    /// Whether `end` has anything left to do.
    pub owned: bool,
    stdin: Option<ChildStdin>,
    unsent: VecDeque<u8>,
    closing: bool,
    /// Stdout and stderr, until each one ends.
    outputs: [Option<File>; 2],
}

impl Group {
    pub fn spawn(mut command: Command, owned: bool, lifeline: Option<io::PipeWriter>) -> io::Result<Self> {
        let mut leader = command.spawn()?;
        let stdin = leader.stdin.take();
        if let Some(stdin) = &stdin {
            // SAFETY: the descriptor is open, and this command takes one integer.
            unsafe { fcntl(stdin.as_raw_fd(), F_SETFL, O_NONBLOCK) };
        }
        let outputs = [leader.stdout.take().map(OwnedFd::from), leader.stderr.take().map(OwnedFd::from)];
        let outputs = outputs.map(|output| output.map(File::from));
        Ok(Self { leader, lifeline, owned, stdin, unsent: VecDeque::new(), closing: false, outputs })
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        self.write();
    }

    pub fn close_input(&mut self) {
        self.closing = true;
        self.write();
    }

    fn write(&mut self) {
        while let Some(stdin) = self.stdin.as_mut().filter(|_| !self.unsent.is_empty()) {
            match stdin.write(self.unsent.as_slices().0) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return;
                }
                Err(_) => break,
            }
        }
        if self.closing || !self.unsent.is_empty() {
            self.stdin = None;
            self.unsent.clear();
        }
    }

    /// Whether a pipe is left to wait on.
    pub fn is_talking(&self) -> bool {
        self.outputs.iter().any(Option::is_some) || !self.unsent.is_empty()
    }

    /// Waits until a pipe is ready, then writes and reads what it can.
    pub fn exchange(&mut self, wait: Duration, unread: &mut VecDeque<Activity>) {
        let watch =
            |descriptor: Option<i32>, wanted| Watch { handle: descriptor.unwrap_or(-1), wanted, happened: 0 };
        let stdin = self.stdin.as_ref().filter(|_| !self.unsent.is_empty());
        let mut watches = [
            watch(self.outputs[0].as_ref().map(File::as_raw_fd), poll::READABLE),
            watch(self.outputs[1].as_ref().map(File::as_raw_fd), poll::READABLE),
            watch(stdin.map(ChildStdin::as_raw_fd), poll::WRITABLE),
        ];
        poll::wait(&mut watches, wait);
        self.write();
        let kinds = [Activity::Stdout, Activity::Stderr];
        for ((output, watch), kind) in self.outputs.iter_mut().zip(watches).zip(kinds) {
            let Some(pipe) = output.as_mut().filter(|_| watch.happened != 0) else { continue };
            let mut buffer = [0; READ_SIZE];
            match pipe.read(&mut buffer) {
                Ok(count @ 1..) => unread.push_back(kind(buffer[..count].to_vec())),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => *output = None,
            }
        }
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        match self.leader.try_wait() {
            Ok(status) => status.map(|status| status.code().unwrap_or(128 + status.signal().unwrap_or(0))),
            // With SIGCHLD ignored by whoever started us, the system discards the status.
            Err(_) => Some(1),
        }
    }

    /// Ends the program and all its descendants.
    pub fn end(&mut self) {
        if !std::mem::take(&mut self.owned) {
            return;
        }
        let has_keeper = self.lifeline.take().is_some();
        self.stdin = None;
        // A process that is stuck in the kernel, or that took another user's identity, is not waited for.
        let start = Instant::now();
        while has_keeper && self.exit_code().is_none() && start.elapsed() < keeper::LONGEST_END {
            std::thread::sleep(Duration::from_millis(1));
        }
        // The keeper itself was killed or stopped, or there never was one.
        let has_cleared_up =
            has_keeper && matches!(self.leader.try_wait(), Ok(Some(end)) if end.code().is_some());
        if !has_cleared_up {
            keeper::kill_session(self.leader.id() as i32);
            self.exit_code();
        }
    }
}
