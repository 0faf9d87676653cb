//! The time zones that a calendar names: its own definitions, the system's, and Outlook's.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use super::lines::{Component, Property};
use super::rule::Rule;
use super::stamp::{Stamp, utc_offset};
use super::{Agenda, outlook_zones};
use crate::formats::time::DAY;
use crate::os::clock;
use crate::text;
use crate::tools::office::days::midnight;

const MAX_ZONES: usize = 500;

/// Gives the seconds ahead of UTC at a UTC time.
#[derive(Clone)]
pub struct Zone(pub Rc<dyn Fn(i64) -> i64>);

impl Zone {
    pub fn fixed(offset: i64) -> Self {
        Self(Rc::new(move |_| offset))
    }

    pub fn wall(&self, utc: i64) -> i64 {
        utc + self.0(utc)
    }

    /// A time that the clocks show twice, or skip, takes the offset from before the change.
    pub fn utc(&self, wall: i64) -> i64 {
        let [early, late] = [-DAY, DAY].map(|side| wall - self.0(wall + side));
        if self.wall(early) != wall && self.wall(late) == wall { late } else { early }
    }
}

/// A clock's reading and the zone of that clock.
#[derive(Clone)]
pub struct Moment {
    pub stamp: Stamp,
    pub zone: Zone,
}

impl Moment {
    pub fn utc(&self) -> i64 {
        self.zone.utc(self.stamp.wall)
    }
}

/// The zones of one `VCALENDAR`.
pub struct Zones<'a> {
    pub agenda: &'a mut Agenda,
    calendar: &'a Component,
    known: Vec<(String, Zone)>,
    /// That of times which name none.
    pub floating: Zone,
}

impl<'a> Zones<'a> {
    pub fn new(calendar: &'a Component, agenda: &'a mut Agenda) -> Self {
        let mut zones = Self { floating: agenda.local.clone(), agenda, calendar, known: Vec::new() };
        if let Some(default) = calendar.first("X-WR-TIMEZONE") {
            zones.floating = zones.named(default.value.trim()).unwrap_or(zones.floating);
        }
        zones
    }

    /// Reads `text`, one of the property's values. A time that names no zone is in `default`.
    pub fn moment(&mut self, property: &Property, text: &str, default: &Zone) -> Result<Moment, String> {
        let mut stamp =
            Stamp::parse(text).ok_or_else(|| format!("{:?} is not a date", text::shorten(text, 30)))?;
        if property.parameter("VALUE").is_some_and(|kind| kind.eq_ignore_ascii_case("DATE")) {
            stamp = Stamp { wall: midnight(stamp.wall), date_only: true, offset: None };
        }
        let zone = match (stamp.offset, property.parameter("TZID")) {
            // A day is the same day wherever the reader is.
            _ if stamp.date_only => self.agenda.local.clone(),
            (Some(offset), _) => Zone::fixed(offset),
            (None, Some(name)) => self.named(name)?,
            (None, None) => default.clone(),
        };
        Ok(Moment { stamp, zone })
    }

    fn named(&mut self, name: &str) -> Result<Zone, String> {
        if let Some((_, zone)) = self.known.iter().find(|known| known.0 == name) {
            return Ok(zone.clone());
        }
        if self.agenda.zones.len() == MAX_ZONES {
            return Err(format!("there are more than {MAX_ZONES} time zones"));
        }
        let is_named =
            |child: &&Component| child.name == "VTIMEZONE" && child.text("TZID") == name.replace('\\', "");
        let definition = self.calendar.children.iter().find(is_named);
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((name, definition));
        let zone = match self.agenda.zones.iter().find(|known| known.0 == key) {
            Some((_, zone)) => zone.clone(),
            None => {
                let zone = self.find(name, definition).unwrap_or_else(|| {
                    let name = text::shorten(name, 60);
                    self.agenda
                        .note(format!("the time zone {name:?} is unknown, so its times are taken as local"));
                    self.agenda.local.clone()
                });
                self.agenda.zones.push((key, zone.clone()));
                zone
            }
        };
        self.known.push((name.into(), zone.clone()));
        Ok(zone)
    }

    fn find(&mut self, name: &str, definition: Option<&Component>) -> Option<Zone> {
        // Exports often define only a few years of an IANA zone, so the system's copy comes first. Some
        // put a prefix before the name, as in `/mozilla.org/20050126_1/Europe/Paris`.
        let suffixes = || std::iter::successors(Some(name), |rest| Some(rest.split_once('/')?.1)).take(6);
        if let Some(zone) = suffixes().filter(|rest| rest.contains('/')).find_map(|rest| look_up(rest, "")) {
            return Some(zone);
        }
        let own = self.agenda.budgeted(|agenda, steps| defined(definition?, agenda.to, steps));
        own.or_else(|| {
            // Last come the names without a region, such as `CET`.
            let bare = (name, if name == "GMT" { "GMT0" } else { "" });
            let (name, rule) = suffixes().find_map(outlook_zones::find).unwrap_or(bare);
            look_up(name, rule)
        })
    }
}

/// The system's zone of an IANA name, else one made from a POSIX rule, which may be empty.
fn look_up(name: &str, rule: &str) -> Option<Zone> {
    let zone = clock::named_zone(name).or_else(|| clock::Zone::from_rule(rule))?;
    Some(Zone(Rc::new(move |utc| zone.offset(utc))))
}

/// A `VTIMEZONE`, with its yearly changes worked out from 1970 to a year past `end`.
fn defined(definition: &Component, end: i64, steps: &mut usize) -> Option<Zone> {
    // The offsets before and after each change.
    let mut changes = BTreeMap::new();
    for observance in &definition.children {
        let after = utc_offset(observance.value("TZOFFSETTO"))?;
        let before = utc_offset(observance.value("TZOFFSETFROM")).unwrap_or(after);
        let start = Stamp::parse(observance.value("DTSTART"))?.wall;
        let dates = observance.all("RDATE").flat_map(|dates| dates.value.split(',')).filter_map(Stamp::parse);
        let mut onsets: Vec<i64> = dates.map(|stamp| stamp.wall).chain([start]).collect();
        for rule in observance.all("RRULE") {
            let rule = Rule::parse(&rule.value).ok()?;
            let last = rule.until.map_or(i64::MAX, |until| until.wall + DAY).min(end + 366 * DAY);
            onsets.extend(rule.expand(start, 0..=last, steps).ok()?);
        }
        changes.extend(onsets.iter().map(|onset| (onset - before, (before, after))));
    }
    let changes: Vec<(i64, (i64, i64))> = changes.into_iter().collect();
    let original = changes.first()?.1.0;
    Some(Zone(Rc::new(move |utc| {
        let past = &changes[..changes.partition_point(|change| change.0 <= utc)];
        past.last().map_or(original, |change| change.1.1)
    })))
}
