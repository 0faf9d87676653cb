//! A server's prompts, as commands that the user types.

use serde_json::{Map, Value};

use super::content::field;
use super::{config, names};
use crate::formats::json::items;

pub struct Prompt {
    /// `server:prompt`.
    pub command: String,
    /// Such as `CITY [STATE]`.
    pub usage: String,
    pub description: String,
    /// The server's index, and the prompt as it lists it.
    pub(super) server: usize,
    pub(super) listed: Value,
}

impl Prompt {
    pub(super) fn new(server: usize, server_name: &str, listed: &Value) -> Self {
        let usage = items(&listed["arguments"]).iter().map(|argument| {
            let name = field(argument, "name").to_ascii_uppercase();
            if argument["required"] == true { name } else { format!("[{name}]") }
        });
        Self {
            command: format!("{server_name}:{}", names::clean(field(listed, "name"))),
            usage: usage.collect::<Vec<_>>().join(" "),
            description: field(listed, "description").into(),
            server,
            listed: listed.clone(),
        }
    }
}

/// Reads `name=value` words and, in order, bare ones. The last argument takes all the words left.
pub fn arguments(listed: &Value, typed: &str) -> Result<Map<String, Value>, String> {
    let declared = items(&listed["arguments"]);
    let mut open: Vec<&str> = declared.iter().map(|argument| field(argument, "name")).collect();
    // A lone apostrophe is prose, not a quote.
    let words =
        config::split_words(typed).unwrap_or_else(|| typed.split_whitespace().map(String::from).collect());
    let (mut given, mut bare) = (Map::new(), Vec::new());
    for word in &words {
        let named = word.split_once('=').and_then(|(name, value)| {
            Some((open.iter().position(|open| open.eq_ignore_ascii_case(name))?, value))
        });
        match named {
            Some((index, value)) => drop(given.insert(open.remove(index).into(), value.into())),
            None => bare.push(word.as_str()),
        }
    }
    if open.is_empty() && !bare.is_empty() {
        return Err("there are too many arguments".into());
    }
    for (index, (name, word)) in open.iter().zip(&bare).enumerate() {
        let value = if index + 1 == open.len() { bare[index..].join(" ") } else { (*word).into() };
        given.insert((*name).into(), value.into());
    }
    let is_missing =
        |argument: &&Value| argument["required"] == true && !given.contains_key(field(argument, "name"));
    match declared.iter().find(is_missing) {
        Some(missing) => Err(format!("`{}` is missing", field(missing, "name"))),
        None => Ok(given),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_go_by_name_or_by_place() {
        let listed = json!({"arguments": [{"name": "city", "required": true}, {"name": "note"}]});
        let read = |typed| arguments(&listed, typed).map(Value::from);
        assert_eq!(read("'Le Mans' a=b c"), Ok(json!({"city": "Le Mans", "note": "a=b c"})));
        assert_eq!(read("note=x l'Isle Adam"), Ok(json!({"note": "x", "city": "l'Isle Adam"})));
        assert_eq!(read("note=x"), Err("`city` is missing".into()));
        assert!(arguments(&json!({}), "extra").is_err());
        crate::formats::mutation::each(&["note=\"é b\" 'Le Mans' c".as_bytes()], 1000, |bytes| {
            let Ok(given) = arguments(&listed, &String::from_utf8_lossy(bytes)) else { return };
            assert!(given.contains_key("city") && given.len() <= 2);
        });
    }
}
