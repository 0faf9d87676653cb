//! Tool calls that a model wrote as text, in each model family's format.

use crate::message::ToolCall;

pub struct Recovered {
    /// The reply without the calls.
    pub prose: String,
    /// One that is cut off or is not JSON has a `fault`. `<parameter=…>` values stay strings.
    pub calls: Vec<ToolCall>,
    /// The calls used a family's markup, so the server's tool parser is probably the wrong one.
    pub markup: bool,
}

/// Bare or fenced JSON counts only when `is_tool` knows the name and it is essentially the whole reply.
/// With `expected` (the text protocol asked for such JSON), prose around it and unknown names pass too.
pub fn recover(_text: &str, _expected: bool, _is_tool: &dyn Fn(&str) -> bool) -> Option<Recovered> {
    None
}
