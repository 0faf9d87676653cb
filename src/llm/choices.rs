//! The replies of one response: each chunk goes to its reply, and each reply to the caller once it is whole.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::reply::Assembly;
use super::{Reply, Usage, items, text_of, token_count};
use crate::event::{Event, Frontend};

/// Takes a whole reply, and says whether more are wanted.
pub type Taker<'a> = dyn FnMut(Reply, &mut dyn Frontend) -> ControlFlow<()> + 'a;

/// A rate over a shorter time says little.
const MIN_MEASURED_SECONDS: f64 = 0.5;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

pub struct Choices<'a> {
    /// By index. `None` once it has been handed over.
    replies: Vec<Option<Assembly<'a>>>,
    take: &'a mut Taker<'a>,
    frontend: &'a mut dyn Frontend,
    usage: Usage,
    served_model: String,
    /// Since when the server has been writing, and how many pieces. A local server sends one for each token.
    writing: Option<(Instant, usize)>,
    /// When progress was last shown, and of what.
    shown: (Instant, &'static str),
    /// The caller wants no more.
    pub is_stopped: bool,
    /// Whether reasoning came as `reasoning` and not `reasoning_content`, once either has come.
    pub short_reasoning_name: Option<bool>,
}

/// The tokens so far, and their rate where enough has been seen to tell it.
fn tally(tokens: u64, seconds: f64) -> String {
    if seconds < MIN_MEASURED_SECONDS || tokens == 0 {
        return String::new();
    }
    format!(", {tokens} tokens at {} a second", (tokens as f64 / seconds).round() as u64)
}

impl<'a> Choices<'a> {
    pub fn new(replies: Vec<Assembly<'a>>, take: &'a mut Taker<'a>, frontend: &'a mut dyn Frontend) -> Self {
        Self {
            replies: replies.into_iter().map(Some).collect(),
            take,
            frontend,
            usage: Usage::default(),
            served_model: String::new(),
            writing: None,
            shown: (Instant::now(), ""),
            is_stopped: false,
            short_reasoning_name: None,
        }
    }

    fn open(&self) -> impl Iterator<Item = &Assembly<'a>> {
        self.replies.iter().flatten()
    }

    /// Nothing more is to come but counts.
    pub fn have_ended(&self) -> bool {
        self.is_stopped || self.open().all(Assembly::has_ended)
    }

    /// All that is wanted has come, though the server may still be writing.
    pub fn ended_early(&self) -> bool {
        self.have_ended() && (self.replies.len() > 1 || self.open().all(|reply| reply.ended_early))
    }

    pub fn most_calls(&self) -> usize {
        self.open().map(|reply| reply.calls.count()).max().unwrap_or(0)
    }

    /// Takes a streamed chunk, or a whole response.
    pub fn add(&mut self, chunk: &Value) {
        self.usage.update(chunk);
        if self.served_model.is_empty() {
            self.served_model = text_of(&chunk["model"]).into();
        }
        self.show_reading(&chunk["prompt_progress"]);
        let is_single = self.replies.len() == 1;
        for choice in items(&chunk["choices"]).iter().take(self.replies.len()) {
            let index = if is_single { 0 } else { choice["index"].as_u64().unwrap_or(0) as usize };
            let Some(Some(reply)) = self.replies.get_mut(index) else { continue };
            let pieces_before = reply.pieces;
            reply.add(choice);
            self.short_reasoning_name = reply.short_reasoning_name.or(self.short_reasoning_name);
            if is_single {
                reply.show(self.frontend);
            }
            let (activity, has_ended) = (reply.activity(), reply.has_ended());
            if reply.pieces > pieces_before {
                self.show_writing(activity);
            }
            // The last one waits for the counts, which follow it.
            if has_ended && self.open().count() > 1 {
                self.hand_over(index, None);
            }
        }
    }

    fn show_reading(&mut self, progress: &Value) {
        let Some(total) = progress["total"].as_u64().filter(|total| *total > 0) else { return };
        let number = |name: &str| progress[name].as_u64().unwrap_or(0);
        let (done, cached) = (number("processed").min(total), number("cache"));
        let read = tally(done.saturating_sub(cached), number("time_ms") as f64 / 1e3);
        let label = format!("reading the prompt{read}");
        self.frontend.show(Event::Progress { label: &label, done, total: Some(total) });
    }

    fn show_writing(&mut self, activity: &'static str) {
        let open = self.open().count();
        let (since, pieces) = self.writing.get_or_insert((Instant::now(), 0));
        *pieces += 1;
        if self.shown.1 == activity && self.shown.0.elapsed() < PROGRESS_INTERVAL {
            return;
        }
        self.shown = (Instant::now(), activity);
        let label = if open > 1 { format!("writing {open} replies") } else { activity.into() };
        self.frontend.show(Event::Waiting(&(label + &tally(*pieces as u64, since.elapsed().as_secs_f64()))));
    }

    fn hand_over(&mut self, index: usize, usage: Option<Usage>) {
        let is_single = self.replies.len() == 1;
        let Some(mut reply) = self.replies[index].take().filter(|_| !self.is_stopped) else { return };
        reply.flush();
        if is_single {
            reply.show(self.frontend);
        }
        // A reply that shares its response, or that we ended, has no count from the server.
        let own = Usage { output: reply.pieces, ..Usage::default() };
        let usage = match usage {
            Some(total) if is_single && total.output > 0 => total,
            Some(total) => Usage { output: own.output, ..total },
            None => Usage { input: self.usage.input, cached: self.usage.input, ..own },
        };
        let reply = reply.finish(Some(usage).filter(|usage| usage.input > 0), &self.served_model);
        self.is_stopped = (self.take)(reply, self.frontend).is_break();
    }

    /// Hands over what is left of a response that ended as it should. A server may have ignored `n`.
    pub fn finish(&mut self) {
        for index in 0..self.replies.len() {
            let was_written = |reply: &Assembly| index == 0 || reply.has_ended() || reply.pieces > 0;
            if self.replies[index].as_ref().is_some_and(was_written) {
                self.hand_over(index, Some(self.usage));
            }
        }
    }
}

