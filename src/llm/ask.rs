//! One question to the model: what is tried again, what is changed first, and what ends it.

use std::time::Duration;

use super::body::Body;
use super::facts::{Facts, SEEN, Software};
use super::refusal::{Meaning, Refusal};
use super::reply::Assembly;
use super::stream::{self, Fault};
use super::thinking::Habit;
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

/// One question across its attempts. Each `after_` step that gives `Ok` asks for another attempt.
struct Question<'a> {
    client: &'a mut Client,
    frontend: &'a mut dyn Frontend,
    request: &'a Request<'a>,
    body: Body<'a>,
    failures: u32,
    resamples: u32,
    /// The model has been asked to answer without thinking further.
    is_hurried: bool,
}

impl Client {
    /// Asks, with retries. Shows `Delta`, `Reasoning`, `Progress`, `Waiting` and `Warning` events.
    pub fn complete(&mut self, request: &Request, frontend: &mut dyn Frontend) -> Result<Reply, Error> {
        let mut reply = self.replies(request, 1, frontend)?.pop().ok_or(Error::Cancelled)?;
        self.notice_truncation(request, &mut reply, frontend);
        Ok(reply)
    }

    /// Asks for `count` replies, as many together as the server can write, with a seed each.
    pub fn replies(
        &mut self,
        request: &Request,
        count: usize,
        frontend: &mut dyn Frontend,
    ) -> Result<Vec<Reply>, Error> {
        self.reading_ahead = None;
        self.load(request.model, frontend);
        let body = Body::new(self, request);
        Question { client: self, frontend, request, body, failures: 0, resamples: 0, is_hurried: false }
            .ask(count)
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
}

impl Question<'_> {
    fn ask(&mut self, count: usize) -> Result<Vec<Reply>, Error> {
        let mut replies = Vec::new();
        while replies.len() < count {
            if let Some(server) = &mut self.client.local_server {
                server.check().map_err(Error::Failed)?;
            }
            self.body.drawn = replies.len();
            self.body.wanted = (count - replies.len()).min(self.room_for_replies());
            let text = self.body.write(&self.client.facts(self.request.model).quirks);
            let outcome = self.attempt(&text);
            if self.frontend.cancelled() {
                return Err(Error::Cancelled);
            }
            match outcome {
                Ok(received) => replies.extend(self.keep_answers(received)?),
                Err(Fault::Refused(refusal)) => self.after_refusal(&refusal, &text)?,
                Err(Fault::Transport(error)) => self.after_break(error)?,
                Err(Fault::NoReply(start)) => {
                    self.check_room()?;
                    let cause = format!("{} did not send a chat reply but {start:?}", self.client.endpoint());
                    self.back_off(&cause, format!("{cause}; check the address (--endpoint)"), None)?;
                }
            }
        }
        Ok(replies)
    }

    fn facts(&mut self) -> &mut Facts {
        self.client.facts(self.request.model)
    }

    fn warn(&mut self, warning: &str) {
        self.frontend.show(Event::Warning(warning));
    }

    fn output_cap(&mut self) -> Option<usize> {
        self.body.output_cap(&self.client.facts(self.request.model).quirks)
    }

    /// Replies that are written together share what the prompt leaves of the window.
    fn room_for_replies(&mut self) -> usize {
        let most = self.facts().replies_at_once.value.unwrap_or(1);
        let (Some(window), Some(each)) = (self.facts().window.value, self.output_cap()) else { return most };
        (window.saturating_sub(self.request.estimated_tokens) / each.max(1)).clamp(1, most)
    }

    /// After a reply with nothing in it, which is how LM Studio answers a prompt that is too long.
    fn check_room(&mut self) -> Result<(), Error> {
        let window = self.facts().window.value.or(self.client.settings.context);
        let is_nearly_full =
            window.is_some_and(|window| self.request.estimated_tokens >= window - window / 10);
        if is_nearly_full { Err(Error::Overflow { window: None, prompt: None }) } else { Ok(()) }
    }

    /// Whether a thought that goes on too long may be ended, and the model asked for its answer.
    fn may_hurry(&self) -> bool {
        let has_budget = self.body.thinking.budget().is_some() && self.request.max_spent.is_none();
        has_budget && !self.is_hurried && self.body.grammar.is_none()
    }

