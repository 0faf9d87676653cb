//! One question to the model: what is tried again, what is changed first, and what ends it.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::Value;

use super::body::Body;
use super::choices::{Choices, Taker};
use super::probe::Software;
use super::refusal::{Meaning, Refusal};
use super::reply::Assembly;
use super::stream::{self, Fault};
use super::{Client, Error, Provider, Reply, Request, Think};
use crate::event::{Event, Frontend};
use crate::os::{cancel, http};

const MAX_BACK_OFF: Duration = Duration::from_secs(70);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_RESAMPLES: u32 = 3;
/// With less room than this for the reply, the prompt is what must shrink.
const MIN_OUTPUT_TOKENS: usize = 256;

/// The state of one question across its attempts.
struct Question<'a> {
    body: Body<'a>,
    failures: u32,
    resamples: u32,
    cap_lowered: bool,
}

impl Client {
    /// Asks, with retries. Shows `Delta`, `Reasoning`, `Progress`, `Waiting` and `Warning` events.
    pub fn complete(&mut self, request: &Request, frontend: &mut dyn Frontend) -> Result<Reply, Error> {
        let mut only = None;
        self.draw(request, 1, frontend, &mut |reply, _| {
            only = Some(reply);
            ControlFlow::Break(())
        })?;
        self.check_reply(request, only.ok_or(Error::Cancelled)?, frontend)
    }

    /// Draws `count` replies, as many together as the server can write, with a seed each. `take` gets each as
    /// soon as it is whole, while the server writes on at the others; `Break` stops them.
    pub fn draw(
        &mut self,
        request: &Request,
        count: usize,
        frontend: &mut dyn Frontend,
        take: &mut Taker,
    ) -> Result<(), Error> {
        self.reading_ahead = None;
        self.check_before_loading(request, frontend)?;
        let (user_fields, host) = (self.user_fields.clone(), self.endpoint.url.host.clone());
        let body = self.body(request, &user_fields, &host);
        let mut question = Question { body, failures: 0, resamples: 0, cap_lowered: false };
        while question.body.drawn < count {
            if let Some(server) = &mut self.local_server {
                server.check().map_err(Error::Failed)?;
            }
            question.body.wanted = (count - question.body.drawn).min(self.room_for_replies(request));
            let text = question.body.write(&self.facts(request.model).quirks);
            let outcome = self.attempt(&mut question.body, &text, frontend, take);
            if frontend.cancelled() {
                return Err(Error::Cancelled);
            }
            match outcome {
                Ok(ControlFlow::Break(())) => break,
                Ok(ControlFlow::Continue(())) => {}
                Err(Fault::Refused(refusal)) => {
                    self.after_refusal(&mut question, &refusal, &text, frontend)?
                }
                Err(Fault::Transport(error)) => self.after_break(&mut question, error, frontend)?,
                Err(Fault::NoReply(start)) => {
                    self.suspect_overflow(request)?;
                    let cause = format!("{} did not send a chat reply but {start:?}", self.endpoint());
                    let ending = format!("{cause}; check the address (--endpoint)");
                    self.back_off(&mut question, &cause, ending, None, frontend)?;
                }
            }
        }
        Ok(())
    }

    /// Replies that are written together share what the prompt leaves of the window.
    fn room_for_replies(&mut self, request: &Request) -> usize {
        let known = self.facts(request.model).capabilities;
        let fitting = known.window.zip(request.max_tokens).map_or(usize::MAX, |(window, each)| {
            window.saturating_sub(request.estimated_tokens) / each.max(1)
        });
        fitting.clamp(1, known.replies_at_once())
    }

