//! The "always" answers that the user has kept for a project. They are in the user's state folder, so that
//! neither a cloned project nor the agent can add one.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::formats::json;
use crate::os;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Permissions {
    pub tools: Vec<String>,
    pub commands: Vec<String>,
}

fn file(root: &Path) -> Option<PathBuf> {
    Some(os::project::state_folder(root)?.join("permissions.json"))
}

impl Permissions {
    pub fn of_project(root: &Path) -> Result<Self, String> {
        let Some(file) = file(root) else { return Ok(Self::default()) };
        let text = os::read::text_file(&file, MAX_FILE_BYTES).map_err(|error| error.to_string());
        let stored = text.and_then(|text| {
            json::parse_lenient(text.as_deref().unwrap_or("{}")).map_err(|error| error.message)
        });
        let stored = stored
            .map_err(|problem| format!("cannot read {}: {problem}; mend or delete it", file.display()))?;
        let list = |key: &str| {
            let rules = stored[key].as_array().into_iter().flatten();
            rules.filter_map(|rule| Some(rule.as_str()?.into())).collect()
        };
        Ok(Self { tools: list("allow-tool"), commands: list("allow") })
    }

    pub fn add_to_project(self, root: &Path) -> Result<(), String> {
        let mut kept = Self::of_project(root)?;
        kept.tools.extend(self.tools);
        kept.commands.extend(self.commands);
        kept.save(root)
    }

    pub fn save(&self, root: &Path) -> Result<(), String> {
        let file = file(root).ok_or("rules cannot be kept without HOME or XDG_STATE_HOME")?;
        let text = format!("{:#}\n", json!({"allow": self.commands, "allow-tool": self.tools}));
        super::write_private(&file, &text)
            .map_err(|error| format!("cannot write {}: {error}", file.display()))
    }
}
