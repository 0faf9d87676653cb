//! Tool calls that a model wrote as text, in each model family's format.
//!
//! One pass from left to right, so that whatever a call's arguments quote is never taken for a call.

mod attempt;
mod forms;
mod markup;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

use super::MAX_CALLS;
pub use attempt::attempted;

use crate::formats::json;
use crate::message::ToolCall;
use crate::text::clip_middle;

/// Each costs a pass over the rest of the text.
const MAX_FAILED_STARTS: usize = 200;

pub struct Recovered {
    /// The reply without the calls.
    pub prose: String,
    /// One that is cut off or is not JSON has a `fault`. `<parameter=…>` values stay strings. Arguments
    /// given by position, as in `read_file("a")`, have the keys "0", "1" and so on.
    pub calls: Vec<ToolCall>,
    /// The calls used a family's markup, so the server's tool parser is probably the wrong one.
    pub markup: bool,
}

/// What a form is read against.
#[derive(Clone, Copy)]
struct Rules<'a> {
    is_tool: &'a dyn Fn(&str) -> bool,
    /// Something other than the name shows that a call is meant.
    any_name: bool,
}

/// Calls, and the text after them. With no call, it is a value to step over.
type Found<'a> = (Vec<ToolCall>, &'a str);

/// Bare or fenced JSON counts only when `is_tool` knows the name and it is essentially the whole reply.
/// With `expected` (the text protocol asked for such JSON), prose around it and unknown names pass too.
pub fn recover(text: &str, expected: bool, is_tool: &dyn Fn(&str) -> bool) -> Option<Recovered> {
    let rules = Rules { is_tool, any_name: expected };
    let (mut calls, mut prose) = (Vec::new(), Vec::new());
    let (mut prose_start, mut at, mut failed_starts) = (0, 0, 0);
    let (mut markup, mut must_stand_alone) = (false, false);
    while at < text.len() && calls.len() < MAX_CALLS && failed_starts < MAX_FAILED_STARTS {
        let (before, here) = (&text[prose_start..at], &text[at..]);
        let marked = markup::read(here, Rules { any_name: true, ..rules });
        let is_marked = marked.is_some();
        let found = match marked {
            None if here.starts_with('{') => forms::object(here, rules),
            None if starts_statement(before) => forms::named(here, rules),
            marked => marked,
        };
        let Some((found, rest)) = found else {
            let opens_value =
                here.strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with('"'));
            failed_starts += usize::from(opens_value || markup::starts_call(here));
            at += here.chars().next().map_or(1, char::len_utf8);
            continue;
        };
        at = text.len() - rest.len();
        if found.is_empty() {
            continue;
        }
        let lead = trim_wrapping(before, !calls.is_empty(), true);
        let is_shown = if is_marked { is_quoted(before, rest) } else { !lead.is_empty() };
        if is_shown && !expected {
            failed_starts += 1;
            continue;
        }
        prose.push(lead);
        calls.extend(found);
        markup |= is_marked;
        must_stand_alone |= !markup && !expected;
        prose_start = at;
    }
    prose.push(trim_wrapping(&text[prose_start..], true, false));
    prose.retain(|part| !part.is_empty());
    let is_example = must_stand_alone && !prose.is_empty();
    (!calls.is_empty() && !is_example).then(|| Recovered { prose: prose.join("\n"), calls, markup })
}

/// Whether `name(…)` after this text would be a call, not a mention in a sentence.
fn starts_statement(before: &str) -> bool {
    let lead = crate::text::tail(before, 20).trim_end_matches([' ', '`', '[', ',', '-', '*']);
    lead.is_empty() || lead.ends_with(['\n', ':'])
}

/// Whether markup is an answer's example: in code quotes after some prose, or in the middle of a sentence.
fn is_quoted(before: &str, after: &str) -> bool {
    let (line, sequel) = (before.rsplit('\n').next().unwrap_or_default(), trim_wrapping(after, true, false));
    let in_code = before.split("```").count().is_multiple_of(2) || line.split('`').count().is_multiple_of(2);
    let in_sentence = !trim_wrapping(line, true, true).is_empty() && sequel.starts_with(char::is_alphabetic);
    (in_code && !trim_wrapping(before, true, true).is_empty()) || in_sentence
}

/// Prose without the fences, tags and brackets that belong to a call before or after it.
fn trim_wrapping(mut prose: &str, after_call: bool, before_call: bool) -> &str {
    loop {
        let length = prose.len();
        prose = prose.trim();
        if after_call {
            prose = prose.trim_start_matches([']', '}', ',', ';', '.']);
            let ticks = prose.trim_start_matches('`');
            prose = if ticks.starts_with(char::is_alphabetic) { prose } else { ticks };
            let tag = prose.split_inclusive('>').next().filter(|tag| is_wrapping_tag(tag));
            prose = &prose[tag.map_or(0, str::len)..];
        }
        if before_call {
            let (rest, word) = prose.split_at(
                prose.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || letter == '_').len(),
            );
            let is_label = rest.ends_with("```")
                || (rest.is_empty() && matches!(word, "tool" | "tool_call" | "json"))
                || (matches!(word, "commentary" | "assistant" | "analysis")
                    && (rest.is_empty() || rest.ends_with('>')));
            prose = if is_label { rest } else { prose }.trim_end_matches(['`', '[']);
            let tag = prose.rfind('<').filter(|&start| is_wrapping_tag(&prose[start..]));
            prose = &prose[..tag.unwrap_or(prose.len())];
        }
        if prose.len() == length {
            return prose;
        }
    }
}

fn is_wrapping_tag(tag: &str) -> bool {
    let is_tag = tag.starts_with('<') && tag.ends_with('>') && tag.len() < 60 && !tag.contains(' ');
    is_tag && ["tool", "TOOL", "function", "|"].iter().any(|mark| tag.contains(mark))
}

/// Without gpt-oss's channel markers and the `functions.` namespace.
pub(super) fn clean_name(name: &str) -> &str {
    let name = name.split("<|").next().unwrap_or_default().trim();
    name.strip_prefix("functions.").unwrap_or(name)
}

fn call(name: &str, arguments: Map<String, Value>) -> ToolCall {
    ToolCall::new(clean_name(name), Value::Object(arguments).to_string())
}

/// A call that must not run. Its text goes into the fault, since a replay must hold only valid JSON.
pub(super) fn faulty_call(name: &str, text: &str, error: &json::Error) -> ToolCall {
    const CUT_OFF: &str = "the call was cut off before its end, so it was not run. Send it again, whole; \
        if it is long, send smaller pieces";
    let invalid = format!("the call was not run: {}. Send it again as valid JSON", error.message);
    let fault = if error.cut_off { CUT_OFF } else { &invalid };
    let fault = Some(format!("{fault}. Received: {}", clip_middle(text, 240)));
    ToolCall { fault, ..call(if name.is_empty() { "unknown" } else { name }, Map::new()) }
}

/// A faulty call takes the rest of the text with it: where it was meant to end is unknown.
fn broken(name: &str, text: &str, error: &json::Error) -> Found<'static> {
    (vec![faulty_call(name, text, error)], "")
}

fn cut_off(name: &str, text: &str) -> Found<'static> {
    broken(name, text, &json::Error { message: String::new(), cut_off: true })
}
