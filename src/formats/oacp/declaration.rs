//! The agents, roles and default models that configuration files declare.

use serde_json::Value;

use super::{boolean, task, text, texts};
use crate::formats::toml;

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

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub name: String,
    pub read_only: bool,
    pub model: String,
}

#[derive(Default)]
pub struct Declarations {
    pub agents: Vec<Declaration>,
    roles: Vec<Role>,
    /// Each agent's default model, oldest first.
    models: Vec<(String, String)>,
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
        // Roles are the orchestrator's own, so one that we cannot read is no error.
        self.roles.extend(tables("role").map(|role| Role {
            name: text(role, "name").unwrap_or_default(),
            read_only: text(role, "mode").and_then(|mode| task::is_read_only(&mode)).unwrap_or(false),
            model: text(role, "model").unwrap_or_default(),
        }));
        let models = document.root["models"].as_object().into_iter().flatten();
        self.models.extend(models.filter_map(|(id, model)| Some((id.clone(), model.as_str()?.into()))));
        Ok(())
    }

    /// A role that nothing declares is only a name for the agent to see.
    pub fn role(&self, name: &str) -> Role {
        let declared = self.roles.iter().rfind(|role| !name.is_empty() && role.name == name);
        declared.cloned().unwrap_or(Role { name: name.into(), ..Role::default() })
    }

    /// The role's model, else the agent's, else nothing.
    pub fn default_model<'a>(&'a self, agent: &str, role: &'a Role) -> &'a str {
        let own = self.models.iter().rfind(|(id, _)| id == agent).map_or("", |(_, model)| model);
        if role.model.is_empty() { own } else { &role.model }
    }
}
