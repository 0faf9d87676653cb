//! Calls that a model wrote in some other way than the one that it was given.

use super::text_protocol::{self, ANSWER, APPEND};
use super::{Conversation, Workspace, relay};
use crate::event::{Event, Frontend};
use crate::llm::{self, text_calls};
use crate::message::Message;

/// Turns calls written as text into real ones, and an `answer` call into the reply's text.
pub fn calls(
    workspace: &mut Workspace,
    conversation: &Conversation,
    reply: &mut llm::Reply,
    frontend: &mut dyn Frontend,
) {
    let (message, is_text) = (&mut reply.message, conversation.protocol.is_text());
    if message.calls.is_empty() {
        let is_tool = |name: &str| {
            workspace.toolbox.find(name).is_some() || (is_text && [ANSWER, APPEND].contains(&name))
        };
        let recovered = if message.text.trim().is_empty() {
            trailing_call(&message.reasoning).and_then(|call| text_calls::recover(call, false, &is_tool))
        } else {
            text_calls::recover(&message.text, is_text, &is_tool)
        };
        if let Some(recovered) = recovered {
            if recovered.markup && !is_text && !std::mem::replace(&mut workspace.hinted_at_parser, true) {
                frontend.show(Event::Warning(
                    "the model wrote a tool call as text. rsagent runs it, but the server's tool parser is \
                     probably not the one for this model",
                ));
            }
            (message.text, message.calls) = (recovered.prose, recovered.calls);
        }
    }
    for call in &mut message.calls {
        relay::resolve(call);
        text_protocol::resolve_append(call);
    }
    if is_text {
        // An answer beside other calls was written before their results, so it cannot stand.
        let answer = message.calls.extract_if(.., |call| call.name == ANSWER && call.fault.is_none()).last();
        let answer = answer.as_ref().map(text_protocol::answer_text).unwrap_or_default();
        if message.calls.is_empty() && !answer.is_empty() {
            message.text = answer;
        }
    }
    message.text = message.text.trim().into();
}

/// Takes a reply that tries to call a tool in no known form for the call that it means.
pub fn attempt(workspace: &Workspace, message: &mut Message) -> bool {
    if !message.calls.is_empty() {
        return false;
    }
    let is_tool = |name: &str| workspace.toolbox.find(name).is_some();
    let Some(call) = text_calls::attempted(&message.text, &is_tool) else { return false };
    (message.text, message.calls) = (String::new(), vec![call]);
    true
}

/// The complete call that ends a model's reasoning, where it sometimes forgets to stop thinking first.
fn trailing_call(reasoning: &str) -> Option<&str> {
    let last = reasoning[reasoning.rfind("<tool_call>")?..].trim_end();
    last.ends_with("</tool_call>").then_some(last)
}
