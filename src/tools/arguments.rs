//! A call's arguments, brought to the names and types that its tool declares.

use serde_json::Value;

/// Required parameters are present, and every declared one has its declared type or is absent.
pub struct Arguments(Value);

impl Arguments {
    /// The text, or an empty one when it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    /// `None` when it is absent or empty.
    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0[name].as_i64()
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        self.0[name].as_bool()
    }

    /// An object or a list; null when it is absent.
    pub fn value(&self, name: &str) -> &Value {
        &self.0[name]
    }
}