    /// One request and its response.
    fn attempt(&mut self, text: &str) -> Result<Vec<Reply>, Fault> {
        let patience = if self.may_hurry() { self.body.thinking.patience() } else { None };
        let (endpoint, silence) = (&mut self.client.endpoint, self.client.settings.silence);
        let is_ollama = self.body.ollama.is_some();
        let mut response = match is_ollama {
            true => endpoint.send_own(ollama::CHAT_ROUTE, text.as_bytes(), silence)?,
            false => endpoint.send("/chat/completions", text.as_bytes(), silence)?,
        };
        if !(200..300).contains(&response.status) {
            return Err(Fault::Refused(Refusal::from_response(&mut response, &endpoint.secrets)));
        }
        let assemble = |_| Assembly::new(self.request, &endpoint.secrets, &endpoint.url.host, patience);
        let replies = (0..self.body.wanted).map(assemble).collect();
        stream::read(response, replies, &endpoint.secrets, is_ollama, self.frontend)
    }

    /// Leaves out the replies that a limit of the server's or a long thought has spoilt, and changes the next
    /// attempt so that it does better.
    fn keep_answers(&mut self, replies: Vec<Reply>) -> Result<Vec<Reply>, Error> {
        let (mut kept, mut spent_thought, mut own_cap) = (Vec::new(), None, None);
        for reply in replies {
            self.learn_from(&reply);
            let (message, written) = (&reply.message, reply.usage.map_or(0, |usage| usage.output));
            let has_answer = !message.text.trim().is_empty() || !message.calls.is_empty();
            if reply.cut_off && !has_answer && self.may_hurry() {
                spent_thought = Some(reply.message.reasoning);
            } else if reply.cut_off && self.output_cap().is_none() && DEFAULT_CAPS.contains(&written) {
                own_cap = Some(written);
            } else {
                if !has_answer && message.reasoning.is_empty() {
                    self.check_room()?;
                }
                kept.push(reply);
            }
        }
        if let Some(thought) = spent_thought {
            self.after_thought(thought);
        }
        if let Some(cap) = own_cap {
            self.facts().quirks.needs_cap = true;
            self.warn(&format!("the server ends replies after {cap} tokens; asking again for more"));
        }
        Ok(kept)
    }

    fn learn_from(&mut self, reply: &Reply) {
        let has_thought = !reply.message.reasoning.trim().is_empty();
        let ignored_switch = has_thought && self.body.thinking.wish == Some(Think::Off);
        let is_local = self.client.is_local_engine(self.request.model);
        let facts = self.facts();
        if let Some(is_short) = reply.short_reasoning_name {
            facts.quirks.short_reasoning_name = is_short;
        }
        if ignored_switch && facts.habit.value != Some(Habit::Switch) {
            facts.habit.learn(Some(Habit::Always), SEEN);
        }
        // The first request has loaded the model, so its server may now say more.
        let was_cold = !std::mem::replace(&mut facts.has_replied, true) && facts.window.value.is_none();
        if was_cold && is_local {
            facts.is_probed = false;
            self.client.catalogue = None;
        }
    }

    /// Gives a thought that was not expected its budget, and ends one that has spent it.
    fn after_thought(&mut self, thought: String) {
        let thinking = &mut self.body.thinking;
        if !thinking.expects_thought() {
            thinking.habit = Some(if thinking.wish.is_none() { Habit::Switch } else { Habit::Always });
            return self.client.facts(self.request.model).habit.learn(thinking.habit, SEEN);
        }
        self.is_hurried = true;
        if self.body.ollama.is_some() && !thought.is_empty() {
            self.body.spent_thought = Some(thought);
        } else {
            (thinking.wish, thinking.insists) = (Some(Think::Off), true);
        }
    }

    fn after_break(&mut self, error: http::Error) -> Result<(), Error> {
        let cause = match error {
            http::Error::Cancelled => return Err(Error::Cancelled),
            http::Error::Silent(_) => return Err(Error::Failed(format!("{error}; --timeout allows longer"))),
            http::Error::Dropped(cause) => cause,
            // A server that has answered may be restarting; a mistyped address will not get better.
            http::Error::Unreachable(cause) if self.client.endpoint.has_answered => cause,
            http::Error::Unreachable(cause) | http::Error::Failed(cause) => return Err(Error::Failed(cause)),
        };
        let advice = format!("check the network and the log of {}", self.client.endpoint());
        self.back_off(&cause, format!("{cause}\nWhat to do: {advice}."), None)
    }

