//! `task.json`.

use std::time::Duration;

use serde_json::Value;

use super::{boolean, text, texts};

pub const PROTOCOL: &str = "caesar.task/v1";

/// What the work depends on. The rest of the document says where to report.
pub struct Task {
    /// The task in words, for a model.
    pub prompt: String,
    pub read_only: bool,
    pub network: bool,
    pub workspace: String,
    pub time_limit: Option<Duration>,
    pub depth: u64,
}

impl Task {
    /// Insists only on what the work cannot do without.
    pub fn read(task: &Value) -> Result<Self, String> {
        if task["protocol"] != PROTOCOL {
            return Err(format!("its protocol is {}, and rsagent knows only {PROTOCOL}", task["protocol"]));
        }
        let deadline_ms = count(task, "deadline_ms")?;
        Ok(Self {
            prompt: prompt(task)?,
            read_only: is_read_only(&text(task, "mode")?)?,
            network: boolean(task, "network", true)?,
            workspace: text(task, "workspace")?,
            time_limit: (deadline_ms > 0).then(|| Duration::from_millis(deadline_ms)),
            depth: count(task, "depth")?,
        })
    }
}

/// A whole number, where an absent one is zero.
fn count(task: &Value, key: &str) -> Result<u64, String> {
    let found = task[key].as_f64().or(task[key].is_null().then_some(0.0)).filter(|number| *number >= 0.0);
    found.map(|number| number as u64).ok_or_else(|| format!("{key} must be a whole number"))
}

fn prompt(task: &Value) -> Result<String, String> {
    let (mut prompt, context) = (text(task, "objective")?, text(task, "context")?);
    if prompt.trim().is_empty() {
        return Err("objective is missing".into());
    }
    if !context.is_empty() {
        prompt += &format!("\n\nContext: {context}");
    }
    for (heading, key) in [("Constraints", "constraints"), ("Acceptance criteria", "acceptance_criteria")] {
        let items = texts(task, key)?;
        if !items.is_empty() {
            prompt += &format!("\n\n{heading}:\n- {}", items.join("\n- "));
        }
    }
    Ok(prompt)
}

pub fn is_read_only(mode: &str) -> Result<bool, String> {
    match mode {
        "read-only" => Ok(true),
        "write" => Ok(false),
        _ => Err(format!("mode must be \"read-only\" or \"write\", not {mode:?}")),
    }
}
