//! excel

use super::Tool;

pub const TOOLS: &[Tool] = &[];

#[derive(Default)]
pub struct Workbooks {}

/// read_file's view of an `.xlsx` file.
pub fn text_view(_path: &crate::gate::ProjectPath, _context: &mut super::Context) -> super::Outcome {
    todo!()
}
