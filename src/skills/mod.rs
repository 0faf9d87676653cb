//! How-to files: the built-in ones, the user's and the project's.

use std::path::Path;

use crate::event::Frontend;

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub version: String,
    pub description: String,
    /// What read_file takes to open it, such as `skills/csv-handling.md`.
    pub file: String,
}

pub struct Skills {}

impl Skills {
    pub fn load(_root: &Path, _frontend: &mut dyn Frontend) -> Self {
        Self {}
    }

    pub fn all(&self) -> &[Skill] {
        &[]
    }

    /// The skills that a request plainly calls for, best first. Most requests match none.
    pub fn matching(&self, _request: &str) -> Vec<&Skill> {
        Vec::new()
    }

    /// A skill's text, by its name or its file's stem, without case. The error lists the names.
    pub fn text(&self, _name: &str) -> Result<String, String> {
        todo!()
    }

    /// The text behind a `file` that is not in the project: a built-in or a user's skill.
    pub fn text_at(&self, _file: &str) -> Option<String> {
        None
    }
}
