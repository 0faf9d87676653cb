//! What a server returns, as text for the model.

use serde_json::Value;

use super::config::scalar;
use crate::formats::json::items;

/// How many values of structured content are looked for in the text, to tell whether it repeats them.
const COMPARED_VALUES: usize = 50;

pub fn field<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

pub fn lines(values: &[Value], line: fn(&Value) -> String) -> String {
    values.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn tool_result(result: &Value) -> String {
    let text = lines(items(&result["content"]), block);
    let structured = &result["structuredContent"];
    let is_told = !text.is_empty() && repeats(&text, structured, &mut { COMPARED_VALUES });
    if structured.is_null() || is_told {
        return text;
    }
    if text.is_empty() { structured.to_string() } else { format!("{text}\n{structured}") }
}

/// Servers should give structured content as text too, and sending both would double its cost.
fn repeats(text: &str, value: &Value, budget: &mut usize) -> bool {
    match value {
        _ if *budget == 0 => true,
        Value::Array(values) => values.iter().all(|value| repeats(text, value, budget)),
        Value::Object(fields) => fields.values().all(|value| repeats(text, value, budget)),
        _ => {
            *budget -= 1;
            scalar(value).is_none_or(|plain| text.contains(&plain) || text.contains(&value.to_string()))
        }
    }
}

fn block(block: &Value) -> String {
    match field(block, "type") {
        "resource" => resource(&block["resource"]),
        "resource_link" => format!("[resource] {}", listing(block)),
        _ => resource(block),
    }
}

/// The text of a resource or a block, or a note in place of binary data.
pub fn resource(resource: &Value) -> String {
    if let Some(text) = resource["text"].as_str() {
        return text.into();
    }
    let encoded = resource["blob"].as_str().unwrap_or(field(resource, "data"));
    let kind = resource["mimeType"].as_str().unwrap_or("binary data");
    format!("[{kind}, {} bytes, not shown]", encoded.trim_end_matches('=').len() * 3 / 4)
}

/// A resource or a template on one line.
pub fn listing(resource: &Value) -> String {
    let parts = ["uri", "uriTemplate", "name", "description"].map(|key| field(resource, key));
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" | ")
}

/// A prompt's messages. The assistant's are labelled, since they are sent as part of the user's.
pub fn prompt(result: &Value) -> String {
    lines(items(&result["messages"]), |message| {
        let label = if message["role"] == "assistant" { "Assistant: " } else { "" };
        format!("{label}{}", block(&message["content"]))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_added_only_when_the_text_lacks_it() {
        let result = |text: &str| {
            let structured = json!({"rows": [{"note": "a\"b", "count": 12}]});
            let content = json!([{"type": "text", "text": text}]);
            tool_result(&json!({"content": content, "structuredContent": structured}))
        };
        assert_eq!(result("12 times a\"b"), "12 times a\"b");
        assert_eq!(result("One row."), "One row.\n{\"rows\":[{\"note\":\"a\\\"b\",\"count\":12}]}");
    }

    #[test]
    fn binary_blocks_are_described() {
        let image = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "AAAAAA=="}]});
        assert_eq!(tool_result(&image), "[image/png, 4 bytes, not shown]");
    }
}
