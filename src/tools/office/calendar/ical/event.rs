//! One `VEVENT`, and the times at which it takes place.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{Component, Property};
use super::rule::{Rule, Span};
use super::stamp::{Length, Stamp};
use super::zones::{Moment, Zones};
use crate::formats::time::DAY;
use crate::tools::office::days::midnight;
use crate::tools::office::mail::message::Address;

pub struct Event {
    pub summary: String,
    pub location: String,
    pub description: String,
    /// The organizer, then the attendees.
    pub people: String,
    pub all_day: bool,
    /// It leaves its time open for others.
    pub is_free: bool,
    pub uid: String,
    pub sequence: i64,
    pub cancelled: bool,
    pub start: Moment,
    pub length: Length,
    /// The instance of a series that this event replaces.
    pub replaces: Option<Moment>,
    /// It replaces the later instances too.
    pub replaces_later: bool,
    rules: Vec<Rule>,
    excluded_rules: Vec<Rule>,
    dates: Vec<(Moment, Length)>,
    excluded_dates: Vec<Moment>,
}

impl Event {
    pub fn read(component: &Component, is_cancellation: bool, zones: &mut Zones) -> Result<Self, String> {
        let is = |name, expected: &str| component.value(name).eq_ignore_ascii_case(expected);
        let replaces = component.first("RECURRENCE-ID");
        let first = component.first("DTSTART").or(replaces).ok_or("it has no start")?;
        let start = zones.moment(first, &first.value, &zones.floating.clone())?;
        let all_day =
            start.stamp.date_only || is("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") && start.stamp.wall % DAY == 0;
        let mut moment = |property: &Property, text: &str| zones.moment(property, text, &start.zone);
        let mut length = match (component.first("DTEND"), component.first("DURATION")) {
            (Some(end), _) if all_day => Length {
                days: (moment(end, &end.value)?.stamp.wall - start.stamp.wall + DAY - 1) / DAY,
                seconds: 0,
            },
            (Some(end), _) => between(&start, &moment(end, &end.value)?),
            (None, Some(duration)) => {
                Length::parse(duration.value.trim()).ok_or("its duration is not understood")?
            }
            (None, None) => Length::default(),
        };
        if all_day {
            length = Length { days: (length.roughly() / DAY).max(1), seconds: 0 };
        }
        let (mut dates, mut excluded_dates) = (vec![(start.clone(), length)], Vec::new());
        for (property, value) in values(component, "RDATE") {
            let (date, end) = value.split_once('/').unwrap_or((value, ""));
            let date = moment(property, date)?;
            let length = match Length::parse(end) {
                Some(own) => own,
                None if end.is_empty() => length,
                None => between(&date, &moment(property, end)?),
            };
            dates.push((date, length));
        }
        for (property, value) in values(component, "EXDATE") {
            excluded_dates.push(moment(property, value)?);
        }
        let rules = |name| {
            let filled = component.all(name).filter(|rule| !rule.value.is_empty());
            filled.map(|rule| Rule::parse(&rule.value)).collect::<Result<_, _>>()
        };
        let people: Vec<String> =
            component.all("ORGANIZER").chain(component.all("ATTENDEE")).map(person).collect();
        Ok(Self {
            summary: component.text("SUMMARY"),
            location: component.text("LOCATION"),
            description: component.text("DESCRIPTION"),
            people: people.join(", "),
            all_day,
            is_free: is("TRANSP", "TRANSPARENT"),
            uid: component.value("UID").into(),
            sequence: component.value("SEQUENCE").parse().unwrap_or(0),
            cancelled: is_cancellation || is("STATUS", "CANCELLED"),
            replaces_later: replaces.is_some_and(|id| id.parameter("RANGE") == Some("THISANDFUTURE")),
            replaces: replaces.map(|id| moment(id, &id.value)).transpose()?,
            rules: rules("RRULE")?,
            excluded_rules: rules("EXRULE")?,
            start,
            length,
            dates,
            excluded_dates,
        })
    }

    /// The reading of this event's own clock that `moment` means. A bare date means the usual time that day.
    pub fn wall(&self, moment: &Moment) -> i64 {
        if self.all_day {
            day_meant(moment.stamp)
        } else if moment.stamp.date_only {
            moment.stamp.wall + self.start.stamp.wall.rem_euclid(DAY)
        } else {
            self.start.zone.wall(moment.utc())
        }
    }

    /// The starts on its own clock, with their lengths: those of its rules in `wanted`, and all its listed dates.
    pub fn instances(&self, wanted: Span, steps: &mut usize) -> Result<BTreeMap<i64, Length>, String> {
        let (mut excluded, mut excluded_days) = (BTreeSet::new(), BTreeSet::new());
        for rule in &self.excluded_rules {
            excluded.extend(self.expand(rule, &wanted, steps)?);
        }
        for date in &self.excluded_dates {
            excluded.insert(self.wall(date));
            excluded_days.extend(date.stamp.date_only.then_some(date.stamp.wall));
        }
        let mut instances = BTreeMap::new();
        let mut add = |wall: i64, length: Length| {
            if !excluded.contains(&wall) && !excluded_days.contains(&midnight(wall)) {
                instances.insert(wall, length);
            }
        };
        for rule in &self.rules {
            self.expand(rule, &wanted, steps)?.into_iter().for_each(|wall| add(wall, self.length));
        }
        self.dates.iter().for_each(|(date, length)| add(self.wall(date), *length));
        Ok(instances)
    }

    fn expand(&self, rule: &Rule, wanted: &Span, steps: &mut usize) -> Result<Vec<i64>, String> {
        let last = rule.until.map_or(i64::MAX, |until| match until.offset {
            _ if self.all_day || until.date_only => day_meant(until) + DAY - 1,
            Some(offset) => self.start.zone.wall(until.wall - offset),
            None => until.wall,
        });
        let mut walls =
            rule.expand(self.start.stamp.wall, *wanted.start()..=last.min(*wanted.end()), steps)?;
        // A time that the clocks skip moves on to one that they show, as it does in the listed dates.
        if !self.all_day {
            walls.iter_mut().for_each(|wall| *wall = self.start.zone.wall(self.start.zone.utc(*wall)));
        }
        Ok(walls)
    }
}

/// All-day series give their last and changed days as a local midnight, or the second before it, in UTC.
fn day_meant(stamp: Stamp) -> i64 {
    match stamp.offset {
        Some(0) if stamp.wall.rem_euclid(60) == 59 => midnight(stamp.wall + 1 - DAY / 2),
        Some(0) => midnight(stamp.wall + DAY / 2 - 1),
        _ => midnight(stamp.wall),
    }
}

fn between(start: &Moment, end: &Moment) -> Length {
    Length { days: 0, seconds: (end.utc() - start.utc()).max(0) }
}

fn values<'a>(component: &'a Component, name: &'static str) -> impl Iterator<Item = (&'a Property, &'a str)> {
    let listed = component
        .all(name)
        .flat_map(|property| property.value.split(',').map(move |value| (property, value.trim())));
    listed.filter(|(_, value)| !value.is_empty())
}

fn person(property: &Property) -> String {
    let address = property.value.rsplit(':').next().unwrap_or_default();
    Address::new(property.parameter("CN").unwrap_or_default(), address).to_string()
}