    fn after_refusal(&mut self, refusal: &Refusal, sent: &str) -> Result<(), Error> {
        let description = refusal.describe(&self.client.endpoint);
        match refusal.meaning() {
            Meaning::Overflow => self.after_overflow(refusal),
            Meaning::DailyQuota => Err(Error::DailyQuota(description)),
            Meaning::NoToolSupport if !self.request.tools.is_empty() => {
                self.facts().native_tools.learn(Some(false), SEEN);
                Err(Error::NoToolSupport)
            }
            Meaning::BadCall if self.request.retry && self.resamples < MAX_RESAMPLES => {
                self.resamples += 1;
                self.warn("the model wrote a tool call that the server could not parse; asking again");
                Ok(())
            }
            Meaning::Passing | Meaning::Lasting if self.body.wanted > 1 && refusal.is_about_batches() => {
                self.facts().replies_at_once.learn(Some(1), SEEN);
                Ok(())
            }
            Meaning::Passing | Meaning::Lasting if self.adapt(refusal, sent) => Ok(()),
            Meaning::Lasting if self.learn_about_tools(refusal) => Err(Error::ToolsRefused(description)),
            Meaning::Passing => {
                self.back_off(&refusal.summary(&self.client.endpoint), description, refusal.retry_after)
            }
            _ => Err(Error::Failed(description)),
        }
    }

    /// Whether the refusal shows, for the first time, that the tools must be fewer or plainer.
    fn learn_about_tools(&mut self, refusal: &Refusal) -> bool {
        let (offered, facts) = (self.request.tools.len(), self.facts());
        if offered == 0 || !refusal.may_be_about_form() {
            return false;
        }
        if let Some(most) = refusal.max_tools().filter(|most| *most < offered) {
            facts.max_tools = Some(most);
            return true;
        }
        refusal.is_about_schemas() && !std::mem::replace(&mut facts.needs_plain_schemas, true)
    }

    /// vLLM counts the output cap against the window, so a lower cap may be all that is needed.
    fn after_overflow(&mut self, refusal: &Refusal) -> Result<(), Error> {
        let (stated, prompt) = (refusal.window(), refusal.prompt());
        self.facts().window.learn(stated, SEEN);
        let may_lower = refusal.counts_output() && self.body.lowered_cap.is_none();
        if may_lower && let Some(cap) = self.output_cap() {
            let lower = match (self.facts().window.value, prompt) {
                (Some(window), Some(prompt)) => window.saturating_sub(prompt),
                (window, _) => (cap.min(window.unwrap_or(cap)) / 4).max(MIN_OUTPUT_TOKENS),
            };
            if (MIN_OUTPUT_TOKENS..cap).contains(&lower) {
                self.body.lowered_cap = Some(lower);
                return Ok(());
            }
        }
        Err(Error::Overflow { window: stated, prompt })
    }

    /// Learns a quirk that changes the refused request. Each is learnt once, so this ends.
    fn adapt(&mut self, refusal: &Refusal, sent: &str) -> bool {
        if !refusal.may_be_about_form() {
            return false;
        }
        let (body, model) = (&self.body, self.request.model);
        let user_fields: Vec<_> = body.user_fields.iter().map(|(field, _)| field.as_str()).collect();
        let quirks = &mut self.client.facts(model).quirks;
        let mut remedies = quirks.remedies(refusal, &user_fields).into_iter();
        let Some((remedy, dropped)) = remedies.find(|(remedy, _)| body.write(remedy) != sent) else {
            return false;
        };
        let stops_reasoning = remedy.no_effort_with_tools && !quirks.no_effort_with_tools;
        *quirks = remedy;
        let for_thinking = body.thinking.fields();
        let asked_by_flag =
            |field: &str| body.thinking.insists && for_thinking.iter().any(|(own, _)| *own == field);
        if let Some(field) = dropped.filter(|field| user_fields.contains(field) || asked_by_flag(field)) {
            self.warn(&format!("going on without `{field}`: {}", refusal.summary(&self.client.endpoint)));
        } else if stops_reasoning {
            self.warn(&format!(
                "{model} takes tools only without reasoning, so reasoning_effort is now \"none\""
            ));
        }
        true
    }

    /// Waits before the next attempt, or fails with `ending` when there must be none.
    fn back_off(&mut self, cause: &str, ending: String, asked: Option<Duration>) -> Result<(), Error> {
        let settings = &self.client.settings;
        let doubled = settings.retry_delay.saturating_mul(1 << self.failures.min(20));
        let (delay, attempts) = (asked.unwrap_or(doubled.min(MAX_BACK_OFF)), settings.max_attempts);
        self.failures += 1;
        if delay > MAX_RETRY_AFTER {
            let minutes = delay.as_secs() / 60;
            return Err(Error::Failed(format!("{ending} The server asks to wait {minutes} minutes.")));
        }
        if self.failures >= attempts || !self.request.retry {
            return Err(Error::Failed(ending));
        }
        let (next, pause) = (self.failures + 1, crate::text::seconds(delay));
        self.warn(&format!("{cause}; retrying in {pause} (attempt {next} of {attempts})"));
        self.frontend.show(Event::Waiting("retrying"));
        if cancel::sleep(delay) { Ok(()) } else { Err(Error::Cancelled) }
    }
}
