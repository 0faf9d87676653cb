//! Linux: Landlock limits reads and writes, `mounts` closes places inside open ones, and `seccomp` refuses what
//! Landlock does not govern.

use std::ffi::c_long;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Sandbox, mounts, seccomp};
use crate::os::{self, checked, prctl, syscall};

// These numbers are the same on every processor.
const CREATE_RULESET: c_long = 444;
const ADD_RULE: c_long = 445;
const RESTRICT_SELF: c_long = 446;
const CLOSE_RANGE: c_long = 436;
const CLOSE_AT_EXEC: usize = 4;
const ASK_VERSION: usize = 1;
const RULE_PATH_BENEATH: usize = 1;
const PR_GET_SECCOMP: i32 = 21;
const PR_SET_SECCOMP: i32 = 22;
const PR_SET_NO_NEW_PRIVS: i32 = 38;
const SECCOMP_MODE_FILTER: usize = 2;
const O_PATH: i32 = 0o10_000_000;

const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
/// Removing and making entries of every kind.
const CHANGE_FOLDER: u64 = 0b1_1111_1111 << 4;
/// A new device file would be a way to write to the disk beneath the rules.
const MAKE_DEVICE: u64 = 1 << 6 | 1 << 11;
/// Moving between folders, from version 2.
const REFER: u64 = 1 << 13;
/// From version 3.
const TRUNCATE: u64 = 1 << 14;
/// Connecting to a named Unix socket that was made outside the sandbox, from version 9.
const RESOLVE_UNIX: u64 = 1 << 16;
/// Abstract Unix sockets and signals stay inside the sandbox, from version 6.
const SCOPES: u64 = 0b11;

/// What root keeps: CHOWN to SETUID, NET_BIND_SERVICE and NET_RAW. The others (modules, raw disks, other
/// processes' memory) lead around the sandbox.
const KEPT_CAPABILITIES: u32 = 0xFF | 1 << 10 | 1 << 13;
const CAPABILITY_VERSION: u32 = 0x2008_0522;

/// `/dev/null` leads: it is the only one that a command with no writable place gets.
const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

#[repr(C, packed)]
struct PathBeneath {
    rights: u64,
    descriptor: i32,
}

unsafe extern "C" {
    fn capget(header: *mut [u32; 2], sets: *mut [u32; 6]) -> i32;
    fn capset(header: *mut [u32; 2], sets: *const [u32; 6]) -> i32;
}

pub fn version() -> io::Result<c_long> {
    // SAFETY: with this flag the call reads no memory.
    checked(unsafe { syscall(CREATE_RULESET, 0usize, 0usize, ASK_VERSION) })
}

pub fn availability() -> Result<String, String> {
    let version = version().map_err(|_| "Landlock is missing or turned off; it needs Linux 5.13")?;
    // SAFETY: this option takes no argument.
    if seccomp::ARCHITECTURE.is_none() || unsafe { prctl(PR_GET_SECCOMP) } < 0 {
        return Err("no seccomp filter can be set on this kernel or processor".into());
    }
    Ok(format!("Landlock (version {version}) and seccomp"))
}

