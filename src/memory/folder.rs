//! The memory folder: making it, and its JSON files, which are read and replaced whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::formats::json;
use crate::os;

pub const LOGS: &str = "conversations";
pub const LESSONS: &str = "semantic.json";
pub const SUMMARY: &str = "summary.json";
pub const FORMAT: &str = "format.json";
/// The rest of CsAgent's layout.
pub const CONVERSATION: &str = "conversation.json";
pub const STEPS: &str = "exact.json";
/// Of version 1.
pub const JOURNAL: &str = "journal.jsonl";
pub const SESSIONS: &str = "sessions";
/// All that says something about the user's work. CsAgent writes the last one.
const CONTENT: [&str; 8] = [LOGS, LESSONS, SUMMARY, CONVERSATION, STEPS, JOURNAL, SESSIONS, "archive.jsonl"];

/// Raised only by a change that an older release would misread. Added fields leave it alone.
pub const VERSION: u64 = 2;
const MAX_ID_BYTES: usize = 64;
/// The largest file that is parsed whole.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub may_save: bool,
    /// Names the project in `FORMAT`, so that the folder is found again after the project is renamed.
    pub(super) project: Value,
}

pub fn is_id(id: &str) -> bool {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    is_plain && (1..=MAX_ID_BYTES).contains(&id.len())
}

pub(super) fn file_name(id: &str) -> String {
    format!("{LOGS}/{id}.jsonl")
}

/// A folder's path, and what a rename leaves unchanged. A number alone could be a deleted folder's.
pub fn identity(root: &Path) -> Option<Value> {
    let metadata = root.metadata().ok()?;
    let born = metadata.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos();
    let mark = format!("{}@{born}", os::fs::Inode::of(&metadata).number);
    Some(json!({"path": root.to_string_lossy(), "mark": mark}))
}

impl Folder {
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Of the stored conversations, newest first.
    pub fn ids(&self) -> Vec<String> {
        let mut found = std::collections::BTreeSet::new();
        for entry in os::fs::entries(&self.file(LOGS)) {
            if let Some(id) = entry.file_name().to_string_lossy().strip_suffix(".jsonl")
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && let Some((_, changed)) = os::read::stamp(&entry.path())
                && is_id(id)
            {
                found.insert(format!("{changed:020}{id}"));
            }
        }
        found.into_iter().rev().map(|key| key[20..].into()).collect()
    }

    /// Moves here the memory that the project had under an earlier name, which lies beside this project's.
    pub(super) fn follow_rename(&self) -> Option<()> {
        let (project_state, name) = (self.path.parent()?, self.path.file_name()?);
        for other in os::fs::entries(project_state.parent()?) {
            let other = Self { path: other.path().join(name), may_save: false, project: Value::Null };
            let format = other.read(FORMAT, json!({}), &mut Vec::new());
            if format["project"]["mark"].as_str() == Some(self.project["mark"].as_str()?) {
                os::fs::create_private_folder(project_state).ok()?;
                return fs::rename(other.path, &self.path).ok();
            }
        }
        None
    }

    /// Makes the folder, hidden from git and from other users. `--mem` may name one that holds other things
    /// too, and those stay as they are.
    pub(super) fn create(&self) -> io::Result<()> {
        if self.file(LOGS).is_symlink() {
            return Err(io::Error::other(format!("{LOGS} is a link")));
        }
        os::fs::create_private_folder(&self.file(LOGS))?;
        if !self.file(FORMAT).exists() {
            self.write(FORMAT, &json!({"version": VERSION, "project": self.project}))?;
        }
        if self.file(".gitignore").symlink_metadata().is_ok() {
            return Ok(());
        }
        let names = || CONTENT.into_iter().chain([FORMAT, ".gitignore"]);
        let is_ours = |entry: fs::DirEntry| {
            names().any(|name| entry.file_name().as_encoded_bytes().starts_with(name.as_bytes()))
        };
        if !fs::read_dir(&self.path)?.flatten().all(is_ours) {
            let patterns: String = names().map(|name| format!("/{name}*\n")).collect();
            return self.replace(".gitignore", &patterns);
        }
        // Some file systems have no modes; the memory is still worth keeping there.
        let _ = os::fs::set_mode(&self.path, 0o700);
        self.replace(".gitignore", "*\n")
    }

