//! terminal

use super::Tool;

pub const TOOLS: &[Tool] = &[];

#[derive(Default)]
pub struct Terminals {}
