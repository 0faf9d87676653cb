//! read_calendar.

use std::collections::BTreeMap;

use super::ical::{Event, Occurrence, Stamp};
use super::sources::Sources;
use super::times;
use crate::formats::time::DAY;
use crate::text::{self, counted};
use crate::tools::office::days::day_name;
use crate::tools::{Arguments, Context, Outcome, untrusted};

const DEFAULT_DAYS: i64 = 7;
const MAX_DAYS: i64 = 366;
const DEFAULT_ITEMS: usize = 50;
const MAX_ITEMS: usize = 200;
const MAX_FIELD_BYTES: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 1000;
const MAX_NAMED_OVERLAPS: usize = 3;

pub fn read_calendar(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (from, to) = period(arguments)?;
    let mut sources = Sources::new(from, to);
    match (arguments.optional_text("path"), &context.settings.calendar) {
        (None, Some(setting)) => sources.add_setting(setting, context)?,
        (path, _) => sources.add_project_path(path.unwrap_or("."), context)?,
    }
    sources.require_one()?;
    let (all, notes) = sources.finish()?;
    let query = text::fold(arguments.text("query").trim());
    // A series is judged once, however often it repeats.
    let mut verdicts = BTreeMap::new();
    let mut is_wanted = |event: &Event| {
        *verdicts.entry(std::ptr::from_ref(event)).or_insert_with(|| {
            let words =
                text::fold(&[&*event.summary, &event.location, &event.people, &event.description].join(" "));
            query.split_whitespace().all(|word| words.contains(word))
        })
    };
    let found: Vec<&Occurrence> =
        all.iter().filter(|found| query.is_empty() || is_wanted(&found.event)).collect();
    let max_items = arguments.positive("max_items").unwrap_or(DEFAULT_ITEMS).min(MAX_ITEMS);
    let (mut list, mut more) = (String::new(), String::new());
    for (index, occurrence) in found.iter().enumerate() {
        let line = line(occurrence, &all, !query.is_empty());
        let is_full = index == max_items || list.len() + line.len() + notes.len() > context.output_limit;
        if index > 0 && is_full {
            let advice = match occurrence.start > from {
                true => format!("start {}", times::minute(times::local().wall(occurrence.start))),
                // That start would give the same events again.
                false => "a query, or a higher max_items".into(),
            };
            more = format!("\n[{} more. For those, call again with {advice}.]", found.len() - index);
            break;
        }
        list += &line;
    }
    let now = times::now();
    let mut result = format!(
        "Today is {} {}. {}{} in {}, local time.",
        day_name(now),
        times::date(now),
        counted(found.len(), "event"),
        if query.is_empty() { "" } else { " matching" },
        times::span(from, to, [from, to].iter().all(|&time| times::local().wall(time) % DAY == 0))
            .replace(" all day", ""),
    );
    if !list.is_empty() || !notes.is_empty() {
        result += &format!("\n{}", untrusted("calendar", (list + &notes).trim_end()));
    }
    Ok(result + &more)
}

/// In UTC, without its end.
fn period(arguments: &Arguments) -> Result<(i64, i64), String> {
    let start = times::parse("start", arguments.optional_text("start").unwrap_or("today"))?;
    let days_on = |days: i64| Stamp { wall: start.wall + days * DAY, ..start };
    let end = arguments.text("end").trim();
    let count = |days: &str| days.trim_end_matches(['d', 'a', 'y', 's', ' ']).parse::<u16>().ok();
    let end = match end.strip_prefix('+').and_then(count) {
        Some(days) => days_on(days.into()),
        None if end.is_empty() => days_on(DEFAULT_DAYS),
        None => match times::parse("end", end)? {
            last if last.date_only => Stamp { wall: last.wall + DAY, ..last },
            end => end,
        },
    };
    let (from, to) = (times::utc(start), times::utc(end));
    if to <= from {
        Err(format!("end must be after start, which is {}.", times::minute(start.wall)))
    } else if end.wall - start.wall > MAX_DAYS * DAY {
        Err(format!("the period is longer than {MAX_DAYS} days. Ask for a year at a time."))
    } else {
        Ok((from, to))
    }
}

pub fn heading(occurrence: &Occurrence) -> String {
    let event = &occurrence.event;
    let summary = if event.summary.is_empty() { "(no title)" } else { &event.summary };
    let when = times::span(occurrence.start, occurrence.end, event.all_day);
    format!("{when} {}", text::shorten(summary, MAX_FIELD_BYTES))
}

fn line(occurrence: &Occurrence, all: &[Occurrence], in_detail: bool) -> String {
    let (event, mut line) = (&occurrence.event, heading(occurrence));
    let mut add = |label: &str, value: &str, limit: usize| {
        if !value.is_empty() {
            line += &format!("{label}{}", text::shorten(value, limit));
        }
    };
    add(" | at ", &event.location, MAX_FIELD_BYTES);
    let Occurrence { start, end, .. } = *occurrence;
    if occurrence.blocks(start, end) {
        let mut others =
            all.iter().filter(|other| !std::ptr::eq(*other, occurrence) && other.blocks(start, end));
        let name = |other: &Occurrence| format!("{:?}", text::shorten(&other.event.summary, 60));
        let names: Vec<_> = others.by_ref().take(MAX_NAMED_OVERLAPS).map(name).collect();
        add(" | overlaps ", &names.join(", "), usize::MAX);
        add(" and ", if others.next().is_some() { "others" } else { "" }, usize::MAX);
    }
    if in_detail {
        add("\n  People: ", &event.people, MAX_DESCRIPTION_BYTES);
        add("\n  Details: ", &event.description, MAX_DESCRIPTION_BYTES);
    }
    line + "\n"
}
