//! The loop: ask the model, run its calls, and review its answer. It prints nothing.

use super::review::{Progress, Verdict};
use super::{Agent, Stop};
use crate::event::{Approval, Consent, Event, Frontend};
use crate::message::{Message, ToolCall};
use crate::tools::{AgentRequest, Ending};

impl Agent {
    pub(super) fn work(&mut self, progress: &mut Progress, frontend: &mut dyn Frontend) -> Stop {
        let max = self.behaviour.max_steps;
        for number in 1..=max {
            if frontend.cancelled() {
                return Stop::Cancelled;
            }
            frontend.show(Event::Step { number, max });
            let reply = match self.ask(&progress.request.text, frontend) {
                Ok(reply) => reply,
                Err(stop) => return stop,
            };
            let (text, calls) = (reply.message.text.clone(), reply.message.calls.clone());
            if !text.is_empty() || !calls.is_empty() {
                self.session.push(reply.message, frontend);
            }
            let verdict = if calls.is_empty() {
                self.review(text, reply.cut_off, progress, frontend)
            } else {
                calls.iter().for_each(|call| self.run_call(call, progress, frontend));
                progress.check_for_a_loop()
            };
            match verdict {
                _ if frontend.cancelled() => return Stop::Cancelled,
                Verdict::GoOn => {}
                Verdict::Tell(note) => self.session.push_note(&note, frontend),
                Verdict::Stop(stop) => return stop,
            }
        }
        Stop::Unfinished(format!("stopped after {max} steps without an answer; allow more with --max-steps"))
    }

    pub(super) fn run_call(&mut self, call: &ToolCall, progress: &mut Progress, frontend: &mut dyn Frontend) {
        let entry = self.toolbox.find(&call.name);
        let name = entry.as_ref().map_or(&call.name, |entry| &entry.name);
        let call = &ToolCall { name: name.clone(), ..call.clone() };
        let checked =
            ToolCall { fault: call.fault.clone().or_else(|| progress.refusal(call)), ..call.clone() };
        let mut watcher = Watcher { frontend, progress, approves: false };
        let (result, ending) = self.toolbox.call(&checked, &mut self.connection, &mut watcher);
        if matches!(ending, Ending::Succeeded | Ending::Failed) {
            self.session.open_memory(frontend).record_step(call, &result, ending == Ending::Failed, frontend);
        }
        self.session.push(Message::result(&call.id, result), frontend);
        let warning = progress.note_call(call, ending);
        let advice =
            progress.coach.as_mut().and_then(|coach| coach.advice(&progress.request, &checked, ending));
        for hint in warning.iter().chain(&advice) {
            self.session.hint(hint);
        }
        for request in std::mem::take(&mut self.toolbox.state.requests) {
            match request {
                AgentRequest::EnableGroup(group) => self.session.enable_group(&group),
                AgentRequest::SwitchModel(model) => self.model = model,
            }
        }
    }
}

/// Passes a call's events on, and notes what it really did.
pub struct Watcher<'a> {
    pub frontend: &'a mut dyn Frontend,
    pub progress: &'a mut Progress,
    /// The call is the user's own, so it needs no question.
    pub approves: bool,
}

impl Frontend for Watcher<'_> {
    fn show(&mut self, event: Event) {
        self.progress.observe(event);
        self.frontend.show(event);
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        if self.approves { Consent::Yes } else { self.frontend.approve(approval) }
    }
}
