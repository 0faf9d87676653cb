//! The command line: flags become settings, and settings pick what runs.

pub fn run(_words: impl Iterator<Item = std::ffi::OsString>) -> u8 {
    todo!()
}
