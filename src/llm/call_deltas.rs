//! Native tool calls from their streamed pieces. No index, id or name is trusted to come once or whole.

use serde_json::Value;

use super::text_calls::{clean_name, faulty_call};
use super::text_of;
use crate::formats::json;
use crate::message::ToolCall;

#[derive(Default)]
struct Piece {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra: Option<Value>,
}

impl Piece {
    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && json::parse_lenient(&self.arguments).is_ok()
    }

    fn opens_arguments(&self) -> bool {
        self.arguments.trim_start().starts_with('{')
    }
}

#[derive(Default)]
pub struct Calls<'a> {
    calls: Vec<Piece>,
    tools: &'a [Value],
}

impl<'a> Calls<'a> {
    pub fn new(tools: &'a [Value]) -> Self {
        Self { calls: Vec::new(), tools }
    }

    pub fn count(&self) -> usize {
        self.calls.len()
    }

    /// `is_whole` is for a reply that was not streamed, where each entry is a call of its own.
    pub fn add(&mut self, delta: &Value, is_whole: bool) {
        let function = delta.get("function").unwrap_or(delta);
        let mut piece = Piece {
            index: delta["index"].as_u64(),
            id: text_of(&delta["id"]).into(),
            name: text_of(&function["name"]).into(),
            arguments: match &function["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                parsed => parsed.to_string(),
            },
            extra: delta.get("extra_content").filter(|extra| !extra.is_null()).cloned(),
        };
        if !is_whole && let Some(at) = self.nearest(&piece) {
            if self.continues(&self.calls[at], &piece) {
                return self.merge(at, piece);
            }
            // New arguments alone are a second call of the same tool.
            if piece.name.is_empty() && piece.id.is_empty() {
                piece.name = self.calls[at].name.clone();
            }
        }
        self.calls.push(piece);
    }

    /// The call that `piece` would continue, if it does not open one.
    fn nearest(&self, piece: &Piece) -> Option<usize> {
        let last_where = |test: &dyn Fn(&Piece) -> bool| self.calls.iter().rposition(test);
        let same_id = |call: &Piece| !piece.id.is_empty() && call.id == piece.id;
        let same_index = |call: &Piece| piece.index.is_none() || call.index == piece.index;
        last_where(&|call| same_id(call) && (same_index(call) || piece.name.is_empty()))
            .or_else(|| last_where(&same_index))
            .or_else(|| {
                // Some gateways number the pieces, not the calls.
                let last = self.calls.last()?;
                let is_unfinished = last.arguments.is_empty() || !piece.opens_arguments();
                (piece.id.is_empty() && piece.name.is_empty() && is_unfinished).then(|| self.calls.len() - 1)
            })
    }

    fn continues(&self, call: &Piece, piece: &Piece) -> bool {
        let differs = |old: &str, new: &str| !old.is_empty() && !new.is_empty() && old != new;
        let new_id = differs(&call.id, &piece.id);
        if differs(&call.name, &piece.name) {
            return self.joins_name(call, piece) || !(new_id || self.is_tool(&call.name) || call.is_whole());
        }
        if new_id {
            // Others give each piece an id of its own.
            let is_middle = !piece.arguments.trim().is_empty() && !piece.opens_arguments();
            return !call.is_whole() && (piece.name.is_empty() || is_middle);
        }
        let is_resent = call.arguments == piece.arguments && !piece.id.is_empty();
        !piece.opens_arguments() || is_resent || call.arguments == "{}" || !call.is_whole()
    }

    /// Whether the two names are pieces of an offered tool's.
    fn joins_name(&self, call: &Piece, piece: &Piece) -> bool {
        let joined = joined(&call.name, &piece.name);
        joined != call.name && !call.is_whole() && self.tool_names().any(|name| name.starts_with(&joined))
    }

    fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| text_of(&tool["function"]["name"]))
    }

    fn is_tool(&self, name: &str) -> bool {
        self.tool_names().any(|known| known == name)
    }

    fn merge(&mut self, at: usize, piece: Piece) {
        let call = &mut self.calls[at];
        if call.id.is_empty() || call.arguments.is_empty() {
            call.id = joined(&call.id, &piece.id);
        }
        call.name = joined(&call.name, &piece.name);
        // A placeholder, or the arguments so far sent again.
        if (call.arguments == "{}" && piece.opens_arguments()) || piece.arguments.starts_with(&call.arguments)
        {
            call.arguments.clear();
        }
        call.arguments += &piece.arguments;
        call.extra = piece.extra.or(call.extra.take());
    }

    /// `cut_off` says that the output limit ended the reply.
    pub fn finish(self, cut_off: bool) -> Vec<ToolCall> {
        let mut finished: Vec<ToolCall> = Vec::new();
        let count = self.calls.len();
        for (position, piece) in self.calls.into_iter().enumerate() {
            let (name, text) = (clean_name(&piece.name), piece.arguments.trim());
            if name.is_empty() && text.is_empty() {
                continue;
            }
            let parsed = match text {
                "" | "null" if !(cut_off && position + 1 == count) => Ok("{}".into()),
                _ => object_text(text),
            };
            let mut call = match parsed {
                Ok(arguments) if !name.is_empty() => ToolCall::new(name, arguments),
                Ok(_) => faulty_call(name, text, &not_cut("the call has no name")),
                Err(error) => faulty_call(name, text, &error),
            };
            if !piece.id.is_empty() && finished.iter().all(|earlier| earlier.id != piece.id) {
                call.id = piece.id;
            }
            finished.push(ToolCall { extra: piece.extra, ..call });
        }
        finished
    }
}

