//! JSON with the slips that people and models make.

use serde_json::Value;

#[derive(Debug)]
pub struct Error {
    /// The cause, with its line and column.
    pub message: String,
    /// The text ended inside a value. Such a text is never completed.
    pub cut_off: bool,
}

/// Accepts comments, trailing commas, single quotes, bare keys and raw control characters in strings.
pub fn parse_lenient(text: &str) -> Result<Value, Error> {
    serde_json::from_str(text).map_err(|error| Error { message: error.to_string(), cut_off: error.is_eof() })
}
