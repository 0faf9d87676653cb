//! The agents, roles and default models that configuration files declare.

use std::time::Duration;

use serde_json::{Value, json};

use super::{boolean, task, text, texts};
use crate::formats::toml;
use crate::text::Consume;

const MODEL_TOKEN: &str = "{{model}}";

#[derive(Clone, Debug)]
pub struct Declaration {
    pub id: String,
    pub display_name: String,
    pub program: String,
    arguments: Vec<String>,
    network_arguments: Vec<String>,
    /// `cwd_mode = "flag"`.
    pub runs_in_task_folder: bool,
    pub native_read_only: bool,
}

/// The roles that the orchestrator has without being told, and their modes.
const USUAL_ROLES: [(&str, &str); 3] =
    [("reviewer", "read-only"), ("investigator", "read-only"), ("implementer", "write")];

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub read_only: bool,
    pub offline: bool,
    pub model: String,
    pub time_limit: Option<Duration>,
    /// Instructions for the role, relative to `.caesar/`.
    pub prompt_file: String,
}

#[derive(Default)]
pub struct Declarations {
    pub agents: Vec<Declaration>,
    /// The `[[role]]` tables, oldest first. They are the orchestrator's own, so only one in use is checked.
    roles: Vec<Value>,
    /// `[policy]` and `[models]`, where a later file replaces an earlier one's keys.
    policy: Value,
    models: Value,
}

/// `90s`, `10m`, `1h`, or milliseconds.
fn duration(value: &Value) -> Option<Duration> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    let mut unit = text.as_str();
    let number = unit.eat_while(|letter| letter.is_ascii_digit());
    let milliseconds = match unit {
        "" | "ms" => 1,
        "s" => 1000,
        "m" => 60_000,
        "h" => 3_600_000,
        _ => return None,
    };
    Some(Duration::from_millis(u64::from(number.parse::<u32>().ok()?) * milliseconds))
}

fn required(table: &Value, key: &str) -> Result<String, String> {
    Some(text(table, key)?).filter(|text| !text.is_empty()).ok_or_else(|| format!("{key} is missing"))
}

impl Declaration {
    fn read(table: &Value) -> Result<Self, String> {
        Ok(Self {
            id: required(table, "id")?,
            display_name: text(table, "display_name")?,
            program: required(table, "bin")?,
            arguments: texts(table, "args")?,
            network_arguments: texts(table, "network_args")?,
            runs_in_task_folder: match text(table, "cwd_mode")?.as_str() {
                "" | "process" => false,
                "flag" => true,
                other => return Err(format!("cwd_mode must be \"process\" or \"flag\", not {other:?}")),
            },
            native_read_only: boolean(table, "native_read_only", false)?,
        })
    }

    pub fn takes_a_model(&self) -> bool {
        self.arguments.iter().any(|argument| argument.contains(MODEL_TOKEN))
    }

    /// Declaring arguments that open the network asserts that it is closed without them.
    pub fn network_is_controllable(&self) -> bool {
        !self.network_arguments.is_empty()
    }

    /// The arguments with each `{{token}}` replaced. One that holds a token without a value disappears.
    pub fn arguments(&self, network: bool, tokens: &[(&str, &str)]) -> Vec<String> {
        let templates = self.arguments.iter().chain(self.network_arguments.iter().filter(|_| network));
        templates.filter_map(|template| substitute(template, tokens)).collect()
    }
}

/// One pass: a value that holds a token stays as it is.
fn substitute(mut template: &str, tokens: &[(&str, &str)]) -> Option<String> {
    let mut argument = String::new();
    while let Some(letter) = template.chars().next() {
        let starts_here = |(name, value): &(&str, &str)| {
            Some((template.strip_prefix(&format!("{{{{{name}}}}}"))?, value.to_string()))
        };
        let (rest, piece) =
            tokens.iter().find_map(starts_here).unwrap_or((&template[letter.len_utf8()..], letter.into()));
        if piece.is_empty() {
            return None;
        }
        argument += &piece;
        template = rest;
    }
    Some(argument)
}

impl Declarations {
    /// Takes in one file, which outranks those before it. An error names the line, and adds nothing.
    pub fn add(&mut self, file: &str) -> Result<(), String> {
        let document = toml::parse(file)?;
        if document.root["agent"].is_object() {
            return Err("write [[agent]], with two brackets, to declare an agent".into());
        }
        let tables = |name: &str| document.root[name].as_array().into_iter().flatten();
        let mut agents = Vec::new();
        let mut lines = document.array_headers.iter().filter(|(name, _)| name == "agent");
        for table in tables("agent") {
            let line = lines.next().map(|(_, line)| format!("line {line}: ")).unwrap_or_default();
            agents.push(Declaration::read(table).map_err(|problem| format!("{line}[[agent]]: {problem}"))?);
        }
        for agent in agents {
            self.agents.retain(|known| known.id != agent.id);
            self.agents.push(agent);
        }
        self.roles.extend(tables("role").cloned());
        for (name, merged) in [("policy", &mut self.policy), ("models", &mut self.models)] {
            for (key, value) in document.root[name].as_object().into_iter().flatten() {
                merged[key] = value.clone();
            }
        }
        Ok(())
    }

    /// The policy's defaults fill what the role leaves open. An unknown role is only a name to pass on.
    pub fn role(&self, name: &str) -> Result<Role, String> {
        let usual = USUAL_ROLES.iter().find(|(usual, _)| *usual == name);
        let usual =
            usual.map(|(_, mode)| json!({"mode": mode, "system_prompt_file": format!("roles/{name}.md")}));
        let table = self.roles.iter().rfind(|role| role["name"] == name).or(usual.as_ref());
        let table = table.unwrap_or(&Value::Null);
        let setting = |key: &str| table.get(key).or(self.policy.get(format!("default_{key}")));
        let time_limit = |value| duration(value).ok_or(r#"timeout must be like "90s", "10m" or "1h""#);
        let mode = setting("mode").map_or("write", |mode| mode.as_str().unwrap_or_default());
        Ok(Role {
            read_only: task::is_read_only(mode)?,
            offline: match setting("network").map_or(Some("auto"), Value::as_str) {
                Some("auto" | "on") => false,
                Some("off") => true,
                _ => return Err(r#"network must be "auto", "on" or "off""#.into()),
            },
            model: text(table, "model")?,
            time_limit: setting("timeout").map(time_limit).transpose()?,
            prompt_file: text(table, "system_prompt_file")?,
        })
    }

    /// Refuses an agent or a depth that `[policy]` forbids.
    pub fn check_policy(&self, agent: &str, depth: u64) -> Result<(), String> {
        let (allowed, denied) = (texts(&self.policy, "allowed")?, texts(&self.policy, "denied")?);
        let is_in = |list: &[String]| list.iter().any(|id| id == agent);
        match self.policy["max_depth"].as_u64() {
            _ if is_in(&denied) => Err(format!("{agent} is denied")),
            _ if !allowed.is_empty() && !is_in(&allowed) => Err(format!("{agent} is not among the allowed")),
            Some(limit) if depth >= limit => Err(format!("the max_depth of {limit} is reached")),
            _ => Ok(()),
        }
    }

    /// The role's model, else the agent's, else nothing.
    pub fn default_model<'a>(&'a self, agent: &str, role: &'a Role) -> &'a str {
        if role.model.is_empty() { self.models[agent].as_str().unwrap_or_default() } else { &role.model }
    }
}
