//! After the answer: one short request that brings the stored summary up to date.

use std::time::Duration;

use super::ask::Variation;
use super::stream::Silent;
use super::{Agent, budget};
use crate::event::{Event, Frontend};
use crate::message::{Message, Role};
use crate::os::cancel;

const MAX_TOKENS: usize = 250;
const USUAL_TOKENS: usize = 120;
/// A model reads this many times faster than it writes, even on a CPU.
const READING_SPEEDUP: usize = 3;
/// The longest that a script is made to wait for it, by the measured speed.
const HURRY_SECONDS: f32 = 10.0;
const TIME_LIMIT: Duration = Duration::from_secs(60);

impl Agent {
    /// After the answer is shown: updates the summary if tools were used. Cancelling skips it, and so
    /// does `hurry` when it would take long. It shows only `Waiting` and `Warning`.
    pub fn distill(&mut self, hurry: bool, frontend: &mut dyn Frontend) {
        self.update_summary(hurry, frontend);
        // A REPL or a server runs for long, and users read the JSON files meanwhile.
        self.session.fold(frontend);
    }

    fn update_summary(&mut self, hurry: bool, frontend: &mut dyn Frontend) {
        if !self.behaviour.distill || self.session.last_tools.is_empty() || frontend.cancelled() {
            return;
        }
        let Some(request) = self.session.open_memory(frontend).summary_request() else { return };
        let request_tokens = budget::estimate(&request);
        let seconds = self.seconds_per_token * (USUAL_TOKENS + request_tokens / READING_SPEEDUP) as f32;
        let fits = self.context_tokens() + request_tokens + MAX_TOKENS <= self.budget.window();
        if !fits || (hurry && seconds > HURRY_SECONDS) {
            return;
        }
        frontend.show(Event::Waiting("updating the summary"));
        let request = Message::new(Role::User, request);
        let variation = Variation { extra: Some(&request), max_tokens: Some(MAX_TOKENS), force_json: false };
        let sent = cancel::within(TIME_LIMIT, || self.send(&variation, &mut Silent));
        if let Ok(mut reply) = sent {
            self.count(reply.usage.unwrap_or_default());
            self.recover_calls(&mut reply, &mut Silent);
            self.session.open_memory(frontend).store_summary(&reply.message.text, frontend);
        }
    }
}
