//! The Model Context Protocol client.

use std::path::PathBuf;

use serde_json::Value;

use crate::event::Frontend;

/// One `--mcp`, `--mcp-header` or `--mcp-stdio` flag.
#[derive(Clone, Debug)]
pub enum Flag {
    Url(String),
    Header(String),
    Stdio(String),
}

/// From the flags, in their order. This module reads its own variables.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub flags: Vec<Flag>,
    pub config: Option<PathBuf>,
    /// `--offline`: start no server, and warn.
    pub offline: bool,
}

pub struct RemoteTool {
    /// The name that the model sees, starting `mcp_`.
    pub name: String,
    /// The server's cleaned name.
    pub server: String,
    pub description: String,
    /// Reduced to what every model server accepts.
    pub schema: Value,
}

#[derive(Default)]
pub struct Servers {}

impl Servers {
    /// Fails only for a wrong flag or configuration file. Servers stop when this is dropped.
    pub fn start(_settings: &Settings, _frontend: &mut dyn Frontend) -> Result<Self, String> {
        Ok(Self {})
    }

    /// Takes in `tools/list_changed` notifications, without waiting. Called before every step.
    pub fn refresh(&mut self, _frontend: &mut dyn Frontend) {}

    /// Every server's tools, with those that list and read its resources.
    pub fn tools(&self) -> &[RemoteTool] {
        &[]
    }

    /// The result as text; `Err` for `isError` and for a failure.
    pub fn call(
        &mut self,
        _name: &str,
        _arguments: &Value,
        _frontend: &mut dyn Frontend,
    ) -> Result<String, String> {
        todo!()
    }
}
