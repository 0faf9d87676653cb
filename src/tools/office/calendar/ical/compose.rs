//! Writes one appointment as a calendar file.

use crate::formats::time::DateTime;
use crate::os::clock;
use crate::text;
use crate::tools::office::mail::message::{Address, Mail, one_line};
use crate::tools::office::mail::send::unique_id;

/// The bytes that fit a line after the space that marks a fold.
const LINE: usize = 74;

pub struct Appointment<'a> {
    /// Its subject and body. The sender is the organizer, and the recipients attend.
    pub mail: &'a Mail,
    pub location: &'a str,
    /// In UTC; for an all-day appointment, midnights on the wall clock.
    pub start: i64,
    pub end: i64,
    pub all_day: bool,
    pub reminder_minutes: Option<i64>,
}

impl Appointment<'_> {
    /// An invitation asks for a reply; anything else is for importing.
    pub fn write(&self, is_invitation: bool) -> String {
        let Mail { subject, body, from: organizer, to: attendees, .. } = self.mail;
        let compact = |time: i64| DateTime::from_seconds(time).iso().replace(['-', ':'], "");
        let time = |time: i64| match self.all_day {
            true => format!(";VALUE=DATE:{}", text::head(&compact(time), 8)),
            false => format!(":{}Z", compact(time)),
        };
        let mut lines = format!(
            "BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:-//rsagent//EN\nMETHOD:{}\nBEGIN:VEVENT\nUID:{}\nSEQUENCE:0\nDTSTAMP:{}Z\nDTSTART{}\nDTEND{}\n",
            if is_invitation { "REQUEST" } else { "PUBLISH" },
            unique_id(),
            compact(clock::now()),
            time(self.start),
            time(self.end),
        );
        for (name, value) in [("SUMMARY", &**subject), ("LOCATION", self.location), ("DESCRIPTION", body)] {
            if !value.is_empty() {
                lines += &format!("{name}:{}\n", escape(value));
            }
        }
        if !attendees.is_empty() && !organizer.email.is_empty() {
            lines += &person("ORGANIZER", organizer);
        }
        for attendee in attendees {
            lines += &person("ATTENDEE;ROLE=REQ-PARTICIPANT;PARTSTAT=NEEDS-ACTION;RSVP=TRUE", attendee);
        }
        if let Some(minutes) = self.reminder_minutes {
            lines += &format!(
                "BEGIN:VALARM\nACTION:DISPLAY\nDESCRIPTION:Reminder\nTRIGGER:-PT{minutes}M\nEND:VALARM\n"
            );
        }
        (lines + "END:VEVENT\nEND:VCALENDAR").lines().map(fold).collect()
    }
}

fn escape(text: &str) -> String {
    let spaced = |line: &str| line.replace(|letter: char| letter.is_control() && letter != '\t', " ");
    let escaped = text.replace('\\', "\\\\").replace(';', "\\;").replace(',', "\\,");
    escaped.lines().map(spaced).collect::<Vec<_>>().join("\\n")
}

fn person(role: &str, address: &Address) -> String {
    // A parameter cannot hold a double quote, and some readers take a backslash as an escape.
    let name = one_line(&address.name).replace(['"', '\\'], "'");
    let name = if name.is_empty() { name } else { format!(";CN=\"{name}\"") };
    format!("{role}{name}:mailto:{}\n", address.email)
}

fn fold(mut line: &str) -> String {
    let mut folded = String::new();
    loop {
        let piece = text::head(line, LINE);
        line = &line[piece.len()..];
        folded += piece;
        if line.is_empty() {
            return folded + "\r\n";
        }
        folded += "\r\n ";
    }
}
