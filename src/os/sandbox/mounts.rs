//! Linux: closes places inside a writable folder, which Landlock cannot do, by mounting over them in a namespace
//! that only the command sees. Many containers and some distributions forbid such namespaces.

use std::ffi::{CStr, CString, c_char, c_long, c_ulong};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::os::{checked, syscall};

const NEW_MOUNTS: i32 = 0x2_0000;
const NEW_USERS: i32 = 0x1000_0000;
const READ_ONLY: c_ulong = 1;
const BIND_TREE: c_ulong = 0x1000 | 0x4000;
/// Mounts from outside still come in, and none go out.
const FOLLOW_TREE: c_ulong = 0x8_0000 | 0x4000;
/// The same number on every processor.
const MOUNT_SETATTR: c_long = 442;
const ATTRIBUTE_READ_ONLY: u64 = 1;
const ATTRIBUTE_NO_DEVICES: u64 = 4;
const AT_WORKING_FOLDER: c_long = -100;
const AT_RECURSIVE: usize = 0x8000;

unsafe extern "C" {
    safe fn unshare(flags: i32) -> i32;
    safe fn geteuid() -> u32;
    safe fn getegid() -> u32;
    fn mount(
        source: *const c_char,
        target: *const c_char,
        kind: *const c_char,
        flags: c_ulong,
        data: *const c_char,
    ) -> i32;
}

#[derive(Clone, Copy)]
enum Cover {
    ReadOnly,
    EmptyFolder,
    /// A device on a mount that forbids devices, which not even root can open.
    DeadFile,
}

pub fn are_available() -> bool {
    static IS_AVAILABLE: OnceLock<bool> = OnceLock::new();
    *IS_AVAILABLE.get_or_init(|| {
        // Only a trial shows it.
        let mut trial = Command::new("/bin/sh");
        trial.args(["-c", ":"]).current_dir("/").env_clear().stdin(Stdio::null());
        close(&mut trial, &["/dev".into()], &[]).is_ok()
            && trial.status().is_ok_and(|status| status.success())
    })
}

pub fn close(command: &mut Command, unwritable: &[PathBuf], unreadable: &[PathBuf]) -> io::Result<()> {
    let name = |place: &PathBuf| CString::new(place.as_os_str().as_encoded_bytes());
    let mut covers = Vec::new();
    for place in unwritable {
        covers.push((name(place)?, Cover::ReadOnly));
    }
    for place in unreadable {
        covers.push((name(place)?, if place.is_dir() { Cover::EmptyFolder } else { Cover::DeadFile }));
    }
    let folder = command.get_current_dir().map_or_else(std::env::current_dir, |folder| Ok(folder.into()))?;
    let [user, group] = [geteuid(), getegid()].map(|id| format!("{id} {id} 1"));
    let enter = move || {
        // Root needs no namespace of users, in which other users' files would be closed to it.
        if unshare(NEW_MOUNTS) != 0 {
            checked(unshare(NEW_USERS | NEW_MOUNTS).into())?;
            std::fs::write("/proc/self/setgroups", "deny")?;
            std::fs::write("/proc/self/uid_map", &user)?;
            std::fs::write("/proc/self/gid_map", &group)?;
        }
        mount_on(c"/", c"none", FOLLOW_TREE, c"")?;
        for (place, cover) in &covers {
            match apply(place, *cover) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                applied => applied?,
            }
        }
        // The working folder may be among them, and would still be the open one beneath.
        std::env::set_current_dir(&folder)
    };
    // SAFETY: between fork and exec the closure only makes system calls, on memory that it owns.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

fn apply(place: &CStr, cover: Cover) -> io::Result<()> {
    let (source, attributes) = match cover {
        Cover::EmptyFolder => return mount_on(place, c"tmpfs", READ_ONLY, c"mode=0"),
        Cover::DeadFile => (c"/dev/null", ATTRIBUTE_READ_ONLY | ATTRIBUTE_NO_DEVICES),
        Cover::ReadOnly => (place, ATTRIBUTE_READ_ONLY),
    };
    mount_on(place, source, BIND_TREE, c"")?;
    // What to set, what to clear, the propagation and a namespace.
    let change: [u64; 4] = [attributes, 0, 0, 0];
    // SAFETY: the path ends with a zero, and the size is that of `change`, which has the kernel's layout.
    checked(unsafe {
        syscall(MOUNT_SETATTR, AT_WORKING_FOLDER, place.as_ptr(), AT_RECURSIVE, &change, size_of_val(&change))
    })?;
    Ok(())
}

/// The source also names the kind of file system, which only a new one needs.
fn mount_on(target: &CStr, source: &CStr, flags: c_ulong, options: &CStr) -> io::Result<()> {
    // SAFETY: each pointer is to a text that ends with a zero.
    let result = unsafe { mount(source.as_ptr(), target.as_ptr(), source.as_ptr(), flags, options.as_ptr()) };
    checked(result.into()).map(drop)
}
