//! How much the agent may do without asking.

use super::Gate;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Ask,
    Auto,
    Plan,
}

impl Mode {
    /// In the order in which Shift-Tab goes through them.
    pub const ALL: [Self; 3] = [Self::Ask, Self::Auto, Self::Plan];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Auto => "auto",
            Self::Plan => "plan",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Ask => "asks before each change or command",
            Self::Auto => "does unasked what can be undone and cannot reach outside",
            Self::Plan => "changes nothing, and ends with a plan",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }
}

impl Gate {
    pub fn mode(&self) -> Mode {
        self.settings.mode
    }

    /// It holds from the next call on, also in mid-task.
    pub fn set_mode(&mut self, mode: Mode) {
        self.settings.mode = mode;
    }

    /// Until the task ends, nothing may change, as in plan mode: the user only asked a question.
    pub fn forbid_changes(&mut self) {
        self.settings.only_answers = true;
    }

    pub fn is_read_only(&self) -> bool {
        self.settings.read_only_cause().is_some()
    }
}
