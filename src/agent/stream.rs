//! What of a streaming reply the user sees: its prose and its answer, never the markup of a call.

use crate::event::{Event, Frontend};
use crate::text;

/// How much of a streaming reply's end is looked at after each piece.
pub const RECENT_BYTES: usize = 400;
/// An `answer` call's text starts within this many bytes.
const MAX_OPENING_BYTES: usize = 200;
/// Where a call written as text begins.
const CALL_OPENINGS: &[&str] = &["{\"name\"", "<tool_call>", "<function=", "[TOOL_CALLS]", "<|"];

pub struct Filter<'a> {
    frontend: &'a mut dyn Frontend,
    received: String,
    /// How many bytes of an `answer` call's text have been shown.
    decoded: usize,
    /// What the user has seen of this reply.
    pub shown: String,
}

impl<'a> Filter<'a> {
    pub fn new(frontend: &'a mut dyn Frontend) -> Self {
        Self { frontend, received: String::new(), decoded: 0, shown: String::new() }
    }

    fn take_in(&mut self, piece: &str) {
        self.received += piece;
        let start = self.received.trim_start();
        let may_be_fenced = start.starts_with("```json") || "```json".starts_with(start);
        let fresh = if start.starts_with(['{', '[']) || may_be_fenced {
            let rest = answer_start(start).and_then(|text| start.get(text + self.decoded..));
            let (fresh, length) = decoded_start(rest.unwrap_or_default());
            self.decoded += length;
            fresh
        } else {
            prose_before_a_call(start.get(self.shown.len()..).unwrap_or_default()).to_owned()
        };
        if !fresh.is_empty() {
            self.shown += &fresh;
            self.frontend.show(Event::Delta(&fresh));
        }
    }
}

impl Frontend for Filter<'_> {
    fn show(&mut self, event: Event) {
        match event {
            Event::Delta(piece) => return self.take_in(piece),
            // A warning in mid-reply announces another attempt, which starts from nothing.
            Event::Warning(_) => (self.received, self.decoded, self.shown) = Default::default(),
            _ => {}
        }
        self.frontend.show(event);
    }
}

/// The text up to a call, or up to what may yet become one.
fn prose_before_a_call(text: &str) -> &str {
    let opens = |rest: &str| {
        CALL_OPENINGS.iter().any(|opening| rest.starts_with(opening) || opening.starts_with(rest))
    };
    let end = text.match_indices(['{', '<', '[']).find(|(index, _)| opens(&text[*index..]));
    &text[..end.map_or(text.len(), |(index, _)| index)]
}

/// Where the text of an `answer` call starts.
fn answer_start(reply: &str) -> Option<usize> {
    // In `{"name": "answer", "arguments": {"text": "…`, four quoted words come first, and then the ninth quote.
    let parts: Vec<&str> = text::head(reply, MAX_OPENING_BYTES).splitn(10, '"').collect();
    let is_answer = parts.iter().skip(1).step_by(2).take(4).eq(&["name", "answer", "arguments", "text"]);
    (is_answer && parts.len() == 10).then(|| parts[..9].iter().map(|part| part.len() + 1).sum())
}

/// The decoded start of the rest of a JSON string, and how many bytes it took.
fn decoded_start(written: &str) -> (String, usize) {
    let mut escaped = false;
    let closing = written.find(|letter: char| {
        let closes = letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        closes
    });
    let written = &written[..closing.unwrap_or(written.len())];
    // The last escape may be incomplete; a surrogate pair takes twelve bytes.
    let decoded = |cut: usize| {
        let whole = written.get(..written.len().checked_sub(cut)?)?;
        Some((serde_json::from_str(&format!("\"{}\"", whole.replace('\n', "\\n"))).ok()?, whole.len()))
    };
    (0..12).find_map(decoded).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(reply: &str) -> String {
        let mut silent = crate::event::Silent;
        let mut filter = Filter::new(&mut silent);
        reply.chars().for_each(|letter| filter.show(Event::Delta(&letter.to_string())));
        filter.shown
    }

    #[test]
    fn only_prose_and_answers_are_shown() {
        assert_eq!(shown("Use a[0] < {b}."), "Use a[0] < {b}.");
        assert_eq!(shown("Reading. <tool_call>{\"name\": \"x\"}"), "Reading. ");
        assert_eq!(shown(r#"{"name": "read_file", "arguments": {"text": "a"}}"#), "");
        let answer = r#"{"name": "answer", "arguments": {"text": "a \"b\"\n\u00e9\ud83d\ude00"}}"#;
        assert_eq!(shown(answer), "a \"b\"\né😀");
    }

    #[test]
    fn damaged_replies_never_show_more_than_came() {
        let sample = br#"{"name": "answer", "arguments": {"text": "a \"b\" \u00e9"}}"#;
        crate::formats::mutation::each(&[sample, b"text <function=f>"], 500, |bytes| {
            let reply = String::from_utf8_lossy(bytes);
            assert!(shown(&reply).len() <= reply.len());
        });
    }
}