pub fn confine(command: &mut Command, sandbox: &Sandbox) -> io::Result<()> {
    let version = version()?;
    let rights = WRITE_FILE | CHANGE_FOLDER | if version >= 2 { REFER } else { 0 };
    let rights = rights | if version >= 3 { TRUNCATE } else { 0 };
    let closed_from = |least, bits| if version >= least && !sandbox.other_processes { bits } else { 0 };
    let (mut unwritable, mut unreadable) = (sandbox.unwritable.clone(), sandbox.unreadable.clone());
    // Only a mount can close a place that lies strictly inside a writable folder.
    let is_inner = |place: &PathBuf| {
        sandbox.writable.iter().any(|open| place.starts_with(open)) && !sandbox.writable.contains(place)
    };
    if unwritable.iter().chain(&unreadable).any(is_inner) && mounts::are_available() {
        let inner =
            |places: &mut Vec<PathBuf>| places.extract_if(.., |place| is_inner(place)).collect::<Vec<_>>();
        mounts::close(command, &inner(&mut unwritable), &inner(&mut unreadable))?;
    }
    let reading = if unreadable.is_empty() { 0 } else { READ_FILE };
    // Files, ports and scopes. An older kernel takes the longer form as long as what it does not know is zero.
    let handled: [u64; 3] = [rights | reading | closed_from(9, RESOLVE_UNIX), 0, closed_from(6, SCOPES)];
    // SAFETY: the kernel reads the bytes of `handled`, and returns a descriptor that nothing else owns.
    let ruleset = unsafe {
        OwnedFd::from_raw_fd(checked(syscall(CREATE_RULESET, &handled, size_of_val(&handled), 0usize))? as i32)
    };
    let devices = if sandbox.writable.is_empty() { &DEVICES[..1] } else { &DEVICES };
    for device in devices {
        allow(&ruleset, Path::new(device), rights & (WRITE_FILE | TRUNCATE))?;
    }
    for place in &sandbox.writable {
        allow_around(&ruleset, place, rights & !MAKE_DEVICE, &unwritable)?;
    }
    if reading != 0 {
        allow_around(&ruleset, Path::new("/"), READ_FILE, &unreadable)?;
    }
    let filter = seccomp::filter(sandbox, rights & TRUNCATE != 0, handled[0] & RESOLVE_UNIX != 0);
    // SAFETY: between fork and exec the closure only makes system calls, on memory that it owns.
    unsafe { command.pre_exec(move || enter(&ruleset, &filter)) };
    Ok(())
}

/// Landlock has no rule that forbids, so a folder around a closed place is opened entry by entry.
fn allow_around(ruleset: &OwnedFd, place: &Path, rights: u64, closed: &[PathBuf]) -> io::Result<()> {
    if closed.iter().any(|closed| place.starts_with(closed)) {
        return Ok(());
    }
    let inside: Vec<_> = closed.iter().filter(|closed| closed.starts_with(place)).cloned().collect();
    if inside.is_empty() {
        return allow(ruleset, place, rights);
    }
    for entry in os::fs::entries(place) {
        // A link is judged by where it leads.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            allow_around(ruleset, &entry.path(), rights, &inside)?;
        }
    }
    Ok(())
}

fn allow(ruleset: &OwnedFd, place: &Path, rights: u64) -> io::Result<()> {
    // A place that does not exist needs no rule.
    let Ok(place) = File::options().read(true).custom_flags(O_PATH).open(place) else { return Ok(()) };
    let rights =
        if place.metadata()?.is_dir() { rights } else { rights & (WRITE_FILE | READ_FILE | TRUNCATE) };
    let rule = PathBeneath { rights, descriptor: place.as_raw_fd() };
    // SAFETY: both descriptors are open, and `rule` has the kernel's layout.
    checked(unsafe { syscall(ADD_RULE, ruleset.as_raw_fd() as c_long, RULE_PATH_BENEATH, &rule, 0usize) })
        .map(drop)
}

fn enter(ruleset: &OwnedFd, filter: &[seccomp::Instruction]) -> io::Result<()> {
    let program = seccomp::Program { length: filter.len() as u16, instructions: filter.as_ptr() };
    let (mut header, mut sets) = ([CAPABILITY_VERSION, 0], [0; 6]);
    // SAFETY: each pointer is to a live value with the kernel's layout, and the descriptor is open.
    unsafe {
        // A file or socket that rsagent itself inherited is already open, so no rule would apply to it.
        syscall(CLOSE_RANGE, 3usize, u32::MAX as usize, CLOSE_AT_EXEC);
        checked(prctl(PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize).into())?;
        checked(capget(&mut header, &mut sets).into())?;
        if sets != [0; 6] {
            let [effective, permitted, ..] = sets.map(|set| set & KEPT_CAPABILITIES);
            checked(capset(&mut header, &[effective, permitted, 0, 0, 0, 0]).into())?;
        }
        checked(syscall(RESTRICT_SELF, ruleset.as_raw_fd() as c_long, 0usize))?;
        if !filter.is_empty() {
            checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program).into())?;
        }
    }
    Ok(())
}
