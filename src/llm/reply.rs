//! A reply, put together from its chunks and shown as it grows.

use serde_json::Value;

use super::call_deltas::Calls;
use super::secrets::{Secrets, partial_end};
use super::{Reply, Request, Usage, items, text_of};
use crate::event::{Event, Frontend};
use crate::message::{Message, Role};

/// What each family writes around its reasoning.
const THINKING_TAGS: [(&str, &str); 6] = [
    ("<think>", "</think>"),
    ("<|channel>thought", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
];

const THINKING: &str = "thinking";

/// Text that is shown as it comes, but for an end that may turn out to be a key.
#[derive(Default)]
struct Channel {
    text: String,
    shown: usize,
}

impl Channel {
    /// What can be shown now. `None` ends the text.
    fn push(&mut self, piece: Option<&str>, secrets: &Secrets) -> &str {
        let fresh = secrets.hide(&(self.text.split_off(self.shown) + piece.unwrap_or_default()));
        let (start, held) = (self.shown, piece.map_or(0, |_| secrets.undecided(&fresh)));
        self.text += &fresh;
        self.shown = self.text.len() - held;
        &self.text[start..self.shown]
    }
}

/// Where the content stands towards `<think>` tags.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thinking,
    /// The template may have written the opening tag itself, so a closing one may still come.
    Unsure,
    AfterThinking,
    Answer,
}

#[derive(Default)]
pub struct Assembly<'a> {
    is_complete: Option<&'a dyn Fn(&str) -> bool>,
    has_grammar: bool,
    secrets: Secrets,
    host: &'a str,
    place: Place,
    thinking_tags: (&'static str, &'static str),
    /// Content that may be the start of a tag.
    pending: String,
    answer: Channel,
    reasoning: Channel,
    unshown_answer: String,
    unshown_reasoning: String,
    details: Vec<Value>,
    pub calls: Calls<'a>,
    /// The deltas that held anything.
    pub pieces: usize,
    /// After how many of them a thought is cut off.
    patience: Option<usize>,
    finish_reason: String,
    /// The caller has seen all that it needs.
    pub ended_early: bool,
    short_reasoning_name: Option<bool>,
}

impl<'a> Assembly<'a> {
    pub fn new(request: &'a Request, secrets: &Secrets, host: &'a str, patience: Option<usize>) -> Self {
        Self {
            is_complete: request.is_complete,
            has_grammar: request.grammar.is_some(),
            secrets: secrets.clone(),
            host,
            patience,
            thinking_tags: THINKING_TAGS[0],
            calls: Calls::new(request.tools),
            ..Self::default()
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended_early || !self.finish_reason.is_empty()
    }

    pub fn activity(&self) -> &'static str {
        match (self.calls.count(), self.answer.text.trim_start().is_empty()) {
            (0, true) => THINKING,
            (0, false) => "writing",
            _ => "writing a call",
        }
    }

    /// Shows the text that has come since the last call.
    pub fn show(&mut self, frontend: &mut dyn Frontend) {
        if !self.unshown_reasoning.is_empty() {
            frontend.show(Event::Reasoning(&std::mem::take(&mut self.unshown_reasoning)));
        }
        if !self.unshown_answer.is_empty() {
            frontend.show(Event::Delta(&std::mem::take(&mut self.unshown_answer)));
        }
    }

    /// Takes one entry of a chunk's `choices`.
    pub fn add(&mut self, choice: &Value) {
        if self.ended_early {
            return;
        }
        let is_whole = choice["delta"].is_null();
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        let holds_text =
            |field: &&str| !text_of(&delta[field]).is_empty() || !items(&delta[field]).is_empty();
        self.pieces +=
            usize::from(["content", "reasoning", "reasoning_content", "tool_calls"].iter().any(holds_text));
        self.add_delta(delta, is_whole);
        if self.finish_reason.is_empty() {
            self.finish_reason = text_of(&choice["finish_reason"]).to_ascii_lowercase();
        }
        let is_thinking = !self.has_ended() && self.activity() == THINKING && !self.reasoning.text.is_empty();
        if is_thinking && self.patience.is_some_and(|most| self.pieces > most) {
            (self.ended_early, self.finish_reason) = (true, "length".into());
        }
    }

