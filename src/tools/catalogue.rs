//! Every tool that exists in this run, built-in or not, and how each is named and described.

use serde_json::{Value, json};

use super::arguments::bare_name;
use super::table::{self, GROUPS, Tool};
use super::{Group, Toolbox, control, delegate};
use crate::gate::{Effect, Gate};
use crate::message::Work;
use crate::text;
use crate::text::words::Words;

const SHORT_ABOUT_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub(super) enum Handler {
    BuiltIn(&'static Tool),
    Mcp,
}

pub struct Entry {
    pub name: String,
    pub group: String,
    pub about: String,
    pub schema: Value,
    pub effect: Effect,
    pub work: Work,
    pub(super) handler: Handler,
}

impl Entry {
    fn built_in(tool: &'static Tool) -> Self {
        let (name, group, about) = (tool.name.into(), tool.group.name().into(), tool.about.into());
        let (schema, handler) = (table::schema(tool.parameters), Handler::BuiltIn(tool));
        Self { name, group, about, schema, effect: tool.effect, work: tool.work, handler }
    }

    pub fn is_core(&self) -> bool {
        self.group == Group::Core.name()
    }

    /// It is there because the user set up an MCP server or declared an agent.
    pub fn is_remote(&self) -> bool {
        matches!(self.handler, Handler::Mcp) || self.group == Group::Agents.name()
    }

    /// The model gets the other groups through it.
    pub fn enables_groups(&self) -> bool {
        self.work == Work::Setup && self.name != control::PLAN_TOOL
    }

    pub fn without_advanced_parameters(mut self) -> Self {
        if let Handler::BuiltIn(tool) = self.handler {
            let plain: Vec<_> =
                tool.parameters.iter().copied().filter(|parameter| !parameter.is_advanced).collect();
            self.schema = table::schema(&plain);
        }
        self
    }

    /// Its line in a small model's prompt.
    pub fn short_form(&self) -> String {
        match self.handler {
            Handler::BuiltIn(tool) if !tool.short_form.is_empty() => tool.short_form.into(),
            _ => {
                let about = self.about.lines().next().unwrap_or_default();
                format!("{}: {}", self.signature(), text::shorten(about, SHORT_ABOUT_BYTES))
            }
        }
    }

    /// The OpenAI `tools` shape.
    pub fn to_json(&self) -> Value {
        json!({"type": "function", "function": {"name": self.name, "description": self.about, "parameters": self.schema}})
    }

    /// `read_file(path, start_line?, end_line?)`.
    pub fn signature(&self) -> String {
        let required = self.schema["required"].as_array();
        let names = self.schema["properties"].as_object().into_iter().flatten().map(|(name, _)| {
            let is_required = required.is_some_and(|all| all.contains(&name.as_str().into()));
            format!("{name}{}", if is_required { "" } else { "?" })
        });
        format!("{}({})", self.name, names.collect::<Vec<_>>().join(", "))
    }
}

impl Toolbox {
    /// The tools that only some runs have.
    fn added_entries(&self) -> Vec<Entry> {
        let entries = self.mcp.tools().iter().map(|tool| Entry {
            name: tool.name.clone(),
            group: tool.group.clone(),
            about: tool.description.clone(),
            schema: tool.plain_schema.clone(),
            effect: Effect::ActsOutside,
            work: Work::General,
            handler: Handler::Mcp,
        });
        let mut entries: Vec<Entry> = entries.collect();
        let agents: Vec<&str> = self.declarations.agents.iter().map(|agent| agent.id.as_str()).collect();
        if !agents.is_empty() {
            let about = format!("{} Agents: {}", delegate::TOOL.about, agents.join(", "));
            entries.push(Entry { about, ..Entry::built_in(&delegate::TOOL) });
        }
        entries.extend(self.settings.takes_reports.then(|| Entry::built_in(&control::REPORT)));
        entries
    }

    /// The tools that the modes allow.
    pub fn entries(&self, gate: &Gate) -> Vec<Entry> {
        let mut entries: Vec<Entry> = table::built_in().map(Entry::built_in).collect();
        entries.extend(self.added_entries());
        entries.retain(|entry| gate.permits(entry.effect).is_ok());
        entries
    }

    /// The tool that a model means by `name`, offered or not.
    pub fn find(&self, name: &str) -> Option<Entry> {
        let name = name.trim().trim_start_matches("functions.");
        let bare = bare_name(name);
        let is_called = |tool: &&Tool| {
            bare_name(tool.name) == bare
                || tool.aliases.split_whitespace().any(|alias| bare_name(alias) == bare)
        };
        let built_in = table::built_in().find(is_called);
        built_in
            .map(Entry::built_in)
            .or_else(|| self.added_entries().into_iter().find(|entry| entry.name == name))
    }

    pub(super) fn no_such_tool(&self, gate: &Gate, name: &str) -> String {
        let entries = self.entries(gate);
        let near = text::nearest(name, entries.iter().map(|entry| entry.name.as_str()));
        let near = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        let core: Vec<&str> =
            entries.iter().filter(|entry| entry.is_core()).map(|entry| &*entry.name).collect();
        format!("there is no tool named {}.{near} Use one of: {}.", text::shorten(name, 80), core.join(", "))
    }

    /// The groups that can be enabled, in table order.
    pub fn groups(&self, gate: &Gate) -> Vec<String> {
        let allowed = |effect: Effect| gate.permits(effect).is_ok();
        let has_tools =
            |group: Group| table::built_in().any(|tool| tool.group == group && allowed(tool.effect));
        let built_in = GROUPS.iter().filter(|(group, ..)| *group != Group::Core && has_tools(*group));
        let mut groups: Vec<String> = built_in.map(|(_, name, _)| name.to_string()).collect();
        let remote =
            self.added_entries().into_iter().filter(|entry| entry.is_remote() && allowed(entry.effect));
        groups.extend(remote.map(|entry| entry.group));
        groups.dedup();
        groups
    }

    /// The built-in groups that a request plainly needs.
    pub fn groups_needed_by(request: &str) -> Vec<&'static str> {
        let words = Words::new(request);
        let needed =
            GROUPS.iter().filter(|(.., keywords)| keywords.split(' ').any(|keyword| words.has(keyword)));
        needed.map(|(_, name, _)| *name).collect()
    }
}
