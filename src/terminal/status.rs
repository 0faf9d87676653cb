//! The words of the spinner line, and the short forms of times and counts.

use std::time::{Duration, Instant};

use super::width;
use crate::text;

const FRAMES: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];
const FRAME_MILLISECONDS: u128 = 100;
const MAX_BAR_CELLS: usize = 20;

pub struct Status {
    pub label: String,
    /// How much is done, and of how much.
    pub progress: Option<(u64, Option<u64>)>,
    pub since: Instant,
}

impl Status {
    /// On a narrow line the label gives way, so that the figures stay.
    pub fn describe(&self, elapsed: Duration, cells: usize) -> String {
        let frame = FRAMES[(elapsed.as_millis() / FRAME_MILLISECONDS) as usize % FRAMES.len()];
        let progress = match self.progress {
            Some((done, Some(total @ 1..))) => {
                let percent = (u128::from(done.min(total)) * 100 / u128::from(total)) as usize;
                let bar_cells = (cells / 4).min(MAX_BAR_CELLS);
                let filled = bar_cells * percent / 100;
                format!(" {}{} {percent}%", "█".repeat(filled), "░".repeat(bar_cells - filled))
            }
            Some((done, _)) => format!(" {}", text::rounded(done)),
            None => String::new(),
        };
        let figures = format!("{progress} {}", clock(elapsed));
        format!("{frame} {}{figures}", width::fit(&self.label, cells.saturating_sub(2 + width::of(&figures))))
    }
}

/// `42s` or `3m05s`.
pub fn clock(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_outlast_the_label_on_a_narrow_line() {
        let describe = |progress, cells| {
            let status = Status { label: "reading the prompt".into(), progress, since: Instant::now() };
            status.describe(Duration::from_secs(64), cells)
        };
        assert_eq!(describe(None, 79), "⠋ reading the prompt 1m04s");
        assert_eq!(describe(Some((12_345, None)), 79), "⠋ reading the prompt 12.3k 1m04s");
        assert_eq!(describe(Some((1, Some(2))), 32), "⠋ reading th… ████░░░░ 50% 1m04s");
        assert!(describe(Some((u64::MAX, Some(7))), 79).contains("█ 100%"));
        assert!(describe(Some((0, Some(0))), 0).ends_with("0 1m04s"));
    }
}
