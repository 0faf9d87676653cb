//! All `unsafe` and all per-platform code.

pub mod cancel;
pub mod clipboard;
pub mod clock;
pub mod fs;
pub mod http;
pub mod iconv;
pub mod poll;
pub mod process;
pub mod project;
pub mod read;
pub mod sandbox;
pub mod signal;
pub mod terminal;
pub mod tree;
#[cfg(feature = "server")]
pub mod wake;

use std::hash::{BuildHasher, RandomState};

// The C functions that several modules call. Each of the others is declared beside its user.
#[cfg(unix)]
unsafe extern "C" {
    fn signal(number: i32, handler: usize) -> usize;
    #[cfg(target_os = "linux")]
    fn prctl(option: i32, ...) -> i32;
    #[cfg(target_os = "linux")]
    fn syscall(number: std::ffi::c_long, ...) -> std::ffi::c_long;
}

/// What a system call gave, or its error.
#[cfg(target_os = "linux")]
fn checked(result: std::ffi::c_long) -> std::io::Result<std::ffi::c_long> {
    if result < 0 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// An unpredictable number: the standard library keys its hasher from the system's generator.
pub fn random() -> u64 {
    RandomState::new().hash_one(0)
}

/// A variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
