//! What takes place in an agenda's period: each series with its moved and cancelled instances applied.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::stamp::Length;
use super::{Agenda, Event, left_out};
use crate::formats::time::DAY;
use crate::tools::office::days::midnight;

/// The most occurrences in the period, of all events and of one.
const MAX_OCCURRENCES: usize = 200_000;
const MAX_OCCURRENCES_EACH: usize = 10_000;

pub struct Occurrence {
    /// In UTC. An all-day event runs from one local midnight to another.
    pub start: i64,
    pub end: i64,
    pub event: Rc<Event>,
}

impl Occurrence {
    /// Whether it keeps its owner busy for some of that time. All-day and free events do not.
    pub fn blocks(&self, start: i64, end: i64) -> bool {
        !self.event.all_day && !self.event.is_free && self.start.max(start) < self.end.min(end)
    }
}

impl Agenda {
    /// All that touches the period, by start. Takes the events that were added.
    pub fn occurrences(&mut self) -> Result<Vec<Occurrence>, String> {
        let mut families: BTreeMap<String, Vec<Rc<Event>>> = BTreeMap::new();
        for (index, event) in std::mem::take(&mut self.events).into_iter().enumerate() {
            let key = if event.uid.is_empty() { format!("\n{index}") } else { event.uid.clone() };
            families.entry(key).or_default().push(Rc::new(event));
        }
        // The key orders them, and shows once an event that two files hold.
        let mut found = BTreeMap::new();
        for (index, family) in families.values().enumerate() {
            match self.budgeted(|agenda, steps| agenda.family(family, steps)) {
                Ok(occurrences) => found.extend(occurrences.into_iter().map(|occurrence| {
                    let title = crate::text::stable_hash(occurrence.event.summary.as_bytes());
                    ((occurrence.start, occurrence.end, index, title), occurrence)
                })),
                Err(reason) => self.note(left_out(&family[0].summary, &reason)),
            }
            if found.len() > MAX_OCCURRENCES {
                return Err(format!(
                    "The period holds more than {MAX_OCCURRENCES} events. Ask for a shorter one."
                ));
            }
        }
        Ok(found.into_values().collect())
    }

    /// The occurrences of the events that share a UID. Of two versions, the higher sequence number holds.
    fn family(&self, family: &[Rc<Event>], steps: &mut usize) -> Result<Vec<Occurrence>, String> {
        let mut series: Vec<&Rc<Event>> = family.iter().filter(|event| event.replaces.is_none()).collect();
        let newest = series.iter().map(|event| (event.sequence, event.cancelled)).max();
        if newest.is_some_and(|(_, cancelled)| cancelled) {
            return Ok(Vec::new());
        }
        series.retain(|event| Some((event.sequence, false)) == newest);
        let mut changes: BTreeMap<i64, &Rc<Event>> = BTreeMap::new();
        for change in family {
            let Some(id) = &change.replaces else { continue };
            let kept =
                changes.entry(series.first().map_or(id.utc(), |first| first.wall(id))).or_insert(change);
            if (change.sequence, change.cancelled) >= (kept.sequence, kept.cancelled) {
                *kept = change;
            }
        }
        let mut found = Vec::new();
        for change in changes.values() {
            found.extend(self.place(change, change.start.stamp.wall, change.length));
        }
        for event in series {
            // From each of these instances on, the series takes another's text and length, and moves as it did.
            let mut turns = vec![(i64::MIN, event, 0)];
            let (mut earliest, mut latest) = (-event.length.roughly(), 0);
            *steps = steps.checked_sub(changes.len()).ok_or("it has too many versions")?;
            for (&id, &change) in changes.iter().filter(|(_, change)| change.replaces_later) {
                let shift = change.start.stamp.wall - id;
                turns.push((id, change, shift));
                (earliest, latest) = (earliest.min(-shift - change.length.roughly()), latest.max(-shift));
            }
            // A day each way covers any zone's offset.
            let wanted = self.from + earliest - DAY..=self.to + latest + DAY;
            for (wall, length) in event.instances(wanted, steps)? {
                let (_, model, shift) = turns[turns.partition_point(|turn| turn.0 <= wall) - 1];
                if !changes.contains_key(&wall) {
                    let length = if model.replaces_later { model.length } else { length };
                    found.extend(self.place(model, wall + shift, length));
                }
                if found.len() > MAX_OCCURRENCES_EACH {
                    return Err(format!("it repeats more than {MAX_OCCURRENCES_EACH} times in the period"));
                }
            }
        }
        Ok(found)
    }

