//! mail

use super::Tool;

pub const TOOLS: &[Tool] = &[];

/// read_file's view of an `.msg` file.
pub fn text_view(_path: &crate::gate::ProjectPath, _context: &mut super::Context) -> super::Outcome {
    todo!()
}