    fn add_delta(&mut self, delta: &Value, is_whole: bool) {
        // Some servers send the same text in both fields.
        let fields = [&delta["reasoning_content"], &delta["reasoning"]].map(text_of);
        if let Some(reasoning) = fields.into_iter().find(|text| !text.is_empty()) {
            self.short_reasoning_name = Some(fields[0].is_empty());
            self.think(Some(reasoning));
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.add_detail(detail));
        self.add_content(text_of(&delta["content"]));
        self.add_content(text_of(&delta["refusal"]));
        for part in items(&delta["content"]) {
            self.think(part["thinking"].as_str());
            items(&part["thinking"]).iter().for_each(|thought| self.think(Some(text_of(&thought["text"]))));
            self.add_content(part.as_str().unwrap_or(text_of(&part["text"])));
        }
        let legacy_call = Some(&delta["function_call"]).filter(|call| call.is_object());
        for call in items(&delta["tool_calls"]).iter().chain(legacy_call) {
            self.calls.add(call, is_whole);
        }
    }

    /// OpenRouter streams a block of text in pieces, and wants the block back.
    fn add_detail(&mut self, detail: &Value) {
        let field = if detail["text"].is_string() { "text" } else { "summary" };
        if let Some(last) = self.details.last_mut()
            && detail["index"].is_number()
            && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
            && let (Some(Value::String(text)), Value::String(piece)) = (last.get_mut(field), &detail[field])
        {
            text.push_str(piece);
            if !text_of(&detail["signature"]).is_empty() {
                last["signature"] = detail["signature"].clone();
            }
        } else {
            self.details.push(detail.clone());
        }
    }

    fn add_content(&mut self, piece: &str) {
        if piece.is_empty() {
            return;
        }
        let mut text = std::mem::take(&mut self.pending) + piece;
        if self.place == Place::Start {
            let start = text.trim_start();
            if let Some(tags) = THINKING_TAGS.into_iter().find(|(open, _)| start.starts_with(open)) {
                (self.place, self.thinking_tags, text) =
                    (Place::Thinking, tags, start[tags.0.len()..].into());
            } else if THINKING_TAGS.iter().any(|(open, _)| open.starts_with(start)) && text.len() < 100 {
                self.pending = text;
                return;
            } else {
                self.place =
                    if self.reasoning.text.is_empty() { Place::Unsure } else { Place::AfterThinking };
            }
        }
        if matches!(self.place, Place::Thinking | Place::Unsure) {
            let close = self.thinking_tags.1;
            let Some((before, after)) = text.split_once(close) else {
                self.pending = text.split_off(text.len() - partial_end(&text, close));
                return self.route(&text);
            };
            self.route(before);
            text = if self.close_thinking() { after.into() } else { format!("{close}{after}") };
        }
        self.route(&text);
    }

    /// False when the closing tag is the answer's own text: it is quoted, or in code, or has its opening.
    fn close_thinking(&mut self) -> bool {
        if self.place == Place::Unsure {
            let text = &self.answer.text;
            let is_quoted = text.ends_with(['`', '"', '\'']) || text.split("```").count().is_multiple_of(2);
            if is_quoted || text.contains(self.thinking_tags.0) || text.trim_start().starts_with(['{', '<']) {
                self.place = Place::Answer;
                return false;
            }
            self.say(Some("\n"));
            self.reasoning = std::mem::take(&mut self.answer);
        }
        self.place = Place::AfterThinking;
        true
    }

    fn route(&mut self, text: &str) {
        match self.place {
            Place::Thinking => self.think(Some(text)),
            Place::AfterThinking if text.trim_start().is_empty() => {}
            Place::AfterThinking => {
                self.place = Place::Answer;
                self.route(text.trim_start());
            }
            _ => {
                self.say(Some(text));
                self.ended_early |= self.is_complete.is_some_and(|test| test(&self.answer.text));
            }
        }
    }

    fn say(&mut self, piece: Option<&str>) {
        self.unshown_answer += self.answer.push(piece, &self.secrets);
    }

    fn think(&mut self, piece: Option<&str>) {
        self.unshown_reasoning += self.reasoning.push(piece, &self.secrets);
    }

