//! How a model is spoken to.

use super::{AssistMode, Conversation, ToolMode, Workspace};

/// A model with fewer parameters gets the solver. One with more than `LARGE_MODEL` does not, even without tools.
const SMALL_MODEL: u64 = 5_000_000_000;
const LARGE_MODEL: u64 = 15_000_000_000;
/// From this window on, a wasted step costs a large model more than a longer prompt does.
const LARGE_WINDOW: usize = 64_000;
/// Calls that cannot be read, after which a model of any size gets the solver.
const MAX_MALFORMED_CALLS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Protocol {
    /// The server's own tool calls.
    #[default]
    Native,
    /// The same, with fuller rules and descriptions, and a plan to keep.
    Strong,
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
        let seems_weak = match model.parameters {
            Some(size) => size < SMALL_MODEL || lacks_tools && size < LARGE_MODEL,
            None => model.native_tools == Some(false),
        };
        let is_weak = seems_weak || conversation.malformed_calls >= MAX_MALFORMED_CALLS;
        let is_large = model.parameters.is_none_or(|size| size >= LARGE_MODEL);
        let has_taken_over = workspace.behaviour.stronger_model.as_ref() == Some(&conversation.model);
        let tool_mode = workspace.behaviour.tool_mode;
        let wants_solver = match workspace.behaviour.assist {
            AssistMode::Auto => is_weak && tool_mode == ToolMode::Auto,
            AssistMode::On => true,
            AssistMode::Off => false,
        };
        if wants_solver && !has_taken_over {
            Self::Solver
        } else if tool_mode == ToolMode::Text || (tool_mode == ToolMode::Auto && lacks_tools) {
            Self::Text
        } else if is_large && conversation.budget.window() >= LARGE_WINDOW {
            Self::Strong
        } else {
            Self::Native
        }
    }

    /// Whether calls are written in the reply's text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Solver)
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Native | Self::Strong => "native",
            Self::Text => "text: tools are described in the prompt",
            Self::Solver => "solver: the model chooses and writes, and rsagent finds and checks",
        }
    }
}
