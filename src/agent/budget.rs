//! How many tokens a text takes, and how the window is shared out.

use serde_json::{Value, json};

use crate::message::{Message, ToolCall};

/// Assumed when neither the user nor the server says; an overflow corrects it.
const ASSUMED_WINDOW: usize = 32_768;
/// Up to this, every token of prompt is weighed: fewer skills, fewer tools, no model-written summaries.
const SMALL_WINDOW: usize = 8192;
const MIN_WINDOW: usize = 256;
const MAX_WINDOW: usize = 10_000_000;
/// The template's markers around each message.
const MESSAGE_TOKENS: usize = 6;
const IMAGE_TOKENS: usize = 800;
const MAX_OUTPUT_BYTES: usize = 512_000;

/// A tokenizer-free estimate. Digits and punctuation take far more tokens than letters do.
pub fn estimate(text: &str) -> usize {
    let twelfths = text.bytes().map(|byte| match byte {
        b'a'..=b'z' | b' ' => 3,
        b'0'..=b'9' | b'\n' => 12,
        _ => 6,
    });
    twelfths.sum::<usize>() / 12
}

pub fn estimate_message(message: &Message) -> usize {
    let of_call = |call: &ToolCall| 2 * MESSAGE_TOKENS + estimate(&call.name) + estimate(&call.arguments);
    let calls: usize = message.calls.iter().map(of_call).sum();
    let texts = estimate(&message.text) + estimate(&message.reasoning);
    MESSAGE_TOKENS + texts + calls + message.images.len() * IMAGE_TOKENS
}

/// Takes `size` out of `room`. False, and nothing is taken, when it does not fit.
pub fn take(room: &mut usize, size: usize) -> bool {
    let fits = size <= *room;
    if fits {
        *room -= size;
    }
    fits
}

#[derive(Default)]
pub struct Budget {
    /// `--context`.
    given: Option<usize>,
    reported: Option<usize>,
    /// From an overflow, which outranks what anybody said.
    learnt: Option<usize>,
    /// Real tokens for each estimated one, once the server has counted some.
    scale: Option<f32>,
    /// The estimate of the largest prompt that the server has taken.
    largest_taken: usize,
    model: String,
}

impl Budget {
    /// What has been learnt, for the log.
    pub fn to_json(&self) -> Value {
        let scale = self.scale.unwrap_or(1.0);
        json!({"model": self.model, "window": self.learnt, "scale": scale, "taken": self.largest_taken})
    }

    /// A window that the user gives now outranks one that was learnt then.
    pub fn restore(given: Option<usize>, stored: &Value) -> Self {
        let number = |key: &str| stored[key].as_u64().map(|number| number as usize);
        Self {
            given,
            reported: None,
            learnt: if given.is_some() { None } else { number("window") },
            scale: stored["scale"].as_f64().map(|scale| (scale as f32).clamp(0.5, 4.0)),
            largest_taken: number("taken").unwrap_or(0),
            model: stored["model"].as_str().unwrap_or_default().into(),
        }
    }

    /// What was learnt of one model says nothing of another.
    pub fn use_model(&mut self, model: &str, reported: Option<usize>) {
        if self.model != model {
            *self = Self { model: model.into(), given: self.given, ..Self::default() };
        }
        self.reported = reported;
    }

    pub fn window(&self) -> usize {
        let stated = self.reported.or(self.given);
        let window = [stated, self.learnt].into_iter().flatten().min();
        window.unwrap_or(ASSUMED_WINDOW).clamp(MIN_WINDOW, MAX_WINDOW)
    }

    pub fn window_is_known(&self) -> bool {
        self.given.or(self.reported).or(self.learnt).is_some()
    }

    pub fn is_small(&self) -> bool {
        self.window() <= SMALL_WINDOW
    }

    /// The tokens that a prompt may take, leaving room for the reply.
    pub fn usable(&self) -> usize {
        self.window() - (self.window() / 6).min(8192)
    }

    /// About one `parts`-th of the window, in bytes of ordinary text.
    pub fn share_bytes(&self, parts: usize) -> usize {
        self.window() * 3 / parts
    }

    pub fn output_bytes(&self) -> usize {
        self.share_bytes(5).min(MAX_OUTPUT_BYTES)
    }

    pub fn tokens(&self, estimated: usize) -> usize {
        (estimated as f32 * self.scale.unwrap_or(1.0)) as usize
    }

    /// Learns from a prompt that the server took, and from its count of the tokens if it gave one.
    pub fn taken(&mut self, estimated: usize, counted: Option<usize>) {
        self.largest_taken = self.largest_taken.max(estimated);
        counted.inspect(|counted| self.calibrate(estimated, *counted));
    }

    /// True when a refusal may come from a passing cause, such as a cache shared with other clients.
    pub fn has_taken(&self, estimated: usize) -> bool {
        estimated <= self.largest_taken
    }

    /// The bounds keep a nonsensical count from doing harm.
    fn calibrate(&mut self, estimated: usize, counted: usize) {
        self.scale = Some((counted as f32 / estimated.max(1) as f32).clamp(0.5, 4.0));
    }

    /// Learns from a refused prompt, so that the same one no longer counts as fitting.
    pub fn overflowed(&mut self, estimated: usize, window: Option<usize>, counted: Option<usize>) {
        counted.inspect(|counted| self.calibrate(estimated, *counted));
        self.learnt = window.or(self.learnt);
        // Guesses only ever shrink the room, so a passing refusal must not lead to one.
        if self.has_taken(estimated) {
            return;
        }
        let refused = self.tokens(estimated);
        if window.is_none() {
            self.learnt = Some(self.window().min(refused * 3 / 4));
        } else if refused < self.window() && counted.is_none() {
            self.calibrate(estimated, self.window());
        }
    }
}