    /// All or nothing, also in a power cut. A link under that name is replaced, never written through.
    pub(super) fn replace(&self, name: &str, text: &str) -> io::Result<()> {
        let (staged, mut file) = os::fs::create_beside(&self.file(name), Some(0o600))?;
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_data());
        drop(file);
        written
            .and_then(|()| fs::rename(&staged, self.file(name)))
            .inspect_err(|_| drop(fs::remove_file(&staged)))
    }

    pub(super) fn write(&self, name: &str, content: &Value) -> io::Result<()> {
        self.replace(name, &format!("{content:#}\n"))
    }

    /// A JSON file of the same kind as `empty`, which stands for a missing, blank or damaged one. A damaged
    /// one is set aside, so that nothing overwrites it.
    pub(super) fn read(&self, name: &str, empty: Value, warnings: &mut Vec<String>) -> Value {
        let text = os::read::text_file(&self.file(name), MAX_FILE_BYTES).map_err(|error| error.to_string());
        let content = text.and_then(|text| match text.as_deref().map(str::trim) {
            None | Some("") => Ok(Value::Null),
            Some(text) => json::parse_lenient(text).map_err(|error| error.message),
        });
        let cause = match content {
            Ok(Value::Null) => return empty,
            Ok(content) if discriminant(&content) == discriminant(&empty) => return content,
            Ok(_) => format!("it should hold a JSON {}", if empty.is_array() { "array" } else { "object" }),
            Err(cause) => cause,
        };
        let aside = self.unused_name(&|number| format!("{name}.bad{number}"));
        let is_set_aside = self.may_save && fs::rename(self.file(name), self.file(&aside)).is_ok();
        let outcome = if is_set_aside { format!("set aside as {aside}") } else { "ignored".into() };
        warnings.push(format!("{} is damaged ({cause}) and was {outcome}.", self.file(name).display()));
        empty
    }

    pub(super) fn read_list(&self, name: &str, warnings: &mut Vec<String>) -> Vec<Value> {
        self.read(name, json!([]), warnings).as_array_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The first of `name("")`, `name("2")` and so on that is free.
    pub(super) fn unused_name(&self, name: &dyn Fn(&str) -> String) -> String {
        let mut candidates = [name("")].into_iter().chain((2..).map(|number| name(&number.to_string())));
        candidates.find(|name| self.file(name).symlink_metadata().is_err()).unwrap_or_default()
    }

    /// Makes new names in `LOGS` outlast a power cut. Windows opens no folder, and needs no such step.
    pub(super) fn sync(&self) {
        for folder in self.file(LOGS).ancestors().take(2) {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }

    /// Deletes what is remembered. Files that were set aside stay, and so does what is not ours.
    pub(super) fn erase(&self) -> io::Result<()> {
        let mut files = CONTENT.map(|name| self.file(name)).to_vec();
        files.extend(self.ids().iter().map(|id| self.file(&file_name(id))));
        for file in files.iter().filter(|file| file.is_file()) {
            fs::remove_file(file)?;
        }
        self.sessions().iter().try_for_each(|(_, session)| session.erase())
    }

    /// The folders in which version 1 kept the server's named sessions.
    pub(super) fn sessions(&self) -> Vec<(String, Self)> {
        let entries = os::fs::entries(&self.file(SESSIONS));
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let named = |entry: fs::DirEntry| {
            (entry.file_name().to_string_lossy().into(), Self { path: entry.path(), ..self.clone() })
        };
        if self.file(SESSIONS).is_symlink() { Vec::new() } else { folders.map(named).collect() }
    }

    pub(super) fn unsaved(&self, error: &io::Error) -> String {
        let folder = self.path.display();
        format!(
            "Cannot save memory in {folder}: {error}. What it holds is unharmed; --mem DIR picks another."
        )
    }
}
