//! How much a model may think before it answers, and how each kind of server is told so.

use serde_json::{Value, json};

/// Each level of effort, and the tokens that it stands for where a server counts in tokens.
const EFFORTS: [(&str, usize); 3] = [("low", 1024), ("medium", 4096), ("high", 16_384)];
/// For a thought that nobody has set a limit to, before an answer that has one.
const USUAL_BUDGET: usize = 2048;
/// Tokens past the budget before we hang up, so that a server that counts them can end the thought itself.
const SLACK: usize = 32;
/// A thought that is only cut off goes on inside the answer. This must fit `SLACK`.
const LAST_THOUGHT: &str = "\n\nI have thought enough, and now give the answer.\n";
/// Anthropic refuses a smaller budget.
const LEAST_HOSTED_BUDGET: usize = 1024;

/// What the user asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Think {
    Off,
    On,
    /// One of the levels of effort.
    Effort(&'static str),
    Tokens(usize),
}

impl Think {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "off" | "0" => Some(Self::Off),
            "on" => Some(Self::On),
            _ => match EFFORTS.iter().find(|(level, _)| *level == text) {
                Some((level, _)) => Some(Self::Effort(level)),
                None => text.parse::<u32>().ok().map(|tokens| Self::Tokens(tokens as usize)),
            },
        }
    }

    fn effort(self) -> &'static str {
        match self {
            Self::Off => "none",
            Self::On => "medium",
            Self::Effort(level) => level,
            Self::Tokens(budget) => {
                EFFORTS.iter().find(|(_, most)| budget <= *most).map_or("high", |row| row.0)
            }
        }
    }

    fn tokens(self) -> Option<usize> {
        match self {
            Self::Effort(level) => EFFORTS.iter().find(|row| row.0 == level).map(|row| row.1),
            Self::Tokens(budget) => Some(budget),
            Self::Off | Self::On => None,
        }
    }
}

/// What a model does.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    Never,
    /// It thinks unless it is told not to.
    Switch,
    /// The server takes a switch, and does not show whether the model heeds it.
    DoubtfulSwitch,
    Always,
}

/// The fields that a server reads.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    /// An argument for the chat template: vLLM, SGLang and most others that serve open models.
    #[default]
    Template,
    /// The same, and a budget that the server enforces.
    LlamaCpp,
    /// `think`: true or false.
    Ollama,
    /// `reasoning_effort`: OpenAI, Google, Groq, xAI, Mistral, LM Studio, and gpt-oss on Ollama.
    Effort,
    /// `reasoning`, with a level or a budget.
    OpenRouter,
    /// `thinking`, enabled or disabled: DeepSeek, Moonshot, Z.ai.
    Toggle,
    /// `thinking` with a budget: Anthropic's models that take one.
    Budget,
    /// `thinking` that the model regulates: its others.
    Adaptive,
}

impl Dialect {
    pub fn of_host(host: &str) -> Self {
        match host {
            "api.openai.com" | "api.groq.com" | "api.x.ai" | "api.mistral.ai" => Self::Effort,
            "generativelanguage.googleapis.com" => Self::Effort,
            _ if host.ends_with(".openai.azure.com") => Self::Effort,
            "openrouter.ai" => Self::OpenRouter,
            "api.deepseek.com" | "api.moonshot.ai" | "api.z.ai" => Self::Toggle,
            "api.anthropic.com" => Self::Budget,
            _ => Self::Template,
        }
    }
}

/// The thinking of one request.
#[derive(Clone, Copy)]
pub struct Plan {
    pub dialect: Dialect,
    pub habit: Option<Habit>,
    /// `None` leaves it to the server.
    pub wish: Option<Think>,
    /// `Off` is more than our default for a small model, so it is forced where the server can force it.
    pub insists: bool,
    /// The answer has a cap, which a thought must not use up.
    pub is_capped: bool,
}

impl Plan {
    pub fn expects_thought(&self) -> bool {
        match (self.habit, self.wish) {
            (Some(Habit::Always | Habit::DoubtfulSwitch), _) => true,
            (Some(Habit::Never), _) | (_, Some(Think::Off)) | (None, None) => false,
            _ => true,
        }
    }