/// A name or id from its pieces, which may each repeat what came before.
fn joined(so_far: &str, piece: &str) -> String {
    if piece.starts_with(so_far) { piece.into() } else { format!("{so_far}{piece}") }
}

fn not_cut(message: &str) -> json::Error {
    json::Error { message: message.into(), cut_off: false }
}

/// Valid JSON stays as the model wrote it.
fn object_text(text: &str) -> Result<String, json::Error> {
    if serde_json::from_str::<Value>(text).is_ok_and(|value| value.is_object()) {
        return Ok(text.into());
    }
    match json::parse_start(text)? {
        (_, rest) if !rest.trim_matches(['}', ']', ' ', '\n']).is_empty() => {
            Err(not_cut("text follows the arguments"))
        }
        (Value::String(encoded), _) if encoded.starts_with('{') => object_text(&encoded),
        (object @ Value::Object(_), _) => Ok(object.to_string()),
        _ => Err(not_cut("the arguments must be one JSON object")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each line is `index|id|name|arguments`, with what is empty left out.
    fn assemble(pieces: &str, cut_off: bool) -> Vec<ToolCall> {
        let tools = ["read_file", "tree"].map(|name| json!({"function": {"name": name}}));
        let mut calls = Calls::new(&tools);
        for line in pieces.lines() {
            let [index, id, name, arguments] = line.splitn(4, '|').collect::<Vec<_>>()[..] else { continue };
            let function = json!({"name": name, "arguments": arguments});
            calls.add(&json!({"index": index.parse::<u64>().ok(), "id": id, "function": function}), false);
        }
        calls.finish(cut_off)
    }

    fn written(pieces: &str) -> String {
        let calls = assemble(pieces, false);
        assert!(calls.iter().all(|call| call.fault.is_none()), "{calls:?}");
        assert!(calls.len() < 2 || calls[0].id != calls[1].id);
        calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect()
    }

    #[test]
    fn one_call_however_it_is_cut_up() {
        for pieces in [
            "|x|read_file|{\"a\"\n|||:1}",
            "0|x|read_file|{\n0|||\"a\":1}",
            "0|x||\n0||read_file|{\"a\":1}",
            "0|||{\"a\"\n0|x|read_file|:1}",
            "0|x|read_|\n0||file|{\"a\":1}",
            "0|call_|read_|\n0|7|file|\n0|||{\"a\":1}",
            "0|x|read|\n0|x|read_file|{\"a\":1}",
            "0|x|read_file|{\"a\"\n0|x|read_file|:1}\n0|x|read_file|",
            "0|x|read_file|\n0|y||{\"a\"\n0|z|read_file|:1}",
            "0|x|read_file|\n1|||{\"a\"\n2|||:1}",
            "0|x|read_file|{}\n0|||{\"a\":1}",
            "0|x|read_file|{\"a\"\n0|||:1}\n0|x|read_file|{\"a\":1}",
            "0|x|read_file|{\"a\n0|||{\"a\":1}",
            "0|x|functions.read_file|{\"a\":1}",
            "0|x|read_file|{'a': 1,}]",
            "0|x|read_file|\"{\\\"a\\\":1}\"\n1|||",
        ] {
            assert_eq!(written(pieces), "read_file{\"a\":1}", "{pieces}");
        }
    }

    #[test]
    fn two_calls_however_they_are_numbered() {
        for pieces in [
            "0|x|read_file|{\"a\":1}\n0|y|read_file|{\"a\":2}",
            "|x|read_file|{\"a\":1}\n|y|read_file|{\"a\"\n|||:2}",
            "||read_file|{\"a\":1}\n||read_file|\n|||{\"a\":2}",
            "0|x|read_file|{\"a\":1}\n1|x|read_file|{\"a\":2}",
            "0|x|read_file|{\"a\"\n1|y|read_file|{\"a\"\n0|||:1}\n1|||:2}",
            "0|x|read_file|{\"a\"\n0|y|read_file|{\"a\"\n0|x||:1}\n0|y||:2}",
        ] {
            assert_eq!(written(pieces), "read_file{\"a\":1}read_file{\"a\":2}", "{pieces}");
        }
        assert_eq!(written("0|x|tree|\n0|y|tree| \n0||read_file|{}"), "tree{}tree{}read_file{}");
    }

    #[test]
    fn a_cut_or_broken_call_has_a_fault_and_replayable_arguments() {
        for (arguments, cut_off, fault) in [
            ("{\"a\": [\"x\", \"y\"", false, "cut off"),
            ("{\"a\": \"x\"", false, "cut off"),
            ("", true, "cut off"),
            ("[1]", false, "one JSON object"),
            ("{\"a\": oops}", false, "oops"),
        ] {
            let call = assemble(&format!("0|x|tree|{arguments}"), cut_off).remove(0);
            assert!(call.fault.unwrap().contains(fault), "{arguments}");
            assert_eq!((call.id.as_str(), call.arguments.as_str()), ("x", "{}"));
        }
    }

    #[test]
    fn damaged_pieces_always_give_calls_that_can_be_replayed() {
        let sample = b"0|x|read_|\n0||file|{\"a\":\n0|||[1]}\n1|y|tree|{}\n|z|tree|{\"b\":\"c\"}";
        crate::formats::mutation::each(&[sample], 3000, |bytes| {
            for call in assemble(&String::from_utf8_lossy(bytes), false) {
                assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
                assert!(!call.id.is_empty() && !call.name.is_empty());
            }
        });
    }
}