impl Usage {
    /// Takes whichever counts a chunk has.
    fn update(&mut self, chunk: &Value) {
        let (usage, progress) = (&chunk["usage"], &chunk["prompt_progress"]);
        let first = |places: &[&Value]| places.iter().find_map(|place| token_count(place));
        self.input = first(&[&usage["prompt_tokens"], &progress["total"]]).unwrap_or(self.input);
        self.output = first(&[&usage["completion_tokens"]]).unwrap_or(self.output);
        let cached = [
            &usage["prompt_tokens_details"]["cached_tokens"],
            // DeepSeek, LiteLLM before Anthropic, and llama.cpp twice.
            &usage["prompt_cache_hit_tokens"],
            &usage["cache_read_input_tokens"],
            &chunk["timings"]["cache_n"],
            &progress["cache"],
        ];
        self.cached = first(&cached).unwrap_or(self.cached).min(self.input);
        // OpenRouter, and DeepInfra.
        let cost = usage["cost"].as_f64().or(usage["estimated_cost"].as_f64());
        self.cost = cost.filter(|cost| *cost >= 0.0).or(self.cost);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::llm::{Request, Secrets};

    /// The replies that a caller gets who wants `wanted` of three.
    fn drawn(chunks: &[Value], wanted: usize) -> Vec<Reply> {
        let (request, secrets, mut replies) = (Request::default(), Secrets::default(), Vec::new());
        let mut take = |reply, _: &mut dyn Frontend| {
            replies.push(reply);
            if replies.len() < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let three = (0..3).map(|_| Assembly::new(&request, &secrets, "")).collect();
        let mut silent = crate::event::Silent;
        let mut choices = Choices::new(three, &mut take, &mut silent);
        chunks.iter().for_each(|chunk| choices.add(chunk));
        choices.finish();
        replies
    }

    fn piece(index: u64, text: &str, ends: bool) -> Value {
        json!({"choices": [{"index": index, "delta": {"content": text}, "finish_reason": ends.then_some("stop")}]})
    }

    #[test]
    fn replies_are_handed_over_as_they_end_until_the_caller_has_enough() {
        let texts =
            |replies: Vec<Reply>| replies.into_iter().map(|reply| reply.message.text).collect::<Vec<_>>();
        let chunks =
            [(0, "a", false), (2, "c", true), (9, "?", true), (1, "b", true), (2, "?", true), (0, "a", true)];
        let chunks = chunks.map(|(index, text, ends)| piece(index, text, ends));
        assert_eq!(texts(drawn(&chunks, 3)), ["c", "b", "aa"]);
        assert_eq!(texts(drawn(&chunks, 1)), ["c"]);
        // From a server that ignores `n`.
        assert_eq!(texts(drawn(&[piece(0, "a", true)], 3)), ["a"]);
    }

    #[test]
    fn usage_has_the_cached_tokens_and_the_cost() {
        let mut usage = Usage::default();
        let cached = json!({"cached_tokens": 80});
        usage.update(&json!({"usage": {"prompt_tokens": 90, "prompt_tokens_details": cached, "cost": 0.5}}));
        usage.update(&json!({"usage": null}));
        assert_eq!((usage.input, usage.cached, usage.cost), (90, 80, Some(0.5)));
    }
}
