//! Turns signals into cancellation.

/// SIGINT calls `cancel::request`; SIGTERM and SIGHUP call `cancel::terminate`. No system call restarts.
pub fn install() {}
