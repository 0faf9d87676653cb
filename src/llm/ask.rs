//! One question to the model: what is tried again, what is changed first, and what ends it.

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::Value;

use super::body::Body;
use super::choices::{Choices, Taker};
use super::facts::{SEEN, Software};
use super::refusal::{Meaning, Refusal};
use super::reply::Assembly;
use super::stream::{self, Fault};
use super::thinking::{Habit, Plan};
use super::{Client, Error, Provider, Reply, Request, Think, ollama};
use crate::event::{Event, Frontend};
use crate::os::{cancel, http};

const MAX_BACK_OFF: Duration = Duration::from_secs(70);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_RESAMPLES: u32 = 3;
/// With less room than this for the reply, the prompt is what must shrink.
const MIN_OUTPUT_TOKENS: usize = 256;

/// The caps that servers apply when they are given none, and which are too low for a file of code.
const DEFAULT_CAPS: [usize; 5] = [100, 256, 512, 1024, 2048];
/// No version of Ollama has kept less of a prompt that it cut.
const LEAST_KEPT_TOKENS: usize = 1024;

/// The state of one question across its attempts.
struct Question<'a> {
    body: Body<'a>,
    failures: u32,
    resamples: u32,
    /// The model has been asked to answer without thinking further.
    is_hurried: bool,
}

/// How a response ended that the server gave in full.
enum Round {
    /// The caller wants no more replies.
    Stopped,
    Handed,
    /// The model thought, and had no tokens left for the answer.
    OnlyThought(String),
    /// The server ended the reply at a cap of its own.
    Capped(usize),
    /// LM Studio answers a prompt that is too long with nothing.
    Overflowed,
}

impl Client {
    /// Asks, with retries. Shows `Delta`, `Reasoning`, `Progress`, `Waiting` and `Warning` events.
    pub fn complete(&mut self, request: &Request, frontend: &mut dyn Frontend) -> Result<Reply, Error> {
        let mut only = None;
        self.draw(request, 1, frontend, &mut |reply, _| {
            only = Some(reply);
            ControlFlow::Break(())
        })?;
        let mut reply = only.ok_or(Error::Cancelled)?;
        self.notice_truncation(request, &mut reply, frontend);
        Ok(reply)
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
        self.load(request.model, frontend);
        let (user_fields, host) = (self.user_fields.clone(), self.endpoint.url.host.clone());
        let body = self.body(request, &user_fields, &host);
        let mut question = Question { body, failures: 0, resamples: 0, is_hurried: false };
        while question.body.drawn < count {
            if let Some(server) = &mut self.local_server {
                server.check().map_err(Error::Failed)?;
            }
            question.body.wanted = (count - question.body.drawn).min(self.room_for_replies(&question.body));
            let text = question.body.write(&self.facts(request.model).quirks);
            let outcome = self.attempt(&mut question, &text, frontend, take);
            if frontend.cancelled() {
                return Err(Error::Cancelled);
            }
            match outcome {
                Ok(Round::Stopped) => break,
                Ok(Round::Handed) => {}
                Ok(Round::OnlyThought(thought)) => self.after_thought(&mut question, thought),
                Ok(Round::Capped(cap)) => {
                    self.facts(request.model).quirks.needs_cap = true;
                    let warning =
                        format!("the server ends replies after {cap} tokens; asking again for more");
                    frontend.show(Event::Warning(&warning));
                }
                Ok(Round::Overflowed) => return Err(Error::Overflow { window: None, prompt: None }),
                Err(Fault::NoReply(_)) if self.nearly_fills_window(request) => {
                    return Err(Error::Overflow { window: None, prompt: None });
                }
                Err(Fault::Refused(refusal)) => {
                    self.after_refusal(&mut question, &refusal, &text, frontend)?
                }
                Err(Fault::Transport(error)) => self.after_break(&mut question, error, frontend)?,
                Err(Fault::NoReply(start)) => {
                    let cause = format!("{} did not send a chat reply but {start:?}", self.endpoint());
                    let ending = format!("{cause}; check the address (--endpoint)");
                    self.back_off(&mut question, &cause, ending, None, frontend)?;
                }
            }
        }
        Ok(())
    }

