//! search

use super::Tool;

pub const TOOLS: &[Tool] = &[];

/// Up to `max` of the project's files for the first prompt, shallow ones first, and whether there are more.
/// Leaves out what search leaves out, and stays quick in a huge tree.
pub fn project_files(_gate: &crate::gate::Gate, _max: usize) -> (Vec<String>, bool) {
    (Vec::new(), false)
}