    /// The tokens that the thought may take, if they are limited.
    pub fn budget(&self) -> Option<usize> {
        if !self.expects_thought() {
            return self.is_capped.then_some(0);
        }
        let asked = self.wish.and_then(Think::tokens);
        match self.dialect {
            Dialect::Budget => Some(asked.unwrap_or(USUAL_BUDGET).max(LEAST_HOSTED_BUDGET)),
            _ => asked.or(self.is_capped.then_some(USUAL_BUDGET)),
        }
    }

    /// What the server's cap must allow beside the answer.
    pub fn room(&self) -> usize {
        self.budget().filter(|budget| *budget > 0).map_or(0, |budget| budget + SLACK)
    }

    /// After how many pieces of thought we hang up. Hosted providers keep to their own terms.
    pub fn patience(&self) -> Option<usize> {
        let is_open_model = matches!(self.dialect, Dialect::Template | Dialect::LlamaCpp | Dialect::Ollama);
        self.budget().filter(|_| is_open_model).map(|budget| budget + SLACK)
    }

    pub fn fields(&self) -> Vec<(&'static str, Value)> {
        let mut fields = Vec::new();
        if self.habit == Some(Habit::Never) {
            return fields;
        }
        let is_off = self.wish == Some(Think::Off);
        if self.dialect == Dialect::LlamaCpp {
            let expected = self.budget().filter(|_| self.expects_thought());
            let budget = if is_off && self.insists { Some(0) } else { expected };
            fields.push(("thinking_budget_tokens", budget.into()));
            if budget.is_some_and(|budget| budget > 0) {
                fields.push(("reasoning_budget_message", LAST_THOUGHT.into()));
            }
        }
        let Some(wish) = self.wish else { return fields };
        // A model that must think is asked to think little. Ollama, told to stop it, would only stop telling the
        // thought from the answer.
        let least = if is_off && self.habit == Some(Habit::Always) { Think::Effort("low") } else { wish };
        fields.push(match (self.dialect, least) {
            (Dialect::Template | Dialect::LlamaCpp, _) => {
                ("chat_template_kwargs", json!({"enable_thinking": !is_off}))
            }
            (Dialect::Ollama, _) => ("think", (least != Think::Off).into()),
            (Dialect::Effort, _) => ("reasoning_effort", least.effort().into()),
            (Dialect::OpenRouter, Think::Tokens(budget)) => ("reasoning", json!({"max_tokens": budget})),
            (Dialect::OpenRouter, _) => ("reasoning", json!({"effort": least.effort()})),
            (_, Think::Off) => ("thinking", json!({"type": "disabled"})),
            (Dialect::Toggle, _) => ("thinking", json!({"type": "enabled"})),
            (Dialect::Budget, _) => ("thinking", json!({"type": "enabled", "budget_tokens": self.budget()})),
            (Dialect::Adaptive, _) => ("thinking", json!({"type": "adaptive"})),
        });
        if let (Dialect::Template | Dialect::LlamaCpp, Think::Effort(level)) = (self.dialect, least) {
            fields.push(("reasoning_effort", level.into()));
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_is_asked_in_its_own_terms() {
        for (host, wish, field, value) in [
            ("api.openai.com", "off", "reasoning_effort", json!("none")),
            ("api.groq.com", "high", "reasoning_effort", json!("high")),
            ("a.openai.azure.com", "900", "reasoning_effort", json!("low")),
            ("openrouter.ai", "900", "reasoning", json!({"max_tokens": 900})),
            ("api.deepseek.com", "on", "thinking", json!({"type": "enabled"})),
            ("api.anthropic.com", "off", "thinking", json!({"type": "disabled"})),
            ("api.anthropic.com", "9", "thinking", json!({"type": "enabled", "budget_tokens": 1024})),
            ("api.anthropic.com", "high", "thinking", json!({"type": "enabled", "budget_tokens": 16_384})),
        ] {
            let (dialect, wish) = (Dialect::of_host(host), Think::parse(wish));
            let plan = Plan { dialect, habit: None, wish, insists: true, is_capped: false };
            assert_eq!(plan.fields(), [(field, value)], "{host}");
        }
    }
}