    /// Lets go of the text that was held back, since no more will come.
    pub fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.route(&pending);
        self.think(None);
        self.say(None);
    }

    pub fn finish(mut self, usage: Option<Usage>, served_model: &str) -> Reply {
        // Where the template opens a thought itself, the server takes what a grammar forces for reasoning.
        if self.has_grammar && self.answer.text.is_empty() && self.finish_reason == "stop" {
            self.answer = std::mem::take(&mut self.reasoning);
        }
        let cut_off = matches!(self.finish_reason.as_str(), "length" | "max_tokens" | "model_length");
        let mut calls = self.calls.finish(cut_off);
        for call in &mut calls {
            call.arguments = self.secrets.hide(&call.arguments);
            call.fault = call.fault.as_ref().map(|fault| self.secrets.hide(fault));
        }
        let has_own_parts = !(self.reasoning.text.is_empty() && self.details.is_empty())
            || calls.iter().any(|call| call.extra.is_some());
        let message = Message {
            calls,
            reasoning: self.reasoning.text,
            reasoning_details: (!self.details.is_empty()).then(|| self.details.into()),
            provider: if has_own_parts { self.host.into() } else { String::new() },
            ..Message::new(Role::Assistant, self.answer.text)
        };
        Reply {
            message,
            usage,
            cut_off,
            served_model: served_model.into(),
            short_reasoning_name: self.short_reasoning_name,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KEY: &str = "sk-0123456789abcdefs";

    struct Shown(String);

    impl Frontend for Shown {
        fn show(&mut self, event: Event) {
            if let Event::Delta(text) = event {
                self.0 += text;
            }
        }
    }

    fn assemble(deltas: &[Value]) -> (Message, String) {
        let (request, secrets) = (Request::default(), Secrets(vec![KEY.into()]));
        let (mut assembly, mut shown) =
            (Assembly::new(&request, &secrets, "host", None), Shown(String::new()));
        for delta in deltas {
            assembly.add(&json!({"delta": delta}));
            assembly.show(&mut shown);
        }
        assembly.flush();
        assembly.show(&mut shown);
        (assembly.finish(None, "").message, shown.0)
    }

    fn in_pieces(content: &str, size: usize) -> (Message, String) {
        let letters: Vec<char> = content.chars().collect();
        let pieces = letters.chunks(size).map(|piece| json!({"content": String::from_iter(piece)}));
        assemble(&pieces.collect::<Vec<_>>())
    }

    #[test]
    fn tags_and_keys_are_found_wherever_the_pieces_end() {
        for (content, reasoning, answer) in [
            ("\n<think>why</think>\n\nso é", "why", "so é"),
            ("why</think>so", "why\n", "so"),
            ("<think>why", "why", ""),
            ("<|channel>thoughtwhy<channel|>so", "why", "so"),
            ("[THINK]why[/THINK]so", "why", "so"),
            ("Use <think> and </think> tags <thi", "", "Use <think> and </think> tags <thi"),
            ("Close it with `</think>`.", "", "Close it with `</think>`."),
            ("{\"content\": \"a</think>\"}", "", "{\"content\": \"a</think>\"}"),
            (&format!("it is {KEY}, not sk-01"), "", "it is [hidden key], not sk-01"),
        ] {
            for size in 1..=content.len() {
                let (message, shown) = in_pieces(content, size);
                assert_eq!((message.reasoning.as_str(), message.text.as_str()), (reasoning, answer));
                assert!(shown.ends_with(answer) && !shown.contains(KEY));
            }
        }
    }

    #[test]
    fn reasoning_comes_in_any_field_and_content_in_any_type() {
        let (message, shown) = assemble(&[
            json!({"reasoning": "a", "content": null, "reasoning_details": [{"type": "t", "index": 0, "text": "a"}]}),
            json!({"reasoning_content": "b", "reasoning": "b"}),
            json!({"reasoning_details": [{"type": "t", "index": 0, "text": "b", "signature": "s"}, {"data": "x"}]}),
            json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "c"}]}]}),
            json!({"content": [{"type": "text", "text": "d"}]}),
            json!({"content": "e"}),
        ]);
        assert_eq!([message.reasoning, message.text, shown, message.provider], ["abc", "de", "de", "host"]);
        let details = json!([{"type": "t", "index": 0, "text": "ab", "signature": "s"}, {"data": "x"}]);
        assert_eq!(message.reasoning_details, Some(details));
    }

    #[test]
    fn damaged_content_ends_alike_whole_and_letter_by_letter() {
        let sample = format!("<think>a {KEY}</think> b </think> c");
        crate::formats::mutation::each(&[sample.as_bytes()], 500, |bytes| {
            let content = String::from_utf8_lossy(bytes);
            assert_eq!(in_pieces(&content, 1).0, in_pieces(&content, 1000).0, "{content}");
        });
    }
}
