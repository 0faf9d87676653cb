//! A small process between rsagent and each program, which ends all of the program's descendants when the program
//! ends or rsagent does. It learns of the latter from a pipe, the lifeline, which closes even under `kill -9`.
//!
//! It leads a new session, so the program has no terminal. On Linux it also adopts the orphans that leave the
//! session, as daemons do.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::os::poll::{self, Watch};
use crate::os::signal;

/// The time that descendants get to end by themselves, and then between SIGTERM and SIGKILL. Ctrl-C waits for it.
const GRACE: Duration = Duration::from_millis(100);
pub const LONGEST_END: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Where the system cannot close all descriptors at once, those up to this are closed.
const MAX_DESCRIPTOR: RawFd = 4096;

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;
const SIGCHLD: i32 = if cfg!(target_os = "linux") { 17 } else { 20 };
const IGNORED: usize = 1;
const NO_HANG: i32 = 1;

unsafe extern "C" {
    fn fork() -> i32;
    fn close(descriptor: RawFd) -> i32;
    fn dup2(from: RawFd, to: RawFd) -> i32;
    safe fn _exit(code: i32) -> !;
    safe fn setsid() -> i32;
    safe fn setpgid(process: i32, group: i32) -> i32;
    safe fn getsid(process: i32) -> i32;
    safe fn kill(process: i32, signal: i32) -> i32;
    safe fn waitpid(process: i32, status: &mut i32, options: i32) -> i32;
}

/// Makes the command start in a new session, and under a keeper if it `is_kept`. Dropping the lifeline ends it.
/// The keeper holds the `lock` until nothing is left.
pub fn attach(command: &mut Command, is_kept: bool, lock: Option<&File>) -> io::Result<Option<PipeWriter>> {
    let (reader, lifeline) = if is_kept { Some(io::pipe()?) } else { None }.unzip();
    let lock = lock.map(File::as_raw_fd);
    let split = move || {
        if setsid() < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(reader) = &reader else { return Ok(()) };
        let adopts = become_keeper();
        // SAFETY: this process has one thread. The new one goes on to exec, and this one never returns.
        match unsafe { fork() } {
            ..0 => Err(io::Error::last_os_error()),
            0 => {
                // In a group of its own, its `kill 0` spares the keeper.
                setpgid(0, 0);
                Ok(())
            }
            program => keep(program, reader.as_raw_fd(), lock, adopts),
        }
    };
    // SAFETY: the closure takes no lock but the allocator's, which the C library makes usable after a fork.
    unsafe { command.pre_exec(split) };
    Ok(lifeline)
}

/// Whether it will adopt orphans. An emulator may refuse that even on Linux.
fn become_keeper() -> bool {
    /// Only there to end a wait.
    extern "C" fn wake(_number: i32) {}
    // SAFETY: the handler does nothing, and exec takes it from the program again.
    unsafe { signal(SIGCHLD, wake as extern "C" fn(i32) as usize) };
    #[cfg(target_os = "linux")]
    {
        const PR_SET_NAME: i32 = 15;
        const PR_SET_CHILD_SUBREAPER: i32 = 36;
        // SAFETY: one option takes a number, and the other a text that ends with a zero.
        unsafe {
            // Under another name it survives `killall rsagent`, and can clear up.
            crate::os::prctl(PR_SET_NAME, c"keeper".as_ptr());
            crate::os::prctl(PR_SET_CHILD_SUBREAPER, 1usize) == 0
        }
    }
    #[cfg(not(target_os = "linux"))]
    false
}

/// A copy of a pipe or a lock would keep it open, so only these stay, as descriptors 0 and 1.
fn close_all_but(lifeline: RawFd, lock: Option<RawFd>) {
    // SAFETY: the keeper never uses or drops what owned these descriptors.
    unsafe {
        dup2(lifeline, 0);
        dup2(lock.unwrap_or(0), 1);
        #[cfg(target_os = "linux")]
        {
            const CLOSE_RANGE: std::ffi::c_long = 436;
            if crate::os::syscall(CLOSE_RANGE, 2usize, u32::MAX as usize, 0usize) == 0 {
                return;
            }
        }
        for descriptor in 2..MAX_DESCRIPTOR {
            close(descriptor);
        }
    }
}

fn keep(program: i32, lifeline: RawFd, lock: Option<RawFd>, adopts: bool) -> ! {
    close_all_but(lifeline, lock);
    for number in [SIGHUP, SIGINT, SIGTERM] {
        // SAFETY: both arguments are plain numbers.
        unsafe { signal(number, IGNORED) };
    }
    let (mut code, mut pause) = (None, Duration::from_millis(1));
    // The pause only matters if the program's end comes just before the wait.
    while reap(program, &mut code) && code.is_none() {
        if poll::wait(&mut [Watch { handle: 0, wanted: poll::READABLE, happened: 0 }], pause) {
            break;
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    // What the program left may be about to finish, as a `tee` does. After that, SIGKILL is sent again and again,
    // since a process may fork meanwhile.
    let own = std::process::id() as i32;
    let first = if code.is_some() { GRACE } else { Duration::ZERO };
    let (start, mut has_warned) = (Instant::now(), false);
    while (reap(program, &mut code) || !adopts && !members(own).is_empty()) && start.elapsed() < LONGEST_END {
        let is_forced = start.elapsed() >= first + GRACE;
        if start.elapsed() >= first && (is_forced || !has_warned) {
            for member in members(own) {
                kill(member, if has_warned { SIGKILL } else { SIGTERM });
            }
            has_warned = true;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    _exit(code.unwrap_or(1))
}

/// Collects the children that have ended, and notes the program's exit code. False once there is no child left.
fn reap(program: i32, code: &mut Option<i32>) -> bool {
    loop {
        let mut status = 0;
        match waitpid(-1, &mut status, NO_HANG) {
            ..0 => return false,
            0 => return true,
            ended if ended == program => {
                let status = ExitStatus::from_raw(status);
                *code = Some(status.code().unwrap_or(128 + status.signal().unwrap_or(0)));
            }
            _ => {}
        }
    }
}

/// For a session whose keeper cannot do it.
pub fn kill_session(leader: i32) {
    for member in members(leader) {
        kill(member, SIGKILL);
    }
    kill(-leader, SIGKILL);
}

/// The processes in the leader's session, and its children elsewhere. A child's own children follow once it has ended.
fn members(leader: i32) -> Vec<i32> {
    let parent_of = |process: i32| {
        let status = std::fs::read(format!("/proc/{process}/stat")).ok()?;
        // After the name in brackets come the state and the parent.
        String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
    };
    let is_member = |process: &i32| {
        *process != leader && (getsid(*process) == leader || parent_of(*process) == Some(leader))
    };
    all_processes().into_iter().filter(is_member).collect()
}

#[cfg(not(target_os = "macos"))]
fn all_processes() -> Vec<i32> {
    let entries = crate::os::fs::entries("/proc".as_ref());
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

#[cfg(target_os = "macos")]
fn all_processes() -> Vec<i32> {
    const MAX_PROCESSES: usize = 16_384;
    unsafe extern "C" {
        fn proc_listallpids(buffer: *mut i32, bytes: i32) -> i32;
    }
    let mut processes = vec![0; MAX_PROCESSES];
    // SAFETY: the size in bytes is that of the buffer.
    let count = unsafe { proc_listallpids(processes.as_mut_ptr(), size_of_val(&processes[..]) as i32) };
    processes.truncate(count.max(0) as usize);
    processes
}
