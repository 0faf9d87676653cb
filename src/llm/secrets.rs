//! Keeps keys out of what a server's words become: errors, replies, and so memory.

use crate::os::{self, process};

/// What people set for a server that wants no key. Hiding these would garble its errors.
const PLACEHOLDERS: [&str; 5] = ["none", "empty", "local", "ollama", "lm-studio"];
/// A shorter key may well be a word of an honest reply.
const SHORTEST_KEY: usize = 12;
const MASK: &str = "[hidden key]";

#[derive(Clone, Default)]
pub struct Secrets(pub Vec<String>);

impl Secrets {
    /// These, and every key in the environment.
    pub fn with(mut keys: Vec<String>) -> Self {
        keys.extend(process::key_variables().into_iter().filter_map(os::variable));
        keys.retain(|key| !PLACEHOLDERS.iter().any(|word| key.eq_ignore_ascii_case(word)));
        Self(keys)
    }

    pub fn hide(&self, text: &str) -> String {
        self.hide_from(SHORTEST_KEY, text)
    }

    /// A refused key is quoted whatever its length.
    pub fn hide_in_error(&self, text: &str) -> String {
        self.hide_from(4, text)
    }

    /// Hides the keys of at least `shortest` bytes.
    pub fn hide_from(&self, shortest: usize, text: &str) -> String {
        let keys = self.0.iter().filter(|key| key.len() >= shortest);
        keys.fold(text.into(), |text, key| text.replace(key, MASK))
    }

    /// How many bytes at the end of `text` must wait, because the next piece may make a key of them.
    pub fn undecided(&self, text: &str) -> usize {
        let keys = self.0.iter().filter(|key| key.len() >= SHORTEST_KEY);
        keys.map(|key| partial_end(text, key)).max().unwrap_or(0)
    }
}

/// The length of the longest start of `whole` that ends `text`, short of all of it.
pub fn partial_end(text: &str, whole: &str) -> usize {
    let ends_text = |&length: &usize| whole.get(..length).is_some_and(|start| text.ends_with(start));
    (1..whole.len()).rev().find(ends_text).unwrap_or(0)
}
