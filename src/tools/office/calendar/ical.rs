//! iCalendar (RFC 5545): events read, expanded over a period, and written.

pub mod compose;
mod event;
mod lines;
mod outlook_zones;
mod rule;
mod schedule;
mod stamp;
mod zones;

pub use event::Event;
pub use schedule::Occurrence;
pub use stamp::Stamp;
pub use zones::Zone;

use crate::text;

/// The most periods and times that the rules of all calendars may try, and those of one event or zone.
const MAX_STEPS: usize = 20_000_000;
const MAX_STEPS_EACH: usize = 1_000_000;
const MAX_NOTES: usize = 5;

/// The events of any number of files, over one period.
pub struct Agenda {
    /// In UTC, like `to`, which is not part of the period.
    from: i64,
    to: i64,
    local: Zone,
    /// By a hash of name and definition: a folder with a file per event repeats the same few.
    zones: Vec<(u64, Zone)>,
    events: Vec<Event>,
    steps_left: usize,
    /// What was left out or guessed. The text comes partly from the files.
    notes: Vec<String>,
    more_notes: usize,
}

impl Agenda {
    pub fn new(from: i64, to: i64, local: Zone) -> Self {
        let (zones, events, notes) = (Vec::new(), Vec::new(), Vec::new());
        Self { from, to, local, zones, events, steps_left: MAX_STEPS, notes, more_notes: 0 }
    }

    /// Adds a file's events. A broken event is left out with a note, unless all are broken.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), String> {
        let (count, mut faults, mut notes) = (self.events.len(), Vec::new(), Vec::new());
        for calendar in lines::parse(bytes, &mut notes)? {
            let mut zones = zones::Zones::new(&calendar, self);
            let is_cancellation = calendar.value("METHOD").eq_ignore_ascii_case("CANCEL");
            for component in calendar.children.iter().filter(|child| child.name == "VEVENT") {
                match Event::read(component, is_cancellation, &mut zones) {
                    Ok(event) => zones.agenda.events.push(event),
                    Err(reason) => faults.push(left_out(&component.text("SUMMARY"), &reason)),
                }
            }
        }
        if self.events.len() == count && !faults.is_empty() {
            return Err(format!("none of its events can be read: {}", faults[0]));
        }
        for note in notes.into_iter().chain(faults) {
            self.note(note);
        }
        Ok(())
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() == MAX_NOTES {
            self.more_notes += 1;
        } else if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn notes(&self) -> String {
        let more = (self.more_notes > 0).then(|| format!("{} more notes are not shown", self.more_notes));
        self.notes.iter().chain(&more).map(|note| format!("Note: {note}.\n")).collect()
    }

    /// Runs `work` with one event's or zone's share of the steps.
    fn budgeted<T>(&mut self, work: impl FnOnce(&Self, &mut usize) -> T) -> T {
        let share = self.steps_left.min(MAX_STEPS_EACH);
        let mut left = share;
        let result = work(self, &mut left);
        self.steps_left -= share - left;
        result
    }
}

fn left_out(summary: &str, reason: &str) -> String {
    format!("{:?} is left out, since {reason}", text::shorten(summary, 60))
}
