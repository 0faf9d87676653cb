//! The overflows that no error reports: Ollama cuts the prompt, and LM Studio may answer with nothing.

use serde_json::json;

use super::probe::Software;
use super::{Client, Error, Provider, Reply, Request};
use crate::event::{Event, Frontend};
use crate::os::cancel;

/// No version of Ollama has had a smaller default.
const SMALLEST_WINDOW: usize = 2048;
const REMEDY: &str = "With Ollama, restart it with a larger window: OLLAMA_CONTEXT_LENGTH=32768 ollama serve";

impl Client {
    /// Ollama tells the window only of a loaded model, so a large first prompt waits for the loading.
    pub(super) fn check_before_loading(
        &mut self,
        request: &Request,
        frontend: &mut dyn Frontend,
    ) -> Result<(), Error> {
        let (model, estimate) = (request.model, request.estimated_tokens);
        let may_overflow = self.software == Some(Software::Ollama) && estimate > SMALLEST_WINDOW;
        if !may_overflow || self.settings.context.is_some() || !self.awaits_loading(model) {
            return Ok(());
        }
        frontend.show(Event::Waiting("loading the model"));
        // The request itself reports whatever makes this fail.
        let _ = cancel::within(self.settings.silence, || {
            self.endpoint.document("/api/generate", Some(json!({"model": model})))
        });
        self.probe(model);
        let window = self.facts(model).capabilities.window;
        let Some(too_small) = window.filter(|&window| estimate > window) else {
            frontend.show(Event::Waiting("thinking"));
            return Ok(());
        };
        frontend.show(Event::Warning(&format!(
            "the prompt of about {estimate} tokens would be truncated to the window of {too_small}. {REMEDY}"
        )));
        Err(Error::Overflow { window, prompt: None })
    }

    fn awaits_loading(&mut self, model: &str) -> bool {
        let known = self.facts(model);
        known.capabilities.window.is_none() && !known.has_replied
    }

    /// For a reply with nothing in it.
    pub(super) fn suspect_overflow(&mut self, request: &Request) -> Result<(), Error> {
        match self.facts(request.model).capabilities.window.or(self.settings.context) {
            Some(window) if request.estimated_tokens >= window - window / 10 => {
                Err(Error::Overflow { window: None, prompt: None })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_reply(
        &mut self,
        request: &Request,
        mut reply: Reply,
        frontend: &mut dyn Frontend,
    ) -> Result<Reply, Error> {
        if self.software == Some(Software::Ollama) && self.facts(request.model).capabilities.window.is_none()
        {
            self.probe(request.model);
        }
        let message = &reply.message;
        if message.text.is_empty() && message.calls.is_empty() && message.reasoning.is_empty() {
            self.suspect_overflow(request)?;
        }
        if let Some(kept) = self.truncated_to(request, reply.usage.map(|usage| usage.input)) {
            reply.usage = None;
            if !std::mem::replace(&mut self.facts(request.model).told_of_truncation, true) {
                let warning = format!("the server silently truncated the prompt to {kept} tokens. {REMEDY}");
                frontend.show(Event::Warning(&warning));
            }
        }
        Ok(reply)
    }

    /// Ollama keeps a window's worth of the prompt, or half of that, or only the newest messages.
    fn truncated_to(&mut self, request: &Request, counted: Option<usize>) -> Option<usize> {
        let estimate = request.estimated_tokens;
        let window = self.facts(request.model).capabilities.window;
        match (self.software, window, counted) {
            (Some(Software::Ollama), Some(window), None) => (estimate > window).then_some(window),
            (Some(Software::Ollama), Some(window), Some(counted)) => {
                let fell_short = estimate > window && counted < estimate / 5 * 4;
                (fell_short || counted + 1 >= window).then_some(counted)
            }
            // It may stand behind a gateway that hides its own routes.
            (Some(Software::Ollama) | None, None, Some(counted)) if self.provider() == Provider::Other => {
                (SMALLEST_WINDOW / 2..estimate / 5 * 3).contains(&counted).then_some(counted)
            }
            _ => None,
        }
    }
}
