//! The ways in which a server wants its requests to differ, each learnt from a refusal and remembered.

use super::refusal::Refusal;

/// Fields of ours that a request can do without. `stream` is last: other errors mention it in passing.
const OPTIONAL_FIELDS: [&str; 19] = [
    "think",
    "thinking",
    "grammar",
    "reasoning_effort",
    "chat_template_kwargs",
    "thinking_budget_tokens",
    "reasoning_budget_message",
    "temperature",
    "seed",
    "reasoning_content",
    "reasoning_details",
    "extra_content",
    "stream_options",
    "return_progress",
    "response_format",
    "tool_choice",
    "cache_control",
    "reasoning",
    "stream",
];

pub const OUTPUT_CAPS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

#[derive(Clone, Default)]
pub struct Quirks {
    dropped: Vec<String>,
    /// OpenAI's newer models want `max_completion_tokens`; Mistral wants `max_tokens`.
    pub other_cap_name: bool,
    /// DeepSeek and Kimi want `reasoning_content` in every assistant message, even when empty.
    pub always_reasoning: bool,
    /// Bedrock refuses `""` beside calls, while Ollama refuses null.
    pub null_beside_calls: bool,
    /// Mistral wants ids of nine alphanumerics, while Kimi needs its own back unchanged.
    pub short_ids: bool,
    /// Some templates, such as Gemma 2's, have no system role.
    pub no_system_role: bool,
    /// OpenAI's newer models take tools on this route only with `reasoning_effort` set to `none`.
    pub no_effort_with_tools: bool,
    /// Ollama reads reasoning only under the name that it writes: `reasoning`. Learnt from replies.
    pub short_reasoning_name: bool,
    /// Without `cache_control`, each step would pay for the whole prompt. Learnt from the catalogue.
    pub asks_for_cache: bool,
    /// Given no cap, mlx_lm.server ends a reply after 512 tokens. Learnt from a reply.
    pub needs_cap: bool,
}

impl Quirks {
    pub fn sends(&self, field: &str) -> bool {
        !self.dropped.iter().any(|dropped| dropped == field)
    }

    /// The field in which the model's earlier reasoning goes back to it.
    pub fn reasoning_field(&self) -> &'static str {
        if self.short_reasoning_name && !self.always_reasoning { "reasoning" } else { "reasoning_content" }
    }

    /// The changes that may get past `refusal`, likeliest first, each with the field that it drops.
    /// One that leaves the request as it was is no remedy; the caller skips it.
    pub fn remedies<'a>(&self, refusal: &Refusal, user_fields: &[&'a str]) -> Vec<(Self, Option<&'a str>)> {
        let wants_reasoning =
            refusal.names("reasoning_content") && refusal.says("missing|must be passed|required");
        let refuses_empty = refusal.says("content|text") && refusal.says("empty|blank|at least 1|whitespace");
        let refuses_effort = refusal.names("reasoning_effort") && refusal.names("tools");
        let refuses_ids = refusal.says("tool call id|tool_use.id|].id");
        let refuses_system = refusal.says("system role not supported|developer instruction is not");
        let switched = [
            refuses_effort.then(|| Self { no_effort_with_tools: true, ..self.clone() }),
            refusal.names(OUTPUT_CAPS[1]).then(|| Self { other_cap_name: true, ..self.clone() }),
            wants_reasoning.then(|| Self { always_reasoning: true, ..self.clone() }),
            refuses_ids.then(|| Self { short_ids: true, ..self.clone() }),
            refuses_empty.then(|| Self { null_beside_calls: true, ..self.clone() }),
            refuses_system.then(|| Self { no_system_role: true, ..self.clone() }),
        ];
        let mut remedies: Vec<_> = switched.into_iter().flatten().map(|changed| (changed, None)).collect();
        for &field in user_fields.iter().chain(&OUTPUT_CAPS).chain(&OPTIONAL_FIELDS) {
            let named = match field {
                "reasoning_content" if wants_reasoning => false,
                "stream_options" if refusal.names("include_usage") => true,
                "response_format" if refusal.says("json_schema|grammar") => true,
                _ => refusal.names(field),
            };
            if named {
                let mut changed = self.clone();
                changed.dropped.push(field.into());
                remedies.push((changed, Some(field)));
            }
        }
        remedies
    }
}