    /// Replies that are written together share what the prompt leaves of the window.
    fn room_for_replies(&mut self, body: &Body) -> usize {
        let facts = self.facts(body.request.model);
        let fitting =
            facts.window.value.zip(body.output_cap(&facts.quirks)).map_or(usize::MAX, |(window, each)| {
                window.saturating_sub(body.request.estimated_tokens) / each.max(1)
            });
        fitting.clamp(1, facts.replies_at_once.value.unwrap_or(1))
    }

    fn nearly_fills_window(&mut self, request: &Request) -> bool {
        let window = self.facts(request.model).window.value.or(self.settings.context);
        window.is_some_and(|window| request.estimated_tokens >= window - window / 10)
    }

    pub(super) fn body<'a>(
        &mut self,
        request: &'a Request,
        user_fields: &'a [(String, Value)],
        host: &'a str,
    ) -> Body<'a> {
        let (asked, is_llama_cpp) = (self.settings.think, self.software == Some(Software::LlamaCpp));
        // A grammar leaves no room for a thought.
        let thinks_first = request.may_think && asked.is_some_and(|think| think != Think::Off);
        let grammar = request.grammar.filter(|_| is_llama_cpp && !thinks_first && request.tools.is_empty());
        let wish = match (grammar, asked) {
            (None, None) => request.sampling.map(|_| Think::Off),
            (None, asked) => asked,
            (Some(_), _) => Some(Think::Off),
        };
        let facts = self.facts(request.model);
        let (dialect, habit) = (facts.dialect, facts.habit.value);
        let insists = asked.is_some() && grammar.is_none();
        Body {
            request,
            user_fields,
            host,
            is_llama_cpp,
            ollama: facts.ollama.clone(),
            grammar,
            thinking: Plan { dialect, habit, wish, insists, is_capped: request.max_tokens.is_some() },
            spent_thought: None,
            lowered_cap: None,
            wanted: 1,
            drawn: 0,
        }
    }

    /// One request and its response.
    fn attempt(
        &mut self,
        question: &mut Question,
        text: &str,
        frontend: &mut dyn Frontend,
        take: &mut Taker,
    ) -> Result<Round, Fault> {
        let body = &mut question.body;
        let (request, is_ollama) = (body.request, body.ollama.is_some());
        let is_nearly_full = self.nearly_fills_window(request);
        let has_cap = body.output_cap(&self.facts(request.model).quirks).is_some();
        let has_budget = body.thinking.budget().is_some() && request.max_spent.is_none();
        let may_hurry = has_budget && !question.is_hurried && body.grammar.is_none();
        let mut response = match is_ollama {
            true => self.endpoint.send_own(ollama::CHAT_ROUTE, text.as_bytes(), self.settings.silence)?,
            false => self.endpoint.send("/chat/completions", text.as_bytes(), self.settings.silence)?,
        };
        let secrets = &self.endpoint.secrets;
        if !(200..300).contains(&response.status) {
            return Err(Fault::Refused(Refusal::from_response(&mut response, secrets)));
        }
        let assemble = |_| {
            let mut reply = Assembly::new(request, secrets, body.host);
            reply.patience = body.thinking.patience().filter(|_| may_hurry);
            reply
        };
        let replies = (0..body.wanted).map(assemble).collect();
        let (mut round, mut has_thought) = (Round::Handed, false);
        let mut check_and_take = |reply: Reply, frontend: &mut dyn Frontend| {
            let (message, written) = (&reply.message, reply.usage.map_or(0, |usage| usage.output));
            let has_answer = !message.text.trim().is_empty() || !message.calls.is_empty();
            has_thought |= !message.reasoning.trim().is_empty();
            round = if reply.cut_off && !has_answer && may_hurry {
                Round::OnlyThought(reply.message.reasoning)
            } else if reply.cut_off && !has_cap && DEFAULT_CAPS.contains(&written) {
                Round::Capped(written)
            } else if !has_answer && message.reasoning.is_empty() && is_nearly_full {
                Round::Overflowed
            } else {
                body.drawn += 1;
                take(reply, frontend).break_value().map_or(Round::Handed, |()| Round::Stopped)
            };
            if matches!(round, Round::Handed) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let mut choices = Choices::new(replies, &mut check_and_take, frontend);
        stream::read(&mut response, &mut choices, secrets, is_ollama)?;
        // The server must stop writing before the caller starts to work on the last reply.
        drop(response);
        choices.finish();
        let short_reasoning_name = choices.short_reasoning_name;
        let ignored_switch = has_thought && body.thinking.wish == Some(Think::Off);
        self.after_reply(request.model, short_reasoning_name, ignored_switch);
        Ok(round)
    }

    fn after_reply(&mut self, model: &str, short_reasoning_name: Option<bool>, ignored_switch: bool) {
        let is_local = self.is_local_engine(model);
        let facts = self.facts(model);
        facts.quirks.short_reasoning_name = short_reasoning_name.unwrap_or(facts.quirks.short_reasoning_name);
        if ignored_switch && facts.habit.value != Some(Habit::Switch) {
            facts.habit.learn(Some(Habit::Always), SEEN);
        }
        // The first request has loaded the model, so its server may now say more.
        let was_cold = !std::mem::replace(&mut facts.has_replied, true) && facts.window.value.is_none();
        if was_cold && is_local {
            facts.is_probed = false;
            self.catalogue = None;
        }
    }

    /// Gives a thought that was not expected its budget, and ends one that has spent it.
    fn after_thought(&mut self, question: &mut Question, thought: String) {
        let body = &mut question.body;
        if !body.thinking.expects_thought() {
            let habit = Some(if body.thinking.wish.is_none() { Habit::Switch } else { Habit::Always });
            self.facts(body.request.model).habit.learn(habit, SEEN);
            body.thinking.habit = habit;
            return;
        }
        question.is_hurried = true;
        if body.ollama.is_some() && !thought.is_empty() {
            body.spent_thought = Some(thought);
        } else {
            (body.thinking.wish, body.thinking.insists) = (Some(Think::Off), true);
        }
    }

    /// Behind a gateway that hides its own API, Ollama cuts a long prompt, and only its count shows that.
    fn notice_truncation(&mut self, request: &Request, reply: &mut Reply, frontend: &mut dyn Frontend) {
        let may_be_ollama =
            matches!(self.software, Some(Software::Ollama) | None) && self.provider() == Provider::Other;
        let (facts, counted) = (self.facts(request.model), reply.usage.map_or(0, |usage| usage.input));
        let fell_short = (LEAST_KEPT_TOKENS..request.estimated_tokens / 5 * 3).contains(&counted);
        if !(may_be_ollama && facts.ollama.is_none() && fell_short) {
            return;
        }
        reply.usage = None;
        if !std::mem::replace(&mut facts.told_of_truncation, true) {
            frontend.show(Event::Warning(&format!(
                "the server silently truncated the prompt to {counted} tokens. With Ollama, restart it with a \
                 larger window: OLLAMA_CONTEXT_LENGTH=32768 ollama serve"
            )));
        }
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
                self.facts(request.model).native_tools.learn(Some(false), SEEN);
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
        let known = self.facts(request.model);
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
        let body = &mut question.body;
        let facts = self.facts(body.request.model);
        facts.window.learn(stated, SEEN);
        let may_lower = refusal.counts_output() && body.lowered_cap.is_none();
        if let Some(cap) = body.output_cap(&facts.quirks).filter(|_| may_lower) {
            let lower = match (facts.window.value, prompt) {
                (Some(window), Some(prompt)) => window.saturating_sub(prompt),
                (window, _) => (cap.min(window.unwrap_or(cap)) / 4).max(MIN_OUTPUT_TOKENS),
            };
            if (MIN_OUTPUT_TOKENS..cap).contains(&lower) {
                body.lowered_cap = Some(lower);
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
        let for_thinking = body.thinking.fields();
        let asked_by_flag =
            |field: &str| body.thinking.insists && for_thinking.iter().any(|(own, _)| *own == field);
        if let Some(field) = dropped.filter(|field| user_fields.contains(field) || asked_by_flag(field)) {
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
