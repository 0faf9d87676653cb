//! The tokens that requests have taken.

use serde_json::Value;

use super::token_count;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: usize,
    pub output: usize,
    /// The part of `input` that the server had in its cache.
    pub cached: usize,
    /// In the provider's currency, where it reports one.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn add(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cached = self.cached.saturating_add(more.cached);
        self.cost = [self.cost, more.cost].into_iter().flatten().reduce(|sum, cost| sum + cost);
    }

    /// Takes whichever counts a chunk has.
    pub(super) fn update(&mut self, chunk: &Value) {
        let (usage, progress) = (&chunk["usage"], &chunk["prompt_progress"]);
        self.input =
            token_count(&usage["prompt_tokens"]).or(token_count(&progress["total"])).unwrap_or(self.input);
        self.output = token_count(&usage["completion_tokens"]).unwrap_or(self.output);
        let cached = [
            &usage["prompt_tokens_details"]["cached_tokens"],
            // DeepSeek, LiteLLM before Anthropic, and llama.cpp twice.
            &usage["prompt_cache_hit_tokens"],
            &usage["cache_read_input_tokens"],
            &chunk["timings"]["cache_n"],
            &progress["cache"],
        ];
        self.cached = cached.into_iter().find_map(token_count).unwrap_or(self.cached).min(self.input);
        // OpenRouter, and DeepInfra.
        let cost = usage["cost"].as_f64().or(usage["estimated_cost"].as_f64());
        self.cost = cost.filter(|cost| *cost >= 0.0).or(self.cost);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn usage_has_the_cached_tokens_and_the_cost() {
        let mut usage = Usage::default();
        let cached = json!({"cached_tokens": 80});
        usage.update(&json!({"usage": {"prompt_tokens": 90, "prompt_tokens_details": cached, "cost": 0.5}}));
        usage.update(&json!({"usage": null}));
        assert_eq!((usage.input, usage.cached, usage.cost), (90, 80, Some(0.5)));
    }
}
