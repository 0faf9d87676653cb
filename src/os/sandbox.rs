//! What the kernel lets a command do.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
use landlock as platform;
#[cfg(target_os = "macos")]
use seatbelt as platform;

/// The mechanism's name, or why this system cannot enforce a sandbox.
pub use platform::availability;
/// Makes a command start inside the sandbox, or not at all.
pub(super) use platform::confine;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    /// Folders and files, with links resolved. With none, Unix sockets and terminals are closed too.
    pub writable: Vec<PathBuf>,
    /// Exceptions within those, and what cannot even be read. See `closes_inner_places`.
    pub unwritable: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
    pub network: bool,
    /// Whether it may signal processes outside the sandbox, and connect to their Unix sockets.
    pub other_processes: bool,
    /// Whether modes, owners and times may be set by path. Linux can only refuse that everywhere at once.
    pub metadata: bool,
}

/// False where the sandbox refuses every rename into another folder.
pub fn moves_between_folders() -> bool {
    #[cfg(target_os = "linux")]
    return landlock::version().is_ok_and(|version| version >= 2);
    #[cfg(not(target_os = "linux"))]
    true
}

/// Whether a place can be closed while the folder around it stays fully open. Where it cannot, it is closed all the
/// same, but nothing can be made, removed or renamed directly in the folders above it.
pub fn closes_inner_places() -> bool {
    #[cfg(target_os = "linux")]
    return mounts::are_available();
    #[cfg(not(target_os = "linux"))]
    cfg!(target_os = "macos")
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod platform {
    const REASON: &str = "this system has no way to limit where a program writes";

    pub fn availability() -> Result<String, String> {
        Err(REASON.into())
    }

    pub fn confine(_command: &mut std::process::Command, _sandbox: &super::Sandbox) -> std::io::Result<()> {
        Err(std::io::Error::other(REASON))
    }
}
