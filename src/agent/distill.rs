//! After the answer: one short request that brings the stored summary up to date.

use std::time::Duration;

use super::{Agent, ask, budget, recover};
use crate::event::{Event, Frontend, Silent};
use crate::llm;
use crate::message::{Message, Role};
use crate::os::cancel;

const MAX_TOKENS: usize = 250;
const TIME_LIMIT: Duration = Duration::from_secs(60);

impl Agent {
    /// Updates the summary if tools were used. A front end cancels that as soon as its user has more to do.
    /// It shows only `Waiting` and `Warning`.
    pub fn distill(&mut self, frontend: &mut dyn Frontend) {
        let Self { workspace, conversation, .. } = self;
        let is_wanted = workspace.behaviour.distill && workspace.memory.may_save();
        if !is_wanted || conversation.last_work.is_empty() || frontend.cancelled() {
            return;
        }
        let request = workspace.memory.summary_request();
        let tokens = conversation.context_tokens() + budget::estimate(&request) + MAX_TOKENS;
        if tokens > conversation.budget.window() || workspace.tokens_left(tokens) == Some(0) {
            return;
        }
        frontend.show(Event::Waiting("updating the summary"));
        let messages = &[&Message::new(Role::User, request)];
        let aside = llm::Request { messages, max_tokens: Some(MAX_TOKENS), ..llm::Request::default() };
        let sent = cancel::within(TIME_LIMIT, || ask::send(workspace, conversation, aside, &mut Silent));
        let Ok(mut reply) = sent else { return };
        workspace.count(reply.usage.unwrap_or_default());
        recover::calls(workspace, conversation, &mut reply, &mut Silent);
        if reply.message.calls.is_empty() {
            for item in workspace.memory.store_summary(&reply.message.text, frontend) {
                conversation.record(serde_json::json!({"learnt": item}));
            }
        }
    }
}
