//! The lines that the user entered, kept between runs as one JSON string a line.

use std::io::Write;
use std::path::PathBuf;

use crate::os;
use crate::text;

const MAX_ENTRIES: usize = 1000;
/// A longer entry, such as a pasted log, is recalled in this run only.
const MAX_SAVED_BYTES: usize = 16 << 10;

/// It is a convenience, so a file that cannot be read or written is no error.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub entries: Vec<String>,
    file: Option<PathBuf>,
}

impl History {
    pub fn load() -> Self {
        let Some(file) = os::fs::state_folder().map(|folder| folder.join("history")) else {
            return Self::default();
        };
        let bytes = std::fs::read(&file).unwrap_or_default();
        let stored = text::decode(&bytes);
        let lines: Vec<&str> = stored.lines().collect();
        let newest = &lines[lines.len().saturating_sub(MAX_ENTRIES)..];
        // Trimming is rare, so that it seldom races with another process's append.
        if lines.len() > 2 * MAX_ENTRIES {
            let _ = os::fs::write_private(&file, (newest.join("\n") + "\n").as_bytes());
        }
        let entry = |line: &&str| Some(line.parse::<serde_json::Value>().ok()?.as_str()?.to_owned());
        Self { entries: newest.iter().filter_map(entry).collect(), file: Some(file) }
    }

    /// A line that starts with a space is not saved, as in shells.
    pub fn add(&mut self, entry: &str) {
        if entry.trim().is_empty() || self.entries.last().is_some_and(|last| last == entry) {
            return;
        }
        self.entries.push(entry.into());
        if let Some(file) = &self.file
            && let Some(folder) = file.parent()
            && entry.len() <= MAX_SAVED_BYTES
            && !entry.starts_with(' ')
        {
            let line = format!("{}\n", serde_json::Value::from(entry));
            let opened =
                os::fs::create_private_folder(folder).and_then(|()| os::fs::open_private_append(file));
            let _ = opened.and_then(|mut file| file.write_all(line.as_bytes()));
        }
    }

    /// The newest entry before index `before` that holds `query`, without case or accents.
    pub fn find(&self, query: &str, before: usize) -> Option<usize> {
        let query = text::fold(query);
        self.entries.iter().take(before).rposition(|entry| text::fold(entry).contains(&query))
    }
}
