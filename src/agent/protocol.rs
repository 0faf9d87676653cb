//! How a model is spoken to.

use super::{AssistMode, Conversation, ToolMode, Workspace};

/// A model with fewer parameters gets the solver. One with more than `LARGE_MODEL` does not, even without tools.
const SMALL_MODEL: u64 = 5_000_000_000;
pub const LARGE_MODEL: u64 = 15_000_000_000;
/// Calls that cannot be read, after which a model of any size gets the solver.
const MAX_MALFORMED_CALLS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Protocol {
    /// The server's own tool calls.
    #[default]
    Native,
    /// Tools are described in the prompt, and each reply is one JSON call.
    Text,
    /// `solve` leads and the model only chooses and writes. What it cannot take goes through the loop as `Text`.
    Solver,
}

impl Protocol {
    pub fn choose(workspace: &Workspace, conversation: &Conversation) -> Self {
        let model = &conversation.capabilities;
        let lacks_tools = model.native_tools == Some(false)
            || workspace.models_refusing_tools.contains(&conversation.model);
        let is_weak = match model.parameters {
            _ if conversation.malformed_calls >= MAX_MALFORMED_CALLS => true,
            Some(size) => size < SMALL_MODEL || lacks_tools && size < LARGE_MODEL,
            None => model.native_tools == Some(false),
        };
        let is_stronger = workspace.behaviour.stronger_model.as_ref() == Some(&conversation.model);
        match (workspace.behaviour.assist, workspace.behaviour.tool_mode) {
            (AssistMode::On, _) if !is_stronger => Self::Solver,
            (AssistMode::Auto, ToolMode::Auto) if is_weak && !is_stronger => Self::Solver,
            (_, ToolMode::Auto) if lacks_tools => Self::Text,
            (_, ToolMode::Text) => Self::Text,
            (_, ToolMode::Auto | ToolMode::Native) => Self::Native,
        }
    }

    /// Whether calls are written in the reply's text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Solver)
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Text => "text: tools are described in the prompt",
            Self::Solver => "solver: the model chooses and writes, and rsagent finds and checks",
        }
    }
}
