//! What is known of one model on its server, and where each piece came from.

use serde_json::Value;

use super::quirks::Quirks;
use super::thinking::{Dialect, Habit};
use super::{Capabilities, Client, window};

/// What a server was seen to do outranks what it says of itself.
pub const SEEN: &str = "the server's replies";

#[derive(Clone, Copy)]
pub struct Fact<T> {
    pub value: Option<T>,
    source: &'static str,
}

impl<T> Default for Fact<T> {
    fn default() -> Self {
        Self { value: None, source: "" }
    }
}

impl<T> Fact<T> {
    /// A later source replaces an earlier one, if it has a value.
    pub fn learn(&mut self, value: Option<T>, source: &'static str) {
        if value.is_some() && (self.source != SEEN || source == SEEN) {
            *self = Self { value, source };
        }
    }

    fn describe(&self, word: impl Fn(&T) -> String) -> Option<String> {
        Some(format!("{} (from {})", word(self.value.as_ref()?), self.source))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Software {
    LlamaCpp,
    Ollama,
    LmStudio,
    /// Its catalogue says all that it will.
    Other,
}

#[derive(Clone)]
pub struct OllamaModel {
    /// What it is loaded with. Every request repeats it, or Ollama would load it again. `None` for a cloud model.
    pub window: Option<usize>,
    /// A request's stop strings would replace these.
    pub stops: Vec<Value>,
}

#[derive(Default)]
pub struct Facts {
    pub model: String,
    pub is_probed: bool,
    pub has_replied: bool,
    pub window: Fact<usize>,
    pub parameters: Fact<u64>,
    pub native_tools: Fact<bool>,
    pub habit: Fact<Habit>,
    /// The server's own settings, which hold unless a request has others.
    pub sampling: Fact<String>,
    pub replies_at_once: Fact<usize>,
    pub dialect: Dialect,
    /// Present when the model is asked through Ollama's own API.
    pub ollama: Option<OllamaModel>,
    pub max_tools: Option<usize>,
    pub needs_plain_schemas: bool,
    pub quirks: Quirks,
    pub told_of_truncation: bool,
}

impl Client {
    pub(super) fn facts(&mut self, model: &str) -> &mut Facts {
        let index = self.facts.iter().position(|known| known.model == model).unwrap_or_else(|| {
            self.facts.push(Facts { model: model.into(), ..Facts::default() });
            self.facts.len() - 1
        });
        &mut self.facts[index]
    }

    /// Cheap to call before every step: answers are cached, and a failed probe is quick and silent.
    pub fn capabilities(&mut self, model: &str) -> Capabilities {
        self.load(model, &mut crate::event::Silent);
        let (window, is_local) = (self.window(model).value, self.is_local_engine(model));
        let facts = self.facts(model);
        Capabilities {
            window,
            native_tools: facts.native_tools.value,
            max_tools: facts.max_tools,
            needs_plain_schemas: facts.needs_plain_schemas || is_local,
            parameters: facts.parameters.value,
            is_local,
            slots: facts.replies_at_once.value.unwrap_or(1),
        }
    }

    pub(super) fn is_local_engine(&mut self, model: &str) -> bool {
        let is_relayed = self.facts(model).ollama.as_ref().is_some_and(|served| served.window.is_none());
        self.software.is_some_and(|software| software != Software::Other) && !is_relayed
    }

    /// `--context` may raise a figure from a catalogue or a family, but not the window that an engine has loaded.
    pub(super) fn window(&mut self, model: &str) -> Fact<usize> {
        let (is_local, mut window) = (self.is_local_engine(model), self.facts(model).window);
        if window.value.is_none() && !is_local {
            window.learn(window::of_family(model), "its family's name");
        }
        let ceiling = window.value.filter(|_| is_local || window.source == SEEN).unwrap_or(usize::MAX);
        match self.settings.context {
            Some(given) if given <= ceiling => Fact { value: Some(given), source: "--context" },
            _ => window,
        }
    }

    /// Each subject, with what is known of it and from where.
    pub fn describe(&mut self, model: &str) -> [(&'static str, Option<String>); 6] {
        let window = self.window(model);
        let facts = self.facts(model);
        let habit = |habit: &Habit| match habit {
            Habit::Never => "it does not think".into(),
            Habit::Switch | Habit::DoubtfulSwitch => "--think turns it on or off".into(),
            Habit::Always => "it always thinks".into(),
        };
        let size = |count: &u64| match count / 1_000_000 {
            millions @ ..1000 => format!("{millions} million parameters"),
            millions => format!("{}.{} billion parameters", millions / 1000, millions / 100 % 10),
        };
        let tools = |has: &bool| if *has { "it can call them" } else { "it cannot call them" }.into();
        let replies = facts.replies_at_once.describe(|count| format!("{count} at once"));
        [
            ("size", facts.parameters.describe(size)),
            ("tools", facts.native_tools.describe(tools)),
            ("thinking", facts.habit.describe(habit)),
            ("sampling", facts.sampling.describe(String::clone)),
            ("replies", replies.or(Some("one at a time".into()))),
            ("window", window.describe(|tokens| format!("{tokens} tokens"))),
        ]
    }
}

/// The parameters in a name such as `Qwen3-30B-A3B`, `mixtral:8x7b`, `gemma-3n-e2b` or `SmolLM2-135M`.
pub fn size_in_name(name: &str) -> Option<u64> {
    let name = name.to_ascii_lowercase();
    let size = |word: &str| {
        let (experts, each) = word.split_once('x').unwrap_or(("1", word));
        // `e2b` is two billion at work. `a3b` is only the active part of a total that the name also has.
        let each = each.strip_prefix('e').unwrap_or(each);
        let (number, unit) = each.split_at_checked(each.len().checked_sub(1)?)?;
        let (whole, tenths) = number.split_once('.').unwrap_or((number, "0"));
        let tenths =
            u64::from(whole.parse::<u16>().ok()?) * 10 + u64::from(tenths.get(..1)?.parse::<u8>().ok()?);
        let each = match unit {
            "t" => tenths * 100_000_000_000,
            "b" => tenths * 100_000_000,
            // Fewer millions are the window, as in `Qwen2.5-7B-Instruct-1M`.
            "m" if tenths >= 500 => tenths * 100_000,
            _ => return None,
        };
        Some(each * u64::from(experts.parse::<u8>().ok()?))
    };
    let words =
        name.trim_end_matches(".gguf").split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    // The first, since a later one may be of what it was trained on, as in `TinyLlama-1.1B-1431k-3T`.
    words
        .flat_map(|word| [word, word.split_once("b.").map_or("", |(size, _)| &word[..=size.len()])])
        .find_map(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_size() {
        for (name, millions) in [
            ("Qwen/Qwen3-Coder-30B-A3B-Instruct", Some(30_000)),
            ("google/gemma-3n-e2b", Some(2000)),
            ("qwen2.5-coder:1.5b", Some(1500)),
            ("mixtral:8x7b", Some(56_000)),
            ("SmolLM2-135M-Instruct", Some(135)),
            ("llama-2-7b.Q4_K_M.gguf", Some(7000)),
            ("TinyLlama-1.1B-1431k-3T", Some(1100)),
            ("mlx-community/Llama-3.2-3B-Instruct-4bit", Some(3000)),
            ("kimi-k2:1t-cloud", Some(1_000_000)),
            ("claude-sonnet-4[1m]", None),
            ("deepseek-v4-flash é b .b 9.b x", None),
        ] {
            assert_eq!(size_in_name(name).map(|size| size / 1_000_000), millions, "{name}");
        }
    }
}
