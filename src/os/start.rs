//! The process's first steps.
//!
//! On Linux the program starts without Rust's runtime, whose report of a stack overflow links 100 KB of
//! the C library's `scanf` into a static build. `prepare` does the rest of that runtime's work.

use std::cell::Cell;

thread_local! {
    static IS_MAIN_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Gives the C library its `main`, which calls ours.
#[cfg(all(target_os = "linux", not(test)))]
macro_rules! export_main {
    ($main:path) => {
        // SAFETY: `no_main` leaves the name free, and the C library accepts a `main` without arguments.
        #[allow(unsafe_code)]
        #[unsafe(export_name = "main")]
        extern "C" fn c_main() -> i32 {
            $main();
            0
        }
    };
}
#[cfg(all(target_os = "linux", not(test)))]
pub(crate) use export_main;

pub fn prepare() {
    IS_MAIN_THREAD.set(true);
    #[cfg(target_os = "linux")]
    {
        fill_standard_descriptors();
        ignore_broken_pipes();
    }
}

#[cfg(unix)]
pub fn is_main_thread() -> bool {
    IS_MAIN_THREAD.get()
}

/// A closed stdout would else be taken by the next file that is opened, and our output written into it.
#[cfg(target_os = "linux")]
fn fill_standard_descriptors() {
    use std::fs::File;
    use std::os::fd::{AsRawFd, IntoRawFd};

    // An empty chroot has no /dev/null; a folder takes no writes either.
    let open = || File::options().read(true).write(true).open("/dev/null").or_else(|_| File::open("/"));
    while let Some(placeholder) = open().ok().filter(|file| file.as_raw_fd() <= 2) {
        let _kept_open = placeholder.into_raw_fd();
    }
}

/// Makes a write to a closed pipe an error. The standard library restores the signal in children.
#[cfg(target_os = "linux")]
fn ignore_broken_pipes() {
    const SIGPIPE: i32 = 13;
    const IGNORED: usize = 1;
    unsafe extern "C" {
        fn signal(number: i32, handler: usize) -> usize;
    }
    // SAFETY: the call takes plain numbers, and no handler is installed.
    unsafe { signal(SIGPIPE, IGNORED) };
}

/// A release has no unwinding tables and no symbols, so a backtrace would be empty. Once the optimiser sees
/// that, it drops the standard library's 150 KB reader of debug information.
// SAFETY: this has the signature of the function that it replaces, and touches neither argument.
#[cfg(no_unwinding)]
#[unsafe(export_name = "_Unwind_Backtrace")]
extern "C" fn empty_backtrace(_visit: *const (), _state: *const ()) -> i32 {
    const END_OF_STACK: i32 = 5;
    END_OF_STACK
}
