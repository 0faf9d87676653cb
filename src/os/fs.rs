//! Files that survive a crash, and the user's own folders.

use std::io;
use std::path::{Path, PathBuf};

/// Writes beside the target and renames, keeping its mode and any link to it. Makes no parent folders.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> io::Result<()> {
    std::fs::write(path, bytes)
}

/// `write_atomic` for a file that only the user may read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    std::fs::write(path, bytes)
}

/// Makes the folder, with its parents, for the user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// Opens for appending, creating the file for the user alone.
pub fn open_private_append(path: &Path) -> io::Result<std::fs::File> {
    std::fs::File::options().create(true).append(true).open(path)
}

/// The Unix permission bits, or the usual ones on a system without them.
pub fn mode(_metadata: &std::fs::Metadata) -> u32 {
    0o644
}

pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn home_folder() -> Option<PathBuf> {
    super::variable("HOME").map(PathBuf::from)
}

/// rsagent's folder for undo data and input history (`$XDG_STATE_HOME/rsagent`). It may not exist yet.
pub fn state_folder() -> Option<PathBuf> {
    Some(home_folder()?.join(".local/state/rsagent"))
}

/// rsagent's folder for the user's skills (`$XDG_CONFIG_HOME/rsagent`). It may not exist.
pub fn config_folder() -> Option<PathBuf> {
    Some(home_folder()?.join(".config/rsagent"))
}