    /// The event starting at `wall` on its own clock, if that is in the period and not cancelled.
    fn place(&self, event: &Rc<Event>, wall: i64, length: Length) -> Option<Occurrence> {
        let (zone, wall) =
            if event.all_day { (&self.local, midnight(wall)) } else { (&event.start.zone, wall) };
        let (start, end) = (zone.utc(wall), zone.utc(wall + length.days * DAY) + length.seconds);
        let is_in_period = start < self.to && (end > self.from || start >= self.from);
        (is_in_period && !event.cancelled).then(|| Occurrence { start, end, event: event.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Stamp, Zone};
    use super::*;
    use crate::formats::time::DateTime;

    /// As Outlook defines it.
    const PARIS: &str = "BEGIN:VTIMEZONE\nTZID:Paris\\, France\nBEGIN:STANDARD\nDTSTART:16010101T030000\nTZOFFSETFROM:+0200\n\
        TZOFFSETTO:+0100\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10\nEND:STANDARD\nBEGIN:DAYLIGHT\nDTSTART:16010101T020000\n\
        TZOFFSETFROM:+0100\nTZOFFSETTO:+0200\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE\n";
    const WEEKLY: &str = "SUMMARY:A\nDTSTART@:20260316T100000\nDURATION:PT1H\nRRULE:FREQ=WEEKLY;COUNT=4";

    /// `@` stands for the zone's parameter. The events share a UID.
    fn calendar(events: &[&str]) -> String {
        let events: String =
            events.iter().map(|event| format!("BEGIN:VEVENT\nUID:1\n{event}\nEND:VEVENT\n")).collect();
        format!("BEGIN:VCALENDAR\n{PARIS}{}END:VCALENDAR\n", events.replace('@', ";TZID=\"Paris, France\""))
    }

    /// The UTC starts in March and April 2026, then the notes.
    fn list(bytes: &[u8]) -> Result<String, String> {
        let [from, to] = ["20260301", "20260501"].map(|date| Stamp::parse(date).unwrap().wall);
        let mut agenda = Agenda::new(from, to, Zone::fixed(0));
        agenda.add(bytes)?;
        let show = |found: &Occurrence| {
            format!("{}{} ", &DateTime::from_seconds(found.start).iso()[5..16], found.event.summary)
        };
        Ok((agenda.occurrences()?.iter().map(show).collect::<String>() + &agenda.notes()).trim().into())
    }

    #[track_caller]
    fn check(events: &[&str], expected: &str) {
        assert_eq!(list(calendar(events).as_bytes()).as_deref(), Ok(expected));
    }

    #[test]
    fn a_series_keeps_its_local_time_when_the_clocks_change() {
        check(&[WEEKLY], "03-16T09:00A 03-23T09:00A 03-30T08:00A 04-06T08:00A");
        let nightly = "DTSTART@:20260328T023000\nRRULE:FREQ=DAILY;UNTIL=20260330T003000Z";
        check(&[nightly], "03-28T01:30 03-29T01:30 03-30T00:30");
    }

    #[test]
    fn dates_are_added_and_excluded_in_any_zone() {
        let changed = format!(
            "{WEEKLY}\nEXDATE:20260316T090000Z,20260323T100000\nEXDATE;VALUE=DATE:20260406\nRDATE;VALUE=PERIOD:20260228T000000Z/P2D"
        );
        check(&[&changed], "02-28T00:00A 03-30T08:00A");
        check(&[&format!("{WEEKLY}\nEXRULE:FREQ=WEEKLY;INTERVAL=2")], "03-23T09:00A 04-06T08:00A");
    }

    #[test]
    fn instances_move_in_and_out_and_are_cancelled() {
        let moved = "SUMMARY:B\nRECURRENCE-ID:20260323T090000Z\nDTSTART:20260302T120000Z";
        let moved_out = "RECURRENCE-ID@:20260330T100000\nDTSTART:20270101T000000Z";
        let cancelled = "RECURRENCE-ID@:20260406T100000\nSTATUS:CANCELLED";
        check(&[moved, WEEKLY, moved_out, cancelled], "03-02T12:00B 03-16T09:00A");
        check(&[moved], "03-02T12:00B");
        let later = "SUMMARY:B\nRECURRENCE-ID;RANGE=THISANDFUTURE@:20260323T100000\nDTSTART@:20260324T110000";
        check(&[WEEKLY, later], "03-16T09:00A 03-24T10:00B 03-31T09:00B 04-07T09:00B");
    }

    #[test]
    fn the_newest_version_holds_and_copies_show_once() {
        let newer = "SEQUENCE:2\nSUMMARY:B\nDTSTART:20260302T120000Z";
        check(&[newer, WEEKLY, newer], "03-02T12:00B");
        check(&[WEEKLY, &format!("{newer}\nSTATUS:CANCELLED")], "");
    }

    #[test]
    fn an_all_day_series_ends_on_the_day_that_its_author_meant() {
        for until in
            ["20260303", "20260302T230000Z", "20260303T225959Z", "20260304T045959Z", "20260303T050000Z"]
        {
            let daily = format!("DTSTART;VALUE=DATE:20260302\nRRULE:FREQ=DAILY;UNTIL={until}");
            check(&[&daily], "03-02T00:00 03-03T00:00");
        }
    }

    #[test]
    fn what_is_left_out_or_guessed_is_said() {
        let notes = "03-02T12:00 Note: the time zone \"Mars\" is unknown, so its times are taken as local.\n\
            Note: \"B\" is left out, since \"soon\" is not a date.";
        check(&["DTSTART;TZID=Mars:20260302T120000", "SUMMARY:B\nDTSTART:soon"], notes);
        let endless = "Note: \"\" is left out, since it repeats more than 10000 times in the period.";
        check(&["DTSTART:20260302T120000\nRRULE:FREQ=MINUTELY"], endless);
    }

    #[test]
    fn damaged_calendars_never_panic() {
        let moved = "RECURRENCE-ID;RANGE=THISANDFUTURE@:20260323T100000\nDTSTART;VALUE=DATE:20260324\nDURATION:P1000W\n\
            RDATE:20260301T000000Z/20260302T000000Z\nEXDATE:20260301\nATTENDEE;CN=\"a:b\":mailto:a\n b";
        let (whole, mut survivors) = (calendar(&[WEEKLY, moved]), 0);
        crate::formats::mutation::each(&[whole.as_bytes()], 1500, |bytes| {
            survivors += usize::from(list(bytes).is_ok())
        });
        assert!(survivors > 100, "the damage must reach the events too");
    }
}
