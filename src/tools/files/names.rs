//! A path as it is spelled on disk, where a model's spelling only looks the same.

use std::path::Path;

use crate::gate::Gate;
use crate::os;
use crate::text::lookalike;

/// Where a folder's listing stops.
const MAX_ENTRIES: usize = 100_000;

/// `path`, with each name that does not exist replaced by the only one beside it that looks the same.
/// The gate has yet to check the result.
pub fn as_saved(gate: &Gate, path: &str) -> String {
    let mut saved = String::new();
    for step in path.split_inclusive('/') {
        let name = step.trim_end_matches('/');
        let is_missing =
            || gate.spelled_out(&format!("{saved}{name}")).is_ok_and(|path| path.symlink_metadata().is_err());
        let twin = match lookalike::has_variants(name) && is_missing() {
            true => gate.locate(&saved).ok().and_then(|folder| only_twin(folder.absolute(), name)),
            false => None,
        };
        saved += twin.as_deref().unwrap_or(name);
        saved += &step[name.len()..];
    }
    saved
}

fn only_twin(folder: &Path, name: &str) -> Option<String> {
    let wanted = lookalike::fold(name);
    let entries = os::fs::entries(folder).take(MAX_ENTRIES);
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut twins = names.filter(|other| lookalike::fold(other) == wanted);
    twins.next().filter(|_| twins.next().is_none())
}
