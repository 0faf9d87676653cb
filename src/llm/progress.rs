//! What the server is doing, and how fast, for the status line.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::event::{Event, Frontend};

/// A rate over a shorter time says little.
const MIN_MEASURED_SECONDS: f64 = 0.5;
const INTERVAL: Duration = Duration::from_millis(500);

/// The tokens so far, and their rate where enough has been seen to tell it.
fn tally(tokens: u64, seconds: f64) -> String {
    if seconds < MIN_MEASURED_SECONDS || tokens == 0 {
        return String::new();
    }
    format!(", {tokens} tokens at {} a second", (tokens as f64 / seconds).round() as u64)
}

/// `progress` is a chunk's `prompt_progress`, which only llama.cpp sends.
pub fn show_reading(progress: &Value, frontend: &mut dyn Frontend) {
    let number = |name: &str| progress[name].as_u64().unwrap_or(0);
    let total = number("total");
    if total > 0 {
        let done = number("processed").min(total);
        let read = tally(done.saturating_sub(number("cache")), number("time_ms") as f64 / 1e3);
        let label = format!("reading the prompt{read}");
        frontend.show(Event::Progress { label: &label, done, total: Some(total) });
    }
}

#[derive(Default)]
pub struct Writing {
    since: Option<Instant>,
    /// A local server sends one for each token.
    pieces: u64,
    activity: String,
    shown_at: Duration,
}

impl Writing {
    pub fn count_piece(&mut self, activity: &str, frontend: &mut dyn Frontend) {
        let elapsed = self.since.get_or_insert_with(Instant::now).elapsed();
        self.pieces += 1;
        if self.activity != activity || elapsed >= self.shown_at + INTERVAL {
            (self.activity, self.shown_at) = (activity.into(), elapsed);
            frontend
                .show(Event::Waiting(&format!("{activity}{}", tally(self.pieces, elapsed.as_secs_f64()))));
        }
    }
}
