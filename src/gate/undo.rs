//! The originals of the files that the last task changed.

use super::Gate;

impl Gate {
    /// A unified diff of what the last task's file tools changed, or a sentence saying that there is none.
    pub fn last_diff(&self) -> Result<String, String> {
        todo!()
    }

    /// Restores those files, and says what was restored.
    pub fn undo(&mut self) -> Result<String, String> {
        todo!()
    }
}
