//! Lets the HTTP server's main thread sleep, with no polling, until another thread or a signal needs it.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// A pipe, because a signal handler may write to one but may not touch a lock.
static BELL: OnceLock<PipeWriter> = OnceLock::new();
/// Keeps at most one byte in the pipe, so that ringing never blocks.
static RUNG: AtomicBool = AtomicBool::new(false);

pub struct Sleeper(PipeReader);

impl Sleeper {
    /// There is one in a process. From now on Ctrl-C ends the process, not just a task.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        BELL.set(writer).map_err(|_| io::ErrorKind::AlreadyExists)?;
        Ok(Self(reader))
    }

    /// Returns once `ring` has been called since the last sleep.
    pub fn sleep(&mut self) {
        if self.0.read_exact(&mut [0]).is_ok() {
            RUNG.store(false, SeqCst);
        }
    }
}

pub fn ring() {
    if let Some(mut bell) = BELL.get()
        && !RUNG.swap(true, SeqCst)
    {
        let _ = bell.write(&[0]);
    }
}

/// For the handlers of SIGINT, SIGTERM and SIGHUP. It does nothing unless a server is running.
pub fn on_signal() {
    if BELL.get().is_some() {
        super::cancel::terminate();
        ring();
    }
}
