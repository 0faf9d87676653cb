//! What our llama-server has read, kept on disk so that the next run does not read it again.
//!
//! A file is named `SETUP-PROJECT-CHECKSUM`. The server itself checks only a file's header, and damage past that
//! would garble its answers, so the checksum is ours.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::endpoint::Endpoint;
use crate::os;
use crate::text::stable_hash;

const MAX_FILES: usize = 6;
const MAX_BYTES: u64 = 2 << 30;
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub struct PromptCache {
    pub folder: PathBuf,
    /// The start of the names of the files that fit this model, engine and settings.
    setup: String,
    /// The start of the names of those that are this project's too.
    own: String,
}

fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut block, mut sum) = (fs::File::open(path)?, Vec::new(), 0u64);
    while file.by_ref().take(1 << 20).read_to_end(&mut block)? > 0 {
        // A word at a time, since a file has tens of megabytes.
        let (words, rest) = block.as_chunks();
        for word in words.iter().copied().map(u64::from_le_bytes).chain([stable_hash(rest)]) {
            sum = (sum.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        }
        block.clear();
    }
    Ok(format!("{sum:016x}"))
}

fn folder() -> Option<PathBuf> {
    Some(os::fs::cache_folder()?.join("rsagent").join("prompts"))
}

/// Deletes every saved state: one project's may have been loaded and saved again by another.
pub fn forget() {
    if let Some(folder) = folder() {
        os::fs::entries(&folder).for_each(|file| drop(fs::remove_file(file.path())));
    }
}

impl PromptCache {
    /// `files` are the model and the engine, and `settings` all else that shapes what the server holds.
    pub fn new(files: [&Path; 2], settings: &str) -> Option<Self> {
        let folder = folder()?;
        os::fs::create_private_folder(&folder).ok()?;
        let stamps = files.map(|file| (os::fs::resolve(file).ok(), os::read::stamp(file)));
        let hash = |text: String| format!("{:016x}-", stable_hash(text.as_bytes()));
        let setup = hash(format!("{stamps:?}{settings}"));
        let own = setup.clone() + &hash(format!("{:?}", std::env::current_dir().ok()?));
        Some(Self { folder, setup, own })
    }

    /// The names of the files and their sizes, newest first.
    fn files(&self) -> Vec<(String, u64)> {
        let mut files: Vec<(u64, String, u64)> = Vec::new();
        for entry in os::fs::entries(&self.folder) {
            if let Some((size, time)) = os::read::stamp(&entry.path()) {
                let name = entry.file_name().to_string_lossy().into();
                files.insert(files.partition_point(|(newer, ..)| *newer > time), (time, name, size));
            }
        }
        files.into_iter().map(|(_, name, size)| (name, size)).collect()
    }

    fn ask(endpoint: &mut Endpoint, slot: u64, action: &str, name: &str) -> bool {
        let route = format!("/slots/{slot}?action={action}");
        matches!(endpoint.ask(&route, Some(json!({"filename": name})), TIME_LIMIT), Some((200, _)))
    }

    /// Loads this project's last state, or another's for its opening. Any failure only costs time.
    pub fn restore(&self, endpoint: &mut Endpoint) {
        let files = self.files();
        let starting = |start: &str| files.iter().find(|(name, _)| name.starts_with(start));
        let Some((name, _)) = starting(&self.own).or(starting(&self.setup)) else { return };
        let path = self.folder.join(name);
        let is_whole = checksum(&path).is_ok_and(|sum| name.ends_with(&sum));
        if !(is_whole && Self::ask(endpoint, 0, "restore", name)) {
            fs::remove_file(path).ok();
        }
    }

    pub fn save(&self, endpoint: &mut Endpoint) {
        let part = format!("part-{:016x}", os::random());
        let written = self.folder.join(&part);
        let slots = endpoint.get("/slots", TIME_LIMIT);
        // The slot of the latest request. The server empties the others when one starts.
        let latest = super::items(&slots).iter().max_by_key(|slot| slot["id_task"].as_u64());
        let slot = latest.and_then(|slot| slot["id"].as_u64()).unwrap_or(0);
        let sum = Self::ask(endpoint, slot, "save", &part).then(|| checksum(&written));
        let Some(Ok(sum)) = sum else {
            fs::remove_file(written).ok();
            return;
        };
        let saved = self.own.clone() + &sum;
        os::fs::set_mode(&written, 0o600).and_then(|()| fs::rename(&written, self.folder.join(&saved))).ok();
        let (mut count, mut bytes) = (0, 0);
        for (name, size) in self.files() {
            let is_replaced = name != saved && name.starts_with(&self.own);
            if is_replaced || count == MAX_FILES || bytes + size > MAX_BYTES {
                fs::remove_file(self.folder.join(name)).ok();
            } else {
                (count, bytes) = (count + 1, bytes + size);
            }
        }
    }
}
