//! What the kernel lets a command do.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct Sandbox {
    pub writable: Vec<PathBuf>,
    pub network: bool,
}

/// The mechanism's name, or why this system cannot enforce a sandbox.
pub fn availability() -> Result<String, String> {
    todo!()
}
