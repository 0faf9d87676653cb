//! Tab completion of commands, their arguments and paths.

use crate::{os, text};

/// Entries of one folder that are looked at.
const MAX_FOLDER_ENTRIES: usize = 10_000;

/// Where the word before the cursor starts, and what it may become. `phrases` are the commands, alone and
/// with each known argument, such as `/memory` and `/memory forget`.
pub fn candidates(before_cursor: &str, phrases: &[String]) -> (usize, Vec<String>) {
    let start = before_cursor.trim_end_matches(|letter: char| !letter.is_whitespace()).len();
    // Inside an open `@"…"` the path may hold spaces.
    let quoted = before_cursor.rfind("@\"").filter(|&at| !before_cursor[at + 2..].contains('"'));
    let start = quoted.unwrap_or(start);
    let matching = phrases.iter().filter_map(|phrase| {
        let rest = phrase.strip_prefix(before_cursor)?;
        (start > 0 || !rest.contains(' ')).then(|| format!("{} ", &phrase[start..]))
    });
    let mut found: Vec<String> = matching.collect();
    if found.is_empty() {
        found = paths(&before_cursor[start..]);
    }
    (start, found)
}

fn paths(word: &str) -> Vec<String> {
    let path = word.trim_start_matches(['@', '"', '!']);
    let marker = &word[..word.len() - path.len()];
    let (folder, stem) = path.split_at(path.rfind(std::path::is_separator).map_or(0, |slash| slash + 1));
    let entries = os::fs::entries(if folder.is_empty() { "." } else { folder }.as_ref());
    let mut found: Vec<String> = Vec::new();
    for entry in entries.take(MAX_FOLDER_ENTRIES) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with(stem) || (name.starts_with('.') && stem.is_empty()) {
            continue;
        }
        let marker = if marker == "@" && name.contains(' ') { "@\"" } else { marker };
        let file_end = if marker.ends_with('"') { "\" " } else { " " };
        let candidate = [marker, folder, &name, if entry.path().is_dir() { "/" } else { file_end }].concat();
        found.insert(found.partition_point(|other| *other < candidate), candidate);
    }
    found
}

pub fn common_start(candidates: &[String]) -> &str {
    let first = candidates.first().map_or("", String::as_str);
    let shared =
        |other: &String| first.bytes().zip(other.bytes()).take_while(|(ours, its)| ours == its).count();
    text::head(first, candidates.iter().map(shared).min().unwrap_or(0))
}
