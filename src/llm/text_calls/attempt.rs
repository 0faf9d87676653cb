//! A reply that tries to call a tool in no known form. It must never pass for the answer.

use serde_json::{Map, Value};

use super::call;
use crate::formats::json::parse_lenient;
use crate::message::ToolCall;
use crate::text::clip_middle;

/// What the tags around a call are named after, in every family so far.
const TAG_WORDS: [&str; 5] = ["toolcall", "functioncall", "tooluse", "invoke", "startaction"];
const NAME_KEYS: [&str; 5] = ["tool", "name", "function", "action", "tool_name"];

/// The call that `text` means: one to run when it is whole and plain YAML, else one with a fault.
pub fn attempted(text: &str, is_tool: &dyn Fn(&str) -> bool) -> Option<ToolCall> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|inside| inside.strip_suffix("```")?.split_once('\n'));
    let bare = fenced.map_or(text, |(_, inside)| inside).trim();
    let (key, name) = bare.lines().next()?.trim_start_matches("- ").split_once(':').unwrap_or_default();
    let is_yaml = NAME_KEYS.contains(&key) && is_tool(name.trim());
    if is_yaml && let Some(arguments) = flat_yaml(bare.lines().skip(1)) {
        return Some(call(name, arguments));
    }
    let value = bare.trim_start_matches(char::is_alphabetic).trim_start_matches(['[', ' ', '\n']);
    let names_a_tool = || value.split('"').skip(1).step_by(2).take(8).any(is_tool);
    let is_json = value.starts_with('{')
        && !value.contains("\"properties\"")
        && (value.starts_with("{\"arguments\"")
            || ["\"arguments\"", "\"parameters\""].iter().any(|key| value.contains(key)) && names_a_tool());
    let outside_code = text.split("```").step_by(2).flat_map(str::lines);
    (is_yaml || is_json || outside_code.into_iter().any(opens_with_call_tag)).then(|| {
        let fault = format!(
            "this call could not be read, so it was not run. Send it again as {{\"name\": …, \"arguments\": {{…}}}}. Received: {}",
            clip_middle(text, 240)
        );
        ToolCall { fault: Some(fault), ..call("unknown", Map::new()) }
    })
}

fn opens_with_call_tag(line: &str) -> bool {
    let tag = line.trim_start().strip_prefix(['<', '[']).and_then(|tag| tag.split_once(['>', ']']));
    tag.is_some_and(|(tag, after)| {
        let letters: String =
            tag.split(' ').take(1).flat_map(str::chars).filter(char::is_ascii_alphabetic).collect();
        let letters = letters.to_ascii_lowercase();
        // A sentence goes on after a tag that it only mentions.
        !after.starts_with([' ', '('])
            && (TAG_WORDS.iter().any(|word| letters.contains(word))
                || letters.starts_with("tool") && tag.contains('|')
                || letters.ends_with("tool"))
    })
}

/// `key: value` lines, under an `arguments:` line or not. `None` for anything that could be misread.
fn flat_yaml<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Map<String, Value>> {
    let mut arguments = Map::new();
    for line in lines.filter(|line| !line.trim().is_empty()) {
        let (key, value) = line.trim().split_once(':').filter(|(key, _)| !key.contains([' ', '"']))?;
        let value = match (key, value.trim()) {
            ("arguments" | "parameters" | "args" | "input", "") => continue,
            (_, value) if value.starts_with(['"', '\'']) => parse_lenient(value).ok()?,
            (_, value) if value.is_empty() || value.starts_with(['|', '>', '{', '[']) => return None,
            (_, value) => value.into(),
        };
        arguments.insert(key.into(), value);
    }
    Some(arguments)
}
