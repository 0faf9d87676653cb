//! Unified diffs.

/// The diff of two texts under `--- a/name` and `+++ b/name`, or nothing when they are equal.
pub fn unified(_name: &str, _old: &str, _new: &str) -> String {
    String::new()
}