    pub(super) fn body<'a>(
        &mut self,
        request: &'a Request,
        user_fields: &'a [(String, Value)],
        host: &'a str,
    ) -> Body<'a> {
        Body {
            request,
            user_fields,
            host,
            wants_progress: self.software == Some(Software::LlamaCpp),
            think: self.settings.think.or(request.sampling.map(|_| Think::Off)),
            thinks_by_effort: self.software == Some(Software::Ollama) || self.provider() == Provider::OpenAi,
            output_cap: Body::first_output_cap(request, user_fields),
            can_be_steered: self.facts(request.model).capabilities.can_be_steered,
            wanted: 1,
            drawn: 0,
        }
    }

    /// One request. `Break` when the caller wants no more replies.
    fn attempt(
        &mut self,
        body: &mut Body,
        text: &str,
        frontend: &mut dyn Frontend,
        take: &mut Taker,
    ) -> Result<ControlFlow<()>, Fault> {
        let mut response = self.endpoint.send("/chat/completions", text.as_bytes(), self.settings.silence)?;
        let secrets = &self.endpoint.secrets;
        if !(200..300).contains(&response.status) {
            return Err(Fault::Refused(Refusal::from_response(&mut response, secrets)));
        }
        let (request, (opening, _)) = (body.request, body.steering());
        let replies = (0..body.wanted).map(|_| Assembly::new(request, opening, secrets, body.host)).collect();
        let mut count_and_take = |reply, frontend: &mut dyn Frontend| {
            body.drawn += 1;
            take(reply, frontend)
        };
        let mut choices = Choices::new(replies, &mut count_and_take, frontend);
        stream::read(&mut response, &mut choices, secrets)?;
        // The server must stop writing before the caller starts to work on the last reply.
        drop(response);
        choices.finish();
        let (is_stopped, short_reasoning_name) = (choices.is_stopped, choices.short_reasoning_name);
        let known = self.facts(request.model);
        known.quirks.short_reasoning_name = short_reasoning_name.unwrap_or(known.quirks.short_reasoning_name);
        known.has_replied = true;
        Ok(if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Like the other `after_` steps, returns `Ok` when the next attempt should be made.
    fn after_break(
        &self,
        question: &mut Question,
        error: http::Error,
        frontend: &mut dyn Frontend,
    ) -> Result<(), Error> {
        let cause = match error {
            http::Error::Cancelled => return Err(Error::Cancelled),
            http::Error::Silent(cause) => {
                return Err(Error::Failed(format!("{cause}; --timeout allows longer")));
            }
            http::Error::Dropped(cause) => cause,
            // A server that has answered may be restarting; a mistyped address will not get better.
            http::Error::Unreachable(cause) if self.endpoint.has_answered => cause,
            http::Error::Unreachable(cause) | http::Error::Failed(cause) => return Err(Error::Failed(cause)),
        };
        let ending = format!("{cause}\nWhat to do: check the network and the log of {}.", self.endpoint());
        self.back_off(question, &cause, ending, None, frontend)
    }

    fn after_refusal(
        &mut self,
        question: &mut Question,
        refusal: &Refusal,
        sent: &str,
        frontend: &mut dyn Frontend,
    ) -> Result<(), Error> {
        let request = question.body.request;
        let description = refusal.describe(&self.endpoint);
        match refusal.meaning() {
            Meaning::Overflow => self.after_overflow(question, refusal),
            Meaning::DailyQuota => Err(Error::DailyQuota(description)),
            Meaning::NoToolSupport if !request.tools.is_empty() => {
                self.facts(request.model).capabilities.native_tools = Some(false);
                Err(Error::NoToolSupport)
            }
            Meaning::BadCall if request.retry && question.resamples < MAX_RESAMPLES => {
                question.resamples += 1;
                frontend.show(Event::Warning(
                    "the model wrote a tool call that the server could not parse; asking again",
                ));
                Ok(())
            }
            Meaning::Passing | Meaning::Lasting if self.adapt(&question.body, refusal, sent, frontend) => {
                Ok(())
            }
            Meaning::Lasting if self.learn_about_tools(request, refusal) => {
                Err(Error::ToolsRefused(description))
            }
            Meaning::Passing => self.back_off(
                question,
                &refusal.summary(&self.endpoint),
                description,
                refusal.retry_after,
                frontend,
            ),
            _ => Err(Error::Failed(description)),
        }
    }

    /// Whether the refusal shows, for the first time, that the tools must be fewer or plainer.
    fn learn_about_tools(&mut self, request: &Request, refusal: &Refusal) -> bool {
        if request.tools.is_empty() || !refusal.may_be_about_form() {
            return false;
        }
        let known = &mut self.facts(request.model).capabilities;
        match refusal.max_tools().filter(|most| *most < request.tools.len()) {
            Some(most) => known.max_tools = Some(most),
            None if refusal.is_about_schemas() && !known.needs_plain_schemas => {
                known.needs_plain_schemas = true
            }
            None => return false,
        }
        true
    }

    /// vLLM counts the output cap against the window, so a lower cap may be all that is needed.
    fn after_overflow(&mut self, question: &mut Question, refusal: &Refusal) -> Result<(), Error> {
        let (stated, prompt) = (refusal.window(), refusal.prompt());
        if let (Some(context), Some(stated)) = (&mut self.settings.context, stated) {
            *context = stated.min(*context);
        }
        let known = &mut self.facts(question.body.request.model).capabilities;
        known.window = stated.or(known.window);
        if let Some(cap) =
            question.body.output_cap.filter(|_| refusal.counts_output() && !question.cap_lowered)
        {
            let lower = match (known.window, prompt) {
                (Some(window), Some(prompt)) => window.saturating_sub(prompt),
                (window, _) => (cap.min(window.unwrap_or(cap)) / 4).max(MIN_OUTPUT_TOKENS),
            };
            if (MIN_OUTPUT_TOKENS..cap).contains(&lower) {
                (question.body.output_cap, question.cap_lowered) = (Some(lower), true);
                return Ok(());
            }
        }
        Err(Error::Overflow { window: stated, prompt })
    }

    /// Learns a quirk that changes the refused request. Each is learnt once, so this ends.
    fn adapt(&mut self, body: &Body, refusal: &Refusal, sent: &str, frontend: &mut dyn Frontend) -> bool {
        if !refusal.may_be_about_form() {
            return false;
        }
        let user_fields: Vec<_> = body.user_fields.iter().map(|(field, _)| field.as_str()).collect();
        let quirks = &mut self.facts(body.request.model).quirks;
        let mut remedies = quirks.remedies(refusal, &user_fields).into_iter();
        let Some((remedy, dropped)) = remedies.find(|(remedy, _)| body.write(remedy) != sent) else {
            return false;
        };
        if remedy.no_effort_with_tools && !quirks.no_effort_with_tools {
            frontend.show(Event::Warning(&format!(
                "{} takes tools only without reasoning, so reasoning_effort is now \"none\"",
                body.request.model
            )));
        }
        *quirks = remedy;
        if let Some(field) = dropped.filter(|field| user_fields.contains(field)) {
            let summary = refusal.summary(&self.endpoint);
            frontend.show(Event::Warning(&format!("going on without `{field}`: {summary}")));
        }
        true
    }

    /// Waits before the next attempt, or fails with `ending` when there must be none.
    fn back_off(
        &self,
        question: &mut Question,
        cause: &str,
        ending: String,
        asked: Option<Duration>,
        frontend: &mut dyn Frontend,
    ) -> Result<(), Error> {
        let doubled = self.settings.retry_delay.saturating_mul(1 << question.failures.min(20));
        let (delay, attempts) = (asked.unwrap_or(doubled.min(MAX_BACK_OFF)), self.settings.max_attempts);
        question.failures += 1;
        if delay > MAX_RETRY_AFTER {
            return Err(Error::Failed(format!(
                "{ending} The server asks to wait {} minutes.",
                delay.as_secs() / 60
            )));
        }
        if question.failures >= attempts || !question.body.request.retry {
            return Err(Error::Failed(ending));
        }
        let (next, pause) = (question.failures + 1, crate::text::seconds(delay));
        let warning = format!("{cause}; retrying in {pause} (attempt {next} of {attempts})");
        frontend.show(Event::Warning(&warning));
        frontend.show(Event::Waiting("retrying"));
        if cancel::sleep(delay) { Ok(()) } else { Err(Error::Cancelled) }
    }
}
