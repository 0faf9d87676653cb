//! files

use super::Tool;

pub const TOOLS: &[Tool] = &[];

/// The files that the model has seen, and how they were then.
#[derive(Default)]
pub struct Seen {}
