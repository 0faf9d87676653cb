//! After the answer: one short request that brings the stored summary up to date.

use std::time::Duration;

use super::{Agent, ask, budget, recover};
use crate::event::{Event, Frontend, Silent};
use crate::llm;
use crate::message::{Message, Role};
use crate::os::cancel;

const MAX_TOKENS: usize = 250;
const USUAL_TOKENS: usize = 120;
/// A model reads this many times faster than it writes, even on a CPU.
const READING_SPEEDUP: usize = 3;
/// The longest that an editor is made to wait for it, by the measured speed.
const HURRY_SECONDS: f32 = 10.0;
const TIME_LIMIT: Duration = Duration::from_secs(60);

impl Agent {
    /// Updates the summary if tools were used. Cancelling skips it, and so does `hurry` when it would take
    /// long. It shows only `Waiting` and `Warning`.
    pub fn distill(&mut self, hurry: bool, frontend: &mut dyn Frontend) {
        let Self { workspace, conversation, .. } = self;
        let is_wanted = workspace.behaviour.distill && workspace.memory.may_save();
        if !is_wanted || conversation.last_work.is_empty() || frontend.cancelled() {
            return;
        }
        let request = workspace.memory.summary_request();
        let request_tokens = budget::estimate(&request);
        let seconds = workspace.seconds_per_token * (USUAL_TOKENS + request_tokens / READING_SPEEDUP) as f32;
        let tokens = conversation.context_tokens() + request_tokens + MAX_TOKENS;
        let fits = tokens <= conversation.budget.window() && workspace.tokens_left(tokens) != Some(0);
        if !fits || (hurry && seconds > HURRY_SECONDS) {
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
