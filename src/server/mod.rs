//! The HTTP front end: the API and the two pages.

use crate::agent::Agent;
use crate::event::Frontend;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Full,
    Lean,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` under `--api`.
    pub page: Option<Page>,
    pub host: String,
    /// 0 takes a free port.
    pub port: u16,
    pub key: Option<String>,
    /// `--confirm-timeout`: how long a confirmation waits before it is declined.
    pub confirm_timeout: std::time::Duration,
}

/// Serves until a signal, and gives the exit code. `console` shows start-up messages.
pub fn serve(_agent: &mut Agent, _settings: &Settings, _console: &mut dyn Frontend) -> u8 {
    todo!()
}
