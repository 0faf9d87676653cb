//! create_appointment.

use super::ical::compose::Appointment;
use super::sources::Sources;
use super::{read, times};
use crate::formats::time::{DAY, days_from_date};
use crate::gate::{Change, Effect, Failure};
use crate::os::clock;
use crate::text;
use crate::tools::office::days::midnight;
use crate::tools::office::mail::message::{Attachment, Mail, address, one_line};
use crate::tools::office::mail::names;
use crate::tools::office::mail::send::{self, Transport};
use crate::tools::{Arguments, Context, Outcome, untrusted};

const DEFAULT_MINUTES: i64 = 60;
const MAX_MINUTES: i64 = 366 * 24 * 60;
const MAX_NAMED_OVERLAPS: usize = 10;

pub fn create_appointment(arguments: &Arguments, context: &mut Context) -> Outcome {
    let sends = arguments.boolean("send") == Some(true);
    let mut mail = Mail {
        to: address::parse_list(arguments.text("attendees"))?,
        ..send::new_mail(arguments, &context.settings.mail)?
    };
    if sends && mail.to.is_empty() {
        return Err("send needs attendees. Give their addresses, or leave send out.".into());
    }
    if sends {
        context.gate.permits(Effect::ActsOutside)?;
    }
    let transport = sends.then(|| Transport::find(&context.settings.mail)).transpose()?;
    let (start, end, all_day) = times_asked(arguments)?;
    let location = one_line(arguments.text("location"));
    let reminder_minutes = minutes(arguments, "reminder_minutes")?;
    let content =
        Appointment { mail: &mail, location: &location, start, end, all_day, reminder_minutes }.write(sends);
    let [start, end] = [start, end].map(|time| if all_day { times::local().utc(time) } else { time });
    let when = times::span(start, end, all_day);
    let mut warnings = overlaps(start, end, context)?;
    if end <= clock::now() {
        warnings += &format!("\nWarning: it is in the past; today is {}.", times::date(times::now()));
    }
    if sends && mail.from.email.is_empty() {
        warnings +=
            "\nWarning: RSAGENT_MAIL_FROM is not set, so the invitation names no organizer to reply to.";
    }
    if let Some(transport) = &transport {
        let place = if location.is_empty() { location } else { format!("\nWhere: {location}") };
        let (program, outline, body) = (&transport.name, send::outline(&mail), &mail.body);
        let summary = format!(
            "Send this invitation with {program}:\n{outline}\nWhen: {when}{place}{warnings}\n\n{body}"
        );
        context.consent(Effect::ActsOutside, summary.trim_end())?;
    }
    let path =
        names::dated_path(context.gate, "appointments", times::local().wall(start), &mail.subject, "ics")?;
    let only_saves = sends || arguments.boolean("save") == Some(true);
    let what = format!("{when} {}", mail.subject);
    let summary = format!("Write {path}{}: {what}{warnings}", if only_saves { "" } else { " and open it" });
    context.apply(&summary, vec![Change::Write { path: path.clone(), bytes: content.clone().into() }])?;
    let invitations = match transport {
        Some(transport) => {
            mail.body = format!("{what}\n\n{}", mail.body);
            mail.attachments.push(Attachment::file("invite.ics".into(), content.clone().into()));
            let sent = transport.send(mail, Some(&content));
            sent.map_err(|reason| format!("{path} is saved, but {reason}"))?;
            " The invitations were sent."
        }
        None if mail.to.is_empty() => "",
        None => " No invitation was sent.",
    };
    Ok(format!("OK: saved {path}{}: {what}.{invitations}{warnings}", send::open_unless(only_saves, &path)))
}

fn minutes(arguments: &Arguments, name: &str) -> Result<Option<i64>, String> {
    match arguments.integer(name) {
        Some(minutes) if !(0..=MAX_MINUTES).contains(&minutes) => {
            Err(format!("{name} must be from 0 to {MAX_MINUTES}."))
        }
        minutes => Ok(minutes),
    }
}

/// The start and end as `Appointment` takes them, and whether it lasts all day.
fn times_asked(arguments: &Arguments) -> Result<(i64, i64, bool), String> {
    let start = times::parse("start", arguments.text("start"))?;
    let parse_end = |end: &str| match times::parse("end", &format!("{}T{end}", times::date(start.wall))) {
        // An end may be just a time, on the day of the start.
        Ok(on_that_day) if end.contains(':') => Ok(on_that_day),
        _ => times::parse("end", end),
    };
    let end = arguments.optional_text("end").map(parse_end).transpose()?;
    let duration = minutes(arguments, "duration_minutes")?.filter(|&minutes| minutes > 0);
    let has_only_dates = start.date_only && duration.is_none() && end.is_none_or(|end| end.date_only);
    let all_day = arguments.boolean("all_day").unwrap_or(has_only_dates);
    let (from, to) = if all_day {
        let first = midnight(start.wall);
        // The last day is included, unless the end is given as the midnight that follows it.
        let last =
            end.map_or(first, |end| if end.date_only || end.wall == first { end.wall } else { end.wall - 1 });
        (first, midnight(last) + DAY)
    } else if start.date_only || end.is_some_and(|end| end.date_only) {
        return Err("give start and end with their time, as YYYY-MM-DDTHH:MM, or set all_day.".into());
    } else {
        let from = times::utc(start);
        (from, end.map_or(from + duration.unwrap_or(DEFAULT_MINUTES) * 60, times::utc))
    };
    if to <= from {
        Err("end must be after start.".into())
    } else if to - from > MAX_MINUTES * 60 || to >= days_from_date(10_000, 1, 1) * DAY {
        Err("an appointment may last 366 days, and must end before the year 10000.".into())
    } else {
        Ok((from, to, all_day))
    }
}

/// Lines about the events in the way, in `--calendar` and in the project, where earlier appointments are.
fn overlaps(start: i64, end: i64, context: &mut Context) -> Result<String, Failure> {
    let mut sources = Sources::new(start, end);
    if let Some(setting) = &context.settings.calendar {
        sources.add_setting(setting, context)?;
    }
    sources.add_project_path(".", context)?;
    let (all, notes) = sources.finish()?;
    let clashes: Vec<_> = all.iter().filter(|other| other.blocks(start, end)).collect();
    let warning = match clashes.len() {
        0 if notes.is_empty() => return Ok(String::new()),
        0 => "not everything could be checked for overlaps".into(),
        count => format!("it overlaps {}", text::counted(count, "event")),
    };
    let list: String =
        clashes.iter().take(MAX_NAMED_OVERLAPS).map(|other| read::heading(other) + "\n").collect();
    Ok(format!("\nWarning: {warning}:\n{}", untrusted("calendar", (list + &notes).trim_end())))
}
