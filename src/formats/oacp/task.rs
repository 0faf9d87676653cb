//! `task.json`.

use serde_json::{Value, json};

use super::{boolean, text, texts};

const PROTOCOL: &str = "caesar.task/v1";

#[derive(Debug, Default)]
pub struct Task {
    pub id: String,
    pub agent: String,
    pub role: String,
    pub objective: String,
    pub context: String,
    pub constraints: Vec<String>,
    pub acceptance_criteria: Vec<String>,
    pub read_only: bool,
    pub network: bool,
    pub workspace: String,
    pub report_path: String,
    pub events_path: String,
    pub deadline_ms: Option<u64>,
    pub depth: u64,
}

impl Task {
    /// Insists only on what the work cannot do without.
    pub fn read(task: &Value) -> Result<Self, String> {
        if task["protocol"] != PROTOCOL {
            return Err(format!("its protocol is {}, and rsagent knows only {PROTOCOL}", task["protocol"]));
        }
        let count = |key: &str| match &task[key] {
            Value::Null => Ok(None),
            number => (number.as_f64().filter(|number| *number >= 0.0).map(|number| Some(number as u64)))
                .ok_or_else(|| format!("{key} must be a whole number")),
        };
        Ok(Self {
            id: text(task, "id")?,
            agent: text(task, "agent")?,
            role: text(task, "role")?,
            objective: Some(text(task, "objective")?)
                .filter(|text| !text.trim().is_empty())
                .ok_or("objective is missing")?,
            context: text(task, "context")?,
            constraints: texts(task, "constraints")?,
            acceptance_criteria: texts(task, "acceptance_criteria")?,
            read_only: is_read_only(&text(task, "mode")?)?,
            network: boolean(task, "network", true)?,
            workspace: text(task, "workspace")?,
            report_path: text(task, "report_path")?,
            events_path: text(task, "events_path")?,
            deadline_ms: count("deadline_ms")?,
            depth: count("depth")?.unwrap_or(0),
        })
    }

    pub fn to_json(&self, utc: i64) -> Value {
        let mut task = json!({
            "protocol": PROTOCOL,
            "id": self.id,
            "created_at": super::timestamp(utc),
            "agent": self.agent,
            "objective": self.objective,
            "context": self.context,
            "constraints": self.constraints,
            "acceptance_criteria": self.acceptance_criteria,
            "mode": if self.read_only { "read-only" } else { "write" },
            "isolation": "inplace",
            "network": self.network,
            "workspace": self.workspace,
            "report_path": self.report_path,
            "events_path": self.events_path,
            "deadline_ms": self.deadline_ms,
            "depth": self.depth,
            "channel": null,
        });
        if !self.role.is_empty() {
            task["role"] = self.role.as_str().into();
        }
        task
    }

    /// The task in words, for a model.
    pub fn prompt(&self) -> String {
        let mut prompt = self.objective.clone();
        if !self.context.is_empty() {
            prompt += &format!("\n\nContext: {}", self.context);
        }
        for (heading, items) in
            [("Constraints", &self.constraints), ("Acceptance criteria", &self.acceptance_criteria)]
        {
            if !items.is_empty() {
                prompt += &format!("\n\n{heading}:\n- {}", items.join("\n- "));
            }
        }
        prompt
    }
}

pub fn is_read_only(mode: &str) -> Result<bool, String> {
    match mode {
        "read-only" => Ok(true),
        "write" => Ok(false),
        _ => Err(format!("mode must be \"read-only\" or \"write\", not {mode:?}")),
    }
}
